/* Structs, arrays, results and generic kernels, against the real code. */
#include <limits.h>

#include "tests/compiler/projects.h"

static const struct {
    const char *real, *declared, *message;
} structs[] = {
    {"struct { float *y; int n[2]; }", "out f32 y[1], i32 a = 1, i32 b = 2", ""},
    {"struct { float *y; union { int i; float f; } u; }", "out f32 y[1], f32 u = 1", ""},
    {"struct { float *y; struct { float re, im; } z; }", "out f32 y[1], c64 z = 1", ""},
    {"struct { float *y; int a, b; }", "out f32 y[1], i32 b = 1, i32 a = 2",
     "'b' and 'a' of 'f' are in the other order"},
    {"struct { float *y; int n; }", "out f32 y[1], f32 n = 1",
     "field 'n' of 'f' is declared as f32 at byte 8, but in k.c 'int' ('n') starts there"},
    {"struct { const float *y; }", "out f32 y[1]", "'const float *' ('y') starts there"},
    {"struct { float *y; char a; int n; }", "out f32 y[1], i8 a = 1, i16 n = 1",
     "at byte 10, but in k.c no field starts there"},
    {"struct { int a, b; float *y; }", "i32 a = 1, out f32 y[1]",
     "lacks 'int' ('b'), which in k.c is at byte 4"},
    {"struct { _Alignas(16) float *y; }", "out f32 y[1]",
     "is declared with 8 bytes, but in k.c it has 16"},
    {"struct { float *y; } *", "out f32 y[1]", "is declared as a struct, but in k.c it is"},
};

static void put_graph(const char *code, const char *kernel)
{
    put_text("g.gk",
             format("library l { %s; } kernel l.%s output f32 y[1]; y = f();", code, kernel));
}

START_TEST(host_structs_are_compared_field_by_field)
{
    put_text("k.c", format("typedef %s P; void f(P p) {}\n", structs[_i].real));
    put_graph("host \"k.c\"", format("f(struct p { %s });", structs[_i].declared));
    struct outcome outcome = GKC("g.gk");
    ck_assert_msg(*structs[_i].message || !*outcome.err, "%s", outcome.err);
    ASSERT_CONTAINS(outcome.err, structs[_i].message);
    ck_assert_int_eq(outcome.status, *structs[_i].message && !strstr(outcome.err, "warning: "));
}
END_TEST

/* A message of NULL means that they agree. A .so is built from C++ without debug information. */
static const struct {
    const char *file, *real, *declared, *message;
} signatures[] = {
    {"k.c", "void f(int n, float y[n][n]) {}", "i32 n = 1, out f32 y[1]", NULL},
    {"k.c", "void f(int n, double y[n][n]) {}", "i32 n = 1, out f32 y[1]", "'double[] *' ('y')"},
    {"k.c", "typedef int row[2][3]; void f(row *y) {}", "out f32 y[1]", "'row *' ('y')"},
    {"k.c", "void f(const float y[][1]) {}", "out f32 y[1]", "'const float[] *'"},
    {"k.cpp", "void f(double (&y)[1]) {}", "out f32 y[1]", "parameter 'y'"},
    {"k.so", "void f(float (*y)[1][1]) {}", "out f32 y[1]", NULL},
    {"k.so", "void f(int (*y)[1]) {}", "out f32 y[1]", "parameter 'y'"},
    {"k.so", "void f(const float (&y)[1]) {}", "out f32 y[1]", "parameter 'y'"},
    {"k.so", "typedef int v __attribute__((vector_size(16))); void f(v *y) {}", "out f32 y[1]",
     "its members are not all f32"},
    {"k.so", "typedef float v __attribute__((vector_size(16))); void f(v *y) {}", "out f32 y[1]",
     NULL},
    {"k.cpp", "#include <complex>\nvoid f(std::complex<float> *y) { *y = 0; }", "out f32 y[1]",
     NULL},
    {"k.cpp", "#include <array>\nvoid f(std::array<int, 1> *y) { *y = {}; }", "out f32 y[1]",
     "its members are not all f32"},
    {"k.c", "struct s { long a[4]; } f(float *y) { return (struct s){0}; }", "out f32 y[1]",
     "a kernel returns void"},
    {"k.c", "int f(float *y) { return 1; }", "out f32 y[1]", "a kernel returns void"},
    {"k.cpp", "auto f(float *y) {}", "out f32 y[1]", NULL},
    {"k.so", "template <class T> T f(T *y) { return 0; } template float f(float *);",
     "out f32 y[1]", "a kernel returns void"},
    {"k.cpp", "template <class... T> void f(T... y) {} template void f(float *);", "out f32 y[1]",
     NULL},
    {"k.cpp", "int n; extern \"C\" void f() { n++; }", "out f32 y[1]", "has only 0 parameters"},
    {"k.cpp", "#include <complex>\nvoid f(std::complex<double> *y) { *y = 0; }", "out f32 y[1]",
     "parameter 'y'"},
    {"k.c", "struct s { float a; }; void f(float *y, struct s v) {}", "out f32 y[1], i32 v = 1",
     "parameter 'v'"},
    {"k.c", "struct s { float a, b; }; void f(float *y, struct s v) {}", "out f32 y[1], c64 v = 1",
     NULL},
    {"k.cpp", "struct s { long a; ~s() { a = 0; } }; void f(float *y, s v) {}",
     "out f32 y[1], i64 v = 1", "'s &' ('v')"},
};

