/* cuSOLVER is column-major, so it sees the other triangle. */
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

#include "numbers.h"

/* lapack_nans.cu. `step` is in real numbers. */
int report_nans(void *stream, int *failed, const void *a, bool is_double, int n, int64_t step);

static void close_solver(void *handle)
{
    cusolverDnDestroy(handle);
}

int open_solver(gkrt_call *call)
{
    TRY(cusolverDnCreate((cusolverDnHandle_t *)&call->library));
    call->release = close_solver;
    return 0;
}

static cublasFillMode_t triangle(bool lower)
{
    return lower ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
}

static int size_potrf(gkrt_call *call, cudaDataType type, bool lower, int n, int lda)
{
    size_t on_host;
    if (n == 0)
        return 0;
    TRY(cusolverDnXpotrf_bufferSize(call->library, NULL, triangle(lower), n, type, NULL, lda, type,
                                    &call->needed_bytes, &on_host));
    return on_host ? gkrt_fail(call, "this cuSOLVER wants a workspace on the host") : 0;
}

static int potrf(gkrt_call *call, cudaDataType type, int *failed, void *a, bool lower, int n,
                 int lda)
{
    if (n == 0) {
        TRY(cudaMemsetAsync(failed, 0, sizeof *failed, call->stream));
        return 0;
    }
    TRY(cusolverDnSetStream(call->library, call->stream));
    TRY(cusolverDnXpotrf(call->library, NULL, triangle(lower), n, type, a, lda, type,
                         call->workspace, call->workspace_bytes, NULL, 0, failed));
    int parts = type == CUDA_C_32F || type == CUDA_C_64F ? 2 : 1;
    TRY(report_nans(call->stream, failed, a, type == CUDA_R_64F || type == CUDA_C_64F, n,
                    parts * ((int64_t)lda + 1)));
    return 0;
}

#define POTRF(name, type)                                                                    \
    int size_potrf_##name(gkrt_call *call, int *failed, void *a, bool lower, int n, int lda) \
    {                                                                                        \
        (void)failed, (void)a;                                                               \
        return size_potrf(call, cuda_type(type), lower, n, lda);                             \
    }                                                                                        \
    int potrf_##name(gkrt_call *call, int *failed, void *a, bool lower, int n, int lda)      \
    {                                                                                        \
        return potrf(call, cuda_type(type), failed, a, lower, n, lda);                       \
    }
EACH_FULL_TYPE(POTRF)
