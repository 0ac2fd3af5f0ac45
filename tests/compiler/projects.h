/* Small projects for gkc to build, and the tools to build parts of them by hand. */
#ifndef TESTS_PROJECTS_H
#define TESTS_PROJECTS_H

#include "compiler/toolchain/jobs.h"
#include "tests/compiler/outcomes.h"

#define SHELL(...) ASSERT_SUCCEEDS(RUN("sh", "-ec", format(__VA_ARGS__)))

static inline void put_script(const char *path, const char *commands)
{
    put_text(path, format("#!/bin/sh\n%s\n", commands));
    ck_assert_int_eq(chmod(path, 0700), 0);
}

static inline const char *here(const char *name)
{
    char folder[4096];
    return format("%s/%s", getcwd(folder, sizeof folder), name);
}

/* For `make_suite`. */
static inline bool has_programs(const char *what, const char *one, const char *other)
{
    struct pool pool = {0};
    bool has = find_program(&pool, one) && (!other || find_program(&pool, other));
    pool_free(&pool);
    if (!has)
        skip_visibly(SKIP_TOOL, what,
                     format("there is no %s%s%s", one, other ? " or " : "", other ? other : ""));
    return has;
}

#endif
