/* The writes through indices that take several launches, and no sort. */
#include <algorithm>

#include "scatter.cuh"

/* Only the rows that are named are touched, so the time does not grow with the target. */
static __global__ void find_last(int *last, const int *at, int count, bool clears)
{
    const int64_t index = thread_number();
    if (index >= count || at[index] < 0)
        return;
    if (clears)
        last[at[index]] = 0;
    else
        atomicMax(&last[at[index]], (int)index);
}

template <class T> static __global__ void put_last(Scatter<T> s, const int *last)
{
    const int64_t element = thread_number();
    if (element >= s.elements())
        return;
    const int index = s.index_of(element), row = s.at[index];
    if (row >= 0 && last[row] == index)
        s.target(row, s.column_of(element)) = s.value(index, s.column_of(element));
}

template <int BYTES>
static void launch_put(gkrt_call *call, void *y, const int *at, const void *values, int64_t width,
                       bool uniform, int count)
{
    using T = typename Word<BYTES>::Type;
    const Scatter<T> s = {(T *)y, at, (const T *)values, width, uniform, count};
    put_last<<<blocks_for(s.elements()), BLOCK, 0, (cudaStream_t)call->stream>>>(
        s, (const int *)call->workspace);
}

extern "C" int put_last_rows(gkrt_call *call, void *y, const int *at, const void *values,
                             int64_t width, bool uniform, int count, int rows, int element_bytes)
{
    count = rows > 0 ? count : 0;
    for (int step = 0; step < 2; step++)
        find_last<<<blocks_for(count), BLOCK, 0, (cudaStream_t)call->stream>>>(
            (int *)call->workspace, at, count, step == 0);
    const auto put = element_bytes == 1   ? launch_put<1>
                     : element_bytes == 2 ? launch_put<2>
                     : element_bytes == 4 ? launch_put<4>
                     : element_bytes == 8 ? launch_put<8>
                                          : launch_put<16>;
    put(call, y, at, values, width, uniform, count);
    return report(call, cudaGetLastError());
}

/* The lanes of a warp add their values to its own sums. Where several have the same cell, the first
 * collects the others' values in the order of the lanes. */
static __device__ void add_in_order(double *sums, int cell, double value)
{
    const int lane = threadIdx.x % 32;
    const unsigned peers = __match_any_sync(~0U, cell);
    const bool collects = cell >= 0 && __ffs(peers) - 1 == lane;
    double sum = value;
    for (unsigned rest = collects ? peers & (peers - 1) : 0; __any_sync(~0U, rest);
         rest &= rest - 1) {
        const double other = __shfl_sync(~0U, value, rest ? __ffs(rest) - 1 : lane);
        sum = rest ? sum + other : sum;
    }
    if (collects)
        sums[cell] += sum;
    __syncwarp();
}

/* Sums begin as -0, which changes no value that it is added to. */
template <class T> static __global__ void sum_by_blocks(double *partials, Scatter<T> s, int cells)
{
    constexpr int AT_ONCE = 4;
    extern __shared__ double sums[];
    const int warps = blockDim.x / 32, lane = threadIdx.x % 32;
    const int64_t step = gridDim.x * (int64_t)blockDim.x;
    for (int i = threadIdx.x; i < warps * cells; i += blockDim.x)
        sums[i] = -0.0;
    __syncthreads();
    for (int64_t first = thread_number() - lane; first < s.elements(); first += AT_ONCE * step) {
        int rows[AT_ONCE], columns[AT_ONCE];
        T values[AT_ONCE];
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++) {
            const int64_t element = min(first + lane + k * step, s.elements() - 1);
            columns[k] = (int)s.column_of(element);
            rows[k] = s.at[s.index_of(element)];
            values[k] = s.value(s.index_of(element), columns[k]);
        }
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++) {
            const int64_t cell = rows[k] * s.width + columns[k];
            const bool counts =
                first + lane + k * step < s.elements() && rows[k] >= 0 && cell < cells;
            add_in_order(sums + threadIdx.x / 32 * cells, counts ? (int)cell : -1, values[k]);
        }
    }
    __syncthreads();
    for (int cell = threadIdx.x; cell < cells; cell += blockDim.x) {
        double sum = sums[cell];
        for (int warp = 1; warp < warps; warp++)
            sum += sums[warp * cells + cell];
        partials[blockIdx.x * cells + cell] = sum;
    }
}

/* A block has 32 cells, and 32 threads for each. */
template <class T>
static __global__ void __launch_bounds__(1024)
    add_partials(T *y, const double *partials, int cells, int blocks)
{
    __shared__ double sums[32][32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, cell = blockIdx.x * 32 + lane;
    double sum = -0.0;
    for (int block = warp; cell < cells && block < blocks; block += 32)
        sum += partials[block * cells + cell];
    sums[warp][lane] = sum;
    __syncthreads();
    if (warp > 0 || cell >= cells)
        return;
    for (int other = 1; other < 32; other++)
        sum += sums[other][lane];
    y[cell] = (T)(y[cell] + sum);
}

template <class T> static int add_few(gkrt_call *call, Scatter<T> s, int cells)
{
    constexpr int SHARED_SUMS = 6144, MOST_BLOCKS = 512;
    const cudaStream_t stream = (cudaStream_t)call->stream;
    const int warps = std::min(SHARED_SUMS / std::max(cells, 1), 8);
    const int blocks =
        (int)std::min<int64_t>(s.elements() / std::max(2 * cells, 2048) + 1, MOST_BLOCKS);
    Workspace space(call);
    double *partials = space.take<double>((int64_t)blocks * cells);
    if (warps == 0)
        return gkrt_fail(call, "%d sums do not fit in shared memory", cells);
    if (!space.start)
        return space.answer(call);
    sum_by_blocks<<<blocks, 32 * warps, sizeof(double) * warps * cells, stream>>>(partials, s,
                                                                                  cells);
    add_partials<<<cells / 32 + 1, 1024, 0, stream>>>(s.y, partials, cells, blocks);
    return report(call, cudaGetLastError());
}

extern "C" int add_real_rows(gkrt_call *call, void *y, const int *at, const void *values,
                             int64_t width, bool uniform, int count, int rows, int reals,
                             bool is_double)
{
    width *= reals;
    const int cells = (int)(rows * width);
    return is_double
               ? add_few<double>(
                     call, {(double *)y, at, (const double *)values, width, uniform, count}, cells)
               : add_few<float>(
                     call, {(float *)y, at, (const float *)values, width, uniform, count}, cells);
}
