/* Pinned memory, and copies between it and tensors. */
#include <sys/mman.h>

#include "tests/runtime/support/buffers.h"
#include "tests/runtime/support/gate.h"

enum { ELEMENTS = 1024, BYTES = 4 * ELEMENTS };

static gkrt_instance *instance;
static uint32_t x[ELEMENTS], y[ELEMENTS];

static void draw_x_and_y(uint64_t seed)
{
    fill_randomly(x, sizeof x, seed);
    for (size_t i = 0; i < ELEMENTS; i++)
        y[i] = 5 * x[i] + 1;
}

static const char graph[] = "input u32 x[32, 32]; output u32 y[32, 32]; const u8 c[1] = 1;"
                            "y = advance(x, 1);";

static void set_up(void)
{
    gkrt_plan *plan = compile(graph);
    instance = instantiate(plan, GKRT_REPLAY_AUTO);
    gkrt_plan_close(plan);
    draw_x_and_y(1);
}

static void tear_down(void)
{
    gkrt_instance_destroy(instance);
}

static gkrt_pinned create(size_t bytes, unsigned flags)
{
    gkrt_pinned pinned;
    ASSERT_OK(gkrt_pinned_create(platform_device(), bytes, flags, &pinned));
    return pinned;
}

static gkrt_pinned_info describe(gkrt_pinned pinned)
{
    gkrt_pinned_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_pinned_describe(pinned, &info));
    return info;
}

static void assert_holds(gkrt_pinned pinned, size_t offset, const void *expected)
{
    char actual[BYTES];
    ASSERT_OK(gkrt_pinned_read(pinned, offset, actual, BYTES));
    ck_assert_mem_eq(actual, expected, BYTES);
}

static void *map_pages(size_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(pages, MAP_FAILED);
    return pages;
}

/* x goes up from the first half, and y comes down into the second. */
static void assert_usable(gkrt_pinned pinned, unsigned flags)
{
    gkrt_pinned_info info = describe(pinned);
    ck_assert_int_eq(info.device, platform_device());
    ck_assert_uint_eq(info.flags, flags);
    ck_assert_uint_eq(info.bytes, 2 * BYTES);
    ck_assert_int_eq(info.mapped != NULL, (flags & GKRT_PINNED_MAPPED) != 0);
    draw_x_and_y(flags);
    ASSERT_OK(gkrt_pinned_write(pinned, 0, x, BYTES));
    ck_assert_mem_eq(info.memory, x, BYTES);
    ASSERT_OK(gkrt_upload(instance, "x", pinned, 0, NULL, NULL));
    ASSERT_OK(gkrt_enqueue(instance, NULL, NULL, NULL));
    ASSERT_OK(gkrt_download(instance, "y", pinned, BYTES, NULL, NULL));
    ASSERT_OK(gkrt_instance_synchronize(instance));
    assert_holds(pinned, BYTES, y);
    if (!info.mapped)
        return;

    draw_x_and_y(~flags);
    ASSERT_OK(gkrt_pinned_write(pinned, 0, x, BYTES));
    ASSERT_OK(gkrt_bind(instance, "x", info.mapped, BYTES));
    ASSERT_OK(gkrt_bind(instance, "y", (char *)info.mapped + BYTES, BYTES));
    run(instance, NULL);
    assert_holds(pinned, BYTES, y);
    ASSERT_OK(gkrt_bind(instance, "x", NULL, 0));
    ASSERT_OK(gkrt_bind(instance, "y", NULL, 0));
}

START_TEST(every_mix_of_flags_starts_as_zeros_and_works)
{
    static const char zeros[BYTES];
    for (unsigned flags = 0; flags < GKRT_PINNED_READ_ONLY; flags++) {
        gkrt_pinned pinned = create(2 * BYTES, flags);
        assert_holds(pinned, 0, zeros);
        assert_holds(pinned, BYTES, zeros);
        assert_usable(pinned, flags);
        ASSERT_OK(gkrt_pinned_destroy(pinned));
    }
}
END_TEST

/* The driver refuses to pin memory twice, so each pass shows that the last one unpinned it. */
START_TEST(the_callers_memory_is_pinned_and_unpinned)
{
    char *pages = map_pages(2 * BYTES);
    for (unsigned flags = 0; flags < GKRT_PINNED_WRITE_COMBINED; flags++) {
        gkrt_pinned pinned;
        ASSERT_OK(gkrt_pinned_wrap(platform_device(), pages, 2 * BYTES, flags, &pinned));
        ck_assert_ptr_eq(describe(pinned).memory, pages);
        if (flags > 0)
            assert_holds(pinned, BYTES, y);
        assert_usable(pinned, flags);
        ASSERT_OK(gkrt_pinned_destroy(pinned));
        ck_assert_mem_eq(pages + BYTES, y, BYTES);
    }
    gkrt_location_info copy = {.size = sizeof copy};
    ASSERT_OK(gkrt_bind(instance, "x", pages, BYTES));
    ASSERT_OK(gkrt_locate(instance, "x", 0, &copy));
    ck_assert_int_eq(copy.memory, GKRT_MEMORY_PAGEABLE);
    munmap(pages, 2 * BYTES);
}
END_TEST

