/* Tensors of one element as the values of parameters and the sizes of grids. The library `test`
 * has only a fatbin, so there the host reads them. The library `p` has the same kernels as PTX. */
#include "tests/runtime/support/buffers.h"
#include "tests/runtime/support/guest.h"
#include "tests/runtime/support/mutant.h"

enum { N = 700 };
typedef uint32_t row[N];

static const char *with_ptx(const char *graph)
{
    const char *built = build_path("tests/runtime/kernels/kernels");
    return format(
        "library p { host \"%s.so\"; %s }"
        "kernel p.step(out u32 dst[w], in u32 src[w], u32 k, i32 h = 1, i32 w, i32 a = w, i32 b = "
        "w)"
        "    { threads w; symbol \"advance\"; }"
        "kernel p.grow(inout u32 v[room], i32 room, i32 n, u8 k) {"
        "    threads n; block 32; flops n; assert n <= room; symbol \"bump\"; }"
        "kernel p.grow_some(inout u32 v[room], i32 room, i32 n, u8 k = n / 100) {"
        "    grid cdiv(min(n, room), 32); block 32; symbol \"bump\"; }"
        "kernel p.merge(u8 shift = 3,"
        "    struct job { u8 k, out u32 dst[n], struct from { in u32 src[n], i32 n }, i16 step },"
        "    optional out u32 copy[n], struct extra { optional in u32 bias[n] })"
        "    { threads n; symbol \"blend_u32\"; } %s",
        built, has_cuda_kernels ? format("cuda \"%s.ptx\";", built) : "", graph);
}

static gkrt_plan *compile_ptx(const char *graph)
{
    return COMPILE(with_ptx(graph), "--arch=compute_90", "--streams=4");
}

static uint64_t host_tests(const gkrt_instance *instance)
{
    gkrt_instance_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    return info.host_tests;
}

/* Each pass takes its value from what the pass before computed, and overwrites it. */
static const char recurrence[] =
    "input u32 x[700]; input u8 k[]; input i16 steps[2]; output u32 y[700];"
    "t = p.merge(k, x, steps[1]);"
    "repeat 3 { u = p.step(t, t[5]); t[:] = p.step(u, u[6]); }"
    "t[:] = p.step(t, t[0]); y = t;";

static void set_recurrence(gkrt_instance *instance, uint64_t seed, row y)
{
    uint8_t k = (uint8_t)(200 + seed);
    int16_t steps[] = {1, (int16_t)(-3 * (int)seed)};
    fill_randomly(y, sizeof(row), seed);
    ASSERT_OK(gkrt_write(instance, "x", y, sizeof(row)));
    WRITE(instance, "k", k);
    WRITE(instance, "steps", steps);
    for (int i = 0; i < N; i++)
        y[i] = k * y[i] + (uint32_t)(steps[1] * i) + 1;
    for (int pass = 0; pass < 7; pass++) {
        uint32_t value = y[pass == 6 ? 0 : 5 + pass % 2];
        for (int i = 0; i < N; i++)
            y[i] = 5 * y[i] + value;
    }
}

START_TEST(values_are_read_in_each_pass_and_each_run)
{
    gkrt_plan *plan = compile_ptx(recurrence);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate_with(plan, replay, 0);
        for (uint64_t seed = 1; seed < 4; seed++) {
            row y;
            if (seed == 3)
                ASSERT_OK(gkrt_bind(instance, "steps", new_buffer(4), 4));
            set_recurrence(instance, seed, y);
            run(instance, NULL);
            ASSERT_TENSOR(instance, "y", y);
        }
        ck_assert_uint_eq(host_tests(instance), 0);
        gkrt_instance_destroy(instance);
    }
    free_buffers();
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(values_are_read_in_the_callers_graph)
{
    struct guest g = arrive();
    gkrt_plan *plan = compile_ptx(recurrence);
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    void *graph = capture_entry(g, instance, NULL);
    for (uint64_t seed = 1; seed < 3; seed++) {
        row y;
        set_recurrence(instance, seed, y);
        launch_and_wait(g, graph);
        ASSERT_TENSOR(instance, "y", y);
    }
    app_destroy_graph(graph);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    depart(g);
}
END_TEST

