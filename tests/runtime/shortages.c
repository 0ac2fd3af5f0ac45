/* Each block of memory, mapping, descriptor, thread and driver call that the runtime asks for is
 * refused in turn. The linker wraps the runtime's own requests, so this works under sanitizers. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "tests/runtime/support/tours.h"
#include "tests/support/usage.h"

static atomic_long countdown, live_blocks;
static const char *_Atomic refused;

static bool refuses(const char *request, int error)
{
    long left = countdown;
    while (left > 0 && !atomic_compare_exchange_weak(&countdown, &left, left - 1))
        continue;
    if (left == 1) {
        refused = request;
        errno = error;
    }
    return left == 1;
}

#define WRAP(type, name, parameters, arguments, error, failure, is_new_block) \
    type __real_##name parameters;                                            \
    type __wrap_##name parameters;                                            \
    type __wrap_##name parameters                                             \
    {                                                                         \
        if (refuses(#name, error))                                            \
            return failure;                                                   \
        type result = __real_##name arguments;                                \
        live_blocks += (is_new_block) && result;                              \
        return result;                                                        \
    }

/* clang-format off */
WRAP(void *, malloc, (size_t size), (size), ENOMEM, NULL, true)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), ENOMEM, NULL, true)
WRAP(void *, realloc, (void *block, size_t size), (block, size), ENOMEM, NULL, !block)
WRAP(void *, aligned_alloc, (size_t unit, size_t size), (unit, size), ENOMEM, NULL, true)
WRAP(char *, strdup, (const char *text), (text), ENOMEM, NULL, true)
WRAP(char *, strndup, (const char *text, size_t most), (text, most), ENOMEM, NULL, true)
WRAP(char *, realpath, (const char *path, char *room), (path, room), ENOMEM, NULL, !room)
WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset), ENOMEM, MAP_FAILED, false)
WRAP(int, mprotect, (void *at, size_t size, int access), (at, size, access), ENOMEM, -1, false)
WRAP(int, memfd_create, (const char *name, unsigned flags), (name, flags), EMFILE, -1, false)
WRAP(int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument),
     (thread, attributes, start, argument), EAGAIN, EAGAIN, false)
/* clang-format on */

void __real_free(void *block);
void __wrap_free(void *block);
void __wrap_free(void *block)
{
    live_blocks -= block != NULL;
    __real_free(block);
}

static void keep_no_memory(void)
{
    for (int device = GKRT_DEVICE_HOST; device < (standin ? standin->device_count : 0); device++)
        ASSERT_OK(gkrt_pool_set_limit(device, 0));
}

/* A refusal that the runtime can work around must leave the result as it was. */
static void sweep(gkrt_replay replay, bool of_driver, unsigned *threads_refused)
{
    struct tour_result wanted, got;
    ASSERT_OK(take_tour(replay, &wanted));
    unsigned errors = 0, nth = 1;
    for (;; nth++) {
        struct usage before = measure_usage();
        long blocks = live_blocks;
        if (of_driver) {
            standin->failed_call = NULL;
            standin->fail_countdown = nth;
        } else {
            refused = NULL;
            countdown = nth;
        }
        gkrt_status status = take_tour(replay, &got);
        countdown = 0;
        blocks = live_blocks - blocks;
        if (standin) {
            standin->fail_countdown = 0;
            /* Peer access stays on, and keeps its contexts. */
            ASSERT_OK(gkrt_device_set_access(0, 1, false));
            ASSERT_OK(gkrt_device_set_access(1, 0, false));
        }
        const char *request = of_driver ? standin->failed_call : refused;
        if (!request) {
            ASSERT_OK(status);
            break;
        }
        const char *what = format("request %u, %s: %s", nth, request, gkrt_last_error());
        ck_assert_msg(status != GKRT_OK || memcmp(&got, &wanted, sizeof got) == 0,
                      "a wrong result after %s", what);
        ck_assert_msg(status == GKRT_OK || *gkrt_last_error(), "no message after %s", what);
        ck_assert_msg(blocks == 0, "%ld blocks leak after %s", blocks, what);
        ck_assert_msg(returns_to(before), "a thread or a descriptor leaks after %s", what);
        if (standin) {
            ck_assert_msg(!*standin->tally().violation, "%s after %s", standin->tally().violation,
                          what);
            ck_assert_msg(count_live_resources() == 0, "a resource leaks after %s", what);
        }
        if (strcmp(request, "pthread_create") == 0) {
            ck_assert_msg(status == GKRT_SYSTEM_ERROR || status == GKRT_OK, "status %d after %s",
                          (int)status, what);
            *threads_refused += status != GKRT_OK;
        }
        errors += status != GKRT_OK;
    }
    /* Releases ignore a failure, and a graph with bodies or guards is built a second time. */
    ck_assert_uint_gt(errors, nth / 3);
}

START_TEST(each_request_may_be_refused)
{
    unsigned threads_refused = 0;
    if (standin)
        standin->device_count = 2;
    compile_tour(_i);
    keep_no_memory();
    for (gkrt_replay replay = GKRT_REPLAY_GRAPH; replay <= GKRT_REPLAY_STREAMS; replay++) {
        sweep(replay, false, &threads_refused);
        if (standin)
            sweep(replay, true, &threads_refused);
    }
    ck_assert_uint_gt(threads_refused, 0);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("shortages");
    for (enum platform where = HOST; where <= STANDIN; where++)
        if (is_available(where, "shortages"))
            tcase_add_loop_test(add_platform_case(suite, where), each_request_may_be_refused, 0,
                                TOUR_COUNT);
    return suite;
}
