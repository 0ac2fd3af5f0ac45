/* Fortran takes everything by address, and then the length of each string. Its integers have 32
 * bits or 64. A little-endian int64_t serves as either, but an array of them does not. */
#include <string.h>

#include "linalg.h"

char *openblas_get_config(void);

typedef int64_t *integer;
typedef const char *letter;
typedef void lu_routine(integer, integer, void *, integer, void *, integer);
typedef void solve_routine(letter, integer, integer, void *, integer, void *, void *, integer,
                           integer, size_t);
typedef void qr_routine(integer, integer, void *, integer, void *, void *, integer, integer);
typedef void basis_routine(integer, integer, integer, void *, integer, void *, void *, integer,
                           integer);
typedef void real_eigen_routine(letter, letter, integer, void *, integer, void *, void *, integer,
                                void *, integer, integer, size_t, size_t);
typedef void complex_eigen_routine(letter, letter, integer, void *, integer, void *, void *,
                                   integer, void *, integer, void *, integer, integer, size_t,
                                   size_t);
typedef void real_svd_routine(letter, integer, integer, void *, integer, void *, void *, integer,
                              void *, integer, void *, integer, void *, integer, size_t);
typedef void complex_svd_routine(letter, integer, integer, void *, integer, void *, void *, integer,
                                 void *, integer, void *, integer, void *, void *, integer, size_t);

lu_routine sgetrf_, dgetrf_, cgetrf_, zgetrf_;
solve_routine sgetrs_, dgetrs_, cgetrs_, zgetrs_;
qr_routine sgeqrf_, dgeqrf_, cgeqrf_, zgeqrf_;
basis_routine sorgqr_, dorgqr_, cungqr_, zungqr_;
real_eigen_routine ssyevd_, dsyevd_;
complex_eigen_routine cheevd_, zheevd_;
real_svd_routine sgesdd_, dgesdd_;
complex_svd_routine cgesdd_, zgesdd_;

