/* Sizes and scalars that change between runs, and loops whose indices stay on the device. */
#include "tests/runtime/support/application.h"
#include "tests/runtime/support/buffers.h"

enum { MOST_ROWS = 6, MOST_WORDS = 700, CELLS = MOST_ROWS * MOST_WORDS };

#define HEAD                                                                  \
    "scalar i32 m in 1..7 = 2; scalar i32 n in 1..701 = 5; scalar u32 k = 1;" \
    "input u32 x[m, n]; inout u32 y[m, n]; inout u32 w[6, 700];"

static const char *const sized_graphs[] = {
    HEAD "y = advance(x, k);",
    HEAD "t = advance(x, k); u = advance(t, n); y = mix(t, u, k + n); w[m - 1] = k;",
    HEAD "for i in 0..4 { w[i:i + 1, :n] = advance(x[:1], k + i); } w[m - 1, 1:] = k;",
    HEAD "repeat m { y = advance(y, k); } accumulate(y[m - 1:m], x[:1]);",
};

/* Each uses its loop's index in another way. */
static const char *const indexed_graphs[] = {
    HEAD "repeat i in 0..m { y[i:i + 1] = advance(x[i:i + 1], i * 7 + k); }",
    HEAD "repeat i in 1..m backwards { w[i] = w[i - 1]; w[0, i] = i * i; }",
    HEAD "repeat i in 0..n by 97 { w[:, :i + 1] = advance(w[:, :i + 1], k); }",
    HEAD "repeat i in 0..m { repeat j in i..m { accumulate(w[j:j + 1, :n], x[i:i + 1]); w[0, j] = "
         "i; } }",
    HEAD "repeat i in 0..9 { if i % 3 == m % 3 { y = advance(y, i); } else { w[1, i] = k; } }",
    HEAD
    "repeat i in 0..6 { w[i, 0] = 0; if w[5 - i, 0] { y = advance(y, u32(sqrt(i * 30.0))); } }",
    HEAD "repeat i in 0..m + 2 { t = mix(y, x, i); y = advance(t, k); }",
    HEAD "repeat i in 0..m { for r in 0..3 { w[r:r + 1] = advance(w[r:r + 1], i + r); } }",
    HEAD "repeat i in 0..m { w[i:i + 1] = roll(w[5 - i:6 - i], 3); }",
    HEAD "temp u32 v[m, 700]; repeat i in 0..m { v[i:i + 1] = roll(w[5 - i:6 - i], 3); }"
         "repeat i in 0..m { w[i:i + 1] = roll(v[m - 1 - i:m - i], 5); }",
    HEAD "temp u32 v[6, 700]; v[:1] = advance(w[5:], k);"
         "repeat i in 1..6 { t = advance(v[i - 1:i], i); v[i:i + 1] = advance(t, m); }"
         "w = advance(v, k);",
    /* The stand-in cannot run the generated kernels of the last two. */
    HEAD "repeat i in 0..m { w[0, i] = reinterpret(f32(bf16(i * 1.37 + k)), u32); }",
    HEAD "temp f32 t[2]; repeat i in 0..m { t[0] = exp2(i + 0.0) % 5; t[1] = 0.5 ** i;"
         "w[i, :2] += u32(rint(t * 64 + hypot(3.0 * i, 4 * i))); }",
};

struct tensors {
    uint32_t x[CELLS], y[CELLS], w[CELLS];
};

static gkrt_instance_info describe(gkrt_instance *instance)
{
    gkrt_instance_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    return info;
}

static size_t give(gkrt_instance *instance, int32_t m, int32_t n, uint32_t k, struct tensors *t)
{
    size_t bytes = (size_t)m * (size_t)n * sizeof(uint32_t);
    fill_randomly(t, sizeof *t, k);
    WRITE(instance, "m", m);
    WRITE(instance, "n", n);
    WRITE(instance, "k", k);
    ASSERT_OK(gkrt_write(instance, "x", t->x, bytes));
    ASSERT_OK(gkrt_write(instance, "y", t->y, bytes));
    WRITE(instance, "w", t->w);
    return bytes;
}

