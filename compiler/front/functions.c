/* What a `function` has beyond a kernel. Its workspace is a scratch parameter that comes first,
 * where the real function has its gkrt_call, so the two lists of parameters match. */
#include "compiler/front/call.h"

static struct word word_at(struct elaborator *e, const char *text, struct place place)
{
    return (struct word){intern_name(e->syntax, text, strlen(text)), place};
}

static struct expression *workspace_bytes(struct elaborator *e, const struct statement *s)
{
    for (const struct clause *clause = s->clauses.first; clause; clause = clause->next)
        if (strcmp(clause->keyword.name->text, "workspace") == 0 && clause->values.count == 1)
            return clause->values.first;
    struct expression *zero = POOL_NEW(&e->graph->pool, struct expression);
    *zero = (struct expression){.kind = EXPR_INTEGER, .place = s->name.place};
    return zero;
}

const struct statement *with_workspace(struct elaborator *e, const struct statement *s)
{
    struct statement *copy = POOL_NEW(&e->graph->pool, struct statement);
    struct parameter_syntax *p = POOL_NEW(&e->graph->pool, struct parameter_syntax);
    struct expression *size = workspace_bytes(e, s);
    *p = (struct parameter_syntax){.place = size->place,
                                   .mode = word_at(e, "scratch", size->place),
                                   .type = word_at(e, "u8", size->place),
                                   .name = word_at(e, "(workspace)", size->place),
                                   .shape = {SHAPE_LISTED, .extents = {size, size, 1}},
                                   .next = s->parameters.first};
    *copy = *s;
    copy->parameters.first = p;
    copy->parameters.count++;
    return copy;
}

void settle_function_call(struct elaborator *e, struct op *op)
{
    struct access *access = &e->graph->accesses.items[op->accesses.first];
    struct buffer *workspace = &e->graph->buffers.items[access->buffer];
    workspace->name = pool_format(&e->graph->pool, "%s.workspace", op->name);
    workspace->alignment = GKP_WORKSPACE_ALIGNMENT;
    /* It is only a bound, so it says nothing of the traffic. */
    op->bytes -= (double)workspace->size;
    if (workspace->size == 0)
        access->buffer = NONE;
    op->by_host = op->kernel->uncapturable;
}
