#include "tests/runtime/support/platforms.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/instance/instance.h"
#if HAVE_FATBIN
#include "runtime/cuda/driver.h"
#endif

const bool has_cuda_kernels = HAVE_FATBIN;
enum platform platform;
struct standin *standin;
const char *forced_release = "off";

static const char *const platform_names[] = {"host", "stand-in", "gpu"};

/* Zero unless the first can run the tests' kernels. */
static int count_suitable_gpus(void)
{
    int major = 0, count = 0;
#if HAVE_FATBIN
    CUdevice device;
    if (gk_probe_cuda() == GKRT_OK && gk_cu.cuDeviceGet(&device, 0) == CUDA_SUCCESS)
        gk_cu.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
#endif
    return major >= 9 && gkrt_device_count(&count) == GKRT_OK ? count : 0;
}

/* CUDA does not survive a fork, and every test is forked from this process. */
static int count_gpus_in_child(void)
{
    int status;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(count_suitable_gpus());
    bool has_answer = child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status);
    return has_answer ? WEXITSTATUS(status) : 0;
}

bool is_available(enum platform wanted, const char *suite)
{
    const char *what = format("%s (%s)", suite, platform_names[wanted]);
    if (wanted != HOST && !HAVE_FATBIN)
        skip_visibly(SKIP_TOOLKIT, what, "this build has no CUDA toolkit");
    else if (wanted == GPU && count_gpus_in_child() == 0)
        skip_visibly(SKIP_GPU, what, "there is no GPU of compute capability 9.0 or later");
    else
        return true;
    return false;
}

void report_single_gpu(const char *what)
{
    if (count_gpus_in_child() == 1)
        skip_visibly(SKIP_GPU, what, "there is no second GPU");
}

