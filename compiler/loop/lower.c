/* Turns each expression's op into calls of a generated kernel. */
#include "compiler/ir/edit.h"
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/emitter.h"
#include "compiler/loop/fuse.h"

enum { PARTIALS_ALIGNMENT = 16 };

/* Words that an entry zeroes as it begins: the counters of its reductions. */
struct counter_buffer {
    uint32_t entry;
    struct op like; /* gives it its location */
    uint32_t buffer;
    int64_t count;
};

struct lowerer {
    struct module *module;
    struct generated *generated;
    uint32_t block;
    struct block made;
    VECTOR(struct counter_buffer) counter_buffers;
    uint32_t *counter_numbers; /* by entry and place: one more than its index among those */
    /* By buffer, of those that there were at the start: */
    uint32_t *first_use, *last_use; /* in its own block, counted from 1 */
    bool *must_be_defined; /* a joined program reads it, perhaps where only itself has written */
    size_t buffer_count;
};

/* An op with no operands yet, which has the name, source location and place of `like`. */
static struct op start_op(struct module *module, const struct op *like, enum op_kind kind)
{
    struct op op = new_op(module, kind, like->name, like->location);
    op.implied = true;
    op.is_placed = like->is_placed;
    op.place = like->place;
    return op;
}

/* Elements of a buffer with one axis. */
static struct access access_to_range(struct module *module, uint32_t buffer, int64_t first,
                                     int64_t count, const struct op *op)
{
    struct access access = {buffer,
                            intern_layout(module->context, &(struct axis){(uint64_t)count, 1}, 1),
                            (uint32_t)module->coords.count,
                            NONE,
                            .rank = 1,
                            .offset = (uint64_t)first,
                            .location = op->location};
    PUSH(module->coords, first);
    PUSH(module->coords, first + count);
    return access;
}

static uint32_t new_flat_buffer(struct lowerer *l, const char *name, const struct op *op,
                                gkrt_type type, uint32_t count)
{
    struct shape shape = {.rank = 1};
    set_length(l->module, &shape, 0, count, NULL);
    return add_buffer(
        l->module, (struct buffer){name, op->location, KIND_TEMP, type, .block = l->block}, &shape);
}

/* A reduction that is split over CUDA blocks counts the finished ones in a word, and leaves that at
 * 0. So one fill at the start of an entry serves all of its reductions. */
static struct access take_counters(struct lowerer *l, const struct op *op, int64_t count)
{
    uint32_t entry = l->module->blocks.items[l->block].entry;
    uint32_t *number = &l->counter_numbers[(size_t)entry * GKP_PLACE_COUNT + op->place];
    if (*number == 0) {
        uint32_t buffer =
            new_flat_buffer(l, "(counters)", op, GKRT_U32, integer_expression(l->module, 1));
        l->module->buffers.items[buffer].block = entry;
        l->module->buffers.items[buffer].is_counters = true;
        PUSH(l->counter_buffers, (struct counter_buffer){entry, *op, buffer, 0});
        *number = (uint32_t)l->counter_buffers.count;
    }
    struct counter_buffer *counter_buffer = &l->counter_buffers.items[*number - 1];
    counter_buffer->count += count;
    struct buffer *buffer = &l->module->buffers.items[counter_buffer->buffer];
    buffer->size = (uint64_t)counter_buffer->count * sizeof(uint32_t);
    buffer->layout =
        intern_layout(l->module->context, &(struct axis){(uint64_t)counter_buffer->count, 1}, 1);
    return access_to_range(l->module, counter_buffer->buffer, counter_buffer->count - count, count,
                           op);
}

