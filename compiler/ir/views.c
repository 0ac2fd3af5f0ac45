/* Views: boxes of a buffer or of a reshaped part of one, some of whose axes may have been indexed
 * away. */
#include "compiler/ir/builder.h"

struct view whole_view(const struct ir_builder *ir, uint32_t buffer)
{
    struct shape shape = tensor_shape(ir->module, buffer);
    struct view view = {.buffer = buffer, .rank = shape.rank};
    for (uint32_t i = 0; i < shape.rank; i++) {
        view.axes[i] = (uint8_t)i;
        view.hi[i] = shape.extents[i];
        view.lengths[i] = shape.lengths[i];
    }
    return view;
}

struct view new_temporary(struct ir_builder *ir, const char *name, const struct location *location,
                          gkrt_type type, const struct shape *shape)
{
    struct buffer buffer = {.name = name,
                            .location = location,
                            .kind = KIND_TEMP,
                            .type = (uint8_t)type,
                            .block = ir->block};
    return whole_view(ir, add_buffer(ir->module, buffer, shape));
}

static struct view_base base_of(const struct ir_builder *ir, const struct view *view)
{
    const struct buffer *b = buffer_of(ir, view);
    return view->is_reshaped ? view->base
                             : (struct view_base){b->type, b->rank, b->layout, NONE, 0};
}

gkrt_type view_type(const struct ir_builder *ir, const struct view *view)
{
    return base_of(ir, view).type;
}

struct shape view_shape(const struct view *view)
{
    struct shape shape = {.rank = view->rank};
    for (uint32_t i = 0; i < view->rank; i++) {
        uint8_t axis = view->axes[i];
        shape.lengths[i] = view->lengths[axis];
        shape.extents[i] =
            shape.lengths[i] ? shape.lengths[i]->most : view->hi[axis] - view->lo[axis];
    }
    return shape;
}

struct view view_cover(const struct view *view)
{
    struct view cover = *view;
    for (uint32_t i = 0; i < GKRT_MAX_RANK; i++)
        cover.lengths[i] = cover.starts[i] = NULL;
    cover.partial_axes = 0;
    return cover;
}

bool view_varies(const struct view *view)
{
    bool varies = false;
    for (uint32_t i = 0; i < view->rank; i++)
        varies |= view->lengths[view->axes[i]] != NULL;
    return varies;
}

bool view_slides(const struct view *view)
{
    bool slides = view->redrawn && view_slides(view->redrawn);
    for (uint32_t i = 0; i < GKRT_MAX_RANK; i++)
        slides |= view->starts[i] || (view->redrawn && (view->lo[i] || view->slack[i]));
    return slides;
}

struct view analysed_view(const struct view *view)
{
    if (!view->redrawn)
        return *view;
    struct view seen = *view->redrawn;
    bool is_part = view->partial_axes;
    for (uint32_t i = 0; i < view->drawing->rank; i++)
        is_part |= view->hi[i] - view->lo[i] < view->drawing->extents[i];
    seen.buffer = view->buffer;
    seen.partial_axes |= is_part ? 1 : 0;
    return seen;
}

static const struct shape *array_of(const struct ir_builder *ir, const struct view *view)
{
    const struct shape *padded = buffer_of(ir, view)->padded;
    return view->redrawn ? view->drawing : padded && varies_after(padded, 0) ? padded : NULL;
}

uint32_t present_stride(const struct ir_builder *ir, const struct view *view, uint32_t axis)
{
    return present_distance(ir->module, array_of(ir, view), view_stride(ir, view, axis));
}

static uint64_t base_stride(const struct ir_builder *ir, const struct view *view, uint32_t axis)
{
    return layout_axes(ir->module, base_of(ir, view).layout)[axis].stride;
}

struct index_map view_map(const struct ir_builder *ir, const struct view *view)
{
    struct index_map map = {.array = array_of(ir, view)};
    struct shape shape = view_shape(view);
    if (view->redrawn)
        map.start = view_map(ir, view->redrawn).start;
    for (uint32_t i = 0; view->redrawn && i < view->drawing->rank; i++) {
        int64_t stride = (int64_t)base_stride(ir, view, i);
        if (view->lo[i])
            shift_map(ir->module, &map, integer_expression(ir->module, view->lo[i]), stride);
        if (view->slack[i])
            shift_map(ir->module, &map, view->dynamic_offset[i], stride);
    }
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        const struct run_size *start = view->starts[view->axes[axis]];
        map.steps[axis] = shape.extents[axis] > 1 ? view_stride(ir, view, axis) : 0;
        if (start)
            shift_map(ir->module, &map, start->expression, map.steps[axis]);
    }
    return map;
}