START_TEST(read_only_memory_can_only_be_read)
{
    char *pages = memcpy(map_pages(BYTES), x, BYTES);
    ck_assert_int_eq(mprotect(pages, BYTES, PROT_READ), 0);
    gkrt_pinned pinned;
    gkrt_status status =
        gkrt_pinned_wrap(platform_device(), pages, BYTES, GKRT_PINNED_READ_ONLY, &pinned);
    if (platform == GPU && status == GKRT_UNSUPPORTED) {
        skip_visibly(SKIP_GPU, "read-only pinned memory", gkrt_last_error());
        return;
    }
    ASSERT_OK(status);
    assert_holds(pinned, 0, x);
    ASSERT_STATUS(gkrt_pinned_write(pinned, 0, y, 1), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_download(instance, "y", pinned, 0, NULL, NULL), GKRT_BAD_ARGUMENT);
    ASSERT_OK(gkrt_upload(instance, "x", pinned, 0, NULL, NULL));
    ASSERT_TENSOR(instance, "x", x);
    ASSERT_OK(gkrt_pinned_destroy(pinned));
    munmap(pages, BYTES);
}
END_TEST

START_TEST(bad_flags_and_sizes_are_refused)
{
    int device = platform_device();
    gkrt_pinned pinned;
    ASSERT_STATUS(gkrt_pinned_create(device, 8, GKRT_PINNED_READ_ONLY, &pinned), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_pinned_create(device, 8, 16, &pinned), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_pinned_create(device, 8, 0, NULL), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_pinned_wrap(device, x, BYTES, GKRT_PINNED_WRITE_COMBINED, &pinned),
                  GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_pinned_wrap(device, x, BYTES, 16, &pinned), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_pinned_wrap(device, NULL, BYTES, 0, &pinned), GKRT_BAD_ARGUMENT);
    if (platform == HOST)
        ASSERT_STATUS(gkrt_pinned_create(device, SIZE_MAX, 0, &pinned), GKRT_NO_MEMORY);
}
END_TEST

START_TEST(ranges_are_checked_without_overflow)
{
    static const size_t ranges[][2] = {
        {0, BYTES + 1}, {1, BYTES},    {BYTES, 1},           {BYTES + 1, 0},
        {SIZE_MAX, 2},  {2, SIZE_MAX}, {SIZE_MAX, SIZE_MAX}, {-(size_t)BYTES, BYTES}};
    static const char zeros[BYTES];
    char data[BYTES] = {0};
    gkrt_pinned pinned = create(BYTES, 0);
    ASSERT_OK(gkrt_pinned_write(pinned, 0, x, BYTES));
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        size_t offset = ranges[i][0], bytes = ranges[i][1];
        ASSERT_STATUS(gkrt_pinned_write(pinned, offset, y, bytes), GKRT_BAD_ARGUMENT);
        ASSERT_STATUS(gkrt_pinned_read(pinned, offset, data, bytes), GKRT_BAD_ARGUMENT);
        if (offset == 0)
            continue;
        ASSERT_STATUS(gkrt_upload(instance, "x", pinned, offset, NULL, NULL), GKRT_BAD_ARGUMENT);
        ASSERT_STATUS(gkrt_download(instance, "y", pinned, offset, NULL, NULL), GKRT_BAD_ARGUMENT);
    }
    ASSERT_STATUS(gkrt_pinned_write(pinned, 0, NULL, 1), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_pinned_read(pinned, 0, NULL, 1), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_upload(instance, "c", pinned, 0, NULL, NULL), GKRT_BAD_ARGUMENT);
    ASSERT_FAILS(gkrt_download(instance, "w", pinned, 0, NULL, NULL), GKRT_NOT_FOUND, "'w'");
    ck_assert_mem_eq(data, zeros, BYTES);
    ASSERT_TENSOR(instance, "x", zeros);
    assert_holds(pinned, 0, x);

    ASSERT_OK(gkrt_pinned_write(pinned, BYTES, y, 0));
    ASSERT_OK(gkrt_pinned_write(pinned, BYTES - 3, "abc", 3));
    ASSERT_OK(gkrt_pinned_read(pinned, BYTES - 2, data, 2));
    ck_assert_str_eq(data, "bc");
    ASSERT_OK(gkrt_pinned_destroy(pinned));
}
END_TEST

