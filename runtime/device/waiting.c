/* Waiting for a job, for a stream's jobs and for an instance's. */
#include <time.h>

#include "runtime/device/queue.h"

/* About 30 years: any longer time-out means for ever, and would not fit a timespec. */
static const double longest_timeout = 1e15;

void gk_init_condition(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

gkrt_status gk_may_wait(void)
{
    return gk_in_callback() ? GK_FAIL(GKRT_BUSY, "a callback cannot wait for work") : GKRT_OK;
}

/* The lock is held. Tells the job's worker that a thread is waiting, so it stops polling slowly. */
static void expedite(const struct gk_job *job)
{
    if (job->ticket <= job->stream->awaited_ticket)
        return;
    job->stream->awaited_ticket = job->ticket;
    pthread_cond_signal(&job->stream->wake);
}

void gk_sleep_until(pthread_cond_t *condition, double deadline)
{
    struct timespec until = {.tv_sec = (time_t)(deadline / 1e6)};
    long nanoseconds = (long)(1e3 * (deadline - 1e6 * (double)until.tv_sec));
    until.tv_nsec = nanoseconds < 0 ? 0 : nanoseconds > 999999999 ? 999999999 : nanoseconds;
    pthread_cond_timedwait(condition, &gk_queue_lock, &until);
}

/* The lock is held. The deadline is on gk_now's clock, or negative for none. */
static gkrt_status sleep_on(pthread_cond_t *condition, double deadline)
{
    if (deadline >= 0 && gk_now() >= deadline)
        return GK_FAIL(GKRT_NOT_READY, "the work has not finished");
    GK_TRY(gk_may_wait());
    if (deadline < 0)
        pthread_cond_wait(condition, &gk_queue_lock);
    else
        gk_sleep_until(condition, deadline);
    return GKRT_OK;
}

gkrt_status gk_await_job(struct gk_job *job, double timeout)
{
    double deadline = timeout >= 0 && timeout < longest_timeout ? gk_now() + timeout : -1;
    GK_LOCK(&gk_queue_lock);
    if (timeout != 0 && !gk_is_over(job))
        expedite(job);
    while (job->revocation == GK_NOT_REVOKED ? job->state != GK_REPORTED
                                             : job->revocation == GK_REVOKED)
        GK_TRY(sleep_on(&job->stream->progress, deadline));
    return GKRT_OK;
}

/* Waits until that job has left the stream, or for NULL until all its present jobs have. */
static gkrt_status await_through(struct gk_stream *stream, const struct gk_job *job)
{
    GK_LOCK(&gk_queue_lock);
    job = job ? job : TAILQ_LAST(&stream->jobs, gk_job_list);
    if (job)
        expedite(job);
    uint64_t last = job ? job->ticket : 0;
    while (!TAILQ_EMPTY(&stream->jobs) && TAILQ_FIRST(&stream->jobs)->ticket <= last)
        GK_TRY(sleep_on(&stream->progress, -1));
    return GKRT_OK;
}

gkrt_status gk_await_jobs(struct gk_stream *stream)
{
    return await_through(stream, NULL);
}

gkrt_status gk_await_sequence(struct gk_sequence *sequence, bool callbacks_too)
{
    GK_LOCK(&gk_queue_lock);
    for (const struct gk_job *job = TAILQ_FIRST(&sequence->jobs); job;
         job = TAILQ_NEXT(job, in_sequence))
        expedite(job);
    while (callbacks_too ? sequence->unreported > 0 : !TAILQ_EMPTY(&sequence->jobs))
        GK_TRY(sleep_on(&sequence->progress, -1));
    return GKRT_OK;
}

gkrt_status gk_throttle_sequence(struct gk_sequence *sequence, unsigned left)
{
    GK_LOCK(&gk_queue_lock);
    while (!TAILQ_EMPTY(&sequence->jobs) &&
           TAILQ_FIRST(&sequence->jobs)->number + left < sequence->count)
        GK_TRY(sleep_on(&sequence->progress, -1));
    return GKRT_OK;
}

static bool has_ended(const struct gk_job *job)
{
    const struct gk_device_context *context = &job->stream->context;
    gkrt_status status;
    GK_KEEPING_ERROR(
        status = GK_IN(context, context->backend->queues->finish_event(job->end_event, false)));
    return status == GKRT_OK;
}

void gk_catch_up(struct gk_stream *stream, bool through_callbacks)
{
    bool on_host = !stream->context.backend->queues, going = !gk_in_callback();
    pthread_mutex_lock(&gk_queue_lock);
    for (uint64_t last = stream->tickets; going;) {
        struct gk_job *job = TAILQ_FIRST(&stream->jobs);
        if (!job || job->ticket > last || job->state < (on_host ? GK_OVER : GK_BEGUN) ||
            (job->callback && !through_callbacks))
            break;
        bool is_over = job->state == GK_OVER || !job->is_with_driver;
        gk_retain(job);
        pthread_mutex_unlock(&gk_queue_lock);
        going = (is_over || has_ended(job)) && await_through(stream, job) == GKRT_OK;
        gk_drop(job);
        pthread_mutex_lock(&gk_queue_lock);
    }
    pthread_mutex_unlock(&gk_queue_lock);
}

gkrt_status gk_take_failure(struct gk_failure *failure)
{
    GK_LOCK(&gk_queue_lock);
    gkrt_status status = failure->status;
    failure->status = GKRT_OK;
    return status ? GK_FAIL(status, "%s", failure->message) : GKRT_OK;
}
