/* When gkc lacks memory, a disk or a library, it says so, keeps the old output and leaves no files.
 */
#include <stdio.h>

#include "tests/compiler/outcomes.h"
#include "tests/support/usage.h"

static void put_project(void)
{
    put_text("k.c", "void twice(float *y, const float *x) { *y = 2 * *x; }\n");
    put_text("m.yaml", "backend: host\nstreams: 2\nlaunch: 1us\n");
    put_text("w.gk", "output f32 w[1]; w[:] = 3;");
    ASSERT_SUCCEEDS(GKC("run", "w.gk", "--backend=host", "--out=w=w.safetensors"));
    ASSERT_SUCCEEDS(GKC("run", "w.gk", "--backend=host", "--out=w=x.npy"));
    ASSERT_SUCCEEDS(GKC("run", "w.gk", "--backend=host", "--out=w=x.npz"));
    put_text("x.json", "{\"weight_map\": {\"w\": \"w.safetensors\"}}");
    put_text("g.gk", "library k { host \"k.c\"; } kernel k.twice(out f32 y[1], in f32 x[1]);\n"
                     "const f32 w[1] = file(\"x.json\"); input f32 x[1]; output f32 y[1];\n"
                     "y = twice(x * w + 1);");
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=m.yaml"));
    make_folder("out");
    make_folder("temporary");
    setenv("TMPDIR", "temporary", 1);
}

static const char *const commands[] = {
    "g.gk --target=m.yaml -o out/result",
    "schedule g.gk --target=m.yaml --yaml -o out/result",
    "inspect g.gkp --json -o out/result",
    "inspect g.gkp --html -o out/result",
    "header g.gkp -o out/result",
    "run g.gkp --in x=x.npy --out y=out/result",
    "run g.gkp --in x=x.npz:w --out x=y.npz --out y=out/result",
};

static struct outcome run_short_of_memory(const char *command, long nth)
{
    return RUN("sh", "-c", format("SCARCE_AT=%ld LD_PRELOAD=$1 exec \"$0\" %s", nth, command),
               gkc_path(), build_path("tests/compiler/scarce.so"));
}

/* Unless GK_TEST_EVERY is set, a command with many allocations has an even sample of them fail. */
START_TEST(each_allocation_may_fail)
{
    enum { SAMPLE = 100 };
    put_project();
    ASSERT_SUCCEEDS(run_short_of_memory(commands[_i], 0));
    ck_assert_int_eq(rename("out/result", "wanted"), 0);
    long count = strtol(get_bytes("allocations", NULL), NULL, 10), errors = 0;
    for (long nth = 1; nth <= count; nth += getenv("GK_TEST_EVERY") ? 1 : count / SAMPLE + 1) {
        put_text("out/result", "old");
        struct outcome outcome = run_short_of_memory(commands[_i], nth);
        const char *what = format("allocation %ld of %ld: status %d: %.500s", nth, count,
                                  outcome.status, outcome.err);
        ck_assert_msg(outcome.status == 0 ? files_are_equal("out/result", "wanted")
                                          : outcome.status == 1 && *outcome.err &&
                                                file_holds("out/result", "old", 3),
                      "%s", what);
        ck_assert_msg(count_entries("out") == 3 && count_entries("temporary") == 2,
                      "files are left after %s", what);
        errors += outcome.status;
    }
    ck_assert_int_gt(errors, 5);
    /* Nor has the cache been given anything wrong. */
    ASSERT_SUCCEEDS(run_short_of_memory(commands[_i], 0));
    ck_assert(files_are_equal("out/result", "wanted"));
}
END_TEST

START_TEST(a_full_disk_is_reported)
{
    put_project();
    ck_assert_int_eq(symlink("/dev/full", "out/result"), 0);
    ASSERT_FAILS(RUN("sh", "-c", format("exec \"$0\" %s", commands[_i]), gkc_path()), 1,
                 "No space left on device");
    ck_assert_int_eq(count_entries("temporary"), 2);
}
END_TEST

START_TEST(a_missing_library_is_named)
{
    put_text("gone.c", "float factor(void) { return 2; }\n");
    put_text("k.c", "float factor(void);\nvoid get(float *y) { *y = factor(); }\n");
    put_text("g.gk", "library k { host \"k.c\"; link \"-L.\", \"-lgone\"; }"
                     "kernel k.get(out f32 y[]); output f32 y[]; y = get();");
    put_text("g.gkp", "old");
    ASSERT_FAILS(GKC("g.gk"), 1, "-lgone");
    ck_assert(file_holds("g.gkp", "old", 3));

    ASSERT_SUCCEEDS(RUN("cc", "-shared", "-fPIC", "gone.c", "-o", "libgone.so"));
    prefer_libraries_in(".");
    ASSERT_SUCCEEDS(GKC("g.gk"));
    ASSERT_SUCCEEDS(GKC("run", "g.gkp", "--out=y=y.bin"));
    ck_assert_int_eq(unlink("libgone.so"), 0);
    ASSERT_FAILS(GKC("run", "g.gkp", "--out=y=y.bin"), 1, "libgone.so");
    ck_assert(file_holds("y.bin", &(float){2}, sizeof(float)));
}
END_TEST

START_TEST(a_kernel_that_crashes_is_named)
{
    put_text("k.c", "void get(float *y) { *y = *(volatile float *)8; }\n");
    put_text("g.gk", "library k { host \"k.c\"; } kernel k.get(out f32 y[]); output f32 y[];"
                     "y = get();");
    put_text("y.bin", "old");
    ASSERT_FAILS(GKC("run", "g.gk", "--out=y=y.bin"), 1, "crashes");
    ASSERT_FAILS(GKC("run", "g.gk", "--out=y=y.bin", "--check"), 1, "get");
    ck_assert(file_holds("y.bin", "old", 3));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("shortages");
    TCase *tests = add_case(suite, "gkc");
    tcase_set_timeout(tests, 1800);
    if (IS_SANITIZED)
        skip_visibly(SKIP_BUILD, "failing allocations", "malloc cannot be replaced in this build");
    else
        tcase_add_loop_test(tests, each_allocation_may_fail, 0, COUNT_OF(commands));
    tcase_add_loop_test(tests, a_full_disk_is_reported, 0, COUNT_OF(commands));
    tcase_add_test(tests, a_missing_library_is_named);
    tcase_add_test(tests, a_kernel_that_crashes_is_named);
    return suite;
}
