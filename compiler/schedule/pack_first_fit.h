/* Greedy packing: each item, the largest first, takes the lowest offset that is free for its whole
 * life. */
#ifndef GKC_PACK_FIRST_FIT_H
#define GKC_PACK_FIRST_FIT_H

#include "compiler/schedule/lifetimes.h"

/* The pairs of items that are live together. Packing takes time in proportion to it. */
uint64_t count_conflicts(const struct lifetimes *l);
/* Fills `offset`, by item, and returns the arena's size. */
uint64_t pack_largest_first(const struct lifetimes *l, uint64_t *offset);

#endif
