/* Finding, choosing and describing devices. */
#include "runtime/device/backend.h"
#include "runtime/plan/format.h"

#ifdef GK_WITH_CUDA
static const struct gk_backend *const cuda = &gk_cuda_backend;
#else
static const struct gk_backend *const cuda = NULL;
#endif

static _Thread_local int selected = GKRT_DEVICE_CURRENT;

gkrt_status gk_probe_cuda(void)
{
    return cuda ? cuda->gpus->start()
                : GK_FAIL(GKRT_NO_DEVICE, "this libgkrt was built without CUDA");
}

static bool has_gpu(void)
{
    int count;
    GK_KEEPING_ERROR(gkrt_device_count(&count));
    return count > 0;
}

gkrt_status gkrt_version_describe(gkrt_version_info *info)
{
    GK_NEED_ROOM(info);
    *info = (gkrt_version_info){sizeof *info, PACKAGE_VERSION, GKP_VERSION,
                                cuda ? cuda->gpus->toolkit : 0,
                                cuda ? cuda->gpus->driver_version() : 0};
    return GKRT_OK;
}

gkrt_status gkrt_device_count(int *count)
{
    GK_NEED(count);
    *count = 0;
    gkrt_status status = gk_probe_cuda();
    GK_TRY(status == GK_OLD_DRIVER ? GKRT_NO_DEVICE : status);
    return cuda->gpus->count(count);
}

int gk_selected_device(void)
{
    return selected;
}

gkrt_status gk_resolve_device(int *device, const struct gk_backend **backend)
{
    if (*device == GKRT_DEVICE_CURRENT)
        *device = selected != GKRT_DEVICE_CURRENT ? selected : has_gpu() ? 0 : GKRT_DEVICE_HOST;
    *backend = &gk_host_backend;
    if (*device == GKRT_DEVICE_HOST)
        return GKRT_OK;
    if (*device < 0)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the device %d is out of range", *device);
    int count;
    GK_TRY(gkrt_device_count(&count));
    if (*device >= count)
        return GK_FAIL(GKRT_NO_DEVICE, "there is no GPU %d; the driver sees %d", *device, count);
    *backend = cuda;
    return GKRT_OK;
}

gkrt_status gkrt_device_select(int device)
{
    const struct gk_backend *backend;
    GK_TRY(gk_resolve_device(&device, &backend));
    selected = device;
    return GKRT_OK;
}

gkrt_status gkrt_device_current(int *device)
{
    const struct gk_backend *backend;
    GK_NEED(device);
    *device = GKRT_DEVICE_CURRENT;
    return gk_resolve_device(device, &backend);
}

gkrt_status gkrt_device_describe(int device, gkrt_device_info *info)
{
    const struct gk_backend *backend;
    GK_NEED_ROOM(info);
    GK_TRY(gk_resolve_device(&device, &backend));
    *info = (gkrt_device_info){.size = sizeof *info, .backend = backend->identity};
    return backend->describe(device, info);
}

gkrt_status gkrt_device_get_attribute(int device, int attribute, int *value)
{
    const struct gk_backend *backend;
    GK_NEED(value);
    GK_TRY(gk_resolve_device(&device, &backend));
    if (!backend->gpus)
        return GK_FAIL(GKRT_UNSUPPORTED, "the host has no CUDA attributes");
    return backend->gpus->attribute(device, attribute, value);
}

/* `*gpus` is NULL unless they are two different GPUs. */
static gkrt_status resolve_pair(int *device, int *peer, const struct gk_gpus **gpus)
{
    const struct gk_backend *own, *other;
    GK_TRY(gk_resolve_device(device, &own));
    GK_TRY(gk_resolve_device(peer, &other));
    *gpus = own == other && *device != *peer ? own->gpus : NULL;
    return GKRT_OK;
}

gkrt_status gkrt_device_can_access(int device, int peer, int *possible)
{
    const struct gk_gpus *gpus;
    GK_NEED(possible);
    GK_TRY(resolve_pair(&device, &peer, &gpus));
    *possible = device == peer;
    return gpus ? gpus->can_access(device, peer, possible) : GKRT_OK;
}

gkrt_status gkrt_device_set_access(int device, int peer, int enabled)
{
    const struct gk_gpus *gpus;
    int possible;
    GK_TRY(resolve_pair(&device, &peer, &gpus));
    GK_TRY(gkrt_device_can_access(device, peer, &possible));
    if (enabled && !possible)
        return GK_FAIL(GKRT_UNSUPPORTED, "device %d cannot reach the memory of device %d", device,
                       peer);
    return gpus && possible ? gpus->set_access(device, peer, enabled) : GKRT_OK;
}

gkrt_status gk_open_context(int device, void *native_context, struct gk_device_context *context)
{
    struct gk_device_context opened = {.device = native_context ? 0 : device,
                                       .native = native_context};
    *context = (struct gk_device_context){0};
    GK_TRY(gk_resolve_device(&opened.device, &opened.backend));
    GK_TRY(opened.backend->open ? opened.backend->open(&opened) : GKRT_OK);
    *context = opened;
    return GKRT_OK;
}

void gk_close_context(struct gk_device_context *context)
{
    if (context->backend && context->backend->close)
        context->backend->close(context);
    *context = (struct gk_device_context){0};
}
