/* The writes through indices that take one launch. */
#include "scatter.cuh"

template <int BYTES>
__global__ void put_rows(void *y, const int *at, const void *values, int64_t width, bool uniform,
                         int count, int)
{
    using T = typename Word<BYTES>::Type;
    const Scatter<T> s = {(T *)y, at, (const T *)values, width, uniform, count};
    const int64_t element = thread_number();
    if (element >= s.elements())
        return;
    const int index = s.index_of(element), row = at[index];
    bool is_last = row >= 0;
    for (int later = uniform ? count : index + 1; later < count; later++)
        is_last &= at[later] != row;
    if (is_last)
        s.target(row, s.column_of(element)) = s.value(index, s.column_of(element));
}

template <int BYTES>
__global__ void add_integer_rows(void *y, const int *at, const void *values, int64_t width,
                                 bool uniform, int count)
{
    using T = typename Word<BYTES>::Type;
    const Scatter<T> s = {(T *)y, at, (const T *)values, width, uniform, count};
    const int64_t element = thread_number();
    if (element >= s.elements())
        return;
    const int index = s.index_of(element), row = at[index];
    if (row >= 0)
        atomicAdd(&s.target(row, s.column_of(element)), s.value(index, s.column_of(element)));
}
