/* What every back end must do in every replay mode. Expected values are worked out here, in
 * plain C. The tests of copies and fills are in moves.c. */
#include <pthread.h>

#include "tests/runtime/moves.h"
#include "tests/runtime/support/platforms.h"

typedef void scenario(gkrt_instance *instance);

/* Gives `play` a fresh instance in each replay mode, and closes the plan. */
static void in_every_mode(gkrt_plan *plan, scenario *play)
{
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        play(instance);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}

static void set_integer(gkrt_instance *instance, const char *name, int32_t value)
{
    WRITE(instance, name, value);
}

static void play_literals(gkrt_instance *instance)
{
    /* Little-endian bits, two words for each parameter. */
    static const uint64_t expected[15][2] = {{0x80},       {0xfffe},
                                             {0xfffffffd}, {0xffffff0000000000},
                                             {0xff},       {0xffff},
                                             {0xffffffff}, {INT64_MAX},
                                             {0x3e00},     {0xc020},
                                             {0x3e800000}, {0xbfe0000000000000},
                                             {0x40000000}, {0x4008000000000000},
                                             {1}};
    run(instance, NULL);
    ASSERT_TENSOR(instance, "y", expected);
}

START_TEST(literals_of_every_type_reach_kernels)
{
    in_every_mode(compile("output u8 y[15, 16];"
                          "y = record(-128, -2, -3, -(1 << 40), 255, 65535, 4294967295,"
                          "           9223372036854775807, 1.5, -2.5, 0.25, -0.5, 2.0, 3.0, 1);"),
                  play_literals);
}
END_TEST

static void play_scalars(gkrt_instance *instance)
{
    static const size_t sizes[15] = {1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16, 1};
    for (unsigned pass = 0; pass < 4; pass++) {
        unsigned char expected[15][16] = {0};
        for (unsigned i = 0; i < 15; i++) {
            fill_randomly(expected[i], sizes[i], 100 * pass + i);
            expected[14][0] = pass % 2;
            ASSERT_OK(gkrt_write(instance, format("%c", 'a' + i), expected[i], sizes[i]));
        }
        run(instance, NULL);
        ASSERT_TENSOR(instance, "y", expected);
    }
}

START_TEST(scalars_of_every_type_keep_their_bits)
{
    in_every_mode(compile("scalar i8 a = 0; scalar i16 b = 0; scalar i32 c = 0; scalar i64 d = 0;"
                          "scalar u8 e = 0; scalar u16 f = 0; scalar u32 g = 0; scalar u64 h = 0;"
                          "scalar f16 i = 0; scalar bf16 j = 0; scalar f32 k = 0; scalar f64 l = 0;"
                          "scalar c64 m = 0; scalar c128 n = 0; scalar bool o = 0;"
                          "output u8 y[15, 16];"
                          "y = record(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o);"),
                  play_scalars);
}
END_TEST

enum { ROOM = 700 };

#define BUMP_GRAPH(first_count)                                                \
    "scalar i32 n = " first_count "; scalar i32 k = 1;"                        \
    "state u32 v[700]; state u32 runs[1]; output u32 y[700]; output i32 z[3];" \
    "bump(runs, 1, 1); bump(v, n, 2 * k); y = v; z[:] = n - floor_divide(1000, k);"

struct bumps {
    uint32_t v[ROOM], runs;
};

static void bump_and_check(gkrt_instance *instance, struct bumps *expected, int32_t n, int32_t k)
{
    set_integer(instance, "n", n);
    set_integer(instance, "k", k);
    run(instance, NULL);
    int32_t z[3] = {n - 1000 / k, n - 1000 / k, n - 1000 / k};
    for (int32_t i = 0; i < n; i++)
        expected->v[i] += 2 * k;
    expected->runs++;
    ASSERT_TENSOR(instance, "y", expected->v);
    ASSERT_TENSOR(instance, "z", z);
    ASSERT_TENSOR(instance, "runs", expected->runs);
}

static void play_grids(gkrt_instance *instance)
{
    static const int32_t counts[] = {0, 5, ROOM, 0, 0, 257, 257, 256, 0, 1};
    struct bumps expected = {0};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        bump_and_check(instance, &expected, counts[i], 1 + (int32_t)i / 3);
}

START_TEST(grids_follow_scalars_to_empty_and_back)
{
    in_every_mode(compile(BUMP_GRAPH("0")), play_grids);
    in_every_mode(compile(BUMP_GRAPH("300")), play_grids);
}
END_TEST

