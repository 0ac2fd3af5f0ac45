/* Streams and the jobs on them. A stream gets a worker thread with its first job. On the host the
 * worker runs the jobs, and on CUDA it waits for them to end. It also calls their callbacks. */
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

/* A saved failure. Streams and sequences keep the first one that had no handle or callback. */
struct gk_failure {
    gkrt_status status;
    uint64_t job; /* its number in its sequence */
    char message[GK_MESSAGE_SIZE / 2];
};

/* Keeps one of the runtime's own streams in order with the default streams of one device. */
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
    struct gk_default_link *default_links; /* only the runtime's own GPU streams have these */
    pthread_mutex_t issue_lock; /* keeps the driver's order that of `jobs`; it is taken first */

    struct gk_stream *next; /* among a kernel library's own */

    struct gk_job_list jobs; /* those not yet reported */
    unsigned selections;
    uint64_t tickets, awaited_ticket; /* the newest job's, and the newest that is awaited */
    bool closed, has_worker;
    pthread_t worker;
    pthread_cond_t wake, progress;
    struct gk_failure failure;
};

/* The jobs of one instance, which end in order whichever streams they are on. */
struct gk_sequence {
    struct gk_job_list jobs; /* those not yet over */
    unsigned unreported;
    uint64_t count; /* of all that were ever submitted */
    pthread_cond_t progress;
    struct gk_failure failure;
};

enum gk_job_state { GK_WAITING, GK_BEGUN, GK_OVER, GK_REPORTED };

/* A handshake in pinned memory that lets the host cancel a job which the driver already has. As in
 * Dekker's algorithm, each side writes before it reads: the device sets `state` and then reads
 * `is_cancelled`, and the host does the reverse. So they always agree on whether the job runs. */
enum gk_admission_state { GK_AWAITED, GK_ARRIVED, GK_ADMITTED, GK_REJECTED };
struct gk_admission {
    _Atomic uint32_t is_cancelled, state;
};

struct gk_job {
    struct gk_object object;
    /* Does the work on the host, or gives it to the driver, inside the device context. */
    gkrt_status (*perform)(struct gk_job *job);
    /* On CUDA, gives the status of work that the driver has finished. */
    gkrt_status (*conclude)(struct gk_job *job);
    /* Releases what the payload holds. Any of these three hooks may be NULL. */
    void (*finish)(struct gk_job *job);
    struct gk_sequence *sequence;
    uint64_t number;                /* in the sequence */
    uint32_t max_overlap;           /* how many earlier jobs there it may overlap */
    uint32_t progress;              /* on the host: the ops of its entry that are done */
    bool overlaps_next;             /* on CUDA: the next may begin before it ends */
    struct gk_admission *admission; /* on CUDA, `perform` sets it if the job can be cancelled */

    struct gk_stream *stream;
    bool capturing;
    bool is_observed; /* it has a handle or a callback */
    gkrt_callback *callback;
    void *user;
    struct gk_job **after; /* on the host: the markers of the events that it waits for */
    size_t after_count;
    void *start_event, *end_event;

    enum gk_job_state state;
    bool is_with_driver;
    /* A job cancelled after the driver got it stays in the queues, but is reported at once. */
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
    struct gk_job *marker; /* on the host: the empty job of its latest record */
};

/* events.c. Returns a new reference, or NULL if the event was never recorded. */
struct gk_job *gk_latest_marker(const struct gk_event *event);

/* streams.c */
/* Opens one of the runtime's own streams, for an instance or a library. The context may be NULL. */
gkrt_status gk_open_own_stream(int device, void *native_context, unsigned flags,
                               struct gk_stream **stream);
/* Its unfinished jobs go on. NULL is allowed. */
void gk_close_own_stream(struct gk_stream *stream);
/* The next three give new references, for GK_HELD variables. This finds a handle's stream, or for 0
 * the current one. */
gkrt_status gk_find_stream(gkrt_stream handle, struct gk_stream **stream);
/* This thread's current stream, or NULL. */
struct gk_stream *gk_current_stream(void);
/* A handle's stream must be in the same device context as `own`. For 0, this gives the current
 * stream if it is in that context, and otherwise `own`. */
gkrt_status gk_choose_stream(gkrt_stream handle, struct gk_stream *own, struct gk_stream **stream);
/* Waits for all the work that is on the stream now. */
gkrt_status gk_drain_stream(struct gk_stream *stream);
/* Calls gk_catch_up on every stream, and waits for callbacks too. */
void gk_catch_up_everywhere(void);

/* default_streams.c. Work for which the caller names no stream goes on one of the runtime's own,
 * but is ordered as if it were on CUDA's default streams. The `follow` and `lead` functions do
 * nothing for other streams, and need the issue lock if threads share the stream. */
gkrt_status gk_link_default_streams(struct gk_stream *stream, int device, void *native_context);
void gk_free_default_links(struct gk_stream *stream);
/* Call it in the context. Nothing can be ordered with a stream that is being captured. */
gkrt_status gk_refuse_default_capture(const struct gk_queues *queues);
/* The stream waits for all that is on this thread's default streams now. */
gkrt_status gk_follow_default_streams(const struct gk_stream *stream);
/* This thread's default streams wait for the event. */
gkrt_status gk_lead_default_streams(const struct gk_stream *stream, void *event);
/* Only the legacy streams wait, so the next job may overlap. `stream` must be a blocking one. */
gkrt_status gk_lead_legacy_streams(const struct gk_stream *stream, void *event);

/* submit.c */
/* NULL if memory runs out. */
struct gk_job *gk_new_job(size_t payload_bytes);
/* Frees a job that will not be submitted. */
void gk_abandon_job(struct gk_job *job);
/* Takes over the job, even on failure. `handle` may be NULL. */
gkrt_status gk_submit(struct gk_stream *stream, struct gk_job *job, const gkrt_job_options *submit,
                      gkrt_job *handle);
/* On CUDA, makes the job's stream wait for all but the last `max_overlap` earlier jobs. */
gkrt_status gk_follow_sequence(const struct gk_job *job, uint32_t max_overlap);
/* How many of its sequence's jobs before it are not over yet. */
uint64_t gk_count_jobs_ahead(const struct gk_job *job);

/* worker.c */
/* These two are called with the lock held. */
gkrt_status gk_ensure_worker(struct gk_stream *stream);
gkrt_status gk_cancel(struct gk_job *job);
/* On the host, these publish how far a job has got, and wait until all jobs that are `distance` or
 * more before it have got that far. */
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
/* Waits until at most `left` of the sequence's jobs are unfinished. */
gkrt_status gk_throttle_sequence(struct gk_sequence *sequence, unsigned left);
/* The worker learns a little late that the driver has finished a job. This waits until it has, so
 * that a caller who synchronised by other means finds the job over. */
void gk_catch_up(struct gk_stream *stream, bool through_callbacks);
/* Returns the saved failure, and clears it. */
gkrt_status gk_take_failure(struct gk_failure *failure);

static inline void gk_note_failure(struct gk_failure *failure, gkrt_status status, const char *text)
{
    snprintf(failure->message, sizeof failure->message, "%s", text);
    failure->status = status;
}

#endif
