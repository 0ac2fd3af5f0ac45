/* The report for programs. */
#include "compiler/base/files.h"
#include "compiler/base/memory_file.h"
#include "compiler/base/sort.h"
#include "compiler/emit/json_writer.h"
#include "compiler/emit/report.h"
#include "compiler/ir/module.h"
#include "compiler/schedule/dependent_launch.h"
#include "runtime/plan/merges.h"

static json_t *text_of(const struct report *r, uint32_t string)
{
    return json_text(gk_string(r->plan, string));
}

static json_t *microseconds(uint64_t picoseconds)
{
    return picoseconds % 1000000 ? json_real((double)picoseconds / 1e6)
                                 : json_integer((json_int_t)(picoseconds / 1000000));
}

static json_t *list_of(const uint32_t *numbers, uint32_t count)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(numbers[i]));
    return list;
}

static json_t *place_if_several(const struct report *r, uint32_t place)
{
    return has_places(r) ? json_string(place_in_report(r, place).text) : NULL;
}

/* A loop or a branch uses all that its blocks do. */
static json_t *buffers_used(const struct report *r, const struct gkp_op *op, unsigned mode)
{
    use_list uses = {0};
    list_accesses(r->plan, op, &uses);
    uint64_t *numbers = NEW_ARRAY(uint64_t, uses.count);
    size_t count = 0;
    EACH(use, uses)
        if ((*use)->mode & mode)
            numbers[count++] = r->buffer_numbers[(*use)->buffer];
    json_t *list = json_array();
    count = sort_distinct(numbers, count);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer((json_int_t)numbers[i]));
    free(numbers);
    free(uses.items);
    return list;
}

static json_t *describe_fused(const struct report *r, const struct gkp_op *op)
{
    struct gkp_range range = find_fused(r->plan, op);
    json_t *list = range.count ? json_array() : NULL;
    for (uint32_t i = range.first; i < gk_end(range); i++) {
        const struct gkp_fused *part = &r->plan->fused.at[i];
        json_array_append_new(list,
                              json_pack("{so so sI}", "name", text_of(r, part->name), "file",
                                        text_of(r, part->file), "line", (json_int_t)part->line));
    }
    return list;
}

static json_t *describe_op(const void *report, size_t position);

static json_t *describe_body(const struct report *outer, uint32_t block)
{
    if (block == GKP_NONE)
        return NULL;
    struct report r = report_on_body(outer, block);
    json_t *ops = json_array();
    for (uint32_t i = 0; i < r.op_count; i++)
        json_array_append_new(ops, describe_op(&r, i));
    return json_pack("{so sI sI so so}", "total_cost", microseconds(r.timeline->total_cost),
                     "num_launches", (json_int_t)r.timeline->launch_count, "num_streams",
                     (json_int_t)r.timeline->stream_count, "execution_order",
                     list_of(r.timeline->order, r.op_count), "ops", ops);
}

static json_t *describe_op(const void *report, size_t position)
{
    const struct report *r = report;
    uint32_t i = r->timeline->issued_at[position];
    const struct gkp_op *op = &r->ops[i];
    json_t *after = json_array();
    for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++)
        json_array_append_new(after, json_integer(r->ops[r->plan->waits.at[w].op].position));
    const struct gkp_merge *merge = gk_find_merge(r->plan, (uint32_t)(op - r->plan->ops.at));
    enum gkp_release release = merge ? merge->release : gk_release_of(r->plan, op);
    enum addition addition = addition_of(r, op);
    return json_pack("{so sI so* so so so sI sI so so so so sI so* ss* ss* ss* so* so*}", "name",
                     text_of(r, op->name), "stream", (json_int_t)op->stream, "place",
                     place_if_several(r, gk_stream_of(r->plan, r->target, op)->place), "after",
                     after, "reads", buffers_used(r, op, GKP_READ), "writes",
                     buffers_used(r, op, GKP_WRITE), "stage", (json_int_t)op->stage, "launch",
                     (json_int_t)r->timeline->launch[i], "start",
                     microseconds(r->timeline->start[i]), "cost", microseconds(op->cost), "alone",
                     microseconds(op->alone), "file", text_of(r, op->file), "line",
                     (json_int_t)op->line, "fused", describe_fused(r, op), "added",
                     addition == NOT_ADDED ? NULL : addition_names[addition], "release",
                     release == GKP_PLAIN ? NULL : release_name(release), "host_driven",
                     why_host_drives(r, op), "body", describe_body(r, gk_body_of(r->plan, op, 0)),
                     "otherwise", describe_body(r, gk_body_of(r->plan, op, 1)));
}

static json_t *describe_buffer(const void *report, size_t number)
{
    const struct report *r = report;
    const struct gkp_buffer *buffer = &r->plan->buffers.at[r->buffers.items[number]];
    bool temporary = buffer->tensor == GKP_NONE;
    json_t *shape = json_array();
    for (uint32_t i = buffer->axes.first; i < gk_end(buffer->axes); i++)
        json_array_append_new(shape, json_integer((json_int_t)r->plan->axes.at[i].extent));
    return json_pack("{so ss so* sI so* ss so}", "name", text_of(r, buffer->name), "kind",
                     kind_names[temporary ? KIND_TEMP : r->plan->tensors.at[buffer->tensor].kind],
                     "place", place_if_several(r, buffer->place), "size", (json_int_t)buffer->size,
                     "offset", temporary ? json_integer((json_int_t)buffer->offset) : NULL, "type",
                     gk_types[buffer->type].name, "shape", shape);
}

