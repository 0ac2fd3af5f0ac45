#include "compiler/ir/operations.h"

#include "compiler/base/alloc.h"

#define AS_INFO(constant, name, ...) {#name, __VA_ARGS__},
const struct operation_info operations[OP_CONSTANT] = {ELEMENT_OPERATIONS(AS_INFO)};

unsigned class_of(gkrt_type type)
{
    static const unsigned classes[] = {[GK_SIGNED] = INTEGERS,
                                       [GK_UNSIGNED] = INTEGERS,
                                       [GK_BOOLEAN] = BOOLS,
                                       [GK_FLOAT] = FLOATS,
                                       [GK_COMPLEX] = COMPLEXES};
    return classes[gk_types[type].type_class];
}

/* The size of the smallest float that holds all the type's values, or 8 if none does. */
static uint32_t float_size(gkrt_type type)
{
    return gk_is_integral(type) ? MIN(2 * gk_types[type].size, 8) : gk_types[part_type(type)].size;
}

static gkrt_type common_integer(gkrt_type a, gkrt_type b)
{
    if (gk_types[a].type_class == gk_types[b].type_class)
        return MAX(a, b);
    gkrt_type with_sign = MIN(a, b), without = MAX(a, b);
    return without == GKRT_U64 ? GKRT_F64
                               : MAX(with_sign, (gkrt_type)(without - GKRT_U8 + GKRT_I16));
}

gkrt_type common_type(gkrt_type a, gkrt_type b)
{
    if (a == b || a == GKRT_BOOL || b == GKRT_BOOL)
        return a == GKRT_BOOL ? b : a;
    if (gk_is_integral(a) && gk_is_integral(b))
        return common_integer(a, b);
    uint32_t size = MAX(float_size(a), float_size(b));
    if (class_of(a) == COMPLEXES || class_of(b) == COMPLEXES)
        return size == 8 ? GKRT_C128 : GKRT_C64;
    if (size == 2 && is_half(a) != is_half(b))
        return is_half(a) ? a : b;
    return size == 8 ? GKRT_F64 : GKRT_F32;
}

static struct typed promote(const struct typed *operands, size_t count, bool integers_adopt)
{
    gkrt_type strong = GKRT_BOOL, weak = GKRT_BOOL;
    enum strength strength = WEAK;
    for (const struct typed *x = operands; x < operands + count; x++) {
        bool adopts = integers_adopt && x->strength == DECLARED && gk_is_integral(x->type);
        gkrt_type *common = adopts || x->strength == WEAK ? &weak : &strong;
        *common = common_type(*common, x->type);
        strength = adopts ? strength : MIN(strength, x->strength);
    }
    if (class_of(weak) <= class_of(strong))
        return (struct typed){strong, strength};
    return (struct typed){class_of(strong) == FLOATS ? common_type(strong, GKRT_C64) : weak,
                          strength};
}

struct typed promote_types(const struct typed *operands, size_t count)
{
    bool has_float = false, has_scalar = false, has_strong_u64 = false;
    for (const struct typed *x = operands; x < operands + count; x++) {
        has_float |= !gk_is_integral(x->type);
        has_scalar |= x->strength == DECLARED;
        has_strong_u64 |= x->strength == STRONG && x->type == GKRT_U64;
    }
    struct typed common = promote(operands, count, has_float);
    /* NumPy takes f64 for a u64 with a signed integer, which would lose the digits of a hash. */
    if (has_scalar && !has_float && !gk_is_integral(common.type))
        common.type = has_strong_u64 ? GKRT_U64 : GKRT_I64;
    return common;
}

static struct typed floating_type(enum operation operation, const struct typed *operands,
                                  struct typed common)
{
    if (common.strength != STRONG)
        return (struct typed){GKRT_F64, WEAK};
    gkrt_type type = operation == OP_DIVIDE ? GKRT_F64 : GKRT_F16;
    for (size_t i = 0; i < operations[operation].operands; i++)
        type = common_type(type, operands[i].strength == WEAK ? common.type : operands[i].type);
    return (struct typed){type, STRONG};
}

struct typed computing_type(enum operation operation, const struct typed *operands)
{
    const struct operation_info *info = &operations[operation];
    if (info->typing == TEST)
        return promote(operands, info->operands, false);
    struct typed common = promote_types(operands, info->operands);
    if (info->typing == FLOATING && gk_is_integral(common.type))
        common = floating_type(operation, operands, common);
    /* Arithmetic on Python's bools gives integers, while on NumPy's it gives bools. */
    bool counts = operation <= OP_NEGATIVE || operation == OP_SIGN || info->typing == NUMERIC;
    if (common.type == GKRT_BOOL && common.strength == WEAK && counts)
        common.type = GKRT_I64;
    if (common.type == GKRT_BOOL && info->typing == NUMERIC)
        common.type = GKRT_I8;
    if (operation == OP_COMPLEX)
        common.type = common_type(common.type, GKRT_F32);
    return common;
}

struct typed result_type(enum operation operation, struct typed computed)
{
    enum typing typing = operations[operation].typing;
    if (typing == TEST)
        return (struct typed){GKRT_BOOL, computed.strength == STRONG ? STRONG : WEAK};
    computed.type = typing == PART            ? part_type(computed.type)
                    : operation == OP_COMPLEX ? common_type(computed.type, GKRT_C64)
                                              : computed.type;
    return computed;
}
