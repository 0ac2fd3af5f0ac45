/* The caller's memory as tensors. A plain model says what every piece of memory must hold. */
#include <sys/mman.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "tests/runtime/support/application.h"
#include "tests/runtime/support/buffers.h"

/* Kernels, copies and fills, on whole tensors and on dense and strided views. */
static const char graph[] =
    "input u32 x[8, 8]; input u32 z[8, 8]; output u32 y[8, 8]; inout u32 v[8, 8];"
    "state u32 s[8, 8]; const u32 c[8, 8] = 3; scalar u32 k = 1;"
    "entry step {"
    "    y = mix(advance(x, k), c, 2);"
    "    y[:, 0] = k; y[1] = z[2]; y[2:4, 2:6] = z[4:6, 1:5]; y[7] = 0;"
    "    accumulate(v[2:6, 1:7], x[0:4, 2:8]); accumulate(s, y);"
    "}"
    "entry stir { v[0] = s[7]; s[:, 3] = z[:, 5]; s[0] = 9; }";

enum { X, Z, Y, V, S, TENSORS };
static const char *const names[] = {"x", "z", "y", "v", "s"};
static const char *const entries[] = {"step", "stir"};

typedef uint32_t matrix[8][8];
enum { BYTES = sizeof(matrix) };

/* The first places are the instance's own. The caller's touch each other. */
enum { CALLERS = TENSORS, PINNED = CALLERS + 6, PLACES = PINNED + 3 };
static struct {
    char *memory;
    matrix expected;
} places[PLACES];
static int place_of[TENSORS];
static uint32_t k;

static gkrt_instance *instance;
static gkrt_pinned pinned;
static char *arena;

static void create_instance(gkrt_replay replay)
{
    gkrt_plan *plan = compile(graph);
    gkrt_options options = platform_options();
    options.replay = replay;
    options.arena_bytes = 4096;
    options.arena = arena = new_buffer(options.arena_bytes);
    ASSERT_OK(gkrt_instance_create(plan, &options, &instance));
    gkrt_plan_close(plan);
}

static void set_up(gkrt_replay replay)
{
    create_instance(replay);
    gkrt_pinned_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_pinned_create(platform_device(), 3 * BYTES, GKRT_PINNED_MAPPED, &pinned));
    ASSERT_OK(gkrt_pinned_describe(pinned, &info));
    char *callers = new_buffer((PINNED - CALLERS) * BYTES);
    for (int p = 0; p < PLACES; p++) {
        places[p].memory = p < CALLERS  ? address_of(instance, names[p])
                           : p < PINNED ? callers + (p - CALLERS) * BYTES
                                        : (char *)info.mapped + (p - PINNED) * BYTES;
        fill_randomly(places[p].expected, BYTES, p);
        ASSERT_OK(gkrt_memory_copy(platform_device(), places[p].memory, places[p].expected, BYTES));
    }
    for (int t = 0; t < TENSORS; t++)
        place_of[t] = t;
    k = 1;
}

static void assert_as_modelled(void)
{
    ASSERT_OK(gkrt_instance_synchronize(instance));
    for (int p = 0; p < PLACES; p++)
        assert_buffer(places[p].memory, places[p].expected, BYTES);
    for (int t = 0; t < TENSORS; t++) {
        ck_assert_ptr_eq(address_of(instance, names[t]), places[place_of[t]].memory);
        assert_tensor(instance, names[t], places[place_of[t]].expected, BYTES);
        uint64_t hash;
        ASSERT_OK(gkrt_hash(instance, names[t], 0, &hash));
        ck_assert_uint_eq(hash, XXH3_64bits(places[place_of[t]].expected, BYTES));
    }
}

/* Bound memory stays the caller's, so freeing it afterwards must succeed. */
static void tear_down(void)
{
    assert_as_modelled();
    gkrt_instance_destroy(instance);
    ASSERT_OK(gkrt_pinned_destroy(pinned));
    free_buffers();
}

#define MODEL(tensor) places[place_of[tensor]].expected

static void model_step(void)
{
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++) {
            bool in_patch = i >= 2 && i < 4 && j >= 2 && j < 6;
            MODEL(Y)
            [i][j] = i == 7     ? 0
                     : in_patch ? MODEL(Z)[i + 2][j - 1]
                     : i == 1   ? MODEL(Z)[2][j]
                     : j == 0   ? k
                                : 3 * (5 * MODEL(X)[i][j] + k) + 3 + 2;
            if (i >= 2 && i < 6 && j >= 1 && j < 7)
                MODEL(V)[i][j] = 7 * MODEL(V)[i][j] + MODEL(X)[i - 2][j + 1];
            MODEL(S)[i][j] = 7 * MODEL(S)[i][j] + MODEL(Y)[i][j];
        }
}

