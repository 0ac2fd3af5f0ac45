/* A CUDA graph's arguments are fixed while it runs. So the host drives every loop and branch in
 * which an index reaches anything, and every one that holds an op which the host must issue. */
#include "compiler/ir/ranges.h"
#include "compiler/passes/launches.h"

static bool uses_an_index(struct graph *graph, const struct op *op)
{
    bool uses = false;
    for (uint32_t i = op->arguments.first; i < op->arguments.first + op->arguments.count; i++)
        uses |= !graph->arguments.items[i].is_tensor &&
                has_index(graph, graph->arguments.items[i].index);
    for (uint32_t i = 0; i < op->accesses.count; i++)
        for (uint32_t s = op_access(graph, op, i)->shift; s != NONE;
             s = graph->shifts.items[s].next)
            uses |= has_index(graph, graph->shifts.items[s].expression);
    for (int i = 0; op->launch != NONE && i < GKP_LAUNCH_FIELDS; i++)
        uses |= has_index(graph, graph->launches.items[op->launch].fields[i]);
    return uses;
}

void mark_host_driven(struct graph *graph)
{
    for (size_t block = graph->blocks.count; block-- > 0;)
        EACH(op, graph->blocks.items[block].ops)
            EACH_BODY(body, graph, op) {
                op->by_host |= uses_an_index(graph, op);
                EACH(inner, graph->blocks.items[*body].ops)
                    op->by_host |= inner->by_host || uses_an_index(graph, inner);
            }
}
