/* Short bodies run behind gates, and must do only what they would under conditional nodes. */
#include "tests/runtime/support/platforms.h"

enum { WORDS = 40, ROWS = 3 };

#define HEAD                                                                          \
    "inout u32 v[3, 40]; inout u32 left[1]; inout u32 passes[1]; inout u32 w[3, 40];" \
    "scalar i32 most = 100; scalar u32 k = 1;"                                        \
    "def count() { bump(left, n=1, k=1); bump(passes, n=1, k=1); }"

/* `left` counts up to 0. Each has launches, copies and fills that a shut gate must stop. */
static const char *const graphs[] = {
    HEAD "while left max most { v = advance(v, k); count(); }",
    HEAD "repeat most { w[0] = v[1]; v = advance(v, k); }",
    HEAD "while left max most { w = mix(v, v, k); swap v, w; count(); }",
    HEAD "while left max most { count(); if left { v = advance(v, k); } else { w[:, 1:] = k; } }",
    HEAD "if left { if passes { w = v; } else { v[1] = 7; count(); } } else { w = advance(v, k); }",
    HEAD
    "while left max most { for i in 0..3 { v[i:i + 1] = advance(v[i:i + 1], k + i); } count(); }",
    HEAD "repeat 3 { while left max most { count(); accumulate(w, v); } v = advance(w, k); }",
};

struct tensors {
    uint32_t v[ROWS][WORDS], w[ROWS][WORDS], left, passes;
};

static struct tensors run_with(gkrt_instance *instance, int32_t left, int32_t most, uint32_t k)
{
    struct tensors t;
    fill_randomly(&t, sizeof t, k);
    t.left = (uint32_t)-left;
    t.passes = k % 2;
    WRITE(instance, "v", t.v);
    WRITE(instance, "w", t.w);
    WRITE(instance, "left", t.left);
    WRITE(instance, "passes", t.passes);
    WRITE(instance, "most", most);
    WRITE(instance, "k", k);
    ASSERT_OK(gkrt_run(instance, NULL));
    READ(instance, "v", t.v);
    READ(instance, "w", t.w);
    READ(instance, "left", t.left);
    READ(instance, "passes", t.passes);
    return t;
}

START_TEST(every_count_of_passes_gives_what_the_host_does)
{
    gkrt_plan *on_host = COMPILE(graphs[_i], "--target", "host"), *plan = compile(graphs[_i]);
    gkrt_instance *reference, *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    ASSERT_OK(gkrt_instance_create(on_host, NULL, &reference));
    for (int32_t turn = 0; turn < 11 * 11; turn++) {
        struct tensors got = run_with(instance, turn % 11, turn / 11, (uint32_t)turn),
                       expected = run_with(reference, turn % 11, turn / 11, (uint32_t)turn);
        ck_assert_msg(memcmp(&got, &expected, sizeof got) == 0, "they differ in turn %d", turn);
    }
    gkrt_instance_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    ck_assert_uint_eq(info.host_tests, 0);
    /* An exact version and a fed one; a loop with no test is also unrolled for the first values,
     * and after 2, 4 and 8 runs with one count. */
    ck_assert_uint_eq(info.built_graphs, _i == 1 ? 6 : 2);
    gkrt_instance_destroy(instance);
    gkrt_instance_destroy(reference);
    gkrt_plan_close(on_host);
    gkrt_plan_close(plan);
}
END_TEST

static unsigned count_conditions(const char *graph)
{
    gkrt_plan *plan = compile(graph);
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    unsigned before = standin->tally().conditions;
    run_with(instance, 48, 100, 2); /* a new `k`, so that no unrolled graph serves */
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    return standin->tally().conditions - before;
}

START_TEST(short_bodies_save_conditional_nodes)
{
    ck_assert_uint_eq(count_conditions(graphs[1]), 100 / 4 + 1);
    ck_assert_uint_le(count_conditions(graphs[2]), 48 / 2 + 3);
    ck_assert_uint_eq(count_conditions(graphs[4]), 0);
    ck_assert_uint_eq(
        count_conditions(HEAD "repeat most { for i in 0..20 { v = advance(v, k); } }"), 100 + 1);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("gates");
    for (enum platform p = STANDIN; p <= GPU; p++) {
        if (!is_available(p, "gates"))
            continue;
        TCase *tests = add_merged_case(suite, p);
        tcase_add_loop_test(tests, every_count_of_passes_gives_what_the_host_does, 0,
                            COUNT_OF(graphs));
        tests = add_dependent_case(suite, p, GKP_RELEASE_EARLY);
        tcase_add_loop_test(tests, every_count_of_passes_gives_what_the_host_does, 0,
                            COUNT_OF(graphs));
        if (p == STANDIN)
            tcase_add_test(tests, short_bodies_save_conditional_nodes);
    }
    return suite;
}
