/* Evaluates array expressions to terms, and tells them from numbers and views. An expression's ops
 * are made last, so the views that it has read so far are kept as pending reads. */
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/masks.h"
#include "compiler/front/routines.h"

struct pending_read {
    struct view view;
    const struct location *location;
    unsigned depth; /* of its expression among the open ones */
};

/* What an expression depends on. Later kinds include the earlier ones. */
enum contents { CONSTANTS, SCALARS, FUNCTIONS_OF_SCALARS, TENSORS };

/* Scalar expressions lack most mathematical functions, so one of a scalar may take a kernel. */
static bool is_mathematical(struct elaborator *e, const struct expression *x, const char *name)
{
    if (x->symbol == '%' || x->symbol == OPERATOR_FLOOR_DIVIDE || strcmp(name, "floor_divide") == 0)
        return is_float(e, x);
    return x->symbol == OPERATOR_POWER || (*name && names_elementwise(name) &&
                                           strcmp(name, "min") != 0 && strcmp(name, "max") != 0);
}

static enum contents contents_of(struct elaborator *e, const struct expression *x)
{
    static const char *const questions[] = {"size", "stride", "ndim", "dtype", NULL};
    if (x->kind == EXPR_NAME) {
        const struct symbol *symbol = find_symbol(e, x->word.name);
        if (tensor_of(symbol))
            return TENSORS;
        return symbol && symbol->kind == SYMBOL_NUMBER && symbol->value.expression != NONE
                   ? SCALARS
                   : CONSTANTS;
    }
    if (x->kind == EXPR_INDEX || is_kernel_call(e, x) || is_product(e, x))
        return TENSORS;
    if (e->call || (x->kind == EXPR_BINARY && is_null_test(e, x)) || is_call_of(x, "known_equal"))
        return CONSTANTS;
    const char *name = x->kind == EXPR_CALL ? x->word.name->text : "";
    gkrt_type type;
    if (*name && (is_array_call(e, x) || strcmp(name, "complex") == 0 ||
                  (is_cast(e, x, &type) && class_of(type) == COMPLEXES)))
        return TENSORS;
    if (word_index(questions, name) >= 0 || x->kind == EXPR_TEMPLATE)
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

static bool has_plain_indices(struct elaborator *e, const struct expression *x)
{
    for (const struct expression *item = x->items.first; item; item = item->next)
        if (!is_plain_index(e, item))
            return false;
    return true;
}

bool is_computed(struct elaborator *e, const struct expression *x)
{
    if (x->kind == EXPR_NAME || is_kernel_call(e, x))
        return false;
    if (x->kind == EXPR_CONDITIONAL && is_known_choice(e, x))
        return is_computed(e, x->second) || is_computed(e, x->third);
    if (x->kind != EXPR_INDEX)
        return is_tensor_expression(e, x);
    return !has_plain_indices(e, x) || is_computed(e, x->first);
}

bool may_be_view(struct elaborator *e, const struct expression *x)
{
    if (x->kind == EXPR_INDEX)
        return has_plain_indices(e, x) && may_be_view(e, x->first);
    if (x->kind == EXPR_CONDITIONAL && is_known_choice(e, x))
        return may_be_view(e, x->second) && may_be_view(e, x->third);
    if (is_view_function(e, x))
        return x->items.first && has_tensors(e, x->items.first) && may_be_view(e, x->items.first);
    return !is_computed(e, x);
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
        !evaluate_array(e, x->third, &operands[2]) ||
        !choose_elements(e->ir, &x->location, operands))
        return false;
    *array = operands[0];
    return true;
}

static bool evaluate_call(struct elaborator *e, const struct expression *x, struct array *array)
{
    gkrt_type type;
    if (is_array_call(e, x))
        return call_array_function(e, x, array);
    if (names_elementwise(x->word.name->text))
        return call_elementwise(e, x, evaluate_array, array);
    if (!is_cast(e, x, &type) || x->items.count != 1)
        return evaluate_as_number(e, x, array);
    return evaluate_array(e, x->items.first, array) && cast_operand(e->ir, array, type);
}

