/* The routines that combine elements: spreads, differences, running totals and histograms. */
#include "compiler/front/routines.h"

static bool square_magnitude(struct ir_builder *ir, const struct location *at, struct array *x)
{
    struct array parts[] = {*x, *x};
    if (class_of(x->type) != COMPLEXES)
        return combine_arrays(ir, at, OP_MULTIPLY, *x, *x, x);
    return apply_to_arrays(ir, at, OP_REAL, &parts[0]) &&
           apply_to_arrays(ir, at, OP_IMAG, &parts[1]) &&
           combine_arrays(ir, at, OP_MULTIPLY, parts[0], parts[0], &parts[0]) &&
           combine_arrays(ir, at, OP_MULTIPLY, parts[1], parts[1], &parts[1]) &&
           combine_arrays(ir, at, OP_ADD, parts[0], parts[1], x);
}

/* Two passes, as in NumPy. The sum of the squares stays an f64 until it is divided. */
static bool call_var(struct routine_call *c, struct array *result)
{
    struct ir_builder *ir = c->ir;
    struct array freedom = array_of_literal(0, c->at);
    bool keeps = false, takes_root = c->routine->variant;
    if (!read_tensor(c->e, c->arguments[0], result))
        return false;
    unsigned axes = (1U << result->shape.rank) - 1;
    if (!read_axes(c->e, c->arguments[1], result->shape.rank, &axes) ||
        (c->arguments[2] && !evaluate_array(c->e, c->arguments[2], &freedom)) ||
        !require_rank(c, &freedom, 0, 0) || !read_flag(c->e, c->arguments[3], &keeps))
        return false;
    struct array mean = *result,
                 count = array_of_number(value_of_count(ir, &result->shape, axes), c->at);
    if (!apply_reduction(ir, c->at, MEAN, axes, true, &mean) ||
        !combine_arrays(ir, c->at, OP_SUBTRACT, *result, mean, result) ||
        !square_magnitude(ir, c->at, result))
        return false;
    gkrt_type type = result->type;
    return promote_array(ir, result, GKRT_F64) &&
           apply_reduction(ir, c->at, SUM, axes, keeps, result) &&
           combine_arrays(ir, c->at, OP_SUBTRACT, count, freedom, &count) &&
           combine_arrays(ir, c->at, OP_MAXIMUM, count, array_of_literal(0, c->at), &count) &&
           combine_arrays(ir, c->at, OP_DIVIDE, *result, count, result) &&
           (!takes_root || apply_to_arrays(ir, c->at, OP_SQRT, result)) &&
           promote_array(ir, result, type);
}

static bool call_outer(struct routine_call *c, struct array *result)
{
    struct array factors[2];
    for (int i = 0; i < 2; i++)
        if (!read_tensor(c->e, c->arguments[i], &factors[i]) || !flatten_array(c->ir, &factors[i]))
            return false;
    return insert_axis(c->ir, factors, 1) &&
           combine_arrays(c->ir, c->at, OP_MULTIPLY, factors[0], factors[1], result);
}

static bool call_diff(struct routine_call *c, struct array *result)
{
    enum { HIGHEST_ORDER = 1000 };
    struct ir_builder *ir = c->ir;
    int64_t order = 1, axis = -1;
    if (!read_tensor(c->e, c->arguments[0], result) ||
        !read_offset(c->e, c->arguments[1], &order) ||
        !read_axis(c, c->arguments[2], result->shape.rank, &axis))
        return false;
    if (order < 0 || order > HIGHEST_ORDER)
        return ERROR(ir, &c->arguments[1]->location, "the order must be from 0 to %d",
                     HIGHEST_ORDER);
    uint32_t whole = length_of(ir->module, &result->shape, (uint32_t)axis);
    bool ok = true;
    for (int64_t i = 1; ok && i <= order; i++) {
        uint32_t length = at_least_zero(
            ir, add_multiple_of(ir->module, whole, -1, integer_expression(ir->module, i)));
        struct array later = *result;
        struct view view;
        if (later.term->size > LARGEST_TERM / 2 && (ok = put_in_memory(ir, result, &view)))
            later = *result;
        ok = ok && slice_axis(ir, &later, (uint32_t)axis, 1, length) &&
             slice_axis(ir, result, (uint32_t)axis, 0, length) &&
             combine_arrays(ir, c->at, result->type == GKRT_BOOL ? OP_XOR : OP_SUBTRACT, later,
                            *result, result);
    }
    return ok;
}

