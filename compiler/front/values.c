/* Makes numbers, applies the plan's operations to them, and converts them to other types. */
#include <inttypes.h>

#include "compiler/front/values.h"
#include "compiler/ir/scalar_ranges.h"

static struct value weak_value(gkrt_type type, struct gk_number number)
{
    return (struct value){VALUE_NUMBER,    type, WEAK, .real = type == GKRT_F64, .expression = NONE,
                          .number = number};
}

struct value integer_value(int64_t integer)
{
    return weak_value(GKRT_I64, gk_integer(integer));
}

struct value real_value(double real)
{
    return weak_value(GKRT_F64, gk_real(real));
}

struct value truth_value(bool holds)
{
    return weak_value(GKRT_BOOL, gk_integer(holds));
}

struct value string_value(const char *string)
{
    return (struct value){VALUE_STRING, .expression = NONE, .string = string};
}

void set_type(struct value *value, gkrt_type type, enum strength strength)
{
    value->type = type;
    value->strength = type == GKRT_BOOL ? WEAK : strength;
    value->real = !gk_is_integral(type);
}

uint32_t expression_of(struct ir_builder *ir, const struct value *value)
{
    return value->expression != NONE ? value->expression
                                     : constant_expression(ir->module->context, value->number);
}

struct interval range_of_value(struct ir_builder *ir, const struct value *value)
{
    return value->expression != NONE
               ? range_of(ir->module, value->expression)
               : (struct interval){value->number.integer, value->number.integer};
}

bool is_whole_scalar(const struct ir_builder *ir, const struct value *value)
{
    return value->expression != NONE &&
           ir->module->context->expressions.items[value->expression].operation == GKP_SCALAR;
}

bool fits_type(int64_t integer, gkrt_type type)
{
    unsigned char bytes[GK_MAX_ELEMENT_SIZE];
    return !gk_store_number(gk_integer(integer), type, bytes);
}

bool require_number(struct ir_builder *ir, const struct location *location,
                    const struct value *value)
{
    return value->kind == VALUE_NUMBER ||
           ERROR(ir, location, "expected a number, found a %s",
                 value->kind == VALUE_STRING ? "string" : "duration");
}

bool require_constant(struct ir_builder *ir, const struct location *location,
                      const struct value *value)
{
    return value->expression == NONE || ERROR(ir, location,
                                              "'%.*s' depends on a scalar or on the index of a "
                                              "'repeat', but must be known at compile time",
                                              QUOTE(location));
}

static gkrt_type type_of_result(enum gkp_operator operation, const struct value *operands,
                                uint64_t bits)
{
    if (operation >= GKP_LESS && operation <= GKP_NOT_EQUAL)
        return GKRT_BOOL;
    bool real = operation == GKP_CAST     ? !gk_is_integral((gkrt_type)bits)
                : operation == GKP_SELECT ? operands[1].real
                : operation == GKP_NEGATE ? operands[0].real
                                          : operands[0].real || operands[1].real;
    return real ? GKRT_F64 : GKRT_I64;
}

bool apply(struct ir_builder *ir, const struct location *location, enum gkp_operator operation,
           const struct value *operands, uint64_t bits, struct value *result)
{
    int count = gk_operand_count(operation);
    struct gk_number numbers[3] = {0};
    bool varies = false, may_overflow = false;
    for (int i = 0; i < count; i++) {
        if (!require_number(ir, location, &operands[i]))
            return false;
        if (is_complex(&operands[i]))
            return ERROR(ir, location, "a complex scalar can only be passed on as it is");
        if (operands[i].real && operation >= GKP_REMAINDER && operation <= GKP_BIT_XOR)
            return ERROR(ir, location, "this operation takes integers, not floats");
        numbers[i] = operands[i].number;
        varies |= operands[i].expression != NONE;
        may_overflow |= operands[i].overflow.location != NULL;
    }
    struct value out =
        weak_value(type_of_result(operation, operands, bits), gk_apply(operation, numbers, bits));
    if (operation == GKP_REQUIRE) {
        set_type(&out, operands->type, operands->strength);
        out.is_divided = operands->is_divided;
    }
    if (varies) {
        struct scalar_expression expression = {.operation = operation, .bits = bits};
        for (int i = 0; i < count; i++)
            expression.operands[i] = expression_of(ir, &operands[i]);
        out.expression = intern_expression(ir->module->context, expression);
    } else if (out.number.kind == GK_FAULT) {
        return ERROR(ir, location, "%s", out.number.fault);
    }
    if (may_overflow && !inherit_overflows(ir, operation, operands, &out))
        return false;
    *result = out;
    return true;
}

