/* The manual's cuBLAS and cuFFT functions: built wherever the toolkit has those, and run on a GPU.
 */
#include <complex.h>
#include <math.h>
#include <unistd.h>

#include "runtime/plan/plan.h"
#include "tests/runtime/support/application.h"

enum { PRODUCTS = 8, M = 64, N = 48, K = 4096, WORKSPACE = 32 << 20 };
/* The length is a prime, for which cuFFT needs workspace. */
enum { TRANSFORMS = 3, ROWS = 2, LENGTH = 10007 };

static const char *copy_of_example(const char *name)
{
    put_text(name, get_bytes(source_path(format("docs/examples/%s", name)), NULL));
    return name;
}

static gkrt_plan *compile_vendor(const char *graph, const char *definition)
{
    copy_of_example("vendor.cu");
    return COMPILE(format("import \"%s\"; %s", copy_of_example("vendor.gk"), graph), "--target",
                   "cuda", "--streams", "8", "--arch", "sm_90", definition);
}

/* No op waits for another, and each has its own stream and its own workspace. */
static void assert_concurrent(const gkrt_plan *plan, size_t count, uint64_t workspace)
{
    const struct gkp_buffer *spaces[PRODUCTS];
    ck_assert_uint_eq(plan->ops.count, count);
    for (size_t i = 0; i < count; i++) {
        const struct gkp_op *op = &plan->ops.at[i];
        spaces[i] = &plan->buffers.at[plan->accesses.at[op->accesses.first].buffer];
        ck_assert_uint_eq(spaces[i]->size, workspace);
        ck_assert_uint_eq(op->waits.count + op->stage, 0);
        for (size_t k = 0; k < i; k++) {
            ck_assert_uint_ne(op->stream, plan->ops.at[k].stream);
            ck_assert(spaces[i]->offset + workspace <= spaces[k]->offset ||
                      spaces[k]->offset + workspace <= spaces[i]->offset);
        }
    }
}

/* A long inner dimension makes cuBLAS split it, and add the parts up in the workspace. */
static gkrt_plan *compile_products(void)
{
    gkrt_plan *plan = compile_vendor(
        "input f32 a[8, 64, 4096]; input f32 b[8, 4096, 48]; output f32 c[8, 64, 48];"
        "scalar f32 alpha = 1; for i in 0..8 { c[i] = gemm(a[i], b[i], alpha); }",
        NULL);
    assert_concurrent(plan, PRODUCTS, WORKSPACE);
    return plan;
}

static gkrt_plan *compile_transforms(const char *definition)
{
    return compile_vendor("input c64 x[3, 2, 10007]; output c64 y[3, 2, 10007];"
                          "for i in 0..3 { y[i] = fft(x[i]); }",
                          definition);
}

START_TEST(the_example_builds_into_a_concurrent_plan)
{
    size_t size;
    gkrt_plan *plan = compile_products();
    ck_assert_uint_eq(plan->functions.count, 1);
    gkrt_plan_close(compile_products());
    ck_assert_mem_eq(get_bytes("g.gkp", &size), plan->bytes, MIN(size, plan->size));
    gkrt_plan_close(plan);
    plan = compile_transforms(NULL);
    assert_concurrent(plan, TRANSFORMS, 4 << 20);
    gkrt_plan_close(plan);
}
END_TEST

static float a[PRODUCTS][M][K], b[PRODUCTS][K][N], c[PRODUCTS][M][N], product[PRODUCTS][M][N];

/* Sums of small integers are exact in any order. */
static void make_up_products(void)
{
    uint64_t seed = 1;
    memset(product, 0, sizeof product);
    for (int p = 0; p < PRODUCTS; p++)
        for (int k = 0; k < K; k++) {
            for (int j = 0; j < N; j++)
                b[p][k][j] = (float)random_below(&seed, 9) - 4;
            for (int i = 0; i < M; i++) {
                a[p][i][k] = (float)random_below(&seed, 9) - 4;
                for (int j = 0; j < N; j++)
                    product[p][i][j] += a[p][i][k] * b[p][k][j];
            }
        }
}

static void check_products(gkrt_instance *instance, float alpha)
{
    size_t wrong = 0;
    WRITE(instance, "alpha", alpha);
    run(instance, NULL);
    READ(instance, "c", c);
    for (int p = 0; p < PRODUCTS; p++)
        for (int i = 0; i < M; i++)
            for (int j = 0; j < N; j++)
                wrong += c[p][i][j] != alpha * product[p][i][j];
    ck_assert_msg(wrong == 0, "with alpha %g, %zu elements are wrong", alpha, wrong);
}

