/* The benchmark's one kernel, for CUDA. README.md defines it. */
#include <stdint.h>

__global__ void mix(uint32_t *dst, const uint32_t *a, const uint32_t *b, uint32_t n,
                    uint32_t a_length, uint32_t b_length, uint32_t rounds)
{
    uint32_t k = blockIdx.x * blockDim.x + threadIdx.x;
    if (k >= n)
        return;
    uint32_t v = 3 * a[(n - 1 - k) % a_length] + b[k % b_length] + k;
    for (uint32_t r = 0; r < rounds; r++)
        v = (v ^ v >> 15) * 2654435761u + r;
    dst[k] = v;
}
