/* Times a sequence with its transfers overlapped, as in prefetching. A sequence's live bytes assume
 * that transfers take no time, and real ones use the room that is left below the cap. An upload
 * starts early as far as there is room for it. A spilled value keeps its bytes until it has reached
 * the host, and the device waits for that if it needs them sooner. */
#include "compiler/passes/remat_sequence.h"

/* Even a transfer that is hidden takes some bandwidth, and pinned memory. */
enum { HIDDEN_COST_DIVISOR = 30 };

struct upload {
    uint32_t step, begins; /* the step that needs it, and the one before which it starts */
    int64_t due;           /* the clock at which it should start */
    uint64_t done;
};

struct spill {
    uint32_t value;
    uint64_t done;
};

struct value_state {
    uint64_t written;
    uint32_t live_range, spill; /* `spill` counts from 1, and is 0 without a valid host copy */
};

struct timer {
    const struct remat_sequence *sequence;
    const struct remat_problem *problem;
    uint64_t cap, *live_bytes;
    action_list *actions;
    VECTOR(struct upload) uploads;
    VECTOR(struct spill) spills;
    struct value_state *value_states; /* by value */
    size_t begun, arrived, released;
    uint64_t now, up_free, down_free, held, busy;
};

static uint32_t earliest_step(const struct remat_sequence *s, uint32_t step)
{
    const struct remat_problem *p = s->problem;
    uint32_t instruction = s->steps.items[step], first = p->instructions[instruction].first;
    uint32_t earliest = first ? s->step_of[first - 1] + 1 : 0;
    for (uint32_t i = s->first_live_range[value_made(p, instruction)];
         s->live_ranges.items[i].start < step; i = s->live_ranges.items[i].later)
        earliest = MAX(earliest, s->live_ranges.items[i].end + 1);
    return earliest;
}

/* Each upload is given a quarter more time than it should need. Uploads keep their order. */
static void plan_uploads(struct timer *t)
{
    const struct remat_sequence *s = t->sequence;
    const struct step_state *states = s->states.items;
    for (uint32_t step = 0; step < s->steps.count; step++) {
        t->live_bytes[step] = states[step].live_bytes;
        if (!states[step].is_dead && t->problem->instructions[s->steps.items[step]].is_upload)
            PUSH(t->uploads, (struct upload){step, .begins = step});
    }
    int64_t due = INT64_MAX;
    for (size_t i = t->uploads.count; i-- > 0;) {
        struct upload *u = &t->uploads.items[i];
        uint64_t cost = t->problem->instructions[s->steps.items[u->step]].cost;
        due = MIN(due, (int64_t)states[u->step].clock) - (int64_t)(cost + cost / 4);
        u->due = due = MAX(due, -1);
    }
    uint32_t floor = 0;
    EACH(u, t->uploads) {
        uint64_t size = t->problem->values[value_made(t->problem, s->steps.items[u->step])].size;
        floor = MAX(floor, earliest_step(s, u->step));
        while (u->begins > floor && (int64_t)states[u->begins].clock > u->due &&
               t->live_bytes[u->begins - 1] + size <= t->cap)
            t->live_bytes[--u->begins] += size;
        floor = u->begins;
    }
}

static void act(struct timer *t, uint32_t instruction, bool is_spill)
{
    if (t->actions)
        PUSH(*t->actions, (struct action){instruction, is_spill});
}

static void release_spill(struct timer *t)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): one has begun */
    struct spill spill = t->spills.items[t->released++];
    t->now = MAX(t->now, spill.done);
    t->held -= t->problem->values[spill.value].size;
    act(t, t->problem->values[spill.value].fetch, true);
}

static uint64_t transfer_cost(const struct remat_problem *p, uint32_t value)
{
    return p->instructions[p->values[value].fetch].cost;
}

static void make_room(struct timer *t, uint32_t step)
{
    while (t->released < t->spills.count) {
        const struct spill *spill = &t->spills.items[t->released];
        if (t->live_bytes[step] + t->held <= t->cap &&
            spill->done + transfer_cost(t->problem, spill->value) / 4 > t->now)
            break;
        release_spill(t);
    }
}

static void begin_uploads(struct timer *t, uint32_t step)
{
    for (; t->begun < t->uploads.count && t->uploads.items[t->begun].begins == step; t->begun++) {
        struct upload *u = &t->uploads.items[t->begun];
        uint32_t instruction = t->sequence->steps.items[u->step];
        while (t->released < t->value_states[value_made(t->problem, instruction)].spill)
            release_spill(t);
        u->done = t->up_free = MAX(t->up_free, t->now) + t->problem->instructions[instruction].cost;
        t->busy += t->problem->instructions[instruction].cost;
        act(t, instruction, false);
    }
}

static void spill_if_left(struct timer *t, uint32_t value, uint32_t step)
{
    const struct remat_sequence *s = t->sequence;
    struct value_state *k = &t->value_states[value];
    const struct live_range *own = &s->live_ranges.items[k->live_range];
    if (own->end != step || own->later == NONE || k->spill ||
        !is_fetch(t->problem, s->steps.items[s->live_ranges.items[own->later].start]))
        return;
    t->down_free = MAX(t->down_free, k->written) + transfer_cost(t->problem, value);
    t->busy += transfer_cost(t->problem, value);
    t->held += t->problem->values[value].size;
    PUSH(t->spills, (struct spill){value, t->down_free});
    k->spill = (uint32_t)t->spills.count;
}

static void take_step(struct timer *t, uint32_t step)
{
    const struct remat_sequence *s = t->sequence;
    const struct remat_problem *p = t->problem;
    uint32_t instruction = s->steps.items[step];
    if (p->instructions[instruction].is_upload) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is among them */
        uint64_t done = t->uploads.items[t->arrived++].done;
        t->now = MAX(t->now, done);
    } else {
        t->now += p->instructions[instruction].cost;
        act(t, instruction, false);
    }
    EACH_IN_ROW(value, p->writes, instruction)
        t->value_states[*value].written = t->now;
    EACH_IN_ROW(value, p->makes, instruction) {
        struct value_state *k = &t->value_states[*value];
        k->live_range = k->live_range == NONE ? s->first_live_range[*value]
                                              : s->live_ranges.items[k->live_range].later;
        spill_if_left(t, *value, step);
    }
    EACH_IN_ROW(value, p->needs, instruction)
        spill_if_left(t, *value, step);
}

uint64_t time_sequence(const struct remat_sequence *s, uint64_t cap, action_list *actions)
{
    const struct remat_problem *p = s->problem;
    struct timer t = {s, p, cap, NEW_ARRAY(uint64_t, s->steps.count), .actions = actions};
    plan_uploads(&t);
    t.value_states = NEW_ARRAY(struct value_state, p->value_count);
    for (uint32_t value = 0; value < p->value_count; value++)
        t.value_states[value].live_range = NONE;
    bool is_plain = t.uploads.count == 0 && !actions;
    for (uint32_t step = 0; !is_plain && step < s->steps.count; step++) {
        make_room(&t, step);
        begin_uploads(&t, step);
        /* Even an op that is left out makes the host's copy stale. */
        if (s->steps.items[step] < p->op_count)
            EACH_IN_ROW(value, p->writes, s->steps.items[step])
                t.value_states[*value].spill = 0;
        if (!s->states.items[step].is_dead)
            take_step(&t, step);
    }
    free(t.live_bytes);
    free(t.uploads.items);
    free(t.spills.items);
    free(t.value_states);
    return is_plain ? s->states.items[s->steps.count].clock : t.now + t.busy / HIDDEN_COST_DIVISOR;
}
