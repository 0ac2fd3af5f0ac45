#include "compiler/report/report.h"

#include "compiler/cost/machine.h"

static const struct gkp_target *find_target(const gkrt_plan *plan, const char *name,
                                            struct diagnostics *d)
{
    const struct gkp_target *first = plan->targets.at, *end = first + plan->targets.count, *t;
    for (t = first; t < end; t++)
        if (!name || strcmp(name, gk_string(plan, t->name)) == 0)
            return t;
    for (t = first; t < end; t++)
        if (strcmp(name, backend_names[t->backend]) == 0)
            return t;
    struct pool pool = {0};
    const char *names = "";
    for (t = first; t < end; t++)
        names =
            pool_format(&pool, "%s%s%s", names, t == first ? "" : ", ", gk_string(plan, t->name));
    report_error(d, NULL, "the plan has no target '%s'; it has %s", name, names);
    pool_free(&pool);
    return NULL;
}

/* An op starts once the op before it on its stream and all that it waits for have finished. */
static void predict_times(struct report *r)
{
    uint64_t *free_at = NEW_ARRAY(uint64_t, r->target->streams.count);
    r->start = NEW_ARRAY(uint64_t, r->op_count);
    r->issued_at = NEW_ARRAY(uint32_t, r->op_count);
    for (uint32_t i = 0; i < r->op_count; i++) {
        const struct gkp_op *op = &r->ops[i];
        r->start[i] = free_at[op->stream];
        for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++) {
            uint32_t other = r->plan->waits.at[w].op;
            r->start[i] = MAX(r->start[i], r->start[other] + r->ops[other].cost);
        }
        free_at[op->stream] = r->start[i] + op->cost;
        r->issued_at[op->position] = i;
        r->work += op->cost;
        r->stream_count = MAX(r->stream_count, op->stream + 1);
        r->stage_count = MAX(r->stage_count, op->stage + 1);
    }
    free(free_at);
}

/* A stage's cost is the time by which it extends the run. */
static void group_stages(struct report *r)
{
    pair_list members = {0};
    for (uint32_t i = 0; i < r->op_count; i++)
        PUSH(members, (struct pair){r->ops[i].stage, i});
    r->stages = rows_from_pairs(&members, r->stage_count, r->op_count);
    free(members.items);
    r->stage_cost = NEW_ARRAY(uint64_t, r->stage_count);
    for (uint32_t stage = 0; stage < r->stage_count; stage++) {
        uint64_t before = r->total_cost;
        EACH_IN_ROW(i, r->stages, stage)
            r->total_cost = MAX(r->total_cost, r->start[*i] + r->ops[*i].cost);
        r->stage_cost[stage] = r->total_cost - before;
        r->widest_stage = MAX(r->widest_stage, row_length(r->stages, stage));
    }
}

static void list_buffers(struct report *r)
{
    const gkrt_plan *plan = r->plan;
    r->buffer_numbers = NEW_ARRAY(uint32_t, plan->buffers.count);
    for (uint32_t i = r->target->buffers.first; i < gk_end(r->target->buffers); i++) {
        const struct gkp_buffer *buffer = &plan->buffers.at[i];
        if (buffer->tensor == GKP_NONE && buffer->block != r->entry->block)
            continue;
        r->buffer_numbers[i] = (uint32_t)r->buffers.count;
        PUSH(r->buffers, i);
        if (buffer->tensor == GKP_NONE) {
            r->unshared_size += gk_align_up(buffer->size, buffer->alignment);
            r->temporary_count++;
        }
    }
    r->arena_size = plan->arenas.at[r->target->arenas.first].size;
    for (uint32_t i = r->target->blocks.first; i < gk_end(r->target->blocks); i++)
        r->memory_bound = MAX(r->memory_bound, plan->blocks.at[i].memory_bound);
}

bool make_report(const gkrt_plan *plan, const char *target, const char *entry,
                 struct diagnostics *d, struct report *r)
{
    *r = (struct report){.plan = plan, .target = find_target(plan, target, d)};
    if (!r->target)
        return false;
    if (gk_find_entry(plan, r->target, entry, &r->entry) != GKRT_OK)
        return FAIL(d, NULL, "%s", gkrt_last_error());
    r->block = &plan->blocks.at[r->entry->block];
    r->ops = plan->ops.at + r->block->ops.first;
    r->op_count = r->block->ops.count;
    predict_times(r);
    group_stages(r);
    list_buffers(r);
    return true;
}

void report_free(struct report *report)
{
    free(report->start);
    free(report->issued_at);
    rows_free(&report->stages);
    free(report->stage_cost);
    free(report->buffers.items);
    free(report->buffer_numbers);
}
