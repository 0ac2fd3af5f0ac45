#include "compiler/ptx/analyses.h"

#include "compiler/base/text.h"

static uint64_t shared_bytes_if_used(const struct ptx_function *f, struct ptx_variable v)
{
    if (gk_ptx_is(v.space, ".shared"))
        EACH(s, f->body)
            if (s != v.declaration && ptx_find(s->text, v.name).length)
                return MIN(v.bytes, UINT32_MAX);
    return 0;
}

uint32_t static_shared_bytes(const struct ptx_module *m, const struct ptx_function *kernel)
{
    uint64_t bytes = 0;
    EACH(variable, m->variables)
        bytes += shared_bytes_if_used(kernel, *variable);
    EACH(s, kernel->body)
        if (gk_ptx_is(s->opcode, ".shared"))
            bytes += shared_bytes_if_used(kernel, parse_ptx_variable(s));
    return (uint32_t)MIN(bytes, UINT32_MAX);
}

/* A kernel and all that it refers to, with a number in place of each name that the module defines
 * or that nvcc made up. Equal kernels have equal texts. */
struct canonical_form {
    struct pool *pool;
    const struct ptx_module *module;
    struct string_set names; /* in the order of their first use */
    VECTOR(char) text;
    bool has_state; /* a variable that the module's other kernels may write */
};

static void add_token(struct canonical_form *form, struct gk_ptx_span t)
{
    struct pool *pool = form->pool;
    if (*t.at == '_' || *t.at == '$' || find_ptx_function(form->module, t) ||
        find_ptx_variable(form->module, t))
        t = ptx_span(pool_format(pool, "#%zu", add_to_set(pool, &form->names, t.at, t.length)));
    POOL_APPEND(pool, form->text, t.at, t.length);
    POOL_PUSH(pool, form->text, ' ');
}

/* Linkage and line numbers make no difference. */
static void add_statement(struct canonical_form *form, const struct gk_ptx_statement *s)
{
    EACH_PTX_TOKEN(t, s->text)
        if (s->kind != GK_PTX_DIRECTIVE || (t.at >= s->opcode.at && !gk_ptx_is(s->opcode, ".loc")))
            add_token(form, t);
}

static struct canonical_form canonical_form(struct pool *pool, const struct ptx_module *m,
                                            const char *symbol)
{
    struct canonical_form form = {pool, .module = m};
    add_token(&form, ptx_span(symbol));
    for (size_t i = 0; i < form.names.texts.count; i++) {
        const char *name = form.names.texts.items[i];
        const struct ptx_function *f = find_ptx_function(m, ptx_span(name));
        const struct ptx_variable *v = find_ptx_variable(m, ptx_span(name));
        if (f) {
            add_statement(&form, f->head);
            EACH(s, f->body)
                add_statement(&form, s);
        } else if (v) {
            add_statement(&form, v->declaration);
            form.has_state |= !v->has_value && !gk_ptx_is(v->space, ".shared");
        }
    }
    POOL_PUSH(pool, form.text, '\0');
    return form;
}

bool are_same_kernel(const struct ptx_module *m, const char *symbol, const struct ptx_module *other,
                     const char *other_symbol)
{
    struct pool pool = {0};
    struct canonical_form a = canonical_form(&pool, m, symbol),
                          b = canonical_form(&pool, other, other_symbol);
    bool same = !a.has_state && !b.has_state && strcmp(a.text.items, b.text.items) == 0;
    pool_free(&pool);
    return same;
}
