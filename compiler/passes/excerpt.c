#include "compiler/passes/excerpt.h"

struct excerpter new_excerpter(struct fitting *f)
{
    const replica_list *replicas = &f->variant.replicas;
    struct excerpter from = {f, .replicas = NEW_ARRAY(struct keyed, replicas->count)};
    for (uint32_t i = 0; i < replicas->count; i++)
        from.replicas[i] =
            (struct keyed){(uint64_t)replicas->items[i].entry << 32 | replicas->items[i].buffer, i};
    sort_keyed(from.replicas, replicas->count);
    size_t count = f->arrangement.module->buffers.count;
    from.numbers = (index_list){NEW_ARRAY(uint32_t, count), count, count};
    return from;
}

void excerpter_free(struct excerpter *from)
{
    free(from->numbers.items);
    free(from->replicas);
}

static struct module *module_of(const struct excerpt *x)
{
    return x->from->fitting->arrangement.module;
}

/* A temporary of an outer block outlasts the excerpt's entry, as an inout does. */
static uint32_t take_buffer(struct excerpt *x, uint32_t buffer)
{
    uint32_t *number = &x->from->numbers.items[buffer];
    if (*number)
        return *number - 1;
    struct buffer taken = x->module.buffers.items[buffer];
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
    PUSH(module_of(x)->buffers, taken);
    PUSH(x->buffers, buffer);
    return (*number = (uint32_t)x->buffers.count) - 1;
}

/* The block and all its bodies, in the graph's order. */
static void take_blocks(struct excerpt *x, uint32_t root)
{
    struct module *module = module_of(x);
    index_list parents = {0};
    PUSH(x->blocks, root);
    PUSH(parents, NONE);
    for (uint32_t i = 0; i < x->blocks.count; i++) {
        struct block *original = &x->module.blocks.items[x->blocks.items[i]];
        PUSH(module->blocks, *original);
        module->blocks.items[i].parent = parents.items[i];
        EACH(op, original->ops) {
            if (op->control == NONE)
                continue;
            PUSH(x->controls, op->control);
            PUSH(module->controls, x->module.controls.items[op->control]);
            op->control = (uint32_t)module->controls.count - 1;
            EACH_BODY(body, module, op) {
                PUSH(x->blocks, *body);
                PUSH(parents, i);
                *body = (uint32_t)x->blocks.count - 1;
            }
        }
    }
    free(parents.items);
}

static void take_accesses(struct excerpt *x)
{
    struct module *module = module_of(x);
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            struct span own = {(uint32_t)module->accesses.count, own_accesses(op)};
            for (uint32_t i = 0; i < own.count; i++) {
                struct access access = *op_access(&x->module, op, i);
                access.buffer = access.buffer == NONE ? NONE : take_buffer(x, access.buffer);
                PUSH(module->accesses, access);
            }
            op->accesses = own;
        }
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = ((const struct keyed *)left)->key, b = ((const struct keyed *)right)->key;
    return (a > b) - (a < b);
}

static void take_replicas(struct excerpt *x, replica_list *taken)
{
    const replica_list *all = &x->fitting.variant.replicas;
    uint64_t entry = module_of(x)->blocks.items[0].entry;
    for (uint32_t i = 0; i < x->buffers.count; i++) {
        const struct keyed wanted = {.key = entry << 32 | x->buffers.items[i]},
                           *found = bsearch(&wanted, x->from->replicas, all->count, sizeof wanted,
                                            compare_keys);
        if (!found)
            continue;
        struct replica replica = all->items[found->item];
        replica.buffer = i;
        replica.family = take_buffer(x, replica.family);
        PUSH(*taken, replica);
    }
}

/* A profile knows ops by the graph's blocks. */
static void take_advice_for(struct excerpt *x, struct arrangement *a)
{
    x->profile = *a->profile;
    x->profile.calls.of = NEW_ARRAY(uint32_t *, x->blocks.count);
    for (size_t i = 0; i < x->blocks.count; i++)
        x->profile.calls.of[i] = a->profile->calls.of[x->blocks.items[i]];
    a->profile = &x->profile;
}

/* The graph's other tables only grow, so the excerpt uses them as they are. */
static void replace_tables(struct module *module, const struct module *with)
{
    module->buffers = with->buffers;
    module->blocks = with->blocks;
    module->entry_count = with->entry_count;
    module->controls = with->controls;
    module->accesses = with->accesses;
}

void begin_excerpt(struct excerpter *from, uint32_t block, struct excerpt *x)
{
    struct fitting *f = from->fitting;
    struct module *module = f->arrangement.module;
    *x = (struct excerpt){from, *module, .fitting = *f};
    replace_tables(module, &(struct module){.entry_count = 1});
    f->variant = (struct variant_graph){.is_placed = f->variant.is_placed};
    take_blocks(x, block);
    take_accesses(x);
    take_replicas(x, &f->variant.replicas);
    EACH(buffer, x->buffers)
        from->numbers.items[*buffer] = 0;
    if (f->arrangement.profile)
        take_advice_for(x, &f->arrangement);
    if (x->module.blocks.items[block].parent != NONE) {
        f->goal.in_flight = 1;
        f->arrangement.reserved_bytes = NULL;
    }
    analyse_draft(f);
}

/* Gives the graph a block's ops, which then no longer belong to the excerpt. */
static void return_block(struct excerpt *x, struct block *block, struct block *original)
{
    struct module *module = module_of(x);
    EACH(op, block->ops) {
        struct span own = {(uint32_t)x->module.accesses.count, own_accesses(op)};
        for (uint32_t i = 0; i < own.count; i++) {
            struct access access = *op_access(module, op, i);
            access.buffer = access.buffer == NONE ? NONE : x->buffers.items[access.buffer];
            PUSH(x->module.accesses, access);
        }
        op->accesses = own;
        op->control = op->control == NONE ? NONE : x->controls.items[op->control];
    }
    block->parent = original->parent;
    *original = *block;
    *block = (struct block){0};
}

void end_excerpt(struct excerpt *x)
{
    struct fitting *f = x->from->fitting;
    struct module *module = module_of(x);
    for (size_t i = x->buffers.count; i < module->buffers.count; i++) {
        struct buffer made = module->buffers.items[i];
        made.block = x->blocks.items[made.block];
        PUSH(x->buffers, (uint32_t)x->module.buffers.count);
        PUSH(x->module.buffers, made);
        PUSH(x->from->numbers, 0);
    }
    for (size_t i = 0; i < x->blocks.count; i++)
        return_block(x, &module->blocks.items[i], &x->module.blocks.items[x->blocks.items[i]]);
    x->fitting.variant.is_placed = f->variant.is_placed;
    variant_graph_free(&f->variant);
    free(module->buffers.items);
    free(module->controls.items);
    free(module->accesses.items);
    replace_tables(module, &x->module);
    x->fitting.search = f->search;
    *f = x->fitting;
    free(x->blocks.items);
    free(x->buffers.items);
    free(x->controls.items);
    free(x->profile.calls.of);
}
