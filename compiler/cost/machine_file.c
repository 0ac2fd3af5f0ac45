/* Reads a machine's description: one flat YAML mapping. It goes by events, so aliases are never
 * expanded. */
#include <ctype.h>
#include <math.h>
#include <yaml.h>

#include "compiler/cost/machine.h"
#include "compiler/kernels/code.h"
#include "compiler/support/files.h"
#include "grammar/syntax.h"

enum key { NAME, BACKEND, STREAMS, FLOPS, BANDWIDTH, LAUNCH, ARCH, KEY_COUNT };
static const char *const keys[] = {"name",      "backend", "streams", "flops",
                                   "bandwidth", "launch",  "arch",    NULL};

struct scalar {
    const char *text;
    struct place place;
};

struct reader {
    struct pool *pool;
    struct diagnostics *diagnostics;
    const struct source *source;
    yaml_parser_t parser;
    yaml_event_type_t type; /* of the last event */
    struct scalar last;
    struct scalar values[KEY_COUNT];
};

/* libyaml counts characters, and places count bytes. */
static struct place place_of(const struct source *source, yaml_mark_t mark, size_t length)
{
    size_t offset = 0;
    for (size_t line = 0; line < mark.line && offset < source->size; offset++)
        line += source->text[offset] == '\n';
    for (size_t column = 0; column < mark.column && offset < source->size;)
        column += ((unsigned char)source->text[++offset] & 0xc0) != 0x80;
    return (struct place){source, (uint32_t)mark.line + 1, (uint32_t)offset, (uint32_t)length};
}

static bool next_event(struct reader *r)
{
    yaml_event_t event;
    if (!yaml_parser_parse(&r->parser, &event)) {
        struct place place = place_of(r->source, r->parser.problem_mark, 1);
        return FAIL(r->diagnostics, &place, "this is not YAML: %s", r->parser.problem);
    }
    r->type = event.type;
    r->last.place =
        place_of(r->source, event.start_mark, event.end_mark.index - event.start_mark.index);
    r->last.text = event.type == YAML_SCALAR_EVENT
                       ? pool_copy(r->pool, event.data.scalar.value, event.data.scalar.length)
                       : "";
    yaml_event_delete(&event);
    return true;
}

static bool expect(struct reader *r, yaml_event_type_t type, const char *what)
{
    return r->type == type || FAIL(r->diagnostics, &r->last.place, "expected %s", what);
}

static bool add_architecture(struct reader *r, string_list *architectures)
{
    PUSH(*architectures, r->last.text);
    return parse_architecture(r->last.text, &(struct architecture){0}) ||
           FAIL(r->diagnostics, &r->last.place, "expected an architecture, such as sm_90");
}

static bool read_entry(struct reader *r, string_list *architectures)
{
    struct suggestion suggestion;
    if (!expect(r, YAML_SCALAR_EVENT, "a key"))
        return false;
    int key = find_word(keys, r->last.text, &suggestion);
    if (key < 0)
        return FAIL(r->diagnostics, &r->last.place, "a machine has no key '%s'%s", r->last.text,
                    suggestion.best
                        ? suggestion_text(&suggestion)
                        : "; it has name, backend, streams, flops, bandwidth, launch and arch");
    if (r->values[key].text)
        return FAIL(r->diagnostics, &r->last.place, "'%s' is given twice", keys[key]);
    if (!next_event(r))
        return false;
    r->values[key] = r->last;
    if (key != ARCH || r->type != YAML_SEQUENCE_START_EVENT)
        return expect(r, YAML_SCALAR_EVENT, "one plain value") &&
               (key != ARCH || add_architecture(r, architectures));
    for (;;) {
        if (!next_event(r))
            return false;
        if (r->type != YAML_SCALAR_EVENT)
            return expect(r, YAML_SEQUENCE_END_EVENT, "an architecture, such as sm_90");
        if (!add_architecture(r, architectures))
            return false;
    }
}

