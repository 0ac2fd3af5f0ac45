/* Replay as one explicit CUDA graph for each partition, or as part of the graph that the caller is
 * capturing. */
#include <sys/param.h>

#include "runtime/cuda/backend.h"

static gkrt_status disable_empty_nodes(const gkrt_instance *instance, CUgraphExec executable,
                                       struct gkp_range ops)
{
    const gkrt_plan *plan = instance->plan;
    const struct gk_cuda_executor *executor = instance->cuda;
    for (uint32_t i = ops.first; i < gk_end(ops); i++) {
        if (executor->nodes[i].is_disabled)
            GK_TRY_CU(cuGraphNodeSetEnabled, executable, executor->nodes[i].node, 0);
        for (int side = 0; side < 2; side++) {
            uint32_t body = gk_body_of(plan, &plan->ops.at[i], side);
            if (body != GKP_NONE)
                GK_TRY(disable_empty_nodes(instance, executable, plan->blocks.at[body].ops));
        }
    }
    return GKRT_OK;
}

static gkrt_status instantiate(struct gk_cuda_build *build, const struct gk_partition *partition,
                               struct gk_cuda_graph *graph)
{
    gkrt_instance *instance = build->instance;
    GK_TRY_CU(cuGraphCreate, &graph->graph, 0);
    GK_TRY(gk_cuda_add_partition(build, partition, graph->graph, &(struct gk_cuda_edges){0}));
    graph->is_conservative = build->is_conservative;
    graph->op_count = partition->ops.count;
    graph->programmatic_edges = build->programmatic_edges;
    instance->programmatic_edges += build->programmatic_edges;
    instance->built_graphs++;
    GK_TRY_CU(cuGraphInstantiateWithFlags, &graph->executable, graph->graph,
              build->has_priorities ? CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY : 0);
    return build->may_change ? disable_empty_nodes(instance, graph->executable, partition->ops)
                             : GKRT_OK;
}

static void destroy_retired(struct gk_cuda_executor *executor)
{
    while (executor->retired_count > 0)
        gk_cu.cuGraphExecDestroy(executor->retired[--executor->retired_count]);
    executor->retired_weight = 0;
}

/* Destroying an executable graph may wait for the whole device, even if that graph is idle. An
 * enqueue should not, so replaced graphs are kept until they add up or the instance goes. */
static void retire(struct gk_cuda_executor *executor, const struct gk_cuda_graph *graph)
{
    executor->retired_weight +=
        MIN(graph->op_count + GK_LEAST_GRAPH_WEIGHT, GK_MOST_RETIRED_WEIGHT / 4);
    if (executor->retired_weight <= GK_MOST_RETIRED_WEIGHT) {
        executor->retired[executor->retired_count++] = graph->executable;
    } else {
        gk_cu.cuGraphExecDestroy(graph->executable);
        destroy_retired(executor);
    }
}

static void discard(gkrt_instance *instance, struct gk_cuda_graph *graph)
{
    instance->programmatic_edges -= graph->programmatic_edges;
    if (graph->executable)
        retire(instance->cuda, graph);
    if (graph->graph)
        gk_cu.cuGraphDestroy(graph->graph);
    *graph = (struct gk_cuda_graph){0};
}

static struct gk_cuda_graph *graph_of(const gkrt_instance *instance, uint32_t op)
{
    return &instance->cuda->graphs[instance->partition_of[op]];
}

void gk_cuda_discard_graph(gkrt_instance *instance, const struct gk_partition *partition)
{
    discard(instance, graph_of(instance, partition->ops.first));
}

static void discard_all(gkrt_instance *instance)
{
    struct gk_cuda_executor *executor = instance->cuda;
    for (size_t i = 0; executor->graphs && i < instance->partition_count; i++)
        discard(instance, &executor->graphs[i]);
}

/* Without guards, the host waits for each check before it issues what follows. */
static gkrt_status give_up_guards(gkrt_instance *instance)
{
    struct gk_cuda_graph *graphs;
    GK_TRY_NEW(&instance->heap, graphs, instance->plan->ops.count);
    discard_all(instance);
    instance->cuda->graphs = graphs;
    instance->has_guards = false;
    gk_repartition(instance);
    return GKRT_OK;
}

