/* Libraries must not reach into each other or into the application, nor the application or the
 * compiler's environment into a plan's results. */
#include <dlfcn.h>
#include <fenv.h>

#include "runtime/gkrt.h"
#include "tests/compiler/projects.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#define ASSERT_OK(call) ck_assert_msg((call) == GKRT_OK, "%s", gkrt_last_error())

static gkrt_instance *instantiate(const char *path)
{
    gkrt_plan *plan;
    gkrt_instance *instance;
    ASSERT_OK(gkrt_plan_open(path, &plan));
    ASSERT_OK(gkrt_instance_create(plan, NULL, &instance));
    gkrt_plan_close(plan);
    return instance;
}

/* In this process. The kernel f takes only its result. */
static int32_t result_of(const char *settings)
{
    int32_t y;
    put_text("g.gk", format("library l { %s } kernel l.f(out i32 y[]); output i32 y[]; y = f();",
                            settings));
    ASSERT_SUCCEEDS(GKC("g.gk"));
    gkrt_instance *instance = instantiate("g.gkp");
    ASSERT_OK(gkrt_run(instance, NULL));
    ASSERT_OK(gkrt_read(instance, "y", &y, sizeof y));
    gkrt_instance_destroy(instance);
    return y;
}

/* The digits come from a table, a local static, a template's member and a thread's variable. */
static const char inline_variables[] =
    "struct T { static constexpr int table[2] = {N, 0}; };\n"
    "inline int &local() { static int n = N; return n; }\n"
    "template <class> struct M { static int n; }; template <class X> int M<X>::n = N;\n"
    "inline thread_local int own = N; volatile int zero;\n"
    "void f(int *y) { *y = 1000 * T::table[zero] + 100 * local() + 10 * M<T>::n + own; }\n";

START_TEST(inline_variables_belong_to_their_library)
{
    put_text("k.cpp", inline_variables);
    for (int n = 1; n <= 2; n++) {
        if (_i)
            SHELL("c++ -std=c++17 -shared -fPIC -DN=%d k.cpp -o k.so", n);
        ck_assert_int_eq(result_of(_i ? "host \"k.so\";"
                                      : format("host \"k.cpp\"; host_flags \"-std=c++17\";"
                                               "define N = %d;",
                                               n)),
                         1111 * n);
    }
}
END_TEST

START_TEST(an_inline_variable_of_a_dependency_is_still_shared)
{
    put_text("count.h", "inline int &count() { static int n; return n; }\nvoid add();\n");
    put_text("count.cpp", "#include \"count.h\"\nvoid add() { count() += 42; }\n");
    put_text("k.cpp", "#include \"count.h\"\nvoid f(int *y) { add(); *y = count(); }\n");
    SHELL("c++ -shared -fPIC count.cpp -o libcount.so");
    const char *settings = format("host \"k.cpp\"; link \"%s\";", here("libcount.so"));
    ck_assert_int_eq(result_of(settings), 42);
    ck_assert_int_eq(result_of(settings), 84);
}
END_TEST

static void give_the_application(const char *source)
{
    put_text("application.c", source);
    SHELL("cc -shared -fPIC application.c -o application.so");
    ck_assert_ptr_nonnull(dlopen(here("application.so"), RTLD_NOW | RTLD_GLOBAL));
}

START_TEST(a_prebuilt_library_uses_its_own_symbols)
{
    give_the_application("int tens = -1; int hundreds(void) { return -1; }\n");
    put_text("k.c",
             "int tens = 20; int hundreds(void) { return 300; } int rand(void) { return 1; }\n"
             "void f(int *y) { *y = rand() + tens + hundreds(); }\n");
    SHELL("cc -shared -fPIC k.c -o k.so");
    ck_assert_int_eq(result_of("host \"k.so\";"), 321);

    gkrt_library *library;
    gkrt_kernel *kernel;
    int32_t y = 0, *address = &y;
    ASSERT_OK(gkrt_library_open("k.so", &library));
    ASSERT_OK(gkrt_library_find_kernel(library, "f", &kernel));
    ASSERT_OK(gkrt_kernel_declare(kernel, (gkrt_type[]){GKRT_POINTER}, 1));
    ASSERT_OK(gkrt_kernel_run(kernel, NULL, (void *[]){&address}));
    ck_assert_int_eq(y, 321);
    gkrt_kernel_close(kernel);
    gkrt_library_close(library);
}
END_TEST

START_TEST(a_library_and_its_dependency_keep_their_functions)
{
    give_the_application("int outer(void) { return -1; }\n");
    put_text("helper.c", "int inner(void) { return 20; } int outer(void) { return inner(); }\n");
    put_text("k.c", "int outer(void); int inner(void) { return 1; }\n"
                    "void f(int *y) { *y = outer() + inner(); }\n");
    SHELL("cc -shared -fPIC helper.c -o libhelper.so");
    ck_assert_int_eq(result_of(format("host \"k.c\"; link \"%s\";", here("libhelper.so"))), 21);
}
END_TEST

