/* The elementwise operations of array expressions, and their typing rules, which follow NumPy. */
#ifndef GKC_OPERATIONS_H
#define GKC_OPERATIONS_H

#include "compiler/base/shape.h"

enum { BOOLS = 1, INTEGERS = 2, FLOATS = 4, COMPLEXES = 8 };
enum { EXACT = BOOLS | INTEGERS, REALS = EXACT | FLOATS, ANY = REALS | COMPLEXES };

/* How the type that is computed in, and the result's, follow from the operands' common type. */
enum typing {
    SAME,
    NUMERIC,  /* a bool becomes an i8 */
    FLOATING, /* an integer becomes a float */
    TEST,     /* the result is a bool */
    PART      /* the result is not complex */
};

/* X(constant, name, operands, types, typing, flops, C's operator for it). Those with no operator
 * are calls of gkc_math.h. */
#define ELEMENT_OPERATIONS(X)                                \
    X(ADD, add, 2, ANY, SAME, 1, "+")                        \
    X(SUBTRACT, subtract, 2, ANY & ~BOOLS, SAME, 1, "-")     \
    X(MULTIPLY, multiply, 2, ANY, SAME, 1, "*")              \
    X(DIVIDE, divide, 2, ANY, FLOATING, 8, "/")              \
    X(NEGATIVE, negative, 1, ANY & ~BOOLS, SAME, 1, "-")     \
    X(FLOOR_DIVIDE, floor_divide, 2, REALS, NUMERIC, 30, "") \
    X(REMAINDER, remainder, 2, REALS, NUMERIC, 30, "")       \
    X(POWER, power, 2, ANY, NUMERIC, 60, "")                 \
    X(AND, bitwise_and, 2, EXACT, SAME, 1, "&")              \
    X(OR, bitwise_or, 2, EXACT, SAME, 1, "|")                \
    X(XOR, bitwise_xor, 2, EXACT, SAME, 1, "^")              \
    X(INVERT, invert, 1, EXACT, SAME, 1, "~")                \
    X(LEFT_SHIFT, left_shift, 2, EXACT, NUMERIC, 1, "")      \
    X(RIGHT_SHIFT, right_shift, 2, EXACT, NUMERIC, 1, "")    \
    X(EQUAL, equal, 2, ANY, TEST, 1, "==")                   \
    X(NOT_EQUAL, not_equal, 2, ANY, TEST, 1, "!=")           \
    X(LESS, less, 2, REALS, TEST, 1, "<")                    \
    X(LESS_EQUAL, less_equal, 2, REALS, TEST, 1, "<=")       \
    X(GREATER, greater, 2, REALS, TEST, 1, ">")              \
    X(GREATER_EQUAL, greater_equal, 2, REALS, TEST, 1, ">=") \
    X(MINIMUM, minimum, 2, REALS, SAME, 1, "")               \
    X(MAXIMUM, maximum, 2, REALS, SAME, 1, "")               \
    X(ABS, abs, 1, ANY, PART, 1, "")                         \
    X(SIGN, sign, 1, INTEGERS | FLOATS, SAME, 2, "")         \
    X(REAL, real, 1, ANY, PART, 0, "")                       \
    X(IMAG, imag, 1, ANY, PART, 0, "")                       \
    X(CONJ, conj, 1, ANY, NUMERIC, 0, "")                    \
    X(COMPLEX, complex, 2, REALS, FLOATING, 0, "")           \
    X(FLOOR, floor, 1, REALS, SAME, 1, "")                   \
    X(CEIL, ceil, 1, REALS, SAME, 1, "")                     \
    X(TRUNC, trunc, 1, REALS, SAME, 1, "")                   \
    X(RINT, rint, 1, REALS, FLOATING, 1, "")                 \
    X(COPYSIGN, copysign, 2, REALS, FLOATING, 1, "")         \
    X(ISNAN, isnan, 1, ANY, TEST, 1, "")                     \
    X(ISINF, isinf, 1, ANY, TEST, 1, "")                     \
    X(SQRT, sqrt, 1, ANY, FLOATING, 8, "")                   \
    X(EXP, exp, 1, ANY, FLOATING, 20, "")                    \
    X(LOG, log, 1, ANY, FLOATING, 20, "")                    \
    X(SIN, sin, 1, ANY, FLOATING, 30, "")                    \
    X(COS, cos, 1, ANY, FLOATING, 30, "")                    \
    X(CBRT, cbrt, 1, REALS, FLOATING, 30, "")                \
    X(EXP2, exp2, 1, REALS, FLOATING, 20, "")                \
    X(EXPM1, expm1, 1, REALS, FLOATING, 30, "")              \
    X(LOG2, log2, 1, REALS, FLOATING, 20, "")                \
    X(LOG10, log10, 1, REALS, FLOATING, 20, "")              \
    X(LOG1P, log1p, 1, REALS, FLOATING, 30, "")              \
    X(TAN, tan, 1, REALS, FLOATING, 40, "")                  \
    X(ARCSIN, arcsin, 1, REALS, FLOATING, 30, "")            \
    X(ARCCOS, arccos, 1, REALS, FLOATING, 30, "")            \
    X(ARCTAN, arctan, 1, REALS, FLOATING, 30, "")            \
    X(ARCTAN2, arctan2, 2, REALS, FLOATING, 40, "")          \
    X(HYPOT, hypot, 2, REALS, FLOATING, 20, "")              \
    X(SINH, sinh, 1, REALS, FLOATING, 30, "")                \
    X(COSH, cosh, 1, REALS, FLOATING, 30, "")                \
    X(TANH, tanh, 1, REALS, FLOATING, 30, "")                \
    X(ARCSINH, arcsinh, 1, REALS, FLOATING, 40, "")          \
    X(ARCCOSH, arccosh, 1, REALS, FLOATING, 40, "")          \
    X(ARCTANH, arctanh, 1, REALS, FLOATING, 40, "")          \
    X(ERF, erf, 1, REALS, FLOATING, 30, "")

