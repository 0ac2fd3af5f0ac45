/* Evaluates a sequence by backward liveness analysis, in time that is linear in its uses. */
#include "compiler/passes/remat_sequence.h"

/* What the steps after the one at hand do with a value. */
struct future_uses {
    uint32_t end, free_from, use; /* of their live range; `end` is NONE without one */
    bool is_wanted; /* it is used or fetched later, so the step that makes it is needed */
};

static bool is_useful(const struct remat_problem *p, uint32_t instruction,
                      const struct future_uses *futures)
{
    EACH_IN_ROW(value, p->writes, instruction)
        if (futures[*value].is_wanted)
            return true;
    return !p->instructions[instruction].is_optional;
}

static void note_use(struct remat_sequence *s, struct future_uses *o, uint32_t step,
                     bool frees_bytes)
{
    if (o->end == NONE)
        *o = (struct future_uses){step, frees_bytes && !o->is_wanted ? step : step + 1, NONE, true};
    PUSH(s->uses, (struct pair){o->use, step});
    o->use = (uint32_t)s->uses.count - 1;
}

static void add_live_range(struct remat_sequence *s, uint32_t value, uint32_t step,
                           const struct future_uses *o)
{
    uint32_t later = s->first_live_range[value];
    s->first_live_range[value] = (uint32_t)s->live_ranges.count;
    if (later != NONE)
        s->live_ranges.items[later].earlier = s->first_live_range[value];
    PUSH(s->live_ranges,
         (struct live_range){value, step, o->end, o->free_from, NONE, later, o->use});
    s->states.items[step].live_bytes += s->problem->values[value].size;
    s->states.items[o->free_from].live_bytes -= s->problem->values[value].size;
}

/* Leaves each step's live bytes as the difference from the step before. */
static void find_live_ranges(struct remat_sequence *s)
{
    const struct remat_problem *p = s->problem;
    struct future_uses *futures = NEW_ARRAY(struct future_uses, p->value_count);
    for (uint32_t value = 0; value < p->value_count; value++)
        futures[value].end = s->first_live_range[value] = NONE;
    for (uint32_t step = (uint32_t)s->steps.count, op = p->op_count; step-- > 0;) {
        uint32_t instruction = s->steps.items[step];
        struct step_state *state = &s->states.items[step];
        if (instruction < p->op_count)
            s->step_of[op = instruction] = step;
        state->op = op;
        if ((state->is_dead = !is_useful(p, instruction, futures)))
            continue;
        state[0].live_bytes += p->instructions[instruction].scratch;
        state[1].live_bytes -= p->instructions[instruction].scratch;
        EACH_IN_ROW(value, p->makes, instruction) {
            note_use(s, &futures[*value], step, false);
            add_live_range(s, *value, step, &futures[*value]);
            futures[*value] = (struct future_uses){NONE, .is_wanted = is_fetch(p, instruction)};
        }
        EACH_IN_ROW(value, p->needs, instruction)
            note_use(s, &futures[*value], step, *value == p->instructions[instruction].overwritten);
    }
    free(futures);
}

/* A value takes host memory from the start of the live range before its first fetch, until its last
 * fetch. */
static void find_spilled(struct remat_sequence *s)
{
    const struct remat_problem *p = s->problem;
    for (uint32_t value = 0; value < p->value_count; value++) {
        uint32_t first = NONE, last = 0;
        for (uint32_t i = s->first_live_range[value]; i != NONE;
             i = s->live_ranges.items[i].later) {
            const struct live_range *own = &s->live_ranges.items[i];
            if (!is_fetch(p, s->steps.items[own->start]))
                continue;
            first = MIN(first, s->live_ranges.items[own->earlier].start);
            last = own->start;
        }
        if (first == NONE)
            continue;
        s->states.items[first].spilled += p->values[value].size;
        s->states.items[last + 1].spilled -= p->values[value].size;
    }
}

static void evaluate(struct remat_sequence *s)
{
    const struct remat_problem *p = s->problem;
    s->states.count = s->live_ranges.count = s->uses.count = 0;
    RESERVE(s->states, s->steps.count + 1);
    s->states.count = s->steps.count + 1;
    memset(s->states.items, 0, s->states.count * sizeof *s->states.items);
    s->states.items[s->steps.count].op = p->op_count;
    find_live_ranges(s);
    if (p->host_limit != UNLIMITED)
        find_spilled(s);
    s->peak = s->host_peak = 0;
    for (size_t step = 0; step < s->steps.count; step++) {
        struct step_state *state = &s->states.items[step];
        const struct remat_instruction *instruction = &p->instructions[s->steps.items[step]];
        s->peak = MAX(s->peak, state->live_bytes);
        s->host_peak = MAX(s->host_peak, state->spilled);
        state[1].live_bytes += state->live_bytes;
        state[1].spilled += state->spilled;
        state[1].clock =
            state->clock + (state->is_dead || instruction->is_upload ? 0 : instruction->cost);
    }
}

struct remat_sequence new_sequence(const struct remat_problem *p)
{
    struct remat_sequence s = {p, .first_live_range = NEW_ARRAY(uint32_t, p->value_count),
                               .step_of = NEW_ARRAY(uint32_t, p->op_count)};
    for (uint32_t op = 0; op < p->op_count; op++)
        PUSH(s.steps, op);
    evaluate(&s);
    return s;
}

void sequence_free(struct remat_sequence *s)
{
    free(s->steps.items);
    free(s->states.items);
    free(s->live_ranges.items);
    free(s->uses.items);
    free(s->first_live_range);
    free(s->step_of);
}

void set_steps(struct remat_sequence *s, const index_list *steps)
{
    s->steps.count = 0;
    APPEND(s->steps, steps->items, steps->count);
    evaluate(s);
}

void edit_steps(struct remat_sequence *s, struct keyed *additions, size_t count)
{
    sort_keyed(additions, count);
    index_list steps = {0};
    RESERVE(steps, s->steps.count + count);
    for (size_t step = 0, next = 0; step < s->steps.count; step++) {
        for (; next < count && additions[next].key == step; next++)
            PUSH(steps, additions[next].item);
        if (s->steps.items[step] < s->problem->op_count || !s->states.items[step].is_dead)
            PUSH(steps, s->steps.items[step]);
    }
    free(s->steps.items);
    s->steps = steps;
    evaluate(s);
}

uint64_t steps_to_evaluate(const struct remat_sequence *s)
{
    return 300 + 12 * s->steps.count + 6 * s->uses.count;
}
