/* Runs allocate nothing, and each allocation before them may fail. This program replaces glibc's
 * malloc to see that; sanitizers replace it themselves, so under them the tests are skipped. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#include "tests/runtime/support/platforms.h"

static atomic_long requests, live_blocks, failing_request = -1;

#if !IS_SANITIZED

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static bool is_granted(bool is_new)
{
    if (requests++ == failing_request) {
        errno = ENOMEM;
        return false;
    }
    live_blocks += is_new;
    return true;
}

void *malloc(size_t size)
{
    return is_granted(true) ? __libc_malloc(size) : NULL;
}

void *calloc(size_t count, size_t size)
{
    return is_granted(true) ? __libc_calloc(count, size) : NULL;
}

void *realloc(void *block, size_t size)
{
    return is_granted(!block) ? __libc_realloc(block, size) : NULL;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return is_granted(true) ? __libc_memalign(alignment, size) : NULL;
}

void free(void *block)
{
    live_blocks -= block != NULL;
    __libc_free(block);
}

#endif

/* Check's assertions allocate, so none is made while requests are being counted. */
START_TEST(runs_and_their_errors_allocate_nothing)
{
    gkrt_plan *plan = compile("input u32 x[4, 4]; output u32 y[4, 4]; scalar i32 k = 0;"
                              "y = mix(flip(x), advance(x, k), k); y[:, 0] = k; y[:, 1] = x[0];");
    EACH_REPLAY(replay) {
        long before = requests;
        gkrt_instance *instance = instantiate(plan, replay);
        ck_assert_int_gt(requests, before);
        uint32_t data[16] = {0};
        int surprises = 0;
        before = requests;
        for (int32_t k = -2; k < 10; k++) {
            surprises += gkrt_write(instance, "x", data, sizeof data) != GKRT_OK;
            surprises += gkrt_write(instance, "k", &k, sizeof k) != GKRT_OK;
            surprises += (gkrt_run(instance, NULL) == GKRT_OK) != (k >= 0);
            surprises += gkrt_run(instance, "missing") != GKRT_NOT_FOUND;
            surprises += gkrt_read(instance, "y", data, sizeof data) != GKRT_OK;
        }
        long made = requests - before;
        ck_assert_int_eq(made, 0);
        ck_assert_int_eq(surprises, 0);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

static gkrt_status load_run_free(void)
{
    gkrt_options options = {.size = sizeof options, .backend = GKRT_BACKEND_HOST};
    gkrt_plan *plan;
    gkrt_instance *instance = NULL;
    gkrt_status status = gkrt_plan_open("g.gkp", &plan);
    STEP(gkrt_plan_verify(plan));
    STEP(gkrt_instance_create(plan, &options, &instance));
    STEP(gkrt_run(instance, NULL));
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    return status;
}

enum { BYTES = 256 * 999 };
static const char *plan_bytes;
static size_t plan_size;

static gkrt_status list_and_profile(void)
{
    gkrt_options options = {.size = sizeof options, .backend = GKRT_BACKEND_HOST};
    gkrt_profile_options twice = {.size = sizeof twice, .iterations = 2};
    gkrt_schedule_info schedule = {.size = sizeof schedule};
    gkrt_timing whole = {.size = sizeof whole}, ops[4] = {{.size = sizeof whole}};
    gkrt_plan *plan = NULL;
    gkrt_instance *instance = NULL;
    gkrt_status status = gkrt_plan_open_memory(plan_bytes, plan_size, &plan);
    STEP(gkrt_plan_schedule(plan, GKRT_BACKEND_AUTO, NULL, &schedule));
    STEP(gkrt_instance_create(plan, &options, &instance));
    STEP(gkrt_profile(instance, NULL, &twice, &whole, ops, COUNT_OF(ops)));
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    return status;
}

static gkrt_status bind_copy_and_enqueue(void)
{
    gkrt_options options = {.size = sizeof options, .backend = GKRT_BACKEND_HOST};
    gkrt_event event = 0;
    gkrt_job_options submit = {.size = sizeof submit, .after = &event, .after_count = 1};
    gkrt_plan *plan = NULL;
    gkrt_instance *instance = NULL;
    gkrt_pinned in = 0, out = 0;
    gkrt_job job = 0;
    void *memory = NULL;
    static char own[BYTES];
    gkrt_status status = gkrt_plan_open("g.gkp", &plan);
    STEP(gkrt_instance_create(plan, &options, &instance));
    STEP(gkrt_memory_allocate(GKRT_DEVICE_HOST, BYTES, &memory));
    STEP(gkrt_bind(instance, "x", memory, BYTES));
    STEP(gkrt_pinned_create(GKRT_DEVICE_HOST, BYTES, 0, &in));
    STEP(gkrt_pinned_wrap(GKRT_DEVICE_HOST, own, BYTES, 0, &out));
    STEP(gkrt_stream_create(GKRT_DEVICE_HOST, 0, &submit.stream));
    STEP(gkrt_event_create(GKRT_DEVICE_HOST, 0, &event));
    STEP(gkrt_upload(instance, "x", in, 0, NULL, NULL));
    STEP(gkrt_event_record(event, submit.stream));
    STEP(gkrt_stream_wait(submit.stream, event));
    STEP(gkrt_enqueue(instance, NULL, &submit, NULL));
    STEP(gkrt_download(instance, "y", out, 0, &submit, &job));
    STEP(gkrt_job_wait(job, GKRT_FOREVER));
    if (submit.stream)
        gkrt_stream_synchronize(submit.stream);
    gkrt_instance_destroy(instance);
    gkrt_job_release(job);
    gkrt_event_destroy(event);
    gkrt_stream_destroy(submit.stream);
    gkrt_pinned_destroy(in);
    gkrt_pinned_destroy(out);
    gkrt_memory_free(memory);
    gkrt_plan_close(plan);
    return status;
}

/* glibc keeps the stacks of threads from the first time, and the runtime its table of handles. */
static void fail_each_allocation(gkrt_status (*scenario)(void), unsigned also_allowed)
{
    ASSERT_OK(gkrt_pool_set_limit(GKRT_DEVICE_HOST, 0));
    ASSERT_OK(scenario());
    long nth = 0;
    for (bool tripped = true; tripped; nth++) {
        long before = live_blocks;
        failing_request = requests + nth;
        gkrt_status status = scenario();
        dlerror(); /* frees the text of its last failure */
        long leaked = live_blocks - before;
        tripped = requests > failing_request;
        failing_request = -1;
        ck_assert_msg(leaked == 0, "allocation %ld: %ld blocks leak", nth, leaked);
        ck_assert_msg(tripped ? status == GKRT_NO_MEMORY || also_allowed >> status & 1
                              : status == GKRT_OK,
                      "allocation %ld: status %d: %s", nth, (int)status, gkrt_last_error());
    }
    ck_assert_int_gt(nth, 5);
}

static gkrt_status (*const scenarios[])(void) = {load_run_free, list_and_profile,
                                                 bind_copy_and_enqueue};

/* The graph has no kernels, since the dynamic linker keeps some of what it allocates. */
START_TEST(each_allocation_may_fail)
{
    gkrt_plan_close(compile("input u8 x[256, 999]; output u8 y[256, 999];"
                            "a = x[:9]; b = x[9:]; y[:-9] = b; y[-9:] = a;"));
    plan_bytes = get_bytes("g.gkp", &plan_size);
    /* qsort does without its buffer. */
    fail_each_allocation(scenarios[_i], scenarios[_i] == list_and_profile ? 1 << GKRT_OK : 0);
}
END_TEST

static const char *library_path;

static gkrt_status open_launch_and_profile(void)
{
    uint32_t v = 1;
    void *address = &v, *arguments[] = {&address, &(int32_t){1}};
    gkrt_profile_options options = {sizeof options, 2, 0, 0, 1, &address, (size_t[]){sizeof v}};
    gkrt_timing timing = {.size = sizeof timing};
    gkrt_library *library = NULL;
    gkrt_kernel *kernel = NULL;
    gkrt_job job = 0;
    gkrt_status status = gkrt_library_open(library_path, &library);
    STEP(gkrt_library_find_kernel(library, "_ZN4demo6tripleEPji", &kernel));
    STEP(gkrt_kernel_declare(kernel, (gkrt_type[]){GKRT_POINTER, GKRT_I32}, 2));
    STEP(gkrt_kernel_set_attribute(kernel, GKRT_DEVICE_HOST, GKRT_KERNEL_CARVEOUT, 50));
    STEP(gkrt_kernel_run(kernel, NULL, arguments));
    STEP(gkrt_kernel_enqueue(kernel, NULL, arguments, NULL, &job));
    STEP(gkrt_job_wait(job, GKRT_FOREVER));
    STEP(gkrt_kernel_profile(kernel, NULL, arguments, &options, &timing));
    gkrt_job_release(job);
    gkrt_kernel_close(kernel);
    gkrt_library_close(library);
    return status;
}

START_TEST(each_allocation_for_a_library_may_fail)
{
    library_path = build_path("tests/runtime/kernels/kernels.so");
    /* A name may stay mangled, and dlopen does not say why it failed. */
    fail_each_allocation(open_launch_and_profile, 1 << GKRT_OK | 1 << GKRT_LOAD_FAILED);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("allocations");
    if (IS_SANITIZED) {
        skip_visibly(SKIP_BUILD, "allocations", "malloc cannot be replaced in this build");
        return suite;
    }
    TCase *tests = add_case(suite, "host");
    tcase_add_test(tests, runs_and_their_errors_allocate_nothing);
    tcase_add_loop_test(tests, each_allocation_may_fail, 0, COUNT_OF(scenarios));
    tcase_add_test(tests, each_allocation_for_a_library_may_fail);
    return suite;
}
