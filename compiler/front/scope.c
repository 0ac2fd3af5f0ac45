/* Names and scopes. Each name points at its innermost symbol, so a look-up costs nothing. */
#include "compiler/front/def.h"

struct binding *binding_of(struct elaborator *e, const struct name *name)
{
    while (e->bindings.count < e->syntax->names.count)
        PUSH(e->bindings, (struct binding){0});
    return &e->bindings.items[name->id];
}

/* What a def means does not depend on its caller, nor on the temporaries of the top level. */
static bool is_visible(const struct elaborator *e, const struct symbol *symbol)
{
    if (e->call)
        return symbol->depth == 0;
    if (!e->expansion || symbol->depth >= e->expansion->scope)
        return true;
    const struct signature *def = e->expansion->call->signature;
    if (symbol->depth > 0 || (symbol->kind == SYMBOL_TENSOR && !symbol->tensor->declared))
        return false;
    return symbol->step < def->step ||
           (symbol->kind == SYMBOL_PARAM &&
            symbol->word->location.source == def->syntax->location.source);
}

static struct symbol *find_visible(struct elaborator *e, const struct name *name)
{
    struct symbol *symbol = binding_of(e, name)->symbol;
    while (symbol && !is_visible(e, symbol))
        symbol = symbol->shadowed;
    return symbol;
}

struct symbol *find_symbol(struct elaborator *e, const struct name *name)
{
    struct symbol *symbol = find_visible(e, name);
    return symbol && (symbol->kind == SYMBOL_OPEN || symbol->kind == SYMBOL_ABSENT) ? NULL : symbol;
}

static unsigned count_calls(const struct elaborator *e)
{
    return e->expansion ? e->expansion->calls : 0;
}

const struct symbol *use_symbol(struct elaborator *e, const struct name *name)
{
    struct symbol *symbol = find_symbol(e, name);
    if (symbol && !e->call) {
        symbol->last_read = e->steps;
        symbol->last_reader = count_calls(e);
    }
    return symbol;
}

const struct symbol *find_read_in_body(struct elaborator *e, const struct name *name)
{
    const struct symbol *symbol = find_symbol(e, name);
    bool is_in_body = e->loops > 0 && (!e->expansion || e->depth > e->expansion->scope);
    return is_in_body && symbol && symbol->depth < e->depth &&
                   symbol->last_reader == count_calls(e) &&
                   symbol->last_read > e->scope_starts.items[e->depth - 1]
               ? symbol
               : NULL;
}

bool names_absent(struct elaborator *e, const struct expression *x)
{
    const struct symbol *symbol = x->kind == EXPR_NAME ? find_visible(e, x->word.name) : NULL;
    return symbol && symbol->kind == SYMBOL_ABSENT;
}

struct symbol *declare(struct elaborator *e, const struct word *word)
{
    struct binding *binding = binding_of(e, word->name);
    if (binding->symbol && binding->symbol->depth == e->depth) {
        report_error(e->diagnostics, &word->location, "'%s' is already defined", word->name->text);
        report_note(e->diagnostics, &binding->symbol->word->location, "it is defined here");
        return NULL;
    }
    struct symbol *symbol =
        e->spare ? e->spare : POOL_NEW(&e->module->context->pool, struct symbol);
    e->spare = e->spare ? symbol->older : NULL;
    symbol->kind = SYMBOL_BROKEN;
    symbol->word = word;
    symbol->depth = e->depth;
    symbol->step = e->steps;
    symbol->last_read = symbol->last_reader = 0;
    symbol->shadowed = binding->symbol;
    symbol->older = e->newest;
    return binding->symbol = e->newest = symbol;
}

struct symbol *declare_target(struct elaborator *e, const struct word *word)
{
    struct symbol *symbol = find_visible(e, word->name);
    if (!symbol || symbol->kind != SYMBOL_OPEN)
        return declare(e, word);
    symbol->kind = SYMBOL_BROKEN;
    return symbol;
}

void open_scope(struct elaborator *e)
{
    PUSH(e->scope_starts, e->steps);
    e->depth++;
}

void close_scope(struct elaborator *e)
{
    while (e->newest && e->newest->depth == e->depth) {
        struct symbol *symbol = e->newest;
        binding_of(e, symbol->word->name)->symbol = symbol->shadowed;
        binding_of(e, symbol->word->name)->has_ended |=
            symbol->kind == SYMBOL_TENSOR && !e->expansion;
        e->newest = symbol->older;
        symbol->older = e->spare;
        e->spare = symbol;
    }
    e->scope_starts.count--;
    e->depth--;
}

bool report_unknown_name(struct elaborator *e, const struct word *word)
{
    const char *text = word->name->text;
    if (binding_of(e, word->name)->abandoned)
        return false;
    const struct symbol *parameter = find_visible(e, word->name);
    if (parameter && parameter->kind == SYMBOL_ABSENT)
        return ERROR(e, &word->location,
                     "'%s' is left out of this call; use it under 'if %s != null'", text, text);
    if (parameter)
        return ERROR(e, &word->location,
                     "'%s' has no type and shape yet; assign all of it first, or give them in the "
                     "def's heading",
                     text);
    const struct signature *callable = binding_of(e, word->name)->kernels;
    if (callable)
        return ERROR(e, &word->location, "'%s' is a %s; call it as %s(...)", text,
                     callable->def ? "def" : "kernel", text);
    if (e->expansion && !e->call && binding_of(e, word->name)->symbol)
        return ERROR(
            e, &word->location,
            "'%s' cannot be seen in this def; pass it as an argument, or declare it above the def",
            text);
    if (binding_of(e, word->name)->has_ended && !e->call && !e->expansion)
        return ERROR(e, &word->location,
                     "'%s' is not defined outside the block that made it; declare it as a 'temp' "
                     "before that",
                     text);
    struct suggestion suggestion = {.typed = text};
    for (uint32_t i = 0; e->call && i < e->call->signature->formal_count; i++)
        consider_name(&suggestion, e->call->signature->formals[i].name->text);
    for (const struct symbol *symbol = e->newest; symbol; symbol = symbol->older)
        if (is_visible(e, symbol))
            consider_name(&suggestion, symbol->word->name->text);
    for (const char *const *constant = builtin_constants; *constant; constant++)
        consider_name(&suggestion, *constant);
    return ERROR(e, &word->location, "'%s' is not defined%s", text, suggestion_text(&suggestion));
}

int choose_word(struct elaborator *e, const struct word *word, const char *const *choices,
                const char *what)
{
    struct suggestion suggestion;
    int index = find_word(choices, word->name->text, &suggestion);
    if (index >= 0)
        return index;
    const char *hint = suggestion_text(&suggestion);
    for (int i = 0; !suggestion.best && choices[i]; i++)
        hint = pool_format(&e->module->context->pool, "%s%s%s", hint,
                           i == 0           ? "; expected "
                           : choices[i + 1] ? ", "
                                            : " or ",
                           choices[i]);
    report_error(e->diagnostics, &word->location, "'%s' is not %s%s", word->name->text, what, hint);
    return -1;
}

bool resolve_type(struct elaborator *e, const struct word *word, gkrt_type *type)
{
    return find_type(word->name->text, type) || names_a_type(e, word->name, type) ||
           resolve_own_type(e, word, type);
}

bool resolve_own_type(struct elaborator *e, const struct word *word, gkrt_type *type)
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
