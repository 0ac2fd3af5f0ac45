#include "compiler/base/shape.h"

bool same_shape(const struct shape *a, const struct shape *b)
{
    bool is_same = a->rank == b->rank;
    for (uint32_t i = 0; is_same && i < a->rank; i++)
        is_same = same_axis(a, i, b, i);
    return is_same;
}

unsigned varying_axes(const struct shape *shape)
{
    unsigned axes = 0;
    for (uint32_t i = 0; i < shape->rank; i++)
        axes |= (unsigned)(shape->lengths[i] != NULL) << i;
    return axes;
}

const char *shape_fault(gkrt_type type, const struct shape *shape)
{
    uint64_t bytes = gk_types[type].size;
    for (uint32_t i = 0; i < shape->rank; i++) {
        if (shape->extents[i] < 0)
            return "a dimension cannot be negative";
        if (__builtin_mul_overflow(bytes, (uint64_t)MAX(shape->extents[i], 1), &bytes) ||
            bytes > GKP_MAX_BYTES)
            return "a tensor holds at most 2^56 bytes";
    }
    return NULL;
}

int64_t element_count(const struct shape *shape)
{
    uint64_t count = 1;
    for (uint32_t i = 0; i < shape->rank; i++)
        count *= (uint64_t)shape->extents[i];
    return (int64_t)count;
}

uint64_t fingerprint_of_count(const struct shape *shape, uint32_t first)
{
    uint64_t product = 1;
    for (uint32_t i = first; i < shape->rank; i++)
        product *= fingerprint_of_axis(shape, i);
    return product;
}

double planned_share(const struct shape *shape)
{
    double share = 1;
    for (uint32_t i = 0; i < shape->rank; i++)
        if (shape->lengths[i])
            share *= (double)shape->lengths[i]->planned / (double)shape->extents[i];
    return share;
}
