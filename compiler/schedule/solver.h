/* The two extremes of one problem, its fastest timing and its minimum-peak order, with a lower
 * bound on each, and the searches for timings between them. Each search has its own budget and
 * seed, so its answer does not depend on which others were run. */
#ifndef GKC_SOLVER_H
#define GKC_SOLVER_H

#include "compiler/schedule/orders.h"
#include "compiler/schedule/problem_components.h"

/* Numbers of nodes. Up to SMALL, searches try caps that differ by one byte. Beyond LARGE, a problem
 * no longer fits in the cache. */
enum { SMALL = 32, LARGE = 20000 };

struct solver {
    const struct problem *problem;
    uint32_t streams;
    struct search *search;
    struct pool pool;
    struct components components;
    struct timing *fastest;        /* these three are by component */
    uint64_t *fastest_peak;        /* with the bytes that are live through it */
    struct serial_order *min_peak; /* without them */
    uint64_t length_bound, peak_bound;
    uint64_t least_peak; /* of the minimum-peak order */
};

/* `for_memory` gives the search for a minimum-peak order more steps. */
void begin_solver(struct solver *solver, const struct problem *p, uint32_t streams, bool for_memory,
                  struct search *search);
void solver_free(struct solver *solver);

/* These fill a timing of the whole problem. */
void fastest_timing(const struct solver *solver, struct timing *timing);
void serial_timing(const struct solver *solver, struct timing *timing);
/* A cap below `least_peak` is exceeded only where the minimum-peak order exceeds it. `steps` is for
 * the default effort. */
void fastest_under_cap(const struct solver *solver, uint64_t cap, uint64_t steps,
                       struct timing *timing);
/* As short as the fastest, with as low a peak as can be found. */
void min_peak_at_full_speed(const struct solver *solver, struct timing *timing);

/* Scales a budget: small problems need fewer steps, and those too large for the cache get few. */
uint64_t steps_for_size(const struct problem *p, uint64_t steps);

#endif
