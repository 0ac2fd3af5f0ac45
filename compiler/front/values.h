/* Numbers, durations and strings. A number has a type, by the same rules as a tensor. A constant is
 * folded; what depends on a scalar becomes an expression of the plan, for the runtime to finish. */
#ifndef GKC_VALUES_H
#define GKC_VALUES_H

#include "compiler/ir/module.h"

struct elaborator;

/* An integer that comes from `/` has two readings: truncated, and as NumPy's true quotient. This
 * holds the second until a use of the number chooses one. */
struct quotient {
    const struct location *location; /* of the division; NULL if there is none */
    bool is_compound; /* more arithmetic followed, so the first may not be the second, truncated */
    bool is_settled;  /* the integer was chosen; the second reading only says whether it is exact */
    bool is_named;    /* it went through a name, which never holds the true quotient */
    bool is_size;     /* a name for `size(x) / 2`, which `==` and `!=` take for a count */
    uint32_t expression;
    struct gk_number number;
};

/* Whether all the unsigned arithmetic that led to a number stays within its types. */
struct overflow {
    const struct location *location; /* of some that may not; NULL if there is none */
    uint32_t expression;
    struct gk_number number;
};

struct value {
    enum { VALUE_NUMBER, VALUE_DURATION, VALUE_STRING } kind;
    gkrt_type type;
    enum strength strength;
    bool real;               /* its type is no integer and no bool */
    uint32_t expression;     /* NONE, unless it depends on a scalar */
    struct gk_number number; /* then: with the scalars' declared values. Durations: ps */
    struct quotient quotient;
    bool is_divided; /* it comes from `/`, so NumPy would have a float, even if it is exact */
    struct overflow overflow;
    const char *string;
};

static inline bool is_complex(const struct value *value)
{
    return class_of(value->type) == COMPLEXES;
}

/* values.c */
struct value integer_value(int64_t integer);
struct value real_value(double real);
struct value truth_value(bool holds);
/* Only labels the number. A bool is always weak, as Python's. */
void set_type(struct value *value, gkrt_type type, enum strength strength);
uint32_t expression_of(struct elaborator *e, const struct value *value);
struct interval range_of_value(struct elaborator *e, const struct value *value);
bool is_whole_scalar(const struct elaborator *e, const struct value *value);
bool fits_type(int64_t integer, gkrt_type type);
bool require_number(struct elaborator *e, const struct location *location,
                    const struct value *value);
bool require_constant(struct elaborator *e, const struct location *location,
                      const struct value *value);
/* It must be a constant too. */
bool require_integer(struct elaborator *e, const struct location *location,
                     const struct value *value);
/* One operation of the plan, on 64-bit integers and doubles. Its result is weak. */
bool apply(struct elaborator *e, const struct location *location, enum gkp_operator operation,
           const struct value *operands, uint64_t bits, struct value *result);
/* Rounds it to a float type, or checks that it fits an integer type. */
bool round_value(struct elaborator *e, const struct location *location, gkrt_type type,
                 struct value *value);
/* As `T(value)`. */
bool cast_value(struct elaborator *e, const struct location *location, gkrt_type type,
                struct value *value);
/* Checks that `value` can be given to `receiver`, and gives it that type. */
bool convert(struct elaborator *e, const struct location *location, gkrt_type type,
             const char *receiver, struct value *value);
/* The same for an element of a tensor, which is data and not a count. */
bool convert_element(struct elaborator *e, const struct location *location, gkrt_type type,
                     const char *receiver, struct value *value);

/* folding.c */
/* Whether the operation can be done without a kernel. Quotients must have been read. */
bool can_fold(enum operation operation, const struct value *operands);
/* These two leave their result in `operands[0]`. */
bool apply_to_numbers(struct elaborator *e, const struct location *location,
                      enum operation operation, struct value *operands);
/* The first operand is a bool. */
bool choose_number(struct elaborator *e, const struct location *location, struct value operands[3]);
/* Arithmetic on halves takes a weak number in f32. To be compared or selected, it is rounded to the
 * half as in NumPy, so that an element that was given 0.1 equals 0.1. This says whether it is. */
bool is_rounded_to(const struct value *value, gkrt_type type);
bool report_needs_kernel(struct elaborator *e, const struct location *location);

/* overflows.c */
/* For a result of that unsigned type. */
bool note_overflow(struct elaborator *e, const struct location *location, gkrt_type type,
                   struct value *value);
bool inherit_overflows(struct elaborator *e, enum gkp_operator operation,
                       const struct value *operands, struct value *result);
bool require_no_overflow(struct elaborator *e, struct value *value);

/* quotients.c */
/* Takes the true quotient, for a use as a float. */
bool take_true_quotient(struct elaborator *e, struct value *value);
/* Takes the integer, where a float could be meant too: it must be exact. */
bool take_exact_quotient(struct elaborator *e, struct value *value);
/* Takes the integer, where NumPy would truncate at the end: that must give the same. */
bool take_truncated_quotient(struct elaborator *e, struct value *value);
/* For a `let` or a `param`: refuses a later use as a float unless it is exact. */
bool name_quotient(struct elaborator *e, struct value *value);
/* Chooses the reading of each operand, as far as the operation decides it. */
bool read_quotients(struct elaborator *e, enum operation operation, struct value *operands);
/* Gives the integer result of an operation its second reading. */
bool follow_quotients(struct elaborator *e, const struct location *location,
                      enum operation operation, const struct value *operands, struct value *result);

#endif
