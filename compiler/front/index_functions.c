/* A GPU works out what depends on a loop's index, but cannot round functions such as `sin` as the
 * host does. So those become a kernel of their own, on every target and in every replay mode. */
#include "compiler/front/arrays.h"
#include "compiler/ir/scalar_ranges.h"
#include "compiler/ptx/feeders.h"

enum { MOST_STEPS = 256 };

/* Whether the floats that it is made of include such a function. */
static bool has_function(const struct module *module, uint32_t expression, unsigned *steps)
{
    const struct scalar_expression e = module->context->expressions.items[expression];
    if (!depends_on_loop_index(module, expression) || facts_about(module, expression).is_integer ||
        e.operation == GKP_REQUIRE || ++*steps > MOST_STEPS)
        return false;
    bool has = e.operation == GKP_APPLY && !feeder_can_apply(module, expression);
    for (int k = 0; k < gk_operand_count(e.operation); k++)
        has |= has_function(module, e.operands[k], steps);
    return has;
}

bool is_function_of_index(const struct ir_builder *ir, const struct value *value)
{
    unsigned steps = 0;
    return value->kind == VALUE_NUMBER && value->real && !is_complex(value) &&
           value->expression != NONE && has_function(ir->module, value->expression, &steps) &&
           steps <= MOST_STEPS;
}

/* The conditions under which a part of an expression is used, from the innermost. */
struct guard {
    uint32_t condition;
    bool holds;
    const struct guard *outer;
};

/* All of a kernel's arguments are worked out, so one on a side that is not taken must not fault. */
static uint32_t apply_guards(const struct module *module, uint32_t expression,
                             const struct guard *guard)
{
    struct ir_context *context = module->context;
    if (gk_operand_count(context->expressions.items[expression].operation) == 0)
        return expression;
    uint32_t zero = constant_expression(
        context, facts_about(module, expression).is_integer ? gk_integer(0) : gk_real(0));
    for (; guard; guard = guard->outer) {
        struct scalar_expression choice = {GKP_SELECT, .operands = {guard->condition, zero, zero}};
        choice.operands[guard->holds ? 1 : 2] = expression;
        expression = intern_expression(context, choice);
    }
    return expression;
}

static bool expand(struct ir_builder *ir, uint32_t expression, const struct guard *guard,
                   const struct location *at, struct array *array)
{
    static const uint8_t plain[] = {
        [GKP_NEGATE] = OP_NEGATIVE,   [GKP_ADD] = OP_ADD,       [GKP_SUBTRACT] = OP_SUBTRACT,
        [GKP_MULTIPLY] = OP_MULTIPLY, [GKP_DIVIDE] = OP_DIVIDE, [GKP_MINIMUM] = OP_MINIMUM,
        [GKP_MAXIMUM] = OP_MAXIMUM};
    const struct scalar_expression e = ir->module->context->expressions.items[expression];
    if (!has_function(ir->module, expression, &(unsigned){0})) {
        struct node value = {OP_VALUE, GKRT_F64,
                             .source = apply_guards(ir->module, expression, guard),
                             .bits = GKRT_F64};
        *array = (struct array){
            .type = GKRT_F64, .term = new_term(ir, value, NULL, NULL, NULL), .location = at};
        return true;
    }
    struct array operands[3];
    bool ok = true, is_narrow = e.operation == GKP_APPLY && (e.bits & GKP_IN_F32);
    for (int k = 0; ok && k < gk_operand_count(e.operation); k++) {
        struct guard side = {e.operands[0], k == 1, guard};
        ok = expand(ir, e.operands[k], e.operation == GKP_SELECT && k > 0 ? &side : guard, at,
                    &operands[k]) &&
             (!is_narrow || cast_array(ir, &operands[k], GKRT_F32));
    }
    ok = ok && (e.operation == GKP_SELECT ? choose_elements(ir, at, operands)
                : e.operation == GKP_CAST
                    ? cast_array(ir, operands, (gkrt_type)e.bits)
                    : apply_to_arrays(ir, at,
                                      e.operation == GKP_APPLY ? operation_of_function(e.bits)
                                                               : plain[e.operation],
                                      operands));
    *array = operands[0];
    return ok && cast_array(ir, array, GKRT_F64);
}

bool compute_function_of_index(struct ir_builder *ir, const struct value *value, gkrt_type type,
                               const struct location *at, struct view *view)
{
    struct array array;
    return expand(ir, value->expression, NULL, at, &array) && cast_array(ir, &array, type) &&
           store_anew(ir, &array, type, view);
}
