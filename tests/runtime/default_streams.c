/* Work that is given no stream, beside an application that uses CUDA's default streams. */
#include "tests/runtime/support/buffers.h"
#include "tests/runtime/support/guest.h"
#include "tests/runtime/support/rig.h"

/* CUDA's names for the legacy stream and the per-thread one. In the tests, `_i` chooses. */
static void *const default_streams[] = {(void *)1, (void *)2};

struct scene {
    void *native;
    gkrt_stream stream;
    struct rig rig;
    struct words seen;
};

static struct scene set_scene(int which, gkrt_replay replay)
{
    app_enter_primary_context();
    struct scene s = {default_streams[which], 0, create_rig(replay), create_words(1)};
    ASSERT_OK(gkrt_stream_wrap(0, s.native, &s.stream));
    return s;
}

static void end_scene(struct scene *s)
{
    ASSERT_OK(gkrt_stream_synchronize(s->stream));
    ASSERT_OK(gkrt_stream_destroy(s->stream));
    destroy_words(s->seen);
    destroy_rig(&s->rig);
    app_leave_primary_context();
}

/* The application's fill waits behind a gate, which opens while the caller blocks. */
static pthread_t fill_late(struct scene *s, void *memory, uint32_t value)
{
    close_gate(s->rig.gate);
    block_stream(s->rig.gate, s->stream);
    app_fill(memory, value, 1, s->native);
    return open_gate_soon(s->rig.gate);
}

START_TEST(blocking_calls_follow_the_default_stream)
{
    EACH_REPLAY(replay) {
        struct scene s = set_scene(_i, replay);
        gkrt_instance *instance = s.rig.instance;
        void *x = address_of(instance, "x");
        uint32_t got;

        pthread_t opener = fill_late(&s, x, s.rig.x = 555);
        expect_step(&s.rig, 7);
        ASSERT_OK(gkrt_run(instance, "step"));
        pthread_join(opener, NULL);
        assert_sum(&s.rig);

        opener = fill_late(&s, x, 556);
        ASSERT_TENSOR(instance, "x", (uint32_t){556});
        pthread_join(opener, NULL);

        opener = fill_late(&s, x, 557);
        WRITE(instance, "x", (uint32_t){558});
        pthread_join(opener, NULL);
        app_synchronize_stream(s.native);
        ASSERT_TENSOR(instance, "x", (uint32_t){558});

        opener = fill_late(&s, address_of(instance, "sum"), 559);
        ASSERT_OK(gkrt_reset(instance, NULL));
        pthread_join(opener, NULL);
        app_synchronize_stream(s.native);
        ASSERT_TENSOR(instance, "sum", (uint32_t){0});

        opener = fill_late(&s, x, 560);
        ASSERT_OK(gkrt_memory_copy(0, &got, x, sizeof got));
        pthread_join(opener, NULL);
        ck_assert_uint_eq(got, 560);
        end_scene(&s);
    }
}
END_TEST

START_TEST(a_read_of_host_memory_follows_the_default_stream)
{
    struct scene s = set_scene(_i, GKRT_REPLAY_AUTO);
    gkrt_plan *plan = compile("inout u32 v[1] on pinned; bump(v, 1, 1);");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    pthread_t opener = fill_late(&s, address_of(instance, "v"), 41);
    ASSERT_TENSOR(instance, "v", (uint32_t){41});
    pthread_join(opener, NULL);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    end_scene(&s);
}
END_TEST

START_TEST(a_single_launch_follows_the_default_stream)
{
    struct scene s = set_scene(_i, GKRT_REPLAY_AUTO);
    gkrt_kernel *bump =
        open_kernel("bump", (gkrt_type[]){GKRT_POINTER, GKRT_I32, GKRT_I32, GKRT_U8}, 4);
    gkrt_launch launch = {.size = sizeof launch, .grid = {1}};
    void *arguments[] = {&s.seen.mapped, &(int32_t){1}, &(int32_t){1}, &(uint8_t){1}};
    ASSERT_OK(gkrt_kernel_run(bump, &launch, arguments));
    pthread_t opener = fill_late(&s, s.seen.mapped, 41);
    ASSERT_OK(gkrt_kernel_run(bump, &launch, arguments));
    ck_assert_uint_eq(*s.seen.at, 42);
    pthread_join(opener, NULL);
    gkrt_kernel_close(bump);
    end_scene(&s);
}
END_TEST

/* Only CUDA's own call waits for anything. */
START_TEST(jobs_are_in_the_default_streams_order_at_once)
{
    EACH_REPLAY(replay) {
        struct scene s = set_scene(_i, replay);
        block_stream(s.rig.gate, s.stream);
        app_fill(address_of(s.rig.instance, "x"), s.rig.x = 555, 1, s.native);
        for (uint32_t k = 0; k < 24; k++)
            enqueue_step(&s.rig, k, NULL, NULL);
        app_copy(s.seen.at, address_of(s.rig.instance, "sum"), 4, s.native);
        open_gate(s.rig.gate);
        app_synchronize_stream(s.native);
        ck_assert_uint_eq(*s.seen.at, s.rig.sum);
        end_scene(&s);
    }
}
END_TEST

