/* Profiles an entry. Every tensor that a run may write is bound to a copy meanwhile, and each
 * iteration starts from the live values. So all do the same work, and live memory is only read. */
#include <string.h>

#include "runtime/instance/control.h"
#include "runtime/plan/timeline.h"

struct profiler {
    gkrt_instance *instance;
    uint32_t block;
    const gkrt_profile_options *options;
    const struct gk_timeline *timeline;
    gkrt_device_info device;
    struct gk_settings settings;
    struct gk_memory *copies; /* by tensor */
    struct gk_stopwatch runs, ops;
    struct gk_heap *heap;
};

static gkrt_status rewind_copies(void *context)
{
    const struct profiler *p = context;
    const gkrt_instance *instance = p->instance;
    gkrt_status status = GKRT_OK;
    for (size_t i = 0; status == GKRT_OK && i < instance->plan->tensors.count; i++) {
        const struct gkp_tensor *tensor = &instance->plan->tensors.at[i];
        void *copy = p->settings.tensors[i].address, *live = instance->settings.tensors[i].address;
        if ((tensor->kind == GKRT_KIND_STATE || tensor->kind == GKRT_KIND_INOUT) && copy != live &&
            instance->settings.tensors[i].size > 0)
            status = instance->backend->copy(copy, live, instance->settings.tensors[i].size,
                                             instance->stream->native);
    }
    return gk_finish_after(status, instance->backend, instance->stream->native);
}

static gkrt_status make_copies(struct profiler *p)
{
    gkrt_instance *instance = p->instance;
    size_t count = instance->plan->tensors.count;
    GK_TRY_NEW(p->heap, p->settings.tensors, count);
    GK_TRY_NEW(p->heap, p->copies, count);
    memcpy(p->settings.tensors, instance->settings.tensors, count * sizeof(union gk_slot));
    p->settings.epoch = ++instance->settings.epoch;
    instance->settings.epoch++;
    for (size_t i = 0; i < count; i++) {
        if (!gk_runs_may_write(&instance->plan->tensors.at[i]) ||
            !gk_entry_uses(instance, p->block, i))
            continue;
        const struct gkp_buffer *home = gk_home_of(instance, i);
        GK_TRY(gk_allocate_for(instance, home->place, home->size, home->alignment, &p->copies[i]));
        p->settings.tensors[i] = (union gk_slot){.address = p->copies[i].start};
    }
    return GKRT_OK;
}

static gkrt_status time_runs(struct profiler *p, gkrt_timing *timing)
{
    const gkrt_plan *plan = p->instance->plan;
    GK_TRY(gk_start_stopwatch(&p->runs, p->heap, 1, p->options));
    for (size_t lap = 0; lap < p->runs.laps; lap++) {
        GK_TRY(rewind_copies(p));
        double start = gk_now();
        GK_TRY(gk_run_block(p->instance, p->settings, p->block));
        gk_note_time(&p->runs, 0, lap, gk_now() - start);
    }
    struct gk_workload work = {.predicted = (double)p->timeline->total_cost / 1e6};
    GK_EACH_OP(op, plan, plan->blocks.at[p->block].ops) {
        work.flops += op->flops;
        work.bytes += op->bytes;
    }
    gk_summarise(&p->runs, 0, &work, &p->device, timing);
    return GKRT_OK;
}

static gkrt_status run_host_driven(void *context, size_t item)
{
    const struct profiler *p = context;
    gkrt_instance *instance = p->instance;
    struct gk_run run = gk_plain_run(instance, instance->stream->native);
    uint32_t op = instance->plan->blocks.at[p->block].ops.first + (uint32_t)item;
    return gk_finish_run(
        &run, gk_execute_partition(
                  &run, &(struct gk_partition){p->block, {op, 1}, 1, .is_host_driven = true}));
}

