/* Contexts and memory, and the back end's table of functions. */
#include "runtime/cuda/backend.h"

#include <string.h>

/* How deep this thread is in `enter`, and the capture mode that it had before. */
static _Thread_local unsigned depth;
static _Thread_local CUstreamCaptureMode callers_mode;

/* The context is pushed and popped around each call, so the caller's stays as it was. The relaxed
 * mode keeps waits on our own streams from spoiling a capture, in this thread or in another. */
static gkrt_status enter(const struct gk_device_context *context)
{
    GK_TRY_CU(cuCtxPushCurrent, context->native);
    if (depth == 0) {
        CUcontext popped;
        callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        gkrt_status status = GK_CU(cuThreadExchangeStreamCaptureMode, &callers_mode);
        if (status != GKRT_OK) {
            gk_cu.cuCtxPopCurrent(&popped);
            return status;
        }
    }
    depth++;
    return GKRT_OK;
}

static void leave(void)
{
    CUcontext popped;
    if (--depth == 0)
        gk_cu.cuThreadExchangeStreamCaptureMode(&callers_mode);
    gk_cu.cuCtxPopCurrent(&popped);
}

/* A CUdevice is the GPU's number, in every driver there has been; cuDeviceGet only checks it. */
static gkrt_status open_context(struct gk_device_context *context)
{
    CUcontext primary;
    if (context->native)
        return GK_IN(context, GK_CU(cuCtxGetDevice, &context->device));
    GK_TRY_CU(cuDeviceGet, &context->device, context->device);
    GK_TRY_CU(cuDevicePrimaryCtxRetain, &primary, context->device);
    context->native = primary;
    context->retained = true;
    return GKRT_OK;
}

static void close_context(const struct gk_device_context *context)
{
    if (context->retained)
        gk_cu.cuDevicePrimaryCtxRelease(context->device);
}

static gkrt_status allocate(size_t bytes, void **allocation)
{
    CUdeviceptr address;
    GK_TRY(GK_EXPLAIN(GK_CU(cuMemAlloc, &address, bytes), "cannot allocate %zu bytes on the GPU",
                      bytes));
    *allocation = (void *)(uintptr_t)address;
    return GKRT_OK;
}

static void release(void *allocation, size_t bytes)
{
    (void)bytes;
    gk_cu.cuMemFree(gk_device_address(allocation));
}

static gkrt_status reach(const struct gk_device_context *context, void **memory, size_t bytes)
{
    CUpointer_attribute questions[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    unsigned type = 0;
    CUdeviceptr given = gk_device_address(*memory), reached = 0, start = 0;
    size_t size = 0;
    void *answers[] = {&type, &reached, &start, &size};
    GK_TRY_CU(cuPointerGetAttributes, sizeof answers / sizeof *answers, questions, answers, given);
    if (type == 0)
        return GK_FAIL(GKRT_BAD_ARGUMENT,
                       "the GPU cannot reach pageable host memory; pin it with gkrt_pinned_wrap");
    if (!reached)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "GPU %d cannot reach that memory; %s", context->device,
                       type == CU_MEMORYTYPE_HOST ? "it is not mapped" : "peer access is off");
    /* Registered memory may have two addresses, and the range may be given in either. */
    size_t offset = given - start < size ? given - start : reached - start;
    if (offset < size && bytes > size - offset)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "it needs %zu bytes, and its allocation ends after %zu",
                       bytes, size - offset);
    *memory = (void *)(uintptr_t)reached;
    return GKRT_OK;
}

static gkrt_memory_kind kind_of(const void *memory)
{
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                       CU_POINTER_ATTRIBUTE_IS_MANAGED};
    unsigned type = CU_MEMORYTYPE_DEVICE,
             is_managed = 0; /* if the query fails, `reach` reports it */
    gk_cu.cuPointerGetAttributes(2, questions, (void *[]){&type, &is_managed},
                                 gk_device_address(memory));
    return is_managed                   ? GKRT_MEMORY_MANAGED
           : type == 0                  ? GKRT_MEMORY_PAGEABLE
           : type == CU_MEMORYTYPE_HOST ? GKRT_MEMORY_PINNED
                                        : GKRT_MEMORY_DEVICE;
}

