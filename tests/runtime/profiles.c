/* Timings of plans and kernels, and the ranges that Nsight would show. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "tests/runtime/support/buffers.h"

static const char graph[] = "input u32 x[8, 8]; output u32 y[8, 8]; inout u32 v[8, 8];\n"
                            "state u32 s[8, 8]; scalar i32 k = 1;\n"
                            "entry first { s[0] = 1; }\n"
                            "entry second {\n"
                            "    t = advance(x, k);\n"
                            "    accumulate(s, flip(x));\n"
                            "    y = mix(t, s, 2);\n"
                            "    v[0] = y[1];\n"
                            "    v[1:, 0] = 4;\n"
                            "    accumulate(v, y);\n"
                            "}\n";
enum { OPS = 7, ELEMENTS = 64 };

static gkrt_plan *plan;

static void set_up(void)
{
    plan = compile(graph);
}

static void tear_down(void)
{
    gkrt_plan_close(plan);
    free_buffers();
}

static gkrt_profile_options repeating(size_t iterations)
{
    return (gkrt_profile_options){.size = sizeof(gkrt_profile_options), .iterations = iterations};
}

static void assert_near(double actual, double expected)
{
    ck_assert_double_eq_tol(actual, expected, 1e-9 + 1e-9 * expected);
}

static void assert_consistent(const gkrt_timing *t, size_t iterations, double bytes, double flops)
{
    const double rising[] = {0,      t->minimum, t->p5,  t->p25, t->median,
                             t->p75, t->p90,     t->p95, t->p99, t->maximum};
    const double rounding = 1e-9, spread = t->maximum - t->minimum;
    ck_assert_uint_eq(t->iterations, iterations);
    for (size_t i = 1; i < COUNT_OF(rising); i++)
        ck_assert_double_le(rising[i - 1], rising[i] + rounding);
    ck_assert(t->mean >= t->minimum - rounding && t->mean <= t->maximum + rounding);
    /* The two extremes alone account for this much of the variance. */
    ck_assert_double_ge(t->deviation * t->deviation + rounding, spread * spread / 2 / iterations);
    ck_assert_double_le(t->deviation, spread + rounding);
    if (iterations == 2)
        assert_near(t->mean, t->minimum + spread / 2);
    if (iterations == 3)
        assert_near(3 * t->mean, t->minimum + t->median + t->maximum);
    if (t->median > 0) {
        assert_near(t->gbps, bytes / t->median / 1e3);
        assert_near(t->gflops, flops / t->median / 1e3);
    }
    ck_assert(t->occupancy >= 0 && t->occupancy <= 1);
    ck_assert_uint_le(t->bottleneck, GKRT_BOTTLENECK_LATENCY);
}

START_TEST(runs_and_ops_are_timed_beside_their_predictions)
{
    static const size_t counts[] = {1, 2, 3, 20};
    gkrt_instance *instance = instantiate(plan, _i);
    gkrt_schedule_info schedule = {.size = sizeof schedule};
    ASSERT_OK(gkrt_plan_schedule(plan, GKRT_BACKEND_AUTO, "second", &schedule));
    ck_assert_uint_eq(schedule.op_count, OPS);
    for (size_t c = 0; c < COUNT_OF(counts); c++) {
        gkrt_profile_options options = repeating(counts[c]);
        gkrt_timing whole = {.size = sizeof whole}, ops[OPS] = {{.size = sizeof whole}};
        ASSERT_OK(gkrt_profile(instance, "second", &options, &whole, ops, OPS));
        double bytes = 0;
        for (size_t i = 0; i < OPS; i++) {
            gkrt_op_info op = {.size = sizeof op};
            ASSERT_OK(gkrt_plan_op(plan, GKRT_BACKEND_AUTO, "second", i, &op));
            assert_consistent(&ops[i], counts[c], op.bytes, op.flops);
            assert_near(ops[i].predicted, op.alone);
            bytes += op.bytes;
        }
        assert_near(ops[0].predicted, 100);
        assert_consistent(&whole, counts[c], bytes, 0);
        assert_near(whole.predicted, schedule.total_cost);
        ck_assert_double_gt(whole.minimum, 0);
    }
    gkrt_instance_destroy(instance);
}
END_TEST

