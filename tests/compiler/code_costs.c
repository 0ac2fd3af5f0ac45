/* Costs that come from kernels' code, and from the L2 cache. */
#include <math.h>

#include "compiler/ptx/sample.h"
#include "tests/compiler/outcomes.h"
#include "tests/compiler/reports.h"

enum { BLOCKS = 10, BLOCK = 96, THREADS = BLOCKS * BLOCK };

static struct pool pool;

static struct sample sample_of(const struct ptx_module *m, const char *name, uint32_t n,
                               uint64_t *steps)
{
    struct sample_argument arguments[] = {{0, 0, 8, .bits = region_address(1)},
                                          {1, 0, 4, .bits = n}};
    struct sampled_launch launch = {{BLOCKS, 1, 1}, {BLOCK, 1, 1}, arguments, COUNT_OF(arguments)};
    struct sample sample;
    ck_assert(sample_launch(new_sampler(&pool, m), find_ptx_function(m, ptx_span(name)), &launch,
                            steps, &sample));
    return sample;
}

START_TEST(sampled_work_has_its_closed_form)
{
    /* For each thread: its multiply-adds, and the bytes that it writes. */
    static const struct {
        const char *name;
        uint32_t n;
        double steps, bytes;
    } cases[] = {
        {"steps", 0, 0, 4},
        {"steps", 13, 13, 4},
        {"steps", 1000000003, 1000000003, 4},
        {"triangle", 5000, 5000 * 4999 / 2.0, 4},
        {"by_lane", 4000, 4000 * 15.5, 4},
        {"halving", 1 << 20, 21, 4},
        {"arithmetic", 900, 900 * 900 % 1009 + 22 - (-128 + 225), 4},
        {"calling", 70000, 70000, 4},
        {"sweep", 5000 * THREADS, 5000, 5000 * 4},
        {"strided", 2, 1, 8},
        {"strided", 100, 1, 32},
        {"polling", 0, 3, 4},
        /* A debug build hides this bound behind a branch. */
        {"searching", 200, 200, 4},
        {"searching", INT32_MAX, 256, 4},
    };
    ASSERT_SUCCEEDS(RUN(GK_NVCC, "-arch=sm_90", "-ptx", _i ? "-G" : "-O2",
                        source_path("tests/compiler/code_costs.cu"), "-o", "k.ptx"));
    const struct ptx_module *m = parse_ptx(&pool, get_bytes("k.ptx", NULL));
    for (size_t i = 0; i < COUNT_OF(cases) - 2 * (size_t)_i; i++) {
        uint64_t steps = 0;
        struct demands block = sample_of(m, cases[i].name, cases[i].n, &steps).block;
        double found = block.of[PLAIN_FLOPS] / 2 / BLOCK, bytes = block.written[1] / BLOCK;
        ck_assert_msg(fabs(found - cases[i].steps) <= cases[i].steps / 200 &&
                          fabs(bytes - cases[i].bytes) < 0.01 && steps < 100000,
                      "%s: %g steps and %g bytes, in %lu", cases[i].name, found, bytes,
                      (unsigned long)steps);
    }
}
END_TEST

static const char *kernel_with(const char *body)
{
    return format(".version 8.0\n.target sm_90\n.address_size 64\n"
                  ".visible .entry k(.param .u64 y, .param .u32 n) {\n"
                  ".reg .b64 %%y; .reg .b32 %%n, %%i, %%t; .reg .f32 %%x; .reg .pred %%p;\n"
                  ".shared .align 4 .b8 tile[4096];\n"
                  "ld.param.u64 %%y, [y]; ld.param.u32 %%n, [n]; mov.u32 %%t, %%tid.x;\n"
                  "mov.u32 %%i, %%ctaid.x; mad.lo.u32 %%i, %%i, %d, %%t;\n"
                  "mad.wide.u32 %%y, %%i, 4, %%y;\n%s\nret; }\n",
                  BLOCK, body);
}

static struct sample sample_of_body(const char *body, uint32_t n)
{
    return sample_of(parse_ptx(&pool, kernel_with(body)), "k", n, &(uint64_t){0});
}

START_TEST(shared_memory_has_bank_conflicts)
{
    static const char body[] = "mul.lo.u32 %t, %t, %n; mov.u32 %i, tile; mad.lo.u32 %t, %t, 4, %i;"
                               "ld.shared.f32 %x, [%t];";
    static const uint32_t ways_by_stride[] = {1, 1, 2, 1, 4, 1, 2, 1, 8};
    for (uint32_t stride = 0; stride < COUNT_OF(ways_by_stride); stride++)
        ck_assert_double_eq_tol(sample_of_body(body, stride).block.of[L1_CYCLES],
                                ways_by_stride[stride] * BLOCK / 32.0, 1e-9);
}
END_TEST

