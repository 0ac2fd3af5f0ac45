/* Reads a function's parameters and result from DWARF. */
#include "compiler/toolchain/debug_info.h"

enum { LONGEST_TYPE_CHAIN = 64, MOST_MEMBERS = 4096, BYTE_TYPES = 1 << GKRT_U8 | 1 << GKRT_I8 };

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type))
        return false;
    /* With -fdebug-types-section, a stub stands for the real type. */
    return !dwarf_hasattr(type, DW_AT_signature) ||
           dwarf_formref_die(dwarf_attr(type, DW_AT_signature, &attribute), type);
}

bool plain_type_of(Dwarf_Die *die, bool *is_const, const char **name)
{
    for (int i = 0; i < LONGEST_TYPE_CHAIN && type_of(die, die); i++) {
        int tag = dwarf_tag(die);
        *is_const |= tag == DW_TAG_const_type;
        *name = *name ? *name : dwarf_diename(die);
        if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
            tag != DW_TAG_restrict_type && tag != DW_TAG_atomic_type)
            return true;
    }
    return false;
}

bool go_to_type(Dwarf_Die *die)
{
    return plain_type_of(die, &(bool){false}, &(const char *){NULL});
}

static bool is_pointer(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_pointer_type || dwarf_tag(type) == DW_TAG_reference_type ||
           dwarf_tag(type) == DW_TAG_rvalue_reference_type;
}

static bool is_struct(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_structure_type || dwarf_tag(type) == DW_TAG_class_type;
}

/* DWARF describes a vector type as an array too. */
static bool is_array(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_array_type && !dwarf_hasattr(type, DW_AT_GNU_vector);
}

/* C++ passes the address of an object that has its own destructor or copy constructor. */
static bool is_passed_by_address(Dwarf_Die *type)
{
    const char *own = dwarf_diename(type);
    Dwarf_Die member, parameter, referred;
    for (int end = is_struct(type) && own ? dwarf_child(type, &member) : 1; !end;
         end = dwarf_siblingof(&member, &member)) {
        const char *name = dwarf_diename(&member);
        if (dwarf_tag(&member) != DW_TAG_subprogram || !name ||
            dwarf_hasattr(&member, DW_AT_defaulted) || dwarf_hasattr(&member, DW_AT_deleted))
            continue;
        Dwarf_Attribute attribute;
        Dwarf_Word convention;
        if (dwarf_formudata(dwarf_attr(type, DW_AT_calling_convention, &attribute), &convention) ==
            0)
            return convention == DW_CC_pass_by_reference;
        if (*name == '~' ||
            (strncmp(name, own, strcspn(own, "<")) == 0 && dwarf_child(&member, &parameter) == 0 &&
             dwarf_siblingof(&parameter, &parameter) == 0 && type_of(&parameter, &referred) &&
             dwarf_tag(&referred) == DW_TAG_reference_type && go_to_type(&referred) &&
             referred.addr == type->addr && !name[strcspn(own, "<")]))
            return true;
    }
    return false;
}

enum real_class classify(Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    Dwarf_Word encoding = 0;
    if (is_pointer(type) || dwarf_tag(type) == DW_TAG_enumeration_type)
        return REAL_INTEGER;
    const char *name = dwarf_diename(type);
    if (dwarf_tag(type) != DW_TAG_base_type || !name)
        return REAL_UNKNOWN;
    dwarf_formudata(dwarf_attr(type, DW_AT_encoding, &attribute), &encoding);
    switch (encoding) {
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return strcmp(name, "char") == 0 ? REAL_SIGNED_CHAR : REAL_SIGNED;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        return REAL_UNSIGNED;
    case DW_ATE_boolean:
        return REAL_BOOL;
    case DW_ATE_float:
        return strcmp(name, "__bf16") == 0 ? REAL_BFLOAT : REAL_FLOAT;
    case DW_ATE_complex_float:
        return REAL_COMPLEX;
    default:
        return REAL_UNKNOWN;
    }
}

uint32_t element_size(Dwarf_Die *type)
{
    return is_pointer(type) ? sizeof(void *) : (uint32_t)MAX(dwarf_bytesize(type), 0);
}

static bool is_std_complex(Dwarf_Die *type)
{
    const char *name = is_struct(type) && dwarf_bytesize(type) > 0 ? dwarf_diename(type) : NULL;
    return name && (strcmp(name, "complex<float>") == 0 || strcmp(name, "complex<double>") == 0);
}

bool is_field(Dwarf_Die *member)
{
    return (dwarf_tag(member) == DW_TAG_member || dwarf_tag(member) == DW_TAG_inheritance) &&
           !dwarf_hasattr(member, DW_AT_declaration);
}

