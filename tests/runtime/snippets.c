/* Tests the C in the manual's pages on libgkrt. The first page begins with a graph, its kernels and
 * main.c. Every later C block, there and on the other pages, is put into that main.c and run. */
#include <stdio.h>
#include <unistd.h>

#include "tests/runtime/support/platforms.h"

/* Found as gkc finds it. */
#define NVCC "\"${NVCC:-$(command -v nvcc || echo '" GK_NVCC "')}\""
#define STRICT "-Wall -Wextra -Wpedantic -Werror -UNDEBUG"
#define AS_C "-std=c11"
#define AS_CXX "-x c++ -std=c++20 -Wno-missing-field-initializers -fno-exceptions"
#define CUDA_RUNTIME                                                                         \
    "-isystem \"$toolkit/include\" -L\"$toolkit/lib64\" -L\"$toolkit/lib\" -lcudart_static " \
    "-lstdc++ -lrt"

struct block {
    const char *language, *text;
    int line;
};

static const char *const pages[] = {"docs/guides/running-from-c.md",
                                    "docs/guides/overlapping-runs.md", "docs/reference/runtime.md"};

/* The page that is being read, and its text. */
static const char *page_name, *page;

static const char *open_page(const char *name)
{
    page_name = name;
    return page = get_bytes(source_path(name), NULL);
}

static const char *between(const char *start, const char *end)
{
    return format("%.*s", (int)(end - start), start);
}

static const char *find(const char *text, const char *part)
{
    const char *found = strstr(text, part);
    ck_assert_msg(found, "the page lacks '%s'", part);
    return found;
}

static int count_lines(const char *start, const char *end)
{
    int count = 0;
    for (; start < end; start++)
        count += *start == '\n';
    return count;
}

/* Takes the next fenced block, and moves `*at` past it. */
static bool next_block(const char **at, struct block *block)
{
    const char *fence = strstr(*at, "```");
    if (!fence)
        return false;
    const char *start = find(fence, "\n") + 1, *end = find(start, "```");
    *block = (struct block){between(fence + 3, start - 1), between(start, end),
                            1 + count_lines(page, start)};
    *at = end + 3;
    return true;
}

/* The page begins with whole files. Returns the last, main.c, with `*at` just past it. */
static const char *write_files(const char **at)
{
    static const char *const names[] = {"scale.gk", "kernels.c", "kernels.cu", "main.c"};
    struct block block = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ck_assert(next_block(at, &block));
        ASSERT_CONTAINS(between(block.text, find(block.text, "\n")), names[i]);
        put_text(names[i], block.text);
    }
    return block.text;
}

/* Includes and static functions come first, and each ends with an empty line. */
static const char *skip_definitions(const char *text)
{
    for (;;) {
        if (*text == '#')
            text = find(text, "\n\n") + 2;
        else if (strncmp(text, "static ", 7) == 0)
            text = find(text, "\n}\n\n") + 4;
        else
            return text;
    }
}

static const char *insert_snippet(const char *program, struct block snippet)
{
    const char *entry = find(program, "int main("), *gap = find(entry, "/* Each further snippet"),
               *body = skip_definitions(snippet.text);
    return format("%s#line %d \"%s\"\n%s%s\n#line %d\n%s%s", between(program, entry), snippet.line,
                  page_name, between(snippet.text, body), between(entry, gap),
                  snippet.line + count_lines(snippet.text, body), body, gap);
}

/* With the flags that libgkrt was built with, which may name a sanitizer. */
static struct outcome build(const char *program, const char *dialect, bool uses_cuda)
{
    const char *shared = build_path(".libs/libgkrt.so");
    const char *library = access(shared, F_OK) == 0 ? shared : build_path(".libs/libgkrt.a");
    const char *command = "toolkit=$(dirname \"$(readlink -f " NVCC ")\")/..; " GK_CC " " GK_CFLAGS
                          " " STRICT " -I\"$1\" $3 main.c -x none \"$2\" -o main";
    put_text("main.c", program);
    return RUN("sh", "-c", format("%s %s " GK_LIBS, command, uses_cuda ? CUDA_RUNTIME : ""), "sh",
               source_path("runtime"), library, dialect);
}

