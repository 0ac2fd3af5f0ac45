/* Reads the functions that a shared object exports, and finds each one's entry in its DWARF. */
#include "compiler/toolchain/debug_info.h"
#include "runtime/plan/elf.h"

struct subprogram {
    Dwarf_Die code, declared; /* they differ for a function that was also inlined or cloned */
    const char *symbol;       /* NULL for a static function on the host */
    Dwarf_Addr address;       /* 0 if it has no code */
};

struct debug_info {
    struct pool scratch; /* for what is needed only while the image is read */
    VECTOR(struct subprogram) subprograms;
    struct gk_image image;
    Elf *elf; /* only for libdw */
    Dwarf *dwarf;
    bool unit_has_types; /* a unit with only line numbers has none */
    bool has_types;
};

static int add_subprogram(Dwarf_Die *die, void *context)
{
    struct debug_info *info = context;
    struct subprogram s = {*die, .declared = *die};
    Dwarf_Attribute attribute;
    Dwarf_Addr base, end;
    /* A clone that the optimiser made has its own list of parameters. */
    dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &s.declared);
    if (dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute))
        s.symbol = dwarf_formstring(&attribute);
    else if (dwarf_hasattr_integrate(die, DW_AT_external))
        s.symbol = dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute)
                       ? dwarf_formstring(&attribute)
                       : dwarf_diename(die);
    /* The cold part of a function is its second range. */
    if (dwarf_ranges(die, 0, &base, &s.address, &end) <= 0)
        s.address = 0;
    if (info->unit_has_types || dwarf_hasattr_integrate(die, DW_AT_prototyped) ||
        list_parameters(&info->scratch, &s.declared).count > 0)
        POOL_PUSH(&info->scratch, info->subprograms, s);
    return DWARF_CB_OK;
}

static struct debug_info find_subprograms(struct gk_image image)
{
    elf_version(EV_CURRENT);
    struct debug_info info = {.image = image};
    info.elf = elf_memory(pool_copy(&info.scratch, image.bytes, image.size), image.size);
    Dwarf *dwarf = info.dwarf = dwarf_begin_elf(info.elf, DWARF_C_READ, NULL);
    Dwarf_CU *unit = NULL;
    Dwarf_Die root, split;
    uint8_t kind;
    while (dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, &kind, &root, &split) == 0) {
        /* -gsplit-dwarf leaves the rest in a .dwo file, which may still be there. */
        Dwarf_Die *whole = kind == DW_UT_skeleton && split.addr ? &split : &root;
        info.has_types |= info.unit_has_types = describes_types(whole);
        dwarf_getfuncs(whole, add_subprogram, &info, 0);
    }
    return info;
}

static void debug_info_free(struct debug_info *info)
{
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    pool_free(&info->scratch);
}

/* How surely a DWARF entry describes an exported symbol, from least to most. */
enum evidence {
    NO_EVIDENCE,
    BY_NAME_ELSEWHERE, /* a weak definition that was replaced, or one of target_clones */
    BY_ADDRESS,        /* an alias, or an ifunc's resolver */
    BY_NAME_ALONE,     /* its code may have been merged with another's */
    BY_BOTH
};

static enum evidence evidence_for(const struct subprogram *s, const struct gk_elf_symbol *symbol)
{
    /* Clang gives the clones of `f` names such as f.avx2.0. */
    size_t length = strcspn(symbol->name, ".");
    bool is_named = s->symbol && strncmp(s->symbol, symbol->name, length) == 0 &&
                    (!s->symbol[length] || s->symbol[length] == '.');
    if (s->address == symbol->entry.st_value)
        return is_named ? BY_BOTH : BY_ADDRESS;
    if (!is_named)
        return NO_EVIDENCE;
    if (ELF64_ST_TYPE(symbol->entry.st_info) == STT_GNU_IFUNC)
        return s->address ? BY_BOTH : BY_NAME_ALONE;
    return s->address ? BY_NAME_ELSEWHERE : BY_NAME_ALONE;
}

/* GCC gives no address to a function that it has folded with an identical one. An alias of such a
 * function is found by the other symbols at its address. */
