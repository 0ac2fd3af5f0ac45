/* Tensors in files: NumPy's .npy and .npz, safetensors in one file or in shards, or raw
 * little-endian bytes. Files are mapped, so only what is asked for is read. */
#ifndef GKC_TENSOR_FILE_H
#define GKC_TENSOR_FILE_H

#include "compiler/base/files.h"
#include "compiler/base/text.h"
#include "runtime/system.h"

/* A tensor as the graph declares it. */
struct tensor_form {
    const char *name;
    gkrt_type type;
    struct shape shape;
};

static inline size_t form_size(const struct tensor_form *form)
{
    return (size_t)element_count(&form->shape) * gk_types[form->type].size;
}

struct stored_tensor {
    const char *key;     /* NULL in a format that holds one tensor */
    const char *label;   /* PATH or PATH:KEY, for messages */
    const char *shard;   /* the path of its file from the folder of the index, or NULL */
    const char *foreign; /* what it holds, if gkc has no such tensors */
    gkrt_type type;
    struct shape shape;
    bool column_major, big_endian;
    bool is_transposed; /* the request has reversed the file's axes */
    bool is_compressed; /* then its bytes are a copy, and it has no offset */
    bool is_mapped;
    uint64_t offset, size;
    const unsigned char *bytes;
};

/* The files that have been opened, each parsed once. Zero it to start. The tensors that are found
 * in it last until it is closed. */
struct tensor_files {
    struct pool pool;
    VECTOR(struct tensor_file *) open;
    struct string_set shards; /* the paths of all that the open indices name */
};

struct tensor_request {
    const struct location *location; /* may be NULL */
    const char *path;
    const char *key;   /* NULL: in a format with keys, the form's name */
    bool any_shape;    /* the form takes the stored one */
    bool needs_type;   /* a cast is written, so raw bytes will not do */
    bool transposes;   /* the form has the axes in reverse */
    bool is_external;  /* the bytes must serve as they lie in the file */
    bool skips_values; /* only the header is read, and the result may have no bytes */
};

/* Finds a tensor whose every element `copy_elements` can give as the form's type. Otherwise it
 * reports why there is none, and returns NULL. */
const struct stored_tensor *find_stored_tensor(struct tensor_files *files, struct diagnostics *d,
                                               const struct tensor_request *request,
                                               struct tensor_form *form);
/* Whether the request would find a tensor of this form. It reads only the header, and reports
 * nothing. */
bool has_shape_of(struct tensor_files *files, const struct tensor_request *request,
                  const struct tensor_form *form);
/* The same for any shape, which the form takes. */
const struct stored_tensor *find_stored_shape(struct tensor_files *files,
                                              const struct tensor_request *request,
                                              struct tensor_form *form);
void close_tensor_files(struct tensor_files *files);

/* Splits FILE or FILE:KEY, as the command line gives them. */
struct tensor_request parse_tensor_request(struct pool *pool, const char *text);
/* Whether its name is that of a format with keys. */
bool is_named_for_keys(const char *path);
/* Whether `other` is that file, or one of its shards. */
bool tensor_file_includes(const char *path, const char *other);
/* Whether writing one tensor to this file would keep its format and lose no other tensor. */
bool can_be_written_back(const char *path);

#endif
