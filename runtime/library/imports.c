#include "runtime/library/imports.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <string.h>

static bool matches_any(const char *name, const char *patterns)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): an empty pattern ends the list */
    for (; *patterns; patterns += strlen(patterns) + 1)
        if (fnmatch(patterns, name, 0) == 0)
            return true;
    return false;
}

static uintptr_t find_entry(const struct link_map *map, int tag)
{
    const ElfW(Dyn) *entry = map->l_ld;
    while (entry->d_tag != tag && entry->d_tag != DT_NULL)
        entry++;
    return entry->d_un.d_val;
}

bool gk_may_call_cuda(void *handle)
{
    static const char harmless[] = "lib[cm].so*\0ld-linux*\0libmvec.*\0libpthread.*\0libgcc_s.*\0"
                                   "libstdc++.*\0libc++*\0libgomp.*\0libomp.*\0lib*san.so*\0";
    /* An object may also leave the driver's names to whatever the application has loaded. */
    static const char telling[] = "dl*open\0dl*sym\0cu[A-Z]*\0cuda[A-Z]*\0MPI_*\0";
    const struct link_map *map;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0)
        return true;
    /* Not every loader relocates this section. */
    uintptr_t address = find_entry(map, DT_STRTAB), size = find_entry(map, DT_STRSZ);
    const char *strings = (const char *)(address < map->l_addr ? address + map->l_addr : address);
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && !matches_any(strings + entry->d_un.d_val, harmless))
            return true;
    for (const char *name = strings; name < strings + size; name += strlen(name) + 1)
        if (matches_any(name, telling))
            return true;
    return false;
}
