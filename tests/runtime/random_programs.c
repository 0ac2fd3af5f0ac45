/* Random programs must give the bits of a plain interpreter, however they are scheduled and
 * wherever they run. GK_TEST_SEEDS sets how many are tried. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/plan/plan.h"
#include "tests/runtime/support/comparison.h"
#include "tests/runtime/support/saboteur.h"

static const char *const objectives[] = OBJECTIVES;
static const char *const stream_counts[] = {"1", "2", "5"};
/* Buffers packed tightly overlap in more ways. */
static const char *const alignments[] = {"256", "4"};

enum { USUAL_SEEDS = 16 };

/* Returns how many programmatic edges were used. */
static uint64_t check_program(const struct program *program, int seed, const char *objective,
                              const char *streams)
{
    const char *alignment = alignments[seed % COUNT_OF(alignments)];
    gkrt_plan *plan = COMPILE(program->text, "--objective", objective, "--streams", streams,
                              "--align", alignment);
    uint64_t edges = 0;
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        const char *differing = find_difference(instance, program, seed, run_sabotaged);
        if (differing)
            fputs(program->text, stderr);
        ck_assert_msg(!differing,
                      "seed %d, --objective %s --streams %s --align %s --dependent-launch %s, "
                      "replay mode %d: '%s' differs",
                      seed, objective, streams, alignment, forced_release, (int)replay, differing);
        edges += programmatic_edges(instance);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
    return edges;
}

static int batch_count(void)
{
    return (seed_count(USUAL_SEEDS) + USUAL_SEEDS - 1) / USUAL_SEEDS;
}

/* Seeds come in batches, since each test's process starts CUDA anew. */
START_TEST(programs_equal_the_interpreter)
{
    struct program program;
    for (int seed = _i; seed < seed_count(USUAL_SEEDS); seed += batch_count()) {
        generate_program(seed, &program);
        for (size_t o = 0; o < COUNT_OF(objectives); o++)
            for (size_t s = 0; s < COUNT_OF(stream_counts); s++)
                check_program(&program, seed, objectives[o], stream_counts[s]);
    }
}
END_TEST

START_TEST(dependent_launches_equal_the_interpreter)
{
    struct program program;
    uint64_t edges = 0;
    for (int seed = _i; seed < seed_count(USUAL_SEEDS); seed += batch_count()) {
        generate_program(seed, &program);
        for (size_t s = 0; s < COUNT_OF(stream_counts); s++)
            edges += check_program(&program, seed, objectives[(seed + s) % COUNT_OF(objectives)],
                                   stream_counts[s]);
    }
    ck_assert_uint_gt(edges, 0);
}
END_TEST

static void check_control_plan(const struct program *program, int seed, gkrt_plan *plan,
                               const char *options)
{
    /* The last is a graph again, with the host driving all its loops and branches. */
    for (int way = GKRT_REPLAY_GRAPH; way <= GKRT_REPLAY_STAGES + (platform != HOST); way++) {
        bool by_host = way > GKRT_REPLAY_STAGES;
        gkrt_instance *instance =
            instantiate_with(plan, by_host ? GKRT_REPLAY_GRAPH : (gkrt_replay)way,
                             by_host ? GKRT_INSTANCE_HOST_CONTROL : 0);
        const char *differing = find_difference(instance, program, seed, run_sabotaged);
        if (differing)
            fputs(program->text, stderr);
        ck_assert_msg(!differing, "seed %d, %s --dependent-launch %s, way %d: '%s' differs", seed,
                      options, forced_release, way, differing);
        gkrt_instance_destroy(instance);
    }
}

/* Returns the size of the arena. */
static uint64_t check_control_program(const struct program *program, int seed,
                                      const char *objective, const char *streams, uint64_t limit)
{
    const char *alignment = alignments[seed % COUNT_OF(alignments)];
    const char *limited = limit ? format("--memory-limit=%" PRIu64, limit) : NULL;
    gkrt_plan *plan = COMPILE(program->text, "--objective", objective, "--streams", streams,
                              "--align", alignment, limited);
    uint64_t arena = plan->arenas.at[0].size;
    ck_assert(!limit || arena <= limit);
    check_control_plan(program, seed, plan,
                       format("--objective %s --streams %s --align %s %s", objective, streams,
                              alignment, limit ? limited : ""));
    gkrt_plan_close(plan);
    return arena;
}

