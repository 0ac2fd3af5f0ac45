/* Broadcasting, transposing and reshaping. These move no data: they make another view, or compose
 * the index maps of the array's terms with another map. Where the result would not be affine, the
 * array is first put in memory. */
#include <inttypes.h>

#include "compiler/front/arrays.h"

/* Without a route, it is a reshape. */
static const struct term *route_term(struct ir_builder *ir, const struct term *term,
                                     const struct shape *from, const struct index_map *route,
                                     const struct shape *to)
{
    struct term *made = POOL_INIT(&ir->scratch, struct term, *term);
    for (uint32_t i = 0; i < term->node.input_count; i++)
        if (!(made->inputs[i] = route_term(ir, term->inputs[i], from, route, to)))
            return NULL;
    struct index_map *map = &made->node.map;
    return is_constant_map(map) || (route ? compose_index_maps(map, from, route, to)
                                          : reshape_index_map(map, from, to))
               ? made
               : NULL;
}

bool route_array(struct ir_builder *ir, struct array *array, const struct index_map *route,
                 const struct shape *shape)
{
    struct view view;
    if (!check_array_shape(ir, array->location, shape) || !settle_number(ir, array))
        return false;
    if (element_count(shape) > 0) {
        const struct term *routed = route_term(ir, array->term, &array->shape, route, shape);
        if (!routed && !put_in_memory(ir, array, &view))
            return false;
        array->term = routed ? routed : route_term(ir, array->term, &array->shape, route, shape);
    }
    array->shape = *shape;
    return true;
}

bool check_array_shape(struct ir_builder *ir, const struct location *location,
                       const struct shape *shape)
{
    const char *fault = shape_fault(GKRT_C128, shape);
    return !fault || ERROR(ir, location, "this is too large: %s", fault);
}

int64_t extent_from_end(const struct shape *shape, uint32_t k)
{
    return k < shape->rank ? shape->extents[shape->rank - 1 - k] : 1;
}

/* An axis that varies is never broadcast, even if a run gives it the length 1. */
static bool fits_from_end(const struct ir_builder *ir, const struct shape *from,
                          const struct shape *to, uint32_t k)
{
    return extent_from_end(from, k) == 1 ||
           (k < to->rank && axes_may_match(ir, from, from->rank - 1 - k, to, to->rank - 1 - k));
}

bool widen_shape(struct ir_builder *ir, const struct location *location, struct shape *shape,
                 const struct array *array)
{
    struct shape wide = {.rank = MAX(shape->rank, array->shape.rank)};
    for (uint32_t k = 0; k < wide.rank; k++) {
        bool takes_new = k < array->shape.rank && fits_from_end(ir, shape, &array->shape, k) &&
                         (k >= shape->rank || !shape->lengths[shape->rank - 1 - k]);
        const struct shape *own = takes_new ? &array->shape : shape;
        if (!takes_new && !fits_from_end(ir, &array->shape, shape, k))
            return ERROR(ir, location, "the shapes %s and %s do not broadcast",
                         extents_text(shape).text, extents_text(&array->shape).text);
        copy_axis(&wide, wide.rank - 1 - k, own, own->rank - 1 - k);
    }
    *shape = wide;
    return true;
}

bool broadcasts_to(const struct ir_builder *ir, const struct shape *from, const struct shape *to)
{
    bool does = true;
    for (uint32_t k = 0; k < from->rank; k++)
        does &= fits_from_end(ir, from, to, k);
    return does;
}

/* No index map depends on a length, so only the shape changes. */
void adopt_length(struct ir_builder *ir, struct array *array, uint32_t axis,
                  const struct shape *shape, uint32_t other)
{
    if (array->shape.lengths[axis] &&
        match_axes(ir, array->location, &array->shape, axis, shape, other))
        copy_axis(&array->shape, axis, shape, other);
}

bool broadcast_array(struct ir_builder *ir, struct array *array, const struct shape *shape)
{
    for (uint32_t k = 1; k <= MIN(array->shape.rank, shape->rank); k++)
        adopt_length(ir, array, array->shape.rank - k, shape, shape->rank - k);
    struct index_map dense = dense_map(&array->shape), route = {0};
    for (uint32_t k = 0; k < MIN(array->shape.rank, shape->rank); k++)
        route.steps[shape->rank - 1 - k] = dense.steps[array->shape.rank - 1 - k];
    return same_shape(&array->shape, shape) || route_array(ir, array, &route, shape);
}

