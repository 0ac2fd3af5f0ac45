/* Making, choosing, waiting for and destroying streams. */
#include "runtime/device/queue.h"

/* A pthread key has a destructor, so a thread that ends releases its current stream. */
static pthread_key_t current_key;
static int key_error;

static void deselect(void *object)
{
    GK_HELD struct gk_stream *stream = object;
    if (!stream)
        return;
    GK_LOCK(&gk_queue_lock);
    stream->selections--;
}

static void forget_current(void)
{
    pthread_setspecific(current_key, NULL);
}

static void make_key(void)
{
    key_error = pthread_key_create(&current_key, deselect);
    key_error = key_error ? key_error : pthread_atfork(NULL, NULL, forget_current);
}

static struct gk_stream *peek_at_current(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    return key_error ? NULL : pthread_getspecific(current_key);
}

struct gk_stream *gk_current_stream(void)
{
    struct gk_stream *stream = peek_at_current();
    return stream ? gk_retain(stream) : NULL;
}

gkrt_status gkrt_stream_current(gkrt_stream *handle)
{
    GK_NEED(handle);
    const struct gk_stream *stream = peek_at_current();
    *handle = stream ? stream->object.handle : 0;
    return GKRT_OK;
}

gkrt_status gkrt_stream_select(gkrt_stream handle)
{
    struct gk_stream *before = peek_at_current(), *stream = NULL;
    bool closed = false;
    if (handle) {
        GK_TRY(gk_acquire(handle, GK_STREAM, &stream));
        GK_LOCK(&gk_queue_lock);
        stream->selections++;
        closed = stream->closed;
    }
    int error = closed || key_error ? key_error : pthread_setspecific(current_key, stream);
    deselect(closed || error ? stream : before);
    if (closed)
        return gk_stale_handle(GK_STREAM);
    return error ? gk_system_failure(error, "keep a current stream") : GKRT_OK;
}

gkrt_status gk_find_stream(gkrt_stream handle, struct gk_stream **stream)
{
    if (handle)
        return gk_acquire(handle, GK_STREAM, stream);
    *stream = gk_current_stream();
    return *stream
               ? GKRT_OK
               : GK_FAIL(GKRT_BAD_HANDLE, "the stream is 0, and this thread has no current one");
}

gkrt_status gk_choose_stream(gkrt_stream handle, struct gk_stream *own, struct gk_stream **stream)
{
    if (!handle) {
        struct gk_stream *current = peek_at_current();
        *stream =
            gk_retain(current && gk_same_context(&current->context, &own->context) ? current : own);
        return GKRT_OK;
    }
    GK_TRY(gk_acquire(handle, GK_STREAM, stream));
    if (gk_same_context(&(*stream)->context, &own->context))
        return GKRT_OK;
    return GK_FAIL(GKRT_BAD_ARGUMENT, "the stream belongs to another device or context");
}

static void destroy_stream(void *object)
{
    struct gk_stream *stream = object;
    gk_stop_worker(stream);
    gk_free_default_links(stream);
    if (stream->native && !stream->wrapped)
        GK_CLEAN_UP_IN(&stream->context,
                       stream->context.backend->queues->destroy_stream(stream->native));
    gk_close_context(&stream->context);
    pthread_cond_destroy(&stream->wake);
    pthread_cond_destroy(&stream->progress);
    pthread_mutex_destroy(&stream->issue_lock);
}

/* `form` gives the kind, the flags and what is wrapped. */
static gkrt_status open_stream(const struct gk_stream *form, int device, void *native_context,
                               struct gk_stream **made)
{
    GK_HELD struct gk_stream *stream =
        gk_new_object(form->object.kind, sizeof *stream, destroy_stream);
    if (!stream)
        return GK_OUT_OF_MEMORY();
    stream->flags = form->flags;
    stream->wrapped = form->wrapped;
    stream->native = form->native;
    TAILQ_INIT(&stream->jobs);
    pthread_mutex_init(&stream->issue_lock, NULL);
    gk_init_condition(&stream->wake);
    gk_init_condition(&stream->progress);
    GK_TRY(gk_open_context(device, native_context, &stream->context));
    const struct gk_queues *queues = stream->context.backend->queues;
    if (queues && !stream->wrapped)
        GK_TRY(GK_IN(&stream->context, queues->create_stream(stream->flags, &stream->native)));
    if (queues && stream->object.kind == GK_OWN_STREAM)
        GK_TRY(gk_link_default_streams(stream, device, native_context));
    GK_TRY(gk_publish(stream));
    *made = gk_retain(stream);
    return GKRT_OK;
}

static gkrt_status open_for_caller(const struct gk_stream *form, int device, void *native_context,
                                   gkrt_stream *handle)
{
    GK_HELD struct gk_stream *stream = NULL;
    GK_TRY(open_stream(form, device, native_context, &stream));
    *handle = stream->object.handle;
    return GKRT_OK;
}

gkrt_status gkrt_stream_create(int device, unsigned flags, gkrt_stream *handle)
{
    GK_NEED(handle);
    *handle = 0;
    GK_TRY(gk_check_flags(flags, GKRT_STREAM_BLOCKING | GKRT_STREAM_URGENT));
    return open_for_caller(&(struct gk_stream){.object.kind = GK_STREAM, .flags = flags}, device,
                           NULL, handle);
}

gkrt_status gkrt_stream_wrap(int device, void *native, gkrt_stream *handle)
{
    const struct gk_backend *backend;
    void *native_context = NULL;
    GK_NEED(handle);
    *handle = 0;
    GK_TRY(gk_resolve_device(&device, &backend));
    if (!backend->queues)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "only a GPU's streams can be wrapped");
    GK_TRY(backend->queues->find_context(native, &native_context));
    struct gk_stream form = {.object.kind = GK_STREAM, .wrapped = true, .native = native};
    return open_for_caller(&form, device, native_context, handle);
}

