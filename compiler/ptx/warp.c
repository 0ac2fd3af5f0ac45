/* Runs a warp through a function. Blocks take their turns in reverse postorder, each with the lanes
 * that wait at it, so lanes that diverge join again as they do on a GPU. */
#include "compiler/ptx/warp.h"

/* In cycles, as on an H100. */
enum { BRANCH_LATENCY = 10, BARRIER_LATENCY = 16, CALL_LATENCY = 30, FENCE_LATENCY = 500 };
/* An instruction that a warp reaches for the first time has to be fetched. */
static const double cycles_to_fetch = 2.3;
enum {
    /* Of a loop that the data may end: one with no other bound, and the most for one with. */
    GUESSED_ITERATIONS = 3,
    MOST_GUESSED_ITERATIONS = 256,
    WORTH_SKIPPING = 400, /* instructions */
    DEEPEST_CALL = 16
};

static uint64_t place_variable(struct sampler *s, const struct ptx_symbol *symbol)
{
    enum { ROOM = 1 << 16 };
    uint32_t region = symbol->space == PTX_GLOBAL   ? 0
                      : symbol->space == PTX_SHARED ? SHARED_REGION
                      : symbol->space == PTX_CONST  ? CONSTANT_REGION
                                                    : LOCAL_REGION;
    return region_address(region) + ++s->next_variable * ROOM;
}

static bool is_failure(const struct ptx_body *body, const struct ptx_instruction *i)
{
    return i->opcode == PTX_TRAP ||
           (i->opcode == PTX_CALL && gk_ptx_is(ptx_call_of(body, i).callee->name, "__assertfail"));
}

struct routine *find_routine(struct sampler *s, const struct ptx_function *f)
{
    struct routine **own = &s->routines[f - s->module->functions.items], *r = *own;
    if (r)
        return r->costs ? r : NULL;
    const struct ptx_body *body = decode_ptx_body(s->pool, s->module, f);
    r = *own = POOL_INIT(s->pool, struct routine, {.body = body});
    if (!body || !find_ptx_loops(s->pool, body, &r->loops))
        return NULL;
    r->costs = POOL_ARRAY(s->pool, struct instruction_cost, body->instructions.count);
    r->values = POOL_ARRAY(s->pool, struct lanes, body->symbols.count);
    r->waiting = POOL_ARRAY(s->pool, lane_set, body->blocks.count);
    r->last_run = POOL_ARRAY(s->pool, uint64_t, body->blocks.count);
    r->fails = POOL_ARRAY(s->pool, bool, body->blocks.count);
    EACH(i, body->instructions) {
        r->costs[i - body->instructions.items] = cost_of_instruction(i);
        r->fails[i->block] |= is_failure(body, i) && i->guard.symbol == NONE;
    }
    for (size_t k = 0; k < body->symbols.count; k++)
        if (f->is_kernel && k < f->parameters.count)
            fill_lanes(&r->values[k], region_address(ARGUMENT_REGION) + (k << ARGUMENT_BITS), 0);
        else if (body->symbols.items[k].kind == PTX_VARIABLE)
            fill_lanes(&r->values[k], place_variable(s, &body->symbols.items[k]), 0);
    prepare_loops(s->pool, r);
    return r;
}

/* A warp issues in order, so nothing later starts before all that came so far has. */
static void end_run(struct sampler *s, double latency)
{
    s->opened = s->latest = after(later(s->latest, after(s->opened, s->issuing)), latency);
    s->issuing = 0;
}

static struct moment wait_for(const struct routine *r, const struct ptx_operand *o,
                              struct moment start)
{
    EACH(element, o->elements)
        start = wait_for(r, element, start);
    return o->symbol == NONE ? start : later(start, r->values[o->symbol].ready);
}

static lane_set lanes_that_pass(const struct routine *r, const struct ptx_operand *guard,
                                lane_set active)
{
    lane_set passing = 0;
    if (guard->symbol == NONE)
        return active;
    for (int lane = 0; lane < LANES; lane++)
        passing |= (lane_set)(r->values[guard->symbol].of[lane] & 1) << lane;
    return active & (guard->is_negated ? ~passing : passing);
}

