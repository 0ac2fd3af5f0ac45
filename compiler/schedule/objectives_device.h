/* Chooses a schedule for a machine whose streams may share one device. */
#ifndef GKC_OBJECTIVES_DEVICE_H
#define GKC_OBJECTIVES_DEVICE_H

#include "compiler/schedule/objectives.h"

/* What tuning may decide in place of the model. Zeros leave it to the model. */
struct tuned_parameters {
    uint32_t streams;
    uint32_t arena_factor; /* the arena may be this many times the least, to need fewer waits */
};

/* Like choose_schedule. `taken`, by op, is filled with how long each runs in the prediction, which
 * the schedule's length and peak follow. */
bool choose_for_device(const struct problem *p, const struct goal *goal,
                       struct tuned_parameters tuned, struct search *search,
                       struct schedule *schedule, uint64_t *taken);
/* Like find_frontier, with the figures that choose_for_device gives. */
void find_frontier_for_device(const struct problem *p, uint32_t streams, struct search *search,
                              struct frontier *frontier);

#endif
