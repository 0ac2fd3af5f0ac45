/* gkc in a build: dependency files, failures, warnings, repeatable plans and the kernel cache. */
#include <glob.h>
#include <signal.h>

#include "tests/compiler/projects.h"
#include "tests/support/safetensors.h"

static const char graph[] = "library k { host \"k.c\"; } kernel k.get(out i32 y[]);\n"
                            "output i32 y[]; y = get() + 1;\n";

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

/* It leaves a mark unless it is only asked what it would do. */
static void put_compiler(const char *commands)
{
    put_script(
        "cc", format("case \" $* \" in *' -### '* | *' -E '*) ;; *) touch '%s'; works=1;; esac\n%s",
                     here("mark"), commands));
}

/* With a cache and a compiler of its own. */
static void put_project(void)
{
    put_text("g.gk", graph);
    put_text("k.h", "#define VALUE 1\n");
    put_text("k.c", "#include \"k.h\"\nvoid get(int *y) { *y = VALUE; }\n");
    put_compiler("exec cc \"$@\"");
    setenv("CC", here("cc"), 1);
    setenv("GKC_CACHE_DIR", here("cache"), 1);
}

static bool compiler_ran(void)
{
    return unlink("mark") == 0;
}

static void assert_gives(int value, bool compiles)
{
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=host"));
    ck_assert_int_eq(compiler_ran(), compiles);
    ASSERT_CONTAINS(GKC("run", "g.gkp").out, format("= %d\n", value));
}

static const char *const inputs[] = {"main graph.gk",   "some dir/im#port.gk", "some dir/k.c",
                                     "some dir/a $b.h", "in clude/né.h",       "w 1.safetensors",
                                     "my machine.yaml", "my costs.yaml"};

static void put_inputs(void)
{
    static const float weight = 2;
    make_folder("some dir");
    make_folder("in clude");
    put_text(inputs[0],
             "import \"some dir/im#port.gk\"; const f32 w[] = file(\"w 1.safetensors\", \"w\");"
             "output f32 y[]; y = get(w);");
    put_text(inputs[1], "library k { host \"k.c\"; } kernel k.get(out f32 y[], in f32 x[]);");
    put_text(inputs[2], "#include \"a $b.h\"\nvoid get(float *y, const float *x) { *y = *x; }\n");
    put_text(inputs[3], "#include <né.h>\n");
    put_text(inputs[4], "\n");
    put_safetensors(inputs[5], "{\"w\":{\"dtype\":\"F32\",\"shape\":[],\"data_offsets\":[0,4]}}",
                    &weight, sizeof weight);
    put_text(inputs[6], "backend: host\n");
    ASSERT_SUCCEEDS(GKC("tune", inputs[0], "-I", "in clude", "--target", inputs[6], "-o", inputs[7],
                        "--iterations=1"));
}

/* The build tool itself is the judge of what the file says. */
START_TEST(every_file_that_was_read_triggers_a_rebuild)
{
    const char *tool = _i ? "ninja" : "make";
    const char *command =
        format("'%s' 'main graph.gk' -o 'the plan.gkp' --depfile plan.d -I 'in clude' "
               "--target 'my machine.yaml' --costs 'my costs.yaml' && touch mark",
               gkc_path());
    put_inputs();
    unsetenv("MAKEFLAGS");
    put_text("Makefile", format("the\\ plan.gkp:\n\t%s\n-include plan.d\n", command));
    put_text("build.ninja",
             format("rule r\n command = %s\n depfile = plan.d\nbuild the$ plan.gkp: r\n", command));
    ASSERT_SUCCEEDS(RUN(tool));
    ck_assert(compiler_ran());
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        ASSERT_SUCCEEDS(RUN(tool));
        ck_assert_msg(!compiler_ran(), "%s builds for no reason", tool);
        usleep(20000);
        ASSERT_SUCCEEDS(RUN("touch", inputs[i]));
        ASSERT_SUCCEEDS(RUN(tool));
        ck_assert_msg(compiler_ran(), "%s ignores %s", tool, inputs[i]);
    }
}
END_TEST

