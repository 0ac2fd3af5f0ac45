/* `concatenate`, `stack` and `pad`. A few parts are joined lazily: each element loads from all of
 * them, at an index that is kept within each, and chooses one. Otherwise the parts are stored side
 * by side in a temporary. */
#include "compiler/front/routines.h"

enum {
    MOST_LAZY_PARTS = 4,
    LARGEST_LAZY_PART = 48, /* in terms, if it is mostly computed for others' elements */
    FEW_ELEMENTS = 4096,    /* in so small a result, a launch for each part costs more */
    MANY_ELEMENTS = 1 << 20
};

static uint32_t end_of(struct ir_builder *ir, uint32_t start, const struct array *part,
                       uint32_t axis)
{
    return add_multiple_of(ir->module, start, 1, length_of(ir->module, &part->shape, axis));
}

/* A part that is empty in some run has no element to load in place of those that are not chosen. */
static bool can_join_lazily(struct ir_builder *ir, const struct array *parts, size_t count,
                            uint32_t axis, const struct shape *shape)
{
    size_t size = 0;
    for (const struct array *part = parts; part < parts + count; part++) {
        size += part->term->size + 4;
        if (depends_on_axis(part->term, axis) &&
            !is_at_most(ir, integer_expression(ir->module, 0), 1,
                        length_of(ir->module, &part->shape, axis)))
            return false;
    }
    return count <= MOST_LAZY_PARTS ||
           (size <= LARGEST_TERM && element_count(shape) <= FEW_ELEMENTS);
}

static bool join_lazily(struct ir_builder *ir, struct array *parts, size_t count, uint32_t axis,
                        struct array *result)
{
    const struct term *own = axis_term(ir, &result->shape, axis, 0);
    uint32_t start = integer_expression(ir->module, 0),
             minus_one = integer_expression(ir->module, -1);
    struct view view;
    for (size_t i = 0; i < count; i++) {
        struct array *part = &parts[i];
        const struct term *first = size_term(ir, start),
                          *index = combine_indices(ir, OP_SUBTRACT, own, first);
        start = end_of(ir, start, part, axis);
        if (i > 0)
            index = combine_indices(ir, OP_MAXIMUM, index, integer_term(ir, 0));
        if (i + 1 < count)
            index = combine_indices(ir, OP_MINIMUM, index,
                                    size_term(ir, end_of(ir, minus_one, part, axis)));
        if ((part->term->size > LARGEST_LAZY_PART &&
             2 * part->shape.extents[axis] <= result->shape.extents[axis] &&
             !put_in_memory(ir, part, &view)) ||
            !reindex_axis(ir, part, &result->shape, axis, index))
            return false;
        result->term = i == 0 ? part->term
                              : where_term(ir, combine_indices(ir, OP_LESS, own, first),
                                           result->term, part->term);
    }
    return true;
}

static bool store_side_by_side(struct elaborator *e, const struct location *at,
                               const struct array *parts, size_t count, uint32_t axis,
                               const struct view *whole)
{
    struct ir_builder *ir = e->ir;
    const struct expression *slice =
        POOL_INIT(e->pool, struct expression, {EXPR_SLICE, .location = *at});
    uint32_t start = integer_expression(ir->module, 0);
    uint8_t own = whole->axes[axis];
    bool varies = false;
    for (size_t i = 0; i < count; i++)
        varies |= parts[i].shape.lengths[axis] != NULL;
    /* A piece whose place only a run knows does not count as having been written. */
    if (varies)
        emit_fill(ir, whole, start, at)->implied = true;
    struct view piece = *whole;
    piece.hi[own] = piece.lo[own];
    for (const struct array *part = parts; part < parts + count; part++) {
        uint32_t end = end_of(ir, start, part, axis);
        if (varies) {
            piece = *whole;
            if (!narrow_between(e, slice, start, end, &piece, own))
                return false;
        } else {
            piece.lo[own] = piece.hi[own];
            piece.hi[own] += part->shape.extents[axis];
        }
        emit_store(ir, &piece, view_map(ir, &piece), part->term, &part->shape, 0, at);
        start = end;
    }
    return true;
}

