/* A stream's worker thread, and the end of a job: its result, its callback and its removal. */
#include <sched.h>

#include "runtime/device/queue.h"

pthread_mutex_t gk_queue_lock = PTHREAD_MUTEX_INITIALIZER;
/* Host workers whose next job waits for another stream sleep on this. */
static pthread_cond_t some_job_ended = PTHREAD_COND_INITIALIZER;

/* The worker's stream. It is cleared if the worker itself drops the stream's last reference. */
static _Thread_local struct gk_stream *served;
static _Thread_local unsigned callback_depth;

/* After a fork, the threads that held or waited on these are gone. */
static void start_afresh(void)
{
    pthread_mutex_init(&gk_queue_lock, NULL);
    pthread_cond_init(&some_job_ended, NULL);
}
GK_AT_FORK(NULL, NULL, start_afresh)

bool gk_in_callback(void)
{
    return callback_depth > 0;
}

void gk_describe_result(const struct gk_job *job, gkrt_job_info *result)
{
    const struct gk_stream *stream = job->stream;
    double total = job->over_at - job->enqueued_at;
    /* The two times come from different clocks, so the device's is capped at the total. */
    double on_device = job->revocation != GK_NOT_REVOKED ? 0
                       : job->device_time < total        ? job->device_time
                                                         : total;
    *result =
        (gkrt_job_info){.size = sizeof *result,
                        .status = job->outcome.status,
                        .backend = stream->context.backend->identity,
                        .message = job->outcome.message,
                        .stream = stream->object.kind == GK_STREAM ? stream->object.handle : 0,
                        .device = stream->context.device,
                        .queue_time = total - on_device,
                        .device_time = on_device,
                        .total_time = total};
}

static void pass_failure_on(const struct gk_job *job, struct gk_failure *failure)
{
    if (job->is_observed || failure->status != GKRT_OK || job->outcome.status == GKRT_OK)
        return;
    *failure = job->outcome;
    failure->job = job->number;
}

static void call_back(const struct gk_job *job)
{
    gkrt_job_info result;
    if (!job->callback)
        return;
    gk_describe_result(job, &result);
    callback_depth++;
    job->callback(job->user, &result);
    callback_depth--;
}

/* The lock is held. */
static void announce_report(const struct gk_job *job)
{
    if (job->sequence && --job->sequence->unreported == 0)
        pthread_cond_broadcast(&job->sequence->progress);
    pthread_cond_broadcast(&job->stream->progress);
    pthread_cond_broadcast(&some_job_ended);
}

/* The lock is held on entry and on return, but not in between. */
static void end_job(struct gk_job *job)
{
    struct gk_sequence *sequence = job->sequence;
    bool was_not_revoked = job->revocation == GK_NOT_REVOKED;
    if (was_not_revoked)
        job->over_at = gk_now();
    job->state = GK_OVER;
    pass_failure_on(job, &job->stream->failure);
    if (sequence) {
        pass_failure_on(job, &sequence->failure);
        TAILQ_REMOVE(&sequence->jobs, job, in_sequence);
        pthread_cond_broadcast(&sequence->progress);
        pthread_cond_broadcast(&some_job_ended);
    }
    size_t after_count = job->after_count;
    job->after_count = 0;
    pthread_mutex_unlock(&gk_queue_lock);
    while (after_count > 0)
        gk_drop(job->after[--after_count]);
    if (job->finish)
        job->finish(job);
    if (was_not_revoked)
        call_back(job);
    pthread_mutex_lock(&gk_queue_lock);
    job->state = GK_REPORTED;
    announce_report(job);
}

/* Returns whether the job was stopped in time. Once the device has arrived at the handshake it
 * answers within microseconds, unless a fault has stopped it for good. */
static bool reject(struct gk_admission *admission)
{
    static const double time_limit = 5e6;
    admission->is_cancelled = true;
    for (double since = gk_now(); admission->state == GK_ARRIVED && gk_now() - since < time_limit;)
        sched_yield();
    return admission->state != GK_ADMITTED;
}

/* The lock is held on entry and on return, but not in between. */
static void report_revoked(struct gk_job *job)
{
    job->revocation = GK_REVOKED;
    job->over_at = gk_now();
    job->sequence->unreported++;
    pthread_mutex_unlock(&gk_queue_lock);
    call_back(job);
    pthread_mutex_lock(&gk_queue_lock);
    job->revocation = GK_REVOKED_AND_REPORTED;
    announce_report(job);
}

gkrt_status gk_cancel(struct gk_job *job)
{
    struct gk_stream *stream = job->stream;
    if (gk_is_over(job))
        return GK_FAIL(GKRT_BUSY, "the job is over");
    if (job->ticket == 0 ||
        (stream->context.backend->queues && !(job->is_with_driver && job->admission)))
        return GK_FAIL(GKRT_BUSY, "the job has gone to the driver");
    if (job->admission ? !reject(job->admission) : job->state != GK_WAITING)
        return GK_FAIL(GKRT_BUSY, "the job has begun");
    gk_note_failure(&job->outcome, GKRT_CANCELLED, "the job was cancelled");
    if (job->admission) {
        report_revoked(job);
        return GKRT_OK;
    }
    TAILQ_REMOVE(&stream->jobs, job, in_stream);
    pthread_cond_broadcast(&some_job_ended);
    end_job(job);
    /* Drops the stream's reference. The caller has another. */
    gk_drop_if_shared(job);
    return GKRT_OK;
}

static bool may_begin(const struct gk_job *job)
{
    for (size_t i = 0; i < job->after_count; i++)
        if (job->after[i]->state != GK_REPORTED)
            return false;
    return !job->sequence ||
           TAILQ_FIRST(&job->sequence->jobs)->number + job->max_overlap >= job->number;
}

