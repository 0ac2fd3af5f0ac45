/* The routines that move, repeat or choose a tensor's elements. All of them are lazy. */
#include "compiler/front/routines.h"

void set_axis_length(struct ir_builder *ir, const struct location *at, struct shape *shape,
                     uint32_t axis, uint32_t length)
{
    set_length(ir->module, shape, axis, length, short_text("size(%.*s, %u)", QUOTE(at), axis).text);
}

bool slice_axis(struct ir_builder *ir, struct array *array, uint32_t axis, int64_t first,
                uint32_t length)
{
    struct shape shape = array->shape;
    set_axis_length(ir, array->location, &shape, axis, length);
    return reindex_axis(ir, array, &shape, axis, axis_term(ir, &shape, axis, first));
}

static bool call_ravel(struct routine_call *c, struct array *result)
{
    return read_tensor(c->e, c->arguments[0], result) && flatten_array(c->ir, result);
}

static bool call_squeeze(struct routine_call *c, struct array *result)
{
    unsigned ones = 0;
    if (!read_tensor(c->e, c->arguments[0], result))
        return false;
    for (uint32_t axis = 0; axis < result->shape.rank; axis++)
        ones |= (unsigned)(result->shape.extents[axis] == 1) << axis;
    unsigned axes = ones;
    if (!read_axes(c->e, c->arguments[1], result->shape.rank, &axes))
        return false;
    if (axes & ~ones)
        return ERROR(c->e, c->at, "only an axis of length 1 can be squeezed out, and this is %s",
                     shape_text(result->type, &result->shape).text);
    return drop_reduced_axes(c->ir, result, axes);
}

static bool call_expand_dims(struct routine_call *c, struct array *result)
{
    const struct expression *x = c->arguments[1];
    unsigned axes = 0;
    if (!read_tensor(c->e, c->arguments[0], result))
        return false;
    size_t rank = result->shape.rank + (is_sequence(x) ? x->items.count : 1);
    bool ok = read_axes(c->e, x, (uint32_t)rank, &axes);
    for (uint32_t axis = 0; ok && axis < rank; axis++)
        ok = !(axes >> axis & 1) || insert_axis(c->ir, result, axis);
    return ok;
}

static bool call_moveaxis(struct routine_call *c, struct array *result)
{
    int64_t from = 0, to = 0;
    bool swaps = c->routine->variant;
    if (!read_tensor(c->e, c->arguments[0], result) ||
        !read_axis(c, c->arguments[1], result->shape.rank, &from) ||
        !read_axis(c, c->arguments[2], result->shape.rank, &to))
        return false;
    struct shape order = {.rank = result->shape.rank};
    for (int64_t i = 0; i < order.rank; i++)
        order.extents[i] = i == to ? from
                           : swaps ? (i == from ? to : i)
                                   : i + (i >= from && i < to) - (i <= from && i > to);
    return transpose_array(c->ir, c->at, result, order);
}

static const struct term *backwards_term(struct ir_builder *ir, const struct shape *shape,
                                         uint32_t axis)
{
    struct node index = {OP_INDEX, GKRT_I64, .map.offset = shape->extents[axis] - 1};
    index.map.steps[axis] = -(shape->extents[axis] > 1);
    return shape->lengths[axis]
               ? combine_indices(ir, OP_SUBTRACT, size_term(ir, shape->lengths[axis]->expression),
                                 axis_term(ir, shape, axis, 1))
               : new_term(ir, index, NULL, NULL, NULL);
}

/* The variant is the one axis that `flipud` or `fliplr` reverses, as a bit. */
static bool call_flip(struct routine_call *c, struct array *result)
{
    const struct term *indices[GKRT_MAX_RANK];
    unsigned axes = c->routine->variant ? (unsigned)c->routine->variant : ~0U;
    if (!read_tensor(c->e, c->arguments[0], result) ||
        !require_rank(c, result, (uint32_t)c->routine->variant, GKRT_MAX_RANK) ||
        !read_axes(c->e, c->arguments[1], result->shape.rank, &axes))
        return false;
    struct shape shape = result->shape;
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        indices[axis] = axes >> axis & 1 ? backwards_term(c->ir, &shape, axis)
                                         : axis_term(c->ir, &shape, axis, 0);
    return reindex_array(c->ir, result, &shape, indices);
}

