#include "compiler/schedule/profile_file.h"

#include <inttypes.h>

#include "compiler/base/yaml_file.h"

enum { PROFILE_FORMAT = 1, HASH_DIGITS = 16, MOST_ROOM = 1024, MOST_THREADS = 1024 };

static bool has_keys(struct diagnostics *d, const struct yaml_node *node, const char *owner,
                     const char *const *keys, size_t required)
{
    if (!expect_yaml(d, node, YAML_MAPPING, "keys and their values") ||
        !check_yaml_keys(d, node, owner, keys))
        return false;
    for (size_t i = 0; i < required; i++)
        if (!yaml_value(node, keys[i]))
            return FAIL(d, &node->location, "%s needs the key '%s'", owner, keys[i]);
    return true;
}

static bool read_hash(struct diagnostics *d, const struct yaml_node *node, uint64_t *hash)
{
    if (strspn(node->text, "0123456789abcdef") != HASH_DIGITS || node->text[HASH_DIGITS])
        return FAIL(d, &node->location, "expected a hash of %d hexadecimal digits", HASH_DIGITS);
    *hash = strtoull(node->text, NULL, 16);
    return true;
}

static bool read_word(struct diagnostics *d, const struct yaml_node *node, const char *const *words,
                      const char *what, int *index)
{
    struct suggestion suggestion = {0};
    return !node || (*index = find_word(words, node->text, &suggestion)) >= 0 ||
           FAIL(d, &node->location, "expected %s%s", what, suggestion_text(&suggestion));
}

static bool read_time(struct diagnostics *d, const struct yaml_node *node, uint64_t *time)
{
    return read_yaml_duration(d, node, GKP_MAX_PICOSECONDS, time);
}

static bool read_library(struct diagnostics *d, const struct yaml_node *node,
                         struct profile_file *costs)
{
    static const char *const keys[] = {"name", "hash", NULL};
    struct library_stamp stamp = {.location = &node->location};
    bool ok = has_keys(d, node, "a library", keys, 2) &&
              read_yaml_text(d, yaml_value(node, "name"), &stamp.name) &&
              read_hash(d, yaml_value(node, "hash"), &stamp.hash);
    POOL_PUSH(costs->pool, costs->libraries, stamp);
    return ok;
}

static bool read_entry(struct diagnostics *d, const struct yaml_node *node,
                       struct profile_file *costs)
{
    static const char *const keys[] = {"name",
                                       "hash",
                                       "streams",
                                       "room",
                                       "dependent_launch",
                                       "dependent_saving",
                                       "merge",
                                       "untuned",
                                       "measured",
                                       "predicted",
                                       "arena",
                                       NULL};
    struct entry_choice e = {.location = &node->location};
    static const char *const merging[] = {"auto", "off", NULL};
    int policy = DEPENDENT_AUTO, avoids_merging = 0;
    bool ok =
        has_keys(d, node, "an entry", keys, 2) &&
        read_yaml_text(d, yaml_value(node, "name"), &e.name) &&
        read_hash(d, yaml_value(node, "hash"), &e.hash) &&
        read_yaml_small(d, yaml_value(node, "streams"), 1, GKP_MAX_STREAMS,
                        &e.tuning.tuned.streams) &&
        read_yaml_small(d, yaml_value(node, "room"), 1, MOST_ROOM, &e.tuning.tuned.arena_factor) &&
        read_word(d, yaml_value(node, "dependent_launch"), dependent_policy_names,
                  "auto, off, exit, started, waited or early", &policy) &&
        read_time(d, yaml_value(node, "dependent_saving"), &e.tuning.dependent_saving) &&
        read_word(d, yaml_value(node, "merge"), merging, "auto or off", &avoids_merging) &&
        read_time(d, yaml_value(node, "untuned"), &e.untuned) &&
        read_time(d, yaml_value(node, "measured"), &e.measured) &&
        read_time(d, yaml_value(node, "predicted"), &e.predicted) &&
        read_yaml_count(d, yaml_value(node, "arena"), 0, GKP_MAX_BYTES, &e.arena);
    if (!ok)
        return false;
    EACH(other, costs->entries)
        if (strcmp(other->name, e.name) == 0)
            return FAIL(d, e.location, "the entry '%s' is listed twice", e.name);
    e.tuning.dependent = (enum dependent_policy)policy;
    e.tuning.avoids_merging = avoids_merging;
    POOL_PUSH(costs->pool, costs->entries, e);
    return true;
}

static bool read_call(struct diagnostics *d, const struct yaml_node *node,
                      struct profile_file *costs)
{
    static const char *const keys[] = {"call", "cost", "block", NULL};
    struct call_cost call = {.location = &node->location};
    bool ok = has_keys(d, node, "a call", keys, 2) &&
              read_yaml_text(d, yaml_value(node, "call"), &call.call) &&
              read_time(d, yaml_value(node, "cost"), &call.cost) &&
              read_yaml_small(d, yaml_value(node, "block"), 1, MOST_THREADS, &call.block);
    POOL_PUSH(costs->pool, costs->calls, call);
    return ok;
}

