/* What only a real GPU shows: that each kind of image loads and runs, that grids of three
 * dimensions reach their kernel, and that --check and faults name the op there too. */
#include "tests/runtime/support/platforms.h"

static const char kernels[] =
    "namespace grid {\n"
    "template <class T> __global__ void __launch_bounds__(64) number(T *y, T add, int extra) {\n"
    "    int x = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + "
    "threadIdx.y;\n"
    "    int p = blockIdx.z * blockDim.z + threadIdx.z, i = (p * 6 + r) * 8 + x;\n"
    "    y[i + (i == 191 ? extra : 0)] = 100 * p + 10 * r + x + add;\n"
    "}\n"
    "template __global__ void number<int>(int *, int, int);\n"
    "}\n"
    "__global__ void crash(int *y) { *(volatile int *)8 = *y = 1; }\n";

static const char graph[] = "param FILE = \"k.cu\"; param EXTRA = 0; param CRASH = 0;\n"
                            "library k { cuda FILE; }\n"
                            "kernel k.number(out i32 y[4, 6, 8], i32 add, i32 extra) {\n"
                            "    grid 2, 3, 2; block 4, 2, 2; symbol \"grid::number<int>\";\n"
                            "}\n"
                            "kernel k.crash(out i32 y[]) { threads 1; }\n"
                            "output i32 corner[2, 2, 2];\n"
                            "all = number(5000, EXTRA);\n"
                            "corner = all[2:, 4:, 6:];\n"
                            "if CRASH { corner[0, 0, 0] = crash(); }\n";

static const char expected[] = "= 5246 5247 5256 5257 5346 5347 5356 5357\n";

static void put_files(void)
{
    put_text("k.cu", kernels);
    put_text("g.gk", graph);
}

#define RUN_ON_GPU(...) GKC("run", "g.gk", "--backend", "cuda", __VA_ARGS__)

START_TEST(each_kind_of_image_runs)
{
    static const char *const kinds[] = {"ptx", "cubin", "fatbin"};
    put_files();
    ASSERT_CONTAINS(RUN_ON_GPU("--check").out, expected);
    ASSERT_CONTAINS(RUN_ON_GPU("--arch", "compute_75").out, expected);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *file = format("k.%s", kinds[i]);
        ASSERT_SUCCEEDS(RUN("nvcc", format("-%s", kinds[i]), "-arch=native", "k.cu", "-o", file));
        ASSERT_CONTAINS(RUN_ON_GPU("-D", format("FILE=%s", file)).out, expected);
    }
}
END_TEST

START_TEST(faults_are_named)
{
    put_files();
    struct outcome outcome = RUN_ON_GPU("--arch", "compute_75", "-D", "EXTRA=2", "--check");
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_CONTAINS(outcome.err, "g.gk:8: error: 'number' writes outside what it declares of its "
                                 "argument 'y', 2 elements past its end");
    outcome = RUN_ON_GPU("--arch", "compute_75", "-D", "CRASH=1", "--check");
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_CONTAINS(outcome.err, "g.gk:10: error: 'crash' fails");
    outcome = RUN_ON_GPU("--arch", "compute_75", "-D", "CRASH=1");
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_CONTAINS(outcome.err, "CUDA error 700");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("code on a GPU");
    TCase *tests = add_case(suite, "gpu");
    if (!is_available(GPU, "images, grids and faults"))
        return suite;
    tcase_add_test(tests, each_kind_of_image_runs);
    tcase_add_test(tests, faults_are_named);
    return suite;
}
