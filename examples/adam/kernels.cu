#include <stdint.h>

/* `step_size` and `scale` carry the corrections for the bias of m and of v. */
__global__ void adam(float *p, float *m, float *v, const float *g, int32_t n, float beta1,
                     float beta2, float epsilon, float step_size, float scale)
{
    int32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float gradient = g[i], old = p[i], mean = beta1 * m[i] + (1 - beta1) * gradient,
          square = beta2 * v[i] + (1 - beta2) * gradient * gradient;
    m[i] = mean;
    v[i] = square;
    p[i] = old - step_size * mean / (sqrtf(square) * scale + epsilon);
}
