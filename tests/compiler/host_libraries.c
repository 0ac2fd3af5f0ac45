/* Host kernel libraries: building them, finding their functions, and comparing signatures. */
#include <dlfcn.h>

#include "runtime/gkrt.h"
#include "tests/compiler/projects.h"

static const char answer[] = "void f(int *y) { *y = 42; }\n";

/* A graph that calls f, which takes only its result. */
static void put_graph(const char *path, const char *settings, const char *body)
{
    put_text(path, format("library l { %s }\nkernel l.f(out i32 y[]) { %s }\n"
                          "output i32 y[];  y = f();\n",
                          settings, body));
}

static void build_shared_object(const char *source, const char *flag, const char *output)
{
    struct pool pool = {0};
    struct job *job = new_job(&(struct workspace){.pool = &pool}, from_environment("CC", "cc"));
    add_arguments(job, "-shared", "-fPIC", flag, source, "-o", output, NULL);
    POOL_PUSH(&pool, job->arguments, NULL);
    ASSERT_SUCCEEDS(run_program(job->arguments.items));
    pool_free(&pool);
}

START_TEST(a_plan_carries_its_code)
{
    static const char *const flags[] = {NULL, "-g", "-s", "-gdwarf-4"};
    put_text("k.c", answer);
    if (flags[_i])
        build_shared_object("k.c", flags[_i], "k.so");
    put_graph("g.gk", flags[_i] ? "host \"k.so\";" : "host \"k.c\";", "");
    ASSERT_SUCCEEDS(GKC("g.gk"));
    unlink("k.c");
    unlink("k.so");
    setenv("CC", "./absent", 1);
    ASSERT_PRINTS(GKC("run", "g.gkp"), "y: i32[] = 42\n");
}
END_TEST

/* It may have threads, as OpenMP does, which would run into unmapped code. */
START_TEST(what_a_kernel_links_against_stays_loaded)
{
    put_text("helper.c", "int helper(void) { return 42; }\n");
    build_shared_object("helper.c", "-Wl,-soname,libhelper.so", "libhelper.so");
    put_text("k.c", "int helper(void);\nvoid f(int *y) { *y = helper(); }\n");
    put_graph("g.gk",
              format("host \"k.c\"; link \"-L.\", \"-lhelper\", \"-Wl,-rpath,%s\";", here("")), "");
    ASSERT_SUCCEEDS(GKC("g.gk"));
    gkrt_plan *plan;
    gkrt_instance *instance;
    ck_assert_int_eq(gkrt_plan_open("g.gkp", &plan), GKRT_OK);
    ck_assert_int_eq(gkrt_instance_create(plan, NULL, &instance), GKRT_OK);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    ck_assert_ptr_nonnull(dlopen("libhelper.so", RTLD_LAZY | RTLD_NOLOAD));
}
END_TEST

START_TEST(a_kernel_that_exits_fails_the_run)
{
    put_text("k.c", "#include <stdlib.h>\nvoid f(int *y) { exit(*y = 0); }\n");
    put_graph("g.gk", "host \"k.c\";", "");
    ASSERT_FAILS(GKC("run", "g.gk"), 1, "g.gk:3: error: 'f' calls exit");
}
END_TEST

START_TEST(sources_are_never_overwritten)
{
    put_text("k.h", answer);
    put_text("k.c", "#include \"k.h\"\n");
    put_graph("g.gk", "host \"k.c\";", "");
    ASSERT_FAILS(GKC("g.gk", "-o", "k.h"), 1, "not overwritten");
    ASSERT_SUCCEEDS(GKC("g.gk"));
    ASSERT_FAILS(GKC("run", "g.gkp", "--out", "y=g.gk"), 1, "not overwritten");
    ck_assert(file_holds("k.h", answer, strlen(answer)));
}
END_TEST

