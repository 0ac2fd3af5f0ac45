/* Runs that are enqueued: their handles, results and callbacks, and the order they keep. */
#include <semaphore.h>
#include <time.h>

#include "tests/runtime/support/rig.h"

/* More than an instance gives the driver at once. */
enum { BACKLOG = 40 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static gkrt_job_info result_of(gkrt_job job)
{
    gkrt_job_info result = {.size = sizeof result};
    ASSERT_OK(gkrt_job_describe(job, &result));
    return result;
}

struct note {
    unsigned calls, place;
    pthread_t thread;
    gkrt_job_info result;
};

static void take_note(void *user, const gkrt_job_info *result)
{
    static _Atomic unsigned notes;
    struct note *note = user;
    *note = (struct note){note->calls + 1, notes++, pthread_self(), *result};
}

#define NOTING(note) SUBMIT(.callback = take_note, .user = &(note))

START_TEST(a_job_is_not_ready_until_its_work_is_done)
{
    EACH_REPLAY(replay) {
        struct rig rig = create_rig(replay);
        gkrt_job job;
        hold(&rig, NULL);
        enqueue_step(&rig, 9, NULL, &job);
        ASSERT_STATUS(gkrt_job_query(job), GKRT_NOT_READY);
        ASSERT_STATUS(gkrt_job_wait(job, 0), GKRT_NOT_READY);
        ASSERT_STATUS(gkrt_job_describe(job, &(gkrt_job_info){.size = sizeof(gkrt_job_info)}),
                      GKRT_NOT_READY);
        double start = now();
        ASSERT_STATUS(gkrt_job_wait(job, 5000), GKRT_NOT_READY);
        ck_assert_double_ge(now() - start, 4990);
        open_gate(rig.gate);
        ASSERT_OK(gkrt_job_wait(job, 60e6));
        ASSERT_OK(gkrt_job_query(job));
        complete(job);
        assert_sum(&rig);
        destroy_rig(&rig);
    }
}
END_TEST

START_TEST(polling_alone_sees_a_job_end)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    gkrt_job job;
    enqueue_step(&rig, 9, NULL, &job);
    for (double start = now(); gkrt_job_query(job) == GKRT_NOT_READY && now() < start + 60e6;)
        sched_yield();
    ASSERT_OK(gkrt_job_query(job));
    complete(job);
    assert_sum(&rig);
    destroy_rig(&rig);
}
END_TEST

START_TEST(a_result_says_where_and_for_how_long)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    gkrt_stream stream = create_stream(0);
    gkrt_job slow, late;
    double start = now();
    hold(&rig, &slow);
    enqueue_step(&rig, 1, SUBMIT(.stream = stream), &late);
    assert_held(late);
    open_gate(rig.gate);
    ASSERT_OK(gkrt_job_wait(slow, GKRT_FOREVER));
    ASSERT_OK(gkrt_job_wait(late, GKRT_FOREVER));
    double span = now() - start;
    gkrt_job_info results[] = {result_of(slow), result_of(late)};
    for (const gkrt_job_info *result = results; result < results + 2; result++) {
        ck_assert_int_eq(result->status, GKRT_OK);
        ck_assert_str_eq(result->message, "");
        ck_assert_int_eq(result->backend, platform == HOST ? GKRT_BACKEND_HOST : GKRT_BACKEND_CUDA);
        ck_assert_int_eq(result->device, platform_device());
        ck_assert(result->queue_time >= 0 && result->device_time > 0);
        ck_assert(result->total_time >= 19000 && result->total_time <= span);
        ck_assert_double_le(result->queue_time + result->device_time, 1.01 * result->total_time);
    }
    ck_assert_uint_eq(results[0].stream, 0);
    ck_assert_uint_eq(results[1].stream, stream);
    /* The stand-in's clock stands still at a gate. */
    if (platform != STANDIN)
        ck_assert_double_ge(results[0].device_time, 19000);
    ck_assert_double_ge(results[1].queue_time, 15000);
    complete(slow);
    complete(late);
    ASSERT_OK(gkrt_stream_destroy(stream));
    destroy_rig(&rig);
}
END_TEST

