/* Reads from DWARF which tensor a global variable is. Each extent of an array is an axis. A struct
 * whose members all have one type, such as a float3, adds an axis of those; any other is bytes. */
#include "compiler/toolchain/debug_info.h"
#include "compiler/toolchain/variables.h"

enum { DEEPEST = 64, MOST_STEPS = 1 << 16 };

struct reader {
    struct pool *pool;
    struct variable *variable;
    unsigned steps; /* bounds the work, whatever the debug information claims */
};

static bool number_type(Dwarf_Die *type, gkrt_type *found)
{
    const char *name = dwarf_diename(type);
    type_set halves = name ? types_of_cuda_half(name) : 0;
    if (halves)
        *found = (gkrt_type)__builtin_ctz(halves);
    struct real_parameter number = {.element_class = classify(type),
                                    .element_size = element_size(type)};
    return halves || natural_type(&number, found);
}

/* The one type of all the numbers in it. `*count` is 0 at first, and counts those that were seen.
 */
static bool uniform_type(struct reader *r, Dwarf_Die die, gkrt_type *type, unsigned *count)
{
    Dwarf_Die member;
    gkrt_type own;
    if (++r->steps > MOST_STEPS || *count > MOST_STEPS || !go_to_type(&die))
        return false;
    if (number_type(&die, &own)) {
        bool agrees = (*count)++ == 0 || own == *type;
        *type = own;
        return agrees;
    }
    if (dwarf_tag(&die) == DW_TAG_array_type)
        return uniform_type(r, die, type, count);
    bool agrees = true;
    for (int end = dwarf_child(&die, &member); !end; end = dwarf_siblingof(&member, &member))
        agrees = agrees && (!is_field(&member) || (!dwarf_hasattr(&member, DW_AT_bit_size) &&
                                                   uniform_type(r, member, type, count)));
    return agrees && *count > 0;
}

static void add_axis(struct shape *shape, int64_t extent)
{
    if (shape->rank < GKRT_MAX_RANK)
        shape->extents[shape->rank++] = extent;
    else
        shape->extents[GKRT_MAX_RANK - 1] *= extent;
}

static void add_extents(Dwarf_Die *array, struct shape *shape)
{
    Dwarf_Die range;
    for (int end = dwarf_child(array, &range); !end; end = dwarf_siblingof(&range, &range)) {
        Dwarf_Attribute attribute;
        Dwarf_Word count = 0;
        if (dwarf_formudata(dwarf_attr(&range, DW_AT_count, &attribute), &count) != 0 &&
            dwarf_formudata(dwarf_attr(&range, DW_AT_upper_bound, &attribute), &count) == 0)
            count++;
        add_axis(shape, (int64_t)MIN(count, GKP_MAX_BYTES));
    }
}

/* `die` is a variable or a member. False if it is no tensor, as when it is empty. */
static bool read_form(struct reader *r, Dwarf_Die die, struct member *form, bool *is_const)
{
    Dwarf_Die holder = die;
    const char *name = NULL;
    form->shape = (struct shape){0};
    for (int i = 0; plain_type_of(&die, is_const, &name) && i < DEEPEST &&
                    dwarf_tag(&die) == DW_TAG_array_type;
         i++)
        add_extents(&die, &form->shape);
    uint32_t size = element_size(&die);
    if (!uniform_type(r, holder, &form->type, &(unsigned){0}) || size % gk_types[form->type].size)
        form->type = GKRT_U8;
    if (size != gk_types[form->type].size)
        add_axis(&form->shape, size / gk_types[form->type].size);
    return !shape_fault(form->type, &form->shape) && element_count(&form->shape) > 0;
}

static uint64_t bytes_of(const struct member *form)
{
    return (uint64_t)element_count(&form->shape) * gk_types[form->type].size;
}

static void add_members(struct reader *r, Dwarf_Die die, struct member outer, int depth)
{
    Dwarf_Die field;
    if (depth > DEEPEST || !go_to_type(&die) || dwarf_tag(&die) == DW_TAG_array_type)
        return;
    for (int end = dwarf_child(&die, &field); !end && ++r->steps < MOST_STEPS;
         end = dwarf_siblingof(&field, &field)) {
        Dwarf_Word offset = 0;
        if (!is_field(&field) || dwarf_hasattr(&field, DW_AT_bit_size))
            continue;
        find_offset(&field, &offset);
        const char *name = dwarf_tag(&field) == DW_TAG_member ? dwarf_diename(&field) : NULL;
        struct member member = {name ? pool_format(r->pool, "%s.%s", outer.path, name) : outer.path,
                                .offset = outer.offset + offset};
        if (name && offset < r->variable->size && read_form(r, field, &member, &(bool){false}) &&
            member.offset + bytes_of(&member) <= r->variable->size)
            POOL_PUSH(r->pool, r->variable->members, member);
        add_members(r, field, member, depth + 1);
    }
}

static void read_variable(struct pool *pool, Dwarf_Die *die, const variable_list *variables)
{
    Dwarf_Attribute attribute;
    const char *symbol = dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute) ||
                                 dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute)
                             ? dwarf_formstring(&attribute)
                         : dwarf_hasattr_integrate(die, DW_AT_external) ? dwarf_diename(die)
                                                                        : NULL;
    struct reader r = {pool, symbol ? find_variable(variables, symbol) : NULL, 0};
    struct member form = {.path = ""};
    if (!r.variable || !read_form(&r, *die, &form, &r.variable->is_const) ||
        bytes_of(&form) != r.variable->size)
        return;
    gkrt_type uniform;
    r.variable->is_opaque =
        !uniform_type(&r, *die, &uniform, &(unsigned){0}) || uniform != form.type;
    r.variable->type = form.type;
    r.variable->shape = form.shape;
    r.variable->members.count = 0;
    add_members(&r, *die, form, 0);
}

static void read_scope(struct pool *pool, Dwarf_Die *scope, const variable_list *variables,
                       int depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die))
        if (dwarf_tag(&die) == DW_TAG_variable)
            read_variable(pool, &die, variables);
        else if (dwarf_tag(&die) == DW_TAG_namespace && depth < DEEPEST)
            read_scope(pool, &die, variables, depth + 1);
}

void read_variable_types(struct pool *pool, struct gk_image image, const variable_list *variables)
{
    struct pool scratch = {0};
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(pool_copy(&scratch, image.bytes, image.size), image.size);
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    Dwarf_CU *unit = NULL;
    Dwarf_Die root;
    while (dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0)
        read_scope(pool, &root, variables, 0);
    dwarf_end(dwarf);
    elf_end(elf);
    pool_free(&scratch);
}
