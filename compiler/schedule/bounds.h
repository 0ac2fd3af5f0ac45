/* Proven lower bounds on a schedule's length and on its arena. */
#ifndef GKC_BOUNDS_H
#define GKC_BOUNDS_H

#include "compiler/base/budget.h"
#include "compiler/schedule/problem.h"

/* No timing on this many streams is shorter, in durations. */
uint64_t length_bound(const struct problem *p, uint32_t streams);
/* Turns a bound in durations into one in true costs, where an op may take no time. */
uint64_t cost_bound(const struct problem *p, uint64_t length_bound);

/* No order, and so no timing, has a lower peak. The result is at least `known`. The lower the peak
 * of `order` is, the fewer ops need looking at. */
uint64_t peak_bound(const struct problem *p, const uint32_t *order, uint64_t known,
                    struct budget *budget);

#endif
