/* What can be known of an integer expression before its scalars and indices are. */
#ifndef GKC_SCALAR_RANGES_H
#define GKC_SCALAR_RANGES_H

#include "compiler/ir/module.h"

/* Every value that it has without a fault lies within this. */
struct interval range_of(struct module *module, uint32_t expression);
bool depends_on_loop_index(struct module *module, uint32_t expression);
/* Whether an argument, a view or the launch of the op does. Its bodies do not count. */
bool uses_loop_index(struct module *module, const struct op *op);
/* A new loop variable, which goes from 0 to `most`. */
uint32_t add_loop_index(struct module *module, int64_t most);
/* Whether `a` - `b` is always the same, and what. */
bool differ_by_constant(const struct module *module, uint32_t a, uint32_t b, int64_t *difference);
/* A power of two, up to 2^62, that it is always a multiple of. */
uint64_t power_of_two_factor(const struct module *module, uint32_t expression);

#endif
