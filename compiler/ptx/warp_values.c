/* Integers are computed exactly, since addresses and branches need them. Any other result is marked
 * as guessed, and is a copy of an operand, which keeps its pattern across the lanes. */
#include "compiler/ptx/warp.h"

#define FOR_ALL(statement)            \
    for (int l = 0; l < LANES; l++) { \
        statement;                    \
    }

static void read_special(const struct sampler *s, struct gk_ptx_span name, char component,
                         struct lanes *v)
{
    const uint32_t *block = s->launch->block;
    int axis = component == 'y' ? 1 : component == 'z' ? 2 : 0;
    uint32_t below = axis == 0 ? 1 : axis == 1 ? block[0] : block[0] * block[1];
    fill_lanes(v, 0, 0);
    if (gk_ptx_is(name, "%tid"))
        FOR_ALL(v->of[l] = (s->first_thread + (uint32_t)l) / below % block[axis])
    else if (gk_ptx_is(name, "%laneid"))
        FOR_ALL(v->of[l] = (uint64_t)l)
    else if (gk_ptx_is(name, "%ntid"))
        fill_lanes(v, block[axis], 0);
    else if (gk_ptx_is(name, "%ctaid"))
        fill_lanes(v, s->block[axis], DEPENDS_ON_BLOCK);
    else if (gk_ptx_is(name, "%nctaid"))
        fill_lanes(v, s->launch->grid[axis], 0);
    else if (gk_ptx_is(name, "%warpid"))
        fill_lanes(v, s->first_thread / LANES, 0);
    else
        fill_lanes(v, 1, IS_GUESSED);
}

void read_lanes(const struct sampler *s, const struct routine *r, const struct ptx_operand *o,
                struct lanes *v)
{
    if (o->symbol == NONE && o->elements.count > 0) {
        read_lanes(s, r, o->elements.items, v);
        v->flags |= IS_GUESSED;
        return;
    }
    if (o->symbol == NONE)
        fill_lanes(v, 0, 0);
    else if (r->body->symbols.items[o->symbol].kind == PTX_SPECIAL_REGISTER)
        read_special(s, o->name, o->component, v);
    else
        *v = r->values[o->symbol];
    if (o->is_negated)
        FOR_ALL(v->of[l] = !v->of[l])
    if (o->number)
        FOR_ALL(v->of[l] += o->number)
}

static void extend(struct lanes *v, struct ptx_type type)
{
    if (type.bits == 0 || type.bits >= 64)
        return;
    uint64_t mask = (UINT64_C(1) << type.bits) - 1, sign = type.kind == 's' ? mask / 2 + 1 : 0;
    FOR_ALL(v->of[l] = ((v->of[l] & mask) ^ sign) - sign)
}

void read_typed(const struct sampler *s, const struct routine *r, const struct ptx_instruction *i,
                size_t index, struct ptx_type type, struct lanes *v)
{
    if (index < i->operands.count)
        read_lanes(s, r, &i->operands.items[index], v);
    else
        fill_lanes(v, 0, 0);
    extend(v, type);
}

void write_lanes(const struct sampler *s, struct routine *r, const struct ptx_operand *o,
                 lane_set active, const struct lanes *v)
{
    EACH(element, o->elements)
        write_lanes(s, r, element, active, v);
    if (o->symbol == NONE || r->body->symbols.items[o->symbol].kind != PTX_REGISTER)
        return;
    struct lanes *own = &r->values[o->symbol];
    if (active == UINT32_MAX) {
        *own = *v;
        return;
    }
    EACH_LANE(lane, active)
    own->of[lane] = v->of[lane];
    /* A trial must not take the other lanes for known. */
    own->flags = v->flags | (s->trial ? own->flags : 0);
    own->ready = v->ready;
}

enum { IS_LESS = 1, IS_EQUAL = 2, IS_GREATER = 4 };

static unsigned accepted_orders(const struct ptx_instruction *i)
{
    static const struct {
        char name[3];
        unsigned orders;
    } tests[] = {{"eq", IS_EQUAL},
                 {"ne", IS_LESS | IS_GREATER},
                 {"lt", IS_LESS},
                 {"le", IS_LESS | IS_EQUAL},
                 {"lo", IS_LESS},
                 {"ls", IS_LESS | IS_EQUAL},
                 {"gt", IS_GREATER},
                 {"ge", IS_GREATER | IS_EQUAL},
                 {"hi", IS_GREATER},
                 {"hs", IS_GREATER | IS_EQUAL},
                 {"nu", IS_LESS | IS_EQUAL | IS_GREATER}};
    EACH(m, i->modifiers)
        for (size_t k = 0; k < COUNT_OF(tests); k++)
            if (m->length > 2 && memcmp(m->at + 1, tests[k].name, 2) == 0)
                return tests[k].orders;
    return 0;
}

