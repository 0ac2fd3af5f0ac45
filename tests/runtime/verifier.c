/* Breaks sound plans in ways that would give wrong results, and expects the verifier to object. */
#include "tests/runtime/support/mutant.h"
#include "tests/runtime/support/platforms.h"
#include "tests/runtime/support/program.h"

static const char *const objectives[] = OBJECTIVES;

enum { USUAL_SEEDS = 12 };

static gkrt_plan *compile_random(int seed, const char *objective)
{
    struct program program;
    generate_program(seed, &program);
    gkrt_plan *plan = COMPILE(program.text, "--objective", objective, "--streams", "4");
    ASSERT_OK(judge(mutate(plan)));
    return plan;
}

static struct mutant without_wait(const gkrt_plan *plan, uint32_t wait)
{
    struct mutant mutant = mutate(plan);
    struct gkp_wait *waits = EDIT(mutant, gkp_wait, plan->waits.at);
    memmove(waits + wait, waits + wait + 1, (plan->waits.count - wait - 1) * sizeof *waits);
    for (size_t i = 0; i < plan->ops.count; i++) {
        struct gkp_range *range = &EDIT(mutant, gkp_op, &plan->ops.at[i])->waits;
        if (wait < range->first)
            range->first--;
        else if (wait < gk_end(*range))
            range->count--;
    }
    return mutant;
}

/* It cuts both ways: the verifier misses no race, and the compiler emits no needless wait. */
START_TEST(every_wait_is_needed)
{
    size_t removed = 0;
    for (int seed = 0; seed < seed_count(USUAL_SEEDS); seed++) {
        gkrt_plan *plan = compile_random(seed, objectives[_i]);
        for (uint32_t wait = 0; wait < plan->waits.count; wait++, removed++) {
            ck_assert_msg(judge(without_wait(plan, wait)) == GKRT_BAD_PLAN,
                          "seed %d: wait %u can go", seed, wait);
            ASSERT_CONTAINS(gkrt_last_error(), "has finished");
        }
        gkrt_plan_close(plan);
    }
    ck_assert_uint_gt(removed, 0);
}
END_TEST

/* The first and last op, in the order of issue, that touch a buffer. */
struct life {
    uint32_t first, last;
};

static struct life life_of(const gkrt_plan *plan, uint32_t buffer)
{
    struct life life = {GKP_NONE, 0};
    for (uint32_t i = 0; i < plan->ops.count; i++)
        for (uint32_t a = plan->ops.at[i].accesses.first; a < gk_end(plan->ops.at[i].accesses); a++)
            if (gk_touches(&plan->accesses.at[a]) && plan->accesses.at[a].buffer == buffer)
                life = (struct life){MIN(life.first, i), i};
    return life;
}

static size_t move_onto_live_buffers(const gkrt_plan *plan, uint32_t moved)
{
    size_t tried = 0;
    const struct gkp_buffer *a = &plan->buffers.at[moved];
    for (uint32_t other = 0; other < plan->buffers.count; other++) {
        const struct gkp_buffer *b = &plan->buffers.at[other];
        struct life first = life_of(plan, moved), second = life_of(plan, other);
        if (a == b || a->tensor != GKP_NONE || b->tensor != GKP_NONE || !a->size || !b->size ||
            first.first >= second.last || second.first >= first.last)
            continue;
        struct mutant mutant = mutate(plan);
        EDIT(mutant, gkp_buffer, a)->offset = b->offset;
        EDIT(mutant, gkp_arena, plan->arenas.at)->size += a->size;
        ASSERT_FAILS(judge(mutant), GKRT_BAD_PLAN, "share");
        tried++;
    }
    return tried;
}

START_TEST(no_temporary_may_move_onto_a_live_one)
{
    size_t tried = 0;
    for (int seed = 0; seed < seed_count(USUAL_SEEDS); seed++) {
        gkrt_plan *plan = compile_random(seed, objectives[_i]);
        for (uint32_t buffer = 0; buffer < plan->buffers.count; buffer++)
            tried += move_onto_live_buffers(plan, buffer);
        gkrt_plan_close(plan);
    }
    ck_assert_uint_gt(tried, 0);
}
END_TEST

