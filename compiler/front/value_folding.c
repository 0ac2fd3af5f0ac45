/* Operators and functions of numbers, with the types and the values that they have for tensors.
 * Only integers differ: they never wrap, so a result is exact or a fault. */
#include "compiler/front/values.h"

/* The plan's operator for each operation, or 0 (GKP_INTEGER) if it has none. */
static const enum gkp_operator plan_operators[OP_CONSTANT] = {
    [OP_ADD] = GKP_ADD,
    [OP_SUBTRACT] = GKP_SUBTRACT,
    [OP_MULTIPLY] = GKP_MULTIPLY,
    [OP_DIVIDE] = GKP_DIVIDE,
    [OP_NEGATIVE] = GKP_NEGATE,
    [OP_AND] = GKP_BIT_AND,
    [OP_OR] = GKP_BIT_OR,
    [OP_XOR] = GKP_BIT_XOR,
    [OP_LEFT_SHIFT] = GKP_SHIFT_LEFT,
    [OP_RIGHT_SHIFT] = GKP_SHIFT_RIGHT,
    [OP_EQUAL] = GKP_EQUAL,
    [OP_NOT_EQUAL] = GKP_NOT_EQUAL,
    [OP_LESS] = GKP_LESS,
    [OP_LESS_EQUAL] = GKP_LESS_EQUAL,
    [OP_GREATER] = GKP_LESS,
    [OP_GREATER_EQUAL] = GKP_LESS_EQUAL,
    [OP_MINIMUM] = GKP_MINIMUM,
    [OP_MAXIMUM] = GKP_MAXIMUM,
};

/* clang-format off */
static const uint8_t plan_functions[OP_CONSTANT] = {
    [OP_POWER] = GKP_OF_pow, [OP_ARCTAN2] = GKP_OF_atan2, [OP_HYPOT] = GKP_OF_hypot,
    [OP_COPYSIGN] = GKP_OF_copysign, [OP_FLOOR] = GKP_OF_floor, [OP_CEIL] = GKP_OF_ceil,
    [OP_TRUNC] = GKP_OF_trunc, [OP_RINT] = GKP_OF_rint, [OP_SQRT] = GKP_OF_sqrt,
    [OP_CBRT] = GKP_OF_cbrt, [OP_EXP] = GKP_OF_exp, [OP_EXP2] = GKP_OF_exp2,
    [OP_EXPM1] = GKP_OF_expm1, [OP_LOG] = GKP_OF_log, [OP_LOG2] = GKP_OF_log2,
    [OP_LOG10] = GKP_OF_log10, [OP_LOG1P] = GKP_OF_log1p, [OP_SIN] = GKP_OF_sin,
    [OP_COS] = GKP_OF_cos, [OP_TAN] = GKP_OF_tan, [OP_ARCSIN] = GKP_OF_asin,
    [OP_ARCCOS] = GKP_OF_acos, [OP_ARCTAN] = GKP_OF_atan, [OP_SINH] = GKP_OF_sinh,
    [OP_COSH] = GKP_OF_cosh, [OP_TANH] = GKP_OF_tanh, [OP_ARCSINH] = GKP_OF_asinh,
    [OP_ARCCOSH] = GKP_OF_acosh, [OP_ARCTANH] = GKP_OF_atanh, [OP_ERF] = GKP_OF_erf,
    [OP_REMAINDER] = GKP_OF_remainder, [OP_FLOOR_DIVIDE] = GKP_OF_floor_divide,
    [OP_SIGN] = GKP_OF_sign, [OP_ISNAN] = GKP_OF_isnan, [OP_ISINF] = GKP_OF_isinf};
/* clang-format on */

enum operation operation_of_function(uint64_t bits)
{
    const uint8_t *found = memchr(plan_functions, (int)(bits % GKP_IN_F32), sizeof plan_functions);
    return bits % GKP_IN_F32 == GKP_OF_pow ? OP_POWER : (enum operation)(found - plan_functions);
}

