/* Searches for a shorter timing, on a number of streams and under a cap on live bytes. */
#ifndef GKC_TIMING_SEARCH_H
#define GKC_TIMING_SEARCH_H

#include "compiler/base/budget.h"
#include "compiler/schedule/problem.h"

struct timing_limits {
    uint32_t streams;
    uint64_t cap;    /* or UNLIMITED; an order that itself needs more may have that much */
    uint64_t enough; /* stop at a length this short */
};

/* All of these replace `best`, whose length may be UNLIMITED, only with something shorter. */

/* Places one order, and tightens the result while there is budget. */
void try_order(const struct problem *p, struct timing_limits limits, const uint32_t *order,
               struct budget *budget, struct timing *best);
/* `best` must be a timing within the limits. */
void improve_by_restarts(const struct problem *p, struct timing_limits limits,
                         struct budget *budget, struct timing *best);
/* For small problems. Returns whether it has proved that nothing is shorter than `best`. */
bool search_all_timings(const struct problem *p, struct timing_limits limits, struct budget *budget,
                        struct timing *best);

#endif
