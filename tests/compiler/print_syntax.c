/* The syntax printer: its text parses to the same text again, and means what the original meant. */
#include <glob.h>
#include <jansson.h>

#include "compiler/base/files.h"
#include "grammar/syntax.h"
#include "tests/compiler/case_file.h"

static struct case_list cases;
static glob_t graphs;

/* Returns NULL if the file does not parse. */
static const char *printed(const char *path)
{
    struct diagnostics d = {fopen("messages", "w"), .is_quiet = true};
    struct syntax syntax = {.diagnostics = &d};
    FILE *out = fopen("printed", "w");
    bool parsed = parse_root(&syntax, path);
    if (parsed)
        print_syntax(&syntax, out);
    syntax_free(&syntax);
    ck_assert(fclose(out) == 0 && fclose(d.stream) == 0);
    return parsed ? get_bytes("printed", NULL) : NULL;
}

/* The figures of a graph's plan, or how many errors it has. Line numbers are left out. */
static const char *figures(const char *path, const char *options)
{
    static const char *const keys[] = {"total_cost", "arena_size"};
    const char *arguments[32] = {gkc_path(), "schedule", path, "--json", "--target=abstract"};
    size_t count = 5, errors = 0;
    for (char *word = strtok((char *)options, " "); word; word = strtok(NULL, " "))
        arguments[count++] = word;
    struct outcome outcome = run_program(arguments);
    for (const char *at = outcome.err; (at = strstr(at, " error: ")); at++)
        errors++;
    json_t *report = json_loads(outcome.out, 0, NULL);
    const char *text = format("status %d, %zu errors, %zu ops, %zu buffers", outcome.status, errors,
                              json_array_size(json_object_get(report, "ops")),
                              json_array_size(json_object_get(report, "buffers")));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        text = format("%s, %s %.17g", text, keys[i],
                      json_number_value(json_object_get(report, keys[i])));
    json_decref(report);
    return text;
}

/* Replaces the file with its printed form. */
static void check_round_trip(const char *title, const char *path, const char *options)
{
    const char *text = printed(path), *before = figures(path, format("%s", options));
    ck_assert_msg(text || strncmp(before, "status 1", 8) == 0, "%s does not parse", title);
    if (!text)
        return;
    put_text(path, text);
    const char *again = printed(path), *after = figures(path, format("%s", options));
    ck_assert_msg(again && strcmp(again, text) == 0, "%s changes when parsed again:\n%.1500s",
                  title, text);
    ck_assert_msg(strcmp(before, after) == 0, "%s had %s, and now has %s", title, before, after);
}

START_TEST(case_survives_printing)
{
    const struct language_case *c = &cases.items[_i];
    const char *options = "";
    string_list marks = {0};
    lay_out_case(c, &marks);
    free(marks.items);
    EACH_DIRECTIVE(d, c)
    if (strcmp(d->word, "options") == 0)
        options = format("%s %s", options, d->text);
    check_round_trip(c->title, "g.gk", options);
}
END_TEST

START_TEST(example_survives_printing)
{
    const char *path = graphs.gl_pathv[_i], *name = base_name(path);
    ASSERT_SUCCEEDS(
        RUN("cp", "-R", "--no-preserve=mode", format("%.*s.", (int)(name - path), path), "copy"));
    check_round_trip(path, format("copy/%s", name), "");
}
END_TEST

START_TEST(normal_form_shows_grouping)
{
    put_text("g.gk",
             "param n=0x10; # dropped\n"
             "let a = -n**2 + 3*(n)/2.50 < 1e3 && !b ? \"x\\{{n + 1:03}\" : 1500ns;\n"
             "kernel l.k<T:f32|f64>(struct s{in T x[...],struct t{i32 m=1}},out T y[like x])"
             "{cost 1us;align x 16;}\n"
             "for i in 0..n-1 by 2 backwards{if i{y[i,:n-1,::2,-n*2+1,(-n)]*=a+b;}else if "
             "n{f(x,k=[1,2]);}}repeat i in 0..n by 3 backwards{break;}");
    ck_assert_str_eq(printed("g.gk"),
                     "param n = 16;\n"
                     "let a = ((((-(n ** 2)) + ((3 * n) / 2.5)) < 1000.0) && (!b)) ? \"x\\{{n + "
                     "1:03}\" : 1.5us;\n"
                     "kernel l.k<T: f32 | f64>(struct s { in T x[...], struct t { i32 m = 1 } }, "
                     "out T y[like x]) {\n"
                     "    cost 1us;\n"
                     "    align x 16;\n"
                     "}\n"
                     "for i in 0..(n - 1) by 2 backwards {\n"
                     "    if i {\n"
                     "        y[i, :(n - 1), ::2, -n * 2 + 1, (-n)] *= a + b;\n"
                     "    } else if n {\n"
                     "        f(x, k = [1, 2]);\n"
                     "    }\n"
                     "}\n"
                     "repeat i in 0..n by 3 backwards {\n"
                     "    break;\n"
                     "}\n");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("print_syntax");
    cases = read_cases();
    if (glob(source_path("examples/*/*.gk"), 0, NULL, &graphs) != 0 ||
        glob(source_path("stdlib/std/*.gk"), GLOB_APPEND, NULL, &graphs) != 0) {
        fputs("there are no graphs in examples/ or stdlib/\n", stderr);
        exit(EXIT_FAILURE);
    }
    TCase *tests = add_case(suite, "round trips");
    tcase_add_test(tests, normal_form_shows_grouping);
    tcase_add_loop_test(tests, case_survives_printing, 0, (int)cases.count);
    tcase_add_loop_test(tests, example_survives_printing, 0, (int)graphs.gl_pathc);
    return suite;
}