bool take_axis(struct ir_builder *ir, const struct location *location, uint32_t rank, int64_t *axis,
               unsigned *seen)
{
    if (*axis < -(int64_t)rank || *axis >= rank)
        return ERROR(ir, location, "there is no axis %" PRId64 " in a tensor of rank %u", *axis,
                     rank);
    *axis += *axis < 0 ? rank : 0;
    bool repeats = *seen >> *axis & 1;
    *seen |= 1U << *axis;
    return !repeats || ERROR(ir, location, "axis %" PRId64 " is given twice", *axis);
}

bool transpose_array(struct ir_builder *ir, const struct location *location, struct array *array,
                     struct shape order)
{
    struct shape shape = array->shape;
    struct index_map dense = dense_map(&shape), route = {0};
    if (order.rank > 0 && order.rank != shape.rank)
        return ERROR(ir, location, "transpose takes all %u axes in their new order, or none",
                     shape.rank);
    unsigned seen = 0;
    for (uint32_t i = 0; i < shape.rank; i++) {
        int64_t axis = order.rank ? order.extents[i] : shape.rank - 1 - i;
        if (!take_axis(ir, location, shape.rank, &axis, &seen))
            return false;
        copy_axis(&shape, i, &array->shape, (uint32_t)axis);
        route.steps[i] = dense.steps[axis];
    }
    return route_array(ir, array, &route, &shape);
}

static struct text product_text(const struct shape *shape)
{
    struct text text = {""};
    for (uint32_t i = 0; i < shape->rank; i++)
        if (shape->extents[i] != 1)
            text = short_text(strpbrk(axis_text(shape, i).text, "+-") ? "%s%s(%s)" : "%s%s%s",
                              text.text, *text.text ? " * " : "", axis_text(shape, i).text);
    return *text.text ? text : short_text("1");
}

/* What is left of `old` when the other axes are divided out. */
static bool find_open_length(struct ir_builder *ir, const struct shape *old, struct shape *shape,
                             uint32_t open)
{
    struct shape rest = *old, divisor = *shape;
    for (uint32_t i = 0; i < rest.rank; i++)
        for (uint32_t k = 0; rest.extents[i] > 1 && k < divisor.rank; k++)
            if (same_axis(&rest, i, &divisor, k)) {
                fix_axis(&rest, i, 1);
                fix_axis(&divisor, k, 1);
            }
    if (element_count(&divisor) == 0)
        return false;
    uint32_t all = count_of_axes(ir->module, &rest, ~0U),
             others = count_of_axes(ir->module, &divisor, ~0U),
             count = element_count(&rest) ? cancel_factors(ir->module, all, others) : all;
    if (count == NONE)
        count = operation_on(ir->module->context, GKP_DIVIDE, all,
                             operation_on(ir->module->context, GKP_MAXIMUM, others,
                                          integer_expression(ir->module, 1)));
    struct text text = product_text(&rest), below = product_text(&divisor);
    if (element_count(&divisor) > 1)
        text = short_text(strchr(below.text, '*') ? "%s / (%s)" : "%s / %s", text.text, below.text);
    set_length(ir->module, shape, open, count, text.text);
    return true;
}

static bool settle_new_shape(struct ir_builder *ir, const struct location *location,
                             const struct shape *old, struct shape *shape)
{
    uint32_t open = 0;
    while (open < shape->rank && shape->extents[open] != -1)
        open++;
    if (open < shape->rank)
        shape->extents[open] = 1;
    if (shape_fault(GKRT_U8, shape))
        return false;
    if (!varying_axes(old) && !varying_axes(shape)) {
        if (open < shape->rank && element_count(shape) > 0)
            shape->extents[open] = element_count(old) / element_count(shape);
        else if (open < shape->rank)
            return false;
        return element_count(shape) == element_count(old);
    }
    return (open == shape->rank || find_open_length(ir, old, shape, open)) &&
           !shape_fault(GKRT_U8, shape) &&
           require_equal(ir, count_of_axes(ir->module, old, ~0U),
                         count_of_axes(ir->module, shape, ~0U), location, "cannot reshape %s to %s",
                         extents_text(old).text, extents_text(shape).text);
}

