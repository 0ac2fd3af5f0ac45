/* Profiles an entry. Whatever its runs may write is bound to a copy meanwhile, and each iteration
 * starts from the live values, so all do the same work and the live memory is only ever read. */
#include <stdlib.h>
#include <string.h>

#include "runtime/instance/control.h"
#include "runtime/plan/timeline.h"

struct rehearsal {
    gkrt_instance *instance;
    uint32_t block;
    const gkrt_profile_options *options;
    const struct gk_timeline *timeline;
    gkrt_device_info device;
    struct gk_settings settings;
    struct gk_memory *copies; /* by tensor */
    struct gk_stopwatch runs, ops;
};

static gkrt_status rewind_copies(void *context)
{
    const struct rehearsal *r = context;
    const gkrt_instance *instance = r->instance;
    gkrt_status status = GKRT_OK;
    for (size_t i = 0; status == GKRT_OK && i < instance->plan->tensors.count; i++) {
        const struct gkp_tensor *tensor = &instance->plan->tensors.at[i];
        void *copy = r->settings.tensors[i].address, *live = instance->settings.tensors[i].address;
        if ((tensor->kind == GKRT_KIND_STATE || tensor->kind == GKRT_KIND_INOUT) && copy != live)
            status = instance->backend->copy(copy, live, tensor->size, instance->stream->native);
    }
    return gk_finish_after(status, instance->backend, instance->stream->native);
}

static gkrt_status make_copies(struct rehearsal *r)
{
    gkrt_instance *instance = r->instance;
    size_t count = instance->plan->tensors.count;
    r->settings.tensors = calloc(count + 1, sizeof(union gk_slot));
    r->copies = calloc(count + 1, sizeof *r->copies);
    if (!r->settings.tensors || !r->copies)
        return GK_OUT_OF_MEMORY();
    memcpy(r->settings.tensors, instance->settings.tensors, count * sizeof(union gk_slot));
    r->settings.epoch = ++instance->settings.epoch;
    instance->settings.epoch++;
    for (size_t i = 0; i < count; i++) {
        if (!gk_runs_may_write(&instance->plan->tensors.at[i]) ||
            !gk_entry_uses(instance, r->block, i))
            continue;
        const struct gkp_buffer *home = gk_home_of(instance, i);
        GK_TRY(gk_allocate_for(instance, home->place, home->size, home->alignment, &r->copies[i]));
        r->settings.tensors[i] = (union gk_slot){.address = r->copies[i].start};
    }
    return GKRT_OK;
}

static gkrt_status time_runs(struct rehearsal *r, gkrt_timing *timing)
{
    const gkrt_plan *plan = r->instance->plan;
    GK_TRY(gk_start_stopwatch(&r->runs, 1, r->options));
    for (size_t lap = 0; lap < r->runs.laps; lap++) {
        GK_TRY(rewind_copies(r));
        double start = gk_now();
        GK_TRY(gk_run_block(r->instance, r->settings, r->block));
        gk_note_time(&r->runs, 0, lap, gk_now() - start);
    }
    struct gk_workload work = {.predicted = (double)r->timeline->total_cost / 1e6};
    GK_EACH_OP(op, plan, plan->blocks.at[r->block].ops) {
        work.flops += op->flops;
        work.bytes += op->bytes;
    }
    gk_summarise(&r->runs, 0, &work, &r->device, timing);
    return GKRT_OK;
}

static gkrt_status run_cut(void *context, size_t item)
{
    const struct rehearsal *r = context;
    gkrt_instance *instance = r->instance;
    struct gk_run run = gk_plain_run(instance, instance->stream->native);
    uint32_t op = instance->plan->blocks.at[r->block].ops.first + (uint32_t)item;
    return gk_finish_run(
        &run, gk_play_piece(&run, &(struct gk_piece){r->block, {op, 1}, 1, .is_cut = true}));
}

