/* Programs that were not written for gkc, with their globals, templates and several files. Each is
 * built wherever there is nvcc, and run on a GPU. */
#include "tests/runtime/support/platforms.h"

enum { RUNS = 2, MOST_FILES = 3, RESULTS = 4 };

/* Each graph writes `output i32 y[4]`. The results are what the same launches give in C++. */
static const struct program {
    const char *files[MOST_FILES][2];
    const char *graph;
    int32_t results[RUNS][RESULTS];
} programs[] = {
    /* A counter that calls share, which lasts from run to run. */
    {{{"k.cu",
       "__device__ int ticket = 10;\n"
       "__global__ void take(int *y) { __nanosleep(20000); *y = ticket; ticket = *y + 1; }\n"}},
     "library k { cuda \"k.cu\"; } for i in 0..3 { k.take<<<1, 1>>>(out y[i]); } y[3] = k.ticket;",
     {{10, 11, 12, 13}, {13, 14, 15, 16}}},
    /* A __constant__ that changes between launches, by copies and by generated kernels. */
    {{{"k.cu", "__constant__ int3 gain[2];\n"
               "__global__ void add(int *y) { atomicAdd(y, gain[threadIdx.x].z); }\n"}},
     "library k { cuda \"k.cu\"; } const i32 first[2, 3] = [0, 0, 1, 0, 0, 2];"
     "k.gain = first; k.add<<<200, 2>>>(y[0]);"
     "y[1] = 0; for i in 0..50 { k.gain += 1; y[1] += k.gain[0, 0] - i - 1; k.add<<<200, "
     "2>>>(y[1]); }"
     "repeat 50 { k.gain -= 1; k.add<<<200, 2>>>(y[2]); } k.gain = 7; k.add<<<1, 2>>>(y[3]);",
     {{600, 540000, 520000, 14}, {600, 540000, 520000, 14}}},
    /* The members of a struct of parameters. */
    {{{"k.cu",
       "struct settings { char on; float3 g; double dt; int n[2]; };\n__constant__ settings "
       "params;\n"
       "__global__ void f(int *y) { *y = params.on + params.g.y * params.dt + params.n[1]; }\n"}},
     "library k { cuda \"k.cu\"; } k.params.on = 1; k.params.g = 4; k.params.dt = 2.5;"
     "for i in 0..4 { k.params.n[1] = 100 * i; k.f<<<1, 1>>>(out y[i]); }",
     {{11, 111, 211, 311}, {11, 111, 211, 311}}},
    /* Functions, their hooks and kernels see the same variables. */
    {{{"k.cu", "#include <gkrt_call.h>\n__constant__ int base;\nstatic __device__ int total;\n"
               "template <int N> __global__ void add(int *y) { *y = total += base * N; }\n"
               "extern \"C\" int start(gkrt_call *) { int b = 3; return cudaMemcpyToSymbol(base, "
               "&b, 4); }\n"
               "int twice(gkrt_call *c, int *y) { add<2><<<1, 1, 0, (cudaStream_t)c->stream>>>(y); "
               "return 0; }\n"},
      {"other.cu",
       "static __device__ int total = 100;\n__global__ void own(int *y) { *y = ++total; }\n"}},
     "library k { cuda \"k.cu\", \"other.cu\"; open \"start\"; }"
     "k.add<10><<<1, 1>>>(out y[0]); k.twice(out y[1]); y[2] = k.base; k.own<<<1, 1>>>(out y[3]);",
     {{30, 36, 3, 101}, {66, 72, 3, 102}}},
    /* Device code and variables in other files, with private names that they share. */
    {{{"k.cu", "#include \"eos.cuh\"\n#include <cstdio>\nstatic __device__ __noinline__ int "
               "own(int x) { return x + 1; }\n"
               "__global__ void __launch_bounds__(64, 2) f(int *y) { if (*y < 0) printf(\"k\"); "
               "put(y + 1, own(bias)); *y = "
               "twice(2); }\n"},
      {"eos.cu", "#include \"eos.cuh\"\n#include <cstdio>\n__constant__ int bias;\n"
                 "static __device__ __noinline__ int own(int x) { return 10 * x; }\n"
                 "__device__ void put(int *to, int x) { if (x < 0) printf(\"eos\"); *to = "
                 "own(twice(x)); }\n"},
      {"eos.cuh", "extern __constant__ int bias;\n__device__ void put(int *to, int x);\n"
                  "template <class T> __device__ __noinline__ T twice(T x) { return 2 * x; }\n"}},
     "library k { cuda \"k.cu\", \"eos.cu\", \"eos.cuh\"; cuda_flags \"-lineinfo\"; }"
     "k.bias = 4; k.f<<<1, 1>>>(y[:2]); k.bias = 0; k.f<<<1, 1>>>(y[2:]);",
     {{4, 100, 4, 20}, {4, 100, 4, 20}}},
    /* Linked code that a function launches. */
    {{{"k.cu",
       "#include <gkrt_call.h>\nextern __device__ int count;\n__device__ int next();\n"
       "__global__ void f(int *y) { *y = next(); }\n"
       "int g(gkrt_call *c, int *y) { f<<<1, 1, 0, (cudaStream_t)c->stream>>>(y); return 0; }\n"},
      {"next.cu", "__device__ int count = 5;\n__device__ int next() { return count++; }\n"}},
     "library k { cuda \"k.cu\", \"next.cu\"; cuda_flags \"-rdc=true\"; }"
     "k.f<<<1, 1>>>(out y[0]); k.g(out y[1]); k.count *= 2; k.g(out y[2]); y[3] = k.count;",
     {{5, 6, 14, 15}, {15, 16, 34, 35}}},
    /* A texture, tables of pointers, and a value and a grid that are found on the GPU. */
    {{{"k.cu", "__global__ void fetch(int *y, cudaTextureObject_t t, float x) { *y = "
               "tex2D<float>(t, x, 1.5f); }\n"
               "__global__ void add(int **to, const int *const *from, int by) { *to[blockIdx.x] += "
               "*from[blockIdx.x] * by; }\n"
               "__global__ void count(int *y) { atomicAdd(y, 1); }\n"}},
     "library k { cuda \"k.cu\"; } const f32 image[2, 2] = [0, 0, 10, 30]; const i32 rows[2] = [3, "
     "4];"
     "k.fetch<<<1, 1>>>(out y[0], texture(image, filter=\"linear\"), 1);"
     "k.add<<<2, 1>>>(pointers(y[2], y[1]), pointers(rows), y[0] + 1); k.count<<<cdiv(y[1], 8), "
     "2>>>(y[3]);",
     {{20, 84, 63, 22}, {20, 84, 63, 22}}},
    /* A kernel that launches another. */
    {{{"k.cu", "__global__ void child(int *y) { y[threadIdx.x] = threadIdx.x + 1; }\n"
               "__global__ void parent(int *y) { child<<<1, 4>>>(y); }\n"}},
     "library k { cuda \"k.cu\"; cuda_flags \"-rdc=true\"; } k.parent<<<1, 1>>>(y);",
     {{1, 2, 3, 4}, {1, 2, 3, 4}}},
    /* Structs, vectors, tags, enums and halves by value; and a grid that synchronises. */
    {{{"k.cu", "#include <cooperative_groups.h>\n#include <cuda_fp16.h>\n#include <type_traits>\n"
               "enum side { LEFT, RIGHT };\n"
               "struct job { struct { double a; char b; } p; __half h; int *y; float w[2]; };\n"
               "template <class T, bool B> __global__ void f(job j, std::bool_constant<B>, int3 d, "
               "float4 v, side s, T t)\n"
               "{ j.y[0] = j.p.a + j.p.b + (float)j.h + j.w[0] * j.w[1]; j.y[1] = B * d.z + v.w * "
               "s + sizeof t; }\n"
               "extern \"C\" __global__ void all(int *y) {\n"
               "    atomicAdd(y, 1); cooperative_groups::this_grid().sync(); atomicMax(y + 1, "
               "*(volatile int *)y); }\n"}},
     "library k { cuda \"k.cu\"; } param T = f64;"
     "k.f<T, true><<<1, 1>>>({{1, 2}, 4, out y[:2], [5, 6]}, {}, (0, 0, 100), make_float4(0, 0, 0, "
     "20), 1, 0);"
     "k.all<<<8, 32>>>(y[2:]);",
     {{37, 128, 256, 256}, {37, 128, 256, 256}}},
};

