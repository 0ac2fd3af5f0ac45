/* Runs an entry: at once, or as a job with a snapshot of the present settings. */
#include <string.h>

#include "runtime/device/ranges.h"
#include "runtime/instance/control.h"

gkrt_status gk_prepare_entry(gkrt_instance *instance, const char *entry, uint32_t *block)
{
    const struct gkp_entry *found;
    GK_TRY(gk_find_entry(instance->plan, instance->target, entry, &found));
    *block = found->block;
    return gk_check_settings(instance, found->block);
}

/* Waits for earlier work, except on CUDA's default streams, which the instance's stream follows. */
static gkrt_status await_earlier_work(gkrt_instance *instance)
{
    GK_HELD struct gk_stream *stream = NULL;
    GK_TRY(gk_may_wait());
    GK_TRY(gk_choose_stream(0, instance->stream, &stream));
    GK_TRY(stream != instance->stream ? gk_drain_stream(stream) : GKRT_OK);
    GK_TRY(gk_await_sequence(&instance->sequence, false));
    return gk_follow_default_streams(instance->stream);
}

gkrt_status gk_quiesce(gkrt_instance *instance)
{
    GK_TRY(await_earlier_work(instance));
    return GK_IN(&instance->stream->context,
                 gk_finish(instance->backend, instance->stream->native));
}

static gkrt_status execute_entry(const struct gk_run *run, uint64_t epoch,
                                 struct gk_staging *staging)
{
    const gkrt_instance *instance = run->instance;
    GK_RANGE_IF(instance->traced && !run->is_dry,
                gk_string(instance->plan,
                          gk_entry_of(instance->plan, instance->target, staging->entry)->name));
    GK_TRY(gk_begin_run(run, (struct gk_settings){staging->tensors, epoch}, staging->entry));
    GK_TRY(staging->may_stage ? gk_copy_staged(run, staging, true) : GKRT_OK);
    gkrt_status status = gk_execute_block(run, staging->entry);
    staging->has_failed = status == GKRT_RUN_FAILED;
    if (staging->may_stage && (status == GKRT_OK || staging->has_failed))
        GK_TRY(gk_copy_staged(run, staging, false));
    return status;
}

gkrt_status gk_run_block(gkrt_instance *instance, struct gk_settings settings, uint32_t block)
{
    struct gk_run run = gk_plain_run(instance, instance->stream->native);
    struct gk_staging staging = {instance, settings.tensors, block,
                                 .may_stage = instance->staging_buffers};
    return gk_finish_run(&run, execute_entry(&run, settings.epoch, &staging));
}

gkrt_status gkrt_run(gkrt_instance *instance, const char *entry)
{
    uint32_t block;
    GK_NEED_INSTANCE(instance, true);
    GK_TRY(gk_prepare_entry(instance, entry, &block));
    GK_TRY(await_earlier_work(instance));
    GK_TRY(gk_claim_mpi(instance, false));
    gkrt_status status =
        GK_IN(&instance->module->context, gk_run_block(instance, instance->settings, block));
    gk_release_mpi(instance);
    return status;
}

gkrt_status gk_submit_for(gkrt_instance *instance, const gkrt_instance *lane, struct gk_job *job,
                          const gkrt_job_options *given, gkrt_job *handle)
{
    gkrt_job_options submit;
    GK_HELD struct gk_stream *stream = NULL;
    gkrt_status status = gk_take_struct(given, &submit, sizeof submit, sizeof submit);
    if (status == GKRT_OK)
        status = gk_choose_stream(submit.stream, lane->stream, &stream);
    if (status != GKRT_OK) {
        gk_abandon_job(job);
        return status;
    }
    job->sequence = &instance->sequence;
    job->number = instance->sequence.count;
    return gk_submit(stream, job, &submit, handle);
}

struct queued_run {
    struct gk_staging staging;
    uint64_t epoch;
    struct gk_failure failure;
    bool holds_mpi;
    union gk_slot tensors[];
};

/* A dry run comes first, so that a refusal leaves the caller's capture intact. Half a run cannot be
 * removed, so after a later failure the capture is invalidated, by querying its stream. */
static gkrt_status capture_run(struct gk_run *run, struct queued_run *queued)
{
    run->in_graph = run->capturing = run->is_dry = true;
    GK_TRY(execute_entry(run, queued->epoch, &queued->staging));
    run->is_dry = false;
    gkrt_status status = execute_entry(run, queued->epoch, &queued->staging);
    if (status != GKRT_OK)
        GK_KEEPING_ERROR(run->instance->backend->queues->finish_stream(run->stream, false));
    return status;
}

/* Runs on the driver's thread, before the lane's next run can overwrite the mailbox. */
static void collect_failure(void *payload)
{
    struct queued_run *queued = payload;
    gkrt_status status = gk_take_late_failure(queued->staging.lane, GKRT_OK);
    if (status != GKRT_OK)
        gk_note_failure(&queued->failure, status, gkrt_last_error());
}

