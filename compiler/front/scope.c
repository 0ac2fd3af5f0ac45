/* Names and scopes. Each name points at its innermost symbol, so a look-up needs no search. */
#include "compiler/front/def.h"
#include "compiler/front/evaluate.h"

struct name_binding *binding_of(struct elaborator *e, const struct name *name)
{
    while (e->scopes->bindings.count < e->syntax->name_count)
        PUSH(e->scopes->bindings, (struct name_binding){0});
    return &e->scopes->bindings.items[name->id];
}

/* What a def means does not depend on its caller, nor on the temporaries of the top level. */
static bool is_visible(const struct elaborator *e, const struct symbol *symbol)
{
    if (e->call && !e->call->signature->kernel->is_implicit)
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
    if (!symbol && strchr(name->text, '.'))
        return declare_global(e, name);
    return symbol && (symbol->kind == SYMBOL_OPEN || symbol->kind == SYMBOL_ABSENT) ? NULL : symbol;
}

struct symbol *symbol_named_by(struct elaborator *e, const struct expression *x)
{
    return x->kind == EXPR_NAME ? find_symbol(e, x->word.name) : NULL;
}

bool is_in_loop_or_branch(const struct elaborator *e)
{
    return e->scopes->loops > 0 || current_block(e->ir)->parent != NONE;
}

static unsigned count_calls(const struct elaborator *e)
{
    return e->expansion ? e->expansion->calls : 0;
}

const struct symbol *use_symbol(struct elaborator *e, const struct name *name)
{
    struct symbol *symbol = find_symbol(e, name);
    if (symbol && !e->call) {
        symbol->last_read = e->progress.steps;
        symbol->last_reader = count_calls(e);
    }
    return symbol;
}

const struct symbol *find_read_in_body(struct elaborator *e, const struct name *name)
{
    const struct symbol *symbol = find_symbol(e, name);
    bool is_in_body =
        is_in_loop_or_branch(e) && (!e->expansion || e->scopes->depth > e->expansion->scope);
    return is_in_body && symbol && symbol->depth < e->scopes->depth &&
                   symbol->last_reader == count_calls(e) &&
                   symbol->last_read > e->scopes->starts.items[e->scopes->depth - 1]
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
    struct name_binding *binding = binding_of(e, word->name);
    if (binding->symbol && binding->symbol->depth == e->scopes->depth) {
        report_error(e->diagnostics, &word->location, "'%s' is already defined", word->name->text);
        report_note(e->diagnostics, &binding->symbol->word->location, "it is defined here");
        return NULL;
    }
    struct symbol *symbol = e->scopes->spare ? e->scopes->spare : POOL_NEW(e->pool, struct symbol);
    e->scopes->spare = e->scopes->spare ? symbol->older : NULL;
    symbol->kind = SYMBOL_BROKEN;
    symbol->word = word;
    symbol->depth = e->scopes->depth;
    symbol->step = e->progress.steps;
    symbol->last_read = symbol->last_reader = 0;
    symbol->shadowed = binding->symbol;
    symbol->older = e->scopes->newest;
    return binding->symbol = e->scopes->newest = symbol;
}

struct symbol *declare_target(struct elaborator *e, const struct word *word)
{
    struct symbol *symbol = find_visible(e, word->name);
    if (!symbol || symbol->kind != SYMBOL_OPEN)
        return declare(e, word);
    symbol->kind = SYMBOL_BROKEN;
    return symbol;
}

struct symbol *declare_number(struct elaborator *e, const struct word *word, struct value value)
{
    struct symbol *symbol = declare(e, word);
    symbol->kind = SYMBOL_NUMBER;
    symbol->value = value;
    return symbol;
}

void open_scope(struct elaborator *e)
{
    POOL_PUSH(e->pool, e->scopes->starts, e->progress.steps);
    e->scopes->depth++;
}

void close_scope(struct elaborator *e)
{
    while (e->scopes->newest && e->scopes->newest->depth == e->scopes->depth) {
        struct symbol *symbol = e->scopes->newest;
        binding_of(e, symbol->word->name)->symbol = symbol->shadowed;
        binding_of(e, symbol->word->name)->has_ended |=
            symbol->kind == SYMBOL_TENSOR && !e->expansion;
        e->scopes->newest = symbol->older;
        symbol->older = e->scopes->spare;
        e->scopes->spare = symbol;
    }
    e->scopes->starts.count--;
    e->scopes->depth--;
}

bool report_unknown_name(struct elaborator *e, const struct word *word)
{
    const char *text = word->name->text;
    if (binding_of(e, word->name)->abandoned)
        return false;
    if (strchr(text, '.'))
        return report_unknown_global(e, word);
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
    for (const struct symbol *symbol = e->scopes->newest; symbol; symbol = symbol->older)
        if (is_visible(e, symbol))
            consider_name(&suggestion, symbol->word->name->text);
    consider_names(&suggestion, builtin_constants);
    return ERROR(e, &word->location, "'%s' is not defined%s", text, suggestion_text(&suggestion));
}