START_TEST(arrays_results_and_wrappers_are_compared)
{
    bool is_prebuilt = has_suffix(signatures[_i].file, ".so");
    put_text(is_prebuilt ? "k.cpp" : signatures[_i].file, signatures[_i].real);
    if (is_prebuilt)
        SHELL("c++ -shared -fPIC k.cpp -o k.so");
    put_graph(format("host \"%s\"", signatures[_i].file),
              format("f(%s);", signatures[_i].declared));
    if (signatures[_i].message)
        ASSERT_FAILS(GKC("g.gk"), 1, signatures[_i].message);
    else
        ASSERT_SUCCEEDS(GKC("g.gk"));
}
END_TEST

#define Y "out f32 y[1]"
#define BODY "{ *y += 1; }"
#define OLD_STYLE "old-style (K&R) definition"
#define MS_ABI "__attribute__((ms_abi)) "
#define IFUNC(type, result)                                                     \
    "static void g(" type " *y)" BODY "static " result " r(void) { return g; }" \
    "void f(" type " *) __attribute__((ifunc(\"r\")));"

/* A message of NULL means that they agree, and that the kernel leaves 2 in y. */
static const struct {
    const char *real, *declared, *message;
} definitions[] = {
    {"void g(double *y)" BODY "void f(double *) __attribute__((alias(\"g\")));", Y, "'double *'"},
    {"static void g(int *y)" BODY "void h(int *y) { g(y); }"
     "void f(float *) __attribute__((alias(\"g\")));",
     Y, "'int *'"},
    {"static void g(float *y) { *y = 2; } void f(float *) __attribute__((alias(\"g\")));", Y, NULL},
    {"void h(double *y)" BODY "static void g(double *y)" BODY
     "void f(double *) __attribute__((alias(\"g\")));",
     Y, "'double *'"},
    {IFUNC("double", "__typeof__(g) *"), Y, "'double *'"},
    {IFUNC("double", "void *"), Y, "have the resolver return a pointer to the function's own type"},
    {"static void g(float *y) { *y = 2; } static __typeof__(g) *r(void) { return g; }"
     "void f(float *) __attribute__((ifunc(\"r\")));",
     Y, NULL},
    {"void f(y, a) float *y, a; { *y = a; }", Y ", f32 a = 2", OLD_STYLE},
    {"void f(float *, double);\nvoid\nf (y,\n a)\nfloat *y, a; { *y = a; }", Y ", f32 a = 2",
     OLD_STYLE},
    {"void f(y, a, b) float *y; double a; short b; { *y = a + b; }", Y ", f64 a = 3, i16 b = -1",
     NULL},
    {"void f(float *y, float a) { if (a > 9) f(y, a); *y = a; }", Y ", f32 a = 2", NULL},
    {"void f(int a, int b, int c, float *y) { *y = c; }", "i32 a = 0, i32 b = 0, i32 c = 2, " Y,
     NULL},
    {"struct p { long a, b; }; void f(struct p p, float *y) { *y = p.b; }",
     "struct p { i64 a = 0, i64 b = 2 }, " Y, NULL},
    {"struct p { float *y; long a, b; }; void f(struct p p) { *p.y = p.b; }",
     "struct p { " Y ", i64 a = 0, i64 b = 2 }", NULL},
    {"struct p { float *y; long a, b; }; void f(struct p p) {"
     "_Alignas(64) char b[64]; char v[p.a]; __asm__(\"\" ::\"r\"(b), \"r\"(v) : \"memory\"); *p.y "
     "= p.b; }",
     "struct p { " Y ", i64 a = 1, i64 b = 2 }", NULL},
#ifdef __x86_64__
    {MS_ABI "void f(float *y)" BODY, Y, "ms_abi"},
    {MS_ABI "void g(float *y)" BODY MS_ABI "void f(float *y)" BODY, Y, "ms_abi"},
    {MS_ABI "void f(float a, float *y) { *y = a; }", "f32 a = 2, " Y, "ms_abi"},
    {MS_ABI "void f(float *y)" BODY "void h(float *y) { f(y); }", Y, "ms_abi"},
    {"struct p { float *y; long a, b; };" MS_ABI "void f(struct p p) { *p.y = p.b; }",
     "struct p { " Y ", i64 a = 0, i64 b = 2 }", "ms_abi"},
    {"__attribute__((target_clones(\"avx2\", \"default\"))) void f(double *y)" BODY, Y, "error"},
    {"void f(float *y, char a) { *y = a; }", Y ", u8 a = 200", "'char' is signed here"},
#endif
};

