/* Random programs that are dense with swaps must give what exchanging the values would, also when a
 * check fails. GK_TEST_SEEDS sets how many are tried. */
#include "tests/runtime/support/platforms.h"
#include "tests/runtime/support/program.h"

enum { USUAL_SEEDS = 30, CELLS = 8, ROW = 4, MOST_DEPTH = 2, CHECKS = 3 };
enum { A, B, Y, T, U, LOCAL, TENSORS };
static const char *const names[] = {"a", "b", "y", "t", "u", "next"};

/* The same random numbers are drawn once to write the program, and again for each time that a
 * statement runs. */
struct walk {
    uint64_t random;
    const char *text; /* NULL while it runs */
    int32_t n, stop;  /* the scalars */
    bool skips, has_failed;
    uint32_t values[TENSORS][CELLS];
};

static int draw(struct walk *w, int limit)
{
    return (int)random_below(&w->random, (uint32_t)limit);
}

/* Returns whether the statement runs now. */
static bool say(struct walk *w, const char *text)
{
    w->text = w->text ? format("%s%s\n", w->text, text) : NULL;
    return !w->text && !w->skips && !w->has_failed;
}

static void flip(uint32_t *to, const uint32_t *from, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = from[count - 1 - i];
}

static void make_value(struct walk *w, int to, int from)
{
    uint32_t *y = w->values[to], *x = w->values[from];
    int kind = draw(w, 4), k = draw(w, 100);
    if (kind == 0 && say(w, format("%s = flip(%s);", names[to], names[from])))
        flip(y, x, CELLS);
    if (kind == 1 && say(w, format("%s = advance(%s, %d);", names[to], names[from], k)))
        for (int i = 0; i < CELLS; i++)
            y[i] = 5 * x[i] + (uint32_t)k;
    if (kind < 2)
        return;
    if (to == LOCAL)
        say(w, "temp u32 next[2, 4];");
    if (say(w, format("%s[:1] = flip(%s[1:]);", names[to], names[from])))
        flip(y, x + ROW, ROW);
    const char *source = format("%s[:1]", names[kind == 2 ? from : to]);
    if (say(w, format("%s[1:] = flip(%s);", names[to], source)))
        flip(y + ROW, kind == 2 ? x : y, ROW);
}

static void maybe_check(struct walk *w)
{
    int number = 1 + draw(w, 4 * CHECKS);
    if (number <= CHECKS && say(w, format("check stop != %d;", number)))
        w->has_failed = w->stop == number;
}

static void exchange(struct walk *w, int a, int b)
{
    uint32_t kept[CELLS];
    if (!say(w, format("swap %s, %s;", names[a], names[b])))
        return;
    memcpy(kept, w->values[a], sizeof kept);
    memcpy(w->values[a], w->values[b], sizeof kept);
    memcpy(w->values[b], kept, sizeof kept);
}

static void statement(struct walk *w, int depth);

static void body(struct walk *w, int depth)
{
    int a = draw(w, LOCAL);
    for (int count = draw(w, 3); count > 0; count--)
        statement(w, depth);
    /* It comes last, so that inner bodies have made their own `next` already. */
    if (draw(w, 3)) {
        make_value(w, LOCAL, a);
        maybe_check(w);
        exchange(w, a, LOCAL);
        maybe_check(w);
    }
}

static void nest(struct walk *w, int depth)
{
    int kind = draw(w, 5), k = 1 + draw(w, 4);
    int passes = kind == 0 ? w->n : kind == 1 ? w->n > k - 2 : k;
    say(w, kind == 0   ? "repeat n {"
           : kind == 1 ? format("if n > %d {", k - 2)
           : kind == 2 ? format("repeat %d {", k)
                       : format("for i%d in 0..%d {", depth, k));
    uint64_t start = w->random;
    bool skipped = w->skips;
    w->skips |= passes == 0;
    for (int pass = 0; pass < (w->text || w->skips ? 1 : passes); pass++) {
        w->random = start;
        body(w, depth + 1);
    }
    w->skips = skipped;
    say(w, "}");
}

static void statement(struct walk *w, int depth)
{
    int kind = draw(w, 6), a = draw(w, LOCAL), b = (a + 1 + draw(w, LOCAL - 1)) % LOCAL;
    if (kind < 2 && depth < MOST_DEPTH) {
        nest(w, depth);
    } else if (kind == 2) {
        if (say(w, format("accumulate(%s, %s);", names[a], names[b])))
            for (int i = 0; i < CELLS; i++)
                w->values[a][i] = 7 * w->values[a][i] + w->values[b][i];
    } else {
        if (kind != 3)
            make_value(w, b, a);
        maybe_check(w);
        exchange(w, a, b);
    }
    maybe_check(w);
}

static void walk_program(struct walk *w)
{
    for (int i = Y; i < LOCAL; i++)
        make_value(w, i, i % 2);
    for (int count = 1 + draw(w, 4); count > 0; count--)
        statement(w, 0);
}

START_TEST(swapping_names_equals_swapping_values)
{
    for (int seed = 0; seed < seed_count(USUAL_SEEDS); seed++) {
        struct walk written = {(uint64_t)seed,
                               .text = "state u32 a[2, 4]; inout u32 b[2, 4]; output u32 y[2, 4];"
                                       "temp u32 t[2, 4]; temp u32 u[2, 4];"
                                       "scalar i32 n in 0..4; scalar i32 stop in 0..4;\n"};
        walk_program(&written);
        gkrt_plan *plan = COMPILE(written.text, "--streams=3", "--effort=0");
        gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
        for (int32_t way = 0; way < 4 * (CHECKS + 1); way++) {
            struct walk w = {(uint64_t)seed, .n = way % 4, .stop = way / 4};
            fill_randomly(w.values, 2 * sizeof *w.values, (uint64_t)way);
            WRITE(instance, "a", w.values[A]);
            WRITE(instance, "b", w.values[B]);
            WRITE(instance, "n", w.n);
            WRITE(instance, "stop", w.stop);
            walk_program(&w);
            ASSERT_STATUS(gkrt_run(instance, NULL), w.has_failed ? GKRT_RUN_FAILED : GKRT_OK);
            for (int i = A; i <= (w.has_failed ? B : Y); i++) {
                uint32_t got[CELLS];
                READ(instance, names[i], got);
                ck_assert_msg(memcmp(got, w.values[i], sizeof got) == 0,
                              "seed %d, n = %d, stop = %d: '%s' differs in\n%s", seed, w.n, w.stop,
                              names[i], written.text);
            }
        }
        gkrt_instance_destroy(instance);
        gkrt_plan_close(plan);
    }
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("swaps");
    for (enum platform p = HOST; p <= GPU; p++)
        if (is_available(p, "swaps"))
            tcase_add_test(add_platform_case(suite, p), swapping_names_equals_swapping_values);
    return suite;
}
