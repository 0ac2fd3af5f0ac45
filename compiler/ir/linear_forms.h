/* What follows from writing integer expressions as linear combinations. All of it is conservative.
 */
#ifndef GKC_LINEAR_FORMS_H
#define GKC_LINEAR_FORMS_H

#include "compiler/ir/scalar_ranges.h"

/* What is known to hold at some point of a graph: `smaller` + `gap` <= `larger`. */
struct inequality {
    uint32_t smaller, larger;
    int64_t gap;
    const struct inequality *next;
    bool is_condition; /* it is that of a branch, and not a bound of a loop */
};

/* Whether `a` - `b` is provably a constant, and which. */
bool differ_by_constant(const struct module *module, uint32_t a, uint32_t b, int64_t *difference);
/* A power of two, up to 2^62, that always divides the expression. */
uint64_t power_of_two_factor(const struct module *module, uint32_t expression);
/* Returns `a` + `factor` * `b` in a normal form, so that equal sums are the same expression. */
uint32_t add_multiple_of(const struct module *module, uint32_t a, int64_t factor, uint32_t b);
/* The length divided by a positive step, and rounded up. */
uint32_t count_steps(const struct module *module, uint32_t length, int64_t step);
/* The quotient of two products, rounded up, if all that varies in the divisor cancels; else NONE.
 */
uint32_t cancel_factors(const struct module *module, uint32_t dividend, uint32_t divisor);
/* The multiple of `index` that leaves no trace of its loop when taken from the expression, or 0. */
int64_t multiple_of_index(const struct module *module, uint32_t expression, uint32_t index);
/* Replaces each minimum or maximum that moves with `index`, and is no part of it, by the side that
 * the facts show it to take. */
uint32_t without_clamps(const struct module *module, uint32_t expression, uint32_t index,
                        const struct inequality *facts);
/* Whether the claim follows from the scalars' ranges and the chain of facts from its `next`. */
bool follows(const struct module *module, struct inequality claim);
/* An expression without loop indices. If it is not negative, the claim holds in every pass of the
 * loops that the facts describe. NONE if it finds none. */
uint32_t least_slack(const struct module *module, struct inequality claim);

#endif
