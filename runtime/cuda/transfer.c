/* Moves the caller's pageable memory to and from the device through two pinned pieces. */
#include <string.h>
#include <sys/param.h>

#include "runtime/cuda/backend.h"

/* The driver stages a small copy as well as this would. */
enum { LARGEST_DIRECT = 64 << 10, LARGEST_PIECE = 2 << 20 };

/* Pinning is slow, and many applications bind their own memory, so it waits for its first use. */
static gkrt_status start_staging(gkrt_instance *instance)
{
    struct gk_cuda_player *player = instance->cuda;
    void *staging;
    if (player->staging)
        return GKRT_OK;
    player->piece_size = LARGEST_DIRECT;
    for (size_t i = 0; i < instance->plan->tensors.count; i++)
        if (instance->plan->tensors.at[i].size > player->piece_size)
            player->piece_size = MIN(instance->plan->tensors.at[i].size, LARGEST_PIECE);
    for (int i = 0; i < 2; i++)
        if (!player->piece_done[i])
            GK_TRY_CU(cuEventCreate, &player->piece_done[i], CU_EVENT_DISABLE_TIMING);
    GK_TRY_CU(cuMemHostAlloc, &staging, 2 * player->piece_size, 0);
    player->staging = staging;
    return GKRT_OK;
}

void gk_cuda_stop_staging(struct gk_cuda_player *player)
{
    for (int i = 0; i < 2; i++)
        if (player->piece_done[i])
            gk_cu.cuEventDestroy(player->piece_done[i]);
    if (player->staging)
        gk_cu.cuMemFreeHost(player->staging);
}

static gkrt_status send(const struct gk_cuda_player *player, CUdeviceptr to, const char *from,
                        size_t bytes, CUstream stream)
{
    size_t piece = player->piece_size;
    for (size_t at = 0; at < bytes; at += piece) {
        size_t side = at / piece % 2, size = MIN(piece, bytes - at);
        if (at >= 2 * piece)
            GK_TRY_CU(cuEventSynchronize, player->piece_done[side]);
        memcpy(player->staging + side * piece, from + at, size);
        GK_TRY_CU(cuMemcpyAsync, to + at, gk_device_address(player->staging + side * piece), size,
                  stream);
        GK_TRY_CU(cuEventRecord, player->piece_done[side], stream);
    }
    return GKRT_OK;
}

/* Each pass asks for one piece and collects the one before it. */
static gkrt_status receive(const struct gk_cuda_player *player, char *to, CUdeviceptr from,
                           size_t bytes, CUstream stream)
{
    size_t piece = player->piece_size;
    for (size_t at = 0; at < bytes + piece; at += piece) {
        size_t side = at / piece % 2;
        if (at < bytes) {
            GK_TRY_CU(cuMemcpyAsync, gk_device_address(player->staging + side * piece), from + at,
                      MIN(piece, bytes - at), stream);
            GK_TRY_CU(cuEventRecord, player->piece_done[side], stream);
        }
        if (at > 0) {
            GK_TRY_CU(cuEventSynchronize, player->piece_done[1 - side]);
            memcpy(to + at - piece, player->staging + (1 - side) * piece,
                   MIN(piece, bytes - (at - piece)));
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
