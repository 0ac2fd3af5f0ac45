/* Eight times the graph must take about eight times the memory and the instructions, for each of
 * the benchmark's shapes. Anything quadratic would take 64 times. */
#include <glob.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/harness.h"

enum { FACTOR = 8, MOST_GROWTH = 14 };

/* Without a search, whose steps are bounded and would only hide the rest. */
static const char *command_for(const char *graph)
{
    return format("'%s' schedule '%s' --effort 0 --quiet $(sed -n '1s/#//p' '%s') > report",
                  gkc_path(), graph, graph);
}

static double resident_memory(const char *graph)
{
    struct rusage usage;
    int status;
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        execlp("sh", "sh", "-c", format("exec %s", command_for(graph)), (char *)NULL);
        _exit(127);
    }
    ck_assert_int_eq(wait4(child, &status, 0, &usage), child);
    ck_assert_msg(WIFEXITED(status) && WEXITSTATUS(status) == (strstr(graph, "refused") != NULL),
                  "%s: status %d", graph, status);
    return (double)usage.ru_maxrss;
}

static double instructions(const char *graph)
{
    ASSERT_SUCCEEDS(RUN("sh", "-c",
                        format("valgrind --tool=cachegrind --cache-sim=no "
                               "--cachegrind-out-file=counts %s && tail -n 1 counts > total",
                               command_for(graph))));
    const char *total = get_bytes("total", NULL);
    ASSERT_CONTAINS(total, "summary: ");
    return strtod(total + strlen("summary: "), NULL);
}

static void put_shapes(int ops)
{
    for (int large = 0; large < 2; large++)
        ASSERT_SUCCEEDS(RUN("sh", "-c", "mkdir $0 && cd $0 && python3 -B \"$1\" $2",
                            large ? "large" : "small", source_path("bench/schedule/shapes.py"),
                            format("%d", large ? FACTOR * ops : ops)));
}

static void assert_growth(const char *file, double (*measure)(const char *graph))
{
    double growth = measure(format("large/%s", file)) / measure(format("small/%s", file));
    ck_assert_msg(growth <= MOST_GROWTH, "%s: %.1f times", file, growth);
}

START_TEST(memory_grows_with_the_graph)
{
    glob_t graphs;
    put_shapes(1500);
    ck_assert_int_eq(glob("small/*.gk", 0, NULL, &graphs), 0);
    for (size_t i = 0; i < graphs.gl_pathc; i++)
        assert_growth(strchr(graphs.gl_pathv[i], '/') + 1, resident_memory);
    globfree(&graphs);
}
END_TEST

/* Counting is slow, so it takes only those that could be quadratic in time alone. */
START_TEST(work_grows_with_the_graph)
{
    static const char *const shapes[] = {"ragged rows, then columns",
                                         "rows, overwritten by columns",
                                         "rows or columns, by a branch",
                                         "triangle",
                                         "a square that grows by its border",
                                         "entries in two places",
                                         "loops in two places",
                                         "rows on a GPU, columns on the host",
                                         "a triangle on a GPU, columns on the host",
                                         "odd rows, then columns, in a def",
                                         "a def that both sides of a branch complete",
                                         "two large loops"};
    put_shapes(600);
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        assert_growth(format("%s.gk", shapes[i]), instructions);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("growth");
    TCase *tests = add_case(suite, "shapes");
    if (IS_SANITIZED) {
        skip_visibly(SKIP_BUILD, "growth", "gkc is instrumented");
        return suite;
    }
    if (!python_agrees("True")) {
        skip_visibly(SKIP_TOOL, "growth", "there is no python3");
        return suite;
    }
    tcase_add_test(tests, memory_grows_with_the_graph);
    if (python_agrees("__import__('shutil').which('valgrind')"))
        tcase_add_test(tests, work_grows_with_the_graph);
    else
        skip_visibly(SKIP_TOOL, "growth in instructions", "there is no valgrind");
    return suite;
}
