/* Strings, and the expressions between braces in them. Each of those is parsed where it stands in
 * the file, so that its errors point inside the string. */
#include <ctype.h>

#include "grammar/parsing.h"

enum { MAX_STRING_NESTING = 8, MAX_WIDTH = 64 };

static const char *closing_brace(const char *c, int depth);

/* These two start after the opening mark, and return NULL if the text ends first. */
static const char *closing_quote(const char *c, int depth)
{
    for (; *c != '"'; c++) {
        if (*c == '\\')
            c++;
        else if (*c == '{')
            c = closing_brace(c + 1, depth + 1);
        if (!c || !*c)
            return NULL;
    }
    return c;
}

static const char *closing_brace(const char *c, int depth)
{
    for (; *c != '}'; c++) {
        if (*c == '"')
            c = depth < MAX_STRING_NESTING ? closing_quote(c + 1, depth) : NULL;
        if (!c || !*c)
            return NULL;
    }
    return c;
}

uint32_t measure_string(const struct parsing *p, const char *line)
{
    const char *end = p->plain_strings ? NULL : closing_quote(line + 1, 0);
    if (!end)
        for (end = line + 1; *end && *end != '"';)
            end += *end == '\\' && end[1] ? 2 : 1;
    return *end ? (uint32_t)(end + 1 - line) : 0;
}

/* A string's token, and how much of it has been read. */
struct reader {
    struct parsing *parsing;
    struct location location;
    const char *text, *at, *end;
};

static struct location location_of(const struct reader *r, const char *from, const char *to)
{
    struct location location = r->location;
    location.offset += (uint32_t)(from - r->text);
    location.length = (uint32_t)(to - from);
    return location;
}

static struct expression *refuse(const struct reader *r, const char *at, const char *why)
{
    struct location location = location_of(r, at, at + 1);
    report_error(r->parsing->syntax->diagnostics, &location, "%s", why);
    return NULL;
}

static struct expression *read_text(struct reader *r)
{
    struct parsing *p = r->parsing;
    const char *start = r->at, *c = start;
    for (; c < r->end && (*c != '{' || p->plain_strings); c++) {
        if (*c == '}' && !p->plain_strings)
            return refuse(r, c, "this '}' closes nothing; a brace is written \\}");
        if (*c == '\\' && !strchr("\\\"{}", *++c))
            return refuse(r, c - 1, "a backslash in a string must be followed by \\, \", { or }");
        if (iscntrl((unsigned char)*c))
            return refuse(r, c, "a string cannot hold a control character");
    }
    r->at = c;
    char *string = pool_allocate(&p->syntax->pool, (size_t)(c - start) + 1, 1), *out = string;
    for (c = start; c < r->at; c++)
        *out++ = *(c += *c == '\\');
    return new_expression(
        p, (struct expression){EXPR_STRING, .location = r->location, .string = string});
}

/* No integer begins with 0, so a final ":03" cannot be the end of a conditional. */
static const char *find_width(const char *open, const char *close)
{
    const char *digits = close;
    while (digits > open && isdigit((unsigned char)digits[-1]))
        digits--;
    return close - digits > 1 && digits[0] == '0' && digits[-1] == ':' ? digits - 1 : close;
}

static struct expression *read_field(struct reader *r)
{
    const char *open = r->at, *close = closing_brace(open + 1, 1);
    if (!close)
        return refuse(r, open, "this '{' is never closed; a brace is written \\{");
    if (open[1] == '{' || open + 1 == close)
        return refuse(r, open, "expected an expression after '{'; a brace is written \\{");
    const char *colon = find_width(open, close);
    struct expression field = {EXPR_FIELD, .location = location_of(r, open, close + 1),
                               .integer = colon < close ? strtoll(colon + 1, NULL, 10) : 0};
    if (field.integer > MAX_WIDTH)
        return refuse(r, colon + 1, "a width is at most 64");
    r->at = close + 1;
    return parse_field(r->parsing->syntax, location_of(r, open + 1, colon), &field.first)
               ? new_expression(r->parsing, field)
               : NULL;
}

struct expression *scan_string(struct parsing *p, const char *text, struct location location)
{
    struct reader r = {p, location, text, text + 1, text + location.length - 1};
    struct expression_list pieces = {0};
    do {
        struct expression *piece =
            *r.at == '{' && !p->plain_strings ? read_field(&r) : read_text(&r);
        if (!piece)
            return NULL;
        LIST_ADD(pieces, piece);
    } while (r.at < r.end);
    if (pieces.count == 1 && pieces.first->kind == EXPR_STRING)
        return pieces.first;
    return new_expression(
        p, (struct expression){EXPR_TEMPLATE, .location = location, .items = pieces});
}
