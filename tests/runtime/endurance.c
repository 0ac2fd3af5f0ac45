/* A million runs and ten thousand loads leave the process, and the GPU, as they found it. */
#include <malloc.h>
#include <stdio.h>

#include "tests/runtime/support/application.h"
#include "tests/support/usage.h"

enum { RUNS = 1000000, LOADS = 10000 };

struct holdings {
    struct usage usage;
    long heap, resident, mappings, device;
};

static long count_lines(const char *path)
{
    long lines = 0;
    FILE *file = fopen(path, "r");
    for (int c; file && (c = getc(file)) != EOF;)
        lines += c == '\n';
    ck_assert(file && fclose(file) == 0);
    return lines;
}

static long device_bytes_in_use(void)
{
    size_t free_bytes = 0, total = 0;
#ifdef GK_WITH_CUDA
    if (platform == GPU) {
        app_enter_primary_context();
        ck_assert_int_eq(DRIVER(cuMemGetInfo, 3020)(&free_bytes, &total), CUDA_SUCCESS);
        app_leave_primary_context();
    }
#endif
    return (long)(total - free_bytes);
}

static struct holdings measure_holdings(void)
{
    char resident[32] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    ck_assert(file && fscanf(file, "%*s %31s", resident) == 1 && fclose(file) == 0);
    struct mallinfo2 heap = mallinfo2();
    return (struct holdings){measure_usage(), (long)(heap.uordblks + heap.hblkhd),
                             strtol(resident, NULL, 10) * sysconf(_SC_PAGESIZE),
                             count_lines("/proc/self/maps"), device_bytes_in_use()};
}

/* The slack is for allocators' caches. It is less than the smallest block lost in each cycle. */
static void assert_no_growth(const char *cycles, struct holdings before)
{
    struct holdings after = measure_holdings();
    printf("%s: heap %+ld, resident %+ld, device %+ld bytes; mappings %+ld\n", cycles,
           after.heap - before.heap, after.resident - before.resident, after.device - before.device,
           after.mappings - before.mappings);
    fflush(stdout);
    ck_assert(returns_to(before.usage));
    ck_assert_int_le(after.heap, before.heap + (128 << 10));
    ck_assert_int_le(after.resident, before.resident + (4 << 20));
    ck_assert_int_le(after.mappings, before.mappings + 16);
    ck_assert_int_le(after.device, before.device);
}

static gkrt_plan *compile_counter(void)
{
    return compile("state u32 count[1]; state u32 s[1]; scalar i32 k = 0; bump(count, 1, 1);"
                   "bump(s, 1, k % 256);");
}

/* Some runs are jobs, and some follow a change. Check's assertions would take most of the time. */
static void run_often(gkrt_instance *instance, int runs)
{
    gkrt_status status = GKRT_OK;
    for (int32_t i = 0; i < runs && status == GKRT_OK; i++) {
        gkrt_job job = 0;
        if (i % 16 == 0)
            status = gkrt_write(instance, "k", &i, sizeof i);
        STEP(i % 32 ? gkrt_run(instance, NULL) : gkrt_enqueue(instance, NULL, NULL, &job));
        if (job) {
            status = gkrt_job_wait(job, GKRT_FOREVER);
            gkrt_job_release(job);
        }
    }
    ASSERT_OK(status);
}

START_TEST(runs_leave_nothing_behind)
{
    gkrt_plan *plan = compile_counter();
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    run_often(instance, RUNS / 100);
    struct holdings before = measure_holdings();
    run_often(instance, RUNS);
    assert_no_growth("runs", before);
    ASSERT_TENSOR(instance, "count", (uint32_t){RUNS + RUNS / 100});
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static void load_often(int loads)
{
    gkrt_options options = {.size = sizeof options,
                            .backend = platform == HOST ? GKRT_BACKEND_HOST : GKRT_BACKEND_CUDA};
    gkrt_status status = GKRT_OK;
    for (int i = 0; i < loads && status == GKRT_OK; i++) {
        gkrt_plan *plan = NULL;
        gkrt_instance *instance = NULL;
        status = gkrt_plan_open("g.gkp", &plan);
        STEP(gkrt_instance_create(plan, &options, &instance));
        STEP(i % 8 ? gkrt_run(instance, NULL) : gkrt_enqueue(instance, NULL, NULL, NULL));
        gkrt_instance_destroy(instance);
        gkrt_plan_close(plan);
    }
    ASSERT_OK(status);
}

START_TEST(loads_leave_nothing_behind)
{
    gkrt_plan_close(compile_counter());
    load_often(LOADS / 20);
    struct holdings before = measure_holdings();
    load_often(LOADS);
    assert_no_growth("loads", before);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("endurance");
    if (IS_SANITIZED) {
        skip_visibly(SKIP_BUILD, "endurance", "a sanitizer holds on to freed memory");
        return suite;
    }
    for (enum platform where = HOST; where <= GPU; where += GPU - HOST) {
        if (!is_available(where, "endurance"))
            continue;
        TCase *tests = add_platform_case(suite, where);
        tcase_add_test(tests, runs_leave_nothing_behind);
        tcase_add_test(tests, loads_leave_nothing_behind);
    }
    return suite;
}
