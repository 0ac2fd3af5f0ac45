/* Poses one block, with an estimate for each op, as a problem for the schedulers. */
#ifndef GKC_BLOCK_PROBLEM_H
#define GKC_BLOCK_PROBLEM_H

#include "compiler/ir/dependencies.h"
#include "compiler/schedule/estimate.h"
#include "compiler/schedule/problem.h"

struct block_problem {
    struct problem problem; /* it borrows the dependencies */
    uint32_t *temp_buffers; /* by temporary: the graph's buffer */
    struct csr in_turn;     /* for each thing that runs in flight must take in turn: its ops */
    uint32_t turn_count;
};

/* Sizes are rounded up to `alignment`. Fails if the total time or size is out of range. `scratch`
 * has a 0 for each of the graph's buffers, and is left that way. */
bool build_problem(const struct module *module, const struct block *block,
                   const struct dependencies *dependencies, const struct estimate *estimates,
                   uint32_t alignment, struct diagnostics *d, uint32_t *scratch,
                   struct block_problem *posed);
/* These two add to a posed block: for a target with several places, and for runs in flight. */
void add_places_to_problem(const struct module *module, const struct block *block,
                           struct block_problem *posed);
void add_turns_to_problem(const struct module *module, const struct block *block, uint32_t *scratch,
                          struct block_problem *posed);
void block_problem_free(struct block_problem *posed);

#endif
