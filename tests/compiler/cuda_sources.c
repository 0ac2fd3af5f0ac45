/* What gkc learns from CUDA sources, and what it refuses for that. Nothing here needs a GPU. */
#include "runtime/plan/plan.h"
#include "tests/compiler/projects.h"

#define COMPILE(...) GKC("g.gk", "--arch=sm_90", __VA_ARGS__)

static const char kernels[] =
    "__device__ unsigned retired;\n"
    "__constant__ float coef[2], table[2] = {1, 2}, zeros[2] = {0};\n"
    "__device__ float *kept;\n"
    "struct pair { float *to; float *from; int n; };\n"
    "__global__ void copy(float *y, float *x) { y[threadIdx.x] = x[threadIdx.x]; }\n"
    "__global__ void in_struct(pair p) { p.to[threadIdx.x] = p.from[p.n]; }\n"
    "__global__ void add(float *total, float *x) { atomicAdd(total, x[threadIdx.x]); }\n"
    "__global__ void count(float *y) { *y = atomicInc(&retired, 9); }\n"
    "__global__ void filter(float *y) { *y = coef[threadIdx.x]; }\n"
    "__global__ void fixed(float *y) { *y = zeros[threadIdx.x] + table[threadIdx.x]; }\n"
    "__global__ void keep(float *x) { kept = x; }\n"
    "__global__ void follow() { *kept = 1; }\n"
    "__global__ void batch(float **rows) { rows[blockIdx.x][threadIdx.x] = 1; }\n"
    "__global__ void wide(float *y, const float *x) { *(float4 *)y = *(const float4 *)x; }\n"
    "struct __attribute__((packed, aligned(4))) tight { int n; float *to; };\n"
    "__global__ void packed(tight t) { t.to[threadIdx.x] = t.n; }\n"
    "__global__ void staged(float *y) { extern __shared__ float s[]; if (y) *y = s[1]; }\n"
    "__global__ void grow(float *y, const float *x) { y[threadIdx.x] += x[threadIdx.x]; }\n"
    "__global__ void tiled(float *y, const float *x, int n, float beta) {\n"
    "    __shared__ float s[64]; float sum = 0;\n"
    "    for (int i = 0; i < n; i++) {\n"
    "        s[threadIdx.x] = x[i % 8]; __syncthreads(); sum += s[63 - threadIdx.x];\n"
    "        __syncthreads();\n"
    "    }\n"
    "    y[threadIdx.x] = beta != 0 ? sum + beta * y[threadIdx.x] : sum;\n"
    "}\n"
    "__global__ void handed(float *y) {\n"
    "    if (threadIdx.x == 40) *y = 0;\n"
    "    __syncthreads(); atomicAdd(y, 1);\n"
    "}\n"
    "__global__ void scan(float *y, const float *x, int n) {\n"
    "    for (int i = 0; i < n; i++) y[i] = x[i] + (i > 1 ? y[i - 2] : 0);\n"
    "}\n"
    "__global__ void flat(int *y, int n, int value) { if (threadIdx.x < n) y[threadIdx.x] = value; "
    "}\n"
    "__global__ void rows(int *y, int pitch) { y[blockIdx.x * pitch + threadIdx.x] = 1; }\n"
    "__global__ void greedy(float *y) {\n"
    "    float a[96];\n"
    "    _Pragma(\"unroll\") for (int i = 0; i < 96; i++) a[i] = ((volatile float *)y)[i];\n"
    "    _Pragma(\"unroll\") for (int i = 0; i < 96; i++) ((volatile float *)y)[i] = a[95 - i];\n"
    "}\n";

static void put_graph(const char *text)
{
    put_text("k.cu", kernels);
    put_text("g.gk", format("library k { cuda \"k.cu\"; }\ninput f32 x[8];\n%s", text));
}

static const char *dump_of(const char *text)
{
    put_graph(text);
    struct outcome outcome = COMPILE("--dump-after=dependencies");
    ASSERT_SUCCEEDS(outcome);
    return outcome.err;
}

START_TEST(modes_come_from_the_code)
{
    const char *dump = dump_of("output f32 a[8]; output f32 b[8]; output f32 sum[];"
                               "k.copy<<<1, 8>>>(out a, x); k.in_struct<<<1, 8>>>({b, a, 1});"
                               "k.add<<<1, 8>>>(sum, a);");
    ASSERT_CONTAINS(dump, "copy(out a, in x)");
    ASSERT_CONTAINS(dump, "in_struct(inout b, in a, 1)");
    ASSERT_CONTAINS(dump, "fill(out sum, 0)");
    ASSERT_CONTAINS(dump, "add(inout sum, in a)");
    dump = dump_of("output f32 y[8]; k.packed<<<1, 8>>>({1, y}); k.staged<<<1, 1>>>(NULL);"
                   "k.staged<<<1, 1>>>(y); y[:2] = k.zeros;");
    ASSERT_CONTAINS(dump, "packed(1, inout y)");
    ASSERT_CONTAINS(dump, "'staged' has 'extern __shared__' memory, and this gives it none");
}
END_TEST

