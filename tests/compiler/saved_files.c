/* Files as editors, word processors and other locales leave them. */
#include "compiler/base/text.h"
#include "tests/compiler/outcomes.h"

static const struct {
    const char *name, *text;
} files[] = {
    {"g.gk", "# NOTE\nimport \"h.gk\";\noutput f32 y[];\n/* NOTE */\ny = f(1.5); # NOTE\n"},
    {"h.gk", "library k { host \"k.c\"; }\n// NOTE\nkernel k.f(out f32 y[], f32 a);\n"},
    {"m.yaml", "# NOTE\nbackend: host\nstreams: 3 # NOTE\nlaunch: 70ns\n"},
    {"k.c", "// NOTE\nvoid f(float *y, float a)\n{\n    *y = a;\n}\n"},
};

static const struct saving {
    const char *folder, *start, *old, *new;
} savings[] = {
    {"plain", "", "NOTE", "NOTE"},
    {"with a mark", "\ufeff", "NOTE", "NOTE"},
    {"windows", "\ufeff", "\n", "\r\n"},
    {"old mac", "", "\n", "\r"},
    {"tabs", "", " ", "\t"},
    {"données 数据 данные", "", "NOTE", "“Größe”\u00a0图像 Привет 🙂"},
    {"unfinished", "", "NOTE", "NOTE"},
};

static const char *compile_saved(const struct saving *saving)
{
    struct pool pool = {0};
    make_folder(saving->folder);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *path = format("%s/%s", saving->folder, files[i].name);
        const char *text = format("%s%s", saving->start,
                                  replace_all(&pool, files[i].text, saving->old, saving->new));
        put_bytes(path, text, strlen(text) - (strcmp(saving->folder, "unfinished") == 0));
    }
    pool_free(&pool);
    const char *plan = format("%s/g.gkp", saving->folder);
    struct outcome outcome = GKC(format("%s/g.gk", saving->folder), "-o", plan, "--target",
                                 format("%s/m.yaml", saving->folder));
    ASSERT_SUCCEEDS(outcome);
    ck_assert_str_eq(outcome.err, "");
    return plan;
}

START_TEST(the_plan_is_the_same)
{
    const char *plan = compile_saved(&savings[_i]);
    ck_assert(files_are_equal(plan, compile_saved(&savings[0])));
    ASSERT_PRINTS(GKC("run", plan), "y: f32[] = 1.5\n");
}
END_TEST

START_TEST(utf16_with_a_mark_gives_the_same_plan)
{
    const char *plan = compile_saved(&savings[0]);
    make_folder("wide");
    put_text("wide/k.c", files[3].text);
    for (size_t i = 0; i < 3; i++) {
        put_text("narrow", format("\ufeff%s", files[i].text));
        ASSERT_SUCCEEDS(RUN("iconv", "-f", "UTF-8", "-t", _i ? "UTF-16BE" : "UTF-16LE", "narrow",
                            "-o", format("wide/%s", files[i].name)));
    }
    ASSERT_SUCCEEDS(GKC("wide/g.gk", "-o", "wide.gkp", "--target=wide/m.yaml"));
    ck_assert(files_are_equal(plan, "wide.gkp"));
}
END_TEST

static const struct {
    const char *file, *text, *cause;
} slips[] = {
    {"g.gk", "import “h.gk”;", "g.gk:1:8: error: unexpected character '“' (U+201C)\n"},
    {"g.gk", "param\u00a0N = 1;", "g.gk:1:6: error: unexpected character '\u00a0' (U+00A0)\n"},
    {"g.gk", "param N\u200b = 1;", "g.gk:1:8: error: unexpected character U+200B\n"},
    {"g.gk", "param N = 1;\n\ufeff", "g.gk:2:1: error: unexpected character U+FEFF\n"},
    {"g.gk", "param N\x1b = 1;", "g.gk:1:8: error: unexpected character U+001B\n"},
    {"g.gk", "\nparam\xa0N = 1;", "g.gk is not UTF-8 text: line 2 has the byte 0xA0"},
    {"g.gk", "\xff\xfe#", "g.gk is not UTF-8 text: line 1 has the byte 0xFF"},
    {"g.gk", "# \xe5\x9b", "g.gk is not UTF-8 text: line 1 has the byte 0xE5"},
    {"g.gk", "param N = 1,5;", "decimal point"},
    {"g.gk", "input f32 x[1,000];", "an integer cannot begin with 0"},
    {"g.gk", "import \"h.gk\"; output f32 y[]; y = f(1,5);",
     "takes 1 argument (a), but is given 2"},
    {"m.yaml", "backend: “host”", "m.yaml:1:10: note: the character '“' (U+201C)"},
    {"m.yaml", "backend:\u00a0host", "m.yaml:1:9: note: the character '\u00a0' (U+00A0)"},
    {"m.yaml", "streams: 3\nbackend:\u00a0host\nlaunch: 1us", "(U+00A0)"},
    {"m.yaml", "backend: host\nlaunch: 1,5us", "such as 1.5us"},
    {"m.yaml", "backend: cuda\narch:\n\t- sm_90", "not tabs"},
    {"m.yaml", "# \xe9\nbackend: host", "save it as UTF-8"},
};

