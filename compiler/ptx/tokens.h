/* Steps through PTX, past comments. `ld.global.nc` is three tokens, the last two with their dots.
 */
#ifndef GKC_PTX_TOKENS_H
#define GKC_PTX_TOKENS_H

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

struct tokens {
    const char *at; /* the current token; empty at the end */
    size_t length;
};

static inline bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%';
}

static inline void advance(struct tokens *t)
{
    const char *c = t->at + t->length;
    for (;;) {
        c += strspn(c, " \t\r\n");
        if (c[0] != '/' || (c[1] != '/' && c[1] != '*'))
            break;
        const char *end = c[1] == '/' ? strchr(c, '\n') : strstr(c + 2, "*/");
        c = end ? end + (c[1] == '/' ? 1 : 2) : c + strlen(c);
    }
    t->at = c;
    if (*c == '"')
        c += 1 + strcspn(c + 1, "\"\n");
    else if (*c == '.' || is_word_character(*c))
        while (is_word_character(c[1]))
            c++;
    t->length = (size_t)(c - t->at) + (*c != '\0');
}

static inline bool is(const struct tokens *t, const char *text)
{
    return t->length == strlen(text) && strncmp(t->at, text, t->length) == 0;
}

static inline bool same_tokens(const struct tokens *a, const struct tokens *b)
{
    return a->length == b->length && memcmp(a->at, b->at, a->length) == 0;
}

#define IS_ANY(t, ...) is_any(t, (const char *const[]){__VA_ARGS__, NULL})

static inline bool is_any(const struct tokens *t, const char *const *words)
{
    while (*words && !is(t, *words))
        words++;
    return *words != NULL;
}

static inline bool skip_past(struct tokens *t, const char *text)
{
    while (t->length && !is(t, text))
        advance(t);
    advance(t);
    return t->length > 0;
}

/* In an instruction such as ld.shared, the word follows another without a space. */
static inline bool declares(const struct tokens *t, const char *space)
{
    return is(t, space) && !is_word_character(t->at[-1]);
}

#endif
