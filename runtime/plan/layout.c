/* With smaller buffers, each one moves down until it meets one that lay wholly below it in the
 * plan. Buffers that were apart then stay apart, and those that began together still do. That is
 * all that the verifier's proof relies on, and it never takes more than the plan. Packing anew
 * often takes less. */
#include "runtime/plan/layout.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/plan/shapes.h"

int64_t gk_bound_of(const gkrt_plan *plan, const struct gk_layout *layout, size_t scalar)
{
    return gk_load_number(plan->tensors.at[scalar].type, layout->scalars[scalar].bytes).integer;
}

static void set_bound(const gkrt_plan *plan, struct gk_layout *layout, size_t scalar, int64_t most)
{
    gk_store_number(gk_integer(most), plan->tensors.at[scalar].type, layout->scalars[scalar].bytes);
}

static gkrt_status lower_bound(const gkrt_plan *plan, struct gk_layout *layout, gkrt_bound bound)
{
    if (!bound.name)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the name of a bound is a null pointer");
    const struct gkp_tensor *tensor = gk_find_tensor(plan, bound.name);
    if (!tensor)
        return GKRT_NOT_FOUND;
    const struct gkp_limit *limit = gk_find_limit(plan, (size_t)(tensor - plan->tensors.at));
    if (!limit)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "'%s' is no scalar with a range, so it has no bound",
                       bound.name);
    if (bound.most < limit->least || bound.most > limit->most)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the bound of '%s' must be from %lld to %lld, not %lld",
                       bound.name, (long long)limit->least, (long long)limit->most,
                       (long long)bound.most);
    set_bound(plan, layout, limit->tensor, bound.most);
    return GKRT_OK;
}

/* One end of a temporary in the plan. Those of one ring, or of one entry and place, are a group. */
struct edge {
    uint64_t group, offset;
    uint32_t is_start, buffer;
};

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->group != b->group     ? (a->group > b->group) - (a->group < b->group)
           : a->offset != b->offset ? (a->offset > b->offset) - (a->offset < b->offset)
                                    : (int)a->is_start - (int)b->is_start;
}

static size_t list_edges(const gkrt_plan *plan, const struct gkp_target *target,
                         struct gkp_buffer *buffers, struct edge *edges)
{
    size_t count = 0;
    /* A frame only stands for the temporaries of its bodies. */
    GK_EACH_OP(op, plan, gk_ops_of(plan, target))
        for (uint32_t i = GKP_FRAME_ARGUMENT; gk_is_control(op->tag) && i < op->arguments.count;
             i++)
            if (gk_argument_access(plan, op, i)->buffer != GKP_NONE)
                buffers[gk_argument_access(plan, op, i)->buffer].block = GKP_NONE;
    for (uint32_t i = target->buffers.first; i < gk_end(target->buffers); i++) {
        const struct gkp_buffer *b = &plan->buffers.at[i];
        buffers[i].offset = 0;
        if (buffers[i].block == GKP_NONE || b->size == 0)
            continue;
        uint64_t group =
            b->ring != GKP_NONE
                ? b->ring
                : (uint64_t)gk_entry_of(plan, target, b->block)->block * GKP_PLACE_COUNT + b->place;
        edges[count++] = (struct edge){group, b->offset, true, i};
        edges[count++] = (struct edge){group, b->offset + b->size, false, i};
    }
    qsort(edges, count, sizeof *edges, compare_edges);
    return count;
}

static gkrt_status move_down(const gkrt_plan *plan, struct gk_heap *heap, struct gk_layout *layout)
{
    const struct gkp_target *target = layout->target;
    GK_LOCAL_HEAP(scratch);
    struct gkp_buffer *buffers;
    struct gkp_ring *rings;
    struct gkp_arena *arenas;
    struct edge *edges;
    GK_TRY_NEW(heap, buffers, plan->buffers.count);
    GK_TRY_NEW(heap, rings, plan->rings.count);
    GK_TRY_NEW(heap, arenas, plan->arenas.count);
    GK_TRY_NEW(&scratch, edges, 2 * (size_t)target->buffers.count);
    for (uint32_t i = target->buffers.first; i < gk_end(target->buffers); i++) {
        buffers[i] = plan->buffers.at[i];
        /* A buffer that has an address at some size has one at every size. */
        if (gk_varies(plan, i))
            buffers[i].size = MAX(gk_shape_of(plan, i, layout->values, true).bytes, 1);
    }
    for (uint32_t i = target->arenas.first; i < gk_end(target->arenas); i++)
        arenas[i] = (struct gkp_arena){plan->arenas.at[i].place, plan->arenas.at[i].alignment, 0};
    size_t count = list_edges(plan, target, buffers, edges);
    uint64_t floor = 0, base = 0;
    for (const struct edge *e = edges; e < edges + count; e++) {
        struct gkp_buffer *b = &buffers[e->buffer];
        struct gkp_arena *arena = &arenas[gk_find_arena(plan, target, b->place) - plan->arenas.at];
        if (e == edges || e[-1].group != e->group) {
            const struct gkp_buffer *last = e == edges ? NULL : &buffers[e[-1].buffer];
            bool follows_ring =
                last && b->ring != GKP_NONE && last->place == b->place &&
                gk_entry_of(plan, target, last->block) == gk_entry_of(plan, target, b->block);
            floor = base =
                follows_ring ? base + rings[last->ring].size * rings[last->ring].copies : 0;
        }
        if (e->is_start) {
            b->offset = gk_align_up(floor, arena->alignment);
            continue;
        }
        floor = MAX(floor, b->offset + b->size);
        arena->size = MAX(arena->size, floor);
        if (b->ring == GKP_NONE)
            continue;
        struct gkp_ring *ring = &rings[b->ring];
        *ring = (struct gkp_ring){b->place, plan->rings.at[b->ring].copies, base,
                                  gk_align_up(floor - base, arena->alignment)};
        arena->size = MAX(arena->size, base + ring->size * ring->copies);
    }
    for (uint32_t i = target->arenas.first; i < gk_end(target->arenas); i++)
        GK_TRY(gk_repack(plan, target, buffers, &arenas[i]));
    layout->buffers = buffers;
    layout->rings = rings;
    layout->arenas = arenas;
    return GKRT_OK;
}

gkrt_status gk_lay_out(const gkrt_plan *plan, const struct gkp_target *target,
                       const gkrt_bound *bounds, size_t count, struct gk_heap *heap,
                       struct gk_layout *layout)
{
    *layout =
        (struct gk_layout){target, plan->buffers.at, plan->rings.at, .arenas = plan->arenas.at};
    if (plan->limits.count > 0) {
        GK_TRY_NEW(heap, layout->scalars, plan->tensors.count);
        GK_TRY_NEW(heap, layout->values, plan->expressions.count);
    }
    for (size_t i = 0; i < plan->limits.count; i++)
        set_bound(plan, layout, plan->limits.at[i].tensor, plan->limits.at[i].most);
    for (size_t i = 0; i < count; i++)
        GK_TRY(lower_bound(plan, layout, bounds[i]));
    bool is_smaller = false;
    if (layout->values)
        gk_evaluate(plan, (struct valuation){layout->scalars, layout->values});
    for (uint32_t i = target->buffers.first; count > 0 && i < gk_end(target->buffers); i++)
        is_smaller |= gk_shape_of(plan, i, layout->values, true).bytes < plan->buffers.at[i].size;
    return is_smaller ? move_down(plan, heap, layout) : GKRT_OK;
}
