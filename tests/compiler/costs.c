/* Compiling from a cost profile, and what tuning on the host writes into one. */
#include "tests/compiler/outcomes.h"
#include "tests/compiler/reports.h"

static const char kernels[] =
    "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
    "void nap(float *y, const float *x, int us) { usleep(us); *y = *x + 1; }\n"
    "void crash(float *y) { abort(); }\n"
    "void show(const int *x, int *count, int k) {\n"
    "    FILE *f = fopen(\"seen\", \"a\");\n"
    "    fprintf(f, \"%d %d %d;\", *x, (*count)++, k);\n"
    "    fclose(f);\n"
    "}\n";

static void put_graph(const char *statements)
{
    put_text("g.gk", format("library k { host \"k.c\"; }\n"
                            "kernel k.nap(out f32 y[1], in f32 x[1], i32 us) { cost 1ns; }\n"
                            "kernel k.crash(out f32 y[1]) {}\n"
                            "kernel k.show(in i32 x[1], inout i32 count[1], i32 k) { effect; }\n%s",
                            statements));
}

static const char two_naps[] =
    "input f32 x[1]; output f32 y[1]; output f32 z[1]; y = nap(x, 3000); z = nap(nap(x, 1), 1);";

static void tune(const char *statements)
{
    put_text("k.c", kernels);
    put_graph(statements);
    ASSERT_SUCCEEDS(GKC("tune", "g.gk", "-o", "g.yaml", "--iterations=3", "--streams=2"));
}

#define SCHEDULE(...) GKC("schedule", "g.gk", "--costs=g.yaml", "--streams=2", __VA_ARGS__)

static double cost_of(struct outcome outcome, size_t op)
{
    json_t *report = report_of(outcome);
    double cost = number_at(json_array_get(json_object_get(report, "ops"), op), "alone");
    return cost;
}

static void replace_in(const char *path, const char *old, const char *new)
{
    const char *text = get_bytes(path, NULL), *at = strstr(text, old);
    ck_assert_msg(at, "'%s' is not in: %s", old, text);
    put_text(path, format("%.*s%s%s", (int)(at - text), text, new, at + strlen(old)));
}

START_TEST(measured_times_replace_declared_ones)
{
    tune(two_naps);
    const char *profile = get_bytes("g.yaml", NULL);
    const char *short_nap = strstr(profile, "call: \"k.nap(f32[1], f32[1], 1)\"");
    ck_assert_msg(short_nap && !strstr(short_nap + 1, "call: \"k.nap(f32[1], f32[1], 1)"), "%s",
                  profile);
    struct outcome outcome = SCHEDULE("--json");
    ck_assert_str_eq(outcome.err, "");
    ck_assert_double_ge(cost_of(outcome, 0), 3000);
    ck_assert_double_eq(cost_of(outcome, 1), cost_of(outcome, 2));
    json_t *report = report_of(outcome);
    ASSERT_CONTAINS(profile, format("predicted: %.3fus", number_at(report, "total_cost")));
    ASSERT_CONTAINS(profile, format("arena: %.0f\n", number_at(report, "arena_size")));

    ASSERT_SUCCEEDS(GKC("g.gk", "--costs=g.yaml", "--streams=2", "-o", "a.gkp"));
    make_folder("elsewhere");
    ck_assert_int_eq(chdir("elsewhere"), 0);
    ASSERT_SUCCEEDS(GKC("../g.gk", "--costs=../g.yaml", "--streams=2", "-o", "b.gkp"));
    ck_assert(files_are_equal("../a.gkp", "b.gkp"));
    ck_assert_int_eq(chdir(".."), 0);
    /* A schedule needs no code, so it cannot find it stale either. */
    ck_assert_int_eq(unlink("k.c"), 0);
    ck_assert_str_eq(SCHEDULE("--json").out, outcome.out);
}
END_TEST