/* Floats then compare as signed integers do. One that is guessed is 1, which keeps clear of the
 * slow paths that mathematical functions have for extreme values. */
static void order_floats(struct lanes *v, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (MIN(bits, 64) - 1);
    if (v->flags & IS_GUESSED)
        FOR_ALL(v->of[l] = bits == 64 ? UINT64_C(0x3ff) << 52 : bits == 32 ? 0x3f800000 : 0x3c00)
    FOR_ALL(v->of[l] = v->of[l] & sign ? -(v->of[l] & (sign - 1)) : v->of[l])
}

/* Guessed values are never equal. Unless one is a literal, half of the lanes have each order. */
static void compare(struct sampler *s, const struct ptx_instruction *i, struct lanes *a,
                    struct lanes *b)
{
    unsigned accepted = accepted_orders(i);
    bool is_guessed = (a->flags | b->flags) & IS_GUESSED;
    uint64_t bias =
        i->source_type.kind == 's' || i->source_type.kind == 'f' ? UINT64_C(1) << 63 : 0;
    if (i->source_type.kind == 'f') {
        order_floats(a, i->source_type.bits);
        order_floats(b, i->source_type.bits);
    }
    if (is_guessed && i->operands.count > 2 && i->operands.items[2].symbol != NONE) {
        s->random = s->random * 6364136223846793005u + 1442695040888963407u;
        FOR_ALL(a->of[l] = (accepted & (s->random >> (32 + l) & 1 ? IS_LESS : IS_GREATER)) != 0)
        return;
    }
    unsigned if_equal = is_guessed ? IS_GREATER : IS_EQUAL;
    FOR_ALL(a->of[l] = (accepted & (a->of[l] == b->of[l]                    ? if_equal
                                    : (a->of[l] ^ bias) < (b->of[l] ^ bias) ? IS_LESS
                                                                            : IS_GREATER)) != 0)
}

static void multiply(const struct ptx_instruction *i, struct lanes *a, const struct lanes *b)
{
    __extension__ typedef unsigned __int128 wide;
    __extension__ typedef __int128 signed_wide;
    if (!has_modifier(i, ".hi"))
        FOR_ALL(a->of[l] *= b->of[l])
    else if (i->type.bits < 64)
        FOR_ALL(a->of[l] = a->of[l] * b->of[l] >> i->type.bits)
    else if (i->type.kind == 's')
        FOR_ALL(a->of[l] = (uint64_t)((signed_wide)(int64_t)a->of[l] * (int64_t)b->of[l] >> 64))
    else
        FOR_ALL(a->of[l] = (uint64_t)((wide)a->of[l] * b->of[l] >> 64))
}