static gkrt_status time_ops(struct profiler *p, gkrt_timing *timings)
{
    gkrt_instance *instance = p->instance;
    const struct gk_replayer *replayer = instance->backend->replayer;
    struct gkp_range ops = instance->plan->blocks.at[p->block].ops;
    size_t stride = timings->size;
    GK_TRY(gk_start_stopwatch(&p->ops, p->heap, ops.count, p->options));
    p->ops.rewind = rewind_copies;
    p->ops.run_by_host = run_host_driven;
    p->ops.context = p;
    struct gk_run run = gk_plain_run(instance, instance->stream->native);
    GK_TRY(gk_begin_run(&run, p->settings, p->block));
    struct gk_staging staging = {instance, p->settings.tensors, .entry = p->block};
    GK_TRY(gk_finish_run(&run, gk_copy_staged(&run, &staging, true)));
    GK_TRY(gk_enter_block(&run, p->block));
    GK_TRY(gk_finish_run(
        &run, replayer->time_ops(instance, instance->plan->ops.at + ops.first, &p->ops)));
    for (uint32_t i = 0; i < ops.count; i++) {
        const struct gkp_op *op = &instance->plan->ops.at[ops.first + i];
        struct gk_workload work = {(double)op->alone / 1e6, op->flops, op->bytes, NULL, 0};
        gkrt_launch launch;
        if (replayer->count_resident && !gk_is_control(op->tag) && gk_place_of(instance, op) == 0)
            GK_TRY(replayer->count_resident(instance, op, &launch, &work.resident_blocks));
        work.launch = work.resident_blocks > 0 ? &launch : NULL;
        gkrt_timing *timing = (void *)((char *)timings + op->position * stride);
        gk_summarise(&p->ops, i, &work, &p->device, timing);
        /* `size` is also the array's stride, which the caller's next call needs again. */
        timing->size = stride;
    }
    return GKRT_OK;
}

static gkrt_status profile_entry(struct profiler *p, gkrt_timing *run, gkrt_timing *ops)
{
    gkrt_status status = make_copies(p);
    if (status == GKRT_OK && run)
        status = time_runs(p, run);
    /* Single ops are timed without guards, so the checks must be known to hold. */
    if (status == GKRT_OK && !run && p->instance->blocks[p->block].first_check != GKP_NONE) {
        status = rewind_copies(p);
        status = status ? status : gk_run_block(p->instance, p->settings, p->block);
    }
    if (status == GKRT_OK && ops)
        status = time_ops(p, ops);
    for (size_t i = 0; p->copies && i < p->instance->plan->tensors.count; i++)
        if (p->copies[i].start)
            gk_release_for(p->instance, gk_home_of(p->instance, i)->place, &p->copies[i]);
    return status;
}

gkrt_status gkrt_profile(gkrt_instance *instance, const char *entry,
                         const gkrt_profile_options *given, gkrt_timing *run, gkrt_timing *ops,
                         size_t op_count)
{
    gkrt_profile_options options;
    GK_LOCAL_HEAP(heap);
    struct profiler p = {instance, .options = &options, .device.size = sizeof p.device,
                         .heap = &heap};
    GK_NEED_INSTANCE(instance, run || ops);
    GK_TAKE(given, options);
    GK_TRY(run ? gk_check_room(run->size, sizeof *run) : GKRT_OK);
    GK_TRY(gk_prepare_entry(instance, entry, &p.block));
    uint32_t count = instance->plan->blocks.at[p.block].ops.count;
    if (ops && op_count < count)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "there is room for %zu ops, and the entry has %u",
                       op_count, count);
    ops = count > 0 ? ops : NULL;
    GK_TRY(ops ? gk_check_room(ops->size, sizeof *ops) : GKRT_OK);
    GK_TRY(gk_find_timeline(instance->plan, p.block, &p.timeline));
    GK_TRY(gkrt_device_describe(instance->module->context.device, &p.device));
    GK_TRY(gk_quiesce(instance));
    GK_TRY(gk_claim_mpi(instance, false));
    gkrt_status status = GK_IN(&instance->module->context, profile_entry(&p, run, ops));
    gk_release_mpi(instance);
    return status;
}