/* Each objective with one stream count, and then the fastest that is as small as the smallest. */
START_TEST(control_programs_equal_the_interpreter)
{
    struct program program;
    for (int seed = _i; seed < seed_count(USUAL_SEEDS); seed += batch_count()) {
        generate_control_program(seed, &program);
        for (size_t o = 0; o < COUNT_OF(objectives); o++) {
            const char *streams = stream_counts[(seed + o) % COUNT_OF(stream_counts)];
            uint64_t arena = check_control_program(&program, seed, objectives[o], streams, 0);
            if (strcmp(objectives[o], "memory") == 0)
                check_control_program(&program, seed, "latency", "5", arena);
        }
    }
}
END_TEST

START_TEST(dependent_launches_in_bodies_equal_the_interpreter)
{
    struct program program;
    for (int seed = _i; seed < seed_count(USUAL_SEEDS) / 4; seed += batch_count()) {
        generate_control_program(seed, &program);
        check_control_program(&program, seed, "latency", stream_counts[1 + seed % 2], 0);
    }
}
END_TEST

START_TEST(the_usual_runs_show_every_feature)
{
#define AS_STRING(name) #name,
    static const char *const names[] = {FEATURES(AS_STRING)};
    uint64_t seen = 0;
    struct program program;
    for (int seed = 0; seed < USUAL_SEEDS; seed++) {
        generate_control_program(seed, &program);
        struct values values = first_values();
        uint64_t random = seed;
        for (int pass = 0; pass < RUNS; pass++) {
            draw_values(&program, &values, &random);
            interpret(&program, &values);
        }
        seen |= values.features;
    }
    for (int feature = 0; feature < FEATURE_COUNT; feature++)
        ck_assert_msg(seen >> feature & 1, "no run shows %s", names[feature]);
}
END_TEST

/* Unlike `run`, it lets the stand-in's complaints pass: they would hide the wrong result. */
static void run_without_edges(gkrt_instance *instance)
{
    standin->forget_edges = true;
    ASSERT_OK(gkrt_run(instance, NULL));
    standin->forget_edges = false;
}

/* A test of the test: were the stand-in's order too kind, the one above would prove little. */
START_TEST(missing_edges_give_wrong_results)
{
    struct program program;
    generate_program(1, &program);
    gkrt_plan *plan = compile(program.text);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        ck_assert_ptr_nonnull(find_difference(instance, &program, 1, run_without_edges));
        /* Without edges, waiting for the run may have left work on its other streams. */
        ASSERT_OK(gkrt_device_synchronize(0));
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("random programs");
    tcase_add_test(add_case(suite, "generator"), the_usual_runs_show_every_feature);
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "random programs"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_loop_test(tests, programs_equal_the_interpreter, 0, batch_count());
        tcase_add_loop_test(tests, control_programs_equal_the_interpreter, 0, batch_count());
        if (p == STANDIN)
            tcase_add_test(tests, missing_edges_give_wrong_results);
        if (p == HOST)
            continue;
        EACH_RELEASE(release) {
            tests = add_dependent_case(suite, p, release);
            tcase_add_loop_test(tests, dependent_launches_equal_the_interpreter, 0, batch_count());
            tcase_add_loop_test(tests, dependent_launches_in_bodies_equal_the_interpreter, 0,
                                batch_count());
        }
        tests = add_merged_case(suite, p);
        tcase_add_loop_test(tests, dependent_launches_equal_the_interpreter, 0, batch_count());
        tcase_add_loop_test(tests, dependent_launches_in_bodies_equal_the_interpreter, 0,
                            batch_count());
    }
    return suite;
}
