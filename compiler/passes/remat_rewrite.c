/* Gives a block the ops of a sequence. Each instance of a value is a buffer of its own. */
#include "compiler/passes/memory_limit.h"

struct rewriter {
    struct graph *graph;
    const struct survey *survey;
    struct block old, made;
    uint32_t *current; /* by the old block's buffer: its latest instance */
    size_t *made_by;   /* likewise: the action that made that, from 1 */
    size_t buffer_count, action;
    uint32_t *spills; /* by value: its copy on the host */
    bool *has_run;    /* by the model's op */
};

static uint32_t new_instance(struct rewriter *r, uint32_t buffer)
{
    PUSH(r->graph->buffers, (struct buffer){0});
    r->graph->buffers.items[r->graph->buffers.count - 1] = r->graph->buffers.items[buffer];
    return (uint32_t)r->graph->buffers.count - 1;
}

static void rename_buffers(struct rewriter *r, const struct op *op)
{
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        struct access *access = edit_access(r->graph, op, i);
        access->buffer =
            access->buffer < r->buffer_count ? r->current[access->buffer] : access->buffer;
    }
    EACH_BODY(body, r->graph, op)
        EACH(inner, r->graph->blocks.items[*body].ops)
            rename_buffers(r, inner);
}

static void renew_written(struct rewriter *r, const struct op *op)
{
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        const struct access *access = op_access(r->graph, op, i);
        if (!holds_data(r->graph, access) || !(access->mode & GKP_WRITE) ||
            r->graph->buffers.items[access->buffer].is_counters ||
            r->made_by[access->buffer] == r->action)
            continue;
        r->made_by[access->buffer] = r->action;
        r->current[access->buffer] = new_instance(r, access->buffer);
    }
}

static void emit_op(struct rewriter *r, uint32_t position, bool is_anew)
{
    struct graph *graph = r->graph;
    struct op op = r->old.ops.items[r->survey->order[position]];
    if (is_anew) {
        renew_written(r, &op);
        op.refreshes = false;
    }
    op.is_for_limit |= r->has_run[position];
    r->has_run[position] = true;
    RESERVE(graph->accesses, op.accesses.count);
    APPEND(graph->accesses, op_access(graph, &op, 0), op.accesses.count);
    op.accesses.first = (uint32_t)graph->accesses.count - op.accesses.count;
    rename_buffers(r, &op);
    PUSH(r->made.ops, op);
}

static void emit_transfer(struct rewriter *r, struct action action)
{
    const struct rows makes = r->survey->model.makes;
    uint32_t value = makes.items[makes.start[action.task]],
             buffer = r->survey->buffers.items[value];
    uint32_t to = new_instance(r, buffer),
             from = action.is_spill ? r->current[buffer] : r->spills[value];
    const struct place *place = r->graph->buffers.items[buffer].place;
    *(action.is_spill ? &r->spills[value] : &r->current[buffer]) = to;
    if (action.is_spill)
        r->graph->buffers.items[to].location = GKP_PINNED;
    struct op op = new_transfer(r->graph, place, whole_access(r->graph, to, place),
                                whole_access(r->graph, from, place));
    op.name = action.is_spill ? "spill" : "fetch";
    PUSH(r->made.ops, op);
}

void rewrite_block(struct fitting *f, const struct survey *survey, const action_list *actions)
{
    struct graph *graph = f->arrangement.graph;
    const struct model *m = &survey->model;
    struct block *block = &graph->blocks.items[survey->block];
    size_t count = graph->buffers.count;
    struct rewriter r = {graph,
                         survey,
                         *block,
                         .current = NEW_ARRAY(uint32_t, count),
                         .made_by = NEW_ARRAY(size_t, count),
                         .buffer_count = count,
                         .spills = NEW_ARRAY(uint32_t, m->value_count),
                         .has_run = NEW_ARRAY(bool, m->op_count)};
    for (uint32_t i = 0; i < count; i++)
        r.current[i] = i;
    EACH(action, *actions) {
        r.action++;
        if (action->task < m->op_count)
            emit_op(&r, action->task, false);
        EACH_IN_ROW(member, survey->members, action->task)
            emit_op(&r, *member, true);
        if (is_fetch(m, action->task))
            emit_transfer(&r, *action);
        f->variant.is_placed |= is_fetch(m, action->task);
    }
    free(block->ops.items);
    block->ops = r.made.ops;
    free(r.current);
    free(r.made_by);
    free(r.spills);
    free(r.has_run);
}