START_TEST(only_globals_that_change_order_calls)
{
    const char *dump = dump_of("kernel k.count(out f32 y[]) { threads 1; }"
                               "output f32 y[5]; y[0] = count(); k.count<<<1, 1>>>(out y[1]);"
                               "k.fixed<<<1, 1>>>(out y[2]); k.coef = x[:2];"
                               "k.filter<<<1, 1>>>(out y[3]); k.filter<<<1, 1>>>(out y[4]);");
    ASSERT_CONTAINS(dump,
                    "count(out y[1:2], inout k.retired) <<<(1, 1, 1), (1, 1, 1), 0>>> after 0");
    ASSERT_CONTAINS(dump, "fixed(out y[2:3]) <<<(1, 1, 1), (1, 1, 1), 0>>>  #");
    ASSERT_CONTAINS(dump, "filter(out y[4:5], in k.coef) <<<(1, 1, 1), (1, 1, 1), 0>>> after 3  #");
    ASSERT_CONTAINS(dump, "state k.coef: f32[2]");
}
END_TEST

/* The verifier is given a plan in which the second call no longer waits for the first. */
START_TEST(the_proof_knows_of_globals)
{
    put_graph("output f32 y[3]; k.count<<<1, 1>>>(out y[0]); k.count<<<1, 1>>>(out y[1]);"
              "k.fixed<<<1, 1>>>(out y[2]);");
    ASSERT_SUCCEEDS(COMPILE("--dependent-launch=off", "--no-merge"));
    size_t size;
    char *bytes = get_bytes("g.gkp", &size);
    gkrt_plan *plan;
    ck_assert_int_eq(gkrt_plan_open("g.gkp", &plan), GKRT_OK);
    struct gkp_op *ops = (void *)(bytes + ((const unsigned char *)plan->ops.at - plan->bytes)),
                  *by_position[3];
    for (int i = 0; i < 3; i++)
        by_position[ops[i].position] = &ops[i];
    uint32_t other = by_position[2]->stream;
    ck_assert_uint_ne(by_position[1]->stream, other);
    by_position[2]->stream = by_position[1]->stream;
    by_position[1]->stream = other;
    by_position[2]->stage = 1;
    ((struct gkp_header *)bytes)->checksum = gk_plan_checksum((unsigned char *)bytes, size);
    gkrt_plan_close(plan);
    put_bytes("g.gkp", bytes, size);
    ASSERT_FAILS(GKC("verify", "g.gkp"), 1, "k.retired");
}
END_TEST

