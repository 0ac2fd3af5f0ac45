/* Lists the kernels in PTX, cubins and fatbins. NVIDIA does not document a cubin's attributes; what
 * is not as expected is left unknown, and the runtime still checks parameter sizes with the driver.
 */
#include <zstd.h>

#include "compiler/ptx/analyses.h"
#include "compiler/toolchain/functions.h"
#include "runtime/plan/elf.h"

static struct real_parameter read_ptx_parameter(struct pool *pool, const struct ptx_variable *v)
{
    struct real_parameter p = {.size = (uint32_t)v->bytes};
    if (v->is_array || !v->type.length)
        return p;
    char letter = v->type.at[1];
    p.text = v->is_pointer ? ".ptr" : pool_copy(pool, v->type.at, v->type.length);
    p.passing = v->is_pointer   ? PASSED_BY_POINTER
                : letter == 'f' ? PASSED_BY_VALUE
                                : PASSED_SOMEHOW;
    if (!v->is_pointer && letter != 'b') {
        p.element_class = letter == 'f' ? REAL_FLOAT : REAL_INTEGER;
        p.element_size = p.size;
    }
    return p;
}

void read_ptx(struct pool *pool, const struct ptx_module *module, function_list *found)
{
    EACH(kernel, module->functions) {
        if (!kernel->is_kernel)
            continue;
        struct function f = {
            .symbol = pool_copy(pool, kernel->name.at, kernel->name.length),
            .has_parameters = true,
            .parameters = POOL_ARRAY(pool, struct real_parameter, kernel->parameters.count),
            .bounds = kernel->bounds,
            .build = {module->target, module->suffix, false, static_shared_bytes(module, kernel)}};
        EACH(parameter, kernel->parameters)
            f.parameters[f.parameter_count++] = read_ptx_parameter(pool, parameter);
        apply_mangling(pool, &f);
        POOL_PUSH(pool, *found, f);
    }
}

static const struct effects *effects_of(struct pool *pool, const struct ptx_module *module,
                                        const struct function *f)
{
    struct effect_hints hints = {0};
    for (uint32_t i = 0; i < f->parameter_count; i++)
        if (f->parameters[i].passing == PASSED_BY_POINTER)
            POOL_PUSH(pool, hints.pointers, (struct parameter_piece){i, 0});
    return find_effects_with_hints(pool, module, find_ptx_function(module, ptx_span(f->symbol)),
                                   &hints);
}

/* Looks through a function and all that it calls. A grid's barrier finds its memory in %envreg1,
 * and traps if there is none. */
static void find_launch_needs(const struct ptx_module *m, const struct ptx_function *f,
                              bool *is_seen, struct function *kernel)
{
    bool reads_register = false, traps = false;
    is_seen[f - m->functions.items] = true;
    EACH(s, f->body) {
        const struct ptx_function *callee =
            gk_ptx_is(s->opcode, "call") ? find_ptx_function(m, ptx_callee(s)) : NULL;
        reads_register |= gk_ptx_is(s->opcode, "mov") && ptx_has(s, "%envreg1");
        traps |= gk_ptx_is(s->opcode, "trap");
        if (callee && !is_seen[callee - m->functions.items])
            find_launch_needs(m, callee, is_seen, kernel);
    }
    kernel->syncs_grid |= reads_register && traps;
    EACH(v, m->variables)
        for (size_t i = 0; v->is_extern && gk_ptx_is(v->space, ".shared") && i < f->body.count; i++)
            kernel->has_dynamic_shared |= ptx_find(f->body.items[i].text, v->name).length > 0;
}

void add_effects(struct pool *pool, const struct ptx_module *module, const function_list *found,
                 size_t first)
{
    for (struct function *f = found->items + first; f < found->items + found->count; f++) {
        f->effects = effects_of(pool, module, f);
        bool *is_seen = NEW_ARRAY(bool, module->functions.count);
        find_launch_needs(module, find_ptx_function(module, ptx_span(f->symbol)), is_seen, f);
        free(is_seen);
    }
}

enum {
    MOST_THREADS = 0x05,
    NEEDS_ITS_ARCHITECTURE = 0x09, /* in .nv.compat; the others are in .nv.info.KERNEL */
    REQUIRED_BLOCK = 0x10,
    PARAMETER = 0x17,
    REGISTERS = 0x2f, /* in .nv.info */
    REQUIRED_CLUSTER = 0x3d,
    NEEDS_CLUSTER = 0x3e,
    MOST_CLUSTER_BLOCKS = 0x3f,
    LARGE_PARAMETER = 0x45
};

