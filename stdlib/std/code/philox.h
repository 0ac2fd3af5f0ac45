/* Philox4x64-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011). Each
 * value of the counter gives a block of 32 bytes. Keys, counters and floats are as in NumPy. */
#ifndef STD_PHILOX_H
#define STD_PHILOX_H

#include <math.h>

#include "both_ends.h"

SHARED_FUNCTION uint64_t high_product(uint64_t a, uint64_t b)
{
#ifdef __CUDACC__
    return __umul64hi(a, b);
#else
    return (uint64_t)((__uint128_t)a * b >> 64);
#endif
}

SHARED_FUNCTION void draw_words(uint64_t words[4], uint64_t seed, uint64_t stream, int64_t block)
{
    const uint64_t factors[] = {0xD2E7470EE14C6C93U, 0xCA5A826395121157U};
    uint64_t keys[] = {seed, 0};
    words[0] = (uint64_t)block + 1;
    words[1] = stream;
    words[2] = words[3] = 0;
    for (int round = 0; round < 10; round++) {
        const uint64_t a = words[0], b = words[2];
        words[0] = high_product(factors[1], b) ^ words[1] ^ keys[0];
        words[1] = factors[1] * b;
        words[2] = high_product(factors[0], a) ^ words[3] ^ keys[1];
        words[3] = factors[0] * a;
        keys[0] += 0x9E3779B97F4A7C15U;
        keys[1] += 0xBB67AE8584CAA73BU;
    }
}

/* Box and Muller's transform, of each pair of uniform numbers. */
#define MAKE_NORMAL(T, y, suffix)                                    \
    for (int i = 0; i < 32 / (int)sizeof(T); i += 2) {               \
        const T radius = sqrt##suffix(-2 * log##suffix(1 - (y)[i])); \
        const T angle = (T)6.283185307179586 * (y)[i + 1];           \
        (y)[i] = radius * cos##suffix(angle);                        \
        (y)[i + 1] = radius * sin##suffix(angle);                    \
    }

SHARED_FUNCTION void convert_u64(uint64_t *y, const uint64_t words[4], bool normal)
{
    (void)normal;
    for (int i = 0; i < 4; i++)
        y[i] = words[i];
}

SHARED_FUNCTION void convert_f64(double *y, const uint64_t words[4], bool normal)
{
    for (int i = 0; i < 4; i++)
        y[i] = (double)(int64_t)(words[i] >> 11) * 0x1p-53;
    if (normal)
        MAKE_NORMAL(double, y, )
}

SHARED_FUNCTION void convert_f32(float *y, const uint64_t words[4], bool normal)
{
    for (int i = 0; i < 8; i++)
        y[i] = (float)((uint32_t)(words[i / 2] >> i % 2 * 32) >> 8) * 0x1p-24F;
    if (normal)
        MAKE_NORMAL(float, y, f)
}

#define EACH_RANDOM_TYPE(X) X(u64, uint64_t) X(f32, float) X(f64, double)

/* Writes one block, or as much of it as lies before the end. */
#define DEFINE_FILL(name, T)                                                                       \
    SHARED_FUNCTION void fill_##name(T *y, uint64_t seed, uint64_t stream, bool normal, int64_t n, \
                                     int64_t block)                                                \
    {                                                                                              \
        enum { COUNT = 32 / sizeof(T) };                                                           \
        uint64_t words[4];                                                                         \
        T values[COUNT];                                                                           \
        draw_words(words, seed, stream, block);                                                    \
        convert_##name(values, words, normal);                                                     \
        for (int i = 0; i < COUNT; i++)                                                            \
            if (block * COUNT + i < n)                                                             \
                y[block * COUNT + i] = values[i];                                                  \
    }
EACH_RANDOM_TYPE(DEFINE_FILL)

#endif
