/* Builds the syntax tree, and words the parser's errors. */
#include "grammar/hash.h"
#include "grammar/parsing.h"

struct name_entry {
    struct name name;
    UT_hash_handle hh;
};

const struct name *intern_name(struct syntax *syntax, const char *text, size_t length)
{
    struct name_entry *entry;
    HASH_FIND(hh, syntax->table, text, length, entry);
    if (!entry) {
        entry = POOL_NEW(&syntax->pool, struct name_entry);
        entry->name =
            (struct name){pool_copy(&syntax->pool, text, length), (uint32_t)syntax->names.count};
        HASH_ADD_KEYPTR(hh, syntax->table, entry->name.text, length, entry);
        PUSH(syntax->names, &entry->name);
    }
    return &entry->name;
}

void syntax_free(struct syntax *syntax)
{
    HASH_CLEAR(hh, syntax->table);
    free(syntax->names.items);
    pool_free(&syntax->pool);
}

struct place span_places(struct place first, struct place last)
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
        report_error(p->syntax->diagnostics, &value.place,
                     "this expression is nested more than %d deep", MAX_EXPRESSION_DEPTH);
    return memcpy(POOL_NEW(&p->syntax->pool, struct expression), &value, sizeof value);
}

struct statement *new_statement(struct parsing *p, struct statement value)
{
    return memcpy(POOL_NEW(&p->syntax->pool, struct statement), &value, sizeof value);
}

struct clause *new_clause(struct parsing *p, struct clause value)
{
    return memcpy(POOL_NEW(&p->syntax->pool, struct clause), &value, sizeof value);
}

struct parameter_syntax *new_parameter(struct parsing *p, struct parameter_syntax value)
{
    return memcpy(POOL_NEW(&p->syntax->pool, struct parameter_syntax), &value, sizeof value);
}

struct expression_list list_of(struct expression *item)
{
    return (struct expression_list){item, item, 1};
}

/* A misspelt keyword is a name, so the parser only trips over the token after it. */
static bool report_misspelt_keyword(struct parsing *p, struct place place)
{
    static const char *const keywords[] = {"import", "param", "library", "kernel", "input",
                                           "output", "inout", "state",   "temp",   "const",
                                           "scalar", "entry", "view",    "let",    "for",
                                           "else",   "if",    "op",      NULL};
    struct suggestion suggestion;
    struct word first = p->statement_start;
    if (!first.name || first.place.offset != p->previous.offset ||
        place.offset == first.place.offset ||
        find_word(keywords, first.name->text, &suggestion) >= 0 || !suggestion.best)
        return false;
    report_error(p->syntax->diagnostics, &first.place, "no statement begins with '%s'%s",
                 first.name->text, suggestion_text(&suggestion));
    return true;
}

void report_syntax_error(struct parsing *p, struct place place, const char *const *expected,
                         size_t count)
{
    if (report_misspelt_keyword(p, place))
        return;
    struct pool *pool = &p->syntax->pool;
    const char *wanted = "";
    bool wants_semicolon = false;
    for (size_t i = 0; i < count; i++) {
        const char *joint = i == 0 ? "" : i + 1 < count ? ", " : " or ";
        wanted = pool_format(pool, "%s%s%s", wanted, joint, expected[i]);
        wants_semicolon |= strcmp(expected[i], "';'") == 0;
    }
    const char *text = p->source->text + place.offset;
    const char *found = place.length ? pool_format(pool, "'%.*s'", (int)MIN(place.length, 40), text)
                                     : "the end of the file";
    struct place after = {p->source, p->previous.line, p->previous.offset + p->previous.length, 0};
    if (wants_semicolon && (place.line > p->previous.line || !place.length))
        report_error(p->syntax->diagnostics, &after, "expected ';' before %s", found);
    else
        report_error(p->syntax->diagnostics, place.length ? &place : &after,
                     "expected %s, found %s", wanted, found);
}
