#include "runtime/library/shared_object.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/float_mode.h"
#include "runtime/library/isolate.h"

/* dlopen identifies libraries by path, and one that cannot be unloaded outlives its descriptor. So
 * the descriptor stays open while the library is in use, and is renumbered if its path is taken. */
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
            return gk_system_failure(errno, "get a descriptor for a kernel library");
        close(*file);
        *file = moved;
    }
}

static uintptr_t dynamic_entry(const struct link_map *map, int tag)
{
    const Elf64_Dyn *entry = map->l_ld;
    while (entry->d_tag != tag && entry->d_tag != DT_NULL)
        entry++;
    return entry->d_un.d_val;
}

/* Not every loader relocates the address in the dynamic section. */
static const char *dynamic_strings(const struct link_map *map)
{
    uintptr_t address = dynamic_entry(map, DT_STRTAB);
    return (const char *)(address < map->l_addr ? address + map->l_addr : address);
}

/* What a kernel links against may have started threads, as OpenMP does, and must stay loaded. */
static void pin_dependencies(void *handle)
{
    const struct link_map *map;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0)
        return;
    for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        void *needed = entry->d_tag == DT_NEEDED ? dlopen(dynamic_strings(map) + entry->d_un.d_val,
                                                          RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)
                                                 : NULL;
        if (needed)
            dlclose(needed);
    }
}

bool gk_may_call_cuda(void *handle)
{
    static const char harmless[] = "@(lib[cm].so*|ld-linux*|lib@(mvec|pthread|gcc_s|gomp|omp).*|"
                                   "libstdc++.*|libc++*|lib*san.so*)";
    /* An object may also leave the driver's names to whatever the application has loaded. */
    static const char suspect[] = "@(dl*open|dl*sym|cu[A-Z]*|cuda[A-Z]*|MPI_*)";
    const struct link_map *map;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0)
        return true;
    const char *strings = dynamic_strings(map), *end = strings + dynamic_entry(map, DT_STRSZ);
    for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED &&
            fnmatch(harmless, strings + entry->d_un.d_val, FNM_EXTMATCH) != 0)
            return true;
    for (const char *name = strings; name < end; name += strlen(name) + 1)
        if (fnmatch(suspect, name, FNM_EXTMATCH) != FNM_NOMATCH)
            return true;
    return false;
}

/* Closes an object at any stage of its loading. */
static void discard(const struct gk_shared_object *object)
{
    GK_USE_DEFAULT_FLOAT_MODE();
    if (object->handle)
        dlclose(object->handle);
    if (object->file >= 0)
        close(object->file);
}

static gkrt_status create_file(struct gk_shared_object *object)
{
    object->file = memfd_create("gkrt", MFD_CLOEXEC);
    return object->file < 0 ? gk_system_failure(errno, "get a descriptor for a kernel library")
                            : GKRT_OK;
}

/* Leaves the handle NULL if the loader refuses it. Start-up code may change the floating-point
 * mode, as that of -ffast-math does. */
static gkrt_status open_file(struct gk_shared_object *object, int when)
{
    char path[32];
    GK_USE_DEFAULT_FLOAT_MODE();
    GK_TRY(find_unused_path(&object->file, path, sizeof path));
    object->handle = dlopen(path, when | RTLD_LOCAL);
    if (object->handle)
        pin_dependencies(object->handle);
    return GKRT_OK;
}

gkrt_status gk_load_shared_object(const char *origin, const unsigned char *bytes, size_t size,
                                  struct gk_shared_object *object)
{
    struct gk_image image = {GKP_SHARED_OBJECT, bytes, size};
    GK_SCOPED(discard) struct gk_shared_object stub = {NULL, -1}, copy = {NULL, -1};
    /* Dependencies are loaded first, so that they cannot bind to the library's functions. Those
     * that do need its symbols fail here and are loaded with it, unless only the stub's $ORIGIN
     * finds them. */
    GK_TRY(create_file(&stub));
    GK_TRY(gk_write_dependency_stub(stub.file, image, origin));
    GK_TRY(open_file(&stub, RTLD_NOW));
    if (!stub.handle && origin)
        GK_TRY(open_file(&stub, RTLD_LAZY));

    GK_TRY(create_file(&copy));
    GK_TRY(gk_write_at(copy.file, bytes, size, 0));
    GK_TRY(gk_isolate_symbols(copy.file, image, stub.handle));
    GK_TRY(open_file(&copy, RTLD_NOW));
    if (!copy.handle)
        return GK_FAIL(GKRT_LOAD_FAILED, "%s", dlerror());
    *object = copy;
    copy = (struct gk_shared_object){NULL, -1};
    return GKRT_OK;
}

void gk_close_shared_object(const struct gk_shared_object *object)
{
    if (object->handle)
        discard(object);
}
