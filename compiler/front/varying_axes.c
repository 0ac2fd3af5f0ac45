/* Axes whose length depends on scalars or on a loop's index. A bound is proved when compiling, or
 * else required of each run. */
#include "compiler/front/evaluate.h"

struct value value_of_size(const struct ir_builder *ir, uint32_t expression)
{
    struct value value = integer_value(0);
    if (is_constant_integer(ir->module->context, expression, &value.number.integer))
        return value;
    struct known_range facts = facts_about(ir->module, expression);
    value.expression = expression;
    value.number = facts.last_index || facts.planned.kind != GK_INTEGER
                       ? gk_integer(facts.values.most)
                       : facts.planned;
    return value;
}

struct value value_of_count(struct ir_builder *ir, const struct shape *shape, unsigned axes)
{
    int64_t most = 1;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        most *= axes >> axis & 1 ? shape->extents[axis] : 1;
    return most > 0 && (varying_axes(shape) & axes)
               ? value_of_size(ir, count_of_axes(ir->module, shape, axes))
               : integer_value(most);
}

static bool note_ranges(struct ir_builder *ir)
{
    return NOTE(ir, NULL,
                "gkc goes by the ranges of scalars, as in 'scalar i32 n in 1..9;', and of loops; "
                "min and max can bound it further");
}

/* Only the loops whose indices it uses may vouch for it. So it has one form inside and outside the
 * others, and is not negative when the runtime works it out for a body that will not run. */
uint32_t at_least_zero(struct ir_builder *ir, uint32_t expression)
{
    const struct module *module = ir->module;
    struct inequality claim = {integer_expression(module, 0), expression, .next = NULL};
    const struct inequality **tail = &claim.next;
    uint32_t own = last_index_in(module, expression);
    for (const struct inequality *fact = ir->facts; own > 0 && fact; fact = fact->next) {
        bool is_inner =
            own < MAX(last_index_in(module, fact->smaller), last_index_in(module, fact->larger));
        if (fact->is_condition || (is_inner && !claim.next))
            continue;
        struct inequality *copy = POOL_INIT(&ir->scratch, struct inequality, *fact);
        copy->next = NULL;
        *tail = copy;
        tail = &copy->next;
    }
    return follows(module, claim)
               ? expression
               : operation_on(module->context, GKP_MAXIMUM, expression, claim.smaller);
}

bool evaluate_extent(struct elaborator *e, const struct expression *x, struct shape *shape,
                     uint32_t axis)
{
    struct value value;
    if (!evaluate_whole(e, x, &value))
        return false;
    fix_axis(shape, axis, value.number.integer);
    if (value.expression == NONE)
        return true;
    struct interval range = range_of(e->module, value.expression);
    if (range.least <= INT32_MIN / 2 && range.most >= INT32_MAX / 2 &&
        !is_at_most(e->ir, integer_expression(e->module, 0), 0, value.expression))
        return ERROR(e, &x->location, "'%.*s' is the length of an axis, and has no bounds",
                     QUOTE(&x->location)) ||
               note_ranges(e->ir);
    if (!require_at_most(e->ir, integer_expression(e->module, 0), 0, value.expression, &x->location,
                         "the length '%.*s' is negative", QUOTE(&x->location)))
        return ERROR(e, &x->location, "'%.*s' is the length of an axis, and may be negative",
                     QUOTE(&x->location)) ||
               note_ranges(e->ir);
    set_length(
        e->module, shape, axis,
        at_least_zero(e->ir, add_multiple_of(e->module, value.expression, 0, value.expression)),
        short_text("%.*s", QUOTE(&x->location)).text);
    return true;
}

/* An index, or an end of a slice, counted from the start of its axis. */
struct bound {
    uint32_t expression;
    struct text text;
};

/* On a fixed axis, the ranges must settle it. */
static bool lies_within(struct elaborator *e, const struct expression *x,
                        const struct bound *length, uint32_t smaller, uint32_t larger)
{
    return is_constant_integer(e->module->context, length->expression, &(int64_t){0})
               ? is_at_most(e->ir, smaller, 0, larger)
               : require_at_most(e->ir, smaller, 0, larger, &x->location,
                                 "'%.*s' is out of range for an axis of length %s",
                                 QUOTE(&x->location), length->text.text);
}

/* NumPy would count a negative number from the end and `-0` from the start, so the sign must be
 * certain. Only the end of a slice may fall before the axis, as that of `x[:-1]` does if `x` is
 * empty. */
