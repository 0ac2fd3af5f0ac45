/* Constants from files, and .safetensors on the command line. */
#include <sys/resource.h>

#include "tests/compiler/outcomes.h"
#include "tests/support/safetensors.h"

#define RUN_ON_HOST(...) GKC("run", "--backend=host", __VA_ARGS__)

static const int16_t counting[] = {1, 2, 3, 4, 5, 6};

static void put_model(const char *path)
{
    put_safetensors(path,
                    format("{%s,\"__metadata__\":{\"format\":\"p\\u0000t\"},%s,%s}  ",
                           stored("h.0.bias", "I16", "2", 8, 12),
                           stored("none", "F8_E4M3", "0", 8, 8),
                           stored("h.0.weight", "I16", "2,2", 0, 8)),
                    counting, sizeof counting);
}

static void put_graph(const char *type, const char *shape, const char *value)
{
    put_text("g.gk", format("const %s w[%s] = %s;\noutput %s y[like w];\ny = w;", type, shape,
                            value, type));
}

static const struct {
    const char *ours, *theirs;
    size_t size;
} types[] = {{"i8", "I8", 1},   {"i16", "I16", 2},   {"i32", "I32", 4}, {"i64", "I64", 8},
             {"u8", "U8", 1},   {"u16", "U16", 2},   {"u32", "U32", 4}, {"u64", "U64", 8},
             {"f16", "F16", 2}, {"bf16", "BF16", 2}, {"f32", "F32", 4}, {"f64", "F64", 8},
             {"c64", "C64", 8}, {"bool", "BOOL", 1}};

START_TEST(each_type_is_read_and_written)
{
    static const char bytes[] = "\1\0\1\1\0\0\1\0\0\1\1\1\0\1\0\0\1\1\0\1\0\0\0\1";
    size_t size = 3 * types[_i].size;
    put_safetensors("m.safetensors", format("{%s}", stored("w", types[_i].theirs, "3,1", 0, size)),
                    bytes, size);
    put_graph(types[_i].ours, "...",
              _i % 2 ? "file(\"m.safetensors\")" : "external(\"m.safetensors\")");
    ASSERT_SUCCEEDS(RUN_ON_HOST("g.gk", "--out=y=y.safetensors"));
    const char *header = format("{%s}", stored("y", types[_i].theirs, "3,1", 0, size));
    put_safetensors("wanted", format("%-*s", (int)(strlen(header) + 7) / 8 * 8, header), bytes,
                    size);
    ck_assert(files_are_equal("y.safetensors", "wanted"));
}
END_TEST

START_TEST(an_embedded_constant_needs_no_file_afterwards)
{
    put_model("m.safetensors");
    put_graph("i16", "2", "file(\"m.safetensors\", \"h.0.bias\")");
    ASSERT_SUCCEEDS(GKC("g.gk"));
    ck_assert_int_eq(unlink("m.safetensors"), 0);
    ASSERT_PRINTS(RUN_ON_HOST("g.gkp"), "y: i16[2] = 5 6\n");
}
END_TEST

START_TEST(each_pass_of_a_loop_finds_its_own_key)
{
    put_safetensors(
        "m.safetensors",
        format("{%s,%s}", stored("h.1", "I16", "3", 0, 6), stored("h.0", "I16", "3", 6, 12)),
        counting, sizeof counting);
    put_text("g.gk", "output i16 y[2, 3];  for i in 0..2 {"
                     "  const i16 w[3] = external(\"m.safetensors\", \"h.{i}\");  y[i] = w; }");
    ASSERT_PRINTS(RUN_ON_HOST("g.gk"), "y: i16[2, 3] = 4 5 6 1 2 3\n");
}
END_TEST

START_TEST(a_tensor_that_differs_is_explained)
{
    static const char *const cases[][4] = {
        {"i16", "2", "h.0.bais", "no tensor named 'h.0.bais'; did you mean 'h.0.bias'?"},
        {"i16", "2", "transformer.h.0.bias", "did you mean 'h.0.bias'?"},
        {"i16", "2", "__metadata__", "no tensor named"},
        {"bool", "2", "h.0.bias", "m.safetensors:h.0.bias holds i16[2], but 'w' is bool[2]"},
        {"i16", "4", "h.0.weight", "holds i16[2, 2], but 'w' is i16[4]"},
        {"u8", "0", "none", "holds elements of the type 'F8_E4M3'"}};
    put_model("m.safetensors");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_graph(cases[i][0], cases[i][1], format("file(\"m.safetensors\", \"%s\")", cases[i][2]));
        ASSERT_FAILS(GKC("schedule", "g.gk"), 1, cases[i][3]);
    }
}
END_TEST

