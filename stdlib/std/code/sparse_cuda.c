/* The algorithms are those that cuSPARSE says repeat bit for bit; spmm's does from CUDA 13.1. */
#define DISABLE_CUSPARSE_DEPRECATED /* in C, its header warns of itself */
#include <cusparse.h>

#include "numbers.h"

static void close_sparse(void *handle)
{
    cusparseDestroy(handle);
}

int open_sparse(gkrt_call *call)
{
    TRY(cusparseCreate((cusparseHandle_t *)&call->library));
    call->release = close_sparse;
    return 0;
}

struct sparse_product {
    enum type type;
    void *y;
    const int *offsets, *columns;
    const void *values, *x;
    int m, n, count;
    int width; /* 0 for vectors */
    /* These only describe it, on the host. */
    cusparseConstSpMatDescr_t matrix;
    cusparseConstDnVecDescr_t from_vector;
    cusparseDnVecDescr_t to_vector;
    cusparseConstDnMatDescr_t from_matrix;
    cusparseDnMatDescr_t to_matrix;
};

static int check_workspace(gkrt_call *call, size_t needed)
{
    return needed > call->workspace_bytes &&
           gkrt_fail(call, "cuSPARSE needs %zu more bytes; raise SPARSE_WORKSPACE",
                     needed - call->workspace_bytes);
}

static int enqueue(gkrt_call *call, struct sparse_product *p)
{
    const cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
    cudaDataType type = cuda_type(p->type);
    factor one = factor_of(p->type, 1), zero = factor_of(p->type, 0);
    size_t needed;
    TRY(cusparseSetStream(call->library, call->stream));
    TRY(cusparseCreateConstCsr(&p->matrix, p->m, p->n, p->count, p->offsets, p->columns, p->values,
                               CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                               type));
    if (p->width == 0) {
        TRY(cusparseCreateConstDnVec(&p->from_vector, p->n, p->x, type));
        TRY(cusparseCreateDnVec(&p->to_vector, p->m, p->y, type));
#define SPMV                                                                          \
    call->library, plain, &one, p->matrix, p->from_vector, &zero, p->to_vector, type, \
        CUSPARSE_SPMV_CSR_ALG2
        TRY(cusparseSpMV_bufferSize(SPMV, &needed));
        if (check_workspace(call, needed))
            return 1;
        TRY(cusparseSpMV(SPMV, call->workspace));
        return 0;
    }
    TRY(cusparseCreateConstDnMat(&p->from_matrix, p->n, p->width, p->width, p->x, type,
                                 CUSPARSE_ORDER_ROW));
    TRY(cusparseCreateDnMat(&p->to_matrix, p->m, p->width, p->width, p->y, type,
                            CUSPARSE_ORDER_ROW));
#define SPMM                                                                                 \
    call->library, plain, plain, &one, p->matrix, p->from_matrix, &zero, p->to_matrix, type, \
        CUSPARSE_SPMM_CSR_ALG3
    TRY(cusparseSpMM_bufferSize(SPMM, &needed));
    if (check_workspace(call, needed))
        return 1;
    TRY(cusparseSpMM(SPMM, call->workspace));
    return 0;
}

static int multiply(gkrt_call *call, struct sparse_product p)
{
    int failed = p.y && enqueue(call, &p);
    if (p.matrix)
        cusparseDestroySpMat(p.matrix);
    if (p.from_vector)
        cusparseDestroyDnVec(p.from_vector);
    if (p.to_vector)
        cusparseDestroyDnVec(p.to_vector);
    if (p.from_matrix)
        cusparseDestroyDnMat(p.from_matrix);
    if (p.to_matrix)
        cusparseDestroyDnMat(p.to_matrix);
    return failed;
}

#define PRODUCTS(name, type)                                                                      \
    int spmv_##name(gkrt_call *call, void *y, const int *offsets, const int *columns,             \
                    const void *values, const void *x, int m, int n, int count)                   \
    {                                                                                             \
        return multiply(call, (struct sparse_product){type, y, offsets, columns, values, x, m, n, \
                                                      count, .width = 0});                        \
    }                                                                                             \
    int spmm_##name(gkrt_call *call, void *y, const int *offsets, const int *columns,             \
                    const void *values, const void *x, int m, int n, int count, int width)        \
    {                                                                                             \
        return multiply(call, (struct sparse_product){type, y, offsets, columns, values, x, m, n, \
                                                      count, .width = width});                    \
    }
EACH_FULL_TYPE(PRODUCTS)
