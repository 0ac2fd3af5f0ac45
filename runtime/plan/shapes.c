#include "runtime/plan/shapes.h"

#include "runtime/plan/feeds.h"

#include <sys/param.h>

#include "runtime/plan/validate.h"

gkrt_status gk_validate_lengths(const gkrt_plan *plan)
{
    const struct gkp_length *all = plan->lengths.at;
    size_t expressions = plan->expressions.count;
    uint32_t next = 0;
    for (uint32_t b = 0; plan->length_ends && b < plan->buffers.count; b++) {
        for (uint32_t first = next; next < plan->lengths.count && all[next].buffer == b; next++) {
            const struct gkp_length *l = &all[next];
            GK_REQUIRE(l->axis < plan->buffers.at[b].axes.count && plan->buffers.at[b].size > 0 &&
                           (next == first || l[-1].axis < l->axis) && l->expression < expressions &&
                           l->most < expressions && gk_is_string(plan, l->name),
                       "length %u is malformed", next);
        }
        plan->length_ends[b] = next;
    }
    GK_REQUIRE(next == plan->lengths.count, "length %u is malformed", next);
    for (size_t i = 0; i < plan->requirements.count; i++) {
        const struct gkp_requirement *r = &plan->requirements.at[i];
        GK_REQUIRE(r->block < plan->blocks.count && (i == 0 || r[-1].block <= r->block) &&
                       r->expression < expressions && gk_is_string(plan, r->message),
                   "requirement %zu is malformed", i);
    }
    return GKRT_OK;
}

struct gk_present_shape gk_shape_of(const gkrt_plan *plan, uint32_t buffer,
                                    const struct gk_number *values, bool at_most)
{
    const struct gkp_buffer *b = &plan->buffers.at[buffer];
    struct gk_present_shape shape = {.bytes = gk_types[b->type].size};
    for (uint32_t axis = 0; axis < b->axes.count; axis++)
        shape.lengths[axis] = plan->axes.at[b->axes.first + axis].extent;
    GK_EACH_LENGTH(l, plan, values ? buffer : GKP_NONE) {
        struct gk_number n = values[at_most ? l->most : l->expression];
        uint64_t *length = &shape.lengths[l->axis];
        *length =
            n.kind == GK_INTEGER ? MIN((uint64_t)MAX(n.integer, 0), *length) : *length * at_most;
    }
    for (uint32_t axis = 0; axis < b->axes.count; axis++)
        shape.bytes *= shape.lengths[axis];
    return shape;
}

uint64_t gk_present_offset(const gkrt_plan *plan, uint32_t buffer, const struct gk_number *values,
                           uint64_t offset)
{
    if (offset == 0 || !gk_varies(plan, buffer))
        return offset;
    const struct gkp_buffer *b = &plan->buffers.at[buffer];
    struct gk_present_shape shape = gk_shape_of(plan, buffer, values, false);
    uint64_t width = gk_types[b->type].size, present = 0;
    for (uint32_t axis = 0; axis < b->axes.count; axis++) {
        uint64_t stride = plan->axes.at[b->axes.first + axis].stride * width;
        present = present * shape.lengths[axis] + offset / stride;
        offset %= stride;
    }
    return present * width + offset;
}

uint64_t gk_shifted_offset(const gkrt_plan *plan, const struct gkp_access *access,
                           const struct gk_number *values)
{
    uint64_t offset = access->offset;
    for (uint32_t s = access->shift; values && s != GKP_NONE; s = plan->shifts.at[s].next) {
        const struct gkp_shift *shift = &plan->shifts.at[s];
        if (gk_is_within(values[shift->expression], shift))
            offset += (uint64_t)values[shift->expression].integer * shift->stride;
    }
    return offset;
}

