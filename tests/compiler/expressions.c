/* Array expressions give the right values, on the host and on a GPU. GK_TEST_SEEDS sets how many
 * random programs are compared with NumPy. */
#include <math.h>
#include <unistd.h>

#include "tests/runtime/support/generator.h"
#include "tests/runtime/support/platforms.h"

static const char *backend(void)
{
    return platform == HOST ? "--backend=host" : "--backend=cuda";
}

static gkrt_instance *load(gkrt_plan *plan)
{
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    gkrt_plan_close(plan);
    return instance;
}

static struct outcome run_graph(const char *graph)
{
    put_text("g.gk", graph);
    return GKC("run", "g.gk", backend());
}

static void compare(const char *script, int seeds, const char *backend, const char *last)
{
    struct outcome outcome = RUN(
        "python3", "-B", source_path(format("tests/expressions/%s", script)), gkc_path(), backend,
        format("--seeds=%d", seeds),
        format("--jobs=%ld", platform == GPU ? MIN(sysconf(_SC_NPROCESSORS_ONLN), 6) : 1), last);
    ASSERT_SUCCEEDS(outcome);
    ck_assert_str_eq(outcome.out, format("%d of %d programs agree\n", seeds, seeds));
}

START_TEST(random_programs_agree_with_numpy)
{
    compare("agree.py", seed_count(platform == GPU ? 32 : 8), backend(), NULL);
}
END_TEST

START_TEST(random_programs_compile_for_cuda)
{
    compare("agree.py", 2, "--backend=cuda", "--compile-only");
}
END_TEST

START_TEST(reshaped_views_agree_with_numpy)
{
    compare("reshaped.py", seed_count(8), backend(), NULL);
}
END_TEST

/* The verifier proves each schedule, with its replicas and under limits. */
START_TEST(reshaped_views_are_placed_for_cuda)
{
    compare("reshaped.py", seed_count(6), "--backend=cuda", "--compile-only");
}
END_TEST

START_TEST(loops_agree_with_python)
{
    compare("loops.py", 3 * seed_count(8), backend(), NULL);
}
END_TEST

START_TEST(loops_are_placed_for_cuda)
{
    compare("loops.py", 3 * seed_count(8), "--backend=cuda", "--compile-only");
}
END_TEST

START_TEST(recurrences_agree_with_numpy)
{
    compare("recurrences.py", seed_count(platform == GPU ? 24 : 8), backend(), NULL);
}
END_TEST

START_TEST(recurrences_compile_for_cuda)
{
    compare("recurrences.py", 6, "--backend=cuda", "--compile-only");
}
END_TEST

START_TEST(varying_lengths_agree_with_numpy)
{
    compare("lengths.py", 2 * seed_count(platform == GPU ? 24 : 8), backend(), NULL);
}
END_TEST

START_TEST(varying_lengths_compile_for_cuda)
{
    compare("lengths.py", 6, "--backend=cuda", "--compile-only");
}
END_TEST

START_TEST(varying_shapes_agree_with_numpy)
{
    compare("shapes.py", 2 * seed_count(platform == GPU ? 24 : 8), backend(), NULL);
}
END_TEST

START_TEST(varying_shapes_compile_for_cuda)
{
    compare("shapes.py", 3, "--backend=cuda", "--compile-only");
}
END_TEST

START_TEST(routines_agree_with_numpy)
{
    compare("routines.py", seed_count(platform == GPU ? 8 : 4), backend(), NULL);
}
END_TEST

static void check_extremes(const char *backend, const char *last)
{
    ASSERT_SUCCEEDS(RUN("python3", "-B", source_path("tests/expressions/extremes.py"), gkc_path(),
                        backend, last));
}

START_TEST(functions_and_casts_hold_over_their_whole_range)
{
    check_extremes(backend(), NULL);
}
END_TEST

START_TEST(all_functions_compile_for_cuda)
{
    check_extremes("--backend=cuda", "--compile-only");
}
END_TEST