static void model_stir(void)
{
    memcpy(MODEL(V)[0], MODEL(S)[7], sizeof MODEL(V)[0]);
    for (int i = 0; i < 8; i++) {
        MODEL(S)[i][3] = MODEL(Z)[i][5];
        MODEL(S)[0][i] = 9;
    }
}

static void (*const models[])(void) = {model_step, model_stir};

static void run_both_entries(void)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        ASSERT_OK(gkrt_run(instance, entries[i]));
        models[i]();
    }
    assert_as_modelled();
}

static void move_to(int tensor, int place)
{
    ASSERT_OK(gkrt_bind(instance, names[tensor], place < CALLERS ? NULL : places[place].memory,
                        place < CALLERS ? 0 : BYTES));
    place_of[tensor] = place;
}

START_TEST(each_tensor_moves_between_runs_and_its_views_follow)
{
    set_up(_i);
    run_both_entries();
    for (int t = 0; t < TENSORS; t++) {
        const int journey[] = {CALLERS, CALLERS + 1, PINNED, PINNED + 1, CALLERS, t};
        for (size_t i = 0; i < COUNT_OF(journey); i++) {
            move_to(t, journey[i]);
            assert_as_modelled();
            run_both_entries();
        }
    }
    tear_down();
}
END_TEST

START_TEST(reads_writes_and_resets_reach_bound_memory)
{
    set_up(GKRT_REPLAY_AUTO);
    for (int t = 0; t < TENSORS; t++) {
        move_to(t, t == X ? PINNED : CALLERS + t);
        fill_randomly(MODEL(t), BYTES, 100 + t);
        WRITE(instance, names[t], MODEL(t));
    }
    run_both_entries();
    ASSERT_OK(gkrt_reset(instance, "s"));
    memset(MODEL(S), 0, BYTES);
    tear_down();
}
END_TEST

START_TEST(two_tensors_swap_in_one_call)
{
    set_up(_i);
    move_to(X, CALLERS);
    move_to(Y, CALLERS + 1);
    for (int pass = 0; pass < 4; pass++) {
        run_both_entries();
        int was_x = place_of[X], was_y = place_of[Y];
        ASSERT_STATUS(gkrt_bind(instance, "x", places[was_y].memory, BYTES), GKRT_BAD_ARGUMENT);
        ASSERT_OK(gkrt_bind_many(instance, 2, (const char *[]){"x", "y"},
                                 (void *[]){places[was_y].memory, places[was_x].memory},
                                 (size_t[]){BYTES, BYTES}));
        place_of[X] = was_y;
        place_of[Y] = was_x;
    }
    tear_down();
}
END_TEST

START_TEST(what_is_only_read_may_be_shared)
{
    set_up(GKRT_REPLAY_AUTO);
    move_to(X, CALLERS);
    move_to(Z, CALLERS);
    run_both_entries();
    ASSERT_OK(gkrt_bind(instance, "x", address_of(instance, "c"), BYTES));
    ck_assert_ptr_eq(address_of(instance, "x"), address_of(instance, "c"));
    ASSERT_OK(gkrt_bind(instance, "x", places[CALLERS].memory, 2 * BYTES));
    run_both_entries();
    tear_down();
}
END_TEST

#define ASSERT_REFUSED(...) ASSERT_STATUS(gkrt_bind(instance, __VA_ARGS__), GKRT_BAD_ARGUMENT)

START_TEST(refused_bindings_change_nothing)
{
    set_up(GKRT_REPLAY_AUTO);
    move_to(X, CALLERS);
    move_to(Y, CALLERS + 1);
    run_both_entries();
    char *spare = places[CALLERS + 3].memory;
    gkrt_tensor_info info = {.size = sizeof info};
    gkrt_plan *plan;
    ASSERT_OK(gkrt_plan_open("g.gkp", &plan));
    ASSERT_OK(gkrt_plan_find_tensor(plan, "y", &info));
    gkrt_plan_close(plan);

    ASSERT_REFUSED("y", spare + 1, BYTES);
    ASSERT_REFUSED("y", spare + info.alignment / 2, BYTES);
    ASSERT_REFUSED("y", spare, BYTES - 1);
    ASSERT_REFUSED("y", spare, 0);
    ASSERT_REFUSED("y", places[CALLERS].memory, BYTES);
    ASSERT_REFUSED("z", places[CALLERS + 1].memory, BYTES);
    ASSERT_REFUSED("v", places[S].memory, BYTES);
    ASSERT_REFUSED("y", arena, BYTES);
    ASSERT_REFUSED("x", arena, BYTES);
    ASSERT_REFUSED("y", address_of(instance, "c"), BYTES);
    ASSERT_REFUSED("c", spare, BYTES);
    ASSERT_REFUSED("k", spare, BYTES);
    ASSERT_REFUSED(NULL, spare, BYTES);
    ASSERT_STATUS(gkrt_bind(NULL, "y", spare, BYTES), GKRT_BAD_ARGUMENT);
    ASSERT_FAILS(gkrt_bind(instance, "w", spare, BYTES), GKRT_NOT_FOUND, "'w'");
    run_both_entries();
    tear_down();
}
END_TEST

