/* The objectives, limits and frontier as the command gives them, and graphs that must not take
 * quadratic time or memory. */
#include <jansson.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/harness.h"

/* Four branches of 10 us. Each holds 1 KiB while it runs and leaves 256 bytes for the last op. */
static const char branches[] = "input u8 x[4]; output u8 y[4]; temp u8 parts[4, 64];\n"
                               "for i in 0..4 {\n"
                               "    temp u8 wide[1024];\n"
                               "    op grow(in x, out wide) cost 5us;\n"
                               "    op shrink(in wide, out parts[i]) cost 5us;\n"
                               "}\n"
                               "op last(in parts, out y) cost 10us;\n";

static json_t *parse(struct outcome outcome)
{
    ASSERT_SUCCEEDS(outcome);
    json_t *report = json_loads(outcome.out, 0, NULL);
    ck_assert_ptr_nonnull(report);
    return report;
}

#define REPORT(...) parse(GKC("schedule", "g.gk", "--json", __VA_ARGS__))

static long long field(const json_t *object, const char *key)
{
    ck_assert_msg(json_is_number(json_object_get(object, key)), "no number '%s'", key);
    return (long long)json_number_value(json_object_get(object, key));
}

static void assert_figures(json_t *report, long long cost, long long arena)
{
    ck_assert_int_eq(field(report, "total_cost"), cost);
    ck_assert_int_eq(field(report, "arena_size"), arena);
    json_decref(report);
}

START_TEST(each_objective_gives_the_figures_worked_out_by_hand)
{
    put_text("g.gk", branches);
    assert_figures(REPORT("--objective", "latency"), 20, 4352);
    assert_figures(REPORT("--objective", "memory"), 50, 1280);
    assert_figures(REPORT("--objective", "balanced"), 50, 1280);
    assert_figures(REPORT("--memory-limit", "2304"), 30, 2304);
    assert_figures(REPORT("--memory-limit", "2.25KiB", "--objective", "memory"), 50, 1280);
    assert_figures(REPORT("--streams", "2"), 30, 2304);
    ASSERT_CONTAINS(GKC("schedule", "g.gk", "--objective", "memory").out,
                    "arena 1.25 KiB; no order of these ops needs less\n");
}
END_TEST

/* The fastest schedule takes 20 us and 4352 bytes, and the smallest 50 us and 1280. */
START_TEST(reports_give_ratios_to_the_bounds_and_call_times_predictions)
{
    put_text("g.gk", branches);
    const char *fastest = GKC("schedule", "g.gk").out;
    ASSERT_CONTAINS(fastest, "time 20 us predicted; under these costs, no schedule on these "
                             "streams is shorter\n  times are not measured");
    ASSERT_CONTAINS(fastest, "arena 4.25 KiB, 3.40 times the lower bound\n");
    ASSERT_CONTAINS(GKC("schedule", "g.gk", "--memory-limit", "2304").out,
                    "time 30 us predicted, 1.50 times the lower bound\n");
    ASSERT_CONTAINS(GKC("schedule", "g.gk", "--frontier").out, "times are not measured");
    ASSERT_CONTAINS(GKC("explain", "g.gk", "y").out, "times are not measured");

    put_text("g.gk", format("%sop slow(inout y) cost 10ms;\n", branches));
    ASSERT_CONTAINS(GKC("schedule", "g.gk", "--objective", "memory").out,
                    ", less than 1.01 times the lower bound\n");
}
END_TEST

START_TEST(an_impossible_limit_names_the_least_size_the_op_and_its_buffers)
{
    put_text("g.gk", branches);
    put_text("g.gkp", "old");
    struct outcome outcome = GKC("g.gk", "--memory-limit", "1KiB");
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_CONTAINS(outcome.err, "g.gk:5:5: error: ");
    ASSERT_CONTAINS(outcome.err, "1.25 KiB (1280 bytes), with its peak at 'shrink'");
    ASSERT_CONTAINS(outcome.err, "'wide' is live there and takes 1 KiB");
    ASSERT_CONTAINS(outcome.err, "'parts' is live there and takes 256 B");
    ck_assert_str_eq(get_bytes("g.gkp", NULL), "old");
    ck_assert_int_eq(GKC("g.gk", "--memory-limit", "lots").status, 2);
    ck_assert_int_eq(GKC("g.gk", "--effort", "4").status, 2);
}
END_TEST