/* A twin that is never profiled says what the tensors must hold. */
START_TEST(profiling_leaves_live_memory_as_it_was)
{
    static const char *const names[] = {"x", "y", "v", "s"};
    gkrt_instance *instance = instantiate(plan, _i), *twin = instantiate(plan, _i);
    uint32_t data[ELEMENTS];
    void *bound = new_buffer(sizeof data);
    ASSERT_OK(gkrt_bind(instance, "v", bound, sizeof data));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        fill_randomly(data, sizeof data, i);
        WRITE(instance, names[i], data);
        WRITE(twin, names[i], data);
    }
    for (int32_t k = 5; k < 8; k++) {
        gkrt_profile_options options = repeating(2);
        gkrt_timing whole = {.size = sizeof whole}, ops[OPS] = {{.size = sizeof whole}};
        WRITE(instance, "k", k);
        WRITE(twin, "k", k);
        ASSERT_OK(gkrt_profile(instance, "second", &options, &whole, ops, OPS));
        ck_assert_ptr_eq(address_of(instance, "v"), bound);
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            READ(twin, names[i], data);
            ASSERT_TENSOR(instance, names[i], data);
        }
        ASSERT_OK(gkrt_enqueue(instance, "second", NULL, NULL));
        ASSERT_OK(gkrt_run(twin, "second"));
    }
    gkrt_instance_destroy(instance);
    gkrt_instance_destroy(twin);
}
END_TEST

START_TEST(defaults_apply_and_bad_requests_are_refused)
{
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    gkrt_timing whole = {.size = sizeof whole}, ops[OPS] = {{.size = sizeof whole}};
    ASSERT_OK(gkrt_profile(instance, NULL, NULL, &whole, NULL, 0));
    assert_consistent(&whole, 100, 32, 0);
    ASSERT_FAILS(gkrt_profile(instance, "third", NULL, &whole, NULL, 0), GKRT_NOT_FOUND, "'third'");
    ASSERT_STATUS(gkrt_profile(instance, "second", NULL, &whole, ops, OPS - 1), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_profile(instance, NULL, &(gkrt_profile_options){0}, &whole, NULL, 0),
                  GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_profile(instance, NULL, NULL, &(gkrt_timing){0}, NULL, 0),
                  GKRT_BAD_ARGUMENT);
    gkrt_profile_options endless = repeating(SIZE_MAX / 4 + 2);
    ck_assert_int_ne(gkrt_profile(instance, NULL, &endless, &whole, NULL, 0), GKRT_OK);
    WRITE(instance, "k", (int32_t){-1});
    ASSERT_STATUS(gkrt_profile(instance, "second", NULL, &whole, ops, OPS), GKRT_BAD_ARGUMENT);
    gkrt_instance_destroy(instance);
}
END_TEST

START_TEST(longer_structs_of_a_later_header_keep_their_spacing)
{
    struct {
        gkrt_timing known;
        uint64_t later;
    } ops[OPS] = {{.known.size = sizeof *ops}};
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    gkrt_profile_options options = repeating(2);
    gkrt_timing whole = {.size = sizeof whole};
    for (; options.iterations <= 3; options.iterations++) {
        ASSERT_OK(gkrt_profile(instance, "second", &options, &whole, &ops[0].known, OPS));
        for (size_t i = 0; i < OPS; i++)
            ck_assert(ops[i].known.iterations == options.iterations && ops[i].later == 0);
    }
    gkrt_instance_destroy(instance);
}
END_TEST

