/* The runtime as a guest of an application that has its own contexts, streams, events and captures.
 * On the stand-in, whatever would spoil a capture or leave a context changed also breaks a rule. */
#include "tests/runtime/support/guest.h"
#include "tests/runtime/support/rig.h"

static gkrt_stream wrap(void *native)
{
    gkrt_stream stream;
    ASSERT_OK(gkrt_stream_wrap(0, native, &stream));
    return stream;
}

static void *address_of(const struct rig *rig, const char *name)
{
    void *memory;
    ASSERT_OK(gkrt_address(rig->instance, name, &memory));
    return memory;
}

/* The application fills `x` before the run and copies `y` after it, and waits only at the end. */
static void run_between_own_work(void *native)
{
    gkrt_stream stream = wrap(native);
    gkrt_stream_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_stream_describe(stream, &info));
    ck_assert(info.native == native && info.context == app_current_context() && info.device == 0);
    EACH_REPLAY(replay) {
        struct rig rig = create_rig(replay);
        struct words y = create_words(1);
        block_stream(rig.gate, stream);
        app_fill(address_of(&rig, "x"), rig.x = 555, 1, native);
        enqueue_step(&rig, 7, SUBMIT(.stream = stream), NULL);
        app_copy(y.at, address_of(&rig, "y"), 4, native);
        open_gate(rig.gate);
        app_synchronize_stream(native);
        ck_assert_uint_eq(*y.at, step_result(555, 7));
        ASSERT_OK(gkrt_stream_synchronize(stream));
        destroy_words(y);
        destroy_rig(&rig);
    }
    ASSERT_OK(gkrt_stream_destroy(stream));
}

START_TEST(a_run_takes_its_place_in_the_callers_stream)
{
    app_enter_primary_context();
    void *native = app_create_stream();
    run_between_own_work(native);
    /* It is still the caller's. */
    app_synchronize_stream(native);
    app_destroy_stream(native);
    run_between_own_work(NULL);
    app_leave_primary_context();
}
END_TEST

START_TEST(only_blocking_streams_wait_for_the_legacy_stream)
{
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    gkrt_stream legacy = wrap(NULL), blocking = create_stream(GKRT_STREAM_BLOCKING),
                apart = create_stream(0);
    gkrt_job job;
    block_stream(rig.gate, legacy);
    enqueue_step(&rig, 1, SUBMIT(.stream = apart), &job);
    complete(job);
    enqueue_step(&rig, 2, SUBMIT(.stream = blocking), &job);
    assert_held(job);
    open_gate(rig.gate);
    complete(job);
    assert_sum(&rig);
    ASSERT_OK(gkrt_stream_synchronize(legacy));
    ASSERT_OK(gkrt_stream_destroy(legacy));
    ASSERT_OK(gkrt_stream_destroy(blocking));
    ASSERT_OK(gkrt_stream_destroy(apart));
    destroy_rig(&rig);
}
END_TEST

START_TEST(a_run_follows_the_callers_event)
{
    app_enter_primary_context();
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    void *native_stream = app_create_stream(), *native_event = app_create_event();
    gkrt_stream stream = wrap(native_stream);
    gkrt_event event;
    gkrt_event_info info = {.size = sizeof info};
    gkrt_job job;
    ASSERT_OK(gkrt_event_wrap(0, native_event, &event));
    ASSERT_OK(gkrt_event_describe(event, &info));
    ck_assert_ptr_eq(info.native, native_event);

    block_stream(rig.gate, stream);
    app_fill(address_of(&rig, "x"), rig.x = 555, 1, native_stream);
    app_record_event(native_event, native_stream);
    enqueue_step(&rig, 7, SUBMIT(.after = &event, .after_count = 1), &job);
    assert_held(job);
    ASSERT_STATUS(gkrt_event_query(event), GKRT_NOT_READY);
    open_gate(rig.gate);
    complete(job);
    assert_sum(&rig);
    ASSERT_OK(gkrt_event_elapsed(event, event, &(double){0}));

    ASSERT_OK(gkrt_event_destroy(event));
    ck_assert(app_event_is_complete(native_event));
    ASSERT_OK(gkrt_stream_synchronize(stream));
    ASSERT_OK(gkrt_stream_destroy(stream));
    app_destroy_event(native_event);
    app_destroy_stream(native_stream);
    destroy_rig(&rig);
    app_leave_primary_context();
}
END_TEST

