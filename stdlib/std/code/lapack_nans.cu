/* Reports the NaNs that cuSOLVER accepts as positive pivots. A NaN anywhere in the triangle reaches
 * the diagonal at the row where LAPACK would have stopped. */
#include <stdint.h>

/* One block, so that it can read `failed` before it lowers it. */
template <class Real>
static __global__ void find_nan(int *failed, const Real *diagonal, int n, int64_t step)
{
    __shared__ int first;
    const int reported = *failed, end = reported > 0 ? reported - 1 : n;
    if (threadIdx.x == 0)
        first = end;
    __syncthreads();
    for (int i = threadIdx.x; i < end; i += blockDim.x)
        if (isnan(diagonal[i * step]))
            atomicMin(&first, i);
    __syncthreads();
    if (threadIdx.x == 0 && first < end)
        *failed = first + 1;
}

extern "C" int report_nans(void *stream, int *failed, const void *a, bool is_double, int n,
                           int64_t step)
{
    if (is_double)
        find_nan<<<1, 1024, 0, (cudaStream_t)stream>>>(failed, (const double *)a, n, step);
    else
        find_nan<<<1, 1024, 0, (cudaStream_t)stream>>>(failed, (const float *)a, n, step);
    return cudaGetLastError();
}
