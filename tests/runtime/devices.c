/* Devices, versions, and the library's plain allocator. */
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "tests/runtime/support/buffers.h"

static int count_gpus(void)
{
    int count = -1;
    gkrt_status status = gkrt_device_count(&count);
    ck_assert_int_eq(status, count > 0 ? GKRT_OK : GKRT_NO_DEVICE);
    ck_assert_int_ge(count, platform != HOST);
    return count;
}

static int current_device(void)
{
    int device;
    ASSERT_OK(gkrt_device_current(&device));
    return device;
}

static gkrt_device_info describe(int device)
{
    gkrt_device_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_device_describe(device, &info));
    return info;
}

static void *select_elsewhere(void *device)
{
    ck_assert_int_eq(current_device(), count_gpus() > 0 ? 0 : GKRT_DEVICE_HOST);
    ASSERT_OK(gkrt_device_select(*(int *)device));
    ck_assert_int_eq(current_device(), *(int *)device);
    return NULL;
}

START_TEST(each_thread_selects_its_own_device)
{
    int last = count_gpus() > 0 ? count_gpus() - 1 : GKRT_DEVICE_HOST;
    pthread_t other;
    ASSERT_OK(gkrt_device_select(GKRT_DEVICE_HOST));
    ck_assert_int_eq(pthread_create(&other, NULL, select_elsewhere, &last), 0);
    pthread_join(other, NULL);
    ck_assert_int_eq(current_device(), GKRT_DEVICE_HOST);
    ck_assert_int_eq(describe(GKRT_DEVICE_CURRENT).backend, GKRT_BACKEND_HOST);
}
END_TEST

