#include "philox.h"

#define PHILOX(name, T)                                                              \
    void philox_##name(T *y, uint64_t seed, uint64_t stream, bool normal, int64_t n) \
    {                                                                                \
        for (int64_t block = 0; block * 32 < n * (int64_t)sizeof(T); block++)        \
            fill_##name(y, seed, stream, normal, n, block);                          \
    }
EACH_RANDOM_TYPE(PHILOX)
