/* Ops and tensors on the host and on several devices: which copies are made, and what the API says
 * of them. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/plan/plan.h"
#include "tests/runtime/support/buffers.h"
#include "tests/runtime/support/gate.h"
#include "tests/runtime/support/guest.h"
#include "tests/runtime/support/mutant.h"

enum { WORDS = 64 };
#define DECLARATIONS "input u32 x[8, 8]; output u32 y[8, 8]; "

/* As the kernel `advance` does. */
static uint32_t advanced(uint32_t word, uint32_t k)
{
    return 5 * word + k;
}

/* The copies between places, as "name:bytes" in the source's order. */
static const char *list_copies(const gkrt_plan *plan)
{
    const char *list = "";
    gkrt_op_info op = {.size = sizeof op};
    for (size_t i = 0; gkrt_plan_op(plan, GKRT_BACKEND_CUDA, NULL, i, &op) == GKRT_OK; i++)
        if (strstr("upload download peer copy", op.name) && strcmp(op.name, "copy") != 0)
            list = format("%s%s%s:%g", list, *list ? " " : "", op.name, op.bytes);
    return list;
}

static const struct {
    const char *graph, *copies;
} movements[] = {
    {DECLARATIONS "y = advance(x, 1);", ""},
    {DECLARATIONS "on host { y = advance(x, 1); }", "download:256 upload:256"},
    /* A valid copy serves again, and nothing else moves. */
    {"input u32 x[8, 8] on host; output u32 y[8, 8]; t = advance(x, 1); y = mix(t, x, 2);",
     "upload:256"},
    {"input u32 x[8, 8] on host; output u32 y[2, 3]; y = advance(x[1:3, 2:5], 1);", "upload:24"},
    /* A write leaves only what it touches stale. */
    {"inout u32 x[8, 8] on host; output u32 y[8, 8]; t = advance(x, 1);"
     "on host { x[:2] = advance(x[:2], 1); } y = mix(t, x, 2);",
     "upload:256 upload:64"},
    /* What goes home goes once, as it finally is. */
    {"inout u32 x[8, 8] on host; x = advance(x, 1); x = advance(x, 2);", "upload:256 download:256"},
    {"input u32 x[8, 8]; output u32 y[8, 8] on host; y = advance(x, 1);", "download:256"},
    {DECLARATIONS "on device 1 { t = advance(x, 1); u = advance(t, 2); } y = advance(u, 3);",
     "peer copy:256 peer copy:256"},
    /* Constants are loaded where they are read, and state lives where it is used. */
    {"const u32 c[8, 8] = 3; state u32 s[8, 8]; on device 1 { accumulate(s, c); }", ""},
    /* What a loop only reads is fetched before it. */
    {"input u32 x[8, 8] on host; state u32 s[8, 8]; repeat 5 { accumulate(s, x); }", "upload:256"},
};

START_TEST(only_what_is_lacking_is_copied)
{
    gkrt_plan *plan = COMPILE(movements[_i].graph, "--target", "cuda");
    ck_assert_str_eq(list_copies(plan), movements[_i].copies);
    gkrt_plan_close(plan);
}
END_TEST

/* Eight tiles of 1 MiB come and go; with their copies overlapped, a run takes little more than one
 * engine's share. */
START_TEST(tiles_stream_through_a_small_arena)
{
    gkrt_plan *plan = COMPILE(
        "input u32 x[8 << 10, 256] on host; output u32 y[8 << 10, 256] on host;"
        "for i in 0..8 { y[i << 10 : (i + 1) << 10] = advance(x[i << 10 : (i + 1) << 10], i); }",
        "--target", "cuda", "--memory-limit", "6MiB", "--streams", "1");
    gkrt_schedule_info schedule = {.size = sizeof schedule};
    gkrt_op_info op = {.size = sizeof op};
    double copying = 0, computing = 0;
    ASSERT_OK(gkrt_plan_schedule(plan, GKRT_BACKEND_CUDA, NULL, &schedule));
    for (size_t i = 0; gkrt_plan_op(plan, GKRT_BACKEND_CUDA, NULL, i, &op) == GKRT_OK; i++)
        *(strcmp(op.name, "advance") == 0 ? &computing : &copying) += op.cost;
    ck_assert_double_lt(schedule.total_cost, computing + copying / 4);
    gkrt_place_info place = {.size = sizeof place};
    ASSERT_OK(gkrt_plan_place(plan, GKRT_BACKEND_CUDA, 0, &place));
    ck_assert(place.place == 0 && place.arena_bytes <= 6 << 20 && place.tensor_bytes == 0);
    ASSERT_OK(gkrt_plan_place(plan, GKRT_BACKEND_CUDA, 1, &place));
    ck_assert(place.place == GKRT_PLACE_PINNED && place.tensor_bytes == 16 << 20);
    ASSERT_STATUS(gkrt_plan_place(plan, GKRT_BACKEND_CUDA, 2, &place), GKRT_NOT_FOUND);
    gkrt_plan_close(plan);
}
END_TEST

