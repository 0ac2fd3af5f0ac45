#include <stdint.h>

void scale(float *y, const float *x, float factor, int32_t n)
{
    for (int32_t i = 0; i < n; i++)
        y[i] = factor * x[i];
}