static void try_definitions(const char *flag, int i)
{
    put_text("k.c", definitions[i].real);
    put_graph(format("host \"k.c\"; host_flags \"-w\", \"%s\"", flag),
              format("f(%s);", definitions[i].declared));
    if (definitions[i].message)
        ASSERT_FAILS(GKC("g.gk"), 1, definitions[i].message);
    else
        ASSERT_PRINTS(GKC("run", "g.gk"), "y: f32[1] = 2\n");
}

START_TEST(aliases_and_calling_conventions_are_seen_through)
{
    try_definitions("-O3", _i);
    try_definitions("-O0", _i);
}
END_TEST

START_TEST(clang_shows_them_too)
{
    setenv("CC", "clang", 1);
    try_definitions("-O3", _i);
}
END_TEST

/* What the parameter `T *y` points to. */
struct pointee {
    const char *real, *declared;
    bool fits;
};

static const struct pointee host_pointees[] = {
    {"struct { int a, b; }", "f32", false},
    {"struct { int a, b; }", "u32", false},
    {"struct { int a, b; }", "i32", true},
    {"struct { struct { double a[2]; } s; }", "f32", false},
    {"struct { float re, im; }", "c64", true},
    {"struct { float re, im; }", "c128", false},
    {"struct { float x; int id; }", "f32", false},
    {"struct { float x; int id; }", "u8", true},
    {"struct { float *at; unsigned long n; }", "u8", true},
    {"struct { float x, y; }", "u8", false},
    {"struct { unsigned short bits; }", "bf16", true},
    {"union { float x; int i; }", "f32", true},
    {"union { short s; int i; }", "f32", false},
    {"struct hidden", "f32", true},
    {"void", "f32", true},
    {"int __attribute__((vector_size(16)))", "f32", false},
    {"float __attribute__((vector_size(16)))", "f32", true},
    {"char", "i8", CHAR_MIN < 0},
    {"char", "u8", CHAR_MIN == 0},
    {"char", "bool", true},
#ifdef __x86_64__
    {"__m128i", "u8", true},
    {"__m128i", "f32", false},
#endif
};

static const struct pointee cuda_pointees[] = {
    {"int4", "f32", false},      {"float4", "f32", true},       {"float2", "c64", true},
    {"__half2", "f16", true},    {"__half2", "bf16", false},    {"char", "u8", CHAR_MIN == 0},
    {"pack<int>", "f32", false}, {"pack<__half>", "f16", true}, {"pack<__half>", "bf16", false},
    {"record", "f32", false},    {"record", "u8", true},
};

