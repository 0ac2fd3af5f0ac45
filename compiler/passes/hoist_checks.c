/* Moves preconditions out of loops (loop-invariant code motion), and then up into batches. On a GPU
 * each check is a barrier and needs a conditional node, but adjacent checks share one.
 *
 * A precondition never moves above a write of what it reads. It may move above any other op that
 * writes only temporaries and outputs, since a failed run leaves those undefined. It never moves
 * above an effect, or a write of state or of an `inout`. */
#include "compiler/ir/edit.h"
#include "compiler/ir/scalar_ranges.h"
#include "compiler/passes/checks.h"

struct hoister {
    struct module *module;
    /* By buffer: the clock at its latest write. */
    uint64_t *written_at;
    uint64_t clock;
};

/* Returns the end of the precondition, or of the single other op, that starts at `first`. */
static size_t end_of_unit(const struct block *block, size_t first)
{
    while (block->ops.items[first].role == PRECONDITION && block->ops.items[first].kind != CHECK_OP)
        first++;
    return first + 1;
}

/* Records the op's writes, and returns whether anything that it does outlasts a failed run. */
static bool record_writes(struct hoister *h, const struct op *op, uint64_t when)
{
    const struct module *module = h->module;
    bool is_observable = op->effect && op->role != PRECONDITION;
    EACH_ACCESS(access, module, op) {
        if (!writes_buffer(access))
            continue;
        is_observable |= outlasts_failure(&module->buffers.items[access->buffer]);
        h->written_at[access->buffer] = op->role == PRECONDITION ? 0 : when;
    }
    EACH_BODY(body, module, op)
        EACH(inner, module->blocks.items[*body].ops)
            is_observable |= record_writes(h, inner, when);
    return is_observable;
}

static uint64_t last_write_before(const struct hoister *h, const struct op *first,
                                  const struct op *end)
{
    uint64_t last = 0;
    for (const struct op *op = first; op < end; op++)
        EACH_ACCESS(access, h->module, op)
            if (touches(access))
                last = MAX(last, h->written_at[access->buffer]);
    return last;
}

static void move_temporaries(struct module *module, const op_list *ops, uint32_t block)
{
    EACH(op, *ops)
        EACH_ACCESS(access, module, op)
            if (writes_buffer(access))
                module->buffers.items[access->buffer].block = block;
}

/* Removes the loop-invariant preconditions from a loop's body, and returns them. */
static op_list take_invariant(struct hoister *h, const struct op *loop)
{
    struct block *body =
        &h->module->blocks.items[h->module->controls.items[loop->control].bodies[0]];
    struct op *ops = body->ops.items;
    uint64_t now = ++h->clock;
    op_list taken = {0};
    size_t kept = 0;
    bool is_blocked = false;
    record_writes(h, loop, now);
    for (size_t i = 0, end; i < body->ops.count; i = end) {
        end = end_of_unit(body, i);
        bool moves = ops[i].role == PRECONDITION && !is_blocked &&
                     last_write_before(h, ops + i, ops + end) < now;
        for (size_t k = i; k < end; k++) {
            moves = moves && !uses_loop_index(h->module, &ops[k]);
            is_blocked |= record_writes(h, &ops[k], now);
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

/* Wraps the ops in a branch on the loop's condition, so a loop with no iterations checks
 * nothing. */
static struct op branch_around(struct module *module, uint32_t parent, const struct op *loop,
                               op_list ops)
{
    struct op branch = *loop;
    struct control control = {{(uint32_t)module->blocks.count, NONE},
                              .variable = NONE,
                              .flags = module->controls.items[loop->control].flags};
    struct block body = {module->blocks.items[parent].name, parent,
                         module->blocks.items[parent].entry, .ops = ops};
    PUSH(module->blocks, body);
    move_temporaries(module, &ops, control.bodies[0]);
    branch.kind = BRANCH_OP;
    branch.name = "if";
    branch.implied = true;
    branch.control = (uint32_t)module->controls.count;
    PUSH(module->controls, control);
    clone_accesses(module, &branch);
    struct access *frame = &module->accesses.items[module->accesses.count - 1];
    struct buffer own = module->buffers.items[frame->buffer];
    own.name = "if.frame";
    frame->buffer = add_buffer(module, own, &(struct shape){1, .extents = {1}});
    return branch;
}

static void hoist_out_of_loops(struct hoister *h, uint32_t number)
{
    struct module *module = h->module;
    op_list old = module->blocks.items[number].ops, made = {0};
    EACH(op, old) {
        op_list taken = op->kind == LOOP_OP ? take_invariant(h, op) : (op_list){0};
        if (taken.count > 0 && !(module->controls.items[op->control].flags & NEVER_SKIPPED)) {
            PUSH(made, branch_around(module, number, op, taken));
        } else {
            move_temporaries(module, &taken, number);
            APPEND(made, taken.items, taken.count);
            free(taken.items);
        }
        PUSH(made, *op);
    }
    replace_ops(&module->blocks.items[number], made);
}

/* Adjacent preconditions: all their tests, and then all their checks. */
struct batch {
    size_t position; /* among the block's other ops */
    op_list tests, checks;
};

static void batch_preconditions(struct hoister *h, struct block *block)
{
    VECTOR(struct batch) batches = {0};
    op_list others = {0};
    uint64_t start = h->clock, barrier = start;
    const struct op *ops = block->ops.items;
    for (size_t i = 0, end; i < block->ops.count; i = end) {
        end = end_of_unit(block, i);
        if (ops[i].role != PRECONDITION) {
            PUSH(others, ops[i]);
            h->clock++;
            barrier = record_writes(h, &ops[i], h->clock) ? h->clock : barrier;
            continue;
        }
        uint64_t written = last_write_before(h, ops + i, ops + end);
        size_t earliest = MAX(written, barrier) - start;
        if (batches.count == 0 || batches.items[batches.count - 1].position < earliest)
            PUSH(batches, (struct batch){.position = earliest});
        APPEND(batches.items[batches.count - 1].tests, ops + i, end - 1 - i);
        PUSH(batches.items[batches.count - 1].checks, ops[end - 1]);
    }
    size_t copied = block->ops.count = 0;
    PUSH(batches, (struct batch){.position = others.count});
    RESERVE(others, 1);
    EACH(batch, batches) {
        APPEND(block->ops, others.items + copied, batch->position - copied);
        APPEND(block->ops, batch->tests.items, batch->tests.count);
        APPEND(block->ops, batch->checks.items, batch->checks.count);
        copied = batch->position;
        free(batch->tests.items);
        free(batch->checks.items);
    }
    free(batches.items);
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
        batch_preconditions(&h, block);
    order_blocks(module, true);
    free(h.written_at);
}
