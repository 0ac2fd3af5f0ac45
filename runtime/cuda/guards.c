/* Adds a partition or a body to a CUDA graph so that nothing runs after a failed check.
 *
 * The ops are split into segments at the checks, and each segment ends before the next begins. Once
 * a check may have failed, a segment is the body of a guard: an IF node on the failure flag. Checks
 * stay outside the guards, where each can set the next one's condition, so guards follow one
 * another and do not nest. Loops and branches read the flag themselves. */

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

static gkrt_status make_handle(const struct gk_cuda_build *build, CUgraph graph,
                               CUgraphConditionalHandle *handle)
{
    return GK_CU(cuGraphConditionalHandleCreate, handle, graph,
                 build->instance->module->context.native, 0, 0);
}

/* `opened` is the handle that the check just before sets, or NULL. */
static gkrt_status add_guarded(struct gk_cuda_build *build, const struct gk_partition *ops,
                               CUgraph graph, const CUgraphConditionalHandle *opened,
                               struct gk_cuda_edges *tail)
{
    CUcontext context = build->instance->module->context.native;
    CUgraphConditionalHandle handle = opened ? *opened : 0;
    struct gk_cuda_edges roots = *tail;
    CUgraphNode opener, *guard;
    CUgraph body;
    GK_TRY_NEW(build->heap, guard, 1);
    if (!opened) {
        struct gk_cuda_work work;
        GK_TRY(make_handle(build, graph, &handle));
        gk_cuda_describe_guard(build->instance, NULL, handle, &work);
        GK_TRY(gk_cuda_add_node(&work, context, graph, roots, &opener));
        roots = (struct gk_cuda_edges){&opener, .count = 1};
    }
    GK_TRY(gk_cuda_add_conditional_node(false, handle, context, graph, roots, guard, &body));
    *tail = (struct gk_cuda_edges){guard, .count = 1};
    build->depth++;
    build->guard_depth++;
    gkrt_status status = gk_cuda_add_ops(build, ops, body, NULL, &(struct gk_cuda_edges){0});
    build->guard_depth--;
    build->depth--;
    return status;
}

static gkrt_status add_segments(struct gk_cuda_build *build, const struct gk_partition *partition,
                                bool may_have_failed, CUgraph graph, struct gk_cuda_edges *tail)
{
    const gkrt_instance *instance = build->instance;
    struct segment next = find_segment(instance, partition, partition->ops.first, may_have_failed);
    CUgraphConditionalHandle handle;
    for (bool is_open = false; next.ops.ops.count > 0;) {
        struct segment s = next;
        uint32_t end = gk_end(s.ops.ops);
        next = find_segment(instance, partition, end, s.may_end_failed);
        bool opens = next.is_guarded && instance->plan->ops.at[end - 1].tag == GKP_CHECK;
        build->has_bodies |= s.is_guarded || opens;
        build->has_guards |= (s.is_guarded || opens) && build->depth == 0;
        if (opens)
            GK_TRY(make_handle(build, graph, &handle));
        GK_TRY(s.is_guarded ? add_guarded(build, &s.ops, graph, is_open ? &handle : NULL, tail)
                            : gk_cuda_add_ops(build, &s.ops, graph, opens ? &handle : NULL, tail));
        is_open = opens;
    }
    return GKRT_OK;
}

gkrt_status gk_cuda_add_partition(struct gk_cuda_build *build, const struct gk_partition *partition,
                                  CUgraph graph, struct gk_cuda_edges *tail)
{
    const gkrt_instance *instance = build->instance;
    bool may_have_failed =
        gk_follows_check(instance, partition) ||
        (instance->blocks[partition->block].is_cancellable && !build->is_captured);
    return add_segments(build, partition, may_have_failed && partition->can_be_skipped, graph,
                        tail);
}

gkrt_status gk_cuda_add_body(struct gk_cuda_build *build, uint32_t block, CUgraph graph,
                             struct gk_cuda_edges *tail)
{
    const gkrt_instance *instance = build->instance;
    struct gk_partition whole = {block, instance->plan->blocks.at[block].ops,
                                 .streams = instance->target->streams.count};
    struct gk_cuda_work feeder;
    if (gk_cuda_describe_feeder(instance, block, build->is_conservative, build->gate, &feeder))
        GK_TRY(gk_cuda_extend(build, &feeder, graph, tail));
    build->depth++;
    gkrt_status status = add_segments(build, &whole, false, graph, tail);
    build->depth--;
    return status;
}
