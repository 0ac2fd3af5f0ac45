/* What kernels are found to do to memory, against what their sources say. */
#include "compiler/ptx/effects.h"

#include <ctype.h>

#include "tests/compiler/outcomes.h"

static struct pool pool;

static const char *letters(struct memory_use use)
{
    const char *text = "";
    for (unsigned i = 0; i < 4; i++)
        if (use.ways >> i & 1)
            text = format("%s%c", text, (use.certain_ways >> i & 1 ? "RWAE" : "rwaE")[i]);
    return text;
}

static const char *item(const char *name, struct memory_use use, struct memory_use indirect)
{
    return format(" %s:%s%s%s", name, letters(use), indirect.ways ? ">" : "", letters(indirect));
}

/* In the form that effects.cu explains, without the strings that nvcc makes. */
static const char *describe(const struct effects *e)
{
    const char *text = "";
    EACH(p, e->pointers) {
        const char *name =
            p->offset ? format("%u+%u", p->parameter, p->offset) : format("%u", p->parameter);
        text = format("%s%s%s", text, item(name, p->use, p->indirect),
                      p->alignment > 8 ? format("@%u", p->alignment) : "");
    }
    EACH(g, e->globals)
        if (isalpha((unsigned char)*g->symbol))
            text = format("%s%s", text, item(g->symbol, g->use, g->indirect));
    return text;
}

static const struct ptx_module *module_of(const char *text)
{
    return parse_ptx(&pool, format(".version 8.0\n.target sm_90\n.address_size 64\n%s", text));
}

static const struct ptx_module *kernel_with(const char *before, const char *body)
{
    return module_of(format("%s .entry k(.param .u64 a, .param .u64 b, .param .u64 n) {\n"
                            ".reg .b64 %%a, %%b, %%n, %%d<9>; .reg .b32 %%r<9>;\n"
                            "ld.param.u64 %%a, [a]; ld.param.u64 %%b, [b]; ld.param.u64 %%n, [n];\n"
                            "%s }",
                            before, body));
}

static const struct effects *effects_of(const struct ptx_module *m, const char *name)
{
    return find_effects(&pool, m, find_ptx_function(m, ptx_span(name)));
}

static const struct {
    const char *before, *body, *expected;
} cases[] = {
    {"", "frobnicate %r1, [%a]; st.u32 [%b], %r1;", " 0:E>E 1:W"},
    {".extern .func f(.param .b64 p);", "{ .param .b64 p; st.param.b64 [p], %b; call f, (p); }",
     " 1:E>E"},
    {".extern .func f(.reg .b64 p);",
     ".local .b64 box; st.local.b64 [box], %a; cvta.local.u64 %d1, box; call f, (%d1);", " 0:E>E"},
    {"", "call %n, (%a), prototype;", " 0:E>E"},
    {"", "mov.b64 {%r1, %r2}, %a; mov.b64 %d1, {%r1, %r2}; st.u8 [%d1], 0;", " 0:w"},
    {"", "cvt.u32.u64 %r1, %a; st.u32 [%b], %r1;", " 0:E>E 1:W"},
    {"", "shr.u64 %d1, %a, 4; shl.b64 %d2, %d1, 4; st.u8 [%d2], 0;", " 0:w"},
    {"", "and.b64 %d1, %a, -16; st.v2.u64 [%d1], {0, 0};", " 0:W"},
    {"", "and.b64 %d1, %a, 15; add.s64 %d2, %b, %d1; st.u8 [%d2], 0;", " 1:W"},
    {"", "sub.s64 %d1, %b, %a; add.s64 %d2, %a, %d1; st.u8 [%d2], 0;", " 1:W"},
    {"", "add.s64 %d1, %a, %n; st.u8 [%d1], 0;", " 0:w 2:w"},
    {"", "mad.lo.s64 %d1, %n, 16, %a; st.v2.u64 [%d1+32], {0, 0};", " 0:W@16"},
    {"", "mad.lo.s64 %d1, %n, 8, %a; st.v2.u64 [%d1], {0, 0};", " 0:W"},
    {"", "st.v2.u64 [%a+8], {0, 0};", " 0:W"},
    /* An inner register hides an outer one. */
    {"", "{ .reg .b64 %a; mov.b64 %a, %b; st.u8 [%a], 0; } ld.u8 %r1, [%a];", " 0:R 1:W"},
    /* All dynamic shared arrays are one, and a plain number may be the address of any. */
    {".extern .shared .b8 s[]; .extern .shared .b8 t[];",
     "st.shared.b64 [s], %a; ld.shared.b64 %d1, [t]; st.u8 [%d1], 0;", " 0:W"},
    {".shared .b64 s;", "st.shared.b64 [s], %a; ld.shared.b64 %d1, [0]; st.u8 [%d1], 0;", " 0:W"},
    /* Memory that nothing has written still gives an offset. */
    {".shared .b32 s;", "ld.shared.u32 %r1, [s]; mad.wide.u32 %d1, %r1, 4, %a; st.u32 [%d1], 0;",
     " 0:W"},
    /* A pointer that is copied in halves, and then used. */
    {"",
     "ld.v2.u32 {%r1, %r2}, [%a]; st.v2.u32 [%b], {%r1, %r2}; ld.u64 %d1, [%b]; st.u8 [%d1], 0;",
     " 0:R>w 1:RW>W"},
    {".global .u32 g;", "bra nowhere;", " 0:E>E 1:E>E 2:E>E g:E>E"},
};

