/* The driver's streams and events. */
#include "runtime/cuda/backend.h"

static gkrt_status create_stream(unsigned flags, void **stream)
{
    int least, greatest = 0;
    CUstream made;
    if (flags & GKRT_STREAM_URGENT)
        GK_TRY_CU(cuCtxGetStreamPriorityRange, &least, &greatest);
    GK_TRY_CU(cuStreamCreateWithPriority, &made,
              flags & GKRT_STREAM_BLOCKING ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING, greatest);
    *stream = made;
    return GKRT_OK;
}

static void destroy_stream(void *stream)
{
    gk_cu.cuStreamDestroy(stream);
}

/* The default streams are those of whichever context is current, so they have none of their own. */
static gkrt_status find_context(void *stream, void **context)
{
    CUcontext found = NULL;
    if (stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
        GK_TRY(GK_CU_FOR_CALLER(cuStreamGetCtx, stream, &found));
    *context = found;
    return GKRT_OK;
}

static gkrt_status is_capturing(void *stream, bool *capturing)
{
    CUstreamCaptureStatus state;
    GK_TRY_CU(cuStreamIsCapturing, stream, &state);
    *capturing = state != CU_STREAM_CAPTURE_STATUS_NONE;
    return GKRT_OK;
}

static gkrt_status finish_stream(void *stream, bool wait)
{
    return wait ? GK_CU(cuStreamSynchronize, stream) : GK_CU(cuStreamQuery, stream);
}

static gkrt_status finish_event(void *event, bool wait)
{
    return wait ? GK_CU(cuEventSynchronize, event) : GK_CU(cuEventQuery, event);
}

static gkrt_status create_event(unsigned flags, void **event)
{
    CUevent made;
    GK_TRY_CU(cuEventCreate, &made,
              (flags & GKRT_EVENT_SLEEPING ? CU_EVENT_BLOCKING_SYNC : 0) |
                  (flags & GKRT_EVENT_UNTIMED ? CU_EVENT_DISABLE_TIMING : 0));
    *event = made;
    return GKRT_OK;
}

static void destroy_event(void *event)
{
    gk_cu.cuEventDestroy(event);
}

static gkrt_status record(void *event, void *stream)
{
    return GK_CU_FOR_CALLER(cuEventRecord, event, stream);
}

static gkrt_status await(void *stream, void *event)
{
    return GK_CU(cuStreamWaitEvent, stream, event, 0);
}

static gkrt_status call(void *stream, void (*function)(void *data), void *data)
{
    return GK_CU(cuLaunchHostFunc, stream, function, data);
}

static gkrt_status elapsed(void *start, void *end, double *microseconds)
{
    float milliseconds;
    CUresult result = gk_cu.cuEventElapsedTime(&milliseconds, start, end);
    if (result == CUDA_ERROR_INVALID_HANDLE)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "an event is untimed, or was never recorded");
    GK_TRY(gk_cuda_status(result, "cuEventElapsedTime"));
    *microseconds = 1e3 * milliseconds;
    return GKRT_OK;
}

const struct gk_queues gk_cuda_queues = {
    .create_stream = create_stream,
    .destroy_stream = destroy_stream,
    .find_context = find_context,
    .is_capturing = is_capturing,
    .finish_stream = finish_stream,
    .finish_event = finish_event,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record = record,
    .await = await,
    .call = call,
    .elapsed = elapsed,
    .finish_context = gk_cuda_finish_context,
    .default_stream = CU_STREAM_PER_THREAD,
};
