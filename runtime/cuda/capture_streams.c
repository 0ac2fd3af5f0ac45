/* The streams that functions are captured on.
 *
 * While any stream of a context is being captured, waiting for that context fails, spoils the
 * capture and can crash the driver. Other threads may call cudaDeviceSynchronize at any time, and
 * so do libraries as they make and free their handles. So captures are made in a green context: it
 * shares the primary context's memory and modules, but its captures are not the primary's. */
#include "runtime/cuda/backend.h"

enum { MOST_GPUS = 64 };

/* One serves all instances on a GPU. Nothing ever runs in it. */
static struct green {
    CUgreenCtx context;
    unsigned users;
} greens[MOST_GPUS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static gkrt_status check_primary(const struct gk_device_context *context)
{
    unsigned flags;
    int is_active;
    CUcontext primary = NULL;
    if (context->retained)
        return GKRT_OK;
    GK_TRY_CU(cuDevicePrimaryCtxGetState, context->device, &flags, &is_active);
    if (is_active) {
        GK_TRY_CU(cuDevicePrimaryCtxRetain, &primary, context->device);
        gk_cu.cuDevicePrimaryCtxRelease(context->device);
    }
    return primary == context->native ? GKRT_OK : GKRT_UNSUPPORTED;
}

static gkrt_status make_green(CUdevice device, CUgreenCtx *context)
{
    CUdevResource all;
    CUdevResourceDesc description;
    CUresult result = gk_cu.cuDeviceGetDevResource(device, &all, CU_DEV_RESOURCE_TYPE_SM);
    if (result == CUDA_SUCCESS)
        result = gk_cu.cuDevResourceGenerateDesc(&description, &all, 1);
    if (result == CUDA_SUCCESS)
        result = gk_cu.cuGreenCtxCreate(context, description, device, CU_GREEN_CTX_DEFAULT_STREAM);
    /* Some GPUs and sharing modes have no green contexts, and they refuse with various errors. */
    return result == CUDA_SUCCESS || result == CUDA_ERROR_OUT_OF_MEMORY ||
                   result == CUDA_ERROR_UNKNOWN
               ? gk_cuda_status(result, "cuGreenCtxCreate")
               : GKRT_UNSUPPORTED;
}

/* Returns GKRT_UNSUPPORTED, and sets no message, where there can be no green context. */
static gkrt_status join_green(const struct gk_device_context *context)
{
    if (!gk_cu.cuGreenCtxCreate || context->device >= MOST_GPUS)
        return GKRT_UNSUPPORTED;
    GK_TRY(check_primary(context));
    struct green *green = &greens[context->device];
    GK_LOCK(&lock);
    GK_TRY(green->users ? GKRT_OK : make_green(context->device, &green->context));
    green->users++;
    return GKRT_OK;
}

gkrt_status gk_cuda_open_capture_stream(const struct gk_device_context *context,
                                        struct gk_cuda_capture_stream *made)
{
    struct gk_device_context home = *context;
    gkrt_status status = join_green(context);
    made->is_private = status == GKRT_OK;
    GK_TRY(status == GKRT_UNSUPPORTED ? GKRT_OK : status);
    if (made->is_private) {
        CUcontext native;
        GK_TRY_CU(cuCtxFromGreenCtx, &native, greens[context->device].context);
        home.native = native;
    }
    return GK_IN(&home,
                 GK_CU(cuStreamCreateWithPriority, &made->stream, CU_STREAM_NON_BLOCKING, 0));
}

void gk_cuda_close_capture_stream(const struct gk_device_context *context,
                                  const struct gk_cuda_capture_stream *made)
{
    if (made->stream)
        gk_cu.cuStreamDestroy(made->stream);
    if (!made->is_private)
        return;
    GK_LOCK(&lock);
    if (--greens[context->device].users == 0)
        gk_cu.cuGreenCtxDestroy(greens[context->device].context);
}
