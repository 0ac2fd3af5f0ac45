/* Running sums and products, in order. Floats are accumulated in double precision. */
#include <gkrt_call.h>
#include <stdbool.h>
#include <stdint.h>

/* Neighbouring lines advance together, so that memory is read in order. */
enum { LINES = 512 };

#define SCAN_WITH(name, T, Total, operator)                                      \
    static void name(T *y, const T *x, int64_t n, int64_t inner)                 \
    {                                                                            \
        if (inner == 1) {                                                        \
            Total total = y[0] = x[0];                                           \
            for (int64_t i = 1; i < n; i++)                                      \
                y[i] = (T)(total = total operator x[i]);                         \
            return;                                                              \
        }                                                                        \
        for (int64_t first = 0; first < inner; first += LINES) {                 \
            const int64_t lines = inner - first < LINES ? inner - first : LINES; \
            Total totals[LINES];                                                 \
            for (int64_t k = 0; k < lines; k++)                                  \
                totals[k] = y[first + k] = x[first + k];                         \
            for (int64_t at = first + inner; at < n * inner; at += inner)        \
                for (int64_t k = 0; k < lines; k++)                              \
                    y[at + k] = (T)(totals[k] = totals[k] operator x[at + k]);   \
        }                                                                        \
    }

#define SCAN(name, T, Total)                                                                       \
    SCAN_WITH(add_##name, T, Total, +)                                                             \
    SCAN_WITH(multiply_##name, T, Total, *)                                                        \
    int scan_##name(gkrt_call *call, void *y, const void *x, int64_t outer, int64_t n,             \
                    int64_t inner, bool multiplies)                                                \
    {                                                                                              \
        if (!call->workspace)                                                                      \
            call->workspace_bytes = 0;                                                             \
        for (int64_t at = 0; call->workspace && at < outer * n * inner; at += n * inner)           \
            (multiplies ? multiply_##name : add_##name)((T *)y + at, (const T *)x + at, n, inner); \
        return 0;                                                                                  \
    }
SCAN(i64, uint64_t, uint64_t)
SCAN(u64, uint64_t, uint64_t)
SCAN(f32, float, double)
SCAN(f64, double, double)
SCAN(c64, float _Complex, double _Complex)
SCAN(c128, double _Complex, double _Complex)