/* Adds the fills, once all blocks have been lowered. */
static void add_counter_fills(struct lowerer *l)
{
    struct module *module = l->module;
    EACH(counter_buffer, l->counter_buffers) {
        struct block *block = &module->blocks.items[counter_buffer->entry];
        struct op fill = start_op(module, &counter_buffer->like, FILL_OP);
        fill.name = "fill";
        fill.bytes = (double)counter_buffer->count * sizeof(uint32_t);
        append_tensor_argument(
            module, &fill,
            access_to_range(module, counter_buffer->buffer, 0, counter_buffer->count, &fill),
            GKRT_U32, WRITES);
        append_value_argument(module, &fill, constant_expression(module->context, gk_integer(0)),
                              GKRT_U32);
        PUSH(block->ops, fill);
        memmove(block->ops.items + 1, block->ops.items, (block->ops.count - 1) * sizeof fill);
        block->ops.items[0] = fill;
    }
}

/* One op's kernel, and what all its calls share. */
struct call {
    const struct op *op;
    const struct program *program;
    struct access *views; /* by operand, with the modes of this call */
    struct emitter emitter;
    const uint32_t *overwrites; /* by operand: the one whose memory it may have, or NONE */
    uint32_t *partials;         /* by node: its buffer, or 0 until it is needed */
    uint32_t partial_count;     /* an expression */
    int64_t counters;
    uint32_t launch;
};

static unsigned mode_in_joined(const struct module *module, const struct program *p,
                               uint32_t operand)
{
    const struct operand *o = &p->operands.items[operand];
    unsigned use = use_of_operand(p, operand);
    if (!(use & WRITES) || o->is_whole)
        return o->is_private ? WRITES | SCRATCH : use & WRITES ? READS | WRITES : use;
    int64_t elements = o->view.is_partial ? INT64_MAX : count_elements(module, &o->view);
    EACH_USE(step, node, p, operand)
        return WRITES | (step->is_sure ? mode_of_operand(&step->nest, operand, elements) : READS);
    return 0;
}

/* When a whole reduction is shared out, its body and its epilogue each touch only what their own
 * nodes do. */
static void find_modes(const struct module *module, struct call *c, enum phases phases)
{
    const struct program *p = c->program;
    for (uint32_t i = 0; i < p->operands.count; i++) {
        bool is_stored = false;
        EACH_USE(step, node, p, i)
            is_stored |= node->operation == OP_STORE && (phases & phase_of(node));
        c->views[i] = p->operands.items[i].view;
        c->views[i].mode =
            (p->is_joined || p->operands.items[i].is_whole ? mode_in_joined(module, p, i)
             : phases == BODY && !is_stored                ? READS
                                                           : c->views[i].mode) &
            (READS | WRITES | SCRATCH);
    }
}

static struct access find_partials(struct lowerer *l, struct call *c, uint64_t node)
{
    const struct loop_nest *f = &c->program->steps.items->nest;
    uint32_t size = integer_expression(l->module, size_of_accumulator(f, &f->nodes.items[node]));
    if (!c->partials[node]) {
        c->partials[node] = new_flat_buffer(l, "(partial results)", c->op, GKRT_U8,
                                            multiply_sizes(l->module, c->partial_count, size));
        l->module->buffers.items[c->partials[node]].alignment = PARTIALS_ALIGNMENT;
    }
    struct access all = whole_access(l->module, c->partials[node], c->op->location);
    all.is_padded = l->module->buffers.items[all.buffer].padded != NULL;
    return all;
}

/* All that a view may touch, wherever it moves. */
static struct access cover_of(struct module *module, struct access view)
{
    if (view.dynamic_offset == NONE)
        return view;
    const struct buffer *buffer = &module->buffers.items[view.buffer];
    struct axis axes[GKRT_MAX_RANK];
    int64_t whole[2 * GKRT_MAX_RANK];
    whole_box(module, view.buffer, whole);
    const int64_t *box = access_box(module, &view, whole);
    struct access cover = whole_access(module, view.buffer, view.location);
    for (size_t i = 0; i < buffer->rank; i++) {
        axes[i] = (struct axis){(uint64_t)(box[2 * i + 1] - box[2 * i]),
                                layout_axes(module, buffer->layout)[i].stride};
        cover.offset += (uint64_t)box[2 * i] * axes[i].stride;
    }
    cover.layout = intern_layout(module->context, axes, buffer->rank);
    cover.box = view.box;
    cover.mode = view.mode;
    return cover;
}

