/* The commands that look at the machine, gkc devices and gkc profile, on each platform. */
#include <sched.h>

#include "compiler/commands/commands.h"
#include "compiler/schedule/machine.h"
#include "tests/compiler/reports.h"
#include "tests/runtime/support/platforms.h"

START_TEST(the_host_and_versions_are_listed)
{
    cpu_set_t cores;
    ck_assert_int_eq(sched_getaffinity(0, sizeof cores, &cores), 0);
    show_platform_to_children();
    json_t *report = report_of(GKC("devices", "--json"));
    const json_t *host = json_object_get(report, "host");
    ck_assert_double_eq(number_at(host, "processors"), CPU_COUNT(&cores));
    ck_assert_double_gt(number_at(host, "memory_size"), 1 << 20);
    ck_assert_str_eq(text_at(json_object_get(report, "versions"), "runtime"), PACKAGE_VERSION);

    struct outcome quiet = GKC("devices", "-o", "list");
    ck_assert(quiet.status == 0 && !*quiet.out && !*quiet.err);
    ASSERT_CONTAINS(get_bytes("list", NULL), format("  %d core", CPU_COUNT(&cores)));
}
END_TEST

START_TEST(the_lack_of_a_gpu_is_explained)
{
    show_platform_to_children();
    json_t *report = report_of(GKC("devices", "--json"));
    const json_t *gpus = json_object_get(report, "gpus");
    ck_assert(json_is_array(gpus) && json_array_size(gpus) == 0);
    ck_assert_str_ne(text_at(report, "why_no_gpu"), "");
    ASSERT_CONTAINS(GKC("devices").out, format("no GPU: %s\n", text_at(report, "why_no_gpu")));
}
END_TEST

START_TEST(a_gpu_is_listed_as_the_driver_has_it)
{
    enum { MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76, SHARED_PER_BLOCK = 97 };
    int processors, major, minor, shared;
    ASSERT_OK(gkrt_device_get_attribute(0, MULTIPROCESSORS, &processors));
    ASSERT_OK(gkrt_device_get_attribute(0, MAJOR, &major));
    ASSERT_OK(gkrt_device_get_attribute(0, MINOR, &minor));
    ASSERT_OK(gkrt_device_get_attribute(0, SHARED_PER_BLOCK, &shared));
    show_platform_to_children();
    json_t *report = report_of(GKC("devices", "--json"));
    const json_t *gpu = json_array_get(json_object_get(report, "gpus"), 0);
    ck_assert_double_eq(number_at(gpu, "processors"), processors);
    ck_assert_double_eq(number_at(gpu, "shared_per_block"), shared);
    ck_assert_str_eq(text_at(gpu, "arch"), format("sm_%d%d", major, minor));
    ck_assert(json_is_null(json_object_get(report, "why_no_gpu")));
    ck_assert_double_ge(strtod(text_at(json_object_get(report, "versions"), "driver"), NULL), 12);
    const char *name = platform == STANDIN ? STANDIN_DEVICE_NAME : text_at(gpu, "name");
    ASSERT_CONTAINS(GKC("devices").out,
                    format("GPU 0: %s, sm_%d%d\n  %d multi", name, major, minor, processors));
}
END_TEST

/* Only this process can give the stand-in a second GPU, so the command is called here. */
START_TEST(peers_are_listed)
{
    standin->device_count = 2;
    struct invocation invocation = {.output = "list", .diagnostics.stream = stderr};
    ck_assert_int_eq(command_devices(&invocation), 0);
    ASSERT_CONTAINS(get_bytes("list", NULL), "peer access to GPU 1\n\nGPU 1: ");
    invocation.format = FORMAT_JSON;
    ck_assert_int_eq(command_devices(&invocation), 0);
    json_t *report = json_load_file("list", 0, NULL), *wanted = json_pack("[i]", 0);
    const json_t *second = json_array_get(json_object_get(report, "gpus"), 1);
    ck_assert_double_eq(number_at(second, "device"), 1);
    ck_assert(json_equal(json_object_get(second, "peers"), wanted));
    json_decref(report);
    json_decref(wanted);
}
END_TEST

static void assert_between(const char *what, double least, double value, double most)
{
    ck_assert_msg(value >= least && value <= most, "%s is %g, not %g to %g", what, value, least,
                  most);
}

