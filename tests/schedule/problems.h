/* Random scheduling problems, and plain checks of their answers that share no code with gkc. */
#ifndef TESTS_PROBLEMS_H
#define TESTS_PROBLEMS_H

#include "compiler/schedule/streams.h"
#include "tests/support/harness.h"

enum { MOST_OPS = 60, MOST_TEMPS = 128 };

struct sample {
    struct problem problem;
    uint32_t source_order[2 * MOST_OPS];
    uint64_t needs[MOST_OPS];   /* by op: a bit for each op that must come before it */
    uint64_t users[MOST_TEMPS]; /* by temporary: a bit for each */
};

/* It has joins, temporaries with several writers, and ops that may work in place. Costs are from
 * `least_cost` to `most_cost`. */
void make_sample(uint64_t seed, uint32_t op_count, uint32_t least_cost, uint32_t most_cost,
                 struct sample *sample);
void sample_free(struct sample *sample);

/* The most bytes live at once, for ops that run from `start` to `finish`. */
uint64_t peak_between(const struct sample *sample, const uint64_t *start, const uint64_t *finish);
/* Asserts that `order` is topological, and returns its peak with one op at a time. */
uint64_t peak_in_order(const struct sample *sample, const uint32_t *order, uint32_t count);
/* Asserts that the schedule keeps every dependency, shares bytes safely, has no needless wait, and
 * reports its own length and arena. */
void assert_sound(const struct sample *sample, const struct schedule *schedule, uint32_t streams);

#endif
