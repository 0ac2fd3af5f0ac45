#include "bins.h"

#define HISTOGRAM(name, T)                                                                   \
    DEFINE_FIND_BIN(find_bin_##name, T)                                                      \
    void count_bins_##name(int64_t *counts, const T *x, const T *edges, int bins, int64_t n) \
    {                                                                                        \
        const T first = edges[0], last = edges[bins], scale = (T)bins / (last - first);      \
        for (int64_t i = 0; i < n; i++) {                                                    \
            const int bin = find_bin_##name(x[i], edges, bins, first, last, scale);          \
            if (bin >= 0)                                                                    \
                counts[bin]++;                                                               \
        }                                                                                    \
    }                                                                                        \
    void find_bins_##name(int *y, const T *x, const T *edges, int bins, int64_t n)           \
    {                                                                                        \
        const T first = edges[0], last = edges[bins], scale = (T)bins / (last - first);      \
        for (int64_t i = 0; i < n; i++)                                                      \
            y[i] = find_bin_##name(x[i], edges, bins, first, last, scale);                   \
    }
HISTOGRAM(f32, float)
HISTOGRAM(f64, double)

void count_groups(int64_t *counts, const int *x, int bins, int64_t n)
{
    for (int64_t i = 0; i < n; i++)
        if ((unsigned)x[i] < (unsigned)bins)
            counts[x[i]]++;
}
