/* The two steps that make a graph's code, called as the driver calls them. */
#include "compiler/toolchain/code.h"
#include "tests/compiler/projects.h"

static struct source source = {"g.gk", "g.gk", "library l;", 10};
static struct location location = {&source, 1, 0, .length = 1};
static struct library library = {"l", .location = &location};
static struct kernel_parameter parameter = {"y", &location, GKRT_I32, .mode = MODE_OUT};
static struct kernel kernel = {"f",
                               &location,
                               &library,
                               .runs_as[CUDA_CODE] = true,
                               .parameters = &parameter,
                               .parameter_count = 1};
static struct ir_context context;
static struct code_options options;
static struct diagnostics diagnostics;
static struct code code;

static void add_file(enum code_kind kind, const char *path, const char *text)
{
    put_text(path, text);
    PUSH(library.files[kind], (struct library_file){path, &location});
    options.wanted[kind] = true;
}

static void begin(void)
{
    diagnostics.stream = stderr;
    PUSH(options.architectures, (struct architecture){.number = 90});
    PUSH(context.libraries, &library);
    PUSH(context.used_kernels, &kernel);
}

static bool holds(const struct image *image, const char *text)
{
    return memmem(image->bytes.at, image->bytes.size, text, strlen(text));
}

START_TEST(host_images_are_built_once_and_last)
{
    begin();
    add_file(HOST_CODE, "k.c", "void f(int *y) { *y = 1; }\n");
    ck_assert(read_kernels(&context, &options, &diagnostics, &code));
    ck_assert(code.images.count == 1 && !code.images.items[0].bytes.at);
    /* Nothing is compiled again. */
    ck_assert_int_eq(remove("k.c"), 0);
    ck_assert(build_images(&context, &diagnostics, &code));
    ck_assert(holds(&code.images.items[0], "ELF") && !holds(&code.images.items[0], ".debug_info"));
    const struct binding *binding = code.kernels.items[0].bindings.items;
    ck_assert(holds(&code.images.items[binding->caller_image], binding->caller));
    setenv("CC", "false", 1);
    ck_assert(build_images(&context, &diagnostics, &code));
    ck_assert_uint_eq(code.images.count, 2);
}
END_TEST

START_TEST(a_schedule_needs_no_host_code)
{
    begin();
    add_file(HOST_CODE, "k.c", "#error not for a schedule\n");
    add_file(CUDA_CODE, "k.ptx",
             ".version 7.8\n.target sm_90\n.address_size 64\n"
             ".visible .entry f(.param .u64 y) .maxntid 96 { ret; }\n");
    options.cuda_facts_only = true;
    ck_assert(read_kernels(&context, &options, &diagnostics, &code));
    ck_assert_uint_eq(cuda_code_of(&code, &kernel)->bounds.most_threads, 96);
}
END_TEST

START_TEST(ptx_may_be_rewritten_between_the_steps)
{
    begin();
    add_file(CUDA_CODE, "k.cu", "__global__ void f(int *y) { *y = 1; }\n");
    ck_assert(read_kernels(&context, &options, &diagnostics, &code));
    ck_assert_uint_eq(code.images.count, 2);
    EACH(image, code.images) {
        image->source.ptx = format("%s.visible .entry added_later() { ret; }\n", image->source.ptx);
        image->bytes = (struct bytes){0};
    }
    ck_assert(build_images(&context, &diagnostics, &code));
    ck_assert(holds(&code.images.items[0], ".text.added_later"));
    ck_assert(holds(&code.images.items[1], ".entry added_later"));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("the toolchain");
    TCase *tests = add_case(suite, "the toolchain");
    tcase_add_test(tests, host_images_are_built_once_and_last);
    tcase_add_test(tests, a_schedule_needs_no_host_code);
    if (!*GK_NVCC) {
        skip_visibly(SKIP_TOOLKIT, "building CUDA source", "configure found no nvcc");
        return suite;
    }
    tcase_add_test(tests, ptx_may_be_rewritten_between_the_steps);
    return suite;
}
