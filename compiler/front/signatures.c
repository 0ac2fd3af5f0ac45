/* kernel LIBRARY.NAME(...) { ... }: checks all that does not depend on a call. */
#include "compiler/front/call.h"
#include "compiler/front/products.h"
#include "compiler/front/statements.h"

uint32_t find_formal(const struct signature *signature, const struct name *name)
{
    for (uint32_t i = 0; i < signature->formal_count; i++)
        if (signature->formals[i].name == name)
            return i;
    return NONE;
}

static const struct word *written_word(const struct clause *writes)
{
    const struct expression *x = writes->values.first;
    while (x->kind == EXPR_INDEX)
        x = x->first;
    return x->kind == EXPR_NAME ? &x->word : NULL;
}

uint32_t written_parameter(const struct signature *signature, const struct clause *clause)
{
    return is_word(clause->keyword, "writes") ? find_formal(signature, written_word(clause)->name)
                                              : NONE;
}

/* A tensor parameter whose mode is among the bits of `modes`, or NONE. */
static uint32_t find_tensor(struct elaborator *e, const struct signature *signature,
                            const struct word *word, unsigned modes, const char *wanted)
{
    const struct kernel *kernel = signature->kernel;
    uint32_t i = find_formal(signature, word->name);
    if (i < kernel->parameter_count && (modes >> kernel->parameters[i].mode & 1))
        return i;
    struct suggestion suggestion = {.typed = word->name->text};
    for (uint32_t k = 0; i == NONE && k < kernel->parameter_count; k++)
        consider_name(&suggestion, kernel->parameters[k].name);
    report_error(e->diagnostics, &word->location, "'%s' is not %s parameter of '%s'%s",
                 suggestion.typed, wanted, kernel->name, suggestion_text(&suggestion));
    return NONE;
}

enum { ANY_TENSOR = (1 << MODE_VALUE) - 1 };

static bool read_parameter(struct elaborator *e, const struct formal *formal,
                           struct kernel_parameter *out)
{
    const struct parameter_syntax *p = formal->syntax;
    const char *name = p->name.name->text;
    *out = (struct kernel_parameter){
        .name = name, .location = &p->location, .mode = MODE_VALUE, .is_filler = p->is_filler};
    if (!p->mode.name && word_index(mode_names, p->type.name->text) >= 0)
        return ERROR(e, &p->name.location, "expected a type before '%s'", name);
    if (is_word(p->mode, "optional"))
        return ERROR(e, &p->location, "only an in, out or inout tensor can be optional");
    int mode = p->mode.name ? choose_word(e, &p->mode, mode_names, "a mode") : MODE_VALUE;
    if (mode < 0 || (formal->type_parameter == NONE && !resolve_type(e, &p->type, &out->type)))
        return false;
    out->mode = (enum parameter_mode)mode;
    if (p->optional && mode == MODE_SCRATCH)
        return ERROR(e, &p->location, "only an in, out or inout tensor can be optional");
    if (mode == MODE_VALUE)
        return p->shape.kind == SHAPE_NONE ||
               ERROR(e, &p->location, "the tensor '%s' needs a mode: in, out, inout or scratch",
                     name);
    if (p->shape.kind == SHAPE_NONE)
        return ERROR(e, &p->location,
                     "'%s' needs a shape, such as %s[n], %s[...] or %s[]; a parameter "
                     "passed by value has no mode",
                     name, name, name, name);
    if (p->shape.extents.count > GKRT_MAX_RANK)
        return ERROR(e, &p->location, "a tensor has at most %d axes", GKRT_MAX_RANK);
    if (p->value && mode != MODE_OUT && mode != MODE_SCRATCH)
        return ERROR(e, &p->value->location, "only an out or scratch tensor can be filled first");
    if (mode == MODE_SCRATCH && p->shape.kind == SHAPE_ANY)
        return ERROR(e, &p->location, "gkc plans scratch space, so it needs its shape");
    return true;
}

