/* Detects host functions that a generated caller would call wrongly: old-style (K&R) definitions
 * that take a float, and other calling conventions than C's usual one. */
#include <ctype.h>

#include "compiler/toolchain/debug_info.h"
#include "compiler/toolchain/flags.h"

enum { CC_LLVM_SYSTEM_V = 0xc2 };

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Whether "(y, a) float" follows. */
static bool lists_only_names(const char *text, const struct function *function)
{
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const char *name = function->parameters[i].name;
        text = skip_spaces(text);
        if (!name || *text != (i ? ',' : '('))
            return false;
        text = skip_spaces(text + 1);
        if (strncmp(text, name, strlen(name)) != 0)
            return false;
        text += strlen(name);
    }
    text = skip_spaces(text);
    if (*text != ')')
        return false;
    text = skip_spaces(text + 1);
    return isalpha((unsigned char)*text) || *text == '_' || *text == '/';
}

/* DWARF does not mark an old-style definition that follows a prototype, so only the source
 * tells. */
static bool is_defined_in_old_style(struct pool *pool, Dwarf_Die *declared, Dwarf_Die *unit,
                                    const struct function *function)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_diename(declared), *path = dwarf_decl_file(declared),
               *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    path = path ? path : dwarf_diename(unit); /* libdw takes DWARF 5's file 0 for none */
    path = path && *path != '/' && folder ? pool_format(pool, "%s/%s", folder, path) : path;
    int line;
    bool is_old = false;
    if (name && path && dwarf_decl_line(declared, &line) == 0 && is_plain_file(path))
        for (const char *at = read_text(pool, path); *at && line > 0; line -= *at++ == '\n')
            is_old |= line == 1 && strncmp(at, name, strlen(name)) == 0 &&
                      lists_only_names(at + strlen(name), function);
    return is_old;
}

/* Narrow integers are widened too, but every caller does that anyway. */
bool takes_promoted_float(struct pool *pool, Dwarf_Die *declared, const struct function *function)
{
    bool takes_float = false;
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const struct real_parameter *p = &function->parameters[i];
        takes_float |=
            p->passing == PASSED_BY_VALUE && p->element_class == REAL_FLOAT && p->size == 4;
    }
    Dwarf_Die unit;
    if (!takes_float || !dwarf_diecu(declared, &unit, NULL, NULL))
        return false;
    int language = dwarf_srclang(&unit);
    return (language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
            language == DW_LANG_C11) &&
           (!dwarf_hasattr_integrate(declared, DW_AT_prototyped) ||
            is_defined_in_old_style(pool, declared, &unit, function));
}

enum { RBP = 6, RSP = 7, XMM0 = 17 };

/* Finds the DWARF expression for where a parameter is on entry, and returns its length. */
static size_t locate(struct pool *pool, Dwarf_Die *code, const Dwarf_Die *parameter,
                     Dwarf_Op **location)
{
    Dwarf_Addr base, start, end;
    size_t length = 0;
    die_list own = dwarf_ranges(code, 0, &base, &start, &end) > 0 ? list_parameters(pool, code)
                                                                  : (die_list){0};
    EACH(die, own) {
        Dwarf_Attribute attribute;
        Dwarf_Die origin = *die;
        dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin);
        if (origin.addr == parameter->addr &&
            dwarf_getlocation_addr(dwarf_attr(die, DW_AT_location, &attribute), start, location,
                                   &length, 1) != 1)
            length = 0;
    }
    return length;
}

static Elf *elf_of(const Dwarf_Die *die)
{
    return dwarf_getelf(dwarf_cu_getdwarf(die->cu));
}

static bool is_x86_64(const Dwarf_Die *die)
{
    const Elf64_Ehdr *header = elf64_getehdr(elf_of(die));
    return header && header->e_machine == EM_X86_64;
}

static bool has_gcc_frame(Dwarf_Die *code)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *base;
    size_t length;
    return dwarf_getlocation(dwarf_attr(code, DW_AT_frame_base, &attribute), &base, &length) == 0 &&
           length == 1 && base->atom == DW_OP_call_frame_cfa;
}

