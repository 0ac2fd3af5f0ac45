#include "compiler/schedule/block_problem.h"

#include "runtime/plan/plan.h"

static bool take_costs(const struct block *block, const struct estimate *estimates,
                       struct diagnostics *d, struct problem *p)
{
    uint64_t work = 0;
    bool shares = false;
    p->cost = NEW_ARRAY(uint64_t, p->node_count);
    p->duration = NEW_ARRAY(uint64_t, p->node_count);
    for (uint32_t i = 0; i < p->op_count; i++) {
        p->cost[i] = estimates[i].alone;
        p->duration[i] = MAX(p->cost[i], 1);
        work += p->duration[i];
        shares |= estimates[i].device_time > 0;
        if (work > GKP_MAX_PICOSECONDS)
            return FAIL(d, block->ops.items[i].location,
                        "by here the ops cost more than 53 days in all");
    }
    /* On a shared device an op may take as long as all that run beside it, which must not overflow.
     */
    if (shares && work < GKP_MAX_PICOSECONDS / 8 / GKP_MAX_STREAMS) {
        p->device_time = NEW_ARRAY(uint64_t, p->op_count);
        for (uint32_t i = 0; i < p->op_count; i++)
            p->device_time[i] = estimates[i].device_time;
    }
    return true;
}

/* The temporary that an argument is the whole of, if it is used in just this mode. */
static uint32_t whole_temporary(const struct module *module, const struct op *op, uint32_t argument,
                                unsigned mode, const uint32_t *temp_of)
{
    const struct access *access =
        op_access(module, op, module->arguments.items[op->arguments.first + argument].index);
    if (access->buffer == NONE || access->box != NONE || access->mode != mode)
        return NONE;
    for (uint32_t i = 0; i < op->accesses.count; i++)
        if (op_access(module, op, i)->buffer == access->buffer &&
            op_access(module, op, i) != access)
            return NONE;
    return temp_of[access->buffer] - 1;
}

static bool same_layout(const struct module *module, const struct op *op, uint32_t a, uint32_t b)
{
    const struct argument *arguments = module->arguments.items + op->arguments.first;
    const struct access *first = op_access(module, op, arguments[a].index),
                        *second = op_access(module, op, arguments[b].index);
    return lie_alike(module, first, second);
}

static void find_overwrites(const struct module *module, const struct op *op, uint32_t index,
                            const uint32_t *temp_of, struct problem *p)
{
    for (uint32_t i = 0; i < op->arguments.count; i++) {
        uint32_t input = module->arguments.items[op->arguments.first + i].inplace;
        if (input == GKP_NO_INDEX || !same_layout(module, op, i, input))
            continue;
        uint32_t to = whole_temporary(module, op, i, WRITES, temp_of);
        uint32_t from = whole_temporary(module, op, input, READS, temp_of);
        bool taken = false;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the rows exist by now */
        EACH_IN_ROW(other, p->uses, index)
            taken |= first_user(p, *other) == index && p->overwrites[*other] == from;
        if (to != NONE && from != NONE && !taken && first_user(p, to) == index)
            p->overwrites[to] = from;
    }
}

static struct frame_size size_of(const struct problem_source *from, uint32_t buffer)
{
    const struct buffer *b = &from->module->buffers.items[buffer];
    return from->frames[buffer].alignment ? from->frames[buffer]
                                          : (struct frame_size){b->size, b->alignment, b->layout};
}

void apply_frame_sizes(struct module *module, const struct frame_size *frames)
{
    EACH(block, module->blocks)
        EACH(op, block->ops)
            for (uint32_t i = 1; has_bodies(op) && i < own_accesses(op); i++) {
                struct access *access = edit_access(module, op, i);
                struct buffer *frame = &module->buffers.items[access->buffer];
                frame->size = frames[access->buffer].size;
                frame->alignment = frames[access->buffer].alignment;
                frame->layout = access->layout = frames[access->buffer].layout;
            }
}