/* The reference is a plan for the host in which `m` and `n` are constants. */
static void assert_as_if_fixed(const char *graph, int32_t m, int32_t n, uint32_t k,
                               const struct tensors *got)
{
    static struct tensors expected;
    gkrt_plan *plan =
        COMPILE(format("param m = %d; param n = %d; %s", m, n, strstr(graph, "scalar u32")),
                "--target", "host", "--quiet");
    gkrt_instance *fixed;
    size_t bytes = (size_t)m * (size_t)n * sizeof(uint32_t);
    ASSERT_OK(gkrt_instance_create(plan, NULL, &fixed));
    fill_randomly(&expected, sizeof expected, k);
    WRITE(fixed, "k", k);
    ASSERT_OK(gkrt_write(fixed, "x", expected.x, bytes));
    ASSERT_OK(gkrt_write(fixed, "y", expected.y, bytes));
    WRITE(fixed, "w", expected.w);
    ASSERT_OK(gkrt_run(fixed, NULL));
    ASSERT_OK(gkrt_read(fixed, "y", expected.y, bytes));
    READ(fixed, "w", expected.w);
    for (size_t i = 0; i < CELLS; i++)
        ck_assert_msg(got->y[i] == expected.y[i] && got->w[i] == expected.w[i],
                      "element %zu of %s differs at %d x %d, with k = %u", i,
                      got->y[i] == expected.y[i] ? "w" : "y", m, n, k);
    gkrt_instance_destroy(fixed);
    gkrt_plan_close(plan);
}

static void take(gkrt_instance *instance, size_t bytes, struct tensors *t)
{
    ASSERT_OK(gkrt_read(instance, "y", t->y, bytes));
    READ(instance, "w", t->w);
}

static void compare_at(const char *graph, gkrt_instance *instance, int32_t m, int32_t n, uint32_t k)
{
    static struct tensors got;
    size_t bytes = give(instance, m, n, k, &got);
    ASSERT_OK(gkrt_run(instance, NULL));
    take(instance, bytes, &got);
    assert_as_if_fixed(graph, m, n, k, &got);
}

static void compare_at_several(const char *graph, gkrt_instance *instance)
{
    static const int32_t sizes[][2] = {{2, 5}, {6, 700}, {1, 1}, {5, 333}, {6, 700}, {3, 64}};
    for (uint32_t i = 0; i < COUNT_OF(sizes); i++)
        compare_at(graph, instance, sizes[i][0], sizes[i][1], i + 2);
}