START_TEST(runs_in_flight_are_in_the_default_streams_order)
{
    struct scene s = set_scene(_i, GKRT_REPLAY_AUTO);
    gkrt_plan *plan =
        COMPILE("input u32 x[1, 1]; state u32 sum[1, 1]; accumulate(sum, advance(x, 1));",
                "--objective=throughput");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    uint32_t sum = 0;
    block_stream(s.rig.gate, s.stream);
    for (uint32_t x = 1; x < 7; x++) {
        app_fill(address_of(instance, "x"), x, 1, s.native);
        ASSERT_OK((_i ? gkrt_enqueue_per_thread : gkrt_enqueue)(instance, NULL, NULL, NULL));
        sum = fold(sum, 5 * x + 1);
    }
    app_copy(s.seen.at, address_of(instance, "sum"), 4, s.native);
    open_gate(s.rig.gate);
    app_synchronize_stream(s.native);
    ck_assert_uint_eq(*s.seen.at, sum);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    end_scene(&s);
}
END_TEST

START_TEST(a_captured_default_stream_is_refused_and_not_spoiled)
{
    struct scene s = set_scene(1, GKRT_REPLAY_AUTO);
    app_begin_capture(s.native);
    ASSERT_FAILS(gkrt_run(s.rig.instance, "step"), GKRT_BAD_ARGUMENT, "being captured");
    ASSERT_FAILS(gkrt_enqueue(s.rig.instance, "step", NULL, NULL), GKRT_BAD_ARGUMENT, "wrap");
    enqueue_step(&s.rig, 3, SUBMIT(.stream = s.stream), NULL);
    void *graph = app_end_capture(s.native);
    app_launch_graph(graph, s.native);
    assert_sum(&s.rig);
    app_destroy_graph(graph);
    end_scene(&s);
}
END_TEST

/* Whichever of them the device reaches first, a job is either cancelled or done. */
START_TEST(cancelling_may_race_with_the_device)
{
    enum { JOBS = 64, ROUNDS = 20 };
    struct scene s = set_scene(0, GKRT_REPLAY_AUTO);
    gkrt_job jobs[JOBS];
    unsigned cancelled = 0;
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t sum = s.rig.sum;
        close_gate(s.rig.gate);
        hold(&s.rig, NULL);
        for (uint32_t k = 0; k < JOBS; k++)
            enqueue_step(&s.rig, k, NULL, &jobs[k]);
        bool is_out[JOBS] = {[JOBS - 1] = gkrt_job_cancel(jobs[JOBS - 1]) == GKRT_OK};
        open_gate(s.rig.gate);
        ASSERT_OK(gkrt_job_wait(jobs[round], GKRT_FOREVER));
        for (uint32_t k = 0; k < JOBS - 1; k++)
            is_out[k] = k % 3 && gkrt_job_cancel(jobs[k]) == GKRT_OK;
        for (uint32_t k = 0; k < JOBS; k++) {
            ck_assert_int_eq(gkrt_job_wait(jobs[k], GKRT_FOREVER),
                             is_out[k] ? GKRT_CANCELLED : GKRT_OK);
            ASSERT_OK(gkrt_job_release(jobs[k]));
            sum = is_out[k] ? sum : fold(sum, step_result(s.rig.x, k));
            cancelled += is_out[k];
        }
        s.rig.sum = sum;
        assert_sum(&s.rig);
    }
    ck_assert_uint_ge(cancelled, ROUNDS);
    /* The graph keeps its guard, which a cancelled job must not leave closed. */
    expect_step(&s.rig, 5);
    ASSERT_OK(gkrt_run(s.rig.instance, "step"));
    assert_sum(&s.rig);
    end_scene(&s);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("default streams");
    for (enum platform where = STANDIN; where <= GPU; where++) {
        if (!is_available(where, "default streams"))
            continue;
        TCase *tests = add_platform_case(suite, where);
        tcase_add_loop_test(tests, blocking_calls_follow_the_default_stream, 0, 2);
        tcase_add_loop_test(tests, a_read_of_host_memory_follows_the_default_stream, 0, 2);
        tcase_add_loop_test(tests, a_single_launch_follows_the_default_stream, 0, 2);
        tcase_add_loop_test(tests, jobs_are_in_the_default_streams_order_at_once, 0, 2);
        tcase_add_loop_test(tests, runs_in_flight_are_in_the_default_streams_order, 0, 2);
        tcase_add_test(tests, a_captured_default_stream_is_refused_and_not_spoiled);
        tcase_add_test(tests, cancelling_may_race_with_the_device);
    }
    return suite;
}