static json_t *describe_bounds(uint64_t cost, uint64_t memory)
{
    return json_pack("{so sI}", "cost", microseconds(cost), "memory", (json_int_t)memory);
}

static void emit_places(const struct report *r, FILE *out)
{
    json_t *arenas = json_array();
    for (uint32_t i = r->target->arenas.first; i < gk_end(r->target->arenas); i++)
        json_array_append_new(arenas,
                              json_pack("{ss sI}", "place",
                                        place_in_report(r, r->plan->arenas.at[i].place).text,
                                        "size", (json_int_t)r->plan->arenas.at[i].size));
    emit_field(out, "arenas", arenas);
}

static void emit_runs_in_flight(const struct report *r, FILE *out)
{
    emit_field(out, "in_flight", json_integer(r->target->in_flight));
    emit_field(out, "interval", microseconds(gk_interval_of(r->target, r->entry, r->timeline)));
    segment_list all = list_segments(r);
    json_t *segments = all.count ? json_array() : NULL;
    EACH(segment, all)
        json_array_append_new(
            segments,
            json_pack("{so so}", "cost", microseconds(segment->cost), "ops",
                      list_of(r->timeline->order + segment->ops.first, segment->ops.count)));
    if (segments)
        emit_field(out, "segments", segments);
    free(all.items);
}

static void emit_additions(const struct report *r, FILE *out)
{
    struct additions sums[NOT_ADDED];
    if (!sum_additions(r, sums))
        return;
    json_t *all = json_object();
    for (int kind = 0; kind < NOT_ADDED; kind++)
        json_object_set_new(all, addition_names[kind],
                            json_pack("{sI so sI}", "ops", (json_int_t)sums[kind].count, "cost",
                                      microseconds(sums[kind].cost), "bytes",
                                      (json_int_t)sums[kind].bytes));
    emit_field(out, "added", all);
}

void print_json(const struct report *r, FILE *out)
{
    json_t *stages = json_array(), *costs = json_array();
    for (uint32_t stage = 0; stage < r->timeline->stage_count; stage++) {
        const uint32_t *start = r->timeline->stage_starts + stage;
        json_array_append_new(stages,
                              list_of(r->timeline->stage_ops + start[0], start[1] - start[0]));
        json_array_append_new(costs, microseconds(r->timeline->stage_cost[stage]));
    }
    fputs("{\n", out);
    emit_field(out, "entry", text_of(r, r->entry->name));
    emit_field(out, "target", text_of(r, r->target->name));
    emit_field(out, "objective", text_of(r, r->target->objective));
    emit_field(out, "total_cost", microseconds(r->timeline->total_cost));
    emit_field(out, "peak_memory", json_integer((json_int_t)r->block->peak_memory));
    emit_field(out, "arena_size", json_integer((json_int_t)r->arena_size));
    if (has_places(r))
        emit_places(r, out);
    emit_additions(r, out);
    emit_runs_in_flight(r, out);
    emit_field(out, "bounds", describe_bounds(r->block->cost_bound, r->memory_bound));
    emit_field(out, "num_streams", json_integer(r->timeline->stream_count));
    emit_field(out, "num_stages", json_integer(r->timeline->stage_count));
    emit_field(out, "num_launches", json_integer(r->timeline->launch_count));
    emit_field(out, "max_parallelism", json_integer(r->timeline->widest_stage));
    emit_field(
        out, "avg_parallelism",
        json_real(r->timeline->stage_count ? (double)r->op_count / r->timeline->stage_count : 0));
    emit_field(out, "execution_order", list_of(r->timeline->order, r->op_count));
    emit_field(out, "parallel_stages", stages);
    emit_field(out, "stage_costs", costs);
    emit_list(out, "ops", r->op_count, describe_op, r);
    fputs(",\n", out);
    emit_list(out, "buffers", r->buffers.count, describe_buffer, r);
    fputs("\n}\n", out);
}

char *json_of(const struct report *r)
{
    struct memory_file file;
    print_json(r, open_memory_file(&file));
    return close_memory_file(&file);
}

void print_frontier_json(const struct frontier *frontier, FILE *out)
{
    fputs("{\n", out);
    emit_field(out, "bounds", describe_bounds(frontier->cost_bound, frontier->memory_bound));
    fputs("  \"frontier\": [", out);
    EACH(point, frontier->points) {
        uint64_t limit = point->goal.memory_limit;
        fputs(point == frontier->points.items ? "\n    " : ",\n    ", out);
        emit_value(out, json_pack("{so sI ss so* sI sI}", "total_cost", microseconds(point->length),
                                  "arena_size", (json_int_t)point->arena, "objective",
                                  objective_names[point->goal.objective], "memory_limit",
                                  limit == UNLIMITED ? NULL : json_integer((json_int_t)limit),
                                  "recomputed", (json_int_t)point->recomputed, "moved",
                                  (json_int_t)point->moved));
    }
    fputs("\n  ]\n}\n", out);
}
