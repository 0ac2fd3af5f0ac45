/* Tables of pointers, textures and tensor maps, wherever plans run. */
#include "tests/runtime/support/buffers.h"
#include "tests/runtime/support/guest.h"
#include "tests/runtime/support/mutant.h"

/* Without host code, a view is passed where it lies, whatever its strides. */
static const char *with_kernels(const char *graph)
{
    const char *built = build_path("tests/runtime/kernels/passed");
    return format(
        "library p { %s \"%s.%s\"; }"
        "kernel p.gather(out u32 y[n], in u32 rows[count, n], i32 count, i32 n)"
        "    { threads n; pass pointers(rows); }"
        "kernel p.spread(inout u32 rows[count, n], i32 count, i32 n, u32 factor)"
        "    { threads count * n; pass pointers(rows); }"
        "kernel p.line(out u32 y[w], in u32 x[w], i32 axes = 1, i32 n = w, i32 h = 1, i32 w)"
        "    { threads n; pass texture(x); repack; symbol \"sample\"; }"
        "kernel p.plane(out u32 y[h, w], in u32 x[h, w], i32 axes = 2, i32 n = h * w, i32 h, i32 w)"
        "    { threads n; pass texture(x); repack; symbol \"sample\"; }"
        "kernel p.cube(out u32 y[d, h, w], in u32 x[d, h, w], i32 axes = 3, i32 n = size(y), i32 "
        "h, i32 w)"
        "    { threads n; pass texture(x); repack; symbol \"sample\"; }"
        "kernel p.unpack(out u32 y[h, w], in u32 x[h, w], i32 h, i32 w)"
        "    { grid 1; block 1024; pass tensor_map(x, box=[h, w]); repack; }"
        "kernel p.unpack_at(out u32 y[h, w], in u32 x[h, w], i32 h, i32 w)"
        "    { grid 1; block 1024; pass tensor_map(x, box=[h, w]); repack; } %s",
        platform == HOST ? "host" : "cuda", built, platform == HOST ? "so" : "ptx", graph);
}

#define COMPILE_PASSED(graph, ...) COMPILE(with_kernels(graph), "--arch=compute_90", __VA_ARGS__)

enum { H = 8, W = 32, WORDS = H * W };
typedef uint32_t image[H][W];

/* Each makes `y` from `x` as a 32 x 8 image, in another way. */
static const char *const images[] = {
    "y = plane(x);",
    "y[:, :13] = plane(x[:, :13]); y[:, 13:] = plane(x[:, 13:]);",
    "repeat i in 0..passes { y[i] = line(x[i]); }",
    "temp u32 t[2, 4, 32]; t[0] = x[:4]; t[1] = x[4:]; u = cube(t); y[:4] = u[0]; y[4:] = u[1];",
    "for i in 0..8 { y[i, :5] = line(x[i, :5]); y[i, 5:] = line(x[i, 5:]); }",
    "y = unpack(x);",
    "for i in 0..4 { y[2 * i : 2 * i + 2] = unpack_at(x[2 * i : 2 * i + 2]); }",
    "y[:, :] = 0; repeat i in 0..passes / 4 { y[4 * i : 4 * i + 4] = unpack_at(x[4 * i : 4 * i + "
    "4]); }",
    "y[:, :4] = unpack(x[:, :4]); y[:, 4:] = unpack(x[:, 4:]); y[:, 1:9] = unpack(x[:, 1:9]);"};

static const char *image_graph(int number)
{
    return format("input u32 x[8, 32]; inout u32 y[8, 32]; scalar i32 passes in 8..9 = 8; %s",
                  images[number]);
}

static void draw_image(uint64_t seed, image x, image y)
{
    fill_randomly(x, sizeof(image), seed);
    for (int i = 0; i < WORDS; i++)
        y[i / W][i % W] = 2 * x[i / W][i % W] + 1;
}

/* Bindings move by 256 bytes, so that a texture can read only every other one where it lies. The
 * stand-in starts none of the runs until all are queued. */
