/* The tests' kernels, built three ways: as C, as CUDA, and inside the stand-in driver. They use
 * only integer arithmetic, so results are exact. To make races show, they spoil their results
 * first and then take a varying time. */
#include "tests/runtime/kernels/dialect.h"
#include "tests/runtime/kernels/gate.h"

#define AT(tensor, i) tensor[(i) / w * tensor##_pitch + (i) % w]
#define SPOIL(place) (*(volatile uint32_t *)&(place) = 0xdeadbeef)

KERNEL(mix, uint32_t *__restrict__ dst, const uint32_t *__restrict__ a,
       const uint32_t *__restrict__ b, uint32_t k, int32_t h, int32_t w, int32_t dst_pitch,
       int32_t a_pitch, int32_t b_pitch)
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

/* One block with 4 * n bytes of shared memory, which may be more than 48 KiB. */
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

/* An effect: the graph does not name this counter. */
static DEVICE uint32_t tickets[1];

KERNEL(ticket, uint32_t *number, int32_t weight)
{
    (void)weight;
    dawdle();
    EACH_ITEM(i, 1)
        *number = ATOMIC_ADD(GLOBAL(tickets), 1U);
}

KERNEL(locate, uint64_t *address, const uint32_t *x)
{
    EACH_ITEM(i, 1)
        *address = (uintptr_t)x;
}

#define PUT(row, value) memcpy(rows + 16 * (row), &(value), sizeof(value))

KERNEL(record, uint8_t *rows, int8_t a, int16_t b, int32_t c, int64_t d, uint8_t e, uint16_t f,
       uint32_t g, uint64_t h, uint16_t i, uint16_t j, float k, double l, complex64 m, complex128 n,
       bool o)
{
    EACH_ITEM(item, 1) {
        memset(rows, 0, 15 * 16);
        PUT(0, a), PUT(1, b), PUT(2, c), PUT(3, d), PUT(4, e);
        PUT(5, f), PUT(6, g), PUT(7, h), PUT(8, i), PUT(9, j);
        PUT(10, k), PUT(11, l), PUT(12, m), PUT(13, n), PUT(14, o);
    }
}

/* `passed` is 0 if it gave up. */
KERNEL(gate, uint32_t *passed, uint32_t *flags)
{
    EACH_ITEM(i, 1) {
        double start = seconds();
        STORE(flags[GATE_REACHED], 1);
        WAIT_WHILE(!LOAD(flags[GATE_OPEN]) && seconds() - start < GATE_SECONDS);
        *passed = LOAD(flags[GATE_OPEN]);
    }
}

/* Ten numbers: the grid, block and cluster (1, 1, 1 for none), and the dynamic shared bytes. */
KERNEL(report, uint32_t *launch)
{
#ifdef __CUDACC__
    dim3 shapes[3] = {gridDim, blockDim, cooperative_groups::this_cluster().dim_blocks()};
    memcpy(launch, shapes, sizeof shapes);
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(launch[9]));
#else
    for (int axis = 0; axis < 3; axis++) {
        launch[axis] = LAUNCHED(grid, axis);
        launch[3 + axis] = LAUNCHED(block, axis);
        launch[6 + axis] = LAUNCHED(cluster, axis);
    }
    launch[9] = LAUNCHED_SHARED_BYTES;
#endif
}

/* A thread for each item, and a barrier across the grid. Does nothing unless it is cooperative. */
KERNEL(reverse_in_grid, uint32_t *dst, const uint32_t *src, uint32_t *spare, int32_t n)
{
#ifdef __CUDACC__
    if (!cooperative_groups::this_grid().is_valid())
        return;
#else
    if (!IS_COOPERATIVE)
        return;
#endif
    dawdle();
    EACH_ITEM(i, n)
        spare[i] = src[i];
#ifdef __CUDACC__
    cooperative_groups::this_grid().sync();
#endif
    EACH_ITEM(i, n)
        dst[i] = ((volatile uint32_t *)spare)[n - 1 - i];
}

/* Each block of a row gets the number of the next in its cluster, from that one's shared memory. */
KERNEL(pass_in_cluster, uint32_t *next)
{
#ifdef __CUDACC__
    __shared__ uint32_t number;
    cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
    number = blockIdx.x;
    cluster.sync();
    next[blockIdx.x] =
        *cluster.map_shared_rank(&number, (cluster.block_rank() + 1) % cluster.num_blocks());
    cluster.sync();
#else
    for (uint32_t i = 0, size = LAUNCHED(cluster, 0); i < LAUNCHED(grid, 0); i++)
        next[i] = i / size * size + (i + 1) % size;
#endif
}

DEVICE uint32_t dials[4] = {10, 20, 30, 40};

KERNEL(read_dials, uint32_t *values)
{
    EACH_ITEM(i, 1)
        memcpy(values, GLOBAL(dials), sizeof dials);
}

KERNEL(turn_dial, int32_t dial, uint32_t value)
{
    EACH_ITEM(i, 1)
        GLOBAL(dials)[dial] = value;
}

struct blend_job {
    uint8_t k;
    uint32_t *dst;
    struct {
        const uint32_t *src;
        int32_t n;
    } from;
    int16_t step;
};
struct blend_extra {
    const uint32_t *bias;
};

KERNEL(blend_u32, uint8_t shift, struct blend_job job, uint32_t *copy, struct blend_extra extra)
{
    dawdle();
    EACH_ITEM(i, job.from.n) {
        job.dst[i] = job.k * job.from.src[i] + (uint32_t)(job.step * i) +
                     (extra.bias ? extra.bias[i] << shift : 1);
        if (copy)
            copy[i] = job.from.src[i];
    }
}

/* demo::triple(unsigned int*, int) */
KERNEL(_ZN4demo6tripleEPji, uint32_t *v, int32_t n)
{
    EACH_ITEM(i, n)
        v[i] *= 3;
}
