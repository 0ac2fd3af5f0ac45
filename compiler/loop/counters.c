/* A reduction that blocks share counts them in a word that it leaves at 0, so one fill serves all
 * of an entry's. */
#include "compiler/loop/lower.h"

struct access take_from_tally(struct lowerer *l, const struct op *op, int64_t count)
{
    uint32_t entry = l->graph->blocks.items[l->block].entry;
    struct tally *tally = NULL;
    while (l->newest_tallies.count <= entry)
        PUSH(l->newest_tallies, NONE);
    for (uint32_t i = l->newest_tallies.items[entry]; i != NONE; i = l->tallies.items[i].older)
        if (l->tallies.items[i].like.location == op->location)
            tally = &l->tallies.items[i];
    if (!tally) {
        uint32_t buffer = new_line_buffer(l, "(counters)", op, GKRT_U32, 1);
        l->graph->buffers.items[buffer].block = entry;
        l->graph->buffers.items[buffer].is_counters = true;
        PUSH(l->tallies, (struct tally){entry, l->newest_tallies.items[entry], *op, buffer, 0});
        l->newest_tallies.items[entry] = (uint32_t)l->tallies.count - 1;
        tally = &l->tallies.items[l->tallies.count - 1];
    }
    tally->count += count;
    struct buffer *buffer = &l->graph->buffers.items[tally->buffer];
    buffer->size = (uint64_t)tally->count * sizeof(uint32_t);
    buffer->layout = intern_layout(l->graph, &(struct gkp_axis){(uint64_t)tally->count, 1}, 1);
    return stretch_of(l->graph, tally->buffer, tally->count - count, count, op);
}

void settle_tallies(struct lowerer *l)
{
    struct graph *graph = l->graph;
    EACH(tally, l->tallies) {
        struct block *block = &graph->blocks.items[tally->entry];
        struct op fill = start_op(graph, &tally->like, GKP_FILL);
        fill.name = "fill";
        fill.bytes = (double)tally->count * sizeof(uint32_t);
        pass_tensor(graph, &fill, stretch_of(graph, tally->buffer, 0, tally->count, &fill),
                    GKRT_U32, GKP_WRITE);
        pass_value(graph, &fill, constant_expression(graph, gk_integer(0)), GKRT_U32);
        PUSH(block->ops, fill);
        memmove(block->ops.items + 1, block->ops.items, (block->ops.count - 1) * sizeof fill);
        block->ops.items[0] = fill;
    }
}
