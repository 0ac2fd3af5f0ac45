/* Opening and verifying a plan must survive any bytes. Sanitizers make these tests sharper. */
#include "tests/runtime/support/mutant.h"
#include "tests/runtime/support/platforms.h"
#include "tests/runtime/support/program.h"

static gkrt_plan *compile_small(void)
{
    return COMPILE("input u8 x[4]; output u8 y[4]; t = x; y = t;", "--target", "abstract");
}

static gkrt_status open_bytes(const void *bytes, size_t size)
{
    gkrt_plan *plan;
    void *copy = malloc(MAX(size, 1));
    ck_assert_ptr_nonnull(copy);
    gkrt_status status = gk_plan_adopt(memcpy(copy, bytes, size), size, &plan);
    ck_assert_int_eq(plan != NULL, status == GKRT_OK);
    gkrt_plan_close(plan);
    return status;
}

START_TEST(every_truncation_is_refused)
{
    gkrt_plan *plan = compile_small(), *opened;
    ASSERT_OK(open_bytes(plan->bytes, plan->size));
    for (size_t size = 1; size < plan->size; size++)
        ASSERT_FAILS(open_bytes(plan->bytes, size), GKRT_BAD_PLAN, "truncated");
    put_bytes("short.gkp", plan->bytes, plan->size - 1);
    ASSERT_FAILS(gkrt_plan_open("short.gkp", &opened), GKRT_BAD_PLAN, "short.gkp: ");
    put_bytes("long.gkp", get_bytes("g.gkp", NULL), plan->size + 1);
    ASSERT_FAILS(gkrt_plan_open("long.gkp", &opened), GKRT_BAD_PLAN, "damaged");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(every_flipped_bit_is_refused)
{
    gkrt_plan *plan = compile_small();
    unsigned char *bytes = (unsigned char *)get_bytes("g.gkp", NULL);
    for (size_t bit = 0; bit < 8 * plan->size; bit++) {
        bytes[bit / 8] ^= 1 << bit % 8;
        ASSERT_STATUS(open_bytes(bytes, plan->size), GKRT_BAD_PLAN);
        bytes[bit / 8] ^= 1 << bit % 8;
    }
    gkrt_plan_close(plan);
}
END_TEST

/* Small changes and boundary values get past the first checks, to the later ones. */
static void corrupt_word(unsigned char *place, uint64_t *random)
{
    static const uint32_t edges[] = {0, 1, 2, 8, 0xffff, 0x10000, INT32_MAX, 1U << 31, UINT32_MAX};
    uint32_t word;
    memcpy(&word, place, sizeof word);
    const uint32_t choices[] = {word + 1, word - 1, word ^ 1U << random_below(random, 32),
                                edges[random_below(random, COUNT_OF(edges))]};
    memcpy(place, &choices[random_below(random, COUNT_OF(choices))], sizeof word);
}

START_TEST(resealed_corruption_is_survived)
{
    struct program program;
    generate_program(_i, &program);
    gkrt_plan *plan =
        COMPILE(program.text, "--target", has_cuda_kernels && _i % 2 ? "cuda,abstract" : "host",
                "--streams", "3");
    /* The data are most of the file, and nothing looks into them. */
    size_t data_start = (size_t)(plan->data.at - plan->bytes);
    unsigned accepted = 0, refused = 0;
    uint64_t random = _i;
    for (int attempt = 0; attempt < 8000; attempt++) {
        struct mutant mutant = mutate(plan);
        for (uint32_t changes = 1 + random_below(&random, 3); changes > 0; changes--)
            corrupt_word(mutant.bytes + 4 * (size_t)random_below(&random, data_start / 4), &random);
        gkrt_status status = judge(mutant);
        ck_assert_msg(status == GKRT_OK || status == GKRT_BAD_PLAN || status == GKRT_UNSUPPORTED,
                      "attempt %d: %s", attempt, gkrt_last_error());
        accepted += status == GKRT_OK;
        refused += status != GKRT_OK;
    }
    /* Without the first, the checksum would be doing all the work. */
    ck_assert(accepted > 0 && refused > 0);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(plans_from_the_future_say_what_they_need)
{
    gkrt_plan *plan = compile_small();
    struct mutant mutant = mutate(plan);
    EDIT(mutant, gkp_header, plan->bytes)->version = 41;
    ASSERT_FAILS(judge(mutant), GKRT_UNSUPPORTED, "format version 41");
    mutant = mutate(plan);
    memcpy(counterpart(mutant, gk_string(plan, plan->features.at[0])), "warp", 4);
    ASSERT_FAILS(judge(mutant), GKRT_UNSUPPORTED, "needs the feature 'warp'");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(other_files_are_not_plans)
{
    gkrt_plan *plan;
    put_text("empty", "");
    put_text("graph", "input u8 x[4];");
    ASSERT_FAILS(gkrt_plan_open("empty", &plan), GKRT_BAD_PLAN, "not a gkc plan");
    ASSERT_FAILS(gkrt_plan_open("graph", &plan), GKRT_BAD_PLAN, "not a gkc plan");
    ASSERT_FAILS(gkrt_plan_open("/dev/zero", &plan), GKRT_BAD_PLAN, "not a gkc plan");
    ASSERT_FAILS(gkrt_plan_open("missing", &plan), GKRT_IO_ERROR, "missing: ");
    ASSERT_STATUS(gkrt_plan_open(".", &plan), GKRT_IO_ERROR);
    ck_assert_ptr_null(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("damaged plans");
    TCase *tests = add_case(suite, "loader");
    tcase_add_test(tests, every_truncation_is_refused);
    tcase_add_test(tests, every_flipped_bit_is_refused);
    tcase_add_loop_test(tests, resealed_corruption_is_survived, 0, seed_count(4));
    tcase_add_test(tests, plans_from_the_future_say_what_they_need);
    tcase_add_test(tests, other_files_are_not_plans);
    return suite;
}
