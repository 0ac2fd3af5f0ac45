/* Opening a library, and finding what is in it. */
#include "runtime/library/library.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/plan/validate.h"

/* A CUDA library uses GPU 0 if the current device is the host. */
static gkrt_status resolve_for(const gkrt_library *library, int *device)
{
    const struct gk_backend *backend;
    bool on_host = library->backend == &gk_host_backend;
    if (*device == GKRT_DEVICE_CURRENT)
        *device = on_host ? GKRT_DEVICE_HOST : gk_selected_device() < 0 ? 0 : gk_selected_device();
    if (on_host != (*device == GKRT_DEVICE_HOST))
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the library is for %s", on_host ? "the host" : "GPUs");
    return gk_resolve_device(device, &backend);
}

gkrt_status gk_library_stream_on(gkrt_library *library, int device, struct gk_stream **stream)
{
    GK_TRY(resolve_for(library, &device));
    GK_LOCK(&library->lock);
    struct gk_stream **link = &library->streams;
    while (*link && (*link)->context.device != device)
        link = &(*link)->next;
    GK_TRY(*link ? GKRT_OK : gk_open_own_stream(device, NULL, 0, link));
    *stream = *link;
    return GKRT_OK;
}

static gkrt_status load(gkrt_library *library, const char *path, struct gk_image image)
{
    const struct gk_loader *loader = library->backend->loader;
    GK_TRY(gk_list_image(image, &library->functions, &library->globals));
    GK_TRY(loader->load(library, path, image));
    gk_finish_symbols(&library->functions);
    gk_finish_symbols(&library->globals);
    GK_TRY_NEW(&library->heap, library->kernels, library->functions.count);
    for (size_t i = 0; i < library->functions.count; i++) {
        library->kernels[i].library = library;
        library->kernels[i].symbol = &library->functions.items[i];
    }
    return GKRT_OK;
}

static gkrt_status initialise(gkrt_library *library, const char *path, struct gk_image image)
{
    struct gk_stream *stream;
    int device = GKRT_DEVICE_HOST;
    GK_TRY(gk_identify_image(&image));
    if (image.kind != GKP_SHARED_OBJECT)
        device = gk_selected_device() < 0 ? 0 : gk_selected_device();
    GK_TRY(gk_resolve_device(&device, &library->backend));
    GK_TRY(gk_library_stream_on(library, device, &stream));
    return GK_IN(&stream->context, load(library, path, image));
}

/* Takes over `bytes`, which have room for a NUL after them. */
static gkrt_status open_image(const char *path, unsigned char *bytes, size_t size,
                              gkrt_library **library)
{
    gkrt_library *made = calloc(1, sizeof *made);
    gkrt_status status = made ? GKRT_OK : GK_OUT_OF_MEMORY();
    bytes[size] = '\0';
    if (made) {
        atomic_init(&made->references, 1);
        made->generation = gk_generation();
        pthread_mutex_init(&made->lock, NULL);
        status = initialise(made, path, (struct gk_image){.bytes = bytes, .size = size});
    }
    free(bytes);
    if (status == GKRT_OK)
        *library = made;
    else
        GK_KEEPING_ERROR(gkrt_library_close(made));
    return status;
}

/* Avoids reading the whole of an endless or huge file that cannot be a library. */
static bool may_be_code(const unsigned char *bytes, size_t size)
{
    return size < 4 || bytes[0] == 0x7f || bytes[0] == 0x50 ||
           strchr("./ \t\r\n", bytes[0] ? bytes[0] : 1);
}

gkrt_status gkrt_library_open(const char *path, gkrt_library **library)
{
    unsigned char *bytes;
    size_t size;
    if (library)
        *library = NULL;
    GK_NEED(path && library);
    GK_TRY(GK_EXPLAIN(gk_read_file(path, may_be_code, &bytes, &size), "%s", path));
    return GK_EXPLAIN(open_image(path, bytes, size, library), "%s", path);
}

