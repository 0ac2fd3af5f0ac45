/* Gives each item an offset, so that no two that are live together share bytes. */
#ifndef GKC_PACK_H
#define GKC_PACK_H

#include "compiler/base/budget.h"
#include "compiler/schedule/lifetimes.h"

struct packing_goal {
    uint64_t enough; /* stop at an arena this small; it is never below the peak */
    bool or_nearest; /* failing that, get as near as possible */
};

/* Fills `offset`, by item, and returns the arena's size. With no budget, it is still greedy. */
uint64_t pack_items(const struct lifetimes *l, struct packing_goal goal, struct budget *budget,
                    uint64_t *offset);
/* The same for the temporaries of a timing, with `offset` by temporary. */
uint64_t pack_timing(const struct problem *p, const struct timing *timing, struct packing_goal goal,
                     struct budget *budget, uint64_t *offset);

#endif
