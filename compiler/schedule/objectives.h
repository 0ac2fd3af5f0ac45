/* Chooses a schedule for one block under an objective. */
#ifndef GKC_OBJECTIVES_H
#define GKC_OBJECTIVES_H

#include "compiler/schedule/streams.h"

enum objective { OBJECTIVE_LATENCY, OBJECTIVE_MEMORY };
/* By objective, and then NULL. */
extern const char *const objective_names[];

struct goal {
    enum objective objective;
    uint32_t streams; /* the most to use */
};

void choose_schedule(const struct problem *p, const struct goal *goal, struct schedule *schedule);

#endif