/* A `.param` variable is passed as its address. Recursive and indirect calls are not followed. */
static void call(struct sampler *s, struct routine *r, const struct ptx_instruction *i,
                 lane_set active)
{
    struct ptx_call parts = ptx_call_of(r->body, i);
    const struct ptx_function *f = parts.callee->function;
    struct routine *callee = f && !f->is_kernel ? find_routine(s, f) : NULL;
    end_run(s, CALL_LATENCY);
    if (!callee || callee->is_running || s->call_depth == DEEPEST_CALL ||
        parts.arguments.count != f->parameters.count || parts.results.count > f->results.count) {
        s->moves_unseen_data |= !GK_PTX_IS_ANY(parts.callee->name, "vprintf", "__assertfail");
        lose_certainty(s);
        return;
    }
    struct lanes *formal = callee->values, *results = formal + parts.arguments.count;
    EACH(argument, parts.arguments)
        read_lanes(s, r, argument, formal++);
    EACH(result, parts.results)
        read_lanes(s, r, result, formal++);
    s->call_depth++;
    run_routine(s, callee, active);
    s->call_depth--;
    EACH(result, parts.results)
        write_lanes(s, r, result, active, results++);
}

static void synchronise(struct sampler *s, const struct ptx_instruction *i)
{
    if (i->opcode == PTX_BAR || i->opcode == PTX_BARRIER)
        end_run(s, has_modifier(i, ".warp") ? 0 : BARRIER_LATENCY);
    else if (i->opcode == PTX_MEMBAR || i->opcode == PTX_FENCE)
        end_run(s, has_modifier(i, ".gl") || has_modifier(i, ".gpu") || has_modifier(i, ".sys")
                       ? FENCE_LATENCY
                       : BARRIER_LATENCY);
}

/* Only __syncthreads() orders all the warps alike. */
static void follow_trial(struct sampler *s, const struct routine *r,
                         const struct ptx_instruction *i)
{
    bool is_barrier =
        (i->opcode == PTX_BAR || i->opcode == PTX_BARRIER) && !has_modifier(i, ".warp");
    bool is_plain = i->operands.count == 1 && i->operands.items->symbol == NONE &&
                    i->operands.items->number == 0;
    if ((is_barrier && !is_plain) || i->opcode == PTX_BRX || i->opcode == PTX_UNKNOWN_OPCODE ||
        (i->opcode == PTX_CP && i->space == PTX_GLOBAL) ||
        (i->guard.symbol != NONE && (r->values[i->guard.symbol].flags & IS_GUESSED)))
        lose_certainty(s);
    s->trial->barriers += is_barrier && !s->trial->is_unsure;
}

static void execute(struct sampler *s, struct routine *r, const struct ptx_instruction *i,
                    lane_set active)
{
    const struct instruction_cost *cost = &r->costs[i - r->body->instructions.items];
    struct moment start = wait_for(r, &i->guard, s->opened);
    for (size_t k = i->has_result && i->opcode != PTX_WGMMA; k < i->operands.count; k++)
        start = wait_for(r, &i->operands.items[k], start);
    active = lanes_that_pass(r, &i->guard, active);
    if (s->trial)
        follow_trial(s, r, i);
    s->demands.of[ISSUE_SLOTS] += cost->slots;
    s->demands.of[cost->unit] += cost->uses;
    s->demands.of[PLAIN_FLOPS] += (double)cost->flops * __builtin_popcount(active);
    if (active && i->opcode == PTX_CALL) {
        call(s, r, i, active);
    } else if (active && i->family == PTX_ACCESSES && cost->unit != TENSOR_FLOPS) {
        start = access_lanes(s, r, i, active, start);
    } else if (active && i->has_result) {
        struct lanes result;
        result.ready = after(start, cost->latency);
        compute_lanes(s, r, i, &result);
        write_lanes(s, r, i->operands.items, active, &result);
    }
    /* A move is only another name, so it does not wait for its operand. */
    if (cost->slots > 0)
        s->latest = later(s->latest, start);
    if (i->family == PTX_SYNCHRONISES)
        synchronise(s, i);
}

/* The lanes that take a conditional branch. */
static lane_set choose_side(struct routine *r, const struct ptx_instruction *i, lane_set active)
{
    const index_list *next = &r->body->blocks.items[i->block].successors;
    bool has_two = i->opcode == PTX_BRA && next->count == 2;
    if (i->guard.symbol == NONE || !(r->values[i->guard.symbol].flags & IS_GUESSED))
        return lanes_that_pass(r, &i->guard, active);
    if (i->opcode == PTX_TRAP || (has_two && r->fails[next->items[0]] != r->fails[next->items[1]]))
        return i->opcode == PTX_TRAP || r->fails[next->items[0]] ? 0 : active;
    uint32_t loop = r->loops.innermost[i->block];
    bool stays =
        i->opcode == PTX_BRA && next->count > 0 && is_in_loop(&r->loops, next->items[0], loop);
    if (loop == 0 || next->count == 0 ||
        stays == is_in_loop(&r->loops, next->items[next->count - 1], loop))
        return lanes_that_pass(r, &i->guard, active);
    struct loop_state *state = &r->loop_states[loop];
    state->most = state->is_bounded ? MOST_GUESSED_ITERATIONS : GUESSED_ITERATIONS;
    return stays == (state->iteration + 1 < state->most) ? active : 0;
}