START_TEST(only_dependent_loads_take_turns)
{
    ck_assert_double_eq(sample_of_body("ld.global.u32 %i, [%y]; ld.global.u32 %t, [%y + 4096];"
                                       "add.u32 %i, %i, %t; st.global.u32 [%y], %i;",
                                       0)
                            .longest.trips,
                        1);
    ck_assert_double_eq(sample_of_body("ld.global.u32 %i, [%y]; mad.wide.u32 %y, %i, 4096, %y;"
                                       "ld.global.u32 %t, [%y + 4096]; st.global.u32 [%y], %t;",
                                       0)
                            .longest.trips,
                        2);
}
END_TEST

START_TEST(one_slow_thread_is_found_in_a_single_block)
{
    const struct ptx_module *m = parse_ptx(
        &pool,
        kernel_with(
            "setp.ne.u32 %p, %t, %n; @%p ret; ld.global.u32 %i, [%y]; st.global.u32 [%y], %i;"));
    struct sampler *sampler = new_sampler(&pool, m);
    for (uint32_t thread = 0; thread < 1024; thread += 31) {
        struct sample_argument arguments[] = {{0, 0, 8, .bits = region_address(1)},
                                              {1, 0, 4, .bits = thread}};
        struct sampled_launch launch = {{1, 1, 1}, {1024, 1, 1}, arguments, COUNT_OF(arguments)};
        struct sample sample;
        ck_assert(sample_launch(sampler, m->functions.items, &launch, &(uint64_t){0}, &sample));
        ck_assert_double_eq(sample.longest.trips, 1);
    }
}
END_TEST

START_TEST(a_product_counts_its_shape)
{
    struct sample sample =
        sample_of_body("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%x, %x, %x, %x}, "
                       "{%i, %i, %i, %i}, {%i, %i}, {%x, %x, %x, %x};",
                       0);
    ck_assert_double_eq_tol(sample.block.of[TENSOR_FLOPS], 2.0 * 16 * 8 * 16 * BLOCK / 32, 1e-6);
}
END_TEST

START_TEST(an_endless_kernel_is_cut_short)
{
    static const char *const bodies[] = {
        "top: xor.b32 %i, %i, 1; bra top;",
        "setp.eq.u32 %p, %t, 3; @%p bra b; a: add.u32 %i, %i, 1; b: add.u32 %t, %t, 1; bra a;"};
    ck_assert_double_gt(sample_of_body(bodies[_i], 0).longest.cycles, 1e5);
}
END_TEST

static void put_graph(const char *settings, const char *statements)
{
    put_text("k.ptx", kernel_with("ld.global.f32 %x, [%y];\n"
                                  "top: fma.rn.f32 %x, %x, %x, %x; sub.s32 %n, %n, 1;\n"
                                  "setp.gt.s32 %p, %n, 0; @%p bra top; st.global.f32 [%y], %x;"));
    put_text("g.gk", format("library l { cuda \"k.ptx\"; }\n"
                            "kernel l.k(inout f32 y[m], i32 n) { block %d; %s }\n%s",
                            BLOCK, settings, statements));
}

#define TARGET(machine) "--target", machine, "--arch=compute_90", "--effort=0"

static double time_of_last(const char *machine)
{
    json_t *ops =
        json_object_get(report_of(GKC("schedule", "g.gk", TARGET(machine), "--json")), "ops");
    return number_at(json_array_get(ops, json_array_size(ops) - 1), "alone");
}

static double time_of_call(const char *settings, const char *elements, const char *n)
{
    put_graph(settings, format("state f32 y[%s]; k(y, %s);", elements, n));
    return time_of_last("h100");
}

START_TEST(a_call_costs_what_it_does_and_not_what_it_is_given)
{
    double small = time_of_call("grid 1;", "96", "1");
    ck_assert_double_eq_tol(time_of_call("grid 1;", "1 << 30", "1"), small, 0.25);
    /* One thread's multiply-adds take at least 4 cycles each, and a GPU's at most 67 TFLOP/s. */
    double thin = time_of_call("grid 1;", "96", "1000000"),
           full = time_of_call("grid 100000;", "9600000", "1000");
    ck_assert(thin > 4e6 / 1980 && thin < 40e6 / 1980);
    ck_assert(full > 2e3 * 9.6e6 / 67e6 && full < 10 * 2e3 * 9.6e6 / 67e6);
}
END_TEST

