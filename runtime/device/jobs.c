/* What the holder of a job's handle can do. */
#include <math.h>

#include "runtime/device/queue.h"

gkrt_status gkrt_job_wait(gkrt_job handle, double timeout)
{
    struct gk_job *job;
    GK_TRY(timeout != 0 ? gk_may_wait() : GKRT_OK);
    GK_TRY(gk_acquire(handle, GK_JOB, &job));
    if (timeout >= 0)
        gk_catch_up(job->stream, false);
    gkrt_status status = isnan(timeout) ? GK_FAIL(GKRT_BAD_ARGUMENT, "the time-out is a NaN")
                                        : gk_await_job(job, timeout);
    if (status == GKRT_OK && job->outcome.status != GKRT_OK)
        status = GK_FAIL(job->outcome.status, "%s", job->outcome.message);
    gk_drop(job);
    return status;
}

gkrt_status gkrt_job_query(gkrt_job handle)
{
    return gkrt_job_wait(handle, 0);
}

gkrt_status gkrt_job_cancel(gkrt_job handle)
{
    struct gk_job *job;
    GK_TRY(gk_acquire(handle, GK_JOB, &job));
    pthread_mutex_lock(&gk_queue_lock);
    gkrt_status status = gk_cancel(job);
    pthread_mutex_unlock(&gk_queue_lock);
    gk_drop(job);
    return status;
}

gkrt_status gkrt_job_describe(gkrt_job handle, gkrt_job_info *result)
{
    struct gk_job *job;
    GK_NEED_ROOM(result);
    GK_TRY(gk_acquire(handle, GK_JOB, &job));
    gk_catch_up(job->stream, false);
    pthread_mutex_lock(&gk_queue_lock);
    bool is_over = gk_is_over(job);
    pthread_mutex_unlock(&gk_queue_lock);
    if (is_over)
        gk_describe_result(job, result);
    gk_drop(job);
    return is_over ? GKRT_OK : GK_FAIL(GKRT_NOT_READY, "the work has not finished");
}

gkrt_status gkrt_job_release(gkrt_job handle)
{
    return gk_release_handle(handle, GK_JOB);
}
