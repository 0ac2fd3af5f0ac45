/* The functions that blas.gk declares, for each type and both back ends. */
#include "blas.h"

static int start_product(gkrt_call *call, struct product p)
{
    /* Matrices that lie end to end and share their other factor are one taller matrix. */
    if (p.count > 1 && p.b_step == 0 && !p.transpose_a && (int64_t)p.count * p.m <= INT32_MAX &&
        p.a_step == (int64_t)p.m * p.lda && p.c_step == (int64_t)p.m * p.ldc) {
        p.m *= p.count;
        p.count = 1;
    }
    p.lda = leading(p.lda);
    p.ldb = leading(p.ldb);
    return p.count && p.m && p.n ? multiply(call, &p) : 0;
}

#define PRODUCTS(name, type)                                                                       \
    int gemm_##name(gkrt_call *call, void *c, const void *a, const void *b, bool transpose_a,      \
                    bool transpose_b, double alpha, double beta, int m, int n, int k, int ldc,     \
                    int lda, int ldb, bool tf32)                                                   \
    {                                                                                              \
        return start_product(call, (struct product){type, c, a, b, transpose_a, transpose_b,       \
                                                    alpha, beta, m, n, k, ldc, lda, ldb,           \
                                                    .count = 1, .tf32 = tf32});                    \
    }                                                                                              \
    int matmul_##name(gkrt_call *call, void *c, const void *a, const void *b, bool transpose_a,    \
                      bool transpose_b, double alpha, int m, int n, int k, int ldc, int lda,       \
                      int ldb, bool tf32)                                                          \
    {                                                                                              \
        return gemm_##name(call, c, a, b, transpose_a, transpose_b, alpha, 0, m, n, k, ldc, lda,   \
                           ldb, tf32);                                                             \
    }                                                                                              \
    int matvec_##name(gkrt_call *call, void *y, const void *a, const void *x, bool transpose_a,    \
                      int m, int k, int y_step, int lda, int x_step)                               \
    {                                                                                              \
        return gemm_##name(call, y, a, x, transpose_a, false, 1, 0, m, 1, k, y_step, lda, x_step,  \
                           false);                                                                 \
    }                                                                                              \
    int matmul_batched_##name(gkrt_call *call, void *c, const void *a, const void *b,              \
                              bool transpose_a, bool transpose_b, int count, int m, int n, int k,  \
                              int ldc, int lda, int ldb, int64_t c_step, int64_t a_step,           \
                              int64_t b_step, bool tf32)                                           \
    {                                                                                              \
        return start_product(call, (struct product){type, c, a, b, transpose_a, transpose_b, 1, 0, \
                                                    m, n, k, ldc, lda, ldb, count, c_step, a_step, \
                                                    b_step, tf32});                                \
    }
EACH_TYPE(PRODUCTS)

#define TRIANGLES(name, type)                                                                      \
    int syrk_##name(gkrt_call *call, void *c, const void *a, bool lower, bool adjoint,             \
                    double alpha, double beta, int n, int k, int ldc, int lda)                     \
    {                                                                                              \
        return n ? update_triangle(call, type, c, a, lower, adjoint, alpha, beta, n, k, ldc,       \
                                   leading(lda))                                                   \
                 : 0;                                                                              \
    }                                                                                              \
    int trsm_##name(gkrt_call *call, void *b, const void *a, bool lower, bool adjoint, bool right, \
                    int m, int n, int ldb, int lda)                                                \
    {                                                                                              \
        return m && n ? solve_triangle(call, type, b, a, lower, adjoint, right, m, n, ldb, lda)    \
                      : 0;                                                                         \
    }
EACH_FULL_TYPE(TRIANGLES)
