/* A stream that writes to memory. Unlike open_memstream's, it does not silently lose text when
 * memory runs out. */
#ifndef GKC_MEMORY_FILE_H
#define GKC_MEMORY_FILE_H

#include <stdio.h>

#include "compiler/base/alloc.h"

/* It must not move while it is open. */
struct memory_file {
    FILE *stream;
    VECTOR(char) text; /* all that was written so far, followed by a NUL */
};

FILE *open_memory_file(struct memory_file *file);
/* Returns the text, from malloc. */
char *close_memory_file(struct memory_file *file);

#endif