static void judge_pointee(const struct pointee *p, const char *code, const char *launch)
{
    put_text("g.gk", format("library l { %s; } kernel l.f(inout %s y[16]) %s inout %s y[16]; f(y);",
                            code, p->declared, launch, p->declared));
    if (p->fits)
        ASSERT_SUCCEEDS(GKC("g.gk", "--arch=compute_90"));
    else
        ASSERT_FAILS(GKC("g.gk", "--arch=compute_90"), 1, "parameter 'y' of 'f' is declared as");
}

START_TEST(what_a_host_pointer_points_to_is_compared)
{
    const struct pointee *p = &host_pointees[_i];
    put_text("k.c", format("%s\ntypedef %s T; void f(T *y) {}\n",
                           strstr(p->real, "__m") ? "#include <emmintrin.h>" : "", p->real));
    judge_pointee(p, "host \"k.c\"", ";");
}
END_TEST

START_TEST(what_a_cuda_pointer_points_to_is_compared)
{
    static const char *const linkages[] = {"extern \"C\"", "", "static"};
    put_text("k.cu",
             format("#include <cuda_fp16.h>\n"
                    "template <class T> struct pack { T a[4]; };\n"
                    "struct record { float x; int id; };\n"
                    "%s __global__ void f(%s *y) { y[0] = y[1]; } void *keep = (void *)f;\n",
                    linkages[_i % 3], cuda_pointees[_i].real));
    judge_pointee(&cuda_pointees[_i], "cuda \"k.cu\"", "{ threads 1; }");
}
END_TEST

START_TEST(no_flag_turns_the_comparison_off)
{
    static const char *const settings[] = {
        "host_flags \"-g0\"",           "host_flags \"-g1\", \"-s\"",
        "host_flags \"-gsplit-dwarf\"", "host_flags \"-flto\"",
        "host_flags \"@thin\"",         "link \"-Wl,-O1,--strip-debug\"",
        "link \"-Xlinker\", \"-s\"",    "link \"@strip\""};
    put_text("thin", "-g1");
    put_text("strip", "-s");
    put_text("k.c", "void f(double *y) { *y = 1; }\n");
    put_graph(format("host \"k.c\"; %s", settings[_i]), "f(out f32 y[1]);");
    ASSERT_FAILS(GKC("g.gk"), 1,
                 strstr(settings[_i], "@strip") ? "strips debug information" : "'double *' ('y')");
}
END_TEST

START_TEST(cuda_types_are_found_in_namespaces_and_debug_builds)
{
    put_text("k.cu", "namespace a { inline int g(int f) { return f; } namespace b::c {\n"
                     "extern \"C\" { __global__ void f(double (*y)[1]) { **y = 1; } } } }\n");
    put_graph("cuda \"k.cu\"; cuda_flags \"-G\", \"-std=c++17\"", "f(out f32 y[1]) { threads 1; }");
    ASSERT_FAILS(GKC("g.gk", "--arch=compute_90"), 1, "parameter 1 is 'double[] *'");
}
END_TEST

START_TEST(cuda_structs_are_compared_by_size)
{
    put_text("k.ptx", ".version 7.8\n.target sm_90\n.address_size 64\n"
                      ".visible .entry f(.param .align 16 .b8 p[16]) { ret; }\n");
    put_graph("cuda \"k.ptx\"", "f(struct p { out f32 y[1] }) { threads 1; }");
    ASSERT_FAILS(GKC("g.gk", "--arch=compute_90"), 1, "with 8 bytes, but in k.ptx it has 16");
    put_graph("cuda \"k.ptx\"", "f(struct p { out f32 y[1] }) { threads 1; align p 16; }");
    ASSERT_SUCCEEDS(GKC("g.gk", "--arch=compute_90"));
}
END_TEST

