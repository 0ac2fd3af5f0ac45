/* What an application can ask about a plan. */
#include "runtime/checks.h"
#include "runtime/plan/shapes.h"
#include "runtime/plan/slabs.h"
#include "runtime/plan/timeline.h"

static gkrt_status choose_target(const gkrt_plan *plan, gkrt_backend backend,
                                 const struct gkp_target **target)
{
    bool cuda = backend == GKRT_BACKEND_CUDA;
    if ((unsigned)backend > GKRT_BACKEND_CUDA)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the back end is out of range");
    *target = backend == GKRT_BACKEND_AUTO ? plan->targets.at
                                           : gk_find_target(plan, cuda ? GKP_CUDA : GKP_HOST);
    return *target ? GKRT_OK
                   : GK_FAIL(GKRT_UNSUPPORTED, "the plan has no %s target", cuda ? "cuda" : "host");
}

static size_t add_without_wrapping(size_t a, size_t b)
{
    return a + b < a ? SIZE_MAX : a + b;
}

struct place_bytes {
    uint64_t state, state_and_io, constants;
};

static struct place_bytes measure_place(const gkrt_plan *plan, const struct gk_layout *layout,
                                        uint32_t place)
{
    struct gk_slab state = gk_add_group(plan, layout, place, GK_STATE_GROUP, GK_EMPTY_SLAB);
    return (struct place_bytes){
        state.size, gk_add_group(plan, layout, place, GK_IO_GROUP, state).size,
        gk_add_group(plan, layout, place, GK_CONSTANT_GROUP, GK_EMPTY_SLAB).size};
}

gkrt_status gkrt_plan_describe(const gkrt_plan *plan, gkrt_backend backend, gkrt_plan_info *info)
{
    static const gkrt_backend backends[GKP_BACKEND_COUNT] = {
        [GKP_HOST] = GKRT_BACKEND_HOST, [GKP_CUDA] = GKRT_BACKEND_CUDA};
    const struct gkp_target *target;
    GK_NEED(plan);
    GK_NEED_ROOM(info);
    GK_TRY(choose_target(plan, backend, &target));
    const struct gkp_arena *arena = &plan->arenas.at[target->arenas.first];
    *info = (gkrt_plan_info){.size = sizeof *info,
                             .target = gk_string(plan, target->name),
                             .backend = backends[target->backend],
                             .entry_count = target->entries.count,
                             .tensor_count = plan->tensors.count,
                             .arena_bytes = arena->size,
                             .arena_alignment = arena->alignment,
                             .place_count = target->arenas.count,
                             .in_flight = target->in_flight};
    for (uint32_t i = target->arenas.first; i < gk_end(target->arenas); i++) {
        struct place_bytes bytes =
            measure_place(plan, &(struct gk_layout){target, .buffers = plan->buffers.at},
                          plan->arenas.at[i].place);
        info->state_bytes += bytes.state;
        info->io_bytes += bytes.state_and_io - bytes.state;
        if (bytes.constants > info->constant_bytes)
            info->constant_bytes = bytes.constants;
    }
    return GKRT_OK;
}

gkrt_status gkrt_plan_measure(const gkrt_plan *plan, gkrt_backend backend, const gkrt_bound *bounds,
                              size_t bound_count, size_t index, gkrt_place_info *info)
{
    const struct gkp_target *target;
    struct gk_layout layout;
    GK_NEED(plan && (bounds || bound_count == 0));
    GK_NEED_ROOM(info);
    GK_TRY(choose_target(plan, backend, &target));
    GK_TRY(gk_check_index(index, target->arenas.count, "place"));
    GK_LOCAL_HEAP(heap);
    GK_TRY(gk_lay_out(plan, target, bounds, bound_count, &heap, &layout));
    const struct gkp_arena *arena = &layout.arenas[target->arenas.first + index];
    struct place_bytes bytes = measure_place(plan, &layout, arena->place);
    *info = (gkrt_place_info){sizeof *info, gk_public_place(target, arena->place), arena->size,
                              bytes.state_and_io, bytes.constants};
    for (uint32_t i = target->buffers.first; i < gk_end(target->buffers); i++) {
        const struct gkp_buffer *b = &plan->buffers.at[i];
        if (b->tensor != GKP_NONE && b->place == arena->place &&
            plan->tensors.at[b->tensor].storage == GKRT_STORAGE_SUPPLIED)
            info->tensor_bytes = add_without_wrapping(info->tensor_bytes, b->size);
    }
    return GKRT_OK;
}

gkrt_status gkrt_plan_place(const gkrt_plan *plan, gkrt_backend backend, size_t index,
                            gkrt_place_info *info)
{
    GK_NEED(plan && info);
    return gkrt_plan_measure(plan, backend, NULL, 0, index, info);
}

gkrt_status gkrt_plan_entry(const gkrt_plan *plan, size_t index, const char **name)
{
    GK_NEED(plan && name);
    struct gkp_range entries = plan->targets.at[0].entries;
    GK_TRY(gk_check_index(index, entries.count, "entry"));
    *name = gk_string(plan, plan->entries.at[entries.first + index].name);
    return GKRT_OK;
}

