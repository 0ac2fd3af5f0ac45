/* Reads text files: graphs, machine descriptions, profiles and indices of shards. */
#ifndef GKC_SOURCES_H
#define GKC_SOURCES_H

#include "compiler/base/files.h"

/* The file must be UTF-8. A byte-order mark is dropped, and every line but the last ends with a
 * line feed, whatever line endings the file has. Returns NULL after an error. */
struct source *read_source(struct pool *pool, struct diagnostics *d,
                           const struct location *location, const char *path, const char *label);

#endif
