/* cuSOLVER takes one matrix at a time. A batch of small ones is factorised and solved by cuBLAS. */
#include <cuda_runtime_api.h>
#include <cusolverDn.h>
#include <stdlib.h>

#include "linalg.h"

/* linalg_pointers.cu. `step` is in bytes. */
int list_matrices(void *stream, void *table, void *first, int64_t step, int count);

enum { LARGEST_BATCHED = 256, BLAS_WORKSPACE = 4 << 20 };

struct handles {
    cusolverDnHandle_t solver;
    cublasHandle_t blas;
    gesvdjInfo_t jacobi;
};

static void close_linalg(void *made)
{
    struct handles *h = made;
    if (h->jacobi)
        cusolverDnDestroyGesvdjInfo(h->jacobi);
    if (h->blas)
        cublasDestroy(h->blas);
    if (h->solver)
        cusolverDnDestroy(h->solver);
    free(h);
}

int open_linalg(gkrt_call *call)
{
    struct handles *h = call->library = calloc(1, sizeof *h);
    if (!h)
        return gkrt_fail(call, "out of memory");
    call->release = close_linalg;
    TRY(cusolverDnCreate(&h->solver));
    TRY(cublasCreate(&h->blas));
    TRY(cusolverDnCreateGesvdjInfo(&h->jacobi));
    return 0;
}

static const struct handles *handles_of(const gkrt_call *call)
{
    return call->library;
}