/* Choosing along the last axis is slower than copying, and pays only if it saves a store. */
static bool is_better_stored(struct elaborator *e, const struct target *target,
                             const struct array *parts, size_t count, uint32_t axis,
                             const struct array *result)
{
    bool is = axis + 1 == result->shape.rank && element_count(&result->shape) >= MANY_ELEMENTS &&
              !varying_axes(&result->shape);
    for (size_t i = 0; i < count; i++)
        is &= !parts[i].shape.lengths[axis];
    return is && result->shape.extents[axis] > 16 * (int64_t)count &&
           can_write_directly(e, target, result->type, &result->shape);
}

static bool match_other_axes(struct elaborator *e, const struct shape *first, struct array *part,
                             uint32_t axis)
{
    bool fits = part->shape.rank == first->rank;
    for (uint32_t k = 0; fits && k < first->rank; k++)
        if (k != axis && (fits = axes_may_match(e->ir, &part->shape, k, first, k)))
            adopt_length(e->ir, part, k, first, k);
    return fits || ERROR(e, part->location, "the shapes %s and %s cannot be joined along axis %u",
                         extents_text(first).text, extents_text(&part->shape).text, axis);
}

bool concatenate_arrays(struct elaborator *e, const struct location *at, struct array *parts,
                        size_t count, uint32_t axis, struct target *target, struct array *result)
{
    struct ir_builder *ir = e->ir;
    gkrt_type type = common_array_type(parts, count);
    struct shape shape = parts->shape;
    uint32_t length = integer_expression(ir->module, 0);
    size_t kept = 0;
    for (struct array *part = parts; part < parts + count; part++) {
        if (!match_other_axes(e, &shape, part, axis) || !promote_array(ir, part, type))
            return false;
        length = end_of(ir, length, part, axis);
        if (range_of(ir->module, length).most > (int64_t)GKP_MAX_BYTES)
            return ERROR(e, at, "this is too large: an axis is longer than 2^56");
        if (part->shape.extents[axis] > 0)
            parts[kept++] = *part;
    }
    set_axis_length(ir, at, &shape, axis, length);
    if (!check_array_shape(ir, at, &shape))
        return false;
    *result = kept == 1 ? *parts : constant_array(ir, at, type, &shape, 0);
    if (kept <= 1 || element_count(&shape) == 0)
        return true;
    if (target && is_better_stored(e, target, parts, kept, axis, result)) {
        target->is_written = true;
        return prepare_target(e, target, type, &shape, true) &&
               store_side_by_side(e, at, parts, kept, axis, &target->view);
    }
    if (can_join_lazily(ir, parts, kept, axis, &shape))
        return join_lazily(ir, parts, kept, axis, result);
    struct view whole = new_temporary(ir, "(expression)", at, working_type(type), &shape);
    whole.is_computed = true;
    result->term = array_of_view(ir, &whole, at).term;
    return store_side_by_side(e, at, parts, kept, axis, &whole);
}

static struct array *read_parts(struct elaborator *e, const struct expression *list)
{
    if (!is_sequence(list) || list->items.count == 0) {
        report_error(e->diagnostics, &list->location,
                     "expected a list of one or more tensors, as in [a, b]");
        return NULL;
    }
    struct array *parts = POOL_ARRAY(&e->ir->scratch, struct array, list->items.count),
                 *part = parts;
    for (const struct expression *x = list->items.first; x; x = x->next)
        if (!read_tensor(e, x, part++))
            return NULL;
    return parts;
}

