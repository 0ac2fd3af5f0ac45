/* A graph's functions, on every platform: their results, their state and their failures. */
#include "runtime/instance/instance.h"
#include "tests/runtime/support/guest.h"
#include "tests/runtime/support/rig.h"

enum { H = 3, W = 5, WIDE = 4 };
typedef struct {
    uint32_t at[H][W];
} tile;

static tile rolled(tile src, uint32_t k)
{
    tile dst;
    for (int i = 0; i < H; i++)
        for (int j = 0; j < W; j++)
            dst.at[i][j] = j ? src.at[(i + 1) % H][j - 1] : k;
    return dst;
}

static tile advanced(tile t)
{
    for (int i = 0; i < H; i++)
        for (int j = 0; j < W; j++)
            t.at[i][j] = 5 * t.at[i][j] + 1;
    return t;
}

/* Four chains side by side, each with `middle` between two kernels and a captured call. */
static gkrt_plan *compile_chains(const char *middle)
{
    return compile(format("input u32 x[4, 3, 5]; output u32 y[4, 3, 5]; scalar u32 k = 7;"
                          "for i in 0..4 { y[i] = roll(advance(%s(advance(x[i], 1), k), 1), i); }",
                          middle));
}

static void expect_chains(const tile x[WIDE], uint32_t k, tile y[WIDE])
{
    for (uint32_t i = 0; i < WIDE; i++)
        y[i] = rolled(advanced(rolled(advanced(x[i]), k)), i);
}

static void check_chains(gkrt_instance *instance, uint32_t k)
{
    tile x[WIDE], y[WIDE];
    fill_randomly(x, sizeof x, k);
    expect_chains(x, k, y);
    WRITE(instance, "x", x);
    WRITE(instance, "k", k);
    run(instance, NULL);
    ASSERT_TENSOR(instance, "y", y);
}

static const char *const middles[] = {"roll", "roll_and_wait"};

START_TEST(calls_mix_with_kernels_and_follow_scalars)
{
    gkrt_plan *plan = compile_chains(middles[_i]);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        for (uint32_t k = 7; k < 10; k++)
            check_chains(instance, k);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(calls_are_profiled_and_checked)
{
    gkrt_plan_close(compile_chains(middles[_i]));
    show_platform_to_children();
    struct outcome profile = GKC("profile", "g.gkp", "--json");
    ASSERT_SUCCEEDS(profile);
    ASSERT_CONTAINS(profile.out, middles[_i]);
    ASSERT_SUCCEEDS(GKC("profile", "g.gkp", "--replay", "streams"));
    tile x[WIDE], y[WIDE];
    fill_randomly(x, sizeof x, 1);
    expect_chains(x, 7, y);
    put_bytes("x.bin", x, sizeof x);
    ASSERT_SUCCEEDS(GKC("run", "g.gkp", "--check", "--in", "x=x.bin", "--out", "y=y.bin"));
    ck_assert_mem_eq(get_bytes("y.bin", NULL), y, sizeof y);
}
END_TEST

START_TEST(a_call_follows_its_bindings)
{
    gkrt_plan *plan = compile("input u32 x[3, 5]; output u32 y[3, 5]; y = roll(x, 2);");
    gkrt_pinned pinned;
    gkrt_pinned_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_pinned_create(platform_device(), 1024, GKRT_PINNED_MAPPED, &pinned));
    ASSERT_OK(gkrt_pinned_describe(pinned, &info));
    fill_randomly(info.memory, 1024, 3);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        run(instance, NULL);
        for (size_t offset = 0; offset < 1024; offset += 256) {
            tile *x = (tile *)((char *)info.memory + offset), y = rolled(*x, 2);
            ASSERT_OK(gkrt_bind(instance, "x", x, sizeof *x));
            run(instance, NULL);
            ASSERT_TENSOR(instance, "y", y);
        }
        gkrt_instance_destroy(instance);
    }
    ASSERT_OK(gkrt_pinned_destroy(pinned));
    gkrt_plan_close(plan);
}
END_TEST

