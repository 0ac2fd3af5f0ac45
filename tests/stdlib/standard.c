/* The standard library and the examples that use it. The scripts beside this compare with NumPy. */
#include <unistd.h>

#include "tests/compiler/reports.h"
#include "tests/runtime/support/platforms.h"

static const char *backend(void)
{
    return platform == HOST ? "host" : "cuda";
}

#define SCRIPT(path, ...) RUN("python3", "-B", source_path(path), __VA_ARGS__)
#define EXAMPLE(path, ...) \
    SCRIPT(path, "--build", build_path("."), "--backend", backend(), __VA_ARGS__)

static const char *const libraries[] = {"blas", "lapack", "fft", "sparse", "nn"};

START_TEST(a_library_agrees_with_numpy)
{
    ASSERT_SUCCEEDS(SCRIPT("tests/stdlib/libraries.py", gkc_path(), backend(), libraries[_i]));
}
END_TEST

START_TEST(cholesky_is_as_accurate_as_lapack)
{
    ASSERT_SUCCEEDS(EXAMPLE("examples/cholesky/check.py", "--size=300", "--tile=34"));
}
END_TEST

START_TEST(conjugate_gradient_agrees_with_scipy)
{
    const char *script = "examples/sparse_cg/solve.py";
    ASSERT_SUCCEEDS(EXAMPLE(script, "a.mtx", "--sample=30"));
    ASSERT_SUCCEEDS(EXAMPLE(script, "a.mtx", "--cusparse"));
    put_text("b.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 1\n2 1 -1\n");
    ASSERT_CONTAINS(EXAMPLE(script, "b.mtx").err, "it did not converge");
}
END_TEST

START_TEST(radar_agrees_with_numpy)
{
    struct outcome outcome = EXAMPLE("examples/radar/check.py", "--pulses=32", "--samples=512");
    ASSERT_SUCCEEDS(outcome);
    ck_assert_str_eq(outcome.out, "frame 0 agrees with NumPy; targets seen: still, moving\n"
                                  "frame 1 agrees with NumPy; targets seen: moving\n");
}
END_TEST

START_TEST(gpt2_agrees_with_numpy)
{
    ASSERT_SUCCEEDS(SCRIPT("tests/stdlib/small_gpt2.py", build_path("."), backend()));
}
END_TEST

START_TEST(training_agrees_with_pytorch_in_half_the_memory)
{
    ASSERT_SUCCEEDS(EXAMPLE("examples/training/check.py", NULL));
}
END_TEST

/* Of each library, so that its CUDA code is at least built and its signatures checked. */
START_TEST(every_library_builds_for_cuda)
{
    put_text("g.gk", "import \"std/blas.gk\"; import \"std/lapack.gk\"; import \"std/fft.gk\";"
                     "import \"std/sparse.gk\"; import \"std/nn.gk\";"
                     "input i32 at[9]; inout f32 a[8, 8]; output c64 z[8, 8];"
                     "a = cholesky(attention(a @ a, a, a, 2));"
                     "a[0] = dense(spmv(at, at[:8], a[1], spmv_even(at, at[:8], a[2], a[3])), a);"
                     "z = fft(a);");
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=cuda", "--arch=sm_90"));
}
END_TEST

START_TEST(a_plan_needs_only_what_it_calls)
{
    put_text("g.gk", "import \"std/blas.gk\"; import \"std/fft.gk\"; param CALLS = false;"
                     "inout f32 a[2, 2]; a = CALLS ? a @ a : a * a;");
    setenv("PKG_CONFIG", "false", 1);
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=host"));
    ASSERT_CONTAINS(GKC("g.gk", "--target=host", "-DCALLS=true").err,
                    "pkg-config finds no 'openblas'");
    if (!has_cuda_kernels)
        return;
    ASSERT_SUCCEEDS(GKC("g.gk", "-DCALLS=true", "--arch=sm_90"));
    ck_assert_str_eq(text_at(report_of(GKC("inspect", "g.gkp", "--json")), "target"), "cuda");
}
END_TEST