START_TEST(check_tries_inplace_on_a_kernel_that_writes_only_a_part)
{
    static const char graph[] =
        "library l { host \"k.c\"; }\n"
        "kernel l.f(out i32 y[5], in i32 x[5], i32 reach) { writes y[1:-1]; inplace y = x; }\n"
        "const i32 x[5] = [1, 2, 4, 8, 16];  output i32 y[5];  y = x;  y = f(y, %d);\n";
    put_text("k.c", "void f(int *y, const int *x, int r) { for (int i = 1; i < 4; i++) y[i] = x[i "
                    "- r] + x[i + r]; }\n");
    put_text("g.gk", format(graph, 0));
    ASSERT_PRINTS(GKC("run", "g.gk", "--check"), "y: i32[5] = 1 4 8 16 16\n");
    put_text("g.gk", format(graph, 1));
    ASSERT_FAILS(GKC("run", "g.gk", "--check"), 1,
                 "gives another result when its argument 'y' overwrites 'x'");
}
END_TEST

START_TEST(settings_reach_the_compiler)
{
    make_folder("sub");
    make_folder("sub/own");
    make_folder("given");
    put_text("sub/own/a.h", "#define A 1\n");
    put_text("given/b.h", "#define B 20\n");
    put_text("sub/other.c", "int other(void) { return 50000; }\n");
    put_text("sub/k.c",
             "#include <a.h>\n#include <b.h>\n#include <math.h>\nint other(void), alias(void);\n"
             "void f(int *y) { volatile double one = ON;\n"
             "  *y = A + B + C + D + other() + 12 * alias() + (int)(log(one) + 1 / HALF); }\n");
    put_text("sub/g.gk",
             "param N = 3;\n"
             "library l { host \"k.c\", \"other.c\";  include \"own\";  define C = 100 * N;\n"
             "  define ON;  define HALF = 2.0;  host_flags \"-DD=4000\";\n"
             "  link \"-Wl,--defsym=alias=other\"; }\n"
             "kernel l.f(out i32 y[]);  output i32 y[];  y = f();\n");
    ASSERT_PRINTS(GKC("run", "sub/g.gk", "-I", "given", "-DN=7"), "y: i32[] = 654721\n");
}
END_TEST

START_TEST(shell_characters_stay_text)
{
    static const char odd[] = "a b;$(touch made)`touch made`'&*";
    make_folder(odd);
    put_text(format("%s/%s.c", odd, odd),
             format("#include <string.h>\nvoid f(int *y) { *y = !strcmp(TEXT, \"%s\"); }\n", odd));
    const char *graph = format("%s/g.gk", odd);
    put_graph(graph,
              format("host \"%s.c\"; include \".\"; define TEXT = \"\\\"%s\\\"\";", odd, odd), "");
    ASSERT_PRINTS(GKC("run", graph), "y: i32[] = 1\n");
    ck_assert(access("made", F_OK) != 0 && access(format("%s/made", odd), F_OK) != 0);
}
END_TEST

START_TEST(plans_do_not_depend_on_the_folder)
{
    static const char *const folders[] = {"one", "another one"};
    for (int i = 0; i < 2; i++) {
        make_folder(folders[i]);
        make_folder(format("%s/inc", folders[i]));
        put_text(format("%s/inc/h.h", folders[i]), "static const char *header = __FILE__;\n");
        put_text(format("%s/k.c", folders[i]), "#include <assert.h>\n#include <h.h>\n"
                                               "void f(int *y) { assert(y); *y = header[*y]; }\n");
        put_graph(format("%s/inc/i.gk", folders[i]), "host \"../k.c\";", "");
        put_text(format("%s/g.gk", folders[i]), "import \"i.gk\";");
    }
    ASSERT_SUCCEEDS(GKC("another one/g.gk", "-I", "another one/inc", "-o", "a.gkp"));
    ck_assert_int_eq(chdir("one"), 0);
    ASSERT_SUCCEEDS(GKC("g.gk", "-Iinc"));
    ck_assert(files_are_equal("g.gkp", "../a.gkp"));
}
END_TEST

START_TEST(libraries_keep_their_own_functions)
{
    put_text("k.c", "int rand(void) { return N; }\nvoid f(int *y) { *y = rand(); }\n");
    put_text("g.gk", "library a { host \"k.c\"; define N = 1; }  kernel a.f(out i32 y[]);\n"
                     "library b { host \"k.c\"; define N = 2; }  kernel b.f(out i32 y[]);\n"
                     "output i32 y[2];  y[0] = a.f();  y[1] = b.f();\n");
    ASSERT_PRINTS(GKC("run", "g.gk"), "y: i32[2] = 1 2\n");
}
END_TEST