static const char stamping[] = "inout u32 v[4]; scalar i32 count = 1; scalar u32 value = 13;\n"
                               "stamp(v, count, value);";

static gkrt_status stamp(gkrt_instance *instance, int32_t count, uint32_t value)
{
    WRITE(instance, "count", count);
    WRITE(instance, "value", value);
    return gkrt_run(instance, NULL);
}

START_TEST(a_call_may_change_its_work_or_fail)
{
    gkrt_plan *plan = compile(stamping);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_RUN_FAILED,
                     "stamp (g.gk:2): 13 is unlucky, 100%s");
        ASSERT_OK(stamp(instance, 4, 1));
        ASSERT_FAILS(stamp(instance, -5, 1), GKRT_RUN_FAILED, "stamp (g.gk:2): it returned -5");
        ASSERT_STATUS(gkrt_run(instance, NULL), GKRT_RUN_FAILED);
        ASSERT_STATUS(stamp(instance, 5, 1), GKRT_BAD_ARGUMENT);
        ASSERT_OK(stamp(instance, 4, 2));
        ASSERT_OK(stamp(instance, 2, 3));
        ASSERT_OK(stamp(instance, 0, 4));
        ASSERT_OK(stamp(instance, 1, 5));
        uint32_t v[] = {5, 3, 2, 2};
        ASSERT_TENSOR(instance, "v", v);
        gkrt_job job;
        WRITE(instance, "value", (uint32_t){13});
        gkrt_status status = gkrt_enqueue(instance, NULL, NULL, &job);
        ASSERT_FAILS(status == GKRT_OK ? gkrt_job_wait(job, GKRT_FOREVER) : status, GKRT_RUN_FAILED,
                     "unlucky");
        if (job)
            ASSERT_OK(gkrt_job_release(job));
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_call_in_a_branch_that_is_not_taken_cannot_fail)
{
    gkrt_plan *plan = compile("inout u32 v[4]; scalar i32 count = 2; scalar u32 value = 13;"
                              "if value != 13 && count <= 4 { stamp(v, count, value); }"
                              "if count == 3 { stamp(v, 1, value); }");
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        ASSERT_OK(gkrt_run(instance, NULL));
        ASSERT_OK(stamp(instance, 4, 1));
        ASSERT_OK(stamp(instance, 1000, 2));
        ASSERT_OK(stamp(instance, 4, 2));
        ASSERT_OK(stamp(instance, 2, 13));
        ASSERT_OK(stamp(instance, 2, 3));
        uint32_t v[] = {3, 3, 2, 2};
        ASSERT_TENSOR(instance, "v", v);
        ASSERT_FAILS(stamp(instance, 3, 13), GKRT_RUN_FAILED, "unlucky");
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
    plan = compile("inout u32 v[4]; scalar u32 value = 13; repeat 2 { stamp(v, 1, value); }");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_RUN_FAILED, "unlucky");
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_failed_capture_is_no_reason_to_leave_the_gpu)
{
    gkrt_plan *plan = COMPILE(stamping, "--target", "cuda,host");
    gkrt_instance *instance;
    ASSERT_OK(gkrt_instance_create(plan, NULL, &instance));
    ck_assert_int_eq(instance->backend->identity, GKRT_BACKEND_CUDA);
    ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_RUN_FAILED, "unlucky");
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

/* The stand-in takes a wait in a capture as a broken rule. */
START_TEST(a_call_that_waits_is_told_to_say_so)
{
    gkrt_plan *plan =
        compile("function calls.hasty(out u32 y[h, w], in u32 x[h, w], u32 k, i32 h, i32 w,"
                "    i32 p = w, i32 q = w) { symbol \"roll_and_wait\"; setup \"plan_roll\";"
                "    workspace 60; }"
                "input u32 x[3, 5]; output u32 y[3, 5]; y = hasty(x, 1);");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_GRAPH);
    ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_RUN_FAILED, "declare it 'uncapturable'");
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

