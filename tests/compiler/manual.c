/* Tests the examples in README.md and in every page under docs/. Each page is read from the top, in
 * a fresh copy of docs/examples:
 * - A block whose first line is a comment that holds only a file's name is saved as that file.
 * - Any other `gk` block is saved as g.gk, and `gkc schedule` must accept it with no warning.
 * - In a `console` block, each "$ " line is given to the shell and must print the lines under it:
 *   its standard output, and its standard error too if it fails.
 * A second word after the opening fence changes that. "```console nvcc" is run only if the build
 * has nvcc. "```gk untested" is left out: use it for an excerpt, or for what needs a GPU.
 *
 * .ci/links.py checks the links between the pages. */
#include <glob.h>
#include <stdio.h>

#include "tests/support/harness.h"

static glob_t pages;

struct fenced {
    const char *language, *mark, *text;
};

/* Finds the next fenced block, and moves `*page` past it. */
static bool next_block(const char **page, struct fenced *block)
{
    const char *fence = strstr(*page, "\n```");
    if (!fence)
        return false;
    const char *language = fence + strlen("\n```"), *start = strchrnul(language, '\n');
    const char *end = strstr(start, "\n```");
    ck_assert_ptr_nonnull(end);
    const char *mark = language + strcspn(language, " \n");
    *block = (struct fenced){format("%.*s", (int)(mark - language), language),
                             format("%.*s", (int)(start - mark), mark),
                             format("%.*s", (int)(end - start), start + 1)};
    *page = end + strlen("\n```");
    return true;
}

static const char *file_named_by(const char *text)
{
    char name[64], rest[8] = "";
    const char *line = format("%.*s", (int)strcspn(text, "\n"), text);
    bool named = sscanf(line, "%*[#/*] %63[a-z0-9_.] %7[^\n]", name, rest) >= 1 &&
                 strchr(name, '.') && (!*rest || strcmp(rest, "*/") == 0);
    return named ? format("%s", name) : NULL;
}

static bool is_left_out(const char *page, const struct fenced *block)
{
    if (strcmp(block->mark, " nvcc") == 0)
        return !*GK_NVCC;
    ck_assert_msg(!*block->mark || strcmp(block->mark, " untested") == 0,
                  "%s: a block cannot be marked '%s'", page, block->mark);
    return *block->mark;
}

static void replay_console(const char *page, const char *text)
{
    while (*text) {
        ck_assert_msg(strncmp(text, "$ ", 2) == 0, "%s: expected a command: %.200s", page, text);
        const char *line_end = strchr(text, '\n'), *next = strstr(line_end, "\n$ ");
        const char *command = format("%.*s", (int)(line_end - text - 2), text + 2);
        text = next ? next + 1 : strchr(text, '\0');
        const char *wanted = format("%.*s", (int)(text - line_end - 1), line_end + 1);
        struct outcome run = RUN("sh", "-c", format("PATH=$0:$PATH; %s", command), build_path("."));
        ck_assert_msg(strcmp(format("%s%s", run.out, run.status ? run.err : ""), wanted) == 0,
                      "%s: '%s' should print:\n%.600sbut prints:\n%.600s%.600s", page, command,
                      wanted, run.out, run.err);
    }
}

START_TEST(the_pages_are_found)
{
    ck_assert_uint_gt(pages.gl_pathc, 1);
}
END_TEST

START_TEST(each_example_works)
{
    ASSERT_SUCCEEDS(RUN("cp", "-R", "--no-preserve=mode", source_path("docs/examples/."), "."));
    const char *page = pages.gl_pathv[_i];
    struct fenced block;
    for (const char *rest = get_bytes(page, NULL); next_block(&rest, &block);) {
        if (is_left_out(page, &block))
            continue;
        const char *name = file_named_by(block.text);
        if (name) {
            put_text(name, block.text);
        } else if (strcmp(block.language, "console") == 0) {
            replay_console(page, block.text);
        } else if (strcmp(block.language, "gk") == 0) {
            put_text("g.gk", block.text);
            struct outcome outcome = GKC("schedule", "g.gk");
            ck_assert_msg(outcome.status == 0 && !*outcome.err, "%s: %.1000s", page, outcome.err);
        }
    }
}
END_TEST

/* The README quotes a time for this code, and bench/expressions measures that file. */
START_TEST(the_readme_shows_the_code_that_was_measured)
{
    const char *text = get_bytes(source_path("README.md"), NULL);
    struct fenced block;
    ck_assert(next_block(&text, &block));
    ASSERT_CONTAINS(block.text, "def iterate(");
    ASSERT_CONTAINS(get_bytes(source_path("examples/poisson/conjugate_gradient.gk"), NULL),
                    block.text);
}
END_TEST

/* The GPU tests build these files. */
START_TEST(the_page_on_functions_shows_the_real_files)
{
    const char *page = get_bytes(source_path("docs/guides/functions.md"), NULL);
    ASSERT_CONTAINS(page, get_bytes(source_path("docs/examples/vendor.gk"), NULL));
    ASSERT_CONTAINS(page, get_bytes(source_path("docs/examples/vendor.cu"), NULL));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("manual");
    TCase *tests = add_case(suite, "examples");
    /* If this finds nothing, the first test below fails. */
    glob(source_path("{README.md,docs/*.md,docs/*/*.md}"), GLOB_BRACE, NULL, &pages);
    tcase_add_test(tests, the_pages_are_found);
    tcase_add_loop_test(tests, each_example_works, 0, (int)pages.gl_pathc);
    if (!*GK_NVCC)
        skip_visibly(SKIP_TOOLKIT, "the manual's examples of CUDA source",
                     "configure found no nvcc");
    tcase_add_test(tests, the_readme_shows_the_code_that_was_measured);
    tcase_add_test(tests, the_page_on_functions_shows_the_real_files);
    return suite;
}