/* Being cancellable costs a run some microseconds, so only jobs far back in the queue are. */
static gkrt_status offer_cancelling(struct gk_run *run, struct gk_job *job,
                                    struct queued_run *queued)
{
    enum { LEAST_AHEAD = 16, MOST_AHEAD = GK_ADMISSIONS - 1 };
    gkrt_instance *lane = run->instance;
    if (!lane->backend->replayer->admit || !job->object.handle || job->stream != lane->stream ||
        lane->flight)
        return GKRT_OK;
    uint64_t ahead = gk_count_jobs_ahead(job);
    if (ahead < LEAST_AHEAD || ahead > MOST_AHEAD || gk_stages_any(&queued->staging))
        return GKRT_OK;
    GK_TRY(
        lane->backend->replayer->admit(run, queued->staging.entry, job->number, &job->admission));
    run->is_admitted = job->admission;
    return GKRT_OK;
}

static gkrt_status execute_job(struct gk_job *job)
{
    struct queued_run *queued = (void *)job->payload;
    gkrt_instance *lane = queued->staging.lane;
    struct gk_run run = gk_plain_run(lane, job->stream->native);
    if (job->capturing)
        return capture_run(&run, queued);
    run.job = lane->flight ? job : NULL;
    GK_TRY(offer_cancelling(&run, job, queued));
    gkrt_status status = execute_entry(&run, queued->epoch, &queued->staging);
    if (!lane->backend->queues)
        return status;
    /* The driver may have refused the guard just now. */
    job->admission = lane->has_guards ? job->admission : NULL;
    if (status == GKRT_OK && lane->has_unseen_check)
        status = lane->backend->queues->call(run.stream, collect_failure, queued);
    if (status == GKRT_OK)
        return GKRT_OK;
    /* It may have skipped its turns, so later runs must wait for all the earlier ones. */
    if (job->max_overlap > 0)
        gk_follow_sequence(job, 0);
    return gk_finish_run(&run, status);
}

static void let_go_of_mpi(struct gk_job *job)
{
    struct queued_run *queued = (void *)job->payload;
    if (queued->holds_mpi)
        gk_release_mpi(queued->staging.lane);
    queued->holds_mpi = false;
}

/* MPI is released here: every function has been called, even on a GPU, and the job is not yet
 * over. */
static gkrt_status perform_run(struct gk_job *job)
{
    gkrt_status status = execute_job(job);
    let_go_of_mpi(job);
    return status;
}

static gkrt_status conclude_run(struct gk_job *job)
{
    return gk_take_failure(&((struct queued_run *)(void *)job->payload)->failure);
}

static gkrt_status enqueue(gkrt_instance *instance, const char *entry,
                           const gkrt_job_options *submit, gkrt_job *handle, bool may_overlap)
{
    uint32_t block;
    GK_TRY(gk_prepare_entry(instance, entry, &block));
    size_t settings_size = instance->plan->tensors.count * sizeof(union gk_slot);
    GK_TRY(gk_claim_mpi(instance, !instance->backend->queues));
    struct gk_job *job = gk_new_job(sizeof(struct queued_run) + settings_size);
    if (!job) {
        gk_release_mpi(instance);
        return GK_OUT_OF_MEMORY();
    }
    struct queued_run *run = (void *)job->payload;
    gkrt_instance *lane = gk_choose_lane(instance, block, job);
    *run = (struct queued_run){{lane, run->tensors, block, .may_stage = lane->staging_buffers},
                               .epoch = instance->settings.epoch,
                               .holds_mpi = instance->uses_mpi};
    memcpy(run->tensors, instance->settings.tensors, settings_size);
    job->perform = perform_run;
    job->conclude = conclude_run;
    job->finish = let_go_of_mpi; /* if it is cancelled or refused */
    job->overlaps_next = may_overlap && lane->flight;
    gkrt_status status =
        gk_submit_for(instance, instance->lanes[instance->sequence.count % instance->lane_streams],
                      job, submit, handle);
    gk_settle_lane(instance, lane);
    return status;
}

gkrt_status gkrt_enqueue(gkrt_instance *instance, const char *entry, const gkrt_job_options *submit,
                         gkrt_job *handle)
{
    if (handle)
        *handle = 0;
    GK_NEED_INSTANCE(instance, true);
    return enqueue(instance, entry, submit, handle, true);
}

gkrt_status gkrt_enqueue_per_thread(gkrt_instance *instance, const char *entry,
                                    const gkrt_job_options *submit, gkrt_job *handle)
{
    if (handle)
        *handle = 0;
    GK_NEED_INSTANCE(instance, true);
    return enqueue(instance, entry, submit, handle, false);
}

gkrt_status gkrt_instance_synchronize(gkrt_instance *instance)
{
    GK_NEED_INSTANCE(instance, true);
    GK_TRY(gk_may_wait());
    GK_TRY(gk_await_sequence(&instance->sequence, true));
    GK_TRY(gk_take_failure(&instance->sequence.failure));
    for (uint32_t i = 0; instance->mailbox && i < instance->target->in_flight; i++)
        GK_TRY(gk_take_failed_check(instance->plan, &instance->lanes[i]->mailbox->captured));
    return GKRT_OK;
}
