/* Where an instance's memory comes from, what instances share, and state. */
#include "tests/runtime/support/buffers.h"

static const char graph[] =
    "input u32 x[8, 32]; output u32 y[8, 32]; state u32 s[8, 32]; state u32 runs[1, 1];"
    "const u32 c[1, 1] = 1; output u64 temporary[]; output u64 constant[];"
    "t = advance(x, 1); y = flip(t); accumulate(s, y); accumulate(runs, c);"
    "temporary = locate(t); constant = locate(c);";

enum { ELEMENTS = 8 * 32, BYTES = 4 * ELEMENTS };

static gkrt_plan *plan;
static gkrt_plan_info needs = {.size = sizeof needs};

static void set_up(void)
{
    plan = compile(graph);
    ASSERT_OK(gkrt_plan_describe(plan, GKRT_BACKEND_AUTO, &needs));
}

static void tear_down(void)
{
    gkrt_plan_close(plan);
    free_buffers();
}

/* State must be zeros beforehand. */
static void assert_first_run(gkrt_instance *instance)
{
    uint32_t x[ELEMENTS], y[ELEMENTS];
    fill_randomly(x, sizeof x, 1);
    for (size_t i = 0; i < ELEMENTS; i++)
        y[i] = 5 * x[ELEMENTS - 1 - i] + 1;
    WRITE(instance, "x", x);
    ASSERT_OK(gkrt_run(instance, NULL));
    ASSERT_TENSOR(instance, "y", y);
    ASSERT_TENSOR(instance, "s", y);
    ASSERT_TENSOR(instance, "runs", (uint32_t){1});
}

static uint64_t located(gkrt_instance *instance, const char *name)
{
    uint64_t address;
    READ(instance, name, address);
    return address;
}

START_TEST(temporaries_live_in_the_callers_arena)
{
    enum { GUARD = 256 };
    char dirt[GUARD], *memory = new_buffer(GUARD + needs.arena_bytes + GUARD);
    memset(dirt, DIRT, sizeof dirt);
    gkrt_options options = platform_options();
    options.arena = memory + GUARD;
    options.arena_bytes = needs.arena_bytes;
    EACH_REPLAY(replay) {
        gkrt_instance *instance;
        options.replay = replay;
        ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
        assert_first_run(instance);
        ck_assert_uint_lt(located(instance, "temporary") - (uintptr_t)options.arena,
                          needs.arena_bytes);
        gkrt_instance_destroy(instance);
        ASSERT_BUFFER(memory, dirt);
        ASSERT_BUFFER(memory + GUARD + needs.arena_bytes, dirt);
    }
}
END_TEST

START_TEST(unsuitable_arenas_are_refused)
{
    gkrt_options good = platform_options();
    good.arena = new_buffer(2 * needs.arena_bytes);
    good.arena_bytes = needs.arena_bytes;
    gkrt_options wrong[] = {good, good, good, good};
    wrong[0].arena_bytes--;
    wrong[1].arena = (char *)good.arena + needs.arena_alignment / 2;
    wrong[2].backend = GKRT_BACKEND_AUTO;
    void *pageable = wrong[3].arena = aligned_alloc(needs.arena_alignment, needs.arena_bytes);
    gkrt_instance *instance;
    for (size_t i = 0; i < COUNT_OF(wrong) - (platform == HOST); i++)
        ASSERT_STATUS(gkrt_instance_create(plan, &wrong[i], &instance), GKRT_BAD_ARGUMENT);
    free(pageable);
}
END_TEST

/* Hands out dirty memory that is aligned as asked, and no better. */
enum { HEAP_BYTES = 1 << 16, MAX_BLOCKS = 16 };
struct heap {
    char *start;
    size_t used, requested;
    int requests, failing_request, live;
    struct {
        void *memory;
        size_t bytes;
    } blocks[MAX_BLOCKS];
};

