/* Feeds an entry a sequence of frames. */
#include <stdlib.h>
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
        f->sizes[i] = f->instance->plan->tensors.at[index].size;
        if (f->sizes[i] && bytes[i] / f->sizes[i] < frames)
            return GK_FAIL(GKRT_BAD_ARGUMENT, "%zu bytes are not %zu frames of '%s'", bytes[i],
                           frames, f->names[i]);
        gk_hold_pinned(f->instance, memory[i], frames * f->sizes[i]);
    }
    return GKRT_OK;
}

static gkrt_status enqueue_all(struct feed *f, const char *entry, size_t frames)
{
    for (size_t frame = 0; frame < frames; frame++) {
        GK_TRY(gk_thin_sequence(&f->instance->sequence, 2 * GKP_MAX_IN_FLIGHT));
        GK_TRY(gkrt_bind_many(f->instance, f->count, f->names, f->next, f->sizes));
        GK_TRY(gkrt_enqueue(f->instance, entry, NULL, NULL));
        for (size_t i = 0; i < f->count; i++)
            f->next[i] = (char *)f->next[i] + f->sizes[i];
    }
    return GKRT_OK;
}

gkrt_status gkrt_run_frames(gkrt_instance *instance, const char *entry, size_t frames, size_t count,
                            const char *const *names, void *const *memory, const size_t *bytes)
{
    GK_NEED_INSTANCE(instance, count == 0 || (names && memory && bytes));
    GK_TRY(gk_quiesce(instance));
    size_t size = instance->plan->tensors.count * sizeof(union gk_slot);
    struct feed f = {instance, count, names, calloc(count + 1, sizeof(void *)),
                     calloc(count + 1, sizeof(size_t))};
    void *before = malloc(size + 1);
    gkrt_status status =
        f.next && f.sizes && before ? measure(&f, frames, memory, bytes) : GK_OUT_OF_MEMORY();
    if (status == GKRT_OK) {
        memcpy(before, instance->settings.tensors, size);
        status = enqueue_all(&f, entry, frames);
        struct gk_message cause = gk_keep_error();
        gkrt_status outcome = gkrt_instance_synchronize(instance);
        if (status != GKRT_OK)
            gk_restore_error(&cause);
        status = status != GKRT_OK ? status : outcome;
        memcpy(instance->settings.tensors, before, size);
        instance->settings.epoch++;
    }
    free(f.next);
    free(f.sizes);
    free(before);
    return status;
}
