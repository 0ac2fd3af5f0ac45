#include "compiler/commands/frames.h"

/* Copy engines use pinned memory in place; the runtime stages any other. */
static gkrt_status find_memory(const gkrt_instance *instance, size_t tensor, size_t bytes,
                               struct frame_store *store)
{
    const struct gkp_buffer *home = gk_home_of(instance, tensor);
    gkrt_pinned_info info = {.size = sizeof info};
    if (home->place != GKP_PINNED) {
        GK_TRY(gk_allocate(&gk_host_backend, bytes, home->alignment, &store->pageable));
        store->memory = memset(store->pageable.start, 0, bytes);
        return GKRT_OK;
    }
    GK_TRY(gkrt_pinned_create(instance->residence->site.device, bytes,
                              GKRT_PINNED_PORTABLE | GKRT_PINNED_MAPPED, &store->pinned));
    GK_TRY(gkrt_pinned_describe(store->pinned, &info));
    store->memory = info.memory;
    return GKRT_OK;
}

bool open_frames(gkrt_instance *instance, struct batch *frames, struct diagnostics *d)
{
    const gkrt_plan *plan = instance->plan;
    frames->stores = NEW_ARRAY(struct frame_store, plan->tensors.count);
    for (size_t i = 0; frames->count > 0 && i < plan->tensors.count; i++) {
        const struct gkp_tensor *tensor = &plan->tensors.at[i];
        const char *name = gk_string(plan, tensor->name);
        bool is_the_callers = tensor->kind == GKRT_KIND_INPUT || tensor->kind == GKRT_KIND_INOUT ||
                              tensor->kind == GKRT_KIND_OUTPUT;
        if (!is_the_callers || tensor->size == 0)
            continue;
        if (tensor->axes.count == GKRT_MAX_RANK)
            return FAIL(d, NULL, "--frames: '%s' has %d axes, so it has no room for another", name,
                        GKRT_MAX_RANK);
        if (tensor->size > GKP_MAX_BYTES / frames->count)
            return FAIL(d, NULL, "--frames: so many of '%s' do not fit in memory", name);
        if (find_memory(instance, i, frames->count * tensor->size, &frames->stores[i]) != GKRT_OK)
            return FAIL(d, NULL, "--frames: '%s': %s", name, gkrt_last_error());
    }
    return true;
}

void close_frames(const gkrt_plan *plan, struct batch *frames)
{
    for (size_t i = 0; i < plan->tensors.count; i++) {
        gkrt_pinned_destroy(frames->stores[i].pinned);
        gk_release(&gk_host_backend, &frames->stores[i].pageable);
    }
    free(frames->stores);
    frames->stores = NULL;
}

gkrt_status run_frames(gkrt_instance *instance, const char *entry, const struct batch *frames)
{
    const gkrt_plan *plan = instance->plan;
    const char **names = NEW_ARRAY(const char *, plan->tensors.count);
    void **memory = NEW_ARRAY(void *, plan->tensors.count);
    size_t *sizes = NEW_ARRAY(size_t, plan->tensors.count), count = 0;
    for (size_t i = 0; i < plan->tensors.count; i++) {
        names[count] = gk_string(plan, plan->tensors.at[i].name);
        sizes[count] = frames->count * plan->tensors.at[i].size;
        memory[count] = frames->stores[i].memory;
        count += frames->stores[i].memory != NULL;
    }
    gkrt_status status =
        gkrt_run_frames(instance, entry, frames->count, count, names, memory, sizes);
    free(names);
    free(memory);
    free(sizes);
    return status;
}