gkrt_status gkrt_library_open_memory(const void *data, size_t size, gkrt_library **library)
{
    if (library)
        *library = NULL;
    GK_NEED(data && library);
    unsigned char *bytes = size < GKP_MAX_BYTES ? malloc(size + 1) : NULL;
    return bytes ? open_image(NULL, memcpy(bytes, data, size), size, library) : GK_OUT_OF_MEMORY();
}

void gkrt_library_close(gkrt_library *library)
{
    /* In a forked child its streams have no threads, and its code is the parent's to unload. */
    if (!library || gk_is_inherited(library->generation) ||
        atomic_fetch_sub(&library->references, 1) > 1)
        return;
    if (library->streams)
        GK_CLEAN_UP_IN(&library->streams->context, library->backend->loader->unload(library));
    for (struct gk_stream *stream; (stream = library->streams); gk_close_own_stream(stream))
        library->streams = stream->next;
    gk_free_heap(&library->heap);
    gk_free_symbols(&library->functions);
    gk_free_symbols(&library->globals);
    pthread_mutex_destroy(&library->lock);
    free(library);
}

gkrt_status gkrt_library_describe(const gkrt_library *library, gkrt_library_info *info)
{
    GK_NEED_LIBRARY(library, true);
    GK_NEED_ROOM(info);
    *info = (gkrt_library_info){sizeof *info, library->backend->identity, library->functions.count,
                                library->globals.count, library->native};
    return GKRT_OK;
}

gkrt_status gkrt_library_kernel(gkrt_library *library, size_t index, gkrt_kernel **kernel)
{
    if (kernel)
        *kernel = NULL;
    GK_NEED_LIBRARY(library, kernel);
    GK_TRY(gk_check_index(index, library->functions.count, "kernel"));
    gkrt_kernel *found = &library->kernels[index];
    GK_LOCK(&library->lock);
    if (!found->native)
        GK_TRY(GK_IN(&library->streams->context, library->backend->loader->resolve(found)));
    atomic_fetch_add(&library->references, 1);
    *kernel = found;
    return GKRT_OK;
}

gkrt_status gkrt_library_find_kernel(gkrt_library *library, const char *name, gkrt_kernel **kernel)
{
    size_t index;
    if (kernel)
        *kernel = NULL;
    GK_NEED_LIBRARY(library, name && kernel);
    GK_TRY(gk_find_symbol(&library->functions, name, "kernel", &index));
    return gkrt_library_kernel(library, index, kernel);
}

gkrt_status gkrt_library_global(const gkrt_library *library, size_t index, const char **symbol)
{
    GK_NEED_LIBRARY(library, symbol);
    GK_TRY(gk_check_index(index, library->globals.count, "global"));
    *symbol = library->globals.items[index].symbol;
    return GKRT_OK;
}

gkrt_status gkrt_library_find_global(gkrt_library *library, const char *name, int device,
                                     void **memory, size_t *bytes)
{
    struct gk_stream *stream;
    size_t index, size = 0;
    GK_NEED_LIBRARY(library, name && memory);
    GK_TRY(gk_library_stream_on(library, device, &stream));
    struct gk_message earlier = gk_keep_error();
    gkrt_status listed = gk_find_symbol(&library->globals, name, "global", &index);
    /* The driver knows those of a fatbin whose compression hides them from the list. */
    if (listed != GKRT_OK && (listed != GKRT_NOT_FOUND || !library->backend->gpus))
        return listed;
    if (listed == GKRT_OK) {
        name = library->globals.items[index].symbol;
        size = library->globals.items[index].bytes;
    }
    GK_TRY(GK_IN(&stream->context,
                 library->backend->loader->find_global(library, name, memory, &size)));
    if (bytes)
        *bytes = size;
    gk_restore_error(&earlier);
    return GKRT_OK;
}
