/* Devices, their contexts, and each thread's stack of those. */
#include <stdio.h>

#include "tests/runtime/standin/insides.h"

enum { MAX_DEPTH = 16 };

static CUcontext primaries[MAX_DEVICES];
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local unsigned depth;

bool is_device(CUdevice device)
{
    return device >= 0 && device < standin.device_count && device < MAX_DEVICES;
}

CUcontext current_context(void)
{
    return depth ? stack[depth - 1] : NULL;
}

unsigned count_pushed_contexts(void)
{
    return depth;
}

CUresult cuDeviceGetCount(int *count)
{
    DEVICE_CALL();
    *count = standin.device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    DEVICE_CALL();
    REFUSE_IF(!is_device(ordinal), CUDA_ERROR_INVALID_DEVICE);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    DEVICE_CALL();
    EXPECT(is_device(device));
    snprintf(name, (size_t)size, STANDIN_DEVICE_NAME);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    DEVICE_CALL();
    EXPECT(is_device(device));
    *bytes = (size_t)80 << 30;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    DEVICE_CALL();
    EXPECT(is_device(device));
    REFUSE_IF((int)attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE);
#define AT(name) CU_DEVICE_ATTRIBUTE_##name
    const int values[AT(MAX)] = {
        [AT(COMPUTE_CAPABILITY_MAJOR)] = standin.architecture / 10,
        [AT(COMPUTE_CAPABILITY_MINOR)] = standin.architecture % 10,
        [AT(MULTIPROCESSOR_COUNT)] = PROCESSORS,
        [AT(WARP_SIZE)] = 32,
        [AT(MAX_THREADS_PER_BLOCK)] = THREADS_PER_BLOCK,
        [AT(MAX_THREADS_PER_MULTIPROCESSOR)] = THREADS_PER_PROCESSOR,
        [AT(MAX_BLOCKS_PER_MULTIPROCESSOR)] = BLOCKS_PER_PROCESSOR,
        [AT(MAX_BLOCK_DIM_X)] = THREADS_PER_BLOCK,
        [AT(MAX_BLOCK_DIM_Y)] = THREADS_PER_BLOCK,
        [AT(MAX_BLOCK_DIM_Z)] = BLOCK_DEPTH,
        [AT(MAX_GRID_DIM_X)] = INT32_MAX,
        [AT(MAX_GRID_DIM_Y)] = GRID_HEIGHT,
        [AT(MAX_GRID_DIM_Z)] = GRID_HEIGHT,
        [AT(MAX_REGISTERS_PER_BLOCK)] = 65536,
        [AT(MAX_REGISTERS_PER_MULTIPROCESSOR)] = 65536,
        [AT(MAX_SHARED_MEMORY_PER_BLOCK)] = USUAL_SHARED_BYTES,
        [AT(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)] = MOST_SHARED_BYTES,
        [AT(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)] = SHARED_BYTES_PER_PROCESSOR,
        [AT(RESERVED_SHARED_MEMORY_PER_BLOCK)] = RESERVED_SHARED_BYTES,
        [AT(TOTAL_CONSTANT_MEMORY)] = 65536,
        [AT(L2_CACHE_SIZE)] = 50 << 20,
        [AT(CLOCK_RATE)] = 1980000,
        [AT(MEMORY_CLOCK_RATE)] = 2619000,
        [AT(GLOBAL_MEMORY_BUS_WIDTH)] = 5120,
        [AT(ASYNC_ENGINE_COUNT)] = 3,
        [AT(CONCURRENT_KERNELS)] = 1,
        [AT(UNIFIED_ADDRESSING)] = 1,
        [AT(CAN_MAP_HOST_MEMORY)] = 1,
        [AT(MANAGED_MEMORY)] = 1,
        [AT(HOST_REGISTER_SUPPORTED)] = 1,
        [AT(READ_ONLY_HOST_REGISTER_SUPPORTED)] = 1,
        [AT(STREAM_PRIORITIES_SUPPORTED)] = 1,
        [AT(COOPERATIVE_LAUNCH)] = 1,
        [AT(CLUSTER_LAUNCH)] = standin.architecture >= 90,
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}

static CUcontext new_context(CUdevice device)
{
    CUcontext context = acquire(CONTEXT, sizeof *context);
    context->device = device;
    context->legacy.context = context;
    return context;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *retained, CUdevice device)
{
    DEVICE_CALL();
    EXPECT(is_device(device));
    if (!primaries[device])
        primaries[device] = new_context(device);
    primaries[device]->references++;
    *retained = primaries[device];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active)
{
    DEVICE_CALL();
    EXPECT(is_device(device));
    *flags = 0;
    *is_active = primaries[device] != NULL;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    RELEASING_CALL();
    EXPECT(is_device(device) && primaries[device]);
    if (--primaries[device]->references == 0) {
        release(CONTEXT, primaries[device]);
        primaries[device] = NULL;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice device)
{
    DEVICE_CALL();
    EXPECT(flags == 0 && is_device(device) && depth < MAX_DEPTH);
    *context = new_context(device);
    stack[depth++] = *context;
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context)
{
    RELEASING_CALL();
    EXPECT(is_live(CONTEXT, context) && context->references == 0);
    depth -= context == current_context();
    release(CONTEXT, context);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type)
{
    DEVICE_CALL();
    EXPECT(is_device(device) && type == CU_DEV_RESOURCE_TYPE_SM);
    *resource = (CUdevResource){.type = type, .sm.smCount = PROCESSORS};
    return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *description, CUdevResource *resources,
                                   unsigned count)
{
    DEVICE_CALL();
    EXPECT(count == 1 && resources->sm.smCount == PROCESSORS);
    *description = (CUdevResourceDesc)&standin;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx *green, CUdevResourceDesc description, CUdevice device,
                          unsigned flags)
{
    DEVICE_CALL();
    EXPECT(description && is_device(device) && primaries[device] &&
           flags == CU_GREEN_CTX_DEFAULT_STREAM);
    REFUSE_IF(standin.has_no_green_contexts, CUDA_ERROR_NOT_SUPPORTED);
    CUcontext context = new_context(device);
    context->parent = primaries[device];
    *green = (CUgreenCtx)context;
    return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green)
{
    DEVICE_CALL();
    EXPECT(is_live(CONTEXT, green));
    *context = (CUcontext)green;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(CUgreenCtx green)
{
    RELEASING_CALL();
    EXPECT(is_live(CONTEXT, green) && is_live(CONTEXT, ((CUcontext)green)->parent));
    release(CONTEXT, green);
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext pushed)
{
    DEVICE_CALL();
    EXPECT(is_live(CONTEXT, pushed) && depth < MAX_DEPTH);
    stack[depth++] = pushed;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *popped)
{
    RELEASING_CALL();
    EXPECT(depth > 0);
    if (popped)
        *popped = current_context();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    DEVICE_CALL();
    *context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    CONTEXT_CALL();
    *device = current_context()->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    CONTEXT_CALL();
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    RELEASING_CALL();
    CUcontext context = current_context();
    EXPECT(is_live(CONTEXT, context));
    counts.context_synchronizations++;
    size_t all = front_of(&context->legacy);
    EACH_LIVE(entry, STREAM) {
        CUstream stream = (CUstream)entry->start;
        if (stream->context != context)
            continue;
        EXPECT(!stream->capture);
        all = defer(&(struct work){0}, (size_t[]){all, stream->last}, 2);
    }
    finish(all);
    MAY_FAIL(CUDA_ERROR_UNKNOWN);
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *possible, CUdevice device, CUdevice peer)
{
    DEVICE_CALL();
    EXPECT(is_device(device) && is_device(peer));
    *possible = device != peer;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    CONTEXT_CALL();
    EXPECT(is_live(CONTEXT, peer) && flags == 0);
    REFUSE_IF(peer->device == current_context()->device, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    REFUSE_IF(peer == current_context()->peer, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    current_context()->peer = peer;
    return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peer)
{
    CONTEXT_CALL();
    EXPECT(is_live(CONTEXT, peer));
    REFUSE_IF(peer != current_context()->peer, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    current_context()->peer = NULL;
    return CUDA_SUCCESS;
}
