/* The indices are taken in order, so the results are NumPy's, bit for bit. */
#include <gkrt_call.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline void copy_rows(char *y, const int *at, const char *values, int64_t bytes,
                             bool uniform, int count)
{
    for (int i = 0; i < count; i++)
        if (at[i] >= 0)
            memcpy(y + at[i] * bytes, values + (uniform ? 0 : i * bytes), (size_t)bytes);
}

void put_rows(void *y, const int *at, const void *values, int64_t width, bool uniform, int count,
              int element_bytes)
{
    const int64_t bytes = width * element_bytes;
    /* A copy of a constant size needs no call. */
    if (bytes == 4)
        copy_rows(y, at, values, 4, uniform, count);
    else if (bytes == 8)
        copy_rows(y, at, values, 8, uniform, count);
    else if (bytes > 0)
        copy_rows(y, at, values, bytes, uniform, count);
}

int put_last_rows(gkrt_call *call, void *y, const int *at, const void *values, int64_t width,
                  bool uniform, int count, int rows, int element_bytes)
{
    (void)call, (void)rows;
    put_rows(y, at, values, width, uniform, count, element_bytes);
    return 0;
}

#define ADD_ROWS(name, T)                                                                         \
    void add_rows_##name(void *y, const int *at, const void *values, int64_t width, bool uniform, \
                         int count)                                                               \
    {                                                                                             \
        T *restrict to = y;                                                                       \
        const T *restrict from = values;                                                          \
        const int64_t step = uniform ? 0 : width;                                                 \
        for (int i = 0; i < count; i++)                                                           \
            if (at[i] >= 0 && width == 1)                                                         \
                to[at[i]] += from[i * step];                                                      \
            else if (at[i] >= 0)                                                                  \
                for (int64_t k = 0; k < width; k++)                                               \
                    to[at[i] * width + k] += from[i * step + k];                                  \
    }
ADD_ROWS(u32, uint32_t)
ADD_ROWS(u64, uint64_t)
ADD_ROWS(f32, float)
ADD_ROWS(f64, double)

int add_real_rows(gkrt_call *call, void *y, const int *at, const void *values, int64_t width,
                  bool uniform, int count, int rows, int reals, bool is_double)
{
    (void)rows;
    if (call->workspace)
        (is_double ? add_rows_f64 : add_rows_f32)(y, at, values, reals * width, uniform, count);
    else
        call->workspace_bytes = 0;
    return 0;
}