/* Outside its kernel, a temporary whose shape follows the index of a loop there has its largest. */
static void hide_indices(struct module *module, const struct program *p, uint32_t buffer)
{
    struct shape shape = tensor_shape(module, buffer);
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        const struct run_size *length = shape.lengths[axis];
        if (!length || !is_in_kernel(module, p, length->expression))
            continue;
        uint32_t most = operation_on(module->context, GKP_MAXIMUM,
                                     greatest_in_loops(module, length->expression),
                                     integer_expression(module, 0));
        shape.lengths[axis] =
            run_size_of(module,
                        operation_on(module->context, GKP_MINIMUM, most,
                                     integer_expression(module, shape.extents[axis])),
                        NULL);
        module->buffers.items[buffer].padded = intern_shape(module->context, &shape);
    }
}

/* A pointer to a whole buffer touches only the views that it stands for. */
static void add_operand(struct lowerer *l, const struct call *c, uint32_t operand, gkrt_type type,
                        struct op *op)
{
    const struct program *p = c->program;
    const struct operand *o = &p->operands.items[operand];
    struct access view = c->views[operand];
    bool has_parts = o->is_whole && !o->is_private;
    if (o->is_private)
        hide_indices(l->module, p, view.buffer);
    append_tensor_argument(l->module, op, view, type, has_parts ? 0 : view.mode);
    /* Where parts overlap, the later one's mode counts. */
    for (unsigned writes = 0; has_parts && writes <= WRITES; writes += WRITES)
        EACH(other, p->operands) {
            if (other->within != operand || (other->view.mode & WRITES) != writes)
                continue;
            struct access part = cover_of(l->module, other->view);
            part.mode = READS | writes;
            part.argument = (uint16_t)(op->arguments.count - 1);
            append_access(l->module, op, part);
        }
    if ((p->is_joined || o->is_whole) && view.mode == (READS | WRITES))
        l->must_be_defined[view.buffer] = true;
}

static void add_argument(struct lowerer *l, struct call *c, const struct emitted_parameter *p,
                         struct op *op)
{
    static const unsigned modes[] = {READS, WRITES, READS | WRITES, WRITES | SCRATCH};
    struct module *module = l->module;
    gkrt_type type = p->parameter.type;
    op->is_divisible |= p->role == ROLE_SHARES;
    if (p->role == ROLE_OPERAND)
        add_operand(l, c, (uint32_t)p->source, type, op);
    else if (p->role == ROLE_PARTIALS)
        append_tensor_argument(module, op, find_partials(l, c, p->source), type,
                               modes[p->parameter.mode]);
    else if (p->role == ROLE_COUNTERS)
        append_tensor_argument(module, op, take_counters(l, c->op, c->counters), type,
                               READS | WRITES);
    else
        append_value_argument(module, op,
                              p->role < ROLE_PARTIALS ? (uint32_t)p->source
                              : p->role == ROLE_FIRST ? integer_expression(module, 0)
                                                      : c->program->shares,
                              type);
}

/* `share` is this call's part of the program's flops and bytes. */
static void add_call(struct lowerer *l, struct call *c, enum code_kind kind, double share)
{
    const struct program *program = c->program;
    struct op op = start_op(l->module, c->op, KERNEL_OP);
    op.kernel = intern_kernel(l->module, l->generated, kind, &c->emitter, c->op);
    op.expression = c->op->expression;
    op.launch = c->launch;
    share *= planned_share(program->is_joined ? &program->batch : &c->op->expression->nest.space);
    op.flops = program->flops * share;
    op.bytes = program->bytes * share;
    if (program->seconds > 0 && kind == CUDA_CODE)
        op.cost = to_picoseconds(1e6 * program->seconds * share);
    const struct emitted_parameter *first = c->emitter.parameters.items;
    EACH(p, c->emitter.parameters)
        add_argument(l, c, p, &op);
    EACH(p, c->emitter.parameters)
        EACH(other, c->emitter.parameters)
            if (p->role == ROLE_OPERAND && other->role == ROLE_OPERAND &&
                c->overwrites[p->source] == other->source)
                l->module->arguments.items[op.arguments.first + (p - first)].inplace =
                    (uint16_t)(other - first);
    PUSH(l->made.ops, op);
    close_emitter(&c->emitter);
}

