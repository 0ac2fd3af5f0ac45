/* Splits a large op for the host into slices, which are ops that threads can run side by side. Each
 * declares only the rows that it touches, so they need not wait for each other. */
#ifndef GKC_LOWER_SLICES_H
#define GKC_LOWER_SLICES_H

#include "compiler/ir/edit.h"
#include "compiler/loop/emitter.h"

/* Into how many slices a host op is split. */
int64_t count_slices(const struct module *module, const struct machine *machine, uint32_t streams,
                     const struct op *op);
struct unit_range {
    int64_t first, end;
};
struct unit_range range_of_slice(const struct loop_nest *f, int64_t slice, int64_t slices);
/* The part of an operand that a slice may touch. */
struct access narrow_operand(struct module *module, const struct op *op, uint32_t operand,
                             struct unit_range range);
/* An op whose space varies stays one, which threads share when it runs. This is an expression for
 * their number, or NONE if there is never more than one. */
uint32_t count_shares(const struct module *module, const struct machine *machine, uint32_t streams,
                      const struct op *op);

#endif