static gkrt_plan *compile_program(const struct program *p)
{
    for (size_t i = 0; i < MOST_FILES && p->files[i][0]; i++)
        put_text(p->files[i][0], p->files[i][1]);
    return COMPILE(format("output i32 y[4]; %s", p->graph), "--target", "cuda", "--arch", "sm_90");
}

START_TEST(a_program_builds)
{
    gkrt_plan *plan = compile_program(&programs[_i]);
    ASSERT_OK(gkrt_plan_verify(plan));
    gkrt_plan_close(plan);
}
END_TEST

/* Instances that are alive together must not see each other's variables. */
static void assert_runs_of(gkrt_plan *plan, const int32_t results[RUNS][RESULTS])
{
    gkrt_instance *instances[GKRT_REPLAY_STAGES + 1];
    EACH_REPLAY(replay)
        instances[replay] = instantiate_with(plan, replay, 0);
    for (int i = 0; i < RUNS; i++)
        EACH_REPLAY(replay) {
            run(instances[replay], NULL);
            ASSERT_TENSOR(instances[replay], "y", results[i]);
        }
    EACH_REPLAY(replay)
        gkrt_instance_destroy(instances[replay]);
}

START_TEST(a_program_gives_what_its_launches_would)
{
    gkrt_plan *plan = compile_program(&programs[_i]);
    assert_runs_of(plan, programs[_i].results);
    gkrt_plan_close(plan);
    struct outcome checked = GKC("run", "g.gkp", "--check");
    const int32_t *y = programs[_i].results[0];
    ASSERT_SUCCEEDS(checked);
    ASSERT_CONTAINS(checked.out, format("y: i32[4] = %d %d %d %d\n", y[0], y[1], y[2], y[3]));
}
END_TEST