/* The one division does not depend on the element. */
static bool roll_axis(struct routine_call *c, struct array *array, uint32_t axis,
                      const struct expression *x)
{
    struct ir_builder *ir = c->ir;
    struct shape shape = array->shape;
    const struct term *n = size_term(ir, length_of(ir->module, &shape, axis)), *shift = n;
    if (!read_index_term(c->e, x, &shift))
        return false;
    if (shift->node.operation == OP_CONSTANT && !shape.lengths[axis] && shape.extents[axis] > 0)
        shift = integer_term(ir, (shift->node.bits % shape.extents[axis] + shape.extents[axis]) %
                                     shape.extents[axis]);
    else
        shift = combine_indices(ir, OP_REMAINDER, shift, n);
    const struct term *index =
        combine_indices(ir, OP_SUBTRACT, axis_term(ir, &shape, axis, 0), shift);
    struct node wrapped = {OP_BOUND, GKRT_I64, .bits = shape.extents[axis]};
    return reindex_axis(ir, array, &shape, axis,
                        new_term(ir, wrapped, index, shape.lengths[axis] ? n : NULL, NULL));
}

static bool call_roll(struct routine_call *c, struct array *result)
{
    const struct expression *shift = c->arguments[1];
    size_t shifts = is_sequence(shift) ? shift->items.count : 1;
    struct shape axes = {.rank = 1};
    if (!read_tensor(c->e, c->arguments[0], result) || !read_integers(c->e, c->arguments[2], &axes))
        return false;
    struct shape shape = result->shape;
    if (!shifts || !axes.rank || (shifts != axes.rank && shifts != 1 && axes.rank != 1))
        return ERROR(c->e, c->at, "roll takes one shift, or one for each axis that it is given");
    if (!c->arguments[2] && !flatten_array(c->ir, result))
        return false;
    shift = is_sequence(shift) ? shift->items.first : shift;
    for (size_t i = 0; i<MAX(shifts, axes.rank); i++, shift = shifts> 1 ? shift->next : shift) {
        int64_t axis = axes.extents[axes.rank > 1 ? i : 0];
        if (!take_axis(c->ir, c->at, result->shape.rank, &axis, &(unsigned){0}) ||
            !roll_axis(c, result, (uint32_t)axis, shift))
            return false;
    }
    return same_shape(&shape, &result->shape) || reshape_array(c->ir, c->at, result, shape);
}

/* Makes an axis `times` as long, by repeating each element or else the whole of it. */
static bool repeat_axis(struct routine_call *c, struct array *array, uint32_t axis, uint32_t times,
                        bool each)
{
    struct ir_builder *ir = c->ir;
    struct shape shape = array->shape;
    uint32_t n = length_of(ir->module, &shape, axis);
    if (times == integer_expression(ir->module, 1))
        return true;
    if ((double)shape.extents[axis] * (double)range_of(ir->module, times).most >
        (double)GKP_MAX_BYTES)
        return ERROR(ir, c->at, "this is too large: an axis is longer than 2^56");
    set_axis_length(ir, c->at, &shape, axis, multiply_sizes(ir->module, n, times));
    return reindex_axis(ir, array, &shape, axis,
                        combine_indices(ir, each ? OP_FLOOR_DIVIDE : OP_REMAINDER,
                                        axis_term(ir, &shape, axis, 0),
                                        size_term(ir, each ? times : n)));
}

static bool call_tile(struct routine_call *c, struct array *result)
{
    struct shape times = {0};
    bool ok =
        read_tensor(c->e, c->arguments[0], result) && read_shape(c->e, c->arguments[1], &times);
    while (ok && result->shape.rank < times.rank)
        ok = insert_axis(c->ir, result, 0);
    for (uint32_t k = 0; ok && k < times.rank; k++)
        ok = repeat_axis(c, result, result->shape.rank - times.rank + k,
                         length_of(c->ir->module, &times, k), false);
    return ok;
}

static bool call_repeat(struct routine_call *c, struct array *result)
{
    int64_t axis = NO_AXIS;
    uint32_t times = 0;
    return read_tensor(c->e, c->arguments[0], result) &&
           read_length(c->e, c->arguments[1], &times) &&
           read_axis_or_flatten(c, 2, result, &axis) &&
           repeat_axis(c, result, (uint32_t)axis, times, true);
}

static bool add_window(struct routine_call *c, struct array *array, uint32_t axis, uint32_t width)
{
    struct ir_builder *ir = c->ir;
    struct shape shape = array->shape;
    uint32_t n = length_of(ir->module, &shape, axis), last = shape.rank;
    if (shape.rank++ == GKRT_MAX_RANK)
        return ERROR(ir, c->at, "a tensor has at most %d axes", GKRT_MAX_RANK);
    if (!require_at_most(ir, width, 0, n, c->at, "the window is longer than axis %u", axis))
        return ERROR(ir, c->at, "the window is longer than axis %u, whose length is %s", axis,
                     axis_text(&shape, axis).text);
    uint32_t spare = at_least_zero(ir, add_multiple_of(ir->module, n, -1, width));
    set_axis_length(ir, c->at, &shape, axis,
                    add_multiple_of(ir->module, spare, 1, integer_expression(ir->module, 1)));
    set_axis_length(ir, c->at, &shape, last, width);
    struct node index = axis_term(ir, &shape, axis, 0)->node;
    index.map.steps[last] = shape.extents[last] > 1;
    return reindex_axis(ir, array, &shape, axis, new_term(ir, index, NULL, NULL, NULL));
}