struct attribute {
    unsigned code, value;
    struct bytes payload;
};

/* Takes the next attribute off the front of a section. Each record has a format, a code, and a
 * value that may be the length of a payload. */
static bool take_attribute(struct gk_image cubin, Elf64_Shdr *section, struct attribute *a)
{
    enum { WITH_PAYLOAD = 4 };
    const unsigned char *record = cubin.bytes + section->sh_offset;
    if (section->sh_size < 4)
        return false;
    size_t length = record[0] == WITH_PAYLOAD ? gk_read_little(record + 2, 2) : 0;
    if (section->sh_size - 4 < length)
        return false;
    *a = (struct attribute){record[1], record[2], {record + 4, length}};
    section->sh_offset += 4 + length;
    section->sh_size -= 4 + length;
    return true;
}

/* The index of the section whose name is `prefix` and then `rest`, or the count of sections. */
static size_t find_section(const string_list *names, const char *prefix, const char *rest)
{
    size_t i = 0, length = strlen(prefix);
    while (i < names->count && (strncmp(names->items[i], prefix, length) != 0 ||
                                strcmp(names->items[i] + length, rest) != 0))
        i++;
    return i;
}

/* Newer cubins count the bytes that the system reserves, which no limit on a block includes. */
static uint32_t own_shared_bytes(uint64_t section_size, uint32_t architecture)
{
    enum { FIRST_TO_COUNT_THEM = 90, RESERVED_BYTES = 1024 };
    uint32_t size = (uint32_t)MIN(section_size, UINT32_MAX);
    return architecture >= FIRST_TO_COUNT_THEM ? size - MIN(size, RESERVED_BYTES) : size;
}

static void apply_attribute(struct pool *pool, unsigned attribute, struct bytes payload,
                            struct function *f)
{
    uint32_t words[3] = {0};
    memcpy(words, payload.at, MIN(payload.size, sizeof words));
    if (attribute == NEEDS_CLUSTER)
        f->bounds.needs_cluster = true;
    if (attribute == MOST_CLUSTER_BLOCKS)
        f->bounds.most_cluster_blocks = words[0];
    if (payload.size < sizeof words)
        return;
    if (attribute == MOST_THREADS)
        f->bounds.most_threads = words[0] * words[1] * words[2];
    if (attribute == REQUIRED_BLOCK)
        memcpy(f->bounds.block, words, sizeof words);
    if (attribute == REQUIRED_CLUSTER)
        memcpy(f->bounds.cluster, words, sizeof words);
    if (attribute != PARAMETER && attribute != LARGE_PARAMETER)
        return;
    uint32_t ordinal = words[1] & 0xffff;
    if (ordinal >= f->parameter_count) {
        struct real_parameter *all = POOL_ARRAY(pool, struct real_parameter, ordinal + 1);
        for (uint32_t i = 0; i < f->parameter_count; i++)
            all[i] = f->parameters[i];
        f->parameters = all;
        f->parameter_count = ordinal + 1;
    }
    f->parameters[ordinal].size = attribute == PARAMETER ? words[2] >> 18 : words[2] & 0xffff;
}

/* Since sm_70 an instruction has 16 bytes. Bits 9 to 11 tell whether an operand is in a bank of
 * constants, and bits 54 to 58 in which. */
static bool reads_constants(struct gk_image cubin, Elf64_Shdr text)
{
    enum { INSTRUCTION = 16, SECOND_IS_CONSTANT = 5, THIRD_IS_CONSTANT = 3, BANK_OF_VARIABLES = 3 };
    for (uint64_t at = 0; at + INSTRUCTION <= text.sh_size; at += INSTRUCTION) {
        uint64_t bits = gk_read_little(cubin.bytes + text.sh_offset + at, 8), form = bits >> 9 & 7;
        if ((form == SECOND_IS_CONSTANT || form == THIRD_IS_CONSTANT) &&
            (bits >> 54 & 31) == BANK_OF_VARIABLES)
            return true;
    }
    return false;
}

/* Any kernel may call one that was not inlined. */
static bool device_functions_read_constants(struct gk_image cubin, Elf64_Shdr symbols,
                                            const string_list *sections)
{
    struct gk_elf_symbol s;
    for (size_t i = 0; gk_elf_symbol(cubin, symbols, i, &s); i++)
        if (ELF64_ST_TYPE(s.entry.st_info) == STT_FUNC && !gk_is_entry_point(cubin, &s.entry) &&
            reads_constants(cubin, gk_elf_section(cubin, find_section(sections, ".text.", s.name))))
            return true;
    return false;
}

