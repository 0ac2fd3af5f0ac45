/* Feeds an entry a sequence of frames. */
#include <inttypes.h>
#include <string.h>

#include "runtime/instance/instance.h"

struct feed {
    gkrt_instance *instance;
    size_t count;
    const char *const *names;
    void **next;   /* by name: its next frame */
    size_t *sizes; /* of one frame */
};

static gkrt_status measure(struct feed *f, size_t frames, void *const *memory, const size_t *bytes)
{
    for (size_t i = 0, index; i < f->count; i++) {
        if (!f->names[i] || !memory[i])
            return GK_FAIL(GKRT_BAD_ARGUMENT, "a name or its frames are a null pointer");
        GK_TRY(gk_find_tensor_index(f->instance, f->names[i], &index));
        f->next[i] = memory[i];
        f->sizes[i] = gk_present_size(f->instance, index);
        if (f->sizes[i] && bytes[i] / f->sizes[i] < frames)
            return GK_FAIL(GKRT_BAD_ARGUMENT, "%zu bytes are not %zu frames of '%s'", bytes[i],
                           frames, f->names[i]);
        gk_hold_pinned(f->instance, memory[i], frames * f->sizes[i]);
    }
    return GKRT_OK;
}

/* No frame may begin after one has failed, so frames that can fail are not queued ahead. */
static unsigned frames_ahead(const gkrt_instance *instance)
{
    bool may_fail = instance->functions && !instance->backend->queues;
    GK_EACH_OP(op, instance->plan, gk_ops_of(instance->plan, instance->target))
        may_fail |= op->tag == GKP_CHECK || op->flags & GKP_OP_BY_HOST;
    return may_fail ? instance->target->in_flight - 1 : 2 * GKP_MAX_IN_FLIGHT;
}

static bool has_failed(const struct gk_sequence *sequence)
{
    GK_LOCK(&gk_queue_lock);
    return sequence->failure.status != GKRT_OK;
}

static gkrt_status enqueue_all(struct feed *f, const char *entry, size_t frames)
{
    unsigned ahead = frames_ahead(f->instance);
    for (size_t frame = 0; frame < frames; frame++) {
        GK_TRY(gk_throttle_sequence(&f->instance->sequence, ahead));
        if (has_failed(&f->instance->sequence))
            break;
        GK_TRY(gkrt_bind_many(f->instance, f->count, f->names, f->next, f->sizes));
        GK_TRY(gkrt_enqueue(f->instance, entry, NULL, NULL));
        for (size_t i = 0; i < f->count; i++)
            f->next[i] = (char *)f->next[i] + f->sizes[i];
    }
    return GKRT_OK;
}

/* The error names the frame that failed. */
static gkrt_status await_frames(gkrt_instance *instance, uint64_t first_job)
{
    GK_TRY(gk_await_sequence(&instance->sequence, true));
    bool is_a_frame = has_failed(&instance->sequence);
    gkrt_status status = gkrt_instance_synchronize(instance);
    return is_a_frame ? GK_FAIL(status, "%s, in frame %" PRIu64, gkrt_last_error(),
                                instance->sequence.failure.job - first_job)
                      : status;
}

gkrt_status gkrt_run_frames(gkrt_instance *instance, const char *entry, size_t frames, size_t count,
                            const char *const *names, void *const *memory, const size_t *bytes)
{
    GK_NEED_INSTANCE(instance, count == 0 || (names && memory && bytes));
    GK_TRY(gk_quiesce(instance));
    GK_TRY(gk_take_failure(&instance->sequence.failure));
    uint64_t first_job = instance->sequence.count;
    GK_LOCAL_HEAP(heap);
    struct feed f = {instance, count, .names = names};
    union gk_slot *before;
    uint64_t *rooms;
    size_t tensors = instance->plan->tensors.count, size = tensors * sizeof *before;
    GK_TRY_NEW(&heap, f.next, count);
    GK_TRY_NEW(&heap, f.sizes, count);
    GK_TRY_NEW(&heap, before, tensors);
    GK_TRY_NEW(&heap, rooms, tensors);
    GK_TRY(measure(&f, frames, memory, bytes));
    memcpy(rooms, instance->rooms, tensors * sizeof *rooms);
    memcpy(before, instance->settings.tensors, size);
    gkrt_status status = enqueue_all(&f, entry, frames);
    if (status == GKRT_OK)
        status = await_frames(instance, first_job);
    else
        GK_KEEPING_ERROR(await_frames(instance, first_job));
    memcpy(instance->settings.tensors, before, size);
    memcpy(instance->rooms, rooms, tensors * sizeof *rooms);
    instance->settings.epoch++;
    return status;
}
