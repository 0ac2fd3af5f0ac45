/* The functions that linalg.gk declares, for each type and both back ends. */
#include "linalg.h"

static int do_nothing(gkrt_call *call)
{
    answers(call, 0);
    return 0;
}

static struct batch batch_of(enum type type, const void *at, int m, int n, int64_t total)
{
    return (struct batch){type, (void *)at, m, n, total / m / n};
}

static struct batch beside(struct batch a, void *at, int m, int n)
{
    return (struct batch){a.type, at, m, n, a.count};
}

#define FUNCTIONS(name, type)                                                                      \
    int getrf_##name(gkrt_call *call, void *a, int *pivots, int m, int n, int64_t total)           \
    {                                                                                              \
        return total ? factor_lu(call, batch_of(type, a, m, n, total), pivots) : do_nothing(call); \
    }                                                                                              \
    int getrs_##name(gkrt_call *call, void *b, const void *a, const int *pivots, int operation,    \
                     int n, int64_t total, int64_t b_total)                                        \
    {                                                                                              \
        if (!total || !b_total)                                                                    \
            return do_nothing(call);                                                               \
        struct batch factors = batch_of(type, a, n, n, total);                                     \
        int64_t sides = b_total / factors.count / n;                                               \
        if (sides > INT32_MAX || operation < AS_IT_IS || operation > ADJOINT)                      \
            return gkrt_fail(call, "there are too many right sides, or trans is not 0, 1 or 2");   \
        return solve_lu(call, beside(factors, b, n, (int)sides), factors, pivots,                  \
                        (enum transposition)operation);                                            \
    }                                                                                              \
    int geqrf_##name(gkrt_call *call, void *a, void *q, int m, int n, int64_t total, int columns)  \
    {                                                                                              \
        if (!total)                                                                                \
            return do_nothing(call);                                                               \
        struct batch all = batch_of(type, a, m, n, total);                                         \
        return factor_qr(call, all, beside(all, q, m, columns));                                   \
    }                                                                                              \
    int heevd_##name(gkrt_call *call, void *a, void *w, int *failed, bool lower, bool vectors,     \
                     int n, int64_t total)                                                         \
    {                                                                                              \
        return total ? find_eigenvalues(call, batch_of(type, a, n, n, total), w, failed, lower,    \
                                        vectors)                                                   \
                     : do_nothing(call);                                                           \
    }                                                                                              \
    int gesvd_##name(gkrt_call *call, void *a, void *u, void *s, void *v, int *failed, int m,      \
                     int n, int64_t total, int u_columns, int v_columns)                           \
    {                                                                                              \
        if (!total)                                                                                \
            return do_nothing(call);                                                               \
        struct batch all = batch_of(type, a, m, n, total);                                         \
        return find_singular_values(call, all, beside(all, u, m, u_columns), s,                    \
                                    beside(all, v, n, v_columns), failed);                         \
    }
EACH_FULL_TYPE(FUNCTIONS)
