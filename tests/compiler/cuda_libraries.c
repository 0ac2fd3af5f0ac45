/* CUDA kernel libraries, as far as the plan shows them: nothing here needs a GPU. */
#include "compiler/toolchain/jobs.h"
#include "runtime/plan/plan.h"
#include "tests/compiler/outcomes.h"

#define COMPILE(...) GKC(__VA_ARGS__, "--arch=sm_90")

static const char plain_kernel[] =
    "extern \"C\" __global__ void f(float *y, int n) { y[threadIdx.x] = n; }\n";

static void put_graph(const char *path, const char *settings, const char *body)
{
    put_text(path, format("library l { %s }\nkernel l.f(out f32 y[n], i32 n) { %s }\n"
                          "output f32 y[1000];  y = f();\n",
                          settings, body));
}

static gkrt_plan *open_plan(void)
{
    gkrt_plan *plan;
    ck_assert_msg(gkrt_plan_open("g.gkp", &plan) == GKRT_OK, "%s", gkrt_last_error());
    return plan;
}

/* As in " sm_90 compute_90 ". */
static const char *images_in_plan(void)
{
    gkrt_plan *plan = open_plan();
    const char *list = " ";
    for (const struct gkp_image *i = plan->images.at; i < plan->images.at + plan->images.count; i++)
        if (i->kind == GKP_FATBIN)
            list = format("%sfatbin ", list);
        else if (i->kind != GKP_SHARED_OBJECT)
            list = format("%s%s_%u%s ", list, i->kind == GKP_PTX ? "compute" : "sm",
                          i->architecture, i->flags & GKP_IMAGE_EXACT ? "a" : "");
    gkrt_plan_close(plan);
    return list;
}

/* The symbols that the runtime will ask the driver for, each checked to be in its image. */
static const char *symbols_of(const char *name)
{
    gkrt_plan *plan = open_plan();
    const char *list = "";
    for (const struct gkp_kernel *k = plan->kernels.at; k < plan->kernels.at + plan->kernels.count;
         k++)
        for (uint32_t i = k->bindings.first;
             i < gk_end(k->bindings) && strcmp(gk_string(plan, k->name), name) == 0; i++) {
            const struct gkp_image *image = &plan->images.at[plan->bindings.at[i].image];
            const char *symbol = gk_string(plan, plan->bindings.at[i].symbol);
            ck_assert(image->kind == GKP_FATBIN ||
                      memmem(plan->data.at + image->data, image->size, symbol, strlen(symbol)));
            list = format("%s%s ", list, symbol);
        }
    gkrt_plan_close(plan);
    return list;
}

static void assert_launch(uint64_t grid, uint64_t block)
{
    gkrt_plan *plan = open_plan();
    const uint32_t *fields = plan->launches.at[plan->ops.at[0].launch].fields;
    ck_assert_uint_eq(plan->expressions.at[fields[GKP_GRID]].bits, grid);
    ck_assert_uint_eq(plan->expressions.at[fields[GKP_BLOCK]].bits, block);
    gkrt_plan_close(plan);
}

static void put_ptx(const char *directives)
{
    put_text("k.ptx", format(".version 7.8\n.target sm_90\n.address_size 64\n"
                             "// .entry not_this()\n"
                             ".visible .entry f(.param .u64 y, .param .u32 n)\n%s\n{ ret; }\n",
                             directives));
}

START_TEST(ptx_sets_the_block_that_threads_leaves_open)
{
    put_ptx(".maxntid 32, 2, 1");
    put_graph("g.gk", "cuda \"k.ptx\";", "threads n;");
    ASSERT_SUCCEEDS(COMPILE("g.gk"));
    ASSERT_CONTAINS(images_in_plan(), " compute_90 ");
    assert_launch(16, 64);
    put_ptx(".reqntid 500");
    ASSERT_SUCCEEDS(COMPILE("g.gk"));
    assert_launch(2, 500);
    put_graph("g.gk", "cuda \"k.ptx\";", "grid 4; block 250;");
    ASSERT_FAILS(COMPILE("g.gk"), 1, "requires a block of 500, 1, 1");
}
END_TEST

