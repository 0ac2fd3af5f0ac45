/* Events. On the host, recording one enqueues an empty job, and the event completes with it. */
#include "runtime/device/queue.h"

static void destroy_event(void *object)
{
    struct gk_event *event = object;
    if (event->native && !event->wrapped)
        GK_CLEAN_UP_IN(&event->context,
                       event->context.backend->queues->destroy_event(event->native));
    gk_drop(event->marker);
    gk_close_context(&event->context);
}

static gkrt_status initialise(struct gk_event *event, int device)
{
    GK_TRY(gk_open_context(device, NULL, &event->context));
    const struct gk_queues *queues = event->context.backend->queues;
    if (!queues && event->wrapped)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "only a GPU's events can be wrapped");
    if (queues && !event->wrapped)
        GK_TRY(GK_IN(&event->context, queues->create_event(event->flags, &event->native)));
    return gk_publish(event);
}

static gkrt_status open_event(int device, unsigned flags, void *native, gkrt_event *handle)
{
    *handle = 0;
    GK_TRY(gk_check_flags(flags, GKRT_EVENT_SLEEPING | GKRT_EVENT_UNTIMED));
    struct gk_event *event = gk_new_object(GK_EVENT, sizeof *event, destroy_event);
    if (!event)
        return GK_OUT_OF_MEMORY();
    event->flags = flags;
    event->native = native;
    event->wrapped = native != NULL;
    gkrt_status status = initialise(event, device);
    *handle = event->object.handle;
    gk_drop(event);
    return status;
}

gkrt_status gkrt_event_create(int device, unsigned flags, gkrt_event *handle)
{
    GK_NEED(handle);
    return open_event(device, flags, NULL, handle);
}

gkrt_status gkrt_event_wrap(int device, void *native, gkrt_event *handle)
{
    GK_NEED(native && handle);
    return open_event(device, 0, native, handle);
}

gkrt_status gkrt_event_destroy(gkrt_event handle)
{
    return gk_release_handle(handle, GK_EVENT);
}

gkrt_status gkrt_event_describe(gkrt_event handle, gkrt_event_info *info)
{
    struct gk_event *event;
    GK_NEED_ROOM(info);
    GK_TRY(gk_acquire(handle, GK_EVENT, &event));
    *info = (gkrt_event_info){sizeof *info, event->context.device, event->flags, event->native};
    gk_drop(event);
    return GKRT_OK;
}

static gkrt_status record(struct gk_event *event, struct gk_stream *stream)
{
    const struct gk_queues *queues = stream->context.backend->queues;
    if (event->context.device != stream->context.device)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the event and the stream are on different devices");
    if (queues)
        return GK_IN(&stream->context, queues->record(event->native, stream->native));
    struct gk_job *marker = gk_new_job(0);
    if (!marker)
        return GK_OUT_OF_MEMORY();
    gkrt_status status = gk_submit(stream, gk_retain(marker), &(gkrt_job_options){0}, NULL);
    if (status == GKRT_OK) {
        pthread_mutex_lock(&gk_queue_lock);
        struct gk_job *earlier = event->marker;
        event->marker = marker;
        marker = earlier;
        pthread_mutex_unlock(&gk_queue_lock);
    }
    gk_drop(marker);
    return status;
}

static gkrt_status follow(struct gk_event *event, struct gk_stream *stream)
{
    const struct gk_queues *queues = stream->context.backend->queues;
    if (event->context.backend != stream->context.backend)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the host's and CUDA's streams and events do not mix");
    if (queues)
        return GK_IN(&stream->context, queues->await(stream->native, event->native));
    struct gk_job *pause = gk_new_job(0);
    gkrt_job_options submit = {.after = &event->object.handle, .after_count = 1};
    return pause ? gk_submit(stream, pause, &submit, NULL) : GK_OUT_OF_MEMORY();
}

static gkrt_status with_both(gkrt_event event_handle, gkrt_stream stream_handle,
                             gkrt_status (*act)(struct gk_event *, struct gk_stream *))
{
    struct gk_event *event;
    struct gk_stream *stream;
    GK_TRY(gk_acquire(event_handle, GK_EVENT, &event));
    gkrt_status status = gk_find_stream(stream_handle, &stream);
    if (status == GKRT_OK)
        status = act(event, stream);
    gk_drop(stream);
    gk_drop(event);
    return status;
}

gkrt_status gkrt_event_record(gkrt_event event, gkrt_stream stream)
{
    return with_both(event, stream, record);
}

gkrt_status gkrt_stream_wait(gkrt_stream stream, gkrt_event event)
{
    return with_both(event, stream, follow);
}

/* Returns a new reference, or NULL if the event was never recorded. */
static struct gk_job *latest_marker(const struct gk_event *event)
{
    pthread_mutex_lock(&gk_queue_lock);
    struct gk_job *marker = event->marker ? gk_retain(event->marker) : NULL;
    pthread_mutex_unlock(&gk_queue_lock);
    return marker;
}

static gkrt_status finish(gkrt_event handle, bool wait)
{
    struct gk_event *event;
    GK_TRY(gk_acquire(handle, GK_EVENT, &event));
    const struct gk_queues *queues = event->context.backend->queues;
    struct gk_job *marker = latest_marker(event);
    gkrt_status status = queues ? GK_IN(&event->context, queues->finish_event(event->native, wait))
                         : marker ? gk_await_job(marker, wait ? GKRT_FOREVER : 0)
                                  : GKRT_OK;
    gk_drop(marker);
    gk_drop(event);
    return status;
}

gkrt_status gkrt_event_query(gkrt_event event)
{
    return finish(event, false);
}

gkrt_status gkrt_event_synchronize(gkrt_event event)
{
    GK_TRY(gk_may_wait());
    return finish(event, true);
}

static gkrt_status measure(const struct gk_event *start, const struct gk_event *end,
                           double *microseconds)
{
    const struct gk_queues *queues = start->context.backend->queues;
    if (start->context.device != end->context.device)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the events are on different devices");
    if ((start->flags | end->flags) & GKRT_EVENT_UNTIMED)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "an event is untimed");
    if (queues)
        return GK_IN(&start->context, queues->elapsed(start->native, end->native, microseconds));
    struct gk_job *first = latest_marker(start), *last = latest_marker(end);
    gkrt_status status = first && last ? gk_await_job(first, 0)
                                       : GK_FAIL(GKRT_BAD_ARGUMENT, "an event was never recorded");
    if (status == GKRT_OK)
        status = gk_await_job(last, 0);
    if (status == GKRT_OK)
        *microseconds = last->over_at - first->over_at;
    gk_drop(first);
    gk_drop(last);
    return status;
}

gkrt_status gkrt_event_elapsed(gkrt_event start_handle, gkrt_event end_handle, double *microseconds)
{
    struct gk_event *start, *end;
    GK_NEED(microseconds);
    GK_TRY(gk_acquire(start_handle, GK_EVENT, &start));
    gkrt_status status = gk_acquire(end_handle, GK_EVENT, &end);
    if (status == GKRT_OK)
        status = measure(start, end, microseconds);
    gk_drop(start);
    gk_drop(end);
    return status;
}