START_TEST(queued_runs_keep_their_bindings)
{
    enum { RUNS = 6, STEP = sizeof(image) + 256 };
    gkrt_plan *plan = COMPILE_PASSED(image_graph(_i), "--streams=4");
    image x[RUNS], y[RUNS];
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate_with(plan, replay, 0);
        char *inputs = new_buffer((size_t)RUNS * STEP), *outputs = new_buffer((size_t)RUNS * STEP);
        for (size_t r = 0; r < RUNS; r++) {
            draw_image(r + replay, x[r], y[r]);
            ASSERT_OK(gkrt_memory_copy(platform_device(), inputs + r * STEP, x[r], sizeof(image)));
        }
        for (size_t r = 0; r < RUNS; r++) {
            ASSERT_OK(gkrt_bind(instance, "x", inputs + r * STEP, sizeof(image)));
            ASSERT_OK(gkrt_bind(instance, "y", outputs + r * STEP, sizeof(image)));
            ASSERT_OK(gkrt_enqueue(instance, NULL, NULL, NULL));
        }
        ASSERT_OK(gkrt_instance_synchronize(instance));
        for (size_t r = 0; r < RUNS; r++)
            ASSERT_BUFFER(outputs + r * STEP, y[r]);
        gkrt_instance_destroy(instance);
    }
    free_buffers();
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_callers_graph_outlasts_rebinding)
{
    struct guest g = arrive();
    gkrt_plan *plan = COMPILE_PASSED(image_graph(_i), "--streams=4");
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    image x, y, other_x, other_y;
    draw_image(1, x, y);
    draw_image(2, other_x, other_y);
    WRITE(instance, "x", x);
    void *graph = capture_entry(g, instance, NULL);
    ASSERT_OK(gkrt_bind(instance, "x", BUFFER_OF(other_x), sizeof x));
    ASSERT_OK(gkrt_run(instance, NULL));
    ASSERT_TENSOR(instance, "y", other_y);
    launch_and_wait(g, graph);
    ASSERT_TENSOR(instance, "y", y);
    app_destroy_graph(graph);
    gkrt_instance_destroy(instance);
    free_buffers();
    gkrt_plan_close(plan);
    depart(g);
}
END_TEST

START_TEST(each_lane_has_its_own)
{
    enum { FRAMES = 12 };
    static image x[FRAMES], y[FRAMES], z[FRAMES];
    gkrt_plan *plan =
        COMPILE_PASSED("input u32 x[8, 32]; output u32 y[8, 32]; t = plane(unpack_at(x));"
                       "y[:, :13] = plane(t[:, :13]); y[:, 13:] = plane(t[:, 13:]);",
                       "--objective=throughput", "--in-flight=3");
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_AUTO, 0);
    for (int f = 0; f < FRAMES; f++)
        draw_image((uint64_t)f, x[f], z[f]);
    ASSERT_OK(gkrt_run_frames(instance, NULL, FRAMES, 2, (const char *[]){"x", "y"},
                              (void *[]){x, y}, (size_t[]){sizeof x, sizeof y}));
    for (int f = 0; f < FRAMES; f++)
        for (int i = 0; i < WORDS; i++)
            ck_assert_uint_eq(y[f][i / W][i % W], 4 * z[f][i / W][i % W] + 3);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static uint64_t extra_bytes(const gkrt_instance *instance)
{
    gkrt_instance_info info = {.size = sizeof info};
    ASSERT_OK(gkrt_instance_describe(instance, &info));
    return info.extra_bytes;
}

START_TEST(a_texture_is_copied_only_when_it_must_be)
{
    enum { PLACES = 80 };
    gkrt_plan *plan = COMPILE_PASSED(image_graph(0), "--streams=4");
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    char *memory = new_buffer(PLACES * 512 + sizeof(image));
    memory += -(uintptr_t)memory % 512;
    for (size_t i = 0; i < PLACES; i++) {
        image x, y;
        draw_image(i, x, y);
        if (i > 0)
            ASSERT_OK(gkrt_bind(instance, "x", memory + 512 * (i - 1), sizeof x));
        WRITE(instance, "x", x);
        ASSERT_OK(gkrt_run(instance, NULL));
        ASSERT_TENSOR(instance, "y", y);
        ck_assert_uint_eq(extra_bytes(instance), i < 64 ? 0 : sizeof x);
    }
    gkrt_instance_destroy(instance);
    free_buffers();
    gkrt_plan_close(plan);

    plan = COMPILE_PASSED(image_graph(1), "--memory-limit=1200");
    gkrt_options options = platform_options();
    ASSERT_FAILS(gkrt_instance_create(plan, &options, &instance), GKRT_NO_MEMORY,
                 "limit on memory leaves");
    gkrt_plan_close(plan);
}
END_TEST

static const char tables[] =
    "inout u32 a[8, 32]; inout u32 b[20]; output u32 y[20]; output u32 z[20];"
    "scalar i32 row in 1..8 = 1;"
    "spread([b, a[0, 5:25]], 7); y = gather([a[row, :20], b, b, a[0, :20]]);"
    "spread(a[2:5, 10:30], 3); z = gather(a[:, 12:]); b[:] = gather([z, b]);";

