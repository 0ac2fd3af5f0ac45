/* Host kernels for the language cases. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define EACH(i, n) for (int64_t i = 0; i < (n); i++)

void scale(float *y, const float *x, int32_t n, float factor)
{
    EACH(i, n)
        y[i] = factor * x[i];
}

void add(float *sum, const float *a, const float *b, int64_t n)
{
    EACH(i, n)
        sum[i] = a[i] + b[i];
}

void reverse(float *y, const float *x, int32_t n)
{
    EACH(i, n)
        y[i] = x[n - 1 - i];
}

void iota(float *y, int32_t n)
{
    EACH(i, n)
        y[i] = (float)i;
}

void bump(float *y, const float *x, int32_t n)
{
    EACH(i, n)
        y[i] += x[i];
}

void range(float *lo, float *hi, const float *x, int32_t n)
{
    EACH(i, n) {
        *lo = x[i] < *lo ? x[i] : *lo;
        *hi = x[i] > *hi ? x[i] : *hi;
    }
}

void add_to(float *sum, const float *x, int32_t h, int32_t w, int32_t sum_pitch, int32_t x_pitch)
{
    EACH(row, h)
        bump(sum + row * sum_pitch, x + row * x_pitch, w);
}

void interior(float *v, const float *u, int32_t n)
{
    for (int32_t i = 1; i < n - 1; i++)
        v[i] = u[i - 1] + u[i + 1];
}

void sums(float *y, const float *x, float *work, int32_t n)
{
    work[0] = 0;
    EACH(i, n)
        y[i] = work[i + 1] = work[i] + x[i];
}

void gather(float *y, const float *x, int32_t n, int32_t step)
{
    EACH(i, n)
        y[i] = x[i * step];
}

void echo(double *y, int8_t a, uint16_t b, int64_t c, float d, double e, _Bool f, float _Complex g)
{
    const double values[] = {a, b, (double)c, d, e, f, __real__ g, __imag__ g};
    EACH(i, 8)
        y[i] = values[i];
}

void say(int32_t number)
{
    printf("said %d\n", number);
    fflush(stdout);
}

/* The rest go wrong in one place, which the caller chooses. */

void set_at(float *y, float *target, int32_t at)
{
    *y = 1;
    target[at] = 7;
}

void add_at(float *y, float *target, int32_t at)
{
    *y = 1;
    target[at] += 1;
}

void get_at(float *y, float *source, int32_t at)
{
    *y = source[at];
}

void skip_at(uint8_t *y, int32_t n, int32_t at)
{
    EACH(i, n)
        if (i != at)
            y[i] = (uint8_t)i;
}

void set_bytes(uint8_t *y, int32_t n, uint8_t value)
{
    EACH(i, n)
        y[i] = value;
}

static int descend(volatile int depth)
{
    return depth < 0 ? 0 : 1 + descend(depth + 1);
}

void crash(float *y, int32_t how)
{
    float *volatile nowhere = NULL;
    if (how == 0)
        *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference): it is meant to crash */
    if (how == 1)
        abort();
    *y = (float)descend(0);
}
