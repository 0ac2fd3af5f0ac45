/* An instance's memory. At each place there is one allocation for the arena, one for its tensors,
 * and one for the constants that it shares with the plan's other instances. */

#include "runtime/instance/instance.h"
#include "runtime/plan/slabs.h"

static bool uses_allocator(const gkrt_instance *instance, uint32_t place)
{
    return instance->options.allocate && place < GKP_MAX_DEVICES;
}

/* Checks memory from the caller, and replaces `*start` with its address in kernels. */
static gkrt_status accept_memory(const struct gk_device_context *context, char **start,
                                 uint64_t bytes, uint64_t alignment)
{
    void *address = *start;
    if ((uintptr_t)address % alignment)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "it is not aligned to %llu bytes",
                       (unsigned long long)alignment);
    GK_TRY(GK_IN(context, context->backend->reach(context, &address, bytes)));
    *start = address;
    return GKRT_OK;
}

gkrt_status gk_allocate_for(gkrt_instance *instance, uint32_t place, uint64_t bytes,
                            uint64_t alignment, struct gk_memory *memory)
{
    const gkrt_options *o = &instance->options;
    const struct gk_device_context *context = &instance->places[place].context;
    if (!uses_allocator(instance, place) || bytes == 0 || bytes > GKP_MAX_BYTES)
        return gk_pool_allocate(context, bytes, alignment, memory);
    void *start = o->allocate(o->user, context->device, bytes, alignment);
    *memory = (struct gk_memory){start, bytes, .start = start};
    if (!start)
        return GK_FAIL(GKRT_NO_MEMORY, "the caller's allocator has no %llu bytes",
                       (unsigned long long)bytes);
    return GK_EXPLAIN(accept_memory(context, &memory->start, bytes, alignment),
                      "the memory from the caller's allocator");
}

void gk_release_for(gkrt_instance *instance, uint32_t place, struct gk_memory *memory)
{
    const gkrt_options *o = &instance->options;
    if (!memory->allocation)
        return;
    const struct gk_device_context *context = &instance->places[place].context;
    if (!uses_allocator(instance, place))
        gk_pool_release(context, memory);
    else
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): memory came from a place */
        o->release(o->user, context->device, memory->allocation, memory->allocated);
    *memory = (struct gk_memory){0};
}

gkrt_status gk_count_extra_bytes(const gkrt_instance *instance, uint32_t place, uint64_t bytes)
{
    const gkrt_plan *plan = instance->plan;
    uint64_t total = atomic_fetch_add(&instance->places[place].extra_bytes, bytes) + bytes;
    for (size_t i = 0; i < plan->allowances.count; i++) {
        const struct gkp_allowance *a = &plan->allowances.at[i];
        if (a->target != instance->target - plan->targets.at || a->place != place ||
            total <= a->size)
            continue;
        instance->places[place].extra_bytes -= bytes;
        return GK_FAIL(GKRT_NO_MEMORY,
                       "workspaces and textures need %llu bytes, and the plan's limit on memory "
                       "leaves %llu",
                       (unsigned long long)total, (unsigned long long)a->size);
    }
    return GKRT_OK;
}

/* Adds a group's buffers at a place to the slab. Without `start` it only measures. */
static struct gk_slab lay_out_group(gkrt_instance *instance, uint32_t place, enum gk_group group,
                                    struct gk_slab slab, char *start)
{
    const struct gk_loaded_module *shared = instance->places[place].shared;
    for (uint32_t i = instance->target->buffers.first; i < gk_end(instance->target->buffers); i++) {
        const struct gkp_buffer *buffer = &instance->layout.buffers[i];
        if (buffer->place != place || gk_group_of(instance->plan, buffer) != group)
            continue;
        if (group == GK_CONSTANT_GROUP && gk_is_used_in_place(shared, buffer->tensor)) {
            instance->addresses[i] = (char *)shared->values[buffer->tensor];
            continue;
        }
        uint64_t offset = gk_add_to_slab(&slab, buffer);
        if (start)
            instance->addresses[i] = start + offset;
    }
    return slab;
}

static struct gk_slab lay_out_tensors(gkrt_instance *instance, uint32_t place, char *start)
{
    struct gk_slab state = lay_out_group(instance, place, GK_STATE_GROUP, GK_EMPTY_SLAB, start);
    return instance->options.flags & GKRT_INSTANCE_CALLER_BINDS
               ? state
               : lay_out_group(instance, place, GK_IO_GROUP, state, start);
}

