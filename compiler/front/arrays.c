/* Tells array expressions from numbers and views, evaluates them, and turns them into ops. */
#include "compiler/front/arrays.h"

#include "compiler/front/call.h"

/* A larger tree is computed in steps, which bounds the size of a kernel. */
enum { LARGEST_TERM = 160 };

static const struct array_function {
    const char *name;
    bool (*call)(struct elaborator *e, const struct expression *call, struct array *array);
} functions[] = {
    {"transpose", call_transpose}, {"reshape", call_reshape},  {"broadcast_to", call_broadcast_to},
    {"arange", call_arange},       {"einsum", call_einsum},    {"sum", call_reduction},
    {"prod", call_reduction},      {"mean", call_reduction},   {"amin", call_reduction},
    {"amax", call_reduction},      {"argmin", call_reduction}, {"argmax", call_reduction},
    {"any", call_reduction},       {"all", call_reduction},    {"copy", call_copy}};

static const struct array_function *find_array_function(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            return &functions[i];
    return NULL;
}

bool names_array_function(const char *name)
{
    return find_array_function(name);
}

void suggest_array_functions(struct suggestion *suggestion)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        consider_name(suggestion, functions[i].name);
    suggest_elementwise(suggestion);
}

enum contents { CONSTANTS, SCALARS, FUNCTIONS_OF_SCALARS, TENSORS };

/* A plan's own arithmetic lacks most of these, so one of a scalar may take a kernel. */
static bool is_mathematical(struct elaborator *e, const struct expression *x, const char *name)
{
    if (x->symbol == '%' || strcmp(name, "floor_divide") == 0)
        return is_float(e, x);
    return x->symbol == OPERATOR_POWER || (*name && names_elementwise(name) &&
                                           strcmp(name, "min") != 0 && strcmp(name, "max") != 0);
}

static enum contents contents_of(struct elaborator *e, const struct expression *x)
{
    if (x->kind == EXPR_NAME) {
        const struct symbol *symbol = find_symbol(e, x->word.name);
        if (symbol && (symbol->kind == SYMBOL_TENSOR || symbol->kind == SYMBOL_VIEW))
            return TENSORS;
        return symbol && symbol->kind == SYMBOL_NUMBER && symbol->value.expression != NONE
                   ? SCALARS
                   : CONSTANTS;
    }
    if (x->kind == EXPR_INDEX || is_kernel_call(e, x) || is_product(e, x))
        return TENSORS;
    if (e->call || (x->kind == EXPR_BINARY && is_null_test(e, x)))
        return CONSTANTS;
    const char *name = x->kind == EXPR_CALL ? x->word.name->text : "";
    gkrt_type type;
    if (*name && (find_array_function(name) || strcmp(name, "complex") == 0 ||
                  (is_cast(e, x, &type) && class_of(type) == COMPLEXES)))
        return TENSORS;
    if (strcmp(name, "size") == 0 || strcmp(name, "stride") == 0 || x->kind == EXPR_TEMPLATE)
        return CONSTANTS;
    enum contents all = CONSTANTS;
    const struct expression *parts[] = {x->first, x->second, x->third}, *item = x->items.first;
    for (size_t i = 0; all < TENSORS && (i < COUNT_OF(parts) || item); i++) {
        const struct expression *part = i < COUNT_OF(parts) ? parts[i] : item;
        enum contents own = part ? contents_of(e, part) : CONSTANTS;
        item = i < COUNT_OF(parts) ? item : item->next;
        all = MAX(all, own);
    }
    return all == SCALARS && is_mathematical(e, x, name) ? FUNCTIONS_OF_SCALARS : all;
}

bool is_tensor_expression(struct elaborator *e, const struct expression *x)
{
    return contents_of(e, x) >= FUNCTIONS_OF_SCALARS;
}

bool has_tensors(struct elaborator *e, const struct expression *x)
{
    return contents_of(e, x) == TENSORS;
}

bool is_known_choice(struct elaborator *e, const struct expression *x)
{
    return contents_of(e, x->first) == CONSTANTS;
}

bool is_computed(struct elaborator *e, const struct expression *x)
{
    if (x->kind == EXPR_NAME || is_kernel_call(e, x))
        return false;
    if (x->kind == EXPR_CONDITIONAL && is_known_choice(e, x))
        return is_computed(e, x->second) || is_computed(e, x->third);
    if (x->kind != EXPR_INDEX)
        return is_tensor_expression(e, x);
    for (const struct expression *item = x->items.first; item; item = item->next)
        if (!is_plain_index(e, item))
            return true;
    return is_computed(e, x->first);
}

