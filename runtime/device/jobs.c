/* What the holder of a job's handle can do. */
#include <math.h>

#include "runtime/device/queue.h"

gkrt_status gkrt_job_wait(gkrt_job handle, double timeout)
{
    GK_HELD struct gk_job *job = NULL;
    GK_TRY(timeout != 0 ? gk_may_wait() : GKRT_OK);
    GK_TRY(gk_acquire(handle, GK_JOB, &job));
    if (isnan(timeout))
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the time-out is a NaN");
    if (timeout >= 0)
        gk_catch_up(job->stream, false);
    GK_TRY(gk_await_job(job, timeout));
    return job->outcome.status ? GK_FAIL(job->outcome.status, "%s", job->outcome.message) : GKRT_OK;
}

gkrt_status gkrt_job_query(gkrt_job handle)
{
    return gkrt_job_wait(handle, 0);
}

gkrt_status gkrt_job_cancel(gkrt_job handle)
{
    GK_HELD struct gk_job *job = NULL;
    GK_TRY(gk_acquire(handle, GK_JOB, &job));
    GK_LOCK(&gk_queue_lock);
    return gk_cancel(job);
}

gkrt_status gkrt_job_describe(gkrt_job handle, gkrt_job_info *result)
{
    GK_HELD struct gk_job *job = NULL;
    GK_NEED_ROOM(result);
    GK_TRY(gk_acquire(handle, GK_JOB, &job));
    gk_catch_up(job->stream, false);
    GK_LOCK(&gk_queue_lock);
    if (!gk_is_over(job))
        return GK_FAIL(GKRT_NOT_READY, "the work has not finished");
    gk_describe_result(job, result);
    return GKRT_OK;
}

gkrt_status gkrt_job_release(gkrt_job handle)
{
    return gk_release_handle(handle, GK_JOB);
}
