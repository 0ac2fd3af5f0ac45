/* Copies pageable memory to and from the device, double-buffered through two pinned chunks. */
#include <string.h>
#include <sys/param.h>

#include "runtime/cuda/backend.h"

/* The driver stages a small copy as well as this would. */
enum { LARGEST_DIRECT = 64 << 10, LARGEST_CHUNK = 2 << 20 };

/* Pinning is slow, and many applications bind their own memory, so it waits for its first use. */
static gkrt_status start_staging(gkrt_instance *instance)
{
    struct gk_cuda_executor *executor = instance->cuda;
    void *staging;
    if (executor->staging)
        return GKRT_OK;
    executor->chunk_size = LARGEST_DIRECT;
    for (size_t i = 0; i < instance->plan->tensors.count; i++)
        if (instance->plan->tensors.at[i].kind != GKRT_KIND_SCALAR &&
            gk_home_of(instance, i)->size > executor->chunk_size)
            executor->chunk_size = MIN(gk_home_of(instance, i)->size, LARGEST_CHUNK);
    for (int i = 0; i < 2; i++)
        if (!executor->chunk_done[i])
            GK_TRY_CU(cuEventCreate, &executor->chunk_done[i], CU_EVENT_DISABLE_TIMING);
    GK_TRY_CU(cuMemHostAlloc, &staging, 2 * executor->chunk_size, 0);
    executor->staging = staging;
    return GKRT_OK;
}

void gk_cuda_stop_staging(struct gk_cuda_executor *executor)
{
    for (int i = 0; i < 2; i++)
        if (executor->chunk_done[i])
            gk_cu.cuEventDestroy(executor->chunk_done[i]);
    if (executor->staging)
        gk_cu.cuMemFreeHost(executor->staging);
}

static gkrt_status send(const struct gk_cuda_executor *executor, CUdeviceptr to, const char *from,
                        size_t bytes, CUstream stream)
{
    size_t chunk = executor->chunk_size;
    for (size_t at = 0; at < bytes; at += chunk) {
        size_t side = at / chunk % 2, size = MIN(chunk, bytes - at);
        if (at >= 2 * chunk)
            GK_TRY_CU(cuEventSynchronize, executor->chunk_done[side]);
        memcpy(executor->staging + side * chunk, from + at, size);
        GK_TRY_CU(cuMemcpyAsync, to + at, gk_device_address(executor->staging + side * chunk), size,
                  stream);
        GK_TRY_CU(cuEventRecord, executor->chunk_done[side], stream);
    }
    return GKRT_OK;
}

/* Each iteration starts the copy of one chunk, and collects the chunk before it. */
static gkrt_status receive(const struct gk_cuda_executor *executor, char *to, CUdeviceptr from,
                           size_t bytes, CUstream stream)
{
    size_t chunk = executor->chunk_size;
    for (size_t at = 0; at < bytes + chunk; at += chunk) {
        size_t side = at / chunk % 2;
        if (at < bytes) {
            GK_TRY_CU(cuMemcpyAsync, gk_device_address(executor->staging + side * chunk), from + at,
                      MIN(chunk, bytes - at), stream);
            GK_TRY_CU(cuEventRecord, executor->chunk_done[side], stream);
        }
        if (at > 0) {
            GK_TRY_CU(cuEventSynchronize, executor->chunk_done[1 - side]);
            memcpy(to + at - chunk, executor->staging + (1 - side) * chunk,
                   MIN(chunk, bytes - (at - chunk)));
        }
    }
    return GKRT_OK;
}

gkrt_status gk_cuda_transfer(gkrt_instance *instance, bool upload, void *to, const void *from,
                             size_t bytes)
{
    CUstream stream = instance->stream->native;
    gkrt_status status = bytes <= LARGEST_DIRECT ? gk_cuda_backend.copy(to, from, bytes, stream)
                                                 : start_staging(instance);
    if (status == GKRT_OK && bytes > LARGEST_DIRECT)
        status = upload ? send(instance->cuda, gk_device_address(to), from, bytes, stream)
                        : receive(instance->cuda, to, gk_device_address(from), bytes, stream);
    return gk_finish_after(status, instance->backend, stream);
}
