/* Views that a scalar or an index places. Such a view lies at the least place that it can have,
 * plus a shift; for dependencies it is all that it may be. */
#include <inttypes.h>

#include "compiler/front/elaborator.h"
#include "compiler/ir/ranges.h"

static bool combine(struct elaborator *e, const struct location *location,
                    enum gkp_operator operation, struct value *a, struct value b)
{
    return apply(e, location, operation, (struct value[]){*a, b}, 0, a);
}

bool narrow_dynamically(struct elaborator *e, const struct expression *x, struct value from,
                        const struct value *to, struct view *view, uint8_t axis)
{
    struct module *module = e->module;
    int64_t extent = view->hi[axis] - view->lo[axis], length = 1;
    uint32_t start = expression_of(e, &from);
    if (to && !differ_by_constant(module, expression_of(e, to), start, &length))
        return ERROR(
            e, &x->location,
            "the length of this slice changes at run time, and a view's shape is fixed; pass "
            "all that it may be, and the length as an argument");
    if (length < 0)
        return ERROR(e, &x->location, "this slice begins after its end");
    struct interval range = range_of(module, start);
    if (range.least < 0 || range.most > extent - length) {
        report_error(e->diagnostics, &x->location,
                     "'%.*s' may %s %" PRId64 ", which %s an axis of length %" PRId64,
                     QUOTE(&x->location), to ? "begin at" : "be",
                     range.least < 0 ? range.least : range.most,
                     to ? "takes it outside" : "is out of range for", extent);
        report_note(e->diagnostics, NULL,
                    "each scalar counts by itself, with all of its range, as in 'scalar i32 n in "
                    "0..%" PRId64 ";'; min and max can bound it further",
                    MAX(extent - length + 1, 1));
        return false;
    }
    view->lo[axis] += range.least;
    view->hi[axis] = view->lo[axis] + length;
    if (range.least == range.most)
        return true;
    struct value earlier = integer_value(0);
    earlier.expression = view->dynamic_offset[axis];
    if ((range.least > 0 &&
         !combine(e, &x->location, GKP_SUBTRACT, &from, integer_value(range.least))) ||
        (view->slack[axis] > 0 && !combine(e, &x->location, GKP_ADD, &from, earlier)))
        return false;
    view->dynamic_offset[axis] = from.expression;
    view->slack[axis] += range.most - range.least;
    return true;
}

uint32_t dynamic_offset_of(struct elaborator *e, const struct view *view)
{
    const struct buffer *buffer = buffer_of(e, view);
    uint32_t dynamic_offset = NONE;
    for (uint32_t axis = 0; axis < buffer->rank; axis++)
        if (view->slack[axis] > 0)
            dynamic_offset = intern_dynamic_offset(
                e->module->context,
                (struct dynamic_offset){
                    view->dynamic_offset[axis], dynamic_offset, (uint64_t)view->slack[axis],
                    e->module->context->axes.items[buffer->layout + axis].stride});
    return dynamic_offset;
}

bool dynamic_offsets_keep_alignment(const struct elaborator *e, const struct view *view,
                                    uint64_t alignment)
{
    const struct buffer *buffer = buffer_of(e, view);
    for (uint32_t axis = 0; axis < buffer->rank; axis++) {
        /* Only the low bits matter, so the product may wrap. */
        uint64_t step = e->module->context->axes.items[buffer->layout + axis].stride *
                        gk_types[buffer->type].size;
        if (view->slack[axis] > 0 &&
            known_factor(e->module, view->dynamic_offset[axis]) * step % alignment)
            return false;
    }
    return true;
}

bool limit_scalar(struct elaborator *e, const struct statement *s, struct buffer *scalar)
{
    const struct expression *lo = s->targets.first, *hi = s->targets.last;
    int64_t least, end;
    unsigned char bytes[GK_MAX_ELEMENT_SIZE];
    if (scalar->kind != GKRT_KIND_SCALAR || !gk_is_integral(scalar->type))
        return ERROR(e, &lo->location, "only an integer scalar has a range");
    if (!evaluate_integer(e, lo, &least) || !evaluate_integer(e, hi, &end))
        return false;
    if (least >= end)
        return ERROR(e, &hi->location, "this range is empty; its upper bound is excluded");
    if (gk_store_number(gk_integer(end - 1), scalar->type, bytes) ||
        gk_store_number(gk_integer(least), scalar->type, bytes))
        return ERROR(e, &lo->location, "this range does not fit '%s', which is %s", scalar->name,
                     gk_types[scalar->type].name);
    if (!s->value)
        scalar->data = pool_copy(&e->module->context->pool, bytes, gk_types[scalar->type].size);
    struct gk_number first = gk_load_number(scalar->type, scalar->data);
    if (s->value && (first.kind != GK_INTEGER || first.integer < least || first.integer >= end))
        return ERROR(e, &s->value->location,
                     "this is outside the range of '%s', which is %" PRId64 " to %" PRId64,
                     scalar->name, least, end - 1);
    PUSH(e->module->context->scalar_bounds,
         (struct scalar_bound){e->module->tensor_count, least, end - 1});
    return true;
}
