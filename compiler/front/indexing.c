/* The indices that no view can express: steps, new axes, `...`, and tensors that gather. The view
 * is narrowed as far as it can be, and an index map does the rest. */
#include <inttypes.h>

#include "compiler/front/evaluate.h"
#include "compiler/front/scope.h"

struct indexer {
    struct view view;
    struct shape shape; /* of the result, without the gathered axes */
    struct index_map map;
    uint32_t axis;             /* the view's next */
    struct array offsets;      /* that the tensors among the indices add up to, if it has a term */
    const struct array *given; /* the value of the next tensor among them, or NULL */
    uint32_t first_gathered;   /* where in `shape` their axes go */
    uint32_t last_chosen; /* the rank of `shape` at the last index that was no slice, or NONE */
};

bool is_none(struct elaborator *e, const struct expression *x)
{
    return x->kind == EXPR_NAME && (is_word(x->word, "None") || is_word(x->word, "newaxis")) &&
           !find_symbol(e, x->word.name);
}

const struct expression *find_tensor_index(struct elaborator *e, const struct expression *x)
{
    for (const struct expression *item = x->items.first; x->kind == EXPR_INDEX && item;
         item = item->next)
        if (item->kind != EXPR_SLICE && is_tensor_expression(e, item))
            return item;
    return NULL;
}

bool is_plain_index(struct elaborator *e, const struct expression *item)
{
    return item->kind == EXPR_SLICE
               ? !item->third
               : item->kind != EXPR_ELLIPSIS && !is_none(e, item) && !is_tensor_expression(e, item);
}

static bool add_axis(struct elaborator *e, const struct location *location, struct indexer *n,
                     int64_t extent, int64_t step)
{
    if (n->shape.rank == GKRT_MAX_RANK)
        return ERROR(e, location, "a tensor has at most %d axes", GKRT_MAX_RANK);
    n->map.steps[n->shape.rank] = extent > 1 ? step : 0;
    n->shape.extents[n->shape.rank++] = extent;
    return true;
}

static bool add_axis_of(struct elaborator *e, const struct location *location, struct indexer *n,
                        const struct shape *from, uint32_t axis, int64_t step)
{
    if (!add_axis(e, location, n, from->extents[axis], step))
        return false;
    n->shape.lengths[n->shape.rank - 1] = from->lengths[axis];
    return true;
}

/* Narrows the axis to what lies after the slice's end, up to its start. */
static bool narrow_backwards(struct elaborator *e, const struct expression *slice,
                             struct view *view, uint8_t axis)
{
    if (view->lengths[axis])
        return (!slice->first && !slice->second) ||
               ERROR(e, &slice->location,
                     "this axis varies, so slice it forwards first, as in 'x[a:b][::-1]'");
    int64_t extent = view->hi[axis] - view->lo[axis];
    struct value bounds[] = {integer_value(extent - 1), integer_value(-1)};
    const struct expression *given[] = {slice->first, slice->second};
    for (int i = 0; i < 2; i++)
        if (given[i] && !(evaluate_bound(e, given[i], extent, true, &bounds[i]) &&
                          require_constant(e->ir, &given[i]->location, &bounds[i])))
            return false;
    int64_t start = bounds[0].number.integer, end = bounds[1].number.integer;
    if (start < end)
        return ERROR(e, &slice->location,
                     "this slice goes backwards from %" PRId64 ", so it never reaches %" PRId64,
                     start, end);
    view->hi[axis] = view->lo[axis] + start + 1;
    view->lo[axis] += end + 1;
    return true;
}

static bool take_varying_slice(struct elaborator *e, const struct expression *slice,
                               struct indexer *n, int64_t step)
{
    struct shape shape = view_shape(&n->view);
    uint32_t own = n->axis - 1, length = length_of(e->module, &shape, own);
    int64_t stride = view_stride(e->ir, &n->view, own),
            apart = MIN(llabs(MAX(step, -INT64_MAX)), shape.extents[own]);
    if (step < 0)
        shift_map(e->module, &n->map,
                  add_multiple_of(e->module, length, -1, integer_expression(e->module, 1)), stride);
    if (apart > 1) {
        n->view.partial_axes |= 1U << n->view.axes[own];
        set_length(e->module, &shape, own, count_steps(e->module, length, apart),
                   short_text("cdiv(%s, %" PRId64 ")", shape.lengths[own]->text, apart).text);
    }
    return add_axis_of(e, &slice->location, n, &shape, own, (step < 0 ? -apart : apart) * stride);
}

