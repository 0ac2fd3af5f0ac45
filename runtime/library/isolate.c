/* The dynamic loader looks for each symbol in the application first, and gives all libraries one
 * copy of a C++ inline variable. So a library is loaded from a copy whose symbol table says where
 * each symbol is: in the library itself, or else in what it was linked against.
 *
 * RTLD_DEEPBIND would not separate inline variables. It would also hide the application's malloc
 * and its copies of the C library's variables, and the sanitizers refuse it. */
#include "runtime/library/isolate.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/plan/elf.h"
#include "runtime/system.h"

gkrt_status gk_write_at(int file, const void *bytes, size_t size, size_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(file, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return gk_system_failure(errno, "copy a kernel library");
        done += written > 0 ? (size_t)written : 0;
    }
    return GKRT_OK;
}

/* Writes the text and its NUL at `*end`, and moves that on. */
static gkrt_status append_expanded(int file, const char *text, const char *origin, size_t *end)
{
    for (bool more = true; more;) {
        size_t variable = !origin                              ? 0
                          : strncmp(text, "$ORIGIN", 7) == 0   ? 7
                          : strncmp(text, "${ORIGIN}", 9) == 0 ? 9
                                                               : 0;
        more = *text;
        size_t length = variable ? strlen(origin) : more ? 1 + strcspn(text + 1, "$") : 1;
        GK_TRY(gk_write_at(file, variable ? origin : text, length, *end));
        *end += length;
        text += variable ? variable : length;
    }
    return GKRT_OK;
}

/* The start of a stub. More entries of the dynamic section follow it, and then the strings. */
struct stub {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Sym no_symbol;
    Elf64_Dyn tables[2];
};

gkrt_status gk_write_dependency_stub(int file, struct gk_image image, const char *origin)
{
    Elf64_Shdr dynamic = gk_find_elf_section(image, SHT_DYNAMIC);
    Elf64_Shdr strings = gk_elf_section(image, dynamic.sh_link);
    size_t next = sizeof(struct stub), first_string = next + dynamic.sh_size + sizeof(Elf64_Dyn),
           end = first_string;
    GK_TRY(append_expanded(file, "", NULL, &end));
    for (size_t i = 0; i < dynamic.sh_size / sizeof(Elf64_Dyn); i++) {
        Elf64_Dyn entry;
        memcpy(&entry, image.bytes + dynamic.sh_offset + i * sizeof entry, sizeof entry);
        if (entry.d_tag != DT_NEEDED && entry.d_tag != DT_RPATH && entry.d_tag != DT_RUNPATH)
            continue;
        const char *text = gk_elf_string(image, strings, entry.d_un.d_val);
        entry.d_un.d_val = end - first_string;
        GK_TRY(append_expanded(file, text, origin, &end));
        GK_TRY(gk_write_at(file, &entry, sizeof entry, next));
        next += sizeof entry;
    }
    size_t tables = offsetof(struct stub, tables), tables_size = first_string - tables;
    struct stub stub = {
        .segments = {{PT_LOAD, PF_R | PF_W, 0, 0, 0, end, end, (size_t)sysconf(_SC_PAGESIZE)},
                     {PT_DYNAMIC, PF_R | PF_W, tables, tables, tables, tables_size, tables_size, 8},
                     {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W}},
        .tables = {{DT_STRTAB, {first_string}}, {DT_SYMTAB, {offsetof(struct stub, no_symbol)}}}};
    memcpy(&stub.header, image.bytes, sizeof stub.header);
    stub.header.e_phoff = offsetof(struct stub, segments);
    stub.header.e_phnum = sizeof stub.segments / sizeof *stub.segments;
    stub.header.e_shnum = 0;
    return gk_write_at(file, &stub, sizeof stub, 0);
}

/* Memory passes between libraries, so a process has one malloc, and one C++ new and delete. It also
 * has one MPI communicator for all plans of std/comm.gk. */