static void find_dimensions(struct signature *signature, const struct expression *x, bool given)
{
    for (; x; x = x->next) {
        const struct expression *parts[] = {x->first, x->second, x->third, x->items.first};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            find_dimensions(signature, parts[i], false);
        if (x->kind != EXPR_NAME)
            continue;
        uint32_t i = find_formal(signature, x->word.name);
        if (i == NONE) {
            if (find_type_parameter(signature->syntax, x->word.name) != NONE ||
                find_type(x->word.name->text, &(gkrt_type){0}) || is_word(x->word, "null"))
                continue;
            i = signature->formal_count++;
            signature->formals[i] =
                (struct formal){.name = x->word.name, .word = &x->word, .type_parameter = NONE};
        } else if (i < signature->kernel->parameter_count) {
            const struct kernel_parameter *p = &signature->kernel->parameters[i];
            if (p->mode != MODE_VALUE || !gk_is_integral(p->type) ||
                signature->formals[i].type_parameter != NONE)
                continue;
        }
        signature->formals[i].dimension = true;
        signature->formals[i].given_by_shape |= given;
    }
}

static bool read_parameters(struct elaborator *e, struct signature *signature)
{
    struct kernel *kernel = signature->kernel;
    struct parameter_list list = signature->syntax->parameters;
    if (list.count > GKP_MAX_PARAMETERS)
        return ERROR(e, kernel->location, "a kernel has at most %d parameters", GKP_MAX_PARAMETERS);
    size_t names = list.count;
    for (const struct parameter_syntax *p = list.first; p; p = p->next)
        names += count_names(p->shape.extents.first, NULL);
    kernel->parameters = POOL_ARRAY(e->pool, struct kernel_parameter, list.count);
    signature->formals = POOL_ARRAY(e->pool, struct formal, names);
    bool ok = check_type_parameters(e, signature->syntax);
    for (const struct parameter_syntax *p = list.first; p; p = p->next) {
        if (find_formal(signature, p->name.name) != NONE)
            ok = ERROR(e, &p->name.location, "two parameters are named '%s'", p->name.name->text);
        struct formal *formal = &signature->formals[signature->formal_count++];
        *formal =
            (struct formal){.name = p->name.name,
                            .syntax = p,
                            .word = &p->name,
                            .type_parameter = find_type_parameter(signature->syntax, p->type.name),
                            .inplace = GKP_NO_INDEX};
        ok &= read_parameter(e, formal, &kernel->parameters[kernel->parameter_count++]);
    }
    for (uint32_t i = 0; ok && i < kernel->parameter_count; i++) {
        const struct shape_syntax *shape = &signature->formals[i].syntax->shape;
        enum parameter_mode mode = kernel->parameters[i].mode;
        if (i > 0 || !kernel->is_function)
            find_dimensions(signature, shape->extents.first, mode == MODE_IN || mode == MODE_INOUT);
        if (shape->kind == SHAPE_LIKE)
            ok = find_tensor(e, signature, &shape->like, ANY_TENSOR, "a tensor") != NONE;
    }
    return ok;
}

bool read_symbol(struct elaborator *e, struct kernel *kernel, const struct clause *clause)
{
    if (!is_word(clause->keyword, "symbol"))
        return !is_word(clause->keyword, "setup") || read_code_name(e, clause, kernel->setups);
    kernel->symbol_is_shared = !clause->label.name;
    return read_code_name(e, clause, kernel->symbols);
}

/* A generic kernel's symbols may name its types, so they are read for each specialisation. */
static bool read_fixed_symbol(struct elaborator *e, struct signature *signature,
                              const struct clause *clause)
{
    return signature->specialisations || read_symbol(e, signature->kernel, clause);
}

