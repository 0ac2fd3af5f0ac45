/* The caller's pageable memory, which a GPU cannot use as it is. Each run copies it through pinned
 * memory, on the driver's thread so that nobody waits. */
#include <string.h>

#include "runtime/instance/control.h"

gkrt_status gk_prepare_staging(gkrt_instance *instance, size_t index)
{
    const struct gkp_buffer *home = gk_home_of(instance, index);
    for (uint32_t i = 0; i < instance->target->in_flight; i++) {
        gkrt_instance *lane = instance->lanes[i];
        if (!lane->staging_buffers)
            GK_TRY_NEW(&lane->heap, lane->staging_buffers, instance->plan->tensors.count);
        struct gk_staging_buffers *buffers = &lane->staging_buffers[index];
        if (!buffers->pinned.start)
            GK_TRY(
                gk_allocate_for(lane, GKP_PINNED, home->size, home->alignment, &buffers->pinned));
        if (buffers->device.start || home->place == GKP_PINNED)
            continue;
        gkrt_status status =
            gk_allocate_for(lane, home->place, home->size, home->alignment, &buffers->device);
        if (status != GKRT_OK) {
            gk_release_for(lane, home->place, &buffers->device);
            return status;
        }
    }
    return GKRT_OK;
}

void gk_release_staging(gkrt_instance *lane)
{
    for (size_t i = 0; lane->staging_buffers && i < lane->plan->tensors.count; i++)
        if (lane->staging_buffers[i].pinned.start) {
            gk_release_for(lane, GKP_PINNED, &lane->staging_buffers[i].pinned);
            gk_release_for(lane, gk_home_of(lane, i)->place, &lane->staging_buffers[i].device);
        }
}

static bool is_staged(const struct gk_staging *s, size_t index, bool inwards)
{
    const struct gkp_tensor *tensor = &s->lane->plan->tensors.at[index];
    return tensor->kind != GKRT_KIND_SCALAR && s->tensors[index].is_staged &&
           (inwards ? tensor->kind != GKRT_KIND_OUTPUT : gk_runs_may_write(tensor)) &&
           gk_entry_uses(s->lane, s->entry, index);
}

bool gk_stages_any(const struct gk_staging *s)
{
    for (size_t i = 0; s->may_stage && i < s->lane->plan->tensors.count; i++)
        if (is_staged(s, i, true) || is_staged(s, i, false))
            return true;
    return false;
}

static void copy_on_host(const struct gk_staging *s, bool inwards, bool skips_outputs)
{
    for (size_t i = 0; i < s->lane->plan->tensors.count; i++) {
        if (!is_staged(s, i, inwards) ||
            (skips_outputs && s->lane->plan->tensors.at[i].kind == GKRT_KIND_OUTPUT))
            continue;
        void *sides[] = {s->tensors[i].address, s->lane->staging_buffers[i].pinned.start};
        memcpy(sides[inwards], sides[!inwards], s->tensors[i].size);
    }
}

static void copy_inwards(void *staging)
{
    copy_on_host(staging, true, true);
}

/* After a failed check, an output's staging buffer holds an earlier run's values, so it is
 * skipped. */
static void copy_outwards(void *staging)
{
    const struct gk_staging *s = staging;
    copy_on_host(s, false, s->has_failed || (s->lane->mailbox && s->lane->mailbox->own.op));
}

gkrt_status gk_copy_staged(const struct gk_run *run, struct gk_staging *s, bool inwards)
{
    const struct gk_backend *backend = s->lane->backend;
    bool any = false;
    for (size_t i = 0; i < s->lane->plan->tensors.count; i++) {
        const struct gkp_tensor *tensor = &s->lane->plan->tensors.at[i];
        if (!is_staged(s, i, inwards))
            continue;
        if (run->capturing)
            return GK_FAIL(GKRT_UNSUPPORTED,
                           "'%s' is bound to pageable memory, so the run cannot be captured",
                           gk_string(s->lane->plan, tensor->name));
        void *sides[] = {s->lane->staging_buffers[i].pinned.start,
                         s->lane->staging_buffers[i].device.start};
        if (inwards && !any)
            GK_TRY(backend->queues->call(run->stream, copy_inwards, s));
        if (sides[1] && s->tensors[i].size > 0)
            GK_TRY(backend->copy(sides[inwards], sides[!inwards], s->tensors[i].size, run->stream));
        any = true;
    }
    return any && !inwards ? backend->queues->call(run->stream, copy_outwards, s) : GKRT_OK;
}
