/* Random programs must give the bits of a plain interpreter under any limit on memory that gkc
 * takes, and must keep to it. GK_TEST_SEEDS sets how many are tried. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/instance/instance.h"
#include "tests/runtime/support/comparison.h"
#include "tests/runtime/support/saboteur.h"

enum { USUAL_SEEDS = 24, SEEDS_IN_A_BATCH = 24, MOST_OPTIONS = 12 };

static int batch_count(void)
{
    return (seed_count(USUAL_SEEDS) + SEEDS_IN_A_BATCH - 1) / SEEDS_IN_A_BATCH;
}

struct trial {
    struct program program;
    int seed;
    uint64_t random, host_memory;
    bool is_for_device;
    const char *options[MOST_OPTIONS]; /* the first is the limit */
};

static void draw_trial(struct trial *t)
{
    static const char *const objectives[] = {"latency",  "latency",    "memory",
                                             "balanced", "throughput", "pipeline"};
    uint64_t *random = &t->random;
    bool has_control = random_below(random, 2), is_gpu = platform != HOST;
    if (is_gpu && random_below(random, 3) == 0)
        generate_placed_program(t->seed, has_control, &t->program);
    else
        (has_control ? generate_control_program : generate_program)(t->seed, &t->program);
    const char **next = t->options + 1;
    *next++ = format("--objective=%s", objectives[random_below(random, COUNT_OF(objectives))]);
    *next++ = format("--streams=%u", 1 + 2 * random_below(random, 2));
    *next++ = random_below(random, 3) ? "--align=4" : "--align=256";
    *next++ = format("--effort=%u", random_below(random, 2));
    t->is_for_device = is_gpu && random_below(random, 3) == 0;
    t->host_memory = UINT64_MAX;
    switch (is_gpu ? random_below(random, 6) : 5) {
    case 0:
    case 1:
        *next = "--no-recompute";
        break;
    case 2:
        *next = "--no-spill";
        break;
    case 3:
        t->host_memory = random_below(random, 1000);
        *next = format("--host-memory=%" PRIu64, t->host_memory);
        break;
    default:
        break;
    }
}

static void set_limit(struct trial *t, uint64_t limit)
{
    t->options[0] =
        format("--%s=%" PRIu64, t->is_for_device ? "device-memory" : "memory-limit", limit);
}

/* What gkc says that it could have done, as it refuses a limit of nothing. */
static uint64_t find_least(struct trial *t)
{
    set_limit(t, 0);
    struct outcome outcome = try_compiling(t->program.text, t->options);
    const char *found = strstr(outcome.err, " found"), *bytes = found ? strchr(found, '(') : NULL;
    ck_assert_msg(outcome.status == 0 || (outcome.status == 1 && bytes),
                  "seed %d: status %d: %.1000s", t->seed, outcome.status, outcome.err);
    return bytes ? strtoull(bytes + 1, NULL, 10) : 0;
}

static size_t bytes_in_use(int device)
{
    gkrt_pool_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_pool_trim(device, 0));
    ASSERT_OK(gkrt_pool_describe(device, &info));
    return info.used_bytes;
}

/* The cache has seen every allocation, so a place's three must add up to what it has handed out. */
static uint64_t most_allocated(const struct trial *t, const gkrt_instance *instance,
                               size_t handed_out)
{
    uint64_t most = 0, sum = 0;
    for (int i = 0; i < GKP_MAX_DEVICES; i++) {
        const struct gk_place *p = &instance->places[i];
        uint64_t all = p->arena.allocated + p->tensors.allocated +
                       (p->module ? p->module->constants.allocated : 0);
        sum += p->context.device == platform_device() ? all : 0;
        most = MAX(most, t->is_for_device ? all : p->arena.allocated);
    }
    ck_assert_uint_eq(sum, handed_out);
    return most;
}

static void run_spoiled(gkrt_instance *instance)
{
    spoil_arenas(instance);
    dawdle_in_host_ops(instance);
    ASSERT_OK(gkrt_run(instance, NULL));
}

enum { RECOMPUTES = 1, SPILLS = 2, FETCHES = 4 };

static unsigned find_additions(const gkrt_plan *plan)
{
    static const unsigned by_class[] = {RECOMPUTES, FETCHES, SPILLS};
    unsigned found = 0;
    for (uint32_t i = 0; i < plan->ops.count; i++)
        if (plan->ops.at[i].flags & GKP_OP_FOR_LIMIT)
            found |= by_class[plan->streams.at[plan->ops.at[i].stream].stream_class];
    return found;
}

static void check_options_were_kept(const struct trial *t, const gkrt_plan *plan)
{
    unsigned added = find_additions(plan);
    for (const char *const *option = t->options; *option; option++) {
        ck_assert(strcmp(*option, "--no-recompute") != 0 || !(added & RECOMPUTES));
        ck_assert(strcmp(*option, "--no-spill") != 0 || !(added & (SPILLS | FETCHES)));
    }
    const struct gkp_arena *last = &plan->arenas.at[plan->arenas.count - 1];
    if (last->place == GKP_PINNED && !strstr(t->program.text, "on "))
        ck_assert_uint_le(last->size, t->host_memory);
}

/* Returns the most that it allocates. */
static uint64_t check_plan(const struct trial *t, gkrt_plan *plan)
{
    uint64_t most = 0;
    check_options_were_kept(t, plan);
    EACH_REPLAY(replay) {
        size_t before = bytes_in_use(platform_device());
        gkrt_instance *instance = instantiate(plan, replay);
        most = MAX(most, most_allocated(t, instance, bytes_in_use(platform_device()) - before));
        const char *differing = find_difference(instance, &t->program, t->seed, run_spoiled);
        if (differing)
            fputs(t->program.text, stderr);
        ck_assert_msg(!differing, "seed %d, %s, replay mode %d: '%s' differs", t->seed,
                      t->options[0], (int)replay, differing);
        gkrt_instance_destroy(instance);
    }
    return most;
}

/* The least that was reported must do, and so must anything from there to what is taken unasked. */
static unsigned try_limits(struct trial *t)
{
    uint64_t least = find_least(t), limits[] = {UINT32_MAX, least, 0};
    unsigned added = 0;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        set_limit(t, limits[i]);
        gkrt_plan *plan = compile_with(t->program.text, t->options);
        uint64_t taken = check_plan(t, plan);
        ck_assert_msg(taken <= limits[i], "seed %d, %s: it took %" PRIu64, t->seed, t->options[0],
                      taken);
        if (i == 0)
            limits[2] =
                least + random_below(&t->random, (uint32_t)(taken - MIN(taken, least)) * 2 / 3 + 1);
        added |= find_additions(plan);
        gkrt_plan_close(plan);
    }
    return added;
}

START_TEST(limited_programs_equal_the_interpreter)
{
    unsigned added = 0;
    for (int seed = _i; seed < seed_count(USUAL_SEEDS); seed += batch_count()) {
        struct trial trial = {.seed = seed, .random = seed};
        draw_trial(&trial);
        added |= try_limits(&trial);
    }
    if (seed_count(USUAL_SEEDS) == USUAL_SEEDS)
        ck_assert(added & (platform == HOST ? RECOMPUTES : SPILLS));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("random limits");
    for (enum platform p = HOST; p <= GPU; p++)
        if (is_available(p, "random limits"))
            tcase_add_loop_test(add_platform_case(suite, p), limited_programs_equal_the_interpreter,
                                0, batch_count());
    return suite;
}
