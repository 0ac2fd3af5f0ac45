/* A generic kernel is checked once, where it is declared. Each choice of its types then makes an
 * instance: a copy that is an ordinary kernel, named like "convert<f16, f32>". */
#include "compiler/front/call.h"

static const char *join_types(struct elaborator *e, const struct call *call, const char *opening,
                              const char *separator, const char *closing)
{
    const struct statement *s = call->signature->syntax;
    const char *text = s->name.name->text;
    for (size_t i = 0; i < s->type_parameters.count; i++)
        text = pool_format(&e->module->context->pool, "%s%s%s", text, i ? separator : opening,
                           gk_types[call->types[i].type].name);
    return pool_format(&e->module->context->pool, "%s%s", text, closing);
}

/* One function serves all calls of an instance, so its symbol and layout see the types but no
 * argument. */
static bool complete(struct elaborator *e, const struct call *caller,
                     struct signature *specialisation)
{
    struct call call = *caller, *outer = e->call;
    call.signature = specialisation;
    call.actuals = NEW_ARRAY(struct actual, specialisation->formal_count);
    for (uint32_t i = 0; i < specialisation->formal_count; i++)
        call.actuals[i].hidden = true;
    e->call = &call;
    bool ok = lay_out_structs(e, specialisation);
    for (const struct clause *clause = specialisation->syntax->clauses.first; clause;
         clause = clause->next)
        ok &= read_symbol(e, specialisation->kernel, clause);
    e->call = outer;
    free(call.actuals);
    return ok;
}

static struct signature *make_specialisation(struct elaborator *e, const struct call *call)
{
    struct pool *pool = &e->module->context->pool;
    const struct signature *generic = call->signature;
    struct signature *specialisation = POOL_NEW(pool, struct signature);
    *specialisation = *generic;
    struct kernel *kernel = specialisation->kernel = POOL_NEW(pool, struct kernel);
    *kernel = *generic->kernel;
    kernel->name = join_types(e, call, "<", ", ", ">");
    kernel->c_name = join_types(e, call, "_", "_", "");
    kernel->parameters = POOL_ARRAY(pool, struct kernel_parameter, kernel->parameter_count);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        kernel->parameters[i] = generic->kernel->parameters[i];
        kernel->parameters[i].type = type_of(call, i);
    }
    specialisation->broken = !complete(e, call, specialisation);
    name_template_instance(pool, kernel);
    return specialisation;
}

struct specialisation {
    gkrt_type types[MAX_TYPE_PARAMETERS];
    const struct signature *signature;
    struct specialisation *next;
};

bool specialise(struct elaborator *e, struct call *call)
{
    const struct statement *s = call->signature->syntax;
    if (s->type_parameters.count == 0)
        return true;
    if (!require_types_bound(e, s, call->types, &call->syntax->location))
        return false;
    if (call->signature->def) {
        /* Each call of a def has a signature of its own already. */
        for (uint32_t i = 0; i < call->signature->kernel->parameter_count; i++)
            call->signature->kernel->parameters[i].type = type_of(call, i);
        return true;
    }
    struct specialisation wanted = {.next = NULL}, **link = call->signature->specialisations;
    for (size_t i = 0; i < s->type_parameters.count; i++)
        wanted.types[i] = call->types[i].type;
    while (*link && memcmp((*link)->types, wanted.types, sizeof wanted.types) != 0)
        link = &(*link)->next;
    if (!*link) {
        wanted.signature = make_specialisation(e, call);
        *link = POOL_NEW(&e->module->context->pool, struct specialisation);
        **link = wanted;
    }
    call->signature = (*link)->signature;
    return !call->signature->broken;
}
