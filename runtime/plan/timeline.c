#include "runtime/plan/timeline.h"

#include <sys/param.h>

/* An op starts once the op before it on its stream and all that it waits for have finished. The ops
 * of a merged launch start together. */
static void predict_times(const gkrt_plan *plan, const struct gkp_op *ops, uint32_t count,
                          uint64_t lead, struct gk_timeline *t)
{
    uint64_t free_at[GKP_MAX_STREAMS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct gkp_op *op = &ops[i];
        t->start[i] = op->flags & GKP_OP_MERGED ? t->start[i - 1] : MAX(free_at[op->stream], lead);
        t->launch[i] = op->flags & GKP_OP_MERGED ? t->launch[i - 1] : t->launch_count++;
        for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++) {
            uint32_t other = plan->waits.at[w].op;
            t->start[i] = MAX(t->start[i], t->start[other] + ops[other].cost);
        }
        free_at[op->stream] = t->start[i] + op->cost;
        t->order[i] = op->position;
        t->issued_at[op->position] = i;
        t->work += op->alone;
        t->stream_count = MAX(t->stream_count, op->stream + 1);
        t->stage_count = MAX(t->stage_count, op->stage + 1);
    }
}

static void group_stages(const struct gkp_op *ops, uint32_t count, struct gk_timeline *t)
{
    for (uint32_t i = 0; i < count; i++) {
        t->stage_starts[ops[i].stage]++;
        t->stage_cost[ops[i].stage] = MAX(t->stage_cost[ops[i].stage], t->start[i] + ops[i].cost);
    }
    for (uint32_t stage = 0; stage < t->stage_count; stage++) {
        uint64_t end = MAX(t->total_cost, t->stage_cost[stage]);
        t->stage_cost[stage] = end - t->total_cost;
        t->stage_microseconds[stage] = (double)t->stage_cost[stage] / 1e6;
        t->total_cost = end;
        t->widest_stage = MAX(t->widest_stage, t->stage_starts[stage]);
        t->stage_starts[stage] += stage ? t->stage_starts[stage - 1] : 0;
    }
    t->stage_starts[t->stage_count] = count;
    for (uint32_t i = count; i-- > 0;)
        t->stage_ops[--t->stage_starts[ops[i].stage]] = ops[i].position;
}

/* There are no more stages than ops. `start` comes last, since it marks the timeline as built. */
static gkrt_status build_timeline(gkrt_plan *plan, const struct gkp_block *block,
                                  struct gk_timeline *t)
{
    struct gkp_range ops = block->ops;
    GK_TRY_NEW(&plan->heap, t->order, ops.count);
    GK_TRY_NEW(&plan->heap, t->issued_at, ops.count);
    GK_TRY_NEW(&plan->heap, t->launch, ops.count);
    GK_TRY_NEW(&plan->heap, t->stage_ops, ops.count);
    GK_TRY_NEW(&plan->heap, t->stage_starts, (size_t)ops.count + 1);
    GK_TRY_NEW(&plan->heap, t->stage_cost, ops.count);
    GK_TRY_NEW(&plan->heap, t->stage_microseconds, ops.count);
    GK_TRY_NEW(&plan->heap, t->start, ops.count);
    predict_times(plan, plan->ops.at + ops.first, ops.count, block->lead, t);
    group_stages(plan->ops.at + ops.first, ops.count, t);
    return GKRT_OK;
}

gkrt_status gk_find_timeline(const gkrt_plan *plan, uint32_t block,
                             const struct gk_timeline **timeline)
{
    gkrt_plan *keeper = (gkrt_plan *)plan;
    GK_LOCK_PLAN(keeper);
    if (!plan->timelines)
        GK_TRY_NEW(&keeper->heap, keeper->timelines, plan->blocks.count);
    if (!plan->timelines[block].start)
        GK_TRY(build_timeline(keeper, &plan->blocks.at[block], &plan->timelines[block]));
    *timeline = &plan->timelines[block];
    return GKRT_OK;
}
