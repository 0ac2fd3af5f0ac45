/* What a `function` has beyond a kernel. Its workspace becomes a first, scratch parameter. The real
 * function has its gkrt_call in that position, so the two lists of parameters match. */
#include "compiler/front/call.h"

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
            !asks_for_workspace(e, clause))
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

void settle_function_call(struct elaborator *e, struct op *op)
{
    struct access *access = &e->module->accesses.items[op->accesses.first];
    struct buffer *workspace = &e->module->buffers.items[access->buffer];
    workspace->name = pool_format(e->pool, "%s.workspace", op->name);
    workspace->alignment = GKP_WORKSPACE_ALIGNMENT;
    /* A workspace's size is only a bound, so it does not count as memory traffic. */
    struct shape shape = tensor_shape(e->module, access->buffer);
    op->bytes -= (double)workspace->size * planned_share(&shape);
    if (workspace->size == 0)
        access->buffer = NONE;
    /* Host code cannot be given a value that the GPU has yet to find. */
    op->by_host = op->kernel->uncapturable || needs_loads(op->kernel);
}
