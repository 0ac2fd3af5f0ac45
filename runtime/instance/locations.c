/* Tells the application where a tensor is kept, and what each place holds. */

#include "runtime/instance/instance.h"

/* Counts through the tensor's own buffers, and then through its replicas in each entry. Returns
 * GKP_NONE after the last. */
static uint32_t find_copy(const gkrt_instance *instance, size_t tensor, size_t index,
                          size_t *offset)
{
    const gkrt_plan *plan = instance->plan;
    for (uint32_t i = instance->target->buffers.first; i < gk_end(instance->target->buffers); i++)
        if (plan->buffers.at[i].tensor == tensor && index-- == 0)
            return i;
    struct gkp_range entries = instance->target->entries;
    const struct gkp_mirror *m = plan->mirrors.at + plan->entries.at[entries.first].mirrors.first,
                            *end = plan->mirrors.at +
                                   gk_end(plan->entries.at[gk_end(entries) - 1].mirrors);
    while (m < end) {
        const struct gkp_mirror *member = m;
        bool is_ours = false;
        do
            is_ours |= plan->buffers.at[m->buffer].tensor == tensor;
        while (++m < end && !m->leads);
        for (; is_ours && member < m; member++) {
            const struct gkp_buffer *b = &plan->buffers.at[member->buffer];
            if (b->tensor == tensor || index-- > 0)
                continue;
            *offset = b->axes.count
                          ? member->first * plan->axes.at[b->axes.first + member->axis].stride *
                                gk_types[b->type].size
                          : 0;
            return member->buffer;
        }
    }
    return GKP_NONE;
}

gkrt_status gkrt_locate(const gkrt_instance *instance, const char *name, size_t index,
                        gkrt_location_info *info)
{
    size_t tensor, offset = 0;
    GK_NEED_INSTANCE(instance, name);
    GK_NEED_ROOM(info);
    GK_TRY(gk_find_tensor_index(instance, name, &tensor));
    uint32_t buffer = find_copy(instance, tensor, index, &offset);
    if (buffer == GKP_NONE)
        return GK_FAIL(GKRT_NOT_FOUND, "'%s' has no copy %zu", name, index);
    const struct gkp_buffer *b = &instance->plan->buffers.at[buffer];
    union gk_slot slot = index ? (union gk_slot){.address = instance->addresses[buffer]}
                               : instance->settings.tensors[tensor];
    /* The cache of evaluated expressions is no part of what the caller sees. */
    const struct gk_number *values = gk_evaluate_settings((gkrt_instance *)instance).values;
    uint64_t size = gk_shape_of(instance->plan, buffer, values, false).bytes;
    int32_t place = gk_public_place(instance->target, b->place);
    *info = (gkrt_location_info){
        sizeof *info,
        place,
        place < 0 ? GKRT_DEVICE_HOST : instance->places[b->place].context.device,
        slot.address                 ? instance->backend->kind_of(slot.address)
        : place >= 0                 ? GKRT_MEMORY_DEVICE
        : place == GKRT_PLACE_PINNED ? GKRT_MEMORY_PINNED
                                     : GKRT_MEMORY_PAGEABLE,
        (uint32_t)slot.is_staged,
        offset,
        index || size < instance->rooms[tensor] ? size : instance->rooms[tensor],
        slot.address};
    return GKRT_OK;
}

gkrt_status gkrt_hash(gkrt_instance *instance, const char *name, size_t index, uint64_t *hash)
{
    gkrt_location_info copy = {.size = sizeof copy};
    GK_NEED(hash);
    GK_TRY(gkrt_locate(instance, name, index, &copy));
    size_t tensor;
    GK_TRY(gk_find_tensor_index(instance, name, &tensor));
    GK_TRY(gk_check_size(instance, tensor));
    if (!copy.address && copy.bytes > 0)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "that copy of '%s' has no memory between runs", name);
    GK_TRY(gk_quiesce(instance));
    /* A device may know pinned memory by an address that the host cannot read. */
    if (copy.place < 0 || copy.is_staged || copy.bytes == 0) {
        *hash = gk_hash(copy.address, copy.bytes);
        return GKRT_OK;
    }
    GK_LOCAL_HEAP(heap);
    char *bytes;
    GK_TRY_NEW(&heap, bytes, copy.bytes);
    GK_TRY(GK_IN(&instance->module->context,
                 gk_move_bytes(instance, false, false, bytes, copy.address, copy.bytes)));
    *hash = gk_hash(bytes, copy.bytes);
    return GKRT_OK;
}
