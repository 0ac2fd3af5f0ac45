#include "compiler/base/diagnostics.h"

#include <ctype.h>

#include "compiler/base/utf8.h"

/* How much of a long line is shown on each side of the location, in bytes. */
enum { CONTEXT = 100, LONGEST_SUGGESTED = 64 };

static void print_visibly(FILE *stream, const char *text, size_t length)
{
    for (size_t at = 0, size; at < length; at += MAX(size, 1)) {
        size = text[at] == '\t' ? 1 : printable_length(text + at, length - at);
        fwrite(size ? text + at : "?", 1, MAX(size, 1), stream);
    }
}

static const char *start_of_line(const struct location *location)
{
    const char *start = location->source->text + location->offset;
    while (start > location->source->text && start[-1] != '\n')
        start--;
    return start;
}

static void print_excerpt(FILE *stream, const struct location *location)
{
    const char *at = location->source->text + location->offset, *start = start_of_line(location),
               *end = at;
    const char *limit = location->source->text + location->source->size;
    if (at - start > CONTEXT)
        for (start = at - CONTEXT; start < at && !starts_character(*start);)
            start++;
    while (end < limit && *end != '\n' && *end != '\r' &&
           (end - at < CONTEXT || !starts_character(*end)))
        end++;
    fprintf(stream, "%5u | ", location->line);
    print_visibly(stream, start, (size_t)(end - start));
    fprintf(stream, "\n%*s | ", MAX(5, snprintf(NULL, 0, "%u", location->line)), "");
    for (const char *c = start; c < at; c++)
        if (starts_character(*c))
            fputc(*c == '\t' ? '\t' : ' ', stream);
    fputc('^', stream);
    for (const char *c = at + 1; c < at + location->length && c < end; c++)
        if (starts_character(*c))
            fputc('~', stream);
    fputc('\n', stream);
}

__attribute__((format(printf, 4, 0))) static void print(FILE *stream,
                                                        const struct location *location,
                                                        const char *severity, const char *format,
                                                        va_list arguments)
{
    struct pool pool = {0};
    const char *where = "gkc";
    if (location) {
        unsigned column = 1;
        for (const char *c = start_of_line(location); c < location->source->text + location->offset;
             c++)
            column += starts_character(*c);
        where = pool_format(&pool, "%s:%u:%u", location->source->path, location->line, column);
    }
    const char *line = pool_format(&pool, "%s: %s: %s", where, severity,
                                   pool_format_list(&pool, format, arguments));
    print_visibly(stream, line, strlen(line));
    fputc('\n', stream);
    if (location)
        print_excerpt(stream, location);
    fflush(stream);
    pool_free(&pool);
}

/* Counts the message, and says whether to show it. */
static bool admit(struct diagnostics *d, const struct location *location, const char *format,
                  unsigned *count, unsigned most)
{
    d->last_was_shown = false;
    for (size_t i = 0; location && i < d->shown_count; i++)
        if (d->shown[i].location.source == location->source &&
            d->shown[i].location.offset == location->offset &&
            strcmp(d->shown[i].format, format) == 0)
            return false;
    if (++*count > most)
        return false;
    if (location)
        d->shown[d->shown_count++] = (struct shown_message){*location, format};
    return d->last_was_shown = true;
}

/* The index of a run-time loop has no single value, so its passes get no note. */
static bool is_run_time_pass(const struct call_chain *c)
{
    return c->is_pass && (c->depth || c->first != NONE || !c->name);
}

/* Adds a note for each call and loop pass that led to the location. Of a long chain, only the two
 * ends are shown. */
static void note_calls(struct diagnostics *d, const struct location *location)
{
    enum { ENDS = 4 };
    bool has_own = location && location->calls;
    const struct call_chain *call = has_own ? location->calls : d->calls;
    uint32_t pass = has_own ? location->pass : call ? call->pass : 0;
    unsigned count = 0;
    for (const struct call_chain *c = call; c; c = c->outer)
        count += !is_run_time_pass(c);
    for (unsigned i = 0; call; pass = call->outer_pass, call = call->outer) {
        if (is_run_time_pass(call))
            continue;
        bool is_shown = i < ENDS || count - i <= ENDS || count == 2 * ENDS + 1;
        if (is_shown && call->is_pass)
            report_note(d, call->location, "in the pass with %s = %lld", call->name,
                        (long long)index_in_pass(call, pass));
        else if (is_shown)
            report_note(d, call->location, "in this call of '%s'", call->name);
        else if (i == ENDS)
            report_note(d, NULL, "%u more calls are not shown", count - 2 * ENDS);
        i++;
    }
}

