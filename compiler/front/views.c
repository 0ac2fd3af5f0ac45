/* Views: boxes of a buffer, some of whose axes may be indexed away. */
#include <inttypes.h>

#include "compiler/front/call.h"

struct view whole_view(const struct elaborator *e, struct tensor *tensor, uint32_t buffer)
{
    struct shape shape = buffer_shape(e->module, buffer);
    struct view view = {.tensor = tensor,
                        .buffer = buffer,
                        .generation = tensor ? tensor->generation : 0,
                        .rank = shape.rank};
    for (uint32_t i = 0; i < shape.rank; i++) {
        view.axes[i] = (uint8_t)i;
        view.hi[i] = shape.extents[i];
    }
    return view;
}

struct view new_temporary(struct elaborator *e, const char *name, const struct location *location,
                          gkrt_type type, const struct shape *shape)
{
    struct buffer buffer = {.name = name,
                            .location = location,
                            .kind = KIND_TEMP,
                            .type = (uint8_t)type,
                            .block = e->block};
    return whole_view(e, NULL, add_buffer(e->module, buffer, shape));
}

struct shape view_shape(const struct view *view)
{
    struct shape shape = {.rank = view->rank};
    for (uint32_t i = 0; i < view->rank; i++)
        shape.extents[i] = view->hi[view->axes[i]] - view->lo[view->axes[i]];
    return shape;
}

static const struct axis *buffer_axes(const struct elaborator *e, const struct view *view)
{
    return e->module->context->axes.items + buffer_of(e, view)->layout;
}

int64_t view_stride(const struct elaborator *e, const struct view *view, uint32_t axis)
{
    return (int64_t)buffer_axes(e, view)[view->axes[axis]].stride;
}

int64_t view_offset(const struct elaborator *e, const struct view *view)
{
    int64_t offset = 0;
    for (uint32_t i = 0; i < buffer_of(e, view)->rank; i++)
        offset += view->lo[i] * (int64_t)buffer_axes(e, view)[i].stride;
    return offset;
}

bool is_whole(const struct elaborator *e, const struct view *view)
{
    for (uint32_t i = 0; i < buffer_of(e, view)->rank; i++)
        if (view->hi[i] - view->lo[i] != (int64_t)buffer_axes(e, view)[i].extent)
            return false;
    return true;
}

bool views_overlap(const struct elaborator *e, const struct view *a, const struct view *b)
{
    if (a->buffer != b->buffer)
        return false;
    for (uint32_t i = 0; i < buffer_of(e, a)->rank; i++)
        if (a->lo[i] == a->hi[i] || b->lo[i] == b->hi[i] ||
            MAX(a->lo[i], b->lo[i]) >= MIN(a->hi[i] + a->slack[i], b->hi[i] + b->slack[i]))
            return false;
    return true;
}

bool views_are_identical(const struct view *a, const struct view *b)
{
    return a->buffer == b->buffer && a->rank == b->rank && memcmp(a->axes, b->axes, a->rank) == 0 &&
           memcmp(a->lo, b->lo, sizeof a->lo) == 0 && memcmp(a->hi, b->hi, sizeof a->hi) == 0 &&
           memcmp(a->slack, b->slack, sizeof a->slack) == 0 &&
           memcmp(a->dynamic_offset, b->dynamic_offset, sizeof a->dynamic_offset) == 0;
}

/* No temporary survives a run, nor does a swap, so each entry has its own copy of a tensor from the
 * top level. */
static struct tensor *in_this_entry(struct elaborator *e, struct tensor *tensor)
{
    uint32_t entry = e->module->blocks.items[e->block].entry;
    if (e->module->blocks.items[tensor->block].entry == entry)
        return tensor;
    if (!tensor->entry_copy || tensor->entry_copy->block != entry) {
        uint32_t own_buffer = tensor->swapped ? tensor->own_buffer : tensor->buffer;
        struct buffer buffer = e->module->buffers.items[tensor->buffer];
        struct shape shape = buffer_shape(e->module, tensor->buffer);
        buffer.kind = KIND_TEMP;
        buffer.block = entry;
        tensor->entry_copy = POOL_NEW(&e->module->context->pool, struct tensor);
        *tensor->entry_copy = (struct tensor){
            .buffer = is_lasting(e, tensor) ? own_buffer : add_buffer(e->module, buffer, &shape),
            .block = entry,
            .generation = tensor->generation,
            .declared = tensor->declared,
            .untouched = true};
    }
    return tensor->entry_copy;
}

static bool view_of_name(struct elaborator *e, const struct expression *x, struct view *view)
{
    const char *name = x->word.name->text;
    uint32_t actual = find_actual(e, x->word.name);
    if (actual != NONE && mode_of(e->call, actual) != MODE_VALUE) {
        *view = e->call->actuals[actual].view;
        return e->call->actuals[actual].has_view || report_not_known(e, actual);
    }
    const struct symbol *symbol = use_symbol(e, x->word.name);
    if (!symbol && actual == NONE)
        return report_unknown_name(e, &x->word);
    if (actual != NONE || symbol->kind == SYMBOL_PARAM || symbol->kind == SYMBOL_NUMBER)
        return ERROR(e, &x->location, "'%s' is a number, where a tensor is needed", name);
    if (symbol->kind == SYMBOL_BROKEN)
        return false;
    if (symbol->kind == SYMBOL_TENSOR) {
        struct tensor *tensor = in_this_entry(e, symbol->tensor);
        *view = whole_view(e, tensor, tensor->buffer);
        return true;
    }
    *view = symbol->view;
    view->tensor = in_this_entry(e, view->tensor);
    view->buffer = view->tensor->buffer;
    return view->generation == view->tensor->generation ||
           ERROR(e, &x->location,
                 "'%s' is a view of '%s', which has since changed its shape or type", name,
                 buffer_of(e, view)->name);
}

