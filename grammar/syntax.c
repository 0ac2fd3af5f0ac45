/* Helpers that build and search the syntax tree, and the wording of syntax errors. */
#include <ctype.h>

#include "compiler/base/hash.h"
#include "compiler/base/sources.h"
#include "grammar/parsing.h"

struct name_entry {
    struct name name;
    UT_hash_handle hh;
};

const struct name *intern_name(struct syntax *syntax, const char *text, size_t length)
{
    return intern_name_as(syntax, text, length, syntax->parses_privately);
}

const struct name *intern_name_as(struct syntax *syntax, const char *text, size_t length,
                                  bool is_private)
{
    struct name_entry *entry;
    HASH_FIND(hh, syntax->tables[is_private], text, length, entry);
    if (!entry) {
        entry = POOL_NEW(&syntax->pool, struct name_entry);
        entry->name =
            (struct name){pool_copy(&syntax->pool, text, length), syntax->name_count++, is_private};
        HASH_ADD_KEYPTR(hh, syntax->tables[is_private], entry->name.text, length, entry);
    }
    return &entry->name;
}

void syntax_free(struct syntax *syntax)
{
    for (size_t i = 0; i < COUNT_OF(syntax->tables); i++)
        HASH_CLEAR(hh, syntax->tables[i]);
    pool_free(&syntax->pool);
}

