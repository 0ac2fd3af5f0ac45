/* gkc tune on a GPU: what it tries, and that no choice changes a result. */
#include "tests/compiler/reports.h"
#include "tests/runtime/support/platforms.h"

static struct outcome tune(const char *graph, const char *option)
{
    gkrt_plan_close(compile(graph));
    show_platform_to_children();
    struct outcome outcome =
        GKC("tune", "g.gk", "-o", "g.yaml", "--verbose", "--iterations=2", "--streams=4", option);
    ASSERT_SUCCEEDS(outcome);
    return outcome;
}

static const char branches[] = "input u32 x[32, 64]; output u32 y[4, 32, 64];"
                               "for i in 0..4 { y[i] = mix(flip(advance(x, i)), flip(x), 3); }";

static void run_branches(gkrt_plan *plan, uint32_t (*y)[4][32][64])
{
    uint32_t x[32][64];
    fill_randomly(x, sizeof x, 1);
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    WRITE(instance, "x", x);
    run(instance, NULL);
    READ(instance, "y", *y);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}

START_TEST(the_profile_gives_the_plan_that_won)
{
    static const char *const goals[] = {"--objective=latency", "--objective=memory",
                                        "--objective=balanced", "--memory-limit=48KiB"};
    struct outcome outcome = tune(branches, goals[_i]);
    ASSERT_CONTAINS(outcome.err, "blocks of 128");
    ck_assert_msg(!strstr(outcome.err, "warning") && !strstr(outcome.err, "does not run"), "%s",
                  outcome.err);
    const char *profile = get_bytes("g.yaml", NULL);
    ASSERT_CONTAINS(profile, "backend: cuda\n");
    ASSERT_CONTAINS(profile,
                    "test.advance(u32[32, 64], u32[32, 64], 2, 32, 64, 64, 64) threads 2048");
    ASSERT_CONTAINS(profile, "64, 64) grid 64 block 32\"");

    uint32_t tuned[4][32][64], plain[4][32][64];
    run_branches(COMPILE(branches, "--streams=1"), &plain);
    run_branches(COMPILE(branches, "--costs=g.yaml", "--streams=4", goals[_i]), &tuned);
    ck_assert_mem_eq(tuned, plain, sizeof tuned);
    json_t *report = report_of(GKC("inspect", "g.gkp", "--json"));
    ASSERT_CONTAINS(profile, format("predicted: %.3fus", number_at(report, "total_cost") + 1e-9));
    ASSERT_CONTAINS(profile, format("arena: %.0f\n", number_at(report, "arena_size")));
    ck_assert(_i != 3 || number_at(report, "arena_size") <= 48 << 10);
}
END_TEST

START_TEST(calls_in_bodies_are_timed_where_they_run)
{
    static const char graph[] = "inout u32 s[4, 4]; input u32 never[]; scalar i32 n = 3;"
                                "repeat n { s = advance(s, %d); if never { s = flip(s); } }";
    tune(format(graph, 5), "--effort=1");
    const char *profile = get_bytes("g.yaml", NULL);
    ASSERT_CONTAINS(profile, "test.advance(u32[4, 4], u32[4, 4], 5,");
    ck_assert(!strstr(profile, "flip") && !strstr(profile, "repeat"));
    struct outcome same = GKC("schedule", "g.gk", "--costs=g.yaml", "--streams=4");
    ck_assert_str_eq(same.err, "");
    gkrt_plan_close(compile(format(graph, 6)));
    ASSERT_CONTAINS(GKC("schedule", "g.gk", "--costs=g.yaml", "--streams=4").err,
                    "entry 'main' has changed");
}
END_TEST

static const char reporter[] = "kernel test.report(out u32 launch[10]) { threads 1024; %s }"
                               "output u32 launch[10]; launch = report();";

START_TEST(a_block_that_changes_the_result_is_not_taken)
{
    struct outcome outcome = tune(format(reporter, "any_block;"), "--effort=1");
    ck_assert_msg(!strstr(outcome.err, "blocks of"), "%s", outcome.err);
    ck_assert_ptr_null(strstr(get_bytes("g.yaml", NULL), "block:"));
}
END_TEST

START_TEST(a_kernel_that_does_not_allow_it_is_tried_with_no_other_block)
{
    struct outcome outcome = tune("kernel test.own(inout u32 v[room], i32 room, i32 n, u8 k)"
                                  "{ threads n; symbol \"bump\"; }"
                                  "inout u32 v[4096]; own(v, n=4096, k=1);",
                                  "--effort=1");
    ck_assert_msg(!strstr(outcome.err, "block"), "%s", outcome.err);
}
END_TEST

START_TEST(a_block_in_the_profile_reaches_only_a_kernel_that_allows_it)
{
    put_text("g.yaml", "format: 1\nbackend: cuda\ncalls:\n"
                       "- {call: 'test.report(u32[10]) threads 1024', cost: 2us, block: 128}\n");
    gkrt_plan *plan = COMPILE(format(reporter, _i ? "any_block;" : ""), "--costs=g.yaml");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    uint32_t launch[10];
    run(instance, NULL);
    READ(instance, "launch", launch);
    ck_assert_uint_eq(launch[0], _i ? 8 : 4);
    ck_assert_uint_eq(launch[3], _i ? 128 : 256);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("tuning");
    for (enum platform place = STANDIN; place <= GPU; place++) {
        if (!is_available(place, "gkc tune"))
            continue;
        TCase *tests = add_platform_case(suite, place);
        tcase_add_loop_test(tests, the_profile_gives_the_plan_that_won, 0, 4);
        tcase_add_test(tests, calls_in_bodies_are_timed_where_they_run);
        tcase_add_test(tests, a_block_that_changes_the_result_is_not_taken);
        tcase_add_test(tests, a_kernel_that_does_not_allow_it_is_tried_with_no_other_block);
        tcase_add_loop_test(tests, a_block_in_the_profile_reaches_only_a_kernel_that_allows_it, 0,
                            2);
    }
    return suite;
}
