/* Where a value may come from. A value is a sum of *origins*, such as a parameter or the address of
 * a variable, each times a coefficient, and a rest of which the low bits may be known. */
#ifndef GKC_PTX_PROVENANCE_H
#define GKC_PTX_PROVENANCE_H

#include "compiler/base/alloc.h"

/* A set of these says what an origin's coefficient may be. */
enum {
    TIMES_ZERO = 1,
    TIMES_ONE = 2,
    TIMES_MINUS_ONE = 4,
    SCALED = 8,    /* a multiple or a part of it, which is no address as it stands */
    SCRAMBLED = 16 /* some function of it, which may be an address again */
};

enum { MOST_TERMS = 40, ALL_BITS = 64, MIXED_WIDTHS = 255 };

struct term {
    uint32_t origin;
    uint8_t coefficients;
    bool is_base;   /* it is known to be a pointer, and no offset */
    bool is_symbol; /* the address of a variable, which may fit in 32 bits */
};

struct provenance {
    bool is_defined; /* false until some path has given it a value; the rest is then zero */
    uint8_t bases;   /* what the coefficients of its bases may add up to */
    uint8_t width;   /* in bytes, with which it was stored to memory */
    /* The rest is all but the terms that are times one or minus one. */
    uint8_t known_bits;
    uint64_t rest;
    uint32_t inputs; /* a set of what it depends on in any way, to which the caller gives meaning */
    uint32_t count;
    /* By origin. Two values of MOST_TERMS may be combined, and the caller must then cut it down. */
    struct term terms[2 * MOST_TERMS];
};

#define EACH_TERM(t, v) \
    for (__typeof__(&*(v)->terms) t = (v)->terms; t < (v)->terms + (v)->count; t++)

static inline size_t size_of_provenance(uint32_t count)
{
    return offsetof(struct provenance, terms) + count * sizeof(struct term);
}

/* All of these change their first argument. */
void set_to_number(struct provenance *v, uint64_t number, unsigned known_bits);
void set_to_origin(struct provenance *v, struct term term);
/* Makes it either of the two, and returns whether that changed it. */
bool join_provenance(struct provenance *v, const struct provenance *other);
void add_provenance(struct provenance *v, const struct provenance *other);
void negate_provenance(struct provenance *v);
void multiply_provenance(struct provenance *v, const struct provenance *other);
/* Makes it some function of itself and of `other`, which may be NULL. */
void scramble(struct provenance *v, const struct provenance *other);
/* Keeps only its low bits. */
void narrow(struct provenance *v, unsigned bits);

static inline bool is_constant(const struct provenance *v)
{
    return v->count == 0 && v->known_bits == ALL_BITS;
}

static inline bool is_linear(const struct term *t)
{
    return t->coefficients & (TIMES_ONE | TIMES_MINUS_ONE);
}

/* Leaves the terms that the value may point into if it is an address. Its low bits are then those
 * of the offset from them. */
void keep_targets(struct provenance *v);

#endif
