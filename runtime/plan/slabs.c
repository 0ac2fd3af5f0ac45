#include "runtime/plan/slabs.h"

enum gk_group gk_group_of(const gkrt_plan *plan, const struct gkp_buffer *buffer)
{
    if (buffer->tensor == GKP_NONE || buffer->size == 0 || gk_is_global(plan, buffer))
        return GK_NO_GROUP;
    const struct gkp_tensor *tensor = &plan->tensors.at[buffer->tensor];
    if (tensor->kind == GKRT_KIND_CONST)
        return tensor->storage == GKRT_STORAGE_SUPPLIED ? GK_NO_GROUP : GK_CONSTANT_GROUP;
    return tensor->kind == GKRT_KIND_STATE ? GK_STATE_GROUP : GK_IO_GROUP;
}

uint64_t gk_add_to_slab(struct gk_slab *slab, const struct gkp_buffer *buffer)
{
    uint64_t offset = gk_align_up(slab->size, buffer->alignment);
    if (slab->size <= GKP_MAX_BYTES)
        slab->size = offset + buffer->size;
    if (buffer->alignment > slab->alignment)
        slab->alignment = buffer->alignment;
    return offset;
}

struct gk_slab gk_add_group(const gkrt_plan *plan, const struct gk_layout *layout, uint32_t place,
                            enum gk_group group, struct gk_slab slab)
{
    for (uint32_t i = layout->target->buffers.first; i < gk_end(layout->target->buffers); i++)
        if (layout->buffers[i].place == place && gk_group_of(plan, &layout->buffers[i]) == group)
            gk_add_to_slab(&slab, &layout->buffers[i]);
    return slab;
}
