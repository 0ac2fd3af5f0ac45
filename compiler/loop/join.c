/* Gives each expression's op a program, and joins neighbours into one where the estimate says that
 * it pays: a reduction with the ops that use its result, and a loop with all that it holds. */
#include "compiler/ir/edit.h"
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/fuse.h"
#include "compiler/loop/loops.h"

/* A run has at most so many ops, and so many before its first loop or reduction. */
enum { WINDOW = 16, MOST_LEADING = 4 };

struct joiner {
    const struct loop_target *target;
    struct module *module;
    bool joins, has_dropped;
    uint32_t *uses;  /* by buffer: the accesses of all blocks */
    uint32_t *homes; /* by block: the one that it has become part of, or itself */
};

static void mark_private(const struct joiner *j, struct draft *d, uint32_t block)
{
    EACH(o, d->program.operands) {
        if (!holds_data(j->module, &o->view))
            continue;
        const struct buffer *b = &j->module->buffers.items[o->view.buffer];
        uint32_t uses = 0;
        bool is_inside = false, is_plain = true;
        EACH(other, d->program.operands)
            if (other->view.buffer == o->view.buffer) {
                uses += d->uses.items[other - d->program.operands.items];
                is_plain &= !other->view.own_type;
            }
        EACH(body, d->bodies)
            is_inside |= b->block == *body;
        o->is_private = b->kind == KIND_TEMP && !b->has_home && is_plain &&
                        (is_inside || (b->block == block && uses == j->uses[o->view.buffer]));
    }
}

static enum code_kind kind_of(const struct joiner *j, const struct op *op)
{
    return j->target->machine->backend == GKP_CUDA && op->place != GKP_ON_HOST ? CUDA_CODE
                                                                               : HOST_CODE;
}

static bool is_pivot(const struct op *op)
{
    return has_bodies(op) || (op->expression && op->expression->nest.reduced);
}

/* Whether each of the ops, whose steps begin at `starts`, shares a written buffer with another. */
static bool is_connected(const struct program *p, const size_t *starts, size_t count)
{
    uint32_t *users = NEW_ARRAY(uint32_t, p->operands.count), connected = 0;
    for (size_t op = 0; op < count; op++)
        for (size_t i = starts[op]; i < starts[op + 1]; i++)
            EACH(node, p->steps.items[i].nest.nodes)
                if (touches_memory(node))
                    users[node->source] |= 1U << op;
    EACH(written, p->operands) {
        uint32_t all = 0;
        for (size_t i = 0; (written->view.mode & WRITES) && i < p->operands.count; i++)
            all |= p->operands.items[i].view.buffer == written->view.buffer ? users[i] : 0;
        connected |= all & (all - 1) ? all : 0;
    }
    free(users);
    return count == 1 || connected + 1 == 1U << count;
}

/* The passes of a `for` stay apart, since they share a kernel that way. */
static bool repeats_statement(const struct op *first, const struct op *op)
{
    for (; first < op; first++)
        if (first->location->source == op->location->source &&
            first->location->offset == op->location->offset &&
            first->location->length == op->location->length && is_pivot(first) && is_pivot(op))
            return true;
    return false;
}

/* Whole pointers reach a buffer in its own type only. */
static bool has_mixed_types(const struct program *p)
{
    EACH(o, p->operands)
        if (o->view.own_type && (p->has_loops || (use_of_buffer(p, o->view.buffer) & WRITES)))
            return true;
    return false;
}

static double find_gain(const struct joiner *j, struct draft *d, uint32_t block)
{
    find_batch(j->module, &d->program);
    mark_private(j, d, block);
    double joined = time_joined(j->target, &d->program);
    return time_apart(j->target, &d->program) - joined;
}

/* From an op to the end of its block: the most that joining gains, and the ops of the first kernel,
 * or 0 if that op is not joined. */
struct choice {
    double gain;
    size_t count;
};

