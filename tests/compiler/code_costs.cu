// Kernels whose work has a closed form, which code_costs.c knows.
#define KERNEL extern "C" __global__ void
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL steps(float *y, int n)
{
    float x = y[I];
    for (int i = 0; i < n; i++)
        x = fmaf(x, x, 1);
    y[I] = x;
}

KERNEL triangle(float *y, int n)
{
    float x = y[I];
    for (int i = 0; i < n; i++)
#pragma unroll 1
        for (int j = 0; j < i; j++)
            x = fmaf(x, x, 1);
    y[I] = x;
}

KERNEL by_lane(float *y, int n)
{
    float x = y[I];
    for (unsigned i = 0; i != threadIdx.x % 32 * n; i++)
        x = fmaf(x, x, 1);
    y[I] = x;
}

KERNEL halving(float *y, int n)
{
    float x = y[I];
    for (int i = n; i > 0; i /= 2)
        x = fmaf(x, x, 1);
    y[I] = x;
}

KERNEL arithmetic(float *y, int n)
{
    float x = y[I];
    for (long long i = min(n / -7, 3) + (n >> 2); i < (long long)n * n % 1009 + __clz(n); i++)
        x = fmaf(x, x, 1);
    y[I] = x;
}

struct Range {
    int first, end;
};

__device__ __noinline__ float repeat(float x, const Range &range)
{
    for (int i = range.first; i < range.end; i++)
        x = fmaf(x, x, 1);
    return x;
}

KERNEL calling(float *y, int n)
{
    y[I] = repeat(repeat(y[I], {5, n}), {0, 5});
}

KERNEL sweep(float *y, int n)
{
    for (int i = I; i < n; i += gridDim.x * blockDim.x)
        y[i] = fmaf(y[i], y[i], 1);
}

KERNEL strided(float *y, int n)
{
    y[I * n] = fmaf(y[I * n], y[I * n], 1);
}

KERNEL searching(float *y, int n)
{
    float x = y[I];
#pragma unroll 1
    for (int i = 0; i < n && x != y[0]; i++)
        x = fmaf(x, x, 1);
    y[I] = x;
}

KERNEL polling(volatile float *y, int n)
{
    float x = 0;
#pragma unroll 1
    do
        x = fmaf(x, x, 1);
    while (y[0] < x);
    y[I] = x;
}