START_TEST(each_run_in_flight_reads_its_own)
{
    enum { FRAMES = 20 };
    static row x[FRAMES], y[FRAMES];
    gkrt_plan *plan = COMPILE(with_ptx("input u32 x[700]; output u32 y[700];"
                                       "t = p.step(x, 1); y = p.step(x, t[9]);"),
                              "--arch=compute_90", "--objective=throughput", "--in-flight=3");
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_AUTO, 0);
    fill_randomly(x, sizeof x, 1);
    ASSERT_OK(gkrt_run_frames(instance, NULL, FRAMES, 2, (const char *[]){"x", "y"},
                              (void *[]){x, y}, (size_t[]){sizeof x, sizeof y}));
    for (int i = 0; i < FRAMES * N; i++)
        ck_assert_uint_eq(y[i / N][i % N], 5 * x[i / N][i % N] + 5 * x[i / N][9] + 1);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(the_host_reads_for_code_that_cannot)
{
    static const char graph[] = "input u32 x[1, 700]; output u32 y[1, 700];"
                                "y = x; repeat 2 { y[:] = advance(y, y[0, 3]); }";
    struct outcome outcome = try_compiling(graph, (const char *[]){NULL});
    ck_assert(platform == HOST ? !*outcome.err : strstr(outcome.err, "the host must wait") != NULL);
    gkrt_plan *plan = compile(graph);
    row x, y;
    fill_randomly(x, sizeof x, 1);
    for (int i = 0; i < N; i++)
        y[i] = 5 * (5 * x[i] + x[3]) + 6 * x[3];
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate_with(plan, replay, 0);
        WRITE(instance, "x", x);
        run(instance, NULL);
        ASSERT_TENSOR(instance, "y", y);
        ck_assert_uint_eq(host_tests(instance), platform == HOST ? 0 : 2);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

/* The stand-in has no twins of generated kernels, so the rest run on the host and on GPUs. */

START_TEST(values_are_converted_as_numbers_are)
{
    gkrt_plan *plan =
        compile_ptx("input i64 n[]; inout u32 v[700];"
                    "def twice(out u32 y[m], in u32 x[m], u32 k) { y = p.step(x, 2 * k); }"
                    "v[:] = twice(v, n + 1);");
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_AUTO, 0);
    const int64_t values[] = {20, -2, UINT32_MAX};
    row v;
    for (int i = 0; i < N; i++)
        v[i] = 42;
    WRITE(instance, "n", values[0]);
    run(instance, NULL);
    for (int i = 1; i < 3; i++) {
        WRITE(instance, "n", values[i]);
        ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_RUN_FAILED,
                     "'n + 1' does not fit 'k', which is u32");
    }
    ASSERT_TENSOR(instance, "v", v);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

/* What `bump` does, found by a call with plain numbers. */
START_TEST(a_tensor_sizes_a_grid)
{
    static const char *const calls[][2] = {
        {"p.grow(v, n, 2)", "bump(w, m, 2)"},
        {"p.grow_some(v, n)", "bump(w, m, floor_divide(m, 100))"},
        {"bump(v, n, 2)", "bump(w, m, 2)"},
        {"p.bump<<<cdiv(amax(n), 32), 32>>>(v, 700, n, u8(n * 0 + 2))", "bump(w, m, 2)"}};
    gkrt_plan *plan =
        compile_ptx(format("input i32 n[]; scalar i32 m = 0; inout u32 v[700]; inout u32 w[700];"
                           "repeat 2 { %s; %s; }",
                           calls[_i][0], calls[_i][1]));
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate_with(plan, replay, 0);
        const int32_t sizes[] = {N, 0, 133, 1}, negative = -40, excessive = N + 1;
        row w;
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            WRITE(instance, "n", sizes[i]);
            WRITE(instance, "m", sizes[i]);
            run(instance, NULL);
            READ(instance, "w", w);
            ck_assert_uint_ne(w[N - 1], 0);
            ASSERT_TENSOR(instance, "v", w);
        }
        if (replay == GKRT_REPLAY_GRAPH && platform == GPU)
            ck_assert_uint_eq(host_tests(instance) > 0, _i == 2);
        WRITE(instance, "n", negative);
        ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_RUN_FAILED,
                     _i == 1 ? "does not fit 'k'" : "the size that a tensor gives it is negative");
        WRITE(instance, "n", excessive);
        if (_i % 2 == 0)
            ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_RUN_FAILED, "fails its assert 'n <= room'");
        ASSERT_TENSOR(instance, "v", w);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(check_and_profiles_follow_values)
{
    gkrt_plan_close(
        compile_ptx("const u32 x[3] = [1, 2, 3]; output u32 y[3]; y = p.step(x, x[2]);"));
    show_platform_to_children();
    ck_assert_str_eq(GKC("run", "g.gkp", "--check").out, "y: u32[3] = 8 13 18\n");
    ASSERT_CONTAINS(GKC("profile", "g.gkp").out, "step");
}
END_TEST

static void assert_prints(const char *graph, const char *option, const char *expected)
{
    put_text("loading.gk", format("library l { cuda \"%s\"; } %s",
                                  build_path("tests/runtime/fixtures/loading.ptx"), graph));
    struct outcome outcome = GKC("loading.gk", "-o", "g.gkp", "--arch=sm_90", option);
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);
    if (platform == GPU)
        ck_assert_str_eq(GKC("run", "g.gkp").out, expected);
}

