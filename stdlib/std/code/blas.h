/* What each back end does for blas.gk. Matrices are row-major, and no result is empty. */
#ifndef STD_BLAS_H
#define STD_BLAS_H

#include "numbers.h"

struct product {
    enum type type;
    void *c;
    const void *a, *b;
    bool transpose_a, transpose_b;
    double alpha, beta;
    int m, n, k, ldc, lda, ldb;
    int count;
    int64_t c_step, a_step, b_step;
    bool tf32; /* a GPU may round f32 factors to 10 bits */
};

int multiply(gkrt_call *call, const struct product *p);
int update_triangle(gkrt_call *call, enum type type, void *c, const void *a, bool lower,
                    bool adjoint, double alpha, double beta, int n, int k, int ldc, int lda);
int solve_triangle(gkrt_call *call, enum type type, void *b, const void *a, bool lower,
                   bool adjoint, bool right, int m, int n, int ldb, int lda);

#endif
