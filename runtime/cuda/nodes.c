/* Adds consecutive ops to a CUDA graph. A node's edges are its waits and the op before it on its
 * stream: just the order that the verifier proved. An edge between two prepared kernels is
 * programmatic; docs/internals/dependent-launch.md says why that keeps the order. */
#include <string.h>

#include "runtime/cuda/backend.h"

struct builder {
    struct gk_cuda_build *build;
    const struct gk_partition *partition;
    CUgraph graph;
    struct gk_cuda_edges roots; /* what the ops that wait for nothing else follow */
    const CUgraphConditionalHandle *guard;
    uint32_t *tails; /* by stream: its last op, or GKP_NONE */
    struct source {
        CUgraphNode end;
        uint32_t release, place;
        uint32_t first;       /* of its launch; only that op's source has the rest */
        uint32_t last_target; /* the latest op with an edge from it */
    } * sources;              /* by op, from the partition's first */
    CUgraphNode *from;        /* one op's edges */
    CUgraphEdgeData *kinds;
};

static void add_edge(struct builder *b, uint32_t from, uint32_t to, struct gk_cuda_edges *edges)
{
    struct source *source = from == GKP_NONE ? NULL : &b->sources[b->sources[from].first];
    if (!source || source->last_target == to)
        return;
    source->last_target = to;
    CUgraphEdgeData kind = {0};
    if (source->release != GKP_PLAIN && b->sources[to].release != GKP_PLAIN &&
        source->place == b->sources[to].place) {
        kind.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
        kind.from_port = source->release == GKP_RELEASE_STARTED
                             ? CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER
                             : CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
        edges->kinds = b->kinds;
        b->build->programmatic_edges++;
    }
    b->kinds[edges->count] = kind;
    b->from[edges->count++] = source->end;
}

static struct gk_cuda_edges find_edges(struct builder *b, const struct gkp_op *op, uint32_t index)
{
    struct gk_cuda_edges edges = {.from = b->from};
    add_edge(b, b->tails[op->stream], index, &edges);
    for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++)
        add_edge(b, gk_awaited_in(b->build->instance->plan, b->partition, w), index, &edges);
    return edges.count ? edges : b->roots;
}

/* A grid that depends on scalars keeps its node, to be switched on and off. */
void gk_cuda_describe_node(const gkrt_instance *instance, const struct gkp_op *op, bool may_change,
                           struct gk_cuda_work *work)
{
    gk_cuda_describe_prepared(instance, op, work);
    if (work->empty && !(may_change && gk_launch_varies(instance->plan, op, GKP_GRID, 3))) {
        work->kind = GK_NOTHING;
        work->empty = false;
    }
}

static void describe_conservatively(const gkrt_instance *instance, const struct gkp_op *op,
                                    struct gk_cuda_work *work)
{
    gk_cuda_describe(instance, op, gk_op_arguments(instance, op), work);
    work->release = GKP_PLAIN;
    if ((work->kind == GK_MEMCPY || work->kind == GK_MEMSET) &&
        ((const struct gk_cuda_code *)instance->module->code)->move.kernel.function)
        gk_cuda_move_by_kernel(instance, op, work);
    if (work->empty)
        work->kind = GK_NOTHING;
    work->empty = false;
}

/* Adds the node for `count` ops that are launched together. */
static gkrt_status add_launch(struct builder *b, uint32_t index, uint32_t count)
{
    struct gk_cuda_build *build = b->build;
    const gkrt_instance *instance = build->instance;
    struct gk_cuda_executor *executor = instance->cuda;
    const struct gkp_op *op = &instance->plan->ops.at[b->partition->ops.first + index];
    struct source *source = &b->sources[index];
    struct gk_cuda_work work;
    CUgraphNode node;
    struct gkp_range ops = {b->partition->ops.first + index, count};
    bool is_plain = build->is_conservative && build->depth > 0;
    if (count > 1) {
        gk_cuda_describe_merged(instance, ops, is_plain, &work);
        work.kind = work.empty && !build->may_change ? GK_NOTHING : work.kind;
    } else if (is_plain)
        describe_conservatively(instance, op, &work);
    else
        gk_cuda_describe_node(instance, op, build->may_change, &work);
    if (op->tag == GKP_CHECK && build->is_captured)
        work.test.memory = executor->mailbox + offsetof(struct gk_mailbox, captured);
    bool opens_guard = b->guard && index + 1 == b->partition->ops.count;
    if (opens_guard)
        gk_cuda_describe_guard(instance, op, *b->guard, &work);
    uint32_t place = gk_place_of(instance, op);
    work.keeps_nodes = build->may_change;
    work.is_captured = build->is_captured;
    work.is_guarded = build->guard_depth > 0;
    *source = (struct source){NULL, work.release, place, index, GKP_NONE};
    struct gk_cuda_edges edges = find_edges(b, op, index);
    if (gk_has_bodies(op)) {
        GK_TRY(gk_cuda_add_conditional(build, op, b->graph, edges, &node, &source->end));
    } else {
        GK_TRY(GK_AT_PLACE(instance, place,
                           gk_cuda_add_node(&work, gk_cuda_context(instance, place)->native,
                                            b->graph, edges, &node)));
        source->end = node;
    }
    b->tails[op->stream] = index;
    build->has_priorities |=
        op->priority > 0 ||
        (op->launch != GKP_NONE && instance->plan->launches.at[op->launch].priority > 0);
    for (uint32_t i = 0; i < count; i++) {
        source[i].first = index;
        if (build->may_change)
            executor->nodes[ops.first + i] = (struct gk_cuda_node){
                node, work.empty && i == 0, build->depth > 0, opens_guard, .ops = ops};
    }
    if (build->may_change && opens_guard)
        executor->handles[op->control][0] = *b->guard;
    return GKRT_OK;
}

gkrt_status gk_cuda_add_ops(struct gk_cuda_build *build, const struct gk_partition *ops,
                            CUgraph graph, const CUgraphConditionalHandle *guard,
                            struct gk_cuda_edges *tail)
{
    const gkrt_plan *plan = build->instance->plan;
    struct builder b = {build, ops, graph, .roots = *tail, .guard = guard};
    GK_LOCAL_HEAP(heap);
    GK_TRY_NEW(&heap, b.tails, ops->streams);
    GK_TRY_NEW(&heap, b.sources, ops->ops.count);
    GK_TRY_NEW(&heap, b.kinds, ops->ops.count);
    GK_TRY_NEW(build->heap, b.from, ops->ops.count);
    memset(b.tails, 0xff, ops->streams * sizeof *b.tails);
    for (uint32_t i = 0, count; i < ops->ops.count; i += count) {
        count = gk_cuda_count_merged(build->instance, ops->ops.first + i, gk_end(ops->ops));
        GK_TRY(GK_EXPLAIN(add_launch(&b, i, count), "%s",
                          gk_op_label(plan, &plan->ops.at[ops->ops.first + i]).text));
    }
    *tail = (struct gk_cuda_edges){.from = b.from};
    for (uint32_t i = 0; i < ops->streams; i++)
        if (b.tails[i] != GKP_NONE)
            b.from[tail->count++] = b.sources[b.tails[i]].end;
    return GKRT_OK;
}
