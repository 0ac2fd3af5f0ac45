/* Reads the symbols of shared objects, cubins, PTX and fatbins. */
#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/library/elf.h"
#include "runtime/plan/fatbin.h"
#include "runtime/plan/validate.h"

struct listing {
    struct gk_symbols *functions, *globals;
};

/* Past spaces and comments. */
static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (at[0] != '/' || (at[1] != '/' && at[1] != '*'))
            return at;
        const char *end = at[1] == '/' ? strchr(at, '\n') : strstr(at + 2, "*/");
        at = end ? end + (at[1] == '/' ? 1 : 2) : at + strlen(at);
    }
}

static bool segments_are_whole(struct gk_image image, const Elf64_Ehdr *header)
{
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, image.bytes + header->e_phoff + i * sizeof segment, sizeof segment);
        if (!gk_fits(segment.p_offset, segment.p_filesz, image.size))
            return false;
    }
    return true;
}

gkrt_status gk_identify_image(struct gk_image *image)
{
    static const uint32_t fatbin_magic = GK_FATBIN_MAGIC;
    Elf64_Ehdr header = {0};
    memcpy(&header, image->bytes, image->size < sizeof header ? image->size : sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) == 0)
        image->kind = header.e_machine == EM_CUDA ? GKP_CUBIN : GKP_SHARED_OBJECT;
    else if (memcmp(header.e_ident, &fatbin_magic, sizeof fatbin_magic) == 0)
        image->kind = GKP_FATBIN;
    else if (strncmp(skip_blanks((const char *)image->bytes), ".version", 8) == 0)
        image->kind = GKP_PTX;
    else
        return GK_FAIL(GKRT_LOAD_FAILED, "not a shared object, cubin, fatbin or PTX");
    if (!gk_image_is_whole(image->kind, image->bytes, image->size + (image->kind == GKP_PTX)) ||
        (image->kind == GKP_SHARED_OBJECT && !segments_are_whole(*image, &header)))
        return GK_FAIL(GKRT_LOAD_FAILED, "the library is truncated or damaged");
    return GKRT_OK;
}

/* The list that a symbol belongs in, or NULL. */
static struct gk_symbols *classify(struct gk_image image, const Elf64_Ehdr *header,
                                   const Elf64_Sym *symbol, struct listing lists)
{
    enum { CUDA_ENTRY = 0x10, CUDA_OBJECT = 13 };
    int type = ELF64_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
        return NULL;
    if (image.kind == GKP_SHARED_OBJECT)
        return type == STT_FUNC || type == STT_GNU_IFUNC ? lists.functions
               : type == STT_OBJECT                      ? lists.globals
                                                         : NULL;
    if (type == STT_FUNC)
        return symbol->st_other & CUDA_ENTRY ? lists.functions : NULL;
    /* The other constant banks hold parameters and the compiler's own tables. */
    const char *home = gk_elf_string(image, gk_elf_section(image, header->e_shstrndx),
                                     gk_elf_section(image, symbol->st_shndx).sh_name);
    return (type == STT_OBJECT || type == CUDA_OBJECT) &&
                   (strncmp(home, ".nv.global", 10) == 0 || strcmp(home, ".nv.constant3") == 0)
               ? lists.globals
               : NULL;
}

/* The compilers' own symbols: string literals, tables, and start-up code. */
static gkrt_status add_unless_internal(struct gk_symbols *list, const char *name, size_t length,
                                       size_t bytes)
{
    static const char *const prefixes[] = {"$", ".", "__nv_", "__cudart", "__unnamed_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return GKRT_OK;
    if (!list || length == 0 || strcmp(name, "_init") == 0 || strcmp(name, "_fini") == 0)
        return GKRT_OK;
    return gk_add_symbol(list, name, length, bytes);
}

static gkrt_status list_elf(struct gk_image image, struct listing lists)
{
    Elf64_Ehdr header;
    memcpy(&header, image.bytes, sizeof header);
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr table = gk_elf_section(image, i);
        if (table.sh_type != (image.kind == GKP_CUBIN ? SHT_SYMTAB : SHT_DYNSYM))
            continue;
        Elf64_Shdr strings = gk_elf_section(image, table.sh_link);
        for (size_t k = 0; k < table.sh_size / sizeof(Elf64_Sym); k++) {
            Elf64_Sym symbol;
            memcpy(&symbol, image.bytes + table.sh_offset + k * sizeof symbol, sizeof symbol);
            const char *name = gk_elf_string(image, strings, symbol.st_name);
            GK_TRY(add_unless_internal(classify(image, &header, &symbol, lists), name, strlen(name),
                                       symbol.st_size));
        }
    }
    return GKRT_OK;
}

