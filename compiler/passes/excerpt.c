#include "compiler/passes/excerpt.h"

struct excerpter new_excerpter(struct fitting *f)
{
    const mirror_list *mirrors = &f->variant.mirrors;
    struct excerpter from = {f, .mirrors = NEW_ARRAY(struct keyed, mirrors->count)};
    for (uint32_t i = 0; i < mirrors->count; i++)
        from.mirrors[i] =
            (struct keyed){(uint64_t)mirrors->items[i].entry << 32 | mirrors->items[i].buffer, i};
    sort_keyed(from.mirrors, mirrors->count);
    size_t count = f->arrangement.graph->buffers.count;
    from.numbers = (index_list){NEW_ARRAY(uint32_t, count), count, count};
    return from;
}

void excerpter_free(struct excerpter *from)
{
    free(from->numbers.items);
    free(from->mirrors);
}

static struct graph *graph_of(const struct excerpt *x)
{
    return x->from->fitting->arrangement.graph;
}

/* A temporary of an outer block outlasts the excerpt's entry, as an inout does. */
static uint32_t take_buffer(struct excerpt *x, uint32_t buffer)
{
    uint32_t *number = &x->from->numbers.items[buffer];
    if (*number)
        return *number - 1;
    struct buffer taken = x->graph.buffers.items[buffer];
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
    PUSH(graph_of(x)->buffers, taken);
    PUSH(x->buffers, buffer);
    return (*number = (uint32_t)x->buffers.count) - 1;
}

/* The block and all its bodies, in the graph's order. */
static void take_blocks(struct excerpt *x, uint32_t root)
{
    struct graph *graph = graph_of(x);
    index_list parents = {0};
    PUSH(x->blocks, root);
    PUSH(parents, NONE);
    for (uint32_t i = 0; i < x->blocks.count; i++) {
        struct block *original = &x->graph.blocks.items[x->blocks.items[i]];
        PUSH(graph->blocks, *original);
        graph->blocks.items[i].parent = parents.items[i];
        EACH(op, original->ops) {
            if (op->control == NONE)
                continue;
            PUSH(x->controls, op->control);
            PUSH(graph->controls, x->graph.controls.items[op->control]);
            op->control = (uint32_t)graph->controls.count - 1;
            EACH_BODY(body, graph, op) {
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
    struct graph *graph = graph_of(x);
    EACH(block, graph->blocks)
        EACH(op, block->ops) {
            struct gkp_range own = {(uint32_t)graph->accesses.count, own_accesses(op)};
            for (uint32_t i = 0; i < own.count; i++) {
                struct access access = *op_access(&x->graph, op, i);
                access.buffer = access.buffer == NONE ? NONE : take_buffer(x, access.buffer);
                PUSH(graph->accesses, access);
            }
            op->accesses = own;
        }
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = ((const struct keyed *)left)->key, b = ((const struct keyed *)right)->key;
    return (a > b) - (a < b);
}

static void take_mirrors(struct excerpt *x, mirror_list *taken)
{
    const mirror_list *all = &x->fitting.variant.mirrors;
    uint64_t entry = graph_of(x)->blocks.items[0].entry;
    for (uint32_t i = 0; i < x->buffers.count; i++) {
        const struct keyed wanted = {.key = entry << 32 | x->buffers.items[i]},
                           *found = bsearch(&wanted, x->from->mirrors, all->count, sizeof wanted,
                                            compare_keys);
        if (!found)
            continue;
        struct mirror mirror = all->items[found->item];
        mirror.buffer = i;
        mirror.family = take_buffer(x, mirror.family);
        PUSH(*taken, mirror);
    }
}

/* A profile knows ops by the graph's blocks. */
static void take_advice_for(struct excerpt *x, struct arrangement *a)
{
    x->advice = *a->advice;
    x->advice.calls.of = NEW_ARRAY(uint32_t *, x->blocks.count);
    for (size_t i = 0; i < x->blocks.count; i++)
        x->advice.calls.of[i] = a->advice->calls.of[x->blocks.items[i]];
    a->advice = &x->advice;
}

/* The graph's other tables only grow, so the excerpt uses them as they are. */
static void replace_tables(struct graph *graph, const struct graph *with)
{
    graph->buffers = with->buffers;
    graph->blocks = with->blocks;
    graph->entry_count = with->entry_count;
    graph->controls = with->controls;
    graph->accesses = with->accesses;
}

void begin_excerpt(struct excerpter *from, uint32_t block, struct excerpt *x)
{
    struct fitting *f = from->fitting;
    struct graph *graph = f->arrangement.graph;
    *x = (struct excerpt){from, *graph, .fitting = *f};
    replace_tables(graph, &(struct graph){.entry_count = 1});
    f->variant = (struct variant_graph){.is_placed = f->variant.is_placed};
    take_blocks(x, block);
    take_accesses(x);
    take_mirrors(x, &f->variant.mirrors);
    EACH(buffer, x->buffers)
        from->numbers.items[*buffer] = 0;
    if (f->arrangement.advice)
        take_advice_for(x, &f->arrangement);
    if (x->graph.blocks.items[block].parent != NONE) {
        f->goal.in_flight = 1;
        f->arrangement.handicaps = NULL;
    }
    analyse_draft(f);
}

/* Gives the graph a block's ops, which then no longer belong to the excerpt. */
static void return_block(struct excerpt *x, struct block *block, struct block *original)
{
    struct graph *graph = graph_of(x);
    EACH(op, block->ops) {
        struct gkp_range own = {(uint32_t)x->graph.accesses.count, own_accesses(op)};
        for (uint32_t i = 0; i < own.count; i++) {
            struct access access = *op_access(graph, op, i);
            access.buffer = access.buffer == NONE ? NONE : x->buffers.items[access.buffer];
            PUSH(x->graph.accesses, access);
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
    struct graph *graph = graph_of(x);
    for (size_t i = x->buffers.count; i < graph->buffers.count; i++) {
        struct buffer made = graph->buffers.items[i];
        made.block = x->blocks.items[made.block];
        PUSH(x->buffers, (uint32_t)x->graph.buffers.count);
        PUSH(x->graph.buffers, made);
        PUSH(x->from->numbers, 0);
    }
    for (size_t i = 0; i < x->blocks.count; i++)
        return_block(x, &graph->blocks.items[i], &x->graph.blocks.items[x->blocks.items[i]]);
    x->fitting.variant.is_placed = f->variant.is_placed;
    variant_graph_free(&f->variant);
    free(graph->buffers.items);
    free(graph->controls.items);
    free(graph->accesses.items);
    replace_tables(graph, &x->graph);
    x->fitting.search = f->search;
    *f = x->fitting;
    free(x->blocks.items);
    free(x->buffers.items);
    free(x->controls.items);
    free(x->advice.calls.of);
}