static void play_refusals(gkrt_instance *instance)
{
    /* A failed assert, too large for u8, negative for u8, and a division by zero. */
    static const int32_t refused[][2] = {{ROOM + 1, 1}, {5, 128}, {5, -1}, {5, 0}};
    struct bumps expected = {0};
    ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_BAD_ARGUMENT, "bump (g.gk:1)");
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        bump_and_check(instance, &expected, 300, 127);
        set_integer(instance, "n", refused[i][0]);
        set_integer(instance, "k", refused[i][1]);
        for (int attempt = 0; attempt < 2; attempt++)
            ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_BAD_ARGUMENT, "g.gk:1");
        ASSERT_TENSOR(instance, "runs", expected.runs);
        ASSERT_TENSOR(instance, "v", expected.v);
    }
    bump_and_check(instance, &expected, 300, 127);
}

START_TEST(refused_scalars_run_nothing)
{
    in_every_mode(compile(BUMP_GRAPH("9999")), play_refusals);
}
END_TEST

static void play_zero_sizes(gkrt_instance *instance)
{
    ASSERT_OK(gkrt_write(instance, "x", NULL, 0));
    run(instance, "empty");
    run(instance, "idle");
    ASSERT_OK(gkrt_read(instance, "y", NULL, 0));
    ASSERT_TENSOR(instance, "sum", (uint32_t){7});
}

START_TEST(empty_tensors_and_entries_run)
{
    in_every_mode(compile("input u32 x[0, 4]; output u32 y[0, 4]; output u32 sum[1, 1];"
                          "entry empty { temp u32 e[0, 4]; e[:] = 3; t = mix(flip(x), e, 1);"
                          "              y = t; sum = total(y); }"
                          "entry idle {}"),
                  play_zero_sizes);
}
END_TEST

static const char shared_state_graph[] =
    "const u32 c[1, 3] = [[1, 20, 300]]; state u32 s[1, 3]; output u32 y[1, 3]; scalar u32 k = 4;"
    "entry step { accumulate(s, advance(c, k)); }"
    "entry show { y = advance(flip(s), k); }"
    "entry reset { s[:] = 0; }";

static void step_and_show(gkrt_instance *instance, uint32_t s[3], uint32_t k)
{
    static const uint32_t c[3] = {1, 20, 300};
    uint32_t y[3];
    for (int i = 0; i < 3; i++) {
        s[i] = 7 * s[i] + 5 * c[i] + k;
        y[2 - i] = 5 * s[i] + k;
    }
    run(instance, NULL);
    run(instance, "show");
    ASSERT_TENSOR(instance, "y", y);
    ASSERT_TENSOR(instance, "c", c);
}

static void play_entries(gkrt_instance *instance)
{
    uint32_t s[3] = {0};
    ASSERT_TENSOR(instance, "y", s);
    step_and_show(instance, s, 4);
    step_and_show(instance, s, 4);
    set_integer(instance, "k", 9);
    step_and_show(instance, s, 9);
    run(instance, "reset");
    memset(s, 0, sizeof s);
    step_and_show(instance, s, 9);
    s[1] = 12345;
    WRITE(instance, "s", s);
    step_and_show(instance, s, 9);
    ASSERT_TENSOR(instance, "s", s);
}

START_TEST(entries_share_state_constants_and_scalars)
{
    in_every_mode(compile(shared_state_graph), play_entries);
}
END_TEST

START_TEST(instances_outlive_their_plan_and_each_other)
{
    gkrt_plan *plan = compile(shared_state_graph);
    gkrt_instance *instances[GKRT_REPLAY_STAGES + 1];
    EACH_REPLAY(replay)
        instances[replay] = instantiate(plan, replay);
    gkrt_plan_close(plan);
    EACH_REPLAY(replay) {
        play_entries(instances[replay]);
        gkrt_instance_destroy(instances[replay]);
    }
}
END_TEST

struct client {
    pthread_t thread;
    gkrt_plan *plan;
    uint32_t number;
};

static void *serve_client(void *argument)
{
    const struct client *client = argument;
    for (uint32_t life = 0; life < 3; life++) {
        gkrt_instance *instance =
            instantiate(client->plan, GKRT_REPLAY_GRAPH + (client->number + life) % 3);
        uint32_t s[3] = {0};
        for (uint32_t k = 100 * client->number; k < 100 * client->number + 10; k++) {
            WRITE(instance, "k", k);
            step_and_show(instance, s, k);
        }
        gkrt_instance_destroy(instance);
    }
    return NULL;
}