/* The runtime's own dlopen then finds this library by its SONAME. */
static void load_standin(void)
{
    void *library = dlopen(build_path("tests/runtime/standin/libcuda.so.1"), RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    standin = dlsym(library, "standin");
    ck_assert_ptr_nonnull(standin);
    platform = STANDIN;
}

void assert_standin_is_at_rest(void)
{
    struct standin_tally tally = standin->tally();
    ck_assert_str_eq(tally.violation, "");
    ck_assert_uint_eq(tally.unfinished, 0);
    ck_assert_uint_eq(tally.pushed_contexts, 0);
    ck_assert(!tally.changed_capture_mode);
}

unsigned count_live_resources(void)
{
    unsigned countdown = atomic_exchange(&standin->fail_countdown, 0);
    for (int device = GKRT_DEVICE_HOST; standin->tally().live > 0 && device < standin->device_count;
         device++)
        ASSERT_OK(gkrt_pool_trim(device, 0));
    standin->fail_countdown = countdown;
    return standin->tally().live;
}

static void audit_standin(void)
{
    assert_standin_is_at_rest();
    ck_assert_uint_eq(count_live_resources(), 0);
}

/* Keeps the GPU's context alive between a test's instances, and under CK_FORK=no between tests:
 * making one is slow. */
static gkrt_instance *anchor;

static void hold_gpu(void)
{
    platform = GPU;
    if (anchor)
        return;
    /* Streams that share one of the driver's queues would hold each other up at a gate. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    gkrt_plan *plan = compile("output u8 y[1]; y[:] = 0;");
    anchor = instantiate(plan, GKRT_REPLAY_AUTO);
    gkrt_plan_close(plan);
    /* So many make a context slow to start, and few such fit; a child process needs none of them.
     */
    unsetenv("CUDA_DEVICE_MAX_CONNECTIONS");
}

static void let_go_of_gpu(void)
{
    const char *forking = getenv("CK_FORK");
    if (!forking || strcmp(forking, "no") != 0)
        gkrt_instance_destroy(anchor);
}

TCase *add_platform_case(Suite *suite, enum platform wanted)
{
    TCase *tests = add_case(suite, platform_names[wanted]);
    if (wanted == STANDIN)
        tcase_add_checked_fixture(tests, load_standin, audit_standin);
    if (wanted == GPU)
        tcase_add_checked_fixture(tests, hold_gpu, let_go_of_gpu);
    return tests;
}

void show_platform_to_children(void)
{
    if (platform == STANDIN)
        prefer_libraries_in(build_path("tests/runtime/standin"));
    if (platform == HOST)
        setenv("CUDA_VISIBLE_DEVICES", "", 1);
}

#define FORCING(release)              \
    static void force_##release(void) \
    {                                 \
        forced_release = #release;    \
    }
FORCING(off)
FORCING(exit)
FORCING(started)
FORCING(waited)
FORCING(early)

TCase *add_dependent_case(Suite *suite, enum platform wanted, enum gkp_release release)
{
    static const SFun force[] = {force_off, force_exit, force_started, force_waited, force_early};
    TCase *tests = add_platform_case(suite, wanted);
    tcase_add_checked_fixture(tests, force[release], force_off);
    return tests;
}

static bool merges;

static void force_merging(void)
{
    merges = true;
    put_text("merging.yaml",
             "backend: cuda\nlaunch: 50 us\ndependent_launch: 40 us\nissue: 10 ms\n");
}

static void stop_merging(void)
{
    merges = false;
}

TCase *add_merged_case(Suite *suite, enum platform wanted)
{
    TCase *tests = add_dependent_case(suite, wanted, GKP_RELEASE_STARTED);
    tcase_add_checked_fixture(tests, force_merging, stop_merging);
    return tests;
}

static bool is_forced(void)
{
    return strcmp(forced_release, "off") != 0;
}

static void write_graph(const char *graph)
{
    const char *built = build_path("tests/runtime/kernels/kernels");
    const char *folder = build_path("tests/runtime/kernels");
    put_text(
        "kernels.gk",
        format("library calls { host \"%s/functions.so\"; %s open \"open_handle\"; } "
               "library test { host \"%s.so\"; %s }\n%s",
               folder, HAVE_FATBIN ? format("cuda \"%s/cuda_functions.so\";", folder) : "", built,
               HAVE_FATBIN ? format("cuda \"%s.%s\";", built, is_forced() ? "ptx" : "fatbin") : "",
               get_bytes(source_path("tests/runtime/kernels/kernels.gk"), NULL)));
    put_text("g.gk", format("import \"kernels.gk\"; %s", graph));
}

struct outcome try_compiling(const char *graph, const char *const *options)
{
    /* A plain gkc makes plans faster than one that is built for a sanitizer. */
    const char *other = getenv("GK_TEST_COMPILER");
    const char *arguments[32] = {other ? other : gkc_path(), "g.gk", "-o", "g.gkp"};
    size_t count = 4;
    bool has_target = false;
    /* Assembling is left to the driver, which remembers what it has seen. */
    if (is_forced()) {
        arguments[count++] = "--arch=compute_90";
        arguments[count++] = format("--dependent-launch=%s", forced_release);
    }
    for (; *options; options++) {
        has_target |= strcmp(*options, "--target") == 0;
        arguments[count++] = *options;
    }
    if (!has_target)
        arguments[count] = platform == HOST ? "--target=host"
                           : merges         ? "--target=merging.yaml"
                                            : "--target=cuda";
    write_graph(graph);
    return run_program(arguments);
}

gkrt_plan *compile_with(const char *graph, const char *const *options)
{
    struct outcome outcome = try_compiling(graph, options);
    for (const char *const *option = options; outcome.status != 0 && *option; option++)
        fprintf(stderr, "# %s\n", *option);
    if (outcome.status != 0)
        fprintf(stderr, "%s\n%s", graph, outcome.err);
    ck_assert_msg(outcome.status == 0, "gkc ended with status %d", outcome.status);
    gkrt_plan *plan;
    ASSERT_OK(gkrt_plan_open("g.gkp", &plan));
    return plan;
}

gkrt_plan *compile(const char *graph)
{
    return COMPILE(graph, "--streams", "4");
}

uint64_t programmatic_edges(const gkrt_instance *instance)
{
    gkrt_instance_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    return info.programmatic_edges;
}

static bool has_edge(const gkrt_plan *plan, const struct gkp_op *ops, uint32_t from, uint32_t to)
{
    bool follows = ops[from].stream == ops[to].stream;
    for (uint32_t between = from + 1; between < to; between++)
        follows &= ops[between].stream != ops[to].stream;
    for (uint32_t w = ops[to].waits.first; w < gk_end(ops[to].waits); w++)
        follows |= plan->waits.at[w].op == from;
    return follows;
}

static uint64_t edges_between_prepared_ops(const gkrt_plan *plan)
{
    uint64_t count = 0;
    for (const struct gkp_block *b = plan->blocks.at; b < plan->blocks.at + plan->blocks.count;
         b++) {
        const struct gkp_op *ops = plan->ops.at + b->ops.first;
        for (uint32_t to = 0; to < b->ops.count; to++)
            for (uint32_t from = 0; from < to; from++)
                count += gk_release_of(plan, &ops[from]) && gk_release_of(plan, &ops[to]) &&
                         has_edge(plan, ops, from, to);
    }
    return count;
}

gkrt_instance *instantiate_with(gkrt_plan *plan, gkrt_replay replay, uint32_t flags)
{
    int gpus = 1;
    if (platform != HOST)
        ASSERT_OK(gkrt_device_count(&gpus));
    gkrt_options options = {.size = sizeof options,
                            .backend = platform == HOST ? GKRT_BACKEND_HOST : GKRT_BACKEND_CUDA,
                            .devices = (const int[]){0, gpus > 1},
                            .device_count = 2,
                            .replay = replay,
                            .flags = flags};
    gkrt_instance *instance;
    unsigned late_loads = standin ? standin->tally().late_loads : 0;
    ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
    if (standin)
        ck_assert_uint_eq(standin->tally().late_loads, late_loads);
    return instance;
}

gkrt_instance *instantiate(gkrt_plan *plan, gkrt_replay replay)
{
    gkrt_instance *instance = instantiate_with(plan, replay, 0);
    if (is_forced() && replay <= GKRT_REPLAY_GRAPH && plan->merges.count == 0)
        ck_assert_uint_eq(programmatic_edges(instance), edges_between_prepared_ops(plan));
    return instance;
}

int platform_device(void)
{
    return platform == HOST ? GKRT_DEVICE_HOST : 0;
}

gkrt_kernel *open_kernel(const char *name, const gkrt_type *types, size_t count)
{
    gkrt_library *library;
    gkrt_kernel *kernel;
    ASSERT_OK(gkrt_library_open(
        build_path(format("tests/runtime/kernels/kernels.%s", platform == HOST ? "so" : "fatbin")),
        &library));
    ASSERT_OK(gkrt_library_find_kernel(library, name, &kernel));
    gkrt_library_close(library);
    ASSERT_OK(gkrt_kernel_declare(kernel, types, count));
    return kernel;
}

static uint64_t count_built_graphs(gkrt_instance *instance)
{
    gkrt_instance_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    return info.built_graphs;
}

/* Only a run that builds another version of a graph takes anything from the driver. */
void run(gkrt_instance *instance, const char *entry)
{
    unsigned acquired = standin ? standin->tally().acquired : 0;
    uint64_t built = count_built_graphs(instance);
    gkrt_status status = gkrt_run(instance, entry);
    if (standin) {
        assert_standin_is_at_rest();
        if (count_built_graphs(instance) == built)
            ck_assert_uint_eq(standin->tally().acquired, acquired);
    }
    ASSERT_OK(status);
}

void set_stack_limit(uint64_t bytes)
{
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_STACK, &limit), 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    ck_assert_int_eq(setrlimit(RLIMIT_STACK, &limit), 0);
}

void fill_randomly(void *bytes, size_t size, uint64_t seed)
{
    for (size_t at = 0; at < size; at += sizeof seed) {
        uint64_t word = next_random(&seed);
        memcpy((char *)bytes + at, &word, MIN(sizeof word, size - at));
    }
}

void assert_tensor(gkrt_instance *instance, const char *name, const void *expected, size_t size)
{
    unsigned char *actual = NEW_ARRAY(unsigned char, size + 1);
    const unsigned char *wanted = expected;
    ASSERT_OK(gkrt_read(instance, name, actual, size));
    size_t at = 0;
    while (at < size && actual[at] == wanted[at])
        at++;
    ck_assert_msg(at == size, "replay mode %d, release %s: byte %zu of '%s' is %#x, not %#x",
                  (int)instance->replay, forced_release, at, name, actual[at], wanted[at]);
    free(actual);
}
