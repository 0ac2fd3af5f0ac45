/* gkc adds a check after each call that returns a status. This drops the check where the graph
 * reads that status itself.
 *
 * A status is written to a temporary of its own, which only its check and one copy read. Dead code
 * is already gone, so something may read that copy's target. With loops and branches, a forward
 * search must also show that every path reads it before it is overwritten. */
#include "compiler/ir/dataflow.h"
#include "compiler/passes/checks.h"

/* What happens first to a status: nothing yet, every path reads it, or some path overwrites it. */
enum fate { UNDECIDED, READ, LOST };

struct search {
    const struct module *module;
    const struct op **parents; /* by block: its loop or branch, or NULL */
    const struct access *target;
};

static enum fate fate_in_ops(const struct search *s, uint32_t block, size_t first);

static enum fate fate_at_op(const struct search *s, const struct op *op)
{
    bool is_overwritten = false;
    for (uint32_t i = 0; i < own_accesses(op); i++) {
        const struct access *access = op_access(s->module, op, i);
        if (access->buffer != s->target->buffer)
            continue;
        if (access->mode & READS)
            return READ;
        is_overwritten |= writes_buffer(access) && access->dynamic_offset == NONE &&
                          access->offset == s->target->offset &&
                          access_type(s->module, access) == access_type(s->module, s->target);
    }
    if (!has_bodies(op))
        return is_overwritten ? LOST : UNDECIDED;
    const struct control *control = &s->module->controls.items[op->control];
    enum fate one = fate_in_ops(s, control->bodies[0], 0),
              other = control->flags & NEVER_SKIPPED ? one : fate_in_ops(s, control->bodies[1], 0);
    return one == LOST || other == LOST ? LOST : one == other ? one : UNDECIDED;
}

static enum fate fate_in_ops(const struct search *s, uint32_t block, size_t first)
{
    enum fate fate = UNDECIDED;
    for (size_t i = first;
         block != NONE && fate == UNDECIDED && i < s->module->blocks.items[block].ops.count; i++)
        fate = fate_at_op(s, &s->module->blocks.items[block].ops.items[i]);
    return fate;
}

static bool is_read_after(const struct search *s, uint32_t number, const struct op *op)
{
    const struct block *block = &s->module->blocks.items[number];
    const struct op *parent = s->parents[number];
    enum fate fate = fate_in_ops(s, number, (size_t)(op - block->ops.items) + 1);
    if (fate != UNDECIDED || !parent)
        return fate == READ ||
               (fate == UNDECIDED && s->module->buffers.items[s->target->buffer].kind != KIND_TEMP);
    if (parent->kind == LOOP_OP && op_access(s->module, parent, 0)->buffer == s->target->buffer)
        return true;
    if (parent->kind == LOOP_OP && fate_in_ops(s, number, 0) == LOST)
        return false;
    return is_read_after(s, block->parent, parent);
}

/* Where many calls fill one tensor of statuses, a search for each would take quadratic time, so a
 * copy that is not dead counts as read. */
static bool is_surely_read(struct search *s, uint32_t block, const struct op *copy)
{
    s->target = op_access(s->module, copy, 0);
    const struct buffer *buffer = &s->module->buffers.items[s->target->buffer];
    bool is_one_of_many = buffer->size > gk_types[buffer->type].size &&
                          (s->target->dynamic_offset != NONE || !s->parents[block]);
    return is_one_of_many || is_read_after(s, block, copy);
}

bool drop_checks_of_read_statuses(struct module *module)
{
    if (!has_role(module, STATUS_CHECK))
        return false;
    struct search s = {module, NEW_ARRAY(const struct op *, module->blocks.count), NULL};
    bool *is_unread = NEW_ARRAY(bool, module->buffers.count), has_dropped = false;
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            if (op->role == STATUS_CHECK)
                is_unread[op_access(module, op, 0)->buffer] = true;
            EACH_BODY(body, module, op)
                s.parents[*body] = op;
        }
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            uint32_t source = op->kind == COPY_OP ? op_access(module, op, 1)->buffer : NONE;
            if (source != NONE && is_unread[source])
                is_unread[source] =
                    !is_surely_read(&s, (uint32_t)(block - module->blocks.items), op);
        }
    invalidate_analyses(module);
    EACH(block, module->blocks) {
        size_t kept = 0;
        EACH(op, block->ops)
            if (op->role != STATUS_CHECK || is_unread[op_access(module, op, 0)->buffer])
                block->ops.items[kept++] = *op;
        has_dropped |= kept < block->ops.count;
        block->ops.count = kept;
    }
    analyse_dataflow(module);
    free(is_unread);
    free(s.parents);
    return has_dropped;
}
