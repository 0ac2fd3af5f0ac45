/* Runs the tests of tests/views, which need parsers and a browser that Python has. */
#include "compiler/toolchain/jobs.h"
#include "tests/runtime/support/platforms.h"

static void run_script(const char *name, const char *only)
{
    setenv("GKC", gkc_path(), 1);
    setenv("BACKEND", platform == GPU ? "cuda" : "host", 1);
    ASSERT_SUCCEEDS(RUN("python3", "-B", source_path(format("tests/views/%s", name)), only));
}

START_TEST(each_form_agrees_with_json)
{
    run_script("formats.py", platform == GPU ? "MeasuredTrace" : NULL);
}
END_TEST

START_TEST(the_page_works_in_a_browser)
{
    run_script("page.py", NULL);
}
END_TEST

Suite *make_suite(void)
{
    struct pool pool = {0};
    Suite *suite = suite_create("views of a plan");
    TCase *tests = add_platform_case(suite, HOST);
    if (python_agrees("u.find_spec('yaml')")) {
        tcase_add_test(tests, each_form_agrees_with_json);
        if (is_available(GPU, "measured traces"))
            tcase_add_test(add_platform_case(suite, GPU), each_form_agrees_with_json);
    } else {
        skip_visibly(SKIP_TOOL, "the forms of a report", "there is no python3 with PyYAML");
    }
    if (!find_program(&pool, "dot"))
        skip_visibly(SKIP_TOOL, "--dot", "there is no Graphviz");
    if (python_agrees("u.find_spec('playwright')") && find_program(&pool, "chromium"))
        tcase_add_test(tests, the_page_works_in_a_browser);
    else
        skip_visibly(SKIP_TOOL, "the page", "there is no chromium, or no python3 with Playwright");
    pool_free(&pool);
    return suite;
}