START_TEST(every_size_gives_what_its_own_plan_does)
{
    gkrt_plan *plan = compile(sized_graphs[_i]);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate_with(plan, replay, 0);
        compare_at_several(sized_graphs[_i], instance);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(new_sizes_change_no_graph)
{
    static struct tensors t;
    gkrt_plan *plan = compile(sized_graphs[_i]);
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    compare_at_several(sized_graphs[_i], instance);
    gkrt_instance_info before = describe(instance);
    for (int32_t turn = 0; turn < 50; turn++) {
        give(instance, 1 + turn % MOST_ROWS, 1 + turn * 13, (uint32_t)turn, &t);
        ASSERT_OK(gkrt_run(instance, NULL));
    }
    ck_assert_uint_eq(describe(instance).built_graphs, before.built_graphs);
    /* A loop's count is in one node, which is patched. */
    before.patched_ops += strstr(sized_graphs[_i], "repeat") ? 50 : 0;
    ck_assert_uint_eq(describe(instance).patched_ops, before.patched_ops);
    /* Values that repeat go back to the graph's own kernels. */
    for (int turn = 0; turn < 100; turn++)
        ASSERT_OK(gkrt_run(instance, NULL));
    if (strstr(sized_graphs[_i], "repeat"))
        ck_assert_uint_eq(describe(instance).built_graphs, before.built_graphs + 1);
    else
        ck_assert_uint_gt(describe(instance).patched_ops, before.patched_ops);
    compare_at(sized_graphs[_i], instance, 1 + 49 % MOST_ROWS, 1 + 49 * 13, 49);
    compare_at_several(sized_graphs[_i], instance);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(an_index_stays_on_the_device)
{
    static struct tensors got;
    const char *graph = indexed_graphs[_i];
    gkrt_plan *plan = compile(graph);
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    compare_at_several(graph, instance);
    ck_assert_uint_eq(describe(instance).host_tests, 0);

    /* Only a loop that the device drives can be captured. The capture keeps its own scalars. */
    app_enter_primary_context();
    void *native = app_create_stream();
    gkrt_stream stream;
    ASSERT_OK(gkrt_stream_wrap(0, native, &stream));
    give(instance, 4, 99, 7, &got);
    app_begin_capture(native);
    ASSERT_OK(gkrt_enqueue(instance, NULL,
                           &(gkrt_job_options){sizeof(gkrt_job_options), .stream = stream}, NULL));
    void *executable = app_end_capture(native);
    compare_at(graph, instance, 6, 10, 8);
    size_t bytes = give(instance, 4, 99, 7, &got);
    app_launch_graph(executable, native);
    app_synchronize_stream(native);
    take(instance, bytes, &got);
    assert_as_if_fixed(graph, 4, 99, 7, &got);
    compare_at(graph, instance, 6, 10, 8);
    app_destroy_graph(executable);
    gkrt_instance_destroy(instance);
    gkrt_stream_destroy(stream);
    app_destroy_stream(native);
    app_leave_primary_context();
    gkrt_plan_close(plan);
}
END_TEST

/* The loop with a test on a tensor must stay a loop, and the last is inside one kernel. */
START_TEST(a_loop_is_unrolled_while_nothing_changes)
{
    const char *graph = indexed_graphs[_i];
    uint64_t builds = !strstr(graph, "if w[") && !strstr(graph, "exp2");
    gkrt_plan *plan = compile(graph);
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    compare_at(graph, instance, 2, 5, 1);
    for (int32_t m = 6; m > 0; m -= 5) {
        compare_at(graph, instance, m, 333, 2);
        uint64_t before = describe(instance).built_graphs;
        for (int turn = 0; turn < 20; turn++)
            ASSERT_OK(gkrt_run(instance, NULL));
        ck_assert_uint_eq(describe(instance).built_graphs, before + builds);
        compare_at(graph, instance, m, 333, 2);
    }
    compare_at_several(graph, instance);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_loop_stays_unrolled_while_its_count_does)
{
    const char *graph = HEAD "repeat m + 2 { y = advance(y, k); } repeat 3 { accumulate(y, x); }";
    gkrt_plan *plan = compile(graph);
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    for (int32_t m = 6; m > 0; m -= 5) {
        for (int32_t turn = 0; turn < 6; turn++)
            compare_at(graph, instance, m, 1 + turn % 2, 3);
        gkrt_instance_info before = describe(instance);
        for (int32_t n = 700; n > 0; n /= 9)
            compare_at(graph, instance, m, n, (uint32_t)n);
        ck_assert_uint_eq(describe(instance).built_graphs, before.built_graphs);
        ck_assert_uint_eq(describe(instance).patched_ops, before.patched_ops);
    }
    compare_at_several(graph, instance);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_fault_in_an_indexed_argument_stops_the_run)
{
    gkrt_plan *plan = compile("scalar i32 first = 0; inout u32 y[1, 4];"
                              "repeat i in 0..5 { y = advance(y, first - i); }");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_GRAPH);
    ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_RUN_FAILED, "");
    WRITE(instance, "first", (int32_t){4});
    ASSERT_OK(gkrt_run(instance, NULL));
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static gkrt_place_info measure(const gkrt_plan *plan, const gkrt_bound *bounds, size_t count)
{
    gkrt_place_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_plan_measure(plan, platform_options().backend, bounds, count, 0, &info));
    return info;
}

START_TEST(lower_bounds_take_less_memory)
{
    const char *graph = sized_graphs[1];
    const gkrt_bound bounds[] = {{"m", 3}, {"n", 64}};
    gkrt_plan *plan = compile(graph),
              *fixed =
                  compile(format("param m = 3; param n = 64; %s", strstr(graph, "scalar u32")));
    gkrt_place_info own = measure(plan, bounds, 2), wanted = measure(fixed, NULL, 0);
    ck_assert_uint_eq(own.tensor_bytes, wanted.tensor_bytes);
    ck_assert_uint_le(own.arena_bytes, wanted.arena_bytes * 5 / 4);
    ck_assert_uint_gt(measure(plan, NULL, 0).arena_bytes, 10 * own.arena_bytes);

    gkrt_options options = platform_options();
    gkrt_instance *instance;
    options.bounds = bounds;
    options.bound_count = 2;
    ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
    ck_assert_uint_eq(describe(instance).arena_bytes, own.arena_bytes);
    compare_at(graph, instance, 3, 64, 1);
    int32_t n = 65;
    ASSERT_FAILS(gkrt_write(instance, "n", &n, sizeof n), GKRT_BAD_ARGUMENT,
                 "'n' must be from 1 to 64 in this instance");
    gkrt_tensor_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_instance_find_tensor(instance, "y", &info));
    ck_assert(info.shape[0] == 3 && info.shape[1] == 64 && info.bytes == 3 * 64 * sizeof(uint32_t));
    ck_assert_str_eq(info.lengths[1], "n");
    gkrt_instance_destroy(instance);

    options.bounds = (gkrt_bound[]){{"m", 3}, {"n", 701}};
    ASSERT_FAILS(gkrt_instance_create(plan, &options, &instance), GKRT_BAD_ARGUMENT, "'n'");
    gkrt_plan_close(fixed);
    gkrt_plan_close(plan);
}
END_TEST

