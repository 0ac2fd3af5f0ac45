/* What must wait for a function: the load for its setup's work, while a wait for the whole device
 * must not meet its capture. The functions are this file's own, by way of `call_back`. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "runtime/gkrt_call.h"
#include "tests/runtime/support/application.h"
#include "tests/runtime/support/buffers.h"

/* Long enough for whatever does not wait to get ahead. */
enum { PAUSE_MICROSECONDS = 30000 };

static atomic_int begun, ended;

static void end_late(void *data)
{
    (void)data;
    usleep(PAUSE_MICROSECONDS);
    ended++;
}

static int enqueue_slow_work(gkrt_call *call)
{
    begun++;
    app_call(end_late, NULL, call->stream);
    return 0;
}

static const struct {
    const char *place, *options[3];
} setups[] = {{"device 1", {NULL}}, {"device 0", {"--objective=throughput", "--in-flight=3"}}};

START_TEST(a_load_waits_for_the_work_of_each_setup)
{
    gkrt_plan *plan = compile_with(format("on %s { call_back(%ju, 0); }", setups[_i].place,
                                          (uintmax_t)(uintptr_t)enqueue_slow_work),
                                   setups[_i].options);
    begun = ended = 0;
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    ck_assert_int_gt(begun, 0);
    ck_assert_int_eq(ended, begun);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static pthread_t waiter;
static gkrt_status own_wait, other_wait;

static void *wait_for_device(void *data)
{
    other_wait = gkrt_device_synchronize(0);
    return data;
}

static int start_waits(gkrt_call *call)
{
    (void)call;
    if (begun++ > 0)
        return 0;
    own_wait = gkrt_device_synchronize(0);
    int error = pthread_create(&waiter, NULL, wait_for_device, NULL);
    return error ? error : pthread_join(waiter, NULL);
}

START_TEST(a_wait_for_the_device_does_not_spoil_a_functions_capture)
{
    gkrt_plan *plan = compile(format("call_back(0, %ju);", (uintmax_t)(uintptr_t)start_waits));
    begun = 0;
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_GRAPH);
    ck_assert_int_eq(begun, 1);
    ck_assert_int_eq(own_wait, GKRT_BUSY);
    ck_assert_int_eq(other_wait, GKRT_OK);
    run(instance, NULL);
    /* A spoiled capture would have been made again. */
    ck_assert_int_eq(begun, 1);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static int wait_in_another_thread(gkrt_call *call)
{
    (void)call;
    begun++;
    int error = pthread_create(&waiter, NULL, wait_for_device, NULL);
    return error || pthread_join(waiter, NULL) || other_wait;
}

enum { PRIMARY, PRIMARY_BY_HANDLE, OWN_CONTEXT, NO_GREEN_CONTEXTS };

/* Each run has a new scalar, and so would capture the call again. */
START_TEST(another_thread_may_wait_for_the_device_during_any_run)
{
    gkrt_plan *plan = compile(format("scalar u64 changing = 0; inout u32 v[2]; scalar u32 k = 1;"
                                     "call_back(changing, %ju); stamp(v, 2, k);",
                                     (uintmax_t)(uintptr_t)wait_in_another_thread));
    gkrt_options options = platform_options();
    gkrt_instance *instance;
    gkrt_instance_info info = {.size = sizeof info};
    void *primary = app_enter_primary_context();
    options.context = _i == PRIMARY_BY_HANDLE ? primary
                      : _i == OWN_CONTEXT     ? app_create_context()
                                              : NULL;
    if (standin)
        standin->has_no_green_contexts = _i == NO_GREEN_CONTEXTS;
    ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    ck_assert_int_eq(info.replay, _i < OWN_CONTEXT ? GKRT_REPLAY_GRAPH : GKRT_REPLAY_STREAMS);
    for (uint32_t k = 1; k < 4; k++) {
        uint64_t function = (uintptr_t)wait_in_another_thread;
        int before = begun;
        WRITE(instance, "k", k);
        WRITE(instance, "changing", (uint64_t){k % 2 ? function : 0});
        ASSERT_OK(gkrt_run(instance, NULL));
        ck_assert_int_gt(begun, before);
        ASSERT_TENSOR(instance, "v", ((uint32_t[]){k, k}));
    }
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    if (_i == OWN_CONTEXT)
        app_destroy_context(options.context);
    app_leave_primary_context();
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("waits for functions");
    for (enum platform where = STANDIN; where <= GPU; where++) {
        if (!is_available(where, "waits for functions"))
            continue;
        TCase *tests = add_platform_case(suite, where);
        tcase_add_loop_test(tests, a_load_waits_for_the_work_of_each_setup, 0, COUNT_OF(setups));
        tcase_add_test(tests, a_wait_for_the_device_does_not_spoil_a_functions_capture);
        tcase_add_loop_test(tests, another_thread_may_wait_for_the_device_during_any_run, 0,
                            where == GPU ? NO_GREEN_CONTEXTS : NO_GREEN_CONTEXTS + 1);
    }
    return suite;
}