START_TEST(one_refusal_undoes_a_whole_list)
{
    set_up(GKRT_REPLAY_AUTO);
    void *first = places[CALLERS].memory, *second = places[CALLERS + 1].memory;
    const struct {
        const char *name;
        void *memory;
        size_t bytes;
        gkrt_status status;
    } lasts[] = {{"v", second, BYTES - 4, GKRT_BAD_ARGUMENT},
                 {"v", first, BYTES, GKRT_BAD_ARGUMENT},
                 {"w", second, BYTES, GKRT_NOT_FOUND}};
    for (size_t i = 0; i < COUNT_OF(lasts); i++) {
        ASSERT_STATUS(gkrt_bind_many(instance, 2, (const char *[]){"y", lasts[i].name},
                                     (void *[]){first, lasts[i].memory},
                                     (size_t[]){BYTES, lasts[i].bytes}),
                      lasts[i].status);
        run_both_entries();
    }
    tear_down();
}
END_TEST

START_TEST(partial_overlaps_are_refused)
{
    gkrt_plan *plan = compile("input u8 x[513]; output u8 y[513]; y = x;");
    instance = instantiate(plan, GKRT_REPLAY_AUTO);
    char *memory = new_buffer(2560);
    ASSERT_OK(gkrt_bind(instance, "x", memory + 768, 513));
    for (int offset = 0; offset <= 1792; offset += 256)
        ASSERT_STATUS(gkrt_bind(instance, "y", memory + offset, 513),
                      abs(offset - 768) < 513 ? GKRT_BAD_ARGUMENT : GKRT_OK);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    free_buffers();
}
END_TEST