/* Wide enough for any GPU, and narrow enough to catch a wrong unit or work that was skipped. */
static void assert_figures_are_credible(const struct machine *m, const gkrt_device_info *info)
{
    assert_between("flops", 0.2e9 * info->peak_gflops, m->flops, 1.2e9 * info->peak_gflops);
    assert_between("bandwidth", 0.2e9 * info->peak_gbps, m->bandwidth, 1.2e9 * info->peak_gbps);
    assert_between("saturation", 128, m->saturation, 1024);
    assert_between("launch", 2e5, (double)m->launch, 2e7);
    assert_between("dependent_launch", 1e5, (double)m->dependent_launch, (double)m->launch);
    assert_between("issue", 1e4, (double)m->issue, 2e7);
    assert_between("block", 50, (double)m->block, 5e4);
    assert_between("run", 5e5, (double)m->run, 2e8);
}

START_TEST(a_measured_machine_is_a_target)
{
    gkrt_device_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_device_describe(platform_device(), &info));
    show_platform_to_children();
    setenv("CC", "absent", 1);
    setenv("NVCC", "absent", 1);
    struct outcome measured = GKC("devices", "--yaml", "-o", "m.yaml");
    ASSERT_SUCCEEDS(measured);
    ck_assert_str_eq(measured.out, "");
    if (platform == HOST)
        ASSERT_CONTAINS(measured.err, "measuring the host (");
    else
        ck_assert_str_eq(measured.err, "");
    ASSERT_CONTAINS(get_bytes("m.yaml", NULL), info.name);

    struct pool pool = {0};
    struct machine m;
    ck_assert(find_machine(&pool, &(struct diagnostics){.stream = stderr}, "m.yaml", &m));
    ck_assert_int_eq(m.backend, platform == HOST ? GKP_HOST : GKP_CUDA);
    ck_assert_int_eq(platform == HOST ? m.streams : m.processors, info.processors);
    if (platform != HOST)
        ck_assert_str_eq(m.architectures.items[0], format("sm_%d", info.architecture));
    if (platform == GPU)
        assert_figures_are_credible(&m, &info);
    put_text("g.gk", format("output u8 y[1]; op work(out y) flops %.1f;", 100 * m.flops));
    json_t *report = report_of(GKC("schedule", "g.gk", "--json", "--target=m.yaml"));
    ck_assert_double_eq_tol(number_at(report, "total_cost"), 100e6, 2e6);
    pool_free(&pool);
}
END_TEST

START_TEST(a_gpu_that_is_not_there_is_not_measured)
{
    show_platform_to_children();
    put_text("m.yaml", "old");
    struct outcome outcome =
        GKC("devices", "--yaml", _i ? "--backend=cuda" : "--device=999", "-o", "m.yaml");
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_CONTAINS(outcome.err, platform == HOST ? "no GPU to measure" : "no GPU 999");
    ck_assert_str_eq(get_bytes("m.yaml", NULL), "old");
}
END_TEST

/* In this process, so that the stand-in sees every call and all that is left behind. */
START_TEST(measuring_keeps_the_drivers_rules)
{
    standin->device_count = 2;
    standin->architecture = 80;
    struct invocation invocation = {.output = "m.yaml",
                                    .format = FORMAT_YAML,
                                    .runtime.device = 1,
                                    .diagnostics.stream = stderr};
    ck_assert_int_eq(command_devices(&invocation), 0);
    ASSERT_CONTAINS(get_bytes("m.yaml", NULL), "arch: sm_80\n");
    ASSERT_CONTAINS(get_bytes("m.yaml", NULL), "none before sm_90");
    assert_standin_is_at_rest();
}
END_TEST

START_TEST(the_host_is_measured_on_request)
{
    show_platform_to_children();
    struct outcome outcome = GKC("devices", "--yaml", "--backend=host");
    ck_assert(outcome.status == 0 && !*outcome.err);
    ASSERT_CONTAINS(outcome.out, "\nbackend: host\n");
}
END_TEST

