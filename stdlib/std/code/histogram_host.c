/* A vectorised loop finds most bins by arithmetic alone. A value's position, counted in bins, never
 * falls as the value rises. So if no edge is further than a margin from where it should be, a value
 * that is further than that from both ends of a bin is in it. The others are looked up. */
#include <float.h>
#include <gkc_math.h>

#include "bins.h"

enum { BATCH = 1024, UNSURE = -1 };

#define HISTOGRAM(name, T, epsilon)                                                               \
    DEFINE_FIND_BIN(find_bin_##name, T)                                                           \
    GK_FOR_EACH_CPU static void guess_##name(int *y, const T *x, int n, T first, T scale, T bins, \
                                             T margin)                                            \
    {                                                                                             \
        GK_INDEPENDENT                                                                            \
        for (int i = 0; i < n; i++) {                                                             \
            const T position = (x[i] - first) * scale;                                            \
            const int bin = (int)((position > 0) & (position < bins) ? position : 0);             \
            const T within = position - (T)bin;                                                   \
            y[i] = (within > margin) & (within < 1 - margin) ? bin : UNSURE;                      \
        }                                                                                         \
    }                                                                                             \
    /* Without `counts`, it writes each value's bin to `y`. */                                    \
    SHARED_FUNCTION void place_##name(int64_t *counts, int *y, const T *x, const T *edges,        \
                                      int bins, int64_t n)                                        \
    {                                                                                             \
        const T first = edges[0], last = edges[bins], scale = (T)bins / (last - first);           \
        T margin = 0;                                                                             \
        for (int i = 0; i <= bins; i++) {                                                         \
            const T error = (edges[i] - first) * scale - (T)i;                                    \
            margin = error != error    ? 1                                                        \
                     : error > margin  ? error                                                    \
                     : -error > margin ? -error                                                   \
                                       : margin;                                                  \
        }                                                                                         \
        margin += 4 * (epsilon) * (T)bins;                                                        \
        for (int64_t start = 0; start < n; start += BATCH) {                                      \
            const int count = n - start < BATCH ? (int)(n - start) : BATCH;                       \
            int guesses[BATCH];                                                                   \
            guess_##name(guesses, x + start, count, first, scale, (T)bins, margin);               \
            for (int i = 0; i < count; i++) {                                                     \
                const int bin = guesses[i] != UNSURE ? guesses[i]                                 \
                                                     : find_bin_##name(x[start + i], edges, bins, \
                                                                       first, last, scale);       \
                if (!counts)                                                                      \
                    y[start + i] = bin;                                                           \
                else if (bin >= 0)                                                                \
                    counts[bin]++;                                                                \
            }                                                                                     \
        }                                                                                         \
    }                                                                                             \
    void count_bins_##name(int64_t *counts, const T *x, const T *edges, int bins, int64_t n)      \
    {                                                                                             \
        if (counts)                                                                               \
            place_##name(counts, 0, x, edges, bins, n);                                           \
    }                                                                                             \
    void find_bins_##name(int *y, const T *x, const T *edges, int bins, int64_t n)                \
    {                                                                                             \
        place_##name(0, y, x, edges, bins, n);                                                    \
    }
HISTOGRAM(f32, float, FLT_EPSILON)
HISTOGRAM(f64, double, DBL_EPSILON)

void count_groups(int64_t *counts, const int *x, int bins, int64_t n)
{
    for (int64_t i = 0; i < n; i++)
        if ((unsigned)x[i] < (unsigned)bins)
            counts[x[i]]++;
}