static bool
read_list(struct diagnostics *d, const struct yaml_node *list, struct profile_file *costs,
          bool (*read)(struct diagnostics *, const struct yaml_node *, struct profile_file *))
{
    if (!list)
        return true;
    if (!expect_yaml(d, list, YAML_SEQUENCE, "a list"))
        return false;
    EACH(item, *list)
        if (!read(d, item, costs))
            return false;
    return true;
}

/* The format comes first, since a later one may have other keys. */
static bool check_format(struct diagnostics *d, const struct yaml_node *top)
{
    uint64_t format = 0;
    const struct yaml_node *node = top->kind == YAML_MAPPING ? yaml_value(top, "format") : NULL;
    if (!node)
        return FAIL(d, &top->location,
                    "this is not a cost profile: it has no 'format'. 'gkc tune' writes one; a "
                    "machine file goes with --target");
    return read_yaml_count(d, node, 1, UINT32_MAX, &format) &&
           (format <= PROFILE_FORMAT ||
            FAIL(d, &node->location,
                 "this gkc reads profiles up to format %d; a newer one wrote this",
                 PROFILE_FORMAT));
}

bool read_profile_file(struct pool *pool, struct diagnostics *d, const char *path,
                       struct profile_file *costs)
{
    static const char *const keys[] = {"format",    "backend", "device", "processors", "options",
                                       "libraries", "entries", "calls",  NULL};
    *costs = (struct profile_file){pool, .device = "", .options = ""};
    const struct yaml_node *top = read_yaml_file(pool, d, path);
    int backend = 0;
    if (!top || !check_format(d, top) || !has_keys(d, top, "a cost profile", keys, 2) ||
        !read_word(d, yaml_value(top, "backend"), backend_names + GKP_HOST, "host or cuda",
                   &backend))
        return false;
    costs->backend = (enum gkp_backend)(GKP_HOST + backend);
    costs->location = &yaml_value(top, "backend")->location;
    return read_yaml_text(d, yaml_value(top, "device"), &costs->device) &&
           read_yaml_small(d, yaml_value(top, "processors"), 1, UINT16_MAX, &costs->processors) &&
           read_yaml_text(d, yaml_value(top, "options"), &costs->options) &&
           read_list(d, yaml_value(top, "libraries"), costs, read_library) &&
           read_list(d, yaml_value(top, "entries"), costs, read_entry) &&
           read_list(d, yaml_value(top, "calls"), costs, read_call);
}

static void write_text(FILE *out, const char *before, const char *text)
{
    fputs(before, out);
    write_yaml_string(out, text);
}

static void write_time(FILE *out, const char *before, uint64_t picoseconds)
{
    uint64_t nanoseconds = (picoseconds + 500) / 1000;
    fprintf(out, "%s%" PRIu64 ".%03" PRIu64 "us", before, nanoseconds / 1000, nanoseconds % 1000);
}

static void write_entry(const struct profile_file *costs, const struct entry_choice *e, FILE *out)
{
    write_text(out, "\n  - name: ", e->name);
    fprintf(out, "\n    hash: \"%016" PRIx64 "\"", e->hash);
    if (e->tuning.tuned.streams)
        fprintf(out, "\n    streams: %u", e->tuning.tuned.streams);
    if (e->tuning.tuned.arena_factor > 1)
        fprintf(out, "\n    room: %u", e->tuning.tuned.arena_factor);
    if (costs->backend == GKP_CUDA)
        fprintf(out, "\n    dependent_launch: %s", dependent_policy_names[e->tuning.dependent]);
    if (e->tuning.dependent_saving)
        write_time(out, "\n    dependent_saving: ", e->tuning.dependent_saving);
    if (e->tuning.avoids_merging)
        fputs("\n    merge: off", out);
    write_time(out, "\n    untuned: ", e->untuned);
    write_time(out, "\n    measured: ", e->measured);
    write_time(out, "\n    predicted: ", e->predicted);
    fprintf(out, "\n    arena: %" PRIu64, e->arena);
}

static void begin_list(FILE *out, const char *comment, const char *key, size_t count)
{
    fprintf(out, "\n\n# %s\n%s:%s", comment, key, count ? "" : " []");
}

void write_profile_file(const struct profile_file *costs, FILE *out)
{
    fprintf(out, "# A cost profile from 'gkc tune', for --costs.\nformat: %d\nbackend: %s",
            PROFILE_FORMAT, backend_names[costs->backend]);
    write_text(out, "\ndevice: ", costs->device);
    if (costs->processors)
        fprintf(out, "\nprocessors: %u", costs->processors);
    write_text(out, "\noptions: ", costs->options);
    begin_list(out, "The hashes show when what follows is stale.", "libraries",
               costs->libraries.count);
    EACH(library, costs->libraries) {
        write_text(out, "\n  - {name: ", library->name);
        fprintf(out, ", hash: \"%016" PRIx64 "\"}", library->hash);
    }
    begin_list(out, "The best candidates. What is not given is left to the cost model.", "entries",
               costs->entries.count);
    EACH(entry, costs->entries)
        write_entry(costs, entry, out);
    begin_list(out, "Each call, timed alone.", "calls", costs->calls.count);
    EACH(call, costs->calls) {
        write_time(out, "\n  - {cost: ", call->cost);
        if (call->block)
            fprintf(out, ", block: %u", call->block);
        write_text(out, ", call: ", call->call);
        fputc('}', out);
    }
    fputc('\n', out);
}
