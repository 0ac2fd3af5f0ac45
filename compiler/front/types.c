/* Element types in expressions and declarations, and the type parameters of generic kernels. */
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"

bool find_type(const char *name, gkrt_type *type)
{
    for (int i = 0; i < GK_TYPE_COUNT; i++)
        if (strcmp(name, gk_types[i].name) == 0) {
            *type = (gkrt_type)i;
            return true;
        }
    return false;
}

bool names_a_type(struct elaborator *e, const struct name *name, gkrt_type *type)
{
    uint32_t i = e->call ? find_type_parameter(e->call->signature->syntax, name) : NONE;
    if (i != NONE) {
        *type = e->call->types[i].type;
        return true;
    }
    if (find_actual(e, name) != NONE)
        return false;
    const struct symbol *symbol = find_symbol(e, name);
    if (!symbol)
        return find_type(name->text, type);
    return is_number_symbol(symbol) && symbol->value.kind == VALUE_STRING &&
           find_type(symbol->value.string, type);
}

static bool resolve_own_type(struct elaborator *e, const struct word *word, gkrt_type *type)
{
    static const char *const familiar[][2] = {
        {"float", "f32"},    {"double", "f64"}, {"int", "i32"},     {"half", "f16"},
        {"unsigned", "u32"}, {"long", "i64"},   {"float32", "f32"}, {"float64", "f64"},
        {"int32", "i32"},    {"int64", "i64"},  {"uint8", "u8"},    {"size_t", "u64"}};
    const char *names[GK_TYPE_COUNT + 1] = {0};
    for (int i = 0; i < GK_TYPE_COUNT; i++)
        names[i] = gk_types[i].name;
    for (size_t i = 0; i < COUNT_OF(familiar); i++)
        if (strcmp(word->name->text, familiar[i][0]) == 0)
            return ERROR(e, &word->location, "'%s' is not a type; did you mean '%s'?",
                         familiar[i][0], familiar[i][1]);
    int index = choose_word(e, word, names, "a type");
    *type = (gkrt_type)MAX(index, 0);
    return index >= 0;
}

bool resolve_type(struct elaborator *e, const struct word *word, gkrt_type *type)
{
    return find_type(word->name->text, type) || names_a_type(e, word->name, type) ||
           resolve_own_type(e, word, type);
}

bool is_cast(struct elaborator *e, const struct expression *call, gkrt_type *type)
{
    return find_type(call->word.name->text, type) || names_a_type(e, call->word.name, type);
}

bool evaluate_type(struct elaborator *e, const struct expression *x, gkrt_type *type)
{
    struct value value;
    if (x->kind == EXPR_NAME)
        return resolve_type(e, &x->word, type);
    return evaluate(e, x, &value) &&
           ((value.kind == VALUE_STRING && find_type(value.string, type)) ||
            ERROR(e, &x->location, "expected a type, found '%.*s'", QUOTE(&x->location)));
}

uint32_t find_type_parameter(const struct statement *s, const struct name *name)
{
    uint32_t i = 0;
    for (const struct type_parameter *t = s->type_parameters.first; t; t = t->next, i++)
        if (t->name.name == name)
            return i;
    return NONE;
}

static bool check_type_parameter(struct elaborator *e, const struct statement *s,
                                 const struct type_parameter *t, uint32_t i)
{
    const char *name = t->name.name->text;
    gkrt_type type;
    if (find_type(name, &type))
        return ERROR(e, &t->name.location, "'%s' is a type, so it cannot name a type parameter",
                     name);
    bool taken = find_type_parameter(s, t->name.name) != i;
    for (const struct parameter_syntax *p = s->parameters.first; p; p = p->next)
        taken |= p->name.name == t->name.name;
    if (taken)
        return ERROR(e, &t->name.location, "two parameters are named '%s'", name);
    for (const struct expression *x = t->choices.first; x; x = x->next)
        if (!resolve_own_type(e, &x->word, &type))
            return false;
    return true;
}

bool check_type_parameters(struct elaborator *e, const struct statement *s)
{
    if (s->type_parameters.count > MAX_TYPE_PARAMETERS)
        return ERROR(e, &s->name.location, "there can be at most %d type parameters",
                     MAX_TYPE_PARAMETERS);
    bool ok = true;
    uint32_t i = 0;
    for (const struct type_parameter *t = s->type_parameters.first; t; t = t->next)
        ok &= check_type_parameter(e, s, t, i++);
    return ok;
}

static const struct type_parameter *type_parameter_at(const struct statement *s, uint32_t i)
{
    const struct type_parameter *t = s->type_parameters.first;
    while (i-- > 0)
        t = t->next;
    return t;
}

bool allows_type(const struct statement *s, uint32_t i, gkrt_type type)
{
    const struct type_parameter *t = type_parameter_at(s, i);
    for (const struct expression *x = t->choices.first; x; x = x->next)
        if (strcmp(x->word.name->text, gk_types[type].name) == 0)
            return true;
    return t->choices.count == 0;
}

bool bind_type(struct elaborator *e, const struct statement *s, struct type_binding *bindings,
               uint32_t i, gkrt_type type, const struct location *source)
{
    const struct type_parameter *t = type_parameter_at(s, i);
    const char *name = t->name.name->text, *owner = s->name.name->text;
    if (bindings[i].source)
        return bindings[i].type == type ||
               ERROR(e, source, "'%.*s' makes '%s' of '%s' %s, but '%.*s' makes it %s",
                     QUOTE(source), name, owner, gk_types[type].name, QUOTE(bindings[i].source),
                     gk_types[bindings[i].type].name);
    bindings[i] = (struct type_binding){source, type};
    if (allows_type(s, i, type))
        return true;
    return ERROR(e, source, "'%.*s' makes '%s' of '%s' %s, which it does not allow", QUOTE(source),
                 name, owner, gk_types[type].name) ||
           NOTE(e, &t->name.location, "its types are listed here");
}

bool require_types_bound(struct elaborator *e, const struct statement *s,
                         const struct type_binding *bindings, const struct location *call)
{
    for (const struct type_parameter *t = s->type_parameters.first; t; t = t->next, bindings++)
        if (!bindings->source)
            return ERROR(e, call,
                         "nothing gives the type '%s' in this call of '%s'; pass it by name "
                         "(%s=f32) or declare the target",
                         t->name.name->text, s->name.name->text, t->name.name->text);
    return true;
}
