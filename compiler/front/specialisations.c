/* A generic kernel is checked once, where it is declared. Each choice of its types then makes a
 * specialisation: a copy that is an ordinary kernel, named like "convert<f16, f32>". */
#include <ctype.h>

#include "compiler/front/call.h"

const char *cxx_type(gkrt_type type, enum code_kind kind)
{
    static const char *const names[GK_TYPE_COUNT][CODE_KINDS] = {
        [GKRT_I8] = {"signed char"},
        [GKRT_I16] = {"short"},
        [GKRT_I32] = {"int"},
        [GKRT_I64] = {"long"},
        [GKRT_U8] = {"unsigned char"},
        [GKRT_U16] = {"unsigned short"},
        [GKRT_U32] = {"unsigned int"},
        [GKRT_U64] = {"unsigned long"},
        [GKRT_F16] = {"_Float16", "__half"},
        [GKRT_BF16] = {"std::bfloat16_t", "__nv_bfloat16"},
        [GKRT_F32] = {"float"},
        [GKRT_F64] = {"double"},
        [GKRT_C64] = {"std::complex<float>", "float2"},
        [GKRT_C128] = {"std::complex<double>", "double2"},
        [GKRT_BOOL] = {"bool"}};
    return names[type][kind] ? names[type][kind] : names[type][HOST_CODE];
}

/* Writes each type among a symbol's template arguments as C++ does. */
static const char *in_cxx(struct pool *pool, const char *symbol, enum code_kind kind)
{
    const char *at = symbol + strcspn(symbol, "<");
    const char *text = pool_copy(pool, symbol, (size_t)(at - symbol));
    while (*at) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length]) || at[length] == '_')
            length++;
        length = MAX(length, 1);
        const char *word = pool_copy(pool, at, length);
        gkrt_type type;
        text =
            pool_format(pool, "%s%s", text, find_type(word, &type) ? cxx_type(type, kind) : word);
        at += length;
    }
    return text;
}

/* Sets `template_names`, and writes the types in the symbols as C++ does. */
static void name_in_cxx(struct pool *pool, struct kernel *kernel)
{
    for (enum code_kind kind = 0; kind < CODE_KINDS; kind++) {
        kernel->template_names[kind] = in_cxx(pool, kernel->name, kind);
        if (kernel->symbols[kind])
            kernel->symbols[kind] = in_cxx(pool, kernel->symbols[kind], kind);
        if (kernel->setups[kind])
            kernel->setups[kind] = in_cxx(pool, kernel->setups[kind], kind);
    }
}

static const char *join_types(struct elaborator *e, const struct call *call, const char *opening,
                              const char *separator, const char *closing)
{
    const struct statement *s = call->signature->syntax;
    const char *text = s->name.name->text;
    for (size_t i = 0; i < s->type_parameters.count; i++)
        text = pool_format(e->pool, "%s%s%s", text, i ? separator : opening,
                           gk_types[call->types[i].type].name);
    return pool_format(e->pool, "%s%s", text, closing);
}

/* Reads the symbols and the structs. One function serves all calls of a specialisation, so these
 * may depend on the types but on no argument. */
static bool complete(struct elaborator *e, const struct call *caller,
                     struct signature *specialisation)
{
    struct call call = *caller, *outer = e->call;
    call.signature = specialisation;
    call.actuals = NEW_ARRAY(struct actual, specialisation->formal_count);
    for (uint32_t i = 0; i < specialisation->formal_count; i++)
        call.actuals[i].hidden = true;
    e->call = &call;
    bool ok = read_structs(e, specialisation);
    for (const struct clause *clause = specialisation->syntax->clauses.first; clause;
         clause = clause->next)
        ok &= read_symbol(e, specialisation->kernel, clause);
    e->call = outer;
    free(call.actuals);
    return ok;
}

static struct signature *make_specialisation(struct elaborator *e, const struct call *call)
{
    const struct signature *generic = call->signature;
    struct signature *specialisation = POOL_INIT(e->pool, struct signature, *generic);
    struct kernel *kernel = specialisation->kernel =
        POOL_INIT(e->pool, struct kernel, *generic->kernel);
    kernel->name = join_types(e, call, "<", ", ", ">");
    kernel->c_name = join_types(e, call, "_", "_", "");
    kernel->parameters = POOL_ARRAY(e->pool, struct kernel_parameter, kernel->parameter_count);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        kernel->parameters[i] = generic->kernel->parameters[i];
        kernel->parameters[i].type = type_of(call, i);
    }
    specialisation->broken = !complete(e, call, specialisation);
    name_in_cxx(e->pool, kernel);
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
        *link = POOL_INIT(e->pool, struct specialisation, wanted);
    }
    call->signature = (*link)->signature;
    return !call->signature->broken;
}
