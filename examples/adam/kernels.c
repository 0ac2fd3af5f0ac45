/* The host's version of kernels.cu. */
#include <math.h>
#include <stdint.h>

void adam(float *p, float *m, float *v, const float *g, int32_t n, float beta1, float beta2,
          float epsilon, float step_size, float scale)
{
    for (int32_t i = 0; i < n; i++) {
        m[i] = beta1 * m[i] + (1 - beta1) * g[i];
        v[i] = beta2 * v[i] + (1 - beta2) * g[i] * g[i];
        p[i] -= step_size * m[i] / (sqrtf(v[i]) * scale + epsilon);
    }
}