START_TEST(code_that_cannot_be_used_is_explained)
{
    static const char *const faults[][3] = {
        {"k.c", "void f(int *y) { *y = ; }", "k.c:1:"},
        {"k.c", "int lost(void); void f(int *y) { *y = lost(); }", "lost"},
        {"k.c", "static void f(int *y) { *y = 1; }", "a static or inline function is not exported"},
        {"k.c", "void F(int *y) { *y = 1; }", "did you mean 'F'?"},
        {"k.c", "int f;", "has no function 'f'"},
        {"k.so", "junk", "is not a 64-bit shared object"},
        {"k.rs", "", "host code is a .c, .cpp or .so file"},
    };
    make_folder("tmp");
    setenv("TMPDIR", "tmp", 1);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        put_text(faults[i][0], faults[i][1]);
        put_graph("g.gk", format("host \"%s\";", faults[i][0]), "");
        ASSERT_FAILS(GKC("g.gk"), 1, faults[i][2]);
    }
    put_graph("g.gk", "host \"k.c\";", "");
    ASSERT_FAILS(GKC("g.gk", "--target=cuda"), 1, "has no 'cuda' line");
    setenv("CC", "./absent", 1);
    ASSERT_FAILS(GKC("g.gk"), 1, "cannot run the compiler");
    ck_assert_msg(rmdir("tmp") == 0, "gkc left files behind");
}
END_TEST

START_TEST(signatures_are_compared)
{
    static const struct {
        const char *parameters, *call, *message;
    } mismatches[] = {
        {"out f64 y[], in f32 x[], i32 rows, i32 cols", "a = f(c, 1, 1);", "parameter 'y'"},
        {"out f32 y[], out f32 x[], i32 rows, i32 cols", "(a, b) = f(1, 1);", "parameter 'x'"},
        {"out f32 y[], f32 x, i32 rows, i32 cols", "a = f(1, 1, 1);", "parameter 'x'"},
        {"out f32 y[], in f32 x[], i64 rows, i32 cols", "a = f(c, 1, 1);", "parameter 'rows'"},
        {"out f32 y[], in f32 x[], i32 rows, f32 cols", "a = f(c, 1, 1);", "parameter 'cols'"},
        {"out f32 y[], in f32 x[], i32 rows", "a = f(c, 1);", "('cols')"},
        {"out f32 y[], in f32 x[], i32 r, i32 c, i32 more", "a = f(c, 1, 1, 1);", "'more'"},
    };
    put_text("k.c", "typedef int count;\n"
                    "void f(float *restrict y, const float x[], count rows, const count cols)\n"
                    "{ *y = *x * rows * cols; }\n");
    build_shared_object("k.c", "-g", "k.so");
    const char *start =
        format("library l { host \"k.%s\"; }  const f32 c[] = 1;\n", _i ? "so" : "c");
    for (size_t i = 0; i < COUNT_OF(mismatches); i++) {
        put_text("g.gk", format("%skernel l.f(%s) { effect; }\n%s", start, mismatches[i].parameters,
                                mismatches[i].call));
        ASSERT_FAILS(GKC("g.gk"), 1, mismatches[i].message);
    }
    put_text("g.gk",
             format("%skernel l.f(out f32 y[], in f32 x[], i32 cols, i32 rows) { effect; }\n%s",
                    start, mismatches[0].call));
    ASSERT_FAILS(GKC("g.gk"), 0, "warning: 'cols' and 'rows' of 'f' are in the other order");
}
END_TEST

