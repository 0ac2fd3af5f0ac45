/* The standard library and the examples that use it. The scripts beside this compare with NumPy. */
#include <dlfcn.h>
#include <pthread.h>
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

static const char *const libraries[] = {"blas", "lapack", "linalg", "fft", "sparse", "nn"};

START_TEST(a_library_agrees_with_numpy)
{
    ASSERT_SUCCEEDS(SCRIPT("tests/stdlib/libraries.py", gkc_path(), backend(), libraries[_i]));
}
END_TEST

START_TEST(products_need_no_import)
{
    ASSERT_SUCCEEDS(SCRIPT("tests/stdlib/products.py", gkc_path(), backend()));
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

START_TEST(the_multi_block_solver_agrees_with_numpy)
{
    ASSERT_SUCCEEDS(EXAMPLE("examples/blocks/check.py", "--rows=5", "--columns=7"));
}
END_TEST

START_TEST(adam_agrees_with_numpy)
{
    ASSERT_SUCCEEDS(EXAMPLE("examples/adam/check.py", "--layers=25"));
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
                     "z = fft(solve(a, irfft(rfft(a))));");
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

START_TEST(the_prelude_and_the_graph_keep_their_own_names)
{
    put_text("g.gk", "param LAPACK_WORKSPACE = \"mine\"; library lapack { host \"none.c\"; }"
                     "def where(out y, in x) { y = x; } def solve(out y, in x) { y = -x; }"
                     "const f64 a[2, 2] = [4, 2, 2, 2]; output f64 y[2, 2]; output c128 z[2];"
                     "repeat 2 { y = solve(cholesky(a)) + inv(a); z = fft(a[0], axis=0); }"
                     "import \"std/fft.gk\"; z += fourier.dft(c128(a[1]));");
    struct outcome outcome = GKC("run", "g.gk", "--backend=host", "-DLAPACK_WORKSPACE=yours");
    ASSERT_SUCCEEDS(outcome);
    ck_assert_str_eq(outcome.out, "y: f64[2, 2] = -1.5 -0.5 -1.5 0\nz: c128[2] = 10+0j 2+0j\n");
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

/* The transform of an impulse is all ones. */
static void *transform_impulses(void *plan)
{
    for (int i = 0; i < 20; i++) {
        gkrt_instance *instance;
        double x[1260][2] = {{1}};
        bool is_right = gkrt_instance_create(plan, NULL, &instance) == GKRT_OK &&
                        gkrt_write(instance, "x", x, sizeof x) == GKRT_OK &&
                        gkrt_run(instance, NULL) == GKRT_OK &&
                        gkrt_read(instance, "x", x, sizeof x) == GKRT_OK;
        gkrt_instance_destroy(instance);
        for (size_t k = 0; k < COUNT_OF(x); k++)
            if (!is_right || x[k][0] != 1 || x[k][1] != 0)
                return NULL;
    }
    return plan;
}

START_TEST(the_applications_fftw_is_left_alone)
{
    char *(*export_wisdom)(void);
    void (*clean_up)(void);
    void *fftw = dlopen("libfftw3.so.3", RTLD_NOW | RTLD_GLOBAL);
    ck_assert_ptr_nonnull(fftw);
    *(void **)&export_wisdom = dlsym(fftw, "fftw_export_wisdom_to_string");
    *(void **)&clean_up = dlsym(fftw, "fftw_cleanup");
    gkrt_plan *plan = compile("import \"std/fft.gk\"; inout c128 x[1260]; x = fft(x);");
    char *before = export_wisdom();
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    char *after = export_wisdom();
    ck_assert_str_eq(after, before);
    free(before);
    free(after);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, transform_impulses, plan), 0);
    clean_up();
    gkrt_instance_destroy(instance);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *result;
        ck_assert_int_eq(pthread_join(threads[i], &result), 0);
        ck_assert_ptr_nonnull(result);
    }
    gkrt_plan_close(plan);
}
END_TEST

/* Debian's other OpenBLAS has the same name in a folder of its own. */
START_TEST(openblas_may_have_integers_of_64_bits)
{
    char *folder = (char *)RUN("pkg-config", "--variable=libdir", "openblas64").out;
    setenv("PKG_CONFIG_PATH", format("%s/pkgconfig", strtok(folder, "\n")), 1);
    ASSERT_SUCCEEDS(SCRIPT("tests/stdlib/libraries.py", gkc_path(), "host", libraries[_i]));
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
        skip_visibly(SKIP_TOOL, "the standard library",
                     "there is no python3 with NumPy, SciPy and safetensors");
        return suite;
    }
    bool has_packages = has_package("openblas") && has_package("fftw3f");
    if (!has_packages)
        skip_visibly(SKIP_TOOL, "the standard library (host)", "OpenBLAS or FFTW is missing");
    bool has_runtime = access(build_path(".libs/libgkrt.so"), F_OK) == 0;
    if (!has_runtime)
        skip_visibly(SKIP_BUILD, "the standard library's examples", "no shared library was built");
    if (!has_cuda_kernels)
        skip_visibly(SKIP_TOOLKIT, "building the standard library for CUDA",
                     "this build has no CUDA toolkit");
    bool has_torch = python_agrees("u.find_spec('torch')");
    if (!has_torch)
        skip_visibly(SKIP_TOOL, "the training example", "python3 has no PyTorch");
    for (enum platform place = has_packages ? HOST : GPU; place <= GPU; place += GPU) {
        if (!is_available(place, "the standard library"))
            continue;
        TCase *tests = add_platform_case(suite, place);
        tcase_add_loop_test(tests, a_library_agrees_with_numpy, 0, COUNT_OF(libraries));
        tcase_add_test(tests, products_need_no_import);
        if (has_runtime) {
            tcase_add_test(tests, cholesky_is_as_accurate_as_lapack);
            tcase_add_test(tests, conjugate_gradient_agrees_with_scipy);
            tcase_add_test(tests, the_multi_block_solver_agrees_with_numpy);
            tcase_add_test(tests, adam_agrees_with_numpy);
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
        tcase_add_test(tests, the_applications_fftw_is_left_alone);
        if (has_package("openblas64"))
            tcase_add_loop_test(tests, openblas_may_have_integers_of_64_bits, 0, 3);
        else
            skip_visibly(SKIP_TOOL, "OpenBLAS with 64-bit integers",
                         "pkg-config finds no openblas64");
        tcase_add_test(tests, the_prelude_and_the_graph_keep_their_own_names);
        tcase_add_test(tests, a_plan_needs_only_what_it_calls);
        tcase_add_test(tests, the_plan_is_the_same_wherever_the_library_is);
    }
    return suite;
}
