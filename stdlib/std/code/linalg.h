/* What each back end does for linalg.gk. Matrices are column-major and dense, and none is empty.
 * Each function is also asked for its workspace, and then touches no tensor. */
#ifndef STD_LINALG_H
#define STD_LINALG_H

#include <stddef.h>

#include "numbers.h"

/* `count` matrices of m rows and n columns, one after another. */
struct batch {
    enum type type;
    void *at;
    int m, n;
    int64_t count;
};

enum transposition { AS_IT_IS, TRANSPOSED, ADJOINT };

int factor_lu(gkrt_call *call, struct batch a, int *pivots);
int solve_lu(gkrt_call *call, struct batch b, struct batch a, const int *pivots,
             enum transposition transposition);
/* In these, a result with no columns is not wanted. */
int factor_qr(gkrt_call *call, struct batch a, struct batch q);
int find_eigenvalues(gkrt_call *call, struct batch a, void *w, int *failed, bool lower,
                     bool vectors);
int find_singular_values(gkrt_call *call, struct batch a, struct batch u, void *s, struct batch v,
                         int *failed);

static inline int shorter_side(struct batch a)
{
    return a.m < a.n ? a.m : a.n;
}

static inline int64_t bytes_of_matrix(struct batch a)
{
    return (int64_t)a.m * a.n * size_of(a.type);
}

static inline void *matrix_of(struct batch a, int64_t i)
{
    return (char *)a.at + i * bytes_of_matrix(a);
}

/* The eigenvalues or singular values of matrix i. */
static inline void *values_of(struct batch a, void *all, int64_t i)
{
    return (char *)all + i * shorter_side(a) * (is_double(a.type) ? 8 : 4);
}

/* Takes the next part of the workspace. It is NULL while the call is only asked for its size. */
static inline void *take_part(const gkrt_call *call, size_t *used, int64_t bytes)
{
    enum { ALIGNMENT = 256 };
    void *part = call->workspace ? (char *)call->workspace + *used : NULL;
    *used += ((size_t)bytes / ALIGNMENT + 1) * ALIGNMENT;
    return part;
}

/* Whether the call is only asked, in which case this gives the answer. */
static inline bool answers(gkrt_call *call, size_t used)
{
    if (!call->workspace)
        call->workspace_bytes = used;
    return !call->workspace;
}

#endif