static gkrt_plan *compile_counter(const char *option)
{
    put_text("k.c",
             "int ticket = 10, zeros[2];\nvoid take(int *y) { *y = ticket++ + zeros[1]; }\n");
    put_text("k.cu", "__device__ int ticket = 10, zeros[2];\n"
                     "__global__ void take(int *y) { *y = ticket++ + zeros[1]; }\n");
    return COMPILE(
        "library k { host \"k.c\"; cuda \"k.cu\"; } output i32 y[4];"
        "for i in 0..3 { k.take<<<1, 1>>>(out y[i]); } y[3] = k.ticket; k.zeros[0] += 1;",
        "--arch", "sm_90", option);
}

START_TEST(each_instance_has_its_own_variables)
{
    gkrt_plan *plan = compile_counter(_i ? "--objective=throughput" : NULL);
    assert_runs_of(plan, programs->results);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(an_application_reads_writes_and_resets_a_variable)
{
    gkrt_plan *plan = compile_counter(NULL);
    gkrt_instance *instance = instantiate_with(plan, GKRT_REPLAY_GRAPH, 0);
    int32_t ticket = 50, zeros[2] = {0};
    WRITE(instance, "k.ticket", ticket);
    run(instance, NULL);
    READ(instance, "k.ticket", ticket);
    ck_assert_int_eq(ticket, 53);
    ASSERT_FAILS(gkrt_bind(instance, "k.ticket", &ticket, sizeof ticket), GKRT_BAD_ARGUMENT,
                 "cannot be bound");
    ASSERT_OK(gkrt_reset(instance, NULL));
    ASSERT_TENSOR(instance, "k.zeros", zeros);
    run(instance, NULL);
    ASSERT_TENSOR(instance, "y", programs->results[0]);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

static TCase *add_variable_tests(Suite *suite, enum platform where)
{
    TCase *tests = add_platform_case(suite, where);
    tcase_add_loop_test(tests, each_instance_has_its_own_variables, 0, 2);
    tcase_add_test(tests, an_application_reads_writes_and_resets_a_variable);
    return tests;
}

Suite *make_suite(void)
{
    Suite *suite = suite_create("cuda_programs");
    add_variable_tests(suite, HOST);
    if (!has_cuda_kernels) {
        skip_visibly(SKIP_TOOLKIT, "cuda_programs", "configure found no nvcc");
        return suite;
    }
    tcase_add_loop_test(add_case(suite, "building"), a_program_builds, 0, COUNT_OF(programs));
    if (is_available(GPU, "cuda_programs"))
        tcase_add_loop_test(add_variable_tests(suite, GPU), a_program_gives_what_its_launches_would,
                            0, COUNT_OF(programs));
    return suite;
}
