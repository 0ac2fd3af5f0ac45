/* Prints scalar expressions. What the host can evaluate is an argument, and what depends on the
 * index of one of the kernel's own loops is computed in it, as the runtime would. */
#include <inttypes.h>
#include <math.h>

#include "compiler/ir/run_sizes.h"
#include "compiler/loop/emitter.h"

const char *emit_constant(struct emitter *e, gkrt_type type, int64_t bits)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    if (gk_is_integral(type))
        return bits == INT64_MIN ? "INT64_MIN" : emit_text(e, "%" PRId64, bits);
    if (!isfinite(real))
        return isnan(real) ? "NAN" : real < 0 ? "-INFINITY" : "INFINITY";
    const char *text = "";
    for (int digits = 6;
         !*text || (type == GKRT_F32 ? strtof(text, NULL) : strtod(text, NULL)) != real; digits++)
        text = emit_text(e, "%.*g", digits, real);
    return emit_text(e, "%s%s%s", text, strpbrk(text, ".e") ? "" : ".0",
                     type == GKRT_F32 ? "f" : "");
}

static gkrt_type index_type_of(const struct emitter *e)
{
    return strcmp(e->index_type, "i32") == 0 ? GKRT_I32 : GKRT_I64;
}

static gkrt_type type_of_scalar(const struct emitter *e, uint32_t expression)
{
    struct known_range facts = facts_about(e->module, expression);
    return !facts.is_integer                                                 ? GKRT_F64
           : facts.values.least > INT32_MIN && facts.values.most < INT32_MAX ? index_type_of(e)
                                                                             : GKRT_I64;
}

static const char *add_argument(struct emitter *e, enum role role, uint32_t expression,
                                gkrt_type type, unsigned tag)
{
    return add_parameter(e, role, (uint64_t)(tag << 8 | type) << 32 | expression,
                         role == ROLE_VALUE ? "value" : "size", type, MODE_VALUE);
}

const char *emit_argument(struct emitter *e, enum role role, uint32_t expression, gkrt_type type)
{
    if (!is_in_kernel(e->module, e->program, expression))
        return add_argument(e, role, expression, type, 0);
    const char *value = emit_scalar(e, expression);
    return type == GKRT_BOOL                       ? emit_text(e, "(%s != 0)", value)
           : type == type_of_scalar(e, expression) ? value
                                                   : emit_text(e, "(%s)%s", emit_type(type), value);
}

static const char *emit_binary(struct emitter *e, const struct scalar_expression *x,
                               gkrt_type result)
{
    static const char *const symbols[GKP_OPERATOR_COUNT] = {
        [GKP_ADD] = "+",         [GKP_SUBTRACT] = "-",     [GKP_MULTIPLY] = "*",
        [GKP_DIVIDE] = "/",      [GKP_LESS] = "<",         [GKP_LESS_EQUAL] = "<=",
        [GKP_EQUAL] = "==",      [GKP_NOT_EQUAL] = "!=",   [GKP_REMAINDER] = "%",
        [GKP_SHIFT_LEFT] = "<<", [GKP_SHIFT_RIGHT] = ">>", [GKP_BIT_AND] = "&",
        [GKP_BIT_OR] = "|",      [GKP_BIT_XOR] = "^"};
    gkrt_type left = type_of_scalar(e, x->operands[0]), right = type_of_scalar(e, x->operands[1]);
    bool shifts = x->operation == GKP_SHIFT_LEFT || x->operation == GKP_SHIFT_RIGHT;
    gkrt_type type = common_type(common_type(left, right), shifts ? GKRT_I64 : result);
    const char *name = emit_type(type), *a = emit_scalar(e, x->operands[0]),
               *b = emit_scalar(e, x->operands[1]);
    if (x->operation == GKP_CEILING_DIVIDE)
        return emit_text(e, "(-floor_divide_%s(-%s, %s))", name, a, b);
    if (!symbols[x->operation])
        return emit_text(e, "%s_%s(%s, %s)", x->operation == GKP_MINIMUM ? "minimum" : "maximum",
                         name, a, b);
    return emit_text(e, "((%s)%s %s %s)", name, a, symbols[x->operation], b);
}

const char *emit_scalar(struct emitter *e, uint32_t expression)
{
    const struct scalar_expression x = e->module->context->expressions.items[expression];
    gkrt_type type = type_of_scalar(e, expression);
    if (x.operation <= GKP_REAL) {
        const char *text = emit_constant(e, type, (int64_t)x.bits);
        return *text == '-' ? emit_text(e, "(%s)", text) : text;
    }
    if (!is_in_kernel(e->module, e->program, expression))
        return add_argument(e, ROLE_SIZE, expression, type, 0);
    if (x.operation == GKP_INDEX) {
        size_t depth = 0;
        while (e->variables.items[depth] != expression)
            depth++;
        return emit_text(e, "v%zu", depth);
    }
    if (gk_operand_count(x.operation) == 2 && x.operation != GKP_REQUIRE)
        return emit_binary(e, &x, type);
    const char *a = emit_scalar(e, x.operands[0]);
    if (x.operation == GKP_SELECT) {
        const char *b = emit_scalar(e, x.operands[1]);
        return emit_text(e, "(%s ? %s : %s)", a, b, emit_scalar(e, x.operands[2]));
    }
    if (x.operation == GKP_CAST)
        return x.bits == GKRT_BOOL ? emit_text(e, "(%s != 0)", a)
                                   : emit_text(e, "(%s)%s%s", emit_type(type),
                                               x.bits == GKRT_F32 ? "(f32)" : "", a);
    return x.operation == GKP_NEGATE ? emit_text(e, "(-(%s)%s)", emit_type(type), a) : a;
}

const char *emit_size(struct emitter *e, uint32_t expression)
{
    int64_t fixed;
    return is_constant_integer(e->module->context, expression, &fixed)
               ? emit_number(e, TAG_DISTANCE, fixed)
               : emit_argument(e, ROLE_SIZE, expression, index_type_of(e));
}

const char *emit_number(struct emitter *e, unsigned tag, int64_t number)
{
    return e->program->is_generic
               ? add_argument(e, ROLE_SIZE, integer_expression(e->module, number), index_type_of(e),
                              tag)
               : emit_text(e, "%" PRId64, number);
}

const char *emit_distance(struct emitter *e, const struct index_map *map, int64_t distance)
{
    return emit_size(e, present_distance(e->module, map->array, distance));
}

uint32_t expression_of_count(const struct emitter *e, unsigned axes)
{
    return count_of_axes(e->module, e->space, axes);
}

const char *emit_count(struct emitter *e, unsigned axes)
{
    const char *product = "";
    axes &= (1U << e->space->rank) - 1;
    unsigned fixed = axes & ~varying_axes(e->space);
    for (uint32_t axis = 0; axis < e->space->rank; axis++)
        if ((axes & ~fixed) >> axis & 1)
            product = emit_text(e, "%s%s%s", product, *product ? " * " : "",
                                emit_size(e, e->space->lengths[axis]->expression));
    if (fixed)
        product = emit_text(e, "%s%s%s", product, *product ? " * " : "",
                            emit_number(e, fixed, count_on_axes(e->space, fixed)));
    return !axes ? "1" : strchr(product, ' ') ? emit_text(e, "(%s)", product) : product;
}
