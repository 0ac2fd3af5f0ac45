/* Adds consecutive ops to a CUDA graph. A node's edges are its waits and the op before it on its
 * stream: just the order that the verifier proved. An edge between two prepared kernels is
 * programmatic; docs/internals/dependent-launch.md says why that keeps the order. */
#include <string.h>

#include "runtime/cuda/backend.h"
#include "runtime/plan/shapes.h"

struct builder {
    struct gk_cuda_build *build;
    const struct gk_partition *partition;
    CUgraph graph;
    struct gk_cuda_edges roots; /* what the ops that wait for nothing else follow */
    const CUgraphConditionalHandle *guard;
    uint32_t *tails; /* by stream: its last op, or GKP_NONE */
    struct source {
        CUgraphNode end;
        CUgraphEdgeData offer;
        uint32_t place;
        uint32_t first;       /* of its launch; only that op's source has the rest */
        uint32_t last_target; /* the latest op with an edge from it */
    } * sources;              /* by op, from the partition's first */
    CUgraphNode *from;        /* one op's edges */
    CUgraphEdgeData *offers;
};

CUgraphEdgeData gk_cuda_offer_of(const struct gk_cuda_work *work)
{
    if (work->start.release == GKP_PLAIN)
        return (CUgraphEdgeData){0};
    return (CUgraphEdgeData){.from_port = work->start.release == GKP_RELEASE_STARTED
                                              ? CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER
                                              : CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                             .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
}

struct gk_cuda_edges gk_cuda_accept(struct gk_cuda_build *build, struct gk_cuda_edges edges,
                                    const struct gk_cuda_work *work)
{
    for (size_t i = 0; edges.offers && work->start.release != GKP_PLAIN && i < edges.count; i++)
        if (edges.offers[i].type) {
            edges.kinds = edges.offers;
            build->programmatic_edges++;
        }
    return edges;
}

gkrt_status gk_cuda_extend(struct gk_cuda_build *build, const struct gk_cuda_work *work,
                           CUgraph graph, struct gk_cuda_edges *tail)
{
    struct {
        CUgraphNode node;
        CUgraphEdgeData offer;
    } * made;
    GK_TRY_NEW(build->heap, made, 1);
    GK_TRY(gk_cuda_add_node(work, build->instance->module->context.native, graph,
                            gk_cuda_accept(build, *tail, work), &made->node));
    made->offer = gk_cuda_offer_of(work);
    *tail = (struct gk_cuda_edges){&made->node, 1, .offers = &made->offer};
    return GKRT_OK;
}

/* Only an edge within one place is programmatic. */
static void add_source(const struct builder *b, const struct source *source, uint32_t place,
                       struct gk_cuda_edges *edges)
{
    b->offers[edges->count] = source->place == place ? source->offer : (CUgraphEdgeData){0};
    b->from[edges->count++] = source->end;
}

static void add_edge(struct builder *b, uint32_t from, uint32_t to, struct gk_cuda_edges *edges)
{
    struct source *source = from == GKP_NONE ? NULL : &b->sources[b->sources[from].first];
    if (!source || source->last_target == to)
        return;
    source->last_target = to;
    add_source(b, source, b->sources[to].place, edges);
}

static struct gk_cuda_edges find_edges(struct builder *b, const struct gkp_op *op, uint32_t index)
{
    struct gk_cuda_edges edges = {b->from, .offers = b->offers};
    add_edge(b, b->tails[op->stream], index, &edges);
    for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++)
        add_edge(b, gk_awaited_in(b->build->instance->plan, b->partition, w), index, &edges);
    if (edges.count > 0)
        return edges;
    edges = b->roots;
    edges.offers = b->sources[index].place == 0 ? edges.offers : NULL;
    return edges;
}

static void prepare_move(const gkrt_instance *instance, const struct gkp_op *op,
                         struct gk_cuda_work *work)
{
    const struct gk_cuda_code *code = instance->module->code;
    gk_cuda_move_by_kernel(instance, op, work);
    work->function = code->prepared_move.function;
    work->start.release =
        work->launch.grid[0] <= (uint32_t)code->processors ? GKP_RELEASE_WAITED : GKP_RELEASE_EXIT;
    work->own_arguments[4] = &work->start;
}

/* A grid that depends on scalars keeps its node, to be switched on and off. */
void gk_cuda_describe_node(const gkrt_instance *instance, const struct gk_cuda_node *node,
                           bool may_change, struct gk_cuda_work *work)
{
    const struct gkp_op *op = &instance->plan->ops.at[node->ops.first];
    if (node->ops.count > 1) {
        gk_cuda_describe_merged(instance, node->ops, true, false, node->gate, work);
        work->kind = work->empty && !may_change ? GK_NOTHING : work->kind;
        return;
    }
    gk_cuda_describe_prepared(instance, op, work);
    gk_cuda_describe_fed(instance, false, work);
    if (work->empty && !(may_change && (gk_is_varying_move(instance->plan, op) ||
                                        gk_launch_varies(instance->plan, op, GKP_GRID, 3)))) {
        work->kind = GK_NOTHING;
        work->empty = false;
    }
    work->start.gate = gk_has_bodies(op) ? 0 : node->gate;
    if (!node->waits || work->kind == GK_NOTHING)
        return;
    if (gk_has_bodies(op))
        gk_cuda_prepare_decision(instance, node->gate, work);
    else
        prepare_move(instance, op, work);
}

