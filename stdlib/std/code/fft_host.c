/* FFTW's plans are estimated, not measured, and those of complex data always work in place, so that
 * they give the same bits wherever the result goes. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fftw3.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "fft.h"
#include "fft_library.h"

/* FFTW of one precision. The two have the same functions, but for what their pointers point to. */
struct fftw {
    const char *prefix;
    void *(*plan)(int, const fftw_iodim64 *, int, const fftw_iodim64 *, void *, void *, int,
                  unsigned);
    void (*execute)(void *plan, void *in, void *out);
    void (*destroy)(void *plan);
    void (*clean_up)(void);
    /* These are for real data, forwards and backwards. */
    void *(*plan_real[2])(int, const fftw_iodim64 *, int, const fftw_iodim64 *, void *, void *,
                          unsigned);
    void (*execute_real[2])(void *plan, void *in, void *out);
    struct library_copy copy;
    size_t users;
};

#define PRECISION(prefix)                                                                 \
    {                                                                                     \
#prefix, (void *)prefix##plan_guru64_dft, (void *)prefix##execute_dft,            \
            (void *)prefix##destroy_plan, prefix##cleanup,                                \
            {(void *)prefix##plan_guru64_dft_r2c, (void *)prefix##plan_guru64_dft_c2r },  \
             {(void *)prefix##execute_dft_r2c, (void *)prefix##execute_dft_c2r }, {0 }, 0 \
    }
static struct fftw singles = PRECISION(fftwf_), doubles = PRECISION(fftw_);
static pthread_mutex_t planner_lock = PTHREAD_MUTEX_INITIALIZER;

static int start_using(gkrt_call *call, struct fftw *fftw)
{
    static const char *const names[] = {
        "plan_guru64_dft",     "execute_dft",         "destroy_plan",    "cleanup",
        "plan_guru64_dft_r2c", "plan_guru64_dft_c2r", "execute_dft_r2c", "execute_dft_c2r"};
    void *functions[] = {
        &fftw->plan,         &fftw->execute,      &fftw->destroy,         &fftw->clean_up,
        &fftw->plan_real[0], &fftw->plan_real[1], &fftw->execute_real[0], &fftw->execute_real[1]};
    for (size_t i = 0; fftw->users == 0 && i < sizeof names / sizeof *names; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%s", fftw->prefix, names[i]);
        if (i == 0 && open_copy(call, name, &fftw->copy))
            return 1;
        if (fftw->copy.handle)
            memcpy(functions[i], &(void *){dlsym(fftw->copy.handle, name)}, sizeof(void *));
    }
    fftw->users++;
    return 0;
}

/* The direction may be known only at run time, so there is a plan for each. */
struct plans {
    struct fftw *fftw;
    void *by_direction[2];
};

static void destroy_plans(void *made)
{
    struct plans *plans = made;
    struct fftw *fftw = plans->fftw;
    pthread_mutex_lock(&planner_lock);
    for (int inverse = 0; inverse < 2; inverse++)
        if (plans->by_direction[inverse])
            fftw->destroy(plans->by_direction[inverse]);
    if (--fftw->users == 0) {
        fftw->clean_up();
        close_copy(&fftw->copy);
    }
    pthread_mutex_unlock(&planner_lock);
    free(plans);
}

static void *make_plan(const struct fftw *fftw, struct transform t, bool inverse)
{
    /* FFTW_ESTIMATE looks only at an array's address, and never reads it. */
    static _Alignas(64) char data[64], other[64];
    const fftw_iodim64 along = {t.n, t.step, t.step};
    if (t.is_real) {
        int64_t half = t.n / 2 + 1;
        const fftw_iodim64 rows = {t.total / t.n, inverse ? half : t.n, inverse ? t.n : half};
        return fftw->plan_real[inverse](1, &along, 1, &rows, data, other, FFTW_ESTIMATE);
    }
    const fftw_iodim64 across[] = {{t.total / t.n / t.step, t.n * t.step, t.n * t.step},
                                   {t.step, 1, 1}};
    return fftw->plan(1, &along, 2, across, data, data, inverse ? FFTW_BACKWARD : FFTW_FORWARD,
                      FFTW_ESTIMATE);
}

static int plan_dft(gkrt_call *call, struct transform t)
{
    struct plans *plans = calloc(1, sizeof *plans);
    if (!plans)
        return gkrt_fail(call, "out of memory");
    plans->fftw = t.type == C64 ? &singles : &doubles;
    pthread_mutex_lock(&planner_lock);
    int status = start_using(call, plans->fftw);
    for (int inverse = 0; !status && inverse < 2; inverse++)
        plans->by_direction[inverse] = make_plan(plans->fftw, t, inverse);
    pthread_mutex_unlock(&planner_lock);
    if (status) {
        free(plans);
        return status;
    }
    call->state = plans;
    call->release = destroy_plans;
    return plans->by_direction[0] && plans->by_direction[1]
               ? 0
               : gkrt_fail(call, "FFTW has no plan for this transform");
}

static int run_dft(gkrt_call *call, struct transform t, void *y, void *x)
{
    const struct plans *plans = call->state;
    if (t.is_real) {
        plans->fftw->execute_real[t.inverse](plans->by_direction[t.inverse], x, y);
        return 0;
    }
    if (y != x)
        memcpy(y, x, (size_t)(t.total * size_of(t.type)));
    plans->fftw->execute(plans->by_direction[t.inverse], y, y);
    return 0;
}