START_TEST(launch_settings_reach_the_plan)
{
    put_ptx("");
    put_graph("g.gk", "cuda \"k.ptx\";",
              "grid 4, 6; cluster 2, 3; priority n / 100; cooperative; cache equal; carveout 40;");
    ASSERT_SUCCEEDS(COMPILE("g.gk"));
    gkrt_plan *plan = open_plan();
    const struct gkp_launch *launch = plan->launches.at;
    ck_assert_mem_eq(launch->cluster, "\2\3\1", 3);
    ck_assert(launch->priority == 10 && launch->flags == GKP_LAUNCH_COOPERATIVE);
    ck_assert(plan->kernels.at->cache == GKRT_CACHE_EQUAL && plan->kernels.at->carveout == 40);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(a_grid_is_rounded_to_clusters_after_its_block_is_chosen)
{
    put_ptx(".maxntid 100");
    put_graph("g.gk", "cuda \"k.ptx\";", "threads n; cluster 3;");
    ASSERT_SUCCEEDS(COMPILE("g.gk"));
    assert_launch(12, 100);
    put_ptx(".explicitcluster");
    put_graph("g.gk", "cuda \"k.ptx\";", "threads n;");
    ASSERT_FAILS(COMPILE("g.gk"), 1, "runs only in clusters");
}
END_TEST

START_TEST(a_schedule_is_checked_unless_it_is_for_the_host)
{
    static const char too_much[] = "threads n; shared 300000;";
    put_text("g.gk", format("kernel f(i32 n) { %s effect; } f(1);", too_much));
    ASSERT_FAILS(GKC("schedule", "g.gk"), 1, "300000 bytes of shared memory");
    ASSERT_FAILS(GKC("schedule", "g.gk", "--frontier"), 1, "300000 bytes of shared memory");
    put_graph("g.gk", "cuda \"absent.cu\"; host \"absent.c\";", too_much);
    ASSERT_FAILS(GKC("schedule", "g.gk"), 1, "300000 bytes of shared memory");
    ASSERT_SUCCEEDS(GKC("schedule", "g.gk", "--target=host"));
    put_graph("g.gk", "host \"absent.c\";", too_much);
    ASSERT_SUCCEEDS(GKC("schedule", "g.gk"));
}
END_TEST

START_TEST(only_gpus_with_code_are_warned_of)
{
    put_ptx("");
    put_graph("g.gk", "cuda \"k.ptx\";", "threads n; cluster 2;");
    struct outcome outcome = GKC("g.gk");
    ck_assert_msg(outcome.status == 0 && !*outcome.err, "%s", outcome.err);
    put_graph("g.gk", "cuda \"k.ptx\";", "threads n; shared 200000;");
    ASSERT_FAILS(GKC("g.gk"), 0, "there can be at most 101376 on sm_120\n");
}
END_TEST

START_TEST(two_names_of_one_kernel_share_their_cache_settings)
{
    put_text("k.ptx", ".version 7.8\n.target sm_90\n.address_size 64\n"
                      ".visible .entry _ZN1n1fEv() { ret; }\n");
    put_text("g.gk", "library l { cuda \"k.ptx\"; }\n"
                     "kernel l.f() { threads 1; effect; cache l1; }\n"
                     "kernel l.g() { threads 1; effect; symbol \"n::f\"; }\n"
                     "f(); g();\n");
    ASSERT_FAILS(COMPILE("g.gk"), 1, "'g' and 'f' are one real kernel");
}
END_TEST

START_TEST(unusable_libraries_are_explained)
{
    static const char *const faults[][3] = {
        {"cuda \"k.ptx\";", "threads n;", "k.ptx is not PTX"},
        {"cuda \"k.cubin\";", "threads n;", "k.cubin is not a cubin"},
        {"cuda \"k.fatbin\";", "threads n;", "k.fatbin is not a fatbin"},
        {"cuda \"k.txt\";", "threads n;", "CUDA code is a .cu"},
        {"cuda \"k.ptx\";", "", "needs 'grid' and 'block', or 'threads'"},
        {"cuda \"k.ptx\"; cuda_flags \"-DA=$B\";", "threads n;", "hand to a shell"},
    };
    put_text("k.txt", "junk");
    put_text("k.ptx", "junk");
    put_text("k.cubin", "junk");
    put_text("k.fatbin", "junk");
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        put_graph("g.gk", faults[i][0], faults[i][1]);
        ASSERT_FAILS(COMPILE("g.gk"), 1, faults[i][2]);
    }
}
END_TEST

