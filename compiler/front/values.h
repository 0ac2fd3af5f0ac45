/* Numbers, durations and strings. This needs no syntax tree.
 *
 * A number has a type, by the same rules as a tensor. Arithmetic on constants is folded. What
 * depends on a scalar becomes a scalar expression, which the runtime evaluates before each run. */
#ifndef GKC_VALUES_H
#define GKC_VALUES_H

#include "compiler/ir/builder.h"

/* An integer that comes from `/` has two readings: truncated, as a shape or an index needs it, and
 * NumPy's true quotient. The value holds the first. This holds the second, until a use chooses. */
struct quotient {
    const struct location *location; /* of the division; NULL if there is none */
    bool
        is_compound; /* more arithmetic followed, so truncating the second may not give the first */
    bool is_settled; /* the integer was chosen, and the second reading is whether it is exact */
    bool is_named;   /* it went through a name, which never holds the true quotient */
    bool is_size;    /* it is a name for `size(x) / 2`, which `==` and `!=` take for a count */
    uint32_t expression;
    struct gk_number number;
};

/* A bool that says whether all the unsigned arithmetic that led to a number stayed within its
 * types. */
struct overflow {
    const struct location *location; /* of some that may not have; NULL if there is none */
    uint32_t expression;
    struct gk_number number;
};

struct value {
    enum { VALUE_NUMBER, VALUE_DURATION, VALUE_STRING } kind;
    gkrt_type type;
    enum strength strength;
    bool real;           /* its type is neither an integer nor a bool */
    uint32_t expression; /* NONE, unless it depends on a scalar */
    /* A constant's value, or else the value with the scalars as declared. Durations are
     * picoseconds. */
    struct gk_number number;
    struct quotient quotient;
    bool is_divided; /* it comes from `/`, so NumPy would have a float, even if it is exact */
    struct overflow overflow;
    const char *string;
};

static inline struct typed type_of_value(const struct value *value)
{
    return (struct typed){value->type, value->strength};
}

static inline bool is_complex(const struct value *value)
{
    return class_of(value->type) == COMPLEXES;
}

/* values.c */
struct value integer_value(int64_t integer);
struct value real_value(double real);
struct value truth_value(bool holds);
struct value string_value(const char *string);
/* Changes the type without converting the number. A bool is always weak, as Python's is. */
void set_type(struct value *value, gkrt_type type, enum strength strength);
uint32_t expression_of(struct ir_builder *ir, const struct value *value);
struct interval range_of_value(struct ir_builder *ir, const struct value *value);
/* Whether it is just a scalar's name, with no arithmetic. */
bool is_whole_scalar(const struct ir_builder *ir, const struct value *value);
bool fits_type(int64_t integer, gkrt_type type);
bool require_number(struct ir_builder *ir, const struct location *location,
                    const struct value *value);
bool require_constant(struct ir_builder *ir, const struct location *location,
                      const struct value *value);
/* Applies one of the plan's operators, which work on 64-bit integers and doubles. The result is
 * weak. */
bool apply(struct ir_builder *ir, const struct location *location, enum gkp_operator operation,
           const struct value *operands, uint64_t bits, struct value *result);
/* The same for two operands. */
bool combine(struct ir_builder *ir, const struct location *location, enum gkp_operator operation,
             struct value a, struct value b, struct value *result);
/* Rounds it to a float type, or checks that it fits an integer type. */
bool round_value(struct ir_builder *ir, const struct location *location, gkrt_type type,
                 struct value *value);
/* Does what `T(value)` does. */
bool cast_value(struct ir_builder *ir, const struct location *location, gkrt_type type,
                struct value *value);
/* Checks that `value` can be given to `receiver`, and gives it that type. */
bool convert(struct ir_builder *ir, const struct location *location, gkrt_type type,
             const char *receiver, struct value *value);
/* The same for an element of a tensor, which is data and not a count. */
bool convert_element(struct ir_builder *ir, const struct location *location, gkrt_type type,
                     const char *receiver, struct value *value);

/* varying_axes.c. The product of the lengths of the axes that have a bit. Estimates see its bound.
 */
struct value value_of_count(struct ir_builder *ir, const struct shape *shape, unsigned axes);
struct value value_of_size(const struct ir_builder *ir, uint32_t expression);

/* value_folding.c */
/* Whether an array expression can do the operation without a kernel. Quotients must have been read.
 */
bool can_fold(enum operation operation, const struct value *operands);
/* These two leave their result in `operands[0]`. */
bool apply_to_numbers(struct ir_builder *ir, const struct location *location,
                      enum operation operation, struct value *operands);
/* The first operand is a bool. */
bool choose_number(struct ir_builder *ir, const struct location *location,
                   struct value operands[3]);
/* Arithmetic on halves takes a weak number in f32. To be compared or selected, it is rounded to the
 * half as in NumPy, so that an element that was given 0.1 equals 0.1. This says whether it is. */
bool is_rounded_to(const struct value *value, gkrt_type type);
/* For the bits of a GKP_APPLY. */
enum operation operation_of_function(uint64_t bits);
bool report_needs_kernel(struct ir_builder *ir, const struct location *location);

/* value_overflows.c */
/* Records that a result of that unsigned type may not fit it. */
bool note_overflow(struct ir_builder *ir, const struct location *location, gkrt_type type,
                   struct value *value);
bool inherit_overflows(struct ir_builder *ir, enum gkp_operator operation,
                       const struct value *operands, struct value *result);
bool require_no_overflow(struct ir_builder *ir, struct value *value);

/* value_quotients.c */
/* Takes the true quotient, for a use as a float. */
bool take_true_quotient(struct ir_builder *ir, struct value *value);
/* Takes the integer, where a float could be meant too: it must be exact. */
bool take_exact_quotient(struct ir_builder *ir, struct value *value);
/* Takes the integer, where NumPy would truncate at the end: that must give the same. */
bool take_truncated_quotient(struct ir_builder *ir, struct value *value);
/* For a `let` or a `param`: refuses a later use as a float unless it is exact. */
bool name_quotient(struct ir_builder *ir, struct value *value);
/* Chooses the reading of each operand, as far as the operation decides it. */
bool read_quotients(struct ir_builder *ir, enum operation operation, struct value *operands);
/* Gives the integer result of an operation its second reading. */
bool follow_quotients(struct ir_builder *ir, const struct location *location,
                      enum operation operation, const struct value *operands, struct value *result);

#endif