START_TEST(each_row_of_the_frontier_is_what_its_options_give)
{
    put_text("g.gk", branches);
    json_t *report = REPORT("--frontier"), *points = json_object_get(report, "frontier"), *point;
    size_t i;
    ck_assert_uint_eq(json_array_size(points), 3);
    json_array_foreach(points, i, point) {
        bool limited = json_object_get(point, "memory_limit");
        assert_figures(
            REPORT("--objective", json_string_value(json_object_get(point, "objective")),
                   limited ? format("--memory-limit=%lld", field(point, "memory_limit")) : NULL),
            field(point, "total_cost"), field(point, "arena_size"));
        ck_assert_int_eq(field(point, "total_cost"), ((int[]){20, 30, 50})[i]);
    }
    json_decref(report);
    ASSERT_CONTAINS(GKC("schedule", "g.gk", "--frontier").out, "1.25 KiB  --objective memory");
}
END_TEST

START_TEST(a_small_entry_uses_the_room_that_a_large_one_needs)
{
    put_text(
        "g.gk",
        format(
            "%sentry large { temp u8 t[8192]; op a(out t) cost 1us; op b(in t, out y) cost 1us; }",
            branches));
    assert_figures(REPORT("--objective", "memory"), 20, 8192);
}
END_TEST

START_TEST(a_dying_input_is_overwritten_where_the_kernel_allows_it)
{
    static const char graph[] = "kernel f(out u8 y[n], in u8 x[n]) { cost 1us; %s }\n"
                                "input u8 x[512]; output u8 y[512]; y = f(f(f(f(x))));\n";
    put_text("g.gk", format(graph, ""));
    assert_figures(REPORT("--objective", "memory"), 4, 1024);
    put_text("g.gk", format(graph, "inplace y = x;"));
    assert_figures(REPORT("--objective", "memory"), 4, 512);
}
END_TEST

/* Equal chains on their own streams can each reuse their own bytes. */
START_TEST(reuse_prefers_bytes_that_need_no_wait)
{
    put_text("g.gk",
             "input u8 x[4]; output u8 y[3];\n"
             "for c in 0..3 {\n"
             "    temp u8 t[256]; op first(in x, out t) cost 1us;\n"
             "    for i in 0..20 { op next(in t, out t) cost (1 + (i + c) % 2 * c) * 1us; }\n"
             "    op last(in t, out y[c]) cost (30 - 10 * c) * 1us;\n"
             "}\n");
    json_t *report = REPORT("--streams", "3"), *op;
    size_t i;
    json_array_foreach(json_object_get(report, "ops"), i, op)
        ck_assert_uint_eq(json_array_size(json_object_get(op, "after")), 0);
    assert_figures(report, 51, 1536);
}
END_TEST

static void put_tangle(void)
{
    put_text("g.gk", "input u8 x[4]; output u8 y[200]; temp u8 t[200, 64];\n"
                     "for i in 0..200 {\n"
                     "    temp u8 s[1 + i * 7919 % 5000];\n"
                     "    if i < 8 { op a(in x, out s) cost (1 + i * 31 % 97) * 1013ns; }\n"
                     "    else { op a(in t[i * 37 % 101 % i], in t[i - 8], out s) cost (1 + i * 31 "
                     "% 97) * 1013ns; }\n"
                     "    op b(in s, out t[i], out y[i]) cost (1 + i * i % 89) * 997ns;\n"
                     "}\n");
}

START_TEST(search_is_reproducible_and_more_effort_is_no_worse)
{
    put_tangle();
    long long previous = INT64_MAX;
    for (int effort = 0; effort < 2; effort++) {
        const char *flag = format("--effort=%d", effort);
        struct outcome first = GKC("schedule", "g.gk", "--json", "--streams=5", flag);
        ck_assert(strcmp(first.out, GKC("schedule", "g.gk", "--json", "--streams=5", flag).out) ==
                  0);
        ck_assert_str_eq(first.err, "");
        json_t *report = parse(first);
        ck_assert_int_lt(field(report, "total_cost"), previous);
        previous = field(report, "total_cost");
        json_decref(report);
    }
}
END_TEST

/* Three streams that are busy throughout, and lengths that differ only by how they end. */
START_TEST(the_last_nanoseconds_do_not_cost_a_multiple_of_the_memory)
{
    put_text("g.gk", "output u8 y[400];\n"
                     "for i in 0..400 {\n"
                     "    temp u8 t[1024];\n"
                     "    op make(out t) cost (20000 + i * i * 7919 % 30011) * 1ns;\n"
                     "    op use(in t, out y[i]) cost (20000 + i * i * 104729 % 30013) * 1ns;\n"
                     "}\n");
    json_t *report = REPORT("--streams", "3");
    ck_assert_int_le(field(report, "arena_size"), 8 << 10);
    ck_assert_int_le(field(report, "total_cost"),
                     field(json_object_get(report, "bounds"), "cost") + 2);
    json_decref(report);
}
END_TEST

