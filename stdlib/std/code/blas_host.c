/* OpenBLAS is built with integers of 32 bits or of 64, under the same names. Each takes a whole
 * register or stack slot, so passing 64 bits suits both, whichever the process ends up with. */
#ifndef OPENBLAS_USE64BITINT
#define OPENBLAS_USE64BITINT
#endif
#include <cblas.h>
#include <stdlib.h>

#include "blas.h"
#include "halves.h"

static CBLAS_TRANSPOSE operation(bool transposes)
{
    return transposes ? CblasTrans : CblasNoTrans;
}

/* Real factors go by value, and complex ones by address. */
#define CALL(real, complex, ARGUMENTS)                                          \
    (type == F32   ? cblas_s##real(ARGUMENTS((float)alpha, (float)beta))        \
     : type == F64 ? cblas_d##real(ARGUMENTS(alpha, beta))                      \
     : type == C64 ? cblas_c##complex(ARGUMENTS(&FACTOR(alpha), &FACTOR(beta))) \
                   : cblas_z##complex(ARGUMENTS(&FACTOR(alpha), &FACTOR(beta))))
#define FACTOR(value) (factor[]){factor_of(type, value)}[0]

/* gemm would copy the matrix before multiplying it with one column. */
static void multiply_once(const struct product *p)
{
    enum type type = p->type;
    double alpha = p->alpha, beta = p->beta;
#define GEMV(alpha, beta)                                                                     \
    CblasRowMajor, operation(p->transpose_a), p->transpose_a ? p->k : p->m,                   \
        p->transpose_a ? p->m : p->k, alpha, p->a, p->lda, p->b, p->transpose_b ? 1 : p->ldb, \
        beta, p->c, p->ldc
#define GEMM(alpha, beta)                                                                         \
    CblasRowMajor, operation(p->transpose_a), operation(p->transpose_b), p->m, p->n, p->k, alpha, \
        p->a, p->lda, p->b, p->ldb, beta, p->c, p->ldc
    /* With a beta of 0, some versions of gemv still multiply the old values, and keep NaNs. */
    for (int64_t i = 0; p->n == 1 && beta == 0 && i < p->m; i++)
        __builtin_memset((char *)p->c + i * p->ldc * size_of(type), 0, (size_t)size_of(type));
    if (p->n == 1 && p->k > 0)
        CALL(gemv, gemv, GEMV);
    else
        CALL(gemm, gemm, GEMM);
}

static void widen(enum type type, float *to, const void *from, int rows, int columns, int stride)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            to[i * columns + j] = load_element(type, from, i * stride + j);
}

/* OpenBLAS has no halves. They are multiplied as f32, a tile at a time, within the workspace. */
static int multiply_halves(gkrt_call *call, const struct product *p)
{
    enum { TILE = 512 };
    float *a = call->workspace, *b = a + TILE * TILE, *c = b + TILE * TILE;
    if (call->workspace_bytes < 3 * sizeof(float[TILE][TILE]))
        return gkrt_fail(call, "halves need a workspace of 3 MiB on the host");
    for (int64_t i = 0; i < p->m; i += TILE)
        for (int64_t j = 0; j < p->n; j += TILE) {
            int m = (int)minimum_i64(TILE, p->m - i), n = (int)minimum_i64(TILE, p->n - j);
            uint16_t *result = (uint16_t *)p->c + i * p->ldc + j;
            __builtin_memset(c, 0, sizeof(float) * m * n);
            for (int64_t at = 0; at < p->k; at += TILE) {
                int k = (int)minimum_i64(TILE, p->k - at);
                int lda = p->transpose_a ? m : k, ldb = p->transpose_b ? k : n;
                widen(p->type, a,
                      (const uint16_t *)p->a + (p->transpose_a ? at * p->lda + i : i * p->lda + at),
                      m + k - lda, lda, p->lda);
                widen(p->type, b,
                      (const uint16_t *)p->b + (p->transpose_b ? j * p->ldb + at : at * p->ldb + j),
                      n + k - ldb, ldb, p->ldb);
                multiply_once(&(struct product){F32, c, a, b, p->transpose_a, p->transpose_b,
                                                p->alpha, 1, m, n, k, n, lda, ldb, .count = 1});
            }
            for (int64_t row = 0; row < m; row++)
                for (int64_t column = 0, to = row * p->ldc; column < n; column++, to++) {
                    float before = p->beta ? (float)p->beta * load_element(p->type, result, to) : 0;
                    store_element(p->type, result, to, c[row * n + column] + before);
                }
        }
    return 0;
}

int multiply(gkrt_call *call, const struct product *p)
{
    for (int64_t i = 0, size = size_of(p->type); i < p->count; i++) {
        struct product one = *p;
        one.c = (char *)p->c + i * p->c_step * size;
        one.a = p->k ? (const char *)p->a + i * p->a_step * size : p->c;
        one.b = p->k ? (const char *)p->b + i * p->b_step * size : p->c;
        if (p->type < F16)
            multiply_once(&one);
        else if (multiply_halves(call, &one))
            return 1;
    }
    return 0;
}

static CBLAS_TRANSPOSE adjoint_if(enum type type, bool adjoint)
{
    return adjoint && is_complex(type) ? CblasConjTrans : operation(adjoint);
}

int update_triangle(gkrt_call *call, enum type type, void *c, const void *a, bool lower,
                    bool adjoint, double alpha, double beta, int n, int k, int ldc, int lda)
{
    (void)call;
#define SYRK                                                                                   \
    CblasRowMajor, lower ? CblasLower : CblasUpper, adjoint_if(type, adjoint), n, k, alpha, a, \
        lda, beta, c, ldc
    type == F32   ? cblas_ssyrk(SYRK)
    : type == F64 ? cblas_dsyrk(SYRK)
    : type == C64 ? cblas_cherk(SYRK)
                  : cblas_zherk(SYRK);
    return 0;
}

int solve_triangle(gkrt_call *call, enum type type, void *b, const void *a, bool lower,
                   bool adjoint, bool right, int m, int n, int ldb, int lda)
{
    const double alpha = 1;
    (void)call;
#define TRSM(alpha, beta)                                                           \
    CblasRowMajor, right ? CblasRight : CblasLeft, lower ? CblasLower : CblasUpper, \
        adjoint_if(type, adjoint), CblasNonUnit, m, n, alpha, a, lda, b, ldb
    CALL(trsm, trsm, TRSM);
    return 0;
}
