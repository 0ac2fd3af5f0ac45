/* Axes whose length depends on scalars or on a loop's index. Every bound is proved when compiling.
 */
#include "compiler/front/evaluate.h"

struct value value_of_count(struct ir_builder *ir, const struct shape *shape, unsigned axes)
{
    int64_t most = 1;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        most *= axes >> axis & 1 ? shape->extents[axis] : 1;
    struct value count = integer_value(most);
    if (most > 0 && (varying_axes(shape) & axes))
        count.expression = count_of_axes(ir->module, shape, axes);
    return count;
}

static bool note_ranges(struct ir_builder *ir)
{
    return NOTE(ir, NULL,
                "gkc goes by the ranges of scalars, as in 'scalar i32 n in 1..9;', and of loops; "
                "min and max can bound it further");
}

static const char *text_at(struct elaborator *e, const struct location *location)
{
    return pool_format(&e->ir->scratch, "%.*s", QUOTE(location));
}

bool evaluate_extent(struct elaborator *e, const struct expression *x, struct shape *shape,
                     uint32_t axis)
{
    struct value value;
    if (!evaluate_number(e, x, &value))
        return false;
    if (value.real)
        return ERROR(e, &x->location, "expected an integer, found a float");
    fix_axis(shape, axis, value.number.integer);
    if (value.expression == NONE)
        return true;
    if (!is_at_most(e->ir, integer_expression(e->module, 0), 0, value.expression))
        return ERROR(e, &x->location, "'%.*s' is the length of an axis, and may be negative",
                     QUOTE(&x->location)) ||
               note_ranges(e->ir);
    set_length(e->module, shape, axis, value.expression, text_at(e, &x->location));
    return true;
}

uint32_t at_least_zero(struct ir_builder *ir, uint32_t expression)
{
    uint32_t zero = integer_expression(ir->module, 0);
    return is_at_most(ir, zero, 0, expression)
               ? expression
               : operation_on(ir->module->context, GKP_MAXIMUM, expression, zero);
}

/* An index, or an end of a slice, counted from the start of its axis. */
struct bound {
    uint32_t expression;
    const char *text;
};

/* NumPy would count a negative number from the end and `-0` from the start, so the sign must be
 * certain. Only the end of a slice may fall before the axis, as that of `x[:-1]` does if `x` is
 * empty. */
static bool evaluate_varying_bound(struct elaborator *e, const struct expression *x,
                                   struct bound length, bool is_end, struct bound *bound)
{
    struct value value;
    if (!evaluate_number(e, x, &value))
        return false;
    if (value.real)
        return ERROR(e, &x->location, "expected an integer, found a float");
    uint32_t zero = integer_expression(e->module, 0), given = expression_of(e->ir, &value);
    bool from_end = counts_from_end(x);
    if (from_end && !is_at_most(e->ir, given, 1, zero))
        return ERROR(
            e, &x->location,
            "'%.*s' counts from the end, but may not be negative; write 'size(x, axis) - ...'",
            QUOTE(&x->location));
    *bound = (struct bound){add_multiple_of(e->module, given, from_end, length.expression),
                            from_end ? pool_format(&e->ir->scratch, "%s - %s", length.text,
                                                   text_at(e, &x->location) + 1)
                                     : text_at(e, &x->location)};
    return (from_end && is_end) || is_at_most(e->ir, zero, 0, bound->expression) ||
           ERROR(e, &x->location, "'%.*s' may lie before the start of an axis of length %s",
                 QUOTE(&x->location), length.text) ||
           note_ranges(e->ir);
}

/* `part` has the new length as its only axis. Returns false if it can never fit. */
static bool place_part(struct ir_builder *ir, uint32_t from, uint32_t to, const struct shape *part,
                       struct view *view, uint8_t axis)
{
    const struct module *module = ir->module;
    const struct run_size *whole = view->lengths[axis];
    uint32_t moved = view->starts[axis]  ? view->starts[axis]->expression
                     : view->slack[axis] ? view->dynamic_offset[axis]
                                         : integer_expression(module, 0);
    uint32_t start = add_multiple_of(module, moved, 1, from);
    struct interval starts = range_of(module, start);
    int64_t cover = view->hi[axis] + view->slack[axis] - view->lo[axis];
    int64_t first = MIN(MAX(starts.least, 0), cover),
            end = MIN(range_of(module, add_multiple_of(module, moved, 1, to)).most, cover);
    bool varies = part->lengths[0] && end > first, moves = starts.least < starts.most;
    bool keeps_tail =
        varies && whole && !moves && to == whole->expression && !(view->partial_axes >> axis & 1);
    int64_t length = keeps_tail         ? cover - first
                     : varies           ? end - first
                     : part->lengths[0] ? 0
                                        : part->extents[0];
    start = add_multiple_of(module, start, -1, integer_expression(module, first));
    view->lo[axis] += first;
    view->hi[axis] = view->lo[axis] + length;
    view->slack[axis] = varies || length == 0 ? 0 : end - first - length;
    view->dynamic_offset[axis] = view->slack[axis] > 0 ? start : 0;
    view->lengths[axis] = varies ? part->lengths[0] : NULL;
    view->starts[axis] = varies && moves ? run_size_of(module, start, NULL) : NULL;
    view->partial_axes =
        (uint8_t)((view->partial_axes & ~(1U << axis)) | (unsigned)(varies && !keeps_tail) << axis);
    return view->slack[axis] >= 0 && part->extents[0] <= MAX(whole ? whole->most : cover, 2);
}

bool narrow_varying_axis(struct elaborator *e, const struct expression *x, struct view *view,
                         uint8_t axis)
{
    const struct module *module = e->module;
    const struct run_size *whole = view->lengths[axis];
    int64_t extent = view->hi[axis] - view->lo[axis];
    struct bound length = {whole ? whole->expression : integer_expression(module, extent),
                           whole ? whole->text
                                 : pool_format(&e->ir->scratch, "%lld", (long long)extent)};
    struct bound from = {integer_expression(module, 0), NULL}, to = length;
    bool is_index = x->kind != EXPR_SLICE;
    if (((is_index || x->first) &&
         !evaluate_varying_bound(e, is_index ? x : x->first, length, false, &from)) ||
        (!is_index && x->second && !evaluate_varying_bound(e, x->second, length, true, &to)))
        return false;
    if (is_index)
        to.expression = add_multiple_of(module, from.expression, 1, integer_expression(module, 1));
    uint32_t count = add_multiple_of(module, to.expression, -1, from.expression);
    if (range_of(module, count).most < 0)
        return ERROR(e, &x->location, "this slice begins after its end");
    struct shape part = {.rank = 1};
    set_length(module, &part, 0, at_least_zero(e->ir, count),
               !from.text ? to.text
                          : pool_format(&e->ir->scratch,
                                        strpbrk(from.text, "+-") ? "%s - (%s)" : "%s - %s", to.text,
                                        from.text));
    if (!is_at_most(e->ir, to.expression, 0, length.expression) ||
        !place_part(e->ir, from.expression, to.expression, &part, view, axis))
        return ERROR(e, &x->location, "'%.*s' may reach past the end of an axis of length %s",
                     QUOTE(&x->location), length.text) ||
               note_ranges(e->ir);
    return check_dynamic_terms(e->ir, &x->location, view);
}