START_TEST(a_limit_that_latency_already_meets_costs_no_time)
{
    put_tangle();
    json_t *plain = REPORT("--streams=5", "--effort=1");
    json_t *limited = REPORT("--streams=5", "--effort=1",
                             format("--memory-limit=%lld", field(plain, "arena_size")));
    ck_assert(json_number_value(json_object_get(limited, "total_cost")) <=
              json_number_value(json_object_get(plain, "total_cost")));
    json_decref(plain);
    json_decref(limited);
}
END_TEST

static bool has_terminals(void)
{
    int master, slave;
    if (openpty(&master, &slave, NULL, NULL, NULL) != 0)
        return false;
    close(master);
    close(slave);
    return true;
}

START_TEST(a_long_search_shows_progress_on_a_terminal)
{
    put_tangle();
    int terminal;
    pid_t child = forkpty(&terminal, NULL, NULL, NULL);
    /* Killing process -1 would kill every process. */
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        execl(gkc_path(), "gkc", "schedule", "g.gk", "--streams=5", "--effort=3", "--frontier",
              (char *)NULL);
        _exit(127);
    }
    char text[256] = "";
    ssize_t length = read(terminal, text, sizeof text - 1);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    ck_assert_int_gt(length, 0);
    ASSERT_CONTAINS(text, "\r\033[Kgkc: ");
}
END_TEST

/* With an edge or a cell for each pair of ops, any of these would need 10^9 of them. */
static const struct {
    const char *graph, *figures;
} wide[] = {
    {"temp u8 m[N, 4]; output u8 y[N];\n"
     "for i in 0..N { op tile(out m[i]) cost 1us; }\n"
     "for i in 0..N { op all(in m, out y[i]) cost 1us; }\n",
     "time 7.5 ms predicted; under these costs, no"},
    {"state u8 m[N, 4]; output u8 y[N];\n"
     "for i in 0..N { op all(in m, out y[i]) cost 1us; }\n"
     "for i in 0..N { op tile(out m[i]) cost 1us; }\n",
     "time 7.5 ms predicted; under these costs, no"},
    {"inout u8 m[N, N];\n"
     "for pass in 0..2 { for i in 0..N { op diagonal(inout m[i, i]) cost 1us; } }\n",
     "time 7.5 ms predicted; under these costs, no"},
    {"temp u8 m[4, N]; output u8 y[N];\n"
     "op whole(out m) cost 1ms;\n"
     "for i in 0..N { op column(in m[:, i], out y[i]) cost 1us; }\n",
     "time 4.75 ms predicted; under these costs, no"},
};

START_TEST(many_tiles_and_many_readers_stay_linear)
{
    put_text("g.gk", format("param N = 30000;\n%s", wide[_i].graph));
    struct outcome outcome = GKC("schedule", "g.gk", "--streams", "8");
    ASSERT_SUCCEEDS(outcome);
    ASSERT_CONTAINS(outcome.out, wide[_i].figures);
}
END_TEST

START_TEST(an_op_may_have_very_many_operands)
{
    enum { COUNT = 70000 };
    FILE *file = fopen("g.gk", "w");
    for (int i = 0; i < COUNT; i++)
        fprintf(file, "temp u8 t%d[3];\n", i);
    fputs("output u8 y[1]; op all(out y", file);
    for (int i = 0; i < COUNT; i++)
        fprintf(file, ", out t%d", i);
    fputs(") cost 1us;\n", file);
    fclose(file);
    assert_figures(REPORT("--align", "1"), 1, 3LL * COUNT);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("scheduling options");
    TCase *tests = add_case(suite, "options");
    tcase_add_test(tests, each_objective_gives_the_figures_worked_out_by_hand);
    tcase_add_test(tests, reports_give_ratios_to_the_bounds_and_call_times_predictions);
    tcase_add_test(tests, an_impossible_limit_names_the_least_size_the_op_and_its_buffers);
    tcase_add_test(tests, each_row_of_the_frontier_is_what_its_options_give);
    tcase_add_test(tests, a_small_entry_uses_the_room_that_a_large_one_needs);
    tcase_add_test(tests, a_dying_input_is_overwritten_where_the_kernel_allows_it);
    tcase_add_test(tests, reuse_prefers_bytes_that_need_no_wait);
    tcase_add_test(tests, search_is_reproducible_and_more_effort_is_no_worse);
    tcase_add_test(tests, the_last_nanoseconds_do_not_cost_a_multiple_of_the_memory);
    tcase_add_test(tests, a_limit_that_latency_already_meets_costs_no_time);
    if (has_terminals())
        tcase_add_test(tests, a_long_search_shows_progress_on_a_terminal);
    else
        skip_visibly(SKIP_SYSTEM, "progress on a terminal", "no pseudo-terminal can be opened");
    tcase_add_loop_test(tests, many_tiles_and_many_readers_stay_linear, 0, COUNT_OF(wide));
    tcase_add_test(tests, an_op_may_have_very_many_operands);
    return suite;
}
