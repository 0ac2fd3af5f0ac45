/* Opens and parses tensor files. */
#include "compiler/tensors/tensor_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include "compiler/base/sources.h"
#include "compiler/tensors/tensor_formats.h"

enum { MOST_INDEX_MEBIBYTES = 64 };

bool is_named_for_keys(const char *path)
{
    return has_keys(format_by_name(path));
}

struct tensor_request parse_tensor_request(struct pool *pool, const char *text)
{
    for (const char *colon = text; (colon = strchr(colon, ':')); colon++) {
        const char *path = pool_copy(pool, text, (size_t)(colon - text));
        if (format_by_name(path) != RAW_BYTES)
            return (struct tensor_request){.path = path, .key = colon + 1};
    }
    return (struct tensor_request){.path = text};
}

static bool read_bytes(struct pool *pool, struct diagnostics *d, const struct location *location,
                       struct tensor_file *file)
{
    struct stat facts;
    if (format_by_name(file->path) != SHARD_INDEX) {
        gk_map_file(file->path, &file->mapping);
        file->bytes = (struct bytes){file->mapping.bytes, file->mapping.size};
        return file->bytes.at || read_file(pool, d, location, file->path, &file->bytes);
    }
    if (stat(file->path, &facts) == 0 && facts.st_size > MOST_INDEX_MEBIBYTES << 20)
        return FAIL(d, location, "%s is over %d MiB, too large for an index of shards", file->path,
                    MOST_INDEX_MEBIBYTES);
    const struct source *text = read_source(pool, d, location, file->path, file->path);
    if (text)
        file->bytes = (struct bytes){(const unsigned char *)text->text, text->size};
    return text;
}

static int compare_keys(const void *left, const void *right)
{
    const struct listed_tensor *a = left, *b = right;
    return strcmp(a->stored.key, b->stored.key);
}

struct listed_tensor *look_up_key(const struct tensor_file *file, const char *key)
{
    const struct listed_tensor wanted = {.stored.key = key};
    return file->tensors.count ? bsearch(&wanted, file->tensors.items, file->tensors.count,
                                         sizeof wanted, compare_keys)
                               : NULL;
}

static const char *sort_keys(struct pool *pool, struct tensor_file *file)
{
    if (file->tensors.count > 1)
        qsort(file->tensors.items, file->tensors.count, sizeof *file->tensors.items, compare_keys);
    EACH(t, file->tensors)
        if (t > file->tensors.items && compare_keys(t - 1, t) == 0)
            return pool_format(pool, "it has two tensors named '%s'", t->stored.key);
    return NULL;
}

/* The contents decide the format before the name does. Returns what is wrong with the file, or
 * NULL. */
static const char *parse_tensor_file(struct tensor_files *files, struct tensor_file *file)
{
    struct pool *pool = &files->pool;
    enum tensor_format named = format_by_name(file->path), found = format_by_contents(file->bytes);
    const char *kind = foreign_by_contents(file->bytes);
    file->format = found != RAW_BYTES ? found : named;
    if (is_lfs_pointer(file->bytes))
        return "it is a Git LFS pointer; 'git lfs pull' fetches the real file";
    if (kind && found == RAW_BYTES)
        return pool_format(pool, "it is %s; " HOW_TO_SAVE, kind);
    if (file->format == RAW_BYTES && (kind = foreign_by_name(file->path)))
        return pool_format(pool, "by its name it is %s; " HOW_TO_SAVE, kind);
    const char *fault = file->format == NPY           ? parse_npy(pool, file)
                        : file->format == NPZ         ? parse_npz(pool, file)
                        : file->format == SAFETENSORS ? parse_safetensors(pool, file)
                        : file->format == SHARD_INDEX
                            ? parse_shard_index(pool, file, &files->shards)
                            : NULL;
    return fault ? fault : sort_keys(pool, file);
}

struct tensor_file *open_tensor_file(struct tensor_files *files, struct diagnostics *d,
                                     const struct location *location, const char *path)
{
    EACH(known, files->open)
        if (strcmp((*known)->path, path) == 0)
            return *known;
    struct tensor_file *file = POOL_NEW(&files->pool, struct tensor_file);
    file->path = pool_format(&files->pool, "%s", path);
    if (!read_bytes(&files->pool, d, location, file)) {
        const char *index = pool_format(&files->pool, "%s.index.json", path);
        if (access(index, F_OK) == 0)
            report_note(d, NULL, "the model is in shards; name %s instead", index);
        return NULL;
    }
    file->fault = parse_tensor_file(files, file);
    if (file->fault && has_suffix(path, ".raw") && !is_lfs_pointer(file->bytes)) {
        file->format = RAW_BYTES;
        file->fault = NULL;
    }
    POOL_PUSH(&files->pool, files->open, file);
    return file;
}

void close_tensor_files(struct tensor_files *files)
{
    EACH(file, files->open) {
        close_npz(*file);
        gk_unmap(&(*file)->mapping);
    }
    pool_free(&files->pool);
    *files = (struct tensor_files){0};
}

bool tensor_file_includes(const char *path, const char *other)
{
    struct tensor_files files = {0};
    bool includes = is_same_file(path, other);
    /* A pipe can be read only once, and is not the same file as itself. */
    if (format_by_name(path) == SHARD_INDEX && is_same_file(path, path) &&
        is_same_file(other, other))
        open_tensor_file(&files, SILENTLY, NULL, path);
    EACH(shard, files.shards.texts)
        includes |= is_same_file(*shard, other);
    close_tensor_files(&files);
    return includes;
}

bool can_be_written_back(const char *path)
{
    struct tensor_files files = {0};
    const struct tensor_file *file = open_tensor_file(&files, SILENTLY, NULL, path);
    bool can = file && file->format == format_by_name(path) && !has_keys(file->format);
    close_tensor_files(&files);
    return can;
}