struct term *new_term(struct elaborator *e, struct node node, const struct term *a,
                      const struct term *b, const struct term *c)
{
    struct term *term = POOL_NEW(&e->terms, struct term);
    *term = (struct term){node, {a, b, c}, .size = 1};
    for (term->node.input_count = 0;
         term->node.input_count < COUNT_OF(term->inputs) && term->inputs[term->node.input_count];)
        term->size += term->inputs[term->node.input_count++]->size;
    for (uint32_t i = 0; passes_fractions(&node) && i < term->node.input_count; i++)
        term->may_be_fraction |= term->inputs[i]->may_be_fraction;
    return term;
}

const struct term *constant_term(struct elaborator *e, gkrt_type type, struct gk_number number)
{
    struct node node = {OP_CONSTANT, working_type(part_type(type)), .bits = number.integer};
    unsigned char bytes[GK_MAX_ELEMENT_SIZE];
    if (!gk_is_integral(type)) {
        gk_store_number(number, part_type(type), bytes);
        node.bits = gk_load_number(part_type(type), bytes).integer;
    }
    const struct term *term = new_term(e, node, NULL, NULL, NULL);
    return type == part_type(type)
               ? term
               : new_term(e, (struct node){OP_CAST, .type = type}, term, NULL, NULL);
}

static struct index_map map_of_view(const struct elaborator *e, const struct view *view)
{
    struct index_map map = {0};
    struct shape shape = view_shape(view);
    for (uint32_t axis = 0; axis < view->rank; axis++)
        map.steps[axis] = shape.extents[axis] > 1 ? view_stride(e, view, axis) : 0;
    return map;
}

struct array array_of_view(struct elaborator *e, const struct view *view,
                           const struct location *location)
{
    gkrt_type type = buffer_of(e, view)->type;
    struct term *load = POOL_NEW(&e->terms, struct term);
    *load = (struct term){{OP_LOAD, working_type(type), .bits = type, .map = map_of_view(e, view)},
                          .view = memcpy(POOL_NEW(&e->terms, struct view), view, sizeof *view),
                          .size = 1};
    return (struct array){view_shape(view), type, .term = load, .location = location};
}

static bool evaluate_as_number(struct elaborator *e, const struct expression *x,
                               struct array *array)
{
    struct value value;
    if (!evaluate_number(e, x, &value))
        return false;
    const struct expression *core = x->kind == EXPR_UNARY ? x->first : x;
    bool is_built_in = core->kind == EXPR_NAME && !find_symbol(e, core->word.name);
    *array = array_of_number(value, &x->location);
    array->is_literal = core->kind <= EXPR_REAL || is_built_in;
    return true;
}

static bool evaluate_choice(struct elaborator *e, const struct expression *x, struct array *array)
{
    struct array operands[3];
    bool holds;
    if (is_known_choice(e, x))
        return evaluate_condition(e, x->first, &holds) &&
               evaluate_array(e, holds ? x->second : x->third, array);
    if (!evaluate_array(e, x->first, &operands[0]) || !evaluate_array(e, x->second, &operands[1]) ||
        !evaluate_array(e, x->third, &operands[2]) || !choose_elements(e, &x->location, operands))
        return false;
    *array = operands[0];
    return true;
}

static bool evaluate_call(struct elaborator *e, const struct expression *x, struct array *array)
{
    const struct array_function *function = find_array_function(x->word.name->text);
    gkrt_type type;
    if (function)
        return x->items.first ? function->call(e, x, array)
                              : ERROR(e, &x->location, "%s needs an argument", function->name);
    if (names_elementwise(x->word.name->text))
        return call_elementwise(e, x, evaluate_array, array);
    if (!is_cast(e, x, &type) || x->items.count != 1)
        return evaluate_as_number(e, x, array);
    return evaluate_array(e, x->items.first, array) && cast_operand(e, array, type);
}

