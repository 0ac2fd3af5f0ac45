/* Each block counts in its shared memory, if the bins fit, and then adds to the result. Integers
 * give the same sum in any order. */
#include "bins.h"
#include "launches.cuh"

constexpr int SHARED_BINS = 8192, AT_ONCE = 4;

DEFINE_FIND_BIN(find_bin, float)
DEFINE_FIND_BIN(find_bin, double)

template <class T> struct Edges {
    const T *at;
    int bins;
    T first, last, scale;

    __device__ Edges(const T *edges, int count)
        : at(edges), bins(count), first(edges[0]), last(edges[count]),
          scale((T)count / (last - first))
    {
    }

    __device__ int operator()(T x) const
    {
        return find_bin(x, at, bins, first, last, scale);
    }
};

/* A thread loads several values at a time, so that they are in flight together. */
template <class T, class Use> static __device__ void for_each_value(const T *x, int64_t n, Use use)
{
    const int64_t step = gridDim.x * (int64_t)blockDim.x;
    for (int64_t i = thread_number(); i < n; i += AT_ONCE * step) {
        T values[AT_ONCE];
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            values[k] = i + k * step < n ? x[i + k * step] : T();
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            if (i + k * step < n)
                use(i + k * step, values[k]);
    }
}

template <class T, class Find>
static __device__ void count(int64_t *counts, const T *x, int bins, int64_t n, Find find)
{
    __shared__ unsigned own[SHARED_BINS];
    unsigned long long *totals = (unsigned long long *)counts;
    const int shared_bins = min(bins, SHARED_BINS);
    for (int bin = threadIdx.x; bin < shared_bins; bin += blockDim.x)
        own[bin] = 0;
    __syncthreads();
    for_each_value(x, n, [&](int64_t, T value) {
        const unsigned bin = find(value);
        if (bin < (unsigned)shared_bins)
            atomicAdd(&own[bin], 1U);
        else if (bin < (unsigned)bins)
            atomicAdd(&totals[bin], 1ULL);
    });
    __syncthreads();
    for (int bin = threadIdx.x; bin < shared_bins; bin += blockDim.x)
        if (own[bin])
            atomicAdd(&totals[bin], (unsigned long long)own[bin]);
}

template <class T>
__global__ void count_bins(int64_t *counts, const T *__restrict__ x, const T *__restrict__ edges,
                           int bins, int64_t n)
{
    count(counts, x, bins, n, Edges<T>(edges, bins));
}

template <class T>
__global__ void find_bins(int *y, const T *__restrict__ x, const T *__restrict__ edges, int bins,
                          int64_t n)
{
    const Edges<T> find(edges, bins);
    for_each_value(x, n, [&](int64_t i, T value) { y[i] = find(value); });
}

__global__ void count_groups(int64_t *counts, const int *__restrict__ x, int bins, int64_t n)
{
    count(counts, x, bins, n, [](int group) { return group; });
}