static void assert_statistics_are_ordered(const json_t *timing)
{
    static const char *const keys[] = {"minimum", "p5",  "p25", "median", "p75",
                                       "p90",     "p95", "p99", "maximum"};
    for (size_t i = 1; i < COUNT_OF(keys); i++)
        ck_assert_double_le(number_at(timing, keys[i - 1]), number_at(timing, keys[i]) + 1e-9);
    ck_assert_double_gt(number_at(timing, "maximum"), 0);
}

static void assert_op_is_as_planned(const json_t *op, const json_t *planned)
{
    ck_assert_str_eq(text_at(op, "name"), text_at(planned, "name"));
    ck_assert_double_eq(number_at(op, "line"), number_at(planned, "line"));
    ck_assert_double_eq(number_at(op, "stream"), number_at(planned, "stream"));
    ck_assert_double_eq_tol(number_at(op, "predicted"), number_at(planned, "alone"), 1e-6);
    assert_statistics_are_ordered(op);
}

START_TEST(a_profile_agrees_with_the_plan)
{
    static const char *const replays[] = {"graph", "streams", "stages"};
    gkrt_plan_close(compile("kernel test.work(out u32 dst[h, w], in u32 src[h, w], u32 k, i32 h,"
                            "    i32 w, i32 dst_pitch = w, i32 src_pitch = w) {"
                            "    symbol \"advance\"; threads h * w; flops 3 * h * w;"
                            "}\n"
                            "input u32 x[64, 64]; output u32 y[like x]; output u32 z[like x];\n"
                            "y = work(x, 1);\n"
                            "z = mix(flip(x), x, 2);\n"));
    show_platform_to_children();
    json_t *plan = report_of(GKC("inspect", "g.gkp", "--json"));
    json_t *report =
        report_of(GKC("profile", "g.gkp", "--json", "--iterations=7", "--replay", replays[_i]));
    ck_assert_str_eq(text_at(report, "backend"), platform == HOST ? "host" : "cuda");
    ck_assert_str_eq(text_at(report, "replay"), replays[platform == HOST ? MAX(_i, 1) : _i]);
    ck_assert_double_eq(number_at(report, "iterations"), 7);
    const json_t *whole = json_object_get(report, "run"), *ops = json_object_get(report, "ops");
    ck_assert_double_eq_tol(number_at(whole, "predicted"), number_at(plan, "total_cost"), 1e-6);
    assert_statistics_are_ordered(whole);
    ck_assert_uint_eq(json_array_size(ops), 3);
    for (size_t i = 0; i < 3; i++)
        assert_op_is_as_planned(json_array_get(ops, i),
                                json_array_get(json_object_get(plan, "ops"), i));
    const json_t *work = json_array_get(ops, 0);
    double nanoseconds = 1000 * number_at(work, "median");
    ck_assert_double_eq_tol(number_at(work, "gbps") * nanoseconds, 2 * 4 * 64 * 64, 1);
    ck_assert_double_eq_tol(number_at(work, "gflops") * nanoseconds, 3 * 64 * 64, 1);
    ck_assert(platform == HOST || number_at(work, "occupancy") > 0);
    ck_assert_double_le(number_at(work, "occupancy"), 1);
    ASSERT_CONTAINS(GKC("profile", "g.gkp", "--iterations=2", "--nvtx").out, "work (g.gk:3)\n");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("machines");
    for (enum platform place = HOST; place <= GPU; place++) {
        if (!is_available(place, "gkc devices and gkc profile"))
            continue;
        TCase *tests = add_platform_case(suite, place);
        tcase_add_test(tests, the_host_and_versions_are_listed);
        tcase_add_loop_test(tests, a_profile_agrees_with_the_plan, 0, 3);
        tcase_add_test(tests, a_measured_machine_is_a_target);
        tcase_add_loop_test(tests, a_gpu_that_is_not_there_is_not_measured, 0, 1 + (place == HOST));
        if (place == HOST)
            tcase_add_test(tests, the_lack_of_a_gpu_is_explained);
        else
            tcase_add_test(tests, a_gpu_is_listed_as_the_driver_has_it);
        if (place == STANDIN) {
            tcase_add_test(tests, peers_are_listed);
            tcase_add_test(tests, measuring_keeps_the_drivers_rules);
            tcase_add_test(tests, the_host_is_measured_on_request);
        }
    }
    return suite;
}
