/* Series decomposition. A barrier is an op that every other node comes wholly before or after. The
 * components between barriers are independent in time and in memory, so each is searched and
 * bounded on its own, and the results are joined with no loss. */
#ifndef GKC_PROBLEM_COMPONENTS_H
#define GKC_PROBLEM_COMPONENTS_H

#include "compiler/schedule/problem.h"

/* A component includes the barriers at its ends, which hold the temporaries that cross them. */
struct component {
    struct problem problem;
    uint32_t first;        /* its nodes are those from here on in the whole's source order */
    uint32_t *nodes;       /* by its own node: the whole's */
    uint64_t live_through; /* bytes that are live throughout but that it does not use */
};

struct components {
    VECTOR(struct component) all; /* only those that leave a choice */
    uint64_t fixed_peak;          /* the most bytes live at a barrier, in any schedule */
};

void find_components(const struct problem *p, struct components *components);
void components_free(struct components *components);
/* Makes one timing of the whole from one of each component. */
void join_timings(const struct problem *p, const struct components *components,
                  const struct timing *timings, struct timing *whole);

#endif
