/* Streams and the jobs on them. Each stream that has had a job has a worker thread. On the host the
 * worker does the jobs; on CUDA it watches them end. Either way it calls their callbacks. */
#ifndef GK_QUEUE_H
#define GK_QUEUE_H

#include <pthread.h>
#include <stdio.h>
#include <sys/queue.h>

#include "runtime/device/backend.h"
#include "runtime/device/handles.h"

/* One lock guards what changes in all streams, sequences, jobs and host events, since jobs wait
 * across them. It is never held during work, a driver call or a callback. */
extern pthread_mutex_t gk_queue_lock;

TAILQ_HEAD(gk_job_list, gk_job);

/* The first failure of a job that had nobody to tell. */
struct gk_failure {
    gkrt_status status;
    uint64_t job; /* its number in its sequence */
    char message[GK_MESSAGE_SIZE / 2];
};

/* A device whose default streams an own stream keeps its order with. */
struct gk_default_link {
    struct gk_default_link *next;
    struct gk_device_context context;
    void *event;
    void *blocking_stream; /* on another device, made when it is first needed */
};

struct gk_stream {
    struct gk_object object;
    struct gk_device_context context;
    void *native;
    unsigned flags;
    bool wrapped;
    struct gk_default_link *default_links; /* of an own stream on a GPU */
    pthread_mutex_t issue_lock; /* keeps the driver's order that of `jobs`; it is taken first */

    struct gk_job_list jobs; /* those not yet reported */
    unsigned selections;
    uint64_t tickets, awaited_ticket; /* the last given out, and the last that a thread waits for */
    bool closed, has_worker;
    pthread_t worker;
    pthread_cond_t wake, progress;
    struct gk_failure failure;
};

/* Jobs that end in order whatever their streams: those of one instance. */
struct gk_sequence {
    struct gk_job_list jobs; /* those not yet over */
    unsigned unreported;
    uint64_t count; /* of all that were ever submitted */
    pthread_cond_t progress;
    struct gk_failure failure;
};

enum gk_job_state { GK_WAITING, GK_BEGUN, GK_OVER, GK_REPORTED };

/* Pinned memory through which the host can cancel a job that the driver already has. The device
 * marks its arrival before it reads `is_cancelled`, and the host reads `state` after it has set
 * that, so the two always agree on whether the job runs. */
enum gk_admission_state { GK_AWAITED, GK_ARRIVED, GK_ADMITTED, GK_REJECTED };
struct gk_admission {
    _Atomic uint32_t is_cancelled, state;
};

struct gk_job {
    struct gk_object object;
    /* Does the work on the host, or gives it to the driver, inside the site's context. */
    gkrt_status (*perform)(struct gk_job *job);
    /* On CUDA, gives the status of work that the driver has finished. */
    gkrt_status (*conclude)(struct gk_job *job);
    /* Lets go of what the payload holds. Any of the three may be NULL. */
    void (*finish)(struct gk_job *job);
    struct gk_sequence *sequence;
    uint64_t number;                /* in the sequence */
    uint32_t max_overlap;           /* how many of those before it there it may overlap */
    uint32_t progress;              /* on the host: the ops of its entry that are done */
    bool overlaps_next;             /* on CUDA: the next may begin before it ends */
    struct gk_admission *admission; /* on CUDA, `perform` sets it if the job can be cancelled */

    struct gk_stream *stream;
    bool capturing;
    bool is_observed; /* it has a handle or a callback */
    gkrt_callback *callback;
    void *user;
    struct gk_job **after; /* on the host: the marks of events */
    size_t after_count;
    void *start_event, *end_event;

    enum gk_job_state state;
    bool is_with_driver;
    /* A job that is cancelled there keeps its place in the queues, and is reported out of turn. */
    enum { GK_NOT_REVOKED, GK_REVOKED, GK_REVOKED_AND_REPORTED } revocation;
    uint64_t ticket;
    TAILQ_ENTRY(gk_job) in_stream, in_sequence;
    double enqueued_at, over_at, device_time;
    struct gk_failure outcome;

    _Alignas(16) unsigned char payload[];
};

struct gk_event {
    struct gk_object object;
    struct gk_device_context context;
    void *native;
    unsigned flags;
    bool wrapped;
    struct gk_job *marker; /* on the host: an empty job, for its latest record */
};

/* streams.c */
/* A stream for an instance or a library. `native_context` may be NULL. */
gkrt_status gk_open_own_stream(int device, void *native_context, unsigned flags,
                               struct gk_stream **stream);
