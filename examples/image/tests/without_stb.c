/* Takes the place of the example's tests where they cannot be built, and says so. */
#include "tests/support/harness.h"

Suite *make_suite(void)
{
    skip_visibly(SKIP_TOOL, "the image example", "configure found no stb");
    return suite_create("image example");
}
