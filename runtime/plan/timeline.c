#include "runtime/plan/timeline.h"

#include <stdlib.h>
#include <sys/param.h>

/* An op starts once the op before it on its stream and all that it waits for have finished. */
static void predict_times(const gkrt_plan *plan, const struct gkp_op *ops, uint32_t count,
                          uint64_t lead, struct gk_timeline *t)
{
    uint64_t free_at[GKP_MAX_STREAMS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct gkp_op *op = &ops[i];
        t->start[i] = MAX(free_at[op->stream], lead);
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

/* The arrays are one allocation. There are no more stages than ops. */
static gkrt_status build_timeline(const gkrt_plan *plan, const struct gkp_block *block,
                                  struct gk_timeline *t)
{
    struct gkp_range ops = block->ops;
    size_t room = (size_t)ops.count + 1;
    t->start = calloc(room, 2 * sizeof(uint64_t) + sizeof(double) + 4 * sizeof(uint32_t));
    if (!t->start)
        return GK_OUT_OF_MEMORY();
    t->stage_cost = t->start + room;
    t->stage_microseconds = (void *)(t->stage_cost + room);
    t->order = (void *)(t->stage_microseconds + room);
    t->issued_at = t->order + room;
    t->stage_ops = t->issued_at + room;
    t->stage_starts = t->stage_ops + room;
    predict_times(plan, plan->ops.at + ops.first, ops.count, block->lead, t);
    group_stages(plan->ops.at + ops.first, ops.count, t);
    return GKRT_OK;
}

gkrt_status gk_find_timeline(const gkrt_plan *plan, uint32_t block,
                             const struct gk_timeline **timeline)
{
    gkrt_plan *keeper = (gkrt_plan *)plan;
    gk_lock_plan(keeper);
    if (!plan->timelines)
        keeper->timelines = calloc(plan->blocks.count, sizeof *plan->timelines);
    gkrt_status status = plan->timelines ? GKRT_OK : GK_OUT_OF_MEMORY();
    if (status == GKRT_OK && !plan->timelines[block].start)
        status = build_timeline(plan, &plan->blocks.at[block], &plan->timelines[block]);
    *timeline = status == GKRT_OK ? &plan->timelines[block] : NULL;
    pthread_mutex_unlock(&keeper->lock);
    return status;
}

void gk_free_timelines(gkrt_plan *plan)
{
    for (size_t i = 0; plan->timelines && i < plan->blocks.count; i++)
        free(plan->timelines[i].start);
    free(plan->timelines);
}
