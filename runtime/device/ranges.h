/* NVTX ranges. They do nothing without a tool that listens, or in a build without CUDA. */
#ifndef GK_RANGES_H
#define GK_RANGES_H

#include <stdbool.h>

#include "runtime/scope.h"

void gk_push_range(const char *name);
void gk_pop_range(void);

static inline void gk_end_range(const bool *is_open)
{
    if (*is_open)
        gk_pop_range();
}

/* Makes the rest of the block a range. The name is evaluated only if it is needed. */
#define GK_RANGE_IF(is_traced, name) \
    GK_SCOPED(gk_end_range) const bool range_ = (is_traced) && (gk_push_range(name), true)

#endif
