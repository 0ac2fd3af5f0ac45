/* Finds a value's bin, or -1 if it is in none. The first guess is that the bins are equally wide,
 * and `scale` is the inverse of that width. Only the edges decide, though, as in NumPy. */
#ifndef STD_BINS_H
#define STD_BINS_H

#include "both_ends.h"

#define DEFINE_FIND_BIN(name, T)                                                      \
    SHARED_FUNCTION int name(T x, const T *edges, int bins, T first, T last, T scale) \
    {                                                                                 \
        if (!(x >= first && x <= last))                                               \
            return -1;                                                                \
        const T guess = (x - first) * scale;                                          \
        int bin = guess < (T)(bins - 1) ? (int)guess : bins - 1;                      \
        if (x >= edges[bin] && x < edges[bin + 1])                                    \
            return bin;                                                               \
        bin = 0;                                                                      \
        for (int left = bins; left > 1; left -= left / 2)                             \
            bin += -(int)(edges[bin + left / 2] <= x) & (left / 2);                   \
        return bin;                                                                   \
    }

#endif