static const struct {
    const char *graph, *message;
} refusals[] = {
    {"kernel k.copy(in f32 y[8], in f32 x[8]) { threads 8; effect; } copy(x, x);",
     "'y' of 'copy' is declared 'in', but in k.cu the kernel writes it"},
    {"kernel k.add(in f32 y[8], in f32 x[8]) { threads 8; effect; } add(x, x);",
     "the kernel updates it"},
    {"kernel k.in_struct(struct p { in f32 to[8], out f32 from[8], i32 n }) { threads 8; }"
     "output f32 y[8]; y = in_struct(x, 1);",
     "'to' of 'in_struct' is declared 'in'"},
    {"kernel k.in_struct(struct p { out f32 to[8], i32 n, in f32 from[8] }) { threads 8; }"
     "output f32 y[8]; y = in_struct(1, x);",
     "field 'n' of 'in_struct' is declared as i32 at byte 8"},
    {"k.copy<<<1, 8>>>(in x, x);", "this is marked 'in', but in k.cu 'copy' writes it"},
    {"k.copy<<<1, 8>>>(x, x);", "'x' is an input"},
    {"output f32 y[]; k.add<<<1, 8>>>(out y, x);", "only updates 'y' atomically"},
    {"output f32 y[8]; temp f32 t[8]; k.copy<<<1, 8>>>(y, out t);", "'copy' does not write 't'"},
    {"kernel k.grow(out f32 y[8], in f32 x[8]) { threads 8; } output f32 y[8]; y = grow(x);",
     "'y' of 'grow' is 'out', but in this call the kernel reads it"},
    {"kernel k.add(out f32 y[], in f32 x[8]) { threads 8; } output f32 y[]; y = add(x);",
     "the kernel reads it before writing it"},
    {"kernel k.tiled(out f32 y[64], in f32 x[8], i32 n, f32 beta) { grid 1; block 64; }"
     "output f32 y[64]; y = tiled(x, 100000, 0.5);",
     "the kernel reads it before writing it"},
    {"state i32 y[2, 32]; k.flat<<<1, 4>>>(y[:, :2], 4, 32);",
     "'y[:, :2]' has gaps, and 'flat' reaches into them"},
    {"state i32 y[2, 900]; k.flat<<<1, 1024>>>(y[:, :800], 1600, 900);", "'y[:, :800]' has gaps"},
    {"state i32 y[2, 2000]; k.flat<<<1, 1024>>>(y[:, :1500], 3000, 2000);",
     "does not use the number that equals its stride"},
    {"state i32 y[4, 40]; k.rows<<<4, 9>>>(y[:, :8], 40);", "'rows' reaches into them"},
    {"state i32 y[2, 16]; k.flat<<<1, 16>>>(y[:, :8], 16, 7);", "which 'flat' must be told"},
    {"state i32 y[2, 32]; k.flat<<<1, 4>>>(y[:, :2], 0, 32);", "'flat' is not seen to index it"},
    {"output f32 y[4]; k.wide<<<1, 1>>>(out y, x[1:5]);",
     "starts 4 bytes into 'x', but 'wide' needs"},
    {"output f32 y[96]; k.greedy<<<1, 1024>>>(y);", "needs 1024 threads in a block, with"},
    {"output f32 y[]; k.filter<<<1, 1>>>(y);", "reads 'coef', which has no initialiser"},
    {"output f32 y[2]; y = k.coef;", "this reads 'k.coef', which has no initialiser"},
    {"output f32 y[2]; k.copy<<<1, 2>>>(y, k.coef);", "which nothing writes"},
    {"output f32 y[8]; k.copy<<<8 / 256, 256>>>(out y, x);",
     "grid is empty, so nothing writes 'y'"},
    {"output f32 y[]; k.keep<<<1, 1>>>(y); k.follow<<<1, 1>>>();",
     "may keep this address in 'kept'"},
    {"state u64 rows[2]; k.batch<<<2, 1>>>(rows);", "follows pointers that it loads from 'rows'"},
    {"output f32 y[]; k.count(y);", "is a CUDA kernel; launch it as 'k.count<<<"},
    {"output f32 y[2]; k.count<<<1, 1>>>(y[0]); on device 1 { k.count<<<1, 1>>>(y[1]); }",
     "runs on device 1 and uses 'k.retired', which is on device 0"},
};

START_TEST(what_disagrees_with_the_code_is_refused)
{
    put_graph(refusals[_i].graph);
    ASSERT_FAILS(COMPILE(NULL), 1, refusals[_i].message);
}
END_TEST

START_TEST(a_result_that_the_kernel_loads_keeps_its_value)
{
    const char *dump = dump_of("output f32 y[8]; k.grow<<<1, 8>>>(out y, x);");
    ASSERT_CONTAINS(dump, "fill(out y, 0)");
    ASSERT_CONTAINS(dump, "grow(inout y, in x)");
    dump = dump_of("output f32 y[64]; output f32 z[]; scalar f32 beta;"
                   "k.tiled<<<1, 64>>>(out y, x, 9, beta); k.handed<<<1, 64>>>(out z);");
    ASSERT_CONTAINS(dump, "tiled(inout y,");
    ASSERT_CONTAINS(dump, "handed(out z)");
}
END_TEST

START_TEST(trials_pass_what_is_right)
{
    put_graph("kernel k.tiled(out f32 y[64], in f32 x[8], i32 n, f32 beta) { grid 1; block 64; }"
              "kernel k.handed(out f32 y[]) { grid 1; block 64; }"
              "kernel k.scan(out f32 y[n], in f32 x[n], i32 n) { grid 1; block 1; }"
              "scalar f32 beta = 1; output f32 a[2, 64]; output f32 b[]; output f32 c[8];"
              "a[0] = tiled(x, 100, 0); a[1] = tiled(x, 100, beta); b = handed(); c = scan(x);"
              "state i32 y[3, 4, 40]; k.rows<<<4, 8>>>(y[0, :, 8:16], 40);"
              "k.rows<<<3, 64>>>(y[:, 1:3], 160); k.rows<<<4, 9>>>(y[1, :, :8], stride(y, 1));");
    ASSERT_SUCCEEDS(COMPILE(NULL));
}
END_TEST