#define AS_OPERATION(constant, ...) OP_##constant,
enum operation {
    ELEMENT_OPERATIONS(AS_OPERATION) /* and those that only nodes have: */
    OP_CONSTANT,                     /* `bits` is an integer, or a double */
    OP_VALUE, /* the scalar expression `source`, passed as the type in `bits` */
    OP_INDEX, /* the value of its index map */
    OP_LOAD,  /* from operand `source`, of type `bits`; an input is added to the index */
    OP_STORE, /* stores its input; the rest is as for a load */
    /* Its first input if that is from 0 to `bits` - 1, else 0; a check rules that out. A second
     * input is a length that stands for `bits`. */
    OP_BOUND,
    OP_CAST,
    OP_TO_ODD, /* 64 bits to f32, rounding to odd, so that a second rounding is still correct */
    OP_ROUND,  /* rounds an f32 to the precision of the type in `bits` */
    OP_WHERE,
    OP_REDUCE, /* combines with the operation `bits`; `source` marks a sum with no wider type */
    OP_ARGMAX  /* only as the `bits` of an OP_REDUCE, whose second input is the index */
};

struct operation_info {
    const char *name;
    unsigned operands, types;
    enum typing typing;
    unsigned flops;
    const char *symbol;
};
extern const struct operation_info operations[OP_CONSTANT];

/* One of BOOLS, INTEGERS, FLOATS and COMPLEXES, which are in the order of promotion. */
unsigned class_of(gkrt_type type);
/* NumPy's result_type. */
gkrt_type common_type(gkrt_type a, gkrt_type b);

/* How firmly an operand keeps its type. A result has the least of these among its operands. */
enum strength {
    STRONG,   /* a tensor, or a cast */
    DECLARED, /* a scalar or a def's parameter: as strong, but an integer adopts a float's type */
    WEAK      /* as Python's numbers: it adopts the type of the others, unless its kind is higher */
};

struct typed {
    gkrt_type type;
    enum strength strength;
};

struct typed promote_types(const struct typed *operands, size_t count);
/* The type that an operation's operands are converted to, and that of its result. */
struct typed computing_type(enum operation operation, const struct typed *operands);
struct typed result_type(enum operation operation, struct typed computed);

static inline bool is_comparison(enum operation operation)
{
    return operation >= OP_EQUAL && operation <= OP_GREATER_EQUAL;
}

/* Whether the result is always one of the operands. */
static inline bool selects(enum operation operation)
{
    return operation == OP_MINIMUM || operation == OP_MAXIMUM || operation == OP_WHERE;
}

static inline bool is_half(gkrt_type type)
{
    return type == GKRT_F16 || type == GKRT_BF16;
}

/* The type that nodes compute in. Half-precision floats exist only in memory. */
static inline gkrt_type working_type(gkrt_type type)
{
    return is_half(type) ? GKRT_F32 : type;
}

#endif
