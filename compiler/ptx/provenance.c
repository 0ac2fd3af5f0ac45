#include "compiler/ptx/provenance.h"

static void set_rest(struct provenance *v, uint64_t rest, unsigned known_bits)
{
    v->known_bits = (uint8_t)MIN(known_bits, ALL_BITS);
    v->rest = known_bits >= ALL_BITS ? rest : rest & ((UINT64_C(1) << known_bits) - 1);
}

static unsigned trailing_zeros(uint64_t number)
{
    return number ? (unsigned)__builtin_ctzll(number) : ALL_BITS;
}

void set_to_number(struct provenance *v, uint64_t number, unsigned known_bits)
{
    memset(v, 0, size_of_provenance(0));
    v->is_defined = true;
    v->bases = TIMES_ZERO;
    set_rest(v, number, known_bits);
}

void set_to_origin(struct provenance *v, struct term term)
{
    set_to_number(v, 0, is_linear(&term) ? ALL_BITS : 0);
    v->bases = term.is_base ? term.coefficients : TIMES_ZERO;
    v->terms[v->count++] = term;
}

static uint8_t either(uint8_t a, uint8_t b)
{
    return a | b;
}

static uint8_t sum(uint8_t a, uint8_t b)
{
    uint8_t result = (a & TIMES_ZERO ? b : 0) | (b & TIMES_ZERO ? a : 0);
    for (unsigned x = TIMES_ONE; x <= a; x *= 2)
        for (unsigned y = TIMES_ONE; (a & x) && y <= b; y *= 2)
            if (b & y)
                result |= (x | y) == (TIMES_ONE | TIMES_MINUS_ONE) ? TIMES_ZERO : SCRAMBLED;
    return result;
}

static uint8_t unless_zero(uint8_t coefficients, uint8_t replacement)
{
    return (coefficients & TIMES_ZERO) | (coefficients & ~TIMES_ZERO ? replacement : 0);
}

static uint8_t scrambled(uint8_t a, uint8_t b)
{
    return unless_zero(a | b, SCRAMBLED);
}

/* Returns whether the terms have changed. */
static bool merge_terms(struct provenance *v, const struct provenance *other,
                        uint8_t (*combine)(uint8_t, uint8_t))
{
    struct term merged[COUNT_OF(v->terms)];
    uint32_t count = 0;
    bool has_changed = false;
    for (uint32_t i = 0, j = 0; i < v->count || j < other->count;) {
        uint32_t left = i < v->count ? v->terms[i].origin : NONE,
                 right = j < other->count ? other->terms[j].origin : NONE;
        struct term none = left < right ? v->terms[i] : other->terms[j];
        none.coefficients = TIMES_ZERO;
        none.is_base = false;
        struct term a = left <= right ? v->terms[i++] : none,
                    b = right <= left ? other->terms[j++] : none, t = a;
        t.coefficients = combine(a.coefficients, b.coefficients);
        t.is_base |= b.is_base;
        has_changed |= t.coefficients != a.coefficients || t.is_base != a.is_base;
        /* Such a term moves into the rest. */
        if (combine == sum && left == right && (t.coefficients & SCRAMBLED) &&
            (is_linear(&a) || is_linear(&b)))
            set_rest(v, 0, 0);
        if (t.coefficients != TIMES_ZERO)
            merged[count++] = t;
    }
    memcpy(v->terms, merged, count * sizeof *merged);
    v->count = count;
    v->bases = combine(v->bases, other->bases);
    v->inputs |= other->inputs;
    return has_changed;
}

bool join_provenance(struct provenance *v, const struct provenance *other)
{
    if (!other->is_defined)
        return false;
    if (!v->is_defined) {
        memcpy(v, other, size_of_provenance(other->count));
        return true;
    }
    unsigned known_bits =
        MIN(MIN(v->known_bits, other->known_bits), trailing_zeros(v->rest ^ other->rest));
    uint8_t width = v->width == other->width ? v->width : MIXED_WIDTHS;
    bool has_changed = known_bits != v->known_bits || width != v->width ||
                       (other->bases & ~v->bases) || (other->inputs & ~v->inputs);
    set_rest(v, v->rest, known_bits);
    v->width = width;
    return merge_terms(v, other, either) || has_changed;
}