START_TEST(an_instance_without_options_follows_the_selection)
{
    gkrt_plan *plan = COMPILE("output u8 y[1]; y[:] = 1;", "--target", "cuda,host");
    for (int device = count_gpus() - 1; device >= GKRT_DEVICE_HOST; device--) {
        gkrt_instance *instance;
        gkrt_instance_info info = {.size = sizeof info};
        ASSERT_OK(gkrt_device_select(device));
        ASSERT_OK(gkrt_instance_create(plan, NULL, &instance));
        ASSERT_OK(gkrt_instance_describe(instance, &info));
        ck_assert_int_eq(info.device, device);
        ck_assert_int_eq(info.backend, describe(device).backend);
        run(instance, NULL);
        ASSERT_TENSOR(instance, "y", (uint8_t){1});
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(devices_that_do_not_exist_are_refused)
{
    const struct {
        int device;
        gkrt_status status;
    } wrong[] = {
        {count_gpus(), GKRT_NO_DEVICE}, {INT32_MAX, GKRT_NO_DEVICE}, {-3, GKRT_BAD_ARGUMENT}};
    gkrt_device_info info = {.size = sizeof info};
    int value, before = current_device();
    void *memory;
    gkrt_pinned pinned;
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        int device = wrong[i].device;
        ASSERT_STATUS(gkrt_device_select(device), wrong[i].status);
        ASSERT_STATUS(gkrt_device_describe(device, &info), wrong[i].status);
        ASSERT_STATUS(gkrt_device_get_attribute(device, 1, &value), wrong[i].status);
        ASSERT_STATUS(gkrt_device_can_access(platform_device(), device, &value), wrong[i].status);
        ASSERT_STATUS(gkrt_device_synchronize(device), wrong[i].status);
        ASSERT_STATUS(gkrt_memory_allocate(device, 1, &memory), wrong[i].status);
        ASSERT_STATUS(gkrt_memory_copy(device, &value, &before, 1), wrong[i].status);
        ASSERT_STATUS(gkrt_pinned_create(device, 1, 0, &pinned), wrong[i].status);
    }
    ck_assert_int_eq(current_device(), before);
    ASSERT_STATUS(gkrt_device_count(NULL), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_device_current(NULL), GKRT_BAD_ARGUMENT);
}
END_TEST

START_TEST(the_host_is_described)
{
    cpu_set_t cores;
    ck_assert_int_eq(sched_getaffinity(0, sizeof cores, &cores), 0);
    gkrt_device_info info = describe(GKRT_DEVICE_HOST);
    ck_assert_str_ne(info.name, "");
    ck_assert_int_eq(info.backend, GKRT_BACKEND_HOST);
    ck_assert_int_eq(info.processors, CPU_COUNT(&cores));
    ck_assert_uint_eq(info.memory_bytes, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    int value;
    ASSERT_STATUS(gkrt_device_get_attribute(GKRT_DEVICE_HOST, 1, &value), GKRT_UNSUPPORTED);
}
END_TEST

/* From CUdevice_attribute. */
enum {
    THREADS_PER_BLOCK = 1,
    CLOCK_KHZ = 13,
    MULTIPROCESSORS = 16,
    L2_BYTES = 38,
    THREADS_PER_MULTIPROCESSOR = 39,
    COPY_ENGINES = 40,
    MAJOR = 75,
    MINOR = 76,
    SHARED_PER_MULTIPROCESSOR = 81,
    MOST_SHARED_PER_BLOCK = 97
};

static int attribute(int number)
{
    int value;
    ASSERT_OK(gkrt_device_get_attribute(0, number, &value));
    return value;
}

START_TEST(a_gpu_is_described_as_its_attributes_say)
{
    gkrt_device_info info = describe(0);
    ck_assert_int_eq(strcmp(info.name, STANDIN_DEVICE_NAME) == 0, platform == STANDIN);
    ck_assert_int_eq(info.backend, GKRT_BACKEND_CUDA);
    ck_assert_int_eq(info.architecture, 10 * attribute(MAJOR) + attribute(MINOR));
    ck_assert_int_eq(info.processors, attribute(MULTIPROCESSORS));
    ck_assert_int_eq(info.threads_per_processor, attribute(THREADS_PER_MULTIPROCESSOR));
    ck_assert_int_eq(info.threads_per_block, 1024);
    ck_assert_int_eq(attribute(THREADS_PER_BLOCK), 1024);
    ck_assert_int_eq(info.copy_engines, attribute(COPY_ENGINES));
    ck_assert_uint_eq(info.cache_bytes, attribute(L2_BYTES));
    ck_assert_uint_eq(info.shared_per_block, attribute(MOST_SHARED_PER_BLOCK));
    ck_assert_uint_eq(info.shared_per_processor, attribute(SHARED_PER_MULTIPROCESSOR));
    ck_assert_double_eq(info.clock_hz, 1e3 * attribute(CLOCK_KHZ));
    /* Wide enough for any GPU, and too narrow for a wrong unit. */
    ck_assert_uint_gt(info.memory_bytes, 1 << 28);
    ck_assert(info.peak_gbps > 50 && info.peak_gbps < 5e4);
    ck_assert(info.peak_gflops > 1e3 && info.peak_gflops < 1e6);
    int value;
    ASSERT_STATUS(gkrt_device_get_attribute(0, 99999, &value), GKRT_BAD_ARGUMENT);
}
END_TEST

START_TEST(peer_access_is_switched_only_where_it_is_possible)
{
    for (int peer = 0; peer < count_gpus(); peer++) {
        int possible = -1;
        ASSERT_OK(gkrt_device_can_access(0, peer, &possible));
        ck_assert(possible == 0 || possible == 1);
        if (!possible) {
            ck_assert_int_ne(gkrt_device_set_access(0, peer, 1), GKRT_OK);
            continue;
        }
        for (int i = 0; i < 4; i++)
            ASSERT_OK(gkrt_device_set_access(0, peer, i < 2));
    }
    ASSERT_STATUS(gkrt_device_set_access(0, count_gpus(), 1), GKRT_NO_DEVICE);
}
END_TEST

/* The stand-in objects to a kernel that is given memory out of its reach. */
START_TEST(a_kernel_reaches_the_memory_of_a_peer)
{
    gkrt_kernel *kernel = open_kernel("demo::triple", (gkrt_type[]){GKRT_POINTER, GKRT_I32}, 2);
    gkrt_launch launch = {.size = sizeof launch, .grid = {1}};
    uint32_t value = 5;
    void *theirs;
    ASSERT_OK(gkrt_memory_allocate(1, sizeof value, &theirs));
    ASSERT_OK(gkrt_memory_copy(1, theirs, &value, sizeof value));
    ASSERT_OK(gkrt_device_set_access(0, 1, true));
    ASSERT_OK(gkrt_kernel_run(kernel, &launch, (void *[]){&theirs, &(int32_t){1}}));
    ASSERT_OK(gkrt_device_set_access(0, 1, false));
    ASSERT_BUFFER(theirs, (uint32_t){15});
    ASSERT_OK(gkrt_memory_free(theirs));
    gkrt_kernel_close(kernel);
}
END_TEST

START_TEST(versions_are_those_of_the_build_and_the_driver)
{
    gkrt_version_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_version_describe(&info));
    ck_assert_str_eq(info.runtime, PACKAGE_VERSION);
    ck_assert_int_ge(info.plan_format, 1);
    if (has_cuda_kernels)
        ck_assert_int_ge(info.toolkit, 12000);
    if (count_gpus() > 0)
        ck_assert_int_ge(info.driver, 12000);
}
END_TEST

/* More runs than go to the driver at once, so that the library still holds some. */
START_TEST(synchronising_waits_for_every_job)
{
    enum { RUNS = 200 };
    gkrt_plan *plan = compile("state u32 s[1, 1]; s = advance(s, 1);");
    gkrt_instance *instances[] = {instantiate(plan, GKRT_REPLAY_GRAPH),
                                  instantiate(plan, GKRT_REPLAY_STAGES)};
    gkrt_job jobs[RUNS];
    uint32_t expected[2] = {0};
    for (size_t i = 0; i < RUNS; i++) {
        ASSERT_OK(gkrt_enqueue(instances[i % 2], NULL, NULL, &jobs[i]));
        expected[i % 2] = 5 * expected[i % 2] + 1;
    }
    ASSERT_OK(gkrt_device_synchronize(platform_device()));
    for (size_t i = RUNS; i-- > 0;) {
        ASSERT_OK(gkrt_job_query(jobs[i]));
        ASSERT_OK(gkrt_job_release(jobs[i]));
    }
    for (size_t i = 0; i < 2; i++) {
        ASSERT_BUFFER(address_of(instances[i], "s"), expected[i]);
        gkrt_instance_destroy(instances[i]);
    }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(memory_is_aligned_and_copied_in_every_direction)
{
    static const size_t sizes[] = {1, 255, 4097, (9 << 20) + 3};
    int device = platform_device();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t bytes = sizes[i];
        char *data = NEW_ARRAY(char, bytes), *back = NEW_ARRAY(char, bytes),
             *again = NEW_ARRAY(char, bytes);
        void *first, *second;
        fill_randomly(data, bytes, i + 1);
        ASSERT_OK(gkrt_memory_allocate(device, bytes, &first));
        ASSERT_OK(gkrt_memory_allocate(device, bytes + 1, &second));
        ck_assert_uint_eq(((uintptr_t)first | (uintptr_t)second) % 256, 0);
        ASSERT_OK(gkrt_memory_copy(device, first, data, bytes));
        ASSERT_OK(gkrt_memory_copy(device, (char *)second + 1, first, bytes));
        ASSERT_OK(gkrt_memory_free(first));
        ASSERT_OK(gkrt_memory_copy(device, back, (char *)second + 1, bytes));
        ASSERT_OK(gkrt_memory_copy(device, again, back, bytes));
        ck_assert_int_eq(memcmp(again, data, bytes), 0);
        ASSERT_OK(gkrt_memory_free(second));
        free(data);
        free(back);
        free(again);
    }
}
END_TEST

START_TEST(misuse_of_memory_is_an_error)
{
    int device = platform_device();
    char *memory = new_buffer(512), byte = 0;
    void *freed;
    ASSERT_OK(gkrt_memory_allocate(device, 1, &freed));
    ASSERT_OK(gkrt_memory_free(freed));
    ASSERT_STATUS(gkrt_memory_free(freed), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_memory_free(memory + 256), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_memory_free(&byte), GKRT_BAD_ARGUMENT);
    ASSERT_OK(gkrt_memory_free(NULL));
    ASSERT_STATUS(gkrt_memory_allocate(device, 1, NULL), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_memory_copy(device, memory, NULL, 1), GKRT_BAD_ARGUMENT);
    ASSERT_STATUS(gkrt_memory_copy(device, NULL, memory, 1), GKRT_BAD_ARGUMENT);
    ASSERT_OK(gkrt_memory_copy(device, memory, &byte, 0));
    ASSERT_BUFFER(memory, (uint8_t){DIRT});
    ASSERT_STATUS(gkrt_memory_allocate(device, (size_t)1 << 55, &freed), GKRT_NO_MEMORY);
    ASSERT_STATUS(gkrt_memory_allocate(device, SIZE_MAX, &freed), GKRT_NO_MEMORY);
    free_buffers();
}
END_TEST

static void add_a_second_gpu(void)
{
    standin->device_count = 2;
}

Suite *make_suite(void)
{
    Suite *suite = suite_create("devices");
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "devices"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_test(tests, each_thread_selects_its_own_device);
        tcase_add_test(tests, devices_that_do_not_exist_are_refused);
        tcase_add_test(tests, versions_are_those_of_the_build_and_the_driver);
        tcase_add_test(tests, synchronising_waits_for_every_job);
        tcase_add_test(tests, memory_is_aligned_and_copied_in_every_direction);
        tcase_add_test(tests, misuse_of_memory_is_an_error);
        if (p == STANDIN) {
            tcase_add_checked_fixture(tests, add_a_second_gpu, NULL);
            tcase_add_test(tests, a_kernel_reaches_the_memory_of_a_peer);
        }
        if (p == HOST) {
            tcase_add_test(tests, the_host_is_described);
            continue;
        }
        tcase_add_test(tests, an_instance_without_options_follows_the_selection);
        tcase_add_test(tests, a_gpu_is_described_as_its_attributes_say);
        tcase_add_test(tests, peer_access_is_switched_only_where_it_is_possible);
    }
    report_single_gpu("peer access between real GPUs");
    return suite;
}
