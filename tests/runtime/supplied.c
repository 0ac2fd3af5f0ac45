/* Functions that the application supplies, and functions that are asked for their workspace. */
#include "runtime/gkrt_call.h"
#include "runtime/plan/plan.h"
#include "tests/runtime/support/buffers.h"
#include "tests/runtime/support/guest.h"

enum { N = 1000 };
typedef uint32_t row[N];

struct tally {
    _Atomic unsigned calls, questions;
};

static void copy(const gkrt_call *call, void *to, const void *from, size_t words)
{
    if (call->stream)
        app_copy(to, from, 4 * words, call->stream);
    else
        memcpy(to, from, 4 * words);
}

/* Moves each word `by` places to the left, by way of a workspace that grows with that. */
static int rotate(gkrt_call *call, uint32_t *y, const uint32_t *x, int32_t n, int32_t by)
{
    struct tally *tally = call->user;
    if (by < 1 || by >= n)
        return gkrt_fail(call, "%d is no distance", by);
    if (!call->workspace) {
        tally->questions++;
        call->workspace_bytes = 4 * (size_t)by;
        return 0;
    }
    tally->calls++;
    copy(call, call->workspace, x, (size_t)by);
    copy(call, y, x + by, (size_t)(n - by));
    copy(call, y + n - by, call->workspace, (size_t)by);
    return call->workspace_bytes < 4 * (size_t)by || (uintptr_t)call->workspace % 256;
}

#define ROTATE(workspace)                                                                        \
    "function rotate(out u32 y[n], in u32 x[n], i32 n, i32 by) { supplied; workspace " workspace \
    "; }"                                                                                        \
    "input u32 x[1000]; output u32 y[1000]; scalar i32 by = 100;"

static gkrt_status create(gkrt_plan *plan, gkrt_replay replay, struct tally *tally,
                          gkrt_instance **instance)
{
    gkrt_function functions[] = {{"other", GKRT_CODE(abort), GKRT_CODE(abort), NULL},
                                 {"rotate", GKRT_CODE(rotate), GKRT_CODE(rotate), tally}};
    gkrt_options options = platform_options();
    options.replay = replay;
    options.functions = functions;
    options.function_count = COUNT_OF(functions);
    return gkrt_instance_create(plan, &options, instance);
}

static void set_input(gkrt_instance *instance, int32_t by, int in_all, row y)
{
    row x;
    fill_randomly(x, sizeof x, (uint64_t)by);
    for (int i = 0; i < N; i++)
        y[i] = x[(i + in_all) % N];
    WRITE(instance, "x", x);
    WRITE(instance, "by", by);
}

static void assert_rotates(gkrt_instance *instance, int32_t by, int in_all)
{
    row y;
    set_input(instance, by, in_all, y);
    ASSERT_OK(gkrt_run(instance, NULL));
    ASSERT_TENSOR(instance, "y", y);
}

static uint64_t extra_bytes(const gkrt_instance *instance)
{
    gkrt_instance_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    return info.extra_bytes;
}

START_TEST(a_supplied_function_is_called_like_any_other)
{
    gkrt_plan *plan =
        compile(ROTATE("4 * n") "t = rotate(x, by); repeat 2 { t[:] = rotate(t, 5); } y = t;");
    EACH_REPLAY(replay) {
        struct tally tally = {0};
        gkrt_instance *instance;
        ASSERT_OK(create(plan, replay, &tally, &instance));
        assert_rotates(instance, 100, 110);
        unsigned calls = tally.calls;
        assert_rotates(instance, 100, 110);
        ck_assert_uint_eq(tally.calls - calls,
                          platform != HOST && replay == GKRT_REPLAY_GRAPH ? 0 : 3);
        assert_rotates(instance, 7, 17);
        WRITE(instance, "by", (int32_t){0});
        ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_RUN_FAILED, "0 is no distance");
        ck_assert_uint_eq(tally.questions + extra_bytes(instance), 0);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_missing_function_is_refused_by_name)
{
    gkrt_plan *plan = compile(ROTATE("4 * n") "y = rotate(x, by);");
    gkrt_function other_side = {"rotate", platform == HOST ? GKRT_CODE(rotate) : NULL,
                                platform == HOST ? NULL : GKRT_CODE(rotate), NULL};
    gkrt_options options = platform_options();
    gkrt_instance *instance;
    options.functions = &other_side;
    options.function_count = 1;
    ASSERT_FAILS(
        gkrt_instance_create(plan, &options, &instance), GKRT_NOT_FOUND,
        format("must supply the function 'rotate' for %s", platform == HOST ? "the host" : "CUDA"));
    /* An application that was built for 0.1.0 has no such fields. */
    options.size = offsetof(gkrt_options, functions);
    options.functions = NULL;
    ASSERT_FAILS(gkrt_instance_create(plan, &options, &instance), GKRT_NOT_FOUND, "'rotate'");
    gkrt_plan_close(plan);
    show_platform_to_children();
    ASSERT_CONTAINS(GKC("run", "g.gkp").err, "only an application can run");
}
END_TEST

