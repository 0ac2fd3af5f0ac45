/* Finds a routine by its name, and matches a call's arguments to its parameters. */
#include "compiler/front/routines.h"

static const struct routine *const tables[] = {creation_routines, joining_routines,
                                               rearranging_routines, sorting_routines,
                                               statistics_routines};

const struct routine *routine_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct routine *routine = tables[i]; routine->name; routine++)
            if (*routine->name == *name && strcmp(routine->name, name) == 0)
                return routine;
    return NULL;
}

void suggest_routines(struct suggestion *suggestion)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct routine *routine = tables[i]; routine->name; routine++)
            consider_name(suggestion, routine->name);
}

bool is_routine_call(struct elaborator *e, const struct expression *x)
{
    return is_array_call(e, x) && routine_named(x->word.name->text);
}

/* `names` ends with NULL. Returns how many may be given by position. */
static unsigned list_parameters(const struct routine_call *c, const char **names)
{
    unsigned count = 0, positional = MOST_ROUTINE_PARAMETERS;
    for (const char *at = c->routine->parameters; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (*at == '*')
            positional = count;
        else
            names[count++] = pool_copy(&c->ir->scratch, at, length);
        at += length;
    }
    names[count] = NULL;
    return MIN(positional, count);
}

static bool match_parameters(struct routine_call *c, const struct expression *call)
{
    const char *names[MOST_ROUTINE_PARAMETERS + 1] = {0}, *name = c->routine->name;
    unsigned positional = list_parameters(c, names), next = 0, seen = 0;
    for (const struct expression *x = call->items.first; x; x = x->next) {
        struct suggestion suggestion;
        bool is_named = x->kind == EXPR_NAMED;
        int i = is_named ? find_word(names, x->word.name->text, &suggestion) : (int)next++;
        if (i < 0)
            return ERROR(c->e, &x->word.location, "%s has no parameter '%s'%s", name,
                         x->word.name->text, suggestion_text(&suggestion));
        if (next > positional)
            return ERROR(c->e, &x->location, "%s takes at most %u argument%s by position", name,
                         positional, plural(positional));
        if (seen >> i & 1)
            return ERROR(c->e, &x->location, "'%s' is given twice", names[i]);
        seen |= 1U << i;
        const struct expression *value = is_named ? x->first : x;
        if (is_none(c->e, value))
            c->nones |= 1U << i;
        else
            c->arguments[i] = value;
    }
    for (unsigned i = 0; i < c->routine->required; i++)
        if (!c->arguments[i])
            return ERROR(c->e, c->at, "%s needs the argument '%s'", name, names[i]);
    return true;
}

bool evaluate_pair(struct elaborator *e, const struct expression *x, struct target *target,
                   struct array results[2])
{
    struct routine_call c = {e,
                             e->ir,
                             routine_named(x->word.name->text),
                             &x->location,
                             .target = target,
                             .second = &results[1]};
    size_t first_end = e->open_ends.count;
    bool ok =
        match_parameters(&c, x) && c.routine->call(&c, results) && close_open_ends(e, first_end);
    results[0].location = results[1].location = &x->location;
    return ok;
}

/* A pair stands for its first result, except where NumPy would go on with the pair. */
bool call_routine(struct elaborator *e, const struct expression *x, struct target *target,
                  struct array *result)
{
    struct array results[2] = {0};
    const char *name = x->word.name->text;
    if (target && target->flexible && routine_named(name)->gives_pair)
        return ERROR(e, &x->location,
                     "%s has two results; write '(a, b) = %s(...);' or '%s(...)[0]'", name, name,
                     name);
    bool ok = evaluate_pair(e, x, target, results);
    *result = results[0];
    return ok;
}

bool is_pair_call(struct elaborator *e, const struct expression *x)
{
    return is_routine_call(e, x) && routine_named(x->word.name->text)->gives_pair;
}

bool choose_from_pair(struct elaborator *e, const struct expression *x, struct target *target,
                      struct array *result)
{
    const struct expression *item = x->items.first;
    struct array results[2] = {0};
    if (x->items.count != 1 || item->kind != EXPR_INTEGER || item->integer > 1)
        return ERROR(e, &x->location, "%s has two results; choose one with [0] or [1]",
                     x->first->word.name->text);
    bool ok = evaluate_pair(e, x->first, item->integer == 0 ? target : NULL, results);
    *result = results[item->integer];
    return ok;
}