/* Returns whether both have values; if not, the result has none yet. */
static bool are_defined(struct provenance *v, const struct provenance *other)
{
    if (!other->is_defined)
        memset(v, 0, size_of_provenance(0));
    return v->is_defined;
}

void add_provenance(struct provenance *v, const struct provenance *other)
{
    if (!are_defined(v, other))
        return;
    set_rest(v, v->rest + other->rest, MIN(v->known_bits, other->known_bits));
    merge_terms(v, other, sum);
}

static uint8_t negated(uint8_t c)
{
    return (c & ~(TIMES_ONE | TIMES_MINUS_ONE)) | (c & TIMES_ONE ? TIMES_MINUS_ONE : 0) |
           (c & TIMES_MINUS_ONE ? TIMES_ONE : 0);
}

void negate_provenance(struct provenance *v)
{
    EACH_TERM(t, v)
    t->coefficients = negated(t->coefficients);
    v->bases = negated(v->bases);
    set_rest(v, -v->rest, v->known_bits);
}

/* How many of the low bits of the whole value are known. */
static unsigned known_low_bits(const struct provenance *v)
{
    EACH_TERM(t, v)
    if (is_linear(t))
        return 0;
    return v->known_bits;
}

/* What is scrambled may have been divided, so scaling it may bring the address back. */
static uint8_t scaled(uint8_t a, uint8_t b)
{
    return unless_zero((a | b) & ~SCRAMBLED, SCALED) | ((a | b) & SCRAMBLED);
}

/* The factor may be 1. */
static uint8_t maybe_scaled(uint8_t a, uint8_t b)
{
    return (a | b) & ~(TIMES_ZERO | SCALED) ? scrambled(a, b) : a | b;
}

void multiply_provenance(struct provenance *v, const struct provenance *other)
{
    if (!are_defined(v, other) || (is_constant(other) && other->rest == 1))
        return;
    if (is_constant(other) && other->rest == UINT64_MAX) {
        negate_provenance(v);
        return;
    }
    unsigned left = known_low_bits(v), right = known_low_bits(other),
             left_zeros = MIN(left, trailing_zeros(v->rest)),
             right_zeros = MIN(right, trailing_zeros(other->rest));
    set_rest(v, v->rest * other->rest, MIN(left + right_zeros, right + left_zeros));
    merge_terms(v, other, left_zeros || right_zeros || is_constant(other) ? scaled : maybe_scaled);
}

void scramble(struct provenance *v, const struct provenance *other)
{
    static const struct provenance number = {.is_defined = true, .bases = TIMES_ZERO};
    if (!are_defined(v, other ? other : &number))
        return;
    merge_terms(v, other ? other : &number, scrambled);
    set_rest(v, 0, 0);
}

void narrow(struct provenance *v, unsigned bits)
{
    if (bits >= ALL_BITS || bits == 0)
        return;
    EACH_TERM(t, v)
    if (!t->is_symbol) {
        if (is_linear(t))
            set_rest(v, 0, 0);
        t->coefficients = unless_zero(t->coefficients, SCALED);
        v->bases = t->is_base ? unless_zero(v->bases, SCALED) : v->bases;
    }
    /* A small number is the same however it is extended. */
    if (v->known_bits < ALL_BITS || v->rest >> (bits - 1))
        set_rest(v, v->rest, MIN(v->known_bits, bits));
}

static bool may_be_address(const struct term *t, bool needs_base)
{
    return (t->coefficients & (TIMES_ONE | SCRAMBLED)) && (t->is_base || !needs_base);
}

/* If it surely has one base, the other terms are offsets. If nothing looks like an address, any
 * term may be one. */
void keep_targets(struct provenance *v)
{
    bool has_base = false, has_address = false;
    EACH_TERM(t, v)
    {
        has_base |= v->bases == TIMES_ONE && may_be_address(t, true);
        has_address |= may_be_address(t, false);
    }
    uint32_t count = 0;
    EACH_TERM(t, v)
    if (!has_address || may_be_address(t, has_base))
        v->terms[count++] = *t;
    else if (is_linear(t))
        set_rest(v, 0, 0);
    v->count = count;
}