/* A driver may refuse in a body what it accepts elsewhere, so a second try is conservative. If that
 * fails because of guards, they are given up: the block is repartitioned, and has no graphs yet. */
static gkrt_status build_graph(gkrt_instance *instance, const struct gk_partition *partition,
                               bool *is_repartitioned)
{
    struct gk_cuda_graph *graph = graph_of(instance, partition->ops.first);
    struct gk_message earlier = gk_keep_error();
    for (bool is_conservative = false;; is_conservative = true) {
        GK_LOCAL_HEAP(heap);
        struct gk_cuda_build build = {instance, &heap, .may_change = true,
                                      .is_conservative = is_conservative};
        gkrt_status status = instantiate(&build, partition, graph);
        if (status != GKRT_OK)
            discard(instance, graph);
        *is_repartitioned = status == GKRT_DEVICE_ERROR && is_conservative && build.has_guards;
        if (status != GKRT_DEVICE_ERROR ||
            (is_conservative ? !build.has_guards : !build.has_bodies))
            return status;
        gk_restore_error(&earlier);
        if (*is_repartitioned)
            return give_up_guards(instance);
    }
}

static gkrt_status build_all(gkrt_instance *instance)
{
    const struct gk_cuda_executor *executor = instance->cuda;
    for (uint32_t i = 0; i < instance->partition_count; i++) {
        const struct gk_partition *partition = &instance->partitions[i];
        uint32_t entry = instance->blocks[partition->block].entry;
        bool is_repartitioned;
        /* A partition that lacks a binding or valid scalars is built by its first run. */
        if (partition->is_host_driven || gk_check_bound(instance, entry) != GKRT_OK)
            continue;
        gkrt_status fit = gk_check_settings(instance, entry);
        /* A function is never given values that a run would refuse, and only a run reports it. */
        if (fit != GKRT_OK &&
            (instance->functions || partition->has_checks || gk_follows_check(instance, partition)))
            continue;
        gkrt_status status = build_graph(instance, partition, &is_repartitioned);
        if (status == GKRT_RUN_FAILED || (fit == GKRT_BAD_ARGUMENT && status != GKRT_OK))
            continue;
        GK_TRY(status);
        if (is_repartitioned)
            return build_all(instance);
        GK_TRY_CU(cuGraphUpload, executor->graphs[i].executable, instance->stream->native);
    }
    return GKRT_OK;
}

gkrt_status gk_cuda_build_graphs(gkrt_instance *instance)
{
    GK_TRY_NEW(&instance->heap, instance->cuda->graphs, instance->partition_count);
    const struct gk_cuda_code *code = instance->module->code;
    size_t copies = code->prepared_move.function ? GK_MOST_COPIES : 1;
    GK_TRY_NEW(&instance->heap, instance->cuda->nodes, copies * instance->plan->ops.count);
    return build_all(instance);
}

void gk_cuda_destroy_graphs(gkrt_instance *instance)
{
    discard_all(instance);
    destroy_retired(instance->cuda);
}

static bool patch_node(gkrt_instance *instance, const struct gk_cuda_graph *graph,
                       struct gk_cuda_node *node)
{
    const struct gkp_op *op = &instance->plan->ops.at[node->ops.first];
    struct gk_cuda_work work;
    gk_cuda_describe_node(instance, node, true, &work);
    if (node->opens_guard)
        gk_cuda_describe_guard(instance, op, instance->cuda->conditions[op->control].handles[0],
                               &work);
    uint32_t place = gk_place_of(instance, op);
    if (GK_AT_PLACE(instance, place,
                    gk_cuda_update_node(&work, gk_cuda_context(instance, place)->native,
                                        graph->executable, node->node)
                        ? GKRT_DEVICE_ERROR
                        : GKRT_OK) != GKRT_OK)
        return false;
    if (node->is_disabled == work.empty)
        return true;
    node->is_disabled = work.empty;
    return gk_cu.cuGraphNodeSetEnabled(graph->executable, node->node, !work.empty) == CUDA_SUCCESS;
}

