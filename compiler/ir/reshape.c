/* Gives a view another shape or type, by making it all of a new base. No data moves. */
#include <inttypes.h>

#include "compiler/ir/builder.h"

bool is_contiguous(const struct ir_builder *ir, const struct view *view)
{
    struct shape shape = view_shape(view);
    struct index_map map = view_map(ir, view);
    return element_count(&shape) == 0 || is_dense_map(&map, &shape);
}

static void set_base(const struct ir_builder *ir, struct view *view, struct view_base base,
                     const struct shape *shape)
{
    struct shape own = tensor_shape(ir->module, view->buffer);
    view->is_reshaped = base.type != buffer_of(ir, view)->type || !same_shape(shape, &own) ||
                        view->redrawn || base.offset != 0 || base.dynamic_offset != NONE;
    view->base = base;
    view->rank = shape->rank;
    for (uint32_t i = 0; i < GKRT_MAX_RANK; i++) {
        view->axes[i] = (uint8_t)i;
        view->lo[i] = view->slack[i] = view->dynamic_offset[i] = 0;
        view->hi[i] = i < shape->rank ? shape->extents[i] : 0;
        view->lengths[i] = i < shape->rank ? shape->lengths[i] : NULL;
        view->starts[i] = NULL;
    }
}

/* Whether it is dense with its padding too, and covers all that its shape has room for. */
static bool is_dense_with_padding(const struct ir_builder *ir, const struct view *view)
{
    struct view cover = view_cover(view);
    struct shape shape = view_shape(view), covered = view_shape(&cover);
    return !view->redrawn && !view_slides(view) &&
           element_count(&covered) == element_count(&shape) &&
           memcmp(view_map(ir, view).steps, dense_map(&shape).steps, sizeof view->lo) == 0;
}

static void redraw_view(struct ir_builder *ir, struct view *view, const struct shape *shape)
{
    struct view seen = analysed_view(view);
    struct view_base base = {(uint8_t)view_type(ir, view), (uint8_t)shape->rank,
                             dense_layout(ir->module->context, shape), NONE, 0};
    view->redrawn = POOL_INIT(ir->pool, struct view, seen);
    view->drawing = intern_shape(ir->module->context, shape);
    view->partial_axes = 0;
    set_base(ir, view, base, shape);
}

void reshape_view(struct ir_builder *ir, struct view *view, const struct shape *shape)
{
    struct shape old = view_shape(view);
    if (same_shape(&old, shape))
        return;
    if (element_count(shape) > 0 && (varying_axes(&old) || varying_axes(shape) || view->redrawn) &&
        !(keeps_padding(&old, shape) && is_dense_with_padding(ir, view))) {
        redraw_view(ir, view, shape);
        return;
    }
    view->partial_axes = (uint8_t)(view->partial_axes ? varying_axes(shape) : 0);
    struct view_base base = {(uint8_t)view_type(ir, view), (uint8_t)shape->rank,
                             dense_layout(ir->module->context, shape), dynamic_offset_of(ir, view),
                             view_offset(ir, view)};
    set_base(ir, view, base, shape);
}

/* Counts a dynamic offset in elements of another size, to which it must be aligned. */
static uint32_t rescale(struct module *module, uint32_t dynamic_offset, uint64_t from, uint64_t to)
{
    if (dynamic_offset == NONE)
        return NONE;
    struct ir_context *context = module->context;
    struct dynamic_offset term = context->dynamic_offsets.items[dynamic_offset];
    uint64_t bytes = term.stride * from, divisor = to / MIN(bytes & -bytes, to);
    if (divisor > 1) {
        uint32_t by = constant_expression(context, gk_integer((int64_t)divisor));
        term.expression = operation_on(context, GKP_DIVIDE, term.expression, by);
    }
    term.most /= divisor;
    term.stride = bytes * divisor / to;
    term.next = rescale(module, term.next, from, to);
    return intern_dynamic_offset(context, term);
}