START_TEST(cxx_names_are_found)
{
    put_text("k.cpp",
             "#include <vector>\n"
             "namespace img { void nested(int *y) { *y = std::vector<int>(3, 1).back(); }\n"
             "  template <class T, int N> void fixed(T *y) { *y = N; }\n"
             "  template void fixed<int, 2>(int *); template void fixed<int, 3>(int *); }\n"
             "void pick(int *y, float) { *y = -1; }  void pick(int *y, int v) { *y = v; }\n"
             "extern \"C\" void plain(int *y) { *y = 5; }\n");
    put_text("g.gk", "library l { host \"k.cpp\"; }  output i32 y[5];\n"
                     "kernel l.nested(out i32 y[]);  y[0] = nested();\n"
                     "kernel l.two(out i32 y[]) { symbol \"img::fixed<int, 2>\"; }  y[1] = two();\n"
                     "kernel l.three(out i32 y[]) { symbol \"fixed<int,3>\"; }  y[2] = three();\n"
                     "kernel l.pick(out i32 y[], i32 v);  y[3] = pick(4);\n"
                     "kernel l.plain(out i32 y[]);  y[4] = plain();\n");
    ASSERT_PRINTS(GKC("run", "g.gk"), "y: i32[5] = 1 2 3 4 5\n");
    put_text("k.cpp", "namespace a { void f(int *) {} }  namespace b { void f(int *) {} }\n");
    put_graph("g.gk", "host \"k.cpp\";", "");
    ASSERT_FAILS(GKC("g.gk"), 1, "say which");
}
END_TEST

/* For kernels, and for functions. */
START_TEST(namesakes_in_other_files_never_win)
{
    static const char *const others[][2] = {
        {"namespace old { R f(C int *y) { *y = -1; DONE } }", NULL},
        {"R f(C int *y, int more) { *y = -1; DONE }", NULL},
        {"R f(C int *y) { *y = -1; DONE }", "give each file a library of its own"},
        {"extern \"C\" R f(C int *y) { *y = -1; DONE }", "give each file a library of its own"}};
    const char *macros =
        _i ? "struct gkrt_call;\n#define R int\n#define C gkrt_call *,\n#define DONE return 0;\n"
           : "#define R void\n#define C\n#define DONE\n";
    put_text("new.cpp", format("%sR f(C int *y) { *y = 1; DONE }", macros));
    SHELL("${CXX:-c++} -shared -fPIC new.cpp -o new.so");
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        put_text("old.cpp", format("%s%s", macros, others[i][0]));
        put_text("g.gk", format("library l { host \"old.so\", \"new.so\"; } %s l.f(out i32 y[]); "
                                "output i32 y[]; y = f();",
                                _i ? "function" : "kernel"));
        SHELL("${CXX:-c++} -shared -fPIC old.cpp -o old.so");
        if (others[i][1])
            ASSERT_FAILS(GKC("run", "g.gk"), 1, others[i][1]);
        else
            ASSERT_PRINTS(GKC("run", "g.gk"), "y: i32[] = 1\n");
    }
}
END_TEST

static bool has_cxx(void)
{
    /* NOLINTNEXTLINE(cert-env33-c): CXX may be several words, and no test is running yet */
    return system("${CXX:-c++} --version >/dev/null 2>&1") == 0;
}

Suite *make_suite(void)
{
    Suite *suite = suite_create("host libraries");
    TCase *tests = add_case(suite, "host libraries");
    tcase_add_loop_test(tests, a_plan_carries_its_code, 0, 4);
    tcase_add_test(tests, what_a_kernel_links_against_stays_loaded);
    tcase_add_test(tests, a_kernel_that_exits_fails_the_run);
    tcase_add_test(tests, sources_are_never_overwritten);
    tcase_add_test(tests, check_tries_inplace_on_a_kernel_that_writes_only_a_part);
    tcase_add_test(tests, settings_reach_the_compiler);
    tcase_add_test(tests, shell_characters_stay_text);
    tcase_add_test(tests, plans_do_not_depend_on_the_folder);
    tcase_add_test(tests, libraries_keep_their_own_functions);
    tcase_add_test(tests, code_that_cannot_be_used_is_explained);
    tcase_add_loop_test(tests, signatures_are_compared, 0, 2);
    if (!has_cxx()) {
        skip_visibly(SKIP_TOOL, "C++ host kernels", "there is no C++ compiler");
        return suite;
    }
    tcase_add_test(tests, cxx_names_are_found);
    tcase_add_loop_test(tests, namesakes_in_other_files_never_win, 0, 2);
    return suite;
}