START_TEST(damaged_files_are_refused)
{
    const char *whole = stored("w", "I16", "6", 0, 12);
    const char *const cases[][2] = {
        {"[]", "does not begin like"},
        {format("{%s", whole), "header is malformed"},
        {format("{%s,%s}", whole, whole), "duplicate"},
        {"{\"w\":3}", "no valid dtype"},
        {format("{%s}", stored("w", "I16", "-6", 0, 12)), "no valid dtype"},
        {format("{%s}", stored("w", "I16", "6.0", 0, 12)), "no valid dtype"},
        {format("{%s}", stored("w", "I16", "6", 12, 0)), "no valid dtype"},
        {format("{%s}", stored("w", "I16", "5", 2, 12)), "does not begin where"},
        {format("{%s,%s}", whole, stored("x", "I16", "1", 2, 4)), "does not begin where"},
        {format("{%s}", stored("w", "I16", "7", 0, 14)), "truncated"},
        {format("{%s}", stored("w", "I16", "6", 0, INT64_MAX)), "truncated"},
        {format("{%s}", stored("w", "I16", "5", 0, 10)), "too long"},
        {format("{%s}", stored("w", "I16", "7", 0, 12)), "has 12 bytes of data"},
        {format("{%s}", stored("w", "I16", "4294967296,4294967296", 0, 12)), "at most 2^56"},
        {format("{%s}", stored("w", "I16", "6,1,1,1,1,1,1,1,1", 0, 12)), "more than 8 axes"}};
    put_graph("i16", "...", "file(\"m.safetensors\")");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_safetensors("m.safetensors", cases[i][0], counting, sizeof counting);
        ASSERT_FAILS(GKC("g.gk"), 1, cases[i][1]);
    }
    put_safetensors("m.safetensors", format("{%s}", whole), counting, sizeof counting);
    for (off_t size = 8 + (off_t)strlen(whole) + 2 + 11; size >= 0; size--) {
        ck_assert_int_eq(truncate("m.safetensors", size), 0);
        ASSERT_FAILS(GKC("g.gk"), 1, size > 8 ? "truncated" : "does not begin like");
    }
    put_text("m.safetensors",
             "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 548105171\n");
    ASSERT_FAILS(GKC("g.gk"), 1, "Git LFS pointer");
}
END_TEST

START_TEST(embedded_floats_are_converted)
{
    /* The last two lie halfway between neighbours in f16. */
    float values[] = {-1.5F, 2049, 2051};
    const char *header = format("{%s}", stored("w", "F32", "3", 0, sizeof values));
    put_safetensors("m.safetensors", header, values, sizeof values);
    put_graph("f16", "3", "file(\"m.safetensors\")");
    ASSERT_PRINTS(RUN_ON_HOST("g.gk"), "y: f16[3] = -1.5 2048 2052\n");
    put_graph("f16", "3", "external(\"m.safetensors\")");
    ASSERT_FAILS(GKC("g.gk"), 1, "file(...) converts it");
    put_graph("i32", "3", "i32(file(\"m.safetensors\"))");
    ASSERT_FAILS(GKC("g.gk"), 1, "holds f32[3], but 'w' is i32[3]");
    put_graph("f64", "3", "f64(file(\"m.safetensors\"))");
    ASSERT_PRINTS(RUN_ON_HOST("g.gk"), "y: f64[3] = -1.5 2049 2051\n");
    put_graph("f16", "3", "f16(file(\"m.safetensors\"))");
    ASSERT_PRINTS(RUN_ON_HOST("g.gk"), "y: f16[3] = -1.5 2048 2052\n");
    values[2] = 70000;
    put_safetensors("m.safetensors", header, values, sizeof values);
    ASSERT_FAILS(GKC("g.gk"), 1, "holds 70000 at [2], which does not fit f16");
    /* A schedule looks at no element. */
    ASSERT_SUCCEEDS(GKC("schedule", "g.gk"));
}
END_TEST

