/* Writes the declaration that a call without one would have had, and reads it as usual. Only the
 * layout of its structs is then taken from the real function. */
#include "compiler/base/memory_file.h"
#include "compiler/front/implicit.h"

struct drafter {
    struct elaborator *e;
    const struct given_call *call;
    const struct function *function;
    struct statement *statement;
    index_list offsets, sizes; /* by declared parameter: in its struct, and that struct's */
};

static void add_parameter(struct drafter *d, struct parameter_syntax p, uint32_t offset,
                          uint32_t size)
{
    struct parameter_syntax *copy = POOL_INIT(d->e->pool, struct parameter_syntax, p);
    LIST_ADD(d->statement->parameters, copy);
    POOL_PUSH(d->e->pool, d->offsets, offset);
    POOL_PUSH(d->e->pool, d->sizes, size);
}

/* A struct's first field must be at its start, even if no member is. */
static void add_filler(struct drafter *d, struct parameter_syntax *within, uint32_t size)
{
    struct location at = within->location;
    add_parameter(
        d,
        (struct parameter_syntax){
            at, .type = word_at(d->e, "u8", at),
            .name = word_at(d->e, pool_format(d->e->pool, "(%s)", within->name.name->text), at),
            .is_filler = true, .within = within,
            .value = POOL_INIT(d->e->pool, struct expression, {EXPR_INTEGER, .location = at})},
        0, MAX(size, 1));
}

static void add_argument(struct drafter *d, uint32_t number, const struct slot *slots,
                         const enum parameter_mode *modes)
{
    struct pool *pool = d->e->pool;
    const struct given_argument *argument = &d->call->arguments.items[number];
    const struct real_parameter *real =
        &d->function->parameters[number + takes_a_call(d->function)];
    const char *name = pool_format(pool, "argument %u", number + 1);
    struct location at = argument->syntax->location;
    uint32_t first = argument->givens.first, count = argument->givens.count;
    struct parameter_syntax *within =
        count != 1 || slots[first].real != real
            ? POOL_INIT(pool, struct parameter_syntax, {at, .name = word_at(d->e, name, at)})
            : NULL;
    if (within && (count == 0 || slots[first].offset > 0))
        add_filler(d, within, real->size);
    for (uint32_t i = first; i < first + count; i++) {
        const struct given *given = &d->call->givens.items[i];
        at = given->syntax->location;
        struct parameter_syntax p = {
            at, .type = word_at(d->e, gk_types[slots[i].type].name, at),
            .name = word_at(
                d->e, within ? pool_format(pool, "member %u of %s", i - first + 1, name) : name,
                at),
            .optional = given->kind == GIVEN_NULL, .within = within};
        if (modes[i] != MODE_VALUE) {
            p.mode = word_at(d->e, mode_names[modes[i]], at);
            p.shape.kind = SHAPE_ANY;
        }
        add_parameter(d, p, slots[i].offset, real->size);
    }
}

static void take_layout(const struct drafter *d, const struct kernel *kernel)
{
    for (size_t i = 0; i < d->offsets.count; i++) {
        struct kernel_parameter *p = &kernel->parameters[i + kernel->is_function];
        if (!p->within)
            continue;
        p->offset = d->offsets.items[i];
        p->within->size = MAX(d->sizes.items[i], 1);
    }
}

static const struct signature *make_signature(struct elaborator *e, const struct given_call *call,
                                              const struct callee *callees,
                                              const struct slot *slots,
                                              const enum parameter_mode *modes)
{
    const struct function *cuda = callees[CUDA_CODE].function, *host = callees[HOST_CODE].function;
    const struct expression *x = call->syntax;
    struct drafter d = {e, call, .function = cuda ? cuda : host};
    d.statement =
        POOL_INIT(e->pool, struct statement,
                  {STATEMENT_KERNEL, x->location, *x->qualifier,
                   word_at(e, takes_a_call(d.function) ? "function" : "kernel", x->location),
                   .name = x->word});
    for (uint32_t i = 0; i < call->arguments.count; i++)
        add_argument(&d, i, slots, modes);
    struct kernel *kernel = new_kernel(e, d.statement);
    struct signature *signature = POOL_NEW(e->pool, struct signature);
    kernel->library = call->library;
    kernel->is_implicit = true;
    if (!read_signature_of(e, kernel, d.statement, signature))
        return NULL;
    take_layout(&d, kernel);
    kernel->has_launch = !kernel->is_function && x->kind == EXPR_LAUNCH && x->second;
    kernel->symbols[HOST_CODE] = host ? host->symbol : call->names[HOST_CODE];
    /* The source must be told to instantiate a template again when it is built for the plan. */
    kernel->symbols[CUDA_CODE] =
        cuda && (kernel->is_function || !strchr(call->names[CUDA_CODE], '<'))
            ? cuda->symbol
            : call->names[CUDA_CODE];
    return signature;
}

const struct signature *find_implicit_signature(struct elaborator *e, const struct given_call *call,
                                                const struct callee callees[CODE_KINDS],
                                                const struct slot *slots,
                                                const enum parameter_mode *modes)
{
    struct memory_file file;
    FILE *key = open_memory_file(&file);
    fprintf(key, "%s %s %d", call->library->name, call->names[CUDA_CODE],
            call->syntax->kind == EXPR_LAUNCH && call->syntax->second);
    for (int kind = 0; kind < CODE_KINDS; kind++)
        fprintf(key, " %s", callees[kind].function ? callees[kind].function->symbol : "");
    for (size_t i = 0; i < call->givens.count; i++) {
        const struct given *given = &call->givens.items[i];
        fprintf(key, " %c%c%c", 'a' + slots[i].type, 'a' + modes[i],
                given->kind == GIVEN_NULL ? 'n' : '0' + given->passed_as);
        /* A mode that was written is checked against the code, at the place that it stands. */
        if (given->mode && modes[i] == MODE_IN)
            fputc('!', key);
    }
    char *text = close_memory_file(&file);
    size_t i = add_to_set(e->pool, &e->implicit.keys, text, strlen(text));
    free(text);
    if (i == e->implicit.signatures.count) {
        const struct signature *made = make_signature(e, call, callees, slots, modes);
        POOL_PUSH(e->pool, e->implicit.signatures, made);
    }
    return e->implicit.signatures.items[i];
}