START_TEST(paths_are_relative_if_the_graphs_is)
{
    put_project();
    make_folder("build");
    put_text("m.yaml", "backend: host");
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=m.yaml", "--depfile=g.d"));
    ASSERT_CONTAINS(get_bytes("g.d", NULL), "\nk.h:\n");
    ASSERT_SUCCEEDS(GKC(here("g.gk"), "--target=m.yaml", "--depfile=g.d"));
    ASSERT_CONTAINS(get_bytes("g.d", NULL), format("\n%s:\n", here("m.yaml")));
    ck_assert_int_eq(chdir("build"), 0);
    ASSERT_SUCCEEDS(GKC("../g.gk", "--target=host", "--depfile=g.d"));
    ASSERT_CONTAINS(get_bytes("g.d", NULL), "\n../k.h:\n");
}
END_TEST

START_TEST(a_file_of_flags_is_followed)
{
    put_project();
    put_text("g.gk", "library k { host \"k.c\"; host_flags \"@flags\"; }"
                     "kernel k.get(out i32 y[]); output i32 y[]; y = get();");
    put_text("k.h", "");
    for (int value = 1; value <= 2; value++) {
        put_text("flags", format("-DVALUE=%d", value));
        assert_gives(value, true);
    }
    ASSERT_SUCCEEDS(GKC("g.gk", "--depfile=g.d"));
    ASSERT_CONTAINS(get_bytes("g.d", NULL), "\nflags:\n");
}
END_TEST

START_TEST(a_name_that_make_would_obey_is_refused)
{
    put_text("a;b.gk", "input f32 x[1];");
    ASSERT_FAILS(GKC("a;b.gk", "-o", "g.gkp", "--depfile=g.d"), 1, "cannot name a;b.gk");
    ck_assert_uint_eq(count_files("g.*"), 0);
}
END_TEST

START_TEST(a_failed_or_interrupted_run_changes_nothing)
{
    static const struct {
        const char *commands;
        int status;
    } ends[] = {{"exit 1", 1},
                {"kill -KILL $$", 1},
                {"kill -INT $PPID; exec sleep 60", 128 + SIGINT},
                {"kill -TERM $PPID; exec sleep 60", 128 + SIGTERM}};
    put_project();
    signal(SIGINT, SIG_DFL);
    make_folder("tmp");
    setenv("TMPDIR", here("tmp"), 1);
    put_text("g.gkp", "old plan");
    put_text("g.d", "old rule");
    put_script("cc", ends[_i].commands);
    ck_assert_int_eq(GKC("g.gk", "--target=host", "--depfile=g.d").status, ends[_i].status);
    ck_assert(file_holds("g.gkp", "old plan", 8) && file_holds("g.d", "old rule", 8));
    ck_assert_uint_eq(count_files("g.*"), 3);
    ck_assert_uint_eq(count_files("tmp/*") + count_files("cache/*"), 0);
}
END_TEST

START_TEST(a_kill_in_mid_write_keeps_the_old_output)
{
    put_text("g.gk", "const u8 c[1 << 20] = 1; output u8 y[]; op a(in c, out y) cost 1us;");
    put_text("g.gkp", "old plan");
    struct outcome killed = RUN("prlimit", "--fsize=65536", "--core=0", gkc_path(), "g.gk");
    ck_assert_int_ne(killed.status, 0);
    ck_assert(file_holds("g.gkp", "old plan", 8));
    ASSERT_SUCCEEDS(GKC("g.gk"));
    ASSERT_SUCCEEDS(GKC("verify", "g.gkp"));
}
END_TEST