/* The type that std/scan.gk works in. */
static gkrt_type scanned_type(gkrt_type type)
{
    return gk_types[type].type_class == GK_UNSIGNED ? GKRT_U64
           : gk_is_integral(type)                   ? GKRT_I64
                                                    : working_type(type);
}

static bool call_cumsum(struct routine_call *c, struct array *result)
{
    struct kernel_call k = {c->e, c->at, "std/scan.gk", .name = "scan"};
    int64_t axis = NO_AXIS;
    if (!read_tensor(c->e, c->arguments[0], result) || !read_axis_or_flatten(c, 1, result, &axis))
        return false;
    gkrt_type type = gk_is_integral(result->type) ? scanned_type(result->type) : result->type;
    if (c->arguments[2] &&
        !(read_type(c->e, c->arguments[2], &type) && cast_array(c->ir, result, type)))
        return false;
    gkrt_type scanned = scanned_type(type);
    struct shape shape = result->shape;
    if (!promote_array(c->ir, result, scanned) || !pass_array(&k, *result))
        return false;
    pass_axis(&k, &shape, (uint32_t)axis);
    pass_number(&k, truth_value(c->routine->variant));
    return call_for_result(&k, type == scanned ? c->target : NULL, scanned, &shape, result) &&
           promote_array(c->ir, result, type);
}

static bool read_weights(struct routine_call *c, const struct expression *x,
                         const struct array *samples, struct array *weights)
{
    if (!read_tensor(c->e, x, weights) || !require_real(c, weights))
        return false;
    return match_shapes(c->ir, &x->location, &weights->shape, &samples->shape) ||
           ERROR(c->e, &x->location, "the weights are %s, and must have the shape %s of the values",
                 extents_text(&weights->shape).text, extents_text(&samples->shape).text);
}

static bool check_bin_count(struct routine_call *c, const struct shape *bins)
{
    return bins->extents[0] < INT32_MAX ||
           ERROR(c->e, c->at, "%s takes fewer than 2^31 - 1 bins", c->routine->name);
}

static bool call_bincount(struct routine_call *c, struct array *result)
{
    struct ir_builder *ir = c->ir;
    struct kernel_call k = {c->e, c->at, "std/histogram.gk", .name = "count_groups"};
    struct array x, weights, low, high;
    struct shape bins = {.rank = 1};
    uint32_t length = 0;
    if (!c->arguments[2])
        return ERROR(ir, c->at,
                     "a shape cannot depend on data, so bincount needs 'minlength', which is the "
                     "length of its result");
    if (!read_tensor(c->e, c->arguments[0], &x) || !require_rank(c, &x, 1, 1) ||
        (c->arguments[1] && !read_weights(c, c->arguments[1], &x, &weights)) ||
        !read_length(c->e, c->arguments[2], &length))
        return false;
    if (!gk_is_integral(x.type))
        return ERROR(ir, x.location, "bincount takes integers, and this is %s",
                     gk_types[x.type].name);
    set_axis_length(ir, c->at, &bins, 0, length);
    const char *message = pool_format(
        ir->pool, "bincount: '%.*s' has a value that is negative, or not below minlength",
        QUOTE(x.location));
    if (!check_bin_count(c, &bins) ||
        !combine_arrays(ir, c->at, OP_GREATER_EQUAL, x, array_of_literal(0, c->at), &low) ||
        !combine_arrays(ir, c->at, OP_LESS, x, array_of_size(ir, length, c->at), &high) ||
        !combine_arrays(ir, c->at, OP_AND, low, high, &low) ||
        !require_all(ir, low, c->at, message) || !promote_array(ir, &x, GKRT_I32))
        return false;
    if (c->arguments[1])
        return promote_array(ir, &weights, GKRT_F64) &&
               sum_by_group(c->e, c->at, x, weights, &bins, result);
    return pass_array(&k, x) && call_for_result(&k, c->target, GKRT_I64, &bins, result);
}

