// Each kernel follows a comment that says what it does, as read from its source. An item names a
// parameter by its number and any offset, or a global. Then come Read, Written, Atomic and Escapes,
// in small letters where it is not certain; after `>`, the same through pointers loaded from it;
// and after `@`, an alignment above 8. A debug build may report more.
#include <cassert>
#include <cstdint>
#include <cstdio>
#include <mma.h>

#define KERNEL extern "C" __global__ void
#define I threadIdx.x

// plain 0:W 1:R 2:RW 3:A
KERNEL plain(float *y, const float *x, float *both, float *sum, float *unused)
{
    y[I] = x[I];
    both[I] *= 2;
    atomicAdd(sum, x[I]);
}

// scatter 0:W 1:R 2:R
KERNEL scatter(char *y, const long long *index, const int *small, size_t offset)
{
    y[index[I]] = 1;
    y[small[I] + offset] = 2;
}

// difference 0:W 1:R
KERNEL difference(float *out, const float *in, int n)
{
    for (const float *p = in + I; p < in + n; p += 32)
        out[p - in] = *p;
}

// chosen 0:w 1:w 2:R
KERNEL chosen(float *a, float *b, const int *which)
{
    (which[I] ? a : b)[I] = 0;
}

// swapped 0:rw 1:rw
KERNEL swapped(float *a, float *b, int steps)
{
#pragma unroll 1
    for (int i = 0; i < steps; i++) {
        b[I] = a[I] + 1;
        float *t = a;
        a = b, b = t;
    }
}

struct Arguments {
    int n;
    const float *in;
    float *out;
};

// by_value 0+8:R 0+16:W
KERNEL by_value(Arguments a)
{
    if (I < a.n)
        a.out[I] = a.in[I];
}

__device__ __noinline__ void use(const Arguments &a)
{
    a.out[I] = a.in[I];
}

// by_reference 0+8:R 0+16:W
KERNEL by_reference(Arguments a)
{
    a.out += 4;
    use(a);
}

// grid_constant 0+8:R 0+16:W
KERNEL grid_constant(const __grid_constant__ Arguments a)
{
    use(a);
}

struct List {
    const float *in[3];
};

// indexed 0:r 0+8:r 0+16:r 1:W
KERNEL indexed(List list, float *out)
{
    out[I] = *list.in[I % 3];
}

__device__ __noinline__ float *shifted(float *p, int n)
{
    return p + n;
}

// helper 0:W 1:R
KERNEL helper(float *y, float *x)
{
    *shifted(y, I) = *shifted(x, I);
}

__device__ __noinline__ float descend(float *y, const float *x, int n)
{
    float product = n ? descend(y, x + 1, n - 1) * descend(y, x, n - 1) : *x;
    y[n] = product;
    return product;
}

// recursive 0:W 1:R
KERNEL recursive(float *y, const float *x, int n)
{
    descend(y, x, n);
}

__device__ void put(float *p, const float *q)
{
    *p = *q;
}

__device__ void add(float *p, const float *q)
{
    atomicAdd(p, *q);
}

__device__ void (*actions[2])(float *, const float *) = {put, add};

// through_pointer 0:wa 1:r actions:R
KERNEL through_pointer(float *y, const float *x)
{
    actions[I % 2](y, x);
}

// in_shared 0:W 1:R
KERNEL in_shared(float *y, const float *x)
{
    __shared__ float *kept;
    __shared__ float tile[32];
    if (I == 0)
        kept = y;
    tile[I] = x[I];
    __syncthreads();
    kept[I] = tile[31 - I];
}

// shuffled 0:w
KERNEL shuffled(float *y)
{
    *(float *)__shfl_sync(~0u, (unsigned long long)(y + I), 3) = 1;
}

// disguised 0:w
KERNEL disguised(float *y, unsigned key)
{
    volatile uintptr_t hidden = (uintptr_t)y ^ key;
    *(float *)(hidden ^ key) = 1;
}

// in_bytes 0:w
KERNEL in_bytes(float *y)
{
    volatile char bytes[8];
    uintptr_t address = 0;
    for (int i = 0; i < 8; i++)
        bytes[(i + I) % 8] = (char)((uintptr_t)y >> 8 * i);
    for (int i = 8; i-- > 0;)
        address = address << 8 | (unsigned char)bytes[(i + I) % 8];
    *(float *)address = 1;
}

// published 0:W 1:E>E
KERNEL published(float **table, float *y)
{
    table[I] = y + I;
}

// table 0:R>W 1:R>R
KERNEL table(float **to, const float **from)
{
    to[0][I] = from[1][I];
}

__constant__ float taps[4];
__device__ unsigned counter;
__device__ float pool[32];
__device__ float *cursor = pool;

// globals counter:A cursor:R>W pool:w>w taps:R
KERNEL globals()
{
    cursor[atomicInc(&counter, 31)] = taps[I % 4];
}

// vectors 0:W@16 1:R@16
KERNEL vectors(float4 *y, const float *x, int n)
{
    if (I < n / 4)
        y[I] = ((const float4 *)x)[I];
    else if (I < n)
        y[I].x = x[I];
}

// checked 0:W 1:R
KERNEL checked(float *y, const float *x)
{
    if (((uintptr_t)x | (uintptr_t)y) % 16 == 0)
        ((float4 *)y)[I] = ((const float4 *)x)[I];
}

// told 0:W
KERNEL told(float *y, bool is_aligned)
{
    if (is_aligned)
        ((float4 *)y)[I] = float4{1, 2, 3, 4};
    else
        y[I] = 0;
}

// counted 0:W
KERNEL counted(float *y, unsigned vectors, unsigned n)
{
    if (I < vectors)
        ((float4 *)y)[I] = float4{1, 2, 3, 4};
    if (4 * vectors + I < n)
        y[4 * vectors + I] = 0;
}

// offset 0:W 1:W
KERNEL offset(float *y, char *z, int head, size_t bytes)
{
    ((float4 *)(y + head))[I] = float4{1, 2, 3, 4};
    ((float4 *)(z + bytes))[I] = float4{1, 2, 3, 4};
}

// textures 0:W 1:R
KERNEL textures(cudaSurfaceObject_t surface, cudaTextureObject_t texture)
{
    surf2Dwrite(tex2D<float>(texture, I, 0), surface, 4 * I, 0);
}

// printing 0:r 1:R>r
KERNEL printing(const char *name, const double *x)
{
    assert(x[1] > 0);
    printf("%s %f\n", name, x[0]);
}

// tiles 0:W 1:R
KERNEL tiles(float *c, const half *a)
{
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    load_matrix_sync(left, a, 16);
    load_matrix_sync(right, a + 256, 16);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(c, sum, 16, mem_row_major);
}

struct alignas(64) Map {
    char opaque[128];
};

// asynchronous 0:R 1:W 2:R@16 3:W@16 4:A@16
KERNEL asynchronous(const __grid_constant__ Map from, const __grid_constant__ Map to,
                    const float *x, float *y, float *sum)
{
    __shared__ alignas(128) float tile[64];
    __shared__ uint64_t barrier;
    unsigned t = __cvta_generic_to_shared(tile), b = __cvta_generic_to_shared(&barrier);
    asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {0}], [%2];" ::"r"(t),
                 "l"(&from), "r"(b));
    asm volatile(
        "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {0}], [%1];" ::"l"(&to),
        "r"(t));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(t), "l"(x));
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 64;" ::"l"(y), "r"(t));
    asm volatile(
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], 64;" ::"l"(sum),
        "r"(t));
    asm volatile("cp.async.wait_all;");
}