static void run_block(struct sampler *s, struct routine *r, uint32_t index)
{
    const struct ptx_block *block = &r->body->blocks.items[index];
    const struct ptx_instruction *first = &r->body->instructions.items[block->instructions.first],
                                 *last = first + block->instructions.count - 1;
    lane_set active = r->waiting[index];
    r->waiting[index] = 0;
    s->steps += block->instructions.count;
    double pace = r->last_run[index] == s->warp_epoch ? 1 : cycles_to_fetch;
    r->last_run[index] = s->warp_epoch;
    for (const struct ptx_instruction *i = first; i <= last; i++) {
        s->issuing += pace * r->costs[i - r->body->instructions.items].slots;
        execute(s, r, i, active);
    }
    const index_list *next = &block->successors;
    bool jumps = last->family == PTX_BRANCHES && last->opcode != PTX_CALL;
    lane_set taken = jumps ? choose_side(r, last, active) : 0;
    if (jumps && last->guard.symbol != NONE)
        end_run(s, BRANCH_LATENCY);
    if (next->count == 0)
        return;
    r->waiting[next->items[next->count - 1]] |= active & ~taken;
    if (last->opcode == PTX_BRA)
        r->waiting[next->items[0]] |= taken;
    EACH_LANE(lane, last->opcode == PTX_BRX ? taken : 0)
    {
        uint32_t selector = last->operands.items[0].symbol;
        uint64_t target = selector == NONE ? 0 : r->values[selector].of[lane];
        r->waiting[next->items[target % next->count]] |= 1u << lane;
    }
}

static void run_loop(struct sampler *s, struct routine *r, uint32_t loop);

static void run_once(struct sampler *s, struct routine *r, uint32_t loop)
{
    s->steps += r->loops.loops.items[loop].blocks.count / 8;
    EACH(block, r->loops.loops.items[loop].blocks)
        if (r->waiting[*block] && s->steps < s->most_steps) {
            if (r->loops.innermost[*block] == loop)
                run_block(s, r, *block);
            else
                run_loop(s, r, r->loops.innermost[*block]);
        }
}

/* Counts the middle one of so many iterations for them all, which is exact if their work grows
 * steadily. The one before it refills the cache and the pipeline. */
static void extrapolate(struct sampler *s, struct routine *r, uint32_t loop, uint64_t count)
{
    lane_set *active = &r->waiting[r->loops.loops.items[loop].blocks.items[0]];
    struct demands whole = s->demands;
    struct moment begun = s->opened;
    skip_iterations(r, &r->loop_states[loop], *active, count / 2 - 1);
    run_once(s, r, loop);
    struct demands before = s->demands;
    struct moment start = s->opened;
    if (*active)
        run_once(s, r, loop);
    skip_iterations(r, &r->loop_states[loop], *active, count - count / 2 - 1);
    add_demands(&s->demands, &before, -1);
    add_demands(&whole, &s->demands, (double)count);
    s->demands = whole;
    s->opened = s->latest =
        later(s->opened,
              (struct moment){begun.cycles + (double)count * (s->opened.cycles - start.cycles),
                              begun.trips + (double)count * MAX(s->opened.trips - start.trips, 0)});
}

static void run_loop(struct sampler *s, struct routine *r, uint32_t loop)
{
    struct loop_state *state = &r->loop_states[loop];
    const lane_set *active = &r->waiting[r->loops.loops.items[loop].blocks.items[0]];
    state->is_bounded = false;
    state->most = UINT64_MAX;
    for (state->iteration = 0; *active && s->steps < s->most_steps;) {
        uint64_t before = s->steps;
        run_once(s, r, loop);
        state->iteration++;
        uint64_t left = *active ? observe_loop(s, r, state, *active) : 0;
        s->steps += state->carried.count / 4;
        left = MIN(left, state->most - MIN(state->iteration + 1, state->most));
        if (left > 3 && left > WORTH_SKIPPING / MAX(s->steps - before, 1)) {
            extrapolate(s, r, loop, left);
            state->iteration += left;
        }
    }
}

void run_routine(struct sampler *s, struct routine *r, lane_set active)
{
    if (r->body->blocks.count == 0)
        return;
    memset(r->waiting, 0, r->body->blocks.count * sizeof *r->waiting);
    r->waiting[0] = active;
    if (!r->was_entered)
        POOL_PUSH(s->pool, s->entered, r);
    r->is_running = r->was_entered = true;
    run_once(s, r, 0);
    r->is_running = false;
    end_run(s, 0);
}