/* Added one by one, the f32 sums stop at 2^24 and the f64 ones lose five digits. */
START_TEST(long_sums_are_accurate)
{
    const char *graph =
        "param N = 1 << 25; output f32 ones[]; output f64 tenths[3]; output f64 o[];"
        "ones = sum(broadcast_to(f32(1), N));"
        "pairs = broadcast_to(arange(2) * 0 + 0.1, N / 2, 2);"
        "tenths[0] = sum(pairs);"
        "tenths[1] = sum(reshape(pairs, N));"
        "tenths[2] = sum(sum(pairs, axis=0));"
        "o = sum(pairs * 1e303);";
    gkrt_instance *instance = load(COMPILE(graph, "--arch=sm_90"));
    float ones;
    double tenths[3], overflowed;
    ASSERT_OK(gkrt_run(instance, NULL));
    READ(instance, "ones", ones);
    READ(instance, "tenths", tenths);
    READ(instance, "o", overflowed);
    ck_assert(ones == 0x1p25F && isinf(overflowed));
    for (int i = 0; i < 3; i++)
        ck_assert_double_eq_tol(tenths[i] / 0x1p25, 0.1, 1e-15);
    gkrt_instance_destroy(instance);
}
END_TEST

/* These are large enough to be cut into slices for the host's threads. */
START_TEST(large_reshaped_views_are_sliced)
{
    const char *graph =
        "temp i32 cube[3, 100000, 32]; temp i32 blob[1 + 4000 * 2048]; output i64 sums[3];"
        "view rows = reshape(cube, [-1, 32]); view m = reshape(blob[1:], [4000, 2048]);"
        "rows[:, :16] = i32(arange(16)); cube[:, :, 16:] = 1;"
        "m[:, :1024] = i32(arange(4000))[:, None]; m[:, 1024:] = m[:, :1024] * 2;"
        "sums[0] = sum(reinterpret(cube, u8)); sums[1] = sum(blob[1:]);"
        "sums[2] = sum(reshape(cube, [-1])[7:]);";
    const int64_t row = 15 * 16 / 2 + 16;
    const int64_t wanted[] = {300000 * row, INT64_C(3) * 1024 * (3999 * 4000 / 2),
                              300000 * row - 6 * 7 / 2};
    gkrt_instance *instance = load(COMPILE(graph, "--no-fuse", "--streams=7", "--arch=sm_90"));
    ASSERT_OK(gkrt_run(instance, NULL));
    ASSERT_TENSOR(instance, "sums", wanted);
    gkrt_instance_destroy(instance);
}
END_TEST

START_TEST(sums_have_the_same_bits_however_they_run)
{
    static const char *const ways[][2] = {{"--streams=1", "--objective=memory"},
                                          {"--streams=3", "--no-fuse"},
                                          {"--streams=8", "--objective=throughput"}};
    const char *graph = "output f64 sums[2]; x = sin(f64(arange(3000001)));"
                        "sums[0] = sum(x); sums[1] = sum(x[1:] * x[:-1] - 0.27);";
    double first[2];
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        gkrt_instance *instance = load(COMPILE(graph, ways[way][0], ways[way][1], "--arch=sm_90"));
        for (int pass = 0; pass < (platform == GPU ? 200 : 2); pass++) {
            ASSERT_OK(gkrt_run(instance, NULL));
            if (way == 0 && pass == 0)
                READ(instance, "sums", first);
            ASSERT_TENSOR(instance, "sums", first);
        }
        gkrt_instance_destroy(instance);
    }
    ck_assert_double_eq_tol(first[0], sin(1500000) * sin(1500000.5) / sin(0.5), 1e-9);
}
END_TEST

START_TEST(a_bad_gather_is_reported_and_the_next_run_is_sound)
{
    gkrt_instance *instance =
        load(COMPILE("const i32 table[3] = [5, 6, 7]; input i64 at[2]; output i32 y[2];\n"
                     "y = table[at];",
                     "--arch=sm_90"));
    const int64_t bad[] = {3, -4, INT64_MAX, INT64_MIN, 1LL << 32};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        int64_t at[] = {1, bad[i]};
        WRITE(instance, "at", at);
        ck_assert_int_ne(gkrt_run(instance, NULL), GKRT_OK);
        ASSERT_CONTAINS(gkrt_last_error(), "the index 'at' is out of range");
        at[1] = -1;
        WRITE(instance, "at", at);
        ASSERT_OK(gkrt_run(instance, NULL));
        ASSERT_TENSOR(instance, "y", ((int32_t[]){6, 7}));
    }
    gkrt_instance_destroy(instance);
}
END_TEST

