/* Builds the tree from libyaml's events. */
#include "compiler/base/yaml_file.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <yaml.h>

#include "compiler/base/sources.h"
#include "compiler/base/utf8.h"

enum { MAX_DEPTH = 32, MAX_EVENTS = 5000000 };

struct reader {
    struct pool *pool;
    struct diagnostics *diagnostics;
    const struct source *source;
    yaml_parser_t parser;
    yaml_event_type_t type; /* of the last event */
    size_t events;
    struct yaml_node last;
    size_t character, offset; /* one position, in characters and in bytes */
};

/* libyaml counts characters, and locations count bytes. Each mark is near the one before. */
static uint32_t offset_of(struct reader *r, yaml_mark_t mark)
{
    const char *text = r->source->text;
    while (r->character < mark.index && r->offset < r->source->size)
        r->character += starts_character(text[++r->offset]);
    while (r->character > mark.index && r->offset > 0)
        r->character -= starts_character(text[--r->offset]);
    return (uint32_t)r->offset;
}

static struct location location_between(struct reader *r, yaml_mark_t start, yaml_mark_t end)
{
    uint32_t from = offset_of(r, start), to = offset_of(r, end);
    return (struct location){r->source, (uint32_t)start.line + 1, from,
                             .length = MAX(from, to) - from};
}

static bool report_syntax_error(struct reader *r)
{
    if (r->parser.error == YAML_MEMORY_ERROR || !r->parser.problem)
        out_of_memory();
    struct location location = location_between(r, r->parser.problem_mark, r->parser.problem_mark);
    if (r->parser.error == YAML_READER_ERROR) {
        location.offset = (uint32_t)MIN(r->parser.problem_offset, r->source->size);
        for (uint32_t i = 0; i < location.offset; i++)
            location.line += r->source->text[i] == '\n';
    }
    report_error(r->diagnostics, &location, "this is not YAML: %s%s", r->parser.problem,
                 r->source->text[location.offset] == '\t' ? "; indent with spaces, not tabs" : "");
    /* libyaml notices a bad space after a key's colon only at the next key. */
    if (r->parser.context)
        note_odd_character(r->diagnostics,
                           location_between(r, r->parser.context_mark, r->parser.problem_mark));
    else if (r->last.location.source)
        note_odd_character(r->diagnostics, r->last.location);
    return false;
}

static bool next_event(struct reader *r)
{
    yaml_event_t event;
    if (!yaml_parser_parse(&r->parser, &event))
        return report_syntax_error(r);
    r->type = event.type;
    r->last = (struct yaml_node){YAML_SCALAR, location_between(r, event.start_mark, event.end_mark),
                                 .text = ""};
    bool whole = true;
    if (event.type == YAML_SCALAR_EVENT) {
        r->last.text = pool_copy(r->pool, event.data.scalar.value, event.data.scalar.length);
        whole = strlen(r->last.text) == event.data.scalar.length;
    }
    yaml_event_delete(&event);
    if (++r->events > MAX_EVENTS)
        return FAIL(r->diagnostics, &r->last.location, "the file has more than %d values",
                    MAX_EVENTS);
    return whole || FAIL(r->diagnostics, &r->last.location, "a value cannot hold a NUL character");
}

static bool check_keys_differ(struct reader *r, const struct yaml_node *mapping)
{
    const struct yaml_node *twice = NULL;
    json_t *seen = json_object(); /* a string_set would stay in the pool, one for each mapping */
    EACH(value, *mapping) {
        twice = !twice && json_object_get(seen, value->key->text) ? value->key : twice;
        json_object_set_new_nocheck(seen, value->key->text, json_null());
    }
    json_decref(seen);
    return !twice || FAIL(r->diagnostics, &twice->location, "'%s' is given twice", twice->text);
}

/* Reads the node that the last event began. */
static bool read_node(struct reader *r, unsigned depth, struct yaml_node *node)
{
    *node = r->last;
    if (r->type == YAML_SCALAR_EVENT)
        return true;
    if (r->type == YAML_ALIAS_EVENT)
        return FAIL(r->diagnostics, &node->location, "aliases are not read; write the value out");
    if (depth == MAX_DEPTH)
        return FAIL(r->diagnostics, &node->location, "this is nested more than %d deep", MAX_DEPTH);
    node->kind = r->type == YAML_MAPPING_START_EVENT ? YAML_MAPPING : YAML_SEQUENCE;
    while (next_event(r)) {
        if (r->type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (r->type == YAML_MAPPING_END_EVENT)
            return check_keys_differ(r, node);
        struct yaml_node *key = NULL, item;
        if (node->kind == YAML_MAPPING && r->type != YAML_SCALAR_EVENT)
            return FAIL(r->diagnostics, &r->last.location, "expected a key");
        if (node->kind == YAML_MAPPING)
            key = POOL_INIT(r->pool, struct yaml_node, r->last);
        if ((key && !next_event(r)) || !read_node(r, depth + 1, &item))
            return false;
        item.key = key;
        POOL_PUSH(r->pool, *node, item);
    }
    return false;
}

static bool read_document(struct reader *r, struct yaml_node *root)
{
    do {
        if (!next_event(r))
            return false;
    } while (r->type == YAML_STREAM_START_EVENT || r->type == YAML_DOCUMENT_START_EVENT);
    *root = r->last;
    if (r->type == YAML_STREAM_END_EVENT)
        return true;
    if (!read_node(r, 0, root))
        return false;
    do {
        if (!next_event(r))
            return false;
    } while (r->type == YAML_DOCUMENT_END_EVENT);
    return r->type == YAML_STREAM_END_EVENT ||
           FAIL(r->diagnostics, &r->last.location, "expected the end of the file");
}

const struct yaml_node *parse_yaml(struct pool *pool, struct diagnostics *d,
                                   const struct source *source)
{
    struct reader r = {pool, d, .source = source};
    struct yaml_node *root = POOL_NEW(pool, struct yaml_node);
    if (!yaml_parser_initialize(&r.parser))
        out_of_memory();
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)source->text, source->size);
    bool ok = read_document(&r, root);
    yaml_parser_delete(&r.parser);
    return ok ? root : NULL;
}