static bool call_function(struct ir_builder *ir, const struct location *location,
                          enum operation operation, gkrt_type type, const struct value *x,
                          struct value *result)
{
    if (operation == OP_REAL || operation == OP_IMAG || operation == OP_CONJ) {
        *result = operation == OP_IMAG ? real_value(0) : x[0];
        return true;
    }
    if (operation == OP_POWER && x[1].expression == NONE && x[1].number.real == 0.5)
        operation = OP_SQRT;
    struct value operands[] = {x[0], x[operations[operation].operands - 1]};
    uint64_t bits = plan_functions[operation] + (working_type(type) == GKRT_F32 ? GKP_IN_F32 : 0);
    return apply(ir, location, GKP_APPLY, operands, bits, result) &&
           (operations[operation].typing != TEST ||
            combine(ir, location, GKP_NOT_EQUAL, *result, real_value(0), result));
}

/* The plan's remainder has the sign of the dividend, and NumPy's that of the divisor. */
static bool take_remainder(struct ir_builder *ir, const struct location *location, struct value a,
                           struct value b, struct value *rest)
{
    bool is_positive = range_of_value(ir, &b).least >= 0;
    struct value zero = integer_value(0), step[] = {zero, b, zero};
    if (!combine(ir, location, GKP_REMAINDER, a, b, rest))
        return false;
    if (is_positive && range_of_value(ir, &a).least >= 0)
        return true;
    /* The maximum changes no value; it only tells the range analysis. */
    return combine(ir, location, GKP_BIT_XOR, *rest, b, step) &&
           combine(ir, location, GKP_LESS, step[0], zero, step) &&
           apply(ir, location, GKP_SELECT, step, 0, step) &&
           combine(ir, location, GKP_ADD, *rest, step[0], rest) &&
           combine(ir, location, GKP_REMAINDER, *rest, b, rest) &&
           (!is_positive || combine(ir, location, GKP_MAXIMUM, *rest, zero, rest));
}

static bool divide_downwards(struct ir_builder *ir, const struct location *location, struct value a,
                             struct value b, struct value *result)
{
    struct value rest, floored, is_inexact;
    if (!combine(ir, location, GKP_DIVIDE, a, b, result))
        return false;
    return (range_of_value(ir, &a).least >= 0 && range_of_value(ir, &b).least >= 0) ||
           (combine(ir, location, GKP_REMAINDER, a, b, &rest) &&
            take_remainder(ir, location, a, b, &floored) &&
            combine(ir, location, GKP_NOT_EQUAL, rest, floored, &is_inexact) &&
            combine(ir, location, GKP_SUBTRACT, *result, is_inexact, result));
}

static bool raise_integer(struct ir_builder *ir, const struct location *location, struct value base,
                          int64_t exponent, struct value *result)
{
    *result = integer_value(1);
    for (; exponent > 0; exponent /= 2)
        if ((exponent % 2 && !combine(ir, location, GKP_MULTIPLY, *result, base, result)) ||
            (exponent > 1 && !combine(ir, location, GKP_MULTIPLY, base, base, &base)))
            return false;
    return true;
}

static bool invert(struct ir_builder *ir, const struct location *location, gkrt_type type,
                   struct value a, struct value *result)
{
    bool is_narrow = gk_types[type].type_class == GK_UNSIGNED && type != GKRT_U64;
    int64_t ones = is_narrow ? (INT64_C(1) << 8 * gk_types[type].size) - 1 : -1;
    return type == GKRT_BOOL ? combine(ir, location, GKP_EQUAL, a, integer_value(0), result)
                             : combine(ir, location, GKP_BIT_XOR, a, integer_value(ones), result);
}

