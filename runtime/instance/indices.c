/* Evaluates only what has changed: for new scalars the expressions that runs use, and for a pass of
 * a loop those in which its index is the innermost. */
#include <string.h>

#include "runtime/instance/arguments.h"

/* A variable is the first expression of its own chain, since the others are made from it. */
void gk_chain_indexed(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    uint32_t *next = instance->next_indexed;
    for (size_t i = plan->expressions.count; i-- > 0;) {
        uint32_t variable = plan->innermost[i];
        if (variable != GKP_NONE && variable != i) {
            next[i] = next[variable];
            next[variable] = (uint32_t)i;
        }
    }
}

void gk_set_index(gkrt_instance *instance, const struct gkp_control *loop, int64_t pass)
{
    struct gk_number factors[] = {gk_integer(pass), gk_integer(loop->step)};
    struct gk_number index = gk_apply(GKP_MULTIPLY, factors, 0);
    uint32_t i = loop->variable;
    instance->value_epoch++;
    do
        gk_evaluate_one(instance->plan, gk_applied(instance), i, index);
    while ((i = instance->next_indexed[i]) != 0);
}

static void mark_used(void *is_used, uint32_t expression)
{
    ((bool *)is_used)[expression] = true;
}

/* The compiler leaves many expressions that only its proofs needed. */
gkrt_status gk_list_live_expressions(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    GK_LOCAL_HEAP(heap);
    bool *is_used, *varies;
    GK_TRY_NEW(&heap, is_used, plan->expressions.count);
    GK_TRY_NEW(&heap, varies, plan->expressions.count);
    GK_TRY_NEW(&instance->heap, instance->live.ops, plan->expressions.count);
    GK_EACH_OP(op, plan, gk_ops_of(plan, instance->target))
        gk_visit_expressions(plan, op, mark_used, is_used);
    for (size_t i = 0; i < plan->lengths.count; i++)
        is_used[plan->lengths.at[i].expression] = true;
    for (size_t i = 0; i < plan->requirements.count; i++)
        is_used[plan->requirements.at[i].expression] = true;
    for (size_t i = 0; i < plan->words.count; i++)
        is_used[plan->words.at[i].expression] = true;
    for (size_t i = 0; i < plan->feeds.count; i++)
        is_used[plan->feeds.at[i].blocks] = true;
    for (size_t i = 0; i < plan->contexts.count; i++)
        if (plan->contexts.at[i].first < plan->expressions.count)
            is_used[plan->contexts.at[i].first] = true;
    for (size_t i = plan->expressions.count; i-- > 0;)
        for (int k = 0; is_used[i] && k < gk_operand_count(plan->expressions.at[i].operation); k++)
            is_used[plan->expressions.at[i].operands[k]] = true;
    for (uint32_t i = 0; i < plan->expressions.count; i++) {
        const struct gkp_expression *e = &plan->expressions.at[i];
        varies[i] = e->operation == GKP_SCALAR || e->operation == GKP_INDEX;
        for (int k = 0; k < gk_operand_count(e->operation); k++)
            varies[i] |= varies[e->operands[k]];
        if (is_used[i] && varies[i])
            instance->live.ops[instance->live.count++] = i;
    }
    return GKRT_OK;
}

void gk_evaluate_live(const gkrt_instance *instance, struct valuation v)
{
    for (uint32_t i = 0; i < instance->live.count; i++)
        gk_evaluate_one(instance->plan, v, instance->live.ops[i], gk_integer(0));
}

uint64_t gk_hash_scalars(const gkrt_instance *instance, const union gk_slot *tensors, uint64_t mask)
{
    uint64_t words[3] = {1};
    for (uint32_t i = 0; i < instance->scalars.count; i++) {
        if (!(mask >> i % 64 & 1))
            continue;
        memcpy(words + 1, tensors[instance->scalars.ops[i]].bytes, GK_MAX_ELEMENT_SIZE);
        words[0] = gk_hash(words, sizeof words);
    }
    return words[0];
}
