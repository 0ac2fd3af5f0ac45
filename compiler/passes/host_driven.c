/* Finds the loops and branches that the host must drive. A CUDA graph's arguments are fixed while
 * it runs, so those are the ones in which an op depends on a loop index, and the ones that hold an
 * op which the host must issue. */
#include "compiler/ir/scalar_ranges.h"
#include "compiler/passes/launches.h"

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
