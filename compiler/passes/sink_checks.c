/* Moves a body's last check down to its end, where on a GPU it needs no conditional node. */
#include "compiler/passes/checks.h"

/* Whether a copy or a loop nest may run before the check of `test`. Without a dynamic offset it
 * cannot fault, and if it writes only temporaries, a failed run does not show that it ran. */
static bool may_precede(const struct module *module, const struct op *op, uint32_t test)
{
    EACH_ACCESS(access, module, op)
        if (access->dynamic_offset != NONE ||
            (writes_buffer(access) &&
             (access->buffer == test || module->buffers.items[access->buffer].kind != KIND_TEMP)))
            return false;
    return true;
}

void sink_last_checks(struct module *module)
{
    EACH(block, module->blocks) {
        struct op *ops = block->ops.items;
        size_t after = block->ops.count, end = after;
        while (after > 0 && (ops[after - 1].expression || ops[after - 1].kind == COPY_OP))
            after--;
        bool sinks = block->parent != NONE && after > 0 && ops[after - 1].kind == CHECK_OP;
        for (size_t i = after; sinks && i < end; i++)
            sinks = may_precede(module, &ops[i], op_access(module, &ops[after - 1], 0)->buffer);
        if (!sinks)
            continue;
        struct op check = ops[after - 1];
        memmove(ops + after - 1, ops + after, (end - after) * sizeof *ops);
        ops[end - 1] = check;
    }
}
