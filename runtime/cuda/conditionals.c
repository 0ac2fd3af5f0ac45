/* Adds loops and branches to a CUDA graph.
 *
 * A kernel decides before a conditional node, and for a loop again at the end of its body. A branch
 * with two bodies is two IF nodes, since not every driver has IF/ELSE.
 *
 * Such a node costs as much as several launches, on each pass. So a short body is launched whether
 * or not it is to run, behind a *gate*: a word that the decision writes, and that its kernels read
 * after their wait. A short side of a branch then needs no node, and a short loop is unrolled. */
#include <string.h>
#include <sys/param.h>

#include "runtime/cuda/backend.h"
#include "runtime/plan/feeds.h"
#include "runtime/plan/shapes.h"

/* What it costs to skip a body is counted in blocks, of which this many take as long as a launch.
 */
enum { LAUNCH = 1500, NEVER = 1 << 30 };
/* Beyond these, reading the gates or skipping the launches costs more than a node would. */
enum { MOST_FOR_A_SIDE = 6 * LAUNCH, MOST_FOR_A_PASS = 12 * LAUNCH, MOST_FOR_A_LOOP = 16 * LAUNCH };

static uint64_t cost_of_skipping(const gkrt_instance *instance, uint32_t block);

static bool is_gated(const gkrt_instance *instance, const struct gkp_op *op, int side)
{
    return op->tag == GKP_BRANCH &&
           cost_of_skipping(instance, gk_body_of(instance->plan, op, side)) <= MOST_FOR_A_SIDE;
}

static uint64_t cost_of_sides(const gkrt_instance *instance, const struct gkp_op *op)
{
    uint64_t all = 0;
    for (int side = 0; side < 2; side++) {
        uint64_t own = gk_has_ops(instance->plan, op, side)
                           ? cost_of_skipping(instance, gk_body_of(instance->plan, op, side))
                           : 0;
        all += own <= MOST_FOR_A_SIDE ? own : NEVER;
    }
    return all;
}

/* A kernel that takes its grid from a tensor reads that before its gate. A variable may be a
 * __constant__, whose writer must end before its readers start. */
static uint64_t count_blocks(const gkrt_instance *instance, const struct gkp_op *op, bool is_merged)
{
    const gkrt_plan *plan = instance->plan;
    if (gk_place_of(instance, op) != 0 ||
        gk_stream_of(plan, instance->target, op)->stream_class != GKP_COMPUTE_STREAM)
        return NEVER;
    if (op->tag == GKP_COPY || op->tag == GKP_FILL) {
        struct gk_move move;
        uint32_t to = gk_argument_access(plan, op, 0)->buffer;
        gk_describe_op_move(plan, op, NULL, &move);
        return move.elements && !gk_is_varying_move(plan, op) &&
                       !gk_is_global(plan, &plan->buffers.at[to])
                   ? GK_DIVIDE_UP(move.elements, GK_MOVE_THREADS)
                   : NEVER;
    }
    if (op->launch == GKP_NONE || (!is_merged && gk_cuda_release_of(instance, op) == GKP_PLAIN))
        return NEVER;
    GK_EACH_PASSING(p, plan, op->kernel)
        if (p->kind == GKP_PASS_GRID)
            return NEVER;
    const struct gkp_feed *feed = gk_cuda_feed_of(instance, op);
    struct gk_cuda_fed fed;
    if (feed)
        gk_cuda_list_fed(instance, feed, &fed);
    const gkrt_launch *l = feed ? &fed.launch : &instance->launches[op->launch];
    return gk_is_empty(l) ? NEVER : (uint64_t)l->grid[0] * l->grid[1] * l->grid[2];
}

bool gk_cuda_is_short(const gkrt_instance *instance, const struct gkp_op *op)
{
    return count_blocks(instance, op, false) <= LAUNCH;
}

/* At least NEVER, unless all of the block can be behind a gate. */
static uint64_t cost_of_skipping(const gkrt_instance *instance, uint32_t block)
{
    const gkrt_plan *plan = instance->plan;
    const struct gk_cuda_merge *merges = instance->cuda->merges;
    const struct gk_cuda_code *code = instance->module->code;
    const struct gkp_feeder *feeder = gk_feeder_of(plan, block);
    uint64_t cost = !feeder ? 0 : code->prepared[feeder->kernel].function ? LAUNCH : NEVER;
    GK_EACH_OP(op, plan, plan->blocks.at[block].ops) {
        const struct gk_cuda_merge *merge = merges ? &merges[op - plan->ops.at] : NULL;
        bool is_merged = merge && merge->planned;
        if (cost > MOST_FOR_A_PASS || (is_merged && merge->release == GKP_PLAIN))
            return NEVER;
        cost += is_merged && (op->flags & GKP_OP_MERGED) ? 0 : LAUNCH;
        cost += op->tag == GKP_BRANCH ? cost_of_sides(instance, op)
                                      : MIN(count_blocks(instance, op, is_merged), NEVER);
    }
    return cost;
}

