/* Kernels that take tables of pointers, textures and tensor maps, built three ways as kernels.c
 * is. Host code takes a plain pointer for the last two. */
#include "tests/runtime/kernels/dialect.h"

KERNEL(gather, uint32_t *y, const uint32_t *const *rows, int32_t count, int32_t n)
{
    EACH_ITEM(i, n) {
        y[i] = 0;
        for (int32_t k = 0; k < count; k++)
            y[i] = 3 * y[i] + rows[k][i];
    }
}

KERNEL(spread, uint32_t *const *rows, int32_t count, int32_t n, uint32_t factor)
{
    EACH_ITEM(i, count * n)
        rows[i / n][i % n] = factor * rows[i / n][i % n] + (uint32_t)(i / n);
}

#ifdef __CUDACC__
#include <cuda.h>

typedef cudaTextureObject_t texture_object;
#define MAP_VALUE const __grid_constant__ CUtensorMap
#define ADDRESS_OF(map) &map
#define TEXEL(x, y, z)                                         \
    (axes == 1   ? tex1Dfetch<uint32_t>(texels, x)             \
     : axes == 2 ? tex2D<uint32_t>(texels, x + 0.5f, y + 0.5f) \
                 : tex3D<uint32_t>(texels, x + 0.5f, y + 0.5f, z + 0.5f))

/* One block fetches the box at the origin, which must be all of the tensor. */
static __device__ void copy_box(uint32_t *y, const void *map, int32_t h, int32_t w)
{
    __shared__ alignas(128) uint32_t box[1024];
    __shared__ alignas(8) uint64_t barrier;
    uint32_t to = __cvta_generic_to_shared(box), flag = __cvta_generic_to_shared(&barrier),
             done = 0;
    if (threadIdx.x == 0)
        asm volatile("mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%1], %3;"
                     "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%2, {%4, %4}], [%1];" ::"r"(to),
                     "r"(flag), "l"(map), "r"(4 * h * w), "r"(0)
                     : "memory");
    __syncthreads();
    while (!done)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0;"
                     "selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(flag)
                     : "memory");
    EACH_ITEM(i, h * w)
        y[i] = 2 * box[i] + 1;
}

#else

#define MAP_VALUE const void *
#define ADDRESS_OF(map) map
#ifdef IN_STANDIN
typedef uint64_t texture_object;
#define TEXEL(x, y, z) *(uint32_t *)find_texel(TEXTURE, texels, x, y, z)
#define MAPPED(x, y) *(uint32_t *)find_mapped(map, x, y)
#else
typedef const uint32_t *texture_object;
#define TEXEL(x, y, z) texels[((z)*h + (y)) * w + (x)]
#define MAPPED(x, y) ((const uint32_t *)map)[(y)*w + (x)]
#endif

static void copy_box(uint32_t *y, const void *map, int32_t h, int32_t w)
{
    EACH_ITEM(i, h * w)
        y[i] = 2 * MAPPED(i % w, i / w) + 1;
}
#endif

KERNEL(sample, uint32_t *y, texture_object texels, int32_t axes, int32_t n, int32_t h, int32_t w)
{
    (void)axes;
    EACH_ITEM(i, n)
        y[i] = 2 * TEXEL(i % w, i / w % h, i / w / h) + 1;
}

KERNEL(unpack, uint32_t *y, MAP_VALUE map, int32_t h, int32_t w)
{
    copy_box(y, ADDRESS_OF(map), h, w);
}

KERNEL(unpack_at, uint32_t *y, const void *map, int32_t h, int32_t w)
{
    copy_box(y, map, h, w);
}