/* A function that realigns its stack may reach its caller's through any register. */
static bool has_plain_frames(Dwarf_Die *code)
{
    Dwarf_CFI *table = dwarf_getcfi_elf(elf_of(code));
    Dwarf_Addr base, at, end;
    bool is_plain = table && dwarf_ranges(code, 0, &base, &at, &end) > 0;
    for (Dwarf_Frame *frame; is_plain && at < end && dwarf_cfi_addrframe(table, at, &frame) == 0;
         free(frame)) {
        Dwarf_Op *rule;
        size_t length;
        Dwarf_Addr next = 0;
        dwarf_frame_info(frame, NULL, &next, NULL);
        is_plain = dwarf_frame_cfa(frame, &rule, &length) == 0 && length == 1 &&
                   rule->atom == DW_OP_bregx && (rule->number == RBP || rule->number == RSP);
        at = MAX(next, at + 1);
    }
    dwarf_cfi_end(table);
    return is_plain && at >= end;
}

/* GCC does not record ms_abi. So this finds the first parameter that Windows and System V would
 * pass differently, and sees where DWARF says that it is. */
static bool is_located_as_on_windows(struct pool *pool, Dwarf_Die *code, Dwarf_Die *declared,
                                     const struct function *function)
{
    static const int system_v[] = {5, 4, 1, 2, 8, 9}, windows[] = {2, 1, 8, 9};
    if (!is_x86_64(code) || !has_gcc_frame(code) || function->result == RETURNS_OTHER)
        return false;
    die_list parameters = list_parameters(pool, declared);
    bool is_windows = false, is_over = false;
    for (int i = 0, floats = 0; !is_over && !is_windows && i < (int)MIN(parameters.count, 6); i++) {
        const struct real_parameter *p = &function->parameters[i];
        bool by_value = p->passing == PASSED_BY_VALUE,
             is_float = by_value && p->size <= 8 &&
                        (p->element_class == REAL_FLOAT || p->element_class == REAL_BFLOAT);
        int usual = is_float ? XMM0 + floats++ : system_v[i - floats];
        int other = i >= 4 ? -1 : is_float ? XMM0 + i : windows[i];
        /* After a struct, it is not known how many registers are taken. */
        is_over = by_value && (p->size > 8 || p->element_class == REAL_UNKNOWN ||
                               p->element_class == REAL_COMPLEX);
        /* An empty struct is passed nowhere, whatever place it is said to have. */
        if (is_over && p->size == 1 && !p->fields)
            break;
        Dwarf_Op *at;
        size_t length = locate(pool, code, &parameters.items[i], &at);
        if (length > 0 && at->atom == DW_OP_fbreg) {
            /* Windows gives each a slot in the caller's frame; System V, only large ones. */
            is_windows =
                at->number == 8 * (Dwarf_Word)i && (!is_over || length > 1 || p->size <= 8);
        } else if (length > 0 && at->atom >= DW_OP_breg0 && at->atom <= DW_OP_breg15) {
            /* Windows passes a struct's address. */
            is_windows = by_value && p->size > 8 && at->number == 0 &&
                         at->atom != DW_OP_breg0 + RBP && at->atom != DW_OP_breg0 + RSP &&
                         has_plain_frames(code);
        } else if (length > 0 && usual != other) {
            is_over |= at->atom == DW_OP_reg0 + usual;
            is_windows = other >= 0 && at->atom == DW_OP_reg0 + other;
        }
    }
    return is_windows;
}

bool has_foreign_convention(struct pool *pool, Dwarf_Die *code, Dwarf_Die *declared,
                            const struct function *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word convention = DW_CC_normal;
    dwarf_formudata(dwarf_attr_integrate(code, DW_AT_calling_convention, &attribute), &convention);
    return (convention >= DW_CC_lo_user && convention != CC_LLVM_SYSTEM_V) ||
           is_located_as_on_windows(pool, code, declared, function);
}
