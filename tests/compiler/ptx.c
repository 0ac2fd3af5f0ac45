/* Parsing and printing PTX. */
#include "compiler/ptx/analyses.h"
#include "tests/compiler/outcomes.h"

static struct pool pool;

static const char text[] =
    "// .entry no()\r\n.version 8.0 .target sm_90a,\n debug\n.address_size 64\n"
    ".file 1 \"a;{b.cu\"\n"
    ".extern .func (.param .b32 r) declared(.param .b32 a);\n"
    ".visible .global .align 4 .u32 table[2] = {1, 2};\n"
    ".global .u32 counter; .shared .b8 outer[100]; .shared .b8 unused[7];\n"
    ".func (.reg .b32 %r) g(.reg .b32 %a) { ld.global.u32 %r, [counter]; ret; }\n"
    ".visible .entry f(.param .u64 .ptr .global .align 8 y /* ) */, .param .align 4 .b8 s[12])\n"
    ".pragma \"nounroll\"; .reqntid 8, 4\n"
    "{\n"
    "    .shared .f32 tile[4][5];\n"
    "    .loc 1 2 3\n"
    "top: @!%p ld.global.L2::128B.v2.u32 {%a, %b}, [%y + 8];\n"
    "    { mov.u32 %a, tile; mov.u32 %b, outer; }\n"
    "    call.uni (%a), g, (%b);\n"
    "}\n"
    ".section .debug_str { $L: .b8 0 }\n/* the end */ ";

#define ASSERT_SPAN(span, expected) \
    ck_assert_str_eq(format("%.*s", (int)(span).length, (span).at), expected)

START_TEST(a_module_has_its_functions_and_variables)
{
    const struct ptx_module *m = parse_ptx(&pool, text);
    ck_assert(m->target == 90 && m->suffix == 'a');
    ck_assert(m->functions.count == 2 && m->variables.count == 4);
    ck_assert(find_ptx_variable(m, ptx_span("table"))->has_value);
    ck_assert(!find_ptx_function(m, ptx_span("g"))->is_kernel);
    const struct ptx_function *f = find_ptx_function(m, ptx_span("f"));
    ck_assert_uint_eq(f->parameters.count, 2);
    ASSERT_SPAN(f->parameters.items[0].name, "y");
    ck_assert(f->parameters.items[0].is_pointer && f->parameters.items[1].bytes == 12);
    ck_assert_mem_eq(f->bounds.block, ((uint32_t[]){8, 4, 1}), sizeof f->bounds.block);
    ck_assert_uint_eq(static_shared_bytes(m, f), 100 + 4 * 4 * 5);
    ck_assert_str_eq(find_state_of_kernel(&pool, m, "f"), "counter");
}
END_TEST

START_TEST(a_body_has_its_statements_and_their_operands)
{
    const struct ptx_function *f = find_ptx_function(parse_ptx(&pool, text), ptx_span("f"));
    const char *opcodes = "";
    EACH(s, f->body)
        opcodes = format("%s%.*s ", opcodes, (int)s->opcode.length, s->opcode.at);
    ck_assert_str_eq(opcodes, "{ .shared .loc  ld { mov mov } call } ");
    ASSERT_SPAN(f->body.items[3].name, "top");
    const struct gk_ptx_statement *load = &f->body.items[4];
    ASSERT_SPAN(load->guard, "!%p");
    ASSERT_SPAN(ptx_operand(load, 0), "{%a, %b}");
    ASSERT_SPAN(ptx_operand(load, 1), "[%y + 8]");
    ASSERT_SPAN(ptx_operand(load, 2), "");
    ASSERT_SPAN(ptx_callee(&f->body.items[9]), "g");
}
END_TEST

/* Each has a buffer of its own size, so that a sanitizer sees a read past the end. */
START_TEST(any_part_is_printed_as_it_was)
{
    for (size_t length = 0; length < sizeof text; length++) {
        char *part = strndup(text, length);
        ptx_statement_list statements = {0};
        parse_ptx_statements(&pool, part, &statements);
        ck_assert_str_eq(print_ptx(&pool, &statements), part);
        const struct ptx_module *m = parse_ptx(&pool, part);
        ck_assert(!m || m->statements.count == statements.count);
        free(part);
    }
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("PTX");
    TCase *tests = add_case(suite, "PTX");
    tcase_add_test(tests, a_module_has_its_functions_and_variables);
    tcase_add_test(tests, a_body_has_its_statements_and_their_operands);
    tcase_add_test(tests, any_part_is_printed_as_it_was);
    return suite;
}
