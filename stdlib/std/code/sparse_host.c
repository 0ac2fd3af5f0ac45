/* Each sum is made in the order of its row. */
#include "numbers.h"

#define PRODUCTS(name, T)                                                                 \
    void spmv_even_##name(T *y, const int *offsets, const int *columns, const T *values,  \
                          const T *x, int m, int n, int count, int team)                  \
    {                                                                                     \
        (void)n, (void)count, (void)team;                                                 \
        for (int i = 0; i < m; i++) {                                                     \
            T sum = 0;                                                                    \
            for (int at = offsets[i]; at < offsets[i + 1]; at++)                          \
                sum += values[at] * x[columns[at]];                                       \
            y[i] = sum;                                                                   \
        }                                                                                 \
    }                                                                                     \
    int spmv_##name(gkrt_call *call, T *y, const int *offsets, const int *columns,        \
                    const T *values, const T *x, int m, int n, int count)                 \
    {                                                                                     \
        (void)call, (void)n, (void)count;                                                 \
        spmv_even_##name(y, offsets, columns, values, x, m, n, count, 1);                 \
        return 0;                                                                         \
    }                                                                                     \
    int spmm_##name(gkrt_call *call, T *y, const int *offsets, const int *columns,        \
                    const T *values, const T *x, int m, int n, int count, int width)      \
    {                                                                                     \
        (void)call, (void)n, (void)count;                                                 \
        for (int64_t i = 0; i < m; i++) {                                                 \
            for (int j = 0; j < width; j++)                                               \
                y[i * width + j] = 0;                                                     \
            for (int at = offsets[i]; at < offsets[i + 1]; at++)                          \
                for (int j = 0; j < width; j++)                                           \
                    y[i * width + j] += values[at] * x[(int64_t)columns[at] * width + j]; \
        }                                                                                 \
        return 0;                                                                         \
    }
PRODUCTS(f32, float)
PRODUCTS(f64, double)
PRODUCTS(c64, float _Complex)
PRODUCTS(c128, double _Complex)