START_TEST(calls_that_succeed_leave_the_last_error)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    gkrt_job done;
    enqueue_step(&rig, 1, NULL, &done);
    hold(&rig, NULL);
    ASSERT_STATUS(gkrt_run(rig.instance, "leap"), GKRT_NOT_FOUND);
    ASSERT_OK(gkrt_job_wait(done, 60e6));
    ck_assert_int_eq(result_of(done).status, GKRT_OK);
    ASSERT_CONTAINS(gkrt_last_error(), "leap");
    open_gate(rig.gate);
    complete(done);
    destroy_rig(&rig);
}
END_TEST

START_TEST(callbacks_come_once_and_in_order)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    struct note notes[BACKLOG] = {0};
    gkrt_job last;
    hold(&rig, NULL);
    for (uint32_t i = 0; i < BACKLOG; i++)
        enqueue_step(&rig, i, NOTING(notes[i]), i == BACKLOG - 1 ? &last : NULL);
    assert_held(last);
    ck_assert_uint_eq(notes[0].calls, 0);
    open_gate(rig.gate);
    complete(last);
    for (uint32_t i = 0; i < BACKLOG; i++) {
        ck_assert_uint_eq(notes[i].calls, 1);
        ck_assert_uint_eq(notes[i].place, i);
        ck_assert_int_eq(notes[i].result.status, GKRT_OK);
        ck_assert_int_eq(notes[i].result.device, platform_device());
        ck_assert(!pthread_equal(notes[i].thread, pthread_self()));
    }
    assert_sum(&rig);
    destroy_rig(&rig);
}
END_TEST

struct chain {
    gkrt_instance *instance;
    const uint32_t *y;
    gkrt_job job;
    uint32_t links, seen[BACKLOG];
    unsigned failures;
    sem_t ended;
};

static void extend_chain(void *user, const gkrt_job_info *result)
{
    struct chain *chain = user;
    chain->seen[chain->links++] = *chain->y;
    chain->failures += result->status != GKRT_OK;
    chain->failures += gkrt_job_release(chain->job) != GKRT_OK;
    if (chain->links == BACKLOG || gkrt_write(chain->instance, "k", &chain->links, 4) != GKRT_OK ||
        gkrt_enqueue(chain->instance, "step", SUBMIT(.callback = extend_chain, .user = chain),
                     &chain->job) != GKRT_OK)
        sem_post(&chain->ended);
}

START_TEST(a_callback_sees_its_outputs_and_may_enqueue_and_release)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    struct words y = create_words(1);
    struct chain chain = {.instance = rig.instance, .y = y.at};
    sem_init(&chain.ended, 0, 0);
    ASSERT_OK(gkrt_bind(rig.instance, "y", y.mapped, 4));
    hold(&rig, NULL);
    enqueue_step(&rig, 0, SUBMIT(.callback = extend_chain, .user = &chain), &chain.job);
    open_gate(rig.gate);
    sem_wait(&chain.ended);
    ck_assert_uint_eq(chain.links, BACKLOG);
    ck_assert_uint_eq(chain.failures, 0);
    for (uint32_t k = 0; k < BACKLOG; k++)
        ck_assert_uint_eq(chain.seen[k], step_result(rig.x, k));
    destroy_rig(&rig);
    destroy_words(y);
}
END_TEST

struct waiter {
    gkrt_instance *instance;
    gkrt_stream stream;
    gkrt_event event;
    gkrt_job job;
    gkrt_status statuses[9];
};

/* Each of these would wait for work behind a closed gate. */
static void try_waiting(void *user, const gkrt_job_info *result)
{
    (void)result;
    struct waiter *waiter = user;
    gkrt_status *status = waiter->statuses;
    uint32_t word = 0;
    *status++ = gkrt_job_wait(waiter->job, GKRT_FOREVER);
    *status++ = gkrt_stream_synchronize(waiter->stream);
    *status++ = gkrt_event_synchronize(waiter->event);
    *status++ = gkrt_device_synchronize(platform_device());
    *status++ = gkrt_instance_synchronize(waiter->instance);
    *status++ = gkrt_run(waiter->instance, "step");
    *status++ = gkrt_read(waiter->instance, "y", &word, sizeof word);
    *status++ = gkrt_write(waiter->instance, "x", &word, sizeof word);
    *status = gkrt_reset(waiter->instance, NULL);
}