static void find_temporaries(const struct problem_source *from, struct block_problem *made)
{
    const struct module *module = from->module;
    const struct block *block = &module->blocks.items[from->block];
    uint32_t *temp_of = from->scratch; /* one more than each buffer's number among them */
    struct problem *p = &made->problem;
    index_list buffers = {0};
    pair_list uses = {0};
    for (uint32_t i = 0; i < p->op_count; i++)
        for (uint32_t k = 0; k < block->ops.items[i].accesses.count; k++) {
            const struct access *access = op_access(module, &block->ops.items[i], k);
            if (!touches(access) || module->buffers.items[access->buffer].kind != KIND_TEMP ||
                size_of(from, access->buffer).size == 0 ||
                module->buffers.items[access->buffer].block != from->block)
                continue;
            if (temp_of[access->buffer] == 0) {
                PUSH(buffers, access->buffer);
                temp_of[access->buffer] = (uint32_t)buffers.count;
            }
            PUSH(uses, (struct pair){i, temp_of[access->buffer] - 1});
        }
    made->temp_buffers = buffers.items;
    p->temp_count = (uint32_t)buffers.count;
    p->uses = csr_from_pairs(&uses, p->node_count, p->temp_count);
    p->users = transpose_csr(p->uses, p->node_count, p->temp_count);
    p->overwrites = NEW_ARRAY(uint32_t, p->temp_count);
    memset(p->overwrites, 0xff, p->temp_count * sizeof *p->overwrites);
    for (uint32_t i = 0; i < p->op_count; i++)
        find_overwrites(module, &block->ops.items[i], i, temp_of, p);
    free(uses.items);
    EACH(buffer, buffers)
        temp_of[*buffer] = 0;
}

static void take_places(const struct module *module, const struct block *block,
                        struct block_problem *made)
{
    struct problem *p = &made->problem;
    p->engine = allocate(p->op_count, 1);
    p->place = allocate(p->temp_count, 1);
    for (uint32_t i = 0; i < p->op_count; i++)
        p->engine[i] =
            block->ops.items[i].place * GKP_STREAM_CLASS_COUNT + block->ops.items[i].stream_class;
    for (uint32_t i = 0; i < p->temp_count; i++)
        p->place[i] = module->buffers.items[made->temp_buffers[i]].place;
}

bool build_problem(const struct problem_source *from, struct diagnostics *d,
                   struct block_problem *made)
{
    const struct module *module = from->module;
    const struct dependencies *dependencies = &module->dependencies[from->block];
    struct problem *p = &made->problem;
    *p = (struct problem){dependencies->op_count, dependencies->node_count, dependencies->before,
                          dependencies->after, .source_order = dependencies->source_order};
    find_temporaries(from, made);
    if (is_placed(module))
        take_places(module, &module->blocks.items[from->block], made);
    p->size = NEW_ARRAY(uint64_t, p->temp_count);
    p->alignment = NEW_ARRAY(uint32_t, p->temp_count);
    uint64_t total = 0;
    for (uint32_t i = 0; i < p->temp_count; i++) {
        const struct buffer *buffer = &module->buffers.items[made->temp_buffers[i]];
        struct frame_size own = size_of(from, made->temp_buffers[i]);
        p->size[i] = gk_align_up(own.size, from->alignment);
        p->alignment[i] = MAX(own.alignment, from->alignment);
        total += p->size[i] + p->alignment[i];
        if (total > GKP_MAX_BYTES)
            return FAIL(d, buffer->location,
                        "with '%s', the temporaries add up to more than 2^56 bytes", buffer->name);
    }
    return take_costs(&module->blocks.items[from->block], from->estimates, d, p);
}

/* The first row is for effects, and each other for state that the block writes. */
struct csr find_shared(const struct module *module, const struct block *block, uint32_t *scratch,
                       uint32_t *row_count)
{
    uint32_t *row_of = scratch;
    index_list written = {0};
    pair_list pairs = {0};
    *row_count = 1;
    for (unsigned pass = 0; pass < 2; pass++)
        for (uint32_t i = 0; i < block->ops.count; i++) {
            const struct op *op = &block->ops.items[i];
            if (pass && op->effect && op->kind != CHECK_OP)
                PUSH(pairs, (struct pair){0, i});
            for (uint32_t k = 0; k < op->accesses.count; k++) {
                const struct access *access = op_access(module, op, k);
                if (!touches(access) ||
                    module->buffers.items[access->buffer].kind != GKRT_KIND_STATE)
                    continue;
                if ((access->mode & WRITES) && !row_of[access->buffer]) {
                    row_of[access->buffer] = (*row_count)++;
                    PUSH(written, access->buffer);
                }
                if (pass && row_of[access->buffer])
                    PUSH(pairs, (struct pair){row_of[access->buffer], i});
            }
        }
    struct csr shared = csr_from_pairs(&pairs, *row_count, (uint32_t)block->ops.count);
    free(pairs.items);
    EACH(buffer, written)
        row_of[*buffer] = 0;
    free(written.items);
    return shared;
}