/* What a capture does not see would happen once, before the kernels that it should follow. */
START_TEST(work_that_strays_from_the_stream_is_refused)
{
    static const char *const refusals[] = {"calls cudaDeviceSynchronize", "calls cudaMemcpy;",
                                           "launches a kernel on the default stream",
                                           "calls cudaFree", "put no work on call->stream"};
    put_text("f.cu", "#include <gkrt_call.h>\n"
                     "__device__ int table; __global__ void fill(int *y) { *y = table; }\n"
                     "extern \"C\" int f(gkrt_call *call, int *y, int how) {\n"
                     "    static int seven = 7, once = cudaMemcpyToSymbol(table, &seven, 4);\n"
                     "    void *spare;\n"
                     "    if (how != 4) fill<<<1, 1, 0, (cudaStream_t)call->stream>>>(y);\n"
                     "    if (how == 0) cudaDeviceSynchronize();\n"
                     "    if (how == 1) cudaMemcpy(&seven, y, 4, cudaMemcpyDeviceToHost);\n"
                     "    if (how == 2) fill<<<1, 1>>>(y);\n"
                     "    if (how == 3) cudaMalloc(&spare, 4), cudaFree(spare);\n"
                     "    return once;\n"
                     "}\n");
    put_text("g.gk", "library l { cuda \"f.cu\"; } function l.f(out i32 y[], i32 how);"
                     "scalar i32 how = 9; output i32 y[]; y = f(how);");
    ASSERT_SUCCEEDS(GKC("g.gk", "--arch=sm_90"));
    ck_assert_str_eq(GKC("run", "g.gkp").out, "y: i32[] = 7\n");
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        ASSERT_CONTAINS(GKC("run", "g.gkp", format("--set=how=%zu", i)).err, refusals[i]);
}
END_TEST

