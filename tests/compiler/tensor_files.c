/* How gkc run takes tensors and scalars in, and gives them out. */
#include <stdio.h>

#include "tests/compiler/outcomes.h"

#define RUN_GRAPH(...) GKC("run", "g.gk", "--backend=host", __VA_ARGS__)

static const char usual_header[] = "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }\n";
static const int16_t counting[] = {1, 2, 3, 4, 5, 6};

static void put_copying_graph(const char *type, const char *shape)
{
    put_text("g.gk", format("input %s x[%s];  output %s y[%s];  y = x;", type, shape, type, shape));
}

/* As numpy.lib.format describes it. */
static void put_npy(int version, const char *header, const void *data, size_t size)
{
    FILE *file = fopen("x.npy", "wb");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "\x93NUMPY%c%c", version, 0);
    for (int i = 0; i < (version == 1 ? 2 : 4); i++)
        fputc((int)(strlen(header) >> 8 * i & 0xff), file);
    fputs(header, file);
    fwrite(data, 1, size, file);
    ck_assert_int_eq(fclose(file), 0);
}

static void assert_read_as(const void *wanted, size_t size)
{
    ASSERT_PRINTS(RUN_GRAPH("--in=x=x.npy", "--out=y=y.raw"), "");
    ck_assert(file_holds("y.raw", wanted, size));
}

START_TEST(every_version_is_read)
{
    put_copying_graph("i16", "2, 3");
    put_npy(_i, usual_header, counting, sizeof counting);
    assert_read_as(counting, sizeof counting);
    put_npy(_i, "{\"shape\":(2L,3L,),\"fortran_order\":False,\"descr\":\"=i2\"}", counting,
            sizeof counting);
    assert_read_as(counting, sizeof counting);
    put_npy(_i, "{'descr': 'i2', 'fortran_order': False, 'shape': (2, 3)}", counting,
            sizeof counting);
    assert_read_as(counting, sizeof counting);
    ASSERT_FAILS(RUN_GRAPH("--in=x=x.npy", "--out=y=m.safetensors:w"), 1, "takes no key");
    ASSERT_FAILS(GKC("g.gk", "-o", "x.npy"), 2, "no name for a plan");
    ASSERT_FAILS(GKC("--quiet", "run", "g.gk"), 2, "the command comes first");
}
END_TEST

START_TEST(fortran_order_is_transposed)
{
    uint8_t by_rows[2][3][4], by_columns[4][3][2];
    for (int n = 0; n < 24; n++)
        by_rows[n / 12][n / 4 % 3][n % 4] = by_columns[n % 4][n / 4 % 3][n / 12] = (uint8_t)n;
    put_copying_graph("u8", "2, 3, 4");
    put_npy(1, "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3, 4)}", by_columns, 24);
    assert_read_as(by_rows, 24);
}
END_TEST

START_TEST(big_endian_is_swapped_by_parts)
{
    put_copying_graph("u64", "1");
    put_npy(1, "{'descr': '>u8', 'fortran_order': False, 'shape': (1,)}", "abcdefgh", 8);
    assert_read_as("hgfedcba", 8);
    put_copying_graph("c64", "");
    put_npy(1, "{'descr': '>c8', 'fortran_order': False, 'shape': ()}", "abcdefgh", 8);
    assert_read_as("dcbahgfe", 8);
}
END_TEST

START_TEST(what_is_written_is_what_numpy_expects)
{
    static const struct {
        const char *type, *description;
        size_t width;
    } types[] = {{"i8", "|i1", 1},  {"u16", "<u2", 2}, {"i32", "<i4", 4},    {"f16", "<f2", 2},
                 {"f64", "<f8", 8}, {"c64", "<c8", 8}, {"c128", "<c16", 16}, {"bool", "|b1", 1}};
    static const char data[48] = {1, 0, 1};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        put_copying_graph(types[i].type, "3");
        put_bytes("x.raw", data, 3 * types[i].width);
        ASSERT_SUCCEEDS(RUN_GRAPH("--in=x=x.raw", "--out=y=y.npy"));
        size_t size;
        const char *file = get_bytes("y.npy", &size);
        size_t start = 10 + (size_t)(uint8_t)file[8] + 256 * (size_t)(uint8_t)file[9];
        ck_assert_mem_eq(file, "\x93NUMPY\1\0", 8);
        ck_assert(start % 64 == 0 && size == start + 3 * types[i].width && file[start - 1] == '\n');
        ASSERT_CONTAINS(file + 10, format("{'descr': '%s', 'fortran_order': False, 'shape': (3,)",
                                          types[i].description));
        ck_assert_mem_eq(file + start, data, size - start);
    }
}
END_TEST

