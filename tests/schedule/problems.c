#include "tests/schedule/problems.h"

static uint64_t bit(uint32_t i)
{
    return UINT64_C(1) << i;
}

struct maker {
    struct sample *sample;
    uint64_t random;
    pair_list edges, uses;
    uint32_t placed; /* in the source order */
};

static void use(struct maker *m, uint32_t op, uint32_t temp)
{
    PUSH(m->uses, (struct pair){op, temp});
    m->sample->users[temp] |= bit(op);
}

static uint32_t recent(struct maker *m, uint32_t count)
{
    return count - 1 - random_below(&m->random, MIN(count, 2 + count / 2));
}

static void add_op(struct maker *m, uint32_t op, uint64_t *writers)
{
    struct problem *p = &m->sample->problem;
    uint64_t direct = op && random_below(&m->random, 4) == 0 ? bit(recent(m, op)) : 0;
    uint32_t read = NONE, earlier_temps = p->temp_count;
    for (uint32_t i = earlier_temps ? random_below(&m->random, 3) : 0; i > 0; i--) {
        use(m, op, read = recent(m, earlier_temps));
        direct |= writers[read];
    }
    uint32_t last = earlier_temps - 1;
    if (earlier_temps && m->sample->users[last] == writers[last] && p->overwrites[last] == NONE &&
        random_below(&m->random, 6) == 0) {
        use(m, op, last);
        writers[last] |= bit(op);
    }
    for (uint32_t i = (random_below(&m->random, 6) + 3) / 4; i > 0; i--, read = NONE) {
        uint32_t temp = p->temp_count++;
        bool in_place = read != NONE && random_below(&m->random, 3) == 0;
        p->size[temp] = in_place ? p->size[read] : 1 + random_below(&m->random, 9);
        p->alignment[temp] = 1;
        p->overwrites[temp] = in_place ? read : NONE;
        writers[temp] = bit(op);
        use(m, op, temp);
    }
    uint32_t waiter = op;
    if (direct && random_below(&m->random, 5) == 0) {
        m->sample->source_order[m->placed++] = waiter = p->node_count++;
        PUSH(m->edges, (struct pair){op, waiter});
    }
    m->sample->source_order[m->placed++] = op;
    for (uint32_t other = 0; other < op; other++)
        if (direct & bit(other)) {
            PUSH(m->edges, (struct pair){waiter, other});
            m->sample->needs[op] |= bit(other) | m->sample->needs[other];
        }
}

void make_sample(uint64_t seed, uint32_t op_count, uint32_t least_cost, uint32_t most_cost,
                 struct sample *sample)
{
    struct maker m = {sample, .random = seed};
    struct problem *p = &sample->problem;
    uint64_t writers[MOST_TEMPS];
    *sample =
        (struct sample){.problem = {op_count, op_count, .source_order = sample->source_order,
                                    .cost = NEW_ARRAY(uint64_t, COUNT_OF(sample->source_order)),
                                    .duration = NEW_ARRAY(uint64_t, COUNT_OF(sample->source_order)),
                                    .size = NEW_ARRAY(uint64_t, MOST_TEMPS),
                                    .alignment = NEW_ARRAY(uint32_t, MOST_TEMPS),
                                    .overwrites = NEW_ARRAY(uint32_t, MOST_TEMPS)}};
    for (uint32_t op = 0; op < op_count; op++) {
        p->cost[op] = least_cost + random_below(&m.random, most_cost - least_cost + 1);
        p->duration[op] = MAX(p->cost[op], 1);
        add_op(&m, op, writers);
    }
    p->before = csr_from_pairs(&m.edges, p->node_count, p->node_count);
    p->after = transpose_csr(p->before, p->node_count, p->node_count);
    p->uses = csr_from_pairs(&m.uses, p->node_count, p->temp_count);
    p->users = transpose_csr(p->uses, p->node_count, p->temp_count);
    free(m.edges.items);
    free(m.uses.items);
}

void sample_free(struct sample *sample)
{
    problem_free(&sample->problem);
    csr_free(&sample->problem.before);
    csr_free(&sample->problem.after);
}

static uint64_t latest(uint64_t ops, const uint64_t *times)
{
    uint64_t most = 0;
    for (; ops; ops &= ops - 1)
        most = MAX(most, times[__builtin_ctzll(ops)]);
    return most;
}

