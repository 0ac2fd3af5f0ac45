/* C's operators, with a fault wherever C's result would be undefined. */
#include <math.h>
#include <string.h>

#include "runtime/plan/number.h"

static const char overflow[] = "the result overflows a 64-bit integer";

int gk_operand_count(enum gkp_operator operation)
{
    if (operation < GKP_ADD)
        return operation >= GKP_CAST;
    return operation == GKP_SELECT ? 3 : 2;
}

static struct gk_number divide(enum gkp_operator operation, int64_t a, int64_t b)
{
    if (b == 0)
        return gk_fault("division by zero");
    if (a == INT64_MIN && b == -1)
        return gk_fault(overflow);
    if (operation == GKP_REMAINDER)
        return gk_integer(a % b);
    bool rounds_up = operation == GKP_CEILING_DIVIDE && a % b != 0 && (a < 0) == (b < 0);
    return gk_integer(a / b + rounds_up);
}

static struct gk_number shift(enum gkp_operator operation, int64_t a, int64_t b)
{
    if (b < 0 || b > 63)
        return gk_fault("a shift count must be from 0 to 63");
    if (operation == GKP_SHIFT_RIGHT)
        return gk_integer(a >> b);
    int64_t shifted = (int64_t)((uint64_t)a << b);
    return shifted >> b == a ? gk_integer(shifted) : gk_fault(overflow);
}

static struct gk_number on_integers(enum gkp_operator operation, int64_t a, int64_t b)
{
    int64_t result;
    switch (operation) {
    case GKP_ADD:
        return __builtin_add_overflow(a, b, &result) ? gk_fault(overflow) : gk_integer(result);
    case GKP_SUBTRACT:
        return __builtin_sub_overflow(a, b, &result) ? gk_fault(overflow) : gk_integer(result);
    case GKP_MULTIPLY:
        return __builtin_mul_overflow(a, b, &result) ? gk_fault(overflow) : gk_integer(result);
    case GKP_MINIMUM:
        return gk_integer(a < b ? a : b);
    case GKP_MAXIMUM:
        return gk_integer(a > b ? a : b);
    case GKP_LESS:
        return gk_integer(a < b);
    case GKP_LESS_EQUAL:
        return gk_integer(a <= b);
    case GKP_EQUAL:
        return gk_integer(a == b);
    case GKP_NOT_EQUAL:
        return gk_integer(a != b);
    case GKP_SHIFT_LEFT:
    case GKP_SHIFT_RIGHT:
        return shift(operation, a, b);
    case GKP_BIT_AND:
        return gk_integer(a & b);
    case GKP_BIT_OR:
        return gk_integer(a | b);
    case GKP_BIT_XOR:
        return gk_integer(a ^ b);
    default:
        return divide(operation, a, b);
    }
}

static struct gk_number on_reals(enum gkp_operator operation, double a, double b)
{
    switch (operation) {
    case GKP_ADD:
        return gk_real(a + b);
    case GKP_SUBTRACT:
        return gk_real(a - b);
    case GKP_MULTIPLY:
        return gk_real(a * b);
    case GKP_DIVIDE:
        return gk_real(a / b);
    case GKP_MINIMUM:
        return gk_real(a < b || isnan(a) ? a : b);
    case GKP_MAXIMUM:
        return gk_real(a > b || isnan(a) ? a : b);
    case GKP_LESS:
        return gk_integer(a < b);
    case GKP_LESS_EQUAL:
        return gk_integer(a <= b);
    case GKP_EQUAL:
        return gk_integer(a == b);
    case GKP_NOT_EQUAL:
        return gk_integer(a != b);
    default:
        return gk_fault("this operator takes integers, not floats");
    }
}

static struct gk_number cast(struct gk_number number, gkrt_type type)
{
    if (type == GKRT_BOOL)
        return gk_integer(gk_as_real(number) != 0);
    if (gk_is_integral(type) && number.kind == GK_REAL) {
        if (!(number.real >= -0x1p63 && number.real < 0x1p63))
            return gk_fault("the float does not fit an integer");
        number = gk_integer((int64_t)number.real);
    }
    unsigned char bytes[GK_MAX_ELEMENT_SIZE];
    const char *fault = gk_store_number(number, type, bytes);
    return fault ? gk_fault(fault) : gk_load_number(type, bytes);
}

static const char *explain_requirement(uint64_t bits)
{
    if (bits == GKP_QUOTIENT)
        return "a '/' of integers drops a remainder, which NumPy would keep; make one side a float "
               "for the true quotient, or write floor_divide(a, b) for a whole one";
    return bits == GKP_UNSIGNED ? "a result does not fit its unsigned type, and a number never "
                                  "wraps; cast its operands to i64 for the exact value"
                                : "an assert of the kernel fails";
}

struct gk_number gk_apply(enum gkp_operator operation, const struct gk_number *operands,
                          uint64_t bits)
{
    if (operation == GKP_INTEGER)
        return gk_integer((int64_t)bits);
    if (operation == GKP_REAL) {
        double real;
        memcpy(&real, &bits, sizeof real);
        return gk_real(real);
    }
    struct gk_number a = operands[0];
    if (a.kind == GK_FAULT)
        return a;
    if (operation == GKP_CAST)
        return cast(a, (gkrt_type)bits);
    if (operation == GKP_NEGATE)
        return a.kind == GK_REAL ? gk_real(-a.real) : on_integers(GKP_SUBTRACT, 0, a.integer);
    if (operation == GKP_SELECT)
        return operands[gk_as_real(a) != 0 ? 1 : 2];
    struct gk_number b = operands[1];
    if (b.kind == GK_FAULT)
        return b;
    if (operation == GKP_REQUIRE)
        return gk_as_real(b) != 0 ? a : gk_fault(explain_requirement(bits));
    if (operation == GKP_APPLY)
        return gk_apply_function(bits, a, b);
    if (a.kind == GK_INTEGER && b.kind == GK_INTEGER)
        return on_integers(operation, a.integer, b.integer);
    return on_reals(operation, gk_as_real(a), gk_as_real(b));
}