gkrt_status gk_open_own_stream(int device, void *native_context, unsigned flags,
                               struct gk_stream **stream)
{
    return open_stream(&(struct gk_stream){.object.kind = GK_OWN_STREAM, .flags = flags}, device,
                       native_context, stream);
}

static bool is_idle(const struct gk_stream *stream)
{
    GK_LOCK(&gk_queue_lock);
    return TAILQ_EMPTY(&stream->jobs);
}

void gk_close_own_stream(struct gk_stream *stream)
{
    if (!stream)
        return;
    gk_withdraw(stream);
    if (is_idle(stream))
        gk_stop_worker(stream);
    gk_drop(stream);
}

static gkrt_status finish_natively(const struct gk_stream *stream, bool wait)
{
    const struct gk_queues *queues = stream->context.backend->queues;
    bool capturing = false;
    if (stream->object.kind == GK_STREAM)
        GK_TRY(queues->is_capturing(stream->native, &capturing));
    if (capturing)
        return GK_FAIL(GKRT_BAD_ARGUMENT,
                       "the stream is being captured, so work can only be enqueued on it");
    return queues->finish_stream(stream->native, wait);
}

gkrt_status gkrt_stream_query(gkrt_stream handle)
{
    GK_HELD struct gk_stream *stream = NULL;
    GK_TRY(gk_find_stream(handle, &stream));
    if (stream->context.backend->queues)
        GK_TRY(GK_IN(&stream->context, finish_natively(stream, false)));
    gk_catch_up(stream, false);
    return is_idle(stream) ? GKRT_OK : GK_FAIL(GKRT_NOT_READY, "the work has not finished");
}

gkrt_status gk_drain_stream(struct gk_stream *stream)
{
    gkrt_status status = GKRT_OK;
    GK_TRY(gk_may_wait());
    if (stream->context.backend->queues) {
        pthread_mutex_lock(&stream->issue_lock);
        status = gk_follow_default_streams(stream);
        pthread_mutex_unlock(&stream->issue_lock);
        GK_TRY(status);
        status = GK_IN(&stream->context, finish_natively(stream, true));
    }
    if (status == GKRT_BAD_ARGUMENT)
        return status;
    GK_TRY(gk_await_jobs(stream));
    return status;
}

gkrt_status gkrt_stream_synchronize(gkrt_stream handle)
{
    GK_HELD struct gk_stream *stream = NULL;
    GK_TRY(gk_find_stream(handle, &stream));
    GK_TRY(gk_drain_stream(stream));
    return gk_take_failure(&stream->failure);
}

gkrt_status gkrt_stream_destroy(gkrt_stream handle)
{
    GK_HELD struct gk_stream *stream = NULL;
    if (!handle || gk_release_inherited(handle, GK_STREAM))
        return GKRT_OK;
    GK_TRY(gk_acquire(handle, GK_STREAM, &stream));
    /* The application's own work on a wrapped stream does not keep the handle busy. */
    if (stream->native && !stream->wrapped) {
        gkrt_status status;
        GK_KEEPING_ERROR(status = GK_IN(&stream->context, finish_natively(stream, false)));
        if (status == GKRT_NOT_READY || status == GKRT_BAD_ARGUMENT)
            return GK_FAIL(GKRT_BUSY, "the stream is in use: it has unfinished work");
    }
    gk_catch_up(stream, true);
    pthread_mutex_lock(&stream->issue_lock);
    pthread_mutex_lock(&gk_queue_lock);
    const char *use = !TAILQ_EMPTY(&stream->jobs) ? "has unfinished work"
                      : stream->selections > 0    ? "is a thread's current stream"
                                                  : NULL;
    stream->closed |= !use;
    pthread_mutex_unlock(&gk_queue_lock);
    pthread_mutex_unlock(&stream->issue_lock);
    if (use)
        return GK_FAIL(GKRT_BUSY, "the stream is in use: it %s", use);
    GK_TRY(gk_withdraw(stream));
    gk_stop_worker(stream);
    return GKRT_OK;
}

gkrt_status gkrt_stream_describe(gkrt_stream handle, gkrt_stream_info *info)
{
    GK_HELD struct gk_stream *stream = NULL;
    GK_NEED_ROOM(info);
    GK_TRY(gk_find_stream(handle, &stream));
    *info = (gkrt_stream_info){sizeof *info, stream->context.device, stream->flags, stream->native,
                               stream->context.native};
    return GKRT_OK;
}

/* Goes through the callers' streams and then the library's own, with a reference to each. */
#define EACH_STREAM(stream)                                                         \
    for (size_t own_ = 0, cursor_ = 0; own_ < 2; own_++, cursor_ = 0)               \
        for (struct gk_stream * stream;                                             \
             (stream = gk_next_object(own_ ? GK_OWN_STREAM : GK_STREAM, &cursor_)); \
             gk_drop(stream))

void gk_catch_up_everywhere(void)
{
    EACH_STREAM(stream)
        gk_catch_up(stream, true);
}

gkrt_status gkrt_device_synchronize(int device)
{
    GK_SCOPED(gk_close_context) struct gk_device_context context = {0};
    GK_TRY(gk_may_wait());
    GK_TRY(gk_open_context(device, NULL, &context));
    EACH_STREAM(stream)
        if (stream->context.device == context.device)
            gk_await_jobs(stream);
    const struct gk_queues *queues = context.backend->queues;
    return queues ? GK_IN(&context, queues->finish_context()) : GKRT_OK;
}