static size_t token_length(const char *at)
{
    size_t length = 1;
    if (*at == '"')
        return 1 + strcspn(at + 1, "\"\n") + (at[1 + strcspn(at + 1, "\"\n")] == '"');
    while ((isalnum((unsigned char)*at) || strchr("._$%", *at)) &&
           (isalnum((unsigned char)at[length]) || at[length] == '_' || at[length] == '$'))
        length++;
    return length;
}

/* Outside all brackets, the first name after .entry is a kernel's, and the first after .global or
 * .const a variable's. */
static gkrt_status list_ptx(const char *text, struct listing lists)
{
    struct gk_symbols *awaiting = NULL;
    bool external = false;
    int depth = 0;
    for (size_t length = 0; *(text = skip_blanks(text + length));) {
        length = token_length(text);
        depth += (*text == '{' || *text == '(') - (*text == '}' || *text == ')');
        if (depth != 0)
            continue;
#define IS(word) (length == sizeof(word) - 1 && strncmp(text, word, length) == 0)
        external = IS(".extern") || (external && *text != ';');
        if (!external && (IS(".entry") || IS(".global") || IS(".const"))) {
            awaiting = IS(".entry") ? lists.functions : lists.globals;
        } else if (isalpha((unsigned char)*text) || *text == '_' || *text == '$') {
            GK_TRY(add_unless_internal(awaiting, text, length, 0));
            awaiting = NULL;
        }
    }
    return GKRT_OK;
}

/* From malloc, with a NUL after it; NULL if zstd cannot be opened or refuses it. */
static unsigned char *decompress(const struct gk_fatbin_member *member)
{
    size_t (*expand)(void *to, size_t room, const void *from, size_t size);
    void *zstd = dlopen("libzstd.so.1", RTLD_LAZY | RTLD_LOCAL);
    void *address = zstd ? dlsym(zstd, "ZSTD_decompress") : NULL;
    memcpy(&expand, &address, sizeof address);
    unsigned char *plain = expand ? calloc(member->plain_size + 1, 1) : NULL;
    if (plain &&
        expand(plain, member->plain_size, member->bytes, member->size) != member->plain_size) {
        free(plain);
        plain = NULL;
    }
    if (zstd)
        dlclose(zstd);
    return plain;
}

/* A member that cannot be read is passed over: the driver may still load it. */
static gkrt_status list_member(const struct gk_fatbin_member *member, struct listing lists,
                               bool *listed)
{
    bool packed = member->packing == GK_ZSTD;
    struct gk_image image = {.size = packed ? member->plain_size : member->size};
    unsigned char *bytes = packed ? decompress(member) : calloc(member->size + 1, 1);
    if (!bytes)
        return packed ? GKRT_OK : GK_OUT_OF_MEMORY();
    image.bytes = packed ? bytes : memcpy(bytes, member->bytes, member->size);
    struct gk_message before = gk_keep_error();
    *listed = gk_identify_image(&image) == GKRT_OK && image.kind == member->kind;
    gk_restore_error(&before);
    gkrt_status status = *listed ? gk_list_image(image, lists.functions, lists.globals) : GKRT_OK;
    free(bytes);
    return status;
}

static gkrt_status list_fatbin(struct gk_image image, struct listing lists)
{
    struct gk_fatbin_member member;
    bool any = false;
    /* The plain members usually say it all, and spare opening zstd. */
    for (enum gk_packing packing = GK_PLAIN; packing <= GK_ZSTD && !any; packing++) {
        size_t cursor = 0;
        for (int found; (found = gk_next_fatbin_member(image.bytes, &cursor, &member));) {
            bool listed = false;
            if (found < 0)
                return GK_FAIL(GKRT_LOAD_FAILED, "the library is truncated or damaged");
            if (member.packing == packing)
                GK_TRY(list_member(&member, lists, &listed));
            any |= listed;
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
