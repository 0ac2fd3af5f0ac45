/* What can be asked of a kernel, and set on it. */

#include "runtime/library/library.h"
#include "runtime/plan/plan.h"

void gkrt_kernel_close(gkrt_kernel *kernel)
{
    if (kernel)
        gkrt_library_close(kernel->library);
}

gkrt_status gkrt_kernel_describe(const gkrt_kernel *kernel, gkrt_kernel_info *info)
{
    GK_NEED_KERNEL(kernel, true);
    GK_NEED_ROOM(info);
    const struct gk_signature *signature = kernel->signature;
    const struct gk_symbol *symbol = kernel->symbol;
    *info =
        (gkrt_kernel_info){.size = sizeof *info,
                           .symbol = symbol->symbol,
                           .name = symbol->name ? symbol->name : symbol->symbol,
                           .library = kernel->library,
                           .native = kernel->native,
                           .parameter_count = signature ? signature->count : GKRT_COUNT_UNKNOWN};
    return GKRT_OK;
}

static uint32_t size_of(gkrt_type type)
{
    return type == GKRT_POINTER ? sizeof(void *) : gk_types[type].size;
}

static gkrt_status compare_signature(const gkrt_kernel *kernel, const gkrt_type *types,
                                     size_t count)
{
    const struct gk_signature *known = kernel->signature;
    bool on_host = !kernel->library->backend->gpus;
    if (count != known->count)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "'%s' has %zu parameters, not %zu",
                       kernel->symbol->symbol, known->count, count);
    for (size_t i = 0; i < count; i++)
        if (size_of(types[i]) != known->parameters[i].size ||
            (on_host && types[i] != known->parameters[i].type))
            return GK_FAIL(GKRT_BAD_ARGUMENT, "parameter %zu of '%s' %s", i, kernel->symbol->symbol,
                           on_host ? "was declared with another type" : "has another size");
    return GKRT_OK;
}

/* The offsets are those of a C struct. */
static gkrt_status set_signature(gkrt_kernel *kernel, const gkrt_type *types, size_t count)
{
    if (count > GK_MAX_HOST_PARAMETERS)
        return GK_FAIL(GKRT_UNSUPPORTED, "a single launch on the host takes at most %d parameters",
                       GK_MAX_HOST_PARAMETERS);
    struct gk_signature *made = gk_heap_allocate(&kernel->library->heap, 1,
                                                 sizeof *made + count * sizeof *made->parameters);
    if (!made)
        return GK_OUT_OF_MEMORY();
    made->count = count;
    for (uint32_t i = 0, offset = 0; i < count; offset += size_of(types[i++])) {
        bool is_complex = types[i] == GKRT_C64 || types[i] == GKRT_C128;
        offset = (uint32_t)gk_align_up(offset, size_of(types[i]) >> is_complex);
        made->parameters[i] = (struct gk_parameter){offset, size_of(types[i]), types[i]};
    }
    kernel->signature = made;
    return GKRT_OK;
}

gkrt_status gkrt_kernel_declare(gkrt_kernel *kernel, const gkrt_type *types, size_t count)
{
    GK_NEED_KERNEL(kernel, (types || count == 0));
    for (size_t i = 0; i < count; i++)
        if ((unsigned)types[i] >= GK_TYPE_COUNT && types[i] != GKRT_POINTER)
            return GK_FAIL(GKRT_BAD_ARGUMENT, "the type of parameter %zu is out of range", i);
    GK_LOCK(&kernel->library->lock);
    if (kernel->signature)
        return compare_signature(kernel, types, count);
    return kernel->library->backend->gpus ? GKRT_OK : set_signature(kernel, types, count);
}

gkrt_status gkrt_kernel_parameter(const gkrt_kernel *kernel, size_t index, size_t *offset,
                                  size_t *bytes)
{
    GK_NEED_KERNEL(kernel, offset && bytes);
    const struct gk_signature *signature = kernel->signature;
    if (!signature && kernel->library->backend->gpus)
        return GK_FAIL(GKRT_UNSUPPORTED, "a kernel's parameters need a driver of CUDA 12.4");
    if (!signature)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the parameters of '%s' have not been declared",
                       kernel->symbol->symbol);
    GK_TRY(gk_check_index(index, signature->count, "parameter"));
    *offset = signature->parameters[index].offset;
    *bytes = signature->parameters[index].size;
    return GKRT_OK;
}

