/* Adds a piece or a body to a CUDA graph so that nothing runs after a failed check.
 *
 * The ops are cut into stretches at the checks, and each stretch ends before the next begins. Once
 * a check may have failed, a stretch is the body of a guard: an IF node on the failure flag. Checks
 * stay outside the guards, where each can set the next one's condition, so guards follow one
 * another and do not nest. Loops and branches read the flag themselves. */
#include <stdlib.h>

#include "runtime/cuda/backend.h"

struct stretch {
    struct gk_piece ops;
    bool is_guarded;
    bool leaves_doubt; /* by its end, the flag may be set */
};

static struct stretch find_stretch(const gkrt_instance *instance, const struct gk_piece *piece,
                                   uint32_t first, bool in_doubt)
{
    const struct gkp_op *ops = instance->plan->ops.at;
    struct stretch s = {{piece->block, {first, 0}, .streams = piece->streams}, false, in_doubt};
    for (uint32_t i = first; i < gk_end(piece->ops); i++) {
        if (in_doubt && i > first && ops[i].tag == GKP_CHECK)
            break;
        s.ops.ops.count++;
        s.is_guarded |= in_doubt && !gk_is_control(ops[i].tag);
        if (gk_guards(instance, &ops[i])) {
            s.leaves_doubt = true;
            break;
        }
    }
    return s;
}

static struct gk_cuda_edges edges_from(struct gk_cuda_ends ends)
{
    return (struct gk_cuda_edges){ends.nodes, ends.count, NULL};
}

static gkrt_status make_handle(const struct gk_cuda_draft *draft, CUgraph graph,
                               CUgraphConditionalHandle *handle)
{
    return GK_CU(cuGraphConditionalHandleCreate, handle, graph,
                 draft->instance->residence->site.context, 0, 0);
}

/* `opened` is the handle that the check just before sets, or NULL. */
static gkrt_status add_guarded(struct gk_cuda_draft *draft, const struct gk_piece *ops,
                               CUgraph graph, struct gk_cuda_edges roots,
                               const CUgraphConditionalHandle *opened, struct gk_cuda_ends *ends)
{
    CUcontext context = draft->instance->residence->site.context;
    CUgraphConditionalHandle handle = opened ? *opened : 0;
    CUgraphNode opener, guard;
    CUgraph body;
    if (!opened) {
        struct gk_cuda_work work;
        GK_TRY(make_handle(draft, graph, &handle));
        gk_cuda_describe_guard(draft->instance, NULL, handle, &work);
        GK_TRY(gk_cuda_add_node(&work, context, graph, roots, &opener));
        roots = (struct gk_cuda_edges){&opener, 1, NULL};
    }
    GK_TRY(gk_cuda_add_conditional_node(false, handle, context, graph, roots, &guard, &body));
    draft->depth++;
    draft->guard_depth++;
    gkrt_status status = gk_cuda_add_ops(draft, ops, body, (struct gk_cuda_edges){0}, NULL, ends);
    draft->guard_depth--;
    draft->depth--;
    GK_TRY(status);
    ends->nodes[0] = guard;
    ends->count = 1;
    return GKRT_OK;
}

static gkrt_status add_stretches(struct gk_cuda_draft *draft, const struct gk_piece *piece,
                                 bool in_doubt, CUgraph graph, struct gk_cuda_edges roots,
                                 struct gk_cuda_ends *ends)
{
    const gkrt_instance *instance = draft->instance;
    struct stretch next = find_stretch(instance, piece, piece->ops.first, in_doubt);
    CUgraphConditionalHandle handle;
    bool is_open = false;
    gkrt_status status = GKRT_OK;
    *ends = (struct gk_cuda_ends){0};
    while (status == GKRT_OK && next.ops.ops.count > 0) {
        struct stretch s = next;
        struct gk_cuda_ends made = {0};
        uint32_t end = gk_end(s.ops.ops);
        next = find_stretch(instance, piece, end, s.leaves_doubt);
        bool opens = next.is_guarded && instance->plan->ops.at[end - 1].tag == GKP_CHECK;
        draft->has_bodies |= s.is_guarded || opens;
        draft->has_guards |= (s.is_guarded || opens) && draft->depth == 0;
        if (opens)
            status = make_handle(draft, graph, &handle);
        if (status == GKRT_OK)
            status =
                s.is_guarded
                    ? add_guarded(draft, &s.ops, graph, roots, is_open ? &handle : NULL, &made)
                    : gk_cuda_add_ops(draft, &s.ops, graph, roots, opens ? &handle : NULL, &made);
        is_open = opens;
        free(ends->nodes);
        *ends = made;
        roots = edges_from(made);
    }
    return status;
}

gkrt_status gk_cuda_add_piece(struct gk_cuda_draft *draft, const struct gk_piece *piece,
                              CUgraph graph, struct gk_cuda_edges roots, struct gk_cuda_ends *ends)
{
    const gkrt_instance *instance = draft->instance;
    bool in_doubt = gk_follows_check(instance, piece) ||
                    (instance->blocks[piece->block].is_cancellable && !draft->is_captured);
    return add_stretches(draft, piece, in_doubt && piece->can_be_skipped, graph, roots, ends);
}

gkrt_status gk_cuda_add_body(struct gk_cuda_draft *draft, uint32_t block, CUgraph graph,
                             const struct gk_cuda_work *last)
{
    const gkrt_instance *instance = draft->instance;
    struct gk_piece whole = {block, instance->plan->blocks.at[block].ops,
                             .streams = instance->target->streams.count};
    struct gk_cuda_ends ends;
    CUgraphNode node;
    draft->depth++;
    gkrt_status status =
        add_stretches(draft, &whole, false, graph, (struct gk_cuda_edges){0}, &ends);
    draft->depth--;
    if (status == GKRT_OK && last)
        status = gk_cuda_add_node(last, instance->residence->site.context, graph, edges_from(ends),
                                  &node);
    free(ends.nodes);
    return status;
}
