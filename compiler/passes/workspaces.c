#include "compiler/passes/workspaces.h"

void size_host_workspaces(struct module *module, bool is_host_target)
{
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            if (!op->kernel || !op->kernel->has_host_workspace)
                continue;
            struct access *access = &module->accesses.items[op->accesses.first];
            struct buffer *buffer = &module->buffers.items[access->buffer];
            if (is_host_target || op->place == GKP_ON_HOST || is_called_on_host(op)) {
                buffer->size = (uint64_t)buffer->on_host->extents[0];
                buffer->padded = varying_axes(buffer->on_host) ? buffer->on_host : NULL;
                access->is_padded = buffer->padded != NULL;
                access->layout = buffer->declared.layout = buffer->layout =
                    intern_layout(module->context, &(struct axis){buffer->size, 1}, 1);
            }
            if (buffer->size == 0)
                access->buffer = NONE;
        }
}