START_TEST(warnings_can_be_hidden_or_made_errors)
{
    put_project();
    struct outcome clean = GKC("g.gk", "--target=host", "-Werror");
    ASSERT_PRINTS(clean, "");
    ck_assert_str_eq(clean.err, "");
    unlink("g.gkp");
    if (_i)
        put_text("k.h", "#warning careful\n#define VALUE 1\n");
    else
        put_text("g.gk", format("%s unused = get();", graph));
    for (int pass = 0; pass < 2; pass++) {
        ASSERT_FAILS(GKC("g.gk", "--target=host", "-Werror"), 1, "-Werror");
        ASSERT_FAILS(GKC("g.gk", "--target=host", "-Werror", "--quiet"), 1, "-Werror");
    }
    ck_assert_uint_eq(count_files("g.gkp"), 0);
    ASSERT_CONTAINS(GKC("g.gk", "--target=host").err, "warning");
    struct outcome quiet = GKC("g.gk", "--target=host", "--quiet");
    ASSERT_PRINTS(quiet, "");
    ck_assert_str_eq(quiet.err, "");
}
END_TEST

static void assert_plans_repeat(const char *text, const char *file, const char *source,
                                const char *target)
{
    const char *folders[] = {"one", "another, longer"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        make_folder(folders[i]);
        put_text(format("%s/g.gk", folders[i]), text);
        put_text(format("%s/%s", folders[i], file), source);
    }
    setenv("GKC_CACHE_DIR", here("cache"), 1);
    ASSERT_SUCCEEDS(GKC("one/g.gk", target, "--arch=sm_90", "-o", "first.gkp"));
    ASSERT_SUCCEEDS(GKC("one/g.gk", target, "--arch=sm_90", "-o", "cached.gkp"));
    sleep(1);
    ck_assert_int_eq(chdir(folders[1]), 0);
    ASSERT_SUCCEEDS(GKC(here("g.gk"), target, "--arch=sm_90", "--no-cache"));
    ck_assert(files_are_equal("g.gkp", "../first.gkp"));
    ck_assert(files_are_equal("g.gkp", "../cached.gkp"));
}

START_TEST(a_plan_depends_on_neither_place_nor_time)
{
    assert_plans_repeat(graph, "k.c",
                        "const char *stamp = __FILE__ __DATE__ __TIME__;"
                        "void get(int *y) { *y = *stamp; }",
                        "--target=host");
}
END_TEST

START_TEST(nor_does_its_cuda_code)
{
    assert_plans_repeat(
        "library k { cuda \"k.cu\"; cuda_flags \"-lineinfo\"; }"
        "kernel k.get(out i32 y[]) { threads 1; } function k.call(inout i32 y[]);"
        "output i32 y[]; y = get(); call(y);",
        "k.cu",
        "#include <assert.h>\n#include <gkrt_call.h>\n"
        "namespace { __device__ int hidden = 1; __global__ void add(int *y) { *y += hidden++; } }\n"
        "__global__ void get(int *y) { assert(y); *y = hidden + __TIME__[7] + __FILE__[1]; }\n"
        "extern \"C\" int call(gkrt_call *c, int *y) {\n"
        "    add<<<1, 1, 0, (cudaStream_t)c->stream>>>(y); return 0; }\n",
        "--target=cuda");
}
END_TEST

START_TEST(only_what_changed_is_compiled_again)
{
    put_project();
    assert_gives(2, true);
    assert_gives(2, false);
    put_text("g.gk", format("# More.\n\noutput i32 z[];\n%s z = get();", graph));
    assert_gives(2, false);
    ASSERT_SUCCEEDS(RUN("touch", "k.c", "k.h"));
    assert_gives(2, false);

    ASSERT_SUCCEEDS(RUN("cp", "-p", "k.h", "old.h"));
    put_text("k.h", "#define VALUE 2\n");
    ASSERT_SUCCEEDS(RUN("touch", "-r", "old.h", "k.h"));
    assert_gives(3, true);

    put_text("k.h", "#ifndef VALUE\n#define VALUE 3\n#endif\n");
    assert_gives(4, true);
    put_compiler("exec cc -DVALUE=4 \"$@\"");
    assert_gives(5, true);

    ASSERT_SUCCEEDS(GKC("g.gk", "--target=host", "--no-cache"));
    ck_assert(compiler_ran());
}
END_TEST

