/* The passes' dumps against golden files, the checkers against broken modules and schedules, and
 * the driver's rules.
 *
 * The first line of golden/NAME.gk has a command, and NAME.dump has what that must print to
 * standard error. With GK_TEST_UPDATE=1 the dumps are written instead; read the difference before
 * keeping it. */
#include <glob.h>
#include <unistd.h>

#include "compiler/base/memory_file.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/passes.h"
#include "compiler/ir/print.h"
#include "tests/compiler/reports.h"

static glob_t golden;

static const char *dump_of(const char *graph)
{
    return format("%.*s.dump", (int)(strlen(graph) - strlen(".gk")), graph);
}

START_TEST(a_dump_is_as_it_was)
{
    const char *path = golden.gl_pathv[_i], *name = strrchr(path, '/') + 1,
               *text = get_bytes(path, NULL), *command = text + strlen("# gkc ");
    put_text(name, text);
    const char *code = format("%.*s.ptx", (int)(strlen(path) - strlen(".gk")), path);
    if (access(code, F_OK) == 0)
        put_text(strrchr(code, '/') + 1, get_bytes(code, NULL));
    struct outcome run =
        RUN("sh", "-c", format("\"$0\" %.*s %s", (int)strcspn(command, "\n"), command, name),
            gkc_path());
    ASSERT_SUCCEEDS(run);
    if (getenv("GK_TEST_UPDATE"))
        put_text(dump_of(path), run.err);
    put_text("dump", run.err);
    struct outcome difference = RUN("diff", "-u", dump_of(path), "dump");
    ck_assert_msg(difference.status == 0, "%.3000s%s", difference.out, difference.err);
}
END_TEST

START_TEST(every_pass_has_a_golden_dump_and_a_row_in_the_manual)
{
    const char *all = "\n";
    for (size_t i = 0; i < golden.gl_pathc; i++)
        all = format("%s%s", all, get_bytes(dump_of(golden.gl_pathv[i]), NULL));
    for (const struct pass *pass = passes; pass->name; pass++)
        ck_assert_msg(strstr(all, format("\n== %s\n", pass->name)),
                      "no file of tests/compiler/golden shows the pass '%s'", pass->name);
    const char *page = get_bytes(source_path("docs/internals/passes.md"), NULL);
    for (const struct pass *pass = passes; pass->name; pass++) {
        page = strstr(
            page, format("\n| `%s` | %s|", pass->name, works_on_each_target(pass) ? "yes " : ""));
        ck_assert_msg(page, "docs/internals/passes.md has no row for '%s' in its place",
                      pass->name);
    }
}
END_TEST

static const char sample[] =
    "input f32 x[8]; output f32 y[8]; temp f32 t[8];\n"
    "op first(in x, out t[:4]) cost 1us; op second(in x, out t[4:]) cost 1us;\n"
    "repeat 2 { temp f32 u[8]; op there(in t, out u); op back(in u, out t); }\n"
    "op last(in t, out y) cost 1us;\n";

START_TEST(all_passes_are_dumped_and_timed_in_order_and_change_no_byte)
{
    put_text("g.gk", sample);
    ASSERT_SUCCEEDS(GKC("g.gk", "-o", "plain.gkp"));
    struct outcome dumped = GKC("g.gk", "-o", "dumped.gkp", "--dump-after", "all"),
                   timed = GKC("g.gk", "-o", "timed.gkp", "--time-passes");
    ck_assert(!*dumped.out && !*timed.out);
    const char *dump = format("\n%s", dumped.err), *times = timed.err;
    for (const struct pass *pass = passes; pass->name; pass++) {
        dump = strstr(dump, format("\n== %s\n", pass->name));
        times = strstr(times, format("\n%s ", pass->name));
        ck_assert_msg(dump && times, "'%s' is missing or out of order", pass->name);
        const char *line = format("%.*s", (int)strcspn(times + 1, "\n"), times + 1);
        ck_assert(strstr(line, " ms ") && strstr(line, " MiB"));
    }
    ASSERT_CONTAINS(dumped.err, "== drop-checks\n(unchanged)\n");
    ASSERT_SUCCEEDS(RUN("cmp", "plain.gkp", "dumped.gkp"));
    ASSERT_SUCCEEDS(RUN("cmp", "plain.gkp", "timed.gkp"));
}
END_TEST

START_TEST(an_unknown_pass_is_refused_with_the_known_ones)
{
    struct outcome run = GKC("schedule", "g.gk", "--dump-after", "fusion");
    ck_assert_int_eq(run.status, 2);
    ASSERT_CONTAINS(run.err, "vectorise, lower");
}
END_TEST

struct scheduled_sample {
    struct memory_file messages;
    struct diagnostics diagnostics;
    struct compile_options options;
    struct compilation compilation;
};

