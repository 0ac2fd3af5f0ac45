/* Merged launches give what their ops give alone. The suites of random programs, of conformance and
 * of control run merged too. */
#include "runtime/plan/merges.h"
#include "tests/runtime/support/platforms.h"

enum { TILES = 12, WIDTH = 40 };

/* Two waves, each of calls, copies and fills, with a grid and a value that scalars give. */
static const char tiles[] =
    "input u32 x[12, 40]; output u32 y[12, 40]; output u32 edges[12, 3]; inout u32 v[12, 40];"
    "scalar u32 k = 5; scalar i32 n in 0..41 = 40; temp u32 t[12, 40];"
    "for i in 0..12 { t[i:i + 1] = advance(x[i:i + 1], k + i); edges[i, 1:] = 7;"
    "                 bump(v[i], n=i % 2 ? n : n / 2, k=1); }"
    "for i in 0..12 { y[i:i + 1] = mix(t[i:i + 1], t[11 - i:12 - i], k); edges[i, 0] = t[i, 39]; }";

struct tensors {
    uint32_t y[TILES][WIDTH], edges[TILES][3], v[TILES][WIDTH];
};

static struct tensors run_tiles(gkrt_instance *instance, uint32_t k, int32_t n)
{
    uint32_t x[TILES][WIDTH];
    struct tensors got = {0};
    fill_randomly(x, sizeof x, k);
    WRITE(instance, "x", x);
    WRITE(instance, "v", got.v);
    WRITE(instance, "k", k);
    WRITE(instance, "n", n);
    run(instance, NULL);
    READ(instance, "y", got.y);
    READ(instance, "edges", got.edges);
    READ(instance, "v", got.v);
    return got;
}

static void assert_equals_host(gkrt_instance *instance)
{
    gkrt_plan *plan = COMPILE(tiles, "--target", "host");
    gkrt_instance *reference;
    ASSERT_OK(gkrt_instance_create(plan, NULL, &reference));
    for (int32_t turn = 0; turn < 4; turn++) {
        int32_t n = (int32_t[]){40, 0, 1, 33}[turn];
        struct tensors got = run_tiles(instance, (uint32_t)turn, n),
                       expected = run_tiles(reference, (uint32_t)turn, n);
        ck_assert_mem_eq(&got, &expected, sizeof got);
    }
    gkrt_instance_destroy(reference);
    gkrt_plan_close(plan);
}

START_TEST(merged_ops_follow_their_scalars_in_every_replay)
{
    gkrt_plan *plan = COMPILE(tiles, "--no-fuse");
    ck_assert_uint_gt(plan->merges.count, 0);
    ck_assert_uint_eq(plan->dispatchers.count, 1);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        assert_equals_host(instance);
        unsigned before = standin ? standin->tally().launches : 0;
        run(instance, NULL);
        if (standin)
            ck_assert_uint_le(standin->tally().launches - before, 4);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(without_their_dispatcher_they_run_in_turn)
{
    gkrt_plan *plan = COMPILE(tiles, "--no-fuse");
    for (size_t i = 0; i < plan->merges.count; i++)
        ((struct gkp_merge *)plan->merges.at)[i].dispatcher = GKP_NONE;
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        assert_equals_host(instance);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

static void refuse_joined(const char *graph, const char *words)
{
    gkrt_plan *plan = COMPILE(graph, "--streams", "1");
    struct gkp_op *last = (struct gkp_op *)&plan->ops.at[plan->ops.count - 1];
    ASSERT_OK(gkrt_plan_verify(plan));
    last->flags |= GKP_OP_MERGED;
    ASSERT_FAILS(gkrt_plan_verify(plan), GKRT_BAD_PLAN, words);
    gkrt_plan_close(plan);
}

/* On one stream the ops are in order, and in one launch they would not be. */
START_TEST(the_proof_takes_merged_ops_to_overlap)
{
    refuse_joined("input u32 x[1, 4]; output u32 y[1, 4]; y = advance(advance(x, 1), 2);",
                  "before");
    refuse_joined("input u32 x[1, 4]; inout u32 y[1, 4]; output u32 z[1, 4];"
                  "z = mix(y, y, 1); y = mix(x, x, 2);",
                  "may write 'y'");
    refuse_joined("output u32 y[2]; y[0] = ticket(1); y[1] = ticket(1);", "have effects");
}
END_TEST

static const char *unlike_library(void)
{
    return format("library k { cuda \"%s\"; }\n", source_path("tests/runtime/fixtures/unlike.cu"));
}

static uint32_t pick(uint64_t *state, uint32_t count)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33) % count;
}

