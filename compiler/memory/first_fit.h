/* Greedy packing: each item in turn takes the lowest offset that is free for its whole life. */
#ifndef GKC_FIRST_FIT_H
#define GKC_FIRST_FIT_H

#include "compiler/memory/lifetimes.h"

/* The pairs of items that are live together. Packing takes time in proportion to it. */
uint64_t count_conflicts(const struct lifetimes *l);
/* Both fill `offset`, by item, and return the arena's size. */
uint64_t pack_first_fit(const struct lifetimes *l, const uint32_t *order, uint64_t *offset);
uint64_t pack_largest_first(const struct lifetimes *l, uint64_t *offset);

static inline uint64_t align_up(uint64_t offset, uint64_t alignment)
{
    return (offset + alignment - 1) & ~(alignment - 1);
}

#endif
