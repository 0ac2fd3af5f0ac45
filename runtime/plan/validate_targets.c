/* Validates each target: its memory, its blocks, and the order of its ops. */
#include <math.h>
#include <string.h>

#include "runtime/plan/feeds.h"
#include "runtime/plan/shapes.h"
#include "runtime/plan/validate.h"

struct validation {
    const gkrt_plan *plan;
    const struct gkp_target *target;
    struct {
        uint32_t streams, arenas, buffers, entries, blocks, ops, accesses, arguments, waits;
        uint32_t mirrors, rings, turns;
    } next;
    bool *position_taken; /* by op */
    uint32_t *homes;      /* by tensor: a bit for each place where this target has it */
};

#define TAKE(v, owner, section) \
    gk_take((owner)->section, &(v)->next.section, (v)->plan->section.count)

static gkrt_status validate_buffer(struct validation *v, uint32_t index)
{
    const gkrt_plan *plan = v->plan;
    const struct gkp_buffer *b = &plan->buffers.at[index];
    const struct gkp_arena *arena = gk_find_arena(plan, v->target, b->place);
    GK_REQUIRE(gk_is_string(plan, b->name) && gk_is_dense_shape(plan, b->axes, b->type, b->size) &&
                   gk_is_alignment(b->alignment) && b->alignment >= gk_types[b->type].size && arena,
               "buffer %u is malformed", index);
    const char *name = gk_string(plan, b->name);
    if (b->tensor != GKP_NONE) {
        GK_REQUIRE(b->tensor < plan->tensors.count, "buffer '%s' is of no tensor", name);
        const struct gkp_tensor *t = &plan->tensors.at[b->tensor];
        GK_REQUIRE(t->kind != GKRT_KIND_SCALAR && t->size == b->size &&
                       (!gk_varies(plan, index) ||
                        (t->kind < GKRT_KIND_CONST && t->type == b->type &&
                         t->axes.first == b->axes.first && t->axes.count == b->axes.count)) &&
                       t->alignment <= b->alignment && b->block == GKP_NONE &&
                       b->ring == GKP_NONE &&
                       (!v->homes[b->tensor] ||
                        (t->kind == GKRT_KIND_CONST && t->storage != GKRT_STORAGE_SUPPLIED &&
                         !(v->homes[b->tensor] >> b->place & 1))),
                   "buffer '%s' does not match its tensor", name);
        v->homes[b->tensor] |= 1U << b->place;
        return GKRT_OK;
    }
    GK_REQUIRE(gk_within(b->block, v->target->blocks), "temporary '%s' has no block", name);
    GK_REQUIRE(gk_fits(b->offset, b->size, arena->size), "'%s' ends past the end of the arena",
               name);
    GK_REQUIRE(b->offset % b->alignment == 0 && b->alignment <= arena->alignment,
               "'%s' is misaligned in the arena", name);
    return GKRT_OK;
}

static gkrt_status validate_memory(struct validation *v)
{
    const gkrt_plan *plan = v->plan;
    for (uint32_t i = v->target->buffers.first; i < gk_end(v->target->buffers); i++)
        GK_TRY(validate_buffer(v, i));
    for (size_t i = 0; i < plan->tensors.count; i++) {
        GK_REQUIRE(v->homes[i] || plan->tensors.at[i].kind == GKRT_KIND_SCALAR,
                   "a tensor has no buffer");
        v->homes[i] = 0;
    }
    return GKRT_OK;
}

/* Waits and streams lead only backwards, to earlier stages, so no replay mode can deadlock. */
static gkrt_status validate_order(const struct validation *v, const struct gkp_block *block,
                                  uint32_t index, uint32_t *next_stage)
{
    const struct gkp_op *ops = v->plan->ops.at + block->ops.first, *op = &ops[index];
    GK_REQUIRE(op->stream < v->target->streams.count, "its stream does not exist");
    GK_REQUIRE(op->position < block->ops.count &&
                   !v->position_taken[block->ops.first + op->position],
               "its place in the source's order is not its own");
    v->position_taken[block->ops.first + op->position] = true;
    GK_REQUIRE(op->stage < block->ops.count &&
                   (op->stage >= next_stage[op->stream] || (op->flags & GKP_OP_MERGED)),
               "its stage does not follow that of the op before it on its stream");
    next_stage[op->stream] = op->stage + 1;
    for (uint32_t i = op->waits.first; i < gk_end(op->waits); i++) {
        const struct gkp_wait *wait = &v->plan->waits.at[i];
        GK_REQUIRE(wait->kind < GKP_WAIT_KIND_COUNT, "a wait is malformed");
        GK_REQUIRE(wait->op < index && ops[wait->op].stage < op->stage,
                   "it waits for an op that does not come earlier");
    }
    return GKRT_OK;
}

