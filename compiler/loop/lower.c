/* Turns each expression's op into calls of a generated kernel. */
#include "compiler/loop/lower_slices.h"

#include "compiler/ir/run_sizes.h"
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
    const struct machine *machine;
    uint32_t streams;
    struct generated *generated;
    uint32_t block;
    struct block made;
    VECTOR(struct counter_buffer) counter_buffers;
    uint32_t *counter_numbers; /* by entry and place: one more than its index among those */
    /* By buffer, of those that there were at the start: */
    uint32_t *first_use, *last_use; /* in its own block, counted from 1 */
    uint32_t *alias;                /* the buffer whose memory it has taken over, or itself */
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
    return add_buffer(l->module,
                      (struct buffer){name, op->location, KIND_TEMP, type, .block = l->block},
                      &shape);
}

/* A reduction that is split over CUDA blocks counts the finished ones in a word, and leaves that at
 * 0. So one fill at the start of an entry serves all of its reductions. */
static struct access take_counters(struct lowerer *l, const struct op *op, int64_t count)
{
    uint32_t entry = l->module->blocks.items[l->block].entry;
    uint32_t *number = &l->counter_numbers[(size_t)entry * GKP_PLACE_COUNT + op->place];
    if (*number == 0) {
        uint32_t buffer = new_flat_buffer(l, "(counters)", op, GKRT_U32, integer_expression(l->module, 1));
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
    struct emitter emitter;
    struct kernel *kernel;
    const uint32_t *overwrites; /* by operand: the one whose memory it may have, or NONE */
    uint32_t *partials;         /* by node: its buffer, or 0 until it is needed */
    uint32_t partial_count; /* an expression */
    int64_t counters;
    uint32_t launch;
    uint32_t shares; /* as count_shares gives it */
    bool is_sliced;  /* each call covers only a range of the op */
};

/* When a whole reduction is sliced, its slices and its epilogue each touch only what their own
 * nodes do. */
static void begin_call(struct lowerer *l, struct call *c, enum phases phases)
{
    const struct loop_nest *f = &c->op->expression->nest;
    uint8_t *modes = allocate(c->op->accesses.count, 1); /* by operand */
    EACH(node, f->nodes)
        if (touches_memory(node) && (phases & phase_of(node)))
            modes[node->source] |= phases == BODY && node->operation == OP_LOAD
                                       ? READS
                                       : op_access(l->module, c->op, (uint32_t)node->source)->mode;
    open_emitter(&c->emitter, l->module, f, phases, modes);
    free(modes);
}

/* Without a range, it gives all of them. */
static struct access find_partials(struct lowerer *l, struct call *c, uint64_t node,
                                   const struct unit_range *range)
{
    int64_t size = describe_reducer(&c->emitter, &c->emitter.nest.nodes.items[node]).size;
    if (!c->partials[node]) {
        c->partials[node] =
            new_flat_buffer(l, "(partial results)", c->op, GKRT_U8, multiply_sizes(l->module, c->partial_count, integer_expression(l->module, size)));
        l->module->buffers.items[c->partials[node]].alignment = PARTIALS_ALIGNMENT;
    }
    if (range)
        return access_to_range(l->module, c->partials[node], range->first * size,
                               (range->end - range->first) * size, c->op);
    struct access all = whole_access(l->module, c->partials[node], c->op->location);
    all.is_padded = l->module->buffers.items[all.buffer].padded != NULL;
    return all;
}

static void add_argument(struct lowerer *l, struct call *c, const struct emitted_parameter *p,
                         struct unit_range slice, struct op *op)
{
    static const unsigned modes[] = {READS, WRITES, READS | WRITES, WRITES | SCRATCH};
    struct module *module = l->module;
    gkrt_type type = p->parameter.type;
    uint32_t source = (uint32_t)p->source;
    if (p->role == ROLE_VALUE) {
        append_value_argument(module, op, (uint32_t)c->emitter.nest.nodes.items[source].source,
                              type);
    } else if (p->role == ROLE_SIZE) {
        append_value_argument(module, op, source, type);
    } else if (p->role == ROLE_SHARES || (p->role == ROLE_END && !c->is_sliced)) {
        append_value_argument(module, op, c->shares, type);
        op->is_divisible = true;
    } else if (p->role == ROLE_FIRST || p->role == ROLE_END) {
        int64_t unit = p->role == ROLE_FIRST ? slice.first : slice.end;
        append_value_argument(module, op, constant_expression(module->context, gk_integer(unit)),
                              type);
    } else if (p->role == ROLE_COUNTERS) {
        append_tensor_argument(module, op, take_counters(l, c->op, c->counters), type,
                               READS | WRITES);
    } else {
        bool is_operand = p->role == ROLE_OPERAND;
        append_tensor_argument(
            module, op,
            is_operand ? *op_access(module, c->op, source)
                       : find_partials(l, c, source, NULL),
            type, c->is_sliced ? 0 : modes[p->parameter.mode]);
        if (!c->is_sliced)
            return;
        struct access part = is_operand ? narrow_operand(module, c->op, source, slice)
                                        : find_partials(l, c, source, &slice);
        part.mode = (uint8_t)modes[p->parameter.mode];
        part.argument = (uint16_t)(op->arguments.count - 1);
        append_access(module, op, part);
    }
}

/* `fraction` is this call's part of the op's flops and bytes. */
static void add_call(struct lowerer *l, struct call *c, struct unit_range slice, double fraction)
{
    struct op op = start_op(l->module, c->op, KERNEL_OP);
    op.kernel = c->kernel;
    op.expression = c->op->expression;
    op.launch = c->launch;
    op.flops = c->op->flops * fraction;
    op.bytes = c->op->bytes * fraction;
    const struct emitted_parameter *first = c->emitter.parameters.items;
    EACH(p, c->emitter.parameters)
        add_argument(l, c, p, slice, &op);
    EACH(p, c->emitter.parameters)
        EACH(other, c->emitter.parameters)
            if (p->role == ROLE_OPERAND && other->role == ROLE_OPERAND &&
                c->overwrites[p->source] == other->source)
                l->module->arguments.items[op.arguments.first + (p - first)].inplace =
                    (uint16_t)(other - first);
    PUSH(l->made.ops, op);
}

static void lower_for_cuda(struct lowerer *l, struct call *c)
{
    struct module *module = l->module;
    uint64_t *offsets = NEW_ARRAY(uint64_t, c->op->accesses.count);
    for (uint32_t i = 0; i < c->op->accesses.count; i++)
        offsets[i] = op_access(module, c->op, i)->offset;
    begin_call(l, c, BOTH_PHASES);
    struct cuda_launch wanted = write_cuda_body(&c->emitter, offsets);
    const int64_t fields[GKP_LAUNCH_FIELDS] = {0, 1, 1, CUDA_BLOCK, 1, 1, 0};
    struct launch launch = {.threads = NONE};
    for (int i = 0; i < GKP_LAUNCH_FIELDS; i++)
        launch.fields[i] = constant_expression(module->context, gk_integer(fields[i]));
    launch.fields[GKP_GRID] = wanted.blocks;
    c->launch = add_launch(module->context, &launch);
    c->counters = wanted.counters;
    c->partial_count = wanted.partials;
    c->kernel = intern_kernel(module, l->generated, CUDA_CODE, &c->emitter, c->op);
    add_call(l, c, (struct unit_range){0}, 1);
    close_emitter(&c->emitter);
    free(offsets);
}

static void add_host_calls(struct lowerer *l, struct call *c, enum phases phases, int64_t slices)
{
    begin_call(l, c, phases);
    c->is_sliced = slices > 1;
    write_host_body(&c->emitter, c->is_sliced || (c->shares != NONE && phases != EPILOGUE));
    c->kernel = intern_kernel(l->module, l->generated, HOST_CODE, &c->emitter, c->op);
    for (int64_t i = 0; i < slices; i++) {
        struct unit_range slice = range_of_slice(&c->op->expression->nest, i, slices);
        add_call(l, c, slice, phases == EPILOGUE ? 0 : 1 / (double)slices);
    }
    close_emitter(&c->emitter);
}

static bool is_whole_temporary(const struct lowerer *l, const struct access *access, unsigned mode)
{
    const struct buffer *b = &l->module->buffers.items[access->buffer];
    return access->buffer < l->buffer_count && b->kind == KIND_TEMP && b->block == l->block &&
           !b->has_home && access->box == NONE && access->mode == mode;
}

/* At every size. */
static bool reach_alike(const struct index_map *a, const struct index_map *b, uint32_t rank)
{
    bool alike =
        a->offset == b->offset && a->start == b->start && (a->offset == 0 || a->array == b->array);
    for (uint32_t axis = 0; axis < rank; axis++)
        alike &= fingerprint_of_step(a, axis) == fingerprint_of_step(b, axis);
    return alike;
}

/* Whether each point reads only the element of `load`'s operand that it then stores. */
static bool can_overwrite(const struct lowerer *l, const struct op *op, const struct node *store,
                          const struct node *load)
{
    const struct module *module = l->module;
    const struct access *to = op_access(module, op, (uint32_t)store->source),
                        *from = op_access(module, op, (uint32_t)load->source);
    bool can = is_whole_temporary(l, from, READS) &&
               gk_types[store->bits].size == gk_types[load->bits].size &&
               lie_alike(module, to, from);
    EACH(other, op->expression->nest.nodes)
        if (can && touches_memory(other) &&
            op_access(module, op, (uint32_t)other->source)->buffer == from->buffer)
            can = other->source == load->source && !is_gather(other) &&
                  other->in_epilogue == store->in_epilogue &&
                  reach_alike(&other->map, &store->map, op->expression->nest.space.rank);
    return can;
}

static bool are_alike(const struct module *module, uint32_t first, uint32_t second)
{
    const struct buffer *a = &module->buffers.items[first], *b = &module->buffers.items[second];
    return a->type == b->type && a->rank == b->rank && a->layout == b->layout &&
           a->padded == b->padded;
}

/* By operand: the dying input that it may overwrite, or NONE. The scheduler can only arrange that
 * within one op, so a sliced op is given the input's buffer here. */
static uint32_t *find_overwrites(struct lowerer *l, const struct op *op, uint32_t position,
                                 bool is_split)
{
    uint32_t *overwrites = NEW_ARRAY(uint32_t, op->accesses.count);
    bool *is_taken = NEW_ARRAY(bool, op->accesses.count);
    memset(overwrites, 0xff, op->accesses.count * sizeof *overwrites);
    EACH(store, op->expression->nest.nodes) {
        const struct access *to =
            store->operation == OP_STORE ? op_access(l->module, op, (uint32_t)store->source) : NULL;
        if (!to || !is_whole_temporary(l, to, WRITES) || l->first_use[to->buffer] != position ||
            (store->in_epilogue && is_whole_reduction(&op->expression->nest)))
            continue;
        EACH(load, op->expression->nest.nodes) {
            if (load->operation != OP_LOAD || is_taken[load->source] ||
                !can_overwrite(l, op, store, load))
                continue;
            uint32_t from = op_access(l->module, op, (uint32_t)load->source)->buffer;
            if (l->last_use[from] != position ||
                (is_split && !are_alike(l->module, from, to->buffer)))
                continue;
            overwrites[store->source] = (uint32_t)load->source;
            is_taken[load->source] = true;
            if (is_split) {
                struct buffer *kept = &l->module->buffers.items[from];
                kept->alignment =
                    MAX(kept->alignment, l->module->buffers.items[to->buffer].alignment);
                l->last_use[from] = l->last_use[to->buffer];
                l->alias[to->buffer] = from;
            }
            break;
        }
    }
    free(is_taken);
    return overwrites;
}

static void follow_aliases(struct lowerer *l, const struct op *op)
{
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        struct access *access = &l->module->accesses.items[op->accesses.first + i];
        access->buffer =
            access->buffer < l->buffer_count ? l->alias[access->buffer] : access->buffer;
    }
}

