/* What changes only where an array's elements are: broadcasting, transposing and reshaping. It
 * moves no data, but changes how the tree's leaves are walked. */
#include <inttypes.h>

#include "compiler/front/arrays.h"

static const struct term *route_term(struct elaborator *e, const struct term *term,
                                     const struct shape *from, const struct index_map *route,
                                     const struct shape *to)
{
    struct term *made = POOL_NEW(&e->terms, struct term);
    *made = *term;
    for (uint32_t i = 0; i < term->node.input_count; i++)
        if (!(made->inputs[i] = route_term(e, term->inputs[i], from, route, to)))
            return NULL;
    return is_stationary(&term->node.map) || reroute(&made->node.map, from, route, to) ? made
                                                                                       : NULL;
}

bool route_array(struct elaborator *e, struct array *array, const struct index_map *route,
                 const struct shape *shape)
{
    struct view view;
    if (!check_array_shape(e, array->location, shape) || !settle_number(e, array))
        return false;
    if (element_count(shape) > 0) {
        const struct term *routed = route_term(e, array->term, &array->shape, route, shape);
        if (!routed && !put_in_memory(e, array, &view))
            return false;
        array->term = routed ? routed : route_term(e, array->term, &array->shape, route, shape);
    }
    array->shape = *shape;
    return true;
}

bool check_array_shape(struct elaborator *e, const struct location *location,
                       const struct shape *shape)
{
    const char *fault = shape_fault(GKRT_C128, shape);
    return !fault || ERROR(e, location, "this is too large: %s", fault);
}

int64_t extent_from_end(const struct shape *shape, uint32_t k)
{
    return k < shape->rank ? shape->extents[shape->rank - 1 - k] : 1;
}

bool widen_shape(struct elaborator *e, const struct location *location, struct shape *shape,
                 const struct array *array)
{
    struct shape wide = {.rank = MAX(shape->rank, array->shape.rank)};
    for (uint32_t k = 0; k < wide.rank; k++) {
        int64_t a = extent_from_end(shape, k), b = extent_from_end(&array->shape, k);
        if (a != b && a != 1 && b != 1)
            return ERROR(e, location, "the shapes %s and %s do not broadcast",
                         strchr(shape_text(GKRT_U8, shape).text, '['),
                         strchr(shape_text(GKRT_U8, &array->shape).text, '['));
        wide.extents[wide.rank - 1 - k] = a == 1 ? b : a;
    }
    *shape = wide;
    return true;
}

bool broadcasts_to(const struct shape *from, const struct shape *to)
{
    bool does = true;
    for (uint32_t k = 0; k < from->rank; k++)
        does &= extent_from_end(from, k) == 1 || extent_from_end(from, k) == extent_from_end(to, k);
    return does;
}

bool broadcast_array(struct elaborator *e, struct array *array, const struct shape *shape)
{
    struct index_map dense = dense_map(&array->shape), route = {0};
    for (uint32_t k = 0; k < MIN(array->shape.rank, shape->rank); k++)
        route.steps[shape->rank - 1 - k] = dense.steps[array->shape.rank - 1 - k];
    return same_shape(&array->shape, shape) || route_array(e, array, &route, shape);
}

bool evaluate_integers(struct elaborator *e, const struct expression *first, struct shape *integers)
{
    *integers = (struct shape){0};
    if (first && first->kind == EXPR_LIST && !first->next)
        first = first->items.first;
    for (const struct expression *x = first; x; x = x->next) {
        if (integers->rank == GKRT_MAX_RANK)
            return ERROR(e, &x->location, "a tensor has at most %d axes", GKRT_MAX_RANK);
        if (!evaluate_integer(e, x, &integers->extents[integers->rank++]))
            return false;
    }
    return true;
}

bool take_axis(struct elaborator *e, const struct location *location, uint32_t rank, int64_t *axis,
               unsigned *seen)
{
    if (*axis < -(int64_t)rank || *axis >= rank)
        return ERROR(e, location, "there is no axis %" PRId64 " in a tensor of rank %u", *axis,
                     rank);
    *axis += *axis < 0 ? rank : 0;
    bool repeats = *seen >> *axis & 1;
    *seen |= 1U << *axis;
    return !repeats || ERROR(e, location, "axis %" PRId64 " is given twice", *axis);
}

static bool evaluate_subject(struct elaborator *e, const struct expression *call,
                             struct array *array, struct shape *integers)
{
    if (!evaluate_array(e, call->items.first, array) || !settle_number(e, array))
        return false;
    array->strength = STRONG;
    array->is_of_numbers = false;
    return evaluate_integers(e, call->items.first->next, integers);
}