static void capture_and_replay(gkrt_replay replay, struct guest g)
{
    struct rig rig = create_rig(replay);
    struct words words = create_words(3);
    const gkrt_job_options *submit = SUBMIT(.stream = g.stream);
    enqueue_step(&rig, 1, submit, NULL);
    assert_sum(&rig);

    struct rig captured = rig;
    app_begin_capture(g.native);
    ASSERT_OK(gkrt_upload(rig.instance, "x", words.pinned, 0, submit, NULL));
    enqueue_step(&captured, 2, submit, NULL);
    app_copy(words.at + 1, address_of(&rig, "y"), 4, g.native);
    app_fill(address_of(&rig, "x"), 555, 1, g.native);
    enqueue_step(&captured, 3, submit, NULL);
    ASSERT_OK(gkrt_download(rig.instance, "y", words.pinned, 8, submit, NULL));
    void *graph = app_end_capture(g.native);
    /* Nothing has run, and the instance goes on as before. */
    enqueue_step(&rig, 4, NULL, NULL);
    assert_sum(&rig);

    for (uint32_t x = 10; x < 13; x++) {
        words.at[0] = x;
        launch_and_wait(g, graph);
        ck_assert_uint_eq(words.at[1], step_result(x, 2));
        ck_assert_uint_eq(words.at[2], step_result(555, 3));
        rig.sum = fold(fold(rig.sum, words.at[1]), words.at[2]);
    }
    assert_sum(&rig);
    app_destroy_graph(graph);
    destroy_words(words);
    destroy_rig(&rig);
}

START_TEST(captured_runs_and_copies_replay_with_the_callers_graph)
{
    struct guest g = arrive();
    EACH_REPLAY(replay)
        capture_and_replay(replay, g);
    depart(g);
}
END_TEST

START_TEST(a_capture_forks_and_joins_through_events)
{
    app_enter_primary_context();
    struct rig rig = create_rig(GKRT_REPLAY_AUTO);
    void *native = app_create_stream(), *y = address_of(&rig, "y");
    gkrt_kernel *triple =
        open_kernel("_ZN4demo6tripleEPji", (gkrt_type[]){GKRT_POINTER, GKRT_I32}, 2);
    gkrt_launch launch = {.size = sizeof launch, .grid = {1}};
    gkrt_stream origin = wrap(native), side = create_stream(0);
    gkrt_event fork = create_event(GKRT_EVENT_UNTIMED), join = create_event(GKRT_EVENT_UNTIMED);

    app_begin_capture(native);
    app_fill(address_of(&rig, "x"), rig.x = 555, 1, native);
    ASSERT_OK(gkrt_event_record(fork, origin));
    ASSERT_OK(gkrt_stream_wait(side, fork));
    enqueue_step(&rig, 2, SUBMIT(.stream = side), NULL);
    ASSERT_OK(gkrt_event_record(join, side));
    ASSERT_OK(gkrt_kernel_enqueue(triple, &launch, (void *[]){&y, &(int32_t){1}},
                                  SUBMIT(.stream = origin, .after = &join, .after_count = 1),
                                  NULL));
    void *graph = app_end_capture(native);

    app_launch_graph(graph, native);
    app_synchronize_stream(native);
    uint32_t tripled = 3 * step_result(555, 2);
    ASSERT_TENSOR(rig.instance, "y", tripled);
    assert_sum(&rig);
    app_destroy_graph(graph);
    gkrt_kernel_close(triple);
    ASSERT_OK(gkrt_event_destroy(fork));
    ASSERT_OK(gkrt_event_destroy(join));
    ASSERT_OK(gkrt_stream_destroy(side));
    ASSERT_OK(gkrt_stream_destroy(origin));
    app_destroy_stream(native);
    destroy_rig(&rig);
    app_leave_primary_context();
}
END_TEST

