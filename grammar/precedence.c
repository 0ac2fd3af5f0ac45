/* Refuses the operators that C and Python would group in different ways, and shows both. */
#include "grammar/parsing.h"

/* For "%.*s": the text from the start of one expression to the end of another. */
#define SPAN(from, to)                                                                     \
    (int)MIN((to)->location.offset + (to)->location.length - (from)->location.offset, 60), \
        (from)->location.source->text + (from)->location.offset
#define TEXT(x) SPAN(x, x)

static bool compares(int symbol)
{
    return symbol == '<' || symbol == '>' ||
           (symbol >= OPERATOR_LESS_EQUAL && symbol <= OPERATOR_NOT_EQUAL);
}

static bool is_bare_comparison(const struct expression *x)
{
    return x->kind == EXPR_BINARY && !x->is_bracketed && compares(x->symbol);
}

static bool is_bare_not(const struct expression *x)
{
    return x->kind == EXPR_UNARY && !x->is_bracketed && x->symbol == '!';
}

static void report_not(struct diagnostics *d, const struct expression *x)
{
    const struct expression *a = x->first, *b = x->second;
    report_error(d, &x->location,
                 "'!' binds more tightly than Python's 'not'; write '!(%.*s)' or '(%.*s) %s %.*s'",
                 SPAN(a->first, b), TEXT(a), operator_text(x->symbol), TEXT(b));
}

static void check_comparison(struct diagnostics *d, const struct expression *x)
{
    const struct expression *a = x->first, *b = x->second;
    const struct expression *middle = is_bare_comparison(a)   ? a->second
                                      : is_bare_comparison(b) ? b->first
                                                              : NULL;
    if (middle)
        report_error(d, &x->location, "comparisons do not chain; write '%.*s && %.*s'",
                     SPAN(a, middle), SPAN(middle, b));
}

static void check_bitwise(struct diagnostics *d, const struct expression *x)
{
#define DIFFER "C and Python group '%c' and a comparison differently; write "
    const struct expression *a = x->first, *b = x->second;
    int symbol = x->symbol;
    if (is_bare_comparison(a) && is_bare_comparison(b))
        report_error(d, &x->location, DIFFER "'(%.*s) %c (%.*s)'", symbol, TEXT(a), symbol,
                     TEXT(b));
    else if (is_bare_comparison(a))
        report_error(d, &x->location, DIFFER "'%.*s %s (%.*s)' or '(%.*s) %c %.*s'", symbol,
                     TEXT(a->first), operator_text(a->symbol), SPAN(a->second, b), TEXT(a), symbol,
                     TEXT(b));
    else if (is_bare_comparison(b))
        report_error(d, &x->location, DIFFER "'(%.*s) %s %.*s' or '%.*s %c (%.*s)'", symbol,
                     SPAN(a, b->first), operator_text(b->symbol), TEXT(b->second), TEXT(a), symbol,
                     TEXT(b));
}

struct expression *check_precedence(struct parsing *p, struct expression *x)
{
    bool is_logical = x->symbol == OPERATOR_AND || x->symbol == OPERATOR_OR;
    /* Python has no reading of `not a & not b`. */
    if (!is_logical && is_bare_not(x->first) && !is_bare_not(x->second))
        report_not(p->syntax->diagnostics, x);
    else if (compares(x->symbol))
        check_comparison(p->syntax->diagnostics, x);
    else if (x->symbol == '&' || x->symbol == '|' || x->symbol == '^')
        check_bitwise(p->syntax->diagnostics, x);
    return x;
}
