/* Reads the kernels' headings in PTX: names, parameters and declared block sizes. */
#include <ctype.h>

#include "compiler/kernels/functions.h"

struct tokens {
    const char *at; /* the current token; empty at the end */
    size_t length;
};

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%';
}

static void advance(struct tokens *t)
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

static bool is(const struct tokens *t, const char *text)
{
    return t->length == strlen(text) && strncmp(t->at, text, t->length) == 0;
}

static bool skip_past(struct tokens *t, const char *text)
{
    while (t->length && !is(t, text))
        advance(t);
    advance(t);
    return t->length > 0;
}

static struct real_parameter read_parameter(struct pool *pool, struct tokens *t)
{
    struct real_parameter p = {0};
    for (; t->length && !is(t, ",") && !is(t, ")"); advance(t)) {
        if (t->length > 2 && t->at[0] == '.' && strchr("busf", t->at[1]) &&
            isdigit((unsigned char)t->at[2])) {
            p.size = p.element_size = (uint32_t)strtoul(t->at + 2, NULL, 10) / 8;
            p.element_class = t->at[1] == 'f'   ? REAL_FLOAT
                              : t->at[1] == 'b' ? REAL_UNKNOWN
                                                : REAL_INTEGER;
            p.passing = t->at[1] == 'f' ? PASSED_BY_VALUE : PASSED_SOMEHOW;
            p.text = pool_copy(pool, t->at, t->length);
        } else if (is(t, ".ptr")) {
            p = (struct real_parameter){
                .text = ".ptr", .size = p.size, .passing = PASSED_BY_POINTER};
        } else if (is(t, "[")) {
            p = (struct real_parameter){.size = p.size * (uint32_t)strtoul(t->at + 1, NULL, 10)};
        }
    }
    return p;
}

static void read_block(struct tokens *t, uint32_t block[3])
{
    block[0] = block[1] = block[2] = 1;
    for (int i = 0; i < 3 && (i == 0 || is(t, ",")); i++) {
        advance(t);
        block[i] = (uint32_t)strtoul(t->at, NULL, 0);
        advance(t);
    }
}

static void read_entry(struct pool *pool, struct tokens *t, function_list *found)
{
    struct function function = {.symbol = pool_copy(pool, t->at, t->length),
                                .has_parameters = true};
    VECTOR(struct real_parameter) parameters = {0};
    advance(t);
    while (is(t, "(") || is(t, ",")) {
        advance(t);
        if (is(t, ".param"))
            PUSH(parameters, read_parameter(pool, t));
    }
    function.parameter_count = (uint32_t)parameters.count;
    function.parameters =
        (void *)pool_copy(pool, parameters.items, parameters.count * sizeof *parameters.items);
    free(parameters.items);
    while (t->length && !is(t, "{") && !is(t, ";")) {
        uint32_t most[3];
        if (is(t, ".maxntid")) {
            read_block(t, most);
            function.most_threads = most[0] * most[1] * most[2];
        } else if (is(t, ".reqntid")) {
            read_block(t, function.required_block);
        } else if (is(t, ".pragma")) {
            skip_past(t, ";");
        } else {
            advance(t);
        }
    }
    /* Without a body, it only declares what comes later. */
    if (is(t, "{")) {
        apply_mangling(pool, &function);
        PUSH(*found, function);
    }
}

uint32_t ptx_target(const char *text, bool *exact)
{
    struct tokens t = {text, 0};
    advance(&t);
    if (!skip_past(&t, ".target") || strncmp(t.at, "sm_", 3) != 0)
        return 0;
    char *suffix;
    uint32_t target = (uint32_t)strtoul(t.at + 3, &suffix, 10);
    *exact = *suffix == 'a';
    return target;
}

bool read_ptx(struct pool *pool, const char *text, function_list *found)
{
    struct tokens t = {text, 0};
    advance(&t);
    if (!is(&t, ".version"))
        return false;
    while (skip_past(&t, ".entry"))
        read_entry(pool, &t, found);
    return true;
}