START_TEST(one_plan_serves_several_threads)
{
    gkrt_plan *plan = compile(shared_state_graph);
    struct client clients[4];
    for (uint32_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = (struct client){.plan = plan, .number = i};
        ck_assert_int_eq(pthread_create(&clients[i].thread, NULL, serve_client, &clients[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        pthread_join(clients[i].thread, NULL);
    gkrt_plan_close(plan);
}
END_TEST

enum { PIECE = 2 << 20 };

static void play_transfers(gkrt_instance *instance)
{
    static const size_t sizes[] = {PIECE, PIECE + 1, 2 * PIECE, 4 * PIECE + 77};
    static unsigned char bytes[4 * PIECE + 77];
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        fill_randomly(bytes, sizes[i], i);
        ASSERT_OK(gkrt_write(instance, format("x%zu", i), bytes, sizes[i]));
        assert_tensor(instance, format("x%zu", i), bytes, sizes[i]);
    }
    run(instance, NULL);
    assert_tensor(instance, "y", bytes + 3, sizeof bytes - 3);
}

START_TEST(transfers_span_many_staging_pieces)
{
    in_every_mode(compile("param P = 2 << 20; input u8 x0[P]; input u8 x1[P + 1];"
                          "input u8 x2[2 * P]; input u8 x3[4 * P + 77]; output u8 y[4 * P + 74];"
                          "y = x3[3:];"),
                  play_transfers);
}
END_TEST

enum { ROWS = 40, COLUMNS = 50, CELLS = ROWS * COLUMNS };

static void play_in_place(gkrt_instance *instance)
{
    uint32_t v[CELLS], y[CELLS];
    fill_randomly(v, sizeof v, 1);
    WRITE(instance, "v", v);
    run(instance, NULL);
    for (int i = 0; i < CELLS; i++) {
        v[i] = 5 * v[i] + 1;
        y[i] = 5 * (5 * (5 * (5 * v[i] + 2) + 3) + 4) + 5;
    }
    ASSERT_TENSOR(instance, "v", v);
    ASSERT_TENSOR(instance, "y", y);
    gkrt_instance_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    ck_assert_uint_lt(info.arena_bytes, 2 * sizeof v);
}

START_TEST(in_place_kernels_reuse_their_inputs)
{
    in_every_mode(COMPILE("inout u32 v[40, 50]; output u32 y[40, 50]; v = advance(v, 1);"
                          "a = advance(v, 2); b = advance(a, 3); c = advance(b, 4);"
                          "y = advance(c, 5);",
                          "--objective", "memory"),
                  play_in_place);
}
END_TEST

static void play_parameter_modes(gkrt_instance *instance)
{
    for (int pass = 0; pass < 2; pass++) {
        uint32_t x[CELLS], flipped[CELLS], shifted[CELLS], sum = 7;
        fill_randomly(x, sizeof x, pass);
        WRITE(instance, "x", x);
        run(instance, NULL);
        for (int i = 0; i < CELLS; i++) {
            flipped[i] = x[CELLS - 1 - i];
            shifted[i] = i % COLUMNS ? x[i - 1] : 9;
            sum += x[i];
        }
        ASSERT_TENSOR(instance, "flipped", flipped);
        ASSERT_TENSOR(instance, "shifted", shifted);
        ASSERT_TENSOR(instance, "sum", sum);
    }
}

START_TEST(scratch_filled_and_narrowed_parameters_work)
{
    in_every_mode(compile("input u32 x[40, 50]; output u32 flipped[40, 50];"
                          "output u32 shifted[40, 50]; output u32 sum[1, 1];"
                          "flipped[:20] = flip(x[20:]); flipped[20:] = flip(x[:20]);"
                          "shifted[:, 0] = 9; shifted = shift(x); sum = total(x);"),
                  play_parameter_modes);
}
END_TEST

static void play_effects(gkrt_instance *instance)
{
    for (int pass = 0; pass < 5; pass++) {
        uint32_t numbers[6];
        run(instance, NULL);
        READ(instance, "numbers", numbers);
        for (uint32_t i = 0; i < COUNT_OF(numbers); i++)
            ck_assert_uint_eq(numbers[i], numbers[0] + 2 * i);
    }
}

/* Later calls cost more, which tempts a scheduler to start them first. Every other result is
 * unused, and must be computed even so. */
START_TEST(effects_keep_their_order)
{
    in_every_mode(compile("output u32 numbers[6];"
                          "for i in 0..6 { numbers[i] = ticket(1 + i); unused = ticket(1 + i); }"),
                  play_effects);
}
END_TEST

static void play_shared_memory(gkrt_instance *instance)
{
    static uint32_t x[20000], y[20000];
    fill_randomly(x, sizeof x, 1);
    for (size_t i = 0; i < COUNT_OF(x); i++)
        y[i] = x[COUNT_OF(x) - 1 - i];
    WRITE(instance, "x", x);
    run(instance, NULL);
    ASSERT_TENSOR(instance, "y", y);
}

/* The first call needs more than the 48 KiB that CUDA allows unasked. */
START_TEST(kernels_get_their_shared_memory)
{
    in_every_mode(compile("input u32 x[20000]; output u32 y[20000];"
                          "y[100:] = reverse(x[:-100]); y[:100] = reverse(x[-100:]);"),
                  play_shared_memory);
}
END_TEST

static void play_alignment(gkrt_instance *instance)
{
    uint64_t addresses[6];
    run(instance, NULL);
    READ(instance, "at", addresses);
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        ck_assert_uint_ne(addresses[i], 0);
        ck_assert_uint_eq(addresses[i] % 65536, 0);
    }
}

/* More than any back end's allocator gives unasked. */
START_TEST(every_kind_of_buffer_is_aligned_as_asked)
{
    in_every_mode(COMPILE("input u32 x[1, 3]; state u32 s[5]; const u32 c[1] = [1];"
                          "const u32 d[1] = [2]; output u64 at[6]; a = flip(x); b = flip(a);"
                          "at[0] = locate(x); at[1] = locate(s); at[2] = locate(c);"
                          "at[3] = locate(d); at[4] = locate(a); at[5] = locate(b);",
                          "--align", "65536"),
                  play_alignment);
}
END_TEST

START_TEST(instances_say_where_and_how_they_run)
{
    gkrt_plan *plan = compile(shared_state_graph);
    for (gkrt_replay asked = GKRT_REPLAY_AUTO; asked <= GKRT_REPLAY_STAGES; asked++) {
        gkrt_replay usual = platform == HOST ? GKRT_REPLAY_STREAMS : GKRT_REPLAY_GRAPH;
        gkrt_instance *instance = instantiate(plan, asked);
        gkrt_instance_info info = {.size = sizeof info};
        ASSERT_OK(gkrt_instance_describe(instance, &info));
        ck_assert_int_eq(info.backend, platform == HOST ? GKRT_BACKEND_HOST : GKRT_BACKEND_CUDA);
        ck_assert_int_eq(info.replay, asked > GKRT_REPLAY_GRAPH ? asked : usual);
        ck_assert_int_eq(strcmp(info.device_name, "host") == 0, platform == HOST);
        ck_assert_int_eq(strcmp(info.device_name, STANDIN_DEVICE_NAME) == 0, platform == STANDIN);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

static void add_kernel_tests(TCase *tests)
{
    tcase_add_test(tests, literals_of_every_type_reach_kernels);
    tcase_add_test(tests, scalars_of_every_type_keep_their_bits);
    tcase_add_test(tests, grids_follow_scalars_to_empty_and_back);
    tcase_add_test(tests, refused_scalars_run_nothing);
    tcase_add_test(tests, empty_tensors_and_entries_run);
    tcase_add_test(tests, entries_share_state_constants_and_scalars);
    tcase_add_test(tests, instances_outlive_their_plan_and_each_other);
    tcase_add_test(tests, one_plan_serves_several_threads);
    tcase_add_test(tests, in_place_kernels_reuse_their_inputs);
    tcase_add_test(tests, scratch_filled_and_narrowed_parameters_work);
    tcase_add_test(tests, effects_keep_their_order);
    tcase_add_test(tests, kernels_get_their_shared_memory);
    tcase_add_test(tests, every_kind_of_buffer_is_aligned_as_asked);
}

Suite *make_suite(void)
{
    Suite *suite = suite_create("conformance");
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "conformance"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        add_kernel_tests(tests);
        tcase_add_test(tests, transfers_span_many_staging_pieces);
        tcase_add_test(tests, instances_say_where_and_how_they_run);
        add_move_tests(tests);
        EACH_RELEASE(release)
            if (p != HOST)
                add_kernel_tests(add_dependent_case(suite, p, release));
        if (p != HOST)
            add_kernel_tests(add_merged_case(suite, p));
    }
    return suite;
}