/* Adds the op's kernel calls to `made`. `position` counts from 1. */
static void lower_op(struct lowerer *l, const struct op *given, uint32_t position)
{
    const struct loop_nest *f = &given->expression->nest;
    struct work work = count_work(l->module, f, op_access(l->module, given, 0));
    struct op op = *given;
    op.flops = work.flops;
    op.bytes = work.bytes;
    int64_t slices = count_slices(l->module, l->machine, l->streams, &op);
    uint32_t shares = count_shares(l->module, l->machine, l->streams, &op);
    op.flops *= planned_share(&f->space);
    op.bytes *= planned_share(&f->space);
    uint32_t *overwrites = find_overwrites(l, &op, position, slices > 1);
    struct call c = {&op,
                     .overwrites = overwrites,
                     .partials = NEW_ARRAY(uint32_t, f->nodes.count),
                     .partial_count = integer_expression(l->module, find_host_split(f).units),
                     .launch = NONE,
                     .shares = shares};
    follow_aliases(l, &op);
    if (l->machine->backend == GKP_CUDA && op.place != GKP_ON_HOST) {
        lower_for_cuda(l, &c);
    } else if ((slices > 1 || shares != NONE) && is_whole_reduction(f)) {
        add_host_calls(l, &c, BODY, slices);
        add_host_calls(l, &c, EPILOGUE, 1);
    } else {
        add_host_calls(l, &c, BOTH_PHASES, slices);
    }
    free(c.partials);
    free(overwrites);
}

