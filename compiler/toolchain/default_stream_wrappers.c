/* Wrappers for the calls of the CUDA runtime that use the default stream or wait for the device.
 * Stream capture does not record such a call, so it would happen once, too early, and never in a
 * run. Each wrapper notes its call, and the runtime asks for that after it captures a function.
 * gkc links this file into each library of CUDA functions, and wraps whatever is defined here. */
#include <stddef.h>
#include <stdint.h>

static _Thread_local const char *stray;

const char *gk_take_stray_call(void);
__attribute__((visibility("default"))) const char *gk_take_stray_call(void)
{
    const char *taken = stray;
    stray = NULL;
    return taken;
}

struct extents {
    unsigned x, y, z;
};

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
#define WATCH(name, is_stray, what, parameters, ...)                   \
    int __real_##name parameters;                                      \
    int __wrap_##name parameters;                                      \
    __attribute__((visibility("hidden"))) int __wrap_##name parameters \
    {                                                                  \
        stray = (is_stray) && !stray ? (what) : stray;                 \
        return __real_##name(__VA_ARGS__);                             \
    }

/* Code that is built for per-thread default streams calls the second name. */
#define WAITS(name, ...)                        \
    WATCH(name, 1, "calls " #name, __VA_ARGS__) \
    WATCH(name##_ptds, 1, "calls " #name, __VA_ARGS__)

#define IS_DEFAULT(stream) ((uintptr_t)(stream) <= 2)
#define TAKES_STREAM(name, ...)                                                      \
    WATCH(name, IS_DEFAULT(s), "calls " #name " on the default stream", __VA_ARGS__) \
    WATCH(name##_ptsz, IS_DEFAULT(s), "calls " #name " on the default stream", __VA_ARGS__)

WATCH(cudaDeviceSynchronize, 1, "calls cudaDeviceSynchronize", (void), )
WATCH(cudaFree, a, "calls cudaFree", (void *a), a)
WATCH(__cudaPushCallConfiguration, IS_DEFAULT(s), "launches a kernel on the default stream",
      (struct extents a, struct extents b, size_t c, void *s), a, b, c, s)
WAITS(cudaMemcpy, (void *a, void *b, size_t c, int d), a, b, c, d)
WAITS(cudaMemcpy2D, (void *a, size_t b, void *c, size_t d, size_t e, size_t f, int g), a, b, c, d,
      e, f, g)
WAITS(cudaMemcpyToSymbol, (void *a, void *b, size_t c, size_t d, int e), a, b, c, d, e)
WAITS(cudaMemcpyFromSymbol, (void *a, void *b, size_t c, size_t d, int e), a, b, c, d, e)
WAITS(cudaMemset, (void *a, int b, size_t c), a, b, c)
TAKES_STREAM(cudaMemcpyAsync, (void *a, void *b, size_t c, int d, void *s), a, b, c, d, s)
TAKES_STREAM(cudaMemsetAsync, (void *a, int b, size_t c, void *s), a, b, c, s)
WAITS(cudaMemcpy3D, (void *a), a)
WAITS(cudaMemset2D, (void *a, size_t b, int c, size_t d, size_t e), a, b, c, d, e)
WATCH(cudaMemcpyPeer, 1, "calls cudaMemcpyPeer", (void *a, int b, void *c, int d, size_t e), a, b,
      c, d, e)
TAKES_STREAM(cudaMemcpy2DAsync,
             (void *a, size_t b, void *c, size_t d, size_t e, size_t f, int g, void *s), a, b, c, d,
             e, f, g, s)
TAKES_STREAM(cudaMemcpy3DAsync, (void *a, void *s), a, s)
TAKES_STREAM(cudaMemcpyToSymbolAsync, (void *a, void *b, size_t c, size_t d, int e, void *s), a, b,
             c, d, e, s)
TAKES_STREAM(cudaMemcpyFromSymbolAsync, (void *a, void *b, size_t c, size_t d, int e, void *s), a,
             b, c, d, e, s)
TAKES_STREAM(cudaMemset2DAsync, (void *a, size_t b, int c, size_t d, size_t e, void *s), a, b, c, d,
             e, s)
TAKES_STREAM(cudaLaunchKernel,
             (void *a, struct extents b, struct extents c, void *d, size_t e, void *s), a, b, c, d,
             e, s)
TAKES_STREAM(cudaLaunchCooperativeKernel,
             (void *a, struct extents b, struct extents c, void *d, size_t e, void *s), a, b, c, d,
             e, s)
TAKES_STREAM(cudaStreamSynchronize, (void *s), s)
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
