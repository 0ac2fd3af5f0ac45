/* Profiles a single kernel, putting back the memory that the caller wants kept. */

#include "runtime/library/library.h"

struct trial {
    struct gk_call call;
    const gkrt_profile_options *options;
    struct gk_memory kept;
    struct gk_stopwatch watch;
};

static gkrt_status copy_kept(const struct trial *t, bool back)
{
    const struct gk_stream *stream = t->call.stream;
    const struct gk_backend *backend = stream->context.backend;
    gkrt_status status = GKRT_OK;
    char *copy = t->kept.start;
    for (size_t i = 0; status == GKRT_OK && i < t->options->keep_count; i++) {
        void *live = t->options->keep[i];
        size_t bytes = t->options->keep_bytes[i];
        if (bytes == 0)
            continue;
        status = backend->copy(back ? live : copy, back ? copy : live, bytes, stream->native);
        copy += bytes;
    }
    return gk_finish_after(status, backend, stream->native);
}

static gkrt_status put_back(void *trial)
{
    return copy_kept(trial, true);
}

static gkrt_status keep(struct trial *t)
{
    const struct gk_device_context *context = &t->call.stream->context;
    size_t total = 0;
    for (size_t i = 0; i < t->options->keep_count; i++) {
        void *live = t->options->keep[i];
        size_t bytes = t->options->keep_bytes[i];
        GK_TRY(bytes ? context->backend->reach(context, &live, bytes) : GKRT_OK);
        total += bytes;
    }
    GK_TRY(gk_allocate(context->backend, total, 1, &t->kept));
    return copy_kept(t, false);
}

static gkrt_status measure(struct trial *t, const gkrt_device_info *device, gkrt_timing *timing)
{
    const struct gk_call *call = &t->call;
    const struct gk_loader *loader = call->stream->context.backend->loader;
    struct gk_workload work = {.flops = t->options->flops, .bytes = t->options->bytes};
    GK_LOCAL_HEAP(heap);
    GK_TRY(gk_start_stopwatch(&t->watch, &heap, 1, t->options));
    GK_TRY(keep(t));
    t->watch.rewind = put_back;
    t->watch.context = t;
    gkrt_status status = loader->time(call, &t->watch);
    if (status != GKRT_OK) {
        GK_KEEPING_ERROR(put_back(t));
        return status;
    }
    GK_TRY(put_back(t));
    if (loader->count_resident) {
        work.launch = &call->launch;
        GK_TRY(loader->count_resident(call->kernel, &call->stream->context, &call->launch,
                                      &work.resident_blocks));
    }
    gk_summarise(&t->watch, 0, &work, device, timing);
    return GKRT_OK;
}

gkrt_status gkrt_kernel_profile(gkrt_kernel *kernel, const gkrt_launch *launch,
                                void *const *arguments, const gkrt_profile_options *given,
                                gkrt_timing *timing)
{
    gkrt_profile_options options;
    struct trial t = {.options = &options};
    GK_NEED_KERNEL(kernel, true);
    GK_NEED_ROOM(timing);
    GK_TAKE(given, options);
    GK_NEED(options.keep_count == 0 || (options.keep && options.keep_bytes));
    if (!(options.flops >= 0 && options.bytes >= 0))
        return GK_FAIL(GKRT_BAD_ARGUMENT, "flops and bytes cannot be negative");
    GK_TRY(gk_prepare_call(kernel, launch, arguments, 0, &t.call));
    GK_HELD struct gk_stream *stream = t.call.stream;
    gkrt_device_info device = {.size = sizeof device};
    GK_TRY(gkrt_device_describe(stream->context.device, &device));
    GK_TRY(gk_drain_stream(stream));
    gkrt_status status = GK_IN(&stream->context, measure(&t, &device, timing));
    GK_CLEAN_UP_IN(&stream->context, gk_release(stream->context.backend, &t.kept));
    return status;
}