START_TEST(a_default_plan_serves_current_and_later_gpus)
{
    put_text("k.cu", plain_kernel);
    put_text("k.c", "void f(float *y, int n) { while (n--) y[n] = 1; }");
    put_graph("g.gk", "cuda \"k.cu\"; host \"k.c\";", "threads n;");
    ASSERT_SUCCEEDS(GKC("g.gk"));
    ASSERT_CONTAINS(images_in_plan(), " sm_80 sm_90 ");
    ASSERT_CONTAINS(images_in_plan(), " compute_");
    ASSERT_SUCCEEDS(GKC("inspect", "g.gkp", "--target=cuda"));
    ASSERT_SUCCEEDS(GKC("run", "g.gkp", "--backend=host"));
}
END_TEST

START_TEST(architectures_are_as_asked)
{
    put_text("k.cu", "__global__ void f(float *y, int n) { *y = n; }");
    put_graph("g.gk", "cuda \"k.cu\";", "threads n;");
    ASSERT_SUCCEEDS(GKC("g.gk", "--arch=compute_80,sm_90a"));
    ck_assert_str_eq(images_in_plan(), " sm_90a compute_80 compute_90a ");
    if (strstr(RUN(GK_NVCC, "--list-gpu-arch").out, "compute_103")) {
        ASSERT_SUCCEEDS(GKC("g.gk", "--arch=sm_100f"));
        ck_assert_str_eq(images_in_plan(), " sm_100 compute_100a ");
        ASSERT_SUCCEEDS(RUN("grep", "-qa", "target sm_100f", "g.gkp"));
    } else {
        skip_visibly(SKIP_TOOL, "--arch=sm_100f", "this nvcc has no family targets");
    }
    put_text("m.yaml", "backend: cuda\narch: [sm_86]\n");
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=m.yaml"));
    ck_assert_str_eq(images_in_plan(), " sm_86 compute_86 ");
}
END_TEST

enum { FORMAT_COUNT = 4 };

/* Returns the name of a file that has the source in that format. */
static const char *put_in_format(int index, const char *source)
{
    static const char *const formats[FORMAT_COUNT] = {"cu", "ptx", "cubin", "fatbin"};
    const char *file = format("k.%s", formats[index]);
    put_text("k.cu", source);
    struct pool pool = {0};
    if (index > 0)
        ASSERT_SUCCEEDS(RUN(find_nvcc(&pool), format("-%s", formats[index]), "-arch=sm_90", "k.cu",
                            "-o", file));
    pool_free(&pool);
    return file;
}