/* nvcc writes DWARF 2, in which the offset is an expression that adds it. */
bool find_offset(Dwarf_Die *field, Dwarf_Word *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    size_t count;
    if (!dwarf_attr(field, DW_AT_data_member_location, &attribute) ||
        dwarf_getlocation(&attribute, &steps, &count) != 0 || count != 1 ||
        steps->atom != DW_OP_plus_uconst)
        return false;
    *offset = steps->number;
    return true;
}

/* __m128i and its like are vectors of long long, but stand for integers of any width. */
static bool is_integer_vector(Dwarf_Die type)
{
    const char *name = NULL;
    return !is_array(&type) && plain_type_of(&type, &(bool){false}, &name) && name &&
           (strcmp(name, "long long") == 0 || strcmp(name, "long long int") == 0);
}

/* The element types of the tensors that a pointer to `die`'s type may point into. `steps` bounds
 * the work. */
static type_set compatible_types(Dwarf_Die die, unsigned *steps)
{
    Dwarf_Die member;
    if (++*steps > MOST_MEMBERS || !go_to_type(&die))
        return ALL_TYPES;
    if (dwarf_tag(&die) == DW_TAG_array_type)
        return is_integer_vector(die) ? types_of_integer_vector() : compatible_types(die, steps);
    bool is_union = dwarf_tag(&die) == DW_TAG_union_type;
    if (!is_union && !is_struct(&die)) {
        type_set types = types_of_element(classify(&die), element_size(&die));
        return types && !is_pointer(&die) ? types : types | BYTE_TYPES;
    }
    if (dwarf_diename(&die) && types_of_cuda_half(dwarf_diename(&die)))
        return types_of_cuda_half(dwarf_diename(&die));
    type_set all = ALL_TYPES, any = 0;
    for (int end = dwarf_child(&die, &member); !end; end = dwarf_siblingof(&member, &member))
        if (is_field(&member)) {
            type_set own = compatible_types(member, steps);
            all &= own;
            any |= own == ALL_TYPES ? 0 : own; /* such as an empty base */
        }
    /* Bytes are the only type that a tensor of mixed records can have. */
    return !any || all == any ? all : (is_union ? any : all) | BYTE_TYPES;
}

/* `die` is the parameter or the member whose type is read. */
static struct real_parameter read_typed(struct pool *pool, Dwarf_Die die, const char *name)
{
    const char *type_name = NULL;
    struct real_parameter p = {.name = name ? pool_copy(pool, name, strlen(name)) : NULL};
    bool own_const = false, typed = plain_type_of(&die, &own_const, &type_name);
    bool pointer = typed && is_pointer(&die), spelt_out = pointer && !type_name;
    Dwarf_Die holder = die;
    if (pointer)
        typed = plain_type_of(&die, &p.points_to_const, &type_name);
    const char *extents = "", *element_name = NULL;
    for (int i = 0; pointer && typed && is_array(&die) && i < LONGEST_TYPE_CHAIN; i++) {
        extents = type_name ? "" : "[]";
        typed = plain_type_of(&die, &p.points_to_const, &element_name);
    }
    type_name = type_name ? type_name : element_name;
    if (typed) {
        p.element_class = pointer && is_std_complex(&die) ? REAL_COMPLEX : classify(&die);
        p.element_size = element_size(&die);
    }
    if (pointer && typed && is_pointer(&die))
        plain_type_of((Dwarf_Die[]){die}, &p.entries_are_const, &element_name);
    if (pointer && p.element_class == REAL_UNKNOWN)
        p.excluded_types = ALL_TYPES & ~compatible_types(holder, &(unsigned){0});
    p.passing = pointer ? PASSED_BY_POINTER : PASSED_BY_VALUE;
    p.size = pointer ? sizeof(void *) : p.element_size;
    p.text = pool_format(pool, "%s%s%s%s", spelt_out && p.points_to_const ? "const " : "",
                         type_name ? type_name
                         : typed   ? "..."
                                   : "void",
                         extents, spelt_out ? " *" : "");
    return p;
}

struct flattening {
    struct pool *pool;
    VECTOR(struct real_parameter) fields;
    unsigned steps; /* bounds the work, whatever the debug information claims */
};

static bool add_fields(struct flattening *l, Dwarf_Die die, const char *name, Dwarf_Word offset);

static bool add_members(struct flattening *l, Dwarf_Die *type, Dwarf_Word offset)
{
    Dwarf_Die member;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
        Dwarf_Word location;
        if (!is_field(&member))
            continue;
        if (dwarf_hasattr(&member, DW_AT_bit_size) || !find_offset(&member, &location) ||
            !add_fields(l, member, dwarf_diename(&member), offset + location))
            return false;
    }
    return true;
}

