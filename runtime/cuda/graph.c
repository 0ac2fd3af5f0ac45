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

void gk_cuda_discard(gkrt_instance *instance, struct gk_cuda_graph *graph)
{
    if (graph->executable)
        retire(instance->cuda, graph);
    if (graph->graph)
        gk_cu.cuGraphDestroy(graph->graph);
    graph->executable = NULL;
    graph->graph = NULL;
}

/* An instance counts the edges of each partition's latest version. */
static void set_latest(gkrt_instance *instance, struct gk_cuda_versions *versions,
                       struct gk_cuda_graph *graph)
{
    size_t edges = graph && graph->executable ? graph->programmatic_edges : 0;
    instance->programmatic_edges += edges - versions->counted_edges;
    versions->counted_edges = edges;
    versions->latest = graph;
}

static struct gk_cuda_versions *versions_of(const gkrt_instance *instance,
                                            const struct gk_partition *partition)
{
    return &instance->cuda->versions[instance->partition_of[partition->ops.first]];
}

void gk_cuda_discard_graph(gkrt_instance *instance, const struct gk_partition *partition)
{
    struct gk_cuda_versions *versions = versions_of(instance, partition);
    set_latest(instance, versions, NULL);
    gk_cuda_discard(instance, &versions->unrolled);
    gk_cuda_discard(instance, &versions->fed_unrolled);
    versions->fed_unrolled.values = versions->outline = 0;
    for (struct gk_cuda_graph *graph = &versions->first; graph; graph = graph->next)
        gk_cuda_discard(instance, graph);
}

static void discard_all(gkrt_instance *instance)
{
    for (size_t i = 0; instance->cuda->versions && i < instance->partition_count; i++)
        gk_cuda_discard_graph(instance, &instance->partitions[i]);
}

gkrt_status gk_cuda_forget_calls(gkrt_instance *instance)
{
    for (uint32_t place = 0; place < GKP_MAX_DEVICES; place++)
        if (instance->places[place].module)
            GK_TRY(GK_AT_PLACE(instance, place, gk_cuda_finish_context()));
    discard_all(instance);
    return GKRT_OK;
}

/* Without guards, the host waits for each check before it issues what follows. */
static gkrt_status give_up_guards(gkrt_instance *instance)
{
    discard_all(instance);
    instance->has_guards = false;
    gk_repartition(instance);
    return gk_cuda_list_versions(instance);
}

/* A driver may refuse in a body what it accepts elsewhere, so a second try is conservative. If that
 * fails because of guards, they are given up: the block is repartitioned, and has no graphs yet. */
static gkrt_status build_graph(gkrt_instance *instance, const struct gk_partition *partition,
                               struct gk_cuda_graph *graph, bool *is_repartitioned)
{
    struct gk_message earlier = gk_keep_error();
    gk_cuda_refresh_deferred(instance, versions_of(instance, partition));
    for (bool is_conservative = false;; is_conservative = true) {
        GK_LOCAL_HEAP(heap);
        struct gk_cuda_build build = {instance, &heap, .may_change = true,
                                      .is_conservative = is_conservative};
        instance->cuda->feeding = graph->feeding;
        gkrt_status status = instantiate(&build, partition, graph);
        gk_cuda_note_built(instance, versions_of(instance, partition), graph);
        if (status != GKRT_OK)
            gk_cuda_discard(instance, graph);
        *is_repartitioned = status == GKRT_DEVICE_ERROR && is_conservative && build.has_guards;
        if (status != GKRT_DEVICE_ERROR ||
            (is_conservative ? !build.has_guards : !build.has_bodies))
            return status;
        gk_restore_error(&earlier);
        if (*is_repartitioned)
            return give_up_guards(instance);
    }
}

/* The other versions serve if this fails. */
static void build_unrolled(gkrt_instance *instance, const struct gk_partition *partition,
                           struct gk_cuda_graph *graph)
{
    struct gk_cuda_versions *v = versions_of(instance, partition);
    struct gk_message earlier = gk_keep_error();
    GK_LOCAL_HEAP(heap);
    struct gk_cuda_build build = {instance, &heap, .unrolls = true};
    bool gains = false;
    gk_cuda_refresh_deferred(instance, v);
    instance->cuda->feeding = graph->feeding;
    GK_EACH_OP(op, instance->plan, partition->ops)
        gains = gains || gk_cuda_can_unroll(&build, partition->block, op);
    build.unrolled_nodes = 0;
    bool is_whole = gains && instantiate(&build, partition, graph) == GKRT_OK;
    for (uint32_t i = 0; i < v->deferred.count; i++)
        is_whole &= !instance->calls[v->deferred.ops[i]].is_left_out;
    if (!is_whole)
        gk_cuda_discard(instance, graph);
    graph->has_feeders = build.has_bodies && v->has_feeders;
    instance->cuda->feeding = GK_EXACT;
    gk_restore_error(&earlier);
}

/* Whether no binding and no scalar has changed since the last call. */
static bool is_calm(const gkrt_instance *instance, struct gk_cuda_graph *unrolled)
{
    bool is = unrolled->patches == instance->cuda->patches &&
              unrolled->value_epoch == instance->scalar_epoch;
    unrolled->patches = instance->cuda->patches;
    unrolled->value_epoch = instance->scalar_epoch;
    return is;
}