START_TEST(a_callback_may_not_wait)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    struct gate later = create_gate();
    struct waiter waiter = {rig.instance, create_stream(0), create_event(0), 0, {0}};
    gkrt_job job;
    block_stream(later, waiter.stream);
    ASSERT_OK(gkrt_event_record(waiter.event, waiter.stream));
    hold(&rig, NULL);
    enqueue_step(&rig, 1, SUBMIT(.callback = try_waiting, .user = &waiter), &job);
    enqueue_step(&rig, 2, SUBMIT(.stream = waiter.stream), &waiter.job);
    open_gate(rig.gate);
    complete(job);
    open_gate(later);
    complete(waiter.job);
    for (size_t i = 0; i < COUNT_OF(waiter.statuses); i++)
        ck_assert_msg(waiter.statuses[i] == GKRT_BUSY, "wait %zu gave %d", i, waiter.statuses[i]);
    assert_sum(&rig);
    ASSERT_OK(gkrt_stream_synchronize(waiter.stream));
    ASSERT_OK(gkrt_event_destroy(waiter.event));
    ASSERT_OK(gkrt_stream_destroy(waiter.stream));
    destroy_gate(later);
    destroy_rig(&rig);
}
END_TEST

START_TEST(a_cancelled_job_is_left_out)
{
    EACH_REPLAY(replay) {
        struct rig rig = create_rig(replay);
        struct note note = {0};
        gkrt_job begun, unwanted, last;
        hold(&rig, &begun);
        for (uint32_t i = 0; i < BACKLOG; i++)
            enqueue_step(&rig, i, NULL, NULL);
        uint32_t sum_without = rig.sum;
        enqueue_step(&rig, 777, NOTING(note), &unwanted);
        rig.sum = sum_without;
        /* The same scalar, which the cancelled job must not take away with it. */
        enqueue_step(&rig, 777, NULL, &last);

        ASSERT_STATUS(gkrt_job_cancel(begun), GKRT_BUSY);
        ASSERT_OK(gkrt_job_cancel(unwanted));
        ck_assert(note.calls == 1 && pthread_equal(note.thread, pthread_self()));
        ck_assert_int_eq(note.result.status, GKRT_CANCELLED);
        ASSERT_STATUS(gkrt_job_query(unwanted), GKRT_CANCELLED);
        ASSERT_STATUS(gkrt_job_wait(unwanted, GKRT_FOREVER), GKRT_CANCELLED);
        ck_assert_int_eq(result_of(unwanted).status, GKRT_CANCELLED);
        ck_assert_str_ne(result_of(unwanted).message, "");
        assert_held(last);

        open_gate(rig.gate);
        ASSERT_OK(gkrt_job_wait(last, GKRT_FOREVER));
        ASSERT_STATUS(gkrt_job_cancel(last), GKRT_BUSY);
        ASSERT_OK(gkrt_instance_synchronize(rig.instance));
        assert_sum(&rig);
        ck_assert_uint_eq(note.calls, 1);
        ASSERT_OK(gkrt_job_release(unwanted));
        complete(begun);
        complete(last);
        destroy_rig(&rig);
    }
}
END_TEST

START_TEST(only_the_host_can_cancel_on_a_named_stream)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    gkrt_stream stream = create_stream(0), other = create_stream(0);
    gkrt_job middle, last;
    block_stream(rig.gate, stream);
    enqueue_step(&rig, 1, SUBMIT(.stream = stream), NULL);
    uint32_t sum_without = rig.sum;
    enqueue_step(&rig, 2, SUBMIT(.stream = stream), &middle);
    if (platform == HOST)
        rig.sum = sum_without;
    enqueue_step(&rig, 3, SUBMIT(.stream = other), &last);
    ASSERT_STATUS(gkrt_job_cancel(middle), platform == HOST ? GKRT_OK : GKRT_BUSY);
    /* It still follows the first step. */
    assert_held(last);
    open_gate(rig.gate);
    complete(last);
    assert_sum(&rig);
    ASSERT_OK(gkrt_job_release(middle));
    ASSERT_OK(gkrt_stream_synchronize(stream));
    ASSERT_OK(gkrt_stream_destroy(stream));
    ASSERT_OK(gkrt_stream_destroy(other));
    destroy_rig(&rig);
}
END_TEST