const struct yaml_node *read_yaml_file(struct pool *pool, struct diagnostics *d, const char *path)
{
    const struct source *source = read_source(pool, d, NULL, path, base_name(path));
    return source ? parse_yaml(pool, d, source) : NULL;
}

bool expect_yaml(struct diagnostics *d, const struct yaml_node *node, enum yaml_kind kind,
                 const char *what)
{
    return node->kind == kind || FAIL(d, &node->location, "expected %s", what);
}

static bool refuse_key(struct diagnostics *d, const struct yaml_node *key, const char *owner,
                       const char *const *keys, struct suggestion *suggestion)
{
    struct pool pool = {0};
    const char *known = "; it has";
    for (size_t i = 0; keys[i]; i++)
        known = pool_format(&pool, "%s%s %s", known, !i ? "" : keys[i + 1] ? "," : " and", keys[i]);
    report_error(d, &key->location, "%s has no key '%s'%s", owner, key->text,
                 suggestion->best ? suggestion_text(suggestion) : known);
    pool_free(&pool);
    return false;
}

bool check_yaml_keys(struct diagnostics *d, const struct yaml_node *mapping, const char *owner,
                     const char *const *keys)
{
    struct suggestion suggestion;
    if (mapping->kind != YAML_MAPPING)
        return FAIL(d, &mapping->location, "expected %s, with keys such as '%s:'", owner, keys[0]);
    EACH(value, *mapping)
        if (find_word(keys, value->key->text, &suggestion) < 0)
            return refuse_key(d, value->key, owner, keys, &suggestion);
    return true;
}

const struct yaml_node *yaml_value(const struct yaml_node *mapping, const char *key)
{
    EACH(value, *mapping)
        if (value->key && strcmp(value->key->text, key) == 0)
            return value;
    return NULL;
}

static const char *name_of(const struct yaml_node *node)
{
    return node->key ? node->key->text : "each item";
}

bool read_yaml_text(struct diagnostics *d, const struct yaml_node *node, const char **text)
{
    if (!node)
        return true;
    *text = node->text;
    return expect_yaml(d, node, YAML_SCALAR, "one plain value");
}

bool read_yaml_count(struct diagnostics *d, const struct yaml_node *node, uint64_t least,
                     uint64_t most, uint64_t *count)
{
    return !node || parse_count(node->text, least, most, count) ||
           FAIL(d, &node->location, "'%s' is a number from %" PRIu64 " to %" PRIu64, name_of(node),
                least, most);
}

bool read_yaml_small(struct diagnostics *d, const struct yaml_node *node, uint32_t least,
                     uint32_t most, uint32_t *number)
{
    uint64_t count = *number;
    bool ok = read_yaml_count(d, node, least, most, &count);
    *number = (uint32_t)count;
    return ok;
}

bool read_yaml_rate(struct diagnostics *d, const struct yaml_node *node, const char *things,
                    double *rate)
{
    char *end;
    if (!node)
        return true;
    *rate = strtod(node->text, &end);
    return (!*end && *rate >= 1 && isfinite(*rate)) ||
           FAIL(d, &node->location, "'%s' is a plain number of %s a second, such as 2.0e12",
                name_of(node), things);
}

bool read_yaml_duration(struct diagnostics *d, const struct yaml_node *node, uint64_t most,
                        uint64_t *picoseconds)
{
    char *unit;
    if (!node)
        return true;
    double value = strtod(node->text, &unit);
    double scale = strcmp(node->text, "0") == 0 ? 1 : duration_unit(unit + (*unit == ' '));
    if (scale == 0 || !isdigit((unsigned char)node->text[0]) || value * scale > (double)most)
        return FAIL(d, &node->location, "'%s' is a duration of up to %s, such as 1.5us",
                    name_of(node), time_text(most).text);
    *picoseconds = (uint64_t)(value * scale + 0.5);
    return true;
}

/* Controls, and what YAML takes for a line's end or a byte-order mark. */
static bool needs_escape(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029 ||
           code == 0xfeff || code == 0xfffe || code == 0xffff;
}

void write_yaml_string(FILE *out, const char *text)
{
    fputc('"', out);
    while (*text) {
        uint32_t code;
        size_t length = decode_character(text, strlen(text), &code);
        if (length == 0)
            fputc('?', out);
        else if (needs_escape(code))
            fprintf(out, "\\u%04x", code);
        else
            fprintf(out, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", (int)length, text);
        text += MAX(length, 1);
    }
    fputc('"', out);
}
