/* Replay on CUDA streams: with an event for each op that another waits for, or stage by stage.
 * The plan's first stream is the one that the run is on; the others fork from it and join it. */
#include <stdlib.h>

#include "runtime/cuda/backend.h"

static uint32_t place_of_stream(const gkrt_instance *instance, uint32_t stream)
{
    return instance->plan->streams.at[instance->target->streams.first + stream].place;
}

/* An event is recorded only on streams of its own context. */
static gkrt_status make_event(const gkrt_instance *instance, uint32_t stream, CUevent *event)
{
    return GK_AT_PLACE(instance, place_of_stream(instance, stream),
                       GK_CU(cuEventCreate, event, CU_EVENT_DISABLE_TIMING));
}

static gkrt_status make_events(gkrt_instance *instance, const struct gk_partition *partition)
{
    const gkrt_plan *plan = instance->plan;
    CUevent *events = instance->cuda->events + partition->ops.first;
    for (uint32_t i = partition->ops.first; i < gk_end(partition->ops); i++)
        for (uint32_t w = plan->ops.at[i].waits.first; w < gk_end(plan->ops.at[i].waits); w++) {
            uint32_t awaited = gk_awaited_in(plan, partition, w);
            if (awaited != GKP_NONE && !events[awaited])
                GK_TRY(make_event(instance, plan->ops.at[partition->ops.first + awaited].stream,
                                  &events[awaited]));
        }
    return GKRT_OK;
}

/* Ops that are traced or timed are launched one by one. */
static uint32_t count_together(const gkrt_instance *instance, uint32_t op, uint32_t end)
{
    return instance->traced || instance->stream_observer ? 1
                                                         : gk_cuda_count_merged(instance, op, end);
}

/* A launch overlaps only the prepared kernel just before it in its partition, with no event
 * between. */
static void find_overlaps(gkrt_instance *instance, struct gkp_range ops)
{
    const struct gk_cuda_executor *executor = instance->cuda;
    bool ends_prepared[GKP_MAX_STREAMS] = {0};
    for (uint32_t i = ops.first, count; i < gk_end(ops); i += count) {
        const struct gkp_op *op = &instance->plan->ops.at[i];
        count = count_together(instance, i, gk_end(ops));
        bool is_prepared = (count > 1 ? executor->merges[i].release
                                      : gk_cuda_release_of(instance, op)) != GKP_PLAIN;
        executor->overlaps[i] = is_prepared && ends_prepared[op->stream] && op->waits.count == 0;
        instance->programmatic_edges += executor->overlaps[i];
        ends_prepared[op->stream] = is_prepared && !executor->events[i + count - 1];
    }
}

static int compare_stages(const void *left, const void *right, void *ops)
{
    const struct gkp_op *a = (const struct gkp_op *)ops + *(const uint32_t *)left;
    const struct gkp_op *b = (const struct gkp_op *)ops + *(const uint32_t *)right;
    return a->stage != b->stage ? (a->stage > b->stage) - (a->stage < b->stage) : (a > b) - (a < b);
}

gkrt_status gk_cuda_prepare_streams(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_cuda_executor *executor = instance->cuda;
    executor->stream_count = instance->target->streams.count;
    GK_TRY_NEW(&instance->heap, executor->streams, executor->stream_count);
    GK_TRY_NEW(&instance->heap, executor->tails, executor->stream_count);
    GK_TRY_NEW(&instance->heap, executor->events, plan->ops.count);
    GK_TRY_NEW(&instance->heap, executor->by_stage, plan->ops.count);
    GK_TRY_NEW(&instance->heap, executor->overlaps, plan->ops.count);
    for (uint32_t i = 0; i < executor->stream_count; i++)
        GK_TRY(make_event(instance, i, &executor->tails[i]));
    for (uint32_t i = 1; i < executor->stream_count; i++)
        GK_TRY(GK_AT_PLACE(
            instance, place_of_stream(instance, i),
            GK_CU(cuStreamCreateWithPriority, &executor->streams[i], CU_STREAM_NON_BLOCKING, 0)));
    for (uint32_t p = 0; p < instance->partition_count; p++) {
        struct gkp_range ops = instance->partitions[p].ops;
        if (instance->partitions[p].is_host_driven)
            continue;
        if (instance->replay == GKRT_REPLAY_STREAMS) {
            GK_TRY(make_events(instance, &instance->partitions[p]));
            find_overlaps(instance, ops);
            continue;
        }
        for (uint32_t i = ops.first; i < gk_end(ops); i++)
            executor->by_stage[i] = i;
        qsort_r(executor->by_stage + ops.first, ops.count, sizeof *executor->by_stage,
                compare_stages, (void *)plan->ops.at);
    }
    return GKRT_OK;
}

void gk_cuda_destroy_events(CUevent *events, size_t count)
{
    for (size_t i = 0; events && i < count; i++)
        if (events[i])
            gk_cu.cuEventDestroy(events[i]);
}