START_TEST(calls_in_a_row_share_a_workspace_that_grows)
{
    gkrt_plan *plan = compile(ROTATE("ask") "y = rotate(rotate(rotate(x, 200), by), 80);");
    EACH_REPLAY(replay) {
        struct tally tally = {0};
        gkrt_instance *instance;
        ASSERT_OK(create(plan, replay, &tally, &instance));
        ck_assert_uint_eq(extra_bytes(instance), 800);
        assert_rotates(instance, 100, 380);
        assert_rotates(instance, 100, 380);
        ck_assert_uint_eq(tally.questions, 3);
        assert_rotates(instance, 200, 480);
        ck_assert_uint_eq(extra_bytes(instance), 800);
        assert_rotates(instance, 900, 1180);
        ck_assert_uint_eq(tally.questions, 5);
        ck_assert_uint_eq(extra_bytes(instance), 800 + 3600);
        WRITE(instance, "by", (int32_t){-1});
        ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_RUN_FAILED,
                     "asking for its workspace: -1 is no");
        assert_rotates(instance, 1, 281);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(calls_that_may_overlap_do_not_share)
{
    gkrt_plan *plan = COMPILE(
        ROTATE("ask; cost 1ms") "output u32 z[1000]; y = rotate(x, by); z = rotate(x, 300);",
        "--streams=2", "--objective=latency");
    struct tally tally = {0};
    gkrt_instance *instance;
    ck_assert_uint_ne(plan->ops.at[0].stream, plan->ops.at[1].stream);
    ASSERT_OK(create(plan, GKRT_REPLAY_AUTO, &tally, &instance));
    ck_assert_uint_eq(extra_bytes(instance), 400 + 1200);
    assert_rotates(instance, 100, 100);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_workspace_counts_against_the_limit)
{
    struct tally tally = {0};
    gkrt_instance *instance;
    gkrt_plan *plan = COMPILE(ROTATE("ask") "y = rotate(x, by);", "--memory-limit=1000");
    ASSERT_OK(create(plan, GKRT_REPLAY_AUTO, &tally, &instance));
    assert_rotates(instance, 150, 150);
    WRITE(instance, "by", (int32_t){151});
    ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_NO_MEMORY,
                 "the plan's limit on memory leaves 1000");
    assert_rotates(instance, 120, 120);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    plan = COMPILE(ROTATE("ask") "y = rotate(x, by);", "--memory-limit=300");
    ASSERT_FAILS(create(plan, GKRT_REPLAY_AUTO, &tally, &instance), GKRT_NO_MEMORY,
                 "need 400 bytes");
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_tensor_gives_a_function_a_value)
{
    gkrt_plan *plan = compile(ROTATE("ask") "input i32 far[]; y = rotate(rotate(x, far), by);");
    EACH_REPLAY(replay) {
        struct tally tally = {0};
        gkrt_instance *instance;
        ASSERT_OK(create(plan, replay, &tally, &instance));
        for (int32_t far = 50; far < N; far += 450) {
            WRITE(instance, "far", far);
            assert_rotates(instance, 3, far + 3);
        }
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_captured_workspace_outlasts_growth)
{
    struct guest g = arrive();
    struct tally tally = {0};
    gkrt_instance *instance;
    gkrt_plan *plan = compile(ROTATE("ask") "y = rotate(x, by);");
    ASSERT_OK(create(plan, GKRT_REPLAY_GRAPH, &tally, &instance));
    void *graph = capture_entry(g, instance, NULL);
    assert_rotates(instance, 900, 900);
    ASSERT_OK(gkrt_pool_trim(0, 0));
    row y;
    set_input(instance, 100, 100, y);
    launch_and_wait(g, graph);
    ASSERT_TENSOR(instance, "y", y);
    app_destroy_graph(graph);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    depart(g);
}
END_TEST

static const char vendors[] =
    "#include <cub/device/device_radix_sort.cuh>\n"
    "#include <cublas_v2.h>\n"
    "#include <gkrt_call.h>\n"
    "int sort(gkrt_call *call, unsigned *y, const unsigned *x, int n) {\n"
    "    return cub::DeviceRadixSort::SortKeys(call->workspace, call->workspace_bytes, x, y, n, "
    "0,\n"
    "                                          32, (cudaStream_t)call->stream);\n"
    "}\n"
    "int open_blas(gkrt_call *call) {\n"
    "    call->release = [](void *h) { cublasDestroy((cublasHandle_t)h); };\n"
    "    return cublasCreate((cublasHandle_t *)&call->library);\n"
    "}\n"
    "int products(gkrt_call *call, float *const *c, const float *const *a, const float *const *b,\n"
    "             int count, int n) {\n"
    "    cublasHandle_t h = (cublasHandle_t)call->library;\n"
    "    float one = 1, zero = 0;\n"
    "    cublasSetStream(h, (cudaStream_t)call->stream);\n"
    "    cublasSetWorkspace(h, call->workspace, call->workspace_bytes);\n"
    "    return cublasSgemmBatched(h, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, n, a, n, &zero,\n"
    "                              c, n, count);\n"
    "}\n";

START_TEST(cub_sorts_and_cublas_takes_tables)
{
    put_text("v.cu", vendors);
    gkrt_plan *plan = COMPILE(
        "library v { cuda \"v.cu\"; cuda_link \"-lcublas\"; open \"open_blas\"; }"
        "function v.sort(out u32 y[room] = 0, in u32 x[room], i32 n) { workspace ask; }"
        "function v.products(out f32 c[count, n, n], in f32 a[count, n, n], in f32 b[count, n, n],"
        "    i32 count, i32 n) { workspace 1 << 22; pass pointers(c); pass pointers(a); pass "
        "pointers(b); }"
        "scalar i32 n = 100; output bool same[];"
        "i = arange(1 << 20); y = sort(u32(n - 1 - i), n);"
        "m = f32(reshape(arange(128) % 7, [2, 8, 8])); p = m[0] + 1; c = products([p, m[0]], m);"
        "same = all((y == i) | (i >= n)) & all(c[0] == p @ m[0]) & all(c[1] == m[0] @ m[1]);",
        "--arch=sm_90");
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate_with(plan, replay, 0);
        for (int32_t n = 100; n < 1 << 20; n *= 100) {
            WRITE(instance, "n", n);
            run(instance, NULL);
            ASSERT_TENSOR(instance, "same", (bool){true});
        }
        ck_assert_uint_gt(extra_bytes(instance), 4000000);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("supplied");
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "supplied"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_test(tests, a_supplied_function_is_called_like_any_other);
        tcase_add_test(tests, a_missing_function_is_refused_by_name);
        tcase_add_test(tests, calls_in_a_row_share_a_workspace_that_grows);
        tcase_add_test(tests, calls_that_may_overlap_do_not_share);
        tcase_add_test(tests, a_workspace_counts_against_the_limit);
        tcase_add_test(tests, a_tensor_gives_a_function_a_value);
        if (p != HOST)
            tcase_add_test(tests, a_captured_workspace_outlasts_growth);
        if (p == GPU)
            tcase_add_test(tests, cub_sorts_and_cublas_takes_tables);
    }
    return suite;
}