static void *take(void *user, int device, size_t bytes, size_t alignment)
{
    struct heap *heap = user;
    ck_assert_int_eq(device, platform_device());
    ck_assert_int_lt(heap->requests, MAX_BLOCKS);
    if (++heap->requests == heap->failing_request)
        return NULL;
    while ((uintptr_t)(heap->start + heap->used) % (2 * alignment) != alignment)
        heap->used++;
    char *memory = heap->start + heap->used;
    heap->used += bytes;
    ck_assert_uint_le(heap->used, HEAP_BYTES);
    heap->blocks[heap->requests - 1].memory = memory;
    heap->blocks[heap->requests - 1].bytes = bytes;
    heap->requested += bytes;
    heap->live++;
    return memory;
}

static void give_back(void *user, int device, void *memory, size_t bytes)
{
    struct heap *heap = user;
    int i = 0;
    while (i < heap->requests && heap->blocks[i].memory != memory)
        i++;
    ck_assert_msg(memory && i < heap->requests, "this block is not the allocator's");
    ck_assert_int_eq(device, platform_device());
    ck_assert_uint_eq(bytes, heap->blocks[i].bytes);
    heap->blocks[i].memory = NULL;
    heap->live--;
}

static gkrt_options options_with(struct heap *heap)
{
    gkrt_options options = platform_options();
    heap->start = new_buffer(HEAP_BYTES);
    options.allocate = take;
    options.release = give_back;
    options.user = heap;
    return options;
}

START_TEST(the_callers_allocator_provides_tensors_and_arena)
{
    static const char *const names[] = {"x", "y", "s"};
    static const char zeros[BYTES];
    struct heap heap = {0};
    gkrt_options options = options_with(&heap);
    gkrt_instance *instance;
    ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
    int requests = heap.requests;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ck_assert_uint_lt((uintptr_t)address_of(instance, names[i]) - (uintptr_t)heap.start,
                          heap.used);
        ASSERT_TENSOR(instance, names[i], zeros);
    }
    assert_first_run(instance);
    ck_assert_uint_lt(located(instance, "temporary") - (uintptr_t)heap.start, heap.used);
    /* Constants outlive any one instance. */
    ck_assert_uint_ge(located(instance, "constant") - (uintptr_t)heap.start, HEAP_BYTES);
    gkrt_instance_destroy(instance);
    ck_assert_int_eq(heap.requests, requests);
    ck_assert_int_eq(heap.live, 0);
}
END_TEST

