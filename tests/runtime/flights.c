/* Runs in flight: what may overlap, what must not, and what it costs in memory. */
#include <unistd.h>

#include "runtime/instance/instance.h"
#include "tests/runtime/support/buffers.h"
#include "tests/runtime/support/gate.h"
#include "tests/runtime/support/mutant.h"

enum { WORDS = 64, FRAMES = 150, FRAME_BYTES = WORDS * sizeof(uint32_t) };

static const char *const objectives[] = {"throughput", "pipeline"};
static const char *const running_sum =
    "input u32 x[8, 8] on host; output u32 y[8, 8] on host; state u32 sum[8, 8];"
    "t = flip(flip(x)); accumulate(sum, t); u = sum; y = flip(flip(u));";

/* The same through gkrt_run, one frame after another, of a plan without runs in flight. */
static void run_one_by_one(const uint32_t *x, uint32_t *y)
{
    gkrt_plan *plan = compile(running_sum);
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    for (size_t f = 0; f < FRAMES; f++) {
        ASSERT_OK(gkrt_write(instance, "x", x + f * WORDS, FRAME_BYTES));
        run(instance, NULL);
        ASSERT_OK(gkrt_read(instance, "y", y + f * WORDS, FRAME_BYTES));
    }
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}

START_TEST(frames_see_state_in_their_order)
{
    static uint32_t x[FRAMES * WORDS], y[FRAMES * WORDS], expected[FRAMES * WORDS];
    const char *names[] = {"x", "y"};
    void *memory[] = {x, y};
    size_t sizes[] = {sizeof x, sizeof y};
    fill_randomly(x, sizeof x, 1);
    run_one_by_one(x, expected);
    gkrt_plan *plan = COMPILE(running_sum, "--objective", objectives[_i], "--in-flight", "3");
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        void *own = address_of(instance, "x");
        memset(y, 0, sizeof y);
        ASSERT_FAILS(gkrt_run_frames(instance, NULL, FRAMES + 1, 2, names, memory, sizes),
                     GKRT_BAD_ARGUMENT, "are not 151 frames of 'x'");
        ASSERT_OK(gkrt_run_frames(instance, NULL, FRAMES, 2, names, memory, sizes));
        ck_assert_mem_eq(y, expected, sizeof y);
        ck_assert_ptr_eq(address_of(instance, "x"), own);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

static gkrt_instance *instantiate_on_four_threads(gkrt_plan *plan)
{
    gkrt_options options = platform_options();
    gkrt_instance *instance;
    options.threads = 4;
    ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
    return instance;
}

enum sharing { NOTHING_SHARED, OUTPUT_SHARED, TOKEN_SHARED, SHARING_COUNT };

/* Two runs each have a gate of their own. The second reaches its gate while the first is held at
 * its own only if they share nothing. */
START_TEST(runs_overlap_unless_they_share_something)
{
    gkrt_plan *plan =
        COMPILE(format("token turn; inout u32 flags[2]; output u32 passed[];"
                       "kernel test.hold(out u32 passed[], inout u32 flags[2], %s token t) {"
                       "symbol \"gate\"; grid 1; block 1; } passed = hold(flags, turn);",
                       _i == TOKEN_SHARED ? "inout" : "in"),
                "--objective", "throughput");
    gkrt_instance *instance = instantiate_on_four_threads(plan);
    struct gate gates[] = {create_gate(), create_gate()};
    void *outputs[] = {new_buffer(4), new_buffer(4)};
    for (int i = 0; i < 2; i++) {
        bind_gate(gates[i], instance);
        ASSERT_OK(gkrt_bind(instance, "passed", outputs[i && _i != OUTPUT_SHARED], 4));
        ASSERT_OK(gkrt_enqueue(instance, NULL, NULL, NULL));
    }
    await_arrival(gates[0]);
    if (_i == NOTHING_SHARED) {
        await_arrival(gates[1]);
    } else {
        usleep(30000);
        ck_assert(!has_arrived(gates[1]));
    }
    open_gate(gates[1]);
    open_gate(gates[0]);
    ASSERT_OK(gkrt_instance_synchronize(instance));
    gkrt_instance_destroy(instance);
    for (int i = 0; i < 2; i++)
        destroy_gate(gates[i]);
    gkrt_plan_close(plan);
    free_buffers();
}
END_TEST

START_TEST(a_failed_frame_is_reported_and_later_runs_work)
{
    static uint32_t x[FRAMES], y[FRAMES];
    gkrt_plan *plan = COMPILE("input u32 x[1, 1] on host; output u32 y[1, 1] on host;"
                              "t = x; check t == 0, \"a bad frame\"; y = flip(t);",
                              "--objective", objectives[_i]);
    gkrt_instance *instance = instantiate_on_four_threads(plan);
    for (uint32_t is_bad = 2; is_bad-- > 0;) {
        x[FRAMES / 2] = is_bad;
        ASSERT_STATUS(gkrt_run_frames(instance, NULL, FRAMES, 2, (const char *[]){"x", "y"},
                                      (void *[]){x, y}, (size_t[]){sizeof x, sizeof y}),
                      is_bad ? GKRT_RUN_FAILED : GKRT_OK);
        ASSERT_CONTAINS(gkrt_last_error(), "a bad frame");
    }
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(no_frame_begins_after_a_failed_one)
{
    static uint32_t x[FRAMES] = {[5] = 1};
    gkrt_plan *plan =
        compile("input u32 x[]; state u32 count[1]; check x == 0; bump(count, 1, 1);");
    gkrt_instance *instance = instantiate_on_four_threads(plan);
    ASSERT_FAILS(gkrt_run_frames(instance, NULL, FRAMES, 1, (const char *[]){"x"}, (void *[]){x},
                                 (size_t[]){sizeof x}),
                 GKRT_RUN_FAILED, "in frame 5");
    ASSERT_TENSOR(instance, "count", (uint32_t){5});
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static gkrt_plan *compile_chain(const char *objective, const char *in_flight)
{
    return COMPILE("input u32 x[8, 8]; output u32 y[8, 8]; state u32 s[8, 8];"
                   "a = flip(x); b = flip(a); accumulate(s, b); c = flip(b); y = flip(c);",
                   "--objective", objective, "--in-flight", in_flight, "--target", "host");
}

START_TEST(the_interval_is_that_of_what_runs_must_share)
{
    gkrt_schedule_info one = {.size = sizeof one}, many = one;
    gkrt_plan *alone = compile_chain(objectives[_i], "1"),
              *plan = compile_chain(objectives[_i], "4");
    ASSERT_OK(gkrt_plan_schedule(alone, GKRT_BACKEND_HOST, NULL, &one));
    ASSERT_OK(gkrt_plan_schedule(plan, GKRT_BACKEND_HOST, NULL, &many));
    ck_assert_double_eq(one.interval, one.total_cost);
    ck_assert_double_ge(many.interval, many.total_cost / 4);
    ck_assert_double_lt(many.interval, many.total_cost / 3);
    gkrt_plan_close(alone);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(the_verifier_needs_every_turn_and_every_copy_of_a_ring)
{
    gkrt_plan *plan = compile_chain(objectives[_i], "4");
    ck_assert(plan->turns.count > 0 && plan->rings.count > 0);
    struct mutant mutant = mutate(plan);
    for (size_t i = 0; i < plan->turns.count; i++)
        EDIT(mutant, gkp_turn, &plan->turns.at[i])->distance++;
    ASSERT_STATUS(judge(mutant), GKRT_BAD_PLAN);
    for (size_t i = 0; i < plan->rings.count; i++) {
        mutant = mutate(plan);
        EDIT(mutant, gkp_ring, &plan->rings.at[i])->copies /= 2;
        ASSERT_STATUS(judge(mutant), GKRT_BAD_PLAN);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(the_command_feeds_frames_from_files)
{
    static const uint32_t x[3][2] = {{1, 2}, {3, 4}, {5, 6}}, shared[2] = {10, 20};
    gkrt_plan_close(COMPILE("input u32 x[1, 1] on host; input u32 k[1, 1]; inout u32 v[1, 2];"
                            "output u32 y[1, 1] on host; state u32 s[1, 1];"
                            "accumulate(s, x); y = s; v[:, 1:] = k;",
                            "--objective", objectives[_i]));
    put_bytes("x.bin", x, 3 * sizeof(uint32_t));
    put_bytes("k.bin", shared, sizeof(uint32_t));
    put_bytes("v.bin", x, sizeof x);
    show_platform_to_children();
#define INPUTS "--in", "x=x.bin", "--in", "k=k.bin", "--in", "v=v.bin"
    struct outcome outcome = GKC("run", "g.gkp", "--frames", "3", INPUTS);
    ASSERT_SUCCEEDS(outcome);
    ck_assert_str_eq(outcome.out, "v: u32[3, 1, 2] = 1 10 3 10 5 10\n"
                                  "y: u32[3, 1, 1] = 1 9 66\n"
                                  "s: u32[1, 1] = 66\n");
    ASSERT_SUCCEEDS(GKC("run", "g.gkp", "--frames", "3", INPUTS, "--out", "y=y.npy"));
    ASSERT_CONTAINS(get_bytes("y.npy", NULL) + 10, "(3,1,1,)");
    ASSERT_CONTAINS(GKC("run", "g.gkp", "--frames", "2", INPUTS).err, "u32[2, 1, 1] takes 8");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("runs in flight");
    TCase *plans = add_case(suite, "plans");
    tcase_add_loop_test(plans, the_interval_is_that_of_what_runs_must_share, 0, 2);
    tcase_add_loop_test(plans, the_verifier_needs_every_turn_and_every_copy_of_a_ring, 0, 2);
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "runs in flight"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_loop_test(tests, frames_see_state_in_their_order, 0, 2);
        tcase_add_test(tests, no_frame_begins_after_a_failed_one);
        tcase_add_loop_test(tests, runs_overlap_unless_they_share_something, 0, SHARING_COUNT);
        tcase_add_loop_test(tests, the_command_feeds_frames_from_files, 0, 2);
        tcase_add_loop_test(tests, a_failed_frame_is_reported_and_later_runs_work, 0, 2);
    }
    return suite;
}
