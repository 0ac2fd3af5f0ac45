/* For kernels with a thread for each item, and the functions that launch them. */
#ifndef STD_LAUNCHES_CUH
#define STD_LAUNCHES_CUH

#include <gkrt_call.h>
#include <stdint.h>

constexpr int BLOCK = 256;

static __device__ __forceinline__ int64_t thread_number()
{
    return blockIdx.x * (int64_t)blockDim.x + threadIdx.x;
}

/* The unsigned integer of a size, or a pair of them. */
template <int BYTES> struct Word;
template <> struct Word<1> {
    using Type = unsigned char;
};
template <> struct Word<2> {
    using Type = unsigned short;
};
template <> struct Word<4> {
    using Type = unsigned;
};
template <> struct Word<8> {
    using Type = unsigned long long;
};
template <> struct Word<16> {
    struct Type {
        unsigned long long halves[2];
    };
};

static inline int64_t divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

/* Never 0, which is no valid launch. */
static inline unsigned blocks_for(int64_t threads)
{
    return threads > 0 ? (unsigned)divide_up(threads, BLOCK) : 1;
}

static inline int report(gkrt_call *call, cudaError_t error)
{
    return error ? gkrt_fail(call, "%s", cudaGetErrorString(error)) : 0;
}

/* Hands out the parts of a workspace. While the runtime only asks for its size, they are null. */
struct Workspace {
    char *start;
    size_t bytes = 0;

    explicit Workspace(const gkrt_call *call) : start((char *)call->workspace)
    {
    }

    template <class T> T *take(int64_t count)
    {
        T *part = start ? (T *)(start + bytes) : nullptr;
        bytes += (size_t)divide_up(count * (int64_t)sizeof(T), 256) * 256;
        return part;
    }

    int answer(gkrt_call *call) const
    {
        call->workspace_bytes = bytes;
        return 0;
    }
};

#endif
