/* Splits an instance's blocks into the partitions that its back end replays; see control.h. */

#include "runtime/instance/control.h"

bool gk_contains_check(const gkrt_instance *instance, const struct gkp_op *op)
{
    bool contains = op->tag == GKP_CHECK;
    for (int side = 0; side < 2; side++) {
        uint32_t body = gk_body_of(instance->plan, op, side);
        contains |= body != GKP_NONE && instance->blocks[body].first_check != GKP_NONE;
    }
    return contains;
}

bool gk_follows_check(const gkrt_instance *instance, const struct gk_partition *partition)
{
    const struct gk_block_state *state = &instance->blocks[partition->block];
    return state->follows_check || partition->ops.first > state->first_check;
}

/* Bodies come after the blocks that hold them. */
static void find_checks(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct gkp_range blocks = instance->target->blocks;
    for (uint32_t b = gk_end(blocks); b-- > blocks.first;) {
        instance->blocks[b].first_check = GKP_NONE;
        for (uint32_t i = gk_end(plan->blocks.at[b].ops); i-- > plan->blocks.at[b].ops.first;)
            if (gk_contains_check(instance, &plan->ops.at[i]))
                instance->blocks[b].first_check = i;
    }
    for (uint32_t b = blocks.first; b < gk_end(blocks); b++) {
        uint32_t owner = plan->owners[b];
        instance->blocks[b].follows_check =
            owner != GKP_NONE &&
            (gk_follows_check(instance,
                              &(struct gk_partition){plan->parents[b], .ops = {owner, 1}}) ||
             (plan->ops.at[owner].tag == GKP_LOOP && instance->blocks[b].first_check != GKP_NONE));
    }
}

/* Whether the op can be issued after a check that may have failed. Another check can, since it only
 * reads. Anything else needs a guard, whose body keeps to one device and memory that it reaches. */
static bool can_be_skipped(const gkrt_instance *instance, bool in_graph, const struct gkp_op *op)
{
    const gkrt_plan *plan = instance->plan;
    if (op->tag == GKP_CHECK)
        return true;
    bool can = in_graph && instance->has_guards && gk_place_of(instance, op) == 0;
    for (uint32_t i = op->accesses.first; can && i < gk_end(op->accesses); i++) {
        uint32_t buffer = plan->accesses.at[i].buffer;
        can = buffer == GKP_NONE || plan->buffers.at[buffer].place == 0 ||
              plan->buffers.at[buffer].place == GKP_PINNED;
    }
    return can;
}

/* The host calls a partition's host ops after issuing the rest, so the rest must not wait for
 * one. */
static bool awaits_host_op(const gkrt_instance *instance, const struct gk_partition *partition,
                           const struct gkp_op *op)
{
    const struct gkp_op *ops = instance->plan->ops.at + partition->ops.first;
    if (!instance->drives_host_ops || gk_place_of(instance, op) == GKP_ON_HOST)
        return false;
    for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++) {
        uint32_t awaited = gk_awaited_in(instance->plan, partition, w);
        if (awaited != GKP_NONE && gk_place_of(instance, &ops[awaited]) == GKP_ON_HOST)
            return true;
    }
    return false;
}

static struct gk_partition find_partition(const gkrt_instance *instance, bool in_graph,
                                          uint32_t block, uint32_t first, uint32_t end)
{
    const struct gkp_op *ops = instance->plan->ops.at;
    struct gk_partition partition = {
        block, {first, 1}, 1, .is_host_driven = gk_is_host_driven(instance, in_graph, &ops[first])};
    struct gkp_range all = instance->plan->blocks.at[block].ops;
    bool on_gpu = instance->backend->queues;
    partition.can_be_skipped = !partition.is_host_driven;
    for (uint32_t i = first; i < end && !gk_is_host_driven(instance, in_graph, &ops[i]); i++) {
        bool can = on_gpu && can_be_skipped(instance, in_graph, &ops[i]);
        if ((i > first && instance->flight && gk_is_edge_of_turn(instance, block, i - all.first)) ||
            (partition.has_checks && !can) || awaits_host_op(instance, &partition, &ops[i]))
            break;
        partition.ops.count = i + 1 - first;
        partition.streams =
            ops[i].stream < partition.streams ? partition.streams : ops[i].stream + 1;
        partition.can_be_skipped &= can;
        partition.has_checks |= on_gpu && gk_contains_check(instance, &ops[i]);
        partition.has_host_ops |= gk_place_of(instance, &ops[i]) == GKP_ON_HOST;
    }
    return partition;
}

struct gk_partition gk_find_partition(const gkrt_instance *instance, bool in_graph, uint32_t block,
                                      uint32_t first)
{
    return find_partition(instance, in_graph, block, first,
                          gk_end(instance->plan->blocks.at[block].ops));
}

/* Existing boundaries stay, since a run may be in the middle of the block. */
void gk_repartition(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    bool in_graph = instance->replay == GKRT_REPLAY_GRAPH;
    instance->partition_count = 0;
    for (uint32_t b = instance->target->blocks.first; b < gk_end(instance->target->blocks); b++) {
        uint32_t owner = plan->owners[b];
        uint32_t partition = owner == GKP_NONE ? GKP_NONE : instance->partition_of[owner];
        bool is_within = partition != GKP_NONE && !instance->partitions[partition].is_host_driven;
        struct gkp_range ops = plan->blocks.at[b].ops;
        for (uint32_t i = ops.first, old_end = i; i < gk_end(ops); i++) {
            if (old_end == i)
                while (old_end < gk_end(ops) &&
                       instance->partition_of[old_end] == instance->partition_of[i])
                    old_end++;
            if (!is_within &&
                (i == ops.first || i == gk_end(instance->partitions[partition].ops))) {
                partition = instance->partition_count++;
                instance->partitions[partition] = find_partition(instance, in_graph, b, i, old_end);
            }
            instance->partition_of[i] = partition;
        }
    }
}

gkrt_status gk_partition_blocks(gkrt_instance *instance)
{
    GK_TRY_NEW(&instance->heap, instance->partitions, instance->plan->ops.count);
    GK_TRY_NEW(&instance->heap, instance->partition_of, instance->plan->ops.count);
    find_checks(instance);
    gk_repartition(instance);
    return GKRT_OK;
}