int64_t view_stride(const struct ir_builder *ir, const struct view *view, uint32_t axis)
{
    return (int64_t)base_stride(ir, view, view->axes[axis]);
}

int64_t view_offset(const struct ir_builder *ir, const struct view *view)
{
    if (view->redrawn)
        return view_offset(ir, view->redrawn);
    struct view_base base = base_of(ir, view);
    for (uint32_t i = 0; i < base.rank; i++)
        base.offset += view->lo[i] * (int64_t)base_stride(ir, view, i);
    return base.offset;
}

bool is_whole(const struct ir_builder *ir, const struct view *view)
{
    const struct buffer *buffer = buffer_of(ir, view);
    if (view->redrawn) {
        struct view seen = analysed_view(view);
        return is_whole(ir, &seen);
    }
    if (view->partial_axes)
        return false;
    if (view->is_reshaped) {
        struct view cover = view_cover(view);
        struct shape shape = view_shape(&cover);
        return buffer->size > 0 &&
               (uint64_t)element_count(&shape) * gk_types[view->base.type].size == buffer->size;
    }
    for (uint32_t i = 0; i < buffer->rank; i++)
        if (view->hi[i] - view->lo[i] != (int64_t)layout_axes(ir->module, buffer->layout)[i].extent)
            return false;
    return true;
}

struct footprint view_footprint(const struct ir_builder *ir, const struct view *view)
{
    view = view->redrawn ? view->redrawn : view;
    struct view_base base = base_of(ir, view);
    struct axis axes[2 * GKRT_MAX_RANK];
    for (uint32_t i = 0; i < base.rank; i++)
        axes[i] = (struct axis){(uint64_t)(view->hi[i] + view->slack[i] - view->lo[i]),
                                base_stride(ir, view, i)};
    uint32_t rank = add_dynamic_axes(ir->module->context, base.dynamic_offset, axes, base.rank);
    return make_footprint(gk_types[base.type].size, (uint64_t)view_offset(ir, view), axes, rank);
}

void find_view_box(const struct ir_builder *ir, const struct view *view, int64_t *box)
{
    if (view->is_reshaped) {
        struct footprint f = view_footprint(ir, view);
        struct grid grid = grid_of(ir->module, view->buffer);
        find_bounding_box(&f, &grid, box);
        return;
    }
    for (size_t i = 0; i < buffer_of(ir, view)->rank; i++) {
        box[2 * i] = view->lo[i];
        box[2 * i + 1] = view->hi[i] + view->slack[i];
    }
}

bool is_empty_view(const struct view *view)
{
    struct shape shape = view_shape(view);
    return element_count(&shape) == 0;
}

bool views_overlap(const struct ir_builder *ir, const struct view *a, const struct view *b)
{
    if (a->buffer != b->buffer || is_empty_view(a) || is_empty_view(b))
        return false;
    struct footprint first = view_footprint(ir, a), second = view_footprint(ir, b);
    return footprints_overlap(&first, &second);
}

static uint32_t start_of(const struct module *module, const struct view *view, uint32_t axis)
{
    uint32_t start = integer_expression(module, view->lo[axis]);
    if (view->slack[axis] > 0)
        start = add_multiple_of(module, start, 1, view->dynamic_offset[axis]);
    return view->starts[axis] ? add_multiple_of(module, start, 1, view->starts[axis]->expression)
                              : start;
}

static bool ends_before(const struct ir_builder *ir, const struct view *a, const struct view *b,
                        uint32_t axis)
{
    uint32_t length = a->lengths[axis] ? a->lengths[axis]->expression
                                       : integer_expression(ir->module, a->hi[axis] - a->lo[axis]);
    return is_at_most(ir, add_multiple_of(ir->module, start_of(ir->module, a, axis), 1, length), 0,
                      start_of(ir->module, b, axis));
}

bool views_may_meet(const struct ir_builder *ir, const struct view *a, const struct view *b)
{
    bool may = views_overlap(ir, a, b);
    if (!may || a->is_reshaped || b->is_reshaped || a->redrawn || b->redrawn)
        return may;
    for (uint32_t axis = 0; may && axis < buffer_of(ir, a)->rank; axis++)
        may = !ends_before(ir, a, b, axis) && !ends_before(ir, b, a, axis);
    return may;
}

