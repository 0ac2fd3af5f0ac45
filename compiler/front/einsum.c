/* Reads `einsum` and `@` as contractions, which have a letter for each axis. */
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

bool append_letter(struct elaborator *e, const struct contraction *c, struct letters *letters,
                   char letter)
{
    size_t length = strlen(letters->at);
    letters->at[MIN(length, GKRT_MAX_RANK - 1)] = letter;
    return length < GKRT_MAX_RANK ||
           ERROR(e, c->location, "einsum takes at most %d letters", GKRT_MAX_RANK);
}

/* The axes that '...' stands for get digits, which count down so that the last ones meet. */
static bool append_digits(struct elaborator *e, const struct contraction *c,
                          struct letters *letters, size_t count)
{
    while (count-- > 0)
        if (!append_letter(e, c, letters, (char)('0' + count)))
            return false;
    return true;
}

static size_t count_digits(const struct contraction *c)
{
    size_t count = 0;
    while (count_uses(c, (char)('0' + count)))
        count++;
    return count;
}

/* Reads `length` characters, which are the axes of an operand, or of the output if that is NULL. */
static bool read_group(struct elaborator *e, struct contraction *c, const char *text, size_t length,
                       const struct array *operand, struct letters *letters)
{
    size_t named = 0;
    for (size_t i = 0; i < length; i++)
        named += isalpha((unsigned char)text[i]) != 0;
    bool takes_dots = c->syntax != NULL;
    for (const char *at = text; at < text + length; at++) {
        if (takes_dots && has_prefix(at, "...")) {
            takes_dots = false;
            at += 2;
            if (!append_digits(e, c, letters,
                               operand ? MAX(operand->shape.rank, named) - named : count_digits(c)))
                return false;
        } else if (isalpha((unsigned char)*at)) {
            if (!operand && (strchr(letters->at, *at) || !count_uses(c, *at)))
                return ERROR(e, c->location, "the output has '%c' twice, or no operand has it",
                             *at);
            if (!append_letter(e, c, letters, *at))
                return false;
        } else if (*at != ' ') {
            return ERROR(e, c->location, "einsum takes letters, commas, one '->', and %s",
                         c->syntax ? "one '...' for each tensor" : "here no '...'");
        }
    }
    return operand || !count_digits(c) || strchr(letters->at, '0') ||
           ERROR(e, c->location, "the output needs a '...' too, for the axes that have no letter");
}

/* Without an arrow, the output has '...', and then the letters that stand once, in alphabetical
 * order. */
bool read_letters(struct elaborator *e, struct contraction *c, const char *text)
{
    const char *arrow = strstr(text, "->"), *end = arrow ? arrow : text + strlen(text);
    uint32_t groups = 1;
    for (const char *at = text; at < end; at++)
        groups += *at == ',';
    if (groups != c->count)
        return ERROR(e, c->location, "this names %u operand%s, and there %s %u", groups,
                     plural(groups), c->count == 1 ? "is" : "are", c->count);
    for (uint32_t i = 0; i < groups; i++) {
        size_t length = MIN(strcspn(text, ","), (size_t)(end - text));
        if (!read_group(e, c, text, length, &c->operands[i], &c->inputs[i]))
            return false;
        text += length + 1;
    }
    if (arrow)
        return read_group(e, c, arrow + 2, strlen(arrow + 2), NULL, &c->output);
    bool ok = append_digits(e, c, &c->output, count_digits(c));
    for (char letter = 'A'; ok && letter <= 'z'; letter++)
        ok = count_uses(c, letter) != 1 || append_letter(e, c, &c->output, letter);
    return ok;
}

bool may_meet(struct elaborator *e, const struct shape *a, uint32_t i, const struct shape *b,
              uint32_t k)
{
    return axes_may_match(e->ir, a, i, b, k) || a->extents[i] == 1 || b->extents[k] == 1;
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
    if (is_word(c->syntax->word, "dot") && a->rank > 1 && b->rank > 2)
        return ERROR(e, c->location,
                     "dot takes a vector or a matrix on the right; write '@' or einsum");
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
    return (x->kind == EXPR_CALL ? read_einsum : read_matmul)(e, &c) &&
           contract(e, &c, target, array);
}