void note_odd_character(struct diagnostics *d, struct location within)
{
    const char *text = within.source->text + within.offset;
    const char *end = text + MIN(within.length, strcspn(text, "\r\n"));
    const char *odd = find_odd_character(text, (size_t)(end - text));
    if (odd)
        report_note(d,
                    &(struct location){within.source, within.line,
                                       (uint32_t)(odd - within.source->text), .length = 1},
                    "the character %s is not ASCII", character_text(odd, (size_t)(end - odd)).text);
}

/* The message about such a location names the character itself. */
static bool is_one_character(const struct location *location)
{
    return decode_character(location->source->text + location->offset, location->length,
                            &(uint32_t){0}) == location->length;
}

void report_error(struct diagnostics *d, const struct location *location, const char *format, ...)
{
    if (!admit(d, location, format, &d->errors, MAX_ERRORS))
        return;
    va_list arguments;
    va_start(arguments, format);
    print(d->stream, location, "error", format, arguments);
    va_end(arguments);
    if (location && !is_one_character(location))
        note_odd_character(d, *location);
    note_calls(d, location);
    if (d->errors == MAX_ERRORS)
        fputs("gkc: too many errors; stopping\n", d->stream);
}

void report_warning(struct diagnostics *d, const struct location *location, const char *format, ...)
{
    d->last_was_shown = false;
    if ((d->is_quiet && !d->warnings_are_errors) ||
        !admit(d, location, format, &d->warnings, MAX_WARNINGS))
        return;
    va_list arguments;
    va_start(arguments, format);
    print(d->stream, location, d->warnings_are_errors ? "error" : "warning", format, arguments);
    va_end(arguments);
    note_calls(d, location);
    if (d->warnings == MAX_WARNINGS)
        fputs("gkc: further warnings are not shown\n", d->stream);
}

void report_note(struct diagnostics *d, const struct location *location, const char *format, ...)
{
    if (!d->last_was_shown)
        return;
    va_list arguments;
    va_start(arguments, format);
    print(d->stream, location, "note", format, arguments);
    va_end(arguments);
}

bool warnings_may_pass(struct diagnostics *d)
{
    if (!d->warnings_are_errors || d->warnings == 0)
        return true;
    fputs("gkc: note: -Werror makes errors of warnings\n", d->stream);
    return false;
}

/* The Damerau-Levenshtein distance between two names, ignoring case. */
static size_t edit_distance(const char *a, size_t m, const char *b, size_t n)
{
    unsigned char cost[LONGEST_SUGGESTED + 1][LONGEST_SUGGESTED + 1];
    for (size_t i = 0; i <= m; i++)
        for (size_t j = 0; j <= n; j++) {
            size_t best = i + j;
            if (i && j) {
                bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
                best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + !same);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (unsigned char)best;
        }
    return cost[m][n];
}

void consider_name(struct suggestion *suggestion, const char *name)
{
    size_t m = strlen(suggestion->typed), n = strlen(name), allowed = MAX(m, n) / 3;
    if (MAX(m, n) > LONGEST_SUGGESTED || MAX(m, n) - MIN(m, n) > allowed ||
        strcmp(name, suggestion->typed) == 0)
        return;
    size_t distance = edit_distance(suggestion->typed, m, name, n);
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

const char *suggestion_text(struct suggestion *suggestion)
{
    if (!suggestion->best)
        return "";
    snprintf(suggestion->text, sizeof suggestion->text, "; did you mean '%s'?", suggestion->best);
    return suggestion->text;
}

void consider_names(struct suggestion *suggestion, const char *const *names)
{
    for (; *names; names++)
        consider_name(suggestion, *names);
}

int word_index(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

int find_word(const char *const *words, const char *typed, struct suggestion *suggestion)
{
    int index = word_index(words, typed);
    if (index < 0) {
        *suggestion = (struct suggestion){.typed = typed};
        consider_names(suggestion, words);
    }
    return index;
}
