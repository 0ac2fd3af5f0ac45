/* The two kernels of a multi-block heat solver. Each call works on one block, or on one face. */
#include <stdint.h>

enum { TILE_WIDTH = 32, TILE_HEIGHT = 8 };

/* One explicit step. `u` has a halo of one cell around the h × w cells of `next`. */
__global__ void relax(float *next, const float *u, int32_t h, int32_t w, int32_t next_pitch,
                      int32_t pitch, float rate)
{
    __shared__ float tile[TILE_HEIGHT + 2][TILE_WIDTH + 2];
    int left = blockIdx.x * TILE_WIDTH, top = blockIdx.y * TILE_HEIGHT;
    for (int y = threadIdx.y; y < TILE_HEIGHT + 2 && top + y < h + 2; y += TILE_HEIGHT)
        for (int x = threadIdx.x; x < TILE_WIDTH + 2 && left + x < w + 2; x += TILE_WIDTH)
            tile[y][x] = u[(top + y) * pitch + left + x];
    __syncthreads();
    int x = threadIdx.x, y = threadIdx.y;
    if (top + y >= h || left + x >= w)
        return;
    float own = tile[y + 1][x + 1],
          around = tile[y][x + 1] + tile[y + 2][x + 1] + tile[y + 1][x] + tile[y + 1][x + 2];
    next[(top + y) * next_pitch + left + x] = own + rate * (around - 4 * own);
}

__global__ void copy_face(float *halo, const float *face, int32_t n, int32_t halo_step,
                          int32_t step)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        halo[i * halo_step] = face[i * step];
}
