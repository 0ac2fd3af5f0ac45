/* The passes over the checks that gkc adds by itself. A precondition, such as that an index is in
 * range, is a run of ops with the role PRECONDITION: those that compute a test, and then its
 * check. */
#ifndef GKC_CHECKS_H
#define GKC_CHECKS_H

#include "compiler/ir/module.h"

static inline bool has_role(const struct module *module, enum op_role role)
{
    EACH(block, module->blocks)
        EACH(op, block->ops)
            if (op->role == role)
                return true;
    return false;
}

/* These three run in this order, before any analysis. */
/* Drops the preconditions that always hold, or that repeat an earlier one. */
void drop_redundant_preconditions(struct module *module);
/* Moves the others up, and out of loops, as far as that cannot be observed. */
void hoist_preconditions(struct module *module);
/* Makes a check the last op of its body where only temporaries are computed after it, such as
 * a `while`'s test. On a GPU it then needs no conditional node. */
void sink_last_checks(struct module *module);

/* For a module without dead ops: drops the check of each status that the graph itself reads, and
 * returns whether there was any. */
bool drop_checks_of_read_statuses(struct module *module);

/* nest_ranges.c */
struct prover;
/* It lives in the pool. The ops must stay where they are while it is used. */
struct prover *new_prover(struct module *module, struct pool *pool);
/* Whether types, ranges and constants prove that the check never fails. */
bool always_holds(struct prover *prover, const struct op *check);

#endif
