/* Moves preconditions up. On a GPU each check is a barrier and a conditional node, but checks that
 * stand together share one, and one that is taken out of a loop is made once.
 *
 * A precondition may pass an op that only writes temporaries and outputs, since a failed run leaves
 * those undefined. It never passes an effect, or a write of state or of an `inout`. */
#include "compiler/ir/ranges.h"
#include "compiler/passes/checks.h"

typedef VECTOR(struct op) op_list;

struct hoister {
    struct module *module;
    /* By buffer: the number of the latest op that wrote it. All ops are numbered as they are met.
     */
    uint64_t *written_at;
    uint64_t clock;
};

/* Notes the op's writes, and says whether anything that it does outlasts a failed run. */
static bool note_op(struct hoister *h, const struct op *op, uint64_t when)
{
    const struct module *module = h->module;
    bool is_seen = op->effect && op->role != PRECONDITION;
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        const struct access *access = op_access(module, op, i);
        if (!writes_buffer(access))
            continue;
        is_seen |= outlasts_failure(&module->buffers.items[access->buffer]);
        h->written_at[access->buffer] = op->role == PRECONDITION ? 0 : when;
    }
    EACH_BODY(body, module, op)
        EACH(inner, module->blocks.items[*body].ops)
            is_seen |= note_op(h, inner, when);
    return is_seen;
}

static uint64_t last_write_before(const struct hoister *h, const struct op *first,
                                  const struct op *end)
{
    uint64_t last = 0;
    for (const struct op *op = first; op < end; op++)
        for (uint32_t i = 0; i < op->accesses.count; i++)
            if (touches(op_access(h->module, op, i)))
                last = MAX(last, h->written_at[op_access(h->module, op, i)->buffer]);
    return last;
}

static bool uses_an_index(struct module *module, const struct op *op)
{
    bool uses =
        !op->expression && has_index(module, module->arguments.items[op->arguments.first].index);
    for (uint32_t i = 0; i < op->accesses.count; i++)
        for (uint32_t s = op_access(module, op, i)->dynamic_offset; s != NONE;
             s = module->context->dynamic_offsets.items[s].next)
            uses |= has_index(module, module->context->dynamic_offsets.items[s].expression);
    if (op->expression)
        EACH(node, op->expression->nest.nodes)
            uses |= node->operation == OP_VALUE && has_index(module, (uint32_t)node->source);
    return uses;
}

static void move_temporaries(struct module *module, const op_list *ops, uint32_t block)
{
    EACH(op, *ops)
        for (uint32_t i = 0; i < op->accesses.count; i++)
            if (writes_buffer(op_access(module, op, i)))
                module->buffers.items[op_access(module, op, i)->buffer].block = block;
}

/* Takes out of a loop's body the preconditions that every pass would find the same. */
static op_list take_invariant(struct hoister *h, const struct op *loop)
{
    struct block *body =
        &h->module->blocks.items[h->module->controls.items[loop->control].bodies[0]];
    struct op *ops = body->ops.items;
    uint64_t now = ++h->clock;
    op_list taken = {0};
    size_t kept = 0;
    bool is_blocked = false;
    note_op(h, loop, now);
    for (size_t i = 0, end; i < body->ops.count; i = end) {
        end = ops[i].role == PRECONDITION ? end_of_precondition(body, i) : i + 1;
        bool moves = ops[i].role == PRECONDITION && !is_blocked &&
                     last_write_before(h, ops + i, ops + end) < now;
        for (size_t k = i; k < end; k++) {
            moves = moves && !uses_an_index(h->module, &ops[k]);
            is_blocked |= note_op(h, &ops[k], now);
        }
        if (moves) {
            APPEND(taken, ops + i, end - i);
        } else {
            memmove(ops + kept, ops + i, (end - i) * sizeof *ops);
            kept += end - i;
        }
    }
    body->ops.count = kept;
    return taken;
}

