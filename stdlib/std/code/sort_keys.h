/* A key is an unsigned integer that has the size and the order of an element. */
#ifndef STD_SORT_KEYS_H
#define STD_SORT_KEYS_H

#include "both_ends.h"

enum kind { UNSIGNED_INTEGERS, SIGNED_INTEGERS, FLOATS };

/* Every NaN gets the greatest key. Where indices are wanted, -0 and 0 must be a tie. */
SHARED_FUNCTION uint64_t key_of(uint64_t bits, int bytes, int kind, bool gives_indices,
                                bool downwards)
{
    const uint64_t sign = (uint64_t)1 << (8 * bytes - 1), all = 2 * sign - 1,
                   size = bits & (sign - 1);
    const uint64_t infinity = bytes == 4 ? 0x7F800000U : 0x7FF0000000000000U;
    const uint64_t key = kind == UNSIGNED_INTEGERS ? bits
                         : kind == SIGNED_INTEGERS ? bits ^ sign
                         : size > infinity         ? all
                         : size == 0 && gives_indices
                             ? sign
                             : bits ^ ((0 - (bits >> (8 * bytes - 1))) | sign);
    return (downwards ? ~key : key) & all;
}

SHARED_FUNCTION uint64_t element_of(uint64_t key, int bytes, int kind, bool downwards)
{
    const uint64_t sign = (uint64_t)1 << (8 * bytes - 1);
    key = downwards ? ~key : key;
    const uint64_t negative = kind == FLOATS ? (key >> (8 * bytes - 1) & 1) - 1 : 0;
    return kind == UNSIGNED_INTEGERS ? key : key ^ (negative | sign);
}

/* Where a row begins, in a tensor [outer, n, inner] whose rows run along the middle axis. */
SHARED_FUNCTION int64_t start_of_row(int64_t row, int64_t n, int64_t inner)
{
    return inner == 1 ? row * n : row / inner * n * inner + row % inner;
}

/* How far a binary search for x advances, with `left` elements to go and `middle` among them. NaNs
 * come last. It has no branch, since half of those would be mispredicted. */
#define SEARCH_STEP(middle, x, right, left)                                             \
    (-(int64_t)((right) ? ((middle) <= (x)) | ((x) != (x))                              \
                        : ((middle) < (x)) | (((x) != (x)) & ((middle) == (middle)))) & \
     ((left) - (left) / 2))

#endif
