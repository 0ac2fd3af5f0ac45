/* Lists the functions and variables of shared objects, cubins, PTX and fatbins. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/library/symbols.h"
#include "runtime/plan/elf.h"
#include "runtime/plan/ptx.h"

struct listing {
    struct gk_symbols *functions, *globals;
};

gkrt_status gk_identify_image(struct gk_image *image)
{
    if (!gk_recognise_image(image))
        return GK_FAIL(GKRT_LOAD_FAILED, "not a shared object, cubin, fatbin or PTX");
    if (image->kind != GKP_PTX && !gk_image_is_whole(*image))
        return GK_FAIL(GKRT_LOAD_FAILED, "the library is truncated or damaged");
    return GKRT_OK;
}

static bool is_variable(struct gk_image image, const Elf64_Sym *symbol)
{
    enum { CUDA_OBJECT = 13 };
    int type = ELF64_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
        return false;
    if (image.kind == GKP_SHARED_OBJECT)
        return type == STT_OBJECT;
    /* The other constant banks hold parameters and the compiler's own tables. */
    const char *home = gk_elf_section_name(image, symbol->st_shndx);
    return (type == STT_OBJECT || type == CUDA_OBJECT) &&
           (strncmp(home, ".nv.global", 10) == 0 || strcmp(home, ".nv.constant3") == 0);
}

/* Leaves out the compilers' own symbols: string literals, tables, and start-up code. */
static gkrt_status add_unless_internal(struct gk_symbols *list, const char *name, size_t length,
                                       size_t bytes)
{
    static const char *const prefixes[] = {"$", ".", "__nv_", "__cudart", "__unnamed_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return GKRT_OK;
    if (length == 0 || strcmp(name, "_init") == 0 || strcmp(name, "_fini") == 0)
        return GKRT_OK;
    return gk_add_symbol(list, name, length, bytes);
}

static gkrt_status list_elf(struct gk_image image, struct listing lists)
{
    Elf64_Shdr table =
        gk_find_elf_section(image, image.kind == GKP_CUBIN ? SHT_SYMTAB : SHT_DYNSYM);
    struct gk_elf_symbol s;
    for (size_t i = 0; gk_elf_symbol(image, table, i, &s); i++) {
        bool is_function = gk_is_entry_point(image, &s.entry);
        if (is_function || is_variable(image, &s.entry))
            GK_TRY(add_unless_internal(is_function ? lists.functions : lists.globals, s.name,
                                       strlen(s.name), s.entry.st_size));
    }
    return GKRT_OK;
}

static gkrt_status list_ptx(const char *text, struct listing lists)
{
    int depth = 0;
    for (struct gk_ptx_statement s; (s = gk_ptx_statement(text)).text.length;
         text = s.text.at + s.text.length) {
        depth += gk_ptx_is(s.opcode, "{") - gk_ptx_is(s.opcode, "}");
        if (depth == 0 && GK_PTX_IS_ANY(s.opcode, ".entry", ".global", ".const") &&
            !gk_ptx_is(gk_ptx_token(s.text.at), ".extern"))
            GK_TRY(
                add_unless_internal(gk_ptx_is(s.opcode, ".entry") ? lists.functions : lists.globals,
                                    s.name.at, s.name.length, 0));
    }
    return GKRT_OK;
}

/* A member that cannot be read is passed over: the driver may still load it. */
static gkrt_status list_member(const struct gk_fatbin_member *member, struct listing lists,
                               bool *any_listed)
{
    unsigned char *room = calloc(member->plain_size + 1, 1);
    if (!room)
        return member->packing == GK_ZSTD ? GKRT_OK : GK_OUT_OF_MEMORY();
    void *zstd = member->packing == GK_ZSTD ? dlopen("libzstd.so.1", RTLD_LAZY | RTLD_LOCAL) : NULL;
    void *address = zstd ? dlsym(zstd, "ZSTD_decompress") : NULL;
    gk_decompressor *decompress;
    memcpy(&decompress, &address, sizeof address);
    struct gk_image image;
    bool is_readable = gk_unpack_fatbin_member(member, decompress, room, &image);
    *any_listed |= is_readable;
    gkrt_status status =
        is_readable ? gk_list_image(image, lists.functions, lists.globals) : GKRT_OK;
    if (zstd)
        dlclose(zstd);
    free(room);
    return status;
}

static gkrt_status list_fatbin(struct gk_image image, struct listing lists)
{
    struct gk_fatbin_member member;
    bool any_listed = false;
    /* The plain members usually say it all, and spare opening zstd. */
    for (unsigned packing = GK_PLAIN; packing <= GK_ZSTD && !any_listed; packing++) {
        size_t cursor = 0;
        for (int found; (found = gk_next_fatbin_member(image, &cursor, &member));) {
            if (found < 0)
                return GK_FAIL(GKRT_LOAD_FAILED, "the library is truncated or damaged");
            if (member.packing == packing)
                GK_TRY(list_member(&member, lists, &any_listed));
        }
    }
    return GKRT_OK;
}

gkrt_status gk_list_image(struct gk_image image, struct gk_symbols *functions,
                          struct gk_symbols *globals)
{
    struct listing lists = {functions, globals};
    return image.kind == GKP_PTX      ? list_ptx((const char *)image.bytes, lists)
           : image.kind == GKP_FATBIN ? list_fatbin(image, lists)
                                      : list_elf(image, lists);
}
