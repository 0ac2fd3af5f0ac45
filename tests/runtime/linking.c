/* The runtime and the dynamic linker: whose code a plan gets, and what libgkrt shows and needs. */
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/runtime/support/platforms.h"

/* Every such plan has the same library, file and kernel names. */
static gkrt_plan *compile_answer(int answer, const char *link_flag)
{
    put_text("answer.c", format("void answer(int *y) { *y = %d; }\n", answer));
    ASSERT_SUCCEEDS(RUN("cc", "-g", "-shared", "-fPIC", link_flag, "answer.c", "-o", "answer.so"));
    return compile("library own { host \"answer.so\"; } kernel own.answer(out i32 y[]);"
                   "output i32 y[]; y = answer();");
}

static void assert_answers(gkrt_instance *instance, int32_t answer)
{
    run(instance, NULL);
    ASSERT_TENSOR(instance, "y", answer);
}

static size_t count_matches(const char *pattern)
{
    glob_t found;
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* A library that cannot be unloaded keeps its path after its descriptor is closed. */
static const char *const link_flags[] = {"-Wl,-soname,answer.so", "-Wl,-z,nodelete"};

START_TEST(plans_get_their_own_code)
{
    gkrt_plan *plans[3];
    gkrt_instance *instances[3];
    for (int i = 0; i < 3; i++)
        plans[i] = compile_answer(40 + i, link_flags[_i]);
    size_t descriptors = count_matches("/proc/self/fd/*");
    for (int i = 0; i < 3; i++) {
        gkrt_instance *alone = instantiate(plans[i], GKRT_REPLAY_AUTO);
        assert_answers(alone, 40 + i);
        gkrt_instance_destroy(alone);
    }
    for (int i = 3; i-- > 0;)
        instances[i] = instantiate(plans[i], GKRT_REPLAY_AUTO);
    for (int i = 0; i < 3; i++) {
        assert_answers(instances[i], 40 + i);
        gkrt_instance_destroy(instances[i]);
        gkrt_plan_close(plans[i]);
    }
    ck_assert_uint_eq(count_matches("/proc/self/fd/*"), descriptors);
}
END_TEST

START_TEST(opening_and_verifying_run_no_code)
{
    put_text("noisy.c", "#include <stdio.h>\n"
                        "__attribute__((constructor)) static void mark(void)\n"
                        "{ fclose(fopen(\"loaded\", \"w\")); }\n"
                        "void one(int *y) { *y = 1; }\n");
    gkrt_plan *plan = compile("library own { host \"noisy.c\"; } kernel own.one(out i32 y[]);"
                              "output i32 y[]; y = one();");
    ASSERT_OK(gkrt_plan_verify(plan));
    ck_assert_int_ne(access("loaded", F_OK), 0);
    gkrt_instance_destroy(instantiate(plan, GKRT_REPLAY_AUTO));
    ck_assert_int_eq(access("loaded", F_OK), 0);
    gkrt_plan_close(plan);
}
END_TEST

static const char *shared_library(void)
{
    return build_path(".libs/libgkrt.so");
}

static char *output_of(struct outcome outcome)
{
    ASSERT_SUCCEEDS(outcome);
    return (char *)outcome.out;
}

START_TEST(the_library_exports_just_its_header)
{
    const char *header = get_bytes(source_path("runtime/gkrt.h"), NULL);
    char *symbols = output_of(RUN("nm", "-D", "-P", "--defined-only", shared_library())), name[128];
    for (const char *at = header; (at = strstr(at, "gkrt_")); at += strlen(name))
        if (sscanf(at, "%127[a-z_]", name) == 1 && at[strlen(name)] == '(' &&
            strcmp(name, "gkrt_callback") != 0)
            ck_assert_msg(strstr(symbols, format("%s@@GKRT_", name)),
                          "%s is not exported with a version", name);
    for (char *line = strtok(symbols, "\n"); line; line = strtok(NULL, "\n"))
        if (sscanf(line, "%127[^@ ]", name) == 1 && strncmp(name, "GKRT_", 5) != 0)
            ck_assert_msg(strncmp(name, "gkrt_", 5) == 0 && strstr(line, "@GKRT_") &&
                              strstr(header, format("%s(", name)),
                          "%s is exported", name);
}
END_TEST

START_TEST(the_library_needs_only_libc)
{
    /* Older glibc has the second and third apart; the rest come with sanitizers. */
    static const char allowed[] = " libc libdl libpthread libasan libubsan libtsan ";
    char *headers = output_of(RUN("objdump", "-p", shared_library())), name[128];
    ASSERT_CONTAINS(headers, "NEEDED");
    for (char *line = strtok(headers, "\n"); line; line = strtok(NULL, "\n"))
        if (sscanf(line, " NEEDED %127[^.]", name) == 1 && strncmp(name, "ld-", 3) != 0)
            ck_assert_msg(strstr(allowed, format(" %s ", name)), "libgkrt needs %s", name);
}
END_TEST

#ifdef __OPTIMIZE__
static const bool is_optimised = true;
#else
static const bool is_optimised = false;
#endif

START_TEST(the_stripped_library_is_small)
{
    size_t size;
    ASSERT_SUCCEEDS(RUN("strip", "-o", "stripped.so", shared_library()));
    const char *bytes = get_bytes("stripped.so", &size);
    if (memmem(bytes, size, "san_", 4) || memmem(bytes, size, "gcov", 4) || !is_optimised)
        skip_visibly(SKIP_BUILD, "libgkrt's size", "it is instrumented or not optimised");
    else
        ck_assert_uint_le(size, 320 << 10);
}
END_TEST

static const char *const dialects[][3] = {
    {"cc", "c", "-std=c99"}, {"cc", "c", "-std=c11"}, {"c++", "c++", "-std=c++11"}};

/* The header is copied, so that no other of the project's is within its reach. */
START_TEST(the_header_compiles_alone)
{
    const char *const *dialect = dialects[_i];
    put_text("gkrt.h", get_bytes(source_path("runtime/gkrt.h"), NULL));
    put_text("user.c", "#include \"gkrt.h\"\n#include \"gkrt.h\"\n"
                       "int main(void) { return *gkrt_last_error(); }\n");
    ASSERT_SUCCEEDS(RUN(dialect[0], "-x", dialect[1], dialect[2], "-pedantic", "-Wall", "-Wextra",
                        "-Werror", "-c", "user.c"));
    ASSERT_CONTAINS(output_of(RUN("nm", "-P", "user.o")), "gkrt_last_error U");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("linking");
    TCase *tests = add_case(suite, "libraries");
    tcase_add_loop_test(tests, plans_get_their_own_code, 0, COUNT_OF(link_flags));
    tcase_add_test(tests, opening_and_verifying_run_no_code);
    tcase_add_loop_test(tests, the_header_compiles_alone, 0, COUNT_OF(dialects));
    if (access(shared_library(), F_OK) == 0) {
        tcase_add_test(tests, the_library_exports_just_its_header);
        tcase_add_test(tests, the_library_needs_only_libc);
        tcase_add_test(tests, the_stripped_library_is_small);
    } else {
        skip_visibly(SKIP_BUILD, "libgkrt's symbols and dependencies",
                     "no shared library was built");
    }
    return suite;
}