/* `choices` is for this op and those after it, of which the later ones are known. */
static void choose_run(const struct joiner *j, uint32_t block, const struct op *first,
                       const struct inequality *facts, struct choice *choices)
{
    const op_list *ops = &j->module->blocks.items[block].ops;
    size_t room = MIN((size_t)(ops->items + ops->count - first), WINDOW), pivot = 0;
    *choices = (struct choice){.gain = choices[1].gain};
    while (pivot < MIN(room, MOST_LEADING + 1) && !is_pivot(first + pivot))
        pivot++;
    if (pivot == room || pivot > MOST_LEADING)
        return;
    struct draft d = {.program = {.is_joined = true, .kind = kind_of(j, first)}};
    size_t starts[WINDOW + 1] = {0};
    double most = 0;
    for (size_t count = 1; count <= room; count++) {
        const struct op *op = first + count - 1;
        if (repeats_statement(first, op) || !add_to_draft(j->module, &d, 0, op, facts) ||
            has_mixed_types(&d.program))
            break;
        starts[count] = d.program.steps.count;
        if (count <= pivot + !d.program.has_loops || !is_connected(&d.program, starts, count))
            continue;
        double gain = d.parts.count ? find_gain(j, &d, block) : 0;
        if (gain < most / 2)
            break;
        if (gain > 0 && gain + choices[count].gain > choices->gain)
            *choices = (struct choice){gain + choices[count].gain, count};
        most = MAX(gain, most);
    }
    pool_free(&d.pool);
}

static struct program *keep_program(struct pool *pool, const struct program *draft)
{
    struct program *p = POOL_INIT(pool, struct program, *draft);
    p->steps = (step_list){0};
    p->operands.items = NULL;
    p->operands.count = p->operands.capacity = 0;
    POOL_APPEND(pool, p->steps, draft->steps.items, draft->steps.count);
    POOL_APPEND(pool, p->operands, draft->operands.items, draft->operands.count);
    EACH(step, p->steps) {
        const struct loop_nest given = step->nest;
        step->nest = (struct loop_nest){given.space, .reduced = given.reduced};
        POOL_APPEND(pool, step->nest.nodes, given.nodes.items, given.nodes.count);
    }
    return p;
}

/* What a body requires must hold only if a run can enter it. */
static void move_requirements(struct module *module, uint32_t block, const struct op *op,
                              const uint32_t *bodies)
{
    uint32_t count = module->arguments.items[op->arguments.first].index,
             one = integer_expression(module, 1),
             enters = operation_on(module->context, GKP_LESS, integer_expression(module, 0), count);
    for (int side = 0; side < 2 && bodies[side] != NONE; side++) {
        struct block *body = &module->blocks.items[bodies[side]],
                     *to = &module->blocks.items[block];
        EACH(inner, body->ops)
            if (has_bodies(inner))
                move_requirements(module, bodies[side], inner,
                                  module->controls.items[inner->control].bodies);
        bool is_known = !depends_on_loop_index(module, count) &&
                        !(side && op_access(module, op, 0)->buffer != NONE);
        for (const struct requirement *r = body->requirements; r; r = r->earlier) {
            struct scalar_expression guarded = {
                GKP_SELECT, .operands = {enters, side ? one : r->holds, side ? r->holds : one}};
            to->requirements =
                POOL_INIT(&module->context->pool, struct requirement,
                          {is_known ? intern_expression(module->context, guarded) : r->holds,
                           r->message, to->requirements});
        }
    }
}

static const char *name_program(struct module *module, const struct program *p)
{
    access_list results = {0};
    EACH(o, p->operands)
        if (!o->is_private)
            PUSH(results, o->view);
    const char *name = name_results(module, &results);
    free(results.items);
    return name;
}

/* Takes over the draft. */
static struct op op_of_draft(struct module *module, struct op op, struct draft *d)
{
    struct pool *pool = &module->context->pool;
    struct array_op *made = POOL_NEW(pool, struct array_op);
    if (d->program.is_joined) {
        made->part_count = (uint32_t)d->parts.count;
        made->parts = memcpy(POOL_ARRAY(pool, struct fused_part, d->parts.count), d->parts.items,
                             d->parts.count * sizeof *d->parts.items);
        const char *name = name_program(module, &d->program);
        op.name = name ? name : op.name;
        op.kind = KERNEL_OP;
        op.control = NONE;
        op.arguments.count = 0;
        op.accesses = (struct span){(uint32_t)module->accesses.count, 0};
        EACH(o, d->program.operands)
            append_access(module, &op, o->view);
    } else {
        *made = *op.expression;
    }
    made->program = keep_program(pool, &d->program);
    op.expression = made;
    pool_free(&d->pool);
    return op;
}

/* `count` is 0 for an op that stays as it is, but for its program. */
static struct op make_op(struct joiner *j, uint32_t block, const struct op *first, size_t count,
                         const struct inequality *facts)
{
    struct module *module = j->module;
    struct draft d = {.program = {.is_joined = count > 0, .kind = kind_of(j, first)}};
    struct op op = *first;
    for (size_t i = 0; i < MAX(count, 1); i++) {
        add_to_draft(module, &d, (uint32_t)(first + i - module->blocks.items[block].ops.items),
                     first + i, facts);
        op.is_placed |= first[i].is_placed;
        if (has_bodies(first + i))
            move_requirements(module, block, first + i,
                              module->controls.items[first[i].control].bodies);
    }
    if (count)
        find_gain(j, &d, block);
    EACH(body, d.bodies)
        j->homes[*body] = block;
    j->has_dropped |= d.bodies.count > 0;
    return op_of_draft(module, op, &d);
}

