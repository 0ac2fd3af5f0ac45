/* Launching one kernel: at once, or as a job. */
#include <string.h>

#include "runtime/library/library.h"
#include "runtime/plan/launches.h"

static void fill_in_ones(uint32_t extents[3], bool even_if_all_zero)
{
    bool any = even_if_all_zero || extents[0] || extents[1] || extents[2];
    for (int i = 0; any && i < 3; i++)
        extents[i] = extents[i] ? extents[i] : 1;
}

static gkrt_status settle_launch(gkrt_launch *launch)
{
    int64_t fields[GKP_LAUNCH_FIELDS] = {[GKP_SHARED] = launch->shared_bytes};
    if (launch->grid[0])
        fill_in_ones(launch->grid, true);
    fill_in_ones(launch->block, true);
    fill_in_ones(launch->cluster, false);
    uint64_t cluster = 1;
    for (int i = 0; i < 3; i++) {
        fields[GKP_GRID + i] = launch->grid[i];
        fields[GKP_BLOCK + i] = launch->block[i];
        cluster *= launch->cluster[i] <= GKP_MAX_CLUSTER ? launch->cluster[i] : GKP_MAX_CLUSTER + 1;
    }
    const char *fault = gk_launch_fault(fields);
    if (!fault)
        fault =
            cluster > GKP_MAX_CLUSTER ? "a cluster is at most 16 blocks" : gk_cluster_fault(launch);
    return fault ? GK_FAIL(GKRT_BAD_ARGUMENT, "%s", fault) : GKRT_OK;
}

static gkrt_status choose_stream(gkrt_library *library, gkrt_stream handle,
                                 struct gk_stream **stream)
{
    GK_HELD struct gk_stream *given = handle ? NULL : gk_current_stream();
    struct gk_stream *own;
    if (handle)
        GK_TRY(gk_acquire(handle, GK_STREAM, &given));
    if (given && given->context.backend == library->backend) {
        /* The stream may be all that keeps its context, and so the library's globals, alive. */
        if (given->context.retained)
            GK_TRY(gk_library_stream_on(library, given->context.device, &own));
        *stream = gk_retain(given);
        return GKRT_OK;
    }
    if (handle)
        return GK_FAIL(GKRT_BAD_ARGUMENT,
                       "the stream and the kernel belong to different back ends");
    GK_TRY(gk_library_stream_on(library, GKRT_DEVICE_CURRENT, &own));
    *stream = gk_retain(own);
    return GKRT_OK;
}

gkrt_status gk_prepare_call(gkrt_kernel *kernel, const gkrt_launch *launch, void *const *arguments,
                            gkrt_stream stream, struct gk_call *call)
{
    const struct gk_signature *signature = kernel->signature;
    bool on_host = !kernel->library->backend->gpus;
    *call = (struct gk_call){kernel, .arguments = arguments};
    if (!signature && on_host)
        return GK_FAIL(GKRT_BAD_ARGUMENT,
                       "the parameters of '%s' have not been declared; call gkrt_kernel_declare",
                       kernel->symbol->symbol);
    for (size_t i = 0; signature && i < signature->count; i++)
        if (!arguments || !arguments[i])
            return GK_FAIL(GKRT_BAD_ARGUMENT,
                           "argument %zu is a null pointer; it points at the value", i);
    if (!launch && !on_host)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the launch is a null pointer, and CUDA needs a grid");
    GK_TAKE(launch, call->launch);
    GK_TRY(settle_launch(&call->launch));
    return choose_stream(kernel->library, stream, &call->stream);
}

static gkrt_status launch_and_wait(const struct gk_call *call)
{
    const struct gk_backend *backend = call->stream->context.backend;
    GK_TRY(backend->loader->launch(call));
    return gk_finish(backend, call->stream->native);
}

gkrt_status gkrt_kernel_run(gkrt_kernel *kernel, const gkrt_launch *launch, void *const *arguments)
{
    struct gk_call call;
    GK_NEED_KERNEL(kernel, true);
    GK_TRY(gk_prepare_call(kernel, launch, arguments, 0, &call));
    GK_HELD struct gk_stream *stream = call.stream;
    GK_TRY(gk_drain_stream(stream));
    return GK_IN(&stream->context, launch_and_wait(&call));
}

/* The driver copies arguments before gk_submit returns. On the host they follow this struct. */
struct queued_call {
    struct gk_call call;
    union gk_slot values[];
};

static gkrt_status perform_call(struct gk_job *job)
{
    const struct queued_call *queued = (void *)job->payload;
    return job->stream->context.backend->loader->launch(&queued->call);
}

static void finish_call(struct gk_job *job)
{
    gkrt_kernel_close(((struct queued_call *)(void *)job->payload)->call.kernel);
}

gkrt_status gkrt_kernel_enqueue(gkrt_kernel *kernel, const gkrt_launch *launch,
                                void *const *arguments, const gkrt_job_options *given,
                                gkrt_job *handle)
{
    struct gk_call call;
    gkrt_job_options submit;
    if (handle)
        *handle = 0;
    GK_NEED_KERNEL(kernel, true);
    GK_TAKE(given, submit);
    GK_TRY(gk_prepare_call(kernel, launch, arguments, submit.stream, &call));
    GK_HELD struct gk_stream *stream = call.stream;
    const struct gk_signature *signature = kernel->signature;
    size_t count = stream->context.backend->queues ? 0 : signature->count;
    struct gk_job *job =
        gk_new_job(sizeof(struct queued_call) + count * (sizeof(union gk_slot) + sizeof(void *)));
    if (!job)
        return GK_OUT_OF_MEMORY();
    struct queued_call *queued = (void *)job->payload;
    void **copies = (void *)(queued->values + count);
    for (size_t i = 0; i < count; i++)
        copies[i] = memcpy(&queued->values[i], arguments[i], signature->parameters[i].size);
    queued->call = call;
    queued->call.arguments = count ? copies : arguments;
    atomic_fetch_add(&kernel->library->references, 1);
    job->perform = perform_call;
    job->finish = finish_call;
    return gk_submit(stream, job, &submit, handle);
}