static bool call_sliding_window_view(struct routine_call *c, struct array *result)
{
    struct shape window = {0};
    if (!read_tensor(c->e, c->arguments[0], result) || !read_shape(c->e, c->arguments[1], &window))
        return false;
    uint32_t rank = result->shape.rank;
    struct shape axes = {rank, .extents = {0, 1, 2, 3, 4, 5, 6, 7}};
    if (!read_integers(c->e, c->arguments[2], &axes))
        return false;
    if (window.rank != axes.rank)
        return ERROR(c->e, c->at,
                     "the window has %u length%s, and must have one for each of %u ax%s",
                     window.rank, plural(window.rank), axes.rank, axes.rank == 1 ? "is" : "es");
    bool ok = true;
    for (uint32_t k = 0; ok && k < window.rank; k++)
        ok = take_axis(c->ir, c->at, rank, &axes.extents[k], &(unsigned){0}) &&
             add_window(c, result, (uint32_t)axes.extents[k], length_of(c->ir->module, &window, k));
    return ok;
}

static bool call_take(struct routine_call *c, struct array *result)
{
    const struct term *indices[GKRT_MAX_RANK], *own[GKRT_MAX_RANK];
    struct array index;
    struct shape shape = {0};
    int64_t axis = NO_AXIS;
    if (!read_tensor(c->e, c->arguments[0], result) ||
        !read_tensor(c->e, c->arguments[1], &index) || !read_axis_or_flatten(c, 2, result, &axis) ||
        !bound_index(c->e, &index, &result->shape, (uint32_t)axis))
        return false;
    if (result->shape.rank + index.shape.rank - 1 > GKRT_MAX_RANK)
        return ERROR(c->e, c->at, "a tensor has at most %d axes", GKRT_MAX_RANK);
    for (uint32_t k = 0; k < result->shape.rank; k++)
        for (uint32_t i = 0; i < (k == axis ? index.shape.rank : 1); i++) {
            copy_axis(&shape, shape.rank, k == axis ? &index.shape : &result->shape,
                      k == axis ? i : k);
            *(k == axis ? &own[i] : &indices[k]) = axis_term(c->ir, &shape, shape.rank++, 0);
        }
    if (!reindex_array(c->ir, &index, &shape, own))
        return false;
    indices[axis] = index.term;
    return reindex_array(c->ir, result, &shape, indices);
}

static bool call_take_along_axis(struct routine_call *c, struct array *result)
{
    struct array index;
    int64_t axis = -1;
    if (!read_tensor(c->e, c->arguments[0], result) ||
        !read_tensor(c->e, c->arguments[1], &index) || !read_axis_or_flatten(c, 2, result, &axis) ||
        !require_rank(c, &index, result->shape.rank, result->shape.rank) ||
        !bound_index(c->e, &index, &result->shape, (uint32_t)axis))
        return false;
    struct shape shape = result->shape;
    copy_axis(&shape, (uint32_t)axis, &index.shape, (uint32_t)axis);
    return widen_shape(c->ir, c->at, &shape, &index) && broadcast_array(c->ir, &index, &shape) &&
           reindex_axis(c->ir, result, &shape, (uint32_t)axis, index.term);
}

const struct routine rearranging_routines[] = {
    {"ravel", "a", 1, .call = call_ravel},
    {"flatten", "a", 1, .call = call_ravel},
    {"squeeze", "a axis", 1, .call = call_squeeze},
    {"expand_dims", "a axis", 2, .call = call_expand_dims},
    {"moveaxis", "a source destination", 3, .call = call_moveaxis},
    {"swapaxes", "a axis1 axis2", 3, .call = call_moveaxis, .variant = true},
    {"flip", "m axis", 1, .call = call_flip},
    {"flipud", "m", 1, .call = call_flip, .variant = 1},
    {"fliplr", "m", 1, .call = call_flip, .variant = 2},
    {"roll", "a shift axis", 2, .call = call_roll},
    {"tile", "A reps", 2, .call = call_tile},
    {"repeat", "a repeats axis", 2, .call = call_repeat},
    {"sliding_window_view", "x window_shape axis", 2, .call = call_sliding_window_view},
    {"take", "a indices axis", 2, .call = call_take},
    {"take_along_axis", "arr indices axis", 2, .call = call_take_along_axis},
    {0}};