bool evaluate_bound(struct elaborator *e, const struct expression *x, int64_t extent, bool is_index,
                    struct value *result)
{
    if (!evaluate_number(e, x, result))
        return false;
    if (result->real)
        return ERROR(e, &x->location, "expected an integer, found a float");
    bool from_end = counts_from_end(x);
    if (result->expression != NONE)
        return !from_end || apply(e, &x->location, GKP_ADD,
                                  (struct value[]){integer_value(extent), *result}, 0, result);
    int64_t value = result->number.integer, *bound = &result->number.integer;
    if (!from_end && value < 0)
        return ERROR(e, &x->location,
                     "'%.*s' is %" PRId64 "; only a bound written with a leading minus "
                     "counts from the end",
                     QUOTE(&x->location), value);
    if (from_end && value > 0)
        return ERROR(e, &x->location,
                     "'%.*s' begins with a minus, so it counts from the end, but it is "
                     "%" PRId64 "; put it in parentheses to count from the start",
                     QUOTE(&x->location), value);
    *bound = from_end ? extent + value : value;
    if (*bound < 0 || *bound > extent - is_index)
        return ERROR(
            e, &x->location, "%s %s%" PRId64 " is out of range for an axis of length %" PRId64,
            is_index ? "index" : "bound", from_end && value == 0 ? "-" : "", value, extent);
    return true;
}

/* Such as `-k` or `-2 * k`, but not `-1 + k`. */
static bool is_negation(const struct expression *x)
{
    bool scales = x->kind == EXPR_BINARY && (x->symbol == '*' || x->symbol == '/');
    return scales ? is_negation(x->first) : x->kind == EXPR_UNARY;
}

static bool is_minus_zero(const struct expression *x, struct value bound, int64_t extent)
{
    return x && counts_from_end(x) && bound.expression == NONE && bound.number.integer == extent &&
           extent > 0;
}

static bool evaluate_slice(struct elaborator *e, const struct expression *x, int64_t extent,
                           struct value *first, struct value *end)
{
    if (x->first && !evaluate_bound(e, x->first, extent, false, first))
        return false;
    if (is_minus_zero(x->first, *first, extent))
        return report_minus_zero(e, x->first);
    if (x->second && !evaluate_bound(e, x->second, extent, false, end))
        return false;
    /* A literal `-0` is of no use in NumPy, so whoever writes it means the end. */
    if (!is_minus_zero(x->second, *end, extent) ||
        (x->second->kind == EXPR_UNARY && x->second->first->kind == EXPR_INTEGER))
        return true;
    PUSH(e->open_ends, (struct open_end){x->second, .length = extent - first->number.integer});
    return is_negation(x->second) || report_minus_zero(e, x->second);
}

bool narrow_axis(struct elaborator *e, const struct expression *x, struct view *view, uint8_t axis)
{
    int64_t extent = view->hi[axis] - view->lo[axis];
    struct value first = integer_value(0), end = integer_value(extent);
    bool is_index = x->kind != EXPR_SLICE;
    if (is_index ? !evaluate_bound(e, x, extent, true, &first)
                 : !evaluate_slice(e, x, extent, &first, &end))
        return false;
    if (first.expression != NONE || end.expression != NONE)
        return narrow_dynamically(e, x, first, is_index ? NULL : &end, view, axis);
    int64_t from = first.number.integer, to = is_index ? from + 1 : end.number.integer;
    if (from > to)
        return ERROR(e, &x->location, "this slice begins at %" PRId64 ", after its end at %" PRId64,
                     from, to);
    view->hi[axis] = view->lo[axis] + to;
    view->lo[axis] += from;
    return true;
}

bool check_index_count(struct elaborator *e, const struct expression *x, uint32_t rank,
                       size_t count)
{
    return count <= rank ||
           ERROR(e, &x->location, "'%.*s' has rank %u, but is indexed on %zu ax%s",
                 QUOTE(&x->first->location), rank, count, count == 1 ? "is" : "es");
}

static bool index_view(struct elaborator *e, const struct expression *x, struct view *view)
{
    if (!evaluate_view(e, x->first, view) || !check_index_count(e, x, view->rank, x->items.count))
        return false;
    const struct expression *item = x->items.first;
    uint32_t rank = 0;
    for (uint32_t i = 0; i < view->rank; i++, item = item ? item->next : NULL) {
        uint8_t axis = view->axes[i];
        if (item && !narrow_axis(e, item, view, axis))
            return false;
        if (!item || item->kind == EXPR_SLICE)
            view->axes[rank++] = axis;
    }
    view->rank = rank;
    return true;
}

bool evaluate_view(struct elaborator *e, const struct expression *x, struct view *view)
{
    bool holds;
    struct value value;
    if (x->kind == EXPR_NAME)
        return view_of_name(e, x, view);
    if (is_computed(e, x))
        return compute_view(e, x, view);
    if (x->kind == EXPR_INDEX)
        return index_view(e, x, view);
    if (x->kind == EXPR_CONDITIONAL)
        return evaluate_condition(e, x->first, &holds) &&
               evaluate_view(e, holds ? x->second : x->third, view);
    if (!is_kernel_call(e, x))
        return evaluate(e, x, &value) &&
               ERROR(e, &x->location, "expected a tensor, found '%.*s'", QUOTE(&x->location));
    struct target result = {.flexible = true};
    if (!call_kernel(e, x, &result, 1))
        return false;
    *view = result.view;
    return true;
}
