/* The host's versions of kernels.cu. */
#include <stddef.h>
#include <stdint.h>

void relax(float *next, const float *u, int32_t h, int32_t w, int32_t next_pitch, int32_t pitch,
           float rate)
{
    for (ptrdiff_t y = 0; y < h; y++)
        for (ptrdiff_t x = 0; x < w; x++) {
            const float *own = &u[(y + 1) * pitch + x + 1];
            float around = own[-pitch] + own[pitch] + own[-1] + own[1];
            next[y * next_pitch + x] = *own + rate * (around - 4 * *own);
        }
}

void copy_face(float *halo, const float *face, int32_t n, int32_t halo_step, int32_t step)
{
    for (ptrdiff_t i = 0; i < n; i++)
        halo[i * halo_step] = face[i * step];
}
