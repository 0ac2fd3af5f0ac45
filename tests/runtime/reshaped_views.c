/* Tiles of matrices that are carved from blobs must give the bits of plain C, wherever their ops
 * run and under memory limits. GK_TEST_SEEDS sets how many programs are tried. */
#include "tests/runtime/support/mutant.h"
#include "tests/runtime/support/platforms.h"
#include "tests/runtime/support/program.h"

enum { USUAL_SEEDS = 12, WORDS = 256, HEIGHT = 4, WIDTH = 3, MOST_SHIFT = 2, STEPS = 6 };
enum { BYTES, STATE, FIRST, SECOND, BLOBS };
static const char *const as_words[] = {"reinterpret(bytes, u32)", "reshape(kept, [-1])",
                                       "reinterpret(first, u32)", "second"};

struct model {
    uint64_t random;
    const char *text;
    int32_t shift;
    uint32_t words[BLOBS][WORDS];
};

struct tile {
    const char *text;
    uint32_t *start;
    uint32_t pitch;
};

static struct tile draw_tile(struct model *m, int blob)
{
    uint32_t first = random_below(&m->random, 30), pitch = WIDTH + random_below(&m->random, 6);
    uint32_t column = random_below(&m->random, pitch - WIDTH + 1);
    uint32_t step = random_below(&m->random, 3) == 0;
    return (struct tile){format("reshape(%s[%u + %u * shift:%u + %u * shift], [-1, %u])[:, %u:%u]",
                                as_words[blob], first, step, first + HEIGHT * pitch, step, pitch,
                                column, column + WIDTH),
                         m->words[blob] + first + step * (uint32_t)m->shift + column, pitch};
}

static uint32_t *cell(struct tile tile, uint32_t i)
{
    return &tile.start[i / WIDTH * tile.pitch + i % WIDTH];
}

static void add_step(struct model *m, int temporary)
{
    const int blobs[] = {BYTES, STATE, temporary};
    uint32_t which = random_below(&m->random, 3), kind = random_below(&m->random, 4);
    struct tile to = draw_tile(m, blobs[which]);
    struct tile from = draw_tile(m, blobs[(which + (kind == 0 ? 1 : kind)) % 3]);
    const char *const texts[] = {format("accumulate(%s, %s);", to.text, from.text),
                                 format("%s = 9;", to.text), format("%s = %s;", to.text, from.text),
                                 format("%s = flip(%s);", to.text, from.text)};
    bool is_on_host = random_below(&m->random, 4) == 0;
    m->text = format(is_on_host ? "%son host { %s }\n" : "%s%s\n", m->text, texts[kind]);
    uint32_t old[HEIGHT * WIDTH];
    for (uint32_t i = 0; i < COUNT_OF(old); i++)
        old[i] = *cell(from, i);
    for (uint32_t i = 0; i < COUNT_OF(old); i++) {
        const uint32_t results[] = {7 * *cell(to, i) + old[i], 9, old[i],
                                    old[COUNT_OF(old) - 1 - i]};
        *cell(to, i) = results[kind];
    }
}

/* One temporary is used at a time, so that a limit can move the other away. */
static void draw_program(struct model *m, int seed, int32_t shift)
{
    *m = (struct model){(uint64_t)seed, .shift = shift};
    m->text = format("inout u8 bytes[1024]%s; state u32 kept[16, 16]; temp u16 first[512];"
                     "temp u32 second[256]; scalar i32 shift in 0..%d;\n",
                     seed % 3 ? "" : " on host", MOST_SHIFT + 1);
    fill_randomly(m->words, 2 * sizeof *m->words, (uint64_t)seed);
    for (int turn = 0; turn < 3; turn++) {
        int temporary = turn == 1 ? SECOND : FIRST;
        if (turn < 2) {
            m->text = format("%sreshape(%s, [16, 16]) = advance(kept, 1);\n", m->text,
                             as_words[temporary]);
            for (int i = 0; i < WORDS; i++)
                m->words[temporary][i] = 5 * m->words[STATE][i] + 1;
        }
        for (int i = 0; i < STEPS; i++)
            add_step(m, temporary);
        m->text =
            format("%saccumulate(kept, reshape(%s, [16, 16]));\n", m->text, as_words[temporary]);
        for (int i = 0; i < WORDS; i++)
            m->words[STATE][i] = 7 * m->words[STATE][i] + m->words[temporary][i];
    }
}

