/* Nothing runs after a failed check, on any platform and in any mode. */
#include "tests/runtime/control.h"
#include "tests/runtime/support/guest.h"

#define TENSORS                                                                        \
    "input u32 good[]; inout u32 before[1]; inout u32 after[1]; inout u32 tile[1, 1];" \
    "scalar i32 n = 3; scalar i32 one in 0..2 = 1;"
#define CHECK "bump(before, 1, 1); check before; check good, \"it is bad\";"

/* A good run adds `passes` to both tensors. A bad one adds 1 to `before` alone. */
static const struct {
    const char *graph;
    uint32_t passes;
    bool needs_host; /* on a GPU with conditional nodes */
} programs[] = {
    {CHECK "bump(after, one, 1);", .passes = 1},
    {CHECK "t = after; bump(t, 1, 1); after = t; tile[:] = 5;", .passes = 1},
    {CHECK "check good; t = roll(tile, 1); tile = t; bump(after, 1, 1); check after;", .passes = 1},
    {CHECK "repeat 1 { bump(after, 1, 1); }", .passes = 1},
    {"repeat n {" CHECK "bump(after, 1, 1); }", .passes = 3},
    {"repeat n {" CHECK "} repeat n { bump(after, 1, 1); }", .passes = 3},
    {"if n > 0 { if n > 1 {" CHECK "} } bump(after, 1, 1);", .passes = 1},
    {"repeat i in 0..n {" CHECK "bump(after, 1, 1 + 0 * i); }", .passes = 3},
    {CHECK "repeat i in 0..2 { bump(after, 1, i); }", .passes = 1},
    {"state u32 far[1, 1] on host;" CHECK "far = tile; bump(after, 1, 1);", .passes = 1},
    {CHECK "on host { bump(after, 1, 1); }", 1, .needs_host = true},
    {CHECK "on device 1 { bump(after, 1, 1); }", 1, .needs_host = true},
    {CHECK "tile = roll_and_wait(tile, 1); bump(after, 1, 1);", 1, .needs_host = true},
};

/* Each fails with 3 in `a` and 4 in `b`. */
static const char *const interrupted[] = {
    "b[:] = 4; repeat n + 9 { t = a; bump(t, 1, 1); check t[0] != 4; swap a, t; }",
    "a[:] = 4; b[:] = 3; swap a, b; check good;",
    "a[:] = 3; t = a; bump(t, 1, 1); b[:] = 0; swap b, t; check t;",
    "b[:] = 4; t = copy(b); t[:] = 3; swap a, t; t[:] = 99; if n > 0 { check good; } bump(t, 1, "
    "1); a = "
    "t;",
    "b[:] = 4; t = b; t[:] = 3; swap a, t; t[:] = 99; b = t[t];",
    "a[:] = 3; b[:] = 4; check good; a[:] = 0; b[:] = 0;",
    "b[:] = 4; repeat i in 0..n { a[:] = 3; } check good; a[:] = 0;",
};

static gkrt_instance *create_on_one_gpu(gkrt_plan *plan, int mode)
{
    gkrt_options options = platform_options();
    gkrt_instance *instance;
    options.replay = mode == HOST_DRIVEN ? GKRT_REPLAY_GRAPH : (gkrt_replay)mode;
    options.flags = mode == HOST_DRIVEN ? GKRT_INSTANCE_HOST_CONTROL : 0;
    options.devices = platform == HOST ? NULL : (int[]){0, 0};
    options.device_count = 2;
    ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
    return instance;
}

static gkrt_status run_as_job(gkrt_instance *instance, const char *entry)
{
    ASSERT_OK(gkrt_enqueue(instance, entry, NULL, NULL));
    return gkrt_instance_synchronize(instance);
}

static void try_bad_and_good(gkrt_instance *instance, uint32_t passes,
                             gkrt_status (*start)(gkrt_instance *, const char *))
{
    for (int32_t good = 0; good < 4; good++) {
        put(instance, "good", good % 2);
        put(instance, "before", 10);
        put(instance, "after", 20);
        if (good % 2)
            ASSERT_OK(start(instance, NULL));
        else
            ASSERT_FAILS(start(instance, NULL), GKRT_RUN_FAILED, "it is bad");
        ck_assert_uint_eq(get(instance, "before"), good % 2 ? 10 + passes : 11);
        ck_assert_uint_eq(get(instance, "after"), good % 2 ? 20 + passes : 20);
    }
}