/* A test of numbers alone is decided at compile time, if they are constants. */
static bool require_of_edges(struct routine_call *c, struct array holds, const char *message)
{
    if (!holds.term && holds.number.expression == NONE)
        return holds.number.number.integer || ERROR(c->e, c->at, "%s", message);
    return settle_number(c->ir, &holds) && require_all(c->ir, holds, c->at, message);
}

static bool read_range(struct routine_call *c, const struct array *x, struct array ends[2])
{
    const struct expression *range = c->arguments[2];
    if (range && (!is_sequence(range) || range->items.count != 2))
        return ERROR(c->e, &range->location, "a range is a pair, as in (0, 1)");
    for (int i = 0; i < 2; i++) {
        ends[i] = element_count(&x->shape) ? *x : array_of_literal(i, c->at);
        if (range ? !evaluate_array(c->e, i ? range->items.last : range->items.first, &ends[i]) ||
                        !require_rank(c, &ends[i], 0, 0) || !require_real(c, &ends[i]) ||
                        !read_quotient(c->ir, &ends[i], take_true_quotient)
                  : ends[i].term && !apply_reduction(c->ir, c->at, i ? AMAX : AMIN,
                                                     (1U << x->shape.rank) - 1, false, &ends[i]))
            return false;
    }
    return true;
}

static bool check_range(struct routine_call *c, const struct array ends[2])
{
    struct array infinity = array_of_number(real_value(__builtin_inf()), c->at), low, high, order;
    struct array least = array_of_number(real_value(-__builtin_inf()), c->at);
    return combine_arrays(c->ir, c->at, OP_GREATER, ends[0], least, &low) &&
           combine_arrays(c->ir, c->at, OP_LESS, ends[1], infinity, &high) &&
           combine_arrays(c->ir, c->at, OP_LESS_EQUAL, ends[0], ends[1], &order) &&
           combine_arrays(c->ir, c->at, OP_AND, low, high, &low) &&
           combine_arrays(c->ir, c->at, OP_AND, low, order, &low) &&
           require_of_edges(c, low,
                            "the range of a histogram must be finite, and must not descend");
}

/* As in NumPy, the edges have the samples' type, and an empty range is widened by 1. */
static bool make_even_edges(struct routine_call *c, const struct array *x, uint32_t bins,
                            struct array *edges)
{
    struct ir_builder *ir = c->ir;
    struct array ends[3] = {[2] = array_of_number(real_value(0.5), c->at)}, margin;
    if (!read_range(c, x, ends) || !check_range(c, ends))
        return false;
    gkrt_type computed = common_array_type(ends, 3);
    gkrt_type type = common_array_type((struct array[]){ends[0], ends[1], ends[2], *x}, 4);
    return cast_array(ir, &ends[0], computed) && cast_array(ir, &ends[1], computed) &&
           combine_arrays(ir, c->at, OP_EQUAL, ends[0], ends[1], &margin) &&
           cast_array(ir, &margin, computed) &&
           combine_arrays(ir, c->at, OP_MULTIPLY, margin, ends[2], &margin) &&
           combine_arrays(ir, c->at, OP_SUBTRACT, ends[0], margin, &ends[0]) &&
           combine_arrays(ir, c->at, OP_ADD, ends[1], margin, &ends[1]) &&
           space_evenly(ir, c->at, ends[0], ends[1],
                        add_multiple_of(ir->module, bins, 1, integer_expression(ir->module, 1)),
                        true, edges) &&
           cast_array(ir, edges, type);
}

/* Gives the upper and the lower edge of each bin. */
static bool split_edges(struct ir_builder *ir, const struct array *edges, uint32_t bins,
                        struct array sides[2])
{
    sides[0] = sides[1] = *edges;
    return slice_axis(ir, &sides[0], 0, 1, bins) && slice_axis(ir, &sides[1], 0, 0, bins);
}

