#include "compiler/ptx/module.h"

#include <ctype.h>

void parse_ptx_statements(struct pool *pool, const char *text, ptx_statement_list *statements)
{
    while (*text) {
        struct gk_ptx_statement s = gk_ptx_statement(text);
        POOL_PUSH(pool, *statements, s);
        text = s.text.at + s.text.length;
    }
}

struct ptx_type parse_ptx_type(struct gk_ptx_span token)
{
    if (gk_ptx_is(token, ".pred"))
        return (struct ptx_type){'p', 1, 1};
    if (token.length < 3 || *token.at != '.')
        return (struct ptx_type){0};
    const char *at = token.at + 1;
    bool is_small_float = at[0] == 'e' && isdigit((unsigned char)at[1]) && at[2] == 'm' &&
                          isdigit((unsigned char)at[3]);
    at += (at[0] == 'b' || at[0] == 't') && at[1] == 'f';
    if (!is_small_float && (!strchr("busf", at[0]) || !isdigit((unsigned char)at[1])))
        return (struct ptx_type){0};
    char *end;
    unsigned long bits = strtoul(at + (is_small_float ? 3 : 1), &end, 10),
                  lanes = *end == 'x' ? strtoul(end + 1, NULL, 10) : 1;
    bits = is_small_float ? 8 : bits;
    if (bits == 0 || bits > 128 || lanes == 0 || lanes > 128 / bits)
        return (struct ptx_type){0};
    return (struct ptx_type){is_small_float ? 'f' : at[0], (uint8_t)(bits * lanes), (uint8_t)lanes};
}

/* Reads from its state space up to the token that ends it, where `*t` is left. */
static struct ptx_variable read_variable(struct gk_ptx_span *t)
{
    struct ptx_variable v = {.space = *t};
    uint32_t elements = 1;
    for (; t->length && !strchr(",;=)", *t->at); *t = gk_ptx_next(*t)) {
        struct ptx_type type = parse_ptx_type(*t);
        if (type.kind) {
            v.type = *t;
            v.bytes = type.bits / 8 * elements;
            v.alignment = MAX(v.alignment, (uint32_t)v.bytes);
        } else if (GK_PTX_IS_ANY(*t, ".v2", ".v4", ".v8")) {
            elements = (uint32_t)(t->at[2] - '0');
        } else if (gk_ptx_is(*t, ".align") && !v.is_pointer) {
            v.alignment = (uint32_t)strtoul(t->at + t->length, NULL, 0);
        } else if (gk_ptx_is(*t, ".attribute")) {
            while (t->length && !strchr(";)", *t->at))
                *t = gk_ptx_next(*t);
            if (*t->at != ')')
                break;
        } else if (*t->at == '[') {
            v.is_array = true;
            v.bytes *= strtoul(t->at + 1, NULL, 0);
        } else if (gk_ptx_is_name(*t)) {
            v.name = *t;
        }
        v.is_pointer |= gk_ptx_is(*t, ".ptr");
    }
    v.has_value = *t->at == '=';
    return v;
}

struct ptx_variable parse_ptx_variable(const struct gk_ptx_statement *declaration)
{
    struct gk_ptx_span t = declaration->opcode;
    struct ptx_variable v = read_variable(&t);
    const char *last = declaration->text.at + declaration->text.length - 1;
    v.name = declaration->name;
    v.is_extern = gk_ptx_is(gk_ptx_token(declaration->text.at), ".extern");
    v.value = (struct gk_ptx_span){gk_ptx_next(t).at, 0};
    if (v.has_value && v.value.at < last)
        v.value.length = (size_t)(last - v.value.at);
    v.declaration = declaration;
    return v;
}

/* Reads a list that `t` may open, and returns the token that ends it. */
static struct gk_ptx_span read_parameters(struct pool *pool, struct gk_ptx_span t,
                                          ptx_variable_list *list)
{
    while (*t.at == '(' || *t.at == ',')
        if (*(t = gk_ptx_next(t)).at == '.')
            POOL_PUSH(pool, *list, read_variable(&t));
    return t;
}

/* Reads the one to three numbers after a directive, and returns their product. */
static uint32_t read_extents(struct gk_ptx_span t, uint32_t extents[3])
{
    extents[0] = extents[1] = extents[2] = 1;
    for (int i = 0; i < 3 && (i == 0 || *t.at == ','); i++, t = gk_ptx_next(t)) {
        t = gk_ptx_next(t);
        extents[i] = (uint32_t)strtoul(t.at, NULL, 0);
    }
    return extents[0] * extents[1] * extents[2];
}

static struct launch_bounds read_bounds(const struct gk_ptx_statement *head)
{
    struct launch_bounds bounds = {0};
    uint32_t extents[3];
    EACH_PTX_TOKEN(t, head->text) {
        if (gk_ptx_is(t, ".maxntid"))
            bounds.most_threads = read_extents(t, extents);
        else if (gk_ptx_is(t, ".reqntid"))
            read_extents(t, bounds.block);
        else if (gk_ptx_is(t, ".maxclusterrank"))
            bounds.most_cluster_blocks = read_extents(t, extents);
        else if (gk_ptx_is(t, ".reqnctapercluster"))
            read_extents(t, bounds.cluster);
        bounds.needs_cluster |= gk_ptx_is(t, ".explicitcluster");
    }
    return bounds;
}