static bool stack_arrays(struct elaborator *e, const struct location *at, struct array *parts,
                         size_t count, uint32_t axis, struct array *result)
{
    for (size_t i = count; i-- > 0;) {
        if (!match_shapes(e->ir, parts[i].location, &parts[i].shape, &parts->shape))
            return ERROR(e, parts[i].location, "the shapes %s and %s cannot be stacked",
                         extents_text(&parts->shape).text, extents_text(&parts[i].shape).text);
        if (!insert_axis(e->ir, &parts[i], axis))
            return false;
    }
    return concatenate_arrays(e, at, parts, count, axis, NULL, result);
}

bool stack_list(struct elaborator *e, const struct expression *list, struct array *result)
{
    struct array *parts = read_parts(e, list);
    return parts && stack_arrays(e, &list->location, parts, list->items.count, 0, result);
}

static bool call_stack(struct routine_call *c, struct array *result)
{
    struct array *parts = read_parts(c->e, c->arguments[0]);
    int64_t axis = 0;
    return parts && read_axis(c, c->arguments[1], parts->shape.rank + 1, &axis) &&
           stack_arrays(c->e, c->at, parts, c->arguments[0]->items.count, (uint32_t)axis, result);
}

/* The variant is the rank that `hstack` or `vstack` first gives its parts. */
static bool call_concatenate(struct routine_call *c, struct array *result)
{
    struct array *parts = read_parts(c->e, c->arguments[0]);
    size_t count = c->arguments[0]->items.count;
    uint32_t least_rank = (uint32_t)c->routine->variant;
    if (!parts)
        return false;
    int64_t axis = least_rank == 1 && parts->shape.rank > 1;
    for (struct array *part = parts; part < parts + count; part++) {
        while (part->shape.rank < least_rank)
            if (!insert_axis(c->ir, part, 0))
                return false;
        if ((c->nones & 2) && !flatten_array(c->ir, part))
            return false;
    }
    return read_axis(c, c->arguments[1], parts->shape.rank, &axis) &&
           concatenate_arrays(c->e, c->at, parts, count, (uint32_t)axis, c->target, result);
}

/* NumPy takes one value for all sides, a pair for all axes, or a pair for each axis. */
static const struct expression *find_side(struct routine_call *c, const struct expression *x,
                                          uint32_t rank, uint32_t axis, uint32_t side)
{
    const struct expression *whole = x;
    bool is_nested = is_sequence(x) && x->items.first && is_sequence(x->items.first);
    const uint32_t counts[] = {rank, 2}, wanted[] = {axis, side};
    for (int level = !is_nested; level < 2 && is_sequence(x); level++) {
        size_t count = x->items.count;
        if (count != 1 && count != counts[level]) {
            report_error(
                c->e->diagnostics, &whole->location,
                "expected one value, a pair (before, after), or a pair for each of %u ax%s", rank,
                rank == 1 ? "is" : "es");
            return NULL;
        }
        x = x->items.first;
        for (uint32_t i = 0; x && x->next && i < wanted[level]; i++)
            x = x->next;
    }
    return x;
}

enum pad_mode { CONSTANT, EDGE, WRAP, REFLECT, SYMMETRIC };

static bool pad_with_values(struct routine_call *c, struct array *array, uint32_t axis,
                            const uint32_t widths[2])
{
    struct array parts[3] = {[1] = *array};
    for (uint32_t side = 0; side < 2; side++) {
        struct array *part = side ? &parts[2] : &parts[0];
        struct shape shape = array->shape;
        set_axis_length(c->ir, c->at, &shape, axis, widths[side]);
        *part = constant_array(c->ir, c->at, array->type, &shape, 0);
        if (!c->arguments[3])
            continue;
        const struct expression *x = find_side(c, c->arguments[3], shape.rank, axis, side);
        if (!x || !evaluate_array(c->e, x, part) || !require_rank(c, part, 0, 0) ||
            !cast_array(c->ir, part, array->type))
            return false;
        part->is_of_numbers = false;
        part->shape = shape;
    }
    return concatenate_arrays(c->e, c->at, parts, 3, axis,
                              axis + 1 == array->shape.rank ? c->target : NULL, array);
}

