/* A graph's list of blocks: entries first, and every body after the block that holds it. */
#include "compiler/ir/module.h"

void order_blocks(struct graph *graph, bool keeps_first)
{
    uint32_t *numbers = NEW_ARRAY(uint32_t, graph->blocks.count);
    index_list order = {0};
    for (uint32_t i = 0; i < graph->blocks.count; i++) {
        numbers[i] = NONE;
        if (graph->blocks.items[i].parent == NONE && (i > 0 || keeps_first))
            PUSH(order, i);
    }
    graph->entry_count = (uint32_t)order.count;
    struct block *blocks = NEW_ARRAY(struct block, graph->blocks.capacity);
    for (uint32_t i = 0; i < order.count; i++) {
        struct block *block = &blocks[numbers[order.items[i]] = i];
        *block = graph->blocks.items[order.items[i]];
        block->parent = block->parent == NONE ? NONE : numbers[block->parent];
        block->entry = numbers[block->entry];
        EACH(op, block->ops)
            EACH_BODY(body, graph, op) {
                PUSH(order, *body);
                *body = (uint32_t)order.count - 1;
            }
    }
    for (uint32_t i = 0; i < graph->blocks.count; i++)
        if (numbers[i] == NONE)
            free(graph->blocks.items[i].ops.items);
    EACH(buffer, graph->buffers)
        if (buffer->kind == KIND_TEMP && buffer->block != NONE)
            buffer->block = numbers[buffer->block];
    free(graph->blocks.items);
    graph->blocks.items = blocks;
    graph->blocks.count = order.count;
    free(order.items);
    free(numbers);
}

block_list copy_blocks(const struct graph *graph)
{
    block_list blocks = {0};
    APPEND(blocks, graph->blocks.items, graph->blocks.count);
    EACH(block, blocks) {
        struct block original = *block;
        block->ops.items = NULL;
        block->ops.count = block->ops.capacity = 0;
        APPEND(block->ops, original.ops.items, original.ops.count);
    }
    return blocks;
}

void copy_accesses(struct graph *graph)
{
    EACH(block, graph->blocks)
        EACH(op, block->ops) {
            struct gkp_range own = {(uint32_t)graph->accesses.count, own_accesses(op)};
            RESERVE(graph->accesses, own.count);
            APPEND(graph->accesses, op_access(graph, op, 0), own.count);
            op->accesses = own;
        }
}

bool find_entry(const struct graph *graph, const char *name, struct diagnostics *d, size_t *block)
{
    struct suggestion suggestion = {.typed = name};
    for (*block = 0; *block < graph->entry_count; ++*block) {
        if (strcmp(graph->blocks.items[*block].name, name) == 0)
            return true;
        consider_name(&suggestion, graph->blocks.items[*block].name);
    }
    return FAIL(d, NULL, "the graph has no entry named '%s'%s", name, suggestion_text(&suggestion));
}
