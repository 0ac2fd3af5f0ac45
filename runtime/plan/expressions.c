/* Evaluates the plan's expressions. */
#include "runtime/plan/layout.h"

void gk_evaluate_one(const gkrt_plan *plan, struct valuation v, size_t i, struct gk_number index)
{
    const struct gkp_expression *e = &plan->expressions.at[i];
    struct gk_number operands[3];
    if (e->operation == GKP_INDEX) {
        v.values[i] = index;
    } else if (e->operation == GKP_SCALAR) {
        v.values[i] = gk_load_number(plan->tensors.at[e->bits].type, v.tensors[e->bits].bytes);
    } else {
        for (int k = 0; k < gk_operand_count(e->operation); k++)
            operands[k] = v.values[e->operands[k]];
        v.values[i] = gk_apply(e->operation, operands, e->bits);
    }
}

void gk_evaluate(const gkrt_plan *plan, struct valuation v)
{
    for (size_t i = 0; i < plan->expressions.count; i++)
        gk_evaluate_one(plan, v, i, gk_integer(0));
}
