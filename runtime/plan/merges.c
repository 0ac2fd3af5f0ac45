/* Finds and validates merged launches. */
#include "runtime/plan/merges.h"

#include "runtime/plan/validate.h"

uint32_t gk_count_merged(const gkrt_plan *plan, uint32_t op, uint32_t end)
{
    uint32_t count = 1;
    while (op + count < end && (plan->ops.at[op + count].flags & GKP_OP_MERGED))
        count++;
    return count;
}

const struct gkp_merge *gk_find_merge(const gkrt_plan *plan, uint32_t op)
{
    size_t low = 0, high = plan->merges.count;
    while (plan->ops.at[op].flags & GKP_OP_MERGED)
        op--;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (plan->merges.at[middle].op == op)
            return &plan->merges.at[middle];
        if (plan->merges.at[middle].op < op)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static bool can_be_merged(const gkrt_plan *plan, const struct gkp_target *target,
                          const struct gkp_op *op)
{
    const struct gkp_stream *stream = gk_stream_of(plan, target, op);
    return target->backend != GKP_HOST && op->tag >= GKP_KERNEL && op->tag <= GKP_FILL &&
           !gk_calls_function(plan, op) && !(op->flags & GKP_OP_BY_HOST) &&
           stream->place < GKP_MAX_DEVICES && stream->stream_class == GKP_COMPUTE_STREAM;
}

gkrt_status gk_validate_merged(const gkrt_plan *plan, const struct gkp_target *target,
                               const struct gkp_op *op, uint32_t index)
{
    GK_REQUIRE(!(op->flags & GKP_OP_MERGED) ||
                   (index > 0 && op->stream == op[-1].stream && op->stage == op[-1].stage &&
                    op->waits.count == 0 && can_be_merged(plan, target, op) &&
                    can_be_merged(plan, target, op - 1)),
               "it cannot be launched with the op before it");
    return GKRT_OK;
}

gkrt_status gk_validate_merges(const gkrt_plan *plan)
{
    uint32_t next = 0;
    for (size_t i = 0; i < plan->merges.count; i++) {
        const struct gkp_merge *m = &plan->merges.at[i];
        uint32_t count = m->op >= next && m->op < plan->ops.count
                             ? gk_count_merged(plan, m->op, (uint32_t)plan->ops.count)
                             : 0;
        GK_REQUIRE(count > 1 && count <= GK_MOST_MERGED && m->release < GKP_RELEASE_COUNT &&
                       !(plan->ops.at[m->op].flags & GKP_OP_MERGED) &&
                       (m->dispatcher == GKP_NONE ||
                        (m->dispatcher < plan->dispatchers.count &&
                         m->stride >= sizeof(struct gk_merge_record) &&
                         m->stride % GK_RECORD_ALIGNMENT == 0 &&
                         sizeof(struct gk_merge_table) + (size_t)count * m->stride <=
                             plan->dispatchers.at[m->dispatcher].table_size)),
                   "merged launch %zu is malformed", i);
        next = m->op + count;
    }
    return GKRT_OK;
}