static void describe_conservatively(const gkrt_instance *instance, struct gkp_range ops,
                                    struct gk_cuda_work *work)
{
    const struct gkp_op *op = &instance->plan->ops.at[ops.first];
    if (ops.count > 1) {
        gk_cuda_describe_merged(instance, ops, true, true, 0, work);
    } else {
        gk_cuda_describe(instance, op, gk_op_arguments(instance, op), work);
        gk_cuda_describe_fed(instance, true, work);
    }
    if ((work->kind == GK_MEMCPY || work->kind == GK_MEMSET) &&
        ((const struct gk_cuda_code *)instance->module->code)->move.kernel.function)
        gk_cuda_move_by_kernel(instance, op, work);
    if (work->empty)
        work->kind = GK_NOTHING;
    work->empty = false;
}

/* In a body, a small copy or fill costs less as a dependent launch than as a node of its kind. */
static bool may_wait(const struct builder *b, const struct gkp_op *op)
{
    const gkrt_instance *instance = b->build->instance;
    const struct gk_cuda_code *code = instance->module->code;
    if (b->build->is_conservative || !code->prepared_move.function)
        return false;
    return gk_has_bodies(op) || ((op->tag == GKP_COPY || op->tag == GKP_FILL) &&
                                 instance->plan->owners[b->partition->block] != GKP_NONE &&
                                 (b->build->gate || gk_cuda_is_short(instance, op)));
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
    struct gk_cuda_node node = {.gate = build->gate,
                                .copies = build->copy + 1,
                                .is_in_body = build->depth > 0,
                                .waits = may_wait(b, op),
                                .opens_guard = b->guard && index + 1 == b->partition->ops.count,
                                .ops = {b->partition->ops.first + index, count}};
    if (build->is_conservative && node.is_in_body)
        describe_conservatively(instance, node.ops, &work);
    else
        gk_cuda_describe_node(instance, &node, build->may_change, &work);
    if (op->tag == GKP_CHECK && build->is_captured)
        work.test.memory = executor->mailbox + offsetof(struct gk_mailbox, captured);
    if (node.opens_guard)
        gk_cuda_describe_guard(instance, op, *b->guard, &work);
    uint32_t place = gk_place_of(instance, op);
    work.keeps_nodes = build->may_change;
    work.is_captured = build->is_captured;
    work.is_guarded = build->guard_depth > 0;
    *source = (struct source){NULL, gk_cuda_offer_of(&work), place, index, GKP_NONE};
    struct gk_cuda_edges edges = find_edges(b, op, index);
    bool unrolls = executor->is_unrolling
                       ? gk_is_control(op->tag)
                       : build->unrolls && gk_cuda_can_unroll(build, b->partition->block, op);
    if (unrolls || gk_has_bodies(op)) {
        GK_TRY(unrolls ? gk_cuda_add_unrolled(build, op, b->graph, &edges)
                       : gk_cuda_add_conditional(build, &work, b->graph, &node.node, &edges));
        source->end = *edges.from;
        source->offer = edges.offers ? *edges.offers : (CUgraphEdgeData){0};
    } else {
        GK_TRY(
            GK_AT_PLACE(instance, place,
                        gk_cuda_add_node(&work, gk_cuda_context(instance, place)->native, b->graph,
                                         gk_cuda_accept(build, edges, &work), &node.node)));
        source->end = node.node;
    }
    b->tails[op->stream] = index;
    build->has_priorities |=
        op->priority > 0 ||
        (op->launch != GKP_NONE && instance->plan->launches.at[op->launch].priority > 0);
    for (uint32_t i = 0; i < count; i++) {
        source[i].first = index;
        const struct gkp_feed *feed = gk_cuda_feed_of(instance, op + i);
        node.is_disabled = work.empty && i == 0;
        node.is_prepared = work.start.release != GKP_PLAIN;
        node.blocks = feed ? gk_cuda_fed_blocks(instance, feed) : 0;
        if (!build->may_change)
            continue;
        executor->nodes[build->copy * instance->plan->ops.count + node.ops.first + i] = node;
        executor->nodes[node.ops.first + i].copies = node.copies;
    }
    if (build->may_change && b->guard && node.opens_guard)
        executor->conditions[op->control].handles[0] = *b->guard;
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
    GK_TRY_NEW(build->heap, b.offers, ops->ops.count);
    GK_TRY_NEW(build->heap, b.from, ops->ops.count);
    memset(b.tails, 0xff, ops->streams * sizeof *b.tails);
    for (uint32_t i = 0, count; i < ops->ops.count; i += count) {
        count = gk_cuda_count_merged(build->instance, ops->ops.first + i, gk_end(ops->ops));
        GK_TRY(GK_EXPLAIN(add_launch(&b, i, count), "%s",
                          gk_op_label(plan, &plan->ops.at[ops->ops.first + i]).text));
    }
    *tail = (struct gk_cuda_edges){b.from, .offers = b.offers};
    for (uint32_t i = 0; i < ops->streams; i++)
        if (b.tails[i] != GKP_NONE)
            add_source(&b, &b.sources[b.tails[i]], 0, tail);
    return GKRT_OK;
}
