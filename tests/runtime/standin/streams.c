/* Streams and events. Each context has a legacy stream, which NULL names, and a blocking stream for
 * each thread that asks. */
#include "tests/runtime/standin/insides.h"

static bool is_blocking(CUstream stream)
{
    return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

static bool is_legacy(CUstream stream)
{
    return stream == &stream->context->legacy;
}

static CUstream find_per_thread_stream(CUcontext context)
{
    struct per_thread_stream *own = context->per_thread;
    while (own && !pthread_equal(own->thread, pthread_self()))
        own = own->next;
    if (!own) {
        own = resize(NULL, 1, sizeof *own);
        *own =
            (struct per_thread_stream){context->per_thread, pthread_self(), {.context = context}};
        context->per_thread = own;
    }
    return &own->stream;
}

CUstream find_stream(CUstream stream)
{
    if (stream == CU_STREAM_PER_THREAD)
        return is_live(CONTEXT, current_context()) ? find_per_thread_stream(current_context())
                                                   : NULL;
    if (stream && stream != CU_STREAM_LEGACY)
        return is_usable(STREAM, stream) ? stream : NULL;
    return is_live(CONTEXT, current_context()) ? &current_context()->legacy : NULL;
}

static size_t both(size_t a, size_t b)
{
    return is_done(b) ? a : defer(&(struct work){0}, (size_t[]){a, b}, 2);
}

size_t front_of(CUstream stream)
{
    size_t front = stream->last;
    if (!is_legacy(stream))
        return is_blocking(stream) ? both(front, stream->context->legacy.last) : front;
    EACH_LIVE(entry, STREAM) {
        CUstream other = (CUstream)entry->start;
        if (other->context == stream->context && is_blocking(other)) {
            require(!other->capture, "the legacy stream", "no blocking stream to be in a capture");
            front = both(front, other->last);
        }
    }
    for (struct per_thread_stream *own = stream->context->per_thread; own; own = own->next)
        front = both(front, own->stream.last);
    return front;
}

CUresult enqueue(CUstream stream, const struct work *work)
{
    if (stream->capture)
        return capture_work(stream, work);
    stream->last = defer(work, (size_t[]){front_of(stream)}, 1);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *created, unsigned flags, int priority)
{
    CONTEXT_CALL();
    EXPECT(flags <= CU_STREAM_NON_BLOCKING && priority <= 0);
    *created = acquire(STREAM, sizeof **created);
    **created = (struct CUstream_st){.context = current_context(),
                                     .flags = flags,
                                     .priority = priority < GREATEST_PRIORITY ? GREATEST_PRIORITY
                                                                              : priority};
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    RELEASING_CALL();
    EXPECT(is_usable(STREAM, stream) && !stream->capture);
    free(stream->tail.nodes);
    release(STREAM, stream);
    return CUDA_SUCCESS;
}

#define STREAM_GETTER(name, type, field)        \
    CUresult name(CUstream stream, type *value) \
    {                                           \
        DEVICE_CALL();                          \
        EXPECT((stream = find_stream(stream))); \
        *value = stream->field;                 \
        return CUDA_SUCCESS;                    \
    }

STREAM_GETTER(cuStreamGetCtx, CUcontext, context)
STREAM_GETTER(cuStreamGetFlags, unsigned, flags)
STREAM_GETTER(cuStreamGetPriority, int, priority)

static CUresult await(size_t task, bool patient, const char *call)
{
    if (!require(capture_allows_unsafe_calls(), call, "no capture to forbid it"))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (patient)
        finish(task);
    bool done = try_to_finish(task);
    REFUSE_IF(is_due_to_fail(call), CUDA_ERROR_UNKNOWN);
    return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamQuery(CUstream stream)
{
    RELEASING_CALL();
    EXPECT((stream = find_stream(stream)));
    if (stream->capture) {
        stream->capture->is_spoiled = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    return await(is_legacy(stream) ? front_of(stream) : stream->last, false, __func__);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    RELEASING_CALL();
    EXPECT((stream = find_stream(stream)) && !stream->capture);
    return await(is_legacy(stream) ? front_of(stream) : stream->last, true, __func__);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    CONTEXT_CALL();
    EXPECT((stream = find_stream(stream)) && function);
    return enqueue(stream, &(struct work){.what = CALL, .function = function, .data = data});
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    DEVICE_CALL();
    EXPECT((stream = find_stream(stream)) && is_usable(EVENT, event) && flags == 0);
    if (stream->capture || event->capture)
        return capture_wait(stream, event);
    if (!standin.forget_edges)
        stream->last = both(front_of(stream), event->task);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    CONTEXT_CALL();
    EXPECT(!(flags & ~(unsigned)(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)));
    *event = acquire(EVENT, sizeof **event);
    **event = (struct CUevent_st){.context = current_context(), .flags = flags};
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    RELEASING_CALL();
    EXPECT(is_usable(EVENT, event));
    free(event->tail.nodes);
    release(EVENT, event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    DEVICE_CALL();
    EXPECT(is_usable(EVENT, event) && (stream = find_stream(stream)));
    REFUSE_IF(event->context != stream->context, CUDA_ERROR_INVALID_HANDLE);
    return enqueue(stream, &(struct work){.what = RECORD, .event = event});
}

CUresult cuEventQuery(CUevent event)
{
    RELEASING_CALL();
    EXPECT(is_usable(EVENT, event) && !event->capture);
    return await(event->task, false, __func__);
}

CUresult cuEventSynchronize(CUevent event)
{
    RELEASING_CALL();
    EXPECT(is_usable(EVENT, event) && !event->capture);
    return await(event->task, true, __func__);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    DEVICE_CALL();
    EXPECT(is_usable(EVENT, start) && is_usable(EVENT, end) && !start->capture && !end->capture);
    REFUSE_IF(!start->task || !end->task || (start->flags | end->flags) & CU_EVENT_DISABLE_TIMING ||
                  start->context != end->context,
              CUDA_ERROR_INVALID_HANDLE);
    REFUSE_IF(!is_done(start->task) || !is_done(end->task), CUDA_ERROR_NOT_READY);
    *milliseconds = (float)((end->microseconds - start->microseconds) / 1000);
    return CUDA_SUCCESS;
}
