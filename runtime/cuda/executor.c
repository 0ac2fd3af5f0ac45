/* An instance on CUDA: its start and stop, its runs, and the limits of its launches. */

#include "runtime/cuda/passing.h"
#include "runtime/host/host.h"

/* Done before any run, since runs load nothing. The plan's lock is held. */
static gkrt_status load_move_kernel_if_needed(const gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    for (uint32_t b = instance->target->blocks.first; b < gk_end(instance->target->blocks); b++)
        for (uint32_t i = plan->blocks.at[b].ops.first; i < gk_end(plan->blocks.at[b].ops); i++) {
            const struct gkp_op *op = &plan->ops.at[i];
            uint32_t place = gk_place_of(instance, op);
            struct gk_cuda_code *code = instance->places[place].module->code;
            if ((op->tag != GKP_COPY && op->tag != GKP_FILL) || place == GKP_ON_HOST ||
                code->move.kernel.function)
                continue;
            struct gk_cuda_work work;
            gk_cuda_describe(instance, op, gk_op_arguments(instance, op), &work);
            if (work.kind == GK_LAUNCH || instance->cuda->ops[i].feed ||
                (instance->has_conditionals &&
                 (plan->owners[b] != GKP_NONE || i > instance->blocks[b].first_check)))
                GK_TRY(GK_AT_PLACE(
                    instance, place,
                    gk_cuda_load_own_kernel(&code->move, gk_cuda_move_ptx, "gkrt_move")));
        }
    return GKRT_OK;
}

/* Without a green context, capturing is unsafe beside other threads, so replay uses streams. */
static gkrt_status open_capture_streams(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_cuda_executor *executor = instance->cuda;
    GK_EACH_OP(op, plan, gk_ops_of(plan, instance->target)) {
        uint32_t place = gk_place_of(instance, op);
        if (!gk_calls_function(plan, op) || (op->flags & GKP_OP_BY_HOST) || place == GKP_ON_HOST ||
            executor->capture_streams[place].stream)
            continue;
        GK_TRY(gk_cuda_open_capture_stream(&instance->places[place].context,
                                           &executor->capture_streams[place]));
        executor->must_not_capture |= !executor->capture_streams[place].is_private;
    }
    if (executor->must_not_capture && instance->replay == GKRT_REPLAY_GRAPH)
        instance->replay = GKRT_REPLAY_STREAMS;
    return GKRT_OK;
}

static gkrt_status start(gkrt_instance *instance)
{
    GK_TRY_NEW(&instance->heap, instance->cuda, 1);
    GK_TRY(open_capture_streams(instance));
    GK_TRY(gk_cuda_start_host_ops(instance));
    GK_TRY(gk_cuda_start_control(instance));
    GK_TRY(gk_cuda_start_feeds(instance));
    GK_TRY(gk_partition_blocks(instance));
    GK_TRY(load_move_kernel_if_needed(instance));
    GK_TRY(gk_cuda_start_passing(instance));
    GK_TRY(gk_cuda_start_merges(instance));
    return instance->replay == GKRT_REPLAY_GRAPH ? gk_cuda_build_graphs(instance)
                                                 : gk_cuda_prepare_streams(instance);
}

static void stop(gkrt_instance *instance)
{
    if (!instance->cuda)
        return;
    gk_cu.cuStreamSynchronize(instance->stream->native);
    gk_cuda_destroy_graphs(instance);
    gk_cuda_release_streams(instance);
    gk_cuda_stop_control(instance);
    gk_release(instance->backend, &instance->cuda->words);
    gk_cuda_release_textures(instance);
    gk_cuda_stop_host_ops(instance);
    gk_cuda_stop_staging(instance->cuda);
    for (uint32_t i = 0; i < GKP_MAX_DEVICES; i++)
        gk_cuda_close_capture_stream(&instance->places[i].context,
                                     &instance->cuda->capture_streams[i]);
}

static gkrt_status check_launch(const gkrt_instance *instance, const struct gkp_op *op,
                                const gkrt_launch *launch)
{
    const struct gk_loaded_module *r = gk_module_of(instance, op);
    const struct gk_cuda_code *code = r->code;
    const struct gk_cuda_kernel *kernel = &code->kernels[op->kernel];
    int resident;
    if (gk_is_empty(launch))
        return GKRT_OK;
    if (launch->shared_bytes > (uint32_t)kernel->most_shared)
        return GK_FAIL(GKRT_BAD_ARGUMENT,
                       "it takes %u bytes of shared memory, and on %s it can have %d",
                       launch->shared_bytes, r->device_name, kernel->most_shared);
    if (gk_block_threads(launch) > (uint32_t)kernel->most_threads)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "its block has %u threads, and on %s it can have %d",
                       gk_block_threads(launch), r->device_name, kernel->most_threads);
    if (launch->cluster[0] && code->architecture < 90)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "%s has no clusters", r->device_name);
    if (!launch->cooperative)
        return GKRT_OK;
    GK_TRY(GK_IN(&r->context, gk_cuda_count_resident(kernel->function, launch, &resident)));
    uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    if (blocks > (uint64_t)resident * (uint64_t)code->processors)
        return GK_FAIL(
            GKRT_BAD_ARGUMENT,
            "a cooperative grid must be resident all at once; it has %llu blocks, and %s holds %d",
            (unsigned long long)blocks, r->device_name, resident * code->processors);
    return GKRT_OK;
}

