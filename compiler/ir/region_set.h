/* A changing set of regions, each a box with a number as its owner. It is a treap, ordered by the
 * boxes' rough shapes and then by their corners. As in an interval tree, each node also keeps the
 * bounds of its subtree, so that a search for overlaps skips what lies elsewhere. */
#ifndef GKC_REGION_SET_H
#define GKC_REGION_SET_H

#include "compiler/ir/box_tree.h"

struct region {
    uint32_t left, right, priority;
    uint32_t serial; /* breaks ties: 0 as inserted, and unique for a remnant of a cut */
    uint32_t owner, shape;
};

/* Zero the set once, and clear it before use. Clearing keeps its memory. */
struct region_set {
    size_t coord_count;
    uint32_t root, free_list, serials;
    VECTOR(struct region) regions;
    VECTOR(int64_t) coords; /* for each region, its box and then its subtree's bounds */
    index_list found;
};

void regions_clear(struct region_set *set, uint32_t rank);
void regions_free(struct region_set *set);
/* The set must hold no uncut region with the same box. */
void regions_insert(struct region_set *set, const int64_t *box, uint32_t owner);
/* The region that was inserted with just this box and has not been cut, or NONE. */
uint32_t regions_find(const struct region_set *set, const int64_t *box);
/* Fills `found` with the regions that overlap the box, in the order of their corners. */
void regions_overlapping(struct region_set *set, const int64_t *box);
/* Subtracts the box from each region in `found`. The remnants keep their owner. */
void regions_cut(struct region_set *set, const int64_t *box);
/* Inserts a box in place of all that it overlaps. */
void regions_add(struct region_set *set, const int64_t *box, uint32_t owner);

static inline const int64_t *regions_box(const struct region_set *set, uint32_t region)
{
    return set->coords.items + 2 * set->coord_count * region;
}

#endif
