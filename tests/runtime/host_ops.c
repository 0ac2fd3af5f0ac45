/* Host ops in a run on a GPU: the thread that they are on, and what they may do there. */
#include "runtime/gkrt_call.h"
#include "tests/runtime/control.h"
#include "tests/runtime/support/guest.h"

static pthread_t op_thread;

/* In a CUDA callback these calls fail, and beside work that needs the op they never return. */
static int use_cuda(gkrt_call *call)
{
    (void)call;
    op_thread = pthread_self();
    app_free(app_allocate(256));
    return gkrt_device_synchronize(0);
}

static const char *const cuda_users[] = {
    "on host { call_back(0, USE_CUDA); bump(v, 1, 1); }",
    /* A kernel that could load CUDA is treated as if it did. */
    "library own { host \"loader.c\"; } kernel own.load(inout u32 v[1], u64 call); load(v, "
    "USE_CUDA);"};

START_TEST(a_host_op_may_call_cuda)
{
    put_text("loader.c", "#include <dlfcn.h>\n#include <stdint.h>\n"
                         "void load(uint32_t *v, uint64_t call)"
                         "{ *v += dlopen(0, RTLD_NOW) && !((int (*)(void *))call)(0); }");
    gkrt_plan *plan =
        compile(format("param USE_CUDA = %ju; inout u32 v[1]; bump(v, 1, 10); %s bump(v, 1, 100);",
                       (uintmax_t)(uintptr_t)use_cuda, cuda_users[_i]));
    struct guest guest = arrive();
    EACH_REPLAY(replay) {
        gkrt_instance *instance = create(plan, replay, 0);
        ASSERT_OK(gkrt_run(instance, NULL));
        ASSERT_OK(gkrt_enqueue(instance, NULL, NULL, NULL));
        ck_assert_uint_eq(get(instance, "v"), 222);
        ck_assert(pthread_equal(op_thread, pthread_self()));
        app_begin_capture(guest.native);
        ASSERT_FAILS(gkrt_enqueue(instance, NULL, SUBMIT(.stream = guest.stream), NULL),
                     GKRT_UNSUPPORTED, "needs the host");
        ck_assert(app_abandon_capture(guest.native));
        gkrt_instance_destroy(instance);
    }
    depart(guest);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(what_needs_a_failed_host_function_does_not_run)
{
    gkrt_plan *plan = compile("inout u32 v[1]; inout u32 w[1]; scalar u32 value = 13; t = v;"
                              "on host { stamp(t, 1, value); } w = t;");
    EACH_REPLAY(replay) {
        gkrt_instance *instance = create(plan, replay, 0);
        put(instance, "w", 5);
        ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_RUN_FAILED, "unlucky");
        ck_assert_uint_eq(get(instance, "w"), 5);
        put(instance, "value", 12);
        ASSERT_OK(gkrt_run(instance, NULL));
        ck_assert_uint_eq(get(instance, "w"), 12);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

static struct gate gate;

static int open_the_gate(gkrt_call *call)
{
    (void)call;
    open_gate(gate);
    return 0;
}

/* The kernel ends in time only if the host op is called while it runs. */
START_TEST(a_host_op_overlaps_kernels_that_it_does_not_need)
{
    gkrt_plan *plan = compile(format("inout u32 flags[2]; output u32 passed[];"
                                     "passed = gate(flags); on host { call_back(0, %ju); }",
                                     (uintmax_t)(uintptr_t)open_the_gate));
    for (gkrt_replay replay = GKRT_REPLAY_GRAPH; replay <= GKRT_REPLAY_STREAMS; replay++) {
        gkrt_instance *instance = create(plan, replay, 0);
        bind_gate(gate = create_gate(), instance);
        ASSERT_OK(gkrt_run(instance, NULL));
        ck_assert_uint_eq(get(instance, "passed"), 1);
        gkrt_instance_destroy(instance);
        destroy_gate(gate);
    }
    gkrt_plan_close(plan);
}
END_TEST

/* Whatever thread the driver calls back on, it does not have that much stack. */
START_TEST(a_plain_host_kernel_holds_nobody_up_and_has_a_full_stack)
{
    put_text("deep.c", "void deep(unsigned *v) { volatile char b[24 << 20];"
                       "for (int i = sizeof b; (i -= 1024) >= 0;) b[i] = 1; *v += b[0]; }");
    gkrt_plan *plan = compile("library own { host \"deep.c\"; } kernel own.deep(inout u32 v[1]);"
                              "inout u32 flags[2]; output u32 passed[]; inout u32 v[1];"
                              "passed = gate(flags); v[0] = passed; deep(v); bump(v, 1, 10);");
    set_stack_limit(32 << 20);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = create(plan, replay, 0);
        bind_gate(gate = create_gate(), instance);
        ASSERT_OK(gkrt_enqueue(instance, NULL, NULL, NULL));
        open_gate(gate);
        ck_assert_uint_eq(get(instance, "v"), 12);
        gkrt_instance_destroy(instance);
        destroy_gate(gate);
    }
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("host ops");
    for (enum platform where = STANDIN; where <= GPU; where++) {
        if (!is_available(where, "host ops"))
            continue;
        TCase *tests = add_platform_case(suite, where);
        tcase_add_loop_test(tests, a_host_op_may_call_cuda, 0, COUNT_OF(cuda_users));
        tcase_add_test(tests, what_needs_a_failed_host_function_does_not_run);
        tcase_add_test(tests, a_host_op_overlaps_kernels_that_it_does_not_need);
        tcase_add_test(tests, a_plain_host_kernel_holds_nobody_up_and_has_a_full_stack);
    }
    return suite;
}