static void queue_a_thousand(gkrt_replay replay, gkrt_stream stream)
{
    enum { RUNS = 1000 };
    struct rig rig = create_rig(replay);
    struct words x = create_words(RUNS * BINDING_STEP), y = create_words(RUNS * BINDING_STEP);
    /* A real driver's queue would fill behind a gate. */
    if (!stream && platform != GPU)
        hold(&rig, NULL);
    for (uint32_t i = 0; i < RUNS; i++) {
        x.at[i * BINDING_STEP] = rig.x = 1000003 * i;
        ASSERT_OK(gkrt_bind(rig.instance, "x", x.mapped + i * BINDING_STEP, 4));
        ASSERT_OK(gkrt_bind(rig.instance, "y", y.mapped + i * BINDING_STEP, 4));
        enqueue_step(&rig, i * i, SUBMIT(.stream = stream), NULL);
    }
    open_gate(rig.gate);
    ASSERT_OK(gkrt_instance_synchronize(rig.instance));
    for (uint32_t i = 0; i < RUNS; i++)
        ck_assert_uint_eq(y.at[i * BINDING_STEP], step_result(1000003 * i, i * i));
    assert_sum(&rig);
    destroy_rig(&rig);
    destroy_words(x);
    destroy_words(y);
}

START_TEST(a_thousand_queued_runs_keep_their_own_scalars_and_bindings)
{
    gkrt_stream stream = create_stream(0);
    EACH_REPLAY(replay)
        queue_a_thousand(replay, 0);
    queue_a_thousand(GKRT_REPLAY_AUTO, stream);
    ASSERT_OK(gkrt_stream_destroy(stream));
}
END_TEST

START_TEST(an_instance_keeps_its_order_across_streams)
{
    gkrt_stream streams[] = {0, create_stream(0), create_stream(GKRT_STREAM_URGENT)};
    uint64_t seed = 1;
    EACH_REPLAY(replay) {
        struct rig rig = create_rig(replay);
        gkrt_job job;
        block_stream(rig.gate, streams[1]);
        enqueue_step(&rig, 1, SUBMIT(.stream = streams[1]), NULL);
        /* Some of these are held back from the driver, and the next must not overtake them. */
        for (uint32_t i = 0; i < BACKLOG / 2; i++)
            enqueue_step(&rig, i, NULL, NULL);
        enqueue_step(&rig, 2, SUBMIT(.stream = streams[2]), &job);
        assert_held(job);
        open_gate(rig.gate);
        for (uint32_t i = 0; i < 100; i++)
            enqueue_step(&rig, i, SUBMIT(.stream = streams[random_below(&seed, 3)]), NULL);
        complete(job);
        assert_sum(&rig);
        ASSERT_OK(gkrt_stream_synchronize(streams[1]));
        destroy_rig(&rig);
    }
    ASSERT_OK(gkrt_stream_destroy(streams[1]));
    ASSERT_OK(gkrt_stream_destroy(streams[2]));
}
END_TEST

START_TEST(a_blocking_run_follows_the_queued_ones)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    hold(&rig, NULL);
    for (uint32_t i = 0; i < BACKLOG; i++)
        enqueue_step(&rig, i, NULL, NULL);
    pthread_t opener = open_gate_soon(rig.gate);
    expect_step(&rig, 99);
    ASSERT_OK(gkrt_run(rig.instance, "step"));
    ck_assert(is_open(rig.gate));
    pthread_join(opener, NULL);
    assert_sum(&rig);
    destroy_rig(&rig);
}
END_TEST

