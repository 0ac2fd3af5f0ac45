/* What the runtime does when the CUDA driver fails or the GPU does not suit. After each test the
 * fixture checks that the stand-in has nothing left alive. */
#include "runtime/error.h"
#include "tests/runtime/support/platforms.h"

/* It has two streams, and every kind of work that the driver is given. */
static gkrt_plan *compile_for(const char *targets)
{
    return COMPILE("input u32 x[2, 2]; const u32 c[2, 2] = [[1, 2], [3, 4]]; scalar u32 k = 0;"
                   "output u32 y[4, 2]; output u8 z[2]; z[:] = 1;"
                   "y[0:2] = mix(flip(x), flip(c), k); y[2] = x[0]; y[3] = 8; y[2:, 0] = x[:, 1];",
                   "--target", targets, "--streams", "2");
}

static gkrt_status use(gkrt_instance *instance, uint32_t k)
{
    uint32_t x[4] = {k, 20, 30, 40}, y[8] = {0};
    uint32_t expected[8] = {124 + k, 93 + k, 62 + k, 4 * k + 1, 20, 20, 40, 8};
    GK_TRY(gkrt_write(instance, "x", x, sizeof x));
    GK_TRY(gkrt_write(instance, "k", &k, sizeof k));
    GK_TRY(gkrt_run(instance, NULL));
    GK_TRY(gkrt_read(instance, "y", y, sizeof y));
    ck_assert(memcmp(y, expected, sizeof y) == 0);
    return GKRT_OK;
}

static void arm(unsigned nth)
{
    standin->fail_countdown = nth;
    standin->failed_call = NULL;
}

static bool has_tripped(void)
{
    standin->fail_countdown = 0;
    assert_standin_is_at_rest();
    return standin->failed_call != NULL;
}

static gkrt_status create(gkrt_plan *plan, gkrt_backend backend, gkrt_replay replay,
                          gkrt_instance **instance)
{
    gkrt_options options = {.size = sizeof options, .backend = backend, .replay = replay};
    return gkrt_instance_create(plan, &options, instance);
}

static unsigned sweep_creation(gkrt_plan *plan, gkrt_replay replay)
{
    unsigned live = standin->tally().live;
    for (unsigned nth = 1;; nth++) {
        gkrt_instance *instance;
        arm(nth);
        gkrt_status status = create(plan, GKRT_BACKEND_CUDA, replay, &instance);
        if (!has_tripped()) {
            ASSERT_OK(status);
            ASSERT_OK(use(instance, nth));
            gkrt_instance_destroy(instance);
            return nth;
        }
        ck_assert_msg(status != GKRT_OK && !instance, "%s went unnoticed", standin->failed_call);
        ck_assert_int_eq(status == GKRT_NO_MEMORY,
                         strcmp(standin->failed_call, "cuMemAlloc_v2") == 0);
        ck_assert_msg(standin->tally().live == live, "%s left a leak", standin->failed_call);
    }
}

