/* A tensor's shape. */
#ifndef GKC_SHAPE_H
#define GKC_SHAPE_H

#include "compiler/base/alloc.h"
#include "runtime/plan/number.h"

struct shape {
    uint32_t rank;
    int64_t extents[GKRT_MAX_RANK];
};

/* The type of a complex number's parts. Any other type is its own. */
static inline gkrt_type part_type(gkrt_type type)
{
    return type == GKRT_C64 ? GKRT_F32 : type == GKRT_C128 ? GKRT_F64 : type;
}

bool same_shape(const struct shape *a, const struct shape *b);
/* Why a buffer cannot have this shape, or NULL. */
const char *shape_fault(gkrt_type type, const struct shape *shape);
int64_t element_count(const struct shape *shape);

#endif
