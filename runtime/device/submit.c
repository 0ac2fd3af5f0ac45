/* Puts a job on a stream: into the host's queue, to the driver, or into a capture. */
#include <stdlib.h>

#include "runtime/device/queue.h"

static void destroy_events(const struct gk_job *job)
{
    const struct gk_queues *queues = job->stream->context.backend->queues;
    if (job->start_event)
        queues->destroy_event(job->start_event);
    if (job->end_event)
        queues->destroy_event(job->end_event);
}

static void destroy_job(void *object)
{
    struct gk_job *job = object;
    while (job->after_count > 0)
        gk_drop(job->after[--job->after_count]);
    free(job->after);
    if (job->start_event || job->end_event)
        GK_CLEAN_UP_IN(&job->stream->context, destroy_events(job));
    gk_drop(job->stream);
}

struct gk_job *gk_new_job(size_t payload_bytes)
{
    return gk_new_object(GK_JOB, sizeof(struct gk_job) + payload_bytes, destroy_job);
}

void gk_abandon_job(struct gk_job *job)
{
    if (job->finish)
        job->finish(job);
    gk_drop(job);
}

/* The lock is held. The stream takes a reference. */
static void link_job(struct gk_job *job)
{
    struct gk_stream *stream = job->stream;
    gk_retain(job);
    job->ticket = ++stream->tickets;
    TAILQ_INSERT_TAIL(&stream->jobs, job, in_stream);
    if (job->sequence) {
        TAILQ_INSERT_TAIL(&job->sequence->jobs, job, in_sequence);
        job->sequence->unreported++;
        job->sequence->count++;
    }
    pthread_cond_signal(&stream->wake);
}

/* The lock is held. */
static gkrt_status check_open(struct gk_stream *stream)
{
    return stream->closed ? gk_stale_handle(GK_STREAM) : gk_ensure_worker(stream);
}

static gkrt_status follow_events(struct gk_job *job, const gkrt_job_options *submit)
{
    const struct gk_backend *backend = job->stream->context.backend;
    for (size_t i = 0; i < submit->after_count; i++) {
        GK_HELD struct gk_event *event = NULL;
        GK_TRY(gk_acquire(submit->after[i], GK_EVENT, &event));
        if (event->context.backend != backend)
            return GK_FAIL(GKRT_BAD_ARGUMENT,
                           "the host's and CUDA's streams and events do not mix");
        if (backend->queues)
            GK_TRY(backend->queues->await(job->stream->native, event->native));
        else if ((job->after[job->after_count] = gk_latest_marker(event)))
            job->after_count++;
    }
    return GKRT_OK;
}

static gkrt_status queue_on_host(struct gk_job *job, const gkrt_job_options *submit)
{
    if (submit->after_count && !(job->after = calloc(submit->after_count, sizeof *job->after)))
        return GK_OUT_OF_MEMORY();
    GK_TRY(follow_events(job, submit));
    GK_LOCK(&gk_queue_lock);
    GK_TRY(check_open(job->stream));
    link_job(job);
    return GKRT_OK;
}

gkrt_status gk_follow_sequence(const struct gk_job *job, uint32_t max_overlap)
{
    if (!job->sequence)
        return GKRT_OK;
    pthread_mutex_lock(&gk_queue_lock);
    struct gk_job *before = TAILQ_LAST(&job->sequence->jobs, gk_job_list);
    /* A job that could not be issued has no event to wait for. */
    while (before && (!before->is_with_driver || before->number + max_overlap >= job->number))
        before = TAILQ_PREV(before, gk_job_list, in_sequence);
    GK_HELD struct gk_job *other =
        before && before->stream != job->stream ? gk_retain(before) : NULL;
    pthread_mutex_unlock(&gk_queue_lock);
    const struct gk_queues *queues = job->stream->context.backend->queues;
    return other ? queues->await(job->stream->native, other->end_event) : GKRT_OK;
}