static const char *random_call(uint64_t *state, const char *y, const char *a, uint32_t n)
{
    static const char *const kernels[] = {"place",    "stride",        "mirror",    "scan",
                                          "warps",    "named_barrier", "histogram", "floats",
                                          "by_value", "registers",     "variables"};
    static const uint32_t blocks[][3] = {{1, 1, 1},   {32, 1, 1},  {48, 1, 1}, {256, 1, 1},
                                         {7, 5, 1},   {32, 4, 1},  {4, 4, 8},  {1, 3, 33},
                                         {16, 16, 2}, {1024, 1, 1}};
    const char *kernel = kernels[pick(state, COUNT_OF(kernels))];
    const uint32_t *b = blocks[pick(state, COUNT_OF(blocks))];
    uint32_t threads = b[0] * b[1] * b[2], rows = 1 + pick(state, 3), layers = 1 + pick(state, 2),
             each = threads * rows * layers;
    return format("k.%s<<<(%u, %u, %u), (%u, %u, %u), %u>>>(out %s, %s, %u, size(%s)%s);", kernel,
                  (n + each - 1) / each, rows, layers, b[0], b[1], b[2],
                  strcmp(kernel, "scan") == 0 ? 4 * threads + 60000 * !pick(state, 8) : 0, y, a, n,
                  a,
                  strcmp(kernel, "by_value") == 0
                      ? ", {3, 1.5, {1, 2, 3, 4}, [5, 6, 7, 8, 9]}, i8(x[0]), 1 << 40"
                      : "");
}

enum { UNLIKE_OPS = 240, LONGEST = 2500, INPUT_WORDS = 3000, WAVE = 30 };

/* Every op's result goes into `y`, through a copy or a generated kernel. */
static const char *unlike_graph(uint64_t seed)
{
    const char *text = format("%sinput u32 x[%d]; output u32 y[%d, %d]; y = 0;\n"
                              "k.factors = x[:5]; k.table = x[5:12]; k.bias = x[12];\n",
                              unlike_library(), INPUT_WORDS, UNLIKE_OPS, LONGEST);
    for (uint32_t i = 0; i < UNLIKE_OPS; i++) {
        uint32_t n = 1 + pick(&seed, LONGEST);
        const char *t = format("t%u", i),
                   *a = i < WAVE ? "x" : format("t%u", i - 1 - pick(&seed, WAVE));
        text = format("%stemp u32 %s[%u]; %s y[%u, :%u] = %s%s;\n", text, t, n,
                      random_call(&seed, t, a, n), i, n, t, i % 60 ? "" : " - sum(x[:64], axis=0)");
    }
    return text;
}

static gkrt_plan *compile_unlike(uint64_t seed, const char *option)
{
    return COMPILE(unlike_graph(seed), "--target", "cuda", "--arch", "sm_90", option);
}

