/* Long loops are not interpreted in full. Once the two sides of each exit test approach each other
 * by a steady step, the number of iterations that are left is known. */
#include "compiler/ptx/warp.h"

enum { DEEPEST_CONDITION = 4, MOST_TESTS = 16, MOST_CARRIED = 256 };

/* By symbol. */
struct definitions {
    uint32_t count, last;
    uint32_t carried_by; /* the loop that listed it last */
};

static void add_tests(struct pool *pool, const struct routine *r, const struct definitions *defined,
                      uint32_t symbol, unsigned depth, struct loop_state *loop)
{
    if (symbol == NONE || !defined[symbol].count || depth > DEEPEST_CONDITION)
        return;
    const struct ptx_instruction *i = &r->body->instructions.items[defined[symbol].last];
    if (i->opcode == PTX_SETP && i->source_type.kind != 'f' && loop->tests.count < MOST_TESTS)
        POOL_PUSH(pool, loop->tests, (struct progression){.source = defined[symbol].last});
    for (size_t k = 1; i->type.kind == 'p' && k < MIN(i->operands.count, 3); k++)
        add_tests(pool, r, defined, i->operands.items[k].symbol, depth + 1, loop);
}

/* A register that is carried from one iteration to the next has a first value too. */
static void prepare_block(struct pool *pool, struct routine *r, struct definitions *defined,
                          uint32_t block, uint32_t loop)
{
    const struct ptx_block *b = &r->body->blocks.items[block];
    const struct ptx_instruction *first = &r->body->instructions.items[b->instructions.first],
                                 *last = first + b->instructions.count - 1;
    struct loop_state *state = &r->loop_states[loop];
    for (const struct ptx_instruction *i = first; i <= last; i++) {
        uint32_t symbol = i->has_result ? i->operands.items[0].symbol : NONE;
        if (symbol == NONE || i->type.kind == 'f' || defined[symbol].count < 2 ||
            defined[symbol].carried_by == loop || state->carried.count == MOST_CARRIED)
            continue;
        defined[symbol].carried_by = loop;
        POOL_PUSH(pool, state->carried, (struct progression){.source = symbol});
    }
    bool leaves = last->opcode == PTX_RET || last->opcode == PTX_EXIT;
    EACH(next, b->successors)
        leaves |= !is_in_loop(&r->loops, *next, loop);
    if (leaves)
        add_tests(pool, r, defined, last->guard.symbol, 0, state);
}

static void prepare_blocks(struct pool *pool, struct routine *r, struct definitions *defined,
                           uint32_t inner, uint32_t loop)
{
    EACH(block, r->loops.loops.items[inner].blocks)
        if (r->loops.innermost[*block] == inner)
            prepare_block(pool, r, defined, *block, loop);
        else
            prepare_blocks(pool, r, defined, r->loops.innermost[*block], loop);
}

void prepare_loops(struct pool *pool, struct routine *r)
{
    struct definitions *defined = POOL_ARRAY(pool, struct definitions, r->body->symbols.count);
    EACH(i, r->body->instructions)
        if (i->has_result && i->operands.items[0].symbol != NONE) {
            defined[i->operands.items[0].symbol].count++;
            defined[i->operands.items[0].symbol].last = (uint32_t)(i - r->body->instructions.items);
        }
    r->loop_states = POOL_ARRAY(pool, struct loop_state, r->loops.loops.count);
    for (uint32_t loop = 1; loop < r->loops.loops.count; loop++)
        prepare_blocks(pool, r, defined, loop, loop);
}

static void observe(struct progression *p, const struct lanes *now, lane_set active)
{
    p->is_steady = true;
    EACH_LANE(lane, active)
    {
        p->is_steady &= now->of[lane] - p->last[lane] == p->step[lane];
        p->step[lane] = now->of[lane] - p->last[lane];
        p->last[lane] = now->of[lane];
    }
}

static uint64_t magnitude(uint64_t number)
{
    return (int64_t)number < 0 ? -number : number;
}

uint64_t observe_loop(const struct sampler *s, const struct routine *r, struct loop_state *loop,
                      lane_set active)
{
    uint64_t left = UINT64_MAX;
    bool is_steady = true;
    EACH(p, loop->carried)
        observe(p, &r->values[p->source], active);
    EACH(p, loop->tests) {
        const struct ptx_instruction *i = &r->body->instructions.items[p->source];
        struct lanes gap, other;
        read_typed(s, r, i, 1, i->source_type, &gap);
        read_typed(s, r, i, 2, i->source_type, &other);
        if ((gap.flags | other.flags) & IS_GUESSED)
            continue;
        /* A count that rises to zero wraps round. */
        uint64_t sign = UINT64_C(1) << (MIN(MAX(i->source_type.bits, 1), 64) - 1);
        EACH_LANE(lane, active)
        gap.of[lane] = (((gap.of[lane] - other.of[lane]) & (2 * sign - 1)) ^ sign) - sign;
        observe(p, &gap, active);
        is_steady &= p->is_steady;
        EACH_LANE(lane, active)
        if (p->step[lane] && (int64_t)(p->step[lane] ^ p->last[lane]) < 0)
            left = MIN(left, magnitude(p->last[lane]) / magnitude(p->step[lane]));
    }
    if (loop->iteration >= 2)
        loop->is_bounded = left != UINT64_MAX;
    return loop->iteration >= 3 && is_steady && loop->is_bounded && left > 1 ? left - 1 : 0;
}

/* What does not grow steadily keeps its value, as a sample of those that it takes. */
void skip_iterations(struct routine *r, const struct loop_state *loop, lane_set active,
                     uint64_t count)
{
    EACH(p, loop->carried)
        EACH_LANE(lane, p->is_steady ? active : 0)
    r->values[p->source].of[lane] += count * p->step[lane];
}
