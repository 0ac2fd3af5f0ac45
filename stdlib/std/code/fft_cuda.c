/* A cuFFT plan has one batch axis, so a transform along a middle axis is one launch per block. */
#include <cufft.h>

#include "fft.h"

static void destroy_plan(void *plan)
{
    cufftDestroy((cufftHandle)(intptr_t)plan);
}

static int plan_dft(gkrt_call *call, struct transform t)
{
    cufftHandle plan;
    long long n = t.n, distance = t.step > 1 ? 1 : t.n;
    TRY(cufftCreate(&plan));
    call->state = (void *)(intptr_t)plan;
    call->release = destroy_plan;
    TRY(cufftSetAutoAllocation(plan, 0));
    if (t.is_real) {
        cufftType kind = t.inverse       ? t.type == C64 ? CUFFT_C2R : CUFFT_Z2D
                         : t.type == C64 ? CUFFT_R2C
                                         : CUFFT_D2Z;
        TRY(cufftMakePlanMany64(plan, 1, &n, NULL, 1, 0, NULL, 1, 0, kind, t.total / t.n,
                                &call->needed_bytes));
        return 0;
    }
    TRY(cufftMakePlanMany64(plan, 1, &n, &n, t.step, distance, &n, t.step, distance,
                            t.type == C64 ? CUFFT_C2C : CUFFT_Z2Z,
                            t.step > 1 ? t.step : t.total / t.n, &call->needed_bytes));
    return 0;
}

static cufftResult run_real_dft(cufftHandle plan, struct transform t, void *to, void *from)
{
    if (t.inverse)
        return t.type == C64 ? cufftExecC2R(plan, from, to) : cufftExecZ2D(plan, from, to);
    return t.type == C64 ? cufftExecR2C(plan, from, to) : cufftExecD2Z(plan, from, to);
}

static int run_dft(gkrt_call *call, struct transform t, void *y, void *x)
{
    cufftHandle plan = (cufftHandle)(intptr_t)call->state;
    int direction = t.inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
    TRY(cufftSetStream(plan, call->stream));
    if (call->workspace)
        TRY(cufftSetWorkArea(plan, call->workspace));
    if (t.is_real) {
        TRY(run_real_dft(plan, t, y, x));
        return 0;
    }
    for (int64_t at = 0; at<t.total; at += t.step> 1 ? t.n * t.step : t.total) {
        void *from = (char *)x + at * size_of(t.type), *to = (char *)y + at * size_of(t.type);
        if (t.type == C64)
            TRY(cufftExecC2C(plan, from, to, direction));
        else
            TRY(cufftExecZ2Z(plan, from, to, direction));
    }
    return 0;
}
