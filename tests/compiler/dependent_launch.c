/* Which kernels get prepared copies, what those hold, and which ops use them. */
#include <sys/stat.h>

#include "compiler/ptx/prepare.h"
#include "runtime/plan/plan.h"
#include "tests/compiler/reports.h"

static struct pool pool;

static const char *module_of(const char *target, const char *declarations, const char *body)
{
    return format(".version 7.0\n.target %s\n.address_size 64\n%s\n"
                  ".visible .entry f(.param .u64 y /* ) */)\n.maxntid 64\n{\n"
                  ".reg .b64 %%a, %%b; .reg .b32 %%v; ld.param.u64 %%a, [y];\n%s\nret; }\n",
                  target, declarations, body);
}

static struct preparation prepare(const char *text)
{
    const struct ptx_module *module = parse_ptx(&pool, text);
    return module ? prepare_ptx(&pool, module,
                                &(copy_requests){&(struct copy_request){"f", true}, 1, 1}, false)
                  : (struct preparation){0};
}

static const char *rewritten(const char *text, bool inserts_wait)
{
    ptx_statement_list body = {0};
    parse_ptx_statements(&pool, text, &body);
    if (inserts_wait)
        insert_wait(&pool, &body, true, false);
    else
        delay_stores(&pool, &body);
    text = print_ptx(&pool, &body);
    return text;
}