static bool take_slice(struct elaborator *e, const struct expression *slice, struct indexer *n)
{
    uint8_t axis = n->view.axes[n->axis];
    int64_t step = 1, stride = view_stride(e->ir, &n->view, n->axis++);
    if (slice->third && !evaluate_integer(e, slice->third, &step))
        return false;
    if (step == 0)
        return ERROR(e, &slice->location, "a slice's step cannot be 0");
    if (!(step > 0 ? narrow_axis : narrow_backwards)(e, slice, &n->view, axis))
        return false;
    if (n->view.lengths[axis])
        return take_varying_slice(e, slice, n, step);
    int64_t length = n->view.hi[axis] - n->view.lo[axis];
    int64_t count = length ? 1 + llabs((length - 1) / step) : 0;
    bool is_backwards = step < 0;
    step = count > 1 ? step : 1;
    int64_t beyond = count ? length - 1 - (count - 1) * llabs(step) : 0;
    *(is_backwards ? &n->view.lo[axis] : &n->view.hi[axis]) += is_backwards ? beyond : -beyond;
    n->map.offset -= step < 0 ? (count - 1) * step * stride : 0;
    return add_axis(e, &slice->location, n, count, step * stride);
}

static bool apply_integer(struct elaborator *e, struct array *array, enum operation operation,
                          int64_t integer)
{
    return combine_arrays(e->ir, array->location, operation, *array,
                          array_of_literal(integer, array->location), array);
}

bool bound_index(struct elaborator *e, struct array *index, const struct shape *shape,
                 uint32_t axis)
{
    const struct location *at = index->location;
    uint32_t length = length_of(e->module, shape, axis);
    if (class_of(index->type) != INTEGERS)
        return ERROR(e, at, "an index is an integer, and this is %s%s", gk_types[index->type].name,
                     index->type == GKRT_BOOL ? "; where(...) chooses by a mask" : "");
    uint32_t one = integer_expression(e->module, 1),
             count = count_of_axes(e->module, &index->shape, ~0U);
    if (element_count(&index->shape) > 0 &&
        (shape->extents[axis] == 0 ||
         !require_at_most(e->ir, operation_on(e->module->context, GKP_MINIMUM, count, one), 0,
                          length, at, "'%.*s' indexes an axis of length 0", QUOTE(at))))
        return ERROR(e, at, "this indexes an axis of length 0");
    if ((index->type == GKRT_U64 && !apply_integer(e, index, OP_MINIMUM, INT64_MAX)) ||
        !cast_array(e->ir, index, GKRT_I64) || !require_index(e->ir, index, length, at))
        return false;
    struct node bound = {OP_BOUND, GKRT_I64, .bits = shape->extents[axis]};
    index->term = new_term(e->ir, bound, index->term,
                           shape->lengths[axis] ? size_term(e->ir, length) : NULL, NULL);
    return true;
}

static bool take_tensor_index(struct elaborator *e, const struct expression *item,
                              struct indexer *n)
{
    struct array index[2];
    struct shape shape = view_shape(&n->view);
    uint32_t axis = n->axis++, one = integer_expression(e->module, 1),
             stride = present_stride(e->ir, &n->view, axis);
    if (n->given)
        *index = *n->given;
    else if (!evaluate_array(e, item, index))
        return false;
    n->given = NULL;
    if (!bound_index(e, index, &shape, axis))
        return false;
    index[1] = n->offsets;
    if ((stride != one && !combine_arrays(e->ir, &item->location, OP_MULTIPLY, *index,
                                          array_of_size(e->ir, stride, &item->location), index)) ||
        (n->offsets.term && !apply_to_arrays(e->ir, &item->location, OP_ADD, index)))
        return false;
    n->offsets = index[0];
    return true;
}

