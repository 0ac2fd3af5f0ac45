/* The model of ops that run together on one device. An op's demand is its device time divided by
 * its latency. All running ops slow down by (1 + D^3)^(1/3), where D is the sum of their demands:
 * hardly at all while the device has room, and in proportion once it is full. An op's latency is
 * chosen so that it takes just its cost when alone. */
#ifndef GKC_CONTENTION_H
#define GKC_CONTENTION_H

#include "compiler/schedule/streams.h"

/* Both fill `taken`, by op, with how long each runs. */
/* This one simulates a critical-path list schedule on so many streams, and returns its length. */
uint64_t simulate_list_schedule(const struct problem *p, uint32_t streams, uint64_t *taken);
/* Each op starts as soon as its stream and its waits allow. */
void simulate_schedule(const struct problem *p, const struct schedule *s, uint64_t *taken);

/* No schedule is shorter, under this model. */
uint64_t contended_length_bound(const struct problem *p, uint32_t streams);

#endif