static void lower_for_cuda(struct lowerer *l, struct call *c)
{
    struct module *module = l->module;
    open_emitter(&c->emitter, module, c->program, BOTH_PHASES, c->views);
    struct cuda_launch wanted = write_cuda_body(&c->emitter);
    const int64_t fields[GKP_LAUNCH_FIELDS] = {0, 1, 1, c->program->block, 1, 1, 0};
    struct launch launch = {.threads = NONE};
    for (int i = 0; i < GKP_LAUNCH_FIELDS; i++)
        launch.fields[i] = integer_expression(module, fields[i]);
    launch.fields[GKP_GRID] = wanted.blocks;
    c->launch = add_launch(module->context, &launch);
    c->counters = wanted.counters;
    c->partial_count = wanted.partials;
    add_call(l, c, CUDA_CODE, 1);
}

static void lower_for_host(struct lowerer *l, struct call *c, enum phases phases)
{
    find_modes(l->module, c, phases);
    open_emitter(&c->emitter, l->module, c->program, phases, c->views);
    write_host_body(&c->emitter, c->program->shares != NONE && phases != EPILOGUE);
    add_call(l, c, HOST_CODE, phases != EPILOGUE);
}

static bool is_whole_temporary(const struct lowerer *l, const struct access *access, unsigned mode)
{
    const struct buffer *b = &l->module->buffers.items[access->buffer];
    return b->kind == KIND_TEMP && b->block == l->block && !b->has_home && access->box == NONE &&
           access->mode == mode;
}

/* Whether each thread reads only the elements of the operand that it then stores. */
static bool can_overwrite(const struct lowerer *l, const struct call *c, const struct step *storing,
                          const struct node *store, uint32_t operand)
{
    const struct program *p = c->program;
    const struct access *to = &c->views[store->source], *from = &c->views[operand];
    bool can = is_whole_temporary(l, from, READS) && lie_alike(l->module, to, from) &&
               gk_types[store->bits].size == gk_types[access_type(l->module, from)].size;
    EACH_NODE(step, other, p)
    {
        if (!can || !touches_memory(other) ||
            p->operands.items[other->source].space != GLOBAL_SPACE)
            continue;
        bool is_by_one_thread = step == storing || p->kind == HOST_CODE ||
                                (step->mapping.is_row && storing->mapping.is_row);
        if (c->views[other->source].buffer == from->buffer)
            can = other->source == operand && other->in_epilogue == store->in_epilogue &&
                  walk_alike(p, step, other, storing, store) &&
                  (!p->is_joined || (step <= storing && is_by_one_thread));
        else if (p->is_joined && c->views[other->source].buffer == to->buffer)
            can = step > storing ? other->operation == OP_LOAD : other == store;
    }
    return can;
}

