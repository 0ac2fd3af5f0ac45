/* A module's list of blocks: entries first, and every body after the block that holds it. */
#include "compiler/ir/module.h"

void order_blocks(struct module *module, bool keeps_first)
{
    uint32_t *numbers = NEW_ARRAY(uint32_t, module->blocks.count);
    index_list order = {0};
    for (uint32_t i = 0; i < module->blocks.count; i++) {
        numbers[i] = NONE;
        if (module->blocks.items[i].parent == NONE && (i > 0 || keeps_first))
            PUSH(order, i);
    }
    module->entry_count = (uint32_t)order.count;
    struct block *blocks = NEW_ARRAY(struct block, module->blocks.capacity);
    for (uint32_t i = 0; i < order.count; i++) {
        struct block *block = &blocks[numbers[order.items[i]] = i];
        *block = module->blocks.items[order.items[i]];
        block->parent = block->parent == NONE ? NONE : numbers[block->parent];
        block->entry = numbers[block->entry];
        EACH(op, block->ops)
            EACH_BODY(body, module, op) {
                PUSH(order, *body);
                *body = (uint32_t)order.count - 1;
            }
    }
    for (uint32_t i = 0; i < module->blocks.count; i++)
        if (numbers[i] == NONE)
            free(module->blocks.items[i].ops.items);
    EACH(buffer, module->buffers)
        if (buffer->kind == KIND_TEMP && buffer->block != NONE)
            buffer->block = numbers[buffer->block];
    free(module->blocks.items);
    module->blocks.items = blocks;
    module->blocks.count = order.count;
    free(order.items);
    free(numbers);
}

bool find_entry(const struct module *module, const char *name, struct diagnostics *d, size_t *block)
{
    struct suggestion suggestion = {.typed = name};
    for (*block = 0; *block < module->entry_count; ++*block) {
        if (strcmp(module->blocks.items[*block].name, name) == 0)
            return true;
        consider_name(&suggestion, module->blocks.items[*block].name);
    }
    return FAIL(d, NULL, "the graph has no entry named '%s'%s", name, suggestion_text(&suggestion));
}