START_TEST(a_constant_of_a_cubin_must_be_set)
{
    static const char *const builds[] = {"75", "80", "86 -rdc=true", "90", "100", "120"};
    put_text("k.cu", "__constant__ float coef[4], table[2] = {0, 2};\n"
                     "__device__ __noinline__ float pick(int i) { return coef[i]; }\n"
                     "__global__ void plain(float *y) { y[threadIdx.x] *= 3; }\n"
                     "__global__ void scaled(float *y) { y[threadIdx.x] *= coef[1]; }\n"
                     "__global__ void picked(float *y) { *y = pick(threadIdx.x); }\n");
    SHELL("\"${NVCC:-%s}\" -arch=sm_%s -cubin k.cu", GK_NVCC, builds[_i]);
    const char *head = "library k { cuda \"k.cubin\"; } state f32 y[4];";
    put_text("g.gk", format("%s k.scaled<<<1, 4>>>(y);", head));
    ASSERT_FAILS(GKC("g.gk"), 1, "'scaled' may read 'coef', which has no initialiser in k.cubin");
    put_text("g.gk", format("%s k.picked<<<1, 4>>>(y);", head));
    ASSERT_FAILS(GKC("g.gk"), 1, "'picked' may read 'coef'");
    put_text("g.gk", format("%s k.coef = 0; k.scaled<<<1, 4>>>(y);", head));
    ASSERT_SUCCEEDS(GKC("g.gk"));
    put_text("g.gk", format("%s k.plain<<<1, 4>>>(y);", head));
    if (!strstr(builds[_i], "rdc"))
        ASSERT_SUCCEEDS(GKC("g.gk"));
}
END_TEST

START_TEST(a_cubin_is_assumed_to_do_the_worst)
{
    put_text("k.cu",
             "__device__ int calls;\n__global__ void f(float *y, const float *x) { *y = *x; }\n"
             "extern \"C\" __global__ void g(float *y, float a) { *y = a + calls++; }\n");
    SHELL("\"${NVCC:-%s}\" -arch=sm_90 -cubin k.cu", GK_NVCC);
    const char *head =
        "library k { cuda \"k.cubin\"; } input f32 x[]; state f32 s[]; output f32 y[];";
    put_text(
        "g.gk",
        format("%s k.f<<<1, 1>>>(y, x); k.f<<<1, 1>>>(y, s); k.g<<<1, 1>>>(y, f32(2));", head));
    struct outcome outcome = COMPILE("--dump-after=read-effects");
    ASSERT_SUCCEEDS(outcome);
    ASSERT_CONTAINS(outcome.err, "f(inout y, in x, inout k.calls)");
    ASSERT_CONTAINS(outcome.err, "f(inout y, inout s, inout k.calls)");
    put_text("g.gk", format("%s k.g<<<1, 1>>>(y, 2);", head));
    ASSERT_FAILS(COMPILE(NULL), 1, "give this its type, as in i32(n) or f32(x)");
    put_text("g.gk", format("%s y = 0; state f32 m[2, 7]; k.g<<<1, 1>>>(m[:, :3], i32(7));", head));
    ASSERT_FAILS(COMPILE(NULL), 1, "'m[:, :3]' has gaps, and 'g' is not seen to index it");
}
END_TEST

START_TEST(flags_must_agree_with_the_architecture)
{
    put_text("k.cu", "__global__ void f(int *y) { *y = __CUDA_ARCH__; }\n");
    put_text("g.gk",
             "library k { cuda \"k.cu\"; cuda_flags \"-gencode\", \"arch=compute_80,code=sm_80\"; }"
             "output i32 y[]; k.f<<<1, 1>>>(out y);");
    ASSERT_FAILS(COMPILE(NULL), 1,
                 "the flags of library 'k' build for sm_80, but the plan is for sm_90");
    struct outcome outcome = GKC("g.gk", "--dump-after=build-code");
    ASSERT_CONTAINS(outcome.err, "image 0: cubin of k for sm_80\nimage 1: PTX of k for sm_80\n");
}
END_TEST

START_TEST(a_link_names_what_is_missing_or_double)
{
    put_text("k.cu", "__device__ int eos(int);\n__global__ void f(int *y) { *y = eos(*y); }\n");
    put_text("eos.cu", "__device__ int eos(int x) { return x; }\n");
    put_text("again.cu", "__device__ int eos(int x) { return -x; }\n");
    put_text("g.gk", "library k { cuda \"k.cu\"; } output i32 y[]; k.f<<<1, 1>>>(y);");
    ASSERT_FAILS(COMPILE(NULL), 1, "'eos(int)' is used on the GPU, but defined in no");
    put_text(
        "g.gk",
        "library k { cuda \"k.cu\", \"eos.cu\", \"again.cu\"; } output i32 y[]; k.f<<<1, 1>>>(y);");
    ASSERT_FAILS(COMPILE(NULL), 1, "'eos(int)' is defined in several files");
}
END_TEST

