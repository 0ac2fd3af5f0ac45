/* Adds floats to many rows, in an order that only the indices decide. A stable sort brings the
 * indices of each row together as a run, and the thread at its start adds it up. So that a long run
 * does not hold up the rest, the parts that lie in further chunks are added up beforehand. */
#include <cub/device/device_radix_sort.cuh>

#include "scatter.cuh"

constexpr int CHUNK = 128;

struct Runs {
    const unsigned *rows, *indices; /* sorted */
    double *partials;               /* for each chunk and column */
};

static __global__ void number_indices(unsigned *rows, unsigned *indices, const int *at, int count)
{
    const int64_t i = thread_number();
    if (i < count) {
        rows[i] = at[i];
        indices[i] = (unsigned)i;
    }
}

/* From `first` to the end of its run or its chunk. */
template <class T>
static __device__ double sum_part(const Scatter<T> &s, const Runs &runs, int64_t first,
                                  int64_t column)
{
    const int64_t end = min((first / CHUNK + 1) * CHUNK, (int64_t)s.count);
    double sum = -0.0;
    for (int64_t i = first; i < end && runs.rows[i] == runs.rows[first]; i++)
        sum += s.value(runs.indices[i], column);
    return sum;
}

template <class T> static __global__ void sum_further_parts(Scatter<T> s, Runs runs)
{
    const int64_t own = thread_number();
    if (own >= (s.count + (int64_t)CHUNK - 1) / CHUNK * s.width)
        return;
    const int64_t first = (int64_t)s.index_of(own) * CHUNK;
    if (first > 0 && runs.rows[first] == runs.rows[first - 1])
        runs.partials[own] = sum_part(s, runs, first, s.column_of(own));
}

template <class T> static __global__ void add_runs(Scatter<T> s, Runs runs, unsigned rows)
{
    const int64_t element = thread_number();
    if (element >= s.elements())
        return;
    const int64_t first = s.index_of(element), column = s.column_of(element);
    const unsigned row = runs.rows[first];
    if (row >= rows || (first > 0 && runs.rows[first - 1] == row))
        return;
    double sum = sum_part(s, runs, first, column);
    for (int64_t chunk = first / CHUNK + 1;
         chunk * CHUNK < s.count && runs.rows[chunk * CHUNK] == row; chunk++)
        sum += runs.partials[chunk * s.width + column];
    s.target(row, column) = (T)(s.target(row, column) + sum);
}

template <class T> static void add(Scatter<T> s, Runs runs, int rows, cudaStream_t stream)
{
    sum_further_parts<<<blocks_for(divide_up(s.count, CHUNK) * s.width), BLOCK, 0, stream>>>(s,
                                                                                             runs);
    add_runs<<<blocks_for(s.elements()), BLOCK, 0, stream>>>(s, runs, rows);
}

extern "C" int add_real_rows(gkrt_call *call, void *y, const int *at, const void *values,
                             int64_t width, bool uniform, int count, int rows, int reals,
                             bool is_double)
{
    const cudaStream_t stream = (cudaStream_t)call->stream;
    /* With this many bits, -1 comes after every row. */
    const int bits = 32 - __builtin_clz(rows | 1);
    width *= reals;
    Workspace space(call);
    cub::DoubleBuffer<unsigned> keys, indices;
    for (int i = 0; i < 2; i++) {
        keys.d_buffers[i] = space.take<unsigned>(count);
        indices.d_buffers[i] = space.take<unsigned>(count);
    }
    double *partials = space.take<double>(divide_up(count, CHUNK) * width);
    size_t bytes = 0;
    const auto sort = [&](void *spare) {
        return cub::DeviceRadixSort::SortPairs(spare, bytes, keys, indices, count, 0, bits, stream);
    };
    if (cudaError_t error = sort(nullptr))
        return report(call, error);
    char *spare = space.take<char>((int64_t)bytes);
    if (!space.start)
        return space.answer(call);
    number_indices<<<blocks_for(count), BLOCK, 0, stream>>>(keys.Current(), indices.Current(), at,
                                                            count);
    if (cudaError_t error = sort(spare))
        return report(call, error);
    const Runs runs = {keys.Current(), indices.Current(), partials};
    if (is_double)
        add<double>({(double *)y, at, (const double *)values, width, uniform, count}, runs, rows,
                    stream);
    else
        add<float>({(float *)y, at, (const float *)values, width, uniform, count}, runs, rows,
                   stream);
    return report(call, cudaGetLastError());
}
