/* Replay as one explicit CUDA graph for each entry. A node's edges are its waits and the op
 * before it on its stream: just the order that the verifier proved. */
#include <stdlib.h>

#include "runtime/cuda/backend.h"

struct edges {
    CUgraphNode *from;
    size_t count;
};

static void add_edge(struct edges *edges, CUgraphNode node)
{
    for (size_t i = 0; i < edges->count; i++)
        if (edges->from[i] == node)
            return;
    edges->from[edges->count++] = node;
}

static gkrt_status add_node(const gkrt_instance *instance, CUgraph graph, struct edges edges,
                            const struct gk_cuda_work *work, CUgraphNode *node)
{
    CUcontext context = ((const struct gk_cuda_code *)instance->residence->code)->context;
    const CUgraphNode *from = edges.count ? edges.from : NULL;
    if (work->kind == GK_NOTHING)
        return GK_CU(cuGraphAddEmptyNode, node, graph, from, edges.count);
    if (work->kind == GK_LAUNCH)
        return GK_CU(cuGraphAddKernelNode, node, graph, from, edges.count, &work->launch);
    if (work->kind == GK_MEMSET)
        return GK_CU(cuGraphAddMemsetNode, node, graph, from, edges.count, &work->fill, context);
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = work->from,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = work->to,
                          .WidthInBytes = work->bytes,
                          .Height = 1,
                          .Depth = 1};
    return GK_CU(cuGraphAddMemcpyNode, node, graph, from, edges.count, &copy, context);
}

/* `tails` has room for each stream's last node, and `edges` for any op's edges. */
static gkrt_status add_nodes(gkrt_instance *instance, uint32_t block, CUgraphNode *tails,
                             struct edges edges)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_cuda_player *player = instance->player;
    struct gkp_range ops = plan->blocks.at[block].ops;
    CUgraphNode *nodes = player->nodes + ops.first;
    const struct gk_varying *varying = &instance->varying[block];
    for (uint32_t i = 0, next_varying = 0; i < ops.count; i++) {
        const struct gkp_op *op = &plan->ops.at[ops.first + i];
        edges.count = 0;
        if (tails[op->stream])
            add_edge(&edges, tails[op->stream]);
        for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++)
            add_edge(&edges, nodes[plan->waits.at[w].op]);
        struct gk_cuda_work work;
        gk_cuda_describe(instance, op, gk_op_arguments(instance, op), &work);
        /* A grid that depends on scalars keeps its node, to be switched on and off. */
        bool varies = next_varying < varying->count && varying->ops[next_varying] == i;
        next_varying += varies;
        if (work.empty && !varies)
            work.kind = GK_NOTHING;
        gkrt_status status =
            add_node(instance, player->graphs[block].graph, edges, &work, &nodes[i]);
        if (status != GKRT_OK) {
            gk_add_context("%s", gk_op_label(plan, op).text);
            return status;
        }
        tails[op->stream] = nodes[i];
    }
    return GKRT_OK;
}

static gkrt_status build_graph(gkrt_instance *instance, uint32_t block)
{
    struct gk_cuda_player *player = instance->player;
    struct gk_cuda_graph *graph = &player->graphs[block];
    GK_TRY_CU(cuGraphCreate, &graph->graph, 0);
    size_t streams = instance->target->streams.count;
    CUgraphNode *room =
        calloc(streams + instance->plan->blocks.at[block].ops.count, sizeof(CUgraphNode));
    if (!room)
        return GK_OUT_OF_MEMORY();
    gkrt_status status = add_nodes(instance, block, room, (struct edges){room + streams, 0});
    free(room);
    GK_TRY(status);
    GK_TRY_CU(cuGraphInstantiateWithFlags, &graph->executable, graph->graph, 0);
    return GK_CU(cuGraphUpload, graph->executable, player->streams[0]);
}

gkrt_status gk_cuda_build_graphs(gkrt_instance *instance)
{
    struct gk_cuda_player *player = instance->player;
    player->graphs = calloc(instance->plan->blocks.count, sizeof *player->graphs);
    player->nodes = calloc(instance->plan->ops.count + 1, sizeof(CUgraphNode));
    if (!player->graphs || !player->nodes)
        return GK_OUT_OF_MEMORY();
    for (uint32_t i = instance->target->blocks.first; i < gk_end(instance->target->blocks); i++)
        GK_TRY(build_graph(instance, i));
    return GK_CU(cuStreamSynchronize, player->streams[0]);
}

void gk_cuda_destroy_graphs(gkrt_instance *instance)
{
    struct gk_cuda_player *player = instance->player;
    for (size_t i = 0; player->graphs && i < instance->plan->blocks.count; i++) {
        if (player->graphs[i].executable)
            gk_cu.cuGraphExecDestroy(player->graphs[i].executable);
        if (player->graphs[i].graph)
            gk_cu.cuGraphDestroy(player->graphs[i].graph);
    }
    free(player->graphs);
    free(player->nodes);
}

static gkrt_status patch_node(gkrt_instance *instance, CUgraphExec executable, uint32_t index)
{
    const struct gkp_op *op = &instance->plan->ops.at[index];
    CUgraphNode node = ((struct gk_cuda_player *)instance->player)->nodes[index];
    struct gk_cuda_work work;
    gk_cuda_describe(instance, op, gk_op_arguments(instance, op), &work);
    if (work.kind != GK_LAUNCH)
        return GKRT_OK;
    gkrt_status status = GK_CU(cuGraphExecKernelNodeSetParams, executable, node, &work.launch);
    if (status == GKRT_OK)
        status = GK_CU(cuGraphNodeSetEnabled, executable, node, !work.empty);
    if (status != GKRT_OK)
        gk_add_context("%s", gk_op_label(instance->plan, op).text);
    return status;
}

gkrt_status gk_cuda_launch_graph(gkrt_instance *instance, uint32_t block)
{
    struct gk_cuda_player *player = instance->player;
    struct gk_cuda_graph *graph = &player->graphs[block];
    const struct gk_varying *varying = &instance->varying[block];
    uint32_t first = instance->plan->blocks.at[block].ops.first;
    for (uint32_t i = 0; graph->epoch != varying->epoch && i < varying->count; i++)
        GK_TRY(patch_node(instance, graph->executable, first + varying->ops[i]));
    graph->epoch = varying->epoch;
    return GK_CU(cuGraphLaunch, graph->executable, player->streams[0]);
}
