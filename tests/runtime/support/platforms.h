/* The places where plans run, and short ways to compile and run graphs there. */
#ifndef TESTS_PLATFORMS_H
#define TESTS_PLATFORMS_H

#include "runtime/gkrt.h"
#include "runtime/plan/format.h"
#include "tests/runtime/standin/standin.h"
#include "tests/support/harness.h"

enum platform { HOST, STANDIN, GPU };

/* Whether this build has the kernels for CUDA, and so can compile graphs for that target. */
extern const bool has_cuda_kernels;

/* Says so if it is not. Only for `make_suite`: it never starts CUDA in the calling process. */
bool is_available(enum platform platform, const char *suite);
/* For tests that use a second GPU if there is one, and otherwise use the first twice. */
void report_single_gpu(const char *what);
/* A test case whose tests run on `platform`, and must leave the stand-in with nothing alive. */
TCase *add_platform_case(Suite *suite, enum platform platform);

/* The same, with kernels that gkc prepares from PTX, and that release forced on every op. Its
 * instances must have every programmatic edge that their plans allow. */
TCase *add_dependent_case(Suite *suite, enum platform platform, enum gkp_release release);
/* Likewise, for a machine on which launches are so dear that all ops which can be are merged. */
TCase *add_merged_case(Suite *suite, enum platform platform);
#define EACH_RELEASE(release) \
    for (enum gkp_release release = GKP_RELEASE_EXIT; release < GKP_RELEASE_COUNT; release++)
/* As --dependent-launch spells it; "off" outside such a case. */
extern const char *forced_release;
uint64_t programmatic_edges(const gkrt_instance *instance);

/* In such a test: where it runs, and the stand-in if that is the place. */
extern enum platform platform;
extern struct standin *standin;

/* The stand-in takes the driver's place; for the host, a real GPU is hidden. */
void show_platform_to_children(void);

#define EACH_REPLAY(replay) \
    for (gkrt_replay replay = GKRT_REPLAY_GRAPH; replay <= GKRT_REPLAY_STAGES; replay++)

#define ASSERT_STATUS(call, wanted)                                                             \
    do {                                                                                        \
        gkrt_status outcome_of_call = (call);                                                   \
        ck_assert_msg(outcome_of_call == (wanted), "%s gave status %d, not %s; last error: %s", \
                      #call, (int)outcome_of_call, #wanted, gkrt_last_error());                 \
    } while (0)
#define ASSERT_OK(call) ASSERT_STATUS(call, GKRT_OK)
#define ASSERT_FAILS(call, wanted, words)          \
    do {                                           \
        ASSERT_STATUS(call, wanted);               \
        ASSERT_CONTAINS(gkrt_last_error(), words); \
    } while (0)

/* Sets the local `status`, and skips the call once one has failed. */
#define STEP(call) (status = status == GKRT_OK ? (call) : status)

/* Compiles a graph, which may call the kernels of kernels.gk, to g.gkp and opens it. The options
 * end with NULL; without a --target among them, it is the platform's. */
gkrt_plan *compile_with(const char *graph, const char *const *options);
struct outcome try_compiling(const char *graph, const char *const *options);
#define COMPILE(graph, ...) compile_with(graph, (const char *const[]){__VA_ARGS__, NULL})
gkrt_plan *compile(const char *graph);

gkrt_instance *instantiate(gkrt_plan *plan, gkrt_replay replay);
/* With gkrt_options' flags, and without counting programmatic edges. */
gkrt_instance *instantiate_with(gkrt_plan *plan, gkrt_replay replay, uint32_t flags);
/* GKRT_DEVICE_HOST, or GPU 0. */
int platform_device(void);
/* A kernel of kernels.c, declared. */
gkrt_kernel *open_kernel(const char *name, const gkrt_type *types, size_t count);
/* On the stand-in, also checks that the run acquired nothing and left nothing behind. */
void run(gkrt_instance *instance, const char *entry);
/* No rule was broken, no work is pending and no context is left current. */
void assert_standin_is_at_rest(void);

/* Of the stand-in, once the cache of memory has been emptied. */
unsigned count_live_resources(void);

/* As `ulimit -s` does, in bytes. */
void set_stack_limit(uint64_t bytes);

void fill_randomly(void *bytes, size_t size, uint64_t seed);
void assert_tensor(gkrt_instance *instance, const char *name, const void *expected, size_t size);
#define WRITE(instance, name, object) \
    ASSERT_OK(gkrt_write(instance, name, &(object), sizeof(object)))
#define READ(instance, name, object) ASSERT_OK(gkrt_read(instance, name, &(object), sizeof(object)))
#define ASSERT_TENSOR(instance, name, object) \
    assert_tensor(instance, name, &(object), sizeof(object))

#endif