/* The driver wants every unused byte to be zero. */
gkrt_status gk_cuda_add_conditional_node(bool repeats, CUgraphConditionalHandle handle,
                                         CUcontext context, CUgraph graph,
                                         struct gk_cuda_edges edges, CUgraphNode *node,
                                         CUgraph *body)
{
    CUgraphNodeParams general;
    memset(&general, 0, sizeof general);
    general.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    general.conditional.handle = handle;
    general.conditional.type = repeats ? CU_GRAPH_COND_TYPE_WHILE : CU_GRAPH_COND_TYPE_IF;
    general.conditional.size = 1;
    general.conditional.ctx = context;
    GK_TRY_CU(cuGraphAddNode, node, graph, edges.from, NULL, edges.count, &general);
    *body = general.conditional.phGraph_out[0];
    return GKRT_OK;
}

/* The state of adding one loop or branch. */
struct adder {
    struct gk_cuda_build *build;
    const struct gkp_op *op;
    struct gk_cuda_work *decision;
    bool waits; /* the decision is a dependent launch */
};

static CUdeviceptr gate_of(const struct adder *a, int side)
{
    return a->decision->test.memory + offsetof(struct gk_cuda_cell, gates) +
           (size_t)side * sizeof(uint32_t);
}

static gkrt_status add_side(const struct adder *a, int side, CUdeviceptr gate, CUgraph graph,
                            struct gk_cuda_edges *tail)
{
    struct gk_cuda_build *build = a->build;
    CUdeviceptr outer = build->gate;
    build->gate = gate;
    gkrt_status status =
        gk_cuda_add_body(build, gk_body_of(build->instance->plan, a->op, side), graph, tail);
    build->gate = outer;
    return status;
}

/* Only the last copy's decision sets the loop's handle. */
static gkrt_status add_passes(const struct adder *a, CUgraph body)
{
    struct gk_cuda_build *build = a->build;
    const gkrt_instance *instance = build->instance;
    struct gk_cuda_work *decision = a->decision;
    struct gk_cuda_edges tail = {0};
    uint64_t cost = a->waits
                        ? LAUNCH + cost_of_skipping(instance, gk_body_of(instance->plan, a->op, 0))
                        : NEVER;
    int64_t copies =
        cost > MOST_FOR_A_PASS ? 1 : MIN(1 + MOST_FOR_A_LOOP / (int64_t)cost, GK_MOST_COPIES);
    copies = MAX(MIN(copies, decision->test.count), 1);
    decision->test.words = 0;
    for (uint8_t copy = 0; copy < (uint8_t)copies; copy++) {
        CUdeviceptr gate = copy ? gate_of(a, 0) : 0;
        build->copy = copy;
        GK_TRY(add_side(a, 0, gate, body, &tail));
        decision->test.flags &= ~(uint32_t)GK_TEST_SETS_BODY;
        decision->test.flags |= GK_TEST_AGAIN | (copy + 1 == copies ? GK_TEST_SETS_BODY : 0);
        if (a->waits)
            gk_cuda_prepare_decision(instance, gate, decision);
        GK_TRY(gk_cuda_extend(build, decision, body, &tail));
    }
    build->copy = 0;
    return GKRT_OK;
}

static gkrt_status add_node_for(const struct adder *a, int side, CUgraph graph,
                                struct gk_cuda_edges *tail)
{
    bool repeats = a->op->tag == GKP_LOOP;
    CUgraphNode *node;
    CUgraph body;
    GK_TRY_NEW(a->build->heap, node, 1);
    GK_TRY(gk_cuda_add_conditional_node(repeats, a->decision->test.handles[side],
                                        a->build->instance->module->context.native, graph, *tail,
                                        node, &body));
    *tail = (struct gk_cuda_edges){node, .count = 1};
    return repeats ? add_passes(a, body) : add_side(a, side, 0, body, &(struct gk_cuda_edges){0});
}

gkrt_status gk_cuda_add_conditional(struct gk_cuda_build *build, struct gk_cuda_work *decision,
                                    CUgraph graph, CUgraphNode *decider, struct gk_cuda_edges *tail)
{
    static const uint32_t flags[2] = {GK_TEST_SETS_BODY, GK_TEST_SETS_OTHERWISE};
    const gkrt_instance *instance = build->instance;
    const struct gkp_op *op = decision->op;
    struct adder a = {build, op, decision, decision->start.release != GKP_PLAIN};
    struct gk_cuda_condition condition = {{0}, 0};
    build->has_bodies = true;
    for (int side = 0; side < 2; side++) {
        if (!gk_has_ops(instance->plan, op, side) || (a.waits && is_gated(instance, op, side)))
            continue;
        GK_TRY_CU(cuGraphConditionalHandleCreate, &condition.handles[side], graph,
                  instance->module->context.native, 0, 0);
        condition.sets |= flags[side];
    }
    if (build->may_change)
        instance->cuda->conditions[op->control] = condition;
    memcpy(decision->test.handles, condition.handles, sizeof condition.handles);
    decision->test.flags = (decision->test.flags & GK_TEST_NEGATED) | condition.sets;
    if (a.waits)
        gk_cuda_prepare_decision(instance, build->gate, decision);
    GK_TRY(gk_cuda_extend(build, decision, graph, tail));
    *decider = *tail->from;
    for (int side = 0; side < 2; side++)
        if (condition.sets & flags[side])
            GK_TRY(add_node_for(&a, side, graph, tail));
        else if (gk_has_ops(instance->plan, op, side))
            GK_TRY(add_side(&a, side, gate_of(&a, side), graph, tail));
    if (tail->count == 1)
        return GKRT_OK;
    decision->kind = GK_NOTHING;
    decision->start.release = GKP_PLAIN;
    return gk_cuda_extend(build, decision, graph, tail);
}