/* These call the routine for the type of `a`. */
#define BY_TYPE(prefix, real, complex, ...)            \
    (a.type == F32   ? prefix##S##real(__VA_ARGS__)    \
     : a.type == F64 ? prefix##D##real(__VA_ARGS__)    \
     : a.type == C64 ? prefix##C##complex(__VA_ARGS__) \
                     : prefix##Z##complex(__VA_ARGS__))
#define SOLVER(real, complex, ...) \
    BY_TYPE(cusolverDn, real, complex, handles_of(call)->solver, __VA_ARGS__)
#define GETRF_SIZE(...) SOLVER(getrf_bufferSize, getrf_bufferSize, __VA_ARGS__)
#define GETRF(...) SOLVER(getrf, getrf, __VA_ARGS__)
#define GETRS(...) SOLVER(getrs, getrs, __VA_ARGS__)
#define GEQRF_SIZE(...) SOLVER(geqrf_bufferSize, geqrf_bufferSize, __VA_ARGS__)
#define GEQRF(...) SOLVER(geqrf, geqrf, __VA_ARGS__)
#define UNGQR_SIZE(...) SOLVER(orgqr_bufferSize, ungqr_bufferSize, __VA_ARGS__)
#define UNGQR(...) SOLVER(orgqr, ungqr, __VA_ARGS__)
#define HEEVD_SIZE(...) SOLVER(syevd_bufferSize, heevd_bufferSize, __VA_ARGS__)
#define HEEVD(...) SOLVER(syevd, heevd, __VA_ARGS__)
#define GESVDJ_SIZE(...) SOLVER(gesvdj_bufferSize, gesvdj_bufferSize, __VA_ARGS__)
#define GESVDJ(...) SOLVER(gesvdj, gesvdj, __VA_ARGS__)
#define GETRF_BATCHED(...) \
    BY_TYPE(cublas, getrfBatched, getrfBatched, handles_of(call)->blas, __VA_ARGS__)
#define GETRS_BATCHED(...) \
    BY_TYPE(cublas, getrsBatched, getrsBatched, handles_of(call)->blas, __VA_ARGS__)

static cusolverStatus_t aim_solver(const gkrt_call *call)
{
    return cusolverDnSetStream(handles_of(call)->solver, call->stream);
}

/* Setting the stream resets the workspace, so the stream is set first. */
static cublasStatus_t aim_blas(const gkrt_call *call, void *work)
{
    cublasStatus_t status = cublasSetStream(handles_of(call)->blas, call->stream);
    return status ? status : cublasSetWorkspace(handles_of(call)->blas, work, BLAS_WORKSPACE);
}

static bool suits_blas(struct batch a)
{
    return a.count > 1 && a.count <= INT32_MAX && a.m == a.n && a.n <= LARGEST_BATCHED;
}

static int factor_lu_together(gkrt_call *call, struct batch a, int *pivots)
{
    size_t used = 0;
    void *work = take_part(call, &used, BLAS_WORKSPACE);
    void *table = take_part(call, &used, a.count * (int64_t)sizeof(void *));
    int *infos = take_part(call, &used, a.count * (int64_t)sizeof *infos);
    if (answers(call, used))
        return 0;
    TRY(aim_blas(call, work));
    TRY(list_matrices(call->stream, table, a.at, bytes_of_matrix(a), (int)a.count));
    TRY(GETRF_BATCHED(a.n, table, a.n, pivots, infos, (int)a.count));
    return 0;
}

int factor_lu(gkrt_call *call, struct batch a, int *pivots)
{
    if (suits_blas(a))
        return factor_lu_together(call, a, pivots);
    int length;
    TRY(GETRF_SIZE(a.m, a.n, NULL, a.m, &length));
    size_t used = 0;
    void *work = take_part(call, &used, length * size_of(a.type));
    int *info = take_part(call, &used, sizeof *info);
    if (answers(call, used))
        return 0;
    TRY(aim_solver(call));
    for (int64_t i = 0; i < a.count; i++)
        TRY(GETRF(a.m, a.n, matrix_of(a, i), a.m, work, pivots + i * shorter_side(a), info));
    return 0;
}

static int solve_lu_together(gkrt_call *call, struct batch b, struct batch a, const int *pivots,
                             cublasOperation_t operation)
{
    size_t used = 0;
    void *work = take_part(call, &used, BLAS_WORKSPACE);
    void *factors = take_part(call, &used, a.count * (int64_t)sizeof(void *));
    void *sides = take_part(call, &used, a.count * (int64_t)sizeof(void *));
    if (answers(call, used))
        return 0;
    int info;
    TRY(aim_blas(call, work));
    TRY(list_matrices(call->stream, factors, a.at, bytes_of_matrix(a), (int)a.count));
    TRY(list_matrices(call->stream, sides, b.at, bytes_of_matrix(b), (int)a.count));
    TRY(GETRS_BATCHED(operation, a.n, b.n, factors, a.n, pivots, sides, a.n, &info, (int)a.count));
    return 0;
}

int solve_lu(gkrt_call *call, struct batch b, struct batch a, const int *pivots,
             enum transposition transposition)
{
    cublasOperation_t operation = transposition == AS_IT_IS                        ? CUBLAS_OP_N
                                  : transposition == ADJOINT && is_complex(a.type) ? CUBLAS_OP_C
                                                                                   : CUBLAS_OP_T;
    if (suits_blas(a))
        return solve_lu_together(call, b, a, pivots, operation);
    size_t used = 0;
    int *info = take_part(call, &used, sizeof *info);
    if (answers(call, used))
        return 0;
    TRY(aim_solver(call));
    for (int64_t i = 0; i < a.count; i++)
        TRY(GETRS(operation, a.n, b.n, matrix_of(a, i), a.n, pivots + i * a.n, matrix_of(b, i), a.n,
                  info));
    return 0;
}

int factor_qr(gkrt_call *call, struct batch a, struct batch q)
{
    int k = shorter_side(a), first, second = 0;
    TRY(GEQRF_SIZE(a.m, a.n, NULL, a.m, &first));
    if (q.n)
        TRY(UNGQR_SIZE(q.m, q.n, k, NULL, q.m, NULL, &second));
    size_t used = 0;
    void *work = take_part(call, &used, (first > second ? first : second) * size_of(a.type));
    void *tau = take_part(call, &used, k * size_of(a.type));
    int *info = take_part(call, &used, sizeof *info);
    if (answers(call, used))
        return 0;
    TRY(aim_solver(call));
    for (int64_t i = 0; i < a.count; i++) {
        TRY(GEQRF(a.m, a.n, matrix_of(a, i), a.m, tau, work, first, info));
        if (!q.n)
            continue;
        TRY(cudaMemcpyAsync(matrix_of(q, i), matrix_of(a, i), (size_t)(size_of(a.type) * a.m * k),
                            cudaMemcpyDeviceToDevice, call->stream));
        TRY(UNGQR(q.m, q.n, k, matrix_of(q, i), q.m, tau, work, second, info));
    }
    return 0;
}

static cusolverEigMode_t job_of(bool vectors)
{
    return vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

int find_eigenvalues(gkrt_call *call, struct batch a, void *w, int *failed, bool lower,
                     bool vectors)
{
    cublasFillMode_t triangle = lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
    int length;
    TRY(HEEVD_SIZE(job_of(vectors), triangle, a.n, NULL, a.n, NULL, &length));
    size_t used = 0;
    void *work = take_part(call, &used, length * size_of(a.type));
    if (answers(call, used))
        return 0;
    TRY(aim_solver(call));
    for (int64_t i = 0; i < a.count; i++)
        TRY(HEEVD(job_of(vectors), triangle, a.n, matrix_of(a, i), a.n, values_of(a, w, i), work,
                  length, failed + i));
    return 0;
}

/* Jacobi's method takes a matrix of any shape. It needs room for u and v, even if they are not
 * wanted. */
int find_singular_values(gkrt_call *call, struct batch a, struct batch u, void *s, struct batch v,
                         int *failed)
{
    gesvdjInfo_t jacobi = handles_of(call)->jacobi;
    bool vectors = u.n > 0, is_thin = u.n != a.m || v.n != a.n;
    int length;
    TRY(GESVDJ_SIZE(job_of(vectors), is_thin, a.m, a.n, NULL, a.m, NULL, NULL, a.m, NULL, a.n,
                    &length, jacobi));
    size_t used = 0;
    void *work = take_part(call, &used, length * size_of(a.type));
    void *spare_u = take_part(call, &used, vectors ? 0 : bytes_of_matrix(a));
    void *spare_v = take_part(call, &used, vectors ? 0 : bytes_of_matrix(a));
    if (answers(call, used))
        return 0;
    TRY(aim_solver(call));
    for (int64_t i = 0; i < a.count; i++)
        TRY(GESVDJ(job_of(vectors), is_thin, a.m, a.n, matrix_of(a, i), a.m, values_of(a, s, i),
                   vectors ? matrix_of(u, i) : spare_u, a.m, vectors ? matrix_of(v, i) : spare_v,
                   a.n, work, length, failed + i, jacobi));
    return 0;
}
