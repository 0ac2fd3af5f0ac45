#include "compiler/ir/run_sizes.h"

uint32_t integer_expression(const struct module *module, int64_t integer)
{
    return constant_expression(module->context, gk_integer(integer));
}

const struct run_size *run_size_of(const struct module *module, uint32_t expression,
                                   const char *text)
{
    struct ir_context *context = module->context;
    struct known_range facts = facts_about(module, expression);
    uint32_t first = intern_fingerprint(context, facts.fingerprint, facts.last_index, expression);
    while (context->run_sizes.count <= first)
        POOL_PUSH(&context->pool, context->run_sizes, NULL);
    struct run_size **size = &context->run_sizes.items[first];
    int64_t most = MAX(facts.values.most, 2), planned = most;
    if (facts.planned.kind == GK_INTEGER && !facts.last_index)
        planned = MIN(MAX(facts.planned.integer, 0), most);
    if (!*size)
        *size = POOL_INIT(&context->pool, struct run_size,
                          {first, most, planned, facts.fingerprint, NULL});
    const char *old = (*size)->text;
    if (text && (!old || (strchr(old, ' ') && strlen(text) < strlen(old))))
        (*size)->text = pool_format(&context->pool, "%s", text);
    return *size;
}

void set_length(const struct module *module, struct shape *shape, uint32_t axis,
                uint32_t expression, const char *text)
{
    expression = add_multiple_of(module, expression, 0, expression);
    struct interval range = range_of(module, expression);
    fix_axis(shape, axis, MAX(range.most, 0));
    if (range.most <= MAX(range.least, 0))
        return;
    shape->lengths[axis] = run_size_of(module, expression, text);
    shape->extents[axis] = shape->lengths[axis]->most;
}

uint32_t length_of(const struct module *module, const struct shape *shape, uint32_t axis)
{
    return shape->lengths[axis] ? shape->lengths[axis]->expression
                                : integer_expression(module, shape->extents[axis]);
}

uint32_t count_of_axes(const struct module *module, const struct shape *shape, unsigned axes)
{
    int64_t fixed = 1;
    uint32_t product = NONE;
    for (uint32_t axis = 0; axis < shape->rank; axis++) {
        if (!(axes >> axis & 1))
            continue;
        const struct run_size *length = shape->lengths[axis];
        if (!length)
            fixed *= shape->extents[axis];
        else
            product = product == NONE ? length->expression
                                      : operation_on(module->context, GKP_MULTIPLY, product,
                                                     length->expression);
    }
    return product == NONE ? integer_expression(module, fixed)
                           : add_multiple_of(module, integer_expression(module, 0), fixed, product);
}

const struct shape *array_of_shape(const struct module *module, const struct shape *shape)
{
    return varies_after(shape, 0) ? intern_shape(module->context, shape) : NULL;
}

uint32_t multiply_sizes(const struct module *module, uint32_t a, uint32_t b)
{
    int64_t factor;
    uint32_t zero = integer_expression(module, 0);
    if (is_constant_integer(module->context, a, &factor))
        return add_multiple_of(module, zero, factor, b);
    return is_constant_integer(module->context, b, &factor)
               ? add_multiple_of(module, zero, factor, a)
               : operation_on(module->context, GKP_MULTIPLY, MIN(a, b), MAX(a, b));
}

uint32_t present_distance(const struct module *module, const struct shape *array, int64_t distance)
{
    if (!array)
        return integer_expression(module, distance);
    uint32_t sum = integer_expression(module, 0);
    for (uint32_t axis = array->rank; distance != 0 && axis-- > 0;) {
        int64_t digit = axis ? distance % array->extents[axis] : distance;
        distance /= array->extents[axis];
        if (digit != 0)
            sum = add_multiple_of(module, sum, digit, count_of_axes(module, array, ~1U << axis));
    }
    return sum;
}

void shift_map(const struct module *module, struct index_map *map, uint32_t count, int64_t step)
{
    uint32_t before = map->start ? map->start->expression : integer_expression(module, 0);
    uint32_t further = multiply_sizes(module, count, present_distance(module, map->array, step));
    map->start = run_size_of(module, add_multiple_of(module, before, 1, further), NULL);
}

struct extremes {
    const struct module *module;
    bool keeps_scalars; /* then only the indices of loops vary */
    unsigned steps;
};

/* The least value, or the greatest. Where it cannot tell how that follows the scalars, it gives the
 * end of the expression's range. */
static uint32_t find_extreme(struct extremes *x, uint32_t expression, bool greatest)
{
    enum { MOST_STEPS = 256 };
    const struct module *module = x->module;
    const struct scalar_expression e = module->context->expressions.items[expression];
    struct known_range facts = facts_about(module, expression);
    uint32_t end = integer_expression(module, greatest ? facts.values.most : facts.values.least);
    if (x->keeps_scalars && !facts.last_index)
        return expression;
    if (!facts.is_integer || ++x->steps > MOST_STEPS)
        return end;
    if (e.operation == GKP_SCALAR) {
        EACH(bound, module->context->scalar_bounds)
            if (greatest && bound->tensor == e.bits)
                return expression;
        return end;
    }
    if (e.operation == GKP_INDEX && greatest)
        return operation_on(module->context, GKP_MAXIMUM,
                            add_multiple_of(module, find_extreme(x, facts.end, true), -1,
                                            integer_expression(module, 1)),
                            integer_expression(module, 0));
    if (e.operation == GKP_REQUIRE)
        return find_extreme(x, e.operands[0], greatest);
    if (e.operation == GKP_SELECT) {
        uint32_t either = find_extreme(x, e.operands[1], greatest);
        return operation_on(module->context, greatest ? GKP_MAXIMUM : GKP_MINIMUM, either,
                            find_extreme(x, e.operands[2], greatest));
    }
    if (gk_operand_count(e.operation) != 2)
        return end;
    struct interval a = range_of(module, e.operands[0]), b = range_of(module, e.operands[1]);
    bool first_rises = true, second_rises = true;
    switch (e.operation) {
    case GKP_ADD:
    case GKP_MINIMUM:
    case GKP_MAXIMUM:
        break;
    case GKP_SUBTRACT:
        second_rises = false;
        break;
    case GKP_MULTIPLY:
    case GKP_SHIFT_LEFT:
        first_rises = b.least >= 0;
        if (b.least != b.most && MIN(a.least, b.least) < 0)
            return end;
        break;
    case GKP_DIVIDE:
    case GKP_CEILING_DIVIDE:
    case GKP_SHIFT_RIGHT:
        second_rises = false;
        if (b.least < 1 || (b.least != b.most && a.least < 0))
            return end;
        break;
    default:
        return end;
    }
    uint32_t first = find_extreme(x, e.operands[0], greatest == first_rises);
    return operation_on(module->context, e.operation, first,
                        find_extreme(x, e.operands[1], greatest == second_rises));
}

uint32_t greatest_under_bounds(const struct module *module, uint32_t expression)
{
    return find_extreme(&(struct extremes){module, false, 0}, expression, true);
}

uint32_t greatest_in_loops(const struct module *module, uint32_t expression)
{
    return find_extreme(&(struct extremes){module, true, 0}, expression, true);
}