static bool fold_integers(struct ir_builder *ir, const struct location *location,
                          enum operation operation, gkrt_type type, const struct value *x,
                          struct value *result)
{
    *result = x[0];
    switch (operation) {
    case OP_REMAINDER:
        return take_remainder(ir, location, x[0], x[1], result);
    case OP_FLOOR_DIVIDE:
        return divide_downwards(ir, location, x[0], x[1], result);
    case OP_POWER:
        /* A shift has a range that gkc can follow. */
        if (x[0].expression == NONE && x[0].number.integer == 2 &&
            range_of_value(ir, &x[1]).least >= 0 && range_of_value(ir, &x[1]).most < 63)
            return combine(ir, location, GKP_SHIFT_LEFT, integer_value(1), x[1], result);
        return x[1].expression == NONE
                   ? raise_integer(ir, location, x[0], x[1].number.integer, result)
                   : apply(ir, location, GKP_APPLY, x, GKP_OF_pow, result);
    case OP_INVERT:
        return invert(ir, location, type, x[0], result);
    case OP_ABS:
        return range_of_value(ir, x).least >= 0 ||
               (apply(ir, location, GKP_NEGATE, x, 0, result) &&
                combine(ir, location, GKP_MAXIMUM, *result, x[0], result) &&
                combine(ir, location, GKP_MAXIMUM, *result, integer_value(0), result));
    case OP_SIGN:
        return combine(ir, location, GKP_MINIMUM, x[0], integer_value(1), result) &&
               combine(ir, location, GKP_MAXIMUM, *result, integer_value(-1), result);
    case OP_IMAG:
    case OP_ISNAN:
    case OP_ISINF:
        *result = integer_value(0);
        return true;
    default:
        return true;
    }
}

static bool is_square(enum operation operation, const struct value *operands)
{
    return operation == OP_POWER && operands[1].expression == NONE &&
           gk_as_real(operands[1].number) == 2;
}

static bool fold(struct ir_builder *ir, const struct location *location, enum operation operation,
                 gkrt_type type, const struct value *x, struct value *result)
{
    if (operation == OP_GREATER || operation == OP_GREATER_EQUAL)
        return combine(ir, location, plan_operators[operation], x[1], x[0], result);
    if (plan_operators[operation])
        return apply(ir, location, plan_operators[operation], x, 0, result);
    if (gk_is_integral(type))
        return fold_integers(ir, location, operation, type, x, result);
    /* Adding 0 makes -0 positive. */
    if (operation == OP_ABS)
        return apply(ir, location, GKP_NEGATE, x, 0, result) &&
               combine(ir, location, GKP_MAXIMUM, *result, x[0], result) &&
               combine(ir, location, GKP_ADD, *result, real_value(0), result);
    if (is_square(operation, x))
        return combine(ir, location, GKP_MULTIPLY, x[0], x[0], result);
    return call_function(ir, location, operation, type, x, result);
}

/* Integers are held in 64 bits whatever their types, so a u64 with a signed one needs no float. */
static struct typed keep_integers(struct typed common, const struct value *operands, unsigned count)
{
    if (!operands[0].real && !operands[count - 1].real && !gk_is_integral(common.type))
        common = (struct typed){GKRT_I64, MIN(operands[0].strength, operands[count - 1].strength)};
    return common;
}

static struct typed type_to_fold_in(enum operation operation, const struct value *operands)
{
    unsigned count = operations[operation].operands;
    struct typed types[] = {type_of_value(operands), type_of_value(&operands[count - 1])};
    /* A quotient of integers is one too, until it is read as a float. */
    if (operation == OP_DIVIDE && !operands[0].real && !operands[1].real)
        operation = OP_FLOOR_DIVIDE;
    if (operation == OP_POWER && !operands[1].real && operands[1].number.integer < 0 &&
        operands[1].expression == NONE)
        return computing_type(OP_DIVIDE, types);
    struct typed type = computing_type(operation, types);
    return operations[operation].typing == FLOATING ? type : keep_integers(type, operands, count);
}

bool can_fold(enum operation operation, const struct value *operands)
{
    const struct value *last = &operands[operations[operation].operands - 1];
    if (operation == OP_COMPLEX || is_complex(operands) || is_complex(last))
        return false;
    /* Among tensors, `2 ** s` may yet turn out to be a fraction; see array_powers.c. */
    return operation != OP_POWER || last->expression == NONE ||
           !gk_is_integral(type_to_fold_in(operation, operands).type);
}

