/* Binds the caller's memory to tensors. The verifier assumes that the arena and the tensors that
 * runs write overlap nothing else, so each binding is checked for that. */

#include "runtime/instance/instance.h"

gkrt_status gk_find_tensor_index(const gkrt_instance *instance, const char *name, size_t *index)
{
    const struct gkp_tensor *tensor = gk_find_tensor(instance->plan, name);
    *index = tensor ? (size_t)(tensor - instance->plan->tensors.at) : 0;
    return tensor ? GKRT_OK : GKRT_NOT_FOUND;
}

gkrt_status gk_tensor_address(const gkrt_instance *instance, size_t index, void **address)
{
    const struct gkp_tensor *tensor = &instance->plan->tensors.at[index];
    const char *name = gk_string(instance->plan, tensor->name);
    if (tensor->kind == GKRT_KIND_SCALAR)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "'%s' is a scalar, which has no address", name);
    *address = instance->settings.tensors[index].address;
    if (!*address && tensor->size > 0)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "'%s' %s", name,
                       tensor->storage == GKRT_STORAGE_SUPPLIED
                           ? "is a constant that has not been supplied; write or bind it"
                           : "is not bound to any memory");
    return GKRT_OK;
}

gkrt_status gkrt_address(const gkrt_instance *instance, const char *name, void **memory)
{
    size_t index;
    GK_NEED_INSTANCE(instance, name && memory);
    GK_TRY(gk_find_tensor_index(instance, name, &index));
    return gk_tensor_address(instance, index, memory);
}

struct binding {
    size_t index;
    union gk_slot slot;
    uint64_t room;
};

/* Called in the first place's context. Decides whether the memory is used directly or staged. */
static gkrt_status reach_memory(gkrt_instance *instance, struct binding *binding)
{
    const struct gkp_tensor *tensor = &instance->plan->tensors.at[binding->index];
    uint32_t place = gk_home_of(instance, binding->index)->place;
    const struct gk_device_context *context =
        &instance->places[place < GKP_ON_HOST ? place : 0].context;
    void *memory = binding->slot.address;
    gkrt_memory_kind kind = place == GKP_ON_HOST || gk_hold_pinned(instance, memory, binding->room)
                                ? instance->backend->kind_of(memory)
                                : GKRT_MEMORY_PAGEABLE;
    if (place >= GKP_ON_HOST && kind >= GKRT_MEMORY_DEVICE)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "its home is on the host, and that is a GPU's memory");
    if (kind != GKRT_MEMORY_PAGEABLE || (place != GKP_ON_HOST && tensor->kind == GKRT_KIND_CONST))
        return GK_IN(context, context->backend->reach(
                                  context, place < GKP_ON_HOST ? &binding->slot.address : &memory,
                                  binding->room));
    GK_TRY(gk_host_backend.reach(NULL, &memory, binding->room));
    binding->slot.is_staged = instance->backend->queues && place != GKP_ON_HOST;
    return binding->slot.is_staged ? gk_prepare_staging(instance, binding->index) : GKRT_OK;
}

static gkrt_status check_memory(gkrt_instance *instance, struct binding *binding, size_t bytes)
{
    const struct gkp_tensor *tensor = &instance->plan->tensors.at[binding->index];
    /* The sizes may yet change, so each run checks a tensor that varies. */
    if (gk_varies(instance->plan, instance->homes[binding->index]))
        binding->room = bytes < binding->room ? bytes : binding->room;
    else if (bytes < tensor->size)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "it needs %llu bytes, and the memory has %zu",
                       (unsigned long long)tensor->size, bytes);
    if ((uintptr_t)binding->slot.address % tensor->alignment)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the memory is not aligned to %llu bytes",
                       (unsigned long long)tensor->alignment);
    return binding->room == 0 ? GKRT_OK
                              : GK_IN(&instance->module->context, reach_memory(instance, binding));
}

