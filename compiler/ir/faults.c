#include "compiler/ir/faults.h"

#include "compiler/ir/run_sizes.h"

enum { MOST_STEPS = 4096 };

static uint32_t constant(const struct fault_finder *c, int64_t integer)
{
    return integer_expression(c->module, integer);
}

static uint32_t choose(const struct fault_finder *c, uint32_t test, uint32_t a, uint32_t b)
{
    return a == b
               ? a
               : intern_expression(c->module->context, (struct scalar_expression){
                                                           GKP_SELECT, .operands = {test, a, b}});
}

uint32_t both_hold(const struct fault_finder *c, uint32_t first, uint32_t second)
{
    return first == constant(c, 1)    ? second
           : second == constant(c, 1) ? first
                                      : choose(c, first, second, constant(c, 0));
}

static uint32_t at_most(const struct fault_finder *c, uint32_t a, int64_t gap, uint32_t b)
{
    bool integers = facts_about(c->module, a).is_integer && facts_about(c->module, b).is_integer;
    return integers && follows(c->module, (struct inequality){a, b, gap, .next = c->facts})
               ? constant(c, 1)
               : operation_on(c->module->context, gap ? GKP_LESS : GKP_LESS_EQUAL, a, b);
}

uint32_t lies_within(const struct fault_finder *c, uint32_t expression, struct interval range)
{
    uint32_t above = at_most(c, constant(c, range.least), 0, expression);
    return both_hold(c, above, at_most(c, expression, 0, constant(c, range.most)));
}

/* A condition, as 1 if it can be proved. */
static uint32_t is_true(const struct fault_finder *c, uint32_t expression)
{
    const struct scalar_expression e = c->module->context->expressions.items[expression];
    struct known_range facts = facts_about(c->module, expression);
    if (facts.is_integer && (facts.values.least > 0 || facts.values.most < 0))
        return constant(c, 1);
    if (e.operation == GKP_LESS || e.operation == GKP_LESS_EQUAL)
        return at_most(c, e.operands[0], e.operation == GKP_LESS, e.operands[1]);
    if (e.operation == GKP_SELECT && e.operands[2] == constant(c, 0))
        return both_hold(c, is_true(c, e.operands[0]), is_true(c, e.operands[1]));
    return operation_on(c->module->context, GKP_NOT_EQUAL, expression, constant(c, 0));
}

uint32_t lies_in_type(const struct fault_finder *c, uint32_t expression, gkrt_type type)
{
    struct interval range = values_of_type(type);
    if (!gk_is_integral(type))
        return constant(c, 1);
    if (facts_about(c->module, expression).is_integer)
        return type == GKRT_I64 ? constant(c, 1) : lies_within(c, expression, range);
    uint32_t below = constant_expression(c->module->context, gk_real((double)range.least - 1)),
             above = constant_expression(c->module->context, gk_real((double)range.most + 1));
    return both_hold(c, at_most(c, below, 1, expression), at_most(c, expression, 1, above));
}

/* The same operation on reals is near enough to show that it does not overflow. */
static uint32_t stays_far_from_overflow(const struct fault_finder *c,
                                        const struct scalar_expression *e)
{
    struct ir_context *context = c->module->context;
    struct scalar_expression real = *e;
    real.operands[0] = intern_expression(
        context, (struct scalar_expression){GKP_CAST, {e->operands[0]}, GKRT_F64});
    return lies_within(c, intern_expression(context, real),
                       (struct interval){INT64_MIN + 4096, INT64_MAX - 4096});
}

/* What the operation itself needs, once its operands have values. */
static uint32_t own_condition(struct fault_finder *c, uint32_t expression,
                              const struct scalar_expression *e)
{
    struct known_range facts = facts_about(c->module, expression);
    bool reaches_end = facts.values.least == INT64_MIN || facts.values.most == INT64_MAX;
    switch (e->operation) {
    case GKP_CAST:
        return e->bits == GKRT_BOOL ? constant(c, 1)
                                    : lies_in_type(c, e->operands[0], (gkrt_type)e->bits);
    case GKP_REQUIRE:
        return is_true(c, e->operands[1]);
    case GKP_DIVIDE:
    case GKP_REMAINDER:
    case GKP_CEILING_DIVIDE:
        c->is_possible &= !facts.is_integer ||
                          range_of(c->module, e->operands[0]).least > INT64_MIN ||
                          range_of(c->module, e->operands[1]).least >= 0;
        return facts.is_integer ? is_true(c, e->operands[1]) : constant(c, 1);
    case GKP_SHIFT_LEFT:
    case GKP_SHIFT_RIGHT:
        c->is_possible &= e->operation == GKP_SHIFT_RIGHT || !reaches_end;
        return lies_within(c, e->operands[1], (struct interval){0, 63});
    case GKP_NEGATE:
    case GKP_ADD:
    case GKP_SUBTRACT:
    case GKP_MULTIPLY:
        return facts.is_integer && reaches_end ? stays_far_from_overflow(c, e) : constant(c, 1);
    default:
        return constant(c, 1);
    }
}

uint32_t has_value(struct fault_finder *c, uint32_t expression, bool is_certain)
{
    const struct scalar_expression e = c->module->context->expressions.items[expression];
    bool is_indexed = depends_on_loop_index(c->module, expression);
    if (!is_indexed && e.operation > GKP_REAL && is_certain && c->unindexed)
        PUSH(*c->unindexed, expression);
    if ((!is_indexed && is_certain) || gk_operand_count(e.operation) == 0)
        return constant(c, 1);
    c->is_possible &=
        ++c->steps < MOST_STEPS && (!is_indexed || c->can_apply(c->module, expression));
    if (!c->is_possible)
        return constant(c, 1);
    uint32_t holds = has_value(c, e.operands[0], is_certain);
    if (e.operation == GKP_SELECT) {
        uint32_t first = has_value(c, e.operands[1], false);
        return both_hold(c, holds,
                         choose(c, e.operands[0], first, has_value(c, e.operands[2], false)));
    }
    if (gk_operand_count(e.operation) == 2)
        holds = both_hold(c, holds, has_value(c, e.operands[1], is_certain));
    return both_hold(c, holds, own_condition(c, expression, &e));
}
