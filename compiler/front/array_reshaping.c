/* Broadcasting, transposing and reshaping. These move no data: they make another view, or compose
 * the index maps of the array's terms with another map. Where the result would not be affine, the
 * array is first put in memory. */
#include <inttypes.h>

#include "compiler/front/arrays.h"

static const struct term *route_term(struct ir_builder *ir, const struct term *term,
                                     const struct shape *from, const struct index_map *route,
                                     const struct shape *to)
{
    struct term *made = POOL_INIT(&ir->scratch, struct term, *term);
    for (uint32_t i = 0; i < term->node.input_count; i++)
        if (!(made->inputs[i] = route_term(ir, term->inputs[i], from, route, to)))
            return NULL;
    return is_constant_map(&term->node.map) || compose_index_maps(&made->node.map, from, route, to)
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
static bool fits_from_end(const struct shape *from, const struct shape *to, uint32_t k)
{
    return extent_from_end(from, k) == 1 ||
           (k < to->rank && same_axis(from, from->rank - 1 - k, to, to->rank - 1 - k));
}

bool widen_shape(struct ir_builder *ir, const struct location *location, struct shape *shape,
                 const struct array *array)
{
    struct shape wide = {.rank = MAX(shape->rank, array->shape.rank)};
    for (uint32_t k = 0; k < wide.rank; k++) {
        bool takes_new = k < array->shape.rank && fits_from_end(shape, &array->shape, k);
        const struct shape *own = takes_new ? &array->shape : shape;
        if (!takes_new && !fits_from_end(&array->shape, shape, k))
            return ERROR(ir, location, "the shapes %s and %s do not broadcast",
                         extents_text(shape).text, extents_text(&array->shape).text);
        copy_axis(&wide, wide.rank - 1 - k, own, own->rank - 1 - k);
    }
    *shape = wide;
    return true;
}

bool broadcasts_to(const struct shape *from, const struct shape *to)
{
    bool does = true;
    for (uint32_t k = 0; k < from->rank; k++)
        does &= fits_from_end(from, to, k);
    return does;
}

bool broadcast_array(struct ir_builder *ir, struct array *array, const struct shape *shape)
{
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

bool reshape_array(struct ir_builder *ir, const struct location *location, struct array *array,
                   struct shape shape)
{
    struct shape given = shape;
    if (varying_axes(&array->shape) || varying_axes(&shape))
        return ERROR(ir, location,
                     "cannot reshape %s to %s, since a length varies; reshape before slicing, or "
                     "add an axis with None",
                     shape_text(array->type, &array->shape).text, extents_text(&given).text);
    int64_t count = element_count(&array->shape), *open = NULL;
    for (uint32_t i = 0; !open && i < shape.rank; i++)
        if (shape.extents[i] == -1)
            *(open = &shape.extents[i]) = 1;
    bool fits = !shape_fault(GKRT_U8, &shape);
    if (fits && open && (fits = element_count(&shape) > 0))
        *open = count / element_count(&shape);
    if (!fits || element_count(&shape) != count)
        return ERROR(ir, location, "cannot reshape %s to %s",
                     shape_text(array->type, &array->shape).text, extents_text(&given).text);
    const struct view *old = view_of_array(ir, array);
    if (!old || !is_contiguous(ir, old)) {
        struct index_map route = dense_map(&shape);
        return route_array(ir, array, &route, &shape);
    }
    struct view view = *old;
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
        !broadcasts_to(&array->shape, &shape))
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