static bool read_edges(struct routine_call *c, const struct array *x, uint32_t *bins,
                       struct array *edges)
{
    const struct module *module = c->ir->module;
    const struct expression *given = c->arguments[1];
    bool is_listed = given && (is_sequence(given) || has_tensors(c->e, given));
    struct array sides[2];
    if (is_listed ? !read_tensor(c->e, given, edges) || !require_rank(c, edges, 1, 1) ||
                        !require_real(c, edges)
                  : !read_length(c->e, given, bins))
        return false;
    if (is_listed)
        *bins = add_multiple_of(module, length_of(module, &edges->shape, 0), -1,
                                integer_expression(module, 1));
    if (!require_at_most(c->ir, integer_expression(module, 0), 1, *bins, c->at,
                         "a histogram needs at least one bin"))
        return ERROR(c->e, c->at, "a histogram needs at least one bin");
    *bins = at_least_zero(c->ir, *bins);
    if (!is_listed)
        return make_even_edges(c, x, *bins, edges);
    return split_edges(c->ir, edges, *bins, sides) &&
           apply_to_arrays(c->ir, c->at, OP_GREATER_EQUAL, sides) &&
           require_of_edges(c, sides[0], "the edges of a histogram must not descend");
}

static bool divide_by_area(struct routine_call *c, const struct array *edges, uint32_t bins,
                           struct array *counts)
{
    struct array widths[2], total = *counts;
    return split_edges(c->ir, edges, bins, widths) &&
           apply_to_arrays(c->ir, c->at, OP_SUBTRACT, widths) &&
           cast_array(c->ir, widths, GKRT_F64) &&
           apply_reduction(c->ir, c->at, SUM, 1, false, &total) &&
           combine_arrays(c->ir, c->at, OP_DIVIDE, *counts, widths[0], counts) &&
           combine_arrays(c->ir, c->at, OP_DIVIDE, *counts, total, counts);
}

static bool call_histogram(struct routine_call *c, struct array *result)
{
    struct ir_builder *ir = c->ir;
    const struct expression *weighted = c->arguments[4];
    struct kernel_call k = {c->e, c->at, "std/histogram.gk",
                            .name = weighted ? "find_bins" : "count_bins"};
    struct array x, weights, *edges = c->second;
    struct shape shape = {.rank = 1};
    struct view view;
    uint32_t bins = integer_expression(ir->module, 10);
    bool is_density = false;
    if (!read_tensor(c->e, c->arguments[0], &x) || !require_real(c, &x) ||
        (!view_of_array(ir, &x) && !store_anew(ir, &x, x.type, &view)) ||
        !read_edges(c, &x, &bins, edges) || !read_flag(c->e, c->arguments[3], &is_density) ||
        (weighted && !read_weights(c, weighted, &x, &weights)) ||
        (!view_of_array(ir, edges) && !store_anew(ir, edges, edges->type, &view)))
        return false;
    set_axis_length(ir, c->at, &shape, 0, bins);
    gkrt_type common = common_type(x.type, edges->type),
              type = gk_is_integral(common) ? GKRT_F64 : working_type(common);
    struct array compared = *edges;
    if (!check_bin_count(c, &shape) || !promote_array(ir, &x, type) ||
        !promote_array(ir, &compared, type) || !pass_array(&k, x) || !pass_array(&k, compared))
        return false;
    if (weighted) {
        type = weights.type;
        if (!call_for_result(&k, NULL, GKRT_I32, &x.shape, &x) ||
            !promote_array(ir, &weights, gk_is_integral(type) ? GKRT_I64 : GKRT_F64) ||
            !sum_by_group(c->e, c->at, x, weights, &shape, result) || !cast_array(ir, result, type))
            return false;
    } else if (!call_for_result(&k, is_density ? NULL : c->target, GKRT_I64, &shape, result)) {
        return false;
    }
    return !is_density || divide_by_area(c, edges, bins, result);
}

static bool refuse_add_at(struct routine_call *c, struct array *result)
{
    (void)result;
    return ERROR(c->e, c->at, "add_at has no result; it is a statement, as in 'add_at(y, at, v);'");
}

const struct routine statistics_routines[] = {
    {"var", "a axis * ddof keepdims", 1, .call = call_var},
    {"std", "a axis * ddof keepdims", 1, .call = call_var, .variant = true},
    {"outer", "a b", 2, .call = call_outer},
    {"diff", "a n axis", 1, .call = call_diff},
    {"cumsum", "a axis dtype", 1, .call = call_cumsum},
    {"cumprod", "a axis dtype", 1, .call = call_cumsum, .variant = true},
    {"bincount", "x weights minlength", 1, .call = call_bincount},
    {"histogram", "a bins range density weights", 1, .call = call_histogram, .gives_pair = true},
    {"add_at", "a indices b", 0, .call = refuse_add_at},
    {0}};
