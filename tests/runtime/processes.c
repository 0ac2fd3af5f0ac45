/* The runtime in a process that forks, or that has changed its stack limit. */
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/runtime/support/buffers.h"
#include "tests/runtime/support/rig.h"

/* Check's assertions belong to the test's own process, so the child gives the line as its status.
 */
#define EXPECT(condition)          \
    do {                           \
        if (!(condition))          \
            _exit(__LINE__ % 256); \
    } while (0)

static pid_t fork_with_time_limit(void)
{
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(30);
    }
    return child;
}

static void assert_child_succeeds(pid_t child)
{
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg(status == 0, "the child ends with %d, at signal %d", WEXITSTATUS(status),
                  WTERMSIG(status));
}

/* Workers are busy or asleep at the fork, and jobs are waiting. */
START_TEST(a_child_can_only_destroy_what_it_inherits)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    gkrt_stream stream = create_stream(0);
    gkrt_event event = create_event(0);
    gkrt_launch launch = {.size = sizeof launch, .grid = {1}};
    gkrt_job job;
    void *memory;
    uint32_t word;
    ASSERT_OK(gkrt_memory_allocate(platform_device(), 256, &memory));
    hold(&rig, NULL);
    enqueue_step(&rig, 1, SUBMIT(.stream = stream), &job);
    ASSERT_OK(gkrt_event_record(event, stream));
    ASSERT_OK(gkrt_stream_select(stream));
    pid_t child = fork_with_time_limit();
    if (child == 0) {
        EXPECT(gkrt_run(rig.instance, "step") == GKRT_BAD_HANDLE &&
               strstr(gkrt_last_error(), "fork"));
        EXPECT(gkrt_enqueue(rig.instance, "step", NULL, NULL) == GKRT_BAD_HANDLE);
        EXPECT(gkrt_read(rig.instance, "y", &word, sizeof word) == GKRT_BAD_HANDLE);
        EXPECT(gkrt_instance_synchronize(rig.instance) == GKRT_BAD_HANDLE);
        EXPECT(gkrt_job_wait(job, GKRT_FOREVER) == GKRT_BAD_HANDLE);
        EXPECT(gkrt_stream_synchronize(stream) == GKRT_BAD_HANDLE);
        EXPECT(gkrt_stream_synchronize(0) == GKRT_BAD_HANDLE);
        EXPECT(gkrt_event_synchronize(event) == GKRT_BAD_HANDLE);
        EXPECT(gkrt_kernel_run(rig.gate.kernel, &launch, (void *[]){&memory, &memory}) ==
               GKRT_BAD_HANDLE);
        EXPECT(gkrt_device_synchronize(platform_device()) ==
               (platform == HOST ? GKRT_OK : GKRT_NO_DEVICE));
        gkrt_instance_destroy(rig.instance);
        gkrt_kernel_close(rig.gate.kernel);
        EXPECT(!gkrt_job_release(job) && !gkrt_event_destroy(event) &&
               !gkrt_stream_destroy(stream));
        EXPECT(!gkrt_pinned_destroy(rig.gate.words.pinned) && !gkrt_memory_free(memory));
        _exit(0);
    }
    assert_child_succeeds(child);
    open_gate(rig.gate);
    complete(job);
    assert_sum(&rig);
    ASSERT_OK(gkrt_stream_synchronize(stream));
    ASSERT_OK(gkrt_stream_select(0));
    ASSERT_OK(gkrt_event_destroy(event));
    ASSERT_OK(gkrt_stream_destroy(stream));
    ASSERT_OK(gkrt_memory_free(memory));
    destroy_rig(&rig);
}
END_TEST

static _Atomic bool is_over;

static void *make_instances(void *plan)
{
    gkrt_options options = platform_options();
    gkrt_instance *instance;
    while (!is_over && gkrt_instance_create(plan, &options, &instance) == GKRT_OK) {
        gkrt_enqueue(instance, "step", NULL, NULL);
        gkrt_instance_destroy(instance);
    }
    return NULL;
}

/* Another thread may hold any of the runtime's locks at the fork. */
START_TEST(a_child_makes_its_own_instances_of_an_inherited_plan)
{
    gkrt_plan *plan = compile_rig();
    gkrt_instance *kept = instantiate(plan, GKRT_REPLAY_AUTO), *own;
    gkrt_options options = platform_options();
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, make_instances, plan), 0);
    for (int i = 0; i < 30; i++) {
        pid_t child = fork_with_time_limit();
        if (child == 0) {
            uint32_t x = 7, y;
            EXPECT(!gkrt_instance_create(plan, &options, &own) && !gkrt_write(own, "x", &x, 4));
            gkrt_instance_destroy(kept);
            EXPECT(!gkrt_enqueue(own, "step", NULL, NULL) && !gkrt_read(own, "y", &y, 4));
            gkrt_instance_destroy(own);
            gkrt_plan_close(plan);
            _exit(y != step_result(7, 0));
        }
        assert_child_succeeds(child);
    }
    is_over = true;
    pthread_join(thread, NULL);
    gkrt_instance_destroy(kept);
    gkrt_plan_close(plan);
}
END_TEST

static const uint64_t stack_limits[] = {48 << 20, RLIM_INFINITY};

START_TEST(workers_have_the_main_threads_stack)
{
    put_text("deep.c", "void deep(unsigned *v) { volatile char b[40 << 20];"
                       "for (int i = sizeof b; (i -= 1024) >= 0;) b[i] = 1; *v = b[0]; }");
    gkrt_plan *plan = compile("library own { host \"deep.c\"; }"
                              "kernel own.deep(out u32 v[]) { cost 1ms; }"
                              "output u32 v[4]; for i in 0..4 { v[i] = deep(); }");
    set_stack_limit(stack_limits[_i]);
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    ASSERT_OK(gkrt_enqueue(instance, NULL, NULL, NULL));
    ASSERT_TENSOR(instance, "v", ((uint32_t[]){1, 1, 1, 1}));
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("processes");
    for (enum platform where = HOST; where <= GPU; where++) {
        if (!is_available(where, "processes"))
            continue;
        TCase *tests = add_platform_case(suite, where);
        tcase_add_test(tests, a_child_can_only_destroy_what_it_inherits);
        if (where != HOST)
            continue;
        if (IS_SANITIZED)
            skip_visibly(SKIP_BUILD, "forks beside other threads",
                         "a sanitizer's allocator does not survive them");
        else
            tcase_add_test(tests, a_child_makes_its_own_instances_of_an_inherited_plan);
        tcase_add_loop_test(tests, workers_have_the_main_threads_stack, 0, COUNT_OF(stack_limits));
    }
    return suite;
}