START_TEST(every_format_is_read)
{
    const char *file = put_in_format(
        _i, "extern \"C\" __global__ void __launch_bounds__(64) f(float *y, int n) { *y = n; }\n"
            "__global__ void typed(float *y, int n) { *y = n; }\n");
    put_graph("g.gk", format("cuda \"%s\";", file), "threads n;");
    ASSERT_SUCCEEDS(COMPILE("g.gk"));
    ASSERT_CONTAINS(images_in_plan(), _i == 3 ? " fatbin " : " sm_90 ");
    ASSERT_CONTAINS(symbols_of("f"), "f ");
    assert_launch(16, 64);

    put_text(
        "g.gk",
        format("library l { cuda \"%s\"; }\n"
               "kernel l.a(out f32 y[], i64 wide) { symbol \"f\"; threads 1; effect; }\n"
               "kernel l.b(out f32 y[], i32 n, i32 more) { symbol \"f\"; threads 1; effect; }\n"
               "kernel l.c(out f32 y[]) { symbol \"f\"; threads 1; effect; }\n"
               "kernel l.d(out f32 y[], f32 real) { symbol \"typed\"; threads 1; effect; }\n"
               "kernel l.e(out i32 ints[], i32 n) { symbol \"%s\"; threads 1; effect; }\n"
               "kernel l.tyepd() { threads 1; effect; }\n"
               "t = a(1);  t = b(1, 1);  t = c();  t = d(1);  t = e(1);  tyepd();\n",
               /* Only source gives away the types of an extern "C" kernel. */
               file, _i == 0 ? "f" : "typed"));
    struct outcome outcome = COMPILE("g.gk");
    static const char *const messages[] = {
        "parameter 'wide' of 'a'", "parameter 'more' of 'b'", "'c' is declared with 1 parameter",
        "parameter 'real' of 'd'", "parameter 'ints' of 'e'", "did you mean 'typed'?"};
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        ASSERT_FAILS(outcome, 1, messages[i]);
}
END_TEST

/* With 4,800 static bytes, 227,648 dynamic ones just fill a block of sm_90. */
START_TEST(every_format_tells_of_shared_memory_and_clusters)
{
    const char *file = put_in_format(
        _i, "__shared__ double common[100], others[50];\n"
            "__global__ void __cluster_dims__(3) f(float *y, int n) {\n"
            "    __shared__ float own[1000]; extern __shared__ float more[];\n"
            "    own[n] = common[n] = more[n] = n; __syncthreads();\n"
            "    *y = own[1] + common[1] + more[1]; }\n"
            "__global__ void __launch_bounds__(64, 1, 2) pairs(float *y, int n) {\n"
            "    common[n] = others[n] = n; __syncthreads(); *y = common[1] + others[1]; }\n");
    const char *library = format("cuda \"%s\";", file);
    const char *arch = _i == 1 ? "--arch=compute_90" : "--arch=sm_90";
    put_graph("g.gk", library, "threads n; shared 227648;");
    ASSERT_SUCCEEDS(GKC("g.gk", arch));
    assert_launch(6, 256);
    put_graph("g.gk", library, "threads n; shared 227649; cluster 3;");
    ASSERT_FAILS(GKC("g.gk", arch), 1, "232449 bytes of shared memory in a block (4800 of them");
    put_text("g.gk", format("library l { %s }  output f32 y[3];\n"
                            "kernel l.a(out f32 y[], i32 n) { symbol \"f\"; grid 4; cluster 2; }\n"
                            "kernel l.b(out f32 y[], i32 n) { symbol \"f\"; grid 4; }\n"
                            "kernel l.pairs(out f32 y[], i32 n) { grid 4; cluster 4; }\n"
                            "y[0] = a(1);  y[1] = b(1);  y[2] = pairs(1);\n",
                            library));
    struct outcome outcome = GKC("g.gk", arch);
    ASSERT_FAILS(outcome, 1, "'a' has __cluster_dims__(3, 1, 1), not 2, 1, 1");
    ASSERT_FAILS(outcome, 1, "the grid of 'b' has 4 blocks along x");
    ASSERT_FAILS(outcome, 1, "at most 2 blocks in a cluster, not 4");
}
END_TEST

START_TEST(a_block_keeps_to_launch_bounds)
{
    put_text("k.cu", "__global__ void __launch_bounds__(128) f(float *y, int n) { *y = n; }");
    put_graph("g.gk", "cuda \"k.cu\";", "grid 4; block 16, 16;");
    ASSERT_FAILS(COMPILE("g.gk"), 1, "at most 128 threads in a block, not 256");
}
END_TEST