START_TEST(the_wrong_array_is_refused)
{
    static const char *const arrays[][3] = {
        {"'<f2'", "(2, 3)", "holds f16[2, 3], but 'x' is i16[2, 3]"},
        {"'<i2'", "(3, 2)", "holds i16[3, 2], but 'x' is i16[2, 3]"},
        {"'<i2'", "(6,)", "holds i16[6]"},
        {"'|O'", "(2, 3)", "NumPy's type 'O'"},
        {"[('a', '<i2')]", "(2, 3)", "not plain numbers"},
        {"'<i2'", "(2, -3)", "malformed"},
        {"'<i2'", "(99999999999999999999, 3)", "x.npy holds"},
    };
    put_copying_graph("i16", "2, 3");
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        put_npy(1,
                format("{'descr': %s, 'fortran_order': False, 'shape': %s}", arrays[i][0],
                       arrays[i][1]),
                counting, sizeof counting);
        ASSERT_FAILS(RUN_GRAPH("--in=x=x.npy"), 1, arrays[i][2]);
    }
    put_npy(4, usual_header, counting, sizeof counting);
    ASSERT_FAILS(RUN_GRAPH("--in=x=x.npy"), 1, "version");
    put_bytes("x.raw", counting, 10);
    ASSERT_FAILS(RUN_GRAPH("--in=x=x.raw"), 1, "x.raw has 10 bytes of data");
}
END_TEST

START_TEST(a_truncated_array_is_refused)
{
    put_copying_graph("i16", "2, 3");
    put_npy(2, usual_header, counting, sizeof counting);
    size_t size;
    const char *whole = get_bytes("x.npy", &size);
    for (size_t kept = 0; kept < size; kept += kept < 14 ? 1 : 5) {
        put_bytes("x.npy", whole, kept);
        ASSERT_FAILS(RUN_GRAPH("--in=x=x.npy"), 1, "x.npy");
    }
}
END_TEST

START_TEST(a_constant_is_kept_in_the_plan)
{
    put_npy(1, usual_header, counting, sizeof counting);
    put_text("g.gk", "const i16 c[2, 3] = file(\"x.npy\");  output i16 y[3];  y = c[1];");
    ASSERT_SUCCEEDS(GKC("g.gk"));
    ck_assert_int_eq(unlink("x.npy"), 0);
    ASSERT_PRINTS(GKC("run", "g.gkp"), "y: i16[3] = 4 5 6\n");
}
END_TEST

START_TEST(state_goes_in_and_out_across_repeats)
{
    put_text("g.gk", "state u8 s[4];  t = s[0];  s[:-1] = s[1:];  s[-1] = t;");
    put_text("s", "abcd");
    ASSERT_SUCCEEDS(RUN_GRAPH("--in=s=s", "--out=s=s", "--repeat=3"));
    ck_assert_str_eq(get_bytes("s", NULL), "dabc");
}
END_TEST

START_TEST(names_are_checked)
{
    put_text("g.gk", "input u8 image[1];  output u8 y[1];  output u8 z[1];  scalar u8 gain = 1;\n"
                     "y = image;  entry other { z = gain; }");
    put_text("x", "a");
    ASSERT_FAILS(RUN_GRAPH("--out=y=y"), 1, "give it with --in image=FILE");
    ASSERT_FAILS(RUN_GRAPH("--in=imag=x"), 1, "did you mean 'image'?");
    ASSERT_FAILS(RUN_GRAPH("--in=image=x", "--in=image=x"), 1, "twice");
    ASSERT_FAILS(RUN_GRAPH("--in=image=x", "--in=y=x"), 1, "declared 'output'");
    ASSERT_FAILS(RUN_GRAPH("--in=image=x", "--in=gain=x"), 1, "use --set");
    ASSERT_FAILS(RUN_GRAPH("--in=image=x", "--set=image=1"), 1, "declared 'input'");
    ASSERT_FAILS(RUN_GRAPH("--in=image=x", "--out=y=y", "--out=z=z"), 1, "does not write 'z'");
    ASSERT_FAILS(RUN_GRAPH("--entry=third"), 1, "third");
    ck_assert_int_ne(access("y", F_OK), 0);
    ASSERT_PRINTS(RUN_GRAPH("--entry=other"), "z: u8[1] = 1\n");
}
END_TEST

