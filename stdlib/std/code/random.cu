#include "launches.cuh"
#include "philox.h"

#define PHILOX(name, T)                                                                         \
    __global__ void philox_##name(T *y, uint64_t seed, uint64_t stream, bool normal, int64_t n) \
    {                                                                                           \
        fill_##name(y, seed, stream, normal, n, thread_number());                               \
    }
EACH_RANDOM_TYPE(PHILOX)