START_TEST(memory_that_kernels_cannot_reach_is_refused)
{
    enum { LARGE = 1 << 20 };
    gkrt_plan *plan = compile("input u8 x[1 << 20]; output u8 y[1]; y = x[-1:];");
    instance = instantiate(plan, GKRT_REPLAY_AUTO);
    void *own = address_of(instance, "x");
    char *pages = mmap(NULL, LARGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(pages, MAP_FAILED);
    ASSERT_REFUSED("x", pages, LARGE);
    ck_assert_int_eq(mprotect(pages, LARGE / 2, PROT_READ | PROT_WRITE), 0);
    ASSERT_REFUSED("x", pages, LARGE);
    ck_assert_int_eq(mprotect(pages, LARGE, PROT_READ | PROT_WRITE), 0);
    if (platform != HOST)
        ASSERT_REFUSED("x", (char *)new_buffer(LARGE) + LARGE / 2, LARGE);
    ck_assert_ptr_eq(address_of(instance, "x"), own);
    pages[LARGE - 1] = 42;
    ASSERT_OK(gkrt_bind(instance, "x", pages, LARGE));
    ASSERT_OK(gkrt_run(instance, NULL));
    ASSERT_TENSOR(instance, "y", (uint8_t){42});
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    munmap(pages, LARGE);
    free_buffers();
}
END_TEST

START_TEST(memory_from_the_driver_itself_is_bound)
{
    set_up(_i);
    app_enter_primary_context();
    void *made[] = {app_allocate(BYTES), app_allocate_managed(BYTES)};
    for (int i = 0; i < 2; i++) {
        places[CALLERS + i].memory = made[i];
        move_to(Y + i, CALLERS + i);
        WRITE(instance, names[Y + i], MODEL(Y + i));
    }
    run_both_entries();
    move_to(V, V);
    /* Each kind takes a turn as a copy's source, and as its target. */
    for (int turn = 0; turn < 2; turn++) {
        move_to(Z, Z);
        move_to(Y, CALLERS + turn);
        move_to(Z, CALLERS + !turn);
        run_both_entries();
    }
    tear_down();
    app_free(made[0]);
    app_free(made[1]);
    app_leave_primary_context();
}
END_TEST

static uint64_t patches_by(const char *entry)
{
    gkrt_instance_info before = {.size = sizeof before}, after = before;
    ASSERT_OK(gkrt_instance_describe(instance, &before));
    run(instance, entry);
    ASSERT_OK(gkrt_instance_describe(instance, &after));
    return after.patched_ops - before.patched_ops;
}

START_TEST(only_the_ops_that_use_a_tensor_are_patched)
{
    set_up(_i);
    /* Users in step and in stir. */
    static const uint64_t users[TENSORS][2] = {
        [X] = {2, 0}, [Z] = {2, 1}, [Y] = {6, 0}, [V] = {1, 1}, [S] = {1, 3}};
    run_both_entries();
    for (int t = 0; t < TENSORS; t++)
        for (int again = 0; again < 2; again++) {
            move_to(t, CALLERS + t);
            for (size_t e = 0; e < COUNT_OF(entries); e++) {
                ck_assert_uint_eq(patches_by(entries[e]), again ? 0 : users[t][e]);
                models[e]();
            }
        }
    k = 77;
    WRITE(instance, "k", k);
    /* In a CUDA graph, one of its two users is fed. */
    ck_assert_uint_eq(patches_by("step"), platform != HOST && _i == GKRT_REPLAY_GRAPH ? 1 : 2);
    model_step();
    tear_down();
}
END_TEST

static bool is_legal(const int *wanted)
{
    for (int t = Y; t < TENSORS; t++)
        for (int other = 0; other < t; other++)
            if (wanted[t] == wanted[other])
                return false;
    return true;
}

static void rebind_randomly(uint64_t *seed)
{
    const char *chosen[TENSORS];
    void *memory[TENSORS];
    size_t bytes[TENSORS], count = 0;
    int wanted[TENSORS];
    memcpy(wanted, place_of, sizeof wanted);
    for (int t = 0; t < TENSORS; t++) {
        if (random_below(seed, 3) > 0)
            continue;
        bool own = random_below(seed, 5) == 0;
        wanted[t] = own ? t : CALLERS + (int)random_below(seed, PLACES - CALLERS);
        chosen[count] = names[t];
        memory[count] = own ? NULL : places[wanted[t]].memory;
        bytes[count++] = own ? 0 : BYTES;
    }
    ASSERT_STATUS(gkrt_bind_many(instance, count, chosen, memory, bytes),
                  is_legal(wanted) ? GKRT_OK : GKRT_BAD_ARGUMENT);
    if (is_legal(wanted))
        memcpy(place_of, wanted, sizeof wanted);
}

/* Enqueued runs pile up, so each must keep the bindings of its own moment. */
START_TEST(random_rebinds_and_runs_follow_the_model)
{
    set_up(_i);
    uint64_t seed = 2024 + _i;
    for (int step = 0; step < 1000; step++) {
        uint32_t action = random_below(&seed, 40), entry = random_below(&seed, 2);
        if (action < 16) {
            rebind_randomly(&seed);
        } else if (action < 20) {
            k = (uint32_t)next_random(&seed);
            WRITE(instance, "k", k);
        } else if (action < 39) {
            ASSERT_OK(action == 20 ? gkrt_run(instance, entries[entry])
                                   : gkrt_enqueue(instance, entries[entry], NULL, NULL));
            models[entry]();
        } else {
            assert_as_modelled();
        }
    }
    tear_down();
}
END_TEST

START_TEST(one_instance_reads_the_output_of_another)
{
    gkrt_plan *plan = compile("input u32 x[1, 2]; output u32 y[1, 2]; y = advance(x, 1);");
    gkrt_instance *first = instantiate(plan, GKRT_REPLAY_AUTO),
                  *second = instantiate(plan, GKRT_REPLAY_AUTO);
    ASSERT_OK(gkrt_bind(second, "x", address_of(first, "y"), 8));
    for (uint32_t x = 0; x < 3; x++) {
        ASSERT_OK(gkrt_write(first, "x", (uint32_t[]){x, 10}, 8));
        run(first, NULL);
        run(second, NULL);
        assert_tensor(second, "y", (uint32_t[]){25 * x + 6, 256}, 8);
    }
    void *address;
    ASSERT_FAILS(gkrt_address(first, "w", &address), GKRT_NOT_FOUND, "'w'");
    gkrt_instance_destroy(second);
    gkrt_instance_destroy(first);
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("bindings");
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "bindings"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        ADD_FOR_EACH_REPLAY(tests, each_tensor_moves_between_runs_and_its_views_follow);
        ADD_FOR_EACH_REPLAY(tests, two_tensors_swap_in_one_call);
        ADD_FOR_EACH_REPLAY(tests, only_the_ops_that_use_a_tensor_are_patched);
        ADD_FOR_EACH_REPLAY(tests, random_rebinds_and_runs_follow_the_model);
        tcase_add_test(tests, reads_writes_and_resets_reach_bound_memory);
        tcase_add_test(tests, what_is_only_read_may_be_shared);
        tcase_add_test(tests, refused_bindings_change_nothing);
        tcase_add_test(tests, one_refusal_undoes_a_whole_list);
        tcase_add_test(tests, partial_overlaps_are_refused);
        tcase_add_test(tests, memory_that_kernels_cannot_reach_is_refused);
        tcase_add_test(tests, one_instance_reads_the_output_of_another);
        if (p != HOST)
            ADD_FOR_EACH_REPLAY(tests, memory_from_the_driver_itself_is_bound);
    }
    return suite;
}
