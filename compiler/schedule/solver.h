/* What is known about one problem: its fastest timing and its leanest order, segment by segment,
 * with bounds on both, and the timings that lie between those two. Each question has a budget and
 * a seed of its own, so its answer does not depend on which others were asked. */
#ifndef GKC_SOLVER_H
#define GKC_SOLVER_H

#include "compiler/schedule/orders.h"
#include "compiler/schedule/problem_components.h"

/* Up to the first number of nodes, trade-offs are followed to the byte; beyond the second, a pass
 * no longer fits in the cache. */
enum { SMALL = 32, LARGE = 20000 };

struct solver {
    const struct problem *problem;
    uint32_t streams;
    struct search *search;
    struct components components;
    struct timing *fastest;        /* these three are by segment */
    uint64_t *fastest_peak;        /* with the bytes that pass it */
    struct serial_order *min_peak; /* without them */
    uint64_t length_bound, peak_bound;
    uint64_t least_peak; /* of the leanest order */
};

/* `for_memory` gives the search for a lean order more of the steps. */
void begin_solver(struct solver *solver, const struct problem *p, uint32_t streams, bool for_memory,
                  struct search *search);
void solver_free(struct solver *solver);

/* These fill a timing of the whole problem. */
void fastest_timing(const struct solver *solver, struct timing *timing);
void serial_timing(const struct solver *solver, struct timing *timing);
/* A cap below `least_peak` holds wherever the leanest order allows. `steps` is for the default
 * effort. */
void fastest_under_cap(const struct solver *solver, uint64_t cap, uint64_t steps,
                       struct timing *timing);
/* As short as the fastest, with as low a peak as can be found. */
void min_peak_at_full_speed(const struct solver *solver, struct timing *timing);

/* Small problems need fewer steps, and those too large for the cache get only a few passes. */
uint64_t steps_for_size(const struct problem *p, uint64_t steps);

#endif