/* An axis of a view runs along a varying axis of the buffer, or along fixed ones inside it. */
void gk_present_axes(const gkrt_plan *plan, const struct gkp_access *access, uint32_t width,
                     const struct gk_number *values, struct gkp_axis axes[GKRT_MAX_RANK])
{
    for (uint32_t i = 0; i < access->rank; i++)
        axes[i] = plan->axes.at[access->first_axis + i];
    if (access->rank == 0 || !values || !gk_varies(plan, access->buffer))
        return;
    const struct gkp_buffer *b = &plan->buffers.at[access->buffer];
    struct gk_present_shape shape = gk_shape_of(plan, access->buffer, values, false);
    uint64_t start = gk_shifted_offset(plan, access, values) * width;
    GK_EACH_LENGTH(l, plan, access->buffer) {
        struct gkp_axis own = plan->axes.at[b->axes.first + l->axis];
        uint64_t row = own.stride * gk_types[b->type].size, at = start % (own.extent * row),
                 end = shape.lengths[l->axis] * row;
        for (uint32_t i = 0; i < access->rank; i++) {
            uint64_t step = MAX(axes[i].stride, 1) * width;
            if (at >= end)
                axes[i].extent = 0;
            else if (step < own.extent * row)
                axes[i].extent = MIN(axes[i].extent, GK_DIVIDE_UP(end - at, step));
        }
    }
    for (uint32_t i = 0; i < access->rank; i++)
        axes[i].stride =
            gk_present_offset(plan, access->buffer, values, axes[i].stride * width) / width;
}

bool gk_is_empty_now(const gkrt_plan *plan, const struct gkp_access *access, uint32_t width,
                     const struct gk_number *values)
{
    struct gkp_axis axes[GKRT_MAX_RANK];
    bool is_empty = false;
    gk_present_axes(plan, access, width, values, axes);
    for (uint32_t i = 0; i < access->rank; i++)
        is_empty |= axes[i].extent == 0;
    return is_empty;
}

bool gk_is_varying_move(const gkrt_plan *plan, const struct gkp_op *op)
{
    bool varies = false;
    for (uint32_t i = op->accesses.first; plan->length_ends && i < gk_end(op->accesses); i++)
        varies |= gk_varies(plan, plan->accesses.at[i].buffer);
    /* One that has a feed keeps its shape, since the host does not know where it is. */
    return varies && (op->tag == GKP_COPY || op->tag == GKP_FILL) && !(op->flags & GKP_OP_HOLLOW) &&
           !gk_feed_of(plan, op);
}

void gk_visit_expressions(const gkrt_plan *plan, const struct gkp_op *op,
                          gk_expression_visitor *visit, void *context)
{
    bool is_move = gk_is_varying_move(plan, op);
    for (uint32_t i = op->arguments.first; i < gk_end(op->arguments); i++)
        if (!plan->arguments.at[i].is_tensor)
            visit(context, plan->arguments.at[i].index);
    for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++) {
        const struct gkp_access *access = &plan->accesses.at[i];
        for (uint32_t s = access->shift; s != GKP_NONE; s = plan->shifts.at[s].next)
            visit(context, plan->shifts.at[s].expression);
        GK_EACH_LENGTH(l, plan, access->buffer)
            if (is_move || (l->axis > 0 && (access->offset || access->shift != GKP_NONE)))
                visit(context, l->expression);
    }
    for (int i = 0; op->launch != GKP_NONE && i < GKP_LAUNCH_FIELDS; i++)
        visit(context, plan->launches.at[op->launch].fields[i]);
}

struct search {
    const gkrt_plan *plan;
    uint32_t variable;
};

static void note_variable(void *context, uint32_t expression)
{
    struct search *s = context;
    s->variable = gk_inner_variable(s->plan, s->variable, expression);
}

uint32_t gk_innermost_of(const gkrt_plan *plan, const struct gkp_op *op)
{
    struct search s = {plan, GKP_NONE};
    gk_visit_expressions(plan, op, note_variable, &s);
    return s.variable;
}