/* Every assignment copies, so this only says that no view is meant. */
bool call_copy(struct elaborator *e, const struct expression *call, struct array *array)
{
    struct shape none;
    return call->items.count == 1 ? evaluate_subject(e, call, array, &none)
                                  : ERROR(e, &call->location, "copy takes 1 argument");
}

bool call_transpose(struct elaborator *e, const struct expression *call, struct array *array)
{
    struct shape order;
    if (!evaluate_subject(e, call, array, &order))
        return false;
    struct shape shape = array->shape;
    struct index_map dense = dense_map(&shape), route = {0};
    if (order.rank > 0 && order.rank != shape.rank)
        return ERROR(e, &call->location, "transpose takes all %u axes in their new order, or none",
                     shape.rank);
    unsigned seen = 0;
    for (uint32_t i = 0; i < shape.rank; i++) {
        int64_t axis = order.rank ? order.extents[i] : shape.rank - 1 - i;
        if (!take_axis(e, &call->location, shape.rank, &axis, &seen))
            return false;
        shape.extents[i] = array->shape.extents[axis];
        route.steps[i] = dense.steps[axis];
    }
    return route_array(e, array, &route, &shape);
}

bool call_reshape(struct elaborator *e, const struct expression *call, struct array *array)
{
    struct shape shape;
    if (!evaluate_subject(e, call, array, &shape))
        return false;
    struct shape given = shape;
    int64_t count = element_count(&array->shape), *open = NULL;
    for (uint32_t i = 0; !open && i < shape.rank; i++)
        if (shape.extents[i] == -1)
            *(open = &shape.extents[i]) = 1;
    bool fits = !shape_fault(GKRT_U8, &shape);
    if (fits && open && (fits = element_count(&shape) > 0))
        *open = count / element_count(&shape);
    if (!fits || element_count(&shape) != count)
        return ERROR(e, &call->location, "cannot reshape %s to %s",
                     shape_text(array->type, &array->shape).text,
                     strchr(shape_text(GKRT_U8, &given).text, '['));
    struct index_map route = dense_map(&shape);
    return route_array(e, array, &route, &shape);
}

bool call_broadcast_to(struct elaborator *e, const struct expression *call, struct array *array)
{
    struct shape shape;
    if (!evaluate_subject(e, call, array, &shape))
        return false;
    if (shape_fault(GKRT_U8, &shape) || array->shape.rank > shape.rank ||
        !broadcasts_to(&array->shape, &shape))
        return ERROR(e, &call->location, "cannot broadcast %s to %s",
                     shape_text(array->type, &array->shape).text,
                     strchr(shape_text(GKRT_U8, &shape).text, '['));
    return broadcast_array(e, array, &shape);
}

/* NumPy would count in fractions from a start or by a step such as `3 / 2`, and round an end up. */
static bool evaluate_arange(struct elaborator *e, const struct expression *call,
                            struct shape *given)
{
    *given = (struct shape){0};
    for (const struct expression *x = call->items.first; x && given->rank <= 3; x = x->next) {
        struct value value;
        if (!evaluate_number(e, x, &value) || !require_constant(e, &x->location, &value) ||
            !take_exact_quotient(e, &value))
            return false;
        if (value.real)
            return ERROR(e, &x->location,
                         "arange takes integers; for floats, write 'start + step * arange(count)'");
        given->extents[given->rank++] = value.number.integer;
    }
    return true;
}

bool call_arange(struct elaborator *e, const struct expression *call, struct array *array)
{
    struct shape given;
    if (!evaluate_arange(e, call, &given))
        return false;
    int64_t first = given.rank > 1 ? given.extents[0] : 0, end = given.extents[given.rank > 1];
    int64_t step = given.rank > 2 ? given.extents[2] : 1, distance;
    if (given.rank > 3 || step == 0)
        return ERROR(e, &call->location,
                     "arange takes an end, or a start, an end and a step that is not 0");
    if (__builtin_sub_overflow(end, first, &distance) || distance < -(int64_t)GKP_MAX_BYTES ||
        distance > (int64_t)GKP_MAX_BYTES)
        return ERROR(e, &call->location, "this is too large: its ends are more than 2^56 apart");
    int64_t count = distance == 0 || (distance < 0) != (step < 0)
                        ? 0
                        : distance / step + (distance % step != 0);
    struct node index = {OP_INDEX, GKRT_I64, .map.steps = {count > 1 ? step : 0}};
    /* The start is an argument, so that the passes of a `for` share their kernel. */
    struct array operands[] = {{{1, {count}},
                                GKRT_I64,
                                .term = new_term(e, index, NULL, NULL, NULL),
                                .location = &call->location},
                               array_of_number(integer_value(first), &call->location)};
    bool ok = check_array_shape(e, &call->location, &operands->shape) &&
              (given.rank == 1 || apply_to_arrays(e, &call->location, OP_ADD, operands));
    *array = operands[0];
    return ok;
}
