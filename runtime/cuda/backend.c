/* The device, its context and memory, and the back end's table of functions. */
#include "runtime/cuda/backend.h"

#include <stdlib.h>

/* The context is pushed and popped around each call, so the caller's stays as it was. */
static gkrt_status enter(const struct gk_residence *residence)
{
    return GK_CU(cuCtxPushCurrent, ((const struct gk_cuda_code *)residence->code)->context);
}

static void leave(void)
{
    CUcontext popped;
    gk_cu.cuCtxPopCurrent(&popped);
}

static gkrt_status open_device(struct gk_residence *residence, struct gk_cuda_code *code)
{
    int count, major, minor;
    GK_TRY_CU(cuDeviceGetCount, &count);
    if (residence->device >= count)
        return GK_FAIL(GKRT_NO_DEVICE, "there is no GPU %d; the driver sees %d", residence->device,
                       count);
    GK_TRY_CU(cuDeviceGet, &code->device, residence->device);
    GK_TRY_CU(cuDeviceGetName, residence->device_name, sizeof residence->device_name, code->device);
    GK_TRY_CU(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
              code->device);
    GK_TRY_CU(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
              code->device);
    code->architecture = (uint32_t)(10 * major + minor);
    return GK_CU(cuDevicePrimaryCtxRetain, &code->context, code->device);
}

static gkrt_status attach(struct gk_residence *residence)
{
    struct gk_cuda_code *code = residence->code = calloc(1, sizeof *code);
    if (!code)
        return GK_OUT_OF_MEMORY();
    GK_TRY(open_device(residence, code));
    GK_TRY(enter(residence));
    gkrt_status status = gk_cuda_load_code(residence);
    leave();
    return status;
}

static void detach(struct gk_residence *residence)
{
    struct gk_cuda_code *code = residence->code;
    if (code && code->context) {
        gk_cuda_unload_code(residence);
        gk_cu.cuDevicePrimaryCtxRelease(code->device);
    }
    free(code);
}

static gkrt_status allocate(size_t bytes, void **allocation)
{
    CUdeviceptr address;
    gkrt_status status = GK_CU(cuMemAlloc, &address, bytes);
    if (status == GKRT_OK)
        *allocation = (void *)(uintptr_t)address;
    else
        gk_add_context("cannot allocate %zu bytes on the GPU", bytes);
    return status;
}

static void release(void *allocation, size_t bytes)
{
    (void)bytes;
    gk_cu.cuMemFree(gk_device_address(allocation));
}

/* Done before any run, since runs load nothing. The plan's lock is held. */
static gkrt_status load_move_kernel_if_needed(const gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_cuda_code *code = instance->residence->code;
    for (uint32_t b = instance->target->blocks.first; b < gk_end(instance->target->blocks); b++)
        for (uint32_t i = plan->blocks.at[b].ops.first; i < gk_end(plan->blocks.at[b].ops); i++) {
            const struct gkp_op *op = &plan->ops.at[i];
            if (op->tag == GKP_KERNEL || code->move)
                continue;
            struct gk_cuda_work work;
            gk_cuda_describe(instance, op, gk_op_arguments(instance, op), &work);
            if (work.kind == GK_LAUNCH)
                GK_TRY(gk_cuda_load_move_kernel(code));
        }
    return GKRT_OK;
}

static gkrt_status start(gkrt_instance *instance)
{
    bool as_graph = instance->replay == GKRT_REPLAY_GRAPH;
    uint32_t streams = as_graph ? 1 : instance->target->streams.count;
    struct gk_cuda_player *player = instance->player = calloc(1, sizeof *player);
    if (!player)
        return GK_OUT_OF_MEMORY();
    player->streams = calloc(streams, sizeof(CUstream));
    if (!player->streams)
        return GK_OUT_OF_MEMORY();
    for (; player->stream_count < streams; player->stream_count++)
        GK_TRY_CU(cuStreamCreate, &player->streams[player->stream_count], CU_STREAM_NON_BLOCKING);
    GK_TRY(gk_cuda_start_staging(instance));
    GK_TRY(load_move_kernel_if_needed(instance));
    return as_graph ? gk_cuda_build_graphs(instance) : gk_cuda_prepare_streams(instance);
}

static void drain(const struct gk_cuda_player *player)
{
    for (uint32_t i = 0; i < player->stream_count; i++)
        gk_cu.cuStreamSynchronize(player->streams[i]);
}

static void stop(gkrt_instance *instance)
{
    struct gk_cuda_player *player = instance->player;
    if (!player)
        return;
    drain(player);
    gk_cuda_destroy_graphs(instance);
    gk_cuda_release_streams(instance);
    gk_cuda_stop_staging(player);
    for (uint32_t i = 0; i < player->stream_count; i++)
        gk_cu.cuStreamDestroy(player->streams[i]);
    free(player->streams);
    free(player);
}

static gkrt_status clear(gkrt_instance *instance, void *to, size_t bytes)
{
    CUstream stream = ((struct gk_cuda_player *)instance->player)->streams[0];
    GK_TRY_CU(cuMemsetD8Async, gk_device_address(to), 0, bytes, stream);
    return GK_CU(cuStreamSynchronize, stream);
}

static gkrt_status run(gkrt_instance *instance, uint32_t block)
{
    struct gk_cuda_player *player = instance->player;
    gkrt_status status =
        instance->replay == GKRT_REPLAY_GRAPH     ? gk_cuda_launch_graph(instance, block)
        : instance->replay == GKRT_REPLAY_STREAMS ? gk_cuda_issue_streams(instance, block)
                                                  : gk_cuda_issue_stages(instance, block);
    if (status == GKRT_OK)
        status = GK_CU(cuStreamSynchronize, player->streams[0]);
    /* What was issued before a failure must not run into the next run or transfer. */
    if (status != GKRT_OK)
        drain(player);
    return status;
}

static gkrt_status run_op(gkrt_instance *instance, const struct gkp_op *op, void **arguments)
{
    CUstream stream = ((struct gk_cuda_player *)instance->player)->streams[0];
    GK_TRY(gk_cuda_enqueue(instance, op, arguments, stream));
    return GK_CU(cuStreamSynchronize, stream);
}

const struct gk_backend gk_cuda_backend = {
    .identity = GKRT_BACKEND_CUDA,
    .alignment = 256,
    .attach = attach,
    .detach = detach,
    .enter = enter,
    .leave = leave,
    .allocate = allocate,
    .release = release,
    .start = start,
    .stop = stop,
    .clear = clear,
    .upload = gk_cuda_upload,
    .download = gk_cuda_download,
    .run = run,
    .run_op = run_op,
};