static bool read_inplace(struct elaborator *e, struct signature *signature,
                         const struct clause *clause)
{
    if (!clause->label.name || clause->values.first->kind != EXPR_NAME)
        return ERROR(e, &clause->location,
                     "write 'inplace OUTPUT = INPUT;', naming two parameters");
    uint32_t to = find_tensor(e, signature, &clause->label, 1 << MODE_OUT, "an out");
    uint32_t from = find_tensor(e, signature, &clause->values.first->word, 1 << MODE_IN, "an in");
    if (to == NONE || from == NONE)
        return false;
    const struct kernel_parameter *parameters = signature->kernel->parameters;
    if (signature->formals[to].inplace != GKP_NO_INDEX)
        return ERROR(e, &clause->location, "'%s' can be in place of one input only",
                     parameters[to].name);
    if (signature->formals[to].syntax->value)
        return ERROR(e, &clause->location, "'%s' is filled first, which would destroy '%s'",
                     parameters[to].name, parameters[from].name);
    if (signature->formals[to].type_parameter == NONE &&
        signature->formals[from].type_parameter == NONE &&
        gk_types[parameters[to].type].size != gk_types[parameters[from].type].size)
        return ERROR(e, &clause->location, "'%s' and '%s' have elements of different sizes",
                     parameters[to].name, parameters[from].name);
    signature->formals[to].inplace = (uint16_t)from;
    return true;
}

static bool read_writes(struct elaborator *e, struct signature *signature,
                        const struct clause *clause)
{
    if (!take_clause(e, clause, 1, 1, &(const struct clause *){NULL}))
        return false;
    const struct word *word = written_word(clause);
    if (!word)
        return ERROR(e, &clause->location, "'writes' takes a part of a parameter, such as v[1:-1]");
    uint32_t i =
        find_tensor(e, signature, word, 1 << MODE_OUT | 1 << MODE_INOUT, "an out or inout");
    if (i != NONE)
        signature->formals[i].narrowed = true;
    return i != NONE;
}

static bool read_align(struct elaborator *e, struct signature *signature,
                       const struct clause *clause)
{
    if (aligns_a_struct(signature, clause))
        return true;
    uint32_t i = find_tensor(e, signature, &clause->label, ANY_TENSOR, "a tensor");
    if (i == NONE)
        return false;
    if (signature->formals[i].align)
        return ERROR(e, &clause->location, "the alignment of '%s' is given twice",
                     clause->label.name->text);
    signature->formals[i].align = clause;
    return true;
}

static bool read_column(struct elaborator *e, struct signature *signature,
                        const struct clause *clause)
{
    const struct expression *x = clause->values.first;
    if (clause->label.name || clause->values.count != 1 || x->kind != EXPR_NAME)
        return ERROR(e, &clause->location, "write 'column PARAMETER;'");
    uint32_t i =
        find_tensor(e, signature, &x->word, 1 << MODE_IN | 1 << MODE_INOUT, "an in or inout");
    if (i == NONE)
        return false;
    signature->formals[i].takes_vector = true;
    return signature->formals[i].syntax->shape.extents.count == 2 ||
           ERROR(e, &x->location, "only a matrix can be given a vector as its one column");
}

static bool read_status(struct elaborator *e, struct signature *signature,
                        const struct clause *clause)
{
    const struct expression *x = clause->values.first;
    if (clause->label.name || clause->values.count != 2 || x->kind != EXPR_NAME)
        return ERROR(e, &clause->location, "write 'status PARAMETER, \"message\";'");
    uint32_t i = find_tensor(e, signature, &x->word, 1 << MODE_OUT, "an out");
    if (i == NONE || !take_clause(e, clause, 2, 2, &signature->status))
        return false;
    const struct shape_syntax *shape = &signature->formals[i].syntax->shape;
    signature->status_parameter = i;
    return (shape->kind == SHAPE_LISTED && shape->extents.count == 0) ||
           ERROR(e, &x->location, "a status has one element; declare it as %s[]",
                 x->word.name->text);
}