static gkrt_status validate_block(struct validation *v, uint32_t index)
{
    const gkrt_plan *plan = v->plan;
    const struct gkp_block *block = &plan->blocks.at[index];
    GK_REQUIRE(TAKE(v, block, ops) && block->peak_memory <= GKP_MAX_BYTES &&
                   block->memory_bound <= GKP_MAX_BYTES &&
                   block->cost_bound <= 2 * GKP_MAX_PICOSECONDS &&
                   block->lead <= GKP_MAX_PICOSECONDS &&
                   (index - v->target->blocks.first < v->target->entries.count ||
                    plan->owners[index] != GKP_NONE),
               "block %u is malformed", index);
    uint32_t next_stage[GKP_MAX_STREAMS];
    memset(next_stage, 0, v->target->streams.count * sizeof *next_stage);
    uint64_t work = 0;
    for (uint32_t i = 0; i < block->ops.count; i++) {
        const struct gkp_op *op = &plan->ops.at[block->ops.first + i];
        GK_REQUIRE(op->tag < GKP_TAG_COUNT && op->flags < 2 * GKP_OP_SIZED &&
                       gk_is_string(plan, op->name) && gk_is_string(plan, op->file) &&
                       op->cost <= GKP_MAX_PICOSECONDS - work && op->alone <= op->cost &&
                       op->flops >= 0 && op->bytes >= 0 && isfinite(op->flops) &&
                       isfinite(op->bytes) && TAKE(v, op, accesses) && TAKE(v, op, arguments) &&
                       TAKE(v, op, waits),
                   "op %u of block %u is malformed", i, index);
        work += op->cost;
        if (validate_order(v, block, i, next_stage) != GKRT_OK ||
            gk_validate_operands(plan, v->target, index, op) != GKRT_OK ||
            gk_validate_place(plan, v->target, op) != GKRT_OK ||
            gk_validate_merged(plan, v->target, op, i) != GKRT_OK ||
            gk_validate_nesting(plan, v->target, index, op) != GKRT_OK) {
            gk_add_context("%s", gk_op_label(plan, op).text);
            return GKRT_BAD_PLAN;
        }
    }
    return GKRT_OK;
}

static gkrt_status validate_target(struct validation *v)
{
    const gkrt_plan *plan = v->plan;
    const struct gkp_target *t = v->target;
    GK_REQUIRE(gk_is_string(plan, t->name) && gk_is_string(plan, t->objective) &&
                   t->backend < GKP_BACKEND_COUNT && TAKE(v, t, streams) && TAKE(v, t, arenas) &&
                   TAKE(v, t, buffers) && TAKE(v, t, entries) && TAKE(v, t, blocks) &&
                   t->streams.count > 0 && t->streams.count <= GKP_MAX_STREAMS &&
                   t->arenas.count > 0 && t->in_flight - 1 < GKP_MAX_IN_FLIGHT &&
                   t->entries.count > 0 && t->entries.count <= t->blocks.count,
               "a target is malformed");
    GK_TRY(gk_validate_places(plan, t));
    for (uint32_t i = 0; i < t->entries.count; i++) {
        const struct gkp_entry *entry = &plan->entries.at[t->entries.first + i];
        GK_REQUIRE(gk_is_string(plan, entry->name) && entry->block == t->blocks.first + i &&
                       TAKE(v, entry, mirrors) && TAKE(v, entry, rings) && TAKE(v, entry, turns),
                   "entry %u is malformed", i);
    }
    GK_TRY(validate_memory(v));
    for (uint32_t i = t->blocks.first; i < gk_end(t->blocks); i++)
        GK_TRY(validate_block(v, i));
    GK_TRY(gk_validate_frames(plan, t));
    return gk_validate_copies(plan, t);
}

gkrt_status gk_validate_targets(const gkrt_plan *plan)
{
    enum { MAX_TARGETS = 64 };
    GK_REQUIRE(plan->targets.count > 0 && plan->targets.count <= MAX_TARGETS,
               "the plan has %zu targets", plan->targets.count);
    GK_LOCAL_HEAP(heap);
    struct validation v = {.plan = plan};
    GK_TRY_NEW(&heap, v.position_taken, plan->ops.count);
    GK_TRY_NEW(&heap, v.homes, plan->tensors.count);
    GK_TRY(gk_validate_lengths(plan));
    for (v.target = plan->targets.at; v.target < plan->targets.at + plan->targets.count; v.target++)
        GK_TRY(validate_target(&v));
    GK_REQUIRE(v.next.ops == plan->ops.count, "an op is in no block");
    GK_TRY(gk_validate_feeds(plan));
    return gk_validate_merges(plan);
}