/* By operand: the dying input that it may overwrite, or NONE. */
static uint32_t *find_overwrites(struct lowerer *l, const struct call *c, uint32_t position)
{
    const struct program *p = c->program;
    uint32_t *overwrites = NEW_ARRAY(uint32_t, p->operands.count);
    bool *is_taken = NEW_ARRAY(bool, p->operands.count);
    memset(overwrites, 0xff, p->operands.count * sizeof *overwrites);
    EACH_NODE(step, store, p)
    {
        const struct access *to = store->operation == OP_STORE ? &c->views[store->source] : NULL;
        if (!to || p->has_loops || p->operands.items[store->source].space != GLOBAL_SPACE ||
            !is_whole_temporary(l, to, WRITES) || l->first_use[to->buffer] != position ||
            (store->in_epilogue && is_whole_reduction(&step->nest)))
            continue;
        for (uint32_t i = 0; i < p->operands.count && overwrites[store->source] == NONE; i++) {
            if (is_taken[i] || p->operands.items[i].space != GLOBAL_SPACE ||
                !holds_data(l->module, &c->views[i]) ||
                l->last_use[c->views[i].buffer] != position || !can_overwrite(l, c, step, store, i))
                continue;
            overwrites[store->source] = i;
            is_taken[i] = true;
        }
    }
    free(is_taken);
    return overwrites;
}

/* Adds the op's kernel calls to `made`. `position` counts from 1. */
static void lower_op(struct lowerer *l, const struct op *op, uint32_t position)
{
    const struct program *p = op->expression->program;
    const struct loop_nest *f = &p->steps.items->nest;
    struct call c = {op,
                     p,
                     NEW_ARRAY(struct access, p->operands.count),
                     .partials = NEW_ARRAY(uint32_t, f->nodes.count),
                     .partial_count = integer_expression(l->module, find_chunks(f).count),
                     .launch = NONE};
    find_modes(l->module, &c, BOTH_PHASES);
    uint32_t *overwrites = find_overwrites(l, &c, position);
    c.overwrites = overwrites;
    if (p->kind == CUDA_CODE) {
        lower_for_cuda(l, &c);
    } else if (p->shares != NONE && !p->is_joined && is_whole_reduction(f)) {
        lower_for_host(l, &c, BODY);
        lower_for_host(l, &c, EPILOGUE);
    } else {
        lower_for_host(l, &c, BOTH_PHASES);
    }
    free(c.views);
    free(c.partials);
    free(overwrites);
}

static void note_uses(struct lowerer *l, const struct op *op, uint32_t position)
{
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        uint32_t buffer = op_access(l->module, op, i)->buffer;
        if (buffer >= l->buffer_count || l->module->buffers.items[buffer].block != l->block)
            continue;
        l->first_use[buffer] = l->first_use[buffer] ? l->first_use[buffer] : position;
        l->last_use[buffer] = position;
    }
    EACH_BODY(body, l->module, op)
        EACH(inner, l->module->blocks.items[*body].ops)
            note_uses(l, inner, position);
}

static void lower_block(struct lowerer *l)
{
    struct block *block = &l->module->blocks.items[l->block];
    l->made = (struct block){0};
    for (uint32_t i = 0; i < block->ops.count; i++)
        note_uses(l, &block->ops.items[i], i + 1);
    for (uint32_t i = 0; i < block->ops.count; i++) {
        if (block->ops.items[i].expression)
            lower_op(l, &block->ops.items[i], i + 1);
        else
            PUSH(l->made.ops, block->ops.items[i]);
    }
    free(block->ops.items);
    block->ops = l->made.ops;
}

void generate_kernels(struct module *module, struct generated *generated)
{
    size_t count = module->buffers.count;
    struct pool pool = {0};
    struct lowerer l = {module,
                        generated,
                        .first_use = POOL_ARRAY(&pool, uint32_t, count),
                        .last_use = POOL_ARRAY(&pool, uint32_t, count),
                        .must_be_defined = POOL_ARRAY(&pool, bool, count),
                        .counter_numbers =
                            POOL_ARRAY(&pool, uint32_t, module->entry_count * GKP_PLACE_COUNT),
                        .buffer_count = count};
    for (size_t i = 0; i < count; i++)
        l.must_be_defined[i] = module->buffers.items[i].is_read_unproved;
    for (; l.block < module->blocks.count; l.block++)
        lower_block(&l);
    add_hollow_fills(module, l.must_be_defined, count);
    add_counter_fills(&l);
    free(l.counter_buffers.items);
    pool_free(&pool);
}
