/* A CUDA graph's arguments are fixed while it runs. So the host drives every loop and branch in
 * which an index reaches anything, and every one that holds an op which the host must issue. */
#include "compiler/ir/scalar_ranges.h"
#include "compiler/passes/launches.h"

static bool uses_loop_index(struct module *module, const struct op *op)
{
    bool uses = false;
    for (uint32_t i = op->arguments.first; i < op->arguments.first + op->arguments.count; i++)
        uses |= !module->arguments.items[i].is_tensor &&
                depends_on_loop_index(module, module->arguments.items[i].index);
    for (uint32_t i = 0; i < op->accesses.count; i++)
        for (uint32_t s = op_access(module, op, i)->dynamic_offset; s != NONE;
             s = module->context->dynamic_offsets.items[s].next)
            uses |=
                depends_on_loop_index(module, module->context->dynamic_offsets.items[s].expression);
    for (int i = 0; op->launch != NONE && i < GKP_LAUNCH_FIELDS; i++)
        uses |= depends_on_loop_index(module, op_launch(module, op)->fields[i]);
    return uses;
}

void mark_host_driven(struct module *module)
{
    for (size_t block = module->blocks.count; block-- > 0;)
        EACH(op, module->blocks.items[block].ops)
            EACH_BODY(body, module, op) {
                op->by_host |= uses_loop_index(module, op);
                EACH(inner, module->blocks.items[*body].ops)
                    op->by_host |= inner->by_host || uses_loop_index(module, inner);
            }
}
