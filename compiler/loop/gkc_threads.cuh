/* How the threads of gkc's generated kernels move data and work together. A block has 256 threads.
 * A team is the thread group that reduces one result. */
#ifndef GKC_THREADS_CUH
#define GKC_THREADS_CUH

#include "gkc_math.h"

/* Neighbouring elements, which one access moves if their memory is aligned for it. */
template <class T, int N> struct alignas(sizeof(T) * N) pack {
    T at[N];
};

template <class T, int N> GK_FUNCTION bool is_whole(const T *memory, i64 left)
{
    return N == 1 || (left >= N && (uintptr_t)memory % sizeof(pack<T, N>) == 0);
}

template <class T, int N> GK_FUNCTION void load(pack<T, N> &to, const T *from, i64 left)
{
    if (is_whole<T, N>(from, left)) {
        to = *(const pack<T, N> *)from;
        return;
    }
#pragma unroll
    for (int i = 0; i < N; i++)
        to.at[i] = i < left ? from[i] : T{};
}

template <class T, int N> GK_FUNCTION void store(T *to, const pack<T, N> &from, i64 left)
{
    if (is_whole<T, N>(to, left)) {
        *(pack<T, N> *)to = from;
        return;
    }
#pragma unroll
    for (int i = 0; i < N; i++)
        if (i < left)
            to[i] = from.at[i];
}

/* `reciprocal` is INT64_MAX divided by the divisor. This is exact if both numbers fit an i32. */
GK_FUNCTION u32 quotient(u32 number, i64 reciprocal)
{
    const u64 factor = (u64)reciprocal + 1;
    return (u32)((2 * number * (factor >> 32) + __umulhi(2 * number, (u32)factor)) >> 32);
}

/* Through a union, the value would go by way of local memory. */
template <class T> GK_FUNCTION T shuffle_down(T value, int distance)
{
    constexpr int WORDS = (sizeof(T) + 3) / 4;
    u32 words[WORDS] = {};
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (int i = 0; i < WORDS; i++)
        words[i] = __shfl_down_sync(~0U, words[i], distance);
    memcpy(&value, words, sizeof value);
    return value;
}

template <int BYTES> GK_FUNCTION void *shared_bytes()
{
    __shared__ uint4 bytes[BYTES / 16];
    return bytes;
}

/* Transposes a team's lanes, so that each thread gets adjacent ones. The whole block must call it.
 */
template <int THREADS, class T> GK_FUNCTION void trade_lanes(T (&lanes)[4])
{
    T *all = (T *)shared_bytes<4 * 256 * sizeof(T)>();
#pragma unroll
    for (int i = 0; i < 4; i++)
        all[(threadIdx.x / THREADS * 4 + i) * THREADS + threadIdx.x % THREADS] = lanes[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4; i++)
        lanes[i] = all[4 * threadIdx.x + i];
    __syncthreads();
}

/* Neighbours are combined first, and then neighbouring pairs, and so on. */
template <class T, int N, class F> GK_FUNCTION T combine_pairwise(T (&values)[N], F combine)
{
#pragma unroll
    for (int distance = 1; distance < N; distance *= 2)
#pragma unroll
        for (int i = 0; i < N; i += 2 * distance)
            values[i] = combine(values[i], values[i + distance]);
    return values[0];
}

/* Combines pairwise over a team of THREADS, whose numbers differ by APART. Only its first thread
 * gets the result. The whole block must call it. */
template <int THREADS, int APART, class T, class F> GK_FUNCTION T combine_team(T value, F combine)
{
    constexpr int ROOM = APART < 32 ? 32 / APART : 1, IN_WARP = THREADS < ROOM ? THREADS : ROOM;
    constexpr int WARPS = THREADS / IN_WARP, SHIFT = APART == 1 ? 5 : 0;
#pragma unroll
    for (int distance = 1; distance < IN_WARP; distance *= 2)
        value = combine(value, shuffle_down(value, distance * APART));
    if constexpr (WARPS > 1) {
        __shared__ T totals[256 >> SHIFT];
        const unsigned member = threadIdx.x / APART % THREADS;
        if (member % IN_WARP == 0)
            totals[threadIdx.x >> SHIFT] = value;
        __syncthreads();
        if (member == 0) {
            T of_warps[WARPS];
#pragma unroll
            for (int warp = 0; warp < WARPS; warp++)
                of_warps[warp] = totals[(threadIdx.x + warp * IN_WARP * APART) >> SHIFT];
            value = combine_pairwise(of_warps, combine);
        }
    }
    return value;
}

/* True in the last of the blocks to call it, which then sees what the others wrote. The counter is
 * 0 before and after. */
GK_FUNCTION bool is_last_block(u32 *counter, u32 blocks)
{
    u32 earlier = blocks;
    __syncthreads();
    if (threadIdx.x == 0)
        asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                     : "=r"(earlier)
                     : "l"(counter), "r"(blocks - 1)
                     : "memory");
    return __syncthreads_or(earlier == blocks - 1);
}

/* The total of what each of the blocks left, for the same team. */
template <int THREADS, int APART, class T, class F>
GK_FUNCTION T combine_blocks(const T *partials, int blocks, bool is_active, T nothing, F combine)
{
    T total = nothing;
#pragma unroll 4
    for (int i = threadIdx.x / APART % THREADS; i < blocks; i += THREADS)
        if (is_active)
            total = combine(total, partials[i]);
    return combine_team<THREADS, APART>(total, combine);
}

#endif