static bool read_mapping(struct reader *r, string_list *architectures)
{
    do {
        if (!next_event(r))
            return false;
    } while (r->type == YAML_STREAM_START_EVENT || r->type == YAML_DOCUMENT_START_EVENT);
    if (!expect(r, YAML_MAPPING_START_EVENT, "a machine's description, such as 'backend: cuda'"))
        return false;
    for (;;) {
        if (!next_event(r))
            return false;
        if (r->type == YAML_MAPPING_END_EVENT)
            break;
        if (!read_entry(r, architectures))
            return false;
    }
    while (r->type == YAML_MAPPING_END_EVENT || r->type == YAML_DOCUMENT_END_EVENT)
        if (!next_event(r))
            return false;
    return expect(r, YAML_STREAM_END_EVENT, "the end of the file");
}

static bool read_rate(struct reader *r, enum key key, double *rate)
{
    char *end;
    if (!r->values[key].text)
        return true;
    *rate = strtod(r->values[key].text, &end);
    return (!*end && *rate >= 1 && isfinite(*rate)) ||
           FAIL(r->diagnostics, &r->values[key].place,
                "'%s' is a plain number of %s a second, such as 2.0e12", keys[key],
                key == FLOPS ? "operations" : "bytes");
}

static bool read_launch(struct reader *r, uint64_t *picoseconds)
{
    const char *text = r->values[LAUNCH].text;
    char *unit;
    if (!text)
        return true;
    double value = strtod(text, &unit);
    double scale = strcmp(text, "0") == 0 ? 1 : duration_unit(unit + (*unit == ' '));
    if (scale == 0 || !isdigit((unsigned char)text[0]) || value * scale > 1e12)
        return FAIL(r->diagnostics, &r->values[LAUNCH].place,
                    "'launch' is a duration of up to 1s, such as 1.5us");
    *picoseconds = (uint64_t)(value * scale + 0.5);
    return true;
}

/* What the file leaves out comes from the back end's built-in machine. */
static bool interpret(struct reader *r, struct machine *machine)
{
    const struct scalar *values = r->values;
    if (!values[BACKEND].text)
        return FAIL(r->diagnostics, NULL, "%s must give 'backend': host, cuda or abstract",
                    r->source->path);
    int backend = find_word(backend_names, values[BACKEND].text, &(struct suggestion){0});
    if (backend < 0)
        return FAIL(r->diagnostics, &values[BACKEND].place, "'backend' is host, cuda or abstract");
    string_list architectures = machine->architectures;
    *machine = builtin_machine((enum gkp_backend)backend);
    machine->architectures = architectures;
    const char *file = r->source->label;
    machine->name = values[NAME].text && *values[NAME].text
                        ? values[NAME].text
                        : pool_copy(r->pool, file, (size_t)(strrchr(file, '.') - file));
    uint64_t streams = machine->streams;
    if (values[STREAMS].text && !parse_count(values[STREAMS].text, 1, GKP_MAX_STREAMS, &streams))
        return FAIL(r->diagnostics, &values[STREAMS].place, "'streams' is a number from 1 to %d",
                    GKP_MAX_STREAMS);
    machine->streams = (uint32_t)streams;
    return read_rate(r, FLOPS, &machine->flops) && read_rate(r, BANDWIDTH, &machine->bandwidth) &&
           read_launch(r, &machine->launch);
}

bool find_machine(struct pool *pool, struct diagnostics *d, const char *name,
                  struct machine *machine)
{
    int backend = find_word(backend_names, name, &(struct suggestion){0});
    *machine = builtin_machine((enum gkp_backend)MAX(backend, 0));
    if (backend >= 0)
        return true;
    struct reader r = {pool, d, .source = read_source(pool, d, NULL, name, base_name(name))};
    if (!r.source)
        return false;
    if (!yaml_parser_initialize(&r.parser))
        out_of_memory();
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)r.source->text, r.source->size);
    bool sound = read_mapping(&r, &machine->architectures) && interpret(&r, machine);
    yaml_parser_delete(&r.parser);
    return sound;
}