static bool find_folded(const struct debug_info *info, const struct gk_elf_symbol *alias,
                        struct subprogram *found)
{
    Elf64_Shdr table = gk_find_elf_section(info->image, SHT_SYMTAB);
    struct gk_elf_symbol other;
    for (size_t i = 0; info->has_types && gk_elf_symbol(info->image, table, i, &other); i++) {
        if (other.entry.st_value != alias->entry.st_value)
            continue;
        EACH(s, info->subprograms) {
            const char *name = s->symbol ? s->symbol : dwarf_diename(&s->declared);
            if (!s->address && name && strcmp(name, other.name) == 0) {
                *found = *s;
                return true;
            }
        }
    }
    return false;
}

/* A folded function has no code to inspect. It has the convention of the one that it was folded
 * with, which may be any in its unit with parameters of the same sizes. */
static bool is_foreign(struct debug_info *info, struct subprogram *own,
                       const struct function *function)
{
    bool found = has_foreign_convention(&info->scratch, &own->code, &own->declared, function);
    EACH(s, info->subprograms) {
        if (found || own->address)
            break;
        if (!s->address || s->declared.cu != own->declared.cu)
            continue;
        struct function twin = {0};
        read_signature(&info->scratch, s->declared, &twin);
        bool is_alike = twin.parameter_count == function->parameter_count;
        for (uint32_t i = 0; is_alike && i < twin.parameter_count; i++)
            is_alike = twin.parameters[i].size == function->parameters[i].size;
        found = is_alike && has_foreign_convention(&info->scratch, &s->code, &s->declared, &twin);
    }
    return found;
}

static struct function read_export(struct pool *pool, struct debug_info *info,
                                   const struct gk_elf_symbol *symbol)
{
    struct function mangled = {.symbol = pool_format(pool, "%s", symbol->name)};
    apply_mangling(pool, &mangled);
    struct function function = {.symbol = mangled.symbol, .name = mangled.name};
    struct subprogram best;
    enum evidence most = NO_EVIDENCE;
    EACH(s, info->subprograms)
        if (evidence_for(s, symbol) > most) {
            most = evidence_for(s, symbol);
            best = *s;
        }
    if (ELF64_ST_TYPE(symbol->entry.st_info) == STT_GNU_IFUNC && most <= BY_ADDRESS) {
        if (most == NO_EVIDENCE || !find_resolved_type(&info->scratch, best.declared, &best.code)) {
            if (info->has_types && !mangled.has_parameters)
                mangled.why_uncallable =
                    "is an ifunc whose resolver does not show its parameters; have "
                    "the resolver return a pointer to the function's own type, or "
                    "call it from a plain function";
            return mangled;
        }
        best.declared = best.code;
    }
    if (most == NO_EVIDENCE && !find_folded(info, symbol, &best))
        return mangled;
    read_signature(pool, best.declared, &function);
    if (is_foreign(info, &best, &function))
        function.why_uncallable =
            "has another calling convention than C's usual one, such as ms_abi; "
            "take that off, or call it from a plain function";
    else if (takes_promoted_float(&info->scratch, &best.declared, &function))
        function.why_uncallable =
            "has an old-style (K&R) definition, to which a float is passed as a "
            "double; give the parameters' types inside its parentheses";
    return function;
}

bool read_shared_object(struct pool *pool, struct gk_image object, function_list *found,
                        bool *has_types)
{
    if (!gk_elf_is_whole(object) || gk_elf_header(object).e_type != ET_DYN)
        return false;
    struct debug_info info = find_subprograms(object);
    Elf64_Shdr table = gk_find_elf_section(object, SHT_DYNSYM);
    struct gk_elf_symbol symbol;
    for (size_t i = 0; gk_elf_symbol(object, table, i, &symbol); i++)
        if (gk_is_entry_point(object, &symbol.entry))
            POOL_PUSH(pool, *found, read_export(pool, &info, &symbol));
    *has_types = info.has_types;
    debug_info_free(&info);
    return true;
}

void read_debug_cubin(struct pool *pool, struct gk_image cubin, function_list *found)
{
    struct debug_info info = find_subprograms(cubin);
    EACH(s, info.subprograms) {
        if (!s->symbol)
            continue;
        struct function function = {.symbol = pool_format(pool, "%s", s->symbol)};
        read_signature(pool, s->declared, &function);
        POOL_PUSH(pool, *found, function);
    }
    debug_info_free(&info);
}