static struct target *schedule_sample(struct scheduled_sample *s)
{
    put_text("g.gk", sample);
    s->diagnostics = (struct diagnostics){.stream = open_memory_file(&s->messages)};
    s->options = usual_compile_options();
    s->options.verify_each = true;
    ck_assert(begin_compilation("g.gk", &s->options, &s->diagnostics, &s->compilation) &&
              run_passes(&s->compilation, "launches", "schedule"));
    return s->compilation.targets.items;
}

static void expect_message(struct scheduled_sample *s, const char *wanted)
{
    end_compilation(&s->compilation);
    char *text = close_memory_file(&s->messages);
    ASSERT_CONTAINS(text, wanted);
    free(text);
}

enum { MODULE_FAULTS = 12, SCHEDULE_FAULTS = 4 };

/* Returns what the checker must say. */
static const char *break_module(struct module *m, int fault)
{
    struct op *ops = m->blocks.items[0].ops.items, *inner = m->blocks.items[1].ops.items;
    switch (fault) {
    case 0:
        edit_access(m, ops, 0)->mode |= WRITES;
        return "writes an input";
    case 1:
        edit_access(m, ops, 1)->buffer = (uint32_t)m->buffers.count;
        return "a buffer that does not exist";
    case 2:
        m->coords.items[op_access(m, ops, 1)->box + 1] = 9;
        return "a box outside its buffer";
    case 3:
        edit_access(m, ops + 1, 1)->offset++;
        return "a view outside its buffer";
    case 4:
        ops[1].accesses = ops[0].accesses;
        return "shares an access";
    case 5:
        edit_access(m, ops + 3, 0)->buffer = op_access(m, inner, 1)->buffer;
        return "a temporary outside the block";
    case 6:
        ops[0].kind = KERNEL_OP;
        return "not of the kind";
    case 7:
        ops[0].is_coherence_copy = true;
        return "before placement";
    case 8:
        m->blocks.items[1].parent = 1;
        return "is not a body of block 0";
    case 9:
        m->blocks.items[0].ops.count--;
        return "are not those of its ops";
    case 10:
        free_dependencies(m);
        return "an analysis that is gone";
    default:
        invalidate_analyses(m);
        m->blocks.items[0].ops.count = 2;
        return "does not belong to exactly one op";
    }
}

START_TEST(the_checker_finds_a_broken_module)
{
    struct scheduled_sample s;
    struct module *module = &schedule_sample(&s)->module;
    const char *wanted = break_module(module, _i);
    ck_assert(!check_module(module, &s.diagnostics));
    expect_message(&s, wanted);
}
END_TEST

START_TEST(the_checker_finds_a_broken_schedule)
{
    static const char *const wanted[] = {"each op once", "before one that it depends on",
                                         "misaligned", "outside its arena"};
    struct scheduled_sample s;
    struct scheduler *scheduler = &schedule_sample(&s)->scheduler;
    struct schedule *body = &scheduler->blocks[1].schedule;
    body->order[0] = _i < 2 ? 1 : 0;
    body->order[1] = _i == 1 ? 0 : 1;
    body->offset[0] += _i == 2 ? 4 : _i == 3 ? 256 : 0;
    ck_assert(!check_schedule(scheduler, &s.diagnostics));
    expect_message(&s, wanted[_i]);
}
END_TEST

START_TEST(a_fault_is_laid_to_the_pass_before_it)
{
    struct scheduled_sample s;
    break_module(&schedule_sample(&s)->module, 0);
    ck_assert(!run_passes(&s.compilation, "spare-memory", "verify"));
    expect_message(&s, "found after the pass 'spare-memory'");
}
END_TEST

START_TEST(a_pass_does_not_run_without_what_it_needs)
{
    struct scheduled_sample s;
    schedule_sample(&s);
    ck_assert(!run_passes(&s.compilation, "emit", "emit"));
    expect_message(&s, "'emit' needs what 'dependent-launch' gives, but that has not run");
}
END_TEST

START_TEST(a_clone_shares_nothing_that_a_pass_rewrites)
{
    struct scheduled_sample s;
    struct module *module = &schedule_sample(&s)->module, clone = clone_module(module);
    struct memory_file before, after;
    print_module(module, open_memory_file(&before));
    for (int fault = 0; fault < 9; fault++)
        break_module(&clone, fault);
    module_free(&clone);
    print_module(module, open_memory_file(&after));
    ck_assert_str_eq(before.text.items, after.text.items);
    free(close_memory_file(&before));
    free(close_memory_file(&after));
    expect_message(&s, "");
}
END_TEST

static const char kinds_of_kernel[] =
    "library c { host \"k.c\"; } library both { host \"k.c\"; cuda \"k.ptx\"; }"
    "kernel c.compute(out f32 y[1], in f32 x[1]); kernel c.print(in f32 x[1]) { effect; }"
    "kernel both.anywhere(out f32 y[1], in f32 x[1]) { threads 1; }"
    "input f32 x[1]; output f32 y[1];";

