/* An op that every other comes wholly before or after cuts a problem in two. The segments between
 * such ops are independent in time and in memory, so each is searched and bounded on its own. */
#ifndef GKC_SEGMENTS_H
#define GKC_SEGMENTS_H

#include "compiler/schedule/problem.h"

/* It includes the cutting ops at its ends, which hold the temporaries that cross them. */
struct segment {
    struct problem problem;
    uint32_t first;   /* its nodes are those from here on in the whole's source order */
    uint32_t *nodes;  /* by its own node: the whole's */
    uint64_t passing; /* bytes that are live throughout but that it does not use */
};

struct segments {
    VECTOR(struct segment) all; /* only those that leave a choice */
    uint64_t fixed_peak;        /* at the cutting ops, in any schedule */
};

void find_segments(const struct problem *p, struct segments *segments);
void segments_free(struct segments *segments);
/* One timing of the whole from one of each segment. */
void join_timings(const struct problem *p, const struct segments *segments,
                  const struct timing *parts, struct timing *whole);

#endif
