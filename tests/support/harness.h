/* What every test program shares. Each test runs in its own process, in an empty folder that is
 * its working directory and is removed afterwards. Strings returned here last until it ends. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <check.h>
#include <stdbool.h>
#include <stdint.h>

#include "compiler/base/alloc.h"

#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define IS_SANITIZED 1
#elif defined __has_feature
#define IS_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define IS_SANITIZED 0
#endif

/* Each test program defines this; the harness has `main`. */
Suite *make_suite(void);
/* A test case with the folder set up for each test, and a generous time limit. Tests that need a
 * GPU must be in cases named "gpu". The name is also the case's tag, for CK_EXCLUDE_TAGS. */
TCase *add_case(Suite *suite, const char *name);

enum skip_reason {
    SKIP_GPU,     /* there is no suitable GPU, or not enough of them */
    SKIP_SIZE,    /* the test is so large that it runs only when asked for */
    SKIP_TOOLKIT, /* gkc was configured without the CUDA toolkit */
    SKIP_BUILD,   /* the build is sanitized, static or not optimised */
    SKIP_TOOL,    /* a program, a library or a Python module is missing */
    SKIP_SYSTEM,  /* the processor or the operating system lacks something */
};

/* Prints "SKIP: [reason] WHAT: WHY". Call it wherever a test is left out or does less. If
 * GK_TEST_ALLOWED_SKIPS is set and does not list the reason, the program fails when it ends. */
void skip_visibly(enum skip_reason reason, const char *what, const char *why);
/* For `make_suite`. The condition is in Python, and `u` is importlib.util. */
bool python_agrees(const char *condition);
bool has_package(const char *name);

const char *format(const char *text, ...) PRINTF_LIKE(1);
/* Absolute paths. GK_SOURCE_DIR and GK_BUILD_DIR override where the tree was configured. */
const char *source_path(const char *relative);
const char *build_path(const char *relative);

/* Has the dynamic loader of programs that the test starts look in this folder first. */
void prefer_libraries_in(const char *folder);

void put_bytes(const char *path, const void *bytes, size_t size);
void put_text(const char *path, const char *text);
/* Followed by a NUL. `size` may be NULL. */
char *get_bytes(const char *path, size_t *size);

struct outcome {
    int status; /* the exit status, or 128 plus a signal */
    const char *out, *err;
};

/* The list ends with NULL. No shell is involved. */
struct outcome run_program(const char *const *arguments);
#define RUN(...) run_program((const char *const[]){__VA_ARGS__, NULL})
const char *gkc_path(void);
#define GKC(...) RUN(gkc_path(), __VA_ARGS__)

#define ASSERT_SUCCEEDS(call)                                                                     \
    do {                                                                                          \
        struct outcome outcome_ = (call);                                                         \
        ck_assert_msg(outcome_.status == 0, "status %d: %.1500s", outcome_.status, outcome_.err); \
    } while (0)
#define ASSERT_CONTAINS(text, part)                                                       \
    do {                                                                                  \
        const char *text_ = (text), *part_ = (part);                                      \
        ck_assert_msg(strstr(text_, part_), "'%.300s' is not in: %.1500s", part_, text_); \
    } while (0)

/* SplitMix64, so that a seed means the same everywhere. */
uint64_t next_random(uint64_t *state);
/* From 0 to `limit` - 1. */
uint32_t random_below(uint64_t *state, uint32_t limit);

#endif