static gkrt_status time_ops(struct rehearsal *r, gkrt_timing *timings)
{
    gkrt_instance *instance = r->instance;
    const struct gk_replayer *replayer = instance->backend->replayer;
    struct gkp_range ops = instance->plan->blocks.at[r->block].ops;
    size_t stride = timings->size;
    GK_TRY(gk_start_stopwatch(&r->ops, ops.count, r->options));
    r->ops.rewind = rewind_copies;
    r->ops.run_by_host = run_cut;
    r->ops.context = r;
    struct gk_run run = gk_plain_run(instance, instance->stream->native);
    GK_TRY(gk_begin_run(&run, r->settings, r->block));
    struct gk_staging staging = {instance, r->settings.tensors, .entry = r->block};
    GK_TRY(gk_finish_run(&run, gk_stage(&run, &staging, true)));
    GK_TRY(gk_enter_block(&run, r->block));
    GK_TRY(gk_finish_run(
        &run, replayer->time_ops(instance, instance->plan->ops.at + ops.first, &r->ops)));
    for (uint32_t i = 0; i < ops.count; i++) {
        const struct gkp_op *op = &instance->plan->ops.at[ops.first + i];
        struct gk_workload work = {(double)op->alone / 1e6, op->flops, op->bytes, NULL, 0};
        gkrt_launch launch;
        if (replayer->count_resident && !gk_is_control(op->tag) && gk_place_of(instance, op) == 0)
            GK_TRY(replayer->count_resident(instance, op, &launch, &work.resident_blocks));
        work.launch = work.resident_blocks > 0 ? &launch : NULL;
        gkrt_timing *timing = (void *)((char *)timings + op->position * stride);
        gk_summarise(&r->ops, i, &work, &r->device, timing);
        /* It is the array's spacing, which the next call needs too. */
        timing->size = stride;
    }
    return GKRT_OK;
}

static gkrt_status rehearse(struct rehearsal *r, gkrt_timing *run, gkrt_timing *ops)
{
    gkrt_status status = make_copies(r);
    if (status == GKRT_OK && run)
        status = time_runs(r, run);
    /* Single ops are timed without guards, so the checks must be known to hold. */
    if (status == GKRT_OK && !run && r->instance->blocks[r->block].first_guard != GKP_NONE) {
        status = rewind_copies(r);
        status = status ? status : gk_run_block(r->instance, r->settings, r->block);
    }
    if (status == GKRT_OK && ops)
        status = time_ops(r, ops);
    for (size_t i = 0; r->copies && i < r->instance->plan->tensors.count; i++)
        if (r->copies[i].start)
            gk_release_for(r->instance, gk_home_of(r->instance, i)->place, &r->copies[i]);
    free(r->copies);
    free(r->settings.tensors);
    free(r->runs.samples);
    free(r->ops.samples);
    return status;
}

gkrt_status gkrt_profile(gkrt_instance *instance, const char *entry,
                         const gkrt_profile_options *given, gkrt_timing *run, gkrt_timing *ops,
                         size_t op_count)
{
    gkrt_profile_options options;
    struct rehearsal r = {instance, .options = &options, .device.size = sizeof r.device};
    GK_NEED_INSTANCE(instance, run || ops);
    GK_TAKE(given, options);
    GK_TRY(run ? gk_check_room(run->size, sizeof *run) : GKRT_OK);
    GK_TRY(gk_prepare_entry(instance, entry, &r.block));
    uint32_t count = instance->plan->blocks.at[r.block].ops.count;
    if (ops && op_count < count)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "there is room for %zu ops, and the entry has %u",
                       op_count, count);
    ops = count > 0 ? ops : NULL;
    GK_TRY(ops ? gk_check_room(ops->size, sizeof *ops) : GKRT_OK);
    GK_TRY(gk_find_timeline(instance->plan, r.block, &r.timeline));
    GK_TRY(gkrt_device_describe(instance->residence->site.device, &r.device));
    GK_TRY(gk_quiesce(instance));
    GK_TRY(gk_claim_mpi(instance, false));
    gkrt_status status = GK_AT(&instance->residence->site, rehearse(&r, run, ops));
    gk_release_mpi(instance);
    return status;
}