static gkrt_status check_binding(gkrt_instance *instance, const char *name, void *memory,
                                 size_t bytes, struct binding *binding)
{
    if (!name)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "a name to bind is a null pointer");
    GK_TRY(gk_find_tensor_index(instance, name, &binding->index));
    const struct gkp_tensor *tensor = &instance->plan->tensors.at[binding->index];
    if (tensor->kind >= GKRT_KIND_CONST && tensor->storage != GKRT_STORAGE_SUPPLIED)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "'%s' is a %s and cannot be bound", name,
                       tensor->kind == GKRT_KIND_CONST ? "constant" : "scalar");
    if (tensor->storage == GKRT_STORAGE_GLOBAL)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "'%s' is a library's variable and cannot be bound", name);
    binding->slot =
        (union gk_slot){.address = instance->addresses[instance->homes[binding->index]]};
    binding->room = gk_home_of(instance, binding->index)->size;
    if (memory && tensor->size > 0) {
        binding->slot.address = memory;
        GK_TRY(GK_EXPLAIN(check_memory(instance, binding, bytes), "cannot bind '%s'", name));
    }
    binding->slot.size = binding->room & INT64_MAX;
    return GKRT_OK;
}

bool gk_overlap(const void *a, uint64_t a_size, const void *b, uint64_t b_size)
{
    return a && b && a_size && b_size && (uintptr_t)a < (uintptr_t)b + b_size &&
           (uintptr_t)b < (uintptr_t)a + a_size;
}

static gkrt_status check_overlaps(const gkrt_instance *instance, size_t index)
{
    const gkrt_plan *plan = instance->plan;
    const struct gkp_tensor *tensor = &plan->tensors.at[index];
    const union gk_slot *bound = instance->settings.tensors;
    const char *name = gk_string(plan, tensor->name);
    for (uint32_t i = instance->target->arenas.first; i < gk_end(instance->target->arenas); i++)
        if (gk_overlap(bound[index].address, instance->rooms[index],
                       instance->places[plan->arenas.at[i].place].arena.start,
                       instance->layout.arenas[i].size))
            return GK_FAIL(GKRT_BAD_ARGUMENT, "cannot bind '%s': it would overlap the arena", name);
    for (size_t i = 0; i < plan->tensors.count; i++) {
        const struct gkp_tensor *other = &plan->tensors.at[i];
        if (i != index && other->kind != GKRT_KIND_SCALAR &&
            (gk_runs_may_write(tensor) || gk_runs_may_write(other)) &&
            gk_overlap(bound[index].address, instance->rooms[index], bound[i].address,
                       instance->rooms[i]))
            return GK_FAIL(GKRT_BAD_ARGUMENT,
                           "cannot bind '%s': it would overlap '%s', and runs write one of them",
                           name, gk_string(plan, other->name));
    }
    return GKRT_OK;
}

/* Swaps the binding with the instance's, so a second call undoes the first. */
static void exchange(gkrt_instance *instance, struct binding *binding)
{
    union gk_slot before = instance->settings.tensors[binding->index];
    instance->settings.tensors[binding->index] = binding->slot;
    binding->slot = before;
    uint64_t room = instance->rooms[binding->index];
    instance->rooms[binding->index] = binding->room;
    binding->room = room;
}

static gkrt_status commit(gkrt_instance *instance, struct binding *bindings, size_t count)
{
    gkrt_status status = GKRT_OK;
    for (size_t i = 0; i < count; i++)
        exchange(instance, &bindings[i]);
    for (size_t i = 0; status == GKRT_OK && i < count; i++)
        status = check_overlaps(instance, bindings[i].index);
    while (status != GKRT_OK && count > 0)
        exchange(instance, &bindings[--count]);
    instance->settings.epoch += status == GKRT_OK;
    return status;
}

gkrt_status gkrt_bind(gkrt_instance *instance, const char *name, void *memory, size_t bytes)
{
    struct binding binding;
    GK_NEED_INSTANCE(instance, name);
    GK_TRY(check_binding(instance, name, memory, bytes, &binding));
    return commit(instance, &binding, 1);
}

gkrt_status gkrt_bind_many(gkrt_instance *instance, size_t count, const char *const *names,
                           void *const *memory, const size_t *bytes)
{
    enum { FEW = 32 };
    GK_NEED_INSTANCE(instance, count == 0 || (names && memory && bytes));
    GK_LOCAL_HEAP(heap);
    struct binding few[FEW], *bindings = few;
    if (count > FEW)
        GK_TRY_NEW(&heap, bindings, count);
    for (size_t i = 0; i < count; i++) {
        GK_TRY(check_binding(instance, names[i], memory[i], bytes[i], &bindings[i]));
        for (size_t k = 0; k < i; k++)
            if (bindings[k].index == bindings[i].index)
                return GK_FAIL(GKRT_BAD_ARGUMENT, "'%s' is bound twice", names[i]);
    }
    return commit(instance, bindings, count);
}
