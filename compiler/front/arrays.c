/* Makes terms, and turns a tree of them into a loop nest and its op. */
#include "compiler/front/evaluate.h"

struct term *new_term(struct ir_builder *ir, struct node node, const struct term *a,
                      const struct term *b, const struct term *c)
{
    struct term *term = POOL_INIT(&ir->scratch, struct term, {node, {a, b, c}, .size = 1});
    term->node.input_count = !a ? 0 : !b ? 1 : !c ? 2 : 3;
    for (uint32_t i = 0; i < term->node.input_count; i++) {
        term->size += term->inputs[i]->size;
        term->may_be_fraction |= term->inputs[i]->may_be_fraction && passes_fractions(&node);
    }
    return term;
}

const struct term *constant_term(struct ir_builder *ir, gkrt_type type, struct gk_number number)
{
    struct node node = {OP_CONSTANT, working_type(part_type(type)), .bits = number.integer};
    unsigned char bytes[GK_MAX_ELEMENT_SIZE];
    if (!gk_is_integral(type)) {
        gk_store_number(number, part_type(type), bytes);
        node.bits = gk_load_number(part_type(type), bytes).integer;
    }
    const struct term *term = new_term(ir, node, NULL, NULL, NULL);
    return type == part_type(type)
               ? term
               : new_term(ir, (struct node){OP_CAST, .type = type}, term, NULL, NULL);
}

struct array array_of_view(struct ir_builder *ir, const struct view *view,
                           const struct location *location)
{
    gkrt_type type = view_type(ir, view);
    struct term *load =
        POOL_INIT(&ir->scratch, struct term,
                  {{OP_LOAD, working_type(type), .bits = type, .map = view_map(ir, view)},
                   .view = POOL_INIT(&ir->scratch, struct view, *view),
                   .size = 1});
    return (struct array){view_shape(view), type, .term = load, .location = location};
}

const struct view *view_of_array(const struct ir_builder *ir, const struct array *array)
{
    const struct view *view = array->term ? array->term->view : NULL;
    if (!view || is_gather(&array->term->node) || array->type != view_type(ir, view))
        return NULL;
    struct shape shape = view_shape(view);
    struct index_map map = view_map(ir, view);
    return same_shape(&shape, &array->shape) &&
                   memcmp(&map, &array->term->node.map, sizeof map) == 0
               ? view
               : NULL;
}

typedef VECTOR(const struct view *) view_list;

static uint32_t number_view(view_list *views, const struct view *view)
{
    for (uint32_t i = 0; i < views->count; i++)
        if (views_are_identical(views->items[i], view))
            return i;
    PUSH(*views, view);
    return (uint32_t)views->count - 1;
}

static uint32_t flatten(const struct term *term, struct loop_nest *f, view_list *views)
{
    struct node node = term->node;
    for (uint32_t i = 0; i < node.input_count; i++)
        node.inputs[i] = flatten(term->inputs[i], f, views);
    if (term->view)
        node.source = number_view(views, term->view);
    return add_node(f, node);
}

void emit_store(struct ir_builder *ir, const struct view *to, struct index_map map,
                const struct term *term, const struct shape *space, unsigned reduced,
                const struct location *location)
{
    struct loop_nest f = {*space, .reduced = reduced};
    view_list views = {0};
    gkrt_type type = view_type(ir, to);
    if (element_count(space) == 0)
        return;
    check_powers(ir, term, space);
    struct node store = {OP_STORE,     working_type(type),          1,
                         reduced != 0, {flatten(term, &f, &views)}, .bits = type,
                         .map = map};
    store.source = number_view(&views, to);
    PUSH(f.nodes, store);
    drop_unit_axes(&f);
    struct op *op = begin_op(ir, KERNEL_OP, buffer_of(ir, to)->name, location);
    op->implied = !to->tensor;
    op->expression = new_array_op(ir->module, &f, ir->statement);
    for (uint32_t i = 0; i < views.count; i++) {
        struct shape shape = view_shape(views.items[i]);
        add_access(ir, views.items[i], mode_of_operand(&f, i, element_count(&shape)), location);
        struct access *access = &ir->module->accesses.items[ir->module->accesses.count - 1];
        if (i != store.source || reduced ||
            fingerprint_of_count(space, 0) == fingerprint_of_count(&shape, 0))
            continue;
        access->skips |= element_count(space) < element_count(&shape);
        access->is_partial |= access->skips && access->is_padded;
        access->exact_box = 0;
    }
    free(f.nodes.items);
    free(views.items);
}