START_TEST(the_plan_is_the_same_wherever_the_library_is)
{
    put_text("g.gk", "import \"std/blas.gk\"; inout f32 a[2, 2]; a = a @ a;");
    ASSERT_SUCCEEDS(RUN("mkdir", "-p", "moved/bin", "moved/share/gkc"));
    ASSERT_SUCCEEDS(RUN("cp", gkc_path(), "moved/bin"));
    ASSERT_SUCCEEDS(
        RUN("cp", "-R", "--no-preserve=mode", source_path("stdlib/std"), "moved/share/gkc"));
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=host", "-o", "first.gkp"));
    ASSERT_SUCCEEDS(RUN("moved/bin/gkc", "g.gk", "--target=host", "-o", "second.gkp"));
    ASSERT_SUCCEEDS(RUN("cmp", "first.gkp", "second.gkp"));
}
END_TEST

START_TEST(bad_matrices_fail_the_run)
{
    ASSERT_SUCCEEDS(SCRIPT("tests/stdlib/refusals.py", gkc_path(), backend()));
    put_text("g.gk", "import \"std/lapack.gk\"; import \"std/sparse.gk\";"
                     "const f64 a[2, 2] = [1, 2, 2, 1]; const i32 at[3] = [0, 1, 2];"
                     "output f64 l[2, 2]; output f64 y[2];"
                     "entry factorise { l = cholesky(a); }"
                     "entry spoil { l = cholesky(sqrt(-a)); }"
                     "entry multiply { y = spmv(at, at[1:], a[0], a[1]); }");
    ASSERT_SUCCEEDS(
        GKC("g.gk", platform == HOST ? "--target=host" : "--target=cuda", "--arch=sm_90"));
    ASSERT_CONTAINS(GKC("run", "g.gkp", "--entry=factorise").err, "not positive definite");
    ASSERT_CONTAINS(GKC("run", "g.gkp", "--entry=spoil").err, "not positive definite");
    ASSERT_CONTAINS(GKC("run", "g.gkp", "--entry=multiply").err, "a column is out of range");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("standard library");
    if (!python_agrees("all(map(u.find_spec, ['numpy', 'scipy', 'safetensors']))")) {
        skip_visibly("the standard library",
                     "there is no python3 with NumPy, SciPy and safetensors");
        return suite;
    }
    bool has_packages = has_package("openblas") && has_package("fftw3f");
    if (!has_packages)
        skip_visibly("the standard library (host)", "OpenBLAS or FFTW is missing");
    bool has_runtime = access(build_path(".libs/libgkrt.so"), F_OK) == 0;
    if (!has_runtime)
        skip_visibly("the standard library's examples", "no shared library was built");
    bool has_torch = python_agrees("u.find_spec('torch')");
    if (!has_torch)
        skip_visibly("the training example", "python3 has no PyTorch");
    for (enum platform place = has_packages ? HOST : GPU; place <= GPU; place += GPU) {
        if (!is_available(place, "the standard library"))
            continue;
        TCase *tests = add_platform_case(suite, place);
        tcase_add_loop_test(tests, a_library_agrees_with_numpy, 0, COUNT_OF(libraries));
        if (has_runtime) {
            tcase_add_test(tests, cholesky_is_as_accurate_as_lapack);
            tcase_add_test(tests, conjugate_gradient_agrees_with_scipy);
            tcase_add_test(tests, radar_agrees_with_numpy);
            tcase_add_test(tests, gpt2_agrees_with_numpy);
        }
        if (has_runtime && has_torch)
            tcase_add_test(tests, training_agrees_with_pytorch_in_half_the_memory);
        tcase_add_test(tests, bad_matrices_fail_the_run);
        if (place == GPU)
            continue;
        if (has_cuda_kernels && has_runtime)
            tcase_add_test(tests, every_library_builds_for_cuda);
        tcase_add_test(tests, a_plan_needs_only_what_it_calls);
        tcase_add_test(tests, the_plan_is_the_same_wherever_the_library_is);
    }
    return suite;
}
