/* Kernel libraries on the host: shared objects, whose kernels are their functions. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/host/host.h"

static gkrt_status load(gkrt_library *library, const char *path, struct gk_image image)
{
    char *real = path && memmem(image.bytes, image.size, "ORIGIN", 6) ? realpath(path, NULL) : NULL;
    if (real)
        *strrchr(real, '/') = '\0';
    gkrt_status status = gk_load_shared_object(real, image.bytes, image.size, &library->object);
    free(real);
    library->native = library->object.handle;
    return status;
}

static void unload(gkrt_library *library)
{
    gk_close_shared_object(&library->object);
}

static gkrt_status find_global(const gkrt_library *library, const char *symbol, void **memory,
                               size_t *bytes)
{
    (void)bytes;
    *memory = dlsym(library->native, symbol);
    return *memory ? GKRT_OK : GK_FAIL(GKRT_NOT_FOUND, "the library does not export '%s'", symbol);
}

static gkrt_status resolve(gkrt_kernel *kernel)
{
    return find_global(kernel->library, kernel->symbol->symbol, &kernel->native, NULL);
}

static gkrt_status find_function(const gkrt_kernel *kernel, void **function)
{
    *function = kernel->native;
    return GKRT_OK;
}

static gkrt_status get(const gkrt_kernel *kernel, int device, gkrt_kernel_attribute attribute,
                       int *value)
{
    (void)kernel;
    (void)device;
    *value = attribute == GKRT_KERNEL_MAX_THREADS ? 1 : attribute == GKRT_KERNEL_CARVEOUT ? -1 : 0;
    return GKRT_OK;
}

static gkrt_status launch(const struct gk_call *call)
{
    return gk_call_function(call->kernel->native, call->kernel->signature, call->arguments);
}

static gkrt_status time_launches(const struct gk_call *call, struct gk_stopwatch *watch)
{
    for (size_t lap = 0; lap < watch->laps; lap++) {
        GK_TRY(watch->rewind(watch->context));
        double start = gk_now();
        GK_TRY(launch(call));
        gk_note_time(watch, 0, lap, gk_now() - start);
    }
    return GKRT_OK;
}

const struct gk_loader gk_host_loader = {
    .load = load,
    .unload = unload,
    .resolve = resolve,
    .find_global = find_global,
    .find_function = find_function,
    .get = get,
    .launch = launch,
    .time = time_launches,
};