START_TEST(a_library_with_an_origin_has_its_own_globals)
{
    make_folder("sub");
    put_text("helper.c", "int helper(void) { return 1; }\n");
    put_text("k.c", "int helper(void), count; void f(void) { count += helper(); }\n");
    SHELL("cc -shared -fPIC helper.c -o sub/libhelper.so;"
          "cc -shared -fPIC k.c -Lsub -lhelper '-Wl,-rpath,/absent:${ORIGIN}/sub' -o k.so");
    gkrt_library *libraries[2];
    void *counts[2];
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(gkrt_library_open("k.so", &libraries[i]));
        ASSERT_OK(
            gkrt_library_find_global(libraries[i], "count", GKRT_DEVICE_HOST, &counts[i], NULL));
    }
    ck_assert_ptr_ne(counts[0], counts[1]);
    gkrt_library_close(libraries[0]);
    gkrt_library_close(libraries[1]);
}
END_TEST

/* Rounding down, with traps, and where that is known how, with subnormals flushed. */
static void enter_strange_mode(void)
{
    fesetround(FE_DOWNWARD);
    feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
}

static uint64_t current_mode(void)
{
    uint64_t mode = (uint64_t)fegetround() << 16 | (uint64_t)fegetexcept();
#ifdef __x86_64__
    mode |= (uint64_t)(_mm_getcsr() & ~0x3fU) << 32;
#endif
    return mode;
}

START_TEST(loading_leaves_the_mode_alone)
{
    put_text("k.c", "#include <fenv.h>\n"
                    "__attribute__((constructor, destructor)) static void spoil(void)\n"
                    "{ fesetround(FE_UPWARD); }\n"
                    "void f(int *y) { *y = fegetround() == FE_TONEAREST; }\n");
    uint64_t mode = current_mode();
    ck_assert_int_eq(result_of("host \"k.c\"; host_flags \"-ffast-math\";"), 1);
    ck_assert_uint_eq(current_mode(), mode);
}
END_TEST

/* 1 / 3, which rounds up; a subnormal; and an infinity. */
static const float dividends[] = {1, 1e-30F, 1}, divisors[] = {3, 1e10F, 0};
static const uint32_t quotients[] = {0x3eaaaaab, 0x116c2, 0x7f800000};

START_TEST(a_kernels_mode_does_not_reach_another_library)
{
    put_text("k.c", "#include <fenv.h>\nvoid f(float *y) { fesetround(FE_DOWNWARD); *y = 1; }\n");
    put_text("g.gk", "library l { host \"k.c\"; } kernel l.f(out f32 y[]);"
                     "output bool is_nearest[]; is_nearest = f() - 1e-10 == 1;");
    ck_assert_str_eq(GKC("run", "g.gk", "--target=host").out, "is_nearest: bool[] = 1\n");
}
END_TEST

START_TEST(the_callers_mode_changes_no_result)
{
    put_text("k.c", "void divide(float *y, const float *a, const float *b)\n"
                    "{ for (int i = 0; i < 3; i++) y[i] = a[i] / b[i]; }\n"
                    "void put(float *y, float value) { *y = value; }\n");
    SHELL("cc -shared -fPIC k.c -o k.so");
    put_text("g.gk", "library l { host \"k.so\"; } kernel l.put(out f32 y[], f32 value);"
                     "kernel l.divide(out f32 y[3], in f32 a[3], in f32 b[3]) { cost 1ms; }"
                     "input f32 a[3]; input f32 b[3]; scalar f64 s = 1; output f32 y[4, 3];"
                     "y[0] = a / b; y[1] = divide(a, b); y[2] = divide(a, b);"
                     "y[3, 0] = put(s / 6); y[3, 1] = put(s * 5e-41); y[3, 2] = y[0, 2];");
    ASSERT_SUCCEEDS(GKC("g.gk"));
    enter_strange_mode();
    uint64_t mode = current_mode();
    gkrt_instance *instance = instantiate("g.gkp");
    ASSERT_OK(gkrt_write(instance, "a", dividends, sizeof dividends));
    ASSERT_OK(gkrt_write(instance, "b", divisors, sizeof divisors));
    ASSERT_OK(gkrt_write(instance, "s", &(double){2}, sizeof(double)));
    ASSERT_OK(_i ? gkrt_enqueue(instance, NULL, NULL, NULL) : gkrt_run(instance, NULL));
    uint32_t y[5][3];
    ASSERT_OK(gkrt_read(instance, "y", y, 4 * sizeof *y));
    gkrt_instance_destroy(instance);

    gkrt_library *library;
    gkrt_kernel *kernel;
    gkrt_job job;
    const void *values[] = {y[4], dividends, divisors};
    void *arguments[] = {&values[0], &values[1], &values[2]};
    ASSERT_OK(gkrt_library_open("k.so", &library));
    ASSERT_OK(gkrt_library_find_kernel(library, "divide", &kernel));
    ASSERT_OK(
        gkrt_kernel_declare(kernel, (gkrt_type[]){GKRT_POINTER, GKRT_POINTER, GKRT_POINTER}, 3));
    if (_i) {
        ASSERT_OK(gkrt_kernel_enqueue(kernel, NULL, arguments, NULL, &job));
        ASSERT_OK(gkrt_job_wait(job, -1));
        ASSERT_OK(gkrt_job_release(job));
    } else {
        ASSERT_OK(gkrt_kernel_run(kernel, NULL, arguments));
    }
    gkrt_kernel_close(kernel);
    gkrt_library_close(library);
    ck_assert_uint_eq(current_mode(), mode);
    fesetenv(FE_DFL_ENV);
    for (size_t row = 0; row < COUNT_OF(y); row++)
        ck_assert_mem_eq(y[row], quotients, sizeof quotients);
}
END_TEST