START_TEST(a_result_does_not_replace_another_tensor)
{
    put_text("g.gk", "input u8 x[2];  output u8 y[];  output u8 z[];  y = x[0];  z = x[1];");
    put_text("x", "ab");
    ASSERT_FAILS(RUN_GRAPH("--in=x=x", "--out=y=./x"), 1, "not overwritten");
    ASSERT_FAILS(RUN_GRAPH("--in=x=x", "--out=y=out", "--out=z=out"), 1, "both");
    ck_assert_str_eq(get_bytes("x", NULL), "ab");
    ASSERT_PRINTS(RUN_GRAPH("--in=x=x", "--out=z=-", "--out=y=-"), "ba");
}
END_TEST

START_TEST(scalars_are_parsed_by_their_type)
{
    static const char *const settings[][3] = {
        {"i8", "-128", "-128"},
        {"i8", "128", NULL},
        {"i32", "0x10", "16"},
        {"i32", "1.5", NULL},
        {"i32", "", NULL},
        {"u32", "-1", NULL},
        {"u64", "-1", NULL},
        {"u64", "5000000000", "5000000000"},
        {"i64", "9223372036854775808", NULL},
        {"f32", "2.5e-1", "0.25"},
        {"f32", "-inf", "-inf"},
        {"f32", "1x", NULL},
        {"f64", "1e999", NULL},
        {"c128", "1+1e999j", NULL},
        {"f16", "2049", "2048"},
        {"bool", "2", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *type = settings[i][0], *wanted = settings[i][2];
        put_text("g.gk", format("scalar %s s = 0;  output %s y[];  y = s;", type, type));
        struct outcome outcome = RUN_GRAPH("--set", format("s=%s", settings[i][1]));
        if (wanted)
            ASSERT_PRINTS(outcome, format("y: %s[] = %s\n", type, wanted));
        else
            ASSERT_FAILS(outcome, 1, "is no value of that type");
    }
}
END_TEST

static const char *const python_tests[] = {"Conversions", "Archives", "Shards", "Sizes",
                                           "OtherFormats"};

START_TEST(files_agree_with_their_own_libraries)
{
    setenv("GKC", gkc_path(), 1);
    ASSERT_SUCCEEDS(RUN("python3", "-B", source_path("tests/files/tensors.py"), python_tests[_i]));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("tensor files");
    TCase *tests = add_case(suite, "tensor files");
    tcase_add_loop_test(tests, every_version_is_read, 1, 4);
    tcase_add_test(tests, fortran_order_is_transposed);
    tcase_add_test(tests, big_endian_is_swapped_by_parts);
    tcase_add_test(tests, what_is_written_is_what_numpy_expects);
    tcase_add_test(tests, the_wrong_array_is_refused);
    tcase_add_test(tests, a_truncated_array_is_refused);
    tcase_add_test(tests, a_constant_is_kept_in_the_plan);
    tcase_add_test(tests, state_goes_in_and_out_across_repeats);
    tcase_add_test(tests, names_are_checked);
    tcase_add_test(tests, a_result_does_not_replace_another_tensor);
    tcase_add_test(tests, scalars_are_parsed_by_their_type);
    if (python_agrees("u.find_spec('numpy') and u.find_spec('safetensors')"))
        tcase_add_loop_test(tests, files_agree_with_their_own_libraries, 0, COUNT_OF(python_tests));
    else
        skip_visibly(SKIP_TOOL, ".npz, shards and conversions",
                     "there is no python3 with NumPy and safetensors");
    return suite;
}
