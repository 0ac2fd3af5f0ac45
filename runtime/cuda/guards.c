/* Adds a partition or a body to a CUDA graph so that nothing runs after a failed check.
 *
 * The ops are split into segments at the checks, and each segment ends before the next begins. Once
 * a check may have failed, a segment is the body of a guard: an IF node on the failure flag. Checks
 * stay outside the guards, where each can set the next one's condition, so guards follow one
 * another and do not nest. Loops and branches read the flag themselves. */
#include <stdlib.h>

#include "runtime/cuda/backend.h"

struct segment {
    struct gk_partition ops;
    bool is_guarded;
    bool may_end_failed; /* by its end, the flag may be set */
};

static struct segment find_segment(const gkrt_instance *instance,
                                   const struct gk_partition *partition, uint32_t first,
                                   bool may_have_failed)
{
    const struct gkp_op *ops = instance->plan->ops.at;
    struct segment s = {
        {partition->block, {first, 0}, .streams = partition->streams}, false, may_have_failed};
    for (uint32_t i = first; i < gk_end(partition->ops); i++) {
        if (may_have_failed && i > first && ops[i].tag == GKP_CHECK)
            break;
        s.ops.ops.count++;
        s.is_guarded |= may_have_failed && !gk_is_control(ops[i].tag);
        if (gk_contains_check(instance, &ops[i])) {
            s.may_end_failed = true;
            break;
        }
    }
    return s;
}

static struct gk_cuda_edges edges_from(struct gk_cuda_ends ends)
{
    return (struct gk_cuda_edges){ends.nodes, ends.count, NULL};
}

static gkrt_status make_handle(const struct gk_cuda_build *build, CUgraph graph,
                               CUgraphConditionalHandle *handle)
{
    return GK_CU(cuGraphConditionalHandleCreate, handle, graph,
                 build->instance->module->context.native, 0, 0);
}

/* `opened` is the handle that the check just before sets, or NULL. */
static gkrt_status add_guarded(struct gk_cuda_build *build, const struct gk_partition *ops,
                               CUgraph graph, struct gk_cuda_edges roots,
                               const CUgraphConditionalHandle *opened, struct gk_cuda_ends *ends)
{
    CUcontext context = build->instance->module->context.native;
    CUgraphConditionalHandle handle = opened ? *opened : 0;
    CUgraphNode opener, guard;
    CUgraph body;
    if (!opened) {
        struct gk_cuda_work work;
        GK_TRY(make_handle(build, graph, &handle));
        gk_cuda_describe_guard(build->instance, NULL, handle, &work);
        GK_TRY(gk_cuda_add_node(&work, context, graph, roots, &opener));
        roots = (struct gk_cuda_edges){&opener, 1, NULL};
    }
    GK_TRY(gk_cuda_add_conditional_node(false, handle, context, graph, roots, &guard, &body));
    build->depth++;
    build->guard_depth++;
    gkrt_status status = gk_cuda_add_ops(build, ops, body, (struct gk_cuda_edges){0}, NULL, ends);
    build->guard_depth--;
    build->depth--;
    GK_TRY(status);
    ends->nodes[0] = guard;
    ends->count = 1;
    return GKRT_OK;
}

static gkrt_status add_segments(struct gk_cuda_build *build, const struct gk_partition *partition,
                                bool may_have_failed, CUgraph graph, struct gk_cuda_edges roots,
                                struct gk_cuda_ends *ends)
{
    const gkrt_instance *instance = build->instance;
    struct segment next = find_segment(instance, partition, partition->ops.first, may_have_failed);
    CUgraphConditionalHandle handle;
    bool is_open = false;
    gkrt_status status = GKRT_OK;
    *ends = (struct gk_cuda_ends){0};
    while (status == GKRT_OK && next.ops.ops.count > 0) {
        struct segment s = next;
        struct gk_cuda_ends made = {0};
        uint32_t end = gk_end(s.ops.ops);
        next = find_segment(instance, partition, end, s.may_end_failed);
        bool opens = next.is_guarded && instance->plan->ops.at[end - 1].tag == GKP_CHECK;
        build->has_bodies |= s.is_guarded || opens;
        build->has_guards |= (s.is_guarded || opens) && build->depth == 0;
        if (opens)
            status = make_handle(build, graph, &handle);
        if (status == GKRT_OK)
            status =
                s.is_guarded
                    ? add_guarded(build, &s.ops, graph, roots, is_open ? &handle : NULL, &made)
                    : gk_cuda_add_ops(build, &s.ops, graph, roots, opens ? &handle : NULL, &made);
        is_open = opens;
        free(ends->nodes);
        *ends = made;
        roots = edges_from(made);
    }
    return status;
}

gkrt_status gk_cuda_add_partition(struct gk_cuda_build *build, const struct gk_partition *partition,
                                  CUgraph graph, struct gk_cuda_edges roots,
                                  struct gk_cuda_ends *ends)
{
    const gkrt_instance *instance = build->instance;
    bool may_have_failed =
        gk_follows_check(instance, partition) ||
        (instance->blocks[partition->block].is_cancellable && !build->is_captured);
    return add_segments(build, partition, may_have_failed && partition->can_be_skipped, graph,
                        roots, ends);
}

gkrt_status gk_cuda_add_body(struct gk_cuda_build *build, uint32_t block, CUgraph graph,
                             const struct gk_cuda_work *last)
{
    const gkrt_instance *instance = build->instance;
    struct gk_partition whole = {block, instance->plan->blocks.at[block].ops,
                                 .streams = instance->target->streams.count};
    struct gk_cuda_ends ends;
    CUgraphNode node;
    build->depth++;
    gkrt_status status =
        add_segments(build, &whole, false, graph, (struct gk_cuda_edges){0}, &ends);
    build->depth--;
    if (status == GKRT_OK && last)
        status = gk_cuda_add_node(last, instance->module->context.native, graph, edges_from(ends),
                                  &node);
    free(ends.nodes);
    return status;
}
