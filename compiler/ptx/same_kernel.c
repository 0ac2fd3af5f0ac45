/* Whether two modules of PTX hold the same kernel, as when two sources include one header. Each is
 * spelt out with all that it refers to, and with numbers in place of the names that nvcc made. */
#include "compiler/base/hash.h"
#include "compiler/ptx/tokens.h"
#include "compiler/toolchain/functions.h"

struct ptx_name {
    struct tokens first; /* of its definition, if it has one outside any function */
    const char *end;
    bool is_state;
    uint32_t number; /* from 1, once it has been met */
    UT_hash_handle hh;
};

struct speller {
    struct pool *pool;
    struct ptx_name *names;
    VECTOR(struct ptx_name *) met;
    VECTOR(char) text;
};

static struct ptx_name *find_name(struct speller *s, struct tokens t, bool adds)
{
    struct ptx_name *name;
    HASH_FIND(hh, s->names, t.at, t.length, name);
    if (!name && adds) {
        name = POOL_NEW(s->pool, struct ptx_name);
        HASH_ADD_KEYPTR(hh, s->names, t.at, t.length, name);
    }
    return name;
}

/* Leaves `t` at its last token. */
static void read_definition(struct speller *s, struct tokens *t)
{
    struct tokens first = *t, name = {NULL, 0};
    bool has_value = false;
    for (int depth = 0; t->length && (depth > 0 || !is(t, ";")); advance(t)) {
        depth += IS_ANY(t, "(", "{") - IS_ANY(t, ")", "}");
        has_value |= is(t, "=");
        if (!name.at && depth == 0 && is_word_character(*t->at) && !isdigit((unsigned char)*t->at))
            name = *t;
        if (depth == 0 && is(t, "}"))
            break;
    }
    if (!name.at)
        return;
    struct ptx_name *defined = find_name(s, name, true);
    defined->first = first;
    defined->end = t->at;
    defined->is_state = IS_ANY(&first, ".global", ".const") && !has_value;
}

static void spell_token(struct speller *s, struct tokens t)
{
    struct ptx_name *name = find_name(s, t, *t.at == '_' || *t.at == '$');
    if (name && !name->number) {
        PUSH(s->met, name);
        name->number = (uint32_t)s->met.count;
    }
    const char *word = name ? pool_format(s->pool, "#%u", name->number) : t.at;
    APPEND(s->text, word, name ? strlen(word) : t.length);
    PUSH(s->text, ' ');
}

/* NULL if it uses a variable that its module's other kernels may write, which `*state` then names.
 */
static const char *spell_kernel(struct pool *pool, const char *ptx, const char *symbol,
                                const char **state)
{
    struct speller s = {.pool = pool};
    struct tokens t = {ptx, 0};
    for (advance(&t); t.length; advance(&t))
        if (IS_ANY(&t, ".entry", ".func", ".global", ".const", ".shared"))
            read_definition(&s, &t);
    spell_token(&s, (struct tokens){symbol, strlen(symbol)});
    bool is_pure = s.met.count > 0;
    for (size_t i = 0; i < s.met.count; i++) {
        const struct ptx_name *name = s.met.items[i];
        is_pure &= !name->is_state;
        if (name->is_state && state)
            *state = pool_copy(pool, name->hh.key, name->hh.keylen);
        for (t = name->first; name->end && t.at < name->end; advance(&t)) {
            if (is(&t, ".loc"))
                t.length = strcspn(t.at, "\n");
            else
                spell_token(&s, t);
        }
    }
    const char *text = is_pure ? pool_copy(pool, s.text.items, s.text.count) : NULL;
    HASH_CLEAR(hh, s.names);
    free(s.met.items);
    free(s.text.items);
    return text;
}

bool are_same_kernel(const char *ptx, const char *symbol, const char *other_ptx,
                     const char *other_symbol)
{
    struct pool pool = {0};
    const char *one = spell_kernel(&pool, ptx, symbol, NULL),
               *other = spell_kernel(&pool, other_ptx, other_symbol, NULL);
    bool same = one && other && strcmp(one, other) == 0;
    pool_free(&pool);
    return same;
}

const char *find_state_of_kernel(struct pool *pool, const char *ptx, const char *symbol)
{
    const char *state = NULL;
    spell_kernel(pool, ptx, symbol, &state);
    return state;
}
