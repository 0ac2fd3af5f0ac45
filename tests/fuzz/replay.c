/* Each input that once made a fuzzer's target fail is tried again, in a process of its own. */
#include <glob.h>

#include "compiler/base/files.h"
#include "tests/fuzz/targets.h"
#include "tests/support/harness.h"

static glob_t findings;

START_TEST(a_finding_stays_mended)
{
    size_t size;
    const char *path = findings.gl_pathv[_i], *bytes = get_bytes(path, &size);
    put_text("kernels.gk", get_bytes(source_path("tests/compiler/cases/kernels.gk"), NULL));
    find_fuzz_target(base_name(path))((const uint8_t *)bytes, size);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("the fuzzers' findings");
    if (glob(source_path("tests/fuzz/findings/*"), 0, NULL, &findings) != 0)
        abort();
    tcase_add_loop_test(add_case(suite, "findings"), a_finding_stays_mended, 0,
                        (int)findings.gl_pathc);
    return suite;
}
