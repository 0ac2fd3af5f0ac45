/* Which of a plan's images is chosen, on GPUs that the stand-in poses as; and what only a real GPU
 * shows: that each kind of image loads and runs, that grids of three dimensions reach their kernel,
 * and that --check and faults name the op there too. */
#include "runtime/plan/plan.h"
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

/* The stand-in knows this kernel by name. */
static void put_ptx(const char *path, const char *version, const char *target)
{
    put_text(path, format(".version %s\n.target %s\n.address_size 64\n.global .u32 tickets[1];\n"
                          ".visible .entry ticket(.param .u64 n, .param .u32 weight) { ret; }\n",
                          version, target));
}

static gkrt_plan *compile_files(const char *files, const char *architectures)
{
    put_text("k.c", "void ticket(unsigned *n, int weight) { *n = 0; }\n");
    return COMPILE(format("library k { host \"k.c\"; cuda %s; }"
                          "kernel k.ticket(out u32 n[], i32 weight) { threads 1; }"
                          "output u32 n[]; n = k.ticket(1);",
                          files),
                   "--target", "cuda,host", "--arch", architectures, "--dependent-launch=off");
}

static gkrt_backend backend_on(gkrt_plan *plan, int architecture)
{
    gkrt_instance *instance;
    gkrt_instance_info info = {.size = sizeof info};
    standin->architecture = architecture;
    ASSERT_OK(gkrt_instance_create(plan, NULL, &instance));
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    gkrt_instance_destroy(instance);
    return info.backend;
}

START_TEST(ptx_serves_where_a_cubin_does_not)
{
    put_ptx("k.ptx", "7.0", "sm_80");
    gkrt_plan *plan = compile_files("\"k.ptx\"", "sm_80");
    ck_assert_int_eq(backend_on(plan, 87), GKRT_BACKEND_CUDA);
    gkrt_plan_close(plan);
    /* Only the driver can tell that it has no use for a fatbin. */
    plan = compile_files(
        format("\"%s\", \"k.ptx\"", build_path("tests/runtime/kernels/kernels.fatbin")),
        "compute_80");
    ck_assert_int_eq(backend_on(plan, 80), GKRT_BACKEND_CUDA);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(code_for_a_family_runs_on_its_later_members)
{
    if (!strstr(RUN(GK_NVCC, "--list-gpu-arch").out, "compute_103")) {
        skip_visibly(SKIP_TOOL, "family targets", "this nvcc has none");
        return;
    }
    put_ptx("k.ptx", "8.8", _i ? "sm_100f" : "sm_100a");
    gkrt_plan *plan = compile_files("\"k.ptx\"", "compute_100");
    /* The second time, the cubin is out of the way. */
    for (int with_cubin = 1; with_cubin >= 0; with_cubin--) {
        ck_assert_int_eq(backend_on(plan, 100), GKRT_BACKEND_CUDA);
        ck_assert_int_eq(backend_on(plan, 103), _i ? GKRT_BACKEND_CUDA : GKRT_BACKEND_HOST);
        ck_assert_int_eq(backend_on(plan, 120), GKRT_BACKEND_HOST);
        for (size_t i = 0; i < plan->images.count; i++)
            if (plan->images.at[i].kind == GKP_CUBIN)
                ((struct gkp_image *)plan->images.at)[i].architecture = 999;
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(code_that_is_too_new_is_refused_and_not_left_for_the_host)
{
    gkrt_instance *instance;
    put_ptx("new.ptx", "9.0", "sm_90");
    put_ptx("old.ptx", "7.0", "sm_80");
    standin->driver_version = 12040;
    gkrt_plan *plan = compile_files("\"new.ptx\"", "compute_90");
    ASSERT_FAILS(gkrt_instance_create(plan, NULL, &instance), GKRT_UNSUPPORTED,
                 "too new for the driver of " STANDIN_DEVICE_NAME ", which supports CUDA 12.4");
    gkrt_plan_close(plan);
    plan = compile_files("\"new.ptx\", \"old.ptx\"", "compute_90");
    ck_assert_int_eq(backend_on(plan, 90), GKRT_BACKEND_CUDA);
    gkrt_plan_close(plan);

    put_text("f.c", "#include <gkrt_call.h>\nint f(gkrt_call *call, int *y) { return 0; }\n");
    plan = COMPILE("library k { host \"f.c\"; cuda \"f.c\"; cuda_link \"-lcudart_static\"; }"
                   "function k.f(out i32 y[]); output i32 y[]; y = f();",
                   "--target", "cuda,host");
    standin->driver_version = 11080;
    ASSERT_FAILS(gkrt_instance_create(plan, NULL, &instance), GKRT_UNSUPPORTED, "'k' is too new");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_driver_that_is_too_old_to_start_is_not_passed_over)
{
    put_text("old.c", "int cuDriverGetVersion(int *version) { *version = 11080; return 0; }\n");
    ASSERT_SUCCEEDS(RUN("cc", "-shared", "-fPIC", "old.c", "-o", "libcuda.so.1"));
    put_text("g.gk", "output i32 y[]; y = 7;");
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=cuda,host", "--arch=sm_90"));
    prefer_libraries_in(".");
    ASSERT_CONTAINS(GKC("run", "g.gkp").err, "too old: gkrt needs CUDA 12.0 (driver 525); update");
    ck_assert_str_eq(GKC("run", "g.gkp", "--backend=host").out, "y: i32[] = 7\n");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("code on a GPU");
    if (is_available(STANDIN, "the choice of code")) {
        TCase *choices = add_platform_case(suite, STANDIN);
        tcase_add_test(choices, ptx_serves_where_a_cubin_does_not);
        tcase_add_loop_test(choices, code_for_a_family_runs_on_its_later_members, 0, 2);
        tcase_add_test(choices, code_that_is_too_new_is_refused_and_not_left_for_the_host);
        tcase_add_test(choices, a_driver_that_is_too_old_to_start_is_not_passed_over);
    }
    TCase *tests = add_case(suite, "gpu");
    if (!is_available(GPU, "images, grids and faults"))
        return suite;
    tcase_add_test(tests, each_kind_of_image_runs);
    tcase_add_test(tests, faults_are_named);
    return suite;
}
