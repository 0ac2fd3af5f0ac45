/* Loops, branches, checks and shifted views, against the same programs in C. */
#include <stdio.h>

#include "tests/runtime/control.h"

static uint32_t count_down(gkrt_instance *instance, int32_t from, int32_t most)
{
    put(instance, "left", -from);
    put(instance, "passes", 0);
    put(instance, "most", most);
    ASSERT_OK(gkrt_run(instance, "count"));
    return get(instance, "passes");
}

START_TEST(a_while_ends_at_its_test_or_its_maximum)
{
    static const int32_t cases[][3] = {{0, 5, 0}, {1, 5, 1},  {5, 5, 5}, {9, 5, 5},
                                       {3, 0, 0}, {3, -2, 0}, {4, 9, 4}};
    gkrt_plan *plan = compile(COUNTDOWN);
    EACH_MODE(mode) {
        gkrt_instance *instance = create(plan, mode, 0);
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            ck_assert_uint_eq(count_down(instance, cases[i][0], cases[i][1]), cases[i][2]);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_thousand_passes_need_no_host)
{
    gkrt_plan *plan = compile(COUNTDOWN);
    gkrt_instance *graph = create(plan, GKRT_REPLAY_GRAPH, 0),
                  *driven = create(plan, HOST_DRIVEN, 0);
    ck_assert_uint_eq(count_down(graph, 1000, 2000), 1000);
    ck_assert_uint_eq(describe(graph).host_tests, 0);
    ck_assert_uint_eq(count_down(driven, 1000, 2000), 1000);
    ck_assert_uint_eq(describe(driven).host_tests, 1001);

    /* All of the run goes to the driver while its stream is held up. */
    struct gate gate = create_gate();
    gkrt_stream stream = create_stream(0);
    gkrt_job job;
    put(graph, "left", -1000);
    block_stream(gate, stream);
    ASSERT_OK(gkrt_enqueue(graph, "count", SUBMIT(.stream = stream), &job));
    assert_held(job);
    open_gate(gate);
    complete(job);
    ck_assert_uint_eq(get(graph, "passes"), 2000);
    ASSERT_OK(gkrt_stream_synchronize(stream));
    ASSERT_OK(gkrt_stream_destroy(stream));
    destroy_gate(gate);
    gkrt_instance_destroy(graph);
    gkrt_instance_destroy(driven);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_queued_run_that_tests_on_the_host_keeps_its_order)
{
    gkrt_plan *plan = compile(
        COUNTDOWN "inout u32 flags[2]; output u32 passed[]; entry wait { passed = gate(flags); }");
    gkrt_instance *instance = create(plan, HOST_DRIVEN, 0);
    struct gate gate = create_gate();
    gkrt_job job;
    bind_gate(gate, instance);
    put(instance, "left", -3);
    ASSERT_OK(gkrt_enqueue(instance, "wait", NULL, NULL));
    await_arrival(gate);
    pthread_t opener = open_gate_soon(gate);
    ASSERT_OK(gkrt_enqueue(instance, "count", NULL, NULL));
    /* On a GPU the caller makes the tests, since the run must be in its stream's order by now. */
    ck_assert(platform == HOST || is_open(gate));
    ASSERT_OK(gkrt_enqueue(instance, "count", NULL, &job));
    complete(job);
    pthread_join(opener, NULL);
    ck_assert_uint_eq(get(instance, "passed"), 1);
    ck_assert_uint_eq(get(instance, "passes"), 3);
    gkrt_instance_destroy(instance);
    destroy_gate(gate);
    gkrt_plan_close(plan);
}
END_TEST

static const struct element {
    const char *type;
    size_t width;
    uint64_t signs[2]; /* a zero, but for integers */
    uint64_t last[2];  /* has only the last bit that counts */
} elements[] = {
    {"bool", 1, {0}, {1}},
    {"i8", 1, {0}, {0x80}},
    {"u16", 2, {0}, {0x8000}},
    {"bf16", 2, {0x8000}, {0x4000}},
    {"i32", 4, {0}, {0x80000000}},
    {"f32", 4, {0x80000000}, {0x40000000}},
    {"i64", 8, {0}, {UINT64_C(1) << 63}},
    {"f64", 8, {UINT64_C(1) << 63}, {UINT64_C(1) << 62}},
    {"c64", 8, {UINT64_C(0x8000000080000000)}, {UINT64_C(1) << 62}},
    {"c128", 16, {UINT64_C(1) << 63, UINT64_C(1) << 63}, {0, UINT64_C(1) << 62}},
};

START_TEST(a_branch_tests_an_element_of_any_type)
{
    const char *graph = "output u32 y[2];";
    for (const struct element *e = elements; e < elements + COUNT_OF(elements); e++)
        graph =
            format("%s input %s t_%s[3]; entry e_%s { if t_%s[1] { y[0] = 1; } else { y[0] = 2; }"
                   "y[1] = 3; if !t_%s[1] { y[1] = 4; } }",
                   graph, e->type, e->type, e->type, e->type, e->type);
    gkrt_plan *plan = compile(graph);
    EACH_MODE(mode) {
        gkrt_instance *instance = create(plan, mode, 0);
        for (const struct element *e = elements; e < elements + COUNT_OF(elements); e++)
            for (int set = 0; set < 2; set++) {
                unsigned char bytes[48];
                uint32_t expected[2] = {set ? 1 : 2, set ? 3 : 4};
                memset(bytes, 1, sizeof bytes);
                memcpy(bytes + e->width, set ? e->last : e->signs, e->width);
                ASSERT_OK(gkrt_write(instance, format("t_%s", e->type), bytes, 3 * e->width));
                run(instance, format("e_%s", e->type));
                ASSERT_TENSOR(instance, "y", expected);
            }
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

static void exercise_nest(gkrt_instance *instance)
{
    struct nest s = {0};
    for (uint32_t round = 0; round < 10; round++) {
        put(instance, "x", (int32_t)(s.x = 100 + round));
        put(instance, "flag", (int32_t)(s.flag = round % 2));
        draw_scalars(instance, &s, round);
        ASSERT_OK(gkrt_run(instance, NULL));
        assert_nest(instance, &s);
    }
}

START_TEST(nested_bodies_follow_their_scalars)
{
    gkrt_plan *plan = compile(nested);
    EACH_MODE(mode) {
        gkrt_instance *instance = create(plan, mode, 0);
        uint64_t built = describe(instance).built_graphs + 1; /* with a fed version */
        exercise_nest(instance);
        /* A real driver may refuse to patch a body. */
        if (platform == GPU && describe(instance).built_graphs > built)
            printf("note: this driver has a graph built again for a change in a body\n");
        else
            ck_assert_uint_le(describe(instance).built_graphs, built);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(queued_runs_keep_their_scalars_and_bindings)
{
    gkrt_plan *plan = compile(nested);
    EACH_MODE(mode) {
        gkrt_instance *instance = create(plan, mode, GKRT_INSTANCE_CALLER_BINDS);
        struct nest s = {0};
        void *words[] = {BUFFER_OF(s.x), buffer_of(&(uint32_t){41}, 4)};
        ASSERT_OK(gkrt_bind(instance, "x", words[0], 4));
        ASSERT_OK(gkrt_bind(instance, "sum", BUFFER_OF(s.sum), 4));
        ASSERT_OK(gkrt_bind(instance, "flag", words[0], 4));
        ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_BAD_ARGUMENT, "'v' is not bound");
        ASSERT_OK(gkrt_bind(instance, "v", BUFFER_OF(s.v), 4));
        for (uint32_t round = 0; round < 40; round++) {
            s.x = 41 * (round / 2 % 2);
            s.flag = round % 7 != 2;
            ASSERT_OK(gkrt_bind(instance, "x", words[s.x != 0], 4));
            ASSERT_OK(gkrt_bind(instance, "flag", words[s.flag], 4));
            draw_scalars(instance, &s, round);
            ASSERT_OK(gkrt_enqueue(instance, NULL, NULL, NULL));
        }
        ASSERT_OK(gkrt_instance_synchronize(instance));
        assert_nest(instance, &s);
        gkrt_instance_destroy(instance);
        free_buffers();
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(other_drivers_give_the_same)
{
    gkrt_plan *plan = compile(nested);
    for (int is_old = 0; is_old < 2; is_old++) {
        int version = standin->driver_version;
        standin->picky_bodies = !is_old;
        standin->driver_version = is_old ? 12020 : version;
        gkrt_instance *instance = create(plan, GKRT_REPLAY_GRAPH, 0);
        exercise_nest(instance);
        ck_assert_int_eq(describe(instance).host_tests > 0, is_old);
        gkrt_instance_destroy(instance);
        standin->driver_version = version;
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(indices_and_scalars_place_views)
{
    gkrt_plan *plan = compile(TRIANGLE);
    EACH_MODE(mode) {
        gkrt_instance *instance = create(plan, mode, 0);
        uint32_t sum = 0;
        WRITE(instance, "rows", rows);
        for (int32_t n = 0; n <= 6; n += 2) {
            put(instance, "n", n);
            run(instance, "triangle");
            ck_assert_uint_eq(get(instance, "sum"), sum = triangle(sum, (uint32_t)n));
            put(instance, "pos", n % 5);
            run(instance, "place");
            ck_assert_uint_eq(get(instance, "y"), rows[n % 5]);
            ck_assert_uint_eq(get(instance, "sum"), sum = fold(sum, rows[n % 5 / 2]));
        }
        ck_assert_uint_eq(describe(instance).host_tests, 0);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_scalar_keeps_to_its_range)
{
    gkrt_plan *plan = compile(TRIANGLE);
    gkrt_instance *instance = create(plan, GKRT_REPLAY_GRAPH, 0);
    gkrt_tensor_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_plan_find_tensor(plan, "pos", &info));
    ck_assert(info.has_range && info.least == 0 && info.most == 5);
    ASSERT_OK(gkrt_plan_find_tensor(plan, "free", &info));
    ck_assert(!info.has_range);
    put(instance, "pos", 5);
    ASSERT_FAILS(gkrt_write(instance, "pos", &(int32_t){6}, 4), GKRT_BAD_ARGUMENT,
                 "'pos' must be from 0 to 5, and cannot be 6");
    ASSERT_FAILS(gkrt_write(instance, "pos", &(int32_t){-1}, 4), GKRT_BAD_ARGUMENT, "cannot be -1");
    ck_assert_uint_eq(get(instance, "pos"), 5);
    struct outcome outcome = GKC("run", "g.gkp", "--entry", "place", "--set", "pos=6");
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_CONTAINS(outcome.err, "'pos' must be from 0 to 5");
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(only_what_may_run_is_held_to_the_scalars)
{
    gkrt_plan *plan = compile(
        "inout u32 v[1]; input u32 flag[]; scalar i32 n = 0;"
        "entry guarded { if n > 0 { bump(v, 1, 100 / n); } else { bump(v, 1, 1 / (1 - n)); } }"
        "entry unguarded { bump(v, 1, 1); if flag { bump(v, 1, 100 / n); } }"
        "entry indexed { repeat i in 0..n { bump(v, 1, 6 / (2 - i)); } }");
    EACH_MODE(mode) {
        gkrt_instance *instance = create(plan, mode, 0);
        gkrt_job job;
        run(instance, "guarded");
        ASSERT_FAILS(gkrt_run(instance, "unguarded"), GKRT_BAD_ARGUMENT, "zero");
        ck_assert_uint_eq(get(instance, "v"), 1);
        put(instance, "n", 1);
        run(instance, "guarded");
        put(instance, "n", 3);
        ASSERT_FAILS(gkrt_run(instance, "indexed"), GKRT_RUN_FAILED, "zero");
        ck_assert_uint_eq(get(instance, "v"), 101 + 3 + 6);
        ASSERT_OK(gkrt_enqueue(instance, "indexed", NULL, &job));
        ASSERT_FAILS(gkrt_job_wait(job, GKRT_FOREVER), GKRT_RUN_FAILED, "zero");
        ASSERT_OK(gkrt_job_release(job));
        run(instance, "guarded");
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_check_fails_its_own_run_only)
{
    gkrt_plan *plan = compile(checked);
    EACH_MODE(mode) {
        gkrt_instance *instance = create(plan, mode, 0);
        gkrt_job jobs[40];
        run(instance, "solve");
        put(instance, "status", -7);
        ASSERT_FAILS(gkrt_run(instance, "solve"), GKRT_RUN_FAILED,
                     "g.gk:2: 100% singular ('status' is -7)");
        put(instance, "left", -4);
        put(instance, "n", 50);
        ASSERT_FAILS(gkrt_run(instance, "loop"), GKRT_RUN_FAILED, "g.gk:3: ran out ('left' is 0)");
        if (platform == HOST || mode == GKRT_REPLAY_GRAPH)
            ck_assert_uint_eq(get(instance, "left"), 0);
        put(instance, "left", 0);
        run(instance, "free");
        run(instance, "loop");
        ck_assert_uint_eq(get(instance, "left"), 100);

        for (size_t i = 0; i < COUNT_OF(jobs); i++) {
            put(instance, "n", (int32_t)(i % 5));
            ASSERT_OK(gkrt_enqueue(instance, "small", NULL, &jobs[i]));
        }
        for (size_t i = 0; i < COUNT_OF(jobs); i++) {
            if (i % 5 < 3)
                ASSERT_OK(gkrt_job_wait(jobs[i], GKRT_FOREVER));
            else
                ASSERT_FAILS(gkrt_job_wait(jobs[i], GKRT_FOREVER), GKRT_RUN_FAILED, "too many");
            ASSERT_OK(gkrt_job_release(jobs[i]));
        }
        ASSERT_OK(gkrt_enqueue(instance, "solve", NULL, NULL));
        ASSERT_FAILS(gkrt_instance_synchronize(instance), GKRT_RUN_FAILED, "singular");
        ASSERT_OK(gkrt_instance_synchronize(instance));
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_profile_times_a_loop_as_one_op)
{
    gkrt_plan *plan = compile("inout u32 left[1]; inout u32 v[1]; bump(left, 1, 1);"
                              "while left max 99 { bump(left, 1, 1); } check !left, \"unfinished\";"
                              "repeat i in 0..3 { bump(v, 1, i); } bump(v, 1, 1);");
    EACH_MODE(mode) {
        gkrt_instance *instance = create(plan, mode, 0);
        gkrt_profile_options options = {.size = sizeof options, .iterations = 3};
        gkrt_timing whole = {.size = sizeof whole}, ops[5] = {{.size = sizeof *ops}};
        put(instance, "left", -20);
        ASSERT_OK(gkrt_profile(instance, NULL, &options, &whole, ops, COUNT_OF(ops)));
        ck_assert(whole.minimum > 0 && ops[1].minimum > 0 && ops[3].minimum > 0);
        ck_assert_uint_eq(ops[4].iterations, 3);
        ck_assert_uint_eq(get(instance, "left"), (uint32_t)-20);
        ck_assert_uint_eq(get(instance, "v"), 0);
        put(instance, "left", -200);
        ASSERT_FAILS(gkrt_profile(instance, NULL, &options, NULL, ops, COUNT_OF(ops)),
                     GKRT_RUN_FAILED, "unfinished");
        put(instance, "left", -2);
        run(instance, NULL);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(gkc_checks_kernels_inside_bodies)
{
    gkrt_plan_close(compile(TRIANGLE "inout u32 v[2]; state u32 never[1];"
                                     "entry fails { repeat 2 { check never, \"as planned\"; } }"));
    const char *backend = platform == HOST ? "--backend=host" : "--backend=cuda";
    show_platform_to_children();
    put_bytes("rows", rows, sizeof rows);
    put_bytes("sum", &(uint32_t){1}, 4);
    struct outcome outcome =
        GKC("run", "g.gkp", backend, "--check", "--in=rows=rows", "--in=sum=sum");
    ASSERT_SUCCEEDS(outcome);
    ASSERT_CONTAINS(outcome.out, format("sum: u32[1, 1] = %u\n", triangle(1, 3)));
    ASSERT_CONTAINS(GKC("run", "g.gkp", backend, "--in=sum=sum").err, "the run reads 'rows'");
    outcome = GKC("run", "g.gkp", backend, "--check", "--entry=fails");
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_CONTAINS(outcome.err, "as planned ('never' is 0)");
}
END_TEST

/* A failure may be overcome, by a second way to build or patch the graph. */
START_TEST(a_failing_driver_leaves_nothing_behind)
{
    gkrt_plan *plan = compile(COUNTDOWN "entry other { repeat most { check left, \"none\"; } }");
    gkrt_instance_destroy(create(plan, GKRT_REPLAY_GRAPH, 0));
    EACH_MODE(mode) {
        gkrt_options options = platform_options();
        options.replay = mode == HOST_DRIVEN ? GKRT_REPLAY_GRAPH : (gkrt_replay)mode;
        options.flags = mode == HOST_DRIVEN ? GKRT_INSTANCE_HOST_CONTROL : 0;
        unsigned live = count_live_resources(), nth = 0;
        do {
            gkrt_instance *instance;
            standin->failed_call = NULL;
            standin->fail_countdown = ++nth;
            if (gkrt_instance_create(plan, &options, &instance) == GKRT_OK) {
                put(instance, "most", 2);
                ck_assert_int_ne(gkrt_run(instance, "other"), GKRT_OK);
                standin->fail_countdown = 0;
                ck_assert_uint_eq(count_down(instance, 3, 9), 3);
            }
            standin->fail_countdown = 0;
            gkrt_instance_destroy(instance);
            assert_standin_is_at_rest();
            ck_assert_uint_eq(count_live_resources(), live);
        } while (standin->failed_call);
    }
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("control");
    for (enum platform where = HOST; where <= GPU; where++) {
        if (!is_available(where, "control"))
            continue;
        TCase *tests = add_platform_case(suite, where);
        tcase_add_test(tests, a_while_ends_at_its_test_or_its_maximum);
        tcase_add_test(tests, a_branch_tests_an_element_of_any_type);
        tcase_add_test(tests, nested_bodies_follow_their_scalars);
        tcase_add_test(tests, queued_runs_keep_their_scalars_and_bindings);
        tcase_add_test(tests, a_queued_run_that_tests_on_the_host_keeps_its_order);
        tcase_add_test(tests, indices_and_scalars_place_views);
        tcase_add_test(tests, only_what_may_run_is_held_to_the_scalars);
        tcase_add_test(tests, a_check_fails_its_own_run_only);
        tcase_add_test(tests, a_profile_times_a_loop_as_one_op);
        tcase_add_test(tests, gkc_checks_kernels_inside_bodies);
        if (where == HOST) {
            tcase_add_test(tests, a_scalar_keeps_to_its_range);
            continue;
        }
        tcase_add_test(tests, a_thousand_passes_need_no_host);
        if (where == STANDIN) {
            tcase_add_test(tests, other_drivers_give_the_same);
            tcase_add_test(tests, a_failing_driver_leaves_nothing_behind);
        }
        tests = add_dependent_case(suite, where, GKP_RELEASE_EARLY);
        tcase_add_test(tests, nested_bodies_follow_their_scalars);
    }
    return suite;
}
