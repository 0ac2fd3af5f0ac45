#include "runtime/plan/clocks.h"

#include <string.h>
#include <sys/param.h>

static void merge_clock(uint32_t *clock, const uint32_t *clocks, uint32_t streams,
                        const struct gkp_op *ops, uint32_t earlier)
{
    for (uint32_t s = 0; s < streams; s++)
        clock[s] = MAX(clock[s], clocks[(size_t)earlier * streams + s]);
    clock[ops[earlier].stream] = MAX(clock[ops[earlier].stream], earlier + 1);
}

void gk_derive_clocks(const gkrt_plan *plan, uint32_t block, uint32_t streams, uint32_t *clocks)
{
    const struct gkp_op *ops = plan->ops.at + plan->blocks.at[block].ops.first;
    uint32_t issued[GKP_MAX_STREAMS];
    memset(issued, 0, streams * sizeof *issued);
    for (uint32_t i = 0; i < plan->blocks.at[block].ops.count; i++) {
        const struct gkp_op *op = &ops[i];
        uint32_t *clock = clocks + (size_t)i * streams;
        if (op->flags & GKP_OP_MERGED) {
            memcpy(clock, clock - streams, streams * sizeof *clock);
            clock[op->stream] -= !(op[-1].flags & GKP_OP_MERGED);
        } else {
            if (issued[op->stream])
                merge_clock(clock, clocks, streams, ops, issued[op->stream] - 1);
            for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++)
                merge_clock(clock, clocks, streams, ops, plan->waits.at[w].op);
            clock[op->stream] = i + 1;
        }
        issued[op->stream] = i + 1;
    }
}
