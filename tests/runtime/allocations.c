/* Runs allocate nothing, and each allocation before them may fail. This program replaces glibc's
 * malloc to see that; sanitizers replace it themselves, so under them the tests are skipped. */
#include <errno.h>
#include <stdatomic.h>

#include "tests/runtime/support/platforms.h"

#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__ || !defined __GLIBC__
#define MALLOC_IS_TAKEN
#elif defined __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define MALLOC_IS_TAKEN
#endif
#endif

static atomic_long requests, live_blocks, failing_request = -1;

#ifndef MALLOC_IS_TAKEN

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
    if (status == GKRT_OK)
        status = gkrt_plan_verify(plan);
    if (status == GKRT_OK)
        status = gkrt_instance_create(plan, &options, &instance);
    if (status == GKRT_OK)
        status = gkrt_run(instance, NULL);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    return status;
}

/* The graph has no kernels, since the dynamic linker keeps some of what it allocates. */
START_TEST(each_allocation_may_fail)
{
    gkrt_plan_close(compile("input u8 x[999, 999]; output u8 y[999, 999];"
                            "a = x[:9]; b = x[9:]; y[:-9] = b; y[-9:] = a;"));
    /* glibc keeps the stacks of threads, and what belongs to them, from the first time. */
    ASSERT_OK(load_run_free());
    long nth = 0;
    for (bool tripped = true; tripped; nth++) {
        long before = live_blocks;
        failing_request = requests + nth;
        gkrt_status status = load_run_free();
        long leaked = live_blocks - before;
        tripped = requests > failing_request;
        failing_request = -1;
        ck_assert_int_eq(leaked, 0);
        ck_assert_msg(status == (tripped ? GKRT_NO_MEMORY : GKRT_OK),
                      "allocation %ld: status %d: %s", nth, (int)status, gkrt_last_error());
    }
    ck_assert_int_gt(nth, 20);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("allocations");
#ifdef MALLOC_IS_TAKEN
    skip_visibly("allocations", "malloc cannot be replaced in this build");
    return suite;
#endif
    TCase *tests = add_case(suite, "host");
    tcase_add_test(tests, runs_and_their_errors_allocate_nothing);
    tcase_add_test(tests, each_allocation_may_fail);
    return suite;
}