START_TEST(eight_concurrent_products_are_right)
{
    gkrt_plan *plan = compile_products();
    make_up_products();
    app_enter_primary_context();
    void *elsewhere = app_allocate(sizeof c);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        WRITE(instance, "a", a);
        WRITE(instance, "b", b);
        for (int round = 0; round < 6; round++)
            check_products(instance, (float)(1 + (round >> 1) * replay));
        ASSERT_OK(gkrt_bind(instance, "c", elsewhere, sizeof c));
        check_products(instance, (float)(1 + 2 * replay));
        gkrt_instance_destroy(instance);
    }
    app_free(elsewhere);
    app_leave_primary_context();
    gkrt_plan_close(plan);
}
END_TEST

/* A graph's loop takes fewer kinds of node than the graph itself. */
START_TEST(a_product_runs_in_a_loop)
{
    gkrt_plan *plan =
        compile_vendor("input f32 a[8, 64, 4096]; input f32 b[8, 4096, 48]; inout f32 c[8, 64, 48];"
                       "scalar f32 alpha = 1; scalar i32 passes = 2;"
                       "repeat passes { for i in 0..8 { c[i] = gemm(a[i], b[i], alpha); } }",
                       NULL);
    make_up_products();
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_GRAPH);
    WRITE(instance, "a", a);
    WRITE(instance, "b", b);
    check_products(instance, 1);
    check_products(instance, 2);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static size_t tone(int transform, int row, gkrt_replay replay)
{
    return 1 + 100 * (size_t)transform + 10 * (size_t)row + replay;
}

/* The transform of a pure tone is one spike. */
START_TEST(concurrent_transforms_are_right)
{
    static float complex x[TRANSFORMS][ROWS][LENGTH], y[TRANSFORMS][ROWS][LENGTH];
    gkrt_plan *plan = compile_transforms(NULL);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        for (int t = 0; t < TRANSFORMS; t++)
            for (int row = 0; row < ROWS; row++)
                for (size_t i = 0; i < LENGTH; i++)
                    x[t][row][i] = cexp(2 * M_PI * I * (double)(i * tone(t, row, replay)) / LENGTH);
        WRITE(instance, "x", x);
        run(instance, NULL);
        READ(instance, "y", y);
        size_t wrong = 0;
        for (int t = 0; t < TRANSFORMS; t++)
            for (int row = 0; row < ROWS; row++)
                for (size_t i = 0; i < LENGTH; i++)
                    wrong += !(cabsf(y[t][row][i] - (i == tone(t, row, replay) ? LENGTH : 0)) < 1);
        ck_assert_uint_eq(wrong, 0);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(too_small_a_bound_fails_the_load)
{
    gkrt_plan *plan = compile_transforms("-DFFT_WORKSPACE=256");
    gkrt_instance *instance;
    ASSERT_FAILS(gkrt_instance_create(plan, NULL, &instance), GKRT_LOAD_FAILED, "but declares 256");
    gkrt_plan_close(plan);
}
END_TEST

static bool has_vendor_headers(void)
{
    const char *named = getenv("NVCC"), *nvcc = named ? named : GK_NVCC,
               *slash = strrchr(nvcc, '/');
    const char *folder = format("%.*s/../include", slash ? (int)(slash - nvcc) : 0, nvcc);
    return has_cuda_kernels && access(format("%s/cublas_v2.h", folder), R_OK) == 0 &&
           access(format("%s/cufft.h", folder), R_OK) == 0;
}

Suite *make_suite(void)
{
    Suite *suite = suite_create("vendor_libraries");
    if (!has_vendor_headers()) {
        skip_visibly(has_cuda_kernels ? SKIP_TOOL : SKIP_TOOLKIT, "vendor_libraries",
                     "there is no CUDA toolkit with cuBLAS and cuFFT");
        return suite;
    }
    tcase_add_test(add_case(suite, "building"), the_example_builds_into_a_concurrent_plan);
    if (is_available(GPU, "vendor_libraries")) {
        TCase *tests = add_platform_case(suite, GPU);
        tcase_add_test(tests, eight_concurrent_products_are_right);
        tcase_add_test(tests, a_product_runs_in_a_loop);
        tcase_add_test(tests, concurrent_transforms_are_right);
        tcase_add_test(tests, too_small_a_bound_fails_the_load);
    }
    return suite;
}
