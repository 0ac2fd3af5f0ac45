/* Keeps a shared object's symbols apart from those of other libraries and of the application. */
#ifndef GK_ISOLATE_H
#define GK_ISOLATE_H

#include "runtime/library/symbols.h"

/* Writes a shared object that has no code and the same dependencies as `image`. `origin` is the
 * folder that $ORIGIN stands for, or NULL. */
gkrt_status gk_write_dependency_stub(int file, struct gk_image image, const char *origin);
/* Edits the symbols in the file, which holds a copy of `image`. `dependencies` is the loaded stub,
 * or NULL. */
gkrt_status gk_isolate_symbols(int file, struct gk_image image, void *dependencies);
gkrt_status gk_write_at(int file, const void *bytes, size_t size, size_t offset);

#endif
