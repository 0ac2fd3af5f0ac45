/* What differs between the three builds of kernels.c. */
#ifndef TESTS_DIALECT_H
#define TESTS_DIALECT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__

#include <cooperative_groups.h>

#define ON_GPU true
#define DEVICE __device__
#define KERNEL(name, ...) extern "C" __global__ void name(__VA_ARGS__)
/* One item for each thread, so that too small a grid leaves work undone. */
#define EACH_ITEM(i, n) for (int32_t i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i = (n))
#define ATOMIC_ADD atomicAdd
#define LOAD(place) (*(volatile uint32_t *)&(place))
#define STORE(place, value) (LOAD(place) = (value), __threadfence_system())
#define GLOBAL(name) name
#define WAIT_WHILE(condition) \
    while (condition)         \
    __nanosleep(1000)
typedef float2 complex64;
typedef double2 complex128;

static inline __device__ void dawdle(void)
{
    long long start = clock64(), cycles = (uint32_t)start * 2654435761U >> 16;
    while (clock64() - start < cycles)
        continue;
}

static inline __device__ double seconds(void)
{
    uint64_t nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds * 1e-9;
}

#else

#include <time.h>

#define DEVICE
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define ATOMIC_ADD(place, value) __atomic_fetch_add(place, value, __ATOMIC_RELAXED)
typedef float _Complex complex64;
typedef double _Complex complex128;

static inline double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#ifdef IN_STANDIN

#define VOLUME(extents) ((int64_t)(extents)[0] * (extents)[1] * (extents)[2])

#define ON_GPU true
#define KERNEL(name, ...) static void name(__VA_ARGS__)
#define EACH_ITEM(i, n) \
    for (int32_t i = 0; i < (n) && i < VOLUME(launched->grid) * VOLUME(launched->block); i++)
#define HAS_SHARED_BYTES(bytes) ((int64_t)launched->shared_bytes >= (bytes))
#define IS_COOPERATIVE launched->cooperative
#define LAUNCHED(part, axis) (launched->part[axis] ? launched->part[axis] : 1)
#define LAUNCHED_SHARED_BYTES launched->shared_bytes
#define GLOBAL(name) ((uint32_t *)launched->function->globals[GLOBAL_##name])
/* The stand-in holds the launch back instead. */
#define WAIT_WHILE(condition) (void)(condition)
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
#define IS_COOPERATIVE true
#define LAUNCHED(part, axis) 1U
#define LAUNCHED_SHARED_BYTES 0
#define GLOBAL(name) name
#define WAIT_WHILE(condition) \
    while (condition)         \
    usleep(200)

/* Sleeping lets other streams overtake even on one processor. */
static inline void dawdle(void)
{
    static uint32_t calls;
    uint32_t draw = ATOMIC_ADD(&calls, 1) * 2654435761U >> 24;
    if (draw < 64)
        usleep(draw);
}

#endif
#endif
#endif
