/* What earlier releases wrote, and what was written for them, still works. In runs.txt, a line
 * "$ NAME OPTIONS" runs that plan or graph, and must print the lines under it, or fail with
 * them in its message. */
#include <glob.h>
#include <unistd.h>

#include "tests/runtime/support/platforms.h"

static glob_t releases;

static void enter_release(int release)
{
    ASSERT_SUCCEEDS(
        RUN("cp", "-R", "--no-preserve=mode", format("%s.", releases.gl_pathv[release]), "."));
}

static struct outcome run_in_shell(const char *words)
{
    return RUN("sh", "-c", format("exec \"$0\" %s", words), gkc_path());
}

static void replay_runs(const char *more_options)
{
    int runs = 0;
    for (const char *at = get_bytes("runs.txt", NULL); *at; runs++) {
        const char *name = at + 2, *options = name + strcspn(name, " \n");
        const char *wanted = strchr(options, '\n') + 1, *next = strstr(wanted - 1, "\n$ ");
        at = next ? next + 1 : strchr(wanted, '\0');
        const char *command = format("run %.*s.gkp %.*s %s", (int)(options - name), name,
                                     (int)(wanted - 1 - options), options, more_options);
        struct outcome outcome = run_in_shell(command);
        const char *printed = outcome.status ? outcome.err : outcome.out;
        wanted = format("%.*s", (int)(at - wanted), wanted);
        ck_assert_msg(outcome.status ? strstr(printed, wanted) != NULL
                                     : strcmp(printed, wanted) == 0,
                      "'%s' prints:\n%.1500s", command, printed);
    }
    ck_assert_int_gt(runs, 0);
}

START_TEST(its_plans_run)
{
    enter_release(_i);
    if (platform == HOST)
        replay_runs("--backend=host");
    else
        replay_runs("--backend=cuda --device=0,0");
}
END_TEST

START_TEST(its_graphs_compile_and_its_profiles_are_read)
{
    glob_t graphs;
    enter_release(_i);
    ck_assert_int_eq(glob("*.gk", 0, NULL, &graphs), 0);
    for (char **graph = graphs.gl_pathv; *graph; graph++) {
        const char *options = get_bytes(*graph, NULL) + strlen("# gkc");
        const char *profile = format("%.*syaml", (int)strlen(*graph) - 2, *graph);
        ASSERT_SUCCEEDS(GKC("verify", format("%sp", *graph)));
        ASSERT_SUCCEEDS(GKC("inspect", format("%sp", *graph), "--json"));
        ASSERT_SUCCEEDS(run_in_shell(format("%s --target=host -Werror %s%s %.*s", *graph,
                                            access(profile, F_OK) == 0 ? "--costs=" : "",
                                            access(profile, F_OK) == 0 ? profile : "",
                                            (int)strcspn(options, "\n"), options)));
    }
    globfree(&graphs);
    replay_runs("");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("released");
    glob(source_path("tests/released/[0-9]*/"), 0, NULL, &releases);
    int count = MAX((int)releases.gl_pathc, 1);
    tcase_add_loop_test(add_case(suite, "sources"), its_graphs_compile_and_its_profiles_are_read, 0,
                        count);
#ifdef __x86_64__
    for (enum platform where = HOST; where <= GPU; where += GPU - HOST)
        if (is_available(where, "released plans"))
            tcase_add_loop_test(add_platform_case(suite, where), its_plans_run, 0, count);
#else
    (void)its_plans_run;
    skip_visibly(SKIP_SYSTEM, "released plans", "they hold code for x86-64");
#endif
    return suite;
}
