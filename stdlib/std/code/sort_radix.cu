/* Sorts long rows with CUB's radix sorts, which are stable. It is built for one KEY_BYTES, with or
 * without GIVES_INDICES. The keys are laid out row by row first, and there are fewer than 2^31. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

#include "launches.cuh"
#include "sort_keys.h"

using Key = Word<KEY_BYTES>::Type;

struct Rows {
    int count, n;
    int64_t inner;
    bool downwards;
    int kind;

    __device__ int64_t place_of(int i) const
    {
        return inner == 1 ? i : start_of_row(i / n, n, inner) + i % n * inner;
    }
};

static __global__ void make_keys(Key *keys, unsigned *indices, int *offsets, const Key *x,
                                 Rows rows)
{
    const int64_t i = thread_number();
    if (i <= rows.count)
        offsets[i] = (int)i * rows.n;
    if (i >= rows.count * rows.n)
        return;
    keys[i] =
        (Key)key_of(x[rows.place_of((int)i)], KEY_BYTES, rows.kind, GIVES_INDICES, rows.downwards);
    if (GIVES_INDICES)
        indices[i] = (int)i % rows.n;
}

static __global__ void write_result(void *y, const Key *keys, const unsigned *indices, Rows rows)
{
    const int64_t i = thread_number();
    if (i >= rows.count * rows.n)
        return;
    if (GIVES_INDICES)
        ((int64_t *)y)[rows.place_of((int)i)] = indices[i];
    else
        ((Key *)y)[rows.place_of((int)i)] =
            (Key)element_of(keys[i], KEY_BYTES, rows.kind, rows.downwards);
}

struct Sorter {
    Rows rows;
    cub::DoubleBuffer<Key> keys;
    cub::DoubleBuffer<unsigned> indices;
    int *offsets;
    cudaStream_t stream;

    /* Each row has a block to itself. */
    cudaError_t sort_together(void *spare, size_t &bytes)
    {
#if GIVES_INDICES
        return cub::DeviceSegmentedRadixSort::SortPairs(spare, bytes, keys, indices,
                                                        rows.count * rows.n, rows.count, offsets,
                                                        offsets + 1, 0, 8 * KEY_BYTES, stream);
#else
        return cub::DeviceSegmentedRadixSort::SortKeys(spare, bytes, keys, rows.count * rows.n,
                                                       rows.count, offsets, offsets + 1, 0,
                                                       8 * KEY_BYTES, stream);
#endif
    }

    /* Each row has the whole GPU. All end in the same one of the two buffers. */
    cudaError_t sort_in_turn(void *spare, size_t &bytes)
    {
        cudaError_t error = cudaSuccess;
        for (int row = 0; !error && row < (spare ? rows.count : 1); row++) {
            const int start = row * rows.n;
            cub::DoubleBuffer<Key> own(keys.d_buffers[0] + start, keys.d_buffers[1] + start);
#if GIVES_INDICES
            cub::DoubleBuffer<unsigned> order(indices.d_buffers[0] + start,
                                              indices.d_buffers[1] + start);
            error = cub::DeviceRadixSort::SortPairs(spare, bytes, own, order, rows.n, 0,
                                                    8 * KEY_BYTES, stream);
            indices.selector = order.selector;
#else
            error =
                cub::DeviceRadixSort::SortKeys(spare, bytes, own, rows.n, 0, 8 * KEY_BYTES, stream);
#endif
            keys.selector = own.selector;
        }
        return error;
    }

    /* With no `spare` memory, it only finds how much it needs. */
    cudaError_t sort(void *spare, size_t &bytes)
    {
        /* About what one block sorts in the time that the launches of a whole sort take. */
        constexpr int WORTH_A_SORT = 12000;
        if (rows.count == 0 || rows.n == 0)
            return cudaSuccess;
        return rows.count == 1 || rows.count < rows.n / WORTH_A_SORT ? sort_in_turn(spare, bytes)
                                                                     : sort_together(spare, bytes);
    }
};

extern "C" int sort_long(gkrt_call *call, void *y, const void *x, int64_t outer, int64_t n,
                         int64_t inner, bool downwards, int kind)
{
    const int64_t total = outer * n * inner;
    Workspace space(call);
    Sorter sorter;
    sorter.rows = {(int)(outer * inner), (int)n, inner, downwards, kind};
    sorter.stream = (cudaStream_t)call->stream;
    sorter.offsets = space.take<int>(outer * inner + 1);
    for (int i = 0; i < 2; i++) {
        sorter.keys.d_buffers[i] = space.take<Key>(total);
        sorter.indices.d_buffers[i] = space.take<unsigned>(GIVES_INDICES ? total : 0);
    }
    size_t bytes = 0;
    if (cudaError_t error = Sorter(sorter).sort(nullptr, bytes))
        return report(call, error);
    char *spare = space.take<char>((int64_t)bytes);
    if (!space.start)
        return space.answer(call);
    make_keys<<<blocks_for(total + 1), BLOCK, 0, sorter.stream>>>(
        sorter.keys.Current(), sorter.indices.Current(), sorter.offsets, (const Key *)x,
        sorter.rows);
    if (cudaError_t error = sorter.sort(spare, bytes))
        return report(call, error);
    write_result<<<blocks_for(total), BLOCK, 0, sorter.stream>>>(
        y, sorter.keys.Current(), sorter.indices.Current(), sorter.rows);
    return report(call, cudaGetLastError());
}