bool reshape_array(struct ir_builder *ir, const struct location *location, struct array *array,
                   struct shape shape)
{
    struct shape given = shape;
    struct view view;
    if (!settle_new_shape(ir, location, &array->shape, &shape))
        return ERROR(ir, location, "cannot reshape %s to %s",
                     shape_text(array->type, &array->shape).text, extents_text(&given).text);
    const struct view *old = view_of_array(ir, array);
    if (old && is_contiguous(ir, old) && !(old->redrawn && view_slides(old))) {
        view = *old;
    } else if ((!varying_axes(&array->shape) && !varying_axes(&shape)) ||
               element_count(&shape) == 0) {
        struct index_map route = dense_map(&shape);
        return route_array(ir, array, &route, &shape);
    } else {
        const struct term *routed = route_term(ir, array->term, &array->shape, NULL,
                                               intern_shape(ir->module->context, &shape));
        if (routed) {
            array->term = routed;
            array->shape = shape;
            return true;
        }
        if (!put_in_memory(ir, array, &view))
            return false;
    }
    reshape_view(ir, &view, &shape);
    array->term = array_of_view(ir, &view, array->location).term;
    array->shape = shape;
    return true;
}

bool reinterpret_array(struct ir_builder *ir, const struct location *location, struct array *array,
                       gkrt_type type)
{
    struct view view;
    if (!narrow_array(ir, array))
        return false;
    if (view_of_array(ir, array))
        view = *array->term->view;
    else if (!store_anew(ir, array, array->type, &view))
        return false;
    if (!reinterpret_view(ir, &view, type, location))
        return false;
    *array = array_of_view(ir, &view, location);
    return true;
}

bool broadcast_array_to(struct ir_builder *ir, const struct location *location, struct array *array,
                        struct shape shape)
{
    if (shape_fault(GKRT_U8, &shape) || array->shape.rank > shape.rank ||
        !broadcasts_to(ir, &array->shape, &shape))
        return ERROR(ir, location, "cannot broadcast %s to %s",
                     shape_text(array->type, &array->shape).text, extents_text(&shape).text);
    return broadcast_array(ir, array, &shape);
}

bool count_along(struct ir_builder *ir, const struct location *location, struct array *array,
                 struct shape shape, const struct value *first, int64_t step)
{
    struct node index = {OP_INDEX, GKRT_I64, .map.steps = {shape.extents[0] > 1 ? step : 0}};
    *array = (struct array){shape, GKRT_I64, .term = new_term(ir, index, NULL, NULL, NULL),
                            .location = location};
    /* The start is an argument, so that the passes of a `for` share their kernel. */
    return check_array_shape(ir, location, &shape) &&
           (!first ||
            combine_arrays(ir, location, OP_ADD, *array, array_of_number(*first, location), array));
}

bool arange_array(struct ir_builder *ir, const struct location *location, struct array *array,
                  struct shape given)
{
    int64_t first = given.rank > 1 ? given.extents[0] : 0, end = given.extents[given.rank > 1];
    int64_t step = given.rank > 2 ? given.extents[2] : 1, distance;
    if (given.rank > 3 || step == 0)
        return ERROR(ir, location,
                     "arange takes an end, or a start, an end and a step that is not 0");
    if (__builtin_sub_overflow(end, first, &distance) || distance < -(int64_t)GKP_MAX_BYTES ||
        distance > (int64_t)GKP_MAX_BYTES)
        return ERROR(ir, location, "this is too large: its ends are more than 2^56 apart");
    int64_t count = distance == 0 || (distance < 0) != (step < 0)
                        ? 0
                        : distance / step + (distance % step != 0);
    struct value start = integer_value(first);
    return count_along(ir, location, array, (struct shape){1, .extents = {count}},
                       given.rank > 1 ? &start : NULL, step);
}