START_TEST(a_file_can_be_transposed)
{
    const float values[] = {1, 2, 3, 4, 5, 6};
    put_safetensors("m.safetensors", format("{%s}", stored("w", "F32", "2, 3", 0, sizeof values)),
                    values, sizeof values);
    put_graph("bf16", "...", "bf16(transpose(file(\"m.safetensors\")))");
    ASSERT_PRINTS(RUN_ON_HOST("g.gk"), "y: bf16[3, 2] = 1 4 2 5 3 6\n");
    put_graph("f32", "3, 2", "transpose(external(\"m.safetensors\"))");
    ASSERT_FAILS(GKC("g.gk"), 1, "used as it is stored");
    put_text("g.gk", "def add(inout y, bool turns) {"
                     "    if turns { const f32 w[...] = transpose(file(\"m.safetensors\")); }"
                     "    else { const f32 w[...] = file(\"m.safetensors\"); }"
                     "    y += w[0, 1]; }"
                     "output f32 y[]; y = 0; add(y, true); add(y, false); add(y, true);");
    ASSERT_PRINTS(RUN_ON_HOST("g.gk"), "y: f32[] = 10\n");
}
END_TEST

START_TEST(external_files_are_beside_the_plan_or_where_told)
{
    make_folder("a");
    make_folder("b");
    put_model("a/m.safetensors");
    put_graph("i16", "...", "external(\"m.safetensors\", \"h.0.weight\")");
    ASSERT_SUCCEEDS(RUN("cp", "g.gk", "a"));
    ASSERT_SUCCEEDS(GKC("a/g.gk", "-o", "a/g.gkp"));
    ASSERT_SUCCEEDS(GKC("g.gk", "--weights=a", "-o", "b/g.gkp"));
    ck_assert(files_are_equal("a/g.gkp", "b/g.gkp"));
    const char *wanted = "y: i16[2, 2] = 1 2 3 4\n";
    ASSERT_PRINTS(RUN_ON_HOST("a/g.gk"), wanted);
    ASSERT_PRINTS(RUN_ON_HOST("a/g.gkp"), wanted);
    ASSERT_PRINTS(RUN_ON_HOST("g.gk", "--weights=a/"), wanted);
    ASSERT_PRINTS(RUN_ON_HOST("b/g.gkp", "--weights=a"), wanted);
    ASSERT_SUCCEEDS(GKC("profile", "b/g.gkp", "--backend=host", "--weights=a"));
    ASSERT_SUCCEEDS(GKC("tune", "a/g.gk", "--backend=host", "--iterations=1"));
    ASSERT_FAILS(RUN_ON_HOST("b/g.gkp"), 1, "b/m.safetensors:h.0.weight: No such file");
    ASSERT_SUCCEEDS(GKC("inspect", "b/g.gkp"));
    ASSERT_SUCCEEDS(GKC("verify", "b/g.gkp"));
    ASSERT_FAILS(RUN_ON_HOST("a/g.gkp", "--out=y=a/m.safetensors"), 1, "not overwritten");
    ASSERT_FAILS(GKC("inspect", "a/g.gkp", "-o", "a/m.safetensors"), 1, "not overwritten");
    ASSERT_FAILS(GKC("header", "a/g.gk", "-o", "a/m.safetensors"), 1, "not overwritten");
    ASSERT_FAILS(RUN_ON_HOST("a/g.gkp", "--in=w=a/m.safetensors"), 1, "declared 'const'");
}
END_TEST

START_TEST(a_numpy_array_is_external_only_as_it_lies)
{
    put_text("g.gk", "const i16 w[2, 2] = [1, 2, 3, 4];  output i16 y[2, 2];  y = w;");
    ASSERT_SUCCEEDS(RUN_ON_HOST("g.gk", "--out=y=w.npy"));
    put_graph("i16", "...", "external(\"w.npy\")");
    ASSERT_PRINTS(RUN_ON_HOST("g.gk"), "y: i16[2, 2] = 1 2 3 4\n");
    size_t size;
    char *bytes = get_bytes("w.npy", &size);
    memcpy(memmem(bytes, size, "False", 5), (char[]){'T', 'r', 'u', 'e', ' '}, 5);
    put_bytes("w.npy", bytes, size);
    ASSERT_FAILS(GKC("g.gk"), 1, "cannot be external");
    put_graph("i16", "...", "file(\"w.npy\")");
    ASSERT_PRINTS(RUN_ON_HOST("g.gk"), "y: i16[2, 2] = 1 3 2 4\n");
}
END_TEST