void gk_note_progress(struct gk_job *job, uint32_t progress)
{
    GK_LOCK(&gk_queue_lock);
    job->progress = progress;
    pthread_cond_broadcast(&some_job_ended);
}

/* All earlier jobs count, since the one at `distance` may have been cancelled. Overlapping runs
 * wait for each other often and briefly, so this yields for a while before it sleeps. */
void gk_await_progress(const struct gk_job *job, uint32_t distance, uint32_t progress)
{
    static const double time_limit = 500;
    double since = gk_now();
    pthread_mutex_lock(&gk_queue_lock);
    const struct gk_job *other = TAILQ_FIRST(&job->sequence->jobs);
    while (other->number + distance <= job->number) {
        if (other->progress >= progress) {
            other = TAILQ_NEXT(other, in_sequence);
            continue;
        }
        if (gk_now() - since < time_limit) {
            pthread_mutex_unlock(&gk_queue_lock);
            sched_yield();
            pthread_mutex_lock(&gk_queue_lock);
        } else {
            pthread_cond_wait(&some_job_ended, &gk_queue_lock);
        }
        other = TAILQ_FIRST(&job->sequence->jobs);
    }
    pthread_mutex_unlock(&gk_queue_lock);
}

/* The driver's blocking wait wakes some 200 us late, and its spinning wait takes a core. So the
 * worker spins only while a thread waits for the job, and otherwise polls with back-off. */
static gkrt_status await_end(const struct gk_job *job)
{
    static const double shortest_nap = 20, longest_nap = 2000;
    struct gk_stream *stream = job->stream;
    const struct gk_queues *queues = stream->context.backend->queues;
    double began_at = gk_now();
    for (bool awaited = false;;) {
        gkrt_status status = queues->finish_event(job->end_event, awaited);
        if (status != GKRT_NOT_READY)
            return status;
        double now = gk_now(), nap = shortest_nap + (now - began_at) / 8;
        GK_LOCK(&gk_queue_lock);
        if (stream->awaited_ticket < job->ticket)
            gk_sleep_until(&stream->wake, now + (nap < longest_nap ? nap : longest_nap));
        awaited = stream->awaited_ticket >= job->ticket;
    }
}

static gkrt_status watch(struct gk_job *job)
{
    const struct gk_queues *queues = job->stream->context.backend->queues;
    GK_TRY(await_end(job));
    if (job->start_event)
        GK_TRY(queues->elapsed(job->start_event, job->end_event, &job->device_time));
    return job->conclude ? job->conclude(job) : GKRT_OK;
}

static gkrt_status complete(struct gk_job *job)
{
    const struct gk_device_context *context = &job->stream->context;
    if (context->backend->queues) {
        gkrt_status status = GK_IN(context, watch(job));
        /* If only the query failed, the work may still be running. */
        if (status != GKRT_OK)
            GK_KEEPING_ERROR(GK_CLEAN_UP_IN(
                context, context->backend->queues->finish_event(job->end_event, true)));
        return status;
    }
    GK_USE_DEFAULT_FLOAT_MODE();
    double began_at = gk_now();
    gkrt_status status = job->perform ? job->perform(job) : GKRT_OK;
    job->device_time = gk_now() - began_at;
    if (job->max_overlap > 0)
        gk_await_progress(job, 1, UINT32_MAX);
    return status;
}

/* The lock is held on entry and on return. NULL once the stream is closed and empty. */
static struct gk_job *take_job(struct gk_stream *stream)
{
    bool on_host = !stream->context.backend->queues;
    for (;;) {
        struct gk_job *job = TAILQ_FIRST(&stream->jobs);
        if (job ? !on_host || may_begin(job) : stream->closed)
            return job;
        pthread_cond_wait(job ? &some_job_ended : &stream->wake, &gk_queue_lock);
    }
}

static void *serve(void *argument)
{
    struct gk_stream *stream = served = argument;
    pthread_mutex_lock(&gk_queue_lock);
    for (struct gk_job *job; served && (job = take_job(stream));) {
        job->state = GK_BEGUN;
        if (job->is_with_driver || job->outcome.status == GKRT_OK) {
            pthread_mutex_unlock(&gk_queue_lock);
            gkrt_status status = complete(job);
            pthread_mutex_lock(&gk_queue_lock);
            if (status != GKRT_OK && job->revocation == GK_NOT_REVOKED)
                gk_note_failure(&job->outcome, status, gkrt_last_error());
        }
        end_job(job);
        TAILQ_REMOVE(&stream->jobs, job, in_stream);
        /* Drop it under the lock if possible, so that a waiter ends up with the last reference. */
        if (!gk_drop_if_shared(job)) {
            pthread_mutex_unlock(&gk_queue_lock);
            gk_drop(job);
            pthread_mutex_lock(&gk_queue_lock);
        }
    }
    pthread_mutex_unlock(&gk_queue_lock);
    return NULL;
}

gkrt_status gk_ensure_worker(struct gk_stream *stream)
{
    if (!stream->has_worker)
        GK_TRY(gk_start_thread(&stream->worker, serve, stream));
    stream->has_worker = true;
    return GKRT_OK;
}

void gk_stop_worker(struct gk_stream *stream)
{
    pthread_mutex_lock(&gk_queue_lock);
    bool had_worker = stream->has_worker;
    stream->has_worker = false;
    stream->closed = true;
    pthread_cond_signal(&stream->wake);
    pthread_mutex_unlock(&gk_queue_lock);
    if (had_worker && served == stream) {
        served = NULL;
        pthread_detach(stream->worker);
    } else if (had_worker) {
        pthread_join(stream->worker, NULL);
    }
}
