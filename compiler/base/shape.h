/* A tensor's shape. */
#ifndef GKC_SHAPE_H
#define GKC_SHAPE_H

#include "compiler/base/alloc.h"
#include "runtime/plan/number.h"

/* A count of elements that only a run knows. Equal ones share an address; see ir/run_sizes.h. */
struct run_size {
    uint32_t expression;
    int64_t most;         /* at least 2, so that no rule for a unit axis applies to it */
    int64_t planned;      /* the length that costs are estimated for */
    uint64_t fingerprint; /* equal polynomials have equal ones; see ir/scalar_ranges.h */
    const char *text;     /* for messages */
};

/* An axis *varies* if it has a length. Its extent is then that length's `most`. Offsets and strides
 * count as if every axis had its extent, and what lies beyond the present lengths is *padding*. It
 * takes no memory: the *present* offsets and strides are those of an array without it. */
struct shape {
    uint32_t rank;
    int64_t extents[GKRT_MAX_RANK];
    const struct run_size *lengths[GKRT_MAX_RANK];
};

static inline void copy_axis(struct shape *to, uint32_t axis, const struct shape *from,
                             uint32_t own)
{
    to->extents[axis] = from->extents[own];
    to->lengths[axis] = from->lengths[own];
}

static inline void fix_axis(struct shape *shape, uint32_t axis, int64_t extent)
{
    shape->extents[axis] = extent;
    shape->lengths[axis] = NULL;
}

static inline bool same_axis(const struct shape *a, uint32_t i, const struct shape *b, uint32_t k)
{
    return a->extents[i] == b->extents[k] && a->lengths[i] == b->lengths[k];
}

/* The type of a complex number's parts. Any other type is its own. */
static inline gkrt_type part_type(gkrt_type type)
{
    return type == GKRT_C64 ? GKRT_F32 : type == GKRT_C128 ? GKRT_F64 : type;
}

bool same_shape(const struct shape *a, const struct shape *b);
/* A bit for each axis that varies. */
unsigned varying_axes(const struct shape *shape);
/* If so, the stride of that axis varies. */
static inline bool varies_after(const struct shape *shape, uint32_t axis)
{
    return varying_axes(shape) >> (axis + 1) != 0;
}
static inline uint64_t fingerprint_of_axis(const struct shape *shape, uint32_t axis)
{
    return shape->lengths[axis] ? shape->lengths[axis]->fingerprint
                                : (uint64_t)shape->extents[axis];
}
/* Of the number of elements in the axes from `first` on. */
uint64_t fingerprint_of_count(const struct shape *shape, uint32_t first);
/* The part of its elements that it has at the planned lengths. */
double planned_share(const struct shape *shape);
/* Why a buffer cannot have this shape, or NULL. */
const char *shape_fault(gkrt_type type, const struct shape *shape);
/* It counts padding too. */
int64_t element_count(const struct shape *shape);

#endif