static bool read_requires(struct elaborator *e, struct signature *signature,
                          const struct clause *clause)
{
    signature->has_requirements = true;
    return (!clause->label.name && clause->values.count == 2) ||
           ERROR(e, &clause->location, "write 'requires CONDITION, \"message\";'");
}

enum { KERNELS = 1, FUNCTIONS = 2, BOTH = KERNELS | FUNCTIONS };
#define KEPT_IN(member) .slot = offsetof(struct signature, member)

/* A setting either has a reader, or takes `least` to `most` values and is kept for each call. */
static const struct setting {
    const char *name;
    unsigned owners, least, most;
    size_t slot;
    bool may_repeat;
    bool (*read)(struct elaborator *e, struct signature *signature, const struct clause *clause);
} settings[] = {
    {"grid", KERNELS, 1, 3, KEPT_IN(grid)},
    {"block", KERNELS, 1, 3, KEPT_IN(block)},
    {"shared", KERNELS, 1, 1, KEPT_IN(shared)},
    {"cache", KERNELS, 1, 1, KEPT_IN(cache)},
    {"carveout", KERNELS, 1, 1, KEPT_IN(carveout)},
    {"priority", KERNELS, 1, 1, KEPT_IN(priority)},
    {"cooperative", KERNELS, 0, 0, KEPT_IN(cooperative)},
    {"cluster", KERNELS, 1, 3, KEPT_IN(cluster)},
    {"any_block", KERNELS, 0, 0, KEPT_IN(any_block), .may_repeat = true},
    {"cost", BOTH, 1, 1, KEPT_IN(costs.cost)},
    {"threads", BOTH, 1, 1, KEPT_IN(threads)},
    {"flops", BOTH, 1, 1, KEPT_IN(costs.flops)},
    {"bytes", BOTH, 1, 1, KEPT_IN(costs.bytes)},
    {"effect", BOTH, 0, 0, KEPT_IN(effect), .may_repeat = true},
    {"assert", BOTH, 1, 1, KEPT_IN(last_assert), .may_repeat = true},
    {"symbol", BOTH, .read = read_fixed_symbol},
    {"align", BOTH, .read = read_align},
    {"inplace", BOTH, .read = read_inplace},
    {"writes", BOTH, .read = read_writes},
    {"column", BOTH, .read = read_column},
    {"implements", BOTH, .read = read_implements},
    {"pass", BOTH, .read = read_pass},
    {"repack", BOTH, 0, 0, KEPT_IN(repack)},
    {"unrepeatable", BOTH, 0, 0, KEPT_IN(unrepeatable)},
    {"tensor_cores", BOTH, 1, 1, KEPT_IN(costs.tensor_cores)},
    {"requires", BOTH, .read = read_requires},
    {"status", BOTH, .read = read_status},
    {"workspace", FUNCTIONS, .read = read_workspace},
    {"setup", FUNCTIONS, .read = read_fixed_symbol},
    {"uncapturable", FUNCTIONS, 0, 0, KEPT_IN(uncapturable)},
    {"supplied", FUNCTIONS, 0, 0, KEPT_IN(supplied)},
};

static bool read_clause(struct elaborator *e, struct signature *signature,
                        const struct clause *clause)
{
    bool is_function = signature->kernel->is_function;
    const char *offered[COUNT_OF(settings) + 1] = {0}, **next = offered;
    for (const struct setting *s = settings; s < settings + COUNT_OF(settings); s++) {
        bool applies = s->owners & (is_function ? FUNCTIONS : KERNELS);
        if (applies)
            *next++ = s->name;
        if (!is_word(clause->keyword, s->name))
            continue;
        if (!applies)
            return ERROR(e, &clause->keyword.location, "'%s' is a setting of a %s", s->name,
                         is_function ? "kernel; a function makes its own launches"
                                     : "function, not of a kernel");
        if (s->read)
            return s->read(e, signature, clause);
        const struct clause **slot = (void *)((char *)signature + s->slot);
        *slot = s->may_repeat ? NULL : *slot;
        return take_clause(e, clause, s->least, s->most, slot);
    }
    return choose_word(e, &clause->keyword, offered,
                       is_function ? "a setting of a function" : "a setting of a kernel") >= 0;
}

