/* Device linking, done on PTX so that every later analysis and rewrite sees the whole program. */
#ifndef GKC_PTX_LINK_H
#define GKC_PTX_LINK_H

#include "compiler/ptx/module.h"

typedef VECTOR(const struct ptx_module *) ptx_module_list;

/* The text of one module with all that these define. Debug information is left out. It is NULL if
 * two of them define a public name, and `*clash` is then that name. */
const char *link_ptx(struct pool *pool, const ptx_module_list *modules, const char **clash);
/* The first function or variable that it declares and does not define, other than those that the
 * driver provides; or NULL. */
const char *find_unresolved(struct pool *pool, const struct ptx_module *m);
/* Whether it calls the CUDA device runtime, as it does to launch a kernel. */
bool uses_device_runtime(const struct ptx_module *m);

#endif
