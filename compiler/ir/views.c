/* Views: boxes of a buffer, some of whose axes may have been indexed away. */
#include "compiler/ir/builder.h"
#include "compiler/ir/scalar_ranges.h"

struct view whole_view(const struct ir_builder *ir, uint32_t buffer)
{
    struct shape shape = buffer_shape(ir->module, buffer);
    struct view view = {.buffer = buffer, .rank = shape.rank};
    for (uint32_t i = 0; i < shape.rank; i++) {
        view.axes[i] = (uint8_t)i;
        view.hi[i] = shape.extents[i];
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

gkrt_type view_type(const struct ir_builder *ir, const struct view *view)
{
    return buffer_of(ir, view)->type;
}

struct shape view_shape(const struct view *view)
{
    struct shape shape = {.rank = view->rank};
    for (uint32_t i = 0; i < view->rank; i++)
        shape.extents[i] = view->hi[view->axes[i]] - view->lo[view->axes[i]];
    return shape;
}

static const struct axis *buffer_axes(const struct ir_builder *ir, const struct view *view)
{
    return ir->module->context->axes.items + buffer_of(ir, view)->layout;
}

int64_t view_stride(const struct ir_builder *ir, const struct view *view, uint32_t axis)
{
    return (int64_t)buffer_axes(ir, view)[view->axes[axis]].stride;
}

int64_t view_offset(const struct ir_builder *ir, const struct view *view)
{
    int64_t offset = 0;
    for (uint32_t i = 0; i < buffer_of(ir, view)->rank; i++)
        offset += view->lo[i] * (int64_t)buffer_axes(ir, view)[i].stride;
    return offset;
}

bool is_whole(const struct ir_builder *ir, const struct view *view)
{
    for (uint32_t i = 0; i < buffer_of(ir, view)->rank; i++)
        if (view->hi[i] - view->lo[i] != (int64_t)buffer_axes(ir, view)[i].extent)
            return false;
    return true;
}

bool views_overlap(const struct ir_builder *ir, const struct view *a, const struct view *b)
{
    if (a->buffer != b->buffer)
        return false;
    for (uint32_t i = 0; i < buffer_of(ir, a)->rank; i++)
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

uint32_t dynamic_offset_of(struct ir_builder *ir, const struct view *view)
{
    const struct buffer *buffer = buffer_of(ir, view);
    uint32_t dynamic_offset = NONE;
    for (uint32_t axis = 0; axis < buffer->rank; axis++)
        if (view->slack[axis] > 0)
            dynamic_offset = intern_dynamic_offset(
                ir->module->context,
                (struct dynamic_offset){view->dynamic_offset[axis], dynamic_offset,
                                        (uint64_t)view->slack[axis],
                                        buffer_axes(ir, view)[axis].stride});
    return dynamic_offset;
}

bool dynamic_offsets_keep_alignment(const struct ir_builder *ir, const struct view *view,
                                    uint64_t alignment)
{
    const struct buffer *buffer = buffer_of(ir, view);
    for (uint32_t axis = 0; axis < buffer->rank; axis++) {
        /* Only the low bits matter, so the product may wrap. */
        uint64_t step = buffer_axes(ir, view)[axis].stride * gk_types[buffer->type].size;
        if (view->slack[axis] > 0 &&
            power_of_two_factor(ir->module, view->dynamic_offset[axis]) * step % alignment)
            return false;
    }
    return true;
}