static bool patch_copies(gkrt_instance *instance, const struct gk_cuda_graph *graph, uint32_t op)
{
    struct gk_cuda_executor *executor = instance->cuda;
    struct gk_cuda_node *node = &executor->nodes[executor->nodes[op].ops.first];
    bool is_patched = !(graph->is_conservative && node->is_in_body);
    for (size_t i = 0; is_patched && node->patch != executor->patches && i < node->copies; i++)
        is_patched = patch_node(instance, graph, node + i * instance->plan->ops.count);
    node->patch = executor->patches;
    return is_patched;
}

/* The driver refuses some changes, such as a copy from another kind of memory. The graph is then
 * built again by the launch that follows. */
void gk_cuda_patch_graphs(gkrt_instance *instance, struct gk_op_list changed)
{
    instance->cuda->patches++;
    for (uint32_t i = 0; instance->replay == GKRT_REPLAY_GRAPH && i < changed.count; i++) {
        struct gk_cuda_graph *graph = graph_of(instance, changed.ops[i]);
        if (graph->executable && !patch_copies(instance, graph, changed.ops[i]))
            discard(instance, graph);
    }
}

gkrt_status gk_cuda_launch_graph(const struct gk_run *run, const struct gk_partition *partition)
{
    gkrt_instance *instance = run->instance;
    const struct gk_cuda_graph *graph = graph_of(instance, partition->ops.first);
    struct gk_partition was = *partition;
    bool is_repartitioned = false;
    if (!graph->executable)
        GK_TRY(build_graph(instance, partition, &is_repartitioned));
    if (is_repartitioned) {
        /* The caller takes the turns at the old partition's edges. */
        struct gk_run within = *run;
        within.job = NULL;
        return gk_execute_ops(&within, was.block, was.ops);
    }
    gk_cuda_count_host_calls(instance, partition->ops);
    GK_TRY_CU(cuGraphLaunch, graph->executable, run->stream);
    return gk_cuda_drive_host_ops(instance, partition->ops);
}

gkrt_status gk_cuda_launch_once(const struct gk_run *run, const struct gk_partition *partition)
{
    GK_LOCAL_HEAP(heap);
    struct gk_cuda_build build = {run->instance, &heap, .is_conservative = true};
    struct gk_cuda_graph graph = {0};
    gkrt_status status = instantiate(&build, partition, &graph);
    if (status == GKRT_OK)
        status = GK_CU(cuGraphLaunch, graph.executable, run->stream);
    discard(run->instance, &graph);
    return status;
}

/* The first version of the query refuses edges with data. That data only weakens an edge, so
 * plain edges from the same nodes are always right. */
static gkrt_status find_tail(CUstream stream, CUgraph *graph, struct gk_cuda_edges *tail)
{
    CUstreamCaptureStatus state;
    const CUgraphEdgeData *ignored;
    CUresult result =
        gk_cu.cuStreamGetCaptureInfo_12030
            ? gk_cu.cuStreamGetCaptureInfo_12030(stream, &state, NULL, graph, &tail->from, &ignored,
                                                 &tail->count)
            : gk_cu.cuStreamGetCaptureInfo(stream, &state, NULL, graph, &tail->from, &tail->count);
    GK_TRY(gk_cuda_status(result, "cuStreamGetCaptureInfo"));
    return state == CU_STREAM_CAPTURE_STATUS_ACTIVE
               ? GKRT_OK
               : GK_FAIL(GKRT_DEVICE_ERROR, "the stream's capture has failed already");
}

/* A graph cannot be launched into a capture, so its nodes are added to the captured graph. They
 * cannot be removed again, so there is one try, and it is conservative. */
gkrt_status gk_cuda_join_capture(gkrt_instance *instance, const struct gk_partition *partition,
                                 CUstream stream)
{
    GK_LOCAL_HEAP(heap);
    struct gk_cuda_build build = {instance, &heap, .is_conservative = true, .is_captured = true};
    struct gk_cuda_edges tail = {0};
    CUgraph graph;
    GK_TRY(find_tail(stream, &graph, &tail));
    /* The driver's list lasts only until the next call. */
    CUgraphNode *kept;
    GK_TRY_NEW(&heap, kept, tail.count);
    for (size_t i = 0; i < tail.count; i++)
        kept[i] = tail.from[i];
    tail.from = kept;
    GK_TRY(gk_cuda_add_partition(&build, partition, graph, &tail));
    return GK_CU(cuStreamUpdateCaptureDependencies, stream, (CUgraphNode *)tail.from, tail.count,
                 CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}