START_TEST(an_instance_allocates_the_bytes_that_its_plan_describes)
{
    gkrt_plan *odd =
        COMPILE("input u8 a[3]; state u8 b[1]; output u8 c[3]; state u32 d[70]; input u8 none[0];"
                "inout u8 e[257]; t = a; b = t[:1]; c = t; d[:] = 1; e[:3] = t;",
                _i ? "--align=8" : "--align=256");
    gkrt_plan_info info = {.size = sizeof info};
    gkrt_place_info place = {.size = sizeof place};
    ASSERT_OK(gkrt_plan_describe(odd, GKRT_BACKEND_AUTO, &info));
    ASSERT_OK(gkrt_plan_place(odd, GKRT_BACKEND_AUTO, 0, &place));
    ck_assert_uint_eq(place.tensor_bytes, info.io_bytes + info.state_bytes);
    for (int binds = 0; binds < 2; binds++) {
        struct heap heap = {.start = new_buffer(HEAP_BYTES)};
        gkrt_options options = platform_options();
        gkrt_instance *instance;
        options.allocate = take;
        options.release = give_back;
        options.user = &heap;
        options.flags = binds ? GKRT_INSTANCE_CALLER_BINDS : 0;
        ASSERT_OK(gkrt_instance_create(odd, &options, &instance));
        ck_assert_uint_eq(heap.requested,
                          info.arena_bytes + info.state_bytes + (binds ? 0 : info.io_bytes));
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(odd);
}
END_TEST

START_TEST(the_callers_allocator_may_fail)
{
    int nth = 1;
    for (bool tripped = true; tripped; nth++) {
        struct heap heap = {.failing_request = nth};
        gkrt_options options = options_with(&heap);
        gkrt_instance *instance;
        gkrt_status status = gkrt_instance_create(plan, &options, &instance);
        tripped = heap.requests >= nth;
        ck_assert_int_eq(status, tripped ? GKRT_NO_MEMORY : GKRT_OK);
        gkrt_instance_destroy(instance);
        ck_assert_int_eq(heap.live, 0);
    }
    ck_assert_int_gt(nth, 2);
}
END_TEST

/* As a cache would, or a garbage collector. */
static void *evict_and_allocate(void *idle, int device, size_t bytes, size_t alignment)
{
    void *memory;
    ck_assert_uint_le(alignment, 256);
    gkrt_instance_destroy(*(gkrt_instance **)idle);
    *(gkrt_instance **)idle = NULL;
    ASSERT_OK(gkrt_memory_allocate(device, bytes, &memory));
    return memory;
}

static void consult_and_free(void *idle, int device, void *memory, size_t bytes)
{
    gkrt_schedule_info schedule = {.size = sizeof schedule};
    ck_assert(!*(gkrt_instance **)idle && device == platform_device() && bytes > 0);
    ASSERT_OK(gkrt_plan_schedule(plan, GKRT_BACKEND_AUTO, NULL, &schedule));
    ASSERT_OK(gkrt_memory_free(memory));
}

START_TEST(the_callers_allocator_may_use_the_plan_and_its_other_instances)
{
    gkrt_instance *idle = instantiate(plan, GKRT_REPLAY_AUTO), *instance;
    gkrt_options options = platform_options();
    options.allocate = evict_and_allocate;
    options.release = consult_and_free;
    options.user = &idle;
    ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
    assert_first_run(instance);
    gkrt_instance_destroy(instance);
}
END_TEST

START_TEST(half_an_allocator_is_refused)
{
    struct heap heap = {0};
    gkrt_options no_release = options_with(&heap), no_allocate = no_release;
    no_release.release = NULL;
    no_allocate.allocate = NULL;
    gkrt_instance *instance;
    ASSERT_STATUS(gkrt_instance_create(plan, &no_release, &instance), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_instance_create(plan, &no_allocate, &instance), GKRT_BAD_ARGUMENT);
    ck_assert_int_eq(heap.requests, 0);
}
END_TEST

START_TEST(a_caller_who_binds_must_bind_everything)
{
    static const char *const names[] = {"x", "y", "temporary", "constant"};
    char data[BYTES] = {0};
    EACH_REPLAY(replay) {
        struct heap heap = {0};
        gkrt_options options = options_with(&heap);
        options.flags = GKRT_INSTANCE_CALLER_BINDS;
        options.replay = replay;
        gkrt_instance *instance;
        ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
        ck_assert_uint_lt(heap.requested, needs.arena_bytes + needs.state_bytes + BYTES);
        ASSERT_FAILS(gkrt_write(instance, "x", data, BYTES), GKRT_BAD_ARGUMENT, "'x'");
        ASSERT_FAILS(gkrt_read(instance, "y", data, BYTES), GKRT_BAD_ARGUMENT, "'y'");
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            ASSERT_STATUS(gkrt_run(instance, NULL), GKRT_BAD_ARGUMENT);
            ASSERT_STATUS(gkrt_enqueue(instance, NULL, NULL, NULL), GKRT_BAD_ARGUMENT);
            ASSERT_OK(gkrt_bind(instance, names[i], new_buffer(BYTES), BYTES));
        }
        assert_first_run(instance);
        ASSERT_OK(gkrt_bind(instance, "y", NULL, 0));
        ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_BAD_ARGUMENT, "'y'");
        ASSERT_TENSOR(instance, "runs", (uint32_t){1});
        gkrt_instance_destroy(instance);
    }
}
END_TEST

