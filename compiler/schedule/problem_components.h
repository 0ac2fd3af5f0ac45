/* An op that every other comes wholly before or after cuts a problem in two. The segments between
 * such ops are independent in time and in memory, so each is searched and bounded on its own. */
#ifndef GKC_PROBLEM_COMPONENTS_H
#define GKC_PROBLEM_COMPONENTS_H

#include "compiler/schedule/problem.h"

/* It includes the cutting ops at its ends, which hold the temporaries that cross them. */
struct component {
    struct problem problem;
    uint32_t first;        /* its nodes are those from here on in the whole's source order */
    uint32_t *nodes;       /* by its own node: the whole's */
    uint64_t live_through; /* bytes that are live throughout but that it does not use */
};

struct components {
    VECTOR(struct component) all; /* only those that leave a choice */
    uint64_t fixed_peak;          /* at the cutting ops, in any schedule */
};

void find_components(const struct problem *p, struct components *components);
void components_free(struct components *components);
/* One timing of the whole from one of each segment. */
void join_timings(const struct problem *p, const struct components *components,
                  const struct timing *timings, struct timing *whole);

#endif
