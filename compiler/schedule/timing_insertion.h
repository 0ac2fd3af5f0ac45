/* Turns an order into a timing: each op in turn takes the earliest time at which a stream is free
 * for its whole length, in a gap if one fits. With enough look-back, some order gives an optimal
 * schedule, so searches work on orders.
 *
 * Under a cap on memory, an op also starts no earlier than its new temporaries fit beside all
 * that earlier ops hold. That cannot deadlock: where the order itself needs more than the cap, the
 * op waits until it needs no more than that. */
#ifndef GKC_TIMING_INSERTION_H
#define GKC_TIMING_INSERTION_H

#include "compiler/schedule/problem.h"

struct insertion_rules {
    uint32_t streams;
    uint64_t cap;                      /* on live bytes, or UNLIMITED */
    const struct csr *previous_owners; /* by temporary: those that must be done before it is used */
    bool backward;                     /* the order is reversed, and times count from the end */
};

struct inserter;

struct inserter *new_inserter(const struct problem *p);
void inserter_free(struct inserter *inserter);
/* Fills `start`, and returns the length. Adds the work done to `*steps`. */
uint64_t schedule_by_insertion(struct inserter *inserter, const uint32_t *order,
                               struct insertion_rules how, uint64_t *start, uint64_t *steps);

#endif