static bool is_process_wide(const char *name)
{
    static const char *const names[] = {
        "malloc",
        "calloc",
        "realloc",
        "reallocarray",
        "free",
        "aligned_alloc",
        "memalign",
        "posix_memalign",
        "valloc",
        "pvalloc",
        "malloc_usable_size",
        "std_comm_job",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return strncmp(name, "_Znw", 4) == 0 || strncmp(name, "_Zna", 4) == 0 ||
           strncmp(name, "_Zdl", 4) == 0 || strncmp(name, "_Zda", 4) == 0;
}

/* Profilers and tracers replace functions on purpose. */
static bool is_preloaded(const void *function)
{
    const char *preloaded = getenv("LD_PRELOAD");
    Dl_info owner;
    if (!preloaded || !dladdr(function, &owner))
        return false;
    const char *slash = strrchr(owner.dli_fname, '/');
    return slash && strstr(preloaded, slash + 1);
}

static void bind_definition(Elf64_Sym *symbol, const char *name, void *dependencies)
{
    int binding = ELF64_ST_BIND(symbol->st_info), type = ELF64_ST_TYPE(symbol->st_info);
    bool is_inline_variable = binding == STB_GNU_UNIQUE ||
                              (binding == STB_WEAK && (type == STT_OBJECT || type == STT_TLS));
    if (binding == STB_GNU_UNIQUE)
        symbol->st_info = ELF64_ST_INFO(STB_GLOBAL, type);
    /* An inline variable that a dependency also defines is bound to the dependency's copy. */
    if (is_inline_variable && dependencies && dlsym(dependencies, name)) {
        symbol->st_shndx = SHN_UNDEF;
        symbol->st_value = 0;
    } else if (ELF64_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT) {
        symbol->st_other |= STV_PROTECTED;
    }
}

/* Variables are left alone, since the application may hold the only copy that is in use. */
static void bind_import(Elf64_Sym *symbol, const char *name, void *dependencies)
{
    if (!dependencies || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        return;
    const void *namesake = dlsym(RTLD_DEFAULT, name),
               *linked = namesake ? dlsym(dependencies, name) : NULL;
    if (!linked || linked == namesake || is_preloaded(namesake))
        return;
    symbol->st_shndx = SHN_ABS;
    symbol->st_value = (uintptr_t)linked;
    symbol->st_other = STV_HIDDEN;
}

gkrt_status gk_isolate_symbols(int file, struct gk_image image, void *dependencies)
{
    Elf64_Shdr table = gk_find_elf_section(image, SHT_DYNSYM),
               versions = gk_find_elf_section(image, SHT_GNU_versym);
    Elf64_Shdr strings = gk_elf_section(image, table.sh_link);
    size_t count = table.sh_size / sizeof(Elf64_Sym);
    GK_LOCAL_HEAP(heap);
    Elf64_Sym *symbols;
    GK_TRY_NEW(&heap, symbols, count + 1);
    memcpy(symbols, image.bytes + table.sh_offset, table.sh_size);
    for (size_t i = 0; i < count; i++) {
        const char *name = gk_elf_string(image, strings, symbols[i].st_name);
        Elf64_Versym version = 0;
        if (i < versions.sh_size / sizeof version)
            memcpy(&version, image.bytes + versions.sh_offset + i * sizeof version, sizeof version);
        if (ELF64_ST_BIND(symbols[i].st_info) == STB_LOCAL || is_process_wide(name))
            continue;
        /* A versioned import is from a system library, or from one as careful with its names. It is
         * left alone, since sanitizers must be able to replace it. */
        if (symbols[i].st_shndx != SHN_UNDEF)
            bind_definition(&symbols[i], name, dependencies);
        else if (version <= VER_NDX_GLOBAL)
            bind_import(&symbols[i], name, dependencies);
    }
    return gk_write_at(file, symbols, table.sh_size, table.sh_offset);
}
