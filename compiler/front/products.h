/* Contractions: einsum and `@`. A kernel that says it `implements` one is called for it. */
#ifndef GKC_PRODUCTS_H
#define GKC_PRODUCTS_H

#include "compiler/front/arrays.h"
#include "compiler/front/targets.h"

enum { MOST_FACTORS = 8 };

/* The letters of a tensor's axes. */
struct letters {
    char at[GKRT_MAX_RANK + 1];
};

struct contraction {
    const struct expression *syntax;
    const struct location *location; /* of its letters */
    struct array operands[MOST_FACTORS];
    struct letters inputs[MOST_FACTORS], output;
    uint32_t count;
    struct letters letters; /* by axis of the space */
    struct shape space;
    unsigned summed; /* a bit for each such axis of the space */
};

/* A line `implements "ik,kj->ij", FLAGS;` of a kernel. */
struct implementation {
    const struct signature *signature;
    const struct expression *flags;
    uint32_t formals[3]; /* the two operands, and the result */
    struct letters letters[3];
};

/* einsum.c */
/* Fills in `inputs` and `output`, given `count` and `location`. */
bool read_letters(struct elaborator *e, struct contraction *c, const char *text);

bool append_letter(struct elaborator *e, const struct contraction *c, struct letters *letters,
                   char letter);
/* Whether two axes may have the same letter. */
bool may_meet(struct elaborator *e, const struct shape *a, uint32_t i, const struct shape *b,
              uint32_t k);

/* contractions.c. A set of the space's axes has a bit for each. */
/* `c` needs all its members up to `count`. `target` is as for `evaluate_product`. */
bool contract(struct elaborator *e, struct contraction *c, struct target *target,
              struct array *result);
/* Fills in the other members. */
bool measure_space(struct elaborator *e, struct contraction *c);
/* Those along which it is not broadcast. */
unsigned axes_of_operand(const struct contraction *c, uint32_t i);
double count_points_of(const struct contraction *c, unsigned axes);
struct shape shape_of_letters(const struct contraction *c, struct letters letters);
/* Transposes and broadcasts. `to` has each letter once, and lacks only those of length 1. */
bool rearrange(struct elaborator *e, const struct contraction *c, struct array *array,
               struct letters from, struct letters to);

/* The functions below that have a `result` leave it with no term if they do not apply. */

/* contraction_order.c */
bool contract_in_pairs(struct elaborator *e, struct contraction *c, struct target *target,
                       struct array *result);

/* matrix_products.c */
bool multiply_matrices(struct elaborator *e, const struct contraction *c, struct target *target,
                       struct array *result);

/* widened_constants.c. If it can, makes a load of constant halves into one of that type. */
void widen_constant(struct elaborator *e, struct array *array, gkrt_type type);

/* implementations.c */
bool read_implements(struct elaborator *e, struct signature *signature,
                     const struct clause *clause);
bool imports_blas(const struct elaborator *e);
/* Calls a kernel that the graph has declared or imported. */
bool call_implementation(struct elaborator *e, struct contraction *c, struct target *target,
                         struct array *result);
/* Calls one of std/blas.gk, once. A target gets `shape`, which has as many elements as the result.
 */
bool call_standard_product(struct elaborator *e, struct contraction *c, struct target *target,
                           const struct shape *shape, struct array *result);

static inline uint32_t axis_of(const struct contraction *c, char letter)
{
    return (uint32_t)(strchr(c->letters.at, letter) - c->letters.at);
}

static inline int64_t extent_of(const struct contraction *c, char letter)
{
    return c->space.extents[axis_of(c, letter)];
}

#endif
