/* The kernel cache must never serve stale code, however the change reaches the compiler. */
#include "compiler/toolchain/nvrtc.h"
#include "tests/compiler/projects.h"

/* `change` runs in a shell with V=1 and then with V=2, which the kernel must then give. */
struct scenario {
    const char *settings, *source, *change;
    const char *variable, *value; /* in gkc's environment; a % is the project's folder */
    const char *listed;           /* in the dependency file */
};

#define BY_MACRO "void f(int *y) { *y = V; }\n"
#define BY_HEADER "#include <v.h>\n" BY_MACRO
#define BY_CALL "int v(void);\nvoid f(int *y) { *y = v(); }\n"
#define MAKE_OBJECT "echo \"int v(void) { return $V; }\" >v.c; gcc -fPIC -c v.c;"
#define SHADOW "mkdir -p d1 d2; echo \"#define V $V\" >d$V/v.h"
#define LARGE "head -c 5000000 /dev/zero >pad;"

static const struct scenario on_the_host[] = {
    {"include \"d2\", \"d1\";", BY_HEADER, SHADOW, .listed = "d2/v.h"},
    {"", BY_HEADER, SHADOW, .variable = "CPATH", "d2:d1"},
    {"", "#if __has_include(\"2.h\")\n#define V 2\n#else\n#define V 1\n#endif\n" BY_MACRO,
     .change = "touch $V.h"},
    {"", "#include \"v.h\"\n" BY_MACRO,
     .change = "echo '#define V 1' >v.h; echo \"#define V $V\" >w.h;"
               "gcc -O3 -g -fPIC -fno-semantic-interposition w.h -o v.h.gch"},
    {"",
     "__asm__(\".data; held: .incbin \\\"v.bin\\\"; .text\");\n"
     "extern char held __attribute__((visibility(\"hidden\")));\n"
     "void f(int *y) { *y = held - '0'; }\n",
     "echo $V >v.bin", .listed = "v.bin"},
    {"",
     "__asm__(\".data; held: .include \\\"v.s\\\"; .text\");\n"
     "extern char held __attribute__((visibility(\"hidden\")));\n"
     "void f(int *y) { *y = held; }\n",
     .change = "echo .byte $V >v.s"},
    {"host_flags \"-specs=v.specs\";", BY_MACRO, "printf '*cpp:\\n+ -DV=%s\\n\\n' $V >v.specs",
     .listed = "v.specs"},
    {"host_flags \"@outer\";", BY_MACRO, "echo @inner >outer; echo -DV=$V >inner",
     .listed = "inner"},
    {"", BY_MACRO,
     "echo -DV=$V >v; echo '#!/bin/sh\nexec gcc $(cat \"${0%/*}/v\") \"$@\"' >cc; chmod +x cc",
     .variable = "CC", "%/cc"},
    /* A flag that leaves the preprocessed text alone, as another processor's -march=native may. */
    {"", "void f(int *y) { volatile char c = -1; *y = c < 0 ? 1 : 2; }\n",
     "[ $V = 1 ] && echo -fsigned-char >v || echo -funsigned-char >v;"
     "echo '#!/bin/sh\nexec gcc $(cat \"${0%/*}/v\") \"$@\"' >cc; chmod +x cc",
     .variable = "CC", "%/cc"},
    {"host_flags \"-Btools\";", "int v = 424242;\nvoid f(int *y) { *y = v; }\n",
     .change =
         "mkdir -p tools; echo \"#!/bin/sh\nfor s; do :; done; sed -i s/424242/$V/ \\$s; exec as "
         "\\\"\\$@\\\"\" >tools/as; chmod +x tools/as"},
    {"link \"-Ld2\", \"-Ld1\", \"-lv\";", BY_CALL,
     MAKE_OBJECT "mkdir -p d1 d2; ar rc d$V/libv.a v.o", .listed = "d2/libv.a"},
    {"link \"-L.\", \"-lv\";", BY_CALL, MAKE_OBJECT "[ $V = 2 ] || ar rcT libv.a v.o",
     .listed = "v.o"},
    {"link \"-L.\", \"-lv\";", BY_CALL,
     .change = MAKE_OBJECT LARGE "ar rc libv.a v.o pad; touch -d 2020-01-01 libv.a"},
    {"link \"-Wl,@v\";",
     "int v(void); int v1(void) { return 1; } int v2(void) { return 2; }\n" BY_CALL,
     "echo --defsym=v=v$V >v", .listed = "v"},
};