static void describe_tensor(const gkrt_plan *plan, size_t index, gkrt_tensor_info *info)
{
    const struct gkp_tensor *tensor = &plan->tensors.at[index];
    *info = (gkrt_tensor_info){.size = sizeof *info,
                               .name = gk_string(plan, tensor->name),
                               .kind = tensor->kind,
                               .type = tensor->type,
                               .bytes = tensor->size,
                               .rank = tensor->axes.count,
                               .alignment = tensor->alignment,
                               .storage = tensor->storage};
    if (tensor->storage == GKRT_STORAGE_EXTERNAL)
        info->file = gk_string(plan, plan->externals.at[tensor->data].file);
    else if (tensor->kind >= GKRT_KIND_CONST && tensor->storage == GKRT_STORAGE_EMBEDDED)
        info->value =
            (tensor->kind == GKRT_KIND_CONST ? plan->constants.at : plan->data.at) + tensor->data;
    for (size_t axis = 0; axis < info->rank; axis++)
        info->shape[axis] = plan->axes.at[tensor->axes.first + axis].extent;
    const struct gkp_limit *limit = gk_find_limit(plan, index);
    if (limit) {
        info->has_range = 1;
        info->least = limit->least;
        info->most = limit->most;
    }
    for (const struct gkp_length *l = plan->lengths.at; l < plan->lengths.at + plan->lengths.count;
         l++)
        if (plan->buffers.at[l->buffer].tensor == index)
            info->lengths[l->axis] = gk_string(plan, l->name);
}

gkrt_status gkrt_plan_tensor(const gkrt_plan *plan, size_t index, gkrt_tensor_info *info)
{
    gkrt_tensor_info all;
    GK_NEED(plan && info);
    GK_TRY(gk_check_index(index, plan->tensors.count, "tensor"));
    describe_tensor(plan, index, &all);
    return gk_give_struct(info, &all, sizeof all, offsetof(gkrt_tensor_info, lengths));
}

gkrt_status gkrt_plan_find_tensor(const gkrt_plan *plan, const char *name, gkrt_tensor_info *info)
{
    GK_NEED(plan && name && info);
    const struct gkp_tensor *tensor = gk_find_tensor(plan, name);
    return tensor ? gkrt_plan_tensor(plan, (size_t)(tensor - plan->tensors.at), info)
                  : GKRT_NOT_FOUND;
}

struct chosen {
    const struct gkp_target *target;
    const struct gkp_entry *entry;
    const struct gkp_block *block;
    const struct gk_timeline *timeline;
};

static gkrt_status choose_entry(const gkrt_plan *plan, gkrt_backend backend, const char *name,
                                struct chosen *chosen)
{
    const struct gkp_entry *entry;
    GK_TRY(choose_target(plan, backend, &chosen->target));
    GK_TRY(gk_find_entry(plan, chosen->target, name, &entry));
    chosen->entry = entry;
    chosen->block = &plan->blocks.at[entry->block];
    return gk_find_timeline(plan, entry->block, &chosen->timeline);
}

gkrt_status gkrt_plan_schedule(const gkrt_plan *plan, gkrt_backend backend, const char *entry,
                               gkrt_schedule_info *info)
{
    struct chosen c;
    GK_NEED(plan);
    GK_NEED_ROOM(info);
    GK_TRY(choose_entry(plan, backend, entry, &c));
    const struct gk_timeline *t = c.timeline;
    *info = (gkrt_schedule_info){
        .size = sizeof *info,
        .objective = gk_string(plan, c.target->objective),
        .op_count = c.block->ops.count,
        .stream_count = t->stream_count,
        .stage_count = t->stage_count,
        .order = t->order,
        .stage_ops = t->stage_ops,
        .stage_starts = t->stage_starts,
        .stage_costs = t->stage_microseconds,
        .total_cost = (double)t->total_cost / 1e6,
        .peak_memory = c.block->peak_memory,
        .max_parallelism = t->widest_stage,
        .avg_parallelism = t->stage_count ? (double)c.block->ops.count / t->stage_count : 0,
        .interval = (double)gk_interval_of(c.target, c.entry, t) / 1e6};
    return GKRT_OK;
}

gkrt_status gkrt_plan_op(const gkrt_plan *plan, gkrt_backend backend, const char *entry,
                         size_t position, gkrt_op_info *info)
{
    struct chosen c;
    GK_NEED(plan);
    GK_NEED_ROOM(info);
    GK_TRY(choose_entry(plan, backend, entry, &c));
    GK_TRY(gk_check_index(position, c.block->ops.count, "op"));
    uint32_t issued = c.timeline->issued_at[position];
    const struct gkp_op *op = &plan->ops.at[c.block->ops.first + issued];
    *info =
        (gkrt_op_info){.size = sizeof *info,
                       .name = gk_string(plan, op->name),
                       .file = gk_string(plan, op->file),
                       .line = op->line,
                       .stream = op->stream,
                       .stage = op->stage,
                       .start = (double)c.timeline->start[issued] / 1e6,
                       .cost = (double)op->cost / 1e6,
                       .alone = (double)op->alone / 1e6,
                       .flops = op->flops,
                       .bytes = op->bytes,
                       .place = gk_public_place(c.target, gk_stream_of(plan, c.target, op)->place)};
    return GKRT_OK;
}