/* As in NumPy, the gathered axes go first if slices stand between the indices that choose. */
static bool take_choice(struct elaborator *e, const struct expression *item, struct indexer *n)
{
    n->first_gathered = n->last_chosen == NONE            ? n->shape.rank
                        : n->last_chosen == n->shape.rank ? n->first_gathered
                                                          : 0;
    n->last_chosen = n->shape.rank;
    return is_tensor_expression(e, item) ? take_tensor_index(e, item, n)
                                         : narrow_axis(e, item, &n->view, n->view.axes[n->axis++]);
}

static bool take_items(struct elaborator *e, const struct expression *x, struct indexer *n)
{
    const struct expression whole = {EXPR_SLICE, .location = x->location};
    size_t indexed = 0, ellipses = 0;
    for (const struct expression *item = x->items.first; item; item = item->next) {
        ellipses += item->kind == EXPR_ELLIPSIS;
        indexed += item->kind != EXPR_ELLIPSIS && !is_none(e, item);
    }
    if (ellipses > 1)
        return ERROR(e, &x->location, "an index has at most one '...'");
    if (!check_index_count(e, x, n->view.rank, indexed))
        return false;
    bool ok = true;
    for (const struct expression *item = x->items.first; ok && item; item = item->next) {
        for (size_t i = indexed; item->kind == EXPR_ELLIPSIS && i < n->view.rank; i++)
            ok = ok && take_slice(e, &whole, n);
        if (item->kind != EXPR_ELLIPSIS)
            ok = item->kind == EXPR_SLICE ? take_slice(e, item, n)
                 : is_none(e, item)       ? add_axis(e, &item->location, n, 1, 0)
                                          : take_choice(e, item, n);
    }
    while (ok && n->axis < n->view.rank)
        ok = take_slice(e, &whole, n);
    return ok;
}

static bool insert_gathered_axes(struct elaborator *e, const struct location *location,
                                 struct indexer *n)
{
    struct indexer made = {0};
    struct index_map dense = dense_map(&n->offsets.shape), route = {0};
    for (uint32_t axis = 0; axis <= n->shape.rank; axis++) {
        for (uint32_t k = 0; axis == n->first_gathered && k < n->offsets.shape.rank; k++) {
            if (!add_axis_of(e, location, &made, &n->offsets.shape, k, 0))
                return false;
            route.steps[made.shape.rank - 1] = dense.steps[k];
        }
        if (axis < n->shape.rank &&
            !add_axis_of(e, location, &made, &n->shape, axis, n->map.steps[axis]))
            return false;
    }
    memcpy(n->map.steps, made.map.steps, sizeof made.map.steps);
    n->shape = made.shape;
    return route_array(e->ir, &n->offsets, &route, &n->shape);
}

bool apply_indices(struct elaborator *e, const struct expression *x, const struct view *view,
                   const struct array *given, struct array *array)
{
    struct indexer n = {*view, .map.array = view_map(e->ir, view).array, .given = given,
                        .last_chosen = NONE};
    if (!take_items(e, x, &n) || (n.offsets.term && !insert_gathered_axes(e, &x->location, &n)))
        return false;
    note_pending_read(e, &n.view, &x->location);
    *array = array_of_view(e->ir, &n.view, &x->location);
    struct node load = array->term->node;
    if (load.map.start)
        shift_map(e->module, &n.map, load.map.start->expression, 1);
    load.map = n.map;
    struct term *term = new_term(e->ir, load, n.offsets.term, NULL, NULL);
    term->view = array->term->view;
    *array = (struct array){n.shape, array->type, .term = term, .location = &x->location};
    return true;
}

bool index_array(struct elaborator *e, const struct expression *x, const struct array *given,
                 struct array *array)
{
    struct view view;
    struct array whole;
    if (may_be_view(e, x->first))
        return evaluate_view(e, x->first, &view) && apply_indices(e, x, &view, given, array);
    if (!evaluate_array(e, x->first, &whole) || !put_in_memory(e->ir, &whole, &view) ||
        !apply_indices(e, x, &view, given, array))
        return false;
    array->type = whole.type;
    array->is_widened = whole.is_widened;
    array->own_type = whole.own_type;
    return true;
}
