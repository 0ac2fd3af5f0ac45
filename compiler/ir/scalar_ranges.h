/* What the compiler can prove about a scalar expression, whose value is known only at run time. */
#ifndef GKC_SCALAR_RANGES_H
#define GKC_SCALAR_RANGES_H

#include "compiler/ir/module.h"

/* Those of a u64 end at 2^63 - 1, and a float may be anything. */
struct interval values_of_type(gkrt_type type);
/* Contains every value that the expression can have, unless evaluating it fails. */
struct interval range_of(const struct module *module, uint32_t expression);
/* Its `fingerprint` is its value modulo 2^64 if each variable, and each result of an operation
 * other than +, - and *, is a hash. So sums and products are compared without expanding them. Its
 * `planned` value is the one that costs are estimated for; a loop's index counts as 0 in that. */
struct known_range facts_about(const struct module *module, uint32_t expression);
/* 0 if it uses no loop's index. An inner loop gives a greater number than those around it. */
static inline uint32_t last_index_in(const struct module *module, uint32_t expression)
{
    return facts_about(module, expression).last_index;
}
static inline bool depends_on_loop_index(const struct module *module, uint32_t expression)
{
    return last_index_in(module, expression) > 0;
}
bool shape_uses_loop_index(const struct module *module, const struct shape *shape);
/* Whether the op's arguments, views or launch depend on one. Its bodies are not searched. */
bool uses_loop_index(const struct module *module, const struct op *op);
static inline bool is_constant_number(const struct module *module, uint32_t expression)
{
    return module->context->expressions.items[expression].operation <= GKP_REAL;
}
/* The same for scalars too. */
bool op_may_vary(const struct module *module, const struct op *op);
/* Returns the expression for a new loop index, which goes from 0 up to the expression `end`. */
uint32_t add_loop_index(struct module *module, uint32_t end);
/* Returns the expression for a new scalar. Without `bounds`, it has all values of its type. */
uint32_t add_scalar(struct module *module, const struct buffer *scalar,
                    const struct interval *bounds, struct gk_number planned);

#endif
