#include "compiler/emit/report.h"

#include "compiler/base/status.h"
#include "compiler/schedule/machine.h"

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

static void list_buffers(struct report *r)
{
    const gkrt_plan *plan = r->plan;
    r->buffer_numbers = NEW_ARRAY(uint32_t, plan->buffers.count);
    bool *is_frame = NEW_ARRAY(bool, plan->buffers.count);
    for (uint32_t i = r->target->blocks.first + r->target->entries.count;
         i < gk_end(r->target->blocks); i++) {
        const struct gkp_op *owner = &plan->ops.at[plan->owners[i]];
        for (uint32_t k = GKP_FRAME_ARGUMENT; k < owner->arguments.count; k++)
            if (gk_argument_access(plan, owner, k)->buffer != GKP_NONE)
                is_frame[gk_argument_access(plan, owner, k)->buffer] = true;
    }
    for (uint32_t i = r->target->buffers.first; i < gk_end(r->target->buffers); i++) {
        const struct gkp_buffer *buffer = &plan->buffers.at[i];
        uint32_t entry = buffer->block;
        while (entry != GKP_NONE && plan->parents[entry] != GKP_NONE)
            entry = plan->parents[entry];
        if (buffer->tensor == GKP_NONE && entry != r->entry->block)
            continue;
        r->buffer_numbers[i] = (uint32_t)r->buffers.count;
        PUSH(r->buffers, i);
        if (buffer->tensor == GKP_NONE && !is_frame[i]) {
            r->unshared_size += gk_align_up(buffer->size, buffer->alignment);
            r->temporary_count++;
        }
    }
    free(is_frame);
    for (uint32_t i = r->target->arenas.first; i < gk_end(r->target->arenas); i++)
        r->arena_size += plan->arenas.at[i].size;
    for (uint32_t i = r->target->blocks.first; i < gk_end(r->target->blocks); i++)
        r->memory_bound = MAX(r->memory_bound, plan->blocks.at[i].memory_bound);
}

struct report report_on_body(const struct report *outer, uint32_t block)
{
    struct report r = *outer;
    r.block = &r.plan->blocks.at[block];
    r.ops = r.plan->ops.at + r.block->ops.first;
    r.op_count = r.block->ops.count;
    if (gk_find_timeline(r.plan, block, &r.timeline) != GKRT_OK)
        out_of_memory();
    return r;
}

void list_accesses(const gkrt_plan *plan, const struct gkp_op *op, use_list *uses)
{
    for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++)
        if (gk_touches(&plan->accesses.at[i]))
            PUSH(*uses, &plan->accesses.at[i]);
    EACH_SIDE(side, block, plan, op)
        GK_EACH_OP(inner, plan, plan->blocks.at[block].ops)
            list_accesses(plan, inner, uses);
}

enum { UNCAPTURABLE = 1, ELSEWHERE = 2 };

static unsigned find_obstacles(const struct report *r, const struct gkp_op *op)
{
    const gkrt_plan *plan = r->plan;
    const struct gkp_stream *stream = gk_stream_of(plan, r->target, op);
    unsigned found = ((op->flags & GKP_OP_BY_HOST) && op->control == GKP_NONE ? UNCAPTURABLE : 0) |
                     (stream->place > 0 || stream->stream_class ? ELSEWHERE : 0);
    EACH_SIDE(side, block, plan, op)
        GK_EACH_OP(inner, plan, plan->blocks.at[block].ops)
            found |= find_obstacles(r, inner);
    return found;
}

const char *why_host_drives(const struct report *r, const struct gkp_op *op)
{
    if (!(op->flags & GKP_OP_BY_HOST))
        return NULL;
    if (op->control == GKP_NONE)
        return "it cannot be captured, so it splits the graph";
    unsigned found = find_obstacles(r, op);
    return found & UNCAPTURABLE ? "it holds a function that cannot be captured"
           : found              ? "it holds a copy between places, or an op outside device 0"
                   : "an index reaches a function, a mathematical function, or a launch that gkc "
                     "cannot rewrite";
}

struct gkp_range find_fused(const gkrt_plan *plan, const struct gkp_op *op)
{
    const struct gkp_fused *all = plan->fused.at;
    struct gkp_range found = {0};
    for (size_t end = plan->fused.count; found.first < end;) {
        size_t middle = found.first + (end - found.first) / 2;
        if (all[middle].op < op - plan->ops.at)
            found.first = (uint32_t)middle + 1;
        else
            end = middle;
    }
    for (size_t i = found.first; i < plan->fused.count && all[i].op == op - plan->ops.at &&
                                 MAX(all[i].name, all[i].file) < plan->strings.count;
         i++)
        found.count++;
    return found;
}

struct text place_text(int32_t place)
{
    struct text out;
    snprintf(out.text, sizeof out.text, "device %d", place);
    return place >= 0                   ? out
           : place == GKRT_PLACE_PINNED ? (struct text){"pinned"}
                                        : (struct text){"host"};
}

struct text place_in_report(const struct report *r, uint32_t place)
{
    return place_text(gk_public_place(r->target, place));
}

/* A pipeline's segments are the turns that each run takes directly after the run before. */
segment_list list_segments(const struct report *r)
{
    segment_list all = {0};
    bool is_pipeline =
        strcmp(gk_string(r->plan, r->target->objective), objective_names[OBJECTIVE_PIPELINE]) == 0;
    for (uint32_t i = r->entry->turns.first; is_pipeline && i < gk_end(r->entry->turns); i++) {
        const struct gkp_turn *turn = &r->plan->turns.at[i];
        uint64_t begin = UINT64_MAX, end = 0;
        for (uint32_t op = turn->ops.first; op < gk_end(turn->ops); op++) {
            begin = MIN(begin, r->timeline->start[op]);
            end = MAX(end, r->timeline->start[op] + r->ops[op].cost);
        }
        if (turn->distance == 1)
            PUSH(all, (struct report_segment){turn->ops, end - begin});
    }
    if (is_pipeline && all.count == 0 && r->op_count > 0)
        PUSH(all, (struct report_segment){{0, r->op_count}, r->timeline->total_cost});
    return all;
}

bool make_report(const gkrt_plan *plan, const char *target, const char *entry,
                 struct diagnostics *d, struct report *r)
{
    *r = (struct report){.plan = plan, .target = find_target(plan, target, d)};
    if (!r->target)
        return false;
    if (gk_find_entry(plan, r->target, entry, &r->entry) != GKRT_OK)
        return report_runtime_error(d);
    *r = report_on_body(r, r->entry->block);
    list_buffers(r);
    return true;
}

void report_free(struct report *report)
{
    free(report->buffers.items);
    free(report->buffer_numbers);
}

const char *find_obstacle(const struct report *r, const struct gkp_op *op)
{
    const gkrt_plan *plan = r->plan;
    size_t low = 0, high = plan->obstacles.count, index = (size_t)(op - plan->ops.at);
    while (low < high) {
        size_t middle = (low + high) / 2;
        *(plan->obstacles.at[middle].op < index ? &low : &high) =
            middle + (plan->obstacles.at[middle].op < index);
    }
    const struct gkp_obstacle *found = plan->obstacles.at + low;
    return low < plan->obstacles.count && found->op == index && found->reason < plan->strings.count
               ? gk_string(plan, found->reason)
               : NULL;
}
