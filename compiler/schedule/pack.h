/* Gives each item an offset, so that no two that are live together share bytes. In the literature
 * this is dynamic storage allocation. */
#ifndef GKC_PACK_H
#define GKC_PACK_H

#include "compiler/base/budget.h"
#include "compiler/schedule/lifetimes.h"

struct packing_goal {
    uint64_t enough; /* stop at an arena this small, or at the peak */
    bool or_nearest; /* failing that, get as near as possible */
};

/* Fills `offset`, by item, and returns the arena's size. With no budget it packs greedily. */
uint64_t pack_items(const struct lifetimes *l, struct packing_goal goal, struct budget *budget,
                    uint64_t *offset);
/* The same for the temporaries of a timing, with `offset` by temporary. */
uint64_t pack_timing(const struct problem *p, const struct timing *timing, struct packing_goal goal,
                     struct budget *budget, uint64_t *offset);

/* pack_first_fit.c. Its time is in proportion to the conflicts, the pairs that are live together.
 */
uint64_t count_conflicts(const struct lifetimes *l);
uint64_t pack_largest_first(const struct lifetimes *l, uint64_t *offset);

/* pack_skyline.c. `order` has the items by falling priority. The work is added to `*steps`. */
struct skyline;
struct skyline *new_skyline(const struct lifetimes *l);
void skyline_free(struct skyline *skyline);
uint64_t pack_skyline(struct skyline *skyline, const uint32_t *order, uint64_t *offset,
                      uint64_t *steps);

/* pack_exact.c. The search's state lives in `pool`, and is NULL if there are too many items. */
struct exact_fit;
struct exact_fit *new_exact_fit(struct pool *pool, const struct lifetimes *l);
enum verdict { FITS, CANNOT_FIT, UNDECIDED };
/* `offset` is valid only if it fits. Another call with the same capacity resumes the search. */
enum verdict search_for_fit(struct exact_fit *fit, uint64_t capacity, struct budget *budget,
                            uint64_t *offset);

#endif