static gkrt_status allocate_pinned(size_t bytes, void **allocation)
{
    return GK_EXPLAIN(GK_CU(cuMemHostAlloc, allocation, bytes, CU_MEMHOSTALLOC_PORTABLE),
                      "cannot pin %zu bytes of host memory", bytes);
}

static void release_pinned(void *allocation, size_t bytes)
{
    (void)bytes;
    gk_cu.cuMemFreeHost(allocation);
}

static const struct gk_backend pinned_backend = {.enter = enter,
                                                 .leave = leave,
                                                 .allocate = allocate_pinned,
                                                 .release = release_pinned,
                                                 .alignment = 256};

static void unpin(const gkrt_pinned_info *pinned, bool allocated)
{
    if (allocated)
        gk_cu.cuMemFreeHost(pinned->memory);
    else
        gk_cu.cuMemHostUnregister(pinned->memory);
}

_Static_assert(GKRT_PINNED_PORTABLE == CU_MEMHOSTALLOC_PORTABLE &&
                   GKRT_PINNED_MAPPED == CU_MEMHOSTALLOC_DEVICEMAP &&
                   GKRT_PINNED_WRITE_COMBINED == CU_MEMHOSTALLOC_WRITECOMBINED,
               "the flags are handed on as they are");
_Static_assert(GKRT_PINNED_PORTABLE == CU_MEMHOSTREGISTER_PORTABLE &&
                   GKRT_PINNED_MAPPED == CU_MEMHOSTREGISTER_DEVICEMAP &&
                   GKRT_PINNED_READ_ONLY == CU_MEMHOSTREGISTER_READ_ONLY,
               "the flags are handed on as they are");

static gkrt_status pin(gkrt_pinned_info *pinned)
{
    bool allocated = !pinned->memory;
    CUdeviceptr mapped = 0;
    if (allocated) {
        GK_TRY_CU(cuMemHostAlloc, &pinned->memory, pinned->bytes, pinned->flags);
        memset(pinned->memory, 0, pinned->bytes);
    } else {
        GK_TRY(GK_CU_FOR_CALLER(cuMemHostRegister, pinned->memory, pinned->bytes, pinned->flags));
    }
    gkrt_status status = pinned->flags & GKRT_PINNED_MAPPED
                             ? GK_CU(cuMemHostGetDevicePointer, &mapped, pinned->memory, 0)
                             : GKRT_OK;
    pinned->mapped = (void *)(uintptr_t)mapped;
    if (status != GKRT_OK)
        unpin(pinned, allocated);
    return status;
}

static gkrt_status copy(void *to, const void *from, size_t bytes, void *stream)
{
    return GK_CU_FOR_CALLER(cuMemcpyAsync, gk_device_address(to), gk_device_address(from), bytes,
                            stream);
}

static gkrt_status clear(void *to, size_t bytes, void *stream)
{
    return GK_CU(cuMemsetD8Async, gk_device_address(to), 0, bytes, stream);
}

const struct gk_backend gk_cuda_backend = {
    .describe = gk_cuda_describe_device,
    .open = open_context,
    .close = close_context,
    .enter = enter,
    .leave = leave,
    .allocate = allocate,
    .release = release,
    .reach = reach,
    .kind_of = kind_of,
    .pin = pin,
    .unpin = unpin,
    .copy = copy,
    .clear = clear,
    .identity = GKRT_BACKEND_CUDA,
    .alignment = 256,
    .replayer = &gk_cuda_replayer,
    .loader = &gk_cuda_loader,
    .queues = &gk_cuda_queues,
    .gpus = &gk_cuda_gpus,
    .pinned = &pinned_backend,
};
