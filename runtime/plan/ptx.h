/* Splits PTX into tokens and statements, without allocating. The text ends with a NUL, and need not
 * be valid. compiler/ptx builds its modules from these statements. */
#ifndef GK_PTX_H
#define GK_PTX_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A token, or a longer piece of the text. */
struct gk_ptx_span {
    const char *at;
    size_t length;
};

/* The first token from there on, past blanks and comments; it is empty at the end of the text.
 * `ld.global.nc` is three tokens, the last two with their dots. */
struct gk_ptx_span gk_ptx_token(const char *text);
/* Whether it is the name of a variable, a register, a function or a label. */
bool gk_ptx_is_name(struct gk_ptx_span token);

static inline struct gk_ptx_span gk_ptx_next(struct gk_ptx_span token)
{
    return gk_ptx_token(token.at + token.length);
}

static inline bool gk_ptx_is(struct gk_ptx_span token, const char *text)
{
    return token.length == strlen(text) && memcmp(token.at, text, token.length) == 0;
}

#define GK_PTX_IS_ANY(token, ...) gk_ptx_is_listed(token, (const char *const[]){__VA_ARGS__, NULL})
bool gk_ptx_is_listed(struct gk_ptx_span token, const char *const *texts);

/* A function is a directive for its head, and then the statements of its body between two braces.
 * A `.section` is one directive, with its contents. */
struct gk_ptx_statement {
    enum { GK_PTX_INSTRUCTION, GK_PTX_DIRECTIVE, GK_PTX_LABEL, GK_PTX_BRACE } kind;
    struct gk_ptx_span space;  /* the blanks and comments before it */
    struct gk_ptx_span text;   /* with its semicolon; empty at the end of the text */
    struct gk_ptx_span guard;  /* `!%p1` of `@!%p1`, or empty */
    struct gk_ptx_span opcode; /* `ld`, `.entry` or `{`, past any linkage; empty for a label */
    struct gk_ptx_span name;   /* that a label or a directive declares, or empty */
};

/* The first statement from there on. */
struct gk_ptx_statement gk_ptx_statement(const char *text);
/* 90 and 'a' for `.target sm_90a`; 0 if there is no target. */
uint32_t gk_ptx_target(const char *text, char *suffix);

#endif