/* A failure is printed, so that one test shows them all. */
static bool works(const char *program, const char *dialect, int line, int device)
{
    bool uses_cuda = strstr(program, "#include <cuda") != NULL;
    if (uses_cuda && !has_cuda_kernels) {
        skip_visibly(SKIP_TOOLKIT, format("%s:%d", page_name, line),
                     "this build has no CUDA toolkit");
        return true;
    }
    struct outcome outcome = build(program, dialect, uses_cuda);
    /* On the host, a snippet that uses CUDA is only built. The GPU's test runs it. */
    if (outcome.status == 0 && !(uses_cuda && device == GKRT_DEVICE_HOST)) {
        outcome = RUN("env",
                      format("LD_LIBRARY_PATH=%s:%s", build_path(".libs"),
                             getenv("LD_LIBRARY_PATH") ? getenv("LD_LIBRARY_PATH") : "."),
                      "./main");
        if (outcome.status == 0)
            ASSERT_CONTAINS(outcome.out, format("device %d: ", device));
    }
    if (outcome.status != 0)
        fprintf(stderr, "%s:%d: status %d\n%s", page_name, line, outcome.status, outcome.err);
    return outcome.status == 0;
}

/* Tries the C blocks from `at` to the end of the page, and returns how many fail. */
static int count_failures(const char *at, const char *program, int device)
{
    int count = 0, failures = 0;
    for (struct block block; next_block(&at, &block);) {
        if (strcmp(block.language, "sh") == 0)
            continue;
        ck_assert_str_eq(block.language, "c");
        ck_assert_msg(strstr(block.text, "assert("), "%s:%d checks nothing", page_name, block.line);
        failures += !works(insert_snippet(program, block), AS_C, block.line, device);
        count++;
    }
    ck_assert_msg(count > 0, "%s has no snippets", page_name);
    return failures;
}

static void try_every_snippet(int device, const char *target, const char *library_command)
{
    const char *at = open_page(pages[0]);
    const char *program = write_files(&at);
    struct outcome compiled = GKC("scale.gk", "-o", "scale.gkp", "--target", target);
    ck_assert_msg(compiled.status == 0 && !*compiled.err, "%.1500s", compiled.err);
    ASSERT_SUCCEEDS(RUN("sh", "-c", library_command));
    ck_assert_msg(works(program, AS_C, count_lines(page, at), device), "main.c fails");
    ck_assert_msg(works(program, AS_CXX, count_lines(page, at), device), "main.c fails as C++");

    int failures = count_failures(at, program, device);
    for (size_t i = 1; i < COUNT_OF(pages); i++)
        failures += count_failures(open_page(pages[i]), program, device);
    ck_assert_int_eq(failures, 0);
}

START_TEST(each_snippet_runs_on_the_host)
{
    try_every_snippet(GKRT_DEVICE_HOST, "host", GK_CC " -shared -fPIC kernels.c -o kernels.so");
}
END_TEST

START_TEST(the_graph_compiles_for_a_gpu)
{
    const char *at = open_page(pages[0]);
    write_files(&at);
    ASSERT_SUCCEEDS(GKC("scale.gk", "--target", "cuda", "--arch", "sm_90", "-Werror"));
}
END_TEST

START_TEST(each_snippet_runs_on_the_gpu)
{
    try_every_snippet(0, "cuda", NVCC " -fatbin kernels.cu");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("snippets");
    tcase_add_test(add_case(suite, "host"), each_snippet_runs_on_the_host);
    if (has_cuda_kernels)
        tcase_add_test(add_case(suite, "toolkit"), the_graph_compiles_for_a_gpu);
    if (is_available(GPU, "snippets"))
        tcase_add_test(add_case(suite, "gpu"), each_snippet_runs_on_the_gpu);
    return suite;
}
