#include "runtime/plan/ptx.h"

#include <ctype.h>
#include <stdlib.h>

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%';
}

struct gk_ptx_span gk_ptx_token(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r\n");
        if (text[0] != '/' || (text[1] != '/' && text[1] != '*'))
            break;
        const char *end = text[1] == '/' ? strchr(text, '\n') : strstr(text + 2, "*/");
        text = end ? end + (text[1] == '/' ? 1 : 2) : text + strlen(text);
    }
    const char *last = text;
    if (*last == '"')
        last += 1 + strcspn(last + 1, "\"\n");
    else if (*last == '.' || is_word_character(*last))
        while (is_word_character(last[1]))
            last++;
    return (struct gk_ptx_span){text, (size_t)(last - text) + (*last != '\0')};
}

bool gk_ptx_is_name(struct gk_ptx_span token)
{
    return is_word_character(*token.at) && !isdigit((unsigned char)*token.at);
}

bool gk_ptx_is_listed(struct gk_ptx_span token, const char *const *texts)
{
    while (*texts && !gk_ptx_is(token, *texts))
        texts++;
    return *texts != NULL;
}

/* The last token of a directive that has no semicolon. It ends with its line, or at the next. */
static struct gk_ptx_span end_of_line(struct gk_ptx_span opcode)
{
    struct gk_ptx_span last = gk_ptx_next(opcode);
    for (struct gk_ptx_span t; (t = gk_ptx_next(last)).length; last = t)
        if ((*t.at == '.' && isalpha((unsigned char)t.at[1])) ||
            (*last.at != ',' && memchr(last.at, '\n', (size_t)(t.at - last.at))))
            break;
    return last;
}

/* Finds its name, and returns its last token. */
static struct gk_ptx_span read_directive(struct gk_ptx_statement *s)
{
    while (GK_PTX_IS_ANY(s->opcode, ".visible", ".extern", ".weak", ".common"))
        s->opcode = gk_ptx_next(s->opcode);
    if (GK_PTX_IS_ANY(s->opcode, ".loc", ".file", ".version", ".target", ".address_size"))
        return end_of_line(s->opcode);
    bool is_function = GK_PTX_IS_ANY(s->opcode, ".entry", ".func"), in_pragma = false;
    char end = gk_ptx_is(s->opcode, ".section") ? '}' : ';';
    struct gk_ptx_span last = s->opcode;
    for (int depth = 0; last.length && (*last.at != end || in_pragma);) {
        struct gk_ptx_span t = gk_ptx_next(last);
        if (is_function && *t.at == '{')
            break;
        /* A function's head may hold a pragma, which has its own semicolon. */
        in_pragma = is_function && (gk_ptx_is(t, ".pragma") || (in_pragma && *last.at != ';'));
        depth += (*t.at == '(') - (*t.at == ')');
        if (!s->name.length && depth == 0 && gk_ptx_is_name(t))
            s->name = t;
        last = t;
    }
    return last;
}

/* Finds its guard and its opcode, and returns its last token. */
static struct gk_ptx_span read_instruction(struct gk_ptx_statement *s)
{
    if (*s->opcode.at == '@') {
        struct gk_ptx_span first = gk_ptx_next(s->opcode),
                           predicate = *first.at == '!' ? gk_ptx_next(first) : first;
        s->guard =
            (struct gk_ptx_span){first.at, (size_t)(predicate.at - first.at) + predicate.length};
        s->opcode = gk_ptx_next(predicate);
    }
    struct gk_ptx_span last = s->opcode;
    while (last.length && *last.at != ';')
        last = gk_ptx_next(last);
    return last;
}

struct gk_ptx_statement gk_ptx_statement(const char *text)
{
    struct gk_ptx_span first = gk_ptx_token(text), last = first, none = {first.at, 0};
    struct gk_ptx_statement s = {GK_PTX_INSTRUCTION,
                                 {text, (size_t)(first.at - text)},
                                 .guard = none,
                                 .opcode = first,
                                 .name = none};
    if (*first.at == '{' || *first.at == '}') {
        s.kind = GK_PTX_BRACE;
    } else if (*first.at == '.') {
        s.kind = GK_PTX_DIRECTIVE;
        last = read_directive(&s);
    } else if (*(last = gk_ptx_next(first)).at == ':') {
        s.kind = GK_PTX_LABEL;
        s.name = first;
        s.opcode = none;
    } else {
        last = read_instruction(&s);
    }
    s.text = (struct gk_ptx_span){first.at, (size_t)(last.at - first.at) + last.length};
    return s;
}

uint32_t gk_ptx_target(const char *text, char *suffix)
{
    struct gk_ptx_span t = gk_ptx_token(text);
    while (t.length && !gk_ptx_is(t, ".target"))
        t = gk_ptx_next(t);
    t = gk_ptx_next(t);
    if (strncmp(t.at, "sm_", 3) != 0)
        return 0;
    char *end;
    uint32_t target = (uint32_t)strtoul(t.at + 3, &end, 10);
    *suffix = *end == 'a' || *end == 'f' ? *end : '\0';
    return target;
}
