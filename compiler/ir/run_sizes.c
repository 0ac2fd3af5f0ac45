#include "compiler/ir/run_sizes.h"

uint32_t integer_expression(const struct module *module, int64_t integer)
{
    return constant_expression(module->context, gk_integer(integer));
}

const struct run_size *run_size_of(const struct module *module, uint32_t expression,
                                   const char *text)
{
    struct ir_context *context = module->context;
    while (context->run_sizes.count <= expression)
        POOL_PUSH(&context->pool, context->run_sizes, NULL);
    struct run_size **size = &context->run_sizes.items[expression];
    if (!*size)
        *size = POOL_INIT(&context->pool, struct run_size,
                          {expression, MAX(range_of(module, expression).most, 2), NULL});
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

void shift_map(const struct module *module, struct index_map *map, uint32_t count, int64_t step)
{
    uint32_t before = map->start ? map->start->expression : integer_expression(module, 0);
    map->start = run_size_of(module, add_multiple_of(module, before, step, count), NULL);
}
