/* ptxas moves .nc loads ahead of earlier stores, so that they travel together, but may not do that
 * with plain ones. This puts them in that order beforehand, while they still promise that no store
 * touches what they read. Stores keep their own order, and never leave straight-line code. */
#include "compiler/ptx/prepare.h"
#include "compiler/ptx/tokens.h"

/* Each keeps its address and its value in registers meanwhile. */
enum { MOST_DELAYED = 8 };

struct statement {
    struct tokens first, opcode; /* they differ if it has a predicate */
    const char *end;
};

struct mover {
    VECTOR(char) out;
    struct statement delayed[MOST_DELAYED];
    size_t count;
};

/* An instruction, a directive, a label or a brace. Leaves `t` at its last token. */
static struct statement read_statement(struct tokens *t)
{
    struct statement s = {.first = *t};
    if (is(t, "@")) {
        advance(t);
        if (is(t, "!"))
            advance(t);
        advance(t);
    }
    s.opcode = *t;
    struct tokens next = *t;
    advance(&next);
    if (is(t, ".loc")) {
        for (const char *end = strchrnul(t->at, '\n'); next.length && next.at < end; advance(&next))
            *t = next;
    } else if (is(&next, ":")) {
        *t = next;
    } else if (!IS_ANY(t, "{", "}")) {
        while (t->length && !is(t, ";"))
            advance(t);
    }
    s.end = t->at + t->length;
    return s;
}

static bool has_token(const struct statement *s, struct tokens wanted)
{
    for (struct tokens t = s->first; t.at < s->end; advance(&t))
        if (same_tokens(&t, &wanted))
            return true;
    return false;
}

static bool has(const struct statement *s, const char *modifier)
{
    return has_token(s, (struct tokens){modifier, strlen(modifier)});
}

static bool may_be_delayed(const struct statement *s)
{
    return is(&s->opcode, "st") && has(s, ".global") && !has(s, ".volatile") &&
           !has(s, ".relaxed") && !has(s, ".release") && !has(s, ".async");
}

/* It must see nothing that a store changes, and write no register that a delayed one names. */
static bool may_overtake(const struct mover *m, const struct statement *s)
{
    struct tokens t = s->opcode;
    if (is(&t, ".loc"))
        return true;
    bool is_pure =
        is(&t, "ld")
            ? has(s, ".nc") || has(s, ".param") || has(s, ".const")
            : IS_ANY(&t, "abs", "add", "and", "bfe", "bfi", "brev", "clz", "copysign", "cos", "cvt",
                     "cvta", "div", "ex2", "fma", "lg2", "lop3", "mad", "max", "min", "mov", "mul",
                     "neg", "not", "or", "popc", "prmt", "rcp", "rem", "rsqrt", "selp", "set",
                     "setp", "shf", "shl", "shr", "sin", "sqrt", "sub", "tanh", "xor");
    if (!is_pure || s->end[-1] != ';')
        return false;
    advance(&t);
    for (int depth = 0; t.at < s->end && (depth > 0 || !is(&t, ",")); advance(&t)) {
        depth += is(&t, "{") - is(&t, "}");
        for (size_t i = 0; is_word_character(*t.at) && i < m->count; i++)
            if (has_token(&m->delayed[i], t))
                return false;
    }
    return true;
}

static void put_statement(struct mover *m, const struct statement *s)
{
    APPEND(m->out, s->first.at, (size_t)(s->end - s->first.at));
    PUSH(m->out, '\n');
}

static void put_delayed(struct mover *m)
{
    for (size_t i = 0; i < m->count; i++)
        put_statement(m, &m->delayed[i]);
    m->count = 0;
}

const char *delay_stores(struct pool *pool, const char *body)
{
    struct mover m = {0};
    struct tokens t = {body, 0};
    for (advance(&t); t.length; advance(&t)) {
        struct statement s = read_statement(&t);
        bool is_delayed = may_be_delayed(&s);
        if (is_delayed ? m.count == MOST_DELAYED : !may_overtake(&m, &s))
            put_delayed(&m);
        if (is_delayed)
            m.delayed[m.count++] = s;
        else
            put_statement(&m, &s);
    }
    put_delayed(&m);
    const char *text = pool_copy(pool, m.out.items, m.out.count);
    free(m.out.items);
    return text;
}
