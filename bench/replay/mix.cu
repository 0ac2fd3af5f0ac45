/* The benchmark's kernel for CUDA, and its three other forms. README.md defines them.
 *
 * gkc is given this file as it is. The hand-built graph with dependent launch defines RELEASE. */
#include <stdint.h>

enum { AT_EXIT = 1, WAITED, EARLY };

#define PARAMETERS                                                                      \
    uint32_t *dst, const uint32_t *a, const uint32_t *b, uint32_t n, uint32_t a_length, \
        uint32_t b_length, uint32_t rounds
#define WORD(k) word(k, a, b, n, a_length, b_length, rounds)

/* index % length. A division would cost more than the rest of a short launch's arithmetic. */
static __device__ uint32_t wrap(uint32_t index, uint32_t length)
{
    return index < length ? index : index % length;
}

static __device__ uint32_t word(uint32_t k, const uint32_t *a, const uint32_t *b, uint32_t n,
                                uint32_t a_length, uint32_t b_length, uint32_t rounds)
{
#ifdef RELEASE
    if (RELEASE == EARLY)
        cudaTriggerProgrammaticLaunchCompletion();
#endif
    a += wrap(n - 1 - k, a_length);
    b += wrap(k, b_length);
#ifdef RELEASE
    cudaGridDependencySynchronize();
    if (RELEASE == WAITED)
        cudaTriggerProgrammaticLaunchCompletion();
#endif
    uint32_t v = 3 * *a + *b + k;
    /* v = (v ^ v >> 15) * 2654435761 + r. Given that, nvcc makes a round four dependent steps,
     * where three will do. */
    for (uint32_t r = 0; r < rounds; r++)
        asm("mad.lo.u32 %0, %1, 2654435761, %2;" : "=r"(v) : "r"(v ^ v >> 15), "r"(r));
    return v;
}

extern "C" __global__ void mix(PARAMETERS)
{
    uint32_t k = blockIdx.x * blockDim.x + threadIdx.x;
    if (k < n)
        dst[k] = WORD(k);
}

extern "C" __global__ void mix_striding(PARAMETERS)
{
    for (uint32_t k = blockIdx.x * blockDim.x + threadIdx.x; k < n; k += gridDim.x * blockDim.x)
        dst[k] = WORD(k);
}

extern "C" __global__ void mix_shared(PARAMETERS)
{
    __shared__ uint32_t words[256];
    uint32_t first = blockIdx.x * blockDim.x, other = blockDim.x - 1 - threadIdx.x;
    if (first + threadIdx.x < n)
        words[threadIdx.x] = WORD(first + threadIdx.x);
    __syncthreads();
    if (first + other < n)
        dst[first + other] = words[other];
}

extern "C" __global__ void mix_square(PARAMETERS)
{
    uint32_t block = blockIdx.y * gridDim.x + blockIdx.x,
             k = (block * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    if (k < n)
        dst[k] = WORD(k);
}