static uint64_t quotient(uint64_t a, uint64_t b, bool is_signed)
{
    return b == 0            ? 0
           : !is_signed      ? a / b
           : b == UINT64_MAX ? -a
                             : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t shifted_right(uint64_t a, uint64_t count, bool is_signed)
{
    uint64_t fill = is_signed && (int64_t)a < 0 ? UINT64_MAX : 0;
    return count > 63 ? fill : ((a ^ fill) >> count) ^ fill;
}

static uint64_t low_bits(uint64_t count)
{
    return count > 63 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static uint64_t bit_length(uint64_t a)
{
    return a ? 64 - (uint64_t)__builtin_clzll(a) : 0;
}

/* False for an instruction that is not modelled. */
static bool compute_integers(const struct ptx_instruction *i, struct lanes *result,
                             const struct lanes *second, const struct lanes *third)
{
    uint64_t *a = result->of;
    const uint64_t *b = second->of, *c = third->of;
    bool is_signed = i->type.kind == 's';
    uint64_t bias = is_signed ? UINT64_C(1) << 63 : 0;
    /* clang-format off */
    switch (i->opcode) {
    case PTX_CVT: case PTX_CVTA: break;
    case PTX_ADD: FOR_ALL(a[l] += b[l]) break;
    case PTX_SUB: FOR_ALL(a[l] -= b[l]) break;
    case PTX_MUL: case PTX_MUL24: case PTX_MAD: case PTX_MAD24:
        multiply(i, result, second);
        FOR_ALL(a[l] += c[l]) break;
    case PTX_DIV: FOR_ALL(a[l] = quotient(a[l], b[l], is_signed)) break;
    case PTX_REM: FOR_ALL(a[l] -= quotient(a[l], b[l], is_signed) * b[l]) break;
    case PTX_NEG: FOR_ALL(a[l] = -a[l]) break;
    case PTX_ABS: FOR_ALL(a[l] = (int64_t)a[l] < 0 ? -a[l] : a[l]) break;
    case PTX_MIN: FOR_ALL(a[l] = MIN(a[l] ^ bias, b[l] ^ bias) ^ bias) break;
    case PTX_MAX: FOR_ALL(a[l] = MAX(a[l] ^ bias, b[l] ^ bias) ^ bias) break;
    case PTX_AND: FOR_ALL(a[l] &= b[l]) break;
    case PTX_OR: FOR_ALL(a[l] |= b[l]) break;
    case PTX_XOR: FOR_ALL(a[l] ^= b[l]) break;
    case PTX_NOT: FOR_ALL(a[l] = ~a[l]) break;
    case PTX_SHL: FOR_ALL(a[l] = b[l] > 63 ? 0 : a[l] << b[l]) break;
    case PTX_SHR: FOR_ALL(a[l] = shifted_right(a[l], b[l], is_signed)) break;
    case PTX_BFE: FOR_ALL(a[l] = shifted_right(a[l], b[l], false) & low_bits(c[l])) break;
    case PTX_POPC: FOR_ALL(a[l] = (uint64_t)__builtin_popcountll(a[l])) break;
    case PTX_CLZ: FOR_ALL(a[l] = i->type.bits - bit_length(a[l])) break;
    default: return false;
    }
    /* clang-format on */
    return true;
}

static void insert_bits(const struct sampler *s, const struct routine *r,
                        const struct ptx_instruction *i, struct lanes *field,
                        const struct lanes *into, const struct lanes *position)
{
    struct lanes length;
    read_typed(s, r, i, 4, i->type, &length);
    for (int l = 0; l < LANES; l++) {
        uint64_t shift = position->of[l] & 63, mask = low_bits(length.of[l]) << shift;
        field->of[l] = (into->of[l] & ~mask) | (field->of[l] << shift & mask);
    }
}

void compute_lanes(struct sampler *s, const struct routine *r, const struct ptx_instruction *i,
                   struct lanes *result)
{
    struct lanes b, c;
    struct moment ready = result->ready;
    struct ptx_type type = i->type;
    bool is_float = i->type.kind == 'f' || i->source_type.kind == 'f';
    read_typed(s, r, i, 1, i->source_type, result);
    result->ready = ready;
    if (i->opcode == PTX_MOV) {
        result->flags |= i->operands.items[0].kind == PTX_VECTOR ? IS_GUESSED : 0;
        return;
    }
    if (i->opcode != PTX_SETP && i->opcode != PTX_SELP && (is_float || i->family != PTX_COMPUTES)) {
        result->flags |= IS_GUESSED;
        return;
    }
    type.bits = (uint8_t)(type.bits * (has_modifier(i, ".wide") ? 2 : 1));
    read_typed(s, r, i, 2, i->source_type, &b);
    read_typed(s, r, i, 3, type, &c);
    if (i->opcode == PTX_SETP) {
        compare(s, i, result, &b);
        if (i->operands.count > 3 && has_modifier(i, ".and"))
            FOR_ALL(result->of[l] &= c.of[l])
        else if (i->operands.count > 3)
            FOR_ALL(result->of[l] |= c.of[l] & 1)
    } else if (i->opcode == PTX_SELP) {
        FOR_ALL(result->of[l] = c.of[l] & 1 ? result->of[l] : b.of[l])
    } else if (i->opcode == PTX_BFI) {
        insert_bits(s, r, i, result, &b, &c);
    } else if (!compute_integers(i, result, &b, &c)) {
        result->flags |= IS_GUESSED;
    }
    result->flags |= b.flags | c.flags;
    if (i->opcode != PTX_SETP)
        extend(result, type);
}
