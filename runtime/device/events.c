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

static gkrt_status open_event(int device, unsigned flags, void *native, gkrt_event *handle)
{
    *handle = 0;
    GK_TRY(gk_check_flags(flags, GKRT_EVENT_SLEEPING | GKRT_EVENT_UNTIMED));
    GK_HELD struct gk_event *event = gk_new_object(GK_EVENT, sizeof *event, destroy_event);
    if (!event)
        return GK_OUT_OF_MEMORY();
    event->flags = flags;
    event->native = native;
    event->wrapped = native != NULL;
    GK_TRY(gk_open_context(device, NULL, &event->context));
    const struct gk_queues *queues = event->context.backend->queues;
    if (!queues && native)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "only a GPU's events can be wrapped");
    if (queues && !native)
        GK_TRY(GK_IN(&event->context, queues->create_event(flags, &event->native)));
    GK_TRY(gk_publish(event));
    *handle = event->object.handle;
    return GKRT_OK;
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
    GK_HELD struct gk_event *event = NULL;
    GK_NEED_ROOM(info);
    GK_TRY(gk_acquire(handle, GK_EVENT, &event));
    *info = (gkrt_event_info){sizeof *info, event->context.device, event->flags, event->native};
    return GKRT_OK;
}

gkrt_status gkrt_event_record(gkrt_event event_handle, gkrt_stream stream_handle)
{
    GK_HELD struct gk_event *event = NULL;
    GK_HELD struct gk_stream *stream = NULL;
    GK_TRY(gk_acquire(event_handle, GK_EVENT, &event));
    GK_TRY(gk_find_stream(stream_handle, &stream));
    const struct gk_queues *queues = stream->context.backend->queues;
    if (event->context.device != stream->context.device)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the event and the stream are on different devices");
    if (queues)
        return GK_IN(&stream->context, queues->record(event->native, stream->native));
    GK_HELD struct gk_job *marker = gk_new_job(0), *earlier = NULL;
    if (!marker)
        return GK_OUT_OF_MEMORY();
    GK_TRY(gk_submit(stream, gk_retain(marker), &(gkrt_job_options){0}, NULL));
    GK_LOCK(&gk_queue_lock);
    earlier = event->marker;
    event->marker = gk_retain(marker);
    return GKRT_OK;
}

gkrt_status gkrt_stream_wait(gkrt_stream stream_handle, gkrt_event event_handle)
{
    GK_HELD struct gk_event *event = NULL;
    GK_HELD struct gk_stream *stream = NULL;
    GK_TRY(gk_acquire(event_handle, GK_EVENT, &event));
    GK_TRY(gk_find_stream(stream_handle, &stream));
    const struct gk_queues *queues = stream->context.backend->queues;
    if (event->context.backend != stream->context.backend)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the host's and CUDA's streams and events do not mix");
    if (queues)
        return GK_IN(&stream->context, queues->await(stream->native, event->native));
    struct gk_job *pause = gk_new_job(0);
    gkrt_job_options submit = {.after = &event->object.handle, .after_count = 1};
    return pause ? gk_submit(stream, pause, &submit, NULL) : GK_OUT_OF_MEMORY();
}

struct gk_job *gk_latest_marker(const struct gk_event *event)
{
    GK_LOCK(&gk_queue_lock);
    return event->marker ? gk_retain(event->marker) : NULL;
}

static gkrt_status finish(gkrt_event handle, bool wait)
{
    GK_HELD struct gk_event *event = NULL;
    GK_TRY(gk_acquire(handle, GK_EVENT, &event));
    const struct gk_queues *queues = event->context.backend->queues;
    if (queues)
        return GK_IN(&event->context, queues->finish_event(event->native, wait));
    GK_HELD struct gk_job *marker = gk_latest_marker(event);
    return marker ? gk_await_job(marker, wait ? GKRT_FOREVER : 0) : GKRT_OK;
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

gkrt_status gkrt_event_elapsed(gkrt_event start_handle, gkrt_event end_handle, double *microseconds)
{
    GK_HELD struct gk_event *start = NULL, *end = NULL;
    GK_NEED(microseconds);
    GK_TRY(gk_acquire(start_handle, GK_EVENT, &start));
    GK_TRY(gk_acquire(end_handle, GK_EVENT, &end));
    const struct gk_queues *queues = start->context.backend->queues;
    if (start->context.device != end->context.device)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the events are on different devices");
    if ((start->flags | end->flags) & GKRT_EVENT_UNTIMED)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "an event is untimed");
    if (queues)
        return GK_IN(&start->context, queues->elapsed(start->native, end->native, microseconds));
    GK_HELD struct gk_job *first = gk_latest_marker(start), *last = gk_latest_marker(end);
    if (!first || !last)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "an event was never recorded");
    GK_TRY(gk_await_job(first, 0));
    GK_TRY(gk_await_job(last, 0));
    *microseconds = last->over_at - first->over_at;
    return GKRT_OK;
}
