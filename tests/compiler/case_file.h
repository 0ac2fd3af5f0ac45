/* Reads the files in cases/, whose format cases/README.md describes. */
#ifndef TESTS_CASE_FILE_H
#define TESTS_CASE_FILE_H

#include "tests/support/harness.h"

/* "-- word text" and the lines under it. */
struct directive {
    const char *word, *text, *body;
};

struct language_case {
    const char *title; /* with its file and line */
    const char *source;
    struct directive *directives;
    size_t directive_count;
};

struct case_list {
    struct language_case *items;
    size_t count;
};

#define EACH_DIRECTIVE(d, c)                                                                      \
    for (const struct directive *d = (c)->directives; d < (c)->directives + (c)->directive_count; \
         d++)

/* May be called outside a test; ends the program if there are no cases. */
struct case_list read_cases(void);

/* Writes the case's files and the shared kernels to the working directory. Adds "FILE:LINE:COLUMN"
 * to `marks` for each '@', and returns the graph, which is in g.gk. */
const char *lay_out_case(const struct language_case *c, string_list *marks);

#endif