static bool have_one_base(const struct view *a, const struct view *b)
{
    if (a->drawing != b->drawing)
        return false;
    if (a->redrawn)
        return a->buffer == b->buffer && a->base.type == b->base.type &&
               views_are_identical(a->redrawn, b->redrawn);
    if (a->buffer != b->buffer || !a->is_reshaped || !b->is_reshaped)
        return a->buffer == b->buffer && a->is_reshaped == b->is_reshaped;
    return a->base.type == b->base.type && a->base.rank == b->base.rank &&
           a->base.layout == b->base.layout && a->base.offset == b->base.offset &&
           a->base.dynamic_offset == b->base.dynamic_offset;
}

bool views_are_identical(const struct view *a, const struct view *b)
{
    return have_one_base(a, b) && a->rank == b->rank && memcmp(a->axes, b->axes, a->rank) == 0 &&
           memcmp(a->lo, b->lo, sizeof a->lo) == 0 && memcmp(a->hi, b->hi, sizeof a->hi) == 0 &&
           memcmp(a->slack, b->slack, sizeof a->slack) == 0 &&
           memcmp(a->lengths, b->lengths, sizeof a->lengths) == 0 &&
           memcmp(a->starts, b->starts, sizeof a->starts) == 0 &&
           memcmp(a->dynamic_offset, b->dynamic_offset, sizeof a->dynamic_offset) == 0;
}

uint32_t dynamic_offset_of(struct ir_builder *ir, const struct view *view)
{
    view = view->redrawn ? view->redrawn : view;
    struct view_base base = base_of(ir, view);
    for (uint32_t axis = 0; axis < base.rank; axis++)
        if (view->slack[axis] > 0)
            base.dynamic_offset = intern_dynamic_offset(
                ir->module->context,
                (struct dynamic_offset){view->dynamic_offset[axis], base.dynamic_offset,
                                        (uint64_t)view->slack[axis], base_stride(ir, view, axis)});
    return base.dynamic_offset;
}

uint32_t count_dynamic_terms(const struct ir_builder *ir, const struct view *view)
{
    struct view_base base = base_of(ir, view);
    struct axis terms[GKRT_MAX_RANK];
    uint32_t count = add_dynamic_axes(ir->module->context, base.dynamic_offset, terms, 0);
    for (uint32_t axis = 0; axis < base.rank; axis++)
        count += view->slack[axis] > 0;
    return count;
}

/* Whether so many steps, each of `stride` elements of the view, keep the alignment. */
static bool keeps_alignment(const struct ir_builder *ir, const struct view *view, uint32_t count,
                            uint64_t stride, uint64_t alignment)
{
    uint32_t step = present_distance(ir->module, array_of(ir, view), (int64_t)stride);
    /* Only the low bits matter, so the product may wrap. */
    return power_of_two_factor(ir->module, count) * power_of_two_factor(ir->module, step) *
               gk_types[view_type(ir, view)].size % alignment ==
           0;
}

bool dynamic_offsets_keep_alignment(const struct ir_builder *ir, const struct view *view,
                                    uint64_t alignment)
{
    view = view->redrawn ? view->redrawn : view;
    struct view_base base = base_of(ir, view);
    bool keeps = true;
    for (uint32_t axis = 0; axis < base.rank; axis++)
        keeps &= view->slack[axis] == 0 || keeps_alignment(ir, view, view->dynamic_offset[axis],
                                                           base_stride(ir, view, axis), alignment);
    for (uint32_t next = base.dynamic_offset; next != NONE;) {
        struct dynamic_offset term = ir->module->context->dynamic_offsets.items[next];
        keeps &= keeps_alignment(ir, view, term.expression, term.stride, alignment);
        next = term.next;
    }
    return keeps;
}

bool view_is_aligned(const struct ir_builder *ir, const struct view *view, uint64_t alignment)
{
    view = view->redrawn ? view->redrawn : view;
    uint64_t offset = (uint64_t)view_offset(ir, view);
    return (array_of(ir, view)
                ? keeps_alignment(ir, view, integer_expression(ir->module, 1), offset, alignment)
                : offset * gk_types[view_type(ir, view)].size % alignment == 0) &&
           dynamic_offsets_keep_alignment(ir, view, alignment);
}