static gkrt_status place_arena(gkrt_instance *instance, const struct gkp_arena *arena)
{
    struct gk_place *place = &instance->places[arena->place];
    void *given = instance->options.arena;
    if (!given || arena->place > 0 || arena->size == 0)
        return gk_allocate_for(instance, arena->place, arena->size, arena->alignment,
                               &place->arena);
    if (instance->options.arena_bytes < arena->size)
        return GK_FAIL(GKRT_BAD_ARGUMENT,
                       "the caller's arena: it has %zu bytes, and the plan needs %llu",
                       instance->options.arena_bytes, (unsigned long long)arena->size);
    place->arena.start = given;
    return GK_EXPLAIN(
        accept_memory(&place->context, &place->arena.start, arena->size, arena->alignment),
        "the caller's arena");
}

gkrt_status gk_place_buffers(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    const struct gkp_target *target = instance->target;
    GK_TRY(gk_lay_out(plan, target, instance->options.bounds, instance->options.bound_count,
                      &instance->heap, &instance->layout));
    GK_TRY_NEW(&instance->heap, instance->homes, plan->tensors.count);
    GK_TRY_NEW(&instance->heap, instance->addresses, plan->buffers.count);
    for (uint32_t i = gk_end(target->buffers); i-- > target->buffers.first;)
        if (plan->buffers.at[i].tensor != GKP_NONE)
            instance->homes[plan->buffers.at[i].tensor] = i;
    for (size_t i = 0; i < plan->tensors.count && !instance->supplied; i++)
        if (plan->tensors.at[i].storage == GKRT_STORAGE_SUPPLIED)
            GK_TRY_NEW(&instance->heap, instance->supplied, plan->tensors.count);
    for (uint32_t i = target->arenas.first; i < gk_end(target->arenas); i++) {
        uint32_t place = plan->arenas.at[i].place;
        struct gk_memory *tensors = &instance->places[place].tensors;
        GK_TRY(place_arena(instance, &instance->layout.arenas[i]));
        struct gk_slab own = lay_out_tensors(instance, place, NULL);
        GK_TRY(gk_allocate_for(instance, place, own.size, own.alignment, tensors));
        lay_out_tensors(instance, place, tensors->start);
    }
    return GKRT_OK;
}

gkrt_status gk_place_constants(gkrt_instance *instance, struct gk_loaded_module *r)
{
    if (!r->constants_loaded)
        GK_TRY(gk_find_constants(instance, r));
    struct gk_slab constants =
        lay_out_group(instance, r->place, GK_CONSTANT_GROUP, GK_EMPTY_SLAB, NULL);
    if (!r->constants.allocation)
        GK_TRY(gk_pool_allocate(&r->context, constants.size, constants.alignment, &r->constants));
    lay_out_group(instance, r->place, GK_CONSTANT_GROUP, GK_EMPTY_SLAB, r->constants.start);
    return GKRT_OK;
}

gkrt_status gk_initialise_buffers(gkrt_instance *instance)
{
    for (uint32_t i = 0; i < GKP_PLACE_COUNT; i++) {
        const struct gk_place *place = &instance->places[i];
        if (place->tensors.start && !place->tensors.is_zeros)
            GK_TRY(gk_clear_at(instance, i, place->tensors.start,
                               lay_out_tensors(instance, i, NULL).size));
        if (place->shared && !place->shared->constants_loaded)
            GK_TRY(gk_load_constants(instance, place->shared));
        /* A function's setup may have enqueued work on any of the instance's streams. */
        if (place->stream)
            GK_TRY(GK_IN(&place->context, gk_finish(place->context.backend, place->stream)));
    }
    for (uint32_t i = 0; i < instance->target->in_flight; i++)
        GK_TRY(gk_finish(instance->backend, instance->lanes[i]->stream->native));
    return gk_keep_initial_values(instance);
}

void gk_release_buffers(gkrt_instance *instance)
{
    for (uint32_t i = 0; instance->places && i < GKP_PLACE_COUNT; i++) {
        gk_release_for(instance, i, &instance->places[i].arena);
        gk_release_for(instance, i, &instance->places[i].tensors);
    }
    for (size_t i = 0; instance->supplied && i < instance->plan->tensors.count; i++)
        if (instance->supplied[i].start)
            gk_release_for(instance, gk_home_of(instance, i)->place, &instance->supplied[i]);
}
