#include "compiler/passes/placement.h"

bool needs_placing(const struct graph *graph)
{
    bool needs = false;
    EACH(buffer, graph->buffers)
        needs |= buffer->location > 0;
    EACH(block, graph->blocks)
        EACH(op, block->ops)
            needs |= op->location > 0 || is_called_on_host(op);
    return needs;
}

void place_graph(struct graph *graph, mirror_list *mirrors)
{
    locate_all(graph);
    add_refreshes(graph);
    make_mirrors(graph, mirrors);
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
    free(variant->mirrors.items);
    *variant = (struct variant_graph){0};
}