/* Each is wrong if sums are reordered or widened, NaNs ignored, or a reciprocal is used. */
static const char delicate[] =
    "const f32 x[2] = [1, 16777216]; const f32 zero[] = 0; const f64 d[] = 0.1;"
    "output f32 lost[]; output bool is_nan[]; output bool is_exact[]; output f32 tiny[];"
    "lost = (x[0] + x[1]) - x[1]; q = zero / zero; is_nan = q != q;"
    "is_exact = d * 0.1 == 0.010000000000000002; tiny = x[0] * 1e-30 * 1e-10;";

START_TEST(flags_in_cc_change_no_expression)
{
    static const char *const compilers[] = {"gcc -ffast-math", "gcc -Ofast -march=native",
                                            "gcc -fsingle-precision-constant -fpack-struct -ansi",
                                            "./fast"};
    put_script("fast", "exec gcc -funsafe-math-optimizations -ffinite-math-only \"$@\"");
    put_text("g.gk", delicate);
    setenv("CC", compilers[_i], 1);
    ASSERT_PRINTS(GKC("run", "g.gk", "--target=host"),
                  "lost: f32[] = 0\nis_nan: bool[] = 1\nis_exact: bool[] = 1\n"
                  "tiny: f32[] = 9.99995e-41\n");
}
END_TEST

START_TEST(a_compiler_that_insists_on_fast_math_is_refused)
{
    put_script("fast", "exec gcc \"$@\" -ffast-math");
    put_text("g.gk", delicate);
    setenv("CC", "./fast", 1);
    ASSERT_FAILS(GKC("g.gk", "--target=host"), 1, "CC forces inexact arithmetic");
}
END_TEST

START_TEST(flags_for_nvcc_change_no_expression)
{
    put_text("g.gk", "input f32 x[2]; output f32 y[]; y = sqrt(x[0] / x[1]) * x[0] + x[1];");
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=cuda", "--arch=compute_80", "-o", "plain.gkp"));
    put_text("options", "--prec-div false");
    setenv("NVCC", GK_NVCC " --use_fast_math", 1);
    setenv("NVCC_PREPEND_FLAGS", format("--options-file %s", here("options")), 1);
    setenv("NVCC_APPEND_FLAGS", "-DUNUSED --ftz=true -fmad true", 1);
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=cuda", "--arch=compute_80"));
    ck_assert(files_are_equal("plain.gkp", "g.gkp"));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("isolation");
    TCase *tests = add_case(suite, "isolation");
    tcase_add_test(tests, a_prebuilt_library_uses_its_own_symbols);
    tcase_add_test(tests, a_library_and_its_dependency_keep_their_functions);
    tcase_add_test(tests, a_library_with_an_origin_has_its_own_globals);
    tcase_add_test(tests, loading_leaves_the_mode_alone);
    tcase_add_test(tests, a_kernels_mode_does_not_reach_another_library);
    tcase_add_loop_test(tests, the_callers_mode_changes_no_result, 0, 2);
    if (has_programs("C++ inline variables", "c++", NULL)) {
        tcase_add_loop_test(tests, inline_variables_belong_to_their_library, 0, 2);
        tcase_add_test(tests, an_inline_variable_of_a_dependency_is_still_shared);
    }
    if (has_programs("flags in CC", "gcc", NULL)) {
        tcase_add_loop_test(tests, flags_in_cc_change_no_expression, 0, 4);
        tcase_add_test(tests, a_compiler_that_insists_on_fast_math_is_refused);
    }
    if (*GK_NVCC)
        tcase_add_test(tests, flags_for_nvcc_change_no_expression);
    else
        skip_visibly(SKIP_TOOLKIT, "flags for nvcc", "configure found no nvcc");
    return suite;
}
