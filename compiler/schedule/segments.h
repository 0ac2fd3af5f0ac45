/* Cuts an entry into phases for runs in flight. One phase of a run ends before its next begins; the
 * reports call them segments. */
#ifndef GKC_SEGMENTS_H
#define GKC_SEGMENTS_H

#include "compiler/schedule/objectives.h"

struct segments {
    uint32_t count;
    uint32_t *of;  /* by op */
    bool *in_turn; /* by phase: it follows the same phase of the run before */
};

/* All the ops in a row of `shared` end up in one phase that is taken in turn. */
void cut_into_segments(const struct problem *p, const struct goal *goal, struct csr shared,
                       uint32_t shared_count, bool keeps_order, struct segments *segments);
void segments_free(struct segments *segments);
/* The most that any one engine has to do in a run. */
uint64_t busiest_engine(const struct problem *p, uint32_t streams);

#endif
