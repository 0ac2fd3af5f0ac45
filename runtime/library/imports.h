/* What a loaded shared object can reach. */
#ifndef GK_IMPORTS_H
#define GK_IMPORTS_H

#include <stdbool.h>

/* False only if it links nothing but its compiler's own libraries, and loads none itself. */
bool gk_may_call_cuda(void *handle);

#endif
