/* Which of a graph's element types each C or CUDA type may stand for. */
#include "compiler/toolchain/functions.h"

bool element_fits(gkrt_type type, const struct real_parameter *real)
{
    const struct gk_type *declared = &gk_types[type];
    bool pointed_to = real->passing == PASSED_BY_POINTER,
         same_size = declared->size == real->element_size;
    bool half = type == GKRT_F16 || type == GKRT_BF16;
    switch (real->element_class) {
    case REAL_UNKNOWN:
        return pointed_to ? !(real->excluded_types >> type & 1)
                          : real->size == 0 || real->size == declared->size;
    case REAL_INTEGER:
        return same_size && (gk_is_integral(type) || half);
    case REAL_SIGNED_CHAR:
        return type == GKRT_I8 || type == GKRT_BOOL;
    case REAL_SIGNED:
        return same_size && declared->type_class == GK_SIGNED;
    case REAL_UNSIGNED:
        return same_size && (declared->type_class == GK_UNSIGNED || type == GKRT_BOOL || half);
    case REAL_BOOL:
        return type == GKRT_BOOL;
    case REAL_FLOAT:
        if (declared->type_class == GK_COMPLEX)
            return pointed_to && declared->size == 2 * real->element_size;
        return same_size && declared->type_class == GK_FLOAT && type != GKRT_BF16;
    case REAL_BFLOAT:
        return type == GKRT_BF16;
    case REAL_COMPLEX:
        if (declared->type_class == GK_FLOAT)
            return pointed_to && 2 * declared->size == real->element_size;
        return same_size && declared->type_class == GK_COMPLEX;
    }
    return false;
}

bool natural_type(const struct real_parameter *real, gkrt_type *type)
{
    static const gkrt_type types[] = {GKRT_I8,  GKRT_I16, GKRT_I32,  GKRT_I64,  GKRT_U8,
                                      GKRT_U16, GKRT_U32, GKRT_U64,  GKRT_BOOL, GKRT_F16,
                                      GKRT_F32, GKRT_F64, GKRT_BF16, GKRT_C64,  GKRT_C128};
    struct real_parameter number = *real;
    number.passing = PASSED_BY_VALUE;
    for (size_t i = 0; real->element_class != REAL_UNKNOWN && i < COUNT_OF(types); i++)
        if (element_fits(*type = types[i], &number))
            return true;
    return false;
}

type_set types_of_element(enum real_class element_class, uint32_t size)
{
    struct real_parameter pointer = {
        .passing = PASSED_BY_POINTER, .element_class = element_class, .element_size = size};
    type_set types = 0;
    for (int type = 0; type < GK_TYPE_COUNT; type++)
        types |= (type_set)element_fits((gkrt_type)type, &pointer) << type;
    return types;
}

type_set types_of_integer_vector(void)
{
    type_set types = 0;
    for (uint32_t size = 1; size <= 8; size *= 2)
        types |= types_of_element(REAL_INTEGER, size);
    return types;
}

type_set types_of_cuda_vector(const char *name, uint32_t *alignment)
{
    static const struct {
        const char *stem;
        enum real_class element_class;
        uint32_t size;
    } vectors[] = {
        {"char", REAL_SIGNED, 1},        {"uchar", REAL_UNSIGNED, 1}, {"short", REAL_SIGNED, 2},
        {"ushort", REAL_UNSIGNED, 2},    {"int", REAL_SIGNED, 4},     {"uint", REAL_UNSIGNED, 4},
        {"long", REAL_SIGNED, 8},        {"ulong", REAL_UNSIGNED, 8}, {"longlong", REAL_SIGNED, 8},
        {"ulonglong", REAL_UNSIGNED, 8}, {"float", REAL_FLOAT, 4},    {"double", REAL_FLOAT, 8},
    };
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        size_t length = strlen(vectors[i].stem);
        if (strncmp(name, vectors[i].stem, length) != 0 || name[length] < '1' || name[length] > '4')
            continue;
        const char *rest = name + length + 1;
        if (*rest && strcmp(rest, "_16a") != 0 && strcmp(rest, "_32a") != 0)
            continue;
        uint32_t count = (uint32_t)(name[length] - '0');
        *alignment = MIN(vectors[i].size * (count == 3 ? 1 : count), 16);
        return types_of_element(vectors[i].element_class, vectors[i].size);
    }
    return 0;
}

type_set types_of_cuda_half(const char *name)
{
    if (strcmp(name, "__half") == 0 || strcmp(name, "__half2") == 0)
        return 1U << GKRT_F16;
    return strcmp(name, "__nv_bfloat16") == 0 || strcmp(name, "__nv_bfloat162") == 0
               ? 1U << GKRT_BF16
               : 0;
}