static bool evaluate_operator(struct elaborator *e, const struct expression *x, struct array *array)
{
    struct array operands[2];
    bool is_logical = x->symbol == '!' || x->symbol == OPERATOR_AND || x->symbol == OPERATOR_OR;
    for (int i = 0; i < (x->second ? 2 : 1); i++)
        if (!evaluate_array(e, i ? x->second : x->first, &operands[i]) ||
            (is_logical && !test_elements(e->ir, &operands[i])))
            return false;
    if ((x->second || x->symbol != '+') &&
        !apply_to_arrays(e->ir, &x->location, operation_of(x), operands))
        return false;
    *array = operands[0];
    return true;
}

bool evaluate_tree(struct elaborator *e, const struct expression *x, struct array *array)
{
    struct view view;
    gkrt_type type;
    if (x->kind == EXPR_CALL && !is_kernel_call(e, x) && is_cast(e, x, &type))
        return evaluate_call(e, x, array);
    if (!is_tensor_expression(e, x))
        return evaluate_as_number(e, x, array);
    if (x->kind == EXPR_CONDITIONAL)
        return evaluate_choice(e, x, array);
    if (x->kind == EXPR_INDEX ? may_be_view(e, x) : !is_computed(e, x)) {
        if (!evaluate_view(e, x, &view))
            return false;
        note_pending_read(e, &view, &x->location);
        *array = array_of_view(e->ir, &view, &x->location);
        return true;
    }
    if (x->kind == EXPR_INDEX)
        return is_pair_call(e, x->first) ? choose_from_pair(e, x, NULL, array)
                                         : index_array(e, x, NULL, array);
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
    bool hides_axes = is_product(e, x) || is_array_call(e, x);
    if (!(e->mask ? evaluate_under_mask : evaluate_tree)(e, x, array) ||
        (hides_axes && !close_open_ends(e, first_end)))
        return false;
    array->location = &x->location;
    return !array->term || array->term->size <= LARGEST_TERM || put_in_memory(e->ir, array, &view);
}

void note_pending_read(struct elaborator *e, const struct view *view,
                       const struct location *location)
{
    POOL_PUSH(e->pool, e->pending.reads, (struct pending_read){*view, location, e->pending.depth});
}

bool is_being_read(const struct elaborator *e, const struct view *view)
{
    EACH(read, e->pending.reads)
        if (read->view.buffer == view->buffer)
            return true;
    return false;
}

void protect_pending_reads(struct elaborator *e, const struct view *written)
{
    for (size_t i = 0; i < e->pending.before_call; i++) {
        const struct pending_read *read = &e->pending.reads.items[i];
        if (views_overlap(e->ir, &read->view, written)) {
            report_error(e->diagnostics, read->location,
                         "'%.*s' is changed by a later call in the same expression; give that call "
                         "a statement of its own",
                         QUOTE(read->location));
            e->pending.before_call = 0;
        }
    }
}

void begin_expression(struct elaborator *e)
{
    e->pending.depth++;
}

/* Terms last until the outermost expression has made its ops. */
bool end_expression(struct elaborator *e, bool ok)
{
    while (e->pending.reads.count > 0 &&
           e->pending.reads.items[e->pending.reads.count - 1].depth == e->pending.depth)
        e->pending.reads.count--;
    if (--e->pending.depth == 0)
        pool_free(&e->ir->scratch);
    return ok;
}

bool compute_view(struct elaborator *e, const struct expression *x, struct view *view)
{
    struct array array;
    if (e->call)
        return ERROR(e, &x->location, "a kernel's declaration takes only plain views");
    begin_expression(e);
    bool ok = evaluate_array(e, x, &array);
    if (ok && may_be_view(e, x) && view_of_array(e->ir, &array))
        *view = *array.term->view;
    else
        ok = ok && settle_number(e->ir, &array) && narrow_array(e->ir, &array) &&
             store_anew(e->ir, &array, array.type, view);
    view->may_be_copied = true;
    return end_expression(e, ok);
}

bool fold_elementwise(struct elaborator *e, const struct expression *call, struct value *value)
{
    struct array array;
    begin_expression(e);
    if (!end_expression(e, call_elementwise(e, call, evaluate_as_number, &array)))
        return false;
    *value = array.number;
    return !array.term || report_needs_kernel(e->ir, &call->location);
}
