/* On the host each op reads the clock. On CUDA it has an event on each side, and the GPU is held
 * back while the run is issued, or the trace would show only how fast the host issues. */
#include <pthread.h>
#include <unistd.h>

#include "compiler/base/status.h"
#include "compiler/commands/commands.h"
#include "runtime/instance/instance.h"
#include "runtime/system.h"

enum { RUNS = 3, MOST_SPANS = 1 << 20, LONGEST_HOLD = 500000 };

struct tracer {
    gkrt_instance *instance;
    span_list *spans;
    pthread_mutex_t lock;
    double origin, *began;   /* by the plan's op */
    double last_issue, hold; /* microseconds */
    VECTOR(void *) events;   /* the run's start, and two for each span */
    gkrt_status status;
};

static void observe_host(void *context, const struct gkp_op *op, bool finished)
{
    struct tracer *t = context;
    double now = gk_now() - t->origin, *began = &t->began[op - t->instance->plan->ops.at];
    if (!finished) {
        *began = now;
        return;
    }
    pthread_mutex_lock(&t->lock);
    if (t->spans->count < MOST_SPANS)
        PUSH(*t->spans, (struct span_of_op){op, *began, now - *began});
    pthread_mutex_unlock(&t->lock);
}

static gkrt_status record(struct tracer *t, size_t number, void *stream)
{
    const struct gk_queues *queues = t->instance->backend->queues;
    if (number == t->events.count) {
        void *event;
        GK_TRY(queues->create_event(0, &event));
        PUSH(t->events, event);
    }
    return queues->record(t->events.items[number], stream);
}

static void observe_stream(void *context, const struct gkp_op *op, void *stream, bool finished)
{
    struct tracer *t = context;
    if (t->status != GKRT_OK || t->spans->count == MOST_SPANS)
        return;
    t->status = record(t, 1 + 2 * t->spans->count + finished, stream);
    t->last_issue = gk_now() - t->origin;
    if (finished)
        PUSH(*t->spans, (struct span_of_op){.op = op});
}

static void hold(void *tracer)
{
    usleep((useconds_t)((const struct tracer *)tracer)->hold);
}

static gkrt_status start_on_stream(struct tracer *t)
{
    void *stream = t->instance->stream->native;
    t->hold = MIN(1.5 * t->last_issue + 200, LONGEST_HOLD);
    GK_TRY(t->instance->backend->queues->call(stream, hold, t));
    return record(t, 0, stream);
}

static gkrt_status read_events(struct tracer *t)
{
    const struct gk_queues *queues = t->instance->backend->queues;
    void **events = t->events.items + 1;
    GK_TRY(t->status);
    EACH(span, *t->spans) {
        GK_TRY(queues->elapsed(t->events.items[0], events[0], &span->start));
        GK_TRY(queues->elapsed(events[0], events[1], &span->length));
        events += 2;
    }
    return GKRT_OK;
}

static void destroy_events(struct tracer *t)
{
    EACH(event, t->events)
        t->instance->backend->queues->destroy_event(*event);
}

/* The runs before the last warm it up. */
static gkrt_status run_traced(struct tracer *t, const char *entry)
{
    const struct gk_device_context *context = &t->instance->places[0].context;
    bool is_gpu = t->instance->backend->identity == GKRT_BACKEND_CUDA;
    t->instance->observer = is_gpu ? NULL : observe_host;
    t->instance->stream_observer = is_gpu ? observe_stream : NULL;
    for (int run = 0; run < RUNS; run++) {
        t->spans->count = 0;
        if (is_gpu)
            GK_TRY(GK_IN(context, start_on_stream(t)));
        t->origin = gk_now();
        GK_TRY(gkrt_run(t->instance, entry));
    }
    return is_gpu ? GK_IN(context, read_events(t)) : GKRT_OK;
}

bool trace_run(gkrt_instance *instance, const char *entry, struct diagnostics *d, span_list *spans)
{
    if (instance->target->in_flight > 1)
        return FAIL(d, NULL, "a trace is of one run at a time; compile with --in-flight 1");
    struct tracer t = {instance, spans, PTHREAD_MUTEX_INITIALIZER,
                       .began = NEW_ARRAY(double, instance->plan->ops.count)};
    instance->observer_context = &t;
    bool ok = run_traced(&t, entry) == GKRT_OK || report_runtime_error(d);
    instance->observer = NULL;
    instance->stream_observer = NULL;
    GK_CLEAN_UP_IN(&instance->places[0].context, destroy_events(&t));
    free(t.events.items);
    free(t.began);
    return ok;
}
