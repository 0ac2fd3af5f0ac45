/* cuBLAS finds the matrices of a batch through a table of pointers on the GPU. */
#include <stdint.h>

static __global__ void fill_table(char **table, char *first, int64_t step, int count)
{
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        table[i] = first + i * step;
}

extern "C" int list_matrices(void *stream, void *table, void *first, int64_t step, int count)
{
    fill_table<<<(count - 1) / 256 + 1, 256, 0, (cudaStream_t)stream>>>((char **)table,
                                                                        (char *)first, step, count);
    return cudaGetLastError();
}
