/* The IR builder, values and arrays on their own, as a front end without a syntax tree uses them.
 */
#include "compiler/front/arrays.h"
#include "tests/support/harness.h"

static const struct source source = {"model", "model", "node", 4};
static const struct location here = {&source, 1, .length = 4};

static struct diagnostics diagnostics;
static struct ir_context context;
static struct module module = {.context = &context};
static struct ir_builder ir;

static void begin(void)
{
    diagnostics.stream = fopen("messages", "w");
    ir = new_ir_builder(&module, &diagnostics);
    begin_entry(&ir, "main");
}

/* Returns the messages. */
static const char *end(void)
{
    pool_free(&ir.scratch);
    module_free(&module);
    context_free(&context);
    ck_assert_int_eq(fclose(diagnostics.stream), 0);
    return get_bytes("messages", NULL);
}

static struct view add_tensor(gkrt_kind kind, gkrt_type type, struct shape shape)
{
    struct buffer buffer = {"t", &here, (uint8_t)kind, .type = (uint8_t)type};
    return whole_view(&ir, add_buffer(&module, buffer, &shape));
}

static struct array add_array(gkrt_kind kind, gkrt_type type, struct shape shape)
{
    struct view view = add_tensor(kind, type, shape);
    return array_of_view(&ir, &view, &here);
}

static const struct node *find_load(const struct op *op, uint32_t buffer)
{
    EACH(node, op->expression->nest.nodes)
        if (node->operation == OP_LOAD &&
            op_access(&module, op, (uint32_t)node->source)->buffer == buffer)
            return node;
    ck_abort_msg("nothing loads buffer %u", buffer);
}

/* y = transpose(x) + b, where x is f32[2, 3] and b is i8[2]. */
START_TEST(a_transpose_and_a_broadcast_are_index_maps)
{
    begin();
    struct array x = add_array(GKRT_KIND_INPUT, GKRT_F32, (struct shape){2, .extents = {2, 3}});
    struct array b = add_array(GKRT_KIND_INPUT, GKRT_I8, (struct shape){1, .extents = {2}});
    struct array y = add_array(GKRT_KIND_OUTPUT, GKRT_F32, (struct shape){2, .extents = {3, 2}});
    ck_assert(transpose_array(&ir, &here, &x, (struct shape){0}) &&
              combine_arrays(&ir, &here, OP_ADD, x, b, &x));
    ck_assert(x.type == GKRT_F32 && same_shape(&x.shape, &y.shape));
    ck_assert_uint_eq(count_ops(&ir), 0);
    ck_assert(store_array(&ir, &x, &y, &here));
    ck_assert_uint_eq(count_ops(&ir), 1);
    const struct op *op = current_op(&ir);
    const int64_t *of_x = find_load(op, 0)->map.steps, *of_b = find_load(op, 1)->map.steps;
    ck_assert(of_x[0] == 1 && of_x[1] == 3 && of_b[0] == 0 && of_b[1] == 1);
    ck_assert_double_eq(op->bytes, 24 + 2 + 24);
    ck_assert_str_eq(end(), "");
}
END_TEST

START_TEST(an_index_is_checked_without_a_listener)
{
    begin();
    struct array index = add_array(GKRT_KIND_INPUT, GKRT_I64, (struct shape){1, .extents = {5}});
    ck_assert(require_index(&ir, &index, integer_expression(&module, 10), &here));
    ck_assert_uint_eq(count_ops(&ir), 2);
    ck_assert(current_op(&ir)->kind == CHECK_OP && current_op(&ir)->role == PRECONDITION);
    ck_assert_str_eq(end(), "");
}
END_TEST

START_TEST(a_result_must_be_written_whole)
{
    begin();
    const struct kernel_parameter result = {"y", .location = &here};
    struct view whole = add_tensor(GKRT_KIND_OUTPUT, GKRT_F32, (struct shape){1, .extents = {4}});
    struct view front = whole, back = whole;
    front.hi[0] = back.lo[0] = 3;
    emit_fill(&ir, &front, constant_expression(&context, gk_real(1)), &here);
    ck_assert(!check_result_written(&ir, &result, &whole, 0));
    emit_fill(&ir, &back, constant_expression(&context, gk_real(2)), &here);
    ck_assert(check_result_written(&ir, &result, &whole, 0));
    ASSERT_CONTAINS(end(), "model:1:1: error: the body does not write all of 'y'");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("builder");
    TCase *tests = add_case(suite, "without syntax");
    tcase_add_test(tests, a_transpose_and_a_broadcast_are_index_maps);
    tcase_add_test(tests, an_index_is_checked_without_a_listener);
    tcase_add_test(tests, a_result_must_be_written_whole);
    return suite;
}
