/* Schedules for a GPU whose streams share it. */
#include <math.h>

#include "compiler/schedule/objectives.h"
#include "tests/compiler/reports.h"
#include "tests/schedule/problems.h"

static bool may_start(const struct schedule *s, uint32_t position, const double *left)
{
    uint32_t op = s->order[position];
    for (uint32_t k = 0; k < position; k++)
        if (s->stream[s->order[k]] == s->stream[op] && left[s->order[k]] > 0)
            return false;
    for (uint32_t w = s->first_wait[position]; w < s->first_wait[position + 1]; w++)
        if (left[s->waits.items[w].op] > 0)
            return false;
    return true;
}

/* The formulas of docs/internals/scheduling.md, from one op's end to the next. */
static double simulate(const struct problem *p, const struct schedule *s)
{
    double left[MOST_OPS], demand[MOST_OPS], now = 0;
    for (uint32_t op = 0; op < p->op_count; op++) {
        double cost = (double)p->cost[op], load = (double)p->device_time[op];
        left[op] = cbrt(pow(cost, 3) - pow(load, 3));
        demand[op] = load / left[op];
    }
    for (;;) {
        bool running[MOST_OPS] = {false};
        double total = 0, step = INFINITY;
        for (uint32_t position = 0; position < p->op_count; position++) {
            uint32_t op = s->order[position];
            if ((running[op] = left[op] > 0 && may_start(s, position, left))) {
                total += demand[op];
                step = fmin(step, left[op]);
            }
        }
        if (isinf(step))
            return now;
        now += step * cbrt(1 + pow(total, 3));
        for (uint32_t op = 0; op < p->op_count; op++)
            left[op] -= running[op] ? step : 0;
    }
}

START_TEST(predictions_follow_the_model)
{
    uint64_t random = (uint64_t)_i, taken[2 * MOST_OPS] = {0};
    struct sample sample;
    struct problem *p = &sample.problem;
    make_sample((uint64_t)_i, 5 + random_below(&random, 40), 100000, 9000000, &sample);
    p->device_time = NEW_ARRAY(uint64_t, p->op_count);
    for (uint32_t op = 0; op < p->op_count; op++)
        p->device_time[op] = p->cost[op] * random_below(&random, 96) / 100;
    struct goal goal = {(enum objective)(_i % 3), 1 + random_below(&random, 8),
                        .memory_limit = UNLIMITED};
    struct tuned_parameters tuned = {random_below(&random, 4), 0};
    uint64_t least_arena = 0;
    for (; tuned.arena_factor <= 4; tuned.arena_factor += 4) {
        struct schedule s;
        ck_assert(choose_for_device(p, &goal, tuned, &(struct search){.effort = 1}, &s, taken));
        ck_assert_double_eq_tol((double)s.length, simulate(p, &s), 1e-4 * (double)s.length);
        for (uint32_t op = 0; op < p->op_count; op++)
            ck_assert_uint_ge(taken[op], p->cost[op]);
        uint64_t *alone = p->cost;
        p->cost = taken;
        assert_sound(&sample, &s, tuned.streams ? MIN(tuned.streams, goal.streams) : goal.streams);
        p->cost = alone;
        least_arena = tuned.arena_factor ? least_arena : s.arena;
        ck_assert_uint_le(s.arena, MAX(tuned.arena_factor, 1) * least_arena);
        schedule_free(&s);
    }
    sample_free(&sample);
}
END_TEST

/* Of eight independent launches, each of which takes the whole device about 100 us. */
static double time_of(unsigned blocks, const char *streams)
{
    put_text("g.gk", format("kernel work(out f32 y[1]) { grid %u; block 256; flops 3e9; }"
                            "output f32 y[8]; for i in 0..8 { y[i : i + 1] = work(); }",
                            blocks));
    json_t *report = report_of(GKC("schedule", "g.gk", "--target=cuda", "--json", streams));
    double time = number_at(report, "total_cost");
    ck_assert_double_le(number_at(json_object_get(report, "bounds"), "cost"), time);
    ck_assert_double_ge(time, 800);
    return time;
}

START_TEST(small_launches_overlap_and_large_ones_do_not)
{
    ck_assert_double_gt(time_of(4, "--streams=1") / time_of(4, "--streams=8"), 7.5);
    ck_assert_double_lt(time_of(100000, "--streams=1") / time_of(100000, "--streams=8"), 1.03);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("sharing");
    TCase *tests = add_case(suite, "model");
    tcase_add_loop_test(tests, predictions_follow_the_model, 0, 60);
    tcase_add_test(tests, small_launches_overlap_and_large_ones_do_not);
    return suite;
}
