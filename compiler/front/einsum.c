/* `einsum` and `@`. The operands are multiplied over a space that has an axis for each letter, and
 * the axes that the output lacks are summed. */
#include <ctype.h>

#include "compiler/front/evaluate.h"
#include "compiler/front/products.h"

static unsigned count_uses(const struct contraction *c, char letter)
{
    unsigned uses = 0;
    for (uint32_t i = 0; i < c->count; i++)
        for (const char *at = c->inputs[i].at; *at; at++)
            uses += *at == letter;
    return uses;
}

static bool append(struct elaborator *e, const struct contraction *c, char *letters, char letter)
{
    size_t length = strlen(letters);
    letters[MIN(length, GKRT_MAX_RANK - 1)] = letter;
    return length < GKRT_MAX_RANK ||
           ERROR(e, c->location, "einsum takes at most %d letters", GKRT_MAX_RANK);
}

/* Without an arrow, the output has the letters that stand once, in alphabetical order. */
bool read_letters(struct elaborator *e, struct contraction *c, const char *text)
{
    uint32_t group = 0;
    bool has_arrow = false;
    for (; *text; text++) {
        if (isalpha((unsigned char)*text)) {
            if (has_arrow && (strchr(c->output.at, *text) || !count_uses(c, *text)))
                return ERROR(e, c->location, "the output has '%c' twice, or no operand has it",
                             *text);
            if (!append(e, c, has_arrow ? c->output.at : c->inputs[MIN(group, MOST_FACTORS - 1)].at,
                        *text))
                return false;
        } else if (!has_arrow && strncmp(text, "->", 2) == 0) {
            has_arrow = *text++;
        } else if (!has_arrow && *text == ',') {
            group++;
        } else if (*text != ' ')
            return ERROR(e, c->location, "einsum takes letters, commas and one '->', and no '...'");
    }
    for (char letter = 'A'; !has_arrow && letter <= 'z'; letter++)
        if (count_uses(c, letter) == 1 && !append(e, c, c->output.at, letter))
            return false;
    return group + 1 == c->count ||
           ERROR(e, c->location, "this names %u operand%s, and there %s %u", group + 1,
                 plural(group + 1), c->count == 1 ? "is" : "are", c->count);
}

/* Neighbouring threads should read neighbours in the largest operand, so its last letter decides
 * whether the innermost axis is summed. */
static bool order_axes(struct elaborator *e, struct contraction *c)
{
    uint32_t largest = 0;
    for (uint32_t i = 1; i < c->count; i++)
        if (element_count(&c->operands[i].shape) >= element_count(&c->operands[largest].shape))
            largest = i;
    size_t kept = strlen(c->output.at), length = strlen(c->inputs[largest].at);
    bool ends_kept =
        kept > 0 && length > 0 && strchr(c->output.at, c->inputs[largest].at[length - 1]);
    memcpy(c->letters.at, c->output.at, kept - ends_kept);
    for (uint32_t i = 0; i < c->count; i++)
        for (const char *at = c->inputs[i].at; *at; at++) {
            if (strchr(c->letters.at, *at) || strchr(c->output.at, *at))
                continue;
            c->summed |= 1U << strlen(c->letters.at);
            if (!append(e, c, c->letters.at, *at))
                return false;
        }
    return !ends_kept || append(e, c, c->letters.at, c->output.at[kept - 1]);
}

static bool may_meet(struct elaborator *e, const struct shape *a, uint32_t i, const struct shape *b,
                     uint32_t k)
{
    return axes_may_match(e->ir, a, i, b, k) || a->extents[i] == 1 || b->extents[k] == 1;
}

static bool measure_space(struct elaborator *e, struct contraction *c)
{
    for (; c->letters.at[c->space.rank]; c->space.rank++)
        c->space.extents[c->space.rank] = 1;
    for (uint32_t i = 0; i < c->count; i++) {
        struct array *operand = &c->operands[i];
        if (strlen(c->inputs[i].at) != operand->shape.rank)
            return ERROR(e, operand->location, "this is %s, but einsum gives it the axes '%s'",
                         shape_text(operand->type, &operand->shape).text, c->inputs[i].at);
        for (uint32_t k = 0; k < operand->shape.rank; k++) {
            uint32_t axis = axis_of(c, c->inputs[i].at[k]);
            if (!may_meet(e, &operand->shape, k, &c->space, axis))
                return ERROR(e, operand->location, "'%c' has length %s here, and %s before",
                             c->inputs[i].at[k], axis_text(&operand->shape, k).text,
                             axis_text(&c->space, axis).text);
            adopt_length(e->ir, operand, k, &c->space, axis);
            if (operand->shape.extents[k] != 1)
                copy_axis(&c->space, axis, &operand->shape, k);
        }
    }
    return true;
}