START_TEST(a_slip_is_named)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        put_text(files[i].name, files[i].text);
    put_text(slips[_i].file, slips[_i].text);
    ASSERT_FAILS(GKC("g.gk", "--target=m.yaml"), 1, slips[_i].cause);
}
END_TEST

START_TEST(a_binary_file_is_not_echoed)
{
    static const char *const commands[][3] = {{"schedule", "./junk", NULL},
                                              {"schedule", "import.gk", NULL},
                                              {"schedule", "g.gk", "--target=junk.yaml"},
                                              {"schedule", "g.gk", "--costs=junk"}};
    unsigned char junk[2000];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof junk; i++)
        junk[i] = (unsigned char)(_i + random_below(&seed, 256 - (uint32_t)_i));
    put_bytes("junk", junk, sizeof junk);
    put_bytes("junk.yaml", junk, sizeof junk);
    put_text("g.gk", "output f32 y[]; y = 1;");
    put_text("import.gk", "import \"junk\";");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct outcome outcome = GKC(commands[i][0], commands[i][1], commands[i][2]);
        ASSERT_FAILS(outcome, 1, "is not UTF-8 text");
        for (const char *c = outcome.err; *c; c++)
            ck_assert(*c == '\n' || (*c >= ' ' && *c <= '~'));
    }
}
END_TEST

START_TEST(an_excerpt_cannot_act_on_the_terminal)
{
    /* An escape, and its one-character form. */
    put_text("g.gk", "y = x; # \x1b[2J \xc2\x9b é图");
    ASSERT_FAILS(GKC("g.gk"), 1, "| y = x; # ?[2J ?? é图\n");
    /* An option is not checked for UTF-8: a lone control byte, and a letter that is cut short. */
    put_text("g.gk", "param N = 1;");
    ASSERT_FAILS(GKC("g.gk", "-DN=\x9b \xe5\x9b"), 1, "| ? ??\n");
}
END_TEST

START_TEST(a_decimal_comma_is_never_silent)
{
    put_text("g.gk", "inout f32 x[2,2]; scalar f32 s = 1; x = maximum(x[1,0], s, 0.5);");
    ASSERT_SUCCEEDS(GKC("schedule", "g.gk", "-Werror"));
    ASSERT_FAILS(GKC("schedule", "g.gk", "--memory-limit=0,5g"), 2, "not '0,5g'");
    ASSERT_FAILS(GKC("schedule", "g.gk", "--memory-limit=512\u00a0MB"), 2, "(U+00A0)");
    ASSERT_FAILS(GKC("run", "g.gk", "--backend=host", "--set=s=0,5"), 1, "decimal point");
    put_text("g.gk", "inout f32 x[2]; x = maximum(x, 0,5);");
    ASSERT_CONTAINS(GKC("schedule", "g.gk").err,
                    "g.gk:1:33: warning: this comma parts two numbers");
}
END_TEST

START_TEST(sizes_have_their_documented_meaning)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {{"512MiB", 536870912}, {"512 MB", 512000000}, {"0.5g", 536870912},
                 {"1.5kB", 1500},       {"4096", 4096},        {"2 T", 2199023255552}};
    uint64_t bytes;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        ck_assert_msg(parse_size(sizes[i].text, &bytes) && bytes == sizes[i].bytes, "%s",
                      sizes[i].text);
    static const char *const bad[] = {"",     "1.5", "-1k",          "1.5.2g",
                                      "0x10", "1e9", "99999999999t", "5 megs"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!parse_size(bad[i], &bytes), "%s", bad[i]);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("files as people save them");
    TCase *tests = add_case(suite, "files");
    tcase_add_loop_test(tests, the_plan_is_the_same, 1, COUNT_OF(savings));
    tcase_add_loop_test(tests, utf16_with_a_mark_gives_the_same_plan, 0, 2);
    tcase_add_loop_test(tests, a_slip_is_named, 0, COUNT_OF(slips));
    tcase_add_loop_test(tests, a_binary_file_is_not_echoed, 0, 2);
    tcase_add_test(tests, an_excerpt_cannot_act_on_the_terminal);
    tcase_add_test(tests, a_decimal_comma_is_never_silent);
    tcase_add_test(tests, sizes_have_their_documented_meaning);
    return suite;
}
