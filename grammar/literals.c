/* Numbers and durations, and messages for what only looks like one. */
#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "compiler/base/utf8.h"
#include "grammar/parsing.h"

static struct expression *refuse(struct parsing *p, struct location location, const char *why)
{
    report_error(p->syntax->diagnostics, &location, "%s", why);
    return NULL;
}

static struct expression *scan_integer(struct parsing *p, const char *text,
                                       struct location location)
{
    bool hexadecimal = text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
    if (!hexadecimal && text[0] == '0' && text[1])
        return refuse(p, location, "an integer cannot begin with 0, which C would read as octal");
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, hexadecimal ? 16 : 10);
    if (*end)
        return refuse(p, location, "this is not a hexadecimal number");
    if (errno)
        return refuse(p, location, "this integer does not fit in 64 signed bits");
    return new_expression(
        p, (struct expression){EXPR_INTEGER, .location = location, .integer = value});
}

/* `0.5f` is `f32(0.5)`, but rounded only once, as in C. */
static struct expression *as_single(struct parsing *p, const char *text, struct location location)
{
    struct expression *value = new_expression(
        p, (struct expression){EXPR_REAL, .location = location, .real = strtof(text, NULL)});
    if (isinf(value->real))
        return refuse(p, location, "this float is too large; infinity is written 'inf'");
    return new_expression(p,
                          (struct expression){EXPR_CALL, .location = location,
                                              .word = {intern_name(p->syntax, "f32", 3), location},
                                              .items = {value, value, 1}});
}

struct expression *scan_number(struct parsing *p, const char *text, struct location location)
{
    if (text[strspn(text, "0123456789")] == '\0' || strncasecmp(text, "0x", 2) == 0)
        return scan_integer(p, text, location);
    const char *point = strchr(text, '.');
    if (point && (point == text || !isdigit((unsigned char)point[1])))
        return refuse(p, location, "a float needs digits on both sides of its point");
    char *unit;
    struct expression number = {EXPR_REAL, .location = location, .real = strtod(text, &unit)};
    if (isinf(number.real))
        return refuse(p, location, "this float is too large; infinity is written 'inf'");
    if (strcmp(unit, "j") == 0)
        return refuse(p, location, "an imaginary number is written as in complex(0, 1)");
    if (strcasecmp(unit, "f") == 0 && strpbrk(text, ".eE"))
        return as_single(p, text, location);
    if (*unit) {
        double scale = duration_unit(unit);
        if (scale == 0) {
            report_error(p->syntax->diagnostics, &location,
                         "'%s' is no unit: a float may end with f, and a duration takes ns, us, "
                         "ms or s",
                         unit);
            return NULL;
        }
        number.kind = EXPR_DURATION;
        number.real *= scale;
    }
    return new_expression(p, number);
}

void report_stray_character(struct parsing *p, const char *text, struct location location)
{
    if (text[0] == '\'') {
        refuse(p, location, "strings take double quotes");
        return;
    }
    location.length = (uint32_t)MAX(decode_character(text, location.length, &(uint32_t){0}), 1);
    report_error(p->syntax->diagnostics, &location, "unexpected character %s",
                 character_text(text, location.length).text);
}