/* Each kind of job has a stream of its own, and nothing but the instance orders them. */
START_TEST(copies_keep_their_order_among_runs)
{
    enum { FRAMES = 40, STEP = BYTES + 1 };
    gkrt_pinned in = create(FRAMES * STEP, 0), out = create(FRAMES * STEP, 0);
    gkrt_job_options submits[3];
    for (size_t i = 0; i < COUNT_OF(submits); i++) {
        submits[i] = (gkrt_job_options){.size = sizeof *submits};
        if (_i)
            ASSERT_OK(gkrt_stream_create(platform_device(), 0, &submits[i].stream));
    }
    gkrt_job last = 0;
    for (size_t frame = 0; frame < FRAMES; frame++) {
        draw_x_and_y(frame);
        ASSERT_OK(gkrt_pinned_write(in, frame * STEP, x, BYTES));
        ASSERT_OK(gkrt_upload(instance, "x", in, frame * STEP, &submits[0], NULL));
        ASSERT_OK(gkrt_enqueue(instance, NULL, &submits[1], NULL));
        ASSERT_OK(gkrt_download(instance, "y", out, frame * STEP, &submits[2],
                                frame == FRAMES - 1 ? &last : NULL));
    }
    ASSERT_OK(gkrt_job_wait(last, GKRT_FOREVER));
    for (size_t frame = 0; frame < FRAMES; frame++) {
        draw_x_and_y(frame);
        assert_holds(out, frame * STEP, y);
    }
    ASSERT_OK(gkrt_job_release(last));
    ASSERT_OK(gkrt_instance_synchronize(instance));
    for (size_t i = 0; i < COUNT_OF(submits); i++)
        ASSERT_OK(gkrt_stream_destroy(submits[i].stream));
    ASSERT_OK(gkrt_pinned_destroy(in));
    ASSERT_OK(gkrt_pinned_destroy(out));
}
END_TEST

START_TEST(memory_is_busy_until_its_copies_are_over)
{
    gkrt_pinned in = create(BYTES, 0), out = create(BYTES, 0);
    gkrt_job_options submit = {.size = sizeof submit};
    gkrt_job up, down;
    struct gate gate = create_gate();
    ASSERT_OK(gkrt_stream_create(platform_device(), 0, &submit.stream));
    block_stream(gate, submit.stream);
    ASSERT_OK(gkrt_upload(instance, "x", in, 0, &submit, &up));
    ASSERT_OK(gkrt_download(instance, "x", out, 0, &submit, &down));
    ASSERT_STATUS(gkrt_job_query(up), GKRT_NOT_READY);
    ASSERT_STATUS(gkrt_pinned_destroy(in), GKRT_BUSY);
    ASSERT_STATUS(gkrt_pinned_destroy(out), GKRT_BUSY);
    /* The upload has taken no copy of its own, so it sees this. */
    memcpy(describe(in).memory, x, BYTES);
    open_gate(gate);
    ASSERT_OK(gkrt_job_wait(down, GKRT_FOREVER));
    assert_holds(out, 0, x);
    ASSERT_OK(gkrt_pinned_destroy(in));
    ASSERT_OK(gkrt_pinned_destroy(out));
    ASSERT_OK(gkrt_job_release(up));
    ASSERT_OK(gkrt_job_release(down));
    ASSERT_OK(gkrt_stream_destroy(submit.stream));
    destroy_gate(gate);
}
END_TEST

START_TEST(stale_and_made_up_handles_are_errors)
{
    gkrt_pinned stale = create(BYTES, 0);
    ASSERT_OK(gkrt_pinned_destroy(stale));
    gkrt_pinned fresh = create(BYTES, 0);
    gkrt_event event;
    ASSERT_OK(gkrt_event_create(platform_device(), 0, &event));
    const gkrt_pinned wrong[] = {stale, event, fresh ^ UINT64_C(1) << 62, UINT64_MAX};
    gkrt_pinned_info info = {.size = sizeof info};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        ASSERT_STATUS(gkrt_pinned_describe(wrong[i], &info), GKRT_BAD_HANDLE);
        ASSERT_STATUS(gkrt_pinned_write(wrong[i], 0, x, 1), GKRT_BAD_HANDLE);
        ASSERT_STATUS(gkrt_pinned_read(wrong[i], 0, x, 1), GKRT_BAD_HANDLE);
        ASSERT_STATUS(gkrt_upload(instance, "x", wrong[i], 0, NULL, NULL), GKRT_BAD_HANDLE);
        ASSERT_STATUS(gkrt_download(instance, "y", wrong[i], 0, NULL, NULL), GKRT_BAD_HANDLE);
        ASSERT_STATUS(gkrt_pinned_destroy(wrong[i]), GKRT_BAD_HANDLE);
    }
    ASSERT_STATUS(gkrt_pinned_describe(0, &info), GKRT_BAD_HANDLE);
    ASSERT_OK(gkrt_pinned_destroy(0));
    ASSERT_OK(gkrt_pinned_destroy(fresh));
    ASSERT_OK(gkrt_event_destroy(event));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("pinned");
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "pinned"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_checked_fixture(tests, set_up, tear_down);
        tcase_add_test(tests, every_mix_of_flags_starts_as_zeros_and_works);
        tcase_add_test(tests, the_callers_memory_is_pinned_and_unpinned);
        tcase_add_test(tests, read_only_memory_can_only_be_read);
        tcase_add_test(tests, bad_flags_and_sizes_are_refused);
        tcase_add_test(tests, ranges_are_checked_without_overflow);
        tcase_add_loop_test(tests, copies_keep_their_order_among_runs, 0, 2);
        tcase_add_test(tests, memory_is_busy_until_its_copies_are_over);
        tcase_add_test(tests, stale_and_made_up_handles_are_errors);
    }
    return suite;
}
