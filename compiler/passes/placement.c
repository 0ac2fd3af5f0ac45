#include "compiler/passes/placement.h"

#include "compiler/ir/dependencies.h"
#include "compiler/passes/dead_code.h"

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

void place_module(struct module *module)
{
    invalidate_analyses(module);
    assign_places(module);
    add_coherence_copies(module);
    make_replicas(module);
    module->level = PLACED_LEVEL;
}

void analyse_after_rewriting(struct module *module)
{
    if (is_placed(module))
        add_body_frames(module);
    drop_dead_copies(module);
    find_dependencies(module);
}

bool check_global_places(const struct module *module, struct diagnostics *d)
{
    EACH(global, module->context->globals) {
        const struct buffer *buffer = &module->buffers.items[(*global)->buffer];
        if (is_placed(module) && buffer->place == GKP_PINNED)
            return FAIL(d, buffer->location,
                        "'%s' is a variable of host code, which a GPU cannot copy; go through a "
                        "temporary, and copy that in a block 'on host { ... }'",
                        buffer->name);
    }
    return true;
}
