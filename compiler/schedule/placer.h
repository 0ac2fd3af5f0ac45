/* Turns an order into a timing: each op in turn takes the earliest time at which a stream is free
 * for its whole length, in a gap if one fits. With enough look-back, some order gives an optimal
 * schedule, so searches work on orders.
 *
 * Under a cap on memory, an op also starts no earlier than its new temporaries fit beside all
 * that earlier ops hold. That cannot deadlock: where the order itself needs more than the cap, the
 * op waits until it needs no more than that. */
#ifndef GKC_PLACER_H
#define GKC_PLACER_H

#include "compiler/schedule/problem.h"

struct placing {
    uint32_t streams;
    uint64_t cap;              /* on live bytes, or UNLIMITED */
    const struct csr *evicted; /* by temporary: those that must be done before it is used */
    bool backward;             /* the order is reversed, and times count from the end */
};

struct placer;

struct placer *new_placer(const struct problem *p);
void placer_free(struct placer *placer);
/* Fills `start`, and returns the length. Adds the work done to `*steps`. */
uint64_t place_in_order(struct placer *placer, const uint32_t *order, struct placing how,
                        uint64_t *start, uint64_t *steps);

#endif
