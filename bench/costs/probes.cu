// Each kernel repeats one kind of instruction, each waiting for the one before. One warp shows the
// instruction's latency, and a full grid its throughput.
#include <mma.h>

#define KERNEL extern "C" __global__ void
#define I (blockIdx.x * blockDim.x + threadIdx.x)

#define CHAIN(name, type, step)               \
    KERNEL name(float *y, int n)              \
    {                                         \
        __shared__ volatile float tile[1024]; \
        type x = (type)(y[I] + I % 7 + 2);    \
        for (int i = 0; i < n; i++) {         \
            step;                             \
        }                                     \
        y[I] = x == 12345 ? tile[0] : 0;      \
    }

CHAIN(multiply_add, float, x = x * 0.5f + 1)
CHAIN(doubles, double, x = x * 0.5 + 1)
CHAIN(integers, unsigned, x = (x ^ x << 5) + (x >> 3))
CHAIN(special, float, x = __sinf(x))
CHAIN(exponential, float, x = expf(-x))
CHAIN(divide, float, x = 3 / (x + 1))
CHAIN(divide_doubles, double, x = 3 / (x + 1))
CHAIN(divide_integers, unsigned, x = (i + 1000000) / (x | 1))
CHAIN(shuffle, float, x += __shfl_xor_sync(~0u, x, 1))
CHAIN(in_shared, float, tile[threadIdx.x] = x; x = tile[threadIdx.x ^ 1] * 0.5f)
CHAIN(conflicts, float, x += tile[(threadIdx.x * 8 + i) % 1024])
CHAIN(barrier, float, tile[threadIdx.x] = x; __syncthreads(); x = tile[threadIdx.x ^ 32];
      __syncthreads())
CHAIN(branches, unsigned, if (i % 3 == threadIdx.x % 2) tile[x % 1024] = x; x += i)
CHAIN(fence, float, y[I] = x; __threadfence())
CHAIN(one_counter, float, atomicAdd(y + n, 0.0f))
CHAIN(own_counters, float, atomicAdd(y + I, 0.0f))

// Instructions that run only once have to be fetched from the L2 cache.
KERNEL straight(float *y, int n)
{
    float a = y[I], b = a + 1, c = a + 2, d = a + 3;
#pragma unroll
    for (int i = 0; i < 1024; i++)
        a = a * a + 0.1f, b = b * b + 0.1f, c = c * c + 0.1f, d = d * d + 0.1f;
    y[I] = a + b + c + d == n;
}

KERNEL tensor_cores(float *y, int n)
{
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(a, y[I]);
    fill_fragment(b, y[I]);
    fill_fragment(sum, 0);
    for (int i = 0; i < n; i++)
        mma_sync(sum, a, b, sum);
    y[I] = sum.x[0] * sum.x[7];
}

// The data is all zeros, but each load has to wait to learn that.
KERNEL chase(float *y, const int *x, int n, int first)
{
    int at = first;
    for (int i = 0; i < n; i++)
        at += blockDim.x + (x[at + threadIdx.x] & 1);
    y[I] = at;
}

KERNEL copy(float *y, const float *x, int stride)
{
    y[I] = x[I * stride];
}

KERNEL copy_vectors(float4 *y, const float4 *x)
{
    y[I] = x[I];
}

KERNEL stencil(float *y, const float *x, int n)
{
    int row = I / n, column = I % n;
    if (row > 0 && row < n - 1 && column > 0 && column < n - 1)
        y[I] = x[I - n] + x[I - 1] + x[I + 1] + x[I + n] - 4 * x[I];
}

KERNEL product(float *c, const float *a, const float *b, int n)
{
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[I / n * n + k] * b[k * n + I % n];
    c[I] = sum;
}
