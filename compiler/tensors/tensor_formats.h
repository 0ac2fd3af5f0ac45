/* What the readers and writers of each format of tensor file provide. */
#ifndef GKC_TENSOR_FORMATS_H
#define GKC_TENSOR_FORMATS_H

#include "compiler/tensors/tensor_writer.h"

enum tensor_format { RAW_BYTES, NPY, NPZ, SAFETENSORS, SHARD_INDEX };

static inline bool has_keys(enum tensor_format format)
{
    return format >= NPZ;
}

/* One tensor of a file. An index gives only its key and shard. An .npz gives only its key, until
 * the member is described. */
struct listed_tensor {
    struct stored_tensor stored;
    uint64_t member, member_size; /* of an .npz: its number there, and its size with its header */
    bool is_described, is_loaded;
};

struct tensor_file {
    const char *path;
    enum tensor_format format;
    struct gk_mapping mapping; /* empty if the bytes were read, as from a pipe */
    struct bytes bytes;
    const char *fault;                    /* why nothing can be read from it, or NULL */
    VECTOR(struct listed_tensor) tensors; /* sorted by key, once it has been parsed */
    struct npz_reader *npz;
};

/* tensor_file.c. NULL, after an error, if the file cannot be read at all. */
struct tensor_file *open_tensor_file(struct tensor_files *files, struct diagnostics *d,
                                     const struct location *location, const char *path);
struct listed_tensor *look_up_key(const struct tensor_file *file, const char *key);

#define HOW_TO_SAVE                                                                             \
    "save the array as .npy, .npz or .safetensors, or name the file .raw to take its bytes as " \
    "they are"

/* recognise.c. These two give RAW_BYTES for anything that gkc does not read. */
enum tensor_format format_by_name(const char *path);
enum tensor_format format_by_contents(struct bytes bytes);
/* What other well-known kind of file it is, such as "a PNG picture"; or NULL. */
const char *foreign_by_name(const char *path);
const char *foreign_by_contents(struct bytes bytes);
bool is_lfs_pointer(struct bytes bytes);
bool is_numbers_as_text(struct bytes bytes);

/* The parsers list the file's tensors. Each of these returns NULL, or says what is wrong. */
const char *parse_npy(struct pool *pool, struct tensor_file *file);
const char *parse_npz(struct pool *pool, struct tensor_file *file);
const char *parse_safetensors(struct pool *pool, struct tensor_file *file);
/* It adds the path of each shard to the list. */
const char *parse_shard_index(struct pool *pool, struct tensor_file *file,
                              struct string_set *shards);
/* `first` is the first part of an array's file, which has `size` bytes in all. */
const char *parse_npy_header(struct pool *pool, struct bytes first, uint64_t size,
                             struct stored_tensor *found);
/* The first reads an array's header. The second reads its elements, and tests their checksum. */
const char *describe_npz_member(struct pool *pool, struct tensor_file *file,
                                struct listed_tensor *t);
const char *load_npz_member(struct pool *pool, struct tensor_file *file, struct listed_tensor *t);
void close_npz(struct tensor_file *file);

enum { MOST_NPY_HEADER = 1 << 16 };

struct bytes make_npy_header(struct pool *pool, const struct tensor_form *form);
/* Returns NULL, or why it failed. The stream must be able to seek. */
const char *write_npz(struct pool *pool, FILE *stream, const struct tensor_data *tensors,
                      size_t count);
/* What of the form the format cannot hold, or NULL. */
const char *safetensors_lacks(const struct tensor_form *form);
void write_safetensors(FILE *stream, const struct tensor_data *tensors, size_t count);

#endif