void gk_cuda_release_streams(gkrt_instance *instance)
{
    struct gk_cuda_executor *executor = instance->cuda;
    gk_cuda_destroy_events(executor->tails, executor->stream_count);
    gk_cuda_destroy_events(executor->events, instance->plan->ops.count);
    for (uint32_t i = 1; executor->streams && i < executor->stream_count; i++)
        if (executor->streams[i])
            gk_cu.cuStreamDestroy(executor->streams[i]);
}

static gkrt_status join_first(const struct gk_cuda_executor *executor, uint32_t stream)
{
    if (stream == 0)
        return GKRT_OK;
    GK_TRY_CU(cuEventRecord, executor->tails[stream], executor->streams[stream]);
    return GK_CU(cuStreamWaitEvent, executor->streams[0], executor->tails[stream], 0);
}

static gkrt_status issue_launch(const gkrt_instance *instance, uint32_t index, uint32_t count,
                                CUstream stream)
{
    const struct gkp_op *op = &instance->plan->ops.at[index];
    struct gk_cuda_work work;
    if (count > 1)
        gk_cuda_describe_merged(instance, (struct gkp_range){index, count}, false,
                                instance->replay != GKRT_REPLAY_STREAMS, 0, &work);
    else if (instance->replay == GKRT_REPLAY_STREAMS)
        gk_cuda_describe_prepared(instance, op, &work);
    else
        gk_cuda_describe(instance, op, gk_op_arguments(instance, op), &work);
    work.overlaps = instance->cuda->overlaps[index] && work.start.release != GKP_PLAIN;
    return gk_cuda_enqueue(instance, op, &work, stream);
}

static gkrt_status issue_streams(gkrt_instance *instance, const struct gk_partition *partition)
{
    const gkrt_plan *plan = instance->plan;
    const struct gk_cuda_executor *executor = instance->cuda;
    struct gkp_range ops = partition->ops;
    const CUevent *events = executor->events + ops.first;
    if (partition->streams > 1)
        GK_TRY_CU(cuEventRecord, executor->tails[0], executor->streams[0]);
    for (uint32_t stream = 1; stream < partition->streams; stream++)
        GK_TRY_CU(cuStreamWaitEvent, executor->streams[stream], executor->tails[0], 0);
    for (uint32_t i = 0; i < ops.count;) {
        const struct gkp_op *op = &plan->ops.at[ops.first + i];
        uint32_t count = count_together(instance, ops.first + i, gk_end(ops));
        CUstream stream = executor->streams[op->stream];
        for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++)
            if (gk_awaited_in(plan, partition, w) != GKP_NONE)
                GK_TRY_CU(cuStreamWaitEvent, stream, events[gk_awaited_in(plan, partition, w)], 0);
        GK_TRY(issue_launch(instance, ops.first + i, count, stream));
        for (; count-- > 0; i++)
            if (events[i])
                GK_TRY_CU(cuEventRecord, events[i], stream);
    }
    for (uint32_t stream = 1; stream < partition->streams; stream++)
        GK_TRY(join_first(executor, stream));
    return GKRT_OK;
}

/* The first stream is the barrier: a stage forks from it and joins it again. */
static gkrt_status issue_stage(gkrt_instance *instance, const uint32_t *members, uint32_t count,
                               uint32_t end)
{
    const struct gk_cuda_executor *executor = instance->cuda;
    const struct gkp_op *ops = instance->plan->ops.at;
    if (count > 1 || ops[members[0]].stream != 0)
        GK_TRY_CU(cuEventRecord, executor->tails[0], executor->streams[0]);
    for (uint32_t i = 0, together; i < count; i += together) {
        const struct gkp_op *op = &ops[members[i]];
        together = count_together(instance, members[i], end);
        CUstream stream = executor->streams[op->stream];
        if (op->stream != 0)
            GK_TRY_CU(cuStreamWaitEvent, stream, executor->tails[0], 0);
        GK_TRY(issue_launch(instance, members[i], together, stream));
    }
    for (uint32_t i = 0; i < count; i++)
        if (i == 0 || !(ops[members[i]].flags & GKP_OP_MERGED))
            GK_TRY(join_first(executor, ops[members[i]].stream));
    return GKRT_OK;
}

static gkrt_status issue_stages(gkrt_instance *instance, struct gkp_range range)
{
    const struct gkp_op *ops = instance->plan->ops.at;
    const uint32_t *sorted = instance->cuda->by_stage + range.first;
    for (uint32_t first = 0, end = 0; first < range.count; first = end) {
        while (end < range.count && ops[sorted[end]].stage == ops[sorted[first]].stage)
            end++;
        GK_TRY(issue_stage(instance, sorted + first, end - first, gk_end(range)));
    }
    return GKRT_OK;
}

gkrt_status gk_cuda_issue_partition(gkrt_instance *instance, const struct gk_partition *partition,
                                    CUstream stream)
{
    struct gk_cuda_executor *executor = instance->cuda;
    executor->streams[0] = stream;
    gkrt_status status = instance->replay == GKRT_REPLAY_STREAMS
                             ? issue_streams(instance, partition)
                             : issue_stages(instance, partition->ops);
    /* What was issued before a failure must not run into the next run or transfer. */
    for (uint32_t i = 1; status != GKRT_OK && i < executor->stream_count; i++)
        gk_cu.cuStreamSynchronize(executor->streams[i]);
    return status;
}
