/* An instance's memory: one allocation for the arena, one for its tensors, and one for the
 * constants that it shares with the plan's other instances. */
#include <stdlib.h>

#include "runtime/instance.h"

gkrt_status gk_allocate(const struct gk_backend *backend, uint64_t bytes, uint64_t alignment,
                        struct gk_memory *memory)
{
    *memory = (struct gk_memory){0};
    if (bytes == 0)
        return GKRT_OK;
    size_t padded = bytes + (alignment > backend->alignment ? alignment : 0);
    void *allocation;
    GK_TRY(backend->allocate(padded, &allocation));
    size_t skipped = gk_align_up((uintptr_t)allocation, alignment) - (uintptr_t)allocation;
    *memory = (struct gk_memory){allocation, padded, (char *)allocation + skipped};
    return GKRT_OK;
}

void gk_release(const struct gk_backend *backend, struct gk_memory *memory)
{
    if (memory->allocation)
        backend->release(memory->allocation, memory->allocated);
    *memory = (struct gk_memory){0};
}

struct slab {
    uint64_t size, alignment;
};

/* Lays the constants, or the other tensors, end to end. Without `start` it only measures. */
static struct slab lay_out(gkrt_instance *instance, bool constants, char *start)
{
    const gkrt_plan *plan = instance->plan;
    struct slab slab = {0, 1};
    for (uint32_t i = instance->target->buffers.first; i < gk_end(instance->target->buffers); i++) {
        const struct gkp_buffer *buffer = &plan->buffers.at[i];
        if (buffer->tensor == GKP_NONE || buffer->size == 0 || slab.size > GKP_MAX_BYTES ||
            (plan->tensors.at[buffer->tensor].kind == GKRT_CONST) != constants)
            continue;
        slab.size = gk_align_up(slab.size, buffer->alignment);
        if (start)
            instance->buffer_addresses[i] = instance->tensor_addresses[buffer->tensor] =
                start + slab.size;
        slab.size += buffer->size;
        slab.alignment = buffer->alignment > slab.alignment ? buffer->alignment : slab.alignment;
    }
    return slab;
}

static gkrt_status place_tensors(gkrt_instance *instance, bool constants, struct gk_memory *memory)
{
    struct slab slab = lay_out(instance, constants, NULL);
    if (slab.size > GKP_MAX_BYTES)
        return GK_FAIL(GKRT_NO_MEMORY, "the tensors are larger than any memory");
    if (!memory->allocation)
        GK_TRY(gk_allocate(instance->backend, slab.size, slab.alignment, memory));
    lay_out(instance, constants, memory->start);
    return GKRT_OK;
}

gkrt_status gk_place_buffers(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    instance->buffer_addresses = calloc(plan->buffers.count + 1, sizeof(char *));
    instance->tensor_addresses = calloc(plan->tensors.count + 1, sizeof(char *));
    if (!instance->buffer_addresses || !instance->tensor_addresses)
        return GK_OUT_OF_MEMORY();
    const struct gkp_arena *arena = &plan->arenas.at[instance->target->arenas.first];
    GK_TRY(gk_allocate(instance->backend, arena->size, arena->alignment, &instance->arena));
    for (uint32_t i = instance->target->buffers.first; i < gk_end(instance->target->buffers); i++)
        if (plan->buffers.at[i].tensor == GKP_NONE && plan->buffers.at[i].size > 0)
            instance->buffer_addresses[i] = instance->arena.start + plan->buffers.at[i].offset;
    GK_TRY(place_tensors(instance, false, &instance->tensors));
    return place_tensors(instance, true, &instance->residence->constants);
}

gkrt_status gk_initialise_buffers(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    const struct gk_backend *backend = instance->backend;
    if (instance->tensors.allocation)
        GK_TRY(backend->clear(instance, instance->tensors.allocation, instance->tensors.allocated));
    for (size_t i = 0; i < plan->tensors.count && !instance->residence->constants_loaded; i++) {
        const struct gkp_tensor *tensor = &plan->tensors.at[i];
        if (tensor->kind == GKRT_CONST && tensor->size > 0)
            GK_TRY(backend->upload(instance, instance->tensor_addresses[i],
                                   plan->data.at + tensor->data, tensor->size));
    }
    instance->residence->constants_loaded = true;
    return GKRT_OK;
}
