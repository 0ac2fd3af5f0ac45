/* Questions about one kernel of a module, and about all that it refers to. */
#ifndef GKC_PTX_ANALYSES_H
#define GKC_PTX_ANALYSES_H

#include "compiler/ptx/module.h"

/* A lower bound: it misses padding, and the variables of the functions that the kernel calls. */
uint32_t static_shared_bytes(const struct ptx_module *m, const struct ptx_function *kernel);
/* Whether it makes no difference which of the two is launched, as when two sources include one
 * header. */
bool are_same_kernel(const struct ptx_module *m, const char *symbol, const struct ptx_module *other,
                     const char *other_symbol);

#endif
