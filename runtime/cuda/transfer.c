/* Moves the caller's pageable memory to and from the device through two pinned pieces. */
#include <string.h>

#include "runtime/cuda/backend.h"

enum { SMALLEST_PIECE = 64 << 10, LARGEST_PIECE = 2 << 20 };

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

gkrt_status gk_cuda_start_staging(gkrt_instance *instance)
{
    struct gk_cuda_player *player = instance->player;
    player->piece_size = SMALLEST_PIECE;
    for (size_t i = 0; i < instance->plan->tensors.count; i++)
        if (instance->plan->tensors.at[i].size > player->piece_size)
            player->piece_size = smaller(instance->plan->tensors.at[i].size, LARGEST_PIECE);
    void *staging;
    GK_TRY_CU(cuMemHostAlloc, &staging, 2 * player->piece_size, 0);
    player->staging = staging;
    for (int i = 0; i < 2; i++)
        GK_TRY_CU(cuEventCreate, &player->piece_done[i], CU_EVENT_DISABLE_TIMING);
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
                        size_t bytes)
{
    size_t piece = player->piece_size;
    for (size_t at = 0; at < bytes; at += piece) {
        size_t side = at / piece % 2, size = smaller(piece, bytes - at);
        if (at >= 2 * piece)
            GK_TRY_CU(cuEventSynchronize, player->piece_done[side]);
        memcpy(player->staging + side * piece, from + at, size);
        GK_TRY_CU(cuMemcpyHtoDAsync, to + at, player->staging + side * piece, size,
                  player->streams[0]);
        GK_TRY_CU(cuEventRecord, player->piece_done[side], player->streams[0]);
    }
    return GK_CU(cuStreamSynchronize, player->streams[0]);
}

/* Each pass asks for one piece and collects the one before it. */
static gkrt_status receive(const struct gk_cuda_player *player, char *to, CUdeviceptr from,
                           size_t bytes)
{
    size_t piece = player->piece_size;
    for (size_t at = 0; at < bytes + piece; at += piece) {
        size_t side = at / piece % 2;
        if (at < bytes) {
            GK_TRY_CU(cuMemcpyDtoHAsync, player->staging + side * piece, from + at,
                      smaller(piece, bytes - at), player->streams[0]);
            GK_TRY_CU(cuEventRecord, player->piece_done[side], player->streams[0]);
        }
        if (at > 0) {
            GK_TRY_CU(cuEventSynchronize, player->piece_done[1 - side]);
            memcpy(to + at - piece, player->staging + (1 - side) * piece,
                   smaller(piece, bytes - (at - piece)));
        }
    }
    return GKRT_OK;
}

/* After a failure, a piece may still be on its way. */
static gkrt_status settle(const struct gk_cuda_player *player, gkrt_status status)
{
    if (status != GKRT_OK)
        gk_cu.cuStreamSynchronize(player->streams[0]);
    return status;
}

gkrt_status gk_cuda_upload(gkrt_instance *instance, void *to, const void *from, size_t bytes)
{
    return settle(instance->player, send(instance->player, gk_device_address(to), from, bytes));
}

gkrt_status gk_cuda_download(gkrt_instance *instance, void *to, const void *from, size_t bytes)
{
    return settle(instance->player, receive(instance->player, to, gk_device_address(from), bytes));
}
