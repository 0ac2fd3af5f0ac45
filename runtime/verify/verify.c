/* The verifier. From the plan alone it proves that a replay equals running the ops one at a time
 * in source order, given that kernels touch only what they declare. It takes nothing on trust
 * from the compiler and shares no code with it; predicted times play no part.
 *
 * The loader has shown that accesses are in bounds, and that stages respect streams and waits,
 * so what holds for streams holds stage by stage too. Happens-before is one vector clock for
 * each op; dataflow.c and arena.c check the uses of memory against it.
 *
 * Each block is proved by itself. A pass of a body lies wholly within its op and ends before the
 * next begins, so that order covers the back edge, and what is live around a loop stays live in it.
 */
#include <stdlib.h>
#include <string.h>

#include "runtime/checks.h"
#include "runtime/plan/clocks.h"
#include "runtime/verify/proof.h"

/* Adds an op's accesses, and those of its blocks, to `touches`; without that, it only counts. */
static void list_touches(struct gk_proof *proof, struct gk_touch touch, size_t *count)
{
    const gkrt_plan *plan = proof->plan;
    const struct gkp_op *op = &plan->ops.at[touch.leaf];
    for (touch.access = op->accesses.first; touch.access < gk_end(op->accesses); touch.access++) {
        const struct gkp_access *access = &plan->accesses.at[touch.access];
        /* Blocks come after those that hold them, and a tensor's is GKP_NONE. */
        if (!gk_touches(access) || plan->buffers.at[access->buffer].block + 1 > proof->block + 1)
            continue;
        if (proof->touches)
            proof->touches[*count] = touch;
        ++*count;
    }
    for (int side = 0; side < 2; side++) {
        if ((touch.block = gk_body_of(plan, op, side)) == GKP_NONE)
            continue;
        struct gkp_range ops = plan->blocks.at[touch.block].ops;
        for (uint32_t position = ops.first; position < gk_end(ops); position++) {
            touch.leaf = ops.first + proof->in_source_order[position];
            list_touches(proof, touch, count);
        }
    }
}

static size_t list_all_touches(struct gk_proof *proof)
{
    size_t count = 0;
    for (uint32_t i = 0; i < proof->op_count; i++) {
        uint32_t leaf = proof->plan->blocks.at[proof->block].ops.first + i;
        list_touches(proof, (struct gk_touch){.op = i, .leaf = leaf, .block = proof->block},
                     &count);
        proof->first_touch[i + 1] = count;
    }
    return count;
}

static uint32_t source_op(const struct gk_proof *proof, uint32_t position)
{
    return proof->in_source_order[proof->plan->blocks.at[proof->block].ops.first + position];
}

/* A counting sort: sums first, then each range is filled from its end. */
static gkrt_status group_uses(struct gk_proof *proof)
{
    const struct gkp_access *accesses = proof->plan->accesses.at;
    size_t count = list_all_touches(proof);
    GK_TRY_NEW(proof->heap, proof->touches, count);
    GK_TRY_NEW(proof->heap, proof->uses, count);
    GK_TRY_NEW(proof->heap, proof->first_use, count + 1);
    list_all_touches(proof);
    for (size_t i = 0; i < count; i++) {
        uint32_t *slot = &proof->slots[accesses[proof->touches[i].access].buffer];
        *slot = *slot ? *slot : ++proof->slot_count;
        proof->first_use[*slot - 1]++;
    }
    for (uint32_t slot = 0; slot < proof->slot_count; slot++)
        proof->first_use[slot + 1] += proof->first_use[slot];
    for (uint32_t position = proof->op_count; position-- > 0;) {
        uint32_t op = source_op(proof, position);
        for (size_t i = proof->first_touch[op + 1]; i-- > proof->first_touch[op];) {
            uint32_t slot = proof->slots[accesses[proof->touches[i].access].buffer] - 1;
            proof->uses[--proof->first_use[slot]] = proof->touches[i];
        }
    }
    for (uint32_t slot = 0; slot < proof->slot_count; slot++)
        proof->slots[gk_buffer_in(proof, slot)] = 0;
    return GKRT_OK;
}

static bool guards(const gkrt_plan *plan, const struct gkp_op *op)
{
    bool found = op->tag == GKP_CHECK;
    for (int side = 0; side < 2 && gk_body_of(plan, op, side) != GKP_NONE; side++) {
        struct gkp_range ops = plan->blocks.at[gk_body_of(plan, op, side)].ops;
        for (uint32_t i = ops.first; !found && i < gk_end(ops); i++)
            found = guards(plan, &plan->ops.at[i]);
    }
    return found;
}

static gkrt_status prove_effects(const struct gk_proof *proof)
{
    uint32_t previous = GKP_NONE, guard = GKP_NONE;
    for (uint32_t position = 0; position < proof->op_count; position++) {
        uint32_t op = source_op(proof, position);
        if (guard != GKP_NONE && !gk_precedes(proof, guard, op))
            return GK_FAIL(GKRT_BAD_PLAN, "%s may run before %s, which guards it",
                           gk_label_of(proof, op).text, gk_label_of(proof, guard).text);
        guard = guards(proof->plan, &proof->ops[op]) ? op : guard;
        if (!(proof->ops[op].flags & GKP_OP_EFFECT))
            continue;
        if (previous != GKP_NONE && !gk_precedes(proof, previous, op))
            return GK_FAIL(GKRT_BAD_PLAN, "%s and %s have effects, but may run out of order",
                           gk_label_of(proof, previous).text, gk_label_of(proof, op).text);
        previous = op;
    }
    return GKRT_OK;
}

