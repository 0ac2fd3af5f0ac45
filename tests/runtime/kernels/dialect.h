/* What differs between the three builds of kernels.c. */
#ifndef TESTS_DIALECT_H
#define TESTS_DIALECT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__

#define ON_GPU true
#define DEVICE __device__
#define KERNEL(name, ...) extern "C" __global__ void name(__VA_ARGS__)
/* One item for each thread, so that too small a grid leaves work undone. */
#define EACH_ITEM(i, n) for (int32_t i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i = (n))
#define ATOMIC_ADD atomicAdd
typedef float2 complex64;
typedef double2 complex128;

static __device__ void dawdle(void)
{
    long long start = clock64(), cycles = (uint32_t)start * 2654435761U >> 16;
    while (clock64() - start < cycles)
        continue;
}

#else

#define DEVICE
#define ATOMIC_ADD(place, value) __atomic_fetch_add(place, value, __ATOMIC_RELAXED)
typedef float _Complex complex64;
typedef double _Complex complex128;

#ifdef IN_STANDIN

static int64_t launched_threads, launched_shared_bytes;

#define ON_GPU true
#define KERNEL(name, ...) static void name(__VA_ARGS__)
#define EACH_ITEM(i, n) for (int32_t i = 0; i < (n) && i < launched_threads; i++)
#define HAS_SHARED_BYTES(bytes) (launched_shared_bytes >= (bytes))
/* The stand-in shuffles whole launches instead. */
#define dawdle() ((void)0)

#else

#include <unistd.h>

#define ON_GPU false
#define KERNEL(name, ...)   \
    void name(__VA_ARGS__); \
    void name(__VA_ARGS__)
#define EACH_ITEM(i, n) for (int32_t i = 0; i < (n); i++)
#define HAS_SHARED_BYTES(bytes) true

/* Sleeping lets other streams overtake even on one processor. */
static void dawdle(void)
{
    static uint32_t calls;
    uint32_t draw = ATOMIC_ADD(&calls, 1) * 2654435761U >> 24;
    if (draw < 64)
        usleep(draw);
}

#endif
#endif
#endif
