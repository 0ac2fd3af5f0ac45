/* What the compiler can prove about a scalar expression, whose value is known only at run time. */
#ifndef GKC_SCALAR_RANGES_H
#define GKC_SCALAR_RANGES_H

#include "compiler/ir/module.h"

/* Those of a u64 end at 2^63 - 1, and a float may be anything. */
struct interval values_of_type(gkrt_type type);
/* Contains every value that the expression can have, unless evaluating it fails. */
struct interval range_of(const struct module *module, uint32_t expression);
/* 0 if it uses no loop's index. An inner loop gives a greater number than those around it. */
uint32_t last_index_in(const struct module *module, uint32_t expression);
static inline bool depends_on_loop_index(const struct module *module, uint32_t expression)
{
    return last_index_in(module, expression) > 0;
}
bool shape_uses_loop_index(struct module *module, const struct shape *shape);
/* Whether the op's arguments, views or launch depend on one. Its bodies are not searched. */
bool uses_loop_index(struct module *module, const struct op *op);
/* Returns the expression for a new loop index, which goes from 0 to `most`. */
uint32_t add_loop_index(struct module *module, int64_t most);
/* Returns the expression for a new scalar. Without `bounds`, it has all values of its type. */
uint32_t add_scalar(struct module *module, const struct buffer *scalar,
                    const struct interval *bounds);

#endif