static bool is_writable(gkrt_kernel_attribute attribute)
{
    return attribute >= GKRT_KERNEL_MAX_SHARED_BYTES && attribute <= GKRT_KERNEL_CACHE;
}

static gkrt_status check_attribute(gkrt_kernel_attribute attribute)
{
    if ((unsigned)attribute > GKRT_KERNEL_REQUIRED_CLUSTER_Z && !is_writable(attribute))
        return GK_FAIL(GKRT_BAD_ARGUMENT, "there is no attribute %d", (int)attribute);
    return GKRT_OK;
}

/* The library's lock is held. */
static struct gk_stored_attribute *find_stored(const gkrt_kernel *kernel, int device,
                                               gkrt_kernel_attribute attribute)
{
    struct gk_stored_attribute *r = kernel->stored;
    while (r && (r->device != device || r->attribute != attribute))
        r = r->next;
    return r;
}

gkrt_status gkrt_kernel_get_attribute(gkrt_kernel *kernel, int device,
                                      gkrt_kernel_attribute attribute, int *value)
{
    struct gk_stream *stream;
    GK_NEED_KERNEL(kernel, value);
    GK_TRY(check_attribute(attribute));
    GK_TRY(gk_library_stream_on(kernel->library, device, &stream));
    const struct gk_device_context *context = &stream->context;
    pthread_mutex_lock(&kernel->library->lock);
    const struct gk_stored_attribute *r = find_stored(kernel, context->device, attribute);
    *value = r ? r->value : 0;
    pthread_mutex_unlock(&kernel->library->lock);
    if (r || attribute == GKRT_KERNEL_CACHE)
        return GKRT_OK;
    return GK_IN(context, context->backend->loader->get(kernel, context->device, attribute, value));
}

gkrt_status gkrt_kernel_set_attribute(gkrt_kernel *kernel, int device,
                                      gkrt_kernel_attribute attribute, int value)
{
    static const int ranges[][2] = {{0, INT32_MAX}, {-1, 100}, {0, 1}, {0, GKRT_CACHE_EQUAL}};
    struct gk_stream *stream;
    GK_NEED_KERNEL(kernel, true);
    GK_TRY(check_attribute(attribute));
    if (!is_writable(attribute))
        return GK_FAIL(GKRT_BAD_ARGUMENT, "attribute %d cannot be set", (int)attribute);
    const int *range = ranges[attribute - GKRT_KERNEL_MAX_SHARED_BYTES];
    if (value < range[0] || value > range[1])
        return GK_FAIL(GKRT_BAD_ARGUMENT, "attribute %d takes %d to %d, not %d", (int)attribute,
                       range[0], range[1], value);
    GK_TRY(gk_library_stream_on(kernel->library, device, &stream));
    const struct gk_device_context *context = &stream->context;
    const struct gk_loader *loader = context->backend->loader;
    GK_LOCK(&kernel->library->lock);
    if (loader->set)
        GK_TRY(GK_IN(context, loader->set(kernel, context->device, attribute, value)));
    if (loader->set && attribute != GKRT_KERNEL_CACHE)
        return GKRT_OK;
    struct gk_stored_attribute *r = find_stored(kernel, context->device, attribute);
    if (!r) {
        GK_TRY_NEW(&kernel->library->heap, r, 1);
        *r = (struct gk_stored_attribute){kernel->stored, context->device, attribute, 0};
        kernel->stored = r;
    }
    r->value = value;
    return GKRT_OK;
}

gkrt_status gkrt_kernel_function(gkrt_kernel *kernel, void *context, void **function)
{
    struct gk_stream *stream;
    GK_NEED_KERNEL(kernel, function);
    const struct gk_backend *backend = kernel->library->backend;
    if (!backend->gpus && context)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "a host kernel has no contexts");
    struct gk_device_context chosen = {.backend = backend, .native = context};
    if (!context && backend->gpus)
        chosen.native = backend->gpus->current_context();
    if (!chosen.native) {
        GK_TRY(gk_library_stream_on(kernel->library, GKRT_DEVICE_CURRENT, &stream));
        chosen = stream->context;
    }
    return GK_IN(&chosen, backend->loader->find_function(kernel, function));
}
