/* How the threads of gkc's generated kernels move data and work together. A thread group
 * reduces one result. */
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
template <class T> GK_FUNCTION T shuffle(T value, int distance)
{
    constexpr int WORDS = (sizeof(T) + 3) / 4;
    u32 words[WORDS] = {};
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (int i = 0; i < WORDS; i++)
        words[i] = __shfl_xor_sync(~0U, words[i], distance);
    memcpy(&value, words, sizeof value);
    return value;
}

template <int BYTES> GK_FUNCTION void *shared_bytes()
{
    __shared__ uint4 bytes[(BYTES + 15) / 16];
    return bytes;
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

/* Two threads combine `own` with what the other gives. The lower one's comes first, so that they
 * get the same bits. */
template <class T, class F> GK_FUNCTION T exchange(T own, T given, int distance, F combine)
{
    const bool is_upper = threadIdx.x & distance;
    const T got = shuffle(given, distance);
    return combine(is_upper ? got : own, is_upper ? own : got);
}

template <int FROM, int END, class T, class F> GK_FUNCTION T combine_in_warp(T value, F combine)
{
#pragma unroll
    for (int distance = FROM; distance < END; distance *= 2)
        value = exchange(value, value, distance, combine);
    return value;
}

/* Each group of adjacent threads has COUNT totals, of which a thread with `has_one` has that of its
 * `place`. */
template <int BLOCK, int THREADS, int COUNT, class T, class F>
GK_FUNCTION T combine_warps(T value, bool has_one, int place, F combine)
{
    constexpr int EACH = (COUNT + 31) / 32, LANES = COUNT / EACH;
    T *const totals = (T *)shared_bytes<BLOCK / 8 * 16>() + threadIdx.x / THREADS * COUNT;
    T own[EACH];
    __syncthreads();
    if (has_one)
        totals[place] = value;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < EACH; i++)
        own[i] = totals[threadIdx.x % LANES * EACH + i];
    return combine_in_warp<1, LANES>(combine_pairwise(own, combine), combine);
}

/* Combines pairwise over a group of THREADS, whose numbers differ by APART. They all get the
 * result. The whole block must call it. */
template <int BLOCK, int THREADS, int APART, class T, class F>
GK_FUNCTION T combine_group(T value, F combine)
{
    constexpr int ROOM = APART < 32 ? 32 / APART : 1, IN_WARP = THREADS < ROOM ? THREADS : ROOM;
    constexpr int WARPS = THREADS / IN_WARP;
    value = combine_in_warp<APART, APART * IN_WARP>(value, combine);
    if constexpr (WARPS > 1 && APART == 1) {
        return combine_warps<BLOCK, THREADS, WARPS>(value, threadIdx.x % 32 == 0,
                                                    threadIdx.x % THREADS / 32, combine);
    } else if constexpr (WARPS > 1) {
        T *const totals = (T *)shared_bytes<BLOCK *(sizeof(T) > 8 ? 16 : 8)>(), own[WARPS];
        const unsigned first = threadIdx.x - threadIdx.x / APART % THREADS * APART;
        __syncthreads();
        totals[threadIdx.x] = value;
        __syncthreads();
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++)
            own[warp] = totals[first + warp * IN_WARP * APART];
        return combine_pairwise(own, combine);
    }
    return value;
}

/* Combines all of a group's lanes in the order of their items. With STRIDED, a thread's four lie a
 * group apart, so each is first combined across the threads; the first two exchanges leave a thread
 * with only one of them. */
template <int BLOCK, int THREADS, int APART, bool STRIDED, class T, class F>
GK_FUNCTION T combine_lanes(T (&lanes)[4], F combine)
{
    if constexpr (!STRIDED) {
        return combine_group<BLOCK, THREADS, APART>(combine_pairwise(lanes, combine), combine);
    } else if constexpr (THREADS < 4) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            lanes[i] = combine_in_warp<1, THREADS>(lanes[i], combine);
        return combine_pairwise(lanes, combine);
    } else {
        const bool is_odd = threadIdx.x & 1, is_upper = threadIdx.x & 2;
        const T a = exchange(is_odd ? lanes[2] : lanes[0], is_odd ? lanes[0] : lanes[2], 1,
                             combine),
                b = exchange(is_odd ? lanes[3] : lanes[1], is_odd ? lanes[1] : lanes[3], 1,
                             combine);
        T value = exchange(is_upper ? b : a, is_upper ? a : b, 2, combine);
        value = combine_in_warp<4, (THREADS < 32 ? THREADS : 32)>(value, combine);
        if constexpr (THREADS > 32)
            return combine_warps<BLOCK, THREADS, THREADS / 8>(
                value, threadIdx.x % 32 < 4,
                (2 * is_odd + is_upper) * (THREADS / 32) + threadIdx.x % THREADS / 32, combine);
        value = exchange(value, value, 2, combine);
        return exchange(value, value, 1, combine);
    }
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

/* The total of what each of the blocks left, for the same group. */
template <int BLOCK, int THREADS, int APART, class T, class F>
GK_FUNCTION T combine_blocks(const T *partials, int blocks, bool is_active, T nothing, F combine)
{
    T total = nothing;
#pragma unroll 4
    for (int i = threadIdx.x / APART % THREADS; i < blocks; i += THREADS)
        if (is_active)
            total = combine(total, partials[i]);
    return combine_group<BLOCK, THREADS, APART>(total, combine);
}

#endif