START_TEST(many_instances_take_one_build)
{
    put_text("k.cuh", "template <int N> __global__ void f(int *y) { *y = N; }\n");
    put_text("g.gk", "library k { cuda \"k.cuh\"; } output i32 y[20];"
                     "for i in 0..20 { k.f<i * i><<<1, 1>>>(out y[i]); }");
    put_script("nvcc", format("echo \"$1\" >>%s; exec \"%s\" \"$@\"", here("modes"),
                              getenv("NVCC") ? getenv("NVCC") : GK_NVCC));
    setenv("NVCC", here("nvcc"), 1);
    ASSERT_SUCCEEDS(COMPILE("--no-cache"));
    ASSERT_PRINTS(RUN("grep", "-c", "^-ptx", "modes"), "1\n");
}
END_TEST

START_TEST(drafts_are_declarations_that_fit)
{
    put_text("k.cu", kernels);
    struct outcome draft = GKC("declare", "k.cu", "--arch=sm_90");
    ASSERT_SUCCEEDS(draft);
    ASSERT_CONTAINS(draft.out, "kernel k.copy(inout f32 y[...], in f32 x[...]) {");
    ASSERT_CONTAINS(draft.out,
                    "kernel k.in_struct(struct p { inout f32 to[...], in f32 from[...], i32 n })");
    ASSERT_CONTAINS(draft.out, "# k.coef is f32[2].");
    ASSERT_CONTAINS(draft.out,
                    " registers, 0 bytes of shared memory, no barriers; writes retired.");
    struct pool pool = {0};
    put_text(
        "g.gk",
        format("%s inout f32 a[8]; input f32 x[8]; copy(a, x); in_struct(a, x, 1); count(a);",
               replace_all(&pool, draft.out, "# grid X, Y, Z;  block X, Y, Z;", "threads 8;")));
    pool_free(&pool);
    ASSERT_SUCCEEDS(COMPILE(NULL));
}
END_TEST

START_TEST(host_code_has_drafts_too)
{
    put_text("2d lib.cpp",
             "namespace a { void f(float *y, const double *repeat, int) {} }\n"
             "namespace b { void f(short *y) { *y = SEVEN; } }\nint g() { return 1; }\n");
    struct outcome draft = GKC("declare", "2d lib.cpp", "-DSEVEN=7");
    ASSERT_CONTAINS(
        draft.out,
        "kernel k.a_f(inout f32 y[...], in f64 _repeat[...], i32 p3) {\n    symbol \"a::f\";");
    ASSERT_CONTAINS(draft.out, "# g returns a value, so it is no kernel.");
    put_text("g.gk", format("%s state i16 y[]; b_f(y);", draft.out));
    ASSERT_PRINTS(GKC("run", "g.gk"), "y: i16[] = 7\n");
    ASSERT_CONTAINS(GKC("declare", "g.gk").out, "kernel k.b_f(inout i16 y[...])");
    ASSERT_FAILS(GKC("declare", "missing.c"), 1, "cannot read missing.c");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("CUDA sources");
    TCase *tests = add_case(suite, "CUDA sources");
    tcase_add_test(tests, host_code_has_drafts_too);
    if (!*GK_NVCC) {
        skip_visibly(SKIP_TOOLKIT, "reading CUDA source", "configure found no nvcc");
        return suite;
    }
    tcase_add_test(tests, modes_come_from_the_code);
    tcase_add_test(tests, only_globals_that_change_order_calls);
    tcase_add_test(tests, the_proof_knows_of_globals);
    tcase_add_loop_test(tests, what_disagrees_with_the_code_is_refused, 0, COUNT_OF(refusals));
    tcase_add_test(tests, a_result_that_the_kernel_loads_keeps_its_value);
    tcase_add_test(tests, trials_pass_what_is_right);
    tcase_add_loop_test(tests, a_constant_of_a_cubin_must_be_set, 0, 6);
    tcase_add_test(tests, a_cubin_is_assumed_to_do_the_worst);
    tcase_add_test(tests, flags_must_agree_with_the_architecture);
    tcase_add_test(tests, a_link_names_what_is_missing_or_double);
    tcase_add_test(tests, many_instances_take_one_build);
    tcase_add_test(tests, drafts_are_declarations_that_fit);
    return suite;
}
