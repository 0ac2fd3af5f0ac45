/* What PTX instructions become. The counts are typical of ptxas's output, and the latencies, in
 * cycles, are those of an H100; bench/costs has a kernel for each kind. */
#include "compiler/ptx/warp.h"

enum { PLAIN = 4, DOUBLE = 8, SPECIAL = 18, EXCHANGE = 24, MATRIX = 32 };

static struct instruction_cost on(enum demand unit, float slots, float uses, float latency)
{
    return (struct instruction_cost){unit, slots, uses, latency, 0};
}

static const struct instruction_cost folded = {ISSUE_SLOTS, 0, 0, 0, 0};

/* From a shape such as .m16n8k16, for the warp. Four warps share a wgmma. */
static struct instruction_cost cost_of_product(const struct ptx_instruction *i)
{
    double flops = 0;
    unsigned bits = 64;
    EACH(m, i->modifiers) {
        struct ptx_type type = parse_ptx_type(*m);
        bits = type.kind ? MIN(bits, type.bits) : bits;
        if (m->at[1] != 'm' || m->at[2] < '1' || m->at[2] > '9')
            continue;
        flops = i->opcode == PTX_WGMMA ? 0.5 : 2;
        for (char *at = (char *)m->at + 1; *at == 'm' || *at == 'n' || *at == 'k';)
            flops *= (uint16_t)strtoul(at + 1, &at, 10);
    }
    /* wmma leaves out the type of f16 factors. */
    if (i->opcode == PTX_WMMA && bits == 32 && !has_modifier(i, ".tf32"))
        bits = 16;
    double weight = bits == 64 ? 16 : bits / 16.0;
    return (struct instruction_cost){TENSOR_FLOPS, 2, (float)(flops * weight), flops ? MATRIX : 0,
                                     (float)(flops / LANES)};
}

static struct instruction_cost cost_of_float(const struct ptx_instruction *i)
{
    bool is_double = i->type.bits == 64,
         is_approximate = has_modifier(i, ".approx") || has_modifier(i, ".full");
    struct instruction_cost cost =
        is_double ? on(DOUBLE_UNIT, 1, 1, DOUBLE) : on(SINGLE_UNIT, 1, 1, PLAIN);
    switch (i->opcode) {
    case PTX_ABS:
    case PTX_NEG:
        return folded;
    case PTX_DIV:
    case PTX_RCP:
    case PTX_SQRT:
    case PTX_RSQRT:
        cost = is_double        ? on(DOUBLE_UNIT, 22, 10, 120)
               : is_approximate ? on(SPECIAL_UNIT, 3, 1, SPECIAL + 2 * PLAIN)
                                : on(SPECIAL_UNIT, 14, 1, 60);
        break;
    case PTX_SIN:
    case PTX_COS:
    case PTX_EX2:
    case PTX_LG2:
    case PTX_TANH:
        cost = on(SPECIAL_UNIT, 2, 1, SPECIAL + PLAIN);
        break;
    case PTX_ADD:
    case PTX_SUB:
    case PTX_MUL:
    case PTX_FMA:
    case PTX_MAD:
        break;
    default:
        return is_double ? cost : on(INTEGER_UNIT, 1, 1, PLAIN);
    }
    cost.flops =
        (float)i->type.lanes * (i->opcode == PTX_FMA || i->opcode == PTX_MAD ? 2.0F : 1.0F);
    return cost;
}

/* Products run on the f32 lanes, and so may sums, which ptxas also joins in threes. */
static struct instruction_cost cost_of_integer(const struct ptx_instruction *i)
{
    float words = i->type.bits == 64 ? 2 : 1;
    bool by_constant = i->operands.count > 2 && i->operands.items[2].symbol == NONE;
    switch (i->opcode) {
    case PTX_CVT:
        return on(INTEGER_UNIT, 0.5F, 0.5F, PLAIN / 2.0F);
    case PTX_DIV:
    case PTX_REM:
        return by_constant  ? on(INTEGER_UNIT, 4 * words, 2 * words, 4 * PLAIN * words)
               : words == 1 ? on(SPECIAL_UNIT, 20, 3, 120)
                            : on(INTEGER_UNIT, 70, 40, 280);
    case PTX_MUL:
    case PTX_MAD:
        return on(SINGLE_UNIT, 2 * words - 1, 4 * words - 2, PLAIN * words);
    case PTX_ADD:
    case PTX_SUB:
        return on(INTEGER_UNIT, by_constant && words == 2 ? 0.5F : 1, 0.5F, PLAIN);
    case PTX_POPC:
    case PTX_CLZ:
    case PTX_BFIND:
    case PTX_BREV:
        return on(SPECIAL_UNIT, words, words, SPECIAL);
    default:
        return on(INTEGER_UNIT, words, words, PLAIN);
    }
}

struct instruction_cost cost_of_instruction(const struct ptx_instruction *i)
{
    bool is_constant = i->space == PTX_PARAM || i->space == PTX_CONST;
    if (i->opcode == PTX_MMA || i->opcode == PTX_WGMMA ||
        (i->opcode == PTX_WMMA && has_modifier(i, ".mma")))
        return cost_of_product(i);
    if (i->opcode == PTX_MOV || i->opcode == PTX_CVTA ||
        (i->family == PTX_ACCESSES && is_constant) ||
        (i->opcode == PTX_BRA && i->guard.symbol == NONE))
        return folded;
    if (i->family == PTX_COOPERATES)
        return on(L1_CYCLES, 1, 1, EXCHANGE);
    if (i->opcode == PTX_BAR || i->opcode == PTX_BARRIER)
        return on(L1_CYCLES, 1, 1, 0);
    if (i->family != PTX_COMPUTES)
        return on(ISSUE_SLOTS, 1, 0, 0);
    if (i->opcode == PTX_CVT && (i->type.kind == 'f' || i->source_type.kind == 'f'))
        return i->type.kind == i->source_type.kind && MIN(i->type.bits, i->source_type.bits) <= 16
                   ? on(INTEGER_UNIT, 1, 1, PLAIN)
                   : on(SPECIAL_UNIT, 1, 1, SPECIAL);
    return i->type.kind == 'f' && i->opcode != PTX_SELP ? cost_of_float(i) : cost_of_integer(i);
}
