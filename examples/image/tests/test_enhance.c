/* The image example, driven as its users drive it: gkc, then enhance, on files. */
#include <gkrt.h>
#include <glob.h>
#include <stb_image_write.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "examples/image/picture_file.h"
#include "examples/image/tests/reference.h"
#include "tests/support/harness.h"

#define ENHANCE(...) RUN(build_path("examples/image/enhance"), __VA_ARGS__)
#define FILTER(width, height)                                                   \
    source_path("examples/image/filter.gk"), "-D", format("W=%d", width), "-D", \
        format("H=%d", height)

static void compile_for_host(int width, int height)
{
    ASSERT_SUCCEEDS(GKC(FILTER(width, height), "--target", "host", "-o", "filter.gkp"));
}

/* Ramps, hard edges and noise, in a narrow range, with every degree of opacity. */
static struct picture save_scene(const char *path, size_t width, size_t height)
{
    struct picture scene = new_picture(width, height);
    uint64_t seed = 1;
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++) {
            uint8_t *pixel = pixel_at(scene, x, y);
            for (size_t c = 0; c < 3; c++)
                pixel[c] = (uint8_t)(30 + 40 * c * x / width + 70 * ((x / 11 + y / 7) % 2) +
                                     random_below(&seed, 20));
            pixel[3] = (uint8_t)(x + 5 * y);
        }
    ck_assert(write_png(path, scene));
    return scene;
}

static void save_flat(const char *path, size_t width, size_t height, const uint8_t rgba[4])
{
    struct picture flat = new_picture(width, height);
    for (size_t i = 0; i < picture_bytes(flat); i++)
        flat.rgba[i] = rgba[i % 4];
    ck_assert(write_png(path, flat));
    free(flat.rgba);
}

static struct picture load(const char *path)
{
    struct picture picture = {0};
    ck_assert(read_picture(path, &picture));
    return picture;
}

/* Colours may differ by `levels`, and alpha not at all. Releases `expected`. */
static void assert_picture(const char *path, struct picture expected, int levels)
{
    struct picture got = load(path);
    ck_assert_uint_eq(got.width, expected.width);
    ck_assert_uint_eq(got.height, expected.height);
    for (size_t i = 0; i < picture_bytes(got); i++)
        if (abs(got.rgba[i] - expected.rgba[i]) > (i % 4 == 3 ? 0 : levels))
            ck_abort_msg("byte %zu is %d, not %d", i, got.rgba[i], expected.rgba[i]);
    free(got.rgba);
    free(expected.rgba);
}

static void assert_fails(struct outcome outcome, int status, const char *message)
{
    ck_assert_int_eq(outcome.status, status);
    ASSERT_CONTAINS(outcome.err, message);
    glob_t left;
    ck_assert_int_eq(glob("out.png*", 0, NULL, &left), GLOB_NOMATCH);
}

static const int sizes[][2] = {{61, 37}, {1, 1}, {2, 40}};

START_TEST(matches_the_reference)
{
    compile_for_host(sizes[_i][0], sizes[_i][1]);
    struct picture scene = save_scene("in.png", sizes[_i][0], sizes[_i][1]);
    struct outcome outcome = ENHANCE("filter.gkp", "in.png", "out.png");
    ASSERT_SUCCEEDS(outcome);
    ASSERT_CONTAINS(outcome.out, "Back end: host");
    assert_picture("out.png", reference_filter(scene, 4), 1);
    free(scene.rgba);
}
END_TEST

START_TEST(neutral_scalars_change_nothing_even_with_padding)
{
    compile_for_host(64, 48);
    struct picture scene = save_scene("in.png", 50, 30);
    struct outcome outcome = ENHANCE("--set=sharpness=0", "--set=clarity=0", "--set=tone=0",
                                     "--set=saturation=1", "filter.gkp", "in.png", "out.png");
    ASSERT_CONTAINS(outcome.out, "padded");
    assert_picture("out.png", scene, 0);
}
END_TEST

START_TEST(flat_grey_stays_so_when_shrunk_in_proportion)
{
    compile_for_host(20, 20);
    static const uint8_t greys[][4] = {{0, 0, 0, 255}, {90, 90, 90, 128}, {255, 255, 255, 255}};
    for (size_t i = 0; i < COUNT_OF(greys); i++) {
        save_flat("in.png", 70, 35, greys[i]);
        save_flat("expected.png", 20, 10, greys[i]);
        ASSERT_CONTAINS(ENHANCE("filter.gkp", "in.png", "out.png").out, "shrunk to fit");
        assert_picture("out.png", load("expected.png"), 0);
    }
}
END_TEST

START_TEST(kernels_keep_to_their_declarations)
{
    struct picture scene = save_scene("in.png", 33, 21);
    put_bytes("photo.raw", scene.rgba, picture_bytes(scene));
    free(scene.rgba);
    ASSERT_SUCCEEDS(GKC("run", FILTER(33, 21), "--target=host", "--check", "--in=photo=photo.raw"));
}
END_TEST