static bool scale_last_axis(struct ir_builder *ir, const struct view *view, gkrt_type type,
                            struct shape *shape, const struct location *location)
{
    gkrt_type old = view_type(ir, view);
    if (shape->rank == 0)
        return ERROR(ir, location,
                     "%s and %s differ in size, so this needs an axis; reshape it to [1] first",
                     gk_types[old].name, gk_types[type].name);
    int64_t *last = &shape->extents[shape->rank - 1], bytes = *last * gk_types[old].size;
    if (*last > 1 && element_count(shape) > 0 && view_stride(ir, view, shape->rank - 1) != 1)
        return ERROR(ir, location, "%s and %s differ in size, so the last axis must be contiguous",
                     gk_types[old].name, gk_types[type].name);
    if (bytes % gk_types[type].size)
        return ERROR(ir, location,
                     "the last axis of %s has %" PRId64 " bytes, which is no whole number of %s",
                     shape_text(old, shape).text, bytes, gk_types[type].name);
    *last = bytes / gk_types[type].size;
    return true;
}

static bool require_alignment(struct ir_builder *ir, const struct view *view, gkrt_type type,
                              const struct location *location)
{
    int64_t from = gk_types[view_type(ir, view)].size, to = gk_types[type].size;
    struct shape shape = view_shape(view);
    const struct buffer *buffer = buffer_of(ir, view);
    if (buffer->is_global && to > MAX(gk_types[buffer->type].size, buffer->alignment))
        return ERROR(ir, location,
                     "'%s' is a library's variable of %s, so it may not be aligned for %s",
                     buffer->name, gk_types[buffer->type].name, gk_types[type].name);
    if (view_offset(ir, view) * from % to)
        return ERROR(ir, location,
                     "this starts %" PRId64 " bytes into '%s', and %s needs a multiple of %" PRId64,
                     view_offset(ir, view) * from, buffer->name, gk_types[type].name, to);
    for (uint32_t axis = 0; axis + 1 < shape.rank; axis++)
        if (shape.extents[axis] > 1 && view_stride(ir, view, axis) * from % to)
            return ERROR(ir, location,
                         "this has a stride of %" PRId64 " bytes on axis %u, and %s needs a "
                         "multiple of %" PRId64,
                         view_stride(ir, view, axis) * from, axis, gk_types[type].name, to);
    return dynamic_offsets_keep_alignment(ir, view, (uint64_t)to) ||
           ERROR(ir, location,
                 "this may start where it is not aligned to the %" PRId64 " bytes of %s", to,
                 gk_types[type].name);
}

/* For a type of the same size. */
static void retype_view(struct ir_builder *ir, struct view *view, gkrt_type type)
{
    const struct buffer *b = buffer_of(ir, view);
    if (view->redrawn) {
        struct view seen = *view->redrawn;
        retype_view(ir, &seen, type);
        view->redrawn = POOL_INIT(ir->pool, struct view, seen);
    }
    if (!view->is_reshaped)
        view->base = (struct view_base){.rank = b->rank, b->layout, NONE, 0};
    view->base.type = (uint8_t)type;
    view->is_reshaped = true;
}

bool reinterpret_view(struct ir_builder *ir, struct view *view, gkrt_type type,
                      const struct location *location)
{
    uint64_t from = gk_types[view_type(ir, view)].size, to = gk_types[type].size;
    struct shape shape = view_shape(view);
    if (type == view_type(ir, view))
        return true;
    if (view_varies(view) || view->redrawn || buffer_of(ir, view)->padded) {
        if (from != to)
            return ERROR(ir, location,
                         "%s and %s differ in size, so what varies in length cannot be "
                         "reinterpreted",
                         gk_types[view_type(ir, view)].name, gk_types[type].name);
        retype_view(ir, view, type);
        return true;
    }
    if (from != to && !scale_last_axis(ir, view, type, &shape, location))
        return false;
    struct view_base base = {(uint8_t)type, (uint8_t)shape.rank,
                             dense_layout(ir->module->context, &shape), .dynamic_offset = NONE};
    if (element_count(&shape) > 0) {
        if (!require_alignment(ir, view, type, location))
            return false;
        struct axis axes[GKRT_MAX_RANK];
        for (uint32_t i = 0; i < shape.rank; i++) {
            bool is_scaled = i + 1 == shape.rank && from != to;
            uint64_t stride = is_scaled ? 1 : (uint64_t)view_stride(ir, view, i) * from / to;
            axes[i] = (struct axis){(uint64_t)shape.extents[i], MAX(stride, 1)};
        }
        base.layout = intern_layout(ir->module->context, axes, shape.rank);
        base.dynamic_offset = rescale(ir->module, dynamic_offset_of(ir, view), from, to);
        base.offset = (int64_t)((uint64_t)view_offset(ir, view) * from / to);
    }
    set_base(ir, view, base, &shape);
    return true;
}