uint64_t gk_count_jobs_ahead(const struct gk_job *job)
{
    GK_LOCK(&gk_queue_lock);
    const struct gk_job *first = TAILQ_FIRST(&job->sequence->jobs);
    return first ? job->number - first->number : 0;
}

static gkrt_status issue(struct gk_job *job)
{
    const struct gk_queues *queues = job->stream->context.backend->queues;
    void *native = job->stream->native;
    GK_TRY(queues->create_event(job->is_observed ? 0 : GKRT_EVENT_UNTIMED, &job->end_event));
    GK_TRY(gk_follow_sequence(job, job->max_overlap));
    if (job->is_observed) {
        GK_TRY(queues->create_event(0, &job->start_event));
        GK_TRY(queues->record(job->start_event, native));
    }
    gkrt_status status = job->perform(job);
    if (status == GKRT_OK && job->max_overlap > 0)
        status = gk_follow_sequence(job, 0);
    if (status == GKRT_OK)
        status = queues->record(job->end_event, native);
    /* Leading the per-thread default stream would make the next job wait for this one. */
    if (status == GKRT_OK)
        status = (job->overlaps_next ? gk_lead_legacy_streams
                                     : gk_lead_default_streams)(job->stream, job->end_event);
    /* After a failure no worker will wait for what was issued, so wait for it here. */
    return status == GKRT_OK ? GKRT_OK
                             : gk_finish_after(status, job->stream->context.backend, native);
}

/* The stream's issue lock is held. */
static gkrt_status give_to_driver(struct gk_job *job, const gkrt_job_options *submit)
{
    struct gk_stream *stream = job->stream;
    if (stream->object.kind == GK_STREAM)
        GK_TRY(stream->context.backend->queues->is_capturing(stream->native, &job->capturing));
    if (job->capturing) {
        if (job->is_observed)
            return GK_FAIL(
                GKRT_BAD_ARGUMENT,
                "the stream is being captured, so the work can have no handle or callback");
        GK_TRY(follow_events(job, submit));
        return job->perform(job);
    }
    pthread_mutex_lock(&gk_queue_lock);
    gkrt_status status = check_open(stream);
    pthread_mutex_unlock(&gk_queue_lock);
    GK_TRY(status);
    GK_TRY(gk_follow_default_streams(stream));
    GK_TRY(follow_events(job, submit));
    status = issue(job);
    /* A run's own failure is its job's result, however early it shows. */
    if (status == GKRT_RUN_FAILED)
        gk_note_failure(&job->outcome, status, gkrt_last_error());
    else
        GK_TRY(status);
    GK_LOCK(&gk_queue_lock);
    job->state = GK_BEGUN;
    job->is_with_driver = status == GKRT_OK;
    link_job(job);
    return GKRT_OK;
}

static gkrt_status place_job(struct gk_job *job, const gkrt_job_options *submit)
{
    struct gk_stream *stream = job->stream;
    if (submit->after_count > 0 && !submit->after)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the events to wait for are a null pointer");
    if (!stream->context.backend->queues)
        return queue_on_host(job, submit);
    GK_LOCK(&stream->issue_lock);
    return GK_IN(&stream->context, give_to_driver(job, submit));
}

gkrt_status gk_submit(struct gk_stream *stream, struct gk_job *job, const gkrt_job_options *submit,
                      gkrt_job *handle)
{
    job->stream = gk_retain(stream);
    job->callback = submit->callback;
    job->user = submit->user;
    job->is_observed = handle || submit->callback;
    job->enqueued_at = gk_now();
    gkrt_status status = handle ? gk_publish(job) : GKRT_OK;
    if (status == GKRT_OK) {
        /* The callback may want the handle before this returns. */
        if (handle)
            *handle = job->object.handle;
        status = place_job(job, submit);
        if (status != GKRT_OK && handle) {
            gk_withdraw(job);
            *handle = 0;
        }
    }
    if (status != GKRT_OK || job->capturing)
        gk_abandon_job(job);
    else
        gk_drop(job);
    return status;
}
