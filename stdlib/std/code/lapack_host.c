/* LAPACK is column-major, so it sees the other triangle. Fortran passes a string's length last. Its
 * integers have 32 bits or 64, and a little-endian int64_t serves as either. */
#include <math.h>

#include "numbers.h"

#define POTRF(name, T, Real, routine)                                                              \
    void routine(const char *, const int64_t *, void *, const int64_t *, int64_t *, size_t);       \
    int potrf_##name(gkrt_call *call, int *failed, void *a, bool lower, int n, int lda)            \
    {                                                                                              \
        (void)call;                                                                                \
        int64_t info = 0;                                                                          \
        if (n > 0)                                                                                 \
            routine(lower ? "U" : "L", &(int64_t){n}, a, &(int64_t){lda}, &info, 1);               \
        *failed = (int)info;                                                                       \
        for (int i = 0; i < n && !*failed; i++) /* OpenBLAS lets a NaN through */                  \
            *failed = isnan(((const Real *)((const T *)a + (int64_t)i * lda + i))[0]) ? i + 1 : 0; \
        return 0;                                                                                  \
    }
POTRF(f32, float, float, spotrf_)
POTRF(f64, double, double, dpotrf_)
POTRF(c64, float _Complex, float, cpotrf_)
POTRF(c128, double _Complex, double, zpotrf_)