START_TEST(lasting_tensors_hold_what_came_before_the_check)
{
    gkrt_plan *plan = compile(format(
        "input u32 good[]; state u32 a[1]; inout u32 b[1]; scalar i32 n = 3; %s", interrupted[_i]));
    EACH_MODE(mode) {
        gkrt_instance *instance = create_on_one_gpu(plan, mode);
        ASSERT_STATUS(gkrt_run(instance, NULL), GKRT_RUN_FAILED);
        ck_assert_uint_eq(get(instance, "a"), 3);
        ck_assert_uint_eq(get(instance, "b"), 4);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

/* Each fails when `s` has been bumped three times. */
#define BUMP "step(s);"
static const char *const far_updates[] = {
    BUMP BUMP BUMP "check good;" BUMP,
    BUMP "check one;" BUMP BUMP "check good;" BUMP "check one;" BUMP,
    "repeat 3 {" BUMP "} check good;" BUMP,
    BUMP BUMP BUMP "repeat n { check good; }" BUMP,
    BUMP BUMP BUMP "if n > 0 { check good;" BUMP "}" BUMP,
    BUMP BUMP "if n < 0 { check one; } else {" BUMP "check good;" BUMP "}",
    BUMP BUMP "if n < 0 {" BUMP "check one; } else {" BUMP "} check good;" BUMP,
    "repeat i in 0..n + 9 {" BUMP "check i < 2; }",
    "repeat i in 0..n + 9 { if i > 1 { check i < 3; }" BUMP "}",
    "repeat i in 0..n + 9 { check i < 3;" BUMP "}",
};

static const char *const homes_and_places[][2] = {
    {"state u32 s[1] on host", "on device 0"},
    {"inout u32 s[1]", "on host"},
    {"inout u32 s[1]", "on device 1"},
    {"state u32 s[1] on device 1", "on device 0"},
};

START_TEST(what_was_written_elsewhere_is_home_when_a_check_fails)
{
    const char *const *where = homes_and_places[_i % COUNT_OF(homes_and_places)];
    static const char *const objectives[] = {"latency", "memory", "pipeline"};
    gkrt_plan *plan =
        COMPILE(format("input u32 good[]; scalar i32 n = 3; scalar i32 one = 1; %s;"
                       "def step(inout u32 v[1]) { %s { bump(v, 1, 1); } } %s",
                       where[0], where[1], far_updates[_i / COUNT_OF(homes_and_places)]),
                "--objective", objectives[_i % 3]);
    EACH_MODE(mode) {
        gkrt_instance *instance = create_on_one_gpu(plan, mode);
        ASSERT_STATUS(gkrt_run(instance, NULL), GKRT_RUN_FAILED);
        ck_assert_uint_eq(get(instance, "s"), 3);
        ASSERT_STATUS(run_as_job(instance, NULL), GKRT_RUN_FAILED);
        ck_assert_uint_eq(get(instance, "s"), 6);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

/* The device has no room for all the state, so gkc itself moves some to the host. */
START_TEST(state_that_a_limit_moved_is_home_too)
{
    static uint32_t words[1 << 16];
    gkrt_plan *plan = COMPILE(
        "input u32 good[]; state u32 a[1 << 16]; state u32 b[1 << 16]; state u32 c[1 << 16];"
        "state u32 d[1 << 16] on host;"
        "for i in 0..3 { bump(a, 1, 1); bump(b, 1, 1); bump(c, 1, 1); bump(d, 1, 1);"
        "if i == 1 { check good; } }",
        "--device-memory=700KiB", _i ? "--objective=memory" : "--objective=latency");
    EACH_MODE(mode) {
        gkrt_instance *instance = create(plan, mode, 0);
        ASSERT_STATUS(gkrt_run(instance, NULL), GKRT_RUN_FAILED);
        for (char name[] = "a"; *name <= 'd'; ++*name) {
            ASSERT_OK(gkrt_read(instance, name, words, sizeof words));
            ck_assert_uint_eq(words[0], 2);
        }
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(nothing_runs_after_a_failed_check)
{
    gkrt_plan *plan = compile(format(TENSORS "%s", programs[_i].graph));
    EACH_MODE(mode) {
        gkrt_instance *instance = create_on_one_gpu(plan, mode);
        try_bad_and_good(instance, programs[_i].passes, gkrt_run);
        try_bad_and_good(instance, programs[_i].passes, run_as_job);
        if (platform != HOST && mode == GKRT_REPLAY_GRAPH)
            ck_assert_int_eq(describe(instance).host_tests > 0, programs[_i].needs_host);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

static struct guest guest;
static void *captured;

static gkrt_status launch_captured(gkrt_instance *instance, const char *entry)
{
    (void)entry;
    launch_and_wait(guest, captured);
    return gkrt_instance_synchronize(instance);
}

START_TEST(a_capture_keeps_the_guards_or_is_refused)
{
    gkrt_plan *plan = compile(format(TENSORS "%s", programs[_i].graph));
    guest = arrive();
    for (int mode = GKRT_REPLAY_GRAPH; mode <= GKRT_REPLAY_STREAMS; mode++) {
        gkrt_instance *instance = create_on_one_gpu(plan, mode);
        if (programs[_i].needs_host) {
            app_begin_capture(guest.native);
            ASSERT_FAILS(gkrt_enqueue(instance, NULL, SUBMIT(.stream = guest.stream), NULL),
                         GKRT_UNSUPPORTED, "cannot be captured");
            ck_assert(app_abandon_capture(guest.native));
        } else {
            captured = capture_entry(guest, instance, NULL);
            try_bad_and_good(instance, programs[_i].passes, launch_captured);
            app_destroy_graph(captured);
        }
        gkrt_instance_destroy(instance);
    }
    depart(guest);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_check_and_its_guard_follow_new_bindings)
{
    gkrt_plan *plan = compile(TENSORS CHECK "bump(after, one, 1);");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    struct words words = create_words((size_t)2 * BINDING_STEP);
    words.at[BINDING_STEP] = 1;
    for (size_t i = 0; i < 4; i++) {
        ASSERT_OK(gkrt_bind(instance, "good", words.mapped + i % 2 * BINDING_STEP, 4));
        put(instance, "one", i < 2);
        ck_assert_int_eq(gkrt_run(instance, NULL), i % 2 ? GKRT_OK : GKRT_RUN_FAILED);
        ck_assert_uint_eq(get(instance, "after"), i > 0);
    }
    gkrt_instance_destroy(instance);
    destroy_words(words);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(the_callers_pageable_output_is_left_alone)
{
    gkrt_plan *plan = compile("input u32 good[]; output u32 y[1]; check good; y[:] = 5;");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    _Alignas(256) uint32_t y = 77;
    ASSERT_OK(gkrt_bind(instance, "y", &y, sizeof y));
    ASSERT_STATUS(gkrt_run(instance, NULL), GKRT_RUN_FAILED);
    ASSERT_STATUS(run_as_job(instance, NULL), GKRT_RUN_FAILED);
    ck_assert_uint_eq(y, 77);
    put(instance, "good", 1);
    ASSERT_OK(run_as_job(instance, NULL));
    ck_assert_uint_eq(y, 5);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_pageable_inout_keeps_what_came_before)
{
    gkrt_plan *plan = compile(TENSORS CHECK "bump(before, 1, 1); bump(after, 1, 1);");
    EACH_MODE(mode) {
        gkrt_instance *instance = create(plan, mode, 0);
        _Alignas(256) uint32_t before = 10;
        ASSERT_OK(gkrt_bind(instance, "before", &before, sizeof before));
        ASSERT_STATUS(gkrt_run(instance, NULL), GKRT_RUN_FAILED);
        ck_assert_uint_eq(before, 11);
        ASSERT_STATUS(run_as_job(instance, NULL), GKRT_RUN_FAILED);
        ck_assert_uint_eq(before, 12);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_profile_of_ops_stops_at_a_failed_check)
{
    gkrt_plan *plan = compile(TENSORS "check good; bump(after, 1, 1);");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    gkrt_timing ops[2] = {{.size = sizeof ops[0]}};
    unsigned launches = standin->tally().launches;
    ASSERT_STATUS(gkrt_profile(instance, NULL, NULL, NULL, ops, 2), GKRT_RUN_FAILED);
    ck_assert_uint_le(standin->tally().launches - launches, 1);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_failed_run_in_flight_leaves_the_state_to_the_others)
{
    static const uint32_t good[] = {1, 0, 1, 1, 0, 1};
    gkrt_plan *plan =
        COMPILE("input u32 good[1, 1]; state u32 count[1];"
                "t = advance(good, 0); check t; u = flip(t); check u; bump(count, 1, 1);",
                _i ? "--objective=pipeline" : "--objective=throughput");
    EACH_MODE(mode) {
        gkrt_instance *instance = create(plan, mode, 0);
        for (size_t i = 0; i < COUNT_OF(good); i++) {
            ASSERT_OK(gkrt_bind(instance, "good", (void *)&good[i], sizeof *good));
            ASSERT_OK(gkrt_enqueue(instance, NULL, NULL, NULL));
        }
        ASSERT_STATUS(gkrt_instance_synchronize(instance), GKRT_RUN_FAILED);
        ck_assert_uint_eq(get(instance, "count"), 4);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

enum { OLD_DRIVER, PICKY_BODIES, AT_LOAD, AT_FIRST_RUN, BEFORE_HOST_OP, LIMITATION_COUNT };

START_TEST(the_host_stands_in_for_guards_that_the_driver_refuses)
{
    gkrt_plan *plan = compile(format(
        TENSORS "%s%s%s", programs[2].graph,
        _i >= AT_FIRST_RUN ? "const u32 w[1, 1] = supplied; accumulate(tile, w);" : "",
        _i == BEFORE_HOST_OP ? "on host { accumulate(tile, w); } accumulate(tile, w);" : ""));
    standin->driver_version = _i == OLD_DRIVER ? 12020 : standin->driver_version;
    standin->picky_bodies = _i == PICKY_BODIES;
    standin->refuses_children_in_bodies = _i >= AT_LOAD;
    gkrt_instance *instance = create(plan, GKRT_REPLAY_GRAPH, 0);
    if (_i >= AT_FIRST_RUN)
        put(instance, "w", 1);
    try_bad_and_good(instance, 1, gkrt_run);
    ck_assert_int_eq(describe(instance).host_tests > 0, _i != PICKY_BODIES);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("guards");
    for (enum platform where = HOST; where <= GPU; where++) {
        if (!is_available(where, "guards"))
            continue;
        TCase *tests = add_platform_case(suite, where);
        tcase_add_loop_test(tests, nothing_runs_after_a_failed_check, 0, COUNT_OF(programs));
        /* The stand-in cannot run generated kernels. */
        if (where != STANDIN)
            tcase_add_loop_test(tests, lasting_tensors_hold_what_came_before_the_check, 0,
                                COUNT_OF(interrupted));
        if (where != HOST)
            tcase_add_loop_test(tests, what_was_written_elsewhere_is_home_when_a_check_fails, 0,
                                COUNT_OF(far_updates) * COUNT_OF(homes_and_places));
        if (where != HOST)
            tcase_add_loop_test(tests, state_that_a_limit_moved_is_home_too, 0, 2);
        tcase_add_test(tests, a_check_and_its_guard_follow_new_bindings);
        tcase_add_test(tests, the_callers_pageable_output_is_left_alone);
        tcase_add_test(tests, a_pageable_inout_keeps_what_came_before);
        if (where == STANDIN)
            tcase_add_test(tests, a_profile_of_ops_stops_at_a_failed_check);
        tcase_add_loop_test(tests, a_failed_run_in_flight_leaves_the_state_to_the_others, 0, 2);
        if (where != HOST)
            tcase_add_loop_test(tests, a_capture_keeps_the_guards_or_is_refused, 0,
                                COUNT_OF(programs));
        if (where == STANDIN)
            tcase_add_loop_test(tests, the_host_stands_in_for_guards_that_the_driver_refuses, 0,
                                LIMITATION_COUNT);
    }
    return suite;
}
