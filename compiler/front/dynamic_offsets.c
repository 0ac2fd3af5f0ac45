/* Views that a scalar or an index places. Such a view lies at the least place that it can have,
 * plus a shift; for dependencies it is all that it may be. */
#include <inttypes.h>

#include "compiler/front/evaluate.h"
#include "compiler/ir/scalar_ranges.h"

bool narrow_dynamically(struct ir_builder *ir, const struct location *location, struct value from,
                        const struct value *to, struct view *view, uint8_t axis)
{
    struct module *module = ir->module;
    int64_t extent = view->hi[axis] - view->lo[axis], length = 1;
    uint32_t start = expression_of(ir, &from);
    if (to && !differ_by_constant(module, expression_of(ir, to), start, &length))
        return ERROR(
            ir, location,
            "the length of this slice changes at run time, and a view's shape is fixed; pass "
            "all that it may be, and the length as an argument");
    if (length < 0)
        return ERROR(ir, location, "this slice begins after its end");
    struct interval range = range_of(module, start);
    if (range.least < 0 || range.most > extent - length)
        return ERROR(ir, location, "'%.*s' may %s %" PRId64 ", which %s an axis of length %" PRId64,
                     QUOTE(location), to ? "begin at" : "be",
                     range.least < 0 ? range.least : range.most,
                     to ? "takes it outside" : "is out of range for", extent) ||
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
    return true;
}