/* Brings an index that may lie outside an axis of length `n` back into it. */
static const struct term *fold_index(struct ir_builder *ir, enum pad_mode mode,
                                     const struct term *index, uint32_t n)
{
    const struct module *module = ir->module;
    if (mode == WRAP)
        return combine_indices(ir, OP_REMAINDER, index, size_term(ir, n));
    if (mode == EDGE)
        return combine_indices(
            ir, OP_MINIMUM, combine_indices(ir, OP_MAXIMUM, index, integer_term(ir, 0)),
            size_term(ir, add_multiple_of(module, integer_expression(module, -1), 1, n)));
    /* A period of 0 leaves the remainder 0, which is the one element that there is then. */
    uint32_t period =
        add_multiple_of(module, integer_expression(module, mode == REFLECT ? -2 : 0), 2, n);
    uint32_t turn =
        add_multiple_of(module, integer_expression(module, mode == REFLECT ? 0 : -1), 1, period);
    index = combine_indices(ir, OP_REMAINDER, index, size_term(ir, period));
    return combine_indices(ir, OP_MINIMUM, index,
                           combine_indices(ir, OP_SUBTRACT, size_term(ir, turn), index));
}

static bool pad_with_elements(struct routine_call *c, struct array *array, uint32_t axis,
                              const uint32_t widths[2], enum pad_mode mode)
{
    struct ir_builder *ir = c->ir;
    struct shape shape = array->shape;
    uint32_t n = length_of(ir->module, &shape, axis),
             added = add_multiple_of(ir->module, widths[0], 1, widths[1]);
    if (range_of(ir->module, added).most == 0)
        return true;
    if (!require_at_most(ir, integer_expression(ir->module, 0), 1, n, c->at,
                         "only a constant can pad an axis of length 0"))
        return ERROR(ir, c->at, "only a constant can pad an axis of length 0");
    set_axis_length(ir, c->at, &shape, axis, add_multiple_of(ir->module, n, 1, added));
    const struct term *index =
        combine_indices(ir, OP_SUBTRACT, axis_term(ir, &shape, axis, 0), size_term(ir, widths[0]));
    return reindex_axis(ir, array, &shape, axis, fold_index(ir, mode, index, n));
}

static bool call_pad(struct routine_call *c, struct array *result)
{
    static const char *const modes[] = {"constant", "edge", "wrap", "reflect", "symmetric", NULL};
    int mode = CONSTANT;
    if (!read_tensor(c->e, c->arguments[0], result) ||
        !read_choice(c->e, c->arguments[2], modes, &mode))
        return false;
    if (mode != CONSTANT && c->arguments[3])
        return ERROR(c->e, &c->arguments[3]->location, "only the mode \"constant\" takes values");
    for (uint32_t axis = 0; axis < result->shape.rank; axis++) {
        uint32_t widths[2];
        for (uint32_t side = 0; side < 2; side++) {
            const struct expression *x =
                find_side(c, c->arguments[1], result->shape.rank, axis, side);
            if (!x || !read_length(c->e, x, &widths[side]))
                return false;
        }
        if (!(mode == CONSTANT ? pad_with_values(c, result, axis, widths)
                               : pad_with_elements(c, result, axis, widths, (enum pad_mode)mode)))
            return false;
    }
    return true;
}

const struct routine joining_routines[] = {
    {"concatenate", "arrays axis", 1, .call = call_concatenate},
    {"hstack", "tup", 1, .call = call_concatenate, .variant = 1},
    {"vstack", "tup", 1, .call = call_concatenate, .variant = 2},
    {"stack", "arrays axis", 1, .call = call_stack},
    {"pad", "array pad_width mode * constant_values", 2, .call = call_pad},
    {0}};
