/* Proven lower bounds on a schedule's length and on its arena. */
#ifndef GKC_BOUNDS_H
#define GKC_BOUNDS_H

#include "compiler/base/budget.h"
#include "compiler/schedule/problem.h"

/* On the length of any timing with this many streams. */
uint64_t length_bound(const struct problem *p, uint32_t streams);
/* Turns a bound on durations into one on the true costs, where an op may take no time. */
uint64_t cost_bound(const struct problem *p, uint64_t length_bound);

/* On the peak of any order, and so of any timing; it is at least `known`. `order` is any order,
 * and the better it is, the fewer ops need looking at. */
uint64_t peak_bound(const struct problem *p, const uint32_t *order, uint64_t known,
                    struct budget *budget);

#endif