/* Adds a kernel for the loop's small sizes if that pays, and leaves the loop with the others. */
static void add_small_form(struct joiner *j, uint32_t block, struct op *loop,
                           const struct inequality *facts, op_list *made)
{
    struct module *module = j->module;
    struct draft d = {.program = {.is_joined = true, .kind = kind_of(j, loop)}};
    struct program *p = &d.program;
    uint32_t is_small = NONE, none = integer_expression(module, 0);
    if (add_to_draft(module, &d, 0, loop, facts) && !has_mixed_types(p) && d.parts.count) {
        find_batch(module, p);
        is_small = find_small_sizes(j->target, p);
    }
    if (is_small == NONE) {
        pool_free(&d.pool);
        return;
    }
    struct renaming names = {0};
    EACH(o, p->operands)
        EACH(body, d.bodies)
            if (module->buffers.items[o->view.buffer].block == *body) {
                struct shape shape = tensor_shape(module, o->view.buffer);
                o->is_private = shape_uses_loop_index(module, &shape);
                o->view.buffer = own_temporary(module, &names, o->view.buffer, block);
            }
    free(names.pairs.items);
    EACH(step, p->steps)
        step->is_sure = false;
    move_requirements(module, block, loop, module->controls.items[loop->control].bodies);
    p->is_small = is_small;
    p->seconds = 1e-12 * (double)j->target->machine->launch;
    p->flops = p->bytes = 0;
    PUSH(*made, op_of_draft(module, *loop, &d));
    struct scalar_expression rest = {
        GKP_SELECT,
        .operands = {is_small, none, module->arguments.items[loop->arguments.first].index}};
    *loop = with_count(module, loop, intern_expression(module->context, rest));
}

static void join_block(struct joiner *j, uint32_t block, const struct inequality *facts)
{
    struct module *module = j->module;
    const op_list given = module->blocks.items[block].ops;
    struct choice *choices = NEW_ARRAY(struct choice, given.count + 1);
    op_list made = {0};
    for (size_t i = given.count; j->joins && i-- > 0;)
        choose_run(j, block, &given.items[i], facts, &choices[i]);
    for (size_t i = 0, count; i < given.count; i += MAX(count, 1)) {
        struct op *op = &given.items[i];
        count = choices[i].count;
        if (j->joins && !count && op->kind == LOOP_OP && op_access(module, op, 0)->buffer == NONE)
            add_small_form(j, block, op, facts, &made);
        PUSH(made, count || op->expression ? make_op(j, block, op, count, facts) : *op);
        if (count)
            continue;
        EACH_BODY(body, module, op) {
            const struct control *loop = &module->controls.items[op->control];
            struct inequality fact = {loop->variable, .gap = loop->step, .next = facts};
            if (loop->variable != NONE)
                fact.larger = facts_about(module, loop->variable).end;
            join_block(j, *body, loop->variable != NONE ? &fact : facts);
        }
    }
    free(choices);
    replace_ops(&module->blocks.items[block], made);
}

void make_programs(const struct loop_target *t, bool joins)
{
    struct module *module = t->module;
    struct joiner j = {t, module, joins, .uses = NEW_ARRAY(uint32_t, module->buffers.count),
                       .homes = NEW_ARRAY(uint32_t, module->blocks.count)};
    for (uint32_t block = 0; block < module->blocks.count; block++) {
        j.homes[block] = block;
        EACH(op, module->blocks.items[block].ops)
            EACH_ACCESS(access, module, op)
                if (access->buffer != NONE)
                    j.uses[access->buffer]++;
    }
    for (uint32_t entry = 0; entry < module->entry_count; entry++)
        join_block(&j, entry, NULL);
    EACH(buffer, module->buffers)
        if (buffer->kind == KIND_TEMP && buffer->block != NONE)
            buffer->block = j.homes[buffer->block];
    if (j.has_dropped)
        order_blocks(module, true);
    free(j.uses);
    free(j.homes);
}

void run_loop_pass(const struct loop_target *t, loop_pass *pass)
{
    EACH(block, t->module->blocks)
        EACH(op, block->ops)
            if (op->expression)
                pass(t, op->expression->program);
}