/* A caller's memory need only be aligned for its elements, though wide accesses want more. */
START_TEST(any_offset_serves)
{
    const char *graph =
        "scalar i32 at in 0..4; state f32 x[300004]; output f32 most[]; output i64 n[];"
        "x = f32(arange(300004));"
        "repeat i in at..at + 1 { x[i : i + 300000] *= 2; }"
        "most = amax(x[at : at + 300000]); n = sum(i64(x));";
    put_text("g.gk", graph);
    ASSERT_CONTAINS(GKC("run", "g.gk", backend(), "--set=at=3").out,
                    "most: f32[] = 600004\nn: i64[] = 90001800006\n");
}
END_TEST

START_TEST(indices_go_past_32_bits)
{
    ASSERT_CONTAINS(run_graph("param N = (1 << 32) + 1000; output i64 at[]; output u64 total[];"
                              "output u8 last[2]; temp u8 x[N];"
                              "x = u8(arange(N) >> 31); x[-5] = 9;"
                              "at = argmax(x); total = sum(x); last = x[arange(N - 5, N - 3)];")
                        .out,
                    "at: i64[] = 4294968291\ntotal: u64[] = 2147485655\nlast: u8[2] = 9 2\n");
}
END_TEST

START_TEST(the_example_solves_its_equation)
{
    enum { N = 96 };
    const char *example = source_path("examples/poisson/poisson.gk");
    ASSERT_SUCCEEDS(GKC("run", example, backend(), "-DN=96", "--out=temperature=t.bin"));
    const double(*t)[N] = (const void *)get_bytes("t.bin", NULL);
    double residual = 0, source = 0;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            double y = (i + 1.0) / (N + 1) - 0.3, x = (j + 1.0) / (N + 1) - 0.6;
            double heat = 100 * exp(-50 * (y * y + x * x)) / (N + 1) / (N + 1);
            double around = (i ? t[i - 1][j] : 0) + (i + 1 < N ? t[i + 1][j] : 0) +
                            (j ? t[i][j - 1] : 0) + (j + 1 < N ? t[i][j + 1] : 0);
            residual = hypot(residual, 4 * t[i][j] - around - heat);
            source = hypot(source, heat);
        }
    ck_assert_double_lt(residual, 1.01e-8 * source);
    ASSERT_CONTAINS(GKC("run", example, backend(), "-DN=96", "--set=most=5").err,
                    "it did not converge");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("expressions");
    bool has_numpy =
        python_agrees("u.find_spec('numpy') and __import__('numpy').__version__ >= '2'");
    if (!has_numpy)
        skip_visibly(SKIP_TOOL, "random expressions", "there is no python3 with NumPy 2");
    if (!has_cuda_kernels)
        skip_visibly(SKIP_TOOLKIT, "building expressions for CUDA",
                     "this build has no CUDA toolkit");
    for (enum platform place = HOST; place <= GPU; place += GPU) {
        if (!is_available(place, "expressions"))
            continue;
        TCase *tests = add_platform_case(suite, place);
        if (has_numpy) {
            tcase_add_test(tests, random_programs_agree_with_numpy);
            tcase_add_test(tests, reshaped_views_agree_with_numpy);
            tcase_add_test(tests, loops_agree_with_python);
            tcase_add_test(tests, varying_lengths_agree_with_numpy);
            tcase_add_test(tests, recurrences_agree_with_numpy);
            tcase_add_test(tests, varying_shapes_agree_with_numpy);
            tcase_add_test(tests, routines_agree_with_numpy);
            tcase_add_test(tests, functions_and_casts_hold_over_their_whole_range);
        }
        if (has_numpy && place == HOST && has_cuda_kernels) {
            tcase_add_test(tests, random_programs_compile_for_cuda);
            tcase_add_test(tests, reshaped_views_are_placed_for_cuda);
            tcase_add_test(tests, loops_are_placed_for_cuda);
            tcase_add_test(tests, varying_lengths_compile_for_cuda);
            tcase_add_test(tests, recurrences_compile_for_cuda);
            tcase_add_test(tests, varying_shapes_compile_for_cuda);
            tcase_add_test(tests, all_functions_compile_for_cuda);
        }
        tcase_add_test(tests, long_sums_are_accurate);
        tcase_add_test(tests, large_reshaped_views_are_sliced);
        tcase_add_test(tests, sums_have_the_same_bits_however_they_run);
        tcase_add_test(tests, a_bad_gather_is_reported_and_the_next_run_is_sound);
        tcase_add_test(tests, any_offset_serves);
        tcase_add_test(tests, the_example_solves_its_equation);
        if (place == GPU)
            tcase_add_test(tests, indices_go_past_32_bits);
    }
    return suite;
}