static unsigned occurrences(const char *text, const char *part)
{
    unsigned count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

#define LOAD "ld.global.nc.u32 %v, [%a];"
#define STORE "st.global.u32 [%a], %v;"

static const char functions[] =
    ".global .u32 counter;\n"
    ".func (.reg .b32 %v) inner(.reg .b64 %a) { " LOAD " ret; }\n"
    ".func (.reg .b32 %v) outer(.reg .b64 %a) { call.uni (%v), inner, (%a); ret; }\n"
    ".func unused() { ret; }\n"
    ".visible .entry other() { call unused; ret; }\n";

/* W marks where a wait belongs. That of a branch lies on its way. */
static const char *const waiting_bodies[] = {
    "add.u64 %a, %a, 4; W" STORE,
    "@%p W bra done; @!%q W bra done; W" LOAD "done: " STORE,
    "@%p bra near; mov.b64 {%v, %w}, %a; near: @%q W bra far; W @%p " LOAD "far: " STORE,
    "@%p W bra loop; W mul.lo.u32 %v, %v, 3; loop: add.u32 %v, %v, 1; " STORE "@%p bra loop;",
    "\n.loc 1 2 3\nmov.u32 %v, 1; W mov.u64 %b, %globaltimer;",
    "W @%p ret;" STORE,
    "W bar.sync 0;",
    "prefetch.global.L2 [%a]; W prefetch.global.L1 [%a];",
    "W { .reg .b32 %x; mov.u32 %x, 0; }",
    "W ld.u32 %v, [%a];",
};

static const char *without(const char *text, const char *part)
{
    for (const char *at; (at = strstr(text, part));)
        text = format("%.*s%s", (int)(at - text), text, at + strlen(part));
    return text;
}

START_TEST(every_way_out_of_the_prelude_waits_once)
{
    const char *marked = waiting_bodies[_i];
    const char *made = rewritten(format("{%s }", without(marked, "W")), true);
    ck_assert_uint_eq(occurrences(made, "griddepcontrol.wait"), occurrences(marked, "W"));
    for (const char *mark = marked; (mark = strchr(mark, 'W')); mark++) {
        const char *rest = mark + 1 + strspn(mark + 1, " "),
                   *wait = strstr(made, "griddepcontrol.wait");
        if (strncmp(rest, "bra", 3) == 0) {
            const char *guard = mark;
            while (*guard != '@')
                guard--;
            const char *branch = strstr(made, format("%.*s bra $", (int)(mark - guard), guard));
            ck_assert_msg(branch, "%s", made);
            branch = strchr(branch, '$');
            wait = strstr(
                made, format("%.*s:\n\tgriddepcontrol.wait", (int)strcspn(branch, ";"), branch));
        }
        const char *next = strchr(strstr(wait, "launch_dependents"), '\t') + 1;
        ck_assert_msg(strncmp(next, rest, 6) == 0, "'%s' follows the wait, not '%s'", next, rest);
    }
}
END_TEST

START_TEST(a_thread_that_only_returns_waits_in_place)
{
    ASSERT_CONTAINS(rewritten("{ @!%p bra done; " STORE " done: ret; }", true),
                    "@!%p griddepcontrol.wait;\n\t@!%p bra done;");
}
END_TEST

START_TEST(stubs_lie_within_the_copy)
{
    struct preparation made = prepare(module_of("sm_90", "", "@%p bra far; " LOAD "far: " STORE));
    const struct ptx_function *f =
        find_ptx_function(parse_ptx(&pool, made.text), ptx_span(made.copies.items->symbol));
    unsigned waits = 0;
    EACH(s, f->body)
        waits += ptx_has(s, ".wait");
    ck_assert_uint_eq(waits, 2);
}
END_TEST

START_TEST(a_copy_waits_first_and_has_plain_loads)
{
    const char *text =
        module_of("sm_80", functions, LOAD "call (%v), outer, (%a); mov.u64 %a, inner;");
    struct preparation made = prepare(text);
    ck_assert_uint_eq(made.copies.count, 1);
    ck_assert(strncmp(made.text, ".version 7.8\n.target sm_90\n", 27) == 0);
    const char *original = strstr(text, ".address_size"), *kept = strstr(made.text, original);
    ck_assert_ptr_nonnull(kept);
    const char *added = kept + strlen(original);
    static const char *const absent[] = {".nc",   "counter",  "unused",
                                         "other", ", inner,", ", outer,"};
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        ck_assert_msg(!strstr(added, absent[i]), "'%s' is in %s", absent[i], added);
    ck_assert_uint_eq(occurrences(added, "ld.global.u32 %v"), 2);
    ck_assert_uint_eq(occurrences(added, "griddepcontrol.wait"), 1);
    ASSERT_CONTAINS(added, "mov.u64 %a, inner;");
    const char *copy = strstr(added, format(".entry %s(", made.copies.items->symbol));
    ck_assert(copy && strstr(copy, "griddepcontrol.wait") < strstr(copy, "ld.global"));

    const struct ptx_function *f =
        find_ptx_function(parse_ptx(&pool, made.text), ptx_span(made.copies.items->symbol));
    ck_assert(f->parameters.count == 2 && f->parameters.items[1].bytes == 4);
    ck_assert_uint_eq(f->bounds.most_threads, 64);
}
END_TEST

START_TEST(stores_are_delayed_only_past_what_cannot_tell)
{
    static const char store[] = "@%p st.global.v2.u32 [%a + 8], {%v, %w};";
    static const char *const passing[] = {"ld.global.nc.v2.u32 {%x, %y}, [%a];",
                                          "@!%p add.u32 %x, %v, %w;", ".loc 1 2 3",
                                          "ld.param.u32 %vv, [n];"};
    static const char *const stopping[] = {"ld.global.nc.v2.u32 {%x, %w}, [%b];",
                                           "add.u64 %a, %a, 4;",
                                           "setp.eq.u32 %q|%p, %x, 0;",
                                           "ld.global.u32 %x, [%b];",
                                           "ld.u32 %x, [%b];",
                                           "mov:",
                                           "@%q bra on;",
                                           "bar.sync 0;",
                                           "membar.gl;",
                                           "atom.global.inc.u32 %x, [%b], 1;",
                                           "st.volatile.global.u32 [%b], 1;",
                                           "st.release.gpu.global.u32 [%b], 1;",
                                           "st.global.u32 [%b], 1;",
                                           "call g;",
                                           "{",
                                           "}",
                                           "ret;"};
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        ck_assert_str_eq(rewritten(format("%s // ;\n%s\nret;", store, passing[i]), false),
                         format("%s\n%s\nret;\n", passing[i], store));
    for (size_t i = 0; i < COUNT_OF(stopping); i++) {
        const char *body = format("%s\n%s\nret;", store, stopping[i]);
        ck_assert_str_eq(rewritten(body, false), format("%s\n", body));
    }
}
END_TEST

START_TEST(what_cannot_be_made_safe_gets_no_copy)
{
    static const char *const cases[][3] = {
        {"sm_60", "", ""},
        {"sm_90, debug", "", ""},
        {"sm_90", ".section .debug_info { .b8 0 }", ""},
        {"sm_90", ".global .u32 gkc_prepared_f;", ""},
        {"sm_90", "", "ldu.global.u32 %v, [%a];"},
        {"sm_90", "", "tex.1d.v4.u32.s32 {%v, %v, %v, %v}, [%a, {%v}];"},
        {"sm_90", "", "griddepcontrol.launch_dependents;"},
        {"sm_90", "", ".global .u32 own;"},
        {"sm_90", "", "shape: .callprototype _ (); call %a, (), shape;"},
        {"sm_90", ".extern .func cudaLaunchDeviceV2();", "call.uni cudaLaunchDeviceV2, ();"},
        {"sm_90", ".func g() { call h; } .func h() { call g; griddepcontrol.wait; }", "call g;"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg(!prepare(module_of(cases[i][0], cases[i][1], cases[i][2])).text, "case %zu",
                      i);
    ck_assert(prepare(module_of("sm_90", ".func g() { griddepcontrol.wait; }", "// ldu\n")).text);
    ck_assert(prepare(module_of("sm_90", ".extern .func vprintf();", "call vprintf, ();")).text);
}
END_TEST

START_TEST(text_that_is_cut_short_gets_no_copy)
{
    const char *text = module_of("sm_80", functions, "call (%v), outer, (%a);");
    for (int length = 0; length <= strrchr(text, '}') - text; length++)
        ck_assert_ptr_null(prepare(format("%.*s", length, text)).text);
}
END_TEST

static void put_graph(const char *file, const char *settings, const char *calls)
{
    put_text("g.gk", format("library l { cuda \"%s\"; }\n"
                            "kernel l.f(inout u32 y[]) { block 64; %s }\ninout u32 y[2]; %s",
                            file, settings, calls));
}

static const char twice[] = "f(y[0]); f(y[0]);";

/* In source order, with "-" for a plain op. */
static const char *releases_in(struct outcome outcome)
{
    json_t *report = report_of(outcome), *op;
    const char *list = "";
    size_t i;
    json_array_foreach(json_object_get(report, "ops"), i, op) {
        list = format("%s%s ", list, json_object_get(op, "release") ? text_at(op, "release") : "-");
    }
    return list;
}

static const char *compiled_releases(const char *architecture, const char *policy)
{
    ASSERT_SUCCEEDS(GKC("g.gk", "--arch", architecture, "--dependent-launch", policy));
    return releases_in(GKC("inspect", "g.gkp", "--json"));
}

START_TEST(only_eligible_ops_are_released)
{
    static const char *const policies[] = {"exit", "started", "waited", "early"};
    static const char *const plain[] = {"grid 1; effect;", "grid 1; cooperative;", "grid 0;"};
    put_text("k.ptx", module_of("sm_90", "", ""));
    put_graph("k.ptx", "grid 1;", "f(y[0]); y[1] = y[0]; f(y[1]);");
    for (size_t i = 0; i < COUNT_OF(policies); i++)
        ck_assert_str_eq(compiled_releases("compute_90", policies[i]),
                         format("%s - %s ", policies[i], policies[i]));
    ck_assert_str_eq(compiled_releases("compute_90", "off"), "- - - ");
    ck_assert_str_eq(compiled_releases("compute_90", "auto"), "- - - ");
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        put_graph("k.ptx", plain[i], twice);
        ck_assert_str_eq(compiled_releases("compute_90", "early"), "- - ");
    }
    put_text("g.gk", "library l { cuda \"k.ptx\"; } scalar u32 n = 1; inout u32 y[2];"
                     "kernel l.g(inout u32 y[], u32 n) { block 64; grid n; } g(y[0], n);");
    ck_assert_str_eq(releases_in(GKC("schedule", "g.gk", "--json", "--dependent-launch=exit")),
                     "- ");
    put_graph("k.cubin", "grid 1;", twice);
    ck_assert_str_eq(releases_in(GKC("schedule", "g.gk", "--json", "--dependent-launch=exit")),
                     "- - ");
}
END_TEST

START_TEST(a_fork_is_released_only_at_exit)
{
    put_text("g.gk", "library l { cuda \"k.cu\"; } input u32 x[]; output u32 y[2];"
                     "kernel l.f(out u32 y[], in u32 x[]) { threads 1; cost 3us; }"
                     "t = f(x); y[0] = f(t); y[1] = f(t);");
    ck_assert_str_eq(releases_in(GKC("schedule", "g.gk", "--json")), "exit exit exit ");
}
END_TEST

START_TEST(auto_spares_loads_that_could_have_moved)
{
    static const struct {
        const char *body;
        bool is_spared;
    } cases[] = {{LOAD STORE, false},
                 {"st.shared.u32 [%a], %v;" LOAD, false},
                 {"call (%v), outer, (%a);" STORE, false},
                 {LOAD STORE LOAD, true},
                 {LOAD STORE "ld.global.nc.u64 %b, [%a + 8];", false},
                 {"again:" LOAD STORE "@%p bra again;", false},
                 {"again:" LOAD STORE STORE "@%p bra again;", true},
                 {"bar.sync 0;" LOAD, true},
                 {STORE "call (%v), outer, (%a);", true}};
    put_graph("k.ptx", "grid 1;", twice);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_text("k.ptx", module_of("sm_90", functions, cases[i].body));
        ck_assert_int_eq(*compiled_releases("compute_90", "auto") == '-', cases[i].is_spared);
    }
    ck_assert_str_eq(compiled_releases("compute_90", "exit"), "exit exit ");
}
END_TEST

/* As in "sm_90 compute_90 ". */
static const char *images_with_copies(void)
{
    gkrt_plan *plan;
    const char *list = "";
    ck_assert_int_eq(gkrt_plan_open("g.gkp", &plan), GKRT_OK);
    for (const struct gkp_binding *b = plan->bindings.at;
         b < plan->bindings.at + plan->bindings.count; b++) {
        const struct gkp_image *image = &plan->images.at[b->image];
        if (b->prepared == GKP_NONE)
            continue;
        const char *symbol = gk_string(plan, b->prepared);
        ck_assert(memmem(plan->data.at + image->data, image->size, symbol, strlen(symbol)));
        list = format("%s%s_%u ", list, image->kind == GKP_PTX ? "compute" : "sm",
                      image->architecture);
    }
    gkrt_plan_close(plan);
    return list;
}

START_TEST(old_ptx_gets_copies_in_new_cubins)
{
    put_text("k.ptx", module_of("sm_80", functions, "call (%v), outer, (%a);" STORE));
    put_graph("k.ptx", "grid 1;", twice);
    ck_assert_str_eq(compiled_releases("sm_80,sm_90", "exit"), "exit exit ");
    ck_assert_str_eq(images_with_copies(), "sm_90 ");
}
END_TEST

START_TEST(source_with_statics_and_calls_is_prepared)
{
    put_text("k.cu",
             "#include <cassert>\n__constant__ unsigned table[4] = {0};\n"
             "__device__ __noinline__ unsigned deep(const unsigned *p, int i) {\n"
             "    __shared__ unsigned own[8]; own[i] = __ldg(p);\n"
             "    return i ? deep(p, i - 1) * deep(p + 1, i - 1) : own[1]; }\n"
             "template <int N> __global__ void g(unsigned *y) {\n"
             "    static __device__ int calls; assert(*y); *y = deep(y, table[N]) + calls++; }\n");
    put_text("g.gk", "library l { cuda \"k.cu\"; cuda_flags \"-lineinfo\"; } inout u32 y[];"
                     "kernel l.f(inout u32 y[]) { threads 1; symbol \"g<1 + 1>\"; } f(y);");
    ck_assert_str_eq(compiled_releases("sm_90", "early"), "early ");
    ck_assert_str_eq(images_with_copies(), "sm_90 compute_90 ");
}
END_TEST

START_TEST(a_refused_copy_leaves_the_kernel_plain)
{
    put_text("nvcc", "#!/bin/sh\nfor word; do case $word in *.ptx)\n"
                     "grep -q griddepcontrol \"$word\" && exit 1;; esac; done\n"
                     "exec \"$REAL_NVCC\" \"$@\"\n");
    ck_assert(chmod("nvcc", 0700) == 0 && setenv("NVCC", "./nvcc", 1) == 0 &&
              setenv("REAL_NVCC", GK_NVCC, 1) == 0);
    put_text("k.ptx", ".version 7.8\n.target sm_90\n.address_size 64\n"
                      ".visible .entry f(.param .u64 y) { ret; }\n");
    put_graph("k.ptx", "grid 1;", twice);
    ck_assert_str_eq(compiled_releases("sm_90", "exit"), "- - ");
    ck_assert_str_eq(images_with_copies(), "");
    unsetenv("NVCC");
    ck_assert_str_eq(compiled_releases("sm_90", "exit"), "exit exit ");
    ck_assert_str_eq(images_with_copies(), "compute_90 sm_90 ");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("dependent launch");
    TCase *tests = add_case(suite, "dependent launch");
    tcase_add_loop_test(tests, every_way_out_of_the_prelude_waits_once, 0,
                        COUNT_OF(waiting_bodies));
    tcase_add_test(tests, a_thread_that_only_returns_waits_in_place);
    tcase_add_test(tests, stubs_lie_within_the_copy);
    tcase_add_test(tests, a_copy_waits_first_and_has_plain_loads);
    tcase_add_test(tests, stores_are_delayed_only_past_what_cannot_tell);
    tcase_add_test(tests, what_cannot_be_made_safe_gets_no_copy);
    tcase_add_test(tests, text_that_is_cut_short_gets_no_copy);
    tcase_add_test(tests, only_eligible_ops_are_released);
    tcase_add_test(tests, a_fork_is_released_only_at_exit);
    tcase_add_test(tests, auto_spares_loads_that_could_have_moved);
    if (!*GK_NVCC) {
        skip_visibly(SKIP_TOOLKIT, "assembling prepared copies", "configure found no nvcc");
        return suite;
    }
    tcase_add_test(tests, old_ptx_gets_copies_in_new_cubins);
    tcase_add_test(tests, source_with_statics_and_calls_is_prepared);
    tcase_add_test(tests, a_refused_copy_leaves_the_kernel_plain);
    return suite;
}
