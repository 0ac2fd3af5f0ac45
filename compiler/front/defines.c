/* The values that -D gives to params, and those that --set plans for. */
#include <inttypes.h>

#include "compiler/front/evaluate.h"
#include "compiler/front/scope.h"
#include "compiler/front/statements.h"
#include "compiler/tensors/scalar_text.h"

struct define {
    const struct name *name;
    const char *text;
    bool used;
};

bool read_defines(struct elaborator *e)
{
    EACH(text, e->options->defines) {
        const char *equals = strchr(*text, '=');
        if (!equals || equals == *text)
            return ERROR(e, NULL, "-D takes NAME=VALUE, not '%s'", *text);
        const struct name *name = intern_name(e->syntax, *text, (size_t)(equals - *text));
        POOL_PUSH(e->pool, e->defines, (struct define){name, equals + 1, false});
    }
    return true;
}

static bool names_scalar(const char *setting, const char *name)
{
    return strncmp(setting, name, strlen(name)) == 0 && setting[strlen(name)] == '=';
}

void apply_setting(struct elaborator *e, const struct name *name, gkrt_type type,
                   const struct interval *bounds, struct gk_number *planned)
{
    EACH(setting, e->options->settings) {
        unsigned char bytes[GK_MAX_ELEMENT_SIZE];
        if (!names_scalar(*setting, name->text))
            continue;
        const char *text = strchr(*setting, '=') + 1;
        struct diagnostics *d = e->options->checks_settings ? e->diagnostics : SILENTLY;
        struct gk_number given = parse_scalar(text, type, bytes)
                                     ? gk_load_number(type, bytes)
                                     : (struct gk_number){.kind = GK_FAULT};
        if (given.kind == GK_FAULT && class_of(type) != COMPLEXES)
            report_error(d, NULL, "--set: '%s' is %s, and '%s' is no value of that type",
                         name->text, gk_types[type].name, text);
        else if (bounds && (given.integer < bounds->least || given.integer > bounds->most))
            report_error(d, NULL, "--set: '%s' must be from %" PRId64 " to %" PRId64 ", not %s",
                         name->text, bounds->least, bounds->most, text);
        else if (given.kind != GK_FAULT)
            *planned = given;
    }
}

static bool check_settings_used(struct elaborator *e)
{
    EACH(setting, e->options->settings) {
        struct suggestion suggestion = {.typed =
                                            pool_copy(e->pool, *setting, strcspn(*setting, "="))};
        bool is_known = !e->options->checks_settings;
        EACH(buffer, e->module->buffers)
            if (buffer->kind == GKRT_KIND_SCALAR) {
                is_known |= names_scalar(*setting, buffer->name);
                consider_name(&suggestion, buffer->name);
            }
        if (!is_known)
            return ERROR(
                e, NULL, "--set %s: the graph has no scalar of that name%s", suggestion.typed,
                suggestion.best ? suggestion_text(&suggestion) : "; a param is given with -D");
    }
    return true;
}

bool check_defines_used(struct elaborator *e)
{
    EACH(define, e->defines) {
        struct suggestion suggestion = {.typed = define->name->text};
        for (const struct symbol *symbol = e->scopes->newest; symbol; symbol = symbol->older)
            if (symbol->kind == SYMBOL_PARAM)
                consider_name(&suggestion, symbol->word->name->text);
        if (!define->used)
            return ERROR(e, NULL, "-D %s: the graph has no param of that name%s", suggestion.typed,
                         suggestion.best ? suggestion_text(&suggestion)
                                         : "; a scalar is given with --set");
    }
    return check_settings_used(e);
}

/* Whether the graph has a param of this name, as far as is known, that is not the library's. */
static bool has_own_param(struct elaborator *e, const struct name *name)
{
    for (const struct statement *s = e->syntax->root.first; s; s = s->next)
        if (s->kind == STATEMENT_PARAM && s->name.name == name)
            return true;
    const struct symbol *symbol = binding_of(e, name)->symbol;
    while (symbol && symbol->depth > 0)
        symbol = symbol->shadowed;
    return symbol && symbol->kind == SYMBOL_PARAM &&
           !has_prefix(symbol->word->location.source->label, "std/");
}

bool apply_define(struct elaborator *e, const struct name *name, struct value *value)
{
    const char *text = NULL;
    if (name->is_private) {
        name = intern_name(e->syntax, name->text, strlen(name->text));
        if (has_own_param(e, name))
            return true;
    }
    EACH(define, e->defines)
        if (define->name == name) {
            define->used = true;
            text = define->text;
        }
    if (!text)
        return true;
    if (value->kind == VALUE_STRING && text[0] != '"') {
        value->string = text;
        return true;
    }
    struct source *source = POOL_NEW(e->pool, struct source);
    const char *label = pool_format(e->pool, "-D %s", name->text);
    *source = (struct source){label, label, text, strlen(text)};
    struct expression *x;
    struct value own = *value;
    if (!parse_value(e->syntax, source, &x) || !evaluate_constant(e, x, value))
        return false;
    static const char *const kinds[] = {"number", "duration", "string"};
    if (value->kind != own.kind)
        return ERROR(e, &x->location, "'%s' is a %s, not a %s", name->text, kinds[own.kind],
                     kinds[value->kind]);
    /* It keeps the param's type where it can, so that a flag given as 1 is still a bool. */
    bool is_bit = !value->real && fits_type(value->number.integer, GKRT_BOOL);
    if (own.kind != VALUE_NUMBER || (value->real && !own.real) ||
        (own.type == GKRT_BOOL && !is_bit))
        return true;
    struct quotient quotient = own.real ? (struct quotient){0} : value->quotient;
    if (!convert(e->ir, &x->location, own.type, name->text, value))
        return false;
    value->quotient = quotient;
    set_type(value, own.type, own.strength);
    return true;
}
