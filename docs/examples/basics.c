/* Host kernels for the examples in the manual. basics.gk declares most of them. */
#include <stdint.h>

void iota(float *y, int32_t n)
{
    for (int32_t i = 0; i < n; i++)
        y[i] = (float)i;
}

void scale(float *y, const float *x, int32_t n, float factor)
{
    for (int32_t i = 0; i < n; i++)
        y[i] = factor * x[i];
}

void add(float *y, const float *a, const float *b, int32_t n)
{
    for (int32_t i = 0; i < n; i++)
        y[i] = a[i] + b[i];
}

void sum(float *total, const float *x, int32_t n)
{
    *total = 0;
    for (int32_t i = 0; i < n; i++)
        *total += x[i];
}

void matvec(float *y, const float *w, const float *x, int32_t m, int32_t n)
{
    for (int32_t row = 0; row < m; row++, w += n) {
        y[row] = 0;
        for (int32_t i = 0; i < n; i++)
            y[row] += w[i] * x[i];
    }
}

void range(float *lo, float *hi, const float *x, int32_t n)
{
    for (int32_t i = 0; i < n; i++) {
        *lo = x[i] < *lo ? x[i] : *lo;
        *hi = x[i] > *hi ? x[i] : *hi;
    }
}

void resize(float *y, const float *x, int32_t rows, int32_t n)
{
    for (int32_t i = 0; i < rows; i++)
        y[i] = x[(int64_t)i * n / rows];
}

void exceeds(_Bool *does, const float *x, int32_t n, float limit)
{
    *does = 0;
    for (int32_t i = 0; i < n; i++)
        *does |= x[i] > limit;
}