START_TEST(a_captured_run_follows_a_programmatic_edge)
{
    struct guest g = arrive();
    gkrt_kernel *triple =
        open_kernel("_ZN4demo6tripleEPji", (gkrt_type[]){GKRT_POINTER, GKRT_I32}, 2);
    gkrt_launch launch = {.size = sizeof launch, .grid = {1}};
    const gkrt_job_options *submit = SUBMIT(.stream = g.stream);
    EACH_REPLAY(replay) {
        struct rig rig = create_rig(replay);
        void *x = address_of(&rig, "x");
        app_begin_capture(g.native);
        app_fill(x, 555, 1, g.native);
        ASSERT_OK(
            gkrt_kernel_enqueue(triple, &launch, (void *[]){&x, &(int32_t){1}}, submit, NULL));
        app_make_tail_programmatic(g.native);
        rig.x = 3 * 555;
        enqueue_step(&rig, 2, submit, NULL);
        void *graph = app_end_capture(g.native);
        launch_and_wait(g, graph);
        assert_sum(&rig);
        app_destroy_graph(graph);
        destroy_rig(&rig);
    }
    gkrt_kernel_close(triple);
    depart(g);
}
END_TEST

static void ignore(void *user, const gkrt_job_info *result)
{
    (void)user, (void)result;
}

START_TEST(what_cannot_be_captured_is_refused_and_spoils_nothing)
{
    struct guest g = arrive();
    struct rig rig = create_rig(GKRT_REPLAY_AUTO), bystander = create_rig(GKRT_REPLAY_AUTO);
    gkrt_job job;
    uint32_t word;

    app_begin_capture(g.native);
    enqueue_step(&bystander, 1, NULL, NULL);
    assert_sum(&bystander);
    ASSERT_OK(gkrt_stream_select(g.stream));
    ASSERT_FAILS(gkrt_enqueue(rig.instance, "step", NULL, &job), GKRT_BAD_ARGUMENT, "captur");
    ASSERT_STATUS(gkrt_enqueue(rig.instance, "step", SUBMIT(.callback = ignore), NULL),
                  GKRT_BAD_ARGUMENT);
    ASSERT_FAILS(gkrt_run(rig.instance, "step"), GKRT_BAD_ARGUMENT, "captur");
    ASSERT_STATUS(gkrt_read(rig.instance, "y", &word, sizeof word), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_stream_synchronize(g.stream), GKRT_BAD_ARGUMENT);
    enqueue_step(&rig, 2, NULL, NULL);
    ASSERT_OK(gkrt_stream_select(0));
    void *graph = app_end_capture(g.native);

    launch_and_wait(g, graph);
    assert_sum(&rig);
    app_destroy_graph(graph);
    destroy_rig(&bystander);
    destroy_rig(&rig);
    depart(g);
}
END_TEST