START_TEST(pointers_are_followed_through_ptx)
{
    ck_assert_str_eq(describe(effects_of(kernel_with(cases[_i].before, cases[_i].body), "k")),
                     cases[_i].expected);
}
END_TEST

START_TEST(hints_tell_pointers_from_offsets)
{
    const struct ptx_module *m = kernel_with("", "add.s64 %d1, %a, %n; st.u8 [%d1], 0;");
    struct effect_hints hints = {0};
    POOL_PUSH(&pool, hints.pointers, (struct parameter_piece){0, 0});
    const struct ptx_function *kernel = find_ptx_function(m, ptx_span("k"));
    ck_assert_str_eq(describe(find_effects_with_hints(&pool, m, kernel, &hints)), " 0:W");
}
END_TEST

START_TEST(only_a_function_that_is_not_there_is_unknown)
{
    static const char call[] = "call f, (%a);";
    ck_assert(
        effects_of(kernel_with(".extern .func f(.reg .b64 p);", call), "k")->calls_unknown_code);
    ck_assert(!effects_of(kernel_with(".func f(.reg .b64 p) {}", call), "k")->calls_unknown_code);
}
END_TEST

/* Each sweep moves the pointer one register on, until the budget is spent. */
START_TEST(a_long_chain_escapes)
{
    enum { LENGTH = 4000 };
    VECTOR(char) body = {0};
    for (int i = 0; i < LENGTH; i++) {
        const char *line = pool_format(&pool, "mov.b64 %%c%d, %%c%d;", i, i + 1);
        POOL_APPEND(&pool, body, line, strlen(line));
    }
    POOL_PUSH(&pool, body, '\0');
    const char *text = format(".reg .b64 %%c<%d>; %s mov.b64 %%c%d, %%a; st.u8 [%%c0], 0;",
                              LENGTH + 1, body.items, LENGTH);
    ck_assert_str_eq(describe(effects_of(kernel_with("", text), "k")), " 0:E>E 1:E>E 2:E>E");
}
END_TEST

/* Inlined, these would be 2^40 calls. */
START_TEST(a_tree_of_calls_shares_its_frames)
{
    const char *functions = ".func f40(.reg .b64 p) { st.u8 [p], 0; }";
    for (int i = 40; i-- > 0;)
        functions = format("%s .func f%d(.reg .b64 p) { call f%d, (p); call f%d, (p); }", functions,
                           i, i + 1, i + 1);
    ck_assert_str_eq(describe(effects_of(kernel_with(functions, "call f0, (%b);"), "k")), " 1:W");
}
END_TEST

static void assert_covers(const char *name, const struct effects *debug, const struct effects *e)
{
    EACH(p, e->pointers) {
        unsigned ways = 0;
        EACH(own, debug->pointers)
            if (own->parameter == p->parameter && own->offset == p->offset) {
                ways = own->use.ways;
                ck_assert_msg(!(own->use.certain_ways & ~p->use.ways) &&
                                  (own->alignment <= 8 || own->alignment == p->alignment),
                              "%s:%s", name, describe(debug));
            }
        ck_assert_msg((ways & ESCAPES) || !(p->use.ways & ~ways), "%s:%s", name, describe(debug));
    }
}

START_TEST(compiled_kernels_do_what_their_sources_say)
{
    const char *source = source_path("tests/compiler/effects.cu");
    ASSERT_SUCCEEDS(RUN(GK_NVCC, "-arch=sm_90", "-ptx", source, "-o", "fast.ptx"));
    ASSERT_SUCCEEDS(RUN(GK_NVCC, "-arch=sm_90", "-ptx", "-G", source, "-o", "debug.ptx"));
    const struct ptx_module *m = parse_ptx(&pool, get_bytes("fast.ptx", NULL)),
                            *debug = parse_ptx(&pool, get_bytes("debug.ptx", NULL));
    const char *text = get_bytes(source, NULL), *wrong = "";
    EACH(kernel, m->functions) {
        const char *name = pool_copy(&pool, kernel->name.at, kernel->name.length);
        if (!kernel->is_kernel)
            continue;
        const struct effects *e = effects_of(m, name);
        if (!strstr(text, format("\n// %s%s\n", name, describe(e))))
            wrong = format("%s\n%s%s", wrong, name, describe(e));
        assert_covers(name, effects_of(debug, name), e);
        ck_assert(!e->calls_unknown_code);
        ck_assert(e->prints == !strcmp(name, "printing"));
        ck_assert(e->has_barriers == !strcmp(name, "in_shared"));
        ck_assert(e->has_float_atomics ==
                  (strstr("plain through_pointer asynchronous", name) != NULL));
    }
    ck_assert_msg(!*wrong, "%s", wrong);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("effects");
    TCase *tests = add_case(suite, "effects");
    tcase_add_loop_test(tests, pointers_are_followed_through_ptx, 0, COUNT_OF(cases));
    tcase_add_test(tests, hints_tell_pointers_from_offsets);
    tcase_add_test(tests, only_a_function_that_is_not_there_is_unknown);
    tcase_add_test(tests, a_long_chain_escapes);
    tcase_add_test(tests, a_tree_of_calls_shares_its_frames);
    if (*GK_NVCC)
        tcase_add_test(tests, compiled_kernels_do_what_their_sources_say);
    else
        skip_visibly(SKIP_TOOLKIT, "the effects of compiled kernels", "configure found no nvcc");
    return suite;
}