uint64_t peak_between(const struct sample *sample, const uint64_t *start, const uint64_t *finish)
{
    const struct problem *p = &sample->problem;
    uint64_t from[MOST_TEMPS], to[MOST_TEMPS], peak = 0;
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        uint32_t writer = (uint32_t)__builtin_ctzll(sample->users[temp]),
                 source = p->overwrites[temp];
        from[temp] = UINT64_MAX;
        for (uint64_t ops = sample->users[temp]; ops; ops &= ops - 1)
            from[temp] = MIN(from[temp], start[__builtin_ctzll(ops)]);
        to[temp] = latest(sample->users[temp], finish);
        if (source != NONE && latest(sample->users[source] & ~bit(writer), finish) <= start[writer])
            to[source] = start[writer];
    }
    for (uint32_t op = 0; op < p->op_count; op++) {
        uint64_t live = 0;
        for (uint32_t temp = 0; temp < p->temp_count; temp++)
            live += from[temp] <= start[op] && start[op] < to[temp] ? p->size[temp] : 0;
        peak = MAX(peak, live);
    }
    return peak;
}

/* Check's own assertions write to a pipe even when they hold, which is too slow for these loops. */
#define REQUIRE(condition) ((condition) ? (void)0 : (void)ck_abort_msg("not so: %s", #condition))

uint64_t peak_in_order(const struct sample *sample, const uint32_t *order, uint32_t count)
{
    uint64_t start[MOST_OPS] = {0}, finish[MOST_OPS] = {0}, done = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (order[i] >= sample->problem.op_count)
            continue;
        REQUIRE(!(done & bit(order[i])) && !(sample->needs[order[i]] & ~done));
        done |= bit(order[i]);
        start[order[i]] = i;
        finish[order[i]] = i + 1;
    }
    REQUIRE(done == bit(sample->problem.op_count) - 1);
    return peak_between(sample, start, finish);
}

static bool all_precede(const uint64_t *follows, uint64_t earlier, uint64_t later, uint64_t excused)
{
    for (; later; later &= later - 1)
        if (earlier & ~follows[__builtin_ctzll(later)] & ~(excused & later & -later))
            return false;
    return true;
}

/* `skipped` is a wait to leave out, or NONE. */
static bool is_safe(const struct sample *sample, const struct schedule *s, uint32_t skipped,
                    uint64_t *length)
{
    const struct problem *p = &sample->problem;
    uint64_t follows[MOST_OPS] = {0}, finish[MOST_OPS] = {0}, issued = 0;
    for (uint32_t i = 0; i < p->op_count; i++) {
        uint32_t op = s->order[i];
        for (uint32_t k = 0; k < i; k++)
            follows[op] |= s->stream[s->order[k]] == s->stream[op]
                               ? bit(s->order[k]) | follows[s->order[k]]
                               : 0;
        for (uint32_t w = s->first_wait[i]; w < s->first_wait[i + 1]; w++)
            follows[op] |=
                w == skipped ? 0 : bit(s->waits.items[w].op) | follows[s->waits.items[w].op];
        if ((follows[op] & ~issued) || (sample->needs[op] & ~follows[op]))
            return false;
        finish[op] = latest(follows[op], finish) + p->cost[op];
        issued |= bit(op);
    }
    *length = latest(issued, finish);
    for (uint32_t b = 0; b < p->temp_count; b++)
        for (uint32_t a = 0; a < b; a++) {
            if (s->offset[a] >= s->offset[b] + p->size[b] ||
                s->offset[b] >= s->offset[a] + p->size[a])
                continue;
            uint64_t writer = p->overwrites[b] == a && s->offset[a] == s->offset[b]
                                  ? sample->users[b] & -sample->users[b]
                                  : 0;
            if (!all_precede(follows, sample->users[a], sample->users[b], writer) &&
                !all_precede(follows, sample->users[b], sample->users[a], 0))
                return false;
        }
    return issued == bit(p->op_count) - 1;
}

void assert_sound(const struct sample *sample, const struct schedule *s, uint32_t streams)
{
    const struct problem *p = &sample->problem;
    uint64_t length, arena = 0;
    REQUIRE(is_safe(sample, s, NONE, &length));
    REQUIRE(length == s->length && s->cost_bound <= length);
    for (uint32_t op = 0; op < p->op_count; op++)
        REQUIRE(s->stream[op] < streams);
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        arena = MAX(arena, s->offset[temp] + p->size[temp]);
    REQUIRE(arena == s->arena && s->memory_bound <= s->peak && s->peak <= arena);
    for (uint32_t w = 0; w < s->waits.count; w++)
        REQUIRE(!is_safe(sample, s, w, &length));
}