static struct function read_kernel(struct pool *pool, struct gk_image cubin,
                                   const string_list *sections, const char *symbol,
                                   struct gpu_build build)
{
    Elf64_Shdr info = gk_elf_section(cubin, find_section(sections, ".nv.info.", symbol)),
               shared = gk_elf_section_header(cubin, find_section(sections, ".nv.shared.", symbol));
    build.static_shared = own_shared_bytes(shared.sh_size, build.architecture);
    struct function f = {pool_format(pool, "%s", symbol), .has_parameters = info.sh_size > 0,
                         .build = build};
    f.reads_constants =
        reads_constants(cubin, gk_elf_section(cubin, find_section(sections, ".text.", symbol)));
    for (struct attribute a; take_attribute(cubin, &info, &a);)
        apply_attribute(pool, a.code, a.payload, &f);
    apply_mangling(pool, &f);
    return f;
}

static uint32_t count_registers(struct gk_image cubin, Elf64_Shdr info, size_t symbol)
{
    for (struct attribute a; take_attribute(cubin, &info, &a);)
        if (a.code == REGISTERS && a.payload.size >= 8 && gk_read_little(a.payload.at, 4) == symbol)
            return (uint32_t)gk_read_little(a.payload.at + 4, 4);
    return 0;
}

bool read_cubin(struct pool *pool, struct gk_image cubin, function_list *found,
                struct gpu_build *build)
{
    Elf64_Ehdr header = gk_elf_header(cubin);
    if (!gk_elf_is_whole(cubin) || header.e_machine != EM_CUDA)
        return false;
    string_list sections = {0};
    while (sections.count < gk_elf_section_count(cubin))
        POOL_PUSH(pool, sections, gk_elf_section_name(cubin, sections.count));
    *build = (struct gpu_build){
        header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff, .is_cubin = true};
    Elf64_Shdr compatibility = gk_elf_section(cubin, find_section(&sections, ".nv.compat", "")),
               symbols = gk_find_elf_section(cubin, SHT_SYMTAB);
    for (struct attribute a; take_attribute(cubin, &compatibility, &a);)
        if (a.code == NEEDS_ITS_ARCHITECTURE && a.value)
            build->suffix = 'a';
    struct gk_elf_symbol symbol;
    Elf64_Shdr info = gk_elf_section(cubin, find_section(&sections, ".nv.info", ""));
    bool callees_read = device_functions_read_constants(cubin, symbols, &sections);
    for (size_t i = 0; gk_elf_symbol(cubin, symbols, i, &symbol); i++)
        if (gk_is_entry_point(cubin, &symbol.entry)) {
            POOL_PUSH(pool, *found, read_kernel(pool, cubin, &sections, symbol.name, *build));
            found->items[found->count - 1].build.registers = count_registers(cubin, info, i);
            found->items[found->count - 1].reads_constants |= callees_read;
        }
    return true;
}

static bool visit_member(const struct gk_fatbin_member *member, member_visitor *visit,
                         void *context)
{
    struct pool scratch = {0};
    struct gk_image image;
    const struct ptx_module *module = NULL;
    bool ok =
        gk_unpack_fatbin_member(member, ZSTD_decompress,
                                pool_allocate(&scratch, member->plain_size + 1, 1), &image) &&
        (image.kind == GKP_CUBIN || (module = parse_ptx(&scratch, (const char *)image.bytes))) &&
        visit(context, image, module);
    pool_free(&scratch);
    return ok;
}

bool visit_fatbin(struct gk_image fatbin, member_visitor *visit, void *context, bool *complete)
{
    struct gk_fatbin_member member;
    size_t cursor = 0;
    int more;
    if (!gk_image_is_whole(fatbin))
        return false;
    while ((more = gk_next_fatbin_member(fatbin, &cursor, &member)) > 0)
        *complete &= visit_member(&member, visit, context);
    return more == 0;
}

struct search {
    struct pool *pool;
    function_list *found;
};

static bool read_member(void *context, struct gk_image member, const struct ptx_module *module)
{
    struct search *search = context;
    size_t first = search->found->count;
    if (!module)
        return read_cubin(search->pool, member, search->found, &(struct gpu_build){0});
    read_ptx(search->pool, module, search->found);
    add_effects(search->pool, module, search->found, first);
    return true;
}

bool read_fatbin(struct pool *pool, struct gk_image fatbin, function_list *found, bool *complete)
{
    *complete = true;
    return visit_fatbin(fatbin, read_member, &(struct search){pool, found}, complete);
}
