/* Text files, as any editor may have saved them. */
#ifndef GKC_SOURCES_H
#define GKC_SOURCES_H

#include "compiler/base/files.h"

/* The text is UTF-8 without a byte-order mark, and each line but the last ends with a line feed.
 * NULL after an error. */
struct source *read_source(struct pool *pool, struct diagnostics *d,
                           const struct location *location, const char *path, const char *label);

#endif
