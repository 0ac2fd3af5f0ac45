/* Lays the passes of a counted loop end to end in a graph, each with its own arguments. That saves
 * the decision, the feeder and the conditional node of every pass. Such a graph is never patched,
 * so it serves only while no scalar and no binding changes. */
#include "runtime/cuda/backend.h"
#include "runtime/instance/arguments.h"

/* The driver takes about 4 KiB of the device for each node, and a function makes several. */
enum { MOST_NODES = 1 << 14, NODES_OF_A_FUNCTION = 4 };

/* Without a graph, it only finds whether the op can be unrolled. */
struct unroller {
    struct gk_cuda_build *build;
    CUgraph graph;
    struct gk_cuda_edges *tail;
    int64_t room; /* negative once it cannot */
};

static gkrt_status unroll(struct unroller *u, const struct gkp_op *op);

static void refresh_indexed(gkrt_instance *instance, uint32_t block)
{
    const struct gk_op_list *indexed = &instance->blocks[block].indexed;
    for (uint32_t i = 0; i < indexed->count; i++)
        gk_refresh_op(instance, indexed->ops[i]);
}

static gkrt_status add_pass(struct unroller *u, uint32_t block)
{
    gkrt_instance *instance = u->build->instance;
    if (block == GKP_NONE)
        return GKRT_OK;
    struct gk_partition whole = {block, instance->plan->blocks.at[block].ops,
                                 .streams = instance->target->streams.count};
    refresh_indexed(instance, block);
    if (u->graph)
        return whole.ops.count ? gk_cuda_add_ops(u->build, &whole, u->graph, NULL, u->tail)
                               : GKRT_OK;
    u->room -= whole.ops.count == 0;
    GK_EACH_OP(op, instance->plan, whole.ops) {
        u->room -= gk_calls_function(instance->plan, op) ? NODES_OF_A_FUNCTION
                                                         : !(op->flags & GKP_OP_MERGED);
        if (gk_is_control(op->tag))
            GK_TRY(unroll(u, op));
    }
    return GKRT_OK;
}

/* A check that holds needs no node. The index is left at 0, as other graphs expect. */
static gkrt_status unroll(struct unroller *u, const struct gkp_op *op)
{
    gkrt_instance *instance = u->build->instance;
    const struct gkp_control *control = &instance->plan->controls.at[op->control];
    int64_t count = gk_count_of(instance, op);
    gkrt_status status = GKRT_OK;
    if (gk_test_of(instance->plan, op) || (op->tag == GKP_CHECK && count <= 0))
        u->room = -1;
    if (op->tag != GKP_LOOP)
        return op->tag == GKP_CHECK ? GKRT_OK
                                    : add_pass(u, count > 0 ? control->body : control->otherwise);
    for (int64_t pass = 0; status == GKRT_OK && pass < count && u->room >= 0; pass++) {
        if (control->variable != GKP_NONE)
            gk_set_index(instance, control, pass);
        status = add_pass(u, control->body);
    }
    if (control->variable != GKP_NONE)
        gk_set_index(instance, control, 0);
    refresh_indexed(instance, control->body);
    return status;
}

/* A loop reads the failure flag in its decision, so one that may follow a failure keeps that. */
bool gk_cuda_can_unroll(struct gk_cuda_build *build, uint32_t block, const struct gkp_op *op)
{
    const gkrt_instance *instance = build->instance;
    const struct gk_block_state *state = &instance->blocks[block];
    struct unroller u = {build, .room = MOST_NODES - build->unrolled_nodes};
    if (op->tag != GKP_LOOP || instance->plan->owners[block] != GKP_NONE || state->is_cancellable ||
        (uint32_t)(op - instance->plan->ops.at) > state->first_check ||
        gk_count_of(instance, op) > u.room || unroll(&u, op) != GKRT_OK || u.room < 0)
        return false;
    build->unrolled_nodes = MOST_NODES - u.room;
    return true;
}

gkrt_status gk_cuda_add_unrolled(struct gk_cuda_build *build, const struct gkp_op *op,
                                 CUgraph graph, struct gk_cuda_edges *tail)
{
    struct gk_cuda_executor *executor = build->instance->cuda;
    const CUgraphNode *before = tail->from;
    bool is_within = executor->is_unrolling;
    executor->is_unrolling = true;
    gkrt_status status = unroll(&(struct unroller){build, graph, tail, 0}, op);
    executor->is_unrolling = is_within;
    if (status != GKRT_OK || (tail->count == 1 && tail->from != before))
        return status;
    struct gk_cuda_work end;
    end.kind = GK_NOTHING;
    end.start.release = GKP_PLAIN;
    return gk_cuda_extend(build, &end, graph, tail);
}
