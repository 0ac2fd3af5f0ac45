/* Plain allocations and copies. */
#include "runtime/device/queue.h"
#include "runtime/plan/plan.h"

struct allocation {
    struct gk_object object;
    struct gk_device_context context;
    struct gk_memory memory;
};

gkrt_status gk_allocate(const struct gk_backend *backend, uint64_t bytes, uint64_t alignment,
                        struct gk_memory *memory)
{
    *memory = (struct gk_memory){0};
    if (bytes == 0)
        return GKRT_OK;
    if (bytes > GKP_MAX_BYTES)
        return GK_FAIL(GKRT_NO_MEMORY, "%llu bytes are more than any memory",
                       (unsigned long long)bytes);
    size_t padded = bytes + (alignment > backend->alignment ? alignment : 0);
    void *allocation;
    GK_TRY(backend->allocate(padded, &allocation));
    size_t skipped = gk_align_up((uintptr_t)allocation, alignment) - (uintptr_t)allocation;
    *memory = (struct gk_memory){allocation, padded, (char *)allocation + skipped,
                                 backend->allocates_zeros};
    return GKRT_OK;
}

void gk_release(const struct gk_backend *backend, struct gk_memory *memory)
{
    if (memory->allocation)
        backend->release(memory->allocation, memory->allocated);
    *memory = (struct gk_memory){0};
}

gkrt_status gk_finish(const struct gk_backend *backend, void *stream)
{
    return backend->queues ? backend->queues->finish_stream(stream, true) : GKRT_OK;
}

gkrt_status gk_finish_after(gkrt_status status, const struct gk_backend *backend, void *stream)
{
    if (status == GKRT_OK)
        return gk_finish(backend, stream);
    GK_KEEPING_ERROR(gk_finish(backend, stream));
    return status;
}

static void destroy_allocation(void *object)
{
    struct allocation *made = object;
    if (gk_is_inherited(made->object.generation) && made->context.backend->queues)
        return;
    if (made->memory.allocation)
        GK_CLEAN_UP_IN(&made->context, gk_release(made->context.backend, &made->memory));
    gk_close_context(&made->context);
}

gkrt_status gkrt_memory_allocate(int device, size_t bytes, void **memory)
{
    GK_NEED(memory);
    *memory = NULL;
    GK_HELD struct allocation *made = gk_new_object(GK_MEMORY, sizeof *made, destroy_allocation);
    if (!made)
        return GK_OUT_OF_MEMORY();
    GK_TRY(gk_open_context(device, NULL, &made->context));
    GK_TRY(GK_IN(&made->context, gk_allocate(made->context.backend, bytes, 1, &made->memory)));
    GK_TRY(bytes > 0 ? gk_publish(made) : GKRT_OK);
    *memory = made->memory.start;
    return GKRT_OK;
}

gkrt_status gkrt_memory_free(void *memory)
{
    size_t cursor = 0;
    if (!memory)
        return GKRT_OK;
    for (GK_HELD struct allocation *made = NULL; (made = gk_next_object(GK_MEMORY, &cursor));
         gk_drop(made))
        if (made->memory.start == memory && gk_withdraw(made) == GKRT_OK)
            return GKRT_OK;
    return GK_FAIL(GKRT_BAD_ARGUMENT, "%p is not from gkrt_memory_allocate, or was freed", memory);
}

static gkrt_status copy_alone(const struct gk_backend *backend, void *to, const void *from,
                              size_t bytes)
{
    void *stream = backend->queues ? backend->queues->default_stream : NULL;
    if (stream)
        GK_TRY(gk_refuse_default_capture(backend->queues));
    return gk_finish_after(backend->copy(to, from, bytes, stream), backend, stream);
}

gkrt_status gkrt_memory_copy(int device, void *to, const void *from, size_t bytes)
{
    GK_SCOPED(gk_close_context) struct gk_device_context context = {0};
    GK_NEED((to && from) || bytes == 0);
    GK_TRY(gk_open_context(device, NULL, &context));
    return bytes ? GK_IN(&context, copy_alone(context.backend, to, from, bytes)) : GKRT_OK;
}
