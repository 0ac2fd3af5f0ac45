/* Truncates and scrambles the graphs of the language cases. Whatever comes of it, the compiler must
 * give a verified plan or say why not. It runs in this process, so sanitizers see every attempt. */
#include <ctype.h>
#include <stdio.h>

#include "compiler/driver/compile.h"
#include "tests/compiler/case_file.h"

static struct case_list cases;

static void compile_text(const char *text, size_t size)
{
    put_bytes("g.gk", text, size);
    char *messages = NULL;
    size_t length;
    struct diagnostics d = {.stream = open_memstream(&messages, &length)};
    struct compile_options options = usual_compile_options();
    options.effort = 0;
    gkrt_plan *plan = compile_graph("g.gk", &options, &d);
    fclose(d.stream);
    ck_assert_msg(!plan == (d.errors > 0) && !strstr(messages, "a fault in gkc"),
                  "%s:\n%.*s\n%.1000s", plan ? "accepted" : "refused", (int)MIN(size, 1500), text,
                  messages);
    gkrt_plan_close(plan);
    free(messages);
}

static size_t token_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length ? length : *text != '\0';
}

static const char *random_token(const char *text, uint64_t *seed)
{
    const char *at = text + random_below(seed, (uint32_t)strlen(text));
    while (at > text && token_length(at - 1) > 1)
        at--;
    return at;
}

/* Replaces one token, mostly with another of its sort, so that many results still parse. */
static const char *mangle(const char *text, uint64_t *seed)
{
    static const char *const numbers[] = {"0",    "1",         "2",          "-1",
                                          "0.5",  "nan",       "1us",        "\"s\"",
                                          "ramp", "(1 << 62)", "size(ramp)", "reverse(ramp)"};
    static const char *const marks[] = {"",  ";", "{", "}", "(",  ")",
                                        "[", "]", ":", "=", "//", "\u201c"};
    const char *at = random_token(text, seed), *other = random_token(text, seed);
    for (int tries = 0; tries < 20 && !isalnum((unsigned char)*at) && random_below(seed, 8);
         tries++)
        at = random_token(text, seed);
    for (int tries = 0; tries < 20 && !isalpha((unsigned char)*other); tries++)
        other = random_token(text, seed);
    const char *replacement =
        isdigit((unsigned char)*at)   ? numbers[random_below(seed, COUNT_OF(numbers))]
        : isalpha((unsigned char)*at) ? format("%.*s", (int)token_length(other), other)
                                      : marks[random_below(seed, COUNT_OF(marks))];
    return format("%.*s%s%s", (int)(at - text), text, replacement, at + token_length(at));
}

START_TEST(mangled_graphs_are_compiled_or_refused)
{
    /* GK_MANGLE_ROUNDS asks for a longer search. */
    const char *asked = getenv("GK_MANGLE_ROUNDS");
    long rounds = asked ? strtol(asked, NULL, 10) : 20;
    static string_list marks;
    const char *graph = lay_out_case(&cases.items[_i], &marks);
    uint64_t seed = (uint64_t)_i;
    for (long round = 0; round < rounds; round++) {
        const char *text = mangle(graph, &seed);
        compile_text(text, strlen(text));
        if (round % 4 == 0)
            compile_text(graph, random_below(&seed, (uint32_t)strlen(graph)));
    }
}
END_TEST

static const char *repeated(const char *text, size_t count)
{
    const char *half = count > 1 ? repeated(text, count / 2) : "";
    return format("%s%s%s", half, half, count % 2 ? text : "");
}

START_TEST(deep_nesting_is_refused)
{
    static const char *const forms[][4] = {
        {"let a = ", "(", "1", ")"},       {"let a = ", "-", "1", ""},
        {"let a = ", "1 + ", "1", ""},     {"let a = ", "1 ? 1 : ", "1", ""},
        {"let a = ", "min(1, ", "1", ")"}, {"const f32 a[1] = ", "[", "1", "]"},
        {"a = b", "", "", "[:]"},          {"", "if 1 {", "", "}"},
        {"", "if 0 {} else ", "{}", ""},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        put_text("g.gk", format("%s%s%s%s;", forms[i][0], repeated(forms[i][1], 100000),
                                forms[i][2], repeated(forms[i][3], 100000)));
        struct outcome outcome = GKC("schedule", "g.gk");
        ck_assert_int_eq(outcome.status, 1);
        ASSERT_CONTAINS(outcome.err, "nested");
    }
}
END_TEST

START_TEST(recursion_through_long_products_is_refused)
{
    put_text("g.gk", format("def f(out y, in x) { y = f(x)%s; } input f32 a[2, 2]; t = f(a);",
                            repeated(" @ x", 100)));
    struct outcome outcome = GKC("schedule", "g.gk");
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_CONTAINS(outcome.err, "deep in all");
}
END_TEST

START_TEST(errors_are_capped)
{
    put_text("g.gk", repeated("a = b c;\n", 5000));
    struct outcome outcome = GKC("schedule", "g.gk");
    ASSERT_CONTAINS(outcome.err, "too many errors");
    ck_assert_ptr_null(strstr(outcome.err, "g.gk:1000:"));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("mangled sources");
    TCase *tests = add_case(suite, "mangled");
    cases = read_cases();
    tcase_add_loop_test(tests, mangled_graphs_are_compiled_or_refused, 0, (int)cases.count);
    tcase_add_test(tests, deep_nesting_is_refused);
    tcase_add_test(tests, recursion_through_long_products_is_refused);
    tcase_add_test(tests, errors_are_capped);
    return suite;
}