static bool multiply_operands(struct elaborator *e, struct contraction *c, struct array *product)
{
    gkrt_type type = common_array_type(c->operands, c->count);
    for (uint32_t i = 0; i < c->count; i++) {
        struct array pair[] = {c->operands[i], *product};
        struct index_map dense = dense_map(&pair->shape), route = {0};
        for (uint32_t k = 0; k < pair->shape.rank; k++)
            route.steps[axis_of(c, c->inputs[i].at[k])] += dense.steps[k];
        if (!promote_array(e->ir, pair, type) || !route_array(e->ir, pair, &route, &c->space) ||
            (i > 0 && !apply_to_arrays(e->ir, c->location, OP_MULTIPLY, pair)))
            return false;
        *product = pair[0];
    }
    product->strength = STRONG;
    return true;
}

static bool evaluate_factor(struct elaborator *e, const struct expression *x, struct array *factor)
{
    return evaluate_array(e, x, factor) && read_quotient(e->ir, factor, take_true_quotient) &&
           narrow_array(e->ir, factor);
}

static bool read_einsum(struct elaborator *e, struct contraction *c)
{
    const struct expression_list *items = &c->syntax->items;
    const char *text;
    if (items->count < 2 || items->count > MOST_FACTORS + 1)
        return ERROR(e, c->location, "einsum takes a string and 1 to %d tensors", MOST_FACTORS);
    c->location = &items->first->location;
    if (!evaluate_string(e, items->first, &text))
        return false;
    for (const struct expression *x = items->first->next; x; x = x->next)
        if (!evaluate_factor(e, x, &c->operands[c->count++]))
            return false;
    return read_letters(e, c, text);
}

/* As in NumPy, all axes but the last two are broadcast, and a vector has only the summed one. */
static bool read_matmul(struct elaborator *e, struct contraction *c)
{
    static const char batch[] = "abcde";
    enum { MOST_BATCH_AXES = sizeof batch - 1 };
    c->count = 2;
    if (!evaluate_factor(e, c->syntax->first, &c->operands[0]) ||
        !evaluate_factor(e, c->syntax->second, &c->operands[1]))
        return false;
    const struct shape *a = &c->operands[0].shape, *b = &c->operands[1].shape;
    if (MIN(a->rank, b->rank) == 0 || MAX(a->rank, b->rank) > MOST_BATCH_AXES + 2)
        return ERROR(e, c->location, "'@' takes tensors with 1 to %d axes", MOST_BATCH_AXES + 2);
    bool fits = axes_may_match(e->ir, a, a->rank - 1, b, MAX(b->rank, 2) - 2);
    for (uint32_t k = 3; k <= MIN(a->rank, b->rank); k++)
        fits &= may_meet(e, a, a->rank - k, b, b->rank - k);
    if (!fits)
        return ERROR(e, c->location, "the shapes %s and %s cannot be multiplied",
                     extents_text(a).text, extents_text(b).text);
    const char *left = batch + MOST_BATCH_AXES + 2 - MAX(a->rank, 2),
               *right = batch + MOST_BATCH_AXES + 2 - MAX(b->rank, 2);
    const char *rows = a->rank > 1 ? "i" : "", *columns = b->rank > 1 ? "j" : "";
    return read_letters(e, c,
                        pool_format(&e->ir->scratch, "%s%sk,%sk%s->%s%s%s", left, rows, right,
                                    columns, MIN(left, right), rows, columns));
}

bool is_product(struct elaborator *e, const struct expression *x)
{
    return (x->kind == EXPR_BINARY && x->symbol == '@') || is_builtin_call(e, x, "einsum");
}

bool evaluate_product(struct elaborator *e, const struct expression *x, struct target *target,
                      struct array *array)
{
    struct contraction c = {x, .location = &x->location};
    if (!(x->kind == EXPR_CALL ? read_einsum : read_matmul)(e, &c) || !order_axes(e, &c) ||
        !measure_space(e, &c) || !check_array_shape(e->ir, &x->location, &c.space) ||
        !call_implementation(e, &c, target, array))
        return false;
    if (array->term)
        return true;
    *array = c.operands[0];
    if (!multiply_operands(e, &c, array))
        return false;
    array->location = &x->location;
    return reduce_array(e->ir, array, array->type == GKRT_BOOL ? OP_OR : OP_ADD, c.summed,
                        x->kind == EXPR_CALL ? "einsum" : "matmul") &&
           drop_reduced_axes(e->ir, array, c.summed);
}
