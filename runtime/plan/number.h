/* Element types, and checked arithmetic on 64-bit integers and doubles. The compiler folds
 * constants with the same functions that the runtime evaluates scalars with. */
#ifndef GK_NUMBER_H
#define GK_NUMBER_H

#include <stdbool.h>

#include "runtime/plan/format.h"

enum gk_type_class { GK_SIGNED, GK_UNSIGNED, GK_BOOLEAN, GK_FLOAT, GK_COMPLEX };
enum { GK_TYPE_COUNT = GKRT_BOOL + 1, GK_MAX_ELEMENT_SIZE = 16 };

struct gk_type {
    const char *name;
    uint32_t size;
    enum gk_type_class type_class;
};

extern const struct gk_type gk_types[GK_TYPE_COUNT];

static inline bool gk_is_integral(gkrt_type type)
{
    return gk_types[type].type_class < GK_FLOAT;
}

/* A fault travels like a NaN, so that the branch of `?:` not taken cannot fail a run. */
struct gk_number {
    enum { GK_INTEGER, GK_REAL, GK_FAULT } kind;
    union {
        int64_t integer;
        double real;
        const char *fault;
    };
};

static inline struct gk_number gk_integer(int64_t value)
{
    return (struct gk_number){.kind = GK_INTEGER, .integer = value};
}

static inline struct gk_number gk_real(double value)
{
    return (struct gk_number){.kind = GK_REAL, .real = value};
}

static inline struct gk_number gk_fault(const char *why)
{
    return (struct gk_number){.kind = GK_FAULT, .fault = why};
}

static inline double gk_as_real(struct gk_number number)
{
    return number.kind == GK_REAL ? number.real : (double)number.integer;
}

int gk_operand_count(enum gkp_operator operation);
/* Any operator but GKP_SCALAR. `bits` is as in struct gkp_expression. */
struct gk_number gk_apply(enum gkp_operator operation, const struct gk_number *operands,
                          uint64_t bits);
static inline bool gk_takes_two(enum gkp_function_name name)
{
    return name <= GKP_OF_fmod || name == GKP_OF_remainder || name == GKP_OF_floor_divide;
}

/* mathematics.c. GKP_APPLY, on numbers that are not faults. */
struct gk_number gk_apply_function(uint64_t bits, struct gk_number x, struct gk_number y);

struct gk_number gk_load_number(gkrt_type type, const void *bytes);
/* An element's value, for messages. */
struct gk_element_text {
    char text[48];
};
struct gk_element_text gk_format_element(gkrt_type type, const void *bytes);
/* Rounds to nearest even. Returns NULL, or why the number has no value of that type. */
const char *gk_store_number(struct gk_number number, gkrt_type type, void *bytes);

#endif