static void expect_tables(image a, uint32_t *b, int row, uint32_t *y, uint32_t *z)
{
    for (int i = 0; i < 20; i++) {
        b[i] *= 7;
        a[0][5 + i] = 7 * a[0][5 + i] + 1;
    }
    for (int i = 0; i < 20; i++)
        y[i] = 27 * a[row][i] + 12 * b[i] + a[0][i];
    for (int i = 0; i < 60; i++)
        a[2 + i / 20][10 + i % 20] = 3 * a[2 + i / 20][10 + i % 20] + (uint32_t)i / 20;
    for (int i = 0; i < 20; i++) {
        z[i] = 0;
        for (int k = 0; k < H; k++)
            z[i] = 3 * z[i] + a[k][12 + i];
        b[i] += 3 * z[i];
    }
}

START_TEST(tables_follow_views_and_bindings)
{
    gkrt_plan *plan = COMPILE_PASSED(tables, "--streams=4");
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate_with(plan, replay, 0);
        for (int32_t row = 1; row < 4; row++) {
            uint32_t a[H][W], b[20], y[20], z[20];
            fill_randomly(a, sizeof a, (uint64_t)row);
            fill_randomly(b, sizeof b, (uint64_t)row + 9);
            if (row > 1)
                ASSERT_OK(
                    gkrt_bind(instance, row == 2 ? "a" : "b", new_buffer(sizeof a), sizeof a));
            WRITE(instance, "a", a);
            WRITE(instance, "b", b);
            WRITE(instance, "row", row);
            run(instance, NULL);
            expect_tables(a, b, row, y, z);
            ASSERT_TENSOR(instance, "a", a);
            ASSERT_TENSOR(instance, "b", b);
            ASSERT_TENSOR(instance, "y", y);
            ASSERT_TENSOR(instance, "z", z);
        }
        gkrt_instance_destroy(instance);
    }
    free_buffers();
    gkrt_plan_close(plan);
}
END_TEST

static const char everything[] =
    "const u32 x[1, 4] = [[1, 2, 3, 4]]; output u32 y[4];"
    "t = unpack(unpack_at(plane(x))); y = gather([line(x[0]), gather(t)]);";

START_TEST(check_and_profiles_pass_tensors_too)
{
    gkrt_plan_close(COMPILE_PASSED(everything, "--streams=4"));
    show_platform_to_children();
    struct outcome outcome = GKC("run", "g.gkp", "--check");
    ck_assert_msg(strcmp(outcome.out, "y: u32[4] = 24 38 52 66\n") == 0, "%s", outcome.err);
    ASSERT_CONTAINS(GKC("profile", "g.gkp").out, "unpack_at");
}
END_TEST

