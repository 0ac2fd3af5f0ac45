/* The functions that fft.gk and real_fft.gk declare, given a back end's `plan_dft` and `run_dft`.
 */
#ifndef STD_FFT_H
#define STD_FFT_H

#include "numbers.h"

/* The data is `total` elements, in blocks of `n` rows of `step`. */
struct transform {
    enum type type;
    bool inverse;
    int64_t n, step, total;
    bool is_real; /* then so is that data, `step` is 1, and the spectrum has rows of n / 2 + 1 */
};

static int plan_dft(gkrt_call *call, struct transform t);
static int run_dft(gkrt_call *call, struct transform t, void *y, void *x);

#define DFT(name, type)                                                                           \
    int plan_dft_##name(gkrt_call *call, void *y, const void *x, int axis, bool inverse,          \
                        int64_t n, int64_t step, int64_t total)                                   \
    {                                                                                             \
        (void)y, (void)x, (void)axis;                                                             \
        return total ? plan_dft(call, (struct transform){type, inverse, n, step, total, false})   \
                     : 0;                                                                         \
    }                                                                                             \
    int dft_##name(gkrt_call *call, void *y, const void *x, int axis, bool inverse, int64_t n,    \
                   int64_t step, int64_t total)                                                   \
    {                                                                                             \
        (void)axis;                                                                               \
        return total ? run_dft(call, (struct transform){type, inverse, n, step, total, false}, y, \
                               (void *)x)                                                         \
                     : 0;                                                                         \
    }
DFT(c64, C64)
DFT(c128, C128)

#define REAL_DFT(name, type, inverse, INPUT)                                                     \
    int plan_##name(gkrt_call *call, void *to, INPUT *from, int64_t n, int64_t total)            \
    {                                                                                            \
        (void)to, (void)from;                                                                    \
        return total ? plan_dft(call, (struct transform){type, inverse, n, 1, total, true}) : 0; \
    }                                                                                            \
    int name(gkrt_call *call, void *to, INPUT *from, int64_t n, int64_t total)                   \
    {                                                                                            \
        return total ? run_dft(call, (struct transform){type, inverse, n, 1, total, true}, to,   \
                               (void *)from)                                                     \
                     : 0;                                                                        \
    }
REAL_DFT(real_dft_f32, C64, false, const void)
REAL_DFT(real_dft_f64, C128, false, const void)
REAL_DFT(inverse_real_dft_f32, C64, true, void)
REAL_DFT(inverse_real_dft_f64, C128, true, void)

#endif
