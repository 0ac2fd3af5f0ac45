/* What a `function` has beyond a kernel. Its workspace becomes a first, scratch parameter. The real
 * function has its gkrt_call in that position, so the two lists of parameters match. */
#include "compiler/front/call.h"
#include "compiler/front/clauses.h"
#include "compiler/front/evaluate.h"
#include "compiler/ir/scalar_ranges.h"

/* A number that is named `ask` still means a size. */
static bool asks_for_workspace(struct elaborator *e, const struct clause *clause)
{
    const struct expression *x = clause->values.first;
    return x->kind == EXPR_NAME && is_word(x->word, "ask") && !find_symbol(e, x->word.name);
}

static struct expression *workspace_bytes(struct elaborator *e, const struct statement *s)
{
    for (const struct clause *clause = s->clauses.first; clause; clause = clause->next)
        if (is_word(clause->keyword, "workspace") && clause->values.count == 1 &&
            !clause->label.name && !asks_for_workspace(e, clause))
            return clause->values.first;
    return POOL_INIT(e->pool, struct expression, {EXPR_INTEGER, .location = s->name.location});
}

const struct statement *with_workspace(struct elaborator *e, const struct statement *s)
{
    struct statement *copy = POOL_INIT(e->pool, struct statement, *s);
    struct expression *size = workspace_bytes(e, s);
    struct parameter_syntax workspace = {.location = size->location,
                                         .mode = word_at(e, "scratch", size->location),
                                         .type = word_at(e, "u8", size->location),
                                         .name = word_at(e, "(workspace)", size->location),
                                         .shape = {SHAPE_LISTED, .extents = {size, size, 1}},
                                         .next = s->parameters.first};
    copy->parameters.first = POOL_INIT(e->pool, struct parameter_syntax, workspace);
    copy->parameters.count++;
    return copy;
}

bool read_workspace(struct elaborator *e, struct signature *signature, const struct clause *clause)
{
    if (!clause->label.name)
        return take_clause(e, clause, 1, 1, &signature->workspace);
    struct clause *plain = POOL_INIT(e->pool, struct clause, *clause);
    plain->label.name = NULL;
    return is_word(clause->label, "host")
               ? take_clause(e, plain, 1, 1, &signature->host_workspace)
               : ERROR(e, &clause->location,
                       "write 'workspace BYTES;' or 'workspace host = BYTES;'");
}

static bool size_on_host(struct elaborator *e, const struct expression *x, uint32_t workspace)
{
    struct value value;
    if (!evaluate_number(e, x, &value))
        return false;
    uint32_t bytes = expression_of(e->ir, &value);
    if (value.real || (uint64_t)range_of(e->module, bytes).most > GKP_MAX_BYTES)
        return ERROR(e, &x->location, "a workspace must be a whole number of bytes, with a bound");
    struct shape shape = {.rank = 1};
    set_length(e->module, &shape, 0, at_least_zero(e->ir, bytes),
               short_text("%.*s", QUOTE(&x->location)).text);
    e->module->buffers.items[workspace].on_host = intern_shape(e->module->context, &shape);
    return true;
}

bool settle_function_call(struct elaborator *e, struct op *op)
{
    struct access *access = &e->module->accesses.items[op->accesses.first];
    struct buffer *workspace = &e->module->buffers.items[access->buffer];
    workspace->name = pool_format(e->pool, "%s.workspace", op->name);
    workspace->alignment = GKP_WORKSPACE_ALIGNMENT;
    /* A workspace's size is only a bound, so it does not count as memory traffic. */
    struct shape shape = tensor_shape(e->module, access->buffer);
    op->bytes -= (double)workspace->size * planned_share(&shape);
    const struct clause *on_host = e->call->signature->host_workspace;
    if (workspace->size == 0 && !on_host)
        access->buffer = NONE;
    /* Host code cannot be given a value that the GPU has yet to find. */
    op->by_host = op->kernel->uncapturable || needs_loads(op->kernel);
    return !on_host || size_on_host(e, on_host->values.first, access->buffer);
}