static bool add_elements(struct flattening *l, Dwarf_Die *array, const char *name,
                         Dwarf_Word offset)
{
    Dwarf_Die element;
    Dwarf_Word size, step;
    if (dwarf_aggregate_size(array, &size) != 0 || !type_of(array, &element) ||
        dwarf_aggregate_size(&element, &step) != 0)
        return false;
    for (Dwarf_Word at = 0; at < size; at += step)
        if (!add_fields(l, *array, name, offset + at))
            return false;
    return true;
}

/* False for a layout that a declaration cannot mirror: one with a union or a bit field. */
static bool add_fields(struct flattening *l, Dwarf_Die die, const char *name, Dwarf_Word offset)
{
    Dwarf_Die type = die;
    if (++l->steps > 2 * GKP_MAX_STRUCT_BYTES || offset > GKP_MAX_STRUCT_BYTES ||
        !go_to_type(&type) || dwarf_tag(&type) == DW_TAG_union_type)
        return false;
    bool is_half = dwarf_diename(&type) && types_of_cuda_half(dwarf_diename(&type)) &&
                   dwarf_bytesize(&type) == 2;
    if (is_struct(&type) && !is_half)
        return !dwarf_hasattr(&type, DW_AT_declaration) && add_members(l, &type, offset);
    if (dwarf_tag(&type) == DW_TAG_array_type)
        return add_elements(l, &type, name, offset);
    struct real_parameter field = read_typed(l->pool, die, name);
    field.offset = (uint32_t)offset;
    if (is_half)
        field.element_class =
            types_of_cuda_half(dwarf_diename(&type)) >> GKRT_F16 & 1 ? REAL_FLOAT : REAL_BFLOAT;
    POOL_PUSH(l->pool, l->fields, field);
    return true;
}

static struct real_parameter read_parameter(struct pool *pool, Dwarf_Die die)
{
    struct real_parameter p = read_typed(pool, die, dwarf_diename(&die));
    struct flattening flattening = {.pool = pool};
    Dwarf_Die type = die;
    if (go_to_type(&type) && is_passed_by_address(&type)) {
        p.passing = PASSED_BY_POINTER;
        p.size = sizeof(void *);
        p.text = pool_format(pool, "%s &", p.text);
    }
    if (p.passing == PASSED_BY_VALUE && p.element_class == REAL_UNKNOWN &&
        add_fields(&flattening, die, NULL, 0)) {
        p.field_count = (uint32_t)flattening.fields.count;
        p.fields = flattening.fields.items;
    }
    return p;
}

static void read_result(Dwarf_Die die, struct function *function)
{
    if (!go_to_type(&die))
        function->result = RETURNS_VOID;
    else if (dwarf_tag(&die) != DW_TAG_unspecified_type) /* auto */
        function->result = classify(&die) != REAL_UNKNOWN && classify(&die) < REAL_FLOAT &&
                                   dwarf_bytesize(&die) == sizeof(int)
                               ? RETURNS_INT
                               : RETURNS_OTHER;
}

die_list list_parameters(struct pool *pool, Dwarf_Die *function)
{
    die_list parameters = {0};
    Dwarf_Die child, packed;
    for (int end = dwarf_child(function, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            POOL_PUSH(pool, parameters, child);
        else if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
            for (int last = dwarf_child(&child, &packed); !last;
                 last = dwarf_siblingof(&packed, &packed))
                POOL_PUSH(pool, parameters, packed);
    return parameters;
}

void read_signature(struct pool *pool, Dwarf_Die function, struct function *into)
{
    die_list parameters = list_parameters(pool, &function);
    into->has_parameters = true;
    into->parameter_count = (uint32_t)parameters.count;
    into->parameters = POOL_ARRAY(pool, struct real_parameter, parameters.count);
    for (size_t i = 0; i < parameters.count; i++)
        into->parameters[i] = read_parameter(pool, parameters.items[i]);
    read_result(function, into);
}

bool find_resolved_type(struct pool *pool, Dwarf_Die resolver, Dwarf_Die *function)
{
    *function = resolver;
    if (!go_to_type(function) || !is_pointer(function) || !go_to_type(function) ||
        dwarf_tag(function) != DW_TAG_subroutine_type)
        return false;
    /* void (*)(void) stands for any function. */
    return list_parameters(pool, function).count > 0;
}

bool describes_types(Dwarf_Die *unit)
{
    Dwarf_Die child;
    for (int end = dwarf_child(unit, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_base_type || is_pointer(&child))
            return true;
    return false;
}