/* Uses much of the interface, and looks at the current context after each part. */
static void tour(void *context)
{
#define AS_FOUND(statement) \
    statement;              \
    ck_assert_msg(app_current_context() == context, "%s changed the context", #statement)
    AS_FOUND(struct rig rig = create_rig(GKRT_REPLAY_AUTO));
    AS_FOUND(gkrt_stream stream = create_stream(0));
    AS_FOUND(gkrt_event event = create_event(0));
    AS_FOUND(enqueue_step(&rig, 1, SUBMIT(.stream = stream), NULL));
    AS_FOUND(ASSERT_OK(gkrt_event_record(event, stream)));
    AS_FOUND(ASSERT_OK(gkrt_event_synchronize(event)));
    AS_FOUND(ASSERT_OK(gkrt_stream_synchronize(stream)));
    AS_FOUND(ASSERT_OK(gkrt_run(rig.instance, "bump")));
    AS_FOUND(ASSERT_STATUS(gkrt_bind(rig.instance, "x", (void *)4096, 4), GKRT_BAD_ARGUMENT));
    AS_FOUND(assert_sum(&rig));
    AS_FOUND(ASSERT_OK(gkrt_reset(rig.instance, NULL)));
    AS_FOUND(ASSERT_OK(gkrt_event_destroy(event)));
    AS_FOUND(ASSERT_OK(gkrt_stream_destroy(stream)));
    AS_FOUND(destroy_rig(&rig));
}

START_TEST(the_current_context_is_left_as_found)
{
    tour(NULL);
    tour(app_enter_primary_context());
    void *other = app_create_context();
    app_push_context(other);
    tour(other);
    app_pop_context();
    app_destroy_context(other);
    app_leave_primary_context();
    if (standin)
        ck_assert_uint_eq(standin->tally().context_synchronizations, 0);
}
END_TEST

START_TEST(an_instance_lives_in_the_context_that_it_is_given)
{
    gkrt_plan *plan = compile_rig();
    struct rig primary = create_rig(GKRT_REPLAY_AUTO), rig = {.x = 555};
    void *context = app_create_context();
    gkrt_options options = {.size = sizeof options, .context = context};
    app_push_context(context);
    void *native = app_create_stream(), *x = app_allocate(4);
    app_fill(x, rig.x, 1, native);
    gkrt_stream stream = wrap(native);
    app_pop_context();
    gkrt_stream foreign = create_stream(0);
    gkrt_stream_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_stream_describe(stream, &info));
    ck_assert_ptr_eq(info.context, context);

    /* The plan is in the primary context too, and the two must not share its code. */
    gkrt_instance *sibling = instantiate(plan, GKRT_REPLAY_AUTO);
    ASSERT_OK(gkrt_instance_create(plan, &options, &rig.instance));
    ASSERT_OK(gkrt_bind(rig.instance, "x", x, 4));
    enqueue_step(&rig, 1, SUBMIT(.stream = stream), NULL);
    enqueue_step(&rig, 2, NULL, NULL);
    assert_sum(&rig);
    ASSERT_STATUS(gkrt_enqueue(rig.instance, "step", SUBMIT(.stream = foreign), NULL),
                  GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_enqueue(primary.instance, "step", SUBMIT(.stream = stream), NULL),
                  GKRT_BAD_ARGUMENT);
    ck_assert_ptr_null(app_current_context());

    gkrt_instance_destroy(rig.instance);
    ASSERT_OK(gkrt_stream_destroy(stream));
    app_push_context(context);
    app_free(x);
    app_destroy_stream(native);
    app_pop_context();
    app_destroy_context(context);
    ASSERT_OK(gkrt_run(sibling, "step"));
    ASSERT_OK(gkrt_stream_destroy(foreign));
    gkrt_instance_destroy(sibling);
    destroy_rig(&primary);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(an_instance_keeps_the_primary_context_that_another_only_borrowed)
{
    gkrt_plan *plan = compile("state u32 n[1, 1]; input u32 x[1, 1]; accumulate(n, x);");
    gkrt_options options = {.size = sizeof options, .context = app_enter_primary_context()};
    gkrt_instance *borrower;
    uint32_t x = 3;
    ASSERT_OK(gkrt_instance_create(plan, &options, &borrower));
    gkrt_instance *keeper = instantiate(plan, GKRT_REPLAY_AUTO);
    gkrt_instance_destroy(borrower);
    app_leave_primary_context();
    WRITE(keeper, "x", x);
    run(keeper, NULL);
    ASSERT_TENSOR(keeper, "n", x);
    gkrt_instance_destroy(keeper);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(loading_runs_no_kernel)
{
    gkrt_plan *plan = compile("output u32 number[]; number = ticket(1);");
    gkrt_instance *instances[GKRT_REPLAY_STAGES + 1];
    EACH_REPLAY(replay)
        instances[replay] = instantiate(plan, replay);
    if (standin)
        ck_assert_uint_eq(standin->tally().launches, 0);
    /* The kernel counts its own launches. */
    uint32_t first = 0;
    run(instances[GKRT_REPLAY_GRAPH], NULL);
    ASSERT_TENSOR(instances[GKRT_REPLAY_GRAPH], "number", first);
    EACH_REPLAY(replay)
        gkrt_instance_destroy(instances[replay]);
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("as a guest");
    tcase_add_test(add_platform_case(suite, HOST), loading_runs_no_kernel);
    for (enum platform where = STANDIN; where <= GPU; where++) {
        if (!is_available(where, "as a guest"))
            continue;
        TCase *tests = add_platform_case(suite, where);
        tcase_add_test(tests, a_run_takes_its_place_in_the_callers_stream);
        tcase_add_test(tests, only_blocking_streams_wait_for_the_legacy_stream);
        tcase_add_test(tests, a_run_follows_the_callers_event);
        tcase_add_test(tests, captured_runs_and_copies_replay_with_the_callers_graph);
        tcase_add_test(tests, a_capture_forks_and_joins_through_events);
        tcase_add_test(tests, a_captured_run_follows_a_programmatic_edge);
        tcase_add_test(tests, what_cannot_be_captured_is_refused_and_spoils_nothing);
        tcase_add_test(tests, the_current_context_is_left_as_found);
        tcase_add_test(tests, an_instance_lives_in_the_context_that_it_is_given);
        tcase_add_test(tests, an_instance_keeps_the_primary_context_that_another_only_borrowed);
        tcase_add_test(tests, loading_runs_no_kernel);
    }
    return suite;
}