/* Its unfinished jobs go on. NULL is allowed. */
void gk_close_own_stream(struct gk_stream *stream);
/* These give new references. The stream of that handle, or for 0 the current one. */
gkrt_status gk_find_stream(gkrt_stream handle, struct gk_stream **stream);
/* This thread's current stream, or NULL. */
struct gk_stream *gk_current_stream(void);
/* The stream of that handle, which must be at the same site as `own`. For 0, the current one if it
 * is there, and else `own`. */
gkrt_status gk_choose_stream(gkrt_stream handle, struct gk_stream *own, struct gk_stream **stream);
/* Waits for all that is on it now. */
gkrt_status gk_drain_stream(struct gk_stream *stream);
/* gk_catch_up, through callbacks, on every stream. */
void gk_catch_up_everywhere(void);

/* default_streams.c. Work for which the caller names no stream goes on an own stream, and keeps its
 * order with CUDA's default streams as if it were on them. The last two do nothing to other
 * streams, and need the issue lock if threads share the stream. */
/* `native_context` may be NULL. */
gkrt_status gk_link_default_streams(struct gk_stream *stream, int device, void *native_context);
void gk_free_default_links(struct gk_stream *stream);
/* In the context. Nothing can be ordered with a stream that is being captured. */
gkrt_status gk_refuse_default_capture(const struct gk_queues *queues);
/* The stream waits for all that is on this thread's default streams now. */
gkrt_status gk_follow_default_streams(const struct gk_stream *stream);
/* Those streams wait for the event. */
gkrt_status gk_lead_default_streams(const struct gk_stream *stream, void *event);
/* Only the legacy ones do, so that the next job need not. The stream is a blocking one. */
gkrt_status gk_lead_legacy_streams(const struct gk_stream *stream, void *event);

/* submit.c */
/* NULL if memory runs out. */
struct gk_job *gk_new_job(size_t payload_bytes);
/* For one that will not be submitted. */
void gk_abandon_job(struct gk_job *job);
/* Takes over the job, even on failure. `handle` may be NULL. */
gkrt_status gk_submit(struct gk_stream *stream, struct gk_job *job, const gkrt_job_options *submit,
                      gkrt_job *handle);
/* On CUDA: the job's stream waits for all before it in its sequence, but for the last few. */
gkrt_status gk_follow_sequence(const struct gk_job *job, uint32_t max_overlap);
/* How many of its sequence's jobs before it are not over yet. */
uint64_t gk_count_jobs_ahead(const struct gk_job *job);

/* worker.c */
/* These two are called with the lock held. */
gkrt_status gk_ensure_worker(struct gk_stream *stream);
gkrt_status gk_cancel(struct gk_job *job);
/* On the host: notes a job's progress, or waits for that of all from `distance` before it back. */
void gk_note_progress(struct gk_job *job, uint32_t progress);
void gk_await_progress(const struct gk_job *job, uint32_t distance, uint32_t progress);
/* Ends the worker of a closed stream that has no jobs left. */
void gk_stop_worker(struct gk_stream *stream);
bool gk_in_callback(void);
/* The lock is held. */
static inline bool gk_is_over(const struct gk_job *job)
{
    return job->state >= GK_OVER || job->revocation != GK_NOT_REVOKED;
}
void gk_describe_result(const struct gk_job *job, gkrt_job_info *result);

/* waiting.c */
void gk_init_condition(pthread_cond_t *condition);
/* The lock is held. The deadline is on gk_now's clock. */
void gk_sleep_until(pthread_cond_t *condition, double deadline);
/* Refuses inside a callback, whether or not the work is done, so that the mistake always shows. */
gkrt_status gk_may_wait(void);
/* Each gives GKRT_BUSY where it would have to wait inside a callback. */
gkrt_status gk_await_job(struct gk_job *job, double timeout);
gkrt_status gk_await_jobs(struct gk_stream *stream);
gkrt_status gk_await_sequence(struct gk_sequence *sequence, bool callbacks_too);
/* Until at most so many of its jobs are left. */
gkrt_status gk_throttle_sequence(struct gk_sequence *sequence, unsigned left);
/* The worker learns a little late that the driver has finished a job. This waits until it has, so
 * that a caller who synchronised by other means finds the job over. */
void gk_catch_up(struct gk_stream *stream, bool through_callbacks);
/* Returns a failure once. */
gkrt_status gk_take_failure(struct gk_failure *failure);

static inline void gk_note_failure(struct gk_failure *failure, gkrt_status status, const char *text)
{
    snprintf(failure->message, sizeof failure->message, "%s", text);
    failure->status = status;
}

#endif