/* Each kernel also runs on the same grid as plain numbers. Without a GPU they are only assembled.
 */
START_TEST(virtual_blocks_do_as_real_ones)
{
    static const char *const kernels[] = {"places", "barriers", "shuffles", "calls"};
    const char *graph = "const i32 g[2, 3] = [[9001, 1, 1], [37, 21, 11]]; temp bool same[8, 2]; "
                        "output i64 wrong[];";
    for (size_t i = 0; i < 2 * COUNT_OF(kernels); i++)
        graph = format("%s kernel l.k%zu(out u32 y[9001] = 0, i32 x, i32 h, i32 d) {"
                       "    grid %s; block 96; symbol \"%s\"; }"
                       "same[%zu, 0] = all(k%zu(g[0, 0], 1, 1) == k%zu(9001, 1, 1));"
                       "same[%zu, 1] = all(k%zu(g[1, 0], g[1, 1], g[1, 2]) == k%zu(37, 21, 11));",
                       graph, i, i % 2 ? "min(x, 9001), min(h, 21), min(d, 11)" : "x, h, d",
                       kernels[i / 2], i, i, i, i, i, i);
    assert_prints(format("%s wrong = sum(where(reshape(same, [16]), 0, 1 << arange(16)));", graph),
                  "--dependent-launch=auto", "wrong: i64[] = 0\n");
    gkrt_plan *plan;
    ASSERT_OK(gkrt_plan_open("g.gkp", &plan));
    /* Only a kernel that shuffles without a bound, or whose callee asks for its place, needs the
     * host. */
    for (const struct gkp_op *op = plan->ops.at; op < plan->ops.at + plan->ops.count; op++)
        if (gk_passings_of(plan, op->kernel).count > 0)
            ck_assert_int_eq(op->flags == GKP_OP_BY_HOST,
                             strchr("467", gk_string(plan, op->name)[1]) != NULL);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(fields_are_loaded_however_they_are_read)
{
    assert_prints(
        "kernel l.fields(out f32 y[8], struct pair { f32 scale, f32 shift },"
        "    struct table { i16 w0 = 3, i16 w1, i16 w2 = 5, i8 bias },"
        "    struct other { i16 v0 = 100, i16 v1 = 200, i16 v2 = 0, i8 unused = 0 }, c128 z, bool "
        "flag)"
        "    { grid 1; block 8; align pair 8; }"
        "const f32 f[] = 0.5; const i16 w[] = -7; const i8 b[] = -2; const bool t[] = true;"
        "const f64 re[] = 1000; output bool same[];"
        "same = all(fields(2, f, w, b, re, t) == fields(2, 0.5, -7, -2, 1000, true))"
        "    & all(fields(f, 9, 4, 1, 6, t) == fields(0.5, 9, 4, 1, 6, true));",
        "--dependent-launch=early", "same: bool[] = 1\n");
}
END_TEST

START_TEST(damaged_passings_are_refused)
{
    gkrt_plan *plan = compile_ptx(recurrence);
    for (const struct gkp_passing *p = plan->passings.at;
         p < plan->passings.at + plan->passings.count; p++)
        for (int damage = 0; damage < 5; damage++) {
            struct mutant mutant = mutate(plan);
            struct gkp_passing *own = EDIT(mutant, gkp_passing, p);
            own->kernel += damage == 0 ? 100 : 0;
            own->parameter += damage == 1 ? 100 : 0;
            own->kind += damage == 2;
            own->table += damage == 3;
            own->flags ^= damage == 4 ? GKP_PASS_LOADED : 0;
            ASSERT_STATUS(judge(mutant), GKRT_BAD_PLAN);
        }
    ck_assert_str_eq(gk_string(plan, plan->features.at[1]), GKP_FEATURE_PASSING);
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("loaded values");
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "loaded values"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_test(tests, values_are_read_in_each_pass_and_each_run);
        tcase_add_test(tests, each_run_in_flight_reads_its_own);
        tcase_add_test(tests, the_host_reads_for_code_that_cannot);
        tcase_add_test(tests, check_and_profiles_follow_values);
        if (p == STANDIN) {
            tcase_add_test(tests, damaged_passings_are_refused);
        } else {
            tcase_add_test(tests, values_are_converted_as_numbers_are);
            tcase_add_loop_test(tests, a_tensor_sizes_a_grid, 0, 4);
        }
        if (p == HOST)
            continue;
        tcase_add_test(tests, values_are_read_in_the_callers_graph);
        tcase_add_test(tests, virtual_blocks_do_as_real_ones);
        tcase_add_test(tests, fields_are_loaded_however_they_are_read);
    }
    return suite;
}