static const struct gkp_op *op_at(const gkrt_plan *plan, uint32_t position)
{
    for (size_t i = 0; i < plan->ops.count; i++)
        if (plan->ops.at[i].position == position)
            return &plan->ops.at[i];
    ck_abort_msg("no op has position %u", position);
    return NULL;
}

static const struct {
    const char *statements, *objection; /* NULL: the two are independent */
} pairs[] = {
    {"s[0:2] = 1; r[0:2] = s[1:3];", "may write 's'"},
    {"r[0:2] = s[1:3]; s[0:2] = 1;", "may read 's'"},
    {"s[0:2, 0:2] = 1; s[1:, 1:] = 2;", "may write 's'"},
    {"accumulate(s, r); accumulate(s, r);", "'s'"},
    {"s[0, 0] = ticket(1); r[0, 0] = ticket(1);", "out of order"},
    {"s[:, 0:2] = 1; s[:, 2:] = 2;", NULL},
    {"r[0] = s[0]; r[1] = s[0];", NULL},
    {"s = shift(r); s[:, 0] = 1;", NULL},
};

/* Exchanging their places in the source is the same as running them the wrong way round. */
START_TEST(only_independent_ops_may_be_swapped)
{
    gkrt_plan *plan = COMPILE(
        format("state u32 s[4, 4]; state u32 r[4, 4]; %s", pairs[_i].statements), "--streams", "1");
    struct mutant mutant = mutate(plan);
    EDIT(mutant, gkp_op, op_at(plan, 0))->position = 1;
    EDIT(mutant, gkp_op, op_at(plan, 1))->position = 0;
    if (pairs[_i].objection)
        ASSERT_FAILS(judge(mutant), GKRT_BAD_PLAN, pairs[_i].objection);
    else
        ASSERT_OK(judge(mutant));
    gkrt_plan_close(plan);
}
END_TEST

static const struct gkp_access *argument_of(const gkrt_plan *plan, uint32_t position, uint32_t i)
{
    return &plan->accesses.at[plan->arguments.at[op_at(plan, position)->arguments.first + i].index];
}

static gkrt_status judge_offset(const gkrt_plan *plan, const struct gkp_access *access,
                                uint64_t offset)
{
    struct mutant mutant = mutate(plan);
    EDIT(mutant, gkp_access, access)->offset = offset;
    return judge(mutant);
}