START_TEST(damaged_passings_are_refused)
{
    gkrt_plan *plan = COMPILE_PASSED(everything, "--streams=4");
    for (const struct gkp_passing *p = plan->passings.at;
         p < plan->passings.at + plan->passings.count; p++)
        for (int damage = 0; damage < 4; damage++) {
            struct mutant mutant = mutate(plan);
            struct gkp_passing *own = EDIT(mutant, gkp_passing, p);
            own->kind = damage > 0                     ? p->kind
                        : p->kind == GKP_PASS_POINTERS ? GKP_PASS_TEXTURE
                                                       : GKP_PASS_POINTERS;
            own->table = damage == 1 ? 0 : p->table;
            own->further += damage == 2;
            own->parameter += damage == 3;
            ASSERT_STATUS(judge(mutant), GKRT_BAD_PLAN);
        }
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(each_driver_call_may_fail)
{
    gkrt_plan *plan = COMPILE_PASSED(everything, "--streams=4");
    gkrt_options options = platform_options();
    gkrt_instance_destroy(instantiate_with(plan, GKRT_REPLAY_GRAPH, 0));
    for (unsigned nth = 1; standin->fail_countdown == 0; nth++) {
        gkrt_instance *instance;
        standin->fail_countdown = nth;
        if (gkrt_instance_create(plan, &options, &instance) == GKRT_OK &&
            gkrt_run(instance, NULL) == GKRT_OK) {
            unsigned left = atomic_exchange(&standin->fail_countdown, 0);
            ASSERT_TENSOR(instance, "y", ((uint32_t[]){24, 38, 52, 66}));
            standin->fail_countdown = left;
        }
        gkrt_instance_destroy(instance);
        ck_assert_uint_eq(count_live_resources(), 0);
    }
    standin->fail_countdown = 0;
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(the_code_tells_how_a_line_is_read)
{
    gkrt_plan *plan = COMPILE_PASSED(image_graph(2), "--streams=4");
    ck_assert_uint_eq(plan->passings.at->reading, GKP_FETCHED);
    gkrt_plan_close(plan);
    struct outcome outcome = try_compiling(
        "kernel test.f(out u64 y[], in u32 x[4]) { threads 1; pass texture(x); symbol \"locate\"; }"
        "input u32 x[4]; output u64 y[]; y = f(x);",
        (const char *[]){NULL});
    ASSERT_CONTAINS(outcome.err, "give it 'fetch=true'");
}
END_TEST

START_TEST(code_must_take_what_it_is_passed)
{
    static const char *const faults[][2] = {{"kernel test.f(out u32 y[n], in u32 x[n], i32 n) { "
                                             "pass pointers(x); symbol \"reverse\"; }",
                                             "is passed as pointers(x), but in"},
                                            {"kernel p.f(out u32 y[n], in u32 x[n], i32 m = 1, i32 "
                                             "n) { pass texture(x); symbol \"gather\"; }",
                                             "is declared as texture(x), but in"}};
    const char *graph = format("%s input u32 x[4]; output u32 y[4]; y = f(x);", faults[_i][0]);
    ASSERT_CONTAINS(try_compiling(with_kernels(graph), (const char *[]){NULL}).err, faults[_i][1]);
}
END_TEST

/* With no axes, the kernel fetches by index, which a program without gkc does from linear memory.
 */
static const struct sampling {
    const char *type;
    int axes, w, h, d, channels, address;
    bool is_linear, normalized, as_float;
} samplings[] = {{"f32", 0, 1000, 1, 1, 1, 1, 0, 0, 0}, {"u32", 0, 50000, 1, 1, 2, 1, 0, 0, 0},
                 {"f32", 1, 1000, 1, 1, 1, 1, 0, 0, 0}, {"f32", 1, 333, 1, 1, 4, 3, 1, 0, 0},
                 {"f32", 1, 333, 1, 1, 1, 0, 1, 1, 0},  {"f32", 1, 32768, 1, 1, 1, 1, 0, 0, 0},
                 {"f32", 2, 64, 48, 1, 1, 0, 1, 0, 0},  {"f32", 2, 64, 48, 1, 1, 0, 1, 1, 0},
                 {"f32", 2, 64, 48, 1, 2, 2, 1, 1, 0},  {"f32", 2, 64, 48, 1, 4, 3, 1, 0, 0},
                 {"f32", 2, 61, 47, 1, 1, 1, 1, 0, 0},  {"f16", 2, 61, 47, 1, 1, 2, 0, 1, 0},
                 {"u8", 2, 64, 48, 1, 4, 1, 1, 1, 1},   {"u8", 2, 61, 47, 1, 1, 1, 0, 0, 0},
                 {"u16", 2, 64, 48, 1, 2, 3, 0, 0, 0},  {"f32", 2, 64, 1, 1, 1, 3, 1, 0, 0},
                 {"f32", 3, 21, 13, 7, 1, 1, 1, 0, 0},  {"u8", 3, 32, 8, 5, 1, 0, 1, 1, 1},
                 {"f32", 3, 9, 8, 7, 2, 3, 0, 0, 0}};

START_TEST(textures_give_what_a_cuda_array_gives)
{
    static const char *const modes[] = {"wrap", "clamp", "mirror", "border"};
    const char *graph = format(
        "library s { cuda \"%s\"; } output i64 differences[%zu];"
        "function s.by_array<T>(out u32 y[4096], in T x[...], i32 axes, i32 w, i32 h, i32 d, i32 "
        "channels,"
        "    i32 bytes = size(T), bool is_float = T == f32 || T == f16, bool is_linear, i32 "
        "address,"
        "    bool normalized, bool as_float) { uncapturable; align x 512; symbol \"by_array\"; }",
        source_path("tests/runtime/fixtures/sampling.cu"), COUNT_OF(samplings));
    for (size_t i = 0; i < COUNT_OF(samplings); i++) {
        const struct sampling *s = &samplings[i];
        const char *shape = format("%s%s%d%s", s->axes > 2 ? format("%d, ", s->d) : "",
                                   s->axes > 1 ? format("%d, ", s->h) : "", s->w,
                                   s->channels > 1 ? format(", %d", s->channels) : "");
        graph = format(
            "%s kernel s.k%zu(out u32 y[4096], in %s x[...], i32 axes, f32 w, f32 h, f32 d) {"
            "    grid 1; block 1024; align y 16; symbol \"probe\"; pass texture(x, channels=%d,"
            "    address=\"%s\", filter=\"%s\", normalized=%d, as_float=%d, fetch=%d); }"
            "x%zu = %s(reshape(arange(%d) * 7919 %% 251, [%s]));"
            "differences[%zu] = sum(k%zu(x%zu, %d, %d, %d, %d) !="
            "    by_array(x%zu, %d, %d, %d, %d, %d, %d, %d, %d, %d));",
            graph, i, s->type, s->channels, modes[s->address], s->is_linear ? "linear" : "point",
            s->normalized, s->as_float, s->axes == 0, i, s->type, s->w * s->h * s->d * s->channels,
            shape, i, i, i, s->axes, s->normalized ? 1 : s->w, s->normalized ? 1 : s->h,
            s->normalized ? 1 : s->d, i, s->axes, s->w, s->h, s->d, s->channels, s->is_linear,
            s->address, s->normalized, s->as_float);
    }
    gkrt_plan *plan = COMPILE(graph, "--arch=sm_90");
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    int64_t differences[COUNT_OF(samplings)];
    const char *wrong = "";
    run(instance, NULL);
    READ(instance, "differences", differences);
    for (size_t i = 0; i < COUNT_OF(samplings); i++)
        wrong = differences[i] ? format("%s %zu (%d)", wrong, i, (int)differences[i]) : wrong;
    ck_assert_str_eq(wrong, "");
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static void assert_same_and_close(gkrt_plan *plan)
{
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    run(instance, NULL);
    ASSERT_TENSOR(instance, "same", (bool){true});
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}

START_TEST(a_tensor_map_is_what_the_driver_makes)
{
    gkrt_plan *plan = COMPILE(
        format(
            "library s { cuda \"%s\"; } function s.by_driver(out u64 y[16], in f16 x[...]);"
            "kernel s.show(out u64 y[16], in f16 x[d, h, w]) { grid 1; block 16;"
            "    pass tensor_map(x, box=[2, 16, 64], swizzle=128, promotion=256, fill=\"nan\"); }"
            "input f16 x[3, 48, 80]; output bool same[];"
            "same = all(show(x[:, :40, :70]) == by_driver(x));",
            source_path("tests/runtime/fixtures/sampling.cu")),
        "--arch=sm_90");
    assert_same_and_close(plan);
}
END_TEST

START_TEST(a_kernel_stores_through_a_tensor_map)
{
    gkrt_plan *plan =
        COMPILE(format("library s { cuda \"%s\"; } temp f32 t[16, 96]; output bool same[];"
                       "x = reshape(f32(arange(1024)), [16, 64]); t[:, :] = 7;"
                       "s.store_tiles<<<(2, 2), (32, 8)>>>(tensor_map(t[:, 32:], box=[8, 32]), x);"
                       "same = all(t[:, 32:] == -x) && all(t[:, :32] == 7);",
                       source_path("tests/runtime/fixtures/sampling.cu")),
                "--arch=sm_90");
    assert_same_and_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("passing");
    for (enum platform p = HOST; p <= GPU; p++) {
        if (!is_available(p, "passing"))
            continue;
        TCase *tests = add_platform_case(suite, p);
        tcase_add_loop_test(tests, queued_runs_keep_their_bindings, 0, COUNT_OF(images));
        tcase_add_test(tests, each_lane_has_its_own);
        tcase_add_test(tests, tables_follow_views_and_bindings);
        tcase_add_test(tests, check_and_profiles_pass_tensors_too);
        if (p == HOST) {
            tcase_add_loop_test(tests, code_must_take_what_it_is_passed, 0, 2);
            continue;
        }
        tcase_add_loop_test(tests, a_callers_graph_outlasts_rebinding, 0, COUNT_OF(images));
        tcase_add_test(tests, a_texture_is_copied_only_when_it_must_be);
        if (p == GPU) {
            tcase_add_test(tests, a_tensor_map_is_what_the_driver_makes);
            tcase_add_test(tests, a_kernel_stores_through_a_tensor_map);
            tcase_add_test(tests, textures_give_what_a_cuda_array_gives);
            continue;
        }
        tcase_add_test(tests, the_code_tells_how_a_line_is_read);
        tcase_add_test(tests, damaged_passings_are_refused);
        tcase_add_test(tests, each_driver_call_may_fail);
    }
    return suite;
}