/* A branch on the loop's own condition, so that a loop which makes no pass checks nothing. */
static struct op branch_around(struct module *module, uint32_t parent, const struct op *loop,
                               op_list ops)
{
    struct op branch = *loop;
    struct control control = {{(uint32_t)module->blocks.count, NONE},
                              .variable = NONE,
                              .flags = module->controls.items[loop->control].flags};
    struct block body = {module->blocks.items[parent].name, parent,
                         module->blocks.items[parent].entry,
                         .ops = {ops.items, ops.count, ops.capacity}};
    PUSH(module->blocks, body);
    move_temporaries(module, &ops, control.bodies[0]);
    branch.kind = BRANCH_OP;
    branch.name = "if";
    branch.implied = true;
    branch.control = (uint32_t)module->controls.count;
    PUSH(module->controls, control);
    branch.accesses.first = (uint32_t)module->accesses.count;
    RESERVE(module->accesses, loop->accesses.count);
    APPEND(module->accesses, op_access(module, loop, 0), loop->accesses.count);
    struct access *frame = &module->accesses.items[module->accesses.count - 1];
    struct buffer own = module->buffers.items[frame->buffer];
    own.name = "if.frame";
    frame->buffer = add_buffer(module, own, &(struct shape){1, {1}});
    return branch;
}

static void hoist_out_of_loops(struct hoister *h, uint32_t number)
{
    struct module *module = h->module;
    struct block old = module->blocks.items[number];
    op_list made = {0};
    EACH(op, old.ops) {
        op_list taken = op->kind == LOOP_OP ? take_invariant(h, op) : (op_list){0};
        if (taken.count > 0 && !(module->controls.items[op->control].flags & NEVER_SKIPPED)) {
            struct op branch = branch_around(module, number, op, taken);
            PUSH(made, branch);
        } else {
            move_temporaries(module, &taken, number);
            APPEND(made, taken.items, taken.count);
            free(taken.items);
        }
        PUSH(made, *op);
    }
    free(old.ops.items);
    module->blocks.items[number].ops = (__typeof__(old.ops)){made.items, made.count, made.capacity};
}

/* Preconditions that stand together: all their tests, and then all their checks. */
struct group {
    size_t position; /* among the block's other ops */
    op_list tests, checks;
};

static void gather_in_groups(struct hoister *h, struct block *block)
{
    VECTOR(struct group) groups = {0};
    op_list others = {0};
    uint64_t start = h->clock, barrier = start;
    const struct op *ops = block->ops.items;
    for (size_t i = 0, end; i < block->ops.count; i = end) {
        end = ops[i].role == PRECONDITION ? end_of_precondition(block, i) : i + 1;
        if (ops[i].role != PRECONDITION) {
            PUSH(others, ops[i]);
            h->clock++;
            barrier = note_op(h, &ops[i], h->clock) ? h->clock : barrier;
            continue;
        }
        uint64_t written = last_write_before(h, ops + i, ops + end);
        size_t earliest = MAX(written, barrier) - start;
        if (groups.count == 0 || groups.items[groups.count - 1].position < earliest)
            PUSH(groups, (struct group){.position = earliest});
        APPEND(groups.items[groups.count - 1].tests, ops + i, end - 1 - i);
        PUSH(groups.items[groups.count - 1].checks, ops[end - 1]);
    }
    size_t placed = block->ops.count = 0;
    PUSH(groups, (struct group){.position = others.count});
    RESERVE(others, 1);
    EACH(group, groups) {
        APPEND(block->ops, others.items + placed, group->position - placed);
        APPEND(block->ops, group->tests.items, group->tests.count);
        APPEND(block->ops, group->checks.items, group->checks.count);
        placed = group->position;
        free(group->tests.items);
        free(group->checks.items);
    }
    free(groups.items);
    free(others.items);
}

void hoist_preconditions(struct module *module)
{
    if (!has_role(module, PRECONDITION))
        return;
    /* Each loop may get a branch, with a frame. */
    struct hoister h = {module, NEW_ARRAY(uint64_t, module->buffers.count + module->blocks.count),
                        0};
    /* Bodies come after the blocks that hold them, so inner loops go first. */
    for (uint32_t block = (uint32_t)module->blocks.count; block-- > 0;)
        hoist_out_of_loops(&h, block);
    EACH(block, module->blocks)
        gather_in_groups(&h, block);
    order_blocks(module, true);
    free(h.written_at);
}