static void compare(gkrt_plan *plan, int seed)
{
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    for (int32_t shift = 0; shift <= MOST_SHIFT; shift++) {
        struct model m;
        fill_randomly(m.words, 2 * sizeof *m.words, (uint64_t)seed);
        WRITE(instance, "bytes", m.words[BYTES]);
        WRITE(instance, "kept", m.words[STATE]);
        WRITE(instance, "shift", shift);
        ASSERT_OK(gkrt_run(instance, NULL));
        draw_program(&m, seed, shift);
        ASSERT_TENSOR(instance, "bytes", m.words[BYTES]);
        ASSERT_TENSOR(instance, "kept", m.words[STATE]);
    }
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}

START_TEST(tiles_of_blobs_equal_plain_c)
{
    static const char *const limits[] = {"--memory-limit=3072", "--device-memory=4096"};
    size_t added_for_limits = 0;
    /* Not every program is short of memory, so a few are always needed. */
    for (int seed = 0; seed < MAX(seed_count(USUAL_SEEDS), 8); seed++) {
        struct model m;
        draw_program(&m, seed, 0);
        compare(COMPILE(m.text, "--streams=4"), seed);
        const char *const options[] = {limits[seed % 2], "--align=16", "--effort=0", NULL};
        struct outcome outcome = try_compiling(m.text, options);
        if (outcome.status != 0) {
            ASSERT_CONTAINS(outcome.err, "does not fit");
            continue;
        }
        gkrt_plan *plan = compile_with(m.text, options);
        for (size_t i = 0; i < plan->ops.count; i++)
            added_for_limits += (plan->ops.at[i].flags & GKP_OP_FOR_LIMIT) != 0;
        compare(plan, seed);
    }
    ck_assert(platform == HOST || added_for_limits > 0);
}
END_TEST

START_TEST(the_application_sees_the_declared_tensor)
{
    gkrt_plan *plan = compile("output u32 y[6]; view m = reshape(reinterpret(y, u8), [6, 4]);"
                              "m[:, :1] = 1; m[:, 1:] = 2;");
    const struct gkp_tensor *y = plan->tensors.at;
    ck_assert(y->type == GKRT_U32 && y->axes.count == 1 &&
              plan->axes.at[y->axes.first].extent == 6);
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    const uint32_t word = 0x02020201, wanted[] = {word, word, word, word, word, word};
    run(instance, NULL);
    ASSERT_TENSOR(instance, "y", wanted);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static const struct gkp_access *find_access(const gkrt_plan *plan, uint64_t offset)
{
    for (const struct gkp_access *a = plan->accesses.at;
         a < plan->accesses.at + plan->accesses.count; a++)
        if (a->offset == offset && (a->mode & GKP_WRITE))
            return a;
    ck_abort_msg("nothing writes at %d", (int)offset);
}

/* The two tiles are written side by side on two streams. */
START_TEST(the_verifier_follows_tiles_row_by_row)
{
    gkrt_plan *plan =
        COMPILE("input u32 x[3, 4]; output u32 y[37]; view m = reshape(y[1:], [3, 12]);"
                "m[:, :4] = flip(x); m[:, 4:8] = flip(x); y[0] = 0; m[:, 8:] = 0;",
                "--streams=4");
    ASSERT_OK(judge(mutate(plan)));
    struct mutant overlapping = mutate(plan), leaving_gaps = mutate(plan);
    EDIT(overlapping, gkp_access, find_access(plan, 5))->offset = 4;
    ASSERT_FAILS(judge(overlapping), GKRT_BAD_PLAN, "has finished");
    EDIT(leaving_gaps, gkp_access, find_access(plan, 5))->rank = 1;
    ASSERT_FAILS(judge(leaving_gaps), GKRT_BAD_PLAN, "only part of the output");
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("reshaped views");
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "reshaped views"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_test(tests, tiles_of_blobs_equal_plain_c);
        tcase_add_test(tests, the_application_sees_the_declared_tensor);
        if (p == HOST)
            tcase_add_test(tests, the_verifier_follows_tiles_row_by_row);
    }
    return suite;
}