/* The body is the `count` statements after the head. */
static struct ptx_function read_function(struct pool *pool, struct gk_ptx_statement *head,
                                         size_t count)
{
    struct ptx_function f = {head->name, gk_ptx_is(head->opcode, ".entry"), head,
                             .bounds = read_bounds(head), .body = {head + 1, count, count}};
    read_parameters(pool, gk_ptx_next(head->opcode), &f.results);
    struct gk_ptx_span t = read_parameters(pool, gk_ptx_next(head->name), &f.parameters);
    f.parameters_end = *t.at == ')' && t.at < head[1].text.at ? t.at : NULL;
    return f;
}

/* Functions and variables both begin with their names. */
static int compare_names(const void *left, const void *right)
{
    const struct gk_ptx_span *a = left, *b = right;
    return a->length != b->length ? (a->length > b->length) - (a->length < b->length)
                                  : memcmp(a->at, b->at, a->length);
}

const struct ptx_module *parse_ptx(struct pool *pool, const char *text)
{
    if (!gk_ptx_is(gk_ptx_token(text), ".version"))
        return NULL;
    struct ptx_module *m = POOL_NEW(pool, struct ptx_module);
    m->text = text;
    m->target = gk_ptx_target(text, &m->suffix);
    parse_ptx_statements(pool, text, &m->statements);
    /* qsort and bsearch take no null pointer. */
    POOL_RESERVE(pool, m->functions, 0);
    POOL_RESERVE(pool, m->variables, 0);
    struct gk_ptx_statement *head = m->statements.items;
    size_t depth = 0;
    EACH(s, m->statements) {
        if (gk_ptx_is(s->opcode, "{"))
            depth++;
        else if (depth == 0)
            head = s;
        else if (gk_ptx_is(s->opcode, "}") && --depth == 0 &&
                 GK_PTX_IS_ANY(head->opcode, ".entry", ".func"))
            POOL_PUSH(pool, m->functions, read_function(pool, head, (size_t)(s - head)));
        if (depth == 0 && GK_PTX_IS_ANY(s->opcode, ".global", ".const", ".shared"))
            POOL_PUSH(pool, m->variables, parse_ptx_variable(s));
    }
    qsort(m->functions.items, m->functions.count, sizeof *m->functions.items, compare_names);
    qsort(m->variables.items, m->variables.count, sizeof *m->variables.items, compare_names);
    return depth == 0 ? m : NULL;
}

const char *print_ptx(struct pool *pool, const ptx_statement_list *statements)
{
    size_t size = 1;
    EACH(s, *statements)
        size += s->space.length + s->text.length;
    char *text = pool_allocate(pool, size, 1), *end = text;
    EACH(s, *statements)
        end = mempcpy(mempcpy(end, s->space.at, s->space.length), s->text.at, s->text.length);
    return text;
}

uint32_t ptx_version(const struct ptx_module *m)
{
    char *end;
    unsigned long major = strtoul(gk_ptx_next(m->statements.items->opcode).at, &end, 10);
    return (uint32_t)(100 * major + (*end == '.' ? strtoul(end + 1, NULL, 10) : 0));
}

const struct ptx_function *find_ptx_function(const struct ptx_module *m, struct gk_ptx_span name)
{
    return bsearch(&name, m->functions.items, m->functions.count, sizeof *m->functions.items,
                   compare_names);
}

const struct ptx_variable *find_ptx_variable(const struct ptx_module *m, struct gk_ptx_span name)
{
    return bsearch(&name, m->variables.items, m->variables.count, sizeof *m->variables.items,
                   compare_names);
}

struct gk_ptx_span ptx_operand(const struct gk_ptx_statement *instruction, unsigned index)
{
    /* The modifiers come first, and may have parts, as in ld.global.L2::128B. */
    struct gk_ptx_span t = gk_ptx_next(instruction->opcode);
    for (char before = 0; *t.at == '.' || *t.at == ':' || before == ':'; t = gk_ptx_next(t))
        before = *t.at;
    struct gk_ptx_span operand = {t.at, 0};
    for (int depth = 0; t.length && *t.at != ';'; t = gk_ptx_next(t)) {
        depth += (strchr("([{", *t.at) != NULL) - (strchr(")]}", *t.at) != NULL);
        if (depth > 0 || *t.at != ',')
            operand.length = index == 0 ? (size_t)(t.at - operand.at) + t.length : 0;
        else if (index-- == 0)
            break;
        else
            operand.at = gk_ptx_next(t).at;
    }
    return operand;
}

struct gk_ptx_span ptx_callee(const struct gk_ptx_statement *call)
{
    struct gk_ptx_span first = ptx_operand(call, 0);
    return *first.at == '(' ? ptx_operand(call, 1) : first;
}

struct gk_ptx_span ptx_find(struct gk_ptx_span text, struct gk_ptx_span token)
{
    /* Searching for the bytes is much quicker than splitting the text, and usually fails. */
    if (memmem(text.at, text.length, token.at, token.length))
        EACH_PTX_TOKEN(t, text)
            if (ptx_equal(t, token))
                return t;
    return (struct gk_ptx_span){text.at, 0};
}

void ptx_replace(struct pool *pool, struct gk_ptx_statement *s, struct gk_ptx_span part,
                 const char *text)
{
    const char *rest = part.at + part.length;
    struct gk_ptx_span space = s->space;
    *s = gk_ptx_statement(pool_format(pool, "%.*s%s%.*s", (int)(part.at - s->text.at), s->text.at,
                                      text, (int)(s->text.at + s->text.length - rest), rest));
    s->space = space;
}