static bool check_supplied(struct elaborator *e, const struct signature *signature)
{
    if (!signature->supplied)
        return true;
    for (const struct clause *c = signature->syntax->clauses.first; c; c = c->next)
        if (is_word(c->keyword, "setup"))
            return ERROR(e, &c->location,
                         "a supplied function has no 'setup'; the application can give it state "
                         "through 'user'");
    return !signature->syntax->qualifier.name ||
           ERROR(e, &signature->supplied->location,
                 "the application gives the code of a supplied function, so it is in no library; "
                 "declare it as 'function %s(...)'",
                 signature->kernel->name);
}

static bool read_body(struct elaborator *e, struct signature *signature)
{
    struct clause_list clauses = signature->syntax->clauses;
    if (clauses.count > GKP_MAX_PARAMETERS)
        return ERROR(e, signature->kernel->location, "a kernel has at most %d settings",
                     GKP_MAX_PARAMETERS);
    bool ok = true;
    for (const struct clause *clause = clauses.first; clause; clause = clause->next)
        ok &= read_clause(e, signature, clause);
    signature->kernel->takes_any_block = signature->any_block != NULL;
    signature->kernel->uncapturable = signature->uncapturable != NULL;
    signature->kernel->is_supplied = signature->supplied != NULL;
    signature->kernel->has_host_workspace = signature->host_workspace != NULL;
    signature->kernel->is_asked =
        ok && signature->workspace &&
        signature->formals->syntax->shape.extents.first != signature->workspace->values.first;
    if (signature->kernel->is_asked && signature->host_workspace)
        return ERROR(e, &signature->host_workspace->location,
                     "a function that is asked for its workspace is asked on the host too");
    return ok && check_supplied(e, signature) && read_launch_settings(e, signature) &&
           (signature->specialisations || read_structs(e, signature));
}

bool report_redeclared(struct elaborator *e, const struct word *word, const struct signature *other)
{
    return ERROR(e, &word->location, "the %s '%s' is already declared",
                 other->def ? "def" : other->syntax->type.name->text, word->name->text) ||
           NOTE(e, other->kernel->location, "it is declared here");
}

struct kernel *new_kernel(struct elaborator *e, const struct statement *s)
{
    return POOL_INIT(e->pool, struct kernel,
                     {.name = s->name.name->text,
                      .location = &s->name.location,
                      .is_function = is_word(s->type, "function"),
                      .carveout = GKP_NO_INDEX,
                      .number = NONE});
}

bool read_signature_of(struct elaborator *e, struct kernel *kernel, const struct statement *s,
                       struct signature *signature)
{
    if (kernel->is_function)
        s = with_workspace(e, s);
    *signature = (struct signature){.kernel = kernel, .syntax = s, .step = e->progress.steps};
    if (s->type_parameters.count > 0)
        signature->specialisations = POOL_NEW(e->pool, struct specialisation *);
    return expand_members(e, signature) && set_tokens_aside(e, signature) &&
           read_parameters(e, signature) && read_body(e, signature);
}

bool declare_kernel(struct elaborator *e, const struct statement *s)
{
    struct kernel *kernel = new_kernel(e, s);
    bool ok = !s->qualifier.name || (kernel->library = find_library(e, &s->qualifier));
    struct signature **link = &binding_of(e, s->name.name)->kernels;
    for (; *link; link = &(*link)->namesake)
        if ((*link)->def || (ok && (*link)->kernel->library == kernel->library))
            return report_redeclared(e, &s->name, *link);
    struct signature *signature = *link = POOL_NEW(e->pool, struct signature);
    signature->broken = !(read_signature_of(e, kernel, s, signature) && ok);
    return !signature->broken;
}