START_TEST(instances_share_constants_and_nothing_that_they_write)
{
    gkrt_instance *first = instantiate(plan, GKRT_REPLAY_GRAPH),
                  *second = instantiate(plan, GKRT_REPLAY_STAGES);
    assert_first_run(first);
    assert_first_run(second);
    ck_assert_uint_eq(located(first, "constant"), located(second, "constant"));
    ck_assert_uint_eq(located(first, "constant"), (uintptr_t)address_of(second, "c"));
    ck_assert_uint_ne(located(first, "temporary"), located(second, "temporary"));
    gkrt_instance_destroy(first);
    run(second, NULL);
    ASSERT_TENSOR(second, "runs", (uint32_t){8});
    gkrt_instance_destroy(second);
}
END_TEST

/* The counter behind `ticket` is a variable of the kernels' library. gkc finds it in the PTX, but
 * does not see it in host code. */
START_TEST(instances_share_code_unless_it_has_variables)
{
    gkrt_plan *counter = compile("output u32 number[]; number = ticket(1);");
    gkrt_instance *instances[] = {instantiate(counter, GKRT_REPLAY_AUTO),
                                  instantiate(counter, GKRT_REPLAY_AUTO)};
    for (uint32_t turn = 0; turn < 4; turn++) {
        run(instances[turn % 2], NULL);
        uint32_t expected = platform == HOST ? turn : turn / 2;
        ASSERT_TENSOR(instances[turn % 2], "number", expected);
    }
    gkrt_instance_destroy(instances[0]);
    gkrt_instance_destroy(instances[1]);
    gkrt_plan_close(counter);
}
END_TEST

START_TEST(state_is_read_written_and_reset)
{
    static const char zeros[BYTES];
    char s[BYTES], y[BYTES];
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    WRITE(instance, "runs", (uint32_t){10});
    run(instance, NULL);
    ASSERT_TENSOR(instance, "runs", (uint32_t){71});
    READ(instance, "s", s);
    READ(instance, "y", y);
    ck_assert_mem_ne(s, zeros, BYTES);

    ASSERT_STATUS(gkrt_reset(instance, "y"), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_reset(instance, "c"), GKRT_BAD_ARGUMENT);
    ASSERT_FAILS(gkrt_reset(instance, "w"), GKRT_NOT_FOUND, "'w'");
    ASSERT_OK(gkrt_reset(instance, "runs"));
    ASSERT_TENSOR(instance, "runs", (uint32_t){0});
    ASSERT_TENSOR(instance, "s", s);

    for (int i = 0; i < 20; i++)
        ASSERT_OK(gkrt_enqueue(instance, NULL, NULL, NULL));
    ASSERT_OK(gkrt_reset(instance, NULL));
    ASSERT_TENSOR(instance, "s", zeros);
    ASSERT_TENSOR(instance, "y", y);
    assert_first_run(instance);
    gkrt_instance_destroy(instance);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("instance memory");
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "instance memory"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_checked_fixture(tests, set_up, tear_down);
        tcase_add_test(tests, temporaries_live_in_the_callers_arena);
        tcase_add_test(tests, unsuitable_arenas_are_refused);
        tcase_add_test(tests, the_callers_allocator_provides_tensors_and_arena);
        tcase_add_loop_test(tests, an_instance_allocates_the_bytes_that_its_plan_describes, 0, 2);
        tcase_add_test(tests, the_callers_allocator_may_fail);
        tcase_add_test(tests, the_callers_allocator_may_use_the_plan_and_its_other_instances);
        tcase_add_test(tests, half_an_allocator_is_refused);
        tcase_add_test(tests, a_caller_who_binds_must_bind_everything);
        tcase_add_test(tests, instances_share_constants_and_nothing_that_they_write);
        tcase_add_test(tests, instances_share_code_unless_it_has_variables);
        tcase_add_test(tests, state_is_read_written_and_reset);
    }
    return suite;
}