START_TEST(a_header_that_changes_during_the_build_is_not_kept)
{
    put_project();
    put_compiler(format("cc \"$@\" || exit\n"
                        "case \"$works$*\" in 1*k.c*) echo '#define VALUE 8' >'%s';; esac",
                        here("k.h")));
    assert_gives(2, true);
    assert_gives(9, true);
}
END_TEST

START_TEST(a_damaged_or_unusable_cache_does_no_harm)
{
    put_project();
    assert_gives(2, true);
    glob_t entries;
    ck_assert_int_eq(glob("cache/*", 0, NULL, &entries), 0);
    for (size_t i = 0, size; i < entries.gl_pathc; i++) {
        char *bytes = get_bytes(entries.gl_pathv[i], &size);
        bytes[size - 100] ^= 1;
        put_bytes(entries.gl_pathv[i], bytes, i % 2 ? size : size / 2);
    }
    globfree(&entries);
    assert_gives(2, true);
    assert_gives(2, false);
    setenv("GKC_CACHE_DIR", here("k.c/cache"), 1);
    assert_gives(2, true);
    setenv("GKC_CACHE_DIR", "", 1);
    assert_gives(2, true);
    assert_gives(2, true);
}
END_TEST

START_TEST(the_cache_is_trimmed_and_spares_other_files)
{
    put_project();
    assert_gives(2, true);
    put_text("cache/notes", "mine");
    size_t before = count_files("cache/*");
    setenv("GKC_CACHE_SIZE", "1", 1);
    put_text("k.h", "#define VALUE 2\n");
    assert_gives(3, true);
    ck_assert_uint_le(count_files("cache/*"), before);
    ck_assert(file_holds("cache/notes", "mine", 4));
    put_text("k.h", "#define VALUE 1\n");
    assert_gives(2, true);
}
END_TEST

START_TEST(many_compilers_share_a_cache)
{
    put_project();
    unsetenv("MAKEFLAGS");
    put_text("Makefile", format("all: 1 2 3 4 5 6\n1 2 3 4 5 6:\n\t'%s' g.gk --target=host -o $@\n",
                                gkc_path()));
    ASSERT_SUCCEEDS(RUN("make", "-j"));
    compiler_ran();
    assert_gives(2, false);
    for (int i = 1; i <= 6; i++)
        ck_assert(files_are_equal("g.gkp", format("%d", i)));
}
END_TEST

Suite *make_suite(void)
{
    struct pool pool = {0};
    Suite *suite = suite_create("gkc as a build step");
    TCase *tests = add_case(suite, "host");
    bool has_ninja = find_program(&pool, "ninja");
    if (!has_ninja)
        skip_visibly(SKIP_TOOL, "dependency files in Ninja", "there is no ninja");
    tcase_add_loop_test(tests, every_file_that_was_read_triggers_a_rebuild, 0, 1 + has_ninja);
    tcase_add_test(tests, paths_are_relative_if_the_graphs_is);
    tcase_add_test(tests, a_file_of_flags_is_followed);
    tcase_add_test(tests, a_name_that_make_would_obey_is_refused);
    tcase_add_loop_test(tests, a_failed_or_interrupted_run_changes_nothing, 0, 4);
    tcase_add_test(tests, a_kill_in_mid_write_keeps_the_old_output);
    tcase_add_loop_test(tests, warnings_can_be_hidden_or_made_errors, 0, 2);
    tcase_add_test(tests, a_plan_depends_on_neither_place_nor_time);
    tcase_add_test(tests, only_what_changed_is_compiled_again);
    tcase_add_test(tests, a_header_that_changes_during_the_build_is_not_kept);
    tcase_add_test(tests, a_damaged_or_unusable_cache_does_no_harm);
    tcase_add_test(tests, the_cache_is_trimmed_and_spares_other_files);
    tcase_add_test(tests, many_compilers_share_a_cache);
    if (GK_NVCC[0])
        tcase_add_test(tests, nor_does_its_cuda_code);
    else
        skip_visibly(SKIP_TOOLKIT, "repeatable CUDA code", "gkc was built without nvcc");
    pool_free(&pool);
    return suite;
}