static bool promote_number(struct ir_builder *ir, const struct location *location, gkrt_type type,
                           bool rounds, struct value *value)
{
    return gk_is_integral(type) ||
           (rounds ? round_value(ir, location, type, value)
                   : convert(ir, location, working_type(type), "the expression", value));
}

static bool is_zero(const struct value *value)
{
    return value->expression == NONE && value->number.integer == 0;
}

static bool is_plain_integer(const struct value *value)
{
    return value->kind == VALUE_NUMBER && value->type == GKRT_I64 && value->strength == WEAK &&
           !value->quotient.location && !value->is_divided;
}

bool apply_to_numbers(struct ir_builder *ir, const struct location *location,
                      enum operation operation, struct value *operands)
{
    const struct operation_info *facts = &operations[operation];
    struct value *last = &operands[facts->operands - 1], result;
    /* A fast path for plain integers, which are most of what unrolling computes. */
    if (plan_operators[operation] && operation != OP_DIVIDE && is_plain_integer(operands) &&
        is_plain_integer(last))
        return fold(ir, location, operation, GKRT_I64, operands, operands);
    if (!require_number(ir, location, operands) || !require_number(ir, location, last))
        return false;
    if (is_complex(operands) || is_complex(last))
        return ERROR(ir, location, "a complex scalar can only be passed on as it is");
    if ((operation == OP_DIVIDE && is_zero(last) && !take_true_quotient(ir, last)) ||
        !read_quotients(ir, operation, operands))
        return false;
    struct typed type = type_to_fold_in(operation, operands);
    if (!(class_of(type.type) & facts->types))
        return ERROR(ir, location, "this operation takes integers, not floats");
    if (operation == OP_COMPLEX)
        return report_needs_kernel(ir, location);
    bool rounds_both = is_comparison(operation) &&
                       (is_rounded_to(operands, type.type) || is_rounded_to(last, type.type));
    for (struct value *x = operands; x <= last; x++) {
        bool rounds = rounds_both || (selects(operation) && is_rounded_to(x, type.type));
        if (!promote_number(ir, location, type.type, rounds, x))
            return false;
    }
    if (!fold(ir, location, operation, type.type, operands, &result))
        return false;
    if (result.real && !round_value(ir, location, working_type(type.type), &result))
        return false;
    set_type(&result, facts->typing == TEST ? GKRT_BOOL : type.type, type.strength);
    result.quotient.location = NULL;
    if (gk_is_integral(type.type) && !follow_quotients(ir, location, operation, operands, &result))
        return false;
    bool may_wrap = gk_types[result.type].type_class == GK_UNSIGNED && !result.quotient.location &&
                    operation != OP_DIVIDE;
    *operands = result;
    return !may_wrap || note_overflow(ir, location, result.type, operands);
}

bool choose_number(struct ir_builder *ir, const struct location *location, struct value operands[3])
{
    struct value result;
    if (!read_quotients(ir, OP_WHERE, operands))
        return false;
    struct typed types[] = {type_of_value(&operands[1]), type_of_value(&operands[2])};
    struct typed type = keep_integers(promote_types(types, 2), operands + 1, 2);
    for (struct value *x = operands + 1; x < operands + 3; x++)
        if (!promote_number(ir, location, type.type, is_rounded_to(x, type.type), x))
            return false;
    if (!apply(ir, location, GKP_SELECT, operands, 0, &result))
        return false;
    set_type(&result, type.type, type.strength);
    if (!follow_quotients(ir, location, OP_WHERE, operands, &result))
        return false;
    *operands = result;
    return true;
}

bool is_rounded_to(const struct value *value, gkrt_type type)
{
    return is_half(type) && value->strength == WEAK &&
           (value->expression != NONE ||
            (gk_as_real(value->number) != 0 && !overflows_type(value->number, type)));
}

bool report_needs_kernel(struct ir_builder *ir, const struct location *location)
{
    return ERROR(ir, location,
                 "'%.*s' takes a kernel to compute, so it is a tensor, where a number is needed; "
                 "assign it with '=' alone",
                 QUOTE(location));
}
