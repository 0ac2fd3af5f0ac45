/* Tensors of more than 2^32 elements, and offsets past 4 GiB. Element i of `x` is i % 251, so every
 * result has a closed form. On the host this takes 20 GiB, and runs only with GK_TEST_HUGE set. */
#include "tests/runtime/support/platforms.h"

#define ROWS UINT64_C(65539)
#define COLUMNS UINT64_C(65537)
#define COUNT (ROWS * COLUMNS)

static const char declarations[] = "param R = 65539; param C = 65537; param N = R * C;";

static uint64_t sum_below(uint64_t end)
{
    uint64_t rest = end % 251;
    return end / 251 * (250 * 251 / 2) + rest * (rest - 1) / 2;
}

START_TEST(expressions_reach_every_element)
{
    gkrt_plan *plan = COMPILE(
        format("%s output u64 total[]; output i64 peak[]; output u64 rows[R]; output u8 picked[2];"
               "output u8 column[R]; output u8 last[4]; const i64 at[2] = [N - 2, 1 << 32];"
               "x = u8(arange(N) %% 251); y = x + 1; y[N - 7] = 255;"
               "total = sum(u64(x)); peak = argmax(y); m = reshape(x, [R, C]);"
               "rows = sum(u64(m), axis=1); column = m[:, 5]; picked = y[at]; last = y[::-1][:4];",
               declarations),
        _i ? "--no-fuse" : NULL);
    static uint64_t rows[ROWS];
    static uint8_t column[ROWS];
    uint8_t last[4], picked[2] = {(COUNT - 2) % 251 + 1, (UINT64_C(1) << 32) % 251 + 1};
    for (uint64_t r = 0; r < ROWS; r++) {
        rows[r] = sum_below((r + 1) * COLUMNS) - sum_below(r * COLUMNS);
        column[r] = (r * COLUMNS + 5) % 251;
    }
    for (int i = 0; i < 4; i++)
        last[i] = (COUNT - 1 - i) % 251 + 1;
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    run(instance, NULL);
    ASSERT_TENSOR(instance, "total", (uint64_t){sum_below(COUNT)});
    ASSERT_TENSOR(instance, "peak", (int64_t){COUNT - 7});
    ASSERT_TENSOR(instance, "rows", rows);
    ASSERT_TENSOR(instance, "column", column);
    ASSERT_TENSOR(instance, "picked", picked);
    ASSERT_TENSOR(instance, "last", last);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static uint8_t after_moves(uint64_t row, uint64_t column)
{
    if (row == ROWS - 1)
        return column == 0 ? 8 : 7;
    if (column == COLUMNS - 1)
        return 9;
    return (uint8_t)((row * COLUMNS + column + 1) % 251);
}

/* Whole and strided copies and fills, a view that moves, and the caller's own reads and writes. */
START_TEST(moves_reach_every_element)
{
    gkrt_plan *plan = compile(format(
        "%s inout u8 x[R, C]; scalar i64 row in 0..R = R - 1; temp u8 a[R, C]; temp u8 b[R, C];"
        "a = 9; b = x; a[:, :-1] = b[:, 1:]; a[row] = 7; a[row, 0] = 8; x = a;",
        declarations));
    gkrt_plan_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_plan_describe(plan, GKRT_BACKEND_AUTO, &info));
    ck_assert_uint_ge(info.arena_bytes, 2 * COUNT);
    uint8_t *x = NEW_ARRAY(uint8_t, COUNT);
    for (uint64_t i = 0, value = 0; i < COUNT; i++, value = value == 250 ? 0 : value + 1)
        x[i] = (uint8_t)value;
    gkrt_instance *instance = instantiate(plan, _i ? GKRT_REPLAY_STREAMS : GKRT_REPLAY_GRAPH);
    ASSERT_OK(gkrt_write(instance, "x", x, COUNT));
    run(instance, NULL);
    ASSERT_OK(gkrt_read(instance, "x", x, COUNT));
    uint64_t wrong = 0;
    for (uint64_t r = 0; r < ROWS; r++)
        for (uint64_t c = 0; c < COLUMNS; c += c < 8 || c > COLUMNS - 200 ? 1 : 97)
            wrong += x[r * COLUMNS + c] != after_moves(r, c);
    ck_assert_uint_eq(wrong, 0);
    free(x);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(kernels_and_functions_get_views_past_4_gib)
{
    gkrt_plan *plan =
        compile("state u32 s[(1 << 30) + 2, 2]; input u32 x[2, 2]; output u32 y[2, 2];"
                "output u32 near[2, 2]; accumulate(s[-2:], roll(x, 1));"
                "on host { t = flip(s[-2:]); } y = t; near = flip(roll(x, 1));");
    uint32_t x[4] = {1, 2, 3, 4}, near[4];
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    WRITE(instance, "x", x);
    ASSERT_OK(gkrt_run(instance, NULL));
    READ(instance, "near", near);
    ASSERT_TENSOR(instance, "y", near);
    uint32_t *s, start[4] = {0}, end[4] = {0};
    ASSERT_OK(gkrt_address(instance, "s", (void **)&s));
    ASSERT_OK(gkrt_memory_copy(platform_device(), start, s, sizeof start));
    ASSERT_OK(gkrt_memory_copy(platform_device(), end, s + (UINT64_C(2) << 30), sizeof end));
    ck_assert(!start[0] && !start[3] && end[0] && end[3]);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("huge");
    for (enum platform where = HOST; where <= GPU; where += GPU - HOST) {
        if (where == HOST && !getenv("GK_TEST_HUGE")) {
            skip_visibly(SKIP_SIZE, "huge (host)", "GK_TEST_HUGE is not set");
        } else if (is_available(where, "huge")) {
            TCase *tests = add_platform_case(suite, where);
            tcase_add_loop_test(tests, expressions_reach_every_element, 0, 2);
            tcase_add_loop_test(tests, moves_reach_every_element, 0, 2);
            tcase_add_test(tests, kernels_and_functions_get_views_past_4_gib);
        }
    }
    return suite;
}