START_TEST(each_stream_has_its_own_handle)
{
    gkrt_plan *plan = compile("output u32 first[8]; output u32 second[];"
                              "entry a { for i in 0..8 { first[i] = name_handle(); } }"
                              "entry b { second = name_handle(); }");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    uint32_t first[8], second, streams = 0;
    run(instance, "a");
    run(instance, "b");
    READ(instance, "first", first);
    READ(instance, "second", second);
    const struct gkp_op *ops = plan->ops.at;
    for (int i = 0; i < 8; i++) {
        streams |= 1U << ops[i].stream;
        ck_assert_int_eq(first[ops[i].position] == second, ops[i].stream == ops[8].stream);
        for (int k = 0; k < i; k++)
            ck_assert_int_eq(first[ops[i].position] == first[ops[k].position],
                             ops[i].stream == ops[k].stream);
    }
    ck_assert_uint_eq(streams, 15);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static void start_log(void)
{
    put_text("log", "");
    setenv("GK_TEST_FUNCTION_LOG", "log", 1);
}

static void assert_log(const char *letters)
{
    unsetenv("GK_TEST_FUNCTION_LOG");
    ck_assert_str_eq(get_bytes("log", NULL), letters);
}

START_TEST(equal_calls_share_a_setup)
{
    gkrt_plan *plan = COMPILE("input u32 x[3, 5]; output u32 y[3, 5]; scalar u32 k = 3;"
                              "y = roll(roll(roll(roll(roll(x, 1), 2), 1), k), k + 1);",
                              "--streams", "1");
    start_log();
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    ck_assert_str_eq(get_bytes("log", NULL), "osss");
    run(instance, NULL);
    gkrt_instance_destroy(instance);
    assert_log("ossstttc");
    gkrt_plan_close(plan);
}
END_TEST

static void roll_row(gkrt_instance *instance, int32_t n)
{
    uint32_t x[256], y[256];
    size_t bytes = (size_t)n * sizeof *x;
    fill_randomly(x, bytes, (uint32_t)n);
    WRITE(instance, "n", n);
    ASSERT_OK(gkrt_write(instance, "x", x, bytes));
    run(instance, NULL);
    ASSERT_OK(gkrt_read(instance, "y", y, bytes));
    ck_assert(y[0] == 9 && memcmp(y + 1, x, bytes - sizeof *x) == 0);
}

static int count_in_log(char letter)
{
    int count = 0;
    for (const char *at = get_bytes("log", NULL); *at; at++)
        count += *at == letter;
    return count;
}

START_TEST(each_size_is_set_up_once_in_a_bounded_cache)
{
    gkrt_plan *plan = compile("scalar i32 n in 1..257; input u32 x[1, n]; output u32 y[1, n];"
                              "y = roll(x, 9);");
    start_log();
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_GRAPH);
    uint64_t built = 0;
    for (int32_t turn = 0; turn < 60; turn++) {
        built = turn == 20 ? instance->built_graphs : built;
        roll_row(instance, 1 + turn % 20);
    }
    ck_assert_int_eq(count_in_log('s'), 20);
    ck_assert_uint_eq(instance->built_graphs, built);
    for (int32_t turn = 0; turn < 512; turn++) {
        roll_row(instance, 1 + turn % 256);
        ck_assert_int_le(count_in_log('s') - count_in_log('t'), GK_MOST_SIZES + 1);
    }
    gkrt_instance_destroy(instance);
    ck_assert_int_eq(count_in_log('s'), count_in_log('t'));
    unsetenv("GK_TEST_FUNCTION_LOG");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_bad_setup_fails_the_load)
{
    static const struct {
        const char *call, *message, *log;
    } cases[] = {
        {"tight(x, 1)", "tight (g.gk:2): it needs 60 bytes of workspace on ", "ostc"},
        {"roll(x, 0xbad5e7)", "roll (g.gk:2): its setup fails: no plan for 0xbad5e7", "oc"}};
    gkrt_plan *plan = compile(
        format("function calls.tight(out u32 y[h, w], in u32 x[h, w], u32 k, i32 h, i32 w,"
               "    i32 p = w, i32 q = w) { symbol \"roll\"; setup \"plan_roll\"; workspace 59; }"
               "input u32 x[3, 5]; output u32 y[3, 5];\ny = %s;",
               cases[_i].call));
    gkrt_instance *instance;
    start_log();
    ASSERT_FAILS(gkrt_instance_create(plan, NULL, &instance), GKRT_LOAD_FAILED, cases[_i].message);
    assert_log(cases[_i].log);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(the_report_says_what_splits_the_graph)
{
    gkrt_plan_close(compile_chains(middles[_i]));
    bool splits = _i == 1 && platform != HOST;
    const char *why = "it cannot be captured, so it splits the graph";
    ck_assert_int_eq(
        !!strstr(GKC("inspect", "g.gkp").out, format("roll_and_wait (g.gk:1): %s", why)), splits);
    ck_assert_int_eq(!!strstr(GKC("inspect", "g.gkp", "--json").out, why), splits);
}
END_TEST

/* Two loops side by side, whose calls are captured, issued by the host, or follow an index. */
START_TEST(calls_run_in_loops)
{
    static const char *const calls[] = {"roll(v[j], k)", "roll_and_wait(v[j], k)",
                                        "roll(v[j], k + i)"};
    gkrt_plan *plan =
        compile(format("inout u32 v[2, 3, 5]; scalar u32 k = 1; scalar i32 n = 3;"
                       "for j in 0..2 { repeat i in 0..n { v[j] = advance(%s, 1); } }",
                       calls[_i]));
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        tile v[2];
        fill_randomly(v, sizeof v, replay);
        WRITE(instance, "v", v);
        for (uint32_t k = 1; k < 5; k++) {
            int32_t n = 4 - (int32_t)k;
            WRITE(instance, "k", k);
            WRITE(instance, "n", n);
            run(instance, NULL);
            for (int i = 0; i < 2 * n; i++)
                v[i % 2] = advanced(rolled(v[i % 2], k + (_i == 2) * (uint32_t)i / 2));
            ASSERT_TENSOR(instance, "v", v);
        }
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(bodies_that_may_run_at_once_share_no_handle)
{
    gkrt_plan *plan =
        COMPILE("inout u32 v[2, 2];"
                "for j in 0..2 { repeat 2 { for i in 0..2 { v[j, i] = name_handle(); } } }",
                "--streams", "4");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    uint32_t v[4];
    ck_assert_uint_ne(plan->ops.at[0].stream, plan->ops.at[1].stream);
    run(instance, NULL);
    READ(instance, "v", v);
    for (int i = 0; i < 4; i++)
        for (int k = 0; k < i; k++)
            ck_assert_uint_ne(v[i], v[k]);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(half_a_run_spoils_the_callers_capture)
{
    gkrt_plan *plan = compile(stamping);
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    struct guest g = arrive();
    app_begin_capture(g.native);
    ASSERT_FAILS(gkrt_enqueue(instance, NULL, SUBMIT(.stream = g.stream), NULL), GKRT_RUN_FAILED,
                 "unlucky");
    ck_assert(!app_abandon_capture(g.native));
    gkrt_instance_destroy(instance);
    depart(g);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_call_joins_the_callers_capture)
{
    gkrt_plan *plan = compile_chains("roll");
    struct guest g = arrive();
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        void *graph = capture_entry(g, instance, NULL);
        for (uint64_t seed = 0; seed < 2; seed++) {
            tile x[WIDE], y[WIDE];
            fill_randomly(x, sizeof x, seed);
            expect_chains(x, 7, y);
            WRITE(instance, "x", x);
            launch_and_wait(g, graph);
            ASSERT_TENSOR(instance, "y", y);
        }
        app_destroy_graph(graph);
        gkrt_instance_destroy(instance);
    }
    depart(g);
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("functions");
    for (enum platform where = HOST; where <= GPU; where++) {
        if (!is_available(where, "functions"))
            continue;
        TCase *tests = add_platform_case(suite, where);
        tcase_add_loop_test(tests, calls_mix_with_kernels_and_follow_scalars, 0, COUNT_OF(middles));
        tcase_add_loop_test(tests, calls_are_profiled_and_checked, 0, COUNT_OF(middles));
        tcase_add_loop_test(tests, the_report_says_what_splits_the_graph, 0, COUNT_OF(middles));
        tcase_add_loop_test(tests, calls_run_in_loops, 0, 3);
        tcase_add_test(tests, bodies_that_may_run_at_once_share_no_handle);
        tcase_add_test(tests, a_call_follows_its_bindings);
        tcase_add_test(tests, a_call_may_change_its_work_or_fail);
        tcase_add_test(tests, a_call_in_a_branch_that_is_not_taken_cannot_fail);
        tcase_add_test(tests, each_stream_has_its_own_handle);
        tcase_add_test(tests, equal_calls_share_a_setup);
        tcase_add_test(tests, each_size_is_set_up_once_in_a_bounded_cache);
        tcase_add_loop_test(tests, a_bad_setup_fails_the_load, 0, 2);
        if (where == HOST)
            continue;
        tcase_add_test(tests, a_failed_capture_is_no_reason_to_leave_the_gpu);
        tcase_add_test(tests, a_call_joins_the_callers_capture);
        tcase_add_test(tests, half_a_run_spoils_the_callers_capture);
        if (where != GPU)
            continue;
        tcase_add_test(tests, a_call_that_waits_is_told_to_say_so);
        tcase_add_test(tests, work_that_strays_from_the_stream_is_refused);
    }
    return suite;
}
