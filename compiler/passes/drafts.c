/* A copy of a target's graph to rewrite, which is then kept or thrown away. */
#include "compiler/passes/memory_limit.h"

struct variant_draft begin_draft(struct fitting *f)
{
    struct module *module = f->arrangement.module;
    struct variant_draft draft = {f->variant,
                                  {module->buffers.count, module->accesses.count,
                                   module->arguments.count, module->edges.count}};
    f->variant.blocks = module->blocks = copy_blocks(module);
    f->variant.dependencies = NULL;
    f->variant.replicas = (replica_list){0};
    APPEND(f->variant.replicas, draft.before.replicas.items, draft.before.replicas.count);
    copy_accesses(module);
    return draft;
}

void analyse_draft(struct fitting *f)
{
    struct module *module = f->arrangement.module;
    if (f->variant.is_placed)
        frame_bodies(module);
    f->variant.dependencies = NEW_ARRAY(struct dependencies, module->blocks.count);
    analyse_variant(module, f->variant.dependencies);
    f->variant.blocks = module->blocks;
}

void settle_draft(struct fitting *f, struct variant_draft *draft, bool is_kept)
{
    struct module *module = f->arrangement.module;
    if (is_kept) {
        if (draft->before.dependencies != f->original->dependencies)
            variant_graph_free(&draft->before);
        return;
    }
    variant_graph_free(&f->variant);
    f->variant = draft->before;
    module->blocks = f->variant.blocks;
    module->buffers.count = draft->marks.buffers;
    module->accesses.count = draft->marks.accesses;
    module->arguments.count = draft->marks.arguments;
    module->edges.count = draft->marks.edges;
}

struct access whole_access(const struct module *module, uint32_t buffer,
                           const struct location *location)
{
    const struct buffer *b = &module->buffers.items[buffer];
    return (struct access){buffer, b->layout, NONE, NONE, .rank = b->rank, .location = location};
}

struct op new_transfer(struct module *module, const struct location *location, struct access to,
                       struct access from)
{
    to.place = home_of(module, to.buffer);
    from.place = home_of(module, from.buffer);
    struct op op = new_copy(module, &(struct op){.location = location}, to, from);
    route_copy(module, &op);
    op.is_for_limit = true;
    op.source = NONE;
    return op;
}
