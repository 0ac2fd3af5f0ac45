/* The memory that `gkc run --frames` passes to gkrt_run_frames. */
#include "compiler/commands/run.h"

/* Copy engines use pinned memory in place; the runtime stages any other. */
static gkrt_status find_memory(const gkrt_instance *instance, size_t tensor, size_t bytes,
                               struct batch_store *store)
{
    const struct gkp_buffer *home = gk_home_of(instance, tensor);
    gkrt_pinned_info info = {.size = sizeof info};
    if (home->place != GKP_PINNED) {
        GK_TRY(gk_allocate(&gk_host_backend, bytes, home->alignment, &store->pageable));
        store->memory = memset(store->pageable.start, 0, bytes);
        return GKRT_OK;
    }
    GK_TRY(gkrt_pinned_create(instance->module->context.device, bytes,
                              GKRT_PINNED_PORTABLE | GKRT_PINNED_MAPPED, &store->pinned));
    GK_TRY(gkrt_pinned_describe(store->pinned, &info));
    store->memory = info.memory;
    return GKRT_OK;
}

bool open_batch(gkrt_instance *instance, struct batch *batch, struct diagnostics *d)
{
    const gkrt_plan *plan = instance->plan;
    batch->stores = batch->count ? NEW_ARRAY(struct batch_store, plan->tensors.count) : NULL;
    for (size_t i = 0; batch->count > 0 && i < plan->tensors.count; i++) {
        const struct gkp_tensor *tensor = &plan->tensors.at[i];
        const char *name = gk_string(plan, tensor->name);
        bool is_the_callers = tensor->kind == GKRT_KIND_INPUT || tensor->kind == GKRT_KIND_INOUT ||
                              tensor->kind == GKRT_KIND_OUTPUT;
        uint64_t size = gk_present_size(instance, i);
        if (!is_the_callers || tensor->size == 0)
            continue;
        if (tensor->axes.count == GKRT_MAX_RANK)
            return FAIL(d, NULL, "--frames: '%s' has %d axes, so it has no room for another", name,
                        GKRT_MAX_RANK);
        if (size > GKP_MAX_BYTES / batch->count)
            return FAIL(d, NULL, "--frames: so many of '%s' do not fit in memory", name);
        if (find_memory(instance, i, MAX(batch->count * size, 1), &batch->stores[i]) != GKRT_OK)
            return FAIL(d, NULL, "--frames: '%s': %s", name, gkrt_last_error());
    }
    return true;
}

void close_batch(const gkrt_plan *plan, struct batch *batch)
{
    for (size_t i = 0; batch->stores && i < plan->tensors.count; i++) {
        gkrt_pinned_destroy(batch->stores[i].pinned);
        gk_release(&gk_host_backend, &batch->stores[i].pageable);
    }
    free(batch->stores);
    batch->stores = NULL;
}

gkrt_status run_batch(gkrt_instance *instance, const char *entry, const struct batch *batch)
{
    const gkrt_plan *plan = instance->plan;
    struct pool pool = {0};
    const char **names = POOL_ARRAY(&pool, const char *, plan->tensors.count);
    void **memory = POOL_ARRAY(&pool, void *, plan->tensors.count);
    size_t *sizes = POOL_ARRAY(&pool, size_t, plan->tensors.count), count = 0;
    for (size_t i = 0; i < plan->tensors.count; i++) {
        names[count] = gk_string(plan, plan->tensors.at[i].name);
        sizes[count] = batch->count * gk_present_size(instance, i);
        memory[count] = batch->stores[i].memory;
        count += batch->stores[i].memory != NULL;
    }
    gkrt_status status =
        gkrt_run_frames(instance, entry, batch->count, count, names, memory, sizes);
    pool_free(&pool);
    return status;
}
