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

/* implementations.c */
bool read_implements(struct elaborator *e, struct signature *signature,
                     const struct clause *clause);
/* Leaves `result` with no term if no kernel serves. `target` is as for `evaluate_product`. */
bool call_implementation(struct elaborator *e, struct contraction *c, struct target *target,
                         struct array *result);

static inline uint32_t axis_of(const struct contraction *c, char letter)
{
    return (uint32_t)(strchr(c->letters.at, letter) - c->letters.at);
}

static inline int64_t extent_of(const struct contraction *c, char letter)
{
    return c->space.extents[axis_of(c, letter)];
}

#endif