/* At the bounds, the squares lie below and between the rows. At these sizes that order would stack
 * rows that are never live together. */
START_TEST(lower_bounds_pack_anew)
{
    static const char *const wrappers[] = {"for i in 0..3", "repeat 3"};
    const char *graph =
        format(HEAD "%s { a = advance(w[:2], k); s = advance(x[0, :, None] + x[0] + a[0, 0], 1);"
                    "b = advance(w[2:4] + s[0, 0], 2); t = advance(s + b[1, 1], 3);"
                    "w[:2] = advance(b + t[0, 0], 4); }",
               wrappers[_i]);
    gkrt_plan *plan = compile(graph),
              *fixed = compile(format("param m = 1; param n = 2; %s", strstr(graph, "scalar u32")));
    gkrt_options options = platform_options();
    gkrt_instance *instance;
    options.bounds = (gkrt_bound[]){{"m", 1}, {"n", 2}};
    options.bound_count = 2;
    ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
    ck_assert_uint_le(describe(instance).arena_bytes, measure(fixed, NULL, 0).arena_bytes * 5 / 4);
    compare_at(graph, instance, 1, 2, 1);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(fixed);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(bound_memory_need_only_hold_the_present_size)
{
    static struct tensors got;
    const char *graph = sized_graphs[0];
    gkrt_plan *plan = compile(graph);
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_GRAPH);
    size_t bytes = give(instance, 3, 10, 5, &got);
    ASSERT_OK(gkrt_bind(instance, "x", buffer_of(got.x, bytes), bytes));
    ASSERT_OK(gkrt_run(instance, NULL));
    take(instance, bytes, &got);
    assert_as_if_fixed(graph, 3, 10, 5, &got);
    WRITE(instance, "n", (int32_t){11});
    ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_BAD_ARGUMENT, "'x' needs 132 bytes");
    ASSERT_FAILS(gkrt_hash(instance, "x", 0, &(uint64_t){0}), GKRT_BAD_ARGUMENT, "'x' needs 132");
    WRITE(instance, "n", (int32_t){10});
    ASSERT_OK(gkrt_run(instance, NULL));
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    free_buffers();
}
END_TEST

START_TEST(what_cannot_be_decided_is_checked_before_a_run)
{
    const uint32_t before[] = {1, 2, 3};
    gkrt_plan *plan = compile("scalar i32 m in 1..9 = 3; scalar i32 n in 1..9 = 2;"
                              "inout u32 a[1, m]; input u32 b[1, n];"
                              "a = advance(a, 1); accumulate(a, b);");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_GRAPH);
    WRITE(instance, "a", before);
    ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_BAD_ARGUMENT, "to be equal, with m = 3 and n = 2");
    ASSERT_TENSOR(instance, "a", before);
    WRITE(instance, "n", (int32_t){3});
    ASSERT_OK(gkrt_run(instance, NULL));
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static void add_feed_tests(TCase *tests, bool is_gpu)
{
    tcase_add_loop_test(tests, new_sizes_change_no_graph, 0, COUNT_OF(sized_graphs));
    int count = (int)COUNT_OF(indexed_graphs) - (is_gpu ? 0 : 2);
    tcase_add_loop_test(tests, an_index_stays_on_the_device, 0, count);
    tcase_add_loop_test(tests, a_loop_is_unrolled_while_nothing_changes, 0, count);
    tcase_add_test(tests, a_loop_stays_unrolled_while_its_count_does);
}

Suite *make_suite(void)
{
    Suite *suite = suite_create("sizes");
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "sizes"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_loop_test(tests, every_size_gives_what_its_own_plan_does, 0,
                            COUNT_OF(sized_graphs));
        tcase_add_test(tests, a_fault_in_an_indexed_argument_stops_the_run);
        tcase_add_test(tests, lower_bounds_take_less_memory);
        if (p == HOST || p == GPU)
            tcase_add_loop_test(tests, lower_bounds_pack_anew, 0, 2);
        tcase_add_test(tests, bound_memory_need_only_hold_the_present_size);
        tcase_add_test(tests, what_cannot_be_decided_is_checked_before_a_run);
        if (p == HOST)
            continue;
        add_feed_tests(add_merged_case(suite, p), p == GPU);
        add_feed_tests(add_dependent_case(suite, p, GKP_RELEASE_EARLY), p == GPU);
    }
    return suite;
}
