/* Ops that run together on one device slow each other down. Each has a *demand*, its load over its
 * latency, and all that are running are slowed by (1 + D^3)^(1/3), where D is the sum of their
 * demands: hardly at all while the device has room, and in proportion once it is full. An op's
 * latency is set so that it takes just its cost when alone. */
#ifndef GKC_CONTENTION_H
#define GKC_CONTENTION_H

#include "compiler/schedule/streams.h"

/* Both fill `taken`, by op, with how long each runs, and return the length of the whole. */
/* A critical-path list schedule on this many streams. */
uint64_t simulate_list_schedule(const struct problem *p, uint32_t streams, uint64_t *taken);
/* Each op starts as soon as its stream and its waits allow. */
void simulate_schedule(const struct problem *p, const struct schedule *s, uint64_t *taken);

/* No schedule is shorter, under this model. */
uint64_t contended_length_bound(const struct problem *p, uint32_t streams);

#endif