START_TEST(unlike_kernels_have_dispatchers)
{
    gkrt_plan *plan = compile_unlike(1, NULL);
    size_t merged = plan->merges.count;
    for (size_t i = 0; i < plan->ops.count; i++)
        merged += (plan->ops.at[i].flags & GKP_OP_MERGED) != 0;
    ck_assert_uint_eq(plan->obstacles.count, 0);
    ck_assert_uint_gt(merged, plan->ops.count * 9 / 10);
    ck_assert_uint_gt(plan->dispatchers.count, 0);
    ck_assert_uint_le(plan->dispatchers.count, 4 * (plan->kernels.count / 64 + 1));
    ck_assert_uint_lt(plan->dispatchers.count, plan->merges.count / 4);
    for (size_t i = 0; i < plan->dispatchers.count; i++)
        ck_assert_uint_gt(plan->dispatchers.at[i].bindings.count, 0);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(explain_says_what_keeps_an_op_alone)
{
    static const char *const reasons[][2] = {
        {"uses_variable", "names a variable"}, {"spins", "may wait for other blocks"},
        {"calls_out", "is not inlined"},       {"asks", "asks about its own launch"},
        {"hoists", "might round a product"},   {"retries", "is one launch with"},
        {"asserts", "is one launch with"},     {"place", "is one launch with"}};
    const char *graph =
        format("%sinput u32 x[1]; inout u32 y[8, 8]; k.table = 0;", unlike_library());
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        graph = format("%s for j in 0..8 { k.%s<<<1, 1>>>(y[%zu, j], x, 1, 1); }", graph,
                       reasons[i][0], i);
    gkrt_plan_close(COMPILE(graph, "--target", "cuda", "--arch", "sm_90", "--streams", "2"));
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        ASSERT_CONTAINS(GKC("explain", "g.gkp", reasons[i][0]).out, reasons[i][1]);
}
END_TEST

static void run_unlike(gkrt_plan *plan, gkrt_replay replay, uint32_t (*y)[UNLIKE_OPS][LONGEST])
{
    uint32_t x[INPUT_WORDS];
    gkrt_instance *instance = instantiate(plan, replay);
    for (uint64_t turn = 0; turn < 3; turn++) {
        fill_randomly(x, sizeof x, turn);
        WRITE(instance, "x", x);
        run(instance, NULL);
    }
    READ(instance, "y", *y);
    gkrt_instance_destroy(instance);
}

START_TEST(unlike_kernels_give_the_same_bits_merged)
{
    static uint32_t alone[UNLIKE_OPS][LONGEST], together[UNLIKE_OPS][LONGEST];
    gkrt_plan *plan = compile_unlike((uint64_t)_i, "--no-merge");
    run_unlike(plan, GKRT_REPLAY_GRAPH, &alone);
    gkrt_plan_close(plan);
    plan = compile_unlike((uint64_t)_i, _i % 3 == 2 ? "--dependent-launch=off" : NULL);
    EACH_REPLAY(replay) {
        run_unlike(plan, replay, &together);
        for (size_t op = 0; op < UNLIKE_OPS; op++)
            ck_assert_msg(memcmp(alone[op], together[op], sizeof alone[op]) == 0,
                          "t%zu differs in replay %d", op, replay);
    }
    gkrt_plan_close(plan);
}
END_TEST

static const char *random_formula(uint64_t *state, int depth)
{
    static const char *const leaves[] = {"a",    "b",    "c",    "t",        "i",
                                         "k[1]", "0.3F", "x[i]", "x[i ^ 1]", "x[i ^ 6]"};
    if (depth == 0 || pick(state, 8) == 0)
        return leaves[pick(state, COUNT_OF(leaves))];
    const char *left = random_formula(state, depth - 1), *right = random_formula(state, depth - 1);
    return format("(%s %c %s)", left, "***+--"[pick(state, 6)], right);
}

static const char *random_statement(uint64_t *state)
{
    static const char *const heads[] = {"t =",
                                        "s = t -",
                                        "if (x[i] > 0.5F) s -=",
                                        "if (i < m * 40) t -=",
                                        "for (int j = 0; j < m; j++) s = s * x[j] + x[i ^ j] -",
                                        "__syncthreads(); s -="};
    const char *head = heads[pick(state, COUNT_OF(heads))];
    return format("%s %s;", head, random_formula(state, 1 + (int)pick(state, 2)));
}

enum { FORMULAS = 128, LANES = 256 };

/* Writes k.cu, and returns a graph that calls each of its kernels twice. */
static const char *random_arithmetic(uint64_t state)
{
    const char
        *code = "__constant__ float k[2];\n",
        *graph = format(
            "library k { cuda \"k.cu\"; } input f32 x[%d]; output f32 y[%d, 2, %d]; k.k = x[:2];",
            LANES, FORMULAS, LANES);
    for (int n = 0; n < FORMULAS; n++) {
        const char *type = n % 4 ? "float" : "double";
        code = format(
            "%1$s__global__ void f%2$d(float *y, const float *x, %3$s a, %3$s b, %3$s c, int m) {"
            "int i = threadIdx.x; %3$s s = x[i], t = x[i ^ 3];",
            code, n, type);
        for (uint32_t left = 1 + pick(&state, 4); left > 0; left--)
            code = format("%s %s", code, random_statement(&state));
        code = format("%s y[i] = s - t; }\n", code);
        graph =
            format("%s for j in 0..2 { k.f%d<<<1, %d>>>(out y[%d, j], x, 1.1, 0.3 + j, 2.7, 3); }",
                   graph, n, LANES, n);
    }
    put_text("k.cu", code);
    return graph;
}

START_TEST(most_arithmetic_can_be_merged)
{
    gkrt_plan *plan =
        COMPILE(random_arithmetic(1), "--target", "cuda", "--arch", "sm_90", "--streams=2");
    ck_assert_uint_gt(plan->merges.count, 0);
    ck_assert_uint_gt(plan->obstacles.count, 0);
    ck_assert_uint_lt(plan->obstacles.count, plan->ops.count / 2);
    gkrt_plan_close(plan);
}
END_TEST

/* Whether a product and a sum are fused is left to ptxas, and shows in the last bit. */
START_TEST(random_arithmetic_is_rounded_as_in_the_original)
{
    static const char *const options[] = {"--streams=2", "--dependent-launch=early",
                                          "--dependent-launch=off"};
    static float y[COUNT_OF(options)][FORMULAS][2][LANES], x[LANES];
    const char *graph = random_arithmetic(1);
    uint64_t state = 1;
    for (int i = 0; i < LANES; i++)
        x[i] = (float)pick(&state, 1 << 24) / (1 << 24);
    for (size_t o = 0; o < COUNT_OF(options); o++) {
        gkrt_plan *plan = COMPILE(graph, "--target", "cuda", "--arch", "sm_90", options[o],
                                  o ? "--no-merge" : NULL);
        gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
        WRITE(instance, "x", x);
        run(instance, NULL);
        READ(instance, "y", y[o]);
        gkrt_instance_destroy(instance);
        gkrt_plan_close(plan);
    }
    for (int n = 0; n < FORMULAS; n++)
        for (size_t o = 0; o < 2; o++)
            ck_assert_msg(memcmp((char *)y[o][n], (char *)y[2][n], sizeof y[o][n]) == 0,
                          "f%d differs with %s", n, options[o]);
}
END_TEST

START_TEST(the_sanitizer_finds_nothing)
{
    static const char *const tools[] = {"memcheck", "racecheck", "synccheck"};
    static const uint32_t x[INPUT_WORDS] = {1, 2, 3};
    if (RUN("sh", "-c", "compute-sanitizer --version").status != 0) {
        skip_visibly(SKIP_TOOL, "merged launches", "there is no compute-sanitizer");
        return;
    }
    gkrt_plan_close(compile_unlike(1, NULL));
    put_bytes("x.raw", x, sizeof x);
    /* The runtime counts a kernel's parameters by asking for one too many. */
    struct outcome outcome =
        RUN("compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no", "--tool",
            tools[_i], gkc_path(), "run", "g.gkp", "--in", "x=x.raw");
    ck_assert_msg(outcome.status == 0, "%.2000s%s", outcome.out, outcome.err);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("merging");
    for (enum platform p = STANDIN; p <= GPU; p++) {
        if (!is_available(p, "merging"))
            continue;
        TCase *tests = add_merged_case(suite, p);
        tcase_add_test(tests, merged_ops_follow_their_scalars_in_every_replay);
        tcase_add_test(tests, without_their_dispatcher_they_run_in_turn);
        if (p == STANDIN) {
            tcase_add_test(tests, the_proof_takes_merged_ops_to_overlap);
            tests = add_case(suite, "compiling");
            tcase_add_test(tests, unlike_kernels_have_dispatchers);
            tcase_add_test(tests, most_arithmetic_can_be_merged);
            tcase_add_test(tests, explain_says_what_keeps_an_op_alone);
        } else {
            tests = add_platform_case(suite, p);
            tcase_add_loop_test(tests, unlike_kernels_give_the_same_bits_merged, 1, 4);
            tcase_add_test(tests, random_arithmetic_is_rounded_as_in_the_original);
            tcase_add_loop_test(tests, the_sanitizer_finds_nothing, 0, 3);
        }
    }
    return suite;
}
