/* Creates and destroys instances, and chooses their back end. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/instance/control.h"

static void close_lane(gkrt_instance *lane)
{
    if (lane->stream)
        GK_CLEAN_UP_IN(&lane->stream->context, {
            lane->backend->replayer->stop(lane);
            gk_close_functions(lane);
            gk_release_workspaces(lane);
            gk_close_flight(lane);
        });
    gk_release_staging(lane);
}

/* The stream goes last, since it keeps the context alive. */
static void tear_down(gkrt_instance *instance)
{
    for (uint32_t i = GKP_MAX_IN_FLIGHT; --i > 0;)
        if (instance->lanes[i]) {
            close_lane(instance->lanes[i]);
            gk_close_own_stream(instance->lanes[i]->stream);
            gk_free_heap(&instance->lanes[i]->heap);
        }
    close_lane(instance);
    gk_unpin_all(instance);
    gk_release_buffers(instance);
    gk_close_places(instance);
    gk_close_own_stream(instance->stream);
    gk_free_heap(&instance->heap);
    *instance = (gkrt_instance){.plan = instance->plan, .options = instance->options};
}

/* Runs would not overlap if the per-thread default stream waited for each. So they use blocking
 * streams, which the driver itself orders with the legacy stream. */
static gkrt_status open_lane_stream(gkrt_instance *lane, int device)
{
    unsigned flags = lane->target->in_flight > 1 ? GKRT_STREAM_BLOCKING : 0;
    return gk_open_own_stream(device, lane->options.context, flags, &lane->stream);
}

static gkrt_status start_lane(gkrt_instance *lane)
{
    for (uint32_t i = 1; i < GKP_MAX_DEVICES; i++)
        if (lane->places[i].context.backend)
            GK_TRY(gk_link_default_streams(lane->stream, lane->places[i].context.device, NULL));
    GK_TRY(gk_bind_arguments(lane));
    GK_TRY(gk_open_functions(lane));
    GK_TRY(gk_open_flight(lane));
    return lane->backend->replayer->start(lane);
}

static gkrt_status add_lane(gkrt_instance *first, uint32_t number)
{
    GK_TRY_NEW(&first->heap, first->lanes[number], 1);
    gkrt_instance *lane = first->lanes[number];
    *lane = (gkrt_instance){first->plan,
                            first->target,
                            first->backend,
                            first->places,
                            first->module,
                            first->options,
                            first->replay,
                            first->traced,
                            .lanes = {first},
                            .lane = number,
                            .layout = first->layout,
                            .homes = first->homes,
                            .addresses = first->addresses,
                            .supplied = first->supplied};
    GK_TRY(open_lane_stream(lane, first->stream->context.device));
    return start_lane(lane);
}

/* On the host, the runs in flight share the threads. */
static void count_runs_in_flight(gkrt_instance *instance)
{
    size_t *threads = &instance->options.threads;
    instance->lanes[0] = instance;
    instance->lane_streams = instance->target->in_flight;
    if (instance->backend->queues)
        return;
    *threads = *threads ? *threads : (size_t)gk_count_cores();
    if (*threads < instance->lane_streams)
        instance->lane_streams = (uint32_t)*threads;
    *threads /= instance->lane_streams;
}

/* The caller's allocator may use the plan, so it is never called under the plan's lock. */
static gkrt_status initialise(gkrt_instance *instance)
{
    count_runs_in_flight(instance);
    GK_TRY(gk_open_places(instance));
    GK_TRY(gk_place_buffers(instance));
    /* An allocator may hand out memory that work on the default stream is still using. */
    if (instance->options.allocate && instance->stream->default_links) {
        GK_TRY(gk_follow_default_streams(instance->stream));
        GK_TRY(gk_finish(instance->backend, instance->stream->native));
    }
    /* The first instance in a context loads what the others share. */
    GK_LOCK_PLAN(instance->plan);
    GK_TRY(gk_join_modules(instance));
    GK_TRY(start_lane(instance));
    for (uint32_t i = 1; i < instance->target->in_flight; i++)
        GK_TRY(add_lane(instance, i));
    return gk_initialise_buffers(instance);
}

