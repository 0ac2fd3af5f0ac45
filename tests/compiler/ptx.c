/* Parsing and printing PTX. */
#include "compiler/ptx/analyses.h"
#include "compiler/ptx/body.h"
#include "compiler/ptx/effects.h"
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

static const char decodable[] =
    ".version 8.0 .target sm_90\n"
    ".global .attribute(.managed) .align 16 .v2 .f32 pair[3] = {{1, 2}};\n"
    ".func (.param .b32 out) h(.param .b64 in) {\n"
    "    .reg .b32 %r<3>, t; .reg .pred %p;\n"
    "    mov.u32 t, %tid.y;\n"
    "    { .reg .b32 t; again: @!%p ld.global.L2::128B.v2.f32 {t, _}, [pair + -8]; @%p bra again; "
    "}\n"
    "    cvt.rn.bf16x2.f32 %r2, -1.5, 0f40000000;\n"
    "    shfl.sync.up.b32 t|%p, %r2, 0x10, 0, -1;\n"
    "    table: .branchtargets again, end;\n"
    "    again: brx.idx t, table;\n"
    "    end: call (out), h, (in);\n"
    "}\n";

START_TEST(a_body_is_decoded)
{
    const struct ptx_module *m = parse_ptx(&pool, decodable);
    const struct ptx_variable *pair = find_ptx_variable(m, ptx_span("pair"));
    ck_assert(pair->bytes == 24 && pair->alignment == 16);
    ASSERT_SPAN(pair->value, "{{1, 2}}");
    const struct ptx_body *body = decode_ptx_body(&pool, m, m->functions.items);
    const struct ptx_symbol *symbols = body->symbols.items;
    const struct ptx_instruction *i = body->instructions.items;
    const struct ptx_operand *thread = &i[0].operands.items[1], *load = i[1].operands.items;
    ck_assert(symbols[thread->symbol].kind == PTX_SPECIAL_REGISTER && thread->component == 'y');
    ck_assert(i[1].opcode == PTX_LD && i[1].space == PTX_GLOBAL && i[1].vector_length == 2);
    ck_assert(i[1].guard.is_negated && i[1].type.kind == 'f' && has_modifier(&i[1], ".L2::128B"));
    ck_assert(load[0].kind == PTX_VECTOR && load[0].elements.items[1].symbol == NONE);
    ck_assert_uint_eq(symbols[load[0].elements.items[0].symbol].scope, 1);
    ck_assert(load[1].kind == PTX_ADDRESS && (int64_t)load[1].number == -8);
    ck_assert(symbols[load[1].symbol].space == PTX_GLOBAL);
    ASSERT_SPAN(load[1].text, "[pair + -8]");
    ck_assert(i[3].type.lanes == 2 && i[3].source_type.bits == 32);
    ck_assert(i[3].operands.items[1].number == 0xbfc00000 &&
              i[3].operands.items[2].number == 1 << 30);
    ck_assert_uint_eq(i[4].operands.items[0].elements.items[0].symbol,
                      i[0].operands.items[0].symbol);
    struct ptx_call call = ptx_call_of(body, &i[6]);
    ck_assert(call.callee->function == m->functions.items);
    ck_assert(call.arguments.items[0].symbol == 0 && call.results.items[0].symbol == 1);
    const char *edges = "";
    EACH(block, body->blocks) {
        EACH(next, block->successors)
            edges = format("%s%u", edges, *next);
        edges = format("%s;", edges);
    }
    ck_assert_str_eq(edges, "1;12;3;34;;");
}
END_TEST

START_TEST(a_damaged_body_is_decoded_or_refused)
{
    size_t refused = 0;
    for (size_t at = 0; at < sizeof decodable - 1; at++)
        for (const char *c = " ;,{}[(|@:.<"; *c; c++) {
            char *damaged = strdup(decodable);
            struct pool own = {0};
            damaged[at] = *c;
            const struct ptx_module *m = parse_ptx(&own, damaged);
            if (m && m->functions.count > 0) {
                refused += !decode_ptx_body(&own, m, m->functions.items);
                find_effects(&own, m, m->functions.items);
            }
            pool_free(&own);
            free(damaged);
        }
    ck_assert_uint_gt(refused, 100);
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
    tcase_add_test(tests, a_body_is_decoded);
    tcase_add_test(tests, a_damaged_body_is_decoded_or_refused);
    tcase_add_test(tests, any_part_is_printed_as_it_was);
    return suite;
}