#define CUDA_BY_MACRO "extern \"C\" __global__ void f(int *y) { *y = 424240 + V; }\n"

static const struct scenario for_cuda[] = {
    {"", "#if __has_include(\"a/b/2.h\")\n#define V 2\n#else\n#define V 1\n#endif\n" CUDA_BY_MACRO,
     .change = "mkdir -p a/b; touch a/b/$V.h"},
    {"include \"d2\", \"d1\";", "#include <v.h>\n" CUDA_BY_MACRO, .change = SHADOW},
    {"", CUDA_BY_MACRO, "echo -DV=$V >v", .variable = "NVCC_APPEND_FLAGS", "--options-file %/v"},
};

static void put_project(const char *file, const char *settings, const char *source)
{
    put_text(file, source);
    put_text("g.gk", format("library l { %s \"%s\"; %s } kernel l.f(out i32 y[]) { threads 1; }"
                            "output i32 y[]; y = f();",
                            has_suffix(file, ".cu") ? "cuda" : "host", file, settings));
    setenv("GKC_CACHE_DIR", here("cache"), 1);
    setenv("CC", "gcc", 1);
}

static void begin(const char *file, const struct scenario *s)
{
    put_project(file, s->settings, s->source);
    const char *mark = s->value ? strchr(s->value, '%') : NULL;
    if (s->variable)
        setenv(s->variable,
               mark ? format("%.*s%s", (int)(mark - s->value), s->value, here(mark + 2)) : s->value,
               1);
}

START_TEST(host_code_is_never_stale)
{
    const struct scenario *s = &on_the_host[_i];
    begin("k.c", s);
    for (int value = 1; value <= 2; value++) {
        SHELL("V=%d; %s", value, s->change);
        ASSERT_PRINTS(GKC("run", "g.gk"), format("y: i32[] = %d\n", value));
    }
    if (!s->listed)
        return;
    ASSERT_SUCCEEDS(GKC("g.gk", "--depfile=g.d"));
    ASSERT_CONTAINS(get_bytes("g.d", NULL), format("%s:\n", s->listed));
}
END_TEST

START_TEST(cuda_code_is_never_stale)
{
    begin("k.cu", &for_cuda[_i]);
    /* So that nothing but the change alters the project's folder. */
    SHELL("mkdir cache out");
    for (int value = 1; value <= 2; value++) {
        SHELL("V=%d; %s", value, for_cuda[_i].change);
        ASSERT_SUCCEEDS(GKC("g.gk", "--arch=compute_80", "-o", "out/g.gkp"));
        ASSERT_SUCCEEDS(RUN("grep", "-qa", format("42424%d", value), "out/g.gkp"));
    }
}
END_TEST