START_TEST(cxx_names_are_found)
{
    put_text("k.cu", "#include <cuda_fp16.h>\n"
                     "namespace img { __global__ void nested(float *y) { *y = 1; }\n"
                     "  template <class T, int N> __global__ void reduce(T *y) { *y = N; } }\n"
                     "__global__ void pick(float *y, int v) { *y = v; }\n"
                     "__global__ void pick(float *y, __half v) { *y = v; }\n"
                     "static __global__ void hidden(float *y) { *y = 2; }\n");
    put_text("g.gk",
             "library l { cuda \"k.cu\"; }  output f32 y[5];\n"
             "kernel l.nested(out f32 y[]) { threads 1; }\n"
             "kernel l.big(out f32 y[]) { threads 1; symbol \"img::reduce<float, 256>\"; }\n"
             "kernel l.small(out f32 y[]) { threads 1; symbol \"img::reduce<float, 2 * 4>\"; }\n"
             "kernel l.pick(out f32 y[], f16 v) { threads 1; }\n"
             "kernel l.hidden(out f32 y[]) { threads 1; }\n"
             "y[0] = nested(); y[1] = big(); y[2] = small(); y[3] = pick(1); y[4] = hidden();\n");
    ASSERT_SUCCEEDS(COMPILE("g.gk"));
    ASSERT_CONTAINS(symbols_of("nested"), "_ZN3img6nestedEPf ");
    ASSERT_CONTAINS(symbols_of("big"), "_ZN3img6reduceIfLi256EEEvPT_ ");
    ASSERT_CONTAINS(symbols_of("small"), "_ZN3img6reduceIfLi8EEEvPT_ ");
    ASSERT_CONTAINS(symbols_of("pick"), "_Z4pickPf6__half ");
    ASSERT_CONTAINS(symbols_of("hidden"), "6hiddenPf ");
}
END_TEST

START_TEST(namesakes_in_other_files_never_win)
{
    static const char real[] = "__global__ void f(float *y, int n) { *y = n; }";
    static const char *const others[][2] = {
        {"namespace old { __global__ void f(float *y, int n) { *y = -1; } }", NULL},
        {"__global__ void f(float *y, int n) { *y = -1; }", "'f' in old.cu or 'f' in new.cu"},
        /* As from a header that both include. */
        {"__global__ void g(float *y) { if (*y) *y = 1; }\n#include \"new.cu\"", NULL}};
    put_text("old.cu", others[_i][0]);
    put_text("new.cu", real);
    put_graph("g.gk", "cuda \"old.cu\", \"new.cu\";", "threads n;");
    struct outcome outcome = GKC("g.gk", "--arch=compute_90");
    if (others[_i][1]) {
        ASSERT_FAILS(outcome, 1, others[_i][1]);
        return;
    }
    ASSERT_SUCCEEDS(outcome);
    ck_assert_str_eq(symbols_of("f"), _i ? "_Z1fPfi _Z1fPfi " : "_Z1fPfi ");
}
END_TEST

START_TEST(prebuilt_files_may_share_a_kernel_only_for_different_gpus)
{
    static const char ptx[] = ".version 7.8\n.target sm_%d\n.address_size 64\n"
                              ".visible .entry f(.param .u64 y, .param .u32 n) { %s; }\n";
    put_text("a.ptx", format(ptx, 90, "ret"));
    put_text("b.ptx", format(ptx, 80, "trap"));
    put_graph("g.gk", "cuda \"a.ptx\", \"b.ptx\";", "threads n;");
    ASSERT_SUCCEEDS(GKC("g.gk", "--arch=compute_90"));
    ck_assert_str_eq(images_in_plan(), " compute_90 compute_80 ");
    put_text("b.ptx", format(ptx, 90, "trap"));
    ASSERT_FAILS(GKC("g.gk", "--arch=compute_90"), 1, "'f' in a.ptx or 'f' in b.ptx");
}
END_TEST