const char *operator_text(int symbol)
{
    static const char *const long_ones[] = {
        "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "**", "//"};
    /* Each character is followed by a NUL, so that it is a string too. */
    static const char short_ones[] = "+\0-\0*\0/\0%\0@\0&\0|\0^\0~\0!\0<\0>";
    return symbol >= OPERATOR_SHIFT_LEFT ? long_ones[symbol - OPERATOR_SHIFT_LEFT]
                                         : memchr(short_ones, symbol, sizeof short_ones);
}

bool parse_path(struct syntax *syntax, const struct location *import, const char *path,
                const char *label, struct statement_list *file)
{
    const struct source *source =
        read_source(&syntax->pool, syntax->diagnostics, import, path, label);
    return source && parse_file(syntax, source, file);
}

bool parse_root(struct syntax *syntax, const char *path)
{
    syntax->root_path = path;
    return parse_path(syntax, NULL, path, base_name(path), &syntax->root);
}

struct location span_locations(struct location first, struct location last)
{
    first.length = last.offset + last.length - first.offset;
    return first;
}

struct expression *new_expression(struct parsing *p, struct expression value)
{
    const struct expression *operands[] = {value.first, value.second, value.third};
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        if (operands[i])
            value.depth = MAX(value.depth, operands[i]->depth + 1);
    for (const struct expression *item = value.items.first; item; item = item->next)
        value.depth = MAX(value.depth, item->depth + 1);
    if (value.depth == MAX_EXPRESSION_DEPTH + 1)
        report_error(p->syntax->diagnostics, &value.location,
                     "this expression is nested more than %d deep", MAX_EXPRESSION_DEPTH);
    return POOL_INIT(&p->syntax->pool, struct expression, value);
}

void enclose(struct parameter_list members, struct parameter_syntax *heading)
{
    for (struct parameter_syntax *member = members.first; member; member = member->next) {
        struct parameter_syntax *outermost = member;
        while (outermost->within)
            outermost = outermost->within;
        if (outermost != heading)
            outermost->within = heading;
    }
}

static struct word word_at(struct parsing *p, const char *text, struct location location)
{
    return (struct word){intern_name(p->syntax, text, strlen(text)), location};
}

struct word join_words(struct parsing *p, struct word first, const char *separator,
                       struct word second)
{
    struct pool pool = {0};
    struct word joined = word_at(
        p, pool_format(&pool, "%.1000s%s%s", first.name->text, separator, second.name->text),
        span_locations(first.location, second.location));
    pool_free(&pool);
    return joined;
}

struct parameter_list filler_of(struct parsing *p, struct word name)
{
    struct pool *pool = &p->syntax->pool;
    struct parameter_syntax *filler = POOL_INIT(
        pool, struct parameter_syntax,
        {name.location, .type = word_at(p, "u8", name.location),
         .name = word_at(p, pool_format(pool, "(%s)", name.name->text), name.location),
         .is_filler = true,
         .value = new_expression(p, (struct expression){EXPR_INTEGER, .location = name.location})});
    return (struct parameter_list){filler, filler, 1};
}

struct parameter_list join_parameters(struct parameter_list front, struct parameter_list back)
{
    front.last->next = back.first;
    return (struct parameter_list){front.first, back.last, front.count + back.count};
}

size_t count_names(const struct expression *x, const struct name *name)
{
    size_t count = 0;
    for (; x; x = x->next)
        count += (x->kind == EXPR_NAME && (!name || x->word.name == name)) +
                 count_names(x->first, name) + count_names(x->second, name) +
                 count_names(x->third, name) + count_names(x->items.first, name);
    return count;
}

static bool is_same_node(const struct expression *a, const struct expression *b)
{
    if (!a || !b)
        return a == b;
    bool same = a->kind == b->kind && a->symbol == b->symbol && a->word.name == b->word.name &&
                !a->qualifier == !b->qualifier &&
                (!a->qualifier || a->qualifier->name == b->qualifier->name);
    return same &&
           (a->kind == EXPR_STRING ? strcmp(a->string, b->string) == 0
                                   : a->integer == b->integer) &&
           is_same_node(a->first, b->first) && is_same_node(a->second, b->second) &&
           is_same_node(a->third, b->third) && are_written_alike(a->items.first, b->items.first);
}

bool are_written_alike(const struct expression *a, const struct expression *b)
{
    for (; a && is_same_node(a, b); a = a->next)
        b = b->next;
    return !a && !b;
}

struct expression *new_tuple(struct parsing *p, struct location location, struct expression *first,
                             struct expression_list rest)
{
    first->next = rest.first;
    return new_expression(
        p, (struct expression){EXPR_GROUP, .is_bracketed = true, .location = location,
                               .items = {first, rest.last ? rest.last : first, rest.count + 1}});
}

struct expression_list list_of(struct expression *item)
{
    return (struct expression_list){item, item, 1};
}

static bool reads(const struct parsing *p, struct location location, const char *text)
{
    return location.length == strlen(text) &&
           memcmp(p->source->text + location.offset, text, location.length) == 0;
}

/* A misspelt keyword is a name, so the parser only trips over the token after it. */
static bool report_unknown_statement(struct parsing *p, struct location location)
{
    static const char *const keywords[] = {
        "import", "param", "library", "kernel", "input", "output",   "inout",
        "state",  "temp",  "const",   "scalar", "entry", "view",     "let",
        "for",    "else",  "if",      "op",     "def",   "function", NULL};
    struct suggestion suggestion;
    struct word first = p->statement_start;
    if (!first.name || first.location.offset != p->previous.offset ||
        location.offset == first.location.offset || reads(p, location, ",") ||
        find_word(keywords, first.name->text, &suggestion) >= 0 ||
        !(suggestion.best || isalpha((unsigned char)p->source->text[location.offset])))
        return false;
    report_error(p->syntax->diagnostics, &first.location, "no statement begins with '%s'%s",
                 first.name->text,
                 suggestion.best ? suggestion_text(&suggestion)
                                 : "; a declaration begins with input, output, inout, state, temp, "
                                   "const, scalar, param, let, view, kernel or library");
    return true;
}

/* What to write instead of a form from C or Python. */
static const char *advice(const struct parsing *p, struct location location, const char *wanted)
{
    /* NULL matches anything. */
    static const struct {
        const char *previous, *found, *wanted, *advice;
    } habits[] = {
        {"for", "(", NULL, "; a loop is written 'for i in 0..4 { ... }'"},
        {NULL, "{", "'..'", "; a loop is written 'for i in 0..4 { ... }'"},
        {NULL, ",", "'=', '(' or '['", "; several targets are written '(a, b) = f(x);'"},
        {NULL, "*", "a name", "; a pointer is declared as in 'in f32 x[n]'"},
        {NULL, "[", "a name", "; a type and a name come before the shape, as in 'f32 x[4]'"},
        {NULL, "step", "'{'", "; a step is written 'for i in 0..8 by 2 { ... }'"},
        {"backwards", "by", "'{'", "; the step comes first, as in 'for i in 0..8 by 2 backwards'"},
        {NULL, "backwards", "'{'", "; that needs an index, as in 'repeat i in 0..n backwards'"},
        {NULL, "by", "'{'", "; that needs an index, as in 'repeat i in 0..n by 2'"},
        {NULL, "<<<", NULL, "; a launch names its library, as in 'k.step<<<grid, block>>>(x);'"},
        {NULL, ",", "')'", "; a list of numbers is written [2, 3]"},
        {NULL, "and", NULL, "; write '&&'"},
        {NULL, "or", NULL, "; write '||'"},
        {"ns", ";", "an expression", "; a unit follows its number with no space"},
        {"us", ";", "an expression", "; a unit follows its number with no space"},
        {"ms", ";", "an expression", "; a unit follows its number with no space"},
        {"s", ";", "an expression", "; a unit follows its number with no space"},
    };
    if (p->in_field && reads(p, location, ":"))
        return "; a width is written with a zero, as in {i:03}";
    const char *at = p->source->text + location.offset;
    if (*at == ',' && location.offset > 0 && isdigit((unsigned char)at[-1]) &&
        isdigit((unsigned char)at[1]) && !strchr(wanted, ')'))
        return "; if that is one number, write it with a decimal point and no comma";
    if (reads(p, location, "[") && strstr(wanted, "an expression"))
        return "; make the list a constant, as in 'const i64 at[2] = [0, 2];', and write its name";
    for (size_t i = 0; i < COUNT_OF(habits); i++)
        if ((!habits[i].previous || reads(p, p->previous, habits[i].previous)) &&
            (!habits[i].found || reads(p, location, habits[i].found)) &&
            (!habits[i].wanted || strcmp(wanted, habits[i].wanted) == 0))
            return habits[i].advice;
    return "";
}

void report_syntax_error(struct parsing *p, struct location location, const char *const *expected,
                         size_t count)
{
    if (location.line == p->excused_line)
        return;
    /* The semicolons in a C loop's heading would each end a statement, and cause an error. */
    if (reads(p, p->previous, "for") && reads(p, location, "("))
        p->excused_line = location.line;
    bool starts_assignment = strcmp(expected[0], "'='") == 0;
    if (starts_assignment && report_unknown_statement(p, location))
        return;
    struct pool *pool = &p->syntax->pool;
    const char *wanted = "";
    bool wants_semicolon = false;
    for (size_t i = 0; i < count; i++) {
        const char *joint = i == 0 ? "" : i + 1 < count ? ", " : " or ";
        wanted = pool_format(pool, "%s%s%s", wanted, joint, expected[i]);
        wants_semicolon |= strcmp(expected[i], "';'") == 0;
    }
    const char *text = p->source->text + location.offset;
    const char *found = location.length
                            ? pool_format(pool, "'%.*s'", (int)MIN(location.length, 40), text)
                        : p->in_field ? pool_format(pool, "'%c'", *text)
                                      : "the end of the file";
    struct location after = {p->source, p->previous.line, p->previous.offset + p->previous.length,
                             .length = 0};
    if (wants_semicolon && (location.line > p->previous.line || !location.length))
        report_error(p->syntax->diagnostics, &after, "expected ';' before %s", found);
    else
        report_error(p->syntax->diagnostics, location.length ? &location : &after,
                     "expected %s, found %s%s", wanted, found, advice(p, location, wanted));
}