START_TEST(accesses_must_stay_in_bounds)
{
    gkrt_plan *plan = compile("input u32 x[4, 4]; output u32 y[2, 2]; y = flip(x[:2, :2]);");
    const struct gkp_access *read = argument_of(plan, 0, 1);
    ASSERT_OK(judge_offset(plan, read, 10));
    ASSERT_FAILS(judge_offset(plan, read, 11), GKRT_BAD_PLAN, "'x' is out of bounds");
    ASSERT_FAILS(judge_offset(plan, read, UINT64_MAX - 2), GKRT_BAD_PLAN, "'x' is out of bounds");
    struct mutant mutant = mutate(plan);
    EDIT(mutant, gkp_arena, plan->arenas.at)->size = 15;
    ASSERT_FAILS(judge(mutant), GKRT_BAD_PLAN, "past the end of the arena");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(reads_must_follow_writes)
{
    gkrt_plan *plan = COMPILE("temp u32 t[4, 4]; output u32 y[2, 2];"
                              "t[:3, :3] = 1; y = t[:2, :2];",
                              "--streams", "1");
    for (uint64_t offset = 0; offset <= 10; offset++) {
        gkrt_status status = judge_offset(plan, argument_of(plan, 1, 1), offset);
        if (offset / 4 < 2 && offset % 4 < 2)
            ASSERT_OK(status);
        else
            ASSERT_FAILS(status, GKRT_BAD_PLAN, "part of 't' that nothing has written");
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(writes_must_cover_outputs_and_spare_inputs)
{
    gkrt_plan *plan =
        COMPILE("input u32 x[4]; output u32 y[4]; y[:2] = x[:2]; y[2:] = 1;", "--streams", "1");
    ASSERT_FAILS(judge_offset(plan, argument_of(plan, 0, 0), 1), GKRT_BAD_PLAN, "'y'");
    struct mutant mutant = mutate(plan);
    EDIT(mutant, gkp_access, argument_of(plan, 1, 0))->buffer = argument_of(plan, 0, 1)->buffer;
    ASSERT_FAILS(judge(mutant), GKRT_BAD_PLAN, "'x', which is read-only");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(only_identical_views_may_be_worked_on_in_place)
{
    gkrt_plan *plan = compile("state u32 s[4, 4]; s[:2] = advance(s[:2], 1);");
    ASSERT_OK(judge_offset(plan, argument_of(plan, 0, 1), 8));
    ASSERT_FAILS(judge_offset(plan, argument_of(plan, 0, 1), 4), GKRT_BAD_PLAN, "also takes");
    struct mutant mutant = mutate(plan);
    EDIT(mutant, gkp_argument, plan->arguments.at)->inplace = GKP_NO_INDEX;
    ASSERT_FAILS(judge(mutant), GKRT_BAD_PLAN, "also takes");
    gkrt_plan_close(plan);
}
END_TEST

/* A check also waits for earlier writes of lasting tensors, so that a failure leaves them whole.
 * That prevents no race, and plans of 0.1.0 lack it, so it is not part of the proof. */
static bool may_be_wait_of_check(const gkrt_plan *plan, uint32_t wait)
{
    for (const struct gkp_op *op = plan->ops.at; op < plan->ops.at + plan->ops.count; op++)
        if (wait >= op->waits.first && wait < gk_end(op->waits))
            return gk_is_control(op->tag) && op->flags & GKP_OP_EFFECT;
    return false;
}

/* A wait in a body, or between a loop and what is around it. */
START_TEST(every_wait_is_needed_among_loops_and_branches)
{
    size_t removed = 0;
    for (int seed = 0; seed < seed_count(USUAL_SEEDS); seed++) {
        struct program program;
        generate_control_program(seed, &program);
        gkrt_plan *plan =
            COMPILE(program.text, "--objective", objectives[seed % 3], "--streams", "4");
        for (uint32_t wait = 0; wait < plan->waits.count; wait++, removed++)
            ck_assert_msg(may_be_wait_of_check(plan, wait) ||
                              judge(without_wait(plan, wait)) == GKRT_BAD_PLAN,
                          "seed %d: wait %u can go", seed, wait);
        gkrt_plan_close(plan);
    }
    ck_assert_uint_gt(removed, 0);
}
END_TEST

static const struct gkp_buffer *buffer_named(const gkrt_plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->buffers.count; i++)
        if (strcmp(gk_string(plan, plan->buffers.at[i].name), name) == 0)
            return &plan->buffers.at[i];
    ck_abort_msg("no buffer is named '%s'", name);
    return NULL;
}

/* Within one pass `carried` is dead before `late` is written; the next pass needs it again. */
START_TEST(a_back_edge_keeps_a_temporary_live)
{
    gkrt_plan *plan =
        COMPILE("state u32 s[4, 4]; scalar i32 n; carried = advance(s, 1);"
                "repeat n { accumulate(s, carried); late = advance(s, 2); accumulate(s, late); }",
                "--streams", "1");
    struct mutant mutant = mutate(plan);
    EDIT(mutant, gkp_buffer, buffer_named(plan, "carried"))->offset =
        buffer_named(plan, "late")->offset;
    ASSERT_FAILS(judge(mutant), GKRT_BAD_PLAN, "share");
    mutant = mutate(plan);
    EDIT(mutant, gkp_buffer, buffer_named(plan, "late"))->offset =
        buffer_named(plan, "carried")->offset;
    ASSERT_FAILS(judge(mutant), GKRT_BAD_PLAN, "outside its block's frame");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_loop_that_may_be_skipped_writes_nothing)
{
    gkrt_plan *plan = compile("output u32 y[4]; scalar i32 n in 1..9; repeat n { y[:] = 1; }");
    struct mutant mutant = mutate(plan);
    EDIT(mutant, gkp_control, plan->controls.at)->flags &= ~GKP_CONTROL_NEVER_SKIPPED;
    ASSERT_FAILS(judge(mutant), GKRT_BAD_PLAN, "only part of the output 'y'");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_loop_must_sweep_every_row)
{
    gkrt_plan *plan = compile("output u32 y[37, 2]; repeat i in 0..37 { y[i] = 1; }");
    const struct gkp_op *loop = &plan->ops.at[plan->owners[plan->controls.at->body]];
    uint32_t count = plan->arguments.at[loop->arguments.first + GKP_COUNT_ARGUMENT].index;
    struct mutant shorter = mutate(plan), narrower = mutate(plan);
    EDIT(shorter, gkp_expression, &plan->expressions.at[count])->bits = 36;
    ASSERT_FAILS(judge(shorter), GKRT_BAD_PLAN, "only part of the output 'y'");
    EDIT(narrower, gkp_shift, plan->shifts.at)->stride = 1;
    ASSERT_FAILS(judge(narrower), GKRT_BAD_PLAN, "only part of the output 'y'");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(both_sides_of_a_branch_must_write)
{
    gkrt_plan *plan = COMPILE("output u32 y[2]; input u32 c[]; temp u32 t[4];"
                              "if c { t[:2] = 1; } else { t[:2] = 2; } y = t[:2];",
                              "--streams", "1");
    const struct gkp_control *control = plan->controls.at;
    const struct gkp_op *fill =
        &plan->ops.at[plan->blocks.at[_i ? control->otherwise : control->body].ops.first];
    ASSERT_FAILS(judge_offset(plan, gk_argument_access(plan, fill, 0), 1), GKRT_BAD_PLAN,
                 "part of 't' that nothing has written");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_view_that_moves_is_held_to_its_bound)
{
    gkrt_plan *plan =
        COMPILE("state u32 s[8]; scalar i32 i in 0..4; s[i] = 1; s[4:] = 2;", "--streams", "2");
    ck_assert_uint_ne(plan->ops.at[0].stream, plan->ops.at[1].stream);
    for (uint64_t most = 4; most <= 8; most += 4) {
        struct mutant mutant = mutate(plan);
        EDIT(mutant, gkp_shift, plan->shifts.at)->most = most;
        ASSERT_FAILS(judge(mutant), GKRT_BAD_PLAN, most < 8 ? "may write 's'" : "out of bounds");
    }
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("verifier");
    TCase *tests = add_case(suite, "mutations");
    tcase_add_loop_test(tests, every_wait_is_needed, 0, COUNT_OF(objectives));
    tcase_add_loop_test(tests, no_temporary_may_move_onto_a_live_one, 0, COUNT_OF(objectives));
    tcase_add_loop_test(tests, only_independent_ops_may_be_swapped, 0, COUNT_OF(pairs));
    tcase_add_test(tests, accesses_must_stay_in_bounds);
    tcase_add_test(tests, reads_must_follow_writes);
    tcase_add_test(tests, writes_must_cover_outputs_and_spare_inputs);
    tcase_add_test(tests, only_identical_views_may_be_worked_on_in_place);
    tests = add_case(suite, "control");
    tcase_add_test(tests, every_wait_is_needed_among_loops_and_branches);
    tcase_add_test(tests, a_back_edge_keeps_a_temporary_live);
    tcase_add_test(tests, a_loop_that_may_be_skipped_writes_nothing);
    tcase_add_test(tests, a_loop_must_sweep_every_row);
    tcase_add_loop_test(tests, both_sides_of_a_branch_must_write, 0, 2);
    tcase_add_test(tests, a_view_that_moves_is_held_to_its_bound);
    return suite;
}