START_TEST(a_released_job_goes_on)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    struct note notes[BACKLOG] = {0};
    hold(&rig, NULL);
    for (uint32_t i = 0; i < BACKLOG; i++) {
        gkrt_job job;
        enqueue_step(&rig, i, NOTING(notes[i]), &job);
        ASSERT_OK(gkrt_job_release(job));
        ASSERT_STATUS(gkrt_job_query(job), GKRT_BAD_HANDLE);
    }
    open_gate(rig.gate);
    ASSERT_OK(gkrt_instance_synchronize(rig.instance));
    assert_sum(&rig);
    for (uint32_t i = 0; i < BACKLOG; i++)
        ck_assert(notes[i].calls == 1 && notes[i].result.status == GKRT_OK);
    destroy_rig(&rig);
}
END_TEST

START_TEST(destroying_an_instance_waits_for_its_jobs)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    struct words y = create_words(1);
    struct note note = {0};
    gkrt_job last;
    ASSERT_OK(gkrt_bind(rig.instance, "y", y.mapped, 4));
    hold(&rig, NULL);
    for (uint32_t i = 0; i < BACKLOG; i++)
        enqueue_step(&rig, i, NULL, NULL);
    enqueue_step(&rig, 99, NOTING(note), &last);
    pthread_t opener = open_gate_soon(rig.gate);
    gkrt_instance_destroy(rig.instance);
    ck_assert_uint_eq(*y.at, step_result(rig.x, 99));
    ck_assert_uint_eq(note.calls, 1);
    ASSERT_OK(gkrt_job_query(last));
    ck_assert_str_eq(result_of(last).message, "");
    complete(last);
    pthread_join(opener, NULL);
    destroy_gate(rig.gate);
    destroy_words(y);
}
END_TEST

START_TEST(a_refused_job_leaves_no_trace)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    struct note note = {0};
    gkrt_job job = 0;
    int32_t too_many = 3;
    WRITE(rig.instance, "n", too_many);
    ASSERT_STATUS(gkrt_enqueue(rig.instance, "bump", NOTING(note), &job), GKRT_BAD_ARGUMENT);
    ASSERT_FAILS(gkrt_enqueue(rig.instance, "leap", NOTING(note), &job), GKRT_NOT_FOUND, "leap");
    ASSERT_STATUS(gkrt_enqueue(NULL, "step", NOTING(note), &job), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_enqueue(rig.instance, "step", &(gkrt_job_options){0}, &job),
                  GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_enqueue(rig.instance, "step", SUBMIT(.after_count = 1), &job),
                  GKRT_BAD_ARGUMENT);
    ASSERT_OK(gkrt_instance_synchronize(rig.instance));
    ck_assert(job == 0 && note.calls == 0);
    enqueue_step(&rig, 1, NULL, NULL);
    assert_sum(&rig);
    destroy_rig(&rig);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("jobs");
    for (enum platform where = HOST; where <= GPU; where++) {
        if (!is_available(where, "jobs"))
            continue;
        TCase *tests = add_platform_case(suite, where);
        tcase_add_test(tests, a_job_is_not_ready_until_its_work_is_done);
        tcase_add_test(tests, polling_alone_sees_a_job_end);
        tcase_add_test(tests, a_result_says_where_and_for_how_long);
        tcase_add_test(tests, calls_that_succeed_leave_the_last_error);
        tcase_add_test(tests, callbacks_come_once_and_in_order);
        tcase_add_test(tests, a_callback_sees_its_outputs_and_may_enqueue_and_release);
        tcase_add_test(tests, a_callback_may_not_wait);
        tcase_add_test(tests, a_cancelled_job_is_left_out);
        tcase_add_test(tests, only_the_host_can_cancel_on_a_named_stream);
        tcase_add_test(tests, a_thousand_queued_runs_keep_their_own_scalars_and_bindings);
        tcase_add_test(tests, an_instance_keeps_its_order_across_streams);
        tcase_add_test(tests, a_blocking_run_follows_the_queued_ones);
        tcase_add_test(tests, a_released_job_goes_on);
        tcase_add_test(tests, destroying_an_instance_waits_for_its_jobs);
        tcase_add_test(tests, a_refused_job_leaves_no_trace);
    }
    return suite;
}
