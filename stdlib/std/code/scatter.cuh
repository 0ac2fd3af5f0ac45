/* The operands of a write through indices; std/scatter.gk describes them. */
#ifndef STD_SCATTER_CUH
#define STD_SCATTER_CUH

#include "launches.cuh"

template <class T> struct Scatter {
    T *y;
    const int *at;
    const T *values;
    int64_t width;
    bool uniform;
    int count;

    __host__ __device__ int64_t elements() const
    {
        return count * width;
    }
    /* These two split the number of one of those elements. */
    __device__ int index_of(int64_t element) const
    {
        return (int)(width == 1 ? element : element / width);
    }
    __device__ int64_t column_of(int64_t element) const
    {
        return element - index_of(element) * width;
    }
    __device__ T value(int index, int64_t column) const
    {
        return values[(uniform ? 0 : index * width) + column];
    }
    __device__ T &target(int row, int64_t column) const
    {
        return y[row * width + column];
    }
};

#endif