static bool evaluate_tree(struct elaborator *e, const struct expression *x, struct array *array)
{
    struct view view;
    gkrt_type type;
    if (x->kind == EXPR_CALL && !is_kernel_call(e, x) && is_cast(e, x, &type))
        return evaluate_call(e, x, array);
    if (!is_tensor_expression(e, x))
        return evaluate_as_number(e, x, array);
    if (x->kind == EXPR_CONDITIONAL)
        return evaluate_choice(e, x, array);
    if (!is_computed(e, x)) {
        if (!evaluate_view(e, x, &view))
            return false;
        note_pending_read(e, &view, &x->location);
        *array = array_of_view(e, &view, &x->location);
        return true;
    }
    if (x->kind == EXPR_INDEX)
        return index_array(e, x, array);
    if (is_product(e, x))
        return evaluate_product(e, x, NULL, array);
    if (x->kind == EXPR_UNARY || x->kind == EXPR_BINARY)
        return evaluate_operator(e, x, array);
    return x->kind == EXPR_CALL
               ? evaluate_call(e, x, array)
               : ERROR(e, &x->location, "expected a tensor or a number, found '%.*s'",
                       QUOTE(&x->location));
}

bool evaluate_array(struct elaborator *e, const struct expression *x, struct array *array)
{
    struct view view;
    size_t first_end = e->open_ends.count;
    /* These move or drop axes, after which nothing shows a slice's length. */
    bool hides_axes = is_product(e, x) || (x->kind == EXPR_CALL && !is_kernel_call(e, x) &&
                                           find_array_function(x->word.name->text));
    if (!evaluate_tree(e, x, array) || (hides_axes && !close_open_ends(e, first_end)))
        return false;
    array->location = &x->location;
    return !array->term || array->term->size <= LARGEST_TERM || put_in_memory(e, array, &view);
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

void emit_store(struct elaborator *e, const struct view *to, struct index_map map,
                const struct term *term, const struct shape *space, unsigned reduced,
                const struct location *location)
{
    struct loop_nest f = {*space, .reduced = reduced};
    view_list views = {0};
    gkrt_type type = buffer_of(e, to)->type;
    if (element_count(space) == 0)
        return;
    check_exponents(e, term, space);
    check_powers_fit(e, term);
    struct node store = {OP_STORE,     working_type(type),          1,
                         reduced != 0, {flatten(term, &f, &views)}, .bits = type,
                         .map = map};
    store.source = number_view(&views, to);
    PUSH(f.nodes, store);
    drop_unit_axes(&f);
    struct op *op = begin_op(e, KERNEL_OP, buffer_of(e, to)->name, location);
    op->implied = !to->tensor;
    op->expression = new_array_op(e->module, &f, e->statement);
    for (uint32_t i = 0; i < views.count; i++) {
        struct shape shape = view_shape(views.items[i]);
        add_access(e, views.items[i], mode_of_operand(&f, i, element_count(&shape)), location);
        e->module->accesses.items[e->module->accesses.count - 1].skips =
            i == store.source && element_count(space) < element_count(&shape);
    }
    free(f.nodes.items);
    free(views.items);
}

bool store_anew(struct elaborator *e, struct array *array, gkrt_type type, struct view *view)
{
    if (!check_array_shape(e, array->location, &array->shape))
        return false;
    *view = new_temporary(e, "(expression)", array->location, type, &array->shape);
    view->is_computed = true;
    emit_store(e, view, dense_map(&array->shape), array->term, &array->shape, 0, array->location);
    array->term = array_of_view(e, view, array->location).term;
    return true;
}

bool put_in_memory(struct elaborator *e, struct array *array, struct view *view)
{
    return settle_number(e, array) && store_anew(e, array, working_type(array->type), view);
}

/* Terms last until the outermost expression has made its ops. */
static bool end_expression(struct elaborator *e, bool ok)
{
    while (e->pending.count > 0 &&
           e->pending.items[e->pending.count - 1].depth == e->open_expressions)
        e->pending.count--;
    if (--e->open_expressions == 0)
        pool_free(&e->terms);
    return ok;
}

bool compute_view(struct elaborator *e, const struct expression *x, struct view *view)
{
    struct array array;
    if (e->call)
        return ERROR(e, &x->location, "a kernel's declaration takes only plain views");
    e->open_expressions++;
    return end_expression(e, evaluate_array(e, x, &array) && settle_number(e, &array) &&
                                 narrow_array(e, &array) &&
                                 store_anew(e, &array, array.type, view));
}

bool fold_elementwise(struct elaborator *e, const struct expression *call, struct value *value)
{
    struct array array;
    e->open_expressions++;
    if (!end_expression(e, call_elementwise(e, call, evaluate_as_number, &array)))
        return false;
    *value = array.number;
    return !array.term || report_needs_kernel(e, &call->location);
}

/* Whether some point of the term reads what another point stores. */
static bool is_disturbed(const struct elaborator *e, const struct term *term, const struct term *to)
{
    bool is = term->view && views_overlap(e, term->view, to->view) &&
              (is_gather(&term->node) || !views_are_identical(term->view, to->view) ||
               memcmp(&term->node.map, &to->node.map, sizeof(struct index_map)) != 0);
    for (uint32_t i = 0; !is && i < term->node.input_count; i++)
        is = is_disturbed(e, term->inputs[i], to);
    return is;
}

static const char *advise_on_lower_kind(const struct array *value)
{
    const struct location *location = value->location;
    if (class_of(value->type) == COMPLEXES)
        return "take real(...) or abs(...)";
    return memchr(location->source->text + location->offset, '/', location->length)
               ? "cast it if that is meant, or write floor_divide(a, b) for a whole quotient"
               : "cast it if that is meant";
}

static bool fit_to_target(struct elaborator *e, struct array *value, const struct array *to)
{
    if (value->term && class_of(value->type) > class_of(to->type))
        return ERROR(e, value->location, "this is %s, and '%.*s' is %s; %s",
                     gk_types[value->type].name, QUOTE(to->location), gk_types[to->type].name,
                     advise_on_lower_kind(value));
    if (!broadcasts_to(&value->shape, &to->shape))
        return ERROR(e, value->location,
                     "this is %s, which does not broadcast to '%.*s', which is %s",
                     shape_text(value->type, &value->shape).text, QUOTE(to->location),
                     shape_text(to->type, &to->shape).text);
    settle_open_ends(e, value->location, &value->shape, to->location, &to->shape);
    return adopt_type(e, value, to->type) && promote_array(e, value, to->type) &&
           broadcast_array(e, value, &to->shape);
}

static bool store_array(struct elaborator *e, struct array *value, const struct array *to,
                        const struct location *location)
{
    struct view between;
    if (element_count(&to->shape) > 0 && is_disturbed(e, value->term, to->term) &&
        !store_anew(e, value, to->type, &between))
        return false;
    emit_store(e, to->term->view, to->term->node.map, value->term, &to->shape, 0, location);
    return true;
}

static bool assign_to_view(struct elaborator *e, const struct statement *s, struct target *target)
{
    struct array value, to;
    if (!(is_product(e, s->value) ? evaluate_product(e, s->value, target, &value)
                                  : evaluate_array(e, s->value, &value)))
        return false;
    if (target->is_written)
        return true;
    if (target->flexible && !s->updates) {
        if (!settle_number(e, &value) || !narrow_array(e, &value))
            return false;
    } else {
        to = array_of_view(e, &target->view, &target->syntax->location);
        /* As in NumPy, an update keeps the target's type; and a number only fills it. */
        bool replaces = !s->updates && !value.is_of_numbers;
        if ((replaces &&
             !check_pinned(e, target, named_type(&value), &value.shape, value.location)) ||
            !fit_to_target(e, &value, &to))
            return false;
    }
    if (!check_array_shape(e, value.location, &value.shape) ||
        !prepare_target(e, target, value.type, &value.shape, true))
        return false;
    to = array_of_view(e, &target->view, &target->syntax->location);
    return store_array(e, &value, &to, &s->location);
}

static bool report_scatter(struct elaborator *e, const struct expression *x)
{
    report_error(e->diagnostics, &x->location,
                 "a tensor can choose elements to read, but not to write; for 'y[at] = v', write "
                 "'y = where(arange(size(y)) == at, v, y);'");
    report_note(e->diagnostics, NULL,
                "if 'at' has several indices, the test is 'any(arange(size(y))[:, None] == at, "
                "axis=1)'; if it is a mask, it is the test");
    return false;
}

static bool assign_with_steps(struct elaborator *e, const struct statement *s)
{
    const struct expression *x = s->targets.first;
    struct array value, to;
    if (!evaluate_array(e, s->value, &value) || !evaluate_array(e, x, &to) ||
        !settle_number(e, &to))
        return false;
    if (!to.term->view || is_gather(&to.term->node))
        return report_scatter(e, x);
    return require_writable(e, to.term->view, &x->location) &&
           require_no_slice_copy(e, to.term->view, &x->location) && fit_to_target(e, &value, &to) &&
           store_array(e, &value, &to, &s->location);
}

bool assign_array(struct elaborator *e, const struct statement *s, struct target *target)
{
    e->open_expressions++;
    return end_expression(e, target ? assign_to_view(e, s, target) : assign_with_steps(e, s));
}
