/* What fusion and code generation make of array expressions, as the reports and --keep show it. */
#include <sys/stat.h>

#include "tests/compiler/reports.h"

#define TENSORS "input f32 a[512, 512]; input f32 b[512, 512]; output f32 y[512, 512];\n"
enum { TENSOR_BYTES = 512 * 512 * 4 };

#define SCHEDULE(graph, ...) \
    (put_text("g.gk", graph), report_of(GKC("schedule", "g.gk", "--json", __VA_ARGS__)))

/* Without gkc's own fill of counters. */
static const char *names_of_ops(const json_t *report)
{
    const char *names = "";
    size_t i;
    json_t *op;
    json_array_foreach(json_object_get(report, "ops"), i, op)
        if (strcmp(text_at(op, "name"), "fill") != 0)
            names = format("%s%s%s", names, *names ? " " : "", text_at(op, "name"));
    return names;
}

static size_t count_in(const char *path, const char *part)
{
    size_t count = 0;
    for (const char *at = get_bytes(path, NULL); (at = strstr(at, part)); at++)
        count++;
    return count;
}

static const struct {
    const char *graph, *fused, *apart;
} fusions[] = {
    {"t = a + b; u = t * t; y = u - a;", "y", "t u y"},
    {"output f32 s[]; y = a + b; t = y * y; s = sum(t);", "y+s", "y t s"},
    {"output f32 z[512, 512]; y = a + 1; z = a * 2;", "y+z", "y z"},
    {"output f32 z[512, 512]; y = a + 1; z = b * 2;", "y z", "y z"},
    {"input f32 s[]; t = s * 2; u = 1 / t; y = a * u;", "y", "t u y"},
    {"lo = amin(a); hi = amax(a); range = hi - lo; y = (a - lo) / range;", "y", "lo hi range y"},
    /* The second would read what other threads of the first write. */
    {"output f32 z[511, 512]; y = a + b; z = y[1:] - y[:-1];", "y z", "y z"},
    /* Computing it again for each row would cost more than reading it. */
    {"t = sin(cos(exp(tanh(erf(tan(log1p(a[0]))))))); y = b * t;", "t y", "t y"},
    {"y = b * sin(cos(exp(tanh(erf(tan(log1p(a[0])))))));", "(expression) y", "(expression) y"},
};

START_TEST(it_fuses_what_pays)
{
    const char *graph = format("%s%s", TENSORS, fusions[_i].graph);
    put_text("m.yaml", "backend: host\nstreams: 1\n");
    ck_assert_str_eq(names_of_ops(SCHEDULE(graph, "--target=m.yaml")), fusions[_i].fused);
    ck_assert_str_eq(names_of_ops(SCHEDULE(graph, "--target=m.yaml", "--no-fuse")),
                     fusions[_i].apart);
}
END_TEST

static const struct {
    const char *graph, *ops;
} joins[] = {
    {"e = exp(a - amax(a, axis=1, keepdims=true)); y = e / sum(e, axis=1, keepdims=true);", "y"},
    {"y = (a - mean(a, axis=1, keepdims=true)) / sqrt(var(a, axis=1, keepdims=true)) * b[0];", "y"},
    {"y = 0 * a; repeat 100 { y = y * y + a; }", "y"},
    {"y = a + b; repeat j in 1..512 { y[:, j] += y[:, j - 1] / 2; }", "y y"},
    /* Every point needs its neighbours' last pass. */
    {"y = a + b; repeat 100 { y[1:, 1:] = y[:-1, 1:] + y[1:, :-1]; }", "y copy repeat"},
};

START_TEST(rows_and_loops_go_inside_kernels)
{
    ck_assert_str_eq(
        names_of_ops(SCHEDULE(format("%s%s", TENSORS, joins[_i].graph), "--target=cuda")),
        joins[_i].ops);
}
END_TEST