START_TEST(each_failure_in_creation_is_reported_and_undone)
{
    gkrt_plan *plan = compile_for("cuda");
    /* The driver starts only once in a process, so that is kept out of the sweep. */
    gkrt_instance_destroy(instantiate(plan, GKRT_REPLAY_AUTO));
    EACH_REPLAY(replay)
        ck_assert_uint_gt(sweep_creation(plan, replay), 30);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_failed_creation_spares_other_instances)
{
    gkrt_plan *plan = compile_for("cuda");
    gkrt_instance *bystander = instantiate(plan, GKRT_REPLAY_AUTO);
    EACH_REPLAY(replay)
        ck_assert_uint_gt(sweep_creation(plan, replay), 5);
    ASSERT_OK(use(bystander, 1));
    gkrt_instance_destroy(bystander);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(each_failure_in_use_is_reported_and_passes)
{
    gkrt_plan *plan = compile_for("cuda");
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        unsigned nth = 1;
        for (;; nth++) {
            arm(nth);
            gkrt_status status = use(instance, nth);
            if (!has_tripped())
                break;
            ASSERT_FAILS(status, GKRT_DEVICE_ERROR, "a staged failure");
            /* The same scalar again, so that a half-patched graph would not be patched anew. */
            ASSERT_OK(use(instance, nth));
        }
        ck_assert_uint_gt(nth, 10);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

static void assert_runs_on(gkrt_instance *instance, gkrt_backend backend, const char *reason)
{
    gkrt_instance_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    ck_assert_int_eq(info.backend, backend);
    ASSERT_CONTAINS(info.reason, reason);
    ASSERT_OK(use(instance, 5));
    gkrt_instance_destroy(instance);
}

START_TEST(auto_falls_back_to_the_host_and_says_why)
{
    gkrt_plan *plan = compile_for("host,cuda");
    gkrt_instance_destroy(instantiate(plan, GKRT_REPLAY_AUTO));
    gkrt_instance *instance;
    for (unsigned nth = 1;; nth++) {
        arm(nth);
        ASSERT_OK(gkrt_instance_create(plan, NULL, &instance));
        if (!has_tripped())
            break;
        bool of_signature = strcmp(standin->failed_call, "cuKernelGetParamInfo") == 0;
        ck_assert_uint_eq(standin->tally().live, 0);
        assert_runs_on(instance, GKRT_BACKEND_HOST,
                       of_signature ? "does not match" : "a staged failure");
    }
    assert_runs_on(instance, GKRT_BACKEND_CUDA, "CUDA works");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_driver_that_does_not_start_is_no_device)
{
    gkrt_plan *plan = compile_for("host,cuda");
    gkrt_instance *instance;
    arm(1);
    ASSERT_FAILS(create(plan, GKRT_BACKEND_CUDA, 0, &instance), GKRT_NO_DEVICE, "does not start");
    ck_assert_str_eq(standin->failed_call, "cuInit");
    ASSERT_OK(gkrt_instance_create(plan, NULL, &instance));
    assert_runs_on(instance, GKRT_BACKEND_HOST, "does not start");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(the_host_back_end_leaves_the_driver_alone)
{
    gkrt_plan *plan = compile_for("host,cuda");
    gkrt_instance *instance;
    arm(1);
    ASSERT_OK(create(plan, GKRT_BACKEND_HOST, 0, &instance));
    assert_runs_on(instance, GKRT_BACKEND_HOST, "asked for");
    ck_assert(!has_tripped());
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(the_wrong_gpu_is_named_with_a_remedy)
{
    gkrt_plan *plan = compile_for("cuda");
    gkrt_instance *instance;
    standin->architecture = 75;
    ASSERT_FAILS(gkrt_instance_create(plan, NULL, &instance), GKRT_UNSUPPORTED, "--arch sm_75");
    ASSERT_CONTAINS(gkrt_last_error(), STANDIN_DEVICE_NAME);
    gkrt_options second = {.size = sizeof second, .device = 1};
    ASSERT_FAILS(gkrt_instance_create(plan, &second, &instance), GKRT_NO_DEVICE, "no GPU 1");
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("driver failures");
    if (!is_available(STANDIN, "driver failures"))
        return suite;
    TCase *tests = add_platform_case(suite, STANDIN);
    tcase_add_test(tests, each_failure_in_creation_is_reported_and_undone);
    tcase_add_test(tests, a_failed_creation_spares_other_instances);
    tcase_add_test(tests, each_failure_in_use_is_reported_and_passes);
    tcase_add_test(tests, auto_falls_back_to_the_host_and_says_why);
    tcase_add_test(tests, a_driver_that_does_not_start_is_no_device);
    tcase_add_test(tests, the_host_back_end_leaves_the_driver_alone);
    tcase_add_test(tests, the_wrong_gpu_is_named_with_a_remedy);
    return suite;
}
