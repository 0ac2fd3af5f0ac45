/* Schedules, orders and bounds, against brute force on small random problems. */
#include "compiler/schedule/bounds.h"
#include "compiler/schedule/objectives.h"
#include "compiler/schedule/solver.h"
#include "tests/schedule/problems.h"

enum { BATCH = 25, LONGEST = 24 };

/* Every integer start time for every op. */
struct enumeration {
    const struct sample *sample;
    uint32_t streams;
    uint64_t work, start[MOST_OPS], finish[MOST_OPS];
    uint32_t busy[LONGEST];
    uint64_t least_peak[LONGEST + 1]; /* by length: of the timings no longer than that */
};

static void enumerate_timings(struct enumeration *e, uint32_t op, uint64_t length)
{
    const struct problem *p = &e->sample->problem;
    if (op == p->op_count) {
        for (uint64_t peak = peak_between(e->sample, e->start, e->finish); length <= LONGEST;
             length++)
            e->least_peak[length] = MIN(e->least_peak[length], peak);
        return;
    }
    uint64_t ready = 0;
    for (uint32_t other = 0; other < op; other++)
        ready = e->sample->needs[op] >> other & 1 ? MAX(ready, e->finish[other]) : ready;
    for (uint64_t start = ready, finish; (finish = start + p->cost[op]) <= e->work; start++) {
        bool fits = true;
        for (uint64_t t = start; t < finish; t++)
            fits &= ++e->busy[t] <= e->streams;
        e->start[op] = start;
        e->finish[op] = finish;
        if (fits)
            enumerate_timings(e, op + 1, MAX(length, finish));
        for (uint64_t t = start; t < finish; t++)
            e->busy[t]--;
    }
}

static uint64_t shortest_within(const struct enumeration *e, uint64_t limit)
{
    uint64_t length = 0;
    while (length <= LONGEST &&
           (e->least_peak[length] == UNLIMITED || e->least_peak[length] > limit))
        length++;
    return length;
}

/* The caller frees the schedule. */
static struct schedule solve(const struct sample *sample, struct goal goal, unsigned effort,
                             bool *fits)
{
    struct schedule schedule;
    *fits = choose_schedule(&sample->problem, &goal, &(struct search){.effort = effort}, &schedule);
    assert_sound(sample, &schedule, goal.streams);
    ck_assert(*fits == (schedule.arena <= goal.memory_limit));
    return schedule;
}

static void compare_with_enumeration(const struct enumeration *e, struct goal goal, uint64_t seed)
{
    bool fits;
    struct schedule s = solve(e->sample, goal, DEFAULT_EFFORT, &fits);
    uint64_t fastest = shortest_within(e, UNLIMITED), least = e->least_peak[LONGEST];
    uint64_t length =
        shortest_within(e, goal.objective == OBJECTIVE_MEMORY ? least : goal.memory_limit);
    for (uint64_t other = length; goal.objective == OBJECTIVE_BALANCED && other <= LONGEST; other++)
        length = other * e->least_peak[other] < length * e->least_peak[length] ? other : length;
    const char *what =
        format("seed %llu, %s, limit %lld: length %llu, arena %llu", (unsigned long long)seed,
               objective_names[goal.objective], (long long)goal.memory_limit,
               (unsigned long long)s.length, (unsigned long long)s.arena);
    ck_assert_msg(fits == (least <= goal.memory_limit), "%s", what);
    ck_assert_msg(s.cost_bound == fastest && s.memory_bound == least,
                  "%s: the bounds are not the optima", what);
    ck_assert_msg(!fits || s.length == length, "%s; the best length is %llu", what,
                  (unsigned long long)length);
    if (!fits || goal.memory_limit == UNLIMITED)
        ck_assert_msg(s.arena == (fits ? e->least_peak[length] : least), "%s is not the least",
                      what);
    schedule_free(&s);
}

