#include "compiler/passes/placement.h"

bool needs_placing(const struct module *module)
{
    bool needs = false;
    EACH(buffer, module->buffers)
        needs |= buffer->place > 0;
    EACH(block, module->blocks)
        EACH(op, block->ops)
            needs |= op->place > 0 || is_called_on_host(op);
    return needs;
}

void place_module(struct module *module, replica_list *replicas)
{
    assign_places(module);
    add_coherence_copies(module);
    make_replicas(module, replicas);
}

void variant_graph_free(struct variant_graph *variant)
{
    for (size_t i = 0; i < variant->blocks.count; i++) {
        if (variant->dependencies)
            dependencies_free(&variant->dependencies[i]);
        free(variant->blocks.items[i].ops.items);
    }
    free(variant->blocks.items);
    free(variant->dependencies);
    free(variant->replicas.items);
    *variant = (struct variant_graph){0};
}
