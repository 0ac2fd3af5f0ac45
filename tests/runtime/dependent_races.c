/* On a real GPU, graphs in which a dependent launch that did not wait would certainly lose a race:
 * fast kernels read what a slow one writes last, and overwrite what it reads last. */
#include "compiler/schedule/dependent_launch.h"
#include "runtime/plan/plan.h"
#include "tests/runtime/support/platforms.h"

/* Unprepared, the loads of `fast` and `join` are .nc; those of `fast` lie between its stores. */
static const char kernels[] =
    "#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)\n"
    "__device__ unsigned salt;\n"
    "__device__ __noinline__ unsigned fetch(const unsigned *x) { return __ldg(x); }\n"
    "__global__ void season(unsigned value) { salt = value; }\n"
    "__global__ void slow(unsigned *y, const unsigned *x) {\n"
    "    for (long long start = clock64(); clock64() - start < 400000;) __nanosleep(100);\n"
    "    y[ITEM] = 3 * *(volatile const unsigned *)(x + ITEM) + salt;\n"
    "}\n"
    "__global__ void fast(unsigned *__restrict__ y, const unsigned *__restrict__ x) {\n"
    "    for (int k = 0; k < 4096; k += 1024)\n"
    "        y[ITEM + k] = x[4095 - ITEM - k] + 1;\n"
    "}\n"
    "__global__ void join(unsigned *__restrict__ y, const unsigned *__restrict__ a,\n"
    "                     const unsigned *b) { y[ITEM] = 5 * a[ITEM] + fetch(b + ITEM); }\n";

/* On one stream, `join` follows `slow` only by way of other kernels. */
static const char graph[] =
    "param FILE = \"k.cu\"; library k { cuda FILE; }\n"
    "kernel k.season(u32 value) { grid 1; block 1; effect; }\n"
    "kernel k.slow(out u32 y[4096], in u32 x[4096]) { grid 32; block 128; cost 200us; }\n"
    "kernel k.fast(out u32 y[4096], in u32 x[4096]) { grid 8; block 128; cost 50us; }\n"
    "kernel k.join(out u32 y[4096], in u32 a[4096], in u32 b[4096]) { grid 32; block 128; }\n"
    "input u32 x[4096]; output u32 y[4096];\n"
    "entry start { season(9); }\n"
    "entry step {\n"
    "    a = slow(fast(x)); b = join(fast(fast(a)), a);\n"
    "    c = slow(b); d = join(fast(fast(x)), c);\n"
    "    y = fast(join(slow(d), fast(d)));\n"
    "}\n";

enum { ITEMS = 4096, SALT = 9, RUNS = 10 };

static void compute(const uint32_t *x, uint32_t *y)
{
    static uint32_t d[ITEMS];
    for (int i = 0; i < ITEMS; i++) {
        uint32_t a = 3 * (x[ITEMS - 1 - i] + 1) + SALT, b = 5 * (a + 2) + a;
        d[i] = 5 * (x[i] + 2) + 3 * b + SALT;
    }
    for (int i = 0; i < ITEMS; i++)
        y[ITEMS - 1 - i] = 5 * (3 * d[i] + SALT) + d[ITEMS - 1 - i] + 1 + 1;
}

static int count_wrong_runs(gkrt_plan *plan, gkrt_replay replay)
{
    static uint32_t x[ITEMS], y[ITEMS], expected[ITEMS];
    gkrt_instance *instance = instantiate(plan, replay);
    ck_assert_uint_gt(programmatic_edges(instance), 0);
    run(instance, "start");
    int wrong = 0;
    for (int pass = 0; pass < RUNS; pass++) {
        fill_randomly(x, sizeof x, pass);
        compute(x, expected);
        WRITE(instance, "x", x);
        run(instance, "step");
        READ(instance, "y", y);
        wrong += memcmp(y, expected, sizeof y) != 0;
    }
    gkrt_instance_destroy(instance);
    return wrong;
}

static gkrt_plan *compile_race(const char *file, const char *architecture, const char *release,
                               bool is_serial)
{
    gkrt_plan *plan;
    put_text("k.cu", kernels);
    put_text("g.gk", graph);
    ASSERT_SUCCEEDS(GKC("g.gk", "-D", format("FILE=%s", file), "--arch", architecture,
                        "--dependent-launch", release, "--streams", is_serial ? "1" : "4",
                        "--objective", is_serial ? "memory" : "latency"));
    ASSERT_OK(gkrt_plan_open("g.gkp", &plan));
    return plan;
}

/* The source is compiled once; the other plans start from its PTX, for an older target. */
START_TEST(fast_kernels_wait_for_slow_ones)
{
    put_text("k.cu", kernels);
    ASSERT_SUCCEEDS(RUN("nvcc", "-ptx", "-arch=compute_80", "k.cu", "-o", "k.ptx"));
    EACH_RELEASE(release)
        for (int is_serial = 0; is_serial < 2; is_serial++) {
            const char *file = release == GKP_RELEASE_EARLY && is_serial ? "k.cu" : "k.ptx";
            gkrt_plan *plan =
                compile_race(file, "sm_90,sm_100,sm_120", release_name(release), is_serial);
            for (gkrt_replay replay = GKRT_REPLAY_GRAPH; replay <= GKRT_REPLAY_STREAMS; replay++)
                ck_assert_msg(count_wrong_runs(plan, replay) == 0, "%s, serial %d, replay mode %d",
                              release_name(release), is_serial, (int)replay);
            gkrt_plan_close(plan);
        }
}
END_TEST

/* A test of the test, which also shows that launches really overlap. */
START_TEST(without_their_waits_they_do_not)
{
    static const char wait[] = "griddepcontrol.wait;";
    gkrt_plan *plan = compile_race("k.cu", "compute_90", "early", true);
    for (char *at = (char *)plan->data.at + plan->images.at->data; (at = strstr(at, wait));)
        memcpy(at, "pmevent 0          ;", sizeof wait - 1); /* it may have a guard */
    ck_assert_int_gt(count_wrong_runs(plan, GKRT_REPLAY_GRAPH), 0);
    ck_assert_int_gt(count_wrong_runs(plan, GKRT_REPLAY_STREAMS), 0);
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("races of dependent launches");
    if (!is_available(GPU, "races of dependent launches"))
        return suite;
    TCase *tests = add_platform_case(suite, GPU);
    tcase_add_test(tests, fast_kernels_wait_for_slow_ones);
    tcase_add_test(tests, without_their_waits_they_do_not);
    return suite;
}
