/* Evaluates names, indices and slices to views. */
#include <inttypes.h>

#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"

/* No temporary survives a run, nor does a swap, so each entry has its own copy of a tensor from the
 * top level. */
static struct tensor *in_this_entry(struct elaborator *e, struct tensor *tensor)
{
    uint32_t entry = current_block(e->ir)->entry;
    if (e->module->blocks.items[tensor->block].entry == entry)
        return tensor;
    if (!tensor->entry_copy || tensor->entry_copy->block != entry) {
        uint32_t own_buffer = tensor->swapped ? tensor->own_buffer : tensor->buffer;
        struct buffer buffer = e->module->buffers.items[tensor->buffer];
        struct shape shape = tensor_shape(e->module, tensor->buffer);
        buffer.kind = KIND_TEMP;
        buffer.block = entry;
        tensor->entry_copy =
            POOL_INIT(e->pool, struct tensor,
                      {.buffer = is_lasting(e->ir, tensor) ? own_buffer
                                                           : add_buffer(e->module, buffer, &shape),
                       .block = entry,
                       .generation = tensor->generation,
                       .declared = tensor->declared,
                       .untouched = true});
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
    if (actual != NONE || is_number_symbol(symbol))
        return ERROR(e, &x->location, "'%s' is a number, where a tensor is needed", name);
    if (symbol->kind == SYMBOL_BROKEN)
        return false;
    if (symbol->kind == SYMBOL_TENSOR) {
        struct tensor *tensor = in_this_entry(e, symbol->tensor);
        *view = view_of_tensor(e->ir, tensor);
        return true;
    }
    *view = symbol->view;
    view->tensor = in_this_entry(e, view->tensor);
    view->buffer = view->tensor->buffer;
    return view->generation == view->tensor->generation ||
           ERROR(e, &x->location,
                 "'%s' is a view of '%s', which has since changed its shape or type", name,
                 buffer_of(e->ir, view)->name);
}

bool evaluate_bound(struct elaborator *e, const struct expression *x, int64_t extent, bool is_index,
                    struct value *result)
{
    if (!evaluate_whole(e, x, result))
        return false;
    bool from_end = counts_from_end(x);
    if (result->expression != NONE)
        return !from_end ||
               combine(e->ir, &x->location, GKP_ADD, integer_value(extent), *result, result);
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
        return report_minus_zero(e, &x->first->location);
    if (x->second && !evaluate_bound(e, x->second, extent, false, end))
        return false;
    /* A literal `-0` is of no use in NumPy, so whoever writes it means the end. */
    if (!x->second || !is_minus_zero(x->second, *end, extent) ||
        (x->second->kind == EXPR_UNARY && x->second->first->kind == EXPR_INTEGER))
        return true;
    add_open_end(e, &x->second->location, extent - first->number.integer);
    return is_negation(x->second) || report_minus_zero(e, &x->second->location);
}

bool check_dynamic_terms(struct ir_builder *ir, const struct location *location,
                         const struct view *view)
{
    return count_dynamic_terms(ir, view) <= GKRT_MAX_RANK ||
           ERROR(ir, location, "a view can move along at most %d axes, before and after reshaping",
                 GKRT_MAX_RANK);
}

/* Narrows an axis to a fixed length, at a place that is chosen at run time. The view is put at
 * the least offset that it can have, and the rest becomes its dynamic offset. */
static bool narrow_dynamically(struct ir_builder *ir, const struct location *location,
                               struct value from, int64_t length, bool is_slice, struct view *view,
                               uint8_t axis)
{
    struct module *module = ir->module;
    int64_t extent = view->hi[axis] - view->lo[axis];
    uint32_t start = expression_of(ir, &from);
    if (length < 0)
        return ERROR(ir, location, "this slice begins after its end");
    struct interval range = range_of(module, start);
    if (range.least < 0 || range.most > extent - length)
        return ERROR(ir, location, "'%.*s' may %s %" PRId64 ", which %s an axis of length %" PRId64,
                     QUOTE(location), is_slice ? "begin at" : "be",
                     range.least < 0 ? range.least : range.most,
                     is_slice ? "takes it outside" : "is out of range for", extent) ||
               NOTE(ir, NULL,
                    "each scalar counts by itself, with all of its range, as in 'scalar i32 n in "
                    "0..%" PRId64 ";'; min and max can bound it further",
                    MAX(extent - length + 1, 1));
    view->lo[axis] += range.least;
    view->hi[axis] = view->lo[axis] + length;
    if (range.least == range.most)
        return true;
    struct value earlier = integer_value(0);
    earlier.expression = view->dynamic_offset[axis];
    if ((range.least > 0 &&
         !combine(ir, location, GKP_SUBTRACT, from, integer_value(range.least), &from)) ||
        (view->slack[axis] > 0 && !combine(ir, location, GKP_ADD, from, earlier, &from)))
        return false;
    view->dynamic_offset[axis] = from.expression;
    view->slack[axis] += range.most - range.least;
    return check_dynamic_terms(ir, location, view);
}

/* Whether it lies within the axis, although the ranges of its scalars alone do not show that. */
static bool needs_facts(struct ir_builder *ir, uint32_t start, int64_t length, int64_t extent)
{
    struct interval range = range_of(ir->module, start);
    return length >= 0 && (range.least < 0 || range.most > extent - length) &&
           is_at_most(ir, integer_expression(ir->module, 0), 0, start) &&
           is_at_most(ir, start, length, integer_expression(ir->module, extent));
}

bool narrow_axis(struct elaborator *e, const struct expression *x, struct view *view, uint8_t axis)
{
    if (view->lengths[axis])
        return narrow_varying_axis(e, x, view, axis);
    int64_t extent = view->hi[axis] - view->lo[axis], length = 1;
    struct value first = integer_value(0), end = integer_value(extent);
    bool is_index = x->kind != EXPR_SLICE;
    if (is_index ? !evaluate_bound(e, x, extent, true, &first)
                 : !evaluate_slice(e, x, extent, &first, &end))
        return false;
    if (first.expression != NONE || end.expression != NONE) {
        uint32_t start = expression_of(e->ir, &first), stop = expression_of(e->ir, &end);
        bool is_fixed = is_index || differ_by_constant(e->module, stop, start, &length);
        stop = is_index ? add_multiple_of(e->module, start, 1, integer_expression(e->module, 1))
                        : stop;
        return is_fixed && !needs_facts(e->ir, start, length, extent)
                   ? narrow_dynamically(e->ir, &x->location, first, length, !is_index, view, axis)
                   : narrow_between(e, x, start, stop, view, axis);
    }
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

bool require_no_reshaping_copy(struct elaborator *e, const struct expression *x,
                               const struct view *view)
{
    return !view->is_computed || !is_computed(e, x) || !may_be_view(e, x) ||
           ERROR(e, &x->location,
                 "this reshapes what is not contiguous, so it is a copy and no view");
}

bool evaluate_view(struct elaborator *e, const struct expression *x, struct view *view)
{
    bool holds;
    struct value value;
    if (x->kind == EXPR_NAME)
        return view_of_name(e, x, view);
    if (x->kind == EXPR_INDEX && may_be_view(e, x))
        return index_view(e, x, view);
    if (is_computed(e, x))
        return compute_view(e, x, view);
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
