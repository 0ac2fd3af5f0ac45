/* Paths and whole-file reads. */
#ifndef GKC_FILES_H
#define GKC_FILES_H

#include "compiler/base/outputs.h"
#include "compiler/base/text.h"

struct bytes {
    const unsigned char *at;
    size_t size;
};

/* The bytes are followed by a NUL. A failure is reported at `location`, which may be NULL. */
bool read_file(struct pool *pool, struct diagnostics *d, const struct location *location,
               const char *path, struct bytes *bytes);
/* Empty if the file cannot be read. */
const char *read_text(struct pool *pool, const char *path);
/* The paths of the folder's files whose names end so, in order; none if it cannot be read. */
string_list list_folder(struct pool *pool, const char *folder, const char *suffix);

/* `path` as seen from the folder that holds the file `neighbour`. */
const char *path_beside(struct pool *pool, const char *neighbour, const char *path);
const char *absolute_path(struct pool *pool, const char *path);
/* Resolves symbolic links if the file exists, and otherwise only makes the path absolute. */
const char *real_path(struct pool *pool, const char *path);
const char *base_name(const char *path);
static inline bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool has_listed_prefix(const char *text, const char *const *prefixes);
#define HAS_ANY_PREFIX(text, ...) has_listed_prefix(text, (const char *const[]){__VA_ARGS__, NULL})
/* Ignores case. */
bool has_suffix(const char *path, const char *suffix);
/* The list ends with NULL. */
bool has_listed_suffix(const char *path, const char *const *suffixes);
#define HAS_ANY_SUFFIX(path, ...) has_listed_suffix(path, (const char *const[]){__VA_ARGS__, NULL})
/* False if the file cannot be read. The text has at most 64 bytes. */
bool file_begins_with(const char *path, const char *text);
bool is_same_file(const char *a, const char *b);
/* The value of a variable, unless that is empty; or `usual`. */
const char *from_environment(const char *variable, const char *usual);
/* The folder that holds std/, or NULL. */
const char *find_standard_library(struct pool *pool);

#endif
