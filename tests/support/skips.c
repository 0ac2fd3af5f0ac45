/* A skip that is not allowed fails the run, both in the harness and in the packed tests' runner.
 * The program that skips is this one, started again with SKIP_IN set. */
#include <stdio.h>

#include "tests/support/harness.h"

static const char *this_program(void)
{
    return build_path("tests/support/skips");
}

START_TEST(skips_midway)
{
    skip_visibly(SKIP_TOOL, "the inner test", "there is no hammer");
}
END_TEST

START_TEST(prints_much_and_fails)
{
    for (int line = 0; line < 1000; line++)
        printf("line %d.\n", line);
    fflush(stdout);
    ck_abort_msg("the inner failure");
}
END_TEST

static Suite *make_inner_suite(const char *where)
{
    Suite *suite = suite_create("inner");
    if (strcmp(where, "suite") == 0)
        skip_visibly(SKIP_TOOL, "the inner test", "there is no hammer");
    if (strcmp(where, "test") == 0)
        tcase_add_test(add_case(suite, "gpu"), skips_midway);
    if (strcmp(where, "nowhere") == 0)
        tcase_add_test(add_case(suite, "host"), prints_much_and_fails);
    return suite;
}

static const char *const places[] = {"suite", "test"};

static void prepare_inner_run(const char *where)
{
    unsetenv("CK_RUN_CASE");
    unsetenv("CK_EXCLUDE_TAGS");
    unsetenv("GK_TEST_ALLOWED_SKIPS");
    setenv("SKIP_IN", where, 1);
}

START_TEST(only_the_listed_reasons_are_allowed)
{
    static const struct {
        const char *allowed;
        int status;
    } settings[] = {{NULL, 0}, {"gpu tool", 0}, {"gpu size", 1}, {"toolkit", 1}, {"", 1}};
    prepare_inner_run(places[_i]);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (settings[i].allowed)
            setenv("GK_TEST_ALLOWED_SKIPS", settings[i].allowed, 1);
        struct outcome outcome = RUN(this_program());
        ASSERT_CONTAINS(outcome.out, "SKIP: [tool] the inner test: there is no hammer\n");
        ck_assert_int_eq(outcome.status, settings[i].status);
    }
}
END_TEST

/* As scripts/pack-tests does, but with this program alone. */
static void pack(void)
{
    put_text("tests", "inner\n");
    ASSERT_SUCCEEDS(RUN("mkdir", "build"));
    ASSERT_SUCCEEDS(RUN("cp", this_program(), "build/inner"));
    ASSERT_SUCCEEDS(RUN("tar", "-cf", "tests.tar.xz", "tests", "build"));
    ASSERT_SUCCEEDS(RUN("cp", source_path("scripts/run-packed-tests.py"), "run"));
}

START_TEST(the_packed_tests_fail_for_a_skip)
{
    prepare_inner_run(places[_i]);
    pack();
    struct outcome outcome = RUN("python3", "run");
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_CONTAINS(outcome.out, "Not done:\n  inner: [tool] the inner test: there is no hammer\n");
    ck_assert_int_eq(RUN("python3", "run", "--allow-skip=saw").status, 1);
    ck_assert_int_eq(RUN("python3", "run", "--gpu-only").status, 1);
    outcome = RUN("python3", "run", "--allow-skip=hammer");
    ASSERT_SUCCEEDS(outcome);
    ASSERT_CONTAINS(outcome.out, "there is no hammer (allowed)\n");
}
END_TEST

START_TEST(the_packed_tests_show_the_end_of_a_failing_log)
{
    prepare_inner_run("nowhere");
    pack();
    struct outcome outcome = RUN("python3", "run", "--logs=logs");
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_CONTAINS(outcome.out, "the inner failure");
    ASSERT_CONTAINS(outcome.out, "0 passed, 1 failed");
    ck_assert_ptr_null(strstr(outcome.out, "line 0."));
    ASSERT_CONTAINS(get_bytes("logs/inner.host.log", NULL), "line 0.");
    /* The failing test is not one of a GPU's. */
    ASSERT_SUCCEEDS(RUN("python3", "run", "--gpu-only"));
}
END_TEST

Suite *make_suite(void)
{
    const char *where = getenv("SKIP_IN");
    if (where)
        return make_inner_suite(where);
    Suite *suite = suite_create("skips");
    TCase *tests = add_case(suite, "host");
    tcase_add_loop_test(tests, only_the_listed_reasons_are_allowed, 0, COUNT_OF(places));
    if (!python_agrees("True")) {
        skip_visibly(SKIP_TOOL, "the packed tests' runner", "there is no python3");
        return suite;
    }
    tcase_add_loop_test(tests, the_packed_tests_fail_for_a_skip, 0, COUNT_OF(places));
    tcase_add_test(tests, the_packed_tests_show_the_end_of_a_failing_log);
    return suite;
}
