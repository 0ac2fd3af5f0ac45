/* Assertions about what a command did. */
#ifndef TESTS_OUTCOMES_H
#define TESTS_OUTCOMES_H

#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define ASSERT_FAILS(call, wanted_status, message)                                               \
    do {                                                                                         \
        struct outcome failure_ = (call);                                                        \
        ck_assert_msg(failure_.status == (wanted_status), "status %d: %.1500s", failure_.status, \
                      failure_.err);                                                             \
        ASSERT_CONTAINS(failure_.err, message);                                                  \
    } while (0)
#define ASSERT_PRINTS(call, wanted)                                                               \
    do {                                                                                          \
        struct outcome success_ = (call);                                                         \
        ck_assert_msg(success_.status == 0, "status %d: %.1500s", success_.status, success_.err); \
        ck_assert_str_eq(success_.out, wanted);                                                   \
    } while (0)

static inline bool file_holds(const char *path, const void *bytes, size_t size)
{
    size_t found_size;
    const char *found = get_bytes(path, &found_size);
    return found_size == size && memcmp(found, bytes, size) == 0;
}

static inline bool files_are_equal(const char *a, const char *b)
{
    size_t size;
    const char *bytes = get_bytes(a, &size);
    return file_holds(b, bytes, size);
}

static inline void make_folder(const char *path)
{
    ck_assert_int_eq(mkdir(path, 0700), 0);
}

#endif
