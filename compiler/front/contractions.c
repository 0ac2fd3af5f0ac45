/* Computes a contraction: by a kernel that implements it, in pairs, as a product of matrices, or by
 * generated loops. Those multiply the operands over a space that has an axis for each letter, and
 * sum the axes that the output lacks. */
#include <ctype.h>

#include "compiler/front/products.h"

/* Neighbouring threads should read neighbours in the largest operand, so its last letter decides
 * whether the innermost axis is summed. */
static bool order_axes(struct elaborator *e, struct contraction *c)
{
    uint32_t largest = 0;
    for (uint32_t i = 1; i < c->count; i++)
        if (element_count(&c->operands[i].shape) >= element_count(&c->operands[largest].shape))
            largest = i;
    size_t kept = strlen(c->output.at), length = strlen(c->inputs[largest].at);
    bool ends_kept =
        kept > 0 && length > 0 && strchr(c->output.at, c->inputs[largest].at[length - 1]);
    memcpy(c->letters.at, c->output.at, kept - ends_kept);
    for (uint32_t i = 0; i < c->count; i++)
        for (const char *at = c->inputs[i].at; *at; at++) {
            if (strchr(c->letters.at, *at) || strchr(c->output.at, *at))
                continue;
            c->summed |= 1U << strlen(c->letters.at);
            if (!append_letter(e, c, &c->letters, *at))
                return false;
        }
    return !ends_kept || append_letter(e, c, &c->letters, c->output.at[kept - 1]);
}

bool measure_space(struct elaborator *e, struct contraction *c)
{
    c->letters = (struct letters){""};
    c->space = (struct shape){0};
    c->summed = 0;
    if (!order_axes(e, c))
        return false;
    for (; c->letters.at[c->space.rank]; c->space.rank++)
        c->space.extents[c->space.rank] = 1;
    for (uint32_t i = 0; i < c->count; i++) {
        struct array *operand = &c->operands[i];
        if (strlen(c->inputs[i].at) != operand->shape.rank)
            return ERROR(e, operand->location, "this is %s, but einsum gives it the axes '%s'",
                         shape_text(operand->type, &operand->shape).text, c->inputs[i].at);
        for (uint32_t k = 0; k < operand->shape.rank; k++) {
            uint32_t axis = axis_of(c, c->inputs[i].at[k]);
            if (!may_meet(e, &operand->shape, k, &c->space, axis))
                return ERROR(e, operand->location, "%s has length %s here, and %s before",
                             isdigit(c->inputs[i].at[k])
                                 ? "an axis of '...'"
                                 : short_text("'%c'", c->inputs[i].at[k]).text,
                             axis_text(&operand->shape, k).text, axis_text(&c->space, axis).text);
            adopt_length(e->ir, operand, k, &c->space, axis);
            if (operand->shape.extents[k] != 1)
                copy_axis(&c->space, axis, &operand->shape, k);
        }
    }
    return true;
}

unsigned axes_of_operand(const struct contraction *c, uint32_t i)
{
    unsigned axes = 0;
    for (uint32_t k = 0; k < c->operands[i].shape.rank; k++)
        if (c->operands[i].shape.extents[k] != 1)
            axes |= 1U << axis_of(c, c->inputs[i].at[k]);
    return axes;
}

double count_points_of(const struct contraction *c, unsigned axes)
{
    double count = 1;
    for (uint32_t axis = 0; axis < c->space.rank; axis++)
        count *= axes >> axis & 1 ? (double)c->space.extents[axis] : 1;
    return count;
}

struct shape shape_of_letters(const struct contraction *c, struct letters letters)
{
    struct shape shape = {0};
    for (; letters.at[shape.rank]; shape.rank++)
        copy_axis(&shape, shape.rank, &c->space, axis_of(c, letters.at[shape.rank]));
    return shape;
}

bool rearrange(struct elaborator *e, const struct contraction *c, struct array *array,
               struct letters from, struct letters to)
{
    struct index_map dense = dense_map(&array->shape), route = {0};
    struct shape shape = shape_of_letters(c, to);
    for (uint32_t k = 0; k < array->shape.rank; k++)
        if (array->shape.extents[k] != 1)
            route.steps[strchr(to.at, from.at[k]) - to.at] += dense.steps[k];
    return route_array(e->ir, array, &route, &shape);
}

/* An operand that is used several times is stored. Fusion undoes that where it costs less. */
static bool store_if_reused(struct elaborator *e, const struct contraction *c, uint32_t i,
                            struct array *operand)
{
    double uses = count_points_of(c, ~axes_of_operand(c, i));
    return !c->summed || uses <= 1 || !operand->term || operand->term->size == 1 ||
           operand->term->may_be_fraction || element_count(&operand->shape) <= 1 ||
           put_in_memory(e->ir, operand, &(struct view){0});
}

static bool generate_loops(struct elaborator *e, const struct contraction *c, struct array *result)
{
    gkrt_type type = common_array_type(c->operands, c->count);
    for (uint32_t i = 0; i < c->count; i++) {
        struct array pair[] = {c->operands[i], i > 0 ? *result : c->operands[i]};
        if (!store_if_reused(e, c, i, pair) || !promote_array(e->ir, pair, type) ||
            !rearrange(e, c, pair, c->inputs[i], c->letters) ||
            (i > 0 && !apply_to_arrays(e->ir, c->location, OP_MULTIPLY, pair)))
            return false;
        *result = pair[0];
    }
    result->strength = STRONG;
    result->location = &c->syntax->location;
    return reduce_array(e->ir, result, result->type == GKRT_BOOL ? OP_OR : OP_ADD, c->summed,
                        c->syntax->kind == EXPR_CALL ? "einsum" : "matmul") &&
           drop_reduced_axes(e->ir, result, c->summed);
}

/* Sums the letters that one of two operands has alone, so that fewer elements are multiplied. */
static bool sum_own_letters(struct elaborator *e, struct contraction *c, uint32_t i)
{
    unsigned others = axes_of_operand(c, !i), own = axes_of_operand(c, i) & c->summed & ~others;
    if (!own || !others)
        return true;
    struct contraction alone = {
        c->syntax, c->location, {c->operands[i]}, {c->inputs[i]}, .count = 1};
    for (const char *at = c->inputs[i].at; *at; at++)
        if (!(own >> axis_of(c, *at) & 1) && !strchr(alone.output.at, *at))
            alone.output.at[strlen(alone.output.at)] = *at;
    c->inputs[i] = alone.output;
    return promote_array(e->ir, alone.operands, common_array_type(c->operands, c->count)) &&
           contract(e, &alone, NULL, &c->operands[i]) && measure_space(e, c);
}

bool contract(struct elaborator *e, struct contraction *c, struct target *target,
              struct array *result)
{
    result->term = NULL;
    if (!measure_space(e, c))
        return false;
    bool is_empty = count_points_of(c, ~0U) == 0;
    if (c->count > 2 && !is_empty && !contract_in_pairs(e, c, target, result))
        return false;
    if (!result->term && !check_array_shape(e->ir, &c->syntax->location, &c->space))
        return false;
    if (c->count == 2 && !is_empty &&
        !(call_implementation(e, c, target, result) &&
          (result->term || (sum_own_letters(e, c, 0) && sum_own_letters(e, c, 1) &&
                            multiply_matrices(e, c, target, result)))))
        return false;
    return result->term || generate_loops(e, c, result);
}