START_TEST(small_problems_are_solved_exactly)
{
    for (uint64_t seed = (uint64_t)_i * BATCH; seed < (uint64_t)(_i + 1) * BATCH; seed++) {
        struct sample sample;
        make_sample(seed, 3 + seed % 4, 1, 3, &sample);
        struct enumeration e = {&sample, .streams = 1 + (uint32_t)(seed / 4 % 3)};
        memset(e.least_peak, 0xff, sizeof e.least_peak);
        for (uint32_t op = 0; op < sample.problem.op_count; op++)
            e.work += sample.problem.cost[op];
        enumerate_timings(&e, 0, 0);
        for (enum objective objective = 0; objective_names[objective]; objective++)
            compare_with_enumeration(
                &e, (struct goal){objective, e.streams, .memory_limit = UNLIMITED}, seed);
        uint64_t least = e.least_peak[LONGEST];
        for (uint64_t limit = least - (least > 0);
             limit <= e.least_peak[shortest_within(&e, UNLIMITED)]; limit++)
            compare_with_enumeration(
                &e, (struct goal){OBJECTIVE_LATENCY, e.streams, .memory_limit = limit}, seed);
        sample_free(&sample);
    }
}
END_TEST

/* Every topological order. Giving each op to the stream that is free first, some order reaches
 * the shortest length too. */
struct orders {
    const struct sample *sample;
    uint32_t streams, order[MOST_OPS];
    uint64_t finish[MOST_OPS], free_at[4], least_peak, shortest;
};

static void enumerate_orders(struct orders *o, uint64_t done, uint32_t count, uint64_t length)
{
    const struct problem *p = &o->sample->problem;
    if (count == p->op_count) {
        uint64_t peak = peak_in_order(o->sample, o->order, count);
        o->least_peak = MIN(o->least_peak, peak);
        o->shortest = MIN(o->shortest, length);
    }
    uint32_t stream = 0;
    for (uint32_t other = 1; other < o->streams; other++)
        stream = o->free_at[other] < o->free_at[stream] ? other : stream;
    for (uint32_t op = 0; op < p->op_count; op++) {
        if ((done >> op & 1) || (o->sample->needs[op] & ~done))
            continue;
        uint64_t was_free = o->free_at[stream], start = was_free;
        for (uint32_t other = 0; other < op; other++)
            start = o->sample->needs[op] >> other & 1 ? MAX(start, o->finish[other]) : start;
        o->order[count] = op;
        o->free_at[stream] = o->finish[op] = start + p->cost[op];
        enumerate_orders(o, done | UINT64_C(1) << op, count + 1, MAX(length, o->finish[op]));
        o->free_at[stream] = was_free;
    }
}

/* Returns whether annealing reached the optimum too. */
static bool check_order_searches(const struct sample *sample, uint64_t least_peak)
{
    const struct problem *p = &sample->problem;
    struct search search = {.effort = DEFAULT_EFFORT};
    uint32_t nodes[2 * MOST_OPS];
    bool annealed = false;
    for (int method = 0; method < 3; method++) {
        struct budget budget = new_budget(&search, "", 20000000);
        struct serial_order order = {memcpy(nodes, p->source_order, sizeof nodes),
                                     serial_live_bytes(p, p->source_order, NULL)};
        if (method == 0)
            try_greedy_orders(p, 0, &order);
        else if (method == 1)
            anneal_order(p, least_peak, &budget, &order);
        else
            ck_assert(search_all_orders(p, 0, &budget, &order) || least_peak == 0);
        ck_assert_uint_eq(peak_in_order(sample, nodes, p->node_count), order.peak);
        ck_assert(method < 2 || order.peak == least_peak);
        annealed |= method == 1 && order.peak == least_peak;
        ck_assert_uint_le(peak_bound(p, nodes, 0, &budget), least_peak);
    }
    return annealed;
}

START_TEST(orders_and_lengths_are_optimal_and_no_bound_exceeds_them)
{
    unsigned missed = 0;
    for (uint64_t seed = (uint64_t)_i * BATCH; seed < (uint64_t)(_i + 1) * BATCH; seed++) {
        struct sample sample;
        make_sample(seed + 100000, 7 + seed % 3, 1, seed % 2 ? 9 : 1000, &sample);
        struct orders o = {&sample, 2 + (uint32_t)(seed / 3 % 3), .least_peak = UNLIMITED,
                           .shortest = UNLIMITED};
        enumerate_orders(&o, 0, 0, 0);
        missed += !check_order_searches(&sample, o.least_peak);
        ck_assert_uint_le(length_bound(&sample.problem, o.streams), o.shortest);
        for (unsigned effort = 0; effort <= DEFAULT_EFFORT; effort += DEFAULT_EFFORT) {
            bool fits;
            struct schedule fast = solve(
                &sample, (struct goal){OBJECTIVE_LATENCY, o.streams, .memory_limit = UNLIMITED},
                effort, &fits);
            struct schedule lean = solve(
                &sample, (struct goal){OBJECTIVE_MEMORY, o.streams, .memory_limit = UNLIMITED},
                effort, &fits);
            ck_assert(fast.cost_bound <= o.shortest && lean.memory_bound <= o.least_peak);
            ck_assert(effort == 0 || (fast.length == o.shortest && lean.peak == o.least_peak));
            schedule_free(&fast);
            schedule_free(&lean);
        }
        sample_free(&sample);
    }
    ck_assert_uint_le(missed, 1);
}
END_TEST

