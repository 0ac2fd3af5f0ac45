/* A generic kernel is checked once, where it is declared. Each choice of its types then makes an
 * instance: a copy that is an ordinary kernel, named like "convert<f16, f32>". */
#include "compiler/front/call.h"

static const char *join_types(struct elaborator *e, const struct frame *frame, const char *opening,
                              const char *separator, const char *closing)
{
    const struct statement *s = frame->signature->syntax;
    const char *text = s->name.name->text;
    for (size_t i = 0; i < s->type_parameters.count; i++)
        text = pool_format(&e->module->context->pool, "%s%s%s", text, i ? separator : opening,
                           gk_types[frame->types[i].type].name);
    return pool_format(&e->module->context->pool, "%s%s", text, closing);
}

/* One function serves all calls of an instance, so its symbol and layout see the types but no
 * argument. */
static bool complete(struct elaborator *e, const struct frame *call, struct signature *instance)
{
    struct frame frame = *call, *outer = e->frame;
    frame.signature = instance;
    frame.actuals = NEW_ARRAY(struct actual, instance->formal_count);
    for (uint32_t i = 0; i < instance->formal_count; i++)
        frame.actuals[i].hidden = true;
    e->frame = &frame;
    bool ok = lay_out_structs(e, instance);
    for (const struct clause *clause = instance->syntax->clauses.first; clause;
         clause = clause->next)
        ok &= read_symbol(e, instance->kernel, clause);
    e->frame = outer;
    free(frame.actuals);
    return ok;
}

static struct signature *make_instance(struct elaborator *e, const struct frame *frame)
{
    struct pool *pool = &e->module->context->pool;
    const struct signature *generic = frame->signature;
    struct signature *instance = POOL_NEW(pool, struct signature);
    *instance = *generic;
    struct kernel *kernel = instance->kernel = POOL_NEW(pool, struct kernel);
    *kernel = *generic->kernel;
    kernel->name = join_types(e, frame, "<", ", ", ">");
    kernel->c_name = join_types(e, frame, "_", "_", "");
    kernel->parameters = POOL_ARRAY(pool, struct kernel_parameter, kernel->parameter_count);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        kernel->parameters[i] = generic->kernel->parameters[i];
        kernel->parameters[i].type = type_of(frame, i);
    }
    instance->broken = !complete(e, frame, instance);
    name_template_instance(pool, kernel);
    return instance;
}

struct instance {
    gkrt_type types[MAX_TYPE_PARAMETERS];
    const struct signature *signature;
    struct instance *next;
};

bool choose_instance(struct elaborator *e, struct frame *frame)
{
    const struct statement *s = frame->signature->syntax;
    if (s->type_parameters.count == 0)
        return true;
    if (!require_types_bound(e, s, frame->types, &frame->call->location))
        return false;
    if (frame->signature->def) {
        /* Each call of a def has a signature of its own already. */
        for (uint32_t i = 0; i < frame->signature->kernel->parameter_count; i++)
            frame->signature->kernel->parameters[i].type = type_of(frame, i);
        return true;
    }
    struct instance wanted = {.next = NULL}, **link = frame->signature->instances;
    for (size_t i = 0; i < s->type_parameters.count; i++)
        wanted.types[i] = frame->types[i].type;
    while (*link && memcmp((*link)->types, wanted.types, sizeof wanted.types) != 0)
        link = &(*link)->next;
    if (!*link) {
        wanted.signature = make_instance(e, frame);
        *link = POOL_NEW(&e->module->context->pool, struct instance);
        **link = wanted;
    }
    frame->signature = (*link)->signature;
    return !frame->signature->broken;
}