bool store_anew(struct ir_builder *ir, struct array *array, gkrt_type type, struct view *view)
{
    if (!check_array_shape(ir, array->location, &array->shape))
        return false;
    *view = new_temporary(ir, "(expression)", array->location, type, &array->shape);
    view->is_computed = true;
    emit_store(ir, view, view_map(ir, view), array->term, &array->shape, 0, array->location);
    array->term = array_of_view(ir, view, array->location).term;
    return true;
}

bool put_in_memory(struct ir_builder *ir, struct array *array, struct view *view)
{
    return settle_number(ir, array) && store_anew(ir, array, working_type(array->type), view);
}

/* Whether one iteration of the store could read an element that another iteration writes. */
static bool has_hazard(const struct ir_builder *ir, const struct term *term, const struct term *to)
{
    bool is = term->view && views_may_meet(ir, term->view, to->view) &&
              (is_gather(&term->node) || !views_are_identical(term->view, to->view) ||
               memcmp(&term->node.map, &to->node.map, sizeof(struct index_map)) != 0);
    for (uint32_t i = 0; !is && i < term->node.input_count; i++)
        is = has_hazard(ir, term->inputs[i], to);
    return is;
}

bool store_array(struct ir_builder *ir, struct array *value, const struct array *to,
                 const struct location *location)
{
    struct view between;
    if (element_count(&to->shape) > 0 && has_hazard(ir, value->term, to->term) &&
        !store_anew(ir, value, to->type, &between))
        return false;
    emit_store(ir, to->term->view, to->term->node.map, value->term, &to->shape, 0, location);
    return true;
}

bool require_all(struct ir_builder *ir, struct array holds, const struct location *location,
                 const char *message)
{
    struct condition c = {.has_test = true, .location = location};
    size_t first = count_ops(ir);
    if (element_count(&holds.shape) == 0)
        return true;
    if (!reduce_array(ir, &holds, OP_AND, (1U << holds.shape.rank) - 1, "(precondition)"))
        return false;
    if (count_ops(ir) > first && holds.term->view)
        c.test = *holds.term->view;
    else if (!put_in_memory(ir, &holds, &c.test))
        return false;
    c.count = constant_expression(ir->module->context, gk_integer(1));
    return emit_added_check(ir, first, &c, location, message, PRECONDITION);
}

struct array array_of_size(struct ir_builder *ir, uint32_t expression,
                           const struct location *location)
{
    struct array array = array_of_number(value_of_size(ir, expression), location);
    array.is_literal = array.number.expression == NONE;
    return array;
}

bool require_index(struct ir_builder *ir, const struct array *index, uint32_t length,
                   const struct location *location)
{
    struct array high = array_of_size(ir, length, location);
    struct array low = array_of_size(
        ir, add_multiple_of(ir->module, integer_expression(ir->module, 0), -1, length), location);
    return combine_arrays(ir, location, OP_GREATER_EQUAL, *index, low, &low) &&
           combine_arrays(ir, location, OP_LESS, *index, high, &high) &&
           combine_arrays(ir, location, OP_AND, low, high, &low) &&
           require_all(ir, low, location,
                       pool_format(ir->pool, "the index '%.*s' is out of range", QUOTE(location)));
}