START_TEST(the_passes_of_a_triangular_loop_share_kernels)
{
    SCHEDULE("input f64 a[300, 300]; inout f64 y[300];"
             "for i in 1..300 { y[i] -= a[i, :i] @ y[:i]; }",
             "--target=cuda", "--keep=kept");
    ck_assert_uint_le(count_in("kept/expressions.cu", "__global__"), 24);
}
END_TEST

/* Otherwise each reader would add up all the rows before it, and have a kernel of its own. */
START_TEST(a_running_sum_is_stored)
{
    SCHEDULE("kernel f(out f32 y[n], in f32 x[n], i32 n); inout f32 y[4096];"
             "x = y; for i in 0..12 { x = x + f(x - mean(x)); } y = x;",
             "--target=cuda", "--keep=kept");
    ck_assert_uint_le(count_in("kept/expressions.cu", "__global__"), 6);
}
END_TEST

START_TEST(the_machine_decides)
{
    const char *graph = TENSORS "t = exp(a[0]); y = b * t;";
    put_text("quick.yaml", "backend: cuda\nflops: 1e15\n");
    put_text("slow.yaml", "backend: cuda\nflops: 1e9\n");
    ck_assert_str_eq(names_of_ops(SCHEDULE(graph, "--target=quick.yaml")), "y");
    ck_assert_str_eq(names_of_ops(SCHEDULE(graph, "--target=slow.yaml")), "t y");
}
END_TEST

START_TEST(the_report_shows_what_was_fused)
{
    json_t *report = SCHEDULE(TENSORS "t = a + b;\nu = t * t;\ny = u - a;", "--target=cuda");
    json_t *parts = json_object_get(json_array_get(json_object_get(report, "ops"), 0), "fused");
    ck_assert_uint_eq(json_array_size(parts), 3);
    for (size_t i = 0; i < 3; i++) {
        ck_assert_str_eq(text_at(json_array_get(parts, i), "name"), format("%c", "tuy"[i]));
        ck_assert(number_at(json_array_get(parts, i), "line") == (double)i + 2);
    }
    ck_assert(number_at(report, "arena_size") == 0);
    ASSERT_CONTAINS(GKC("schedule", "g.gk").out, "fused\n  y: t (2), u (3), y (4)\n");
}
END_TEST

START_TEST(a_dying_input_is_overwritten)
{
    json_t *report = SCHEDULE(TENSORS "t = a + b; u = t * t; v = u + 1; y = v - a;", "--no-fuse",
                              _i ? "--target=host" : "--target=cuda");
    ck_assert(number_at(report, "arena_size") == TENSOR_BYTES);
}
END_TEST

/* A divisible call ends with its first share, its end and the number of shares. */
static const char *dump_of_shares(void)
{
    return GKC("schedule", "g.gk", "--target=host", "--streams=4", "--dump-after=lower").err;
}

START_TEST(a_large_op_is_cut_for_the_threads)
{
    json_t *report = SCHEDULE(TENSORS "y = a * b;", "--target=host", "--streams=4");
    ck_assert_str_eq(names_of_ops(report), "y");
    ASSERT_CONTAINS(dump_of_shares(), "out y, 0, 4, 4)");
    SCHEDULE("output f32 y[100]; y = f32(arange(100));", "--target=host", "--streams=4");
    ASSERT_CONTAINS(dump_of_shares(), "call y(out y)");
}
END_TEST

START_TEST(equal_kernels_are_built_once)
{
    SCHEDULE(TENSORS "for i in 0..512 { y[i] = a[i] * (i + 1) + b[511 - i]; }", "--target=host",
             "--no-fuse", "--keep=kept");
    ck_assert_uint_eq(count_in("kept/expressions.c", "\nvoid expression_"), 1);
    ASSERT_SUCCEEDS(RUN("cc", "-fsyntax-only", "kept/expressions.c"));
}
END_TEST