START_TEST(every_run_starts_from_the_given_values)
{
    put_text("k.c", kernels);
    put_graph("input i32 x[1]; state i32 count[1]; scalar i32 k = 1; show(x, count, k);");
    put_bytes("x.bin", &(int32_t){7}, 4);
    put_bytes("count.bin", &(int32_t){40}, 4);
    struct outcome outcome =
        GKC("tune", "g.gk", "--iterations=2", "--in=x=x.bin", "--in=count=count.bin", "--set=k=5");
    ASSERT_SUCCEEDS(outcome);
    ASSERT_CONTAINS(outcome.out, "\nformat: 1\n");
    ASSERT_CONTAINS(outcome.err, "tuned on the host");
    for (const char *seen = get_bytes("seen", NULL); *seen; seen += 7)
        ck_assert_msg(strncmp(seen, "7 40 5;", 7) == 0, "%.100s", seen);
    ck_assert(file_holds("count.bin", &(int32_t){40}, 4));
}
END_TEST

START_TEST(stale_parts_are_reported_and_left_out)
{
    tune(two_naps);
    double declared = 0.001, short_nap = cost_of(SCHEDULE("--json"), 1);

    put_text("k.c", format("%s\r", kernels));
    ck_assert_str_eq(SCHEDULE("--json").err, "");
    put_text("k.c", format("%s/* edited */", kernels));
    struct outcome outcome = SCHEDULE("--json");
    ASSERT_CONTAINS(outcome.err, "warning: stale: library 'k' has changed");
    ck_assert_double_eq(cost_of(outcome, 0), declared);
    put_text("k.c", kernels);

    outcome = SCHEDULE("--json", "--objective=memory");
    ASSERT_CONTAINS(outcome.err, "were tuned with '--objective latency --streams 2', not");
    ck_assert_double_eq(cost_of(outcome, 1), short_nap);

    replace_in("g.gk", "3000", "4000");
    outcome = SCHEDULE("--json");
    ASSERT_CONTAINS(outcome.err, "no longer makes this call (1 of the profile's 2)");
    ASSERT_CONTAINS(outcome.err, "no time for k.nap(f32[1], f32[1], 4000)");
    ASSERT_CONTAINS(outcome.err, "entry 'main' has changed");
    ck_assert_double_eq(cost_of(outcome, 0), declared);
    ck_assert_double_eq(cost_of(outcome, 1), short_nap);

    /* The same calls, wired otherwise; then only other names and lines. */
    put_graph("input f32 x[1]; output f32 y[1]; output f32 z[1]; output f32 w[1];"
              "y = nap(x, 3000); z = nap(x, 1); w = nap(x, 1);");
    ASSERT_CONTAINS(SCHEDULE("--json").err, "entry 'main' has changed");
    put_graph("\n\noutput f32 b[1]; input f32 a[1]; output f32 c[1]; b = nap(a, 3000);\n"
              "t = nap(a, 1); c = nap(t, 1);");
    ck_assert_str_eq(SCHEDULE("--json").err, "");

    ASSERT_CONTAINS(SCHEDULE("--target=abstract").err, "not used, since no target is host");
    replace_in("g.yaml", "name: \"main\"", "name: gone");
    ASSERT_CONTAINS(SCHEDULE("--json").err, "stale: the graph has no entry 'gone'");
}
END_TEST

