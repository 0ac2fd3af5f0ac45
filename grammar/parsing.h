/* What the scanner, the parser and their helpers share while one file is parsed. */
#ifndef GKC_PARSING_H
#define GKC_PARSING_H

#include "grammar/syntax.h"

/* Trees are walked by recursion, so their depth is bounded. */
enum { MAX_EXPRESSION_DEPTH = 1000, MAX_NESTING = 200 };

struct parsing {
    struct syntax *syntax;
    const struct source *source;
    int first_token; /* selects what to parse; 0 once delivered */
    int last_token;
    uint32_t offset, line;
    unsigned braces;
    bool plain_strings; /* braces in them are only text */
    bool in_field;
    bool after_operand;
    /* In a kernel's heading, only shapes and defaults hold operands, so `//` may follow any other
     * word. */
    bool in_heading, in_default;
    int brackets;
    /* In a statement that begins `k.name`, some tokens are as in CUDA. */
    enum { NOT_QUALIFIED, AFTER_LIBRARY, AFTER_DOT, AFTER_NAME, IN_TEMPLATE, IN_CALL } qualified;
    int angles, call_brackets; /* that are open in it */
    /* The last token, the one before it, and the first of the statement being read. */
    struct location current, previous;
    bool at_statement_start;
    struct word statement_start;
    /* For each open bracket: a comma between two digits, and whether another comma is followed by a
     * space. Together they suggest a decimal comma. */
    struct commas {
        struct location tight;
        bool has_spaced;
    } commas[8];
    uint32_t excused_line; /* this line has had its one syntax error */

    struct statement_list *file; /* where the result goes, by `first_token` */
    struct expression **value;
};

/* literals.c: these report their own errors, and return NULL then. */
struct expression *scan_number(struct parsing *p, const char *text, struct location location);
void report_stray_character(struct parsing *p, const char *text, struct location location);

/* precedence.c: returns the binary expression that it is given. */
struct expression *check_precedence(struct parsing *p, struct expression *x);

/* strings.c */
/* The length of the string that `line` begins with, or 0 if it is not closed. */
uint32_t measure_string(const struct parsing *p, const char *line);
struct expression *scan_string(struct parsing *p, const char *text, struct location location);

/* scanner.l */
bool parse_file(struct syntax *syntax, const struct source *source, struct statement_list *file);
/* Parses what stands between braces in a string. */
bool parse_field(struct syntax *syntax, struct location location, struct expression **value);

/* syntax.c */
struct location span_locations(struct location first, struct location last);
struct expression *new_expression(struct parsing *p, struct expression value);
/* Makes the parameters the members of a struct. */
void enclose(struct parameter_list members, struct parameter_syntax *heading);
/* The one member of a struct that has none. */
struct parameter_list filler_of(struct parsing *p, struct word name);
/* Two words as one, with the separator between them. */
struct word join_words(struct parsing *p, struct word first, const char *separator,
                       struct word second);
struct parameter_list join_parameters(struct parameter_list front, struct parameter_list back);
struct expression *new_tuple(struct parsing *p, struct location location, struct expression *first,
                             struct expression_list rest);
struct expression_list list_of(struct expression *item);
void report_syntax_error(struct parsing *p, struct location location, const char *const *expected,
                         size_t count);

#endif