/* Each launch gives v = 5 * v + 1. */
START_TEST(a_kernel_is_timed_and_kept_memory_put_back)
{
    gkrt_kernel *kernel = open_kernel(
        "advance",
        (gkrt_type[]){GKRT_POINTER, GKRT_POINTER, GKRT_U32, GKRT_I32, GKRT_I32, GKRT_I32, GKRT_I32},
        7);
    uint32_t before[ELEMENTS], after[ELEMENTS], k = 1;
    fill_randomly(before, sizeof before, 1);
    void *v = BUFFER_OF(before);
    int32_t one = 1, n = ELEMENTS;
    void *arguments[] = {&v, &v, &k, &one, &n, &n, &n};
    gkrt_launch launch = {.size = sizeof launch, .grid = {1}, .block = {ELEMENTS}};
    gkrt_profile_options options = repeating(3);
    gkrt_timing timing = {.size = sizeof timing};
    options.bytes = 512;
    options.flops = 128;
    options.keep_count = 2;
    options.keep = (void *[]){v, (uint32_t *)v + 20};
    options.keep_bytes = (size_t[]){4 * 10, 4 * (ELEMENTS - 20)};
    ASSERT_OK(gkrt_kernel_profile(kernel, &launch, arguments, &options, &timing));
    assert_consistent(&timing, 3, 512, 128);
    ck_assert(timing.predicted == 0 && timing.maximum > 0);
    ASSERT_OK(gkrt_memory_copy(platform_device(), after, v, sizeof after));
    for (size_t i = 0; i < ELEMENTS; i++)
        ck_assert_int_eq(after[i] == before[i], i < 10 || i >= 20);
    gkrt_kernel_close(kernel);
}
END_TEST

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e6 * time.tv_sec + time.tv_nsec / 1e3;
}

/* A sleep cannot end early, and all of them fit in the call. */
START_TEST(host_times_are_microseconds_of_single_launches)
{
    put_text("nap.c", "#include <unistd.h>\nvoid nap(int *n) { usleep(*n ? 0 : 2000); *n = 1; }\n");
    ASSERT_SUCCEEDS(RUN("cc", "-shared", "-fPIC", "nap.c", "-o", "nap.so"));
    gkrt_kernel *kernel = kernel_in("nap.so", "nap");
    ASSERT_OK(gkrt_kernel_declare(kernel, (gkrt_type[]){GKRT_POINTER}, 1));
    int rested = 0;
    void *address = &rested;
    gkrt_profile_options options = repeating(20);
    gkrt_timing timing = {.size = sizeof timing};
    options.keep_count = 1;
    options.keep = &address;
    options.keep_bytes = (size_t[]){sizeof rested};
    double start = now();
    ASSERT_OK(gkrt_kernel_profile(kernel, NULL, (void *[]){&address}, &options, &timing));
    ck_assert_double_le(20 * timing.mean, now() - start);
    ck_assert_double_ge(timing.minimum, 1900);
    ck_assert_int_eq(timing.bottleneck, GKRT_BOTTLENECK_UNKNOWN);
    gkrt_kernel_close(kernel);
}
END_TEST

START_TEST(an_empty_kernel_is_bound_by_its_launch)
{
    gkrt_kernel *kernel = kernel_in(build_path("tests/runtime/fixtures/extremes.fatbin"), "idle");
    gkrt_launch launch = {.size = sizeof launch, .grid = {1}, .block = {32}};
    gkrt_timing timing = {.size = sizeof timing};
    ASSERT_OK(gkrt_kernel_profile(kernel, &launch, NULL, NULL, &timing));
    assert_consistent(&timing, 100, 0, 0);
    ck_assert_int_eq(timing.bottleneck, GKRT_BOTTLENECK_LAUNCH);
    gkrt_kernel_close(kernel);
}
END_TEST

START_TEST(a_large_copy_is_bound_by_memory_unless_few_threads_fit)
{
    int32_t n = 16 << 20;
    size_t bytes = 16 * (size_t)n;
    gkrt_kernel *kernel = kernel_in(build_path("tests/runtime/fixtures/extremes.fatbin"), "carry");
    void *to = new_buffer(bytes), *from = new_buffer(bytes), *arguments[] = {&to, &from, &n};
    gkrt_launch launch = {.size = sizeof launch, .grid = {n / 256}, .block = {256}};
    gkrt_profile_options options = repeating(10);
    gkrt_timing timing = {.size = sizeof timing};
    gkrt_device_info device = {.size = sizeof device};
    options.bytes = 2.0 * bytes;
    ASSERT_OK(gkrt_device_describe(0, &device));
    ASSERT_OK(gkrt_kernel_profile(kernel, &launch, arguments, &options, &timing));
    assert_consistent(&timing, 10, options.bytes, 0);
    ck_assert_int_eq(timing.bottleneck, GKRT_BOTTLENECK_MEMORY);
    ck_assert_double_gt(timing.occupancy, 0.9);
    ck_assert_double_lt(timing.gbps, 1.25 * device.peak_gbps);

    /* One warp on each multiprocessor. */
    launch = (gkrt_launch){sizeof launch, {n / 32}, {32}, .shared_bytes = device.shared_per_block};
    ASSERT_OK(gkrt_kernel_profile(kernel, &launch, arguments, &options, &timing));
    ck_assert_int_eq(timing.bottleneck, GKRT_BOTTLENECK_PARALLELISM);
    assert_near(timing.occupancy, 32.0 / device.threads_per_processor);
    gkrt_kernel_close(kernel);
}
END_TEST