/* A kernel and a function, so that every kind of job is there. */
START_TEST(a_second_build_only_probes)
{
    put_project("k.cu", "", "");
    put_text("k.cu", "#include <gkrt_call.h>\n__global__ void f(int *y) { *y = 1; }\n"
                     "int g(gkrt_call *, int *) { return 0; }\n");
    put_text("g.gk", "library l { cuda \"k.cu\"; } kernel l.f(out i32 y[]) { threads 1; }"
                     "function l.g(inout i32 y[]); output i32 y[]; y = f(); g(y);");
    static const char script[] =
        "case \" $* \" in *' -### '* | *' -E '* | *' -M '* | *--dryrun* | *--list-gpu-arch*) ;;\n"
        "*) echo \"$*\" >>'%s' ;; esac; exec %s \"$@\"";
    put_script("cc", format(script, here("ran"), "gcc"));
    put_script("nvcc", format(script, here("ran"), GK_NVCC));
    setenv("CC", here("cc"), 1);
    put_script("c++", format(script, here("ran"), "c++"));
    setenv("CXX", here("c++"), 1);
    setenv("NVCC", here("nvcc"), 1);
    ASSERT_SUCCEEDS(GKC("g.gk", "--arch=sm_90", "-o", "first.gkp"));
    put_text("ran", "");
    ASSERT_SUCCEEDS(GKC("g.gk", "--arch=sm_90"));
    ck_assert_str_eq(get_bytes("ran", NULL), "");
    ck_assert(files_are_equal("first.gkp", "g.gkp"));
}
END_TEST

static const char *sum_and_scale(const char *factor)
{
    return format("input f32 x[64, 8]; input f32 w[5]; output f32 y[64]; output f32 z[5];"
                  "y = sum(x, axis=1); z = exp(w) * %s;",
                  factor);
}

static size_t count_entries(void)
{
    struct pool pool = {0};
    size_t count = list_folder(&pool, "cache", ".gkc1").count;
    pool_free(&pool);
    return count;
}

/* The host adds an object and a link, and CUDA its PTX and a cubin. */
START_TEST(an_edit_compiles_only_its_own_kernel)
{
    const char *target = _i ? "--target=cuda" : "--target=host";
    setenv("GKC_CACHE_DIR", here("cache"), 1);
    put_text("g.gk", sum_and_scale("2"));
    ASSERT_SUCCEEDS(GKC("g.gk", target, "--arch=sm_90"));
    size_t before = count_entries();
    put_text("g.gk", sum_and_scale("3"));
    ASSERT_SUCCEEDS(GKC("g.gk", target, "--arch=sm_90"));
    ck_assert_uint_eq(count_entries(), before + 2);
    ASSERT_SUCCEEDS(GKC("g.gk", target, "--arch=sm_90", "--no-cache", "-o", "anew.gkp"));
    ck_assert(files_are_equal("anew.gkp", "g.gkp"));
}
END_TEST

START_TEST(expressions_need_nvrtc_or_nvcc)
{
    put_text("g.gk", sum_and_scale("2"));
    setenv(_i ? "NVCC" : "NVRTC", "./absent", 1);
    ASSERT_CONTAINS(GKC("g.gk", "--target=cuda", "--arch=sm_90", "--dump-after=build-code").err,
                    "cubin of (cuda) for sm_90");
    setenv(_i ? "NVRTC" : "NVCC", "./absent", 1);
    ASSERT_CONTAINS(GKC("g.gk", "--target=cuda").err, "cannot run the compiler");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("the kernel cache");
    TCase *tests = add_case(suite, "the kernel cache");
    bool has_nvrtc = find_nvrtc() && find_nvrtc()->ptxas;
    if (!has_programs("the kernel cache", "gcc", "ar"))
        return suite;
    tcase_add_loop_test(tests, host_code_is_never_stale, 0, COUNT_OF(on_the_host));
    tcase_add_loop_test(tests, an_edit_compiles_only_its_own_kernel, 0, has_nvrtc ? 2 : 1);
    if (!*GK_NVCC) {
        skip_visibly(SKIP_TOOLKIT, "the cache of CUDA code", "configure found no nvcc");
        return suite;
    }
    tcase_add_loop_test(tests, cuda_code_is_never_stale, 0, COUNT_OF(for_cuda));
    tcase_add_loop_test(tests, expressions_need_nvrtc_or_nvcc, 0, has_nvrtc ? 2 : 1);
    tcase_add_test(tests, a_second_build_only_probes);
    return suite;
}