static const struct {
    const char *graph, *first_target;
} default_targets[] = {{"y = x;", "cuda"},
                       {"y = anywhere(x);", "cuda"},
                       {"y = compute(anywhere(x));", "cuda"},
                       {"on host { y = compute(x); }", "cuda"},
                       {"y = compute(x);", "host"},
                       {"y = x; print(y);", "host"},
                       {"op unknown(in x, out y);", "abstract"},
                       /* These two need nvcc. */
                       {"y = 2 * x; print(y);", "cuda"},
                       {"y = 2 * compute(x);", "host"}};

START_TEST(only_a_host_program_goes_without_a_cuda_target)
{
    put_text("g.gk", format("%s %s", kinds_of_kernel, default_targets[_i].graph));
    ck_assert_str_eq(text_at(report_of(GKC("schedule", "g.gk", "--json")), "target"),
                     default_targets[_i].first_target);
}
END_TEST

/* Each has something that only its code tells, and that changes the schedule. */
static const char *const real_kernels[] = {
    "__launch_bounds__(32) step(float *y, const float *x, int n) { y[threadIdx.x] = x[n - 1]; }",
    "__cluster_dims__(8, 1, 1) step(float *y, const float *x, int n) { y[threadIdx.x] = x[n - 1]; "
    "}",
    "step(float *__restrict__ y, const float *__restrict__ x, int n) {"
    " for (int i = threadIdx.x; i < n; i += 256) { y[i] = x[i]; __syncthreads(); y[i] += x[n - 1 - "
    "i]; } }"};

START_TEST(a_schedule_is_what_its_plan_holds)
{
    put_text("k.cu", format("extern \"C\" __global__ void %s", real_kernels[_i]));
    put_text("g.gk", "library k { cuda \"k.cu\"; }"
                     "kernel k.step(out f32 y[n], in f32 x[n], i32 n) { threads n; flops 1e4 * n; }"
                     "input f32 x[600]; output f32 y[600]; y = step(step(step(x)));");
    ASSERT_SUCCEEDS(GKC("g.gk", "--arch=sm_90", "-o", "g.gkp"));
    const char *planned = GKC("inspect", "g.gkp", "--json").out;
    ASSERT_CONTAINS(planned, "total_cost");
    ck_assert(strcmp(GKC("schedule", "g.gk", "--arch=sm_90", "--json").out, planned) == 0);
    ck_assert_str_eq(GKC("schedule", "g.gk", "--arch=sm_90").out, GKC("inspect", "g.gkp").out);
    /* Without the code it still reports, from the declaration alone. */
    ck_assert_int_eq(remove("k.cu"), 0);
    struct outcome guessed = GKC("schedule", "g.gk", "--arch=sm_90", "--json");
    ck_assert(guessed.status == 0 && strcmp(guessed.out, planned) != 0);
}
END_TEST

/* The sine after the reduction calls the maths library after a barrier. */
START_TEST(a_report_on_generated_kernels_runs_no_compiler)
{
    put_text("g.gk", "input f64 x[64, 4096]; output f64 y[64];"
                     "y = sin(sum(x * sin(sum(x, axis=0)), axis=1));");
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=cuda", "--arch=sm_90", "-o", "g.gkp"));
    setenv("NVCC", "/bin/false", 1);
    ck_assert_str_eq(GKC("schedule", "g.gk", "--target=cuda", "--arch=sm_90", "--json").out,
                     GKC("inspect", "g.gkp", "--json").out);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("passes");
    TCase *dumps = add_case(suite, "dumps"), *checkers = add_case(suite, "checkers"),
          *driver = add_case(suite, "driver");
    glob(source_path("tests/compiler/golden/*.gk"), 0, NULL, &golden);
    tcase_add_loop_test(dumps, a_dump_is_as_it_was, 0, (int)golden.gl_pathc);
    tcase_add_test(dumps, every_pass_has_a_golden_dump_and_a_row_in_the_manual);
    tcase_add_test(dumps, all_passes_are_dumped_and_timed_in_order_and_change_no_byte);
    tcase_add_test(dumps, an_unknown_pass_is_refused_with_the_known_ones);
    tcase_add_loop_test(checkers, the_checker_finds_a_broken_module, 0, MODULE_FAULTS);
    tcase_add_loop_test(checkers, the_checker_finds_a_broken_schedule, 0, SCHEDULE_FAULTS);
    tcase_add_test(checkers, a_fault_is_laid_to_the_pass_before_it);
    tcase_add_test(checkers, a_pass_does_not_run_without_what_it_needs);
    tcase_add_test(checkers, a_clone_shares_nothing_that_a_pass_rewrites);
    tcase_add_loop_test(driver, only_a_host_program_goes_without_a_cuda_target, 0,
                        COUNT_OF(default_targets) - (*GK_NVCC ? 0 : 2));
    if (*GK_NVCC) {
        tcase_add_loop_test(driver, a_schedule_is_what_its_plan_holds, 0, COUNT_OF(real_kernels));
        tcase_add_test(driver, a_report_on_generated_kernels_runs_no_compiler);
    } else {
        skip_visibly(SKIP_TOOLKIT, "reports that read CUDA kernels", "there is no nvcc");
    }
    return suite;
}