bool combine(struct ir_builder *ir, const struct location *location, enum gkp_operator operation,
             struct value a, struct value b, struct value *result)
{
    return apply(ir, location, operation, (struct value[]){a, b}, 0, result);
}

/* Arithmetic on halves is done in f32, so only a scalar is sure to hold a half. */
static bool holds_type(struct ir_builder *ir, const struct value *value, gkrt_type type)
{
    if (is_complex(value) || value->real == gk_is_integral(type))
        return false;
    if (value->type == type && is_whole_scalar(ir, value))
        return true;
    if (value->real)
        return type == GKRT_F64 || (type == GKRT_F32 && value->type != GKRT_F64);
    struct interval range = range_of_value(ir, value);
    return fits_type(range.least, type) && fits_type(range.most, type);
}

bool round_value(struct ir_builder *ir, const struct location *location, gkrt_type type,
                 struct value *value)
{
    enum strength strength = value->strength;
    if (!holds_type(ir, value, type) && !apply(ir, location, GKP_CAST, value, type, value))
        return false;
    set_type(value, type, strength);
    return true;
}

static bool convert_to_float(struct ir_builder *ir, const struct location *location, gkrt_type type,
                             const char *receiver, struct value *value)
{
    if (!require_no_overflow(ir, value) || !take_true_quotient(ir, value))
        return false;
    if (value->expression == NONE && overflows_type(value->number, type))
        return ERROR(ir, location, "%g does not fit '%s', which is %s; infinity is written 'inf'",
                     gk_as_real(value->number), receiver, gk_types[type].name);
    value->strength = DECLARED;
    return round_value(ir, location, part_type(type), value);
}

bool convert(struct ir_builder *ir, const struct location *location, gkrt_type type,
             const char *receiver, struct value *value)
{
    const char *name = gk_types[type].name;
    if (!require_number(ir, location, value))
        return false;
    if (is_complex(value))
        return value->type == type || ERROR(ir, location, "'%s' is %s, but is given a %s", receiver,
                                            name, gk_types[value->type].name);
    if (!gk_is_integral(type))
        return convert_to_float(ir, location, type, receiver, value);
    if (value->real)
        return ERROR(ir, location, "'%s' is %s, but is given a float", receiver, name);
    if (value->expression == NONE && !fits_type(value->number.integer, type))
        return ERROR(ir, location, "%" PRId64 " does not fit '%s', which is %s",
                     value->number.integer, receiver, name);
    value->quotient.location = NULL;
    value->is_divided = false;
    set_type(value, type, DECLARED);
    return true;
}

bool cast_value(struct ir_builder *ir, const struct location *location, gkrt_type type,
                struct value *value)
{
    bool (*read)(struct ir_builder *, struct value *) =
        type == GKRT_BOOL ? take_true_quotient : take_truncated_quotient;
    if (!(gk_is_integral(type) ? read(ir, value) && round_value(ir, location, type, value)
                               : convert_to_float(ir, location, type, "the cast", value)))
        return false;
    value->is_divided = false;
    set_type(value, type, STRONG);
    return true;
}

bool convert_element(struct ir_builder *ir, const struct location *location, gkrt_type type,
                     const char *receiver, struct value *value)
{
    bool (*read)(struct ir_builder *, struct value *) =
        type == GKRT_BOOL ? take_exact_quotient : take_truncated_quotient;
    return (!gk_is_integral(type) || (read(ir, value) && require_no_overflow(ir, value))) &&
           convert(ir, location, type, receiver, value);
}