static gkrt_status try_backend(gkrt_instance *instance, bool cuda)
{
    const gkrt_options *options = &instance->options;
    instance->target = gk_find_target(instance->plan, cuda ? GKP_CUDA : GKP_HOST);
    if (!instance->target)
        return GK_FAIL(GKRT_UNSUPPORTED, "the plan has no %s target", cuda ? "cuda" : "host");
    GK_TRY(cuda && options->backend == GKRT_BACKEND_AUTO ? gk_probe_cuda() : GKRT_OK);
    const char *nvtx = getenv("GKRT_NVTX");
    instance->traced =
        (options->flags & GKRT_INSTANCE_NVTX) || (nvtx && *nvtx && strcmp(nvtx, "0") != 0);
    /* Nsight cannot see into a graph, so the ops have their names only on streams. */
    bool as_graph = options->replay == GKRT_REPLAY_GRAPH || !instance->traced;
    instance->replay = options->replay > GKRT_REPLAY_GRAPH ? options->replay
                       : cuda && as_graph                  ? GKRT_REPLAY_GRAPH
                                                           : GKRT_REPLAY_STREAMS;
    GK_TRY(open_lane_stream(instance, cuda ? (int)options->device : GKRT_DEVICE_HOST));
    instance->backend = instance->stream->context.backend;
    return GK_IN(&instance->stream->context, initialise(instance));
}

static gkrt_status build(gkrt_instance *instance, bool cuda)
{
    gkrt_status status = try_backend(instance, cuda);
    if (status != GKRT_OK)
        GK_KEEPING_ERROR(tear_down(instance));
    return status;
}

static gkrt_status build_on_some_backend(gkrt_instance *instance)
{
    char reason[GK_MESSAGE_SIZE] = "it was asked for";
    if (instance->options.backend != GKRT_BACKEND_AUTO) {
        GK_TRY(build(instance, instance->options.backend == GKRT_BACKEND_CUDA));
    } else {
        bool has_host = gk_find_target(instance->plan, GKP_HOST) != NULL;
        if (!has_host && !gk_find_target(instance->plan, GKP_CUDA))
            return GK_FAIL(GKRT_UNSUPPORTED, "the plan holds only an abstract schedule, no code");
        gkrt_status status = build(instance, true);
        snprintf(reason, sizeof reason, "%s", status ? gkrt_last_error() : "CUDA works here");
        /* An old driver means that there is a GPU, so falling back would surprise its owner. */
        if (status != GKRT_OK)
            GK_TRY(has_host && status != GK_OLD_DRIVER ? build(instance, false) : status);
    }
    memcpy(instance->reason, reason, sizeof reason);
    return GKRT_OK;
}

/* Leaves `device` a GPU's number unless the back end is the host. */
static gkrt_status settle_options(gkrt_options *o)
{
    if (o->devices && o->device_count > 0)
        o->device = o->devices[0];
    if ((unsigned)o->backend > GKRT_BACKEND_CUDA || (unsigned)o->replay > GKRT_REPLAY_STAGES ||
        o->device < GKRT_DEVICE_CURRENT || o->device > INT_MAX)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the back end, replay mode or device is out of range");
    GK_TRY(gk_check_flags(o->flags, GKRT_INSTANCE_CALLER_BINDS | GKRT_INSTANCE_NVTX |
                                        GKRT_INSTANCE_HOST_CONTROL | GKRT_INSTANCE_PIN_BINDINGS));
    if (!o->allocate != !o->release)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "an allocator needs both 'allocate' and 'release'");
    if (o->arena && o->backend == GKRT_BACKEND_AUTO && !o->context && o->device != GKRT_DEVICE_HOST)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "with the caller's arena, the back end must be chosen");
    bool wants_cuda = o->backend == GKRT_BACKEND_CUDA || o->context;
    if (wants_cuda && (o->backend == GKRT_BACKEND_HOST || o->device == GKRT_DEVICE_HOST))
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the options ask for both CUDA and the host");
    if (o->device == GKRT_DEVICE_CURRENT)
        o->device = gk_selected_device();
    if (wants_cuda)
        o->backend = GKRT_BACKEND_CUDA;
    else if (o->device == GKRT_DEVICE_HOST)
        o->backend = GKRT_BACKEND_HOST;
    o->device = o->device < 0 ? 0 : o->device;
    return GKRT_OK;
}