static bool check_bound(struct elaborator *e, const struct expression *x,
                        const struct bound *length, bool is_end, struct bound *bound)
{
    const struct location *at = &x->location;
    bool from_end = counts_from_end(x);
    bound->text = short_text("%.*s", QUOTE(at));
    if (from_end)
        bound->text = short_text("%s - %s", length->text.text, bound->text.text + 1);
    if (from_end && !is_at_most(e->ir, bound->expression, 1, length->expression))
        return ERROR(
            e, at, "'%.*s' counts from the end, but could be 0 or more; write 'size(x, axis) %.*s'",
            QUOTE(at), QUOTE(at));
    return (from_end && is_end) ||
           lies_within(e, x, length, integer_expression(e->module, 0), bound->expression) ||
           ERROR(e, at, "'%.*s' may lie before the start of an axis of length %s", QUOTE(at),
                 length->text.text) ||
           note_ranges(e->ir);
}

/* The runtime checks a dynamic offset even in a loop that will make no pass. */
static uint32_t clamp_offset(const struct module *module, uint32_t offset, int64_t most)
{
    struct interval range = range_of(module, offset);
    if (range.least < 0)
        offset = operation_on(module->context, GKP_MAXIMUM, offset, integer_expression(module, 0));
    return range.most > most ? operation_on(module->context, GKP_MINIMUM, offset,
                                            integer_expression(module, most))
                             : offset;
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
    int64_t edge = view->lo[axis] + cover;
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
    view->dynamic_offset[axis] =
        view->slack[axis] > 0 ? clamp_offset(module, start, view->slack[axis]) : 0;
    view->lengths[axis] = varies ? part->lengths[0] : NULL;
    view->starts[axis] = varies && moves ? run_size_of(module, start, NULL) : NULL;
    view->partial_axes =
        (uint8_t)((view->partial_axes & ~(1U << axis)) | (unsigned)(varies && !keeps_tail) << axis);
    return view->slack[axis] >= 0 &&
           (whole ? view->hi[axis] + view->slack[axis] <= edge : part->extents[0] <= MAX(cover, 2));
}

bool narrow_between(struct elaborator *e, const struct expression *x, uint32_t first, uint32_t end,
                    struct view *view, uint8_t axis)
{
    const struct module *module = e->module;
    const struct run_size *whole = view->lengths[axis];
    int64_t extent = view->hi[axis] - view->lo[axis];
    struct bound length = {whole ? whole->expression : integer_expression(module, extent),
                           whole ? short_text("%s", whole->text)
                                 : short_text("%lld", (long long)extent)};
    struct bound from = {first, {""}}, to = {end, length.text};
    bool is_index = x->kind != EXPR_SLICE;
    if (((is_index || x->first) &&
         !check_bound(e, is_index ? x : x->first, &length, false, &from)) ||
        (!is_index && x->second && !check_bound(e, x->second, &length, true, &to)))
        return false;
    uint32_t count = add_multiple_of(module, end, -1, first);
    if (range_of(module, count).most < 0)
        return ERROR(e, &x->location, "this slice begins after its end");
    if (*from.text.text)
        to.text = short_text(strpbrk(from.text.text, "+-") ? "%s - (%s)" : "%s - %s", to.text.text,
                             from.text.text);
    struct shape part = {.rank = 1};
    set_length(module, &part, 0, at_least_zero(e->ir, count), to.text.text);
    if (!lies_within(e, x, &length, end, length.expression) ||
        !place_part(e->ir, first, end, &part, view, axis))
        return ERROR(e, &x->location, "'%.*s' may reach past the end of an axis of length %s",
                     QUOTE(&x->location), length.text.text) ||
               note_ranges(e->ir);
    return check_dynamic_terms(e->ir, &x->location, view);
}

/* Leaves `place` alone if there is no `x`. */
static bool evaluate_place_on(struct elaborator *e, const struct expression *x, uint32_t length,
                              uint32_t *place)
{
    struct value value;
    if (!x || !evaluate_whole(e, x, &value))
        return !x;
    *place = add_multiple_of(e->module, expression_of(e->ir, &value), counts_from_end(x), length);
    return true;
}

bool narrow_varying_axis(struct elaborator *e, const struct expression *x, struct view *view,
                         uint8_t axis)
{
    uint32_t length = view->lengths[axis]->expression, first = integer_expression(e->module, 0),
             end = length;
    bool is_index = x->kind != EXPR_SLICE;
    if (!evaluate_place_on(e, is_index ? x : x->first, length, &first) ||
        (!is_index && !evaluate_place_on(e, x->second, length, &end)))
        return false;
    return narrow_between(
        e, x, first,
        is_index ? add_multiple_of(e->module, first, 1, integer_expression(e->module, 1)) : end,
        view, axis);
}
