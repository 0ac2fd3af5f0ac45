#include "compiler/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "compiler/base/diagnostics.h"
#include "compiler/base/utf8.h"

/* The tables of a string_set are in its pool too. */
#define uthash_malloc(size) pool_allocate(pool, size, 1)
#define uthash_free(table, size) (void)0
#include "compiler/base/hash.h"

const char *const backend_words[] = {"auto", "host", "cuda", NULL};
const char *const replay_words[] = {"auto", "graph", "streams", "stages", NULL};
const char *const replay_phrases[] = {[GKRT_REPLAY_GRAPH] = "as a graph",
                                      [GKRT_REPLAY_STREAMS] = "on streams",
                                      [GKRT_REPLAY_STAGES] = "in stages"};

static struct text scaled(double value, double step, const char *const *units)
{
    struct text out;
    for (; value >= step && units[1]; units++)
        value /= step;
    snprintf(out.text, sizeof out.text, value < 999.5 ? "%.3g %s" : "%.0f %s", value, *units);
    return out;
}

struct text size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL};
    return scaled((double)bytes, 1024, units);
}

struct text time_text(uint64_t picoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    return scaled((double)picoseconds / 1000, 1000, units);
}

struct text real_text(double real)
{
    char text[32] = "nan";
    for (int digits = 1; digits <= 17 && !isnan(real); digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        bool needless_exponent = strstr(text, "e+") && fabs(real) < 1e16;
        if (strtod(text, NULL) == real && !needless_exponent)
            break;
    }
    struct text out;
    snprintf(out.text, sizeof out.text, "%s%s", text, strpbrk(text, ".en") ? "" : ".0");
    return out;
}

struct text short_text(const char *format, ...)
{
    struct text out;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out.text, sizeof out.text, format, arguments);
    va_end(arguments);
    return out;
}

struct text axis_text(const struct shape *shape, uint32_t axis)
{
    return shape->lengths[axis] ? short_text("%s", shape->lengths[axis]->text)
                                : short_text("%" PRId64, shape->extents[axis]);
}

struct text extents_text(const struct shape *shape)
{
    struct text out = {"["};
    size_t at = 1;
    for (uint32_t i = 0; i < shape->rank; i++)
        at += (size_t)snprintf(out.text + at, sizeof out.text - at, "%s%.22s", i ? ", " : "",
                               axis_text(shape, i).text);
    snprintf(out.text + at, sizeof out.text - at, "]");
    return out;
}

struct text shape_text(gkrt_type type, const struct shape *shape)
{
    struct text out;
    snprintf(out.text, sizeof out.text, "%.8s%.190s", gk_types[type].name,
             extents_text(shape).text);
    return out;
}

bool overflows_type(struct gk_number number, gkrt_type type)
{
    unsigned char bytes[GK_MAX_ELEMENT_SIZE];
    type = part_type(type);
    return !gk_store_number(number, type, bytes) && isfinite(gk_as_real(number)) &&
           isinf(gk_as_real(gk_load_number(type, bytes)));
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "kmgt";
    size_t digits = strspn(text, "0123456789.");
    char *unit;
    long double value = strtold(text, &unit);
    if (!isdigit((unsigned char)text[0]) || unit != text + digits)
        return false;
    unit += *unit == ' ';
    const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
    if (prefix) {
        bool decimal = strcasecmp(unit + 1, "b") == 0;
        if (!decimal && unit[1] && strcasecmp(unit + 1, "ib") != 0)
            return false;
        for (const char *p = prefixes; p <= prefix; p++)
            value *= decimal ? 1000 : 1024;
    } else if (memchr(text, '.', digits) || (*unit && strcasecmp(unit, "b") != 0)) {
        return false;
    }
    if (value > (long double)GKP_MAX_BYTES)
        return false;
    *bytes = (uint64_t)(value + 1e-3L);
    return true;
}

double duration_unit(const char *unit)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    static const double picoseconds[] = {1e3, 1e6, 1e9, 1e12};
    int index = word_index(units, unit);
    return index < 0 ? 0 : picoseconds[index];
}

bool parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno && *count >= least && *count <= most;
}

const char *replace_all(struct pool *pool, const char *text, const char *old, const char *new)
{
    VECTOR(char) out = {0};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old)) {
        POOL_APPEND(pool, out, text, (size_t)(at - text));
        POOL_APPEND(pool, out, new, strlen(new));
    }
    return out.items ? pool_format(pool, "%.*s%s", (int)out.count, out.items, text) : text;
}

string_list split_list(struct pool *pool, const char *text, const char *separators)
{
    string_list pieces = {0};
    char *rest = pool_copy(pool, text, strlen(text));
    for (const char *piece; (piece = strtok_r(rest, separators, &rest));)
        POOL_PUSH(pool, pieces, piece);
    return pieces;
}

struct set_member {
    size_t index;
    UT_hash_handle hh;
};

size_t add_to_set(struct pool *pool, struct string_set *set, const char *text, size_t length)
{
    struct set_member *member;
    HASH_FIND(hh, set->members, text, length, member);
    if (!member) {
        text = pool_copy(pool, text, length);
        member = POOL_INIT(pool, struct set_member, {.index = set->texts.count});
        HASH_ADD_KEYPTR(hh, set->members, text, length, member);
        POOL_PUSH(pool, set->texts, text);
    }
    return member->index;
}

bool add_if_new(struct pool *pool, struct string_set *set, const char *text)
{
    size_t count = set->texts.count;
    return add_to_set(pool, set, text, strlen(text)) == count;
}

bool is_in_set(const struct string_set *set, const char *text, size_t length)
{
    struct set_member *member;
    HASH_FIND(hh, set->members, text, length, member);
    return member != NULL;
}

struct text visible_text(const char *text)
{
    struct text out = {""};
    size_t length = strnlen(text, sizeof out.text - 1);
    for (size_t at = 0, size; at < length; at += MAX(size, 1)) {
        size = printable_length(text + at, length - at);
        memcpy(out.text + at, size ? text + at : "?", MAX(size, 1));
    }
    return out;
}
