/* cuBLAS is column-major, so it sees each matrix transposed and computes the transposed result. */
#include <cublas_v2.h>

#include "blas.h"

static void close_blas(void *handle)
{
    cublasDestroy(handle);
}

int open_blas(gkrt_call *call)
{
    TRY(cublasCreate((cublasHandle_t *)&call->library));
    call->release = close_blas;
    /* Partial sums of halves stay in f32. */
    TRY(cublasSetMathMode(call->library, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    return 0;
}

/* Setting the stream resets the workspace, so the stream is set first. */
static cublasStatus_t aim_blas(const gkrt_call *call)
{
    cublasStatus_t status = cublasSetStream(call->library, call->stream);
    return status ? status
                  : cublasSetWorkspace(call->library, call->workspace, call->workspace_bytes);
}

int multiply(gkrt_call *call, const struct product *p)
{
    factor alpha = factor_of(p->type, p->alpha), beta = factor_of(p->type, p->beta);
    cublasOperation_t on_a = p->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N,
                      on_b = p->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    cublasComputeType_t precision = is_double(p->type) ? CUBLAS_COMPUTE_64F
                                    : p->tf32 && (p->type == F32 || p->type == C64)
                                        ? CUBLAS_COMPUTE_32F_FAST_TF32
                                        : CUBLAS_COMPUTE_32F;
    cudaDataType type = cuda_type(p->type);
    TRY(aim_blas(call));
    if (p->count == 1)
        TRY(cublasGemmEx(call->library, on_b, on_a, p->n, p->m, p->k, &alpha, p->b, type, p->ldb,
                         p->a, type, p->lda, &beta, p->c, type, p->ldc, precision,
                         CUBLAS_GEMM_DEFAULT));
    else
        TRY(cublasGemmStridedBatchedEx(call->library, on_b, on_a, p->n, p->m, p->k, &alpha, p->b,
                                       type, p->ldb, p->b_step, p->a, type, p->lda, p->a_step,
                                       &beta, p->c, type, p->ldc, p->c_step, p->count, precision,
                                       CUBLAS_GEMM_DEFAULT));
    return 0;
}

#define BY_TYPE(real, complex, ...)                               \
    (type == F32   ? cublasS##real(call->library, __VA_ARGS__)    \
     : type == F64 ? cublasD##real(call->library, __VA_ARGS__)    \
     : type == C64 ? cublasC##complex(call->library, __VA_ARGS__) \
                   : cublasZ##complex(call->library, __VA_ARGS__))
#define SYRK(...) BY_TYPE(syrk, herk, __VA_ARGS__)
#define TRSM(...) BY_TYPE(trsm, trsm, __VA_ARGS__)

static cublasOperation_t operation(enum type type, bool adjoint)
{
    return !adjoint ? CUBLAS_OP_N : is_complex(type) ? CUBLAS_OP_C : CUBLAS_OP_T;
}

int update_triangle(gkrt_call *call, enum type type, void *c, const void *a, bool lower,
                    bool adjoint, double alpha, double beta, int n, int k, int ldc, int lda)
{
    factor factors[] = {factor_of(type, alpha), factor_of(type, beta)};
    TRY(aim_blas(call));
    TRY(SYRK(lower ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER, operation(type, !adjoint), n,
             k, (void *)&factors[0], a, lda, (void *)&factors[1], c, ldc));
    return 0;
}

int solve_triangle(gkrt_call *call, enum type type, void *b, const void *a, bool lower,
                   bool adjoint, bool right, int m, int n, int ldb, int lda)
{
    factor one = factor_of(type, 1);
    TRY(aim_blas(call));
    TRY(TRSM(right ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT,
             lower ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER, operation(type, adjoint),
             CUBLAS_DIAG_NON_UNIT, n, m, (void *)&one, a, lda, b, ldb));
    return 0;
}
