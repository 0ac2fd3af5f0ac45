/* Lists the variables of PTX modules and of ELF images. */
#include "compiler/toolchain/variables.h"

#include "runtime/plan/elf.h"

struct variable *find_variable(const variable_list *variables, const char *symbol)
{
    EACH(variable, *variables)
        if (strcmp(variable->symbol, symbol) == 0)
            return variable;
    return NULL;
}

/* nvcc wraps a private name in a namespace of its own, besides any unnamed one. */
static const char *source_name(struct pool *pool, const char *symbol)
{
    const char *name = demangle(pool, symbol);
    name =
        replace_all(pool, name ? name : without_file_prefix(symbol), "(anonymous namespace)::", "");
    return has_prefix(name, "_INTERNAL_") && strstr(name, "::") ? strstr(name, "::") + 2 : name;
}

static void add_variable(struct pool *pool, struct variable v, variable_list *found)
{
    v.name = source_name(pool, v.symbol);
    if (v.size == 0 || HAS_ANY_PREFIX(v.name, "$", "__", ".", "cuda::", "thrust::", "cub::") ||
        find_variable(found, v.symbol))
        return;
    if (gk_types[v.type].size != v.size) {
        v.type = GKRT_U8;
        v.shape = (struct shape){1, .extents = {(int64_t)v.size}};
    }
    POOL_PUSH(pool, *found, v);
}

static gkrt_type type_in_ptx(const struct ptx_variable *v)
{
    char name[8] = {0};
    memcpy(name, v->type.at + 1, MIN(v->type.length - 1, sizeof name - 1));
    *name = (char)(*name == 's' ? 'i' : *name == 'b' ? 'u' : *name);
    for (int type = 0; !v->is_array && type < GK_TYPE_COUNT; type++)
        if (strcmp(gk_types[type].name, name) == 0)
            return (gkrt_type)type;
    return GKRT_U8;
}

void read_ptx_variables(struct pool *pool, const struct ptx_module *module, variable_list *found)
{
    EACH(v, module->variables)
        if (GK_PTX_IS_ANY(v->space, ".global", ".const") && v->type.length > 0)
            add_variable(
                pool,
                (struct variable){pool_copy(pool, v->name.at, v->name.length), .size = v->bytes,
                                  .alignment = v->alignment,
                                  .is_opaque = type_in_ptx(v) == GKRT_U8 && v->alignment > 1,
                                  .is_constant_space = gk_ptx_is(v->space, ".const"),
                                  .has_initialiser = v->has_value, .type = type_in_ptx(v)},
                found);
}

static bool is_all_zeros(struct gk_image image, const Elf64_Sym *symbol)
{
    Elf64_Shdr section = gk_elf_section(image, symbol->st_shndx);
    if (symbol->st_value > section.sh_size || symbol->st_size > section.sh_size - symbol->st_value)
        return false;
    for (uint64_t i = 0; i < symbol->st_size; i++)
        if (image.bytes[section.sh_offset + symbol->st_value + i])
            return false;
    return true;
}

/* A kernel may write any variable but a __constant__ one, so only those can be known to be unset.
 */
static void read_elf_variables(struct pool *pool, struct gk_image image, variable_list *found)
{
    enum { STT_CUDA_OBJECT = STT_LOPROC, MOST_ALIGNMENT = 16 };
    bool is_cubin = image.kind == GKP_CUBIN;
    Elf64_Shdr table = gk_find_elf_section(image, is_cubin ? SHT_SYMTAB : SHT_DYNSYM);
    struct gk_elf_symbol s;
    for (size_t i = 0; gk_elf_symbol(image, table, i, &s); i++) {
        const char *section = gk_elf_section_name(image, s.entry.st_shndx);
        unsigned type = ELF64_ST_TYPE(s.entry.st_info);
        uint64_t multiple = s.entry.st_value | s.entry.st_size | MOST_ALIGNMENT;
        bool is_constant = strcmp(section, ".nv.constant3") == 0;
        if ((type != STT_OBJECT && type != STT_CUDA_OBJECT) || s.entry.st_shndx == SHN_UNDEF ||
            (is_cubin && !is_constant && !has_prefix(section, ".nv.global")))
            continue;
        add_variable(
            pool,
            (struct variable){pool_format(pool, "%s", s.name), .size = s.entry.st_size,
                              .alignment = (uint32_t)(multiple & -multiple),
                              .is_opaque = s.entry.st_size > 1, .is_constant_space = is_constant,
                              .has_initialiser = !is_constant || !is_all_zeros(image, &s.entry),
                              .is_const = HAS_ANY_PREFIX(section, ".rodata", ".data.rel.ro"),
                              .type = GKRT_U8},
            found);
    }
}

struct search {
    struct pool *pool;
    variable_list *found;
};

static bool read_member(void *context, struct gk_image member, const struct ptx_module *module)
{
    struct search *search = context;
    if (module)
        read_ptx_variables(search->pool, module, search->found);
    else if (gk_elf_is_whole(member))
        read_elf_variables(search->pool, member, search->found);
    return true;
}

void read_image_variables(struct pool *pool, struct gk_image image, variable_list *found)
{
    if (image.kind == GKP_FATBIN)
        visit_fatbin(image, read_member, &(struct search){pool, found}, &(bool){true});
    else
        read_elf_variables(pool, image, found);
}