START_TEST(a_profile_knows_its_headers)
{
    static const char *const files[] = {"near.h", "own/deep.h", "given/far.h", "flagged/named.h"};
    make_folder("own");
    make_folder("given");
    make_folder("flagged");
    put_text("near.h", "#include <deep.h>\n");
    put_text("own/deep.h", "#define FAR \"far.h\"\n#include FAR\n");
    put_text("given/far.h", "#include <named.h>\n");
    put_text("flagged/named.h", "");
    put_text("k.c", "#include \"near.h\"\nvoid f(int *y) { *y = 1; }\n");
    put_text("g.gk", "library k { host \"k.c\"; include \"own\"; host_flags \"-Iflagged\"; }"
                     "kernel k.f(out i32 y[]); output i32 y[]; y = f();");
    ASSERT_SUCCEEDS(
        GKC("tune", "g.gk", "-o", "g.yaml", "-Igiven", "--iterations=1", "--streams=2"));
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *text = get_bytes(files[i], NULL);
        put_text(files[i], format("%s/* edited */\n", text));
        ASSERT_CONTAINS(SCHEDULE("-Igiven").err, "stale: library 'k' has changed");
        put_text(files[i], text);
    }
    ck_assert_int_eq(chdir("own"), 0);
    ASSERT_SUCCEEDS(GKC("../g.gk", "--costs=../g.yaml", "--streams=2", "-I../given", "-Werror"));
    ck_assert_int_eq(chdir(".."), 0);
    put_text("own/far.h", "/* found first */\n");
    ASSERT_CONTAINS(SCHEDULE("-Igiven").err, "stale: library 'k' has changed");
}
END_TEST

/* Every release must read this file, and none may find it stale. */
START_TEST(a_profile_of_format_1_steers_a_gpu_plan)
{
    const char *folder = source_path("tests/compiler/profiles");
    struct outcome outcome = GKC("schedule", format("%s/fan.gk", folder), "--target=cuda", "--json",
                                 "--no-merge", format("--costs=%s/format-1.yaml", folder));
    ck_assert_str_eq(outcome.err, "");
    json_t *report = report_of(outcome), *op;
    size_t i;
    ck_assert_double_eq(number_at(report, "num_streams"), 2);
    json_array_foreach(json_object_get(report, "ops"), i, op)
        ck_assert_str_eq(text_at(op, "release"), "waited");
    /* Less what a dependent launch saves. */
    ck_assert_double_eq_tol(cost_of(outcome, 0), 2.5 - 0.3, 1e-9);

    outcome =
        GKC("schedule", format("%s/fan.gk", folder), "--target=cuda", "--json",
            format("--costs=%s/format-1.yaml", folder), "--dependent-launch=off", "--no-merge");
    ck_assert_double_eq_tol(cost_of(outcome, 0), 2.5, 1e-9);
    ck_assert_ptr_null(strstr(outcome.out, "release"));

    const char *profile = get_bytes(format("%s/format-1.yaml", folder), NULL);
    const char *key = strstr(profile, "dependent_launch:");
    put_text("p.yaml", format("%.*sdependent_saving: 0.5us\n    merge: off\n    %s",
                              (int)(key - profile), profile, key));
    outcome =
        GKC("schedule", format("%s/fan.gk", folder), "--target=cuda", "--json", "--costs=p.yaml");
    ck_assert_double_eq_tol(cost_of(outcome, 0), 2.5 - 0.5, 1e-9);
    double alone = number_at(report_of(outcome), "num_launches");

    put_text("p.yaml", profile);
    outcome =
        GKC("schedule", format("%s/fan.gk", folder), "--target=cuda", "--json", "--costs=p.yaml");
    ck_assert_double_lt(number_at(report_of(outcome), "num_launches"), alone);
}
END_TEST

#define HEAD "format: 1\nbackend: host\n"
#define HASH "hash: 0123456789abcdef"
static const struct {
    const char *profile, *message;
} faults[] = {
    {"", "this is not a cost profile"},
    {"backend: cuda\nstreams: 4\n", "a machine file goes with --target"},
    {"format: 2\nfuture: 1\n", "g.yaml:1:9: error: this gkc reads profiles up to format 1"},
    {"format: 1\n", "needs the key 'backend'"},
    {"format: 1\nbackend: abstract\n", "g.yaml:2:10: error: expected host or cuda"},
    {HEAD "call: []\n",
     "g.yaml:3:1: error: a cost profile has no key 'call'; did you mean 'calls'"},
    {HEAD "calls: 3\n", "expected a list"},
    {HEAD "calls: [{call: f}]\n", "a call needs the key 'cost'"},
    {HEAD "calls: [{call: f, cost: 12}]\n", "is a duration"},
    {HEAD "calls: [{call: f, cost: 1us, block: 2000}]\n", "1024"},
    {HEAD "calls: [{call: 'k.nap(f32[1], f32[1], 1)', cost: 1us},\n"
          "        {call: 'k.nap(f32[1], f32[1], 1)', cost: 2us}]\n",
     "g.yaml:4:9: error: this call is listed twice"},
    {HEAD "libraries: [{name: k, hash: 12}]\n", "16 hexadecimal digits"},
    {HEAD "entries: [{name: main, " HASH ", dependent_launch: wated}]\n", "did you mean 'waited'"},
    {HEAD "entries: [{name: a, " HASH "}, {name: a, " HASH "}]\n", "'a' is listed twice"},
};

