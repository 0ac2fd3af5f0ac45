/* Loads the shared objects in a plan from memory, and finds the kernels in them. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/host/host.h"

static gkrt_status system_failure(const char *what)
{
    char text[128];
    return GK_FAIL(GKRT_SYSTEM_ERROR, "cannot %s: %s", what, strerror_r(errno, text, sizeof text));
}

static gkrt_status write_all(int file, const unsigned char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = write(file, bytes, size);
        if (written < 0 && errno != EINTR)
            return system_failure("copy a kernel library");
        bytes += written > 0 ? written : 0;
        size -= written > 0 ? (size_t)written : 0;
    }
    return GKRT_OK;
}

/* dlopen knows libraries by path, and one that cannot be unloaded outlives its descriptor. So
 * the descriptor stays open while the library is in use, and moves on if its path is taken. */
static gkrt_status find_unused_path(int *file, char *path, size_t size)
{
    for (;;) {
        snprintf(path, size, "/proc/self/fd/%d", *file);
        void *stale = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
        if (!stale)
            return GKRT_OK;
        dlclose(stale);
        int moved = fcntl(*file, F_DUPFD_CLOEXEC, *file + 1);
        if (moved < 0)
            return system_failure("get a descriptor for a kernel library");
        close(*file);
        *file = moved;
    }
}

/* What a kernel links against may have started threads, as OpenMP does, and must stay loaded. */
static void pin_dependencies(void *handle)
{
    const struct link_map *map;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0)
        return;
    uintptr_t strings = 0;
    for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB)
            strings = entry->d_un.d_ptr + (entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0);
    for (const Elf64_Dyn *entry = map->l_ld; strings && entry->d_tag != DT_NULL; entry++) {
        void *needed = entry->d_tag == DT_NEEDED
                           ? dlopen((const char *)(strings + entry->d_un.d_val),
                                    RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)
                           : NULL;
        if (needed)
            dlclose(needed);
    }
}

static gkrt_status load_image(const gkrt_plan *plan, uint32_t index,
                              struct gk_host_library *library)
{
    const struct gkp_image *image = &plan->images.at[index];
    library->file = memfd_create("gkrt", MFD_CLOEXEC);
    if (library->file < 0)
        return system_failure("get a descriptor for a kernel library");
    char path[32];
    GK_TRY(write_all(library->file, plan->data.at + image->data, image->size));
    GK_TRY(find_unused_path(&library->file, path, sizeof path));
    library->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library->handle)
        return GK_FAIL(GKRT_LOAD_FAILED, "the host code of library '%s' does not load: %s",
                       gk_string(plan, image->library), dlerror());
    pin_dependencies(library->handle);
    return GKRT_OK;
}

/* `function` is the address of a function pointer. */
static gkrt_status resolve(const struct gk_residence *residence, uint32_t image, uint32_t symbol,
                           void *function)
{
    const gkrt_plan *plan = residence->plan;
    struct gk_host_library *library = &((struct gk_host_code *)residence->code)->libraries[image];
    if (!library->handle)
        GK_TRY(load_image(plan, image, library));
    void *address = dlsym(library->handle, gk_string(plan, symbol));
    if (!address)
        return GK_FAIL(GKRT_LOAD_FAILED, "library '%s' has no function '%s'",
                       gk_string(plan, plan->images.at[image].library), gk_string(plan, symbol));
    memcpy(function, &address, sizeof address);
    return GKRT_OK;
}

static gkrt_status load_kernel(const struct gk_residence *residence, uint32_t index)
{
    const gkrt_plan *plan = residence->plan;
    const struct gkp_kernel *kernel = &plan->kernels.at[index];
    struct gk_host_kernel *loaded = &((struct gk_host_code *)residence->code)->kernels[index];
    for (uint32_t i = kernel->bindings.first; i < gk_end(kernel->bindings); i++) {
        const struct gkp_binding *binding = &plan->bindings.at[i];
        if (plan->images.at[binding->image].kind == GKP_SHARED_OBJECT) {
            GK_TRY(resolve(residence, binding->image, binding->symbol, &loaded->function));
            return resolve(residence, binding->caller_image, binding->caller, &loaded->caller);
        }
    }
    return GK_FAIL(GKRT_UNSUPPORTED, "the plan has no host code for '%s'",
                   gk_string(plan, kernel->name));
}

gkrt_status gk_host_load(struct gk_residence *residence)
{
    const gkrt_plan *plan = residence->plan;
    struct gk_host_code *code = residence->code = calloc(1, sizeof *code);
    if (!code)
        return GK_OUT_OF_MEMORY();
    code->libraries = calloc(plan->images.count + 1, sizeof *code->libraries);
    for (size_t i = 0; code->libraries && i < plan->images.count; i++)
        code->libraries[i].file = -1;
    code->kernels = calloc(plan->kernels.count + 1, sizeof *code->kernels);
    if (!code->libraries || !code->kernels)
        return GK_OUT_OF_MEMORY();
    snprintf(residence->device_name, sizeof residence->device_name, "host");
    for (uint32_t i = 0; i < plan->kernels.count; i++)
        GK_TRY(load_kernel(residence, i));
    return GKRT_OK;
}

void gk_host_unload(struct gk_residence *residence)
{
    struct gk_host_code *code = residence->code;
    if (!code)
        return;
    for (size_t i = 0; code->libraries && i < residence->plan->images.count; i++) {
        if (code->libraries[i].handle)
            dlclose(code->libraries[i].handle);
        if (code->libraries[i].file >= 0)
            close(code->libraries[i].file);
    }
    free(code->libraries);
    free(code->kernels);
    free(code);
}
