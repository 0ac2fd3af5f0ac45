/* Errors and warnings. Each shows "file:line:column: error: ...", the source line and a caret. */
#ifndef GKC_DIAGNOSTICS_H
#define GKC_DIAGNOSTICS_H

#include <stdio.h>

#include "compiler/base/alloc.h"

struct source {
    const char *path;  /* as the user would write it */
    const char *label; /* the same from any working directory; plans hold this one */
    const char *text;
    size_t size;
};

struct location {
    const struct source *source;
    uint32_t line;
    uint32_t offset, length;
    uint32_t pass;                  /* of `calls`, counted from 0 */
    const struct call_chain *calls; /* that led here, if it is in a def or a loop */
};

/* One link of the chain of def calls and loop passes that led to an op. All the passes of a `for`
 * share one link. */
struct call_chain {
    const char *name; /* of the def, or of the loop's index; NULL for a loop without one */
    const struct location *location;
    struct call_chain *outer;
    uint32_t outer_pass;
    uint32_t pass;       /* the latest to have begun */
    int64_t index, step; /* in pass 0, and from each pass to the next */
    uint32_t first;      /* the rest are as in struct gkp_context */
    uint8_t depth;
    bool is_pass;
};

static inline int64_t index_in_pass(const struct call_chain *loop, uint32_t pass)
{
    return (int64_t)((uint64_t)loop->index + (uint64_t)loop->step * pass);
}

enum { MAX_ERRORS = 50, MAX_WARNINGS = 50 };

struct diagnostics {
    FILE *stream;
    unsigned errors, warnings;
    bool warnings_are_errors, is_quiet; /* `is_quiet` hides warnings and messages of success */
    struct call_chain *calls;           /* for a message whose location has no chain */
    bool last_was_shown;                /* a note goes only with a message that was shown */
    /* A statement in a loop is reported once, not once for each pass. */
    struct shown_message {
        struct location location;
        const char *format;
    } shown[MAX_ERRORS + MAX_WARNINGS];
    size_t shown_count;
};

/* For an attempt whose errors are not to be shown. */
#define SILENTLY (&(struct diagnostics){.errors = MAX_ERRORS})

/* Without a location, the message begins "gkc: ". */
void report_error(struct diagnostics *d, const struct location *location, const char *format, ...)
    PRINTF_LIKE(3);
void report_warning(struct diagnostics *d, const struct location *location, const char *format, ...)
    PRINTF_LIKE(3);
void report_note(struct diagnostics *d, const struct location *location, const char *format, ...)
    PRINTF_LIKE(3);
/* Points out a character that is easy to overlook, such as a non-breaking space, if the location's
 * first line has one. Each error does this for its own location. */
void note_odd_character(struct diagnostics *d, struct location within);

/* The arguments for "%.*s" that quote the source at a location. */
#define QUOTE(location) \
    (int)MIN((location)->length, 60), (location)->source->text + (location)->offset

/* For `return FAIL(...)` in a function that returns whether it succeeded. */
#define FAIL(d, ...) (report_error(d, __VA_ARGS__), false)

/* For the end of a compilation: false, with a note, if a warning has made it fail. */
bool warnings_may_pass(struct diagnostics *d);

static inline bool too_many_errors(const struct diagnostics *d)
{
    return d->errors >= MAX_ERRORS;
}

/* Finds the nearest of the names offered to a misspelt one. */
struct suggestion {
    const char *typed;
    const char *best;
    size_t distance;
    char text[128];
};

void consider_name(struct suggestion *suggestion, const char *name);
/* Here and below, a list of names ends with NULL. */
void consider_names(struct suggestion *suggestion, const char *const *names);
/* Returns "; did you mean 'NAME'?", or an empty string. */
const char *suggestion_text(struct suggestion *suggestion);
/* These return the word's index in the list, or -1. The second then fills in the suggestion. */
int word_index(const char *const *words, const char *word);
int find_word(const char *const *words, const char *typed, struct suggestion *suggestion);

#endif