START_TEST(settings_reach_nvcc_as_text)
{
    static const char odd[] = "a b;$(touch made)`touch made`'&*";
    make_folder(odd);
    make_folder(format("%s/own, too", odd));
    make_folder("given");
    put_text(format("%s/own, too/a.h", odd), "#define A 1\n");
    put_text("given/b.h", "#define B 2\n");
    put_text("up.h", "#define UP 3\n");
    put_text(format("%s/%s.cu", odd, odd),
             format("#include <a.h>\n#include <b.h>\n#include \"../up.h\"\n"
                    "static_assert(A + B + UP + C + D == 15 && sizeof TEXT == %zu, \"\");\n"
                    "__global__ void f(float *y, int n) { *y = n; }\n",
                    sizeof odd));
    const char *graph = format("%s/g.gk", odd);
    put_graph(graph,
              format("cuda \"%s.cu\"; include \"own, too\"; define C = 4; cuda_flags \"-DD=5\";"
                     "define TEXT = \"\\\"%s\\\"\";",
                     odd, odd),
              "threads n;");
    ASSERT_SUCCEEDS(COMPILE(graph, "-Igiven"));
    ck_assert(access("made", F_OK) != 0 && access(format("%s/made", odd), F_OK) != 0);
}
END_TEST

START_TEST(errors_name_the_users_file)
{
    make_folder("sub");
    put_text("sub/k.cu", "\n__global__ void f(float *y, int n) { *y = lost; }");
    put_graph("sub/g.gk", "cuda \"k.cu\";", "threads n;");
    ASSERT_FAILS(COMPILE("sub/g.gk"), 1, "sub/k.cu(2)");
    setenv("NVCC", "./absent", 1);
    ASSERT_FAILS(COMPILE("sub/g.gk"), 1, "cannot run the compiler");
}
END_TEST

/* nvcc names private symbols after paths and processes, and records paths for profilers. */
START_TEST(plans_do_not_depend_on_the_folder)
{
    static const char *const folders[] = {"one", "another one"};
    for (int i = 0; i < 2; i++) {
        make_folder(folders[i]);
        setenv("TMPDIR", folders[i], 1);
        put_text(format("%s/k.cu", folders[i]),
                 "#include <cassert>\nnamespace { __device__ int count;\n"
                 "__global__ void f(float *y, int n) { assert(n); *y = count++; } }\n");
        const char *graph = format("%s/g.gk", folders[i]);
        put_graph(graph, _i ? "cuda \"k.cu\"; cuda_flags \"-lineinfo\";" : "cuda \"k.cu\";",
                  "threads n;");
        ASSERT_SUCCEEDS(COMPILE(graph, "-o", i ? "g.gkp" : "first.gkp"));
    }
    ck_assert(files_are_equal("first.gkp", "g.gkp"));
    ASSERT_CONTAINS(symbols_of("f"), "_GLOBAL__N_");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("CUDA libraries");
    TCase *tests = add_case(suite, "CUDA libraries");
    tcase_add_test(tests, ptx_sets_the_block_that_threads_leaves_open);
    tcase_add_test(tests, launch_settings_reach_the_plan);
    tcase_add_test(tests, a_grid_is_rounded_to_clusters_after_its_block_is_chosen);
    tcase_add_test(tests, a_schedule_is_checked_unless_it_is_for_the_host);
    tcase_add_test(tests, only_gpus_with_code_are_warned_of);
    tcase_add_test(tests, two_names_of_one_kernel_share_their_cache_settings);
    tcase_add_test(tests, unusable_libraries_are_explained);
    tcase_add_test(tests, prebuilt_files_may_share_a_kernel_only_for_different_gpus);
    if (!*GK_NVCC) {
        skip_visibly(SKIP_TOOLKIT, "building CUDA source", "configure found no nvcc");
        return suite;
    }
    tcase_add_test(tests, a_default_plan_serves_current_and_later_gpus);
    tcase_add_test(tests, architectures_are_as_asked);
    tcase_add_loop_test(tests, every_format_is_read, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, every_format_tells_of_shared_memory_and_clusters, 0, FORMAT_COUNT);
    tcase_add_test(tests, a_block_keeps_to_launch_bounds);
    tcase_add_test(tests, cxx_names_are_found);
    tcase_add_loop_test(tests, namesakes_in_other_files_never_win, 0, 3);
    tcase_add_test(tests, settings_reach_nvcc_as_text);
    tcase_add_test(tests, errors_name_the_users_file);
    tcase_add_loop_test(tests, plans_do_not_depend_on_the_folder, 0, 2);
    return suite;
}