/* Each unrolled graph that is thrown away doubles the wait for the next. */
static bool has_unrolled(gkrt_instance *instance, const struct gk_partition *partition)
{
    enum { MOST_PATIENCE = 1024 };
    struct gk_cuda_versions *v = versions_of(instance, partition);
    if (!is_calm(instance, &v->unrolled)) {
        if (v->unrolled.executable && v->unrolled.has_run)
            v->patience = MIN(2 * v->patience, MOST_PATIENCE);
        gk_cuda_discard(instance, &v->unrolled);
        v->unrolled.has_run = false;
        v->calm_runs = 0;
    } else if (v->calm_runs < v->patience && ++v->calm_runs == v->patience) {
        build_unrolled(instance, partition, &v->unrolled);
    }
    return v->unrolled.executable;
}

/* Each build doubles the wait for the next, so that outlines that keep changing cost little. */
static bool has_fed_unrolled(gkrt_instance *instance, const struct gk_partition *partition)
{
    enum { ALIKE_RUNS = 2, MOST_REBUILDS = 10 };
    struct gk_cuda_versions *v = versions_of(instance, partition);
    struct gk_cuda_graph *graph = &v->fed_unrolled;
    enum gk_cuda_feeding feeding;
    uint64_t outline = v->calm_runs < v->patience ? gk_cuda_find_outline(instance, v, &feeding) : 0;
    if (!outline)
        return false;
    v->alike_runs = (outline == v->outline ? v->alike_runs : 0) + (v->calm_runs == 0);
    v->outline = outline;
    if (graph->values != outline && v->alike_runs == (uint32_t)ALIKE_RUNS << v->fed_rebuilds) {
        v->fed_rebuilds += v->fed_rebuilds < MOST_REBUILDS;
        gk_cuda_discard(instance, graph);
        graph->values = outline;
        graph->feeding = feeding;
        build_unrolled(instance, partition, graph);
    }
    return graph->values == outline && graph->executable;
}

static gkrt_status build_all(gkrt_instance *instance)
{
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
        struct gk_cuda_graph *graph;
        GK_TRY(gk_cuda_choose_version(instance, partition, &graph));
        gkrt_status status = build_graph(instance, partition, graph, &is_repartitioned);
        if (status == GKRT_RUN_FAILED || (fit == GKRT_BAD_ARGUMENT && status != GKRT_OK))
            continue;
        GK_TRY(status);
        if (is_repartitioned)
            return build_all(instance);
        set_latest(instance, versions_of(instance, partition), graph);
        GK_TRY_CU(cuGraphUpload, graph->executable, instance->stream->native);
        if (fit == GKRT_OK && versions_of(instance, partition)->patience) {
            is_calm(instance, &versions_of(instance, partition)->unrolled);
            build_unrolled(instance, partition, &versions_of(instance, partition)->unrolled);
            versions_of(instance, partition)->calm_runs =
                versions_of(instance, partition)->patience;
        }
    }
    return GKRT_OK;
}

gkrt_status gk_cuda_build_graphs(gkrt_instance *instance)
{
    GK_TRY(gk_cuda_list_versions(instance));
    return build_all(instance);
}

void gk_cuda_destroy_graphs(gkrt_instance *instance)
{
    discard_all(instance);
    destroy_retired(instance->cuda);
}

gkrt_status gk_cuda_launch_graph(const struct gk_run *run, const struct gk_partition *partition)
{
    gkrt_instance *instance = run->instance;
    struct gk_cuda_graph *graph = &versions_of(instance, partition)->unrolled;
    struct gk_partition was = *partition;
    bool is_repartitioned = false, is_unrolled = has_unrolled(instance, partition);
    if (!is_unrolled && (is_unrolled = has_fed_unrolled(instance, partition)))
        graph = &versions_of(instance, partition)->fed_unrolled;
    GK_TRY(is_unrolled ? GKRT_OK : gk_cuda_choose_version(instance, partition, &graph));
    if (!graph->executable)
        GK_TRY(build_graph(instance, partition, graph, &is_repartitioned));
    if (is_repartitioned) {
        /* The caller takes the turns at the old partition's edges. */
        struct gk_run within = *run;
        within.job = NULL;
        return gk_execute_ops(&within, was.block, was.ops);
    }
    struct gk_cuda_versions *versions = versions_of(instance, partition);
    set_latest(instance, versions, graph);
    graph->has_run = true;
    if (graph->feeding != GK_EXACT || (is_unrolled ? graph->has_feeders : versions->has_feeders))
        GK_TRY(gk_cuda_write_words(instance, run->stream, false));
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
    if (status == GKRT_OK && run->instance->plan->feeders.count > 0)
        status = gk_cuda_write_words(run->instance, run->stream, false);
    if (status == GKRT_OK)
        status = GK_CU(cuGraphLaunch, graph.executable, run->stream);
    gk_cuda_discard(run->instance, &graph);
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
    if (instance->plan->feeders.count > 0)
        GK_TRY(gk_cuda_write_words(instance, stream, true));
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