static gkrt_status issue_alone(gkrt_instance *instance, const struct gkp_op *op, void **arguments,
                               CUstream stream)
{
    struct gk_cuda_work work;
    uint32_t place = gk_place_of(instance, op);
    gk_cuda_describe(instance, op, arguments, &work);
    if (place == 0)
        return gk_cuda_enqueue(instance, op, &work, stream);
    /* At another place no stream is ordered with this one, so the host waits before and after. */
    GK_TRY_CU(cuStreamSynchronize, stream);
    if (place == GKP_ON_HOST)
        return gk_host_run_op(instance, op, arguments);
    stream = instance->places[place].stream;
    return gk_finish_after(gk_cuda_enqueue(instance, op, &work, stream), instance->backend, stream);
}

static gkrt_status run_partition(const struct gk_run *run, const struct gk_partition *partition)
{
    gkrt_instance *instance = run->instance;
    const struct gkp_op *first = &instance->plan->ops.at[partition->ops.first];
    if (partition->is_host_driven)
        return issue_alone(instance, first, gk_op_arguments(instance, first), run->stream);
    if (run->capturing)
        return gk_cuda_join_capture(instance, partition, run->stream);
    if (run->in_graph)
        return (instance->replay == GKRT_REPLAY_GRAPH ? gk_cuda_launch_graph
                                                      : gk_cuda_launch_once)(run, partition);
    GK_TRY(gk_cuda_issue_partition(instance, partition, run->stream));
    return gk_cuda_drive_host_ops(instance, partition->ops);
}

static gkrt_status run_op(gkrt_instance *instance, const struct gkp_op *op, void **arguments)
{
    GK_TRY(issue_alone(instance, op, arguments, instance->stream->native));
    return GK_CU(cuStreamSynchronize, instance->stream->native);
}

struct block_of_ops {
    gkrt_instance *instance;
    const struct gkp_op *ops;
    size_t count;
};

/* Whether running it again changes nothing. */
static bool is_idempotent(const gkrt_instance *instance, const struct gkp_op *op)
{
    const gkrt_plan *plan = instance->plan;
    const union gk_slot *slots = instance->slots + op->arguments.first;
    for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++) {
        const struct gkp_access *access = &plan->accesses.at[i];
        if (access->argument == GKP_NO_INDEX)
            return false;
        const struct gkp_argument *argument =
            &plan->arguments.at[op->arguments.first + access->argument];
        unsigned mode = access->mode | plan->accesses.at[argument->index].mode;
        if (((mode & GKP_READ) && (mode & GKP_WRITE)) ||
            (argument->inplace != GKP_NO_INDEX &&
             slots[argument->inplace].address == slots[access->argument].address))
            return false;
    }
    return !(op->flags & GKP_OP_EFFECT);
}

/* Events add about a microsecond to what lies between them, so a short op is repeated. */
static unsigned describe_op(const void *context, size_t item, struct gk_cuda_work *work)
{
    const struct block_of_ops *b = context;
    enum { ENOUGH_PICOSECONDS = 40000000, MOST_REPEATS = 32, MOST_NODES = 1 << 15 };
    const struct gkp_op *op = &b->ops[item];
    if ((op->flags & GKP_OP_BY_HOST) || gk_place_of(b->instance, op) > 0 ||
        (b->instance->cuda->must_not_capture && gk_calls_function(b->instance->plan, op)) ||
        gk_is_host_driven(b->instance, b->instance->replay == GKRT_REPLAY_GRAPH, op))
        return 0;
    if (gk_has_bodies(op)) {
        work->kind = GK_CONDITIONAL;
        work->op = op;
        work->instance = b->instance;
        return 1;
    }
    gk_cuda_describe(b->instance, op, gk_op_arguments(b->instance, op), work);
    unsigned repeats = op->tag == GKP_CHECK || is_idempotent(b->instance, op) ? MOST_REPEATS : 1;
    while (repeats > 1 &&
           (op->alone > ENOUGH_PICOSECONDS / (repeats / 2) || repeats * b->count > MOST_NODES))
        repeats /= 2;
    return repeats;
}

static gkrt_status time_ops(gkrt_instance *instance, const struct gkp_op *ops,
                            struct gk_stopwatch *watch)
{
    struct block_of_ops block = {instance, ops, watch->items};
    GK_TRY(gk_cuda_write_words(instance, instance->stream->native, false));
    return gk_cuda_time(instance->stream, describe_op, &block, watch);
}

static gkrt_status count_resident(const gkrt_instance *instance, const struct gkp_op *op,
                                  gkrt_launch *launch, int *blocks)
{
    struct gk_cuda_work work;
    gk_cuda_describe(instance, op, gk_op_arguments(instance, op), &work);
    *blocks = 0;
    if (work.kind != GK_LAUNCH || work.empty)
        return GKRT_OK;
    *launch = work.launch;
    return gk_cuda_count_resident(work.function, launch, blocks);
}

const struct gk_replayer gk_cuda_replayer = {
    .attach = gk_cuda_load_code,
    .find_variable = gk_cuda_find_variable,
    .detach = gk_cuda_unload_code,
    .start = start,
    .stop = stop,
    .check_launch = check_launch,
    .patch = gk_cuda_note_changes,
    .forget_calls = gk_cuda_forget_calls,
    .run = run_partition,
    .admit = gk_cuda_admit,
    .transfer = gk_cuda_transfer,
    .run_op = run_op,
    .time_ops = time_ops,
    .count_resident = count_resident,
};