static void note_uses(struct lowerer *l, const struct op *op, uint32_t position)
{
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        uint32_t buffer = op_access(l->module, op, i)->buffer;
        if (buffer == NONE || l->module->buffers.items[buffer].block != l->block)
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
        follow_aliases(l, &block->ops.items[i]);
        if (block->ops.items[i].expression)
            lower_op(l, &block->ops.items[i], i + 1);
        else
            PUSH(l->made.ops, block->ops.items[i]);
    }
    free(block->ops.items);
    block->ops = l->made.ops;
}

void generate_kernels(struct module *module, const struct machine *machine, uint32_t streams,
                      struct generated *generated)
{
    size_t count = module->buffers.count;
    struct pool pool = {0};
    struct lowerer l = {module,
                        machine,
                        streams,
                        generated,
                        .first_use = POOL_ARRAY(&pool, uint32_t, count),
                        .last_use = POOL_ARRAY(&pool, uint32_t, count),
                        .alias = POOL_ARRAY(&pool, uint32_t, count),
                        .counter_numbers =
                            POOL_ARRAY(&pool, uint32_t, module->entry_count * GKP_PLACE_COUNT),
                        .buffer_count = count};
    for (uint32_t i = 0; i < count; i++)
        l.alias[i] = i;
    for (; l.block < module->blocks.count; l.block++)
        lower_block(&l);
    add_counter_fills(&l);
    free(l.counter_buffers.items);
    pool_free(&pool);
}