START_TEST(keep_replaces_only_its_own_files)
{
    SCHEDULE(TENSORS "y = a + b;", "--target=host", "--keep=kept");
    SCHEDULE(TENSORS "y = a - b;", "--target=host", "--keep=kept");
    ASSERT_CONTAINS(get_bytes("kept/expressions.c", NULL), "g.gk:2: y = a - b;");
    put_text("kept/expressions.c", "mine");
    ASSERT_CONTAINS(GKC("g.gk", "--target=host", "--keep=kept").err, "is not overwritten");
    ck_assert_str_eq(get_bytes("kept/expressions.c", NULL), "mine");
}
END_TEST

START_TEST(the_graphs_text_stays_in_comments)
{
    ck_assert_int_eq(mkdir("a*", 0777), 0);
    put_text("a*/b.gk", "y = x /* */ + /* ?"
                        "?/ */ 1 # \\\n;");
    put_text("g.gk", "const i8 x[] = 2; output i8 y[]; import \"a*/b.gk\";");
    ck_assert_str_eq(GKC("run", "g.gk", "--backend=host").out, "y: i8[] = 3\n");
}
END_TEST

START_TEST(indices_are_wide_only_where_needed)
{
    const char *graph = "param N = 1; input u8 x[N]; output u8 y[N]; y = x + 1;";
    SCHEDULE(graph, "--target=cuda", "--keep=small", "-DN=1<<30");
    SCHEDULE(graph, "--target=cuda", "--keep=large", "-DN=1<<31");
    ASSERT_CONTAINS(get_bytes("small/expressions.cu", NULL), "const i32 i0");
    ASSERT_CONTAINS(get_bytes("large/expressions.cu", NULL), "const i64 i0");
}
END_TEST

/* Either would make a small reduction twice as slow. */
START_TEST(a_stencil_neither_spills_nor_uses_local_memory)
{
    ASSERT_SUCCEEDS(GKC("schedule", source_path("examples/poisson/poisson.gk"), "--target=cuda",
                        "-DN=2048", "--keep=."));
    struct outcome built =
        RUN(GK_NVCC, "-cubin", "-arch=sm_90", "--fmad=false", "-w", "-Xptxas=-v", "expressions.cu");
    ASSERT_CONTAINS(built.err, " 0 bytes stack frame");
    ck_assert_msg(!strstr(built.err, "cumulative stack size"), "%.2000s", built.err);
}
END_TEST

START_TEST(the_plan_is_the_same_in_any_folder)
{
    put_text("g.gk", TENSORS "y = a / sum(b, axis=0);");
    ASSERT_SUCCEEDS(GKC("g.gk", "-o", "first.gkp", "--arch=sm_90"));
    ASSERT_SUCCEEDS(GKC("g.gk", "-o", "second.gkp", "--arch=sm_90", "--keep=kept"));
    ASSERT_SUCCEEDS(RUN("cmp", "first.gkp", "second.gkp"));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("fusion");
    TCase *tests = add_case(suite, "reports");
    tcase_add_loop_test(tests, it_fuses_what_pays, 0, COUNT_OF(fusions));
    tcase_add_test(tests, a_running_sum_is_stored);
    tcase_add_loop_test(tests, rows_and_loops_go_inside_kernels, 0, COUNT_OF(joins));
    tcase_add_test(tests, the_passes_of_a_triangular_loop_share_kernels);
    tcase_add_test(tests, the_machine_decides);
    tcase_add_test(tests, the_report_shows_what_was_fused);
    tcase_add_loop_test(tests, a_dying_input_is_overwritten, 0, 2);
    tcase_add_test(tests, a_large_op_is_cut_for_the_threads);
    tcase_add_test(tests, equal_kernels_are_built_once);
    tcase_add_test(tests, keep_replaces_only_its_own_files);
    tcase_add_test(tests, the_graphs_text_stays_in_comments);
    tcase_add_test(tests, indices_are_wide_only_where_needed);
    tcase_add_test(tests, the_plan_is_the_same_in_any_folder);
    if (*GK_NVCC)
        tcase_add_test(tests, a_stencil_neither_spills_nor_uses_local_memory);
    else
        skip_visibly(SKIP_TOOLKIT, "the registers of generated kernels", "this build has no nvcc");
    return suite;
}
