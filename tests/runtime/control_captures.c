/* Loops, branches and checks within the application's own capture. */
#include "tests/runtime/control.h"
#include "tests/runtime/support/guest.h"

START_TEST(conditional_nodes_join_a_capture)
{
    struct guest g = arrive();
    gkrt_plan *plan = compile(nested);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = create(plan, replay, 0);
        struct nest s = {.n = 2, .k = 1, .m = 1};
        void *graph = capture_entry(g, instance, NULL);
        for (uint32_t flag = 0; flag < 2; flag++) {
            put(instance, "x", (int32_t)(s.x = 77));
            put(instance, "flag", (int32_t)(s.flag = flag));
            launch_and_wait(g, graph);
            expect_nest(&s);
            assert_nest(instance, &s);
        }
        draw_scalars(instance, &s, 4);
        ASSERT_OK(gkrt_run(instance, NULL));
        assert_nest(instance, &s);
        app_destroy_graph(graph);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
    depart(g);
}
END_TEST

START_TEST(a_capture_unrolls_indices_and_refuses_tests_by_the_host)
{
    struct guest g = arrive();
    gkrt_plan *plan = compile(TRIANGLE "input u32 flag[];"
                                       "entry tested { sum[:] = 1; repeat i in 0..2 {"
                                       "    if flag { sum = advance(rows[i : i + 1], i); } } }");
    gkrt_instance *instance = create(plan, GKRT_REPLAY_GRAPH, 0);
    WRITE(instance, "rows", rows);
    app_begin_capture(g.native);
    ASSERT_FAILS(gkrt_enqueue(instance, "tested", SUBMIT(.stream = g.stream), NULL),
                 GKRT_UNSUPPORTED, "cannot be captured");
    ASSERT_OK(gkrt_enqueue(instance, "triangle", SUBMIT(.stream = g.stream), NULL));
    void *graph = app_end_capture(g.native);
    launch_and_wait(g, graph);
    ck_assert_uint_eq(get(instance, "sum"), triangle(0, 3));
    app_destroy_graph(graph);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    depart(g);
}
END_TEST

START_TEST(a_captured_check_shows_when_the_instance_is_synchronized)
{
    struct guest g = arrive();
    gkrt_plan *plan = compile(checked);
    gkrt_instance *instance = create(plan, GKRT_REPLAY_GRAPH, 0);
    void *graph = capture_entry(g, instance, "loop");
    put(instance, "left", -1);
    launch_and_wait(g, graph);
    ASSERT_OK(gkrt_run(instance, "solve"));
    ASSERT_FAILS(gkrt_instance_synchronize(instance), GKRT_RUN_FAILED, "ran out");
    put(instance, "left", -1);
    launch_and_wait(g, graph);
    ASSERT_FAILS(gkrt_instance_synchronize(instance), GKRT_RUN_FAILED, "ran out");
    launch_and_wait(g, graph);
    ASSERT_OK(gkrt_instance_synchronize(instance));
    ck_assert_uint_eq(get(instance, "left"), 1);
    app_destroy_graph(graph);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    depart(g);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("control in captures");
    for (enum platform where = STANDIN; where <= GPU; where++) {
        if (!is_available(where, "control in captures"))
            continue;
        TCase *tests = add_platform_case(suite, where);
        tcase_add_test(tests, conditional_nodes_join_a_capture);
        tcase_add_test(tests, a_capture_unrolls_indices_and_refuses_tests_by_the_host);
        tcase_add_test(tests, a_captured_check_shows_when_the_instance_is_synchronized);
    }
    return suite;
}