/* Its elements if they lie in row-major order with no gaps, or else 0. */
static uint64_t count_if_dense(const gkrt_plan *plan, const struct gkp_access *access)
{
    uint64_t count = 1;
    for (uint32_t i = access->rank; i-- > 0;) {
        struct gkp_axis axis = plan->axes.at[access->first_axis + i];
        count *= axis.extent == 1 || axis.stride == count ? axis.extent : 0;
    }
    return count;
}

bool gk_is_in_place(const gkrt_plan *plan, const struct gkp_op *op,
                    const struct gkp_access *written, const struct gkp_access *read)
{
    const struct gkp_argument *to = &plan->arguments.at[op->arguments.first + written->argument];
    const struct gkp_argument *from = &plan->arguments.at[op->arguments.first + read->argument];
    if (to->inplace != read->argument || (read->mode & GKP_WRITE) ||
        gk_types[to->type].size != gk_types[from->type].size)
        return false;
    const struct gkp_access *a = &plan->accesses.at[to->index],
                            *b = &plan->accesses.at[from->index];
    return a->offset == b->offset && a->shift == b->shift &&
           ((a->rank == b->rank &&
             memcmp(plan->axes.at + a->first_axis, plan->axes.at + b->first_axis,
                    a->rank * sizeof(struct gkp_axis)) == 0) ||
            (count_if_dense(plan, a) && count_if_dense(plan, a) == count_if_dense(plan, b)));
}

static gkrt_status prove(struct gk_proof *proof)
{
    GK_TRY_NEW(proof->heap, proof->clocks, (size_t)proof->op_count * proof->streams);
    GK_TRY_NEW(proof->heap, proof->first_touch, (size_t)proof->op_count + 1);
    gk_derive_clocks(proof->plan, proof->block, proof->streams, proof->clocks);
    GK_TRY(group_uses(proof));
    GK_TRY(prove_effects(proof));
    for (uint32_t slot = 0; slot < proof->slot_count; slot++)
        GK_TRY(gk_prove_buffer(proof, slot));
    GK_TRY(gk_prove_arena(proof));
    const struct gkp_entry *entry = gk_entry_of(proof->plan, proof->target, proof->block);
    if (entry->block != proof->block)
        return GKRT_OK;
    GK_TRY(gk_prove_coherence(proof, entry));
    return gk_prove_turns(proof, entry);
}

/* Verifies a block, after its bodies. `common` has what all the blocks of an entry share. */
static gkrt_status verify_block(const struct gk_proof *common, uint32_t block)
{
    const gkrt_plan *plan = common->plan;
    struct gkp_range ops = block == GKP_NONE ? (struct gkp_range){0} : plan->blocks.at[block].ops;
    if (ops.count == 0)
        return GKRT_OK;
    for (uint32_t i = ops.first; i < gk_end(ops); i++)
        for (int side = 0; side < 2; side++)
            GK_TRY(verify_block(common, gk_body_of(plan, &plan->ops.at[i], side)));
    GK_LOCAL_HEAP(heap);
    struct gk_proof proof = *common;
    proof.heap = &heap;
    proof.block = block;
    proof.ops = &plan->ops.at[ops.first];
    proof.op_count = ops.count;
    gkrt_status status = prove(&proof);
    gk_boxes_free(&proof.boxes);
    free(proof.region.boxes.at);
    free(proof.parts.at);
    return status;
}

static gkrt_status verify_entry(const struct gk_proof *common, const struct gkp_entry *entry)
{
    const struct gkp_mirror *mirrors = common->plan->mirrors.at;
    for (uint32_t i = entry->mirrors.first; i < gk_end(entry->mirrors); i++) {
        GK_REQUIRE(!common->replicas[mirrors[i].buffer], "a buffer is listed as two mirrors");
        common->replicas[mirrors[i].buffer] = &mirrors[i];
    }
    GK_TRY(verify_block(common, entry->block));
    for (uint32_t i = entry->mirrors.first; i < gk_end(entry->mirrors); i++)
        common->replicas[mirrors[i].buffer] = NULL;
    return GKRT_OK;
}

static gkrt_status verify_target(struct gk_proof common, const struct gkp_target *target)
{
    const gkrt_plan *plan = common.plan;
    for (uint32_t block = target->blocks.first; block < gk_end(target->blocks); block++) {
        struct gkp_range ops = plan->blocks.at[block].ops;
        for (uint32_t i = 0; i < ops.count; i++)
            common.in_source_order[ops.first + plan->ops.at[ops.first + i].position] = i;
    }
    common.target = target;
    common.streams = target->streams.count;
    for (uint32_t k = target->entries.first; k < gk_end(target->entries); k++)
        GK_TRY(GK_EXPLAIN(verify_entry(&common, &plan->entries.at[k]), "target %s, entry %s",
                          gk_string(plan, target->name),
                          gk_string(plan, plan->entries.at[k].name)));
    return GKRT_OK;
}

gkrt_status gkrt_plan_verify(const gkrt_plan *plan)
{
    GK_NEED(plan);
    GK_LOCAL_HEAP(heap);
    struct gk_proof common = {.plan = plan};
    GK_TRY_NEW(&heap, common.in_source_order, plan->ops.count);
    GK_TRY_NEW(&heap, common.replicas, plan->buffers.count);
    GK_TRY_NEW(&heap, common.slots, plan->buffers.count);
    for (size_t t = 0; t < plan->targets.count; t++)
        GK_TRY(verify_target(common, &plan->targets.at[t]));
    return GKRT_OK;
}
