/* The PyTorch example agrees with PyTorch, wherever python3 can import it. */
#include <unistd.h>

#include "tests/runtime/support/platforms.h"

static const char *shared_library(void)
{
    return build_path(".libs/libgkrt.so");
}

static const char *run_example(const char *target, const char *device)
{
    ASSERT_SUCCEEDS(GKC(source_path("examples/pytorch/accumulate.gk"), "-o", "accumulate.gkp",
                        "--target", target));
    struct outcome outcome =
        RUN("python3", source_path("examples/pytorch/accumulate.py"), "accumulate.gkp", "--device",
            device, "--library", shared_library());
    ck_assert_msg(outcome.status == 0, "%.500s%.2500s", outcome.out, outcome.err);
    return outcome.out;
}

START_TEST(it_runs_on_cpu_tensors)
{
    ck_assert_str_eq(run_example("host", "cpu"), "host: ok\n");
}
END_TEST

START_TEST(it_runs_on_streams_and_in_a_capture)
{
    ck_assert_str_eq(run_example("cuda", "cuda"),
                     "default stream: ok\nside stream: ok\ncaptured graph: ok\n");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("pytorch");
    if (access(shared_library(), F_OK) != 0) {
        skip_visibly(SKIP_BUILD, "the PyTorch example", "no shared library was built");
    } else if (!python_agrees("u.find_spec('torch')")) {
        skip_visibly(SKIP_TOOL, "the PyTorch example", "there is no python3 with PyTorch");
    } else {
        tcase_add_test(add_case(suite, "host"), it_runs_on_cpu_tensors);
        if (!is_available(GPU, "pytorch"))
            return suite;
        if (python_agrees("__import__('torch').version.cuda"))
            tcase_add_test(add_case(suite, "gpu"), it_runs_on_streams_and_in_a_capture);
        else
            skip_visibly(SKIP_TOOL, "pytorch (gpu)", "this PyTorch was built without CUDA");
    }
    return suite;
}