static int count_lines(const char *text, const char *ending)
{
    int count = 0;
    for (const char *at = text; (at = strstr(at, ending)); at++)
        count++;
    return count;
}

enum { NOT_ASKED, BY_FLAG, BY_ENVIRONMENT, WAYS_TO_ASK };

START_TEST(ranges_name_runs_and_ops_when_asked)
{
    enum { RUNS = 3 };
    gkrt_options options = platform_options();
    gkrt_instance_info info = {.size = sizeof info};
    gkrt_instance *instance;
    options.flags = _i == BY_FLAG ? GKRT_INSTANCE_NVTX : 0;
    setenv("GKRT_NVTX", _i == BY_ENVIRONMENT ? "1" : "0", true);
    ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
    for (int i = 0; i < RUNS; i++)
        ASSERT_OK(i ? gkrt_enqueue(instance, "second", NULL, NULL) : gkrt_run(instance, "second"));
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    gkrt_instance_destroy(instance);
    if (_i == NOT_ASKED) {
        ck_assert_int_ne(access("ranges.txt", F_OK), 0);
        return;
    }
    const char *ranges = get_bytes("ranges.txt", NULL);
    ck_assert_int_eq(info.replay, GKRT_REPLAY_STREAMS);
    ck_assert_int_eq(count_lines(ranges, "\n"), RUNS * (1 + OPS));
    ck_assert_int_eq(count_lines(ranges, "0 second\n"), RUNS);
    ck_assert_int_eq(count_lines(ranges, " advance (g.gk:5)\n"), RUNS);
    for (size_t i = 0; i < OPS; i++) {
        gkrt_op_info op = {.size = sizeof op};
        ASSERT_OK(gkrt_plan_op(plan, GKRT_BACKEND_AUTO, "second", i, &op));
        ck_assert_int_eq(count_lines(ranges, format(" %s (%s:%u)\n", op.name, op.file, op.line)),
                         RUNS);
    }
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("profiles");
    /* NVTX reads this once, at its first call. */
    setenv("NVTX_INJECTION64_PATH", build_path("tests/runtime/fixtures/nvtx_recorder.so"), true);
    unsetenv("GKRT_NVTX");
    if (!has_cuda_kernels)
        skip_visibly(SKIP_TOOLKIT, "NVTX ranges", "this build has no CUDA toolkit");
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "profiles"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_checked_fixture(tests, set_up, tear_down);
        ADD_FOR_EACH_REPLAY(tests, runs_and_ops_are_timed_beside_their_predictions);
        ADD_FOR_EACH_REPLAY(tests, profiling_leaves_live_memory_as_it_was);
        tcase_add_test(tests, defaults_apply_and_bad_requests_are_refused);
        tcase_add_test(tests, longer_structs_of_a_later_header_keep_their_spacing);
        tcase_add_test(tests, a_kernel_is_timed_and_kept_memory_put_back);
        if (has_cuda_kernels)
            tcase_add_loop_test(tests, ranges_name_runs_and_ops_when_asked, 0, WAYS_TO_ASK);
        if (p == HOST)
            tcase_add_test(tests, host_times_are_microseconds_of_single_launches);
        if (p == GPU) {
            tcase_add_test(tests, an_empty_kernel_is_bound_by_its_launch);
            tcase_add_test(tests, a_large_copy_is_bound_by_memory_unless_few_threads_fit);
        }
    }
    return suite;
}
