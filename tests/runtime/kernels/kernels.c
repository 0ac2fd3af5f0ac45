/* The tests' kernels, built three ways: as C, as CUDA, and inside the stand-in driver. They use
 * only integer arithmetic, so results are exact. To make races show, they spoil their results
 * first and then take a varying time. */
#include "tests/runtime/kernels/dialect.h"

#define AT(tensor, i) tensor[(i) / w * tensor##_pitch + (i) % w]
#define SPOIL(place) (*(volatile uint32_t *)&(place) = 0xdeadbeef)

KERNEL(mix, uint32_t *dst, const uint32_t *a, const uint32_t *b, uint32_t k, int32_t h, int32_t w,
       int32_t dst_pitch, int32_t a_pitch, int32_t b_pitch)
{
    EACH_ITEM(i, h * w)
        SPOIL(AT(dst, i));
    dawdle();
    EACH_ITEM(i, h * w)
        AT(dst, i) = 3 * AT(a, i) + (AT(b, i) ^ AT(b, i) >> 7) + k;
}

/* It may work in place, so it cannot spoil its result. */
KERNEL(advance, uint32_t *dst, const uint32_t *src, uint32_t k, int32_t h, int32_t w,
       int32_t dst_pitch, int32_t src_pitch)
{
    dawdle();
    EACH_ITEM(i, h * w)
        AT(dst, i) = 5 * AT(src, i) + k;
}

KERNEL(accumulate, uint32_t *dst, const uint32_t *src, int32_t h, int32_t w, int32_t dst_pitch,
       int32_t src_pitch)
{
    dawdle();
    EACH_ITEM(i, h * w)
        AT(dst, i) = 7 * AT(dst, i) + AT(src, i);
}

KERNEL(flip, uint32_t *dst, const uint32_t *src, uint32_t *spare, int32_t h, int32_t w,
       int32_t dst_pitch, int32_t src_pitch)
{
    EACH_ITEM(i, h * w) {
        SPOIL(AT(dst, i));
        spare[i] = ~AT(src, h * w - 1 - i);
    }
    dawdle();
    EACH_ITEM(i, h * w)
        AT(dst, i) = ~((volatile uint32_t *)spare)[i];
}

/* Moves each row one place to the right, and leaves the first column alone. */
KERNEL(shift, uint32_t *dst, const uint32_t *src, int32_t h, int32_t w, int32_t dst_pitch,
       int32_t src_pitch)
{
    EACH_ITEM(i, h * w)
        if (i % w > 0)
            SPOIL(AT(dst, i));
    dawdle();
    EACH_ITEM(i, h * w)
        if (i % w > 0)
            AT(dst, i) = AT(src, i - 1);
}

KERNEL(total, uint32_t *sum, const uint32_t *src, int32_t h, int32_t w, int32_t src_pitch)
{
    dawdle();
    EACH_ITEM(i, h * w)
        ATOMIC_ADD(sum, AT(src, i));
}

KERNEL(bump, uint32_t *v, int32_t room, int32_t n, uint8_t k)
{
    (void)room;
    /* A GPU has no thread to run this when the grid is empty. */
    if (ON_GPU && n == 0)
        SPOIL(v[0]);
    EACH_ITEM(i, n)
        v[i] += k;
}

KERNEL(reverse, uint32_t *dst, const uint32_t *src, int32_t n)
{
#ifdef __CUDACC__
    extern __shared__ uint32_t held[];
    for (int32_t i = threadIdx.x; i < n; i += blockDim.x)
        held[i] = src[i];
    __syncthreads();
    for (int32_t i = threadIdx.x; i < n; i += blockDim.x)
        dst[i] = held[n - 1 - i];
#else
    for (int32_t i = 0; i < n && HAS_SHARED_BYTES(4 * n); i++)
        dst[i] = src[n - 1 - i];
#endif
}

/* An effect: the graph cannot see this counter. */
static DEVICE uint32_t tickets;

KERNEL(ticket, uint32_t *number, int32_t weight)
{
    (void)weight;
    dawdle();
    EACH_ITEM(i, 1)
        *number = ATOMIC_ADD(&tickets, 1U);
}

KERNEL(locate, uint64_t *address, const uint32_t *x)
{
    EACH_ITEM(i, 1)
        *address = (uintptr_t)x;
}

#define RECORD(row, value) memcpy(rows + 16 * (row), &(value), sizeof(value))

KERNEL(record, uint8_t *rows, int8_t a, int16_t b, int32_t c, int64_t d, uint8_t e, uint16_t f,
       uint32_t g, uint64_t h, uint16_t i, uint16_t j, float k, double l, complex64 m, complex128 n,
       bool o)
{
    EACH_ITEM(item, 1) {
        memset(rows, 0, 15 * 16);
        RECORD(0, a), RECORD(1, b), RECORD(2, c), RECORD(3, d), RECORD(4, e);
        RECORD(5, f), RECORD(6, g), RECORD(7, h), RECORD(8, i), RECORD(9, j);
        RECORD(10, k), RECORD(11, l), RECORD(12, m), RECORD(13, n), RECORD(14, o);
    }
}