START_TEST(a_supplied_constant_is_given_or_made_up)
{
    put_model("m.safetensors");
    put_graph("i16", "2", "supplied");
    ASSERT_FAILS(RUN_ON_HOST("g.gk"), 1, "give it with --in w=FILE");
    ASSERT_PRINTS(RUN_ON_HOST("g.gk", "--in=w=m.safetensors:h.0.bias"), "y: i16[2] = 5 6\n");
    ASSERT_FAILS(RUN_ON_HOST("g.gk", "--in=w=m.safetensors"), 1, "no tensor named 'w'");
    ASSERT_FAILS(RUN_ON_HOST("g.gk", "--in=w=m.safetensors:h.0.bias", "--out=w=m.safetensors"), 1,
                 "not overwritten");
    ASSERT_SUCCEEDS(GKC("profile", "g.gk", "--backend=host"));
    ASSERT_SUCCEEDS(GKC("tune", "g.gk", "--backend=host", "--iterations=1"));
}
END_TEST

/* Of all the programs that this test has run so far. */
static size_t peak_memory(void)
{
    struct rusage usage;
    ck_assert_int_eq(getrusage(RUSAGE_CHILDREN, &usage), 0);
    return (size_t)usage.ru_maxrss << 10;
}

START_TEST(a_large_constant_is_held_once_at_most)
{
    const size_t size = (size_t)128 << 20;
    put_text("w", "*");
    put_text("g.gk", "param N = 1;  const u8 w[N] = file(\"w\");  output u8 y[];  y = w[0];");
    put_text("e.gk", format("const u8 w[%zu] = external(\"w\");  output u8 y[];  y = w[0];", size));
    ASSERT_SUCCEEDS(RUN_ON_HOST("g.gk"));
    size_t base = peak_memory();
    ck_assert_int_eq(truncate("w", (off_t)size), 0);
    ASSERT_SUCCEEDS(GKC("schedule", "g.gk", format("-DN=%zu", size)));
    ASSERT_SUCCEEDS(GKC("e.gk"));
    ck_assert_uint_lt(peak_memory(), base + size / 4);
    ASSERT_SUCCEEDS(GKC("g.gk", format("-DN=%zu", size)));
    ASSERT_PRINTS(RUN_ON_HOST("g.gkp"), "y: u8[] = 42\n");
    ASSERT_PRINTS(RUN_ON_HOST("e.gkp"), "y: u8[] = 42\n");
    ck_assert_uint_lt(peak_memory(), base + size * 3 / 2);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("weights");
    TCase *tests = add_case(suite, "weights");
    tcase_add_loop_test(tests, each_type_is_read_and_written, 0, COUNT_OF(types));
    tcase_add_test(tests, an_embedded_constant_needs_no_file_afterwards);
    tcase_add_test(tests, each_pass_of_a_loop_finds_its_own_key);
    tcase_add_test(tests, a_tensor_that_differs_is_explained);
    tcase_add_test(tests, damaged_files_are_refused);
    tcase_add_test(tests, embedded_floats_are_converted);
    tcase_add_test(tests, a_file_can_be_transposed);
    tcase_add_test(tests, external_files_are_beside_the_plan_or_where_told);
    tcase_add_test(tests, a_numpy_array_is_external_only_as_it_lies);
    tcase_add_test(tests, a_supplied_constant_is_given_or_made_up);
#ifdef __SANITIZE_THREAD__
    (void)a_large_constant_is_held_once_at_most;
    skip_visibly(SKIP_BUILD, "peak memory", "the thread sanitizer multiplies it");
#else
    tcase_add_test(tests, a_large_constant_is_held_once_at_most);
#endif
    return suite;
}