START_TEST(a_bad_profile_is_refused)
{
    put_graph(two_naps);
    put_text("g.yaml", faults[_i].profile);
    ASSERT_FAILS(SCHEDULE("--json"), 1, faults[_i].message);
}
END_TEST

START_TEST(slips_lose_nothing)
{
    tune(two_naps);
    const char *profile = get_bytes("g.yaml", NULL);
    ASSERT_FAILS(GKC("g.gk", "--costs=g.yaml", "-o", "g.yaml"), 1, "is an input");
    ASSERT_FAILS(GKC("g.gk", "--costs=absent.yaml"), 1, "absent.yaml");
    ASSERT_FAILS(GKC("tune", "g.gk", "--costs=g.yaml"), 2, "does not take --costs");
    ASSERT_FAILS(GKC("tune", "g.gk", "--target=host,cuda"), 2, "one target at a time");
    ASSERT_FAILS(GKC("tune", "g.gk", "--target=abstract"), 1, "no code to measure");
    ASSERT_FAILS(GKC("tune", "g.gk", "--entry=mian", "-o", "g.yaml"), 1, "did you mean 'main'");
    ASSERT_SUCCEEDS(GKC("g.gk"));
    ASSERT_FAILS(GKC("tune", "g.gkp"), 1, "needs its graph");
    ASSERT_FAILS(GKC("run", "g.gkp", "--costs=g.yaml"), 2, "--costs is for compiling a graph");
    put_graph("output f32 y[1]; y = crash();");
    ASSERT_FAILS(GKC("tune", "g.gk", "-o", "g.yaml"), 1, "crashes");
    ck_assert_str_eq(get_bytes("g.yaml", NULL), profile);
}
END_TEST

START_TEST(each_entry_is_tuned_unless_one_is_named)
{
    tune("input f32 x[1]; output f32 y[1]; entry idle {} entry a { y = nap(x, 1); }"
         "entry b { y = nap(nap(x, 2), 1); }");
    for (const char *const *name = (const char *const[]){"idle", "a", "b", NULL}; *name; name++)
        ASSERT_CONTAINS(get_bytes("g.yaml", NULL), format("- name: \"%s\"\n", *name));
    ck_assert_str_eq(SCHEDULE("--entry=b").err, "");
    const char *profile = GKC("tune", "g.gk", "--entry=a", "--iterations=1").out;
    ASSERT_CONTAINS(profile, "f32[1], 1)");
    ck_assert_ptr_null(strstr(profile, "f32[1], 2)"));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("costs");
    TCase *tests = add_case(suite, "profiles");
    tcase_add_test(tests, measured_times_replace_declared_ones);
    tcase_add_test(tests, every_run_starts_from_the_given_values);
    tcase_add_test(tests, stale_parts_are_reported_and_left_out);
    tcase_add_test(tests, a_profile_knows_its_headers);
    tcase_add_test(tests, a_profile_of_format_1_steers_a_gpu_plan);
    tcase_add_loop_test(tests, a_bad_profile_is_refused, 0, COUNT_OF(faults));
    tcase_add_test(tests, slips_lose_nothing);
    tcase_add_test(tests, each_entry_is_tuned_unless_one_is_named);
    return suite;
}
