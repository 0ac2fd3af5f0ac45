#include "compiler/ir/extract.h"

struct extractor new_extractor(struct module *module)
{
    invalidate_analyses(module);
    const replica_list *replicas = &module->replicas;
    size_t count = module->buffers.count;
    struct extractor from = {module,
                             {NEW_ARRAY(uint32_t, count), count, count},
                             NEW_ARRAY(struct keyed, replicas->count)};
    for (uint32_t i = 0; i < replicas->count; i++)
        from.replicas[i] =
            (struct keyed){(uint64_t)replicas->items[i].entry << 32 | replicas->items[i].buffer, i};
    sort_keyed(from.replicas, replicas->count);
    return from;
}

void extractor_free(struct extractor *from)
{
    free(from->numbers.items);
    free(from->replicas);
}

/* Gives the op copies of its arguments and accesses in `to`. Buffers keep their numbers. */
static void copy_operands(struct module *to, const struct module *from, struct op *op)
{
    struct op old = *op;
    op->arguments.first = (uint32_t)to->arguments.count;
    APPEND(to->arguments, from->arguments.items + old.arguments.first, old.arguments.count);
    op->accesses = (struct span){(uint32_t)to->accesses.count, own_accesses(&old)};
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        struct access access = *op_access(from, &old, i);
        if (access.box != NONE && access.buffer != NONE) {
            int64_t whole[2 * GKRT_MAX_RANK];
            const int64_t *box = from->coords.items + access.box;
            access.box = (uint32_t)to->coords.count;
            APPEND(to->coords, box, 2 * (size_t)whole_box(from, access.buffer, whole));
        }
        PUSH(to->accesses, access);
    }
}

static uint32_t take_buffer(struct extractor *from, struct extract *x, uint32_t buffer)
{
    uint32_t *number = &from->numbers.items[buffer];
    if (*number)
        return *number - 1;
    struct buffer taken = from->module->buffers.items[buffer];
    if (taken.kind == KIND_TEMP) {
        size_t own = 0, end = x->blocks.count; /* the blocks are in ascending order */
        while (own + 1 < end) {
            size_t middle = own + (end - own) / 2;
            *(x->blocks.items[middle] <= taken.block ? &own : &end) = middle;
        }
        taken.kind =
            x->blocks.items[own] == taken.block || !taken.size ? KIND_TEMP : GKRT_KIND_INOUT;
        taken.block = (uint32_t)own;
    }
    PUSH(x->module.buffers, taken);
    PUSH(x->buffers, buffer);
    return (*number = (uint32_t)x->buffers.count) - 1;
}

/* The block and all its bodies, breadth first, which is the order that the module has them in. */
static void take_blocks(const struct module *from, struct extract *x, uint32_t root)
{
    struct module *to = &x->module;
    index_list parents = {0};
    PUSH(x->blocks, root);
    PUSH(parents, NONE);
    for (uint32_t i = 0; i < x->blocks.count; i++) {
        const struct block *original = &from->blocks.items[x->blocks.items[i]];
        struct block block = *original;
        block.parent = parents.items[i];
        memset(&block.ops, 0, sizeof block.ops);
        APPEND(block.ops, original->ops.items, original->ops.count);
        EACH(op, block.ops) {
            copy_operands(to, from, op);
            if (op->control == NONE)
                continue;
            PUSH(x->controls, op->control);
            PUSH(to->controls, from->controls.items[op->control]);
            op->control = (uint32_t)to->controls.count - 1;
            EACH_BODY(body, to, op) {
                PUSH(x->blocks, *body);
                PUSH(parents, i);
                *body = (uint32_t)x->blocks.count - 1;
            }
        }
        PUSH(to->blocks, block);
    }
    free(parents.items);
}

static void take_replicas(struct extractor *from, struct extract *x)
{
    const replica_list *all = &from->module->replicas;
    uint64_t entry = x->module.blocks.items[0].entry;
    for (uint32_t i = 0; i < x->buffers.count; i++) {
        uint32_t found = find_keyed(from->replicas, all->count, entry << 32 | x->buffers.items[i]);
        if (found == NONE)
            continue;
        struct replica replica = all->items[found];
        replica.buffer = i;
        replica.family = take_buffer(from, x, replica.family);
        PUSH(x->module.replicas, replica);
    }
}

struct extract extract_block(struct extractor *from, uint32_t block)
{
    const struct module *whole = from->module;
    struct extract x = {.module = {whole->context, whole->level,
                                   .tensor_count = whole->tensor_count, .entry_count = 1}};
    take_blocks(whole, &x, block);
    EACH(access, x.module.accesses)
        if (access->buffer != NONE)
            access->buffer = take_buffer(from, &x, access->buffer);
    take_replicas(from, &x);
    EACH(buffer, x.buffers)
        from->numbers.items[*buffer] = 0;
    return x;
}

static void put_block_back(struct module *whole, struct extract *x, uint32_t number)
{
    struct block *block = &x->module.blocks.items[number],
                 *original = &whole->blocks.items[x->blocks.items[number]];
    EACH(op, block->ops) {
        copy_operands(whole, &x->module, op);
        for (uint32_t i = 0; i < op->accesses.count; i++) {
            struct access *access = edit_access(whole, op, i);
            access->buffer = access->buffer == NONE ? NONE : x->buffers.items[access->buffer];
        }
        op->control = op->control == NONE ? NONE : x->controls.items[op->control];
    }
    block->parent = original->parent;
    free(original->ops.items);
    *original = *block;
    *block = (struct block){0};
}

void put_back(struct extractor *from, struct extract *x)
{
    struct module *whole = from->module;
    for (size_t i = x->buffers.count; i < x->module.buffers.count; i++) {
        struct buffer made = x->module.buffers.items[i];
        made.block = x->blocks.items[made.block];
        PUSH(x->buffers, (uint32_t)whole->buffers.count);
        PUSH(whole->buffers, made);
        PUSH(from->numbers, 0);
    }
    for (uint32_t i = 0; i < x->blocks.count; i++)
        put_block_back(whole, x, i);
    whole->level = x->module.level;
    module_free(&x->module);
    free(x->blocks.items);
    free(x->buffers.items);
    free(x->controls.items);
}