#define INT(value) (&(int64_t){value})
#define BY_TYPE(type, real, complex) \
    ((type) == F32   ? s##real##_    \
     : (type) == F64 ? d##real##_    \
     : (type) == C64 ? c##complex##_ \
                     : z##complex##_)

/* The function fills a buffer of its own, so it is called only once. */
static bool has_wide_integers;
__attribute__((constructor)) static void find_integer_width(void)
{
    has_wide_integers = strstr(openblas_get_config(), "USE64BITINT");
}

/* Given -1 for the length of its work array, a routine puts what it needs there, rounded. */
static int64_t length_in(enum type type, factor answer)
{
    return (int64_t)((is_double(type) ? answer.wide[0] : answer.narrow[0]) * (1 + 0x1p-22));
}

static int check_length(gkrt_call *call, int64_t length)
{
    return length > 0 && (has_wide_integers || length <= INT32_MAX)
               ? 0
               : gkrt_fail(call, "the matrix is too large for this LAPACK");
}

int factor_lu(gkrt_call *call, struct batch a, int *pivots)
{
    size_t used = 0;
    int k = shorter_side(a);
    int64_t *wide = take_part(call, &used, k * (int64_t)sizeof *wide);
    if (answers(call, used))
        return 0;
    for (int64_t i = 0; i < a.count; i++, pivots += k) {
        BY_TYPE(a.type, getrf, getrf)
        (INT(a.m), INT(a.n), matrix_of(a, i), INT(a.m), has_wide_integers ? (void *)wide : pivots,
         INT(0));
        for (int j = 0; has_wide_integers && j < k; j++)
            pivots[j] = (int)wide[j];
    }
    return 0;
}

int solve_lu(gkrt_call *call, struct batch b, struct batch a, const int *pivots,
             enum transposition transposition)
{
    size_t used = 0;
    int64_t *wide = take_part(call, &used, a.n * (int64_t)sizeof *wide);
    if (answers(call, used))
        return 0;
    for (int64_t i = 0; i < a.count; i++, pivots += a.n) {
        for (int j = 0; j < a.n; j++)
            wide[j] = pivots[j];
        BY_TYPE(a.type, getrs, getrs)
        (&"NTC"[transposition], INT(a.n), INT(b.n), matrix_of(a, i), INT(a.n),
         has_wide_integers ? wide : (void *)pivots, matrix_of(b, i), INT(a.n), INT(0), 1);
    }
    return 0;
}

int factor_qr(gkrt_call *call, struct batch a, struct batch q)
{
    qr_routine *reflect = BY_TYPE(a.type, geqrf, geqrf);
    basis_routine *expand = BY_TYPE(a.type, orgqr, ungqr);
    int k = shorter_side(a);
    factor first = {0}, second = {0};
    reflect(INT(a.m), INT(a.n), NULL, INT(a.m), NULL, &first, INT(-1), INT(0));
    if (q.n)
        expand(INT(q.m), INT(q.n), INT(k), NULL, INT(q.m), NULL, &second, INT(-1), INT(0));
    int64_t length = length_in(a.type, first) + length_in(a.type, second);
    size_t used = 0;
    void *tau = take_part(call, &used, k * size_of(a.type));
    void *work = take_part(call, &used, length * size_of(a.type));
    if (answers(call, used))
        return 0;
    for (int64_t i = 0; i < a.count; i++) {
        reflect(INT(a.m), INT(a.n), matrix_of(a, i), INT(a.m), tau, work, INT(length), INT(0));
        if (!q.n)
            continue;
        memcpy(matrix_of(q, i), matrix_of(a, i), (size_t)(size_of(a.type) * a.m * k));
        expand(INT(q.m), INT(q.n), INT(k), matrix_of(q, i), INT(q.m), tau, work, INT(length),
               INT(0));
    }
    return 0;
}

/* A routine's work arrays: of its own type, of real numbers, and of integers. */
struct work {
    void *own, *reals, *integers;
    int64_t own_length, real_length, integer_length;
};

static size_t take_work(const gkrt_call *call, enum type type, struct work *w)
{
    size_t used = 0;
    w->own = take_part(call, &used, w->own_length * size_of(type));
    w->reals = take_part(call, &used, is_complex(type) ? w->real_length * size_of(type) / 2 : 0);
    w->integers = take_part(call, &used, w->integer_length * (int64_t)sizeof(int64_t));
    return used;
}

static int run_heevd(struct batch a, void *matrix, void *values, letter job, letter triangle,
                     struct work w)
{
    int64_t info = 0;
    if (is_complex(a.type))
        (a.type == C64 ? cheevd_ : zheevd_)(job, triangle, INT(a.n), matrix, INT(a.n), values,
                                            w.own, &w.own_length, w.reals, &w.real_length,
                                            w.integers, &w.integer_length, &info, 1, 1);
    else
        (a.type == F32 ? ssyevd_ : dsyevd_)(job, triangle, INT(a.n), matrix, INT(a.n), values,
                                            w.own, &w.own_length, w.integers, &w.integer_length,
                                            &info, 1, 1);
    return (int)info;
}

int find_eigenvalues(gkrt_call *call, struct batch a, void *w, int *failed, bool lower,
                     bool vectors)
{
    letter job = vectors ? "V" : "N", triangle = lower ? "L" : "U";
    factor own = {0}, reals = {0};
    int64_t integers = 0;
    run_heevd(a, NULL, NULL, job, triangle, (struct work){&own, &reals, &integers, -1, -1, -1});
    struct work work = {.own_length = length_in(a.type, own),
                        .real_length = length_in(a.type, reals),
                        .integer_length = integers};
    if (check_length(call, vectors ? 2 * (int64_t)a.n * (a.n + 4) : work.own_length))
        return 1;
    if (answers(call, take_work(call, a.type, &work)))
        return 0;
    for (int64_t i = 0; i < a.count; i++)
        failed[i] = run_heevd(a, matrix_of(a, i), values_of(a, w, i), job, triangle, work);
    return 0;
}

static int run_gesdd(struct batch a, void *matrix, void *u, void *values, void *vh, int rows,
                     letter job, struct work w)
{
    int64_t info = 0;
    if (is_complex(a.type))
        (a.type == C64 ? cgesdd_ : zgesdd_)(job, INT(a.m), INT(a.n), matrix, INT(a.m), values, u,
                                            INT(a.m), vh, INT(leading(rows)), w.own, &w.own_length,
                                            w.reals, w.integers, &info, 1);
    else
        (a.type == F32 ? sgesdd_ : dgesdd_)(job, INT(a.m), INT(a.n), matrix, INT(a.m), values, u,
                                            INT(a.m), vh, INT(leading(rows)), w.own, &w.own_length,
                                            w.integers, &info, 1);
    return (int)info;
}

/* Writes the conjugate transpose of `from` as matrix i. */
static void store_adjoint(struct batch to, int64_t i, const void *from)
{
    int64_t size = size_of(to.type);
    char *at = matrix_of(to, i);
    for (int64_t column = 0; column < to.n; column++)
        for (int64_t row = 0; row < to.m; row++, at += size) {
            memcpy(at, (const char *)from + (row * to.n + column) * size, (size_t)size);
            if (to.type == C64)
                ((float *)at)[1] *= -1;
            else if (to.type == C128)
                ((double *)at)[1] *= -1;
        }
}

int find_singular_values(gkrt_call *call, struct batch a, struct batch u, void *s, struct batch v,
                         int *failed)
{
    int64_t k = shorter_side(a), longer = (int64_t)a.m + a.n - k;
    letter job = !u.n ? "N" : u.n == a.m && v.n == a.n ? "A" : "S";
    factor own = {0};
    run_gesdd(a, NULL, NULL, NULL, NULL, v.n, job, (struct work){&own, .own_length = -1});
    struct work work = {.own_length = length_in(a.type, own),
                        .real_length = u.n ? k * (5 * k + 2 * longer + 7) : 7 * k,
                        .integer_length = 8 * k};
    if (check_length(call, work.own_length) || check_length(call, u.n ? 5 * k * (k + 2) : k))
        return 1;
    size_t used = take_work(call, a.type, &work);
    void *vh = take_part(call, &used, bytes_of_matrix(v));
    if (answers(call, used))
        return 0;
    for (int64_t i = 0; i < a.count; i++) {
        failed[i] = run_gesdd(a, matrix_of(a, i), u.n ? matrix_of(u, i) : vh, values_of(a, s, i),
                              vh, v.n, job, work);
        if (v.n)
            store_adjoint(v, i, vh);
    }
    return 0;
}