START_TEST(cuda_agrees_with_the_host)
{
    ASSERT_SUCCEEDS(GKC(FILTER(801, 603), "-o", "filter.gkp"));
    gkrt_plan *plan;
    gkrt_instance *instance = NULL;
    gkrt_options options = {.size = sizeof options, .backend = GKRT_BACKEND_CUDA};
    ck_assert_int_eq(gkrt_plan_open("filter.gkp", &plan), GKRT_OK);
    gkrt_status status = gkrt_instance_create(plan, &options, &instance);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    if (status == GKRT_NO_DEVICE || status == GKRT_UNSUPPORTED) {
        skip_visibly(SKIP_GPU, "the image filter on a GPU", gkrt_last_error());
        return;
    }
    free(save_scene("in.png", 801, 603).rgba);
    ASSERT_SUCCEEDS(ENHANCE("--backend=host", "filter.gkp", "in.png", "host.png"));
    struct outcome outcome = ENHANCE("--backend=cuda", "filter.gkp", "in.png", "cuda.png");
    ASSERT_SUCCEEDS(outcome);
    ASSERT_CONTAINS(outcome.out, "Back end: cuda");
    assert_picture("cuda.png", load("host.png"), 1);
}
END_TEST

/* 32 by 16 pixels, black but for the top left corner. */
static void save_jpeg_with_orientation(const char *path, int orientation)
{
    uint8_t grey[16][32] = {0};
    for (int y = 0; y < 8; y++)
        memset(grey[y], 255, 8);
    ck_assert(stbi_write_jpg(path, 32, 16, 1, grey, 95));
    size_t size;
    const char *plain = get_bytes(path, &size);
    uint8_t head[] = "\xff\xd8\xff\xe1\0\x22"
                     "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?\0\0\0\0\0\0";
    *(uint8_t *)memchr(head, '?', sizeof head) = (uint8_t)orientation;
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    fwrite(head, 1, sizeof head - 1, file);
    fwrite(plain + 2, 1, size - 2, file);
    ck_assert_int_eq(fclose(file), 0);
}

START_TEST(follows_exif_orientation)
{
    /* Where EXIF puts the first pixel, by orientation. 0 and 9 are invalid, and so ignored. */
    static const bool right[] = {0, 0, 1, 1, 0, 0, 1, 1, 0, 0},
                      bottom[] = {0, 0, 0, 1, 1, 0, 0, 1, 1, 0};
    save_jpeg_with_orientation("in.jpg", _i);
    ck_assert_str_eq(ENHANCE("--size", "in.jpg").out, _i >= 5 && _i <= 8 ? "16 32\n" : "32 16\n");
    struct picture got = load("in.jpg");
    ck_assert_int_gt(*pixel_at(got, right[_i] ? got.width - 1 : 0, bottom[_i] ? got.height - 1 : 0),
                     200);
    free(got.rgba);
}
END_TEST

START_TEST(errors_are_explained_and_write_nothing)
{
    compile_for_host(8, 8);
    struct picture scene = save_scene("in.png", 8, 8);
    put_text("text.png", "not a picture");
    put_bytes("cut.png", get_bytes("in.png", NULL), 60);
    ck_assert(symlink("in.png", "link.png") == 0 && mkdir("folder", 0700) == 0);
    assert_fails(ENHANCE("filter.gkp", "absent.png", "out.png"), 1, "cannot read absent.png");
    assert_fails(ENHANCE("filter.gkp", "folder", "out.png"), 1, "cannot read folder");
    assert_fails(ENHANCE("filter.gkp", "text.png", "out.png"), 1, "neither a PNG nor a JPEG");
    assert_fails(ENHANCE("filter.gkp", "cut.png", "out.png"), 1, "damaged");
    assert_fails(ENHANCE("text.png", "in.png", "out.png"), 1, "plan");
    assert_fails(ENHANCE("filter.gkp", "in.png", "absent/out.png"), 1, "cannot write");
    assert_fails(ENHANCE("filter.gkp", "in.png", "folder"), 1, "not a regular file");
    assert_fails(ENHANCE("--backend=cuda", "filter.gkp", "in.png", "out.png"), 1, "enhance: ");
    assert_fails(ENHANCE("--set=glow=1", "filter.gkp", "in.png", "out.png"), 1, "glow");
    assert_fails(ENHANCE("--set=tone=", "filter.gkp", "in.png", "out.png"), 2, "NAME=NUMBER");
    assert_fails(ENHANCE("--backend=tpu", "filter.gkp", "in.png", "out.png"), 2, "host or cuda");
    assert_fails(ENHANCE("filter.gkp", "in.png"), 2, "usage");
    assert_fails(ENHANCE("filter.gkp", "link.png", "./in.png"), 2, "is an input");
    assert_picture("in.png", scene, 0);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("image example");
    TCase *filter = add_case(suite, "filter"), *files = add_case(suite, "files");
    tcase_add_loop_test(filter, matches_the_reference, 0, COUNT_OF(sizes));
    tcase_add_test(filter, neutral_scalars_change_nothing_even_with_padding);
    tcase_add_test(filter, flat_grey_stays_so_when_shrunk_in_proportion);
    tcase_add_test(filter, kernels_keep_to_their_declarations);
    tcase_add_test(add_case(suite, "gpu"), cuda_agrees_with_the_host);
    tcase_add_loop_test(files, follows_exif_orientation, 0, 10);
    tcase_add_test(files, errors_are_explained_and_write_nothing);
    return suite;
}