START_TEST(stated_figures_stand)
{
    ck_assert_double_eq(time_of_call("grid 1; cost 3us;", "96", "1000000"), 3);
    ck_assert_double_lt(time_of_call("grid 1; flops 1;", "96", "1000000"), 3);
    ck_assert_double_lt(time_of_call("grid 1; bytes 1;", "96", "1000000"), 3);
}
END_TEST

static double time_of_function(int rounds, const char *graph)
{
    put_text("f.cu",
             format("#include <gkrt_call.h>\n"
                    "__global__ void heavy(float *y) {\n"
                    "    float *own = y + blockIdx.x * blockDim.x + threadIdx.x, x = *own;\n"
                    "    for (int i = 0; i < %d; i++) x = x * x + 1;\n"
                    "    *own = x;\n}\n"
                    "int launch(gkrt_call *call, float *y) {\n"
                    "    heavy<<<4096, 256, 0, (cudaStream_t)call->stream>>>(y);\n"
                    "    return 0;\n}\n",
                    rounds));
    put_text("g.gk", format("library f { cuda \"f.cu\"; } state f32 y[1 << 20]; %s", graph));
    return time_of_last("h100");
}

START_TEST(a_function_costs_about_what_its_kernel_does)
{
    int rounds = _i ? 5000 : 1;
    ck_assert_double_eq_tol(time_of_function(rounds, "f.launch(y);") /
                                time_of_function(rounds, "f.heavy<<<4096, 256>>>(y);"),
                            1, 0.4);
}
END_TEST

/* Each call moves 7.68 MB, which takes 768 us from memory, and 76.8 us from the cache. */
START_TEST(the_cache_holds_a_small_working_set)
{
    put_text("m.yaml", "backend: cuda\nbandwidth: 1e10\ncache: 64MiB\ncache_bandwidth: 1e11\n");
    put_text("none.yaml", "backend: cuda\nbandwidth: 1e10\n");
    const char *settings = _i ? "grid 10000; flops 1;" : "grid 10000;";
    put_graph(settings, "state f32 y[4, 960000]; for i in 0..4 { k(y[i], 1); }");
    ck_assert_double_eq_tol(time_of_last("m.yaml"), 76.8, 8);
    ck_assert_double_eq_tol(time_of_last("none.yaml"), 768, 40);
    put_graph(settings, "state f32 y[400, 960000]; for i in 0..400 { k(y[i], 1); }");
    ck_assert_double_eq_tol(time_of_last("m.yaml"), 768, 40);
    /* Temporaries that have died leave their room to the next. */
    put_graph(settings, "state f32 y[960000]; for i in 0..400 { t = y; k(t, 1); y = t; } k(y, 1);");
    ck_assert_double_eq_tol(time_of_last("m.yaml"), 76.8, 8);
}
END_TEST

/* There are too many to sample each, so the later ones borrow from calls with similar numbers. */
START_TEST(many_different_calls_are_estimated_alike_in_reports_and_plans)
{
    put_graph("grid 1;", "state f32 y[96]; for i in 0..6000 { k(y, 1000 + 100 * i); }");
    double borrowed = time_of_last("h100");
    ASSERT_SUCCEEDS(GKC("g.gk", TARGET("h100"), "-o", "g.gkp"));
    ck_assert_double_eq(
        number_at(report_of(GKC("inspect", "g.gkp", "--json")), "total_cost"),
        number_at(report_of(GKC("schedule", "g.gk", TARGET("h100"), "--json")), "total_cost"));
    ck_assert_double_eq_tol(borrowed / time_of_call("grid 1;", "96", "600900"), 1, 0.25);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("costs from code");
    TCase *tests = add_case(suite, "costs from code");
    tcase_add_test(tests, shared_memory_has_bank_conflicts);
    tcase_add_test(tests, only_dependent_loads_take_turns);
    tcase_add_test(tests, one_slow_thread_is_found_in_a_single_block);
    tcase_add_test(tests, a_product_counts_its_shape);
    tcase_add_loop_test(tests, an_endless_kernel_is_cut_short, 0, 2);
    tcase_add_test(tests, a_call_costs_what_it_does_and_not_what_it_is_given);
    tcase_add_test(tests, stated_figures_stand);
    tcase_add_loop_test(tests, the_cache_holds_a_small_working_set, 0, 2);
    tcase_add_test(tests, many_different_calls_are_estimated_alike_in_reports_and_plans);
    if (!*GK_NVCC) {
        skip_visibly(SKIP_TOOLKIT, "the work of compiled kernels", "configure found no nvcc");
        return suite;
    }
    tcase_add_loop_test(tests, sampled_work_has_its_closed_form, 0, 2);
    tcase_add_loop_test(tests, a_function_costs_about_what_its_kernel_does, 0, 2);
    return suite;
}
