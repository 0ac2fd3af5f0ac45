/* Input past the documented limits is refused by name, in under 2 GiB. */
#include <stdio.h>
#include <sys/resource.h>

#include "tests/compiler/outcomes.h"

#define FOR_EVER(body) "state f32 s[4]; for i in 0..90000 { for j in 0..90000 { " body " } }"

/* The text is `start`, then `repeated` many times, then `end`. */
static const struct excess {
    const char *message, *start, *repeated, *end;
} quick[] =
    {
        {"unrolling takes more than", "for i in 0..1000000000000 {}", "", ""},
        {"nested too deeply", "param a = ", "(", ""},
        {"nested too deeply", "const f32 a[1] = ", "[", ""},
        {"nested more than 200", "", "if 1 {", ""},
        {"nested more than 1000", "param a = ", "1 + ", "1;"},
        {"nested more than 256", "def f(inout y) { f(y); } state u8 s[1]; f(s);", "", ""},
        {"imports itself", "import \"g.gk\";", "", ""},
        {"at most 2^56 bytes", "input f64 x[1 << 40, 1 << 40];", "", ""},
        {"overflows", "input f64 x[9223372036854775807 + 1];", "", ""},
        {"over 1 GiB", "const f32 c[1 << 40] = 1;", "", ""},
        {"run-time loops and branches", "scalar i32 n = 1;" FOR_EVER("repeat n { s[0] = 1; }"), "",
         ""},
        /* Long tokens are no excess, so these get as far as their last word. */
        {"'last'", "# ", "comment ", "\nparam a = last;"},
        {"'last'", "/* ", "comment\n", "*/ param a = last;"},
        {"'last'", "param ", "n", " = last;"},
        {"'last'", "", " ", "param a = last;"},
},
  slow[] = {
      {"more than 5000000 ops", FOR_EVER("op a(inout s) cost 1us;"), "", ""},
      {"more than 1.5 GiB", FOR_EVER("s += sum(s * s);"), "", ""},
      {"over 1 GiB in all", FOR_EVER("const f32 c[100000] = 1;"), "", ""},
      {"unrolling takes more than", "for i in 0..9000 { let a = max(i", ", i", "); }"},
      {"has not ended", "import \"/dev/zero\";", "", ""},
};

static void assert_refused(const struct excess *excess)
{
    FILE *file = fopen("g.gk", "w");
    ck_assert_ptr_nonnull(file);
    fputs(excess->start, file);
    for (int i = 0; i < 100000; i++)
        fputs(excess->repeated, file);
    fputs(excess->end, file);
    fclose(file);
    ASSERT_FAILS(GKC("schedule", "g.gk"), 1, excess->message);
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    ck_assert_int_lt(usage.ru_maxrss, 2 << 20);
}

START_TEST(at_once)
{
    assert_refused(&quick[_i]);
}
END_TEST

START_TEST(after_some_work)
{
    assert_refused(&slow[_i]);
}
END_TEST

START_TEST(an_alias_bomb)
{
    const char *text = "k0: &k0 [x, x]\n";
    for (int i = 1; i < 60; i++)
        text = format("%sk%d: &k%d [*k%d, *k%d]\n", text, i, i, i - 1, i - 1);
    put_text("m.yaml", text);
    put_text("g.gk", "");
    ASSERT_FAILS(GKC("schedule", "g.gk", "--target=m.yaml"), 1, "m.yaml:2:10: error: aliases");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("excessive input");
    TCase *tests = add_case(suite, "refusals");
    tcase_add_loop_test(tests, at_once, 0, COUNT_OF(quick));
    tcase_add_test(tests, an_alias_bomb);
    if (IS_SANITIZED)
        skip_visibly(SKIP_BUILD, "large inputs", "a sanitizer takes several times the memory");
    else
        tcase_add_loop_test(tests, after_some_work, 0, COUNT_OF(slow));
    return suite;
}