START_TEST(a_timing_under_a_cap_keeps_it)
{
    struct search search = {.effort = 1};
    for (uint64_t seed = 0; seed < 300; seed++) {
        struct sample sample;
        struct solver solver;
        make_sample(seed, 8 + seed % 50, 1, 9, &sample);
        begin_solver(&solver, &sample.problem, 2 + seed % 4, false, &search);
        struct timing timing = new_timing(&sample.problem);
        uint64_t cap = solver.least_peak + seed % 7 - MIN(solver.least_peak, 2), finish[MOST_OPS];
        fastest_under_cap(&solver, cap, 10000000, &timing);
        for (uint32_t op = 0; op < sample.problem.op_count; op++)
            finish[op] = timing.start[op] + sample.problem.cost[op];
        ck_assert_uint_le(peak_between(&sample, timing.start, finish), MAX(cap, solver.least_peak));
        timing_free(&timing);
        solver_free(&solver);
        sample_free(&sample);
    }
}
END_TEST

START_TEST(an_order_built_within_a_cap_keeps_it)
{
    for (uint64_t seed = 0; seed < 2000; seed++) {
        struct sample sample;
        make_sample(seed, 5 + seed % 50, 1, 9, &sample);
        const struct problem *p = &sample.problem;
        uint64_t key[2 * MOST_OPS], random = seed,
                                    safe = peak_in_order(&sample, p->source_order, p->node_count);
        uint64_t cap = safe * random_below(&random, 6) / 4;
        uint32_t order[2 * MOST_OPS];
        for (uint32_t node = 0; node < p->node_count; node++)
            key[node] = next_random(&random);
        order_within_cap(p, p->source_order, key, cap, order);
        ck_assert_uint_le(peak_in_order(&sample, order, p->node_count), MAX(cap, safe));
        sample_free(&sample);
    }
}
END_TEST

/* Too large for brute force, and with ops that cost nothing. */
START_TEST(larger_schedules_are_sound_and_the_objectives_agree)
{
    struct sample sample;
    bool fits;
    uint32_t streams = 1 + (uint32_t)_i % 5, effort = (uint32_t)_i % 4 == 0;
    make_sample((uint64_t)_i, MOST_OPS - (uint32_t)_i % 30, 0, _i % 3 ? 20 : 2, &sample);
    struct schedule fast =
        solve(&sample, (struct goal){OBJECTIVE_LATENCY, streams, .memory_limit = UNLIMITED}, effort,
              &fits);
    struct schedule lean =
        solve(&sample, (struct goal){OBJECTIVE_MEMORY, streams, .memory_limit = UNLIMITED}, effort,
              &fits);
    struct schedule both =
        solve(&sample, (struct goal){OBJECTIVE_BALANCED, streams, .memory_limit = UNLIMITED},
              effort, &fits);
    struct schedule tight =
        solve(&sample, (struct goal){OBJECTIVE_LATENCY, streams, .memory_limit = lean.arena},
              effort, &fits);
    ck_assert(fits);
    ck_assert(fast.cost_bound <= MIN(lean.length, both.length) &&
              lean.memory_bound <= MIN(fast.arena, both.arena));
    schedule_free(&fast);
    schedule_free(&lean);
    schedule_free(&both);
    schedule_free(&tight);
    sample_free(&sample);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("schedules");
    TCase *tests = add_case(suite, "brute force");
    const char *more = getenv("GK_TEST_SCALE");
    int scale = more ? (int)strtol(more, NULL, 10) : 1;
    tcase_add_loop_test(tests, small_problems_are_solved_exactly, 0, 12 * scale);
    tcase_add_loop_test(tests, orders_and_lengths_are_optimal_and_no_bound_exceeds_them, 0,
                        8 * scale);
    tcase_add_test(tests, a_timing_under_a_cap_keeps_it);
    tcase_add_test(tests, an_order_built_within_a_cap_keeps_it);
    tcase_add_loop_test(tests, larger_schedules_are_sound_and_the_objectives_agree, 0, 60 * scale);
    return suite;
}
