/* Sorts short rows with Batcher's bitonic network, and searches sorted ones. */
#include "launches.cuh"
#include "sort_keys.h"

constexpr int TILE = 2048, SORTING_THREADS = 512;

/* A block takes as many rows as fill its tile, each padded to a power of two with the greatest key.
 * Ties are broken by the index, which makes the sort stable and keeps the padding last. */
template <int BYTES, bool GIVES_INDICES>
__global__ void __launch_bounds__(SORTING_THREADS)
    sort_rows(void *y, const void *x, int64_t outer, int64_t n, int64_t inner, bool downwards,
              int kind, int padded)
{
    using Key = typename Word<BYTES>::Type;
    __shared__ Key keys[TILE];
    __shared__ unsigned short indices[GIVES_INDICES ? TILE : 1];
    const int64_t first_row = blockIdx.x * (int64_t)(TILE / padded);
    const int rows = (int)min((int64_t)(TILE / padded), outer * inner - first_row),
              slots = rows * padded;
    const int shift = __ffs(padded) - 1;
    /* Neighbouring threads take neighbours in memory. */
    const auto slot_of = [=](int turn) {
        return inner == 1 ? turn : (turn % rows << shift) + turn / rows;
    };
    const auto place_of = [=](int slot) {
        return start_of_row(first_row + (slot >> shift), n, inner) + (slot & (padded - 1)) * inner;
    };
    for (int turn = threadIdx.x; turn < slots; turn += SORTING_THREADS) {
        const int slot = slot_of(turn), index = slot & (padded - 1);
        keys[slot] = index < n ? (Key)key_of(((const Key *)x)[place_of(slot)], BYTES, kind,
                                             GIVES_INDICES, downwards)
                               : ~(Key)0;
        if (GIVES_INDICES)
            indices[slot] = (unsigned short)index;
    }
    for (int run = 2; run <= padded; run *= 2)
        for (int distance = run / 2; distance > 0; distance /= 2) {
            __syncthreads();
            for (int pair = threadIdx.x; pair < slots / 2; pair += SORTING_THREADS) {
                const int a = 2 * pair - (pair & (distance - 1)), b = a + distance;
                const Key first = keys[a], second = keys[b];
                const unsigned short i = GIVES_INDICES ? indices[a] : 0,
                                     k = GIVES_INDICES ? indices[b] : 0;
                const bool ascends = (a & run & (padded - 1)) == 0;
                if ((first > second || (first == second && i > k)) != ascends)
                    continue;
                keys[a] = second;
                keys[b] = first;
                if (GIVES_INDICES) {
                    indices[a] = k;
                    indices[b] = i;
                }
            }
        }
    __syncthreads();
    for (int turn = threadIdx.x; turn < slots; turn += SORTING_THREADS) {
        const int slot = slot_of(turn);
        if ((slot & (padded - 1)) >= n)
            continue;
        if (GIVES_INDICES)
            ((int64_t *)y)[place_of(slot)] = indices[slot];
        else
            ((Key *)y)[place_of(slot)] = (Key)element_of(keys[slot], BYTES, kind, downwards);
    }
}

template <class T>
__global__ void search_sorted(int64_t *y, const T *sorted, const T *x, bool right, int64_t n,
                              int64_t count)
{
    const int64_t i = thread_number();
    if (i >= count)
        return;
    const T value = x[i];
    int64_t found = 0;
    for (int64_t left = n; left > 0; left /= 2)
        found += SEARCH_STEP(sorted[found + left / 2], value, right, left);
    y[i] = found;
}
