/* A copy of a target's graph to rewrite, which is then kept or thrown away. */
#include "compiler/passes/memory_limit.h"

struct variant_draft begin_draft(struct fitting *f)
{
    struct graph *graph = f->arrangement.graph;
    struct variant_draft draft = {
        f->variant,
        {graph->buffers.count, graph->accesses.count, graph->arguments.count, graph->edges.count}};
    f->variant.blocks = graph->blocks = copy_blocks(graph);
    f->variant.dependencies = NULL;
    f->variant.mirrors = (mirror_list){0};
    APPEND(f->variant.mirrors, draft.before.mirrors.items, draft.before.mirrors.count);
    copy_accesses(graph);
    return draft;
}

void analyse_draft(struct fitting *f)
{
    struct graph *graph = f->arrangement.graph;
    if (f->variant.is_placed)
        frame_bodies(graph);
    f->variant.dependencies = NEW_ARRAY(struct dependencies, graph->blocks.count);
    analyse_variant(graph, f->variant.dependencies);
    f->variant.blocks = graph->blocks;
}

void settle_draft(struct fitting *f, struct variant_draft *draft, bool is_kept)
{
    struct graph *graph = f->arrangement.graph;
    if (is_kept) {
        if (draft->before.dependencies != f->original->dependencies)
            variant_graph_free(&draft->before);
        return;
    }
    variant_graph_free(&f->variant);
    f->variant = draft->before;
    graph->blocks = f->variant.blocks;
    graph->buffers.count = draft->marks.buffers;
    graph->accesses.count = draft->marks.accesses;
    graph->arguments.count = draft->marks.arguments;
    graph->edges.count = draft->marks.edges;
}

struct access whole_access(const struct graph *graph, uint32_t buffer, const struct place *place)
{
    const struct buffer *b = &graph->buffers.items[buffer];
    return (struct access){buffer, b->layout, NONE, NONE, .rank = b->rank, .place = place};
}

struct op new_transfer(struct graph *graph, const struct place *place, struct access to,
                       struct access from)
{
    to.location = home_of(graph, to.buffer);
    from.location = home_of(graph, from.buffer);
    struct op op = new_copy(graph, &(struct op){.place = place}, to, from);
    route_copy(graph, &op);
    op.is_for_limit = true;
    op.source = NONE;
    return op;
}