gkrt_status gkrt_instance_create(gkrt_plan *plan, const gkrt_options *given,
                                 gkrt_instance **instance)
{
    gkrt_options options;
    if (instance)
        *instance = NULL;
    GK_NEED(plan && instance);
    GK_TRY(gk_take_struct(given, &options, sizeof options, offsetof(gkrt_options, functions)));
    GK_NEED((options.functions || options.function_count == 0) &&
            (options.bounds || options.bound_count == 0));
    options.device = given ? options.device : GKRT_DEVICE_CURRENT;
    GK_TRY(settle_options(&options));
    gkrt_instance *made = calloc(1, sizeof *made);
    if (!made)
        return GK_OUT_OF_MEMORY();
    made->plan = plan;
    made->options = options;
    struct gk_message earlier = gk_keep_error();
    gkrt_status status = build_on_some_backend(made);
    if (status != GKRT_OK) {
        free(made);
        return status == GK_OLD_DRIVER ? GKRT_UNSUPPORTED : status;
    }
    gk_restore_error(&earlier);
    TAILQ_INIT(&made->sequence.jobs);
    gk_init_condition(&made->sequence.progress);
    made->generation = gk_generation();
    gk_plan_retain(plan);
    *instance = made;
    return GKRT_OK;
}

/* In a forked child the instance's threads are gone, and its libraries and CUDA state belong to the
 * parent. So only its memory on the host is freed. */
static void abandon_inherited(gkrt_instance *instance)
{
    if (!instance->backend->queues)
        gk_release_buffers(instance);
    gk_free_heap(&instance->heap);
    gkrt_plan_close(instance->plan);
    free(instance);
}

void gkrt_instance_destroy(gkrt_instance *instance)
{
    if (instance && gk_is_inherited(instance->generation)) {
        abandon_inherited(instance);
        return;
    }
    /* Inside a callback the wait is refused, and leaking is the lesser harm. */
    if (!instance || gk_await_sequence(&instance->sequence, true) != GKRT_OK)
        return;
    gkrt_plan *plan = instance->plan;
    pthread_cond_destroy(&instance->sequence.progress);
    tear_down(instance);
    free(instance);
    gkrt_plan_close(plan);
}

gkrt_status gkrt_instance_describe(const gkrt_instance *instance, gkrt_instance_info *info)
{
    GK_NEED_INSTANCE(instance, info);
    gkrt_instance_info all = {.backend = instance->backend->identity,
                              .replay = instance->replay,
                              .device_name = instance->module->device_name,
                              .reason = instance->reason,
                              .arena_bytes =
                                  instance->layout.arenas[instance->target->arenas.first].size,
                              .device = instance->module->context.device,
                              .programmatic_edges = instance->programmatic_edges};
    for (uint32_t i = 0; i < instance->target->in_flight; i++) {
        all.patched_ops += instance->lanes[i]->patched_ops;
        all.built_graphs += instance->lanes[i]->built_graphs;
        all.host_tests += instance->lanes[i]->host_tests;
    }
    for (uint32_t i = 0; i < GKP_PLACE_COUNT; i++)
        all.extra_bytes += instance->places[i].extra_bytes;
    return gk_give_struct(info, &all, sizeof all, offsetof(gkrt_instance_info, extra_bytes));
}