static const struct gkp_op *nth_refresh(const gkrt_plan *plan, size_t n)
{
    for (const struct gkp_op *op = plan->ops.at; op < plan->ops.at + plan->ops.count; op++)
        if ((op->flags & GKP_OP_REFRESH) && n-- == 0)
            return op;
    return NULL;
}

/* Each copy is cut down to one element. None is needless, so some read must then be stale. */
START_TEST(the_verifier_finds_a_stale_mirror)
{
    gkrt_plan *plan =
        COMPILE("inout u32 x[8, 8] on host; state u32 s[5, 3]; x = advance(x, 1);"
                "on host { x[:7] = advance(x[:7], 2); } on device 1 { x[2:] = flip(x[2:]); }",
                "--target", "cuda");
    const struct gkp_op *op;
    size_t n = 0;
    for (; (op = nth_refresh(plan, n)); n++) {
        struct mutant mutant = mutate(plan);
        for (uint32_t i = 0; i < 2; i++)
            EDIT(mutant, gkp_access, gk_argument_access(plan, op, i))->rank = 0;
        ASSERT_FAILS(judge(mutant), GKRT_BAD_PLAN, "'x'");
    }
    ck_assert_uint_ge(n, 4);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(the_verifier_keeps_ops_to_their_own_memory)
{
    gkrt_plan *plan = COMPILE(DECLARATIONS "on host { t = advance(x, 1); } y = advance(t, 2);",
                              "--target", "cuda");
    for (const struct gkp_op *op = plan->ops.at; op < plan->ops.at + plan->ops.count; op++)
        for (uint32_t stream = 0; stream < plan->streams.count; stream++) {
            struct mutant mutant = mutate(plan);
            EDIT(mutant, gkp_op, op)->stream = stream;
            ASSERT_STATUS(judge(mutant), stream == op->stream ? GKRT_OK : GKRT_BAD_PLAN);
        }
    gkrt_plan_close(plan);
}
END_TEST

static gkrt_location_info copy_of(const gkrt_instance *instance, const char *name, size_t index)
{
    gkrt_location_info copy = {.size = sizeof copy};
    ASSERT_OK(gkrt_locate(instance, name, index, &copy));
    return copy;
}

START_TEST(each_copy_of_a_tensor_is_listed_and_hashed)
{
    static const uint32_t c[] = {1, 2, 3, 4};
    uint32_t x[WORDS];
    uint64_t hash;
    gkrt_plan *plan = compile(
        "const u32 c[2, 2] = [[1, 2], [3, 4]]; input u32 x[8, 8] on host; output u32 y[2, 2];"
        "on device 1 { t = advance(c, 1); } on host { u = mix(t, c, 2); } v = mix(u, c, 3);"
        "y = mix(v, x[4:6, :2], 4);");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    fill_randomly(x, sizeof x, 1);
    WRITE(instance, "x", x);
    run(instance, NULL);
    unsigned places = 0;
    for (size_t i = 0; i < 3; i++) {
        gkrt_location_info copy = copy_of(instance, "c", i);
        places |= 1U << (copy.place + 2);
        ck_assert_int_eq(copy.memory, copy.place < 0 ? GKRT_MEMORY_PAGEABLE : GKRT_MEMORY_DEVICE);
        ASSERT_OK(gkrt_hash(instance, "c", i, &hash));
        ck_assert_uint_eq(hash, XXH3_64bits(c, sizeof c));
    }
    ck_assert_uint_eq(places, 0xe);
    gkrt_location_info home = copy_of(instance, "x", 0), mirror = copy_of(instance, "x", 1);
    ck_assert(home.place == GKRT_PLACE_PINNED && home.memory == GKRT_MEMORY_PINNED);
    ck_assert(mirror.place == 0 && !mirror.address && mirror.offset == 128 && mirror.bytes == 64);
    ASSERT_OK(gkrt_hash(instance, "x", 0, &hash));
    ck_assert_uint_eq(hash, XXH3_64bits(x, sizeof x));
    ASSERT_FAILS(gkrt_hash(instance, "x", 1, &hash), GKRT_BAD_ARGUMENT, "between runs");
    ASSERT_STATUS(gkrt_locate(instance, "x", 2, &home), GKRT_NOT_FOUND);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

enum binding { STAGED, PINNED_ON_REQUEST, PINNED, BINDING_COUNT };

START_TEST(the_callers_host_memory_is_read_and_written)
{
    static _Alignas(4096) uint32_t pageable[2][1024];
    enum binding binding = (enum binding)(_i % BINDING_COUNT);
    gkrt_plan *plan =
        compile(format("inout u32 x[8, 8] %s; output u32 y[8, 8] %s;"
                       "y = advance(x, 1); x = advance(y, 2);",
                       _i < BINDING_COUNT ? "" : "on host", _i < BINDING_COUNT ? "" : "on host"));
    struct words pinned = create_words(sizeof pageable / sizeof **pageable);
    uint32_t *x = binding == PINNED ? pinned.at : pageable[0], *y = x + 1024;
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate_with(
            plan, replay, binding == PINNED_ON_REQUEST ? GKRT_INSTANCE_PIN_BINDINGS : 0);
        ASSERT_OK(gkrt_bind(instance, "x", x, sizeof *x * WORDS));
        ASSERT_OK(gkrt_bind(instance, "y", y, sizeof *y * WORDS));
        gkrt_location_info copy = copy_of(instance, "x", 0);
        ck_assert_ptr_eq(copy.address, x);
        ck_assert_uint_eq(copy.is_staged, binding == STAGED);
        ck_assert_int_eq(copy.memory,
                         binding == STAGED ? GKRT_MEMORY_PAGEABLE : GKRT_MEMORY_PINNED);
        for (uint32_t i = 0; i < WORDS; i++)
            x[i] = i;
        ASSERT_OK(gkrt_enqueue(instance, NULL, NULL, NULL));
        ASSERT_OK(gkrt_run(instance, NULL));
        for (uint32_t i = 0; i < WORDS; i++) {
            ck_assert_uint_eq(y[i], advanced(advanced(advanced(i, 1), 2), 1));
            ck_assert_uint_eq(x[i], advanced(y[i], 2));
        }
        gkrt_instance_destroy(instance);
    }
    destroy_words(pinned);
    gkrt_plan_close(plan);
}
END_TEST

/* The second instance relies on the first's pin, and then slides past its end. */
START_TEST(pins_are_shared_and_may_be_outgrown)
{
    static _Alignas(4096) uint32_t x[2 * WORDS];
    uint32_t y[WORDS];
    gkrt_plan *plan = compile("input u32 x[8, 8] on host; output u32 y[8, 8]; y = advance(x, 1);");
    gkrt_instance *first = instantiate_with(plan, GKRT_REPLAY_AUTO, GKRT_INSTANCE_PIN_BINDINGS),
                  *second =
                      instantiate_with(plan, GKRT_REPLAY_AUTO, _i ? GKRT_INSTANCE_PIN_BINDINGS : 0);
    fill_randomly(x, sizeof x, 3);
    ASSERT_OK(gkrt_bind(first, "x", x, sizeof y));
    for (size_t start = 0; start < WORDS; start += WORDS / 2) {
        ASSERT_OK(gkrt_bind(second, "x", x + start, sizeof y));
        gkrt_instance_destroy(first);
        first = NULL;
        ASSERT_OK(gkrt_run(second, NULL));
        for (size_t i = 0; i < WORDS; i++)
            y[i] = advanced(x[start + i], 1);
        ASSERT_TENSOR(second, "y", y);
    }
    gkrt_instance_destroy(second);
    gkrt_plan_close(plan);
}
END_TEST

static void assert_advanced_thrice(gkrt_instance *instance)
{
    uint32_t x[WORDS], y[WORDS];
    fill_randomly(x, sizeof x, 2);
    for (int i = 0; i < WORDS; i++)
        y[i] = advanced(advanced(advanced(x[i], 1), 2), 3);
    WRITE(instance, "x", x);
    run(instance, NULL);
    ASSERT_TENSOR(instance, "y", y);
}

static const char *const three_places = DECLARATIONS
    "t = advance(x, 1); on device 1 { u = advance(t, 2); } on host { y = advance(u, 3); }";

START_TEST(devices_are_mapped_to_gpus_at_load)
{
    gkrt_plan *plan = compile(three_places);
    gkrt_options options = platform_options();
    gkrt_instance *instance;
    options.devices = (const int[]){0, 99};
    options.device_count = 2;
    ASSERT_FAILS(gkrt_instance_create(plan, &options, &instance), GKRT_NO_DEVICE, "device 1");
    options.device_count = 1;
    ASSERT_FAILS(gkrt_instance_create(plan, &options, &instance), GKRT_BAD_ARGUMENT, "only 1");
    gkrt_plan_close(plan);
}
END_TEST

/* Two contexts on one GPU cannot be peers, so this is the way through the host. */
START_TEST(devices_need_not_be_peers)
{
    gkrt_plan *plan = compile(three_places);
    gkrt_options options = platform_options();
    options.context = app_create_context();
    options.devices = (const int[]){0, 0};
    options.device_count = 2;
    EACH_REPLAY(replay) {
        gkrt_instance *instance;
        options.replay = replay;
        ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
        assert_advanced_thrice(instance);
        gkrt_instance_destroy(instance);
    }
    app_destroy_context(options.context);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_kernel_with_only_host_code_runs_on_the_host)
{
    put_text("twice.c", "void twice(unsigned *y, const unsigned *x) {"
                        " for (int i = 0; i < 64; i++) y[i] = 2 * x[i]; }");
    gkrt_plan *plan = compile("library own { host \"twice.c\"; }"
                              "kernel own.twice(out u32 y[8, 8], in u32 x[8, 8]);" DECLARATIONS
                              "on device 0 { y = advance(twice(advance(x, 1)), 2); }");
    ck_assert_str_eq(list_copies(plan), "download:256 upload:256");
    uint32_t y[WORDS];
    for (int i = 0; i < WORDS; i++)
        y[i] = advanced(2 * advanced(0, 1), 2);
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        run(instance, NULL);
        ASSERT_TENSOR(instance, "y", y);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_placed_plan_joins_the_callers_capture)
{
    uint32_t y[WORDS];
    gkrt_plan *plan = compile(three_places);
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    struct guest g = arrive();
    void *graph = capture_entry(g, instance, NULL);
    launch_and_wait(g, graph);
    for (int i = 0; i < WORDS; i++)
        y[i] = advanced(advanced(advanced(0, 1), 2), 3);
    ASSERT_TENSOR(instance, "y", y);
    app_destroy_graph(graph);
    depart(g);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

/* The command, on the platform and on the host. */
START_TEST(hashes_and_checks_follow_ops_to_their_places)
{
    gkrt_plan_close(
        COMPILE("const u32 x[8, 8] = 5; output u32 y[8, 8]; state u32 s[8, 8] on host;\n"
                "t = advance(x, 1); u = flip(x);\n"
                "repeat 2 { on host { accumulate(s[2:, 1:], t[2:, 1:]); }\n"
                "on device 1 { t = advance(t, 2); } }\n"
                "y = mix(s, u, 3);",
                "--target", "cuda,host"));
    show_platform_to_children();
    struct outcome host = GKC("run", "g.gkp", "--hash", "--backend", "host");
    struct outcome gpu = GKC("run", "g.gkp", "--hash", "--backend", "cuda", "--device", "0,0");
    ASSERT_SUCCEEDS(gpu);
    ASSERT_CONTAINS(host.out, "accumulate (g.gk:3): dst\n");
    ck_assert_str_eq(gpu.out, host.out);
    gpu = GKC("run", "g.gkp", "--check", "--backend", "cuda", "--device", "0,0");
    ASSERT_SUCCEEDS(gpu);
    ck_assert_str_eq(gpu.out, GKC("run", "g.gkp", "--backend", "host").out);
    ASSERT_SUCCEEDS(
        GKC("profile", "g.gkp", "--backend", "cuda", "--device", "0,0", "--iterations", "2"));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("places");
    if (is_available(STANDIN, "places")) {
        TCase *plans = add_case(suite, "plans");
        tcase_add_loop_test(plans, only_what_is_lacking_is_copied, 0, COUNT_OF(movements));
        tcase_add_test(plans, tiles_stream_through_a_small_arena);
        tcase_add_test(plans, the_verifier_finds_a_stale_mirror);
        tcase_add_test(plans, the_verifier_keeps_ops_to_their_own_memory);
    }
    for (enum platform p = STANDIN; p <= GPU; p++) {
        if (!is_available(p, "places"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_test(tests, each_copy_of_a_tensor_is_listed_and_hashed);
        tcase_add_loop_test(tests, the_callers_host_memory_is_read_and_written, 0,
                            2 * BINDING_COUNT);
        tcase_add_loop_test(tests, pins_are_shared_and_may_be_outgrown, 0, 2);
        tcase_add_test(tests, devices_are_mapped_to_gpus_at_load);
        tcase_add_test(tests, devices_need_not_be_peers);
        tcase_add_test(tests, a_kernel_with_only_host_code_runs_on_the_host);
        tcase_add_test(tests, a_placed_plan_joins_the_callers_capture);
        tcase_add_test(tests, hashes_and_checks_follow_ops_to_their_places);
    }
    report_single_gpu("placement across real GPUs");
    return suite;
}
