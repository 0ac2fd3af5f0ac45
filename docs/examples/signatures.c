/* Host kernels for the generic, optional and struct examples in reference/declarations.md. */
#include <stdint.h>

#define CONVERT(name, To, From)                             \
    void name(To y[], const From x[], int32_t n, To offset) \
    {                                                       \
        for (int32_t i = 0; i < n; i++)                     \
            y[i] = (To)x[i] + offset;                       \
    }
CONVERT(convert_i32_f32, int32_t, float)
CONVERT(convert_f64_i32, double, int32_t)

void affine(float *y, float *total, const float *x, const float *bias, float gain, int32_t n)
{
    for (int32_t i = 0; i < n; i++) {
        y[i] = gain * x[i] + (bias ? bias[i] : 0);
        if (total)
            *total += y[i];
    }
}

struct span {
    const float *at;
    int32_t n;
};

struct smoothing {
    float *y;
    struct span from;
    float weights[2];
};

void smooth(struct smoothing job)
{
    for (int32_t i = 0; i + 1 < job.from.n; i++)
        job.y[i] = job.weights[0] * job.from.at[i] + job.weights[1] * job.from.at[i + 1];
}