START_TEST(each_instance_is_found_and_compared)
{
    put_text("k.c", "void f_f64(double *y) {} void f32_one(float *y) { *y = 1; }\n");
    put_graph("host \"k.c\"", "f<T>(out T y[1]);");
    ASSERT_FAILS(GKC("g.gk"), 1, "has neither 'f_f32' nor 'f<float>'");
    put_graph("host \"k.c\"", "f<T>(out T y[1]) { symbol \"f_f64\"; }");
    ASSERT_FAILS(GKC("g.gk"), 1, "'y' of 'f<f32>' is declared as 'out f32[]'");
    put_graph("host \"k.c\"", "f<T>(out T y[1]) { symbol \"{T}_one\"; }");
    ASSERT_PRINTS(GKC("run", "g.gk"), "y: f32[1] = 1\n");
}
END_TEST

START_TEST(cuda_instances_may_be_plain_or_take_more_arguments)
{
    put_text("k.cu", "extern \"C\" __global__ void f_f32(int *y) {}\n"
                     "template <class T, int N> __global__ void g(T *y) { *y = N; }\n");
    put_graph("cuda \"k.cu\"", "f<T>(out T y[1]) { threads 1; }");
    ASSERT_FAILS(GKC("g.gk", "--arch=compute_90"), 1, "parameter 1 is 'int*'");
    put_graph("cuda \"k.cu\"", "f<T>(out T y[1]) { threads 1; symbol \"g<{T}, {size(T)}>\"; }");
    ASSERT_SUCCEEDS(GKC("g.gk", "--arch=compute_90"));
    size_t size;
    const char *plan = get_bytes("g.gkp", &size), symbol[] = "_Z1gIfLi4EEvPT_";
    ck_assert_ptr_nonnull(memmem(plan, size, symbol, sizeof symbol));
}
END_TEST

START_TEST(a_profile_tells_instances_and_null_apart)
{
    put_text("k.c", "void f_f32(float *y, const float *x) { *y = 1; }\n"
                    "void f_i8(char *y, const char *x) { *y = 1; }\n");
    put_text("g.gk", "library l { host \"k.c\"; } kernel l.f<T>(out T y[], optional in T x[]);"
                     "output f32 a[]; output i8 b[]; a = f(f(T=f32)); b = f();");
    ASSERT_SUCCEEDS(GKC("tune", "g.gk", "-o", "g.yaml"));
    const char *profile = get_bytes("g.yaml", NULL);
    ASSERT_CONTAINS(profile, "l.f<f32>(f32[], null)");
    ASSERT_CONTAINS(profile, "l.f<f32>(f32[], f32[])");
    ASSERT_CONTAINS(profile, "l.f<i8>(i8[], null)");
    ASSERT_PRINTS(GKC("run", "g.gk", "--costs", "g.yaml"), "a: f32[] = 1\nb: i8[] = 1\n");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("real signatures");
    TCase *tests = add_case(suite, "real signatures");
    tcase_add_loop_test(tests, host_structs_are_compared_field_by_field, 0, COUNT_OF(structs));
    tcase_add_test(tests, cuda_structs_are_compared_by_size);
    tcase_add_test(tests, each_instance_is_found_and_compared);
    tcase_add_test(tests, a_profile_tells_instances_and_null_apart);
    tcase_add_loop_test(tests, no_flag_turns_the_comparison_off, 0, 8);
    tcase_add_loop_test(tests, aliases_and_calling_conventions_are_seen_through, 0,
                        COUNT_OF(definitions));
    tcase_add_loop_test(tests, what_a_host_pointer_points_to_is_compared, 0,
                        COUNT_OF(host_pointees));
    if (has_programs("Clang's debug information", "clang", NULL))
        tcase_add_loop_test(tests, clang_shows_them_too, 0, COUNT_OF(definitions));
    if (has_programs("arrays and results", "c++", NULL))
        tcase_add_loop_test(tests, arrays_results_and_wrappers_are_compared, 0,
                            COUNT_OF(signatures));
    if (!*GK_NVCC) {
        skip_visibly(SKIP_TOOLKIT, "CUDA source", "configure found no nvcc");
        return suite;
    }
    tcase_add_loop_test(tests, what_a_cuda_pointer_points_to_is_compared, 0,
                        COUNT_OF(cuda_pointees));
    tcase_add_test(tests, cuda_instances_may_be_plain_or_take_more_arguments);
    tcase_add_test(tests, cuda_types_are_found_in_namespaces_and_debug_builds);
    return suite;
}
