/* Cuts an instance's blocks into the pieces that its back end replays. */
#include <stdlib.h>

#include "runtime/instance/control.h"

bool gk_guards(const gkrt_instance *instance, const struct gkp_op *op)
{
    bool guards = op->tag == GKP_CHECK;
    for (int side = 0; side < 2; side++) {
        uint32_t body = gk_body_of(instance->plan, op, side);
        guards |= body != GKP_NONE && instance->blocks[body].first_guard != GKP_NONE;
    }
    return guards;
}

bool gk_follows_check(const gkrt_instance *instance, const struct gk_piece *piece)
{
    const struct gk_block_state *state = &instance->blocks[piece->block];
    return state->follows_check || piece->ops.first > state->first_guard;
}

/* Bodies come after the blocks that hold them. */
static void find_guards(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct gkp_range blocks = instance->target->blocks;
    for (uint32_t b = gk_end(blocks); b-- > blocks.first;) {
        instance->blocks[b].first_guard = GKP_NONE;
        for (uint32_t i = gk_end(plan->blocks.at[b].ops); i-- > plan->blocks.at[b].ops.first;)
            if (gk_guards(instance, &plan->ops.at[i]))
                instance->blocks[b].first_guard = i;
    }
    for (uint32_t b = blocks.first; b < gk_end(blocks); b++) {
        uint32_t owner = plan->owners[b];
        instance->blocks[b].follows_check =
            owner != GKP_NONE &&
            (gk_follows_check(instance, &(struct gk_piece){plan->parents[b], .ops = {owner, 1}}) ||
             (plan->ops.at[owner].tag == GKP_LOOP && instance->blocks[b].first_guard != GKP_NONE));
    }
}

/* A check only reads, so it needs no guard. The body of a conditional node keeps to one device, and
 * to memory that its kernels can reach. */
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

/* The host calls a piece's host ops once it has issued the rest, so none of that may need them. */
static bool awaits_host_op(const gkrt_instance *instance, const struct gk_piece *piece,
                           const struct gkp_op *op)
{
    const struct gkp_op *ops = instance->plan->ops.at + piece->ops.first;
    if (!instance->drives_host_ops || gk_place_of(instance, op) == GKP_ON_HOST)
        return false;
    for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++) {
        uint32_t awaited = gk_awaited_in(instance->plan, piece, w);
        if (awaited != GKP_NONE && gk_place_of(instance, &ops[awaited]) == GKP_ON_HOST)
            return true;
    }
    return false;
}

static struct gk_piece find_piece(const gkrt_instance *instance, bool in_graph, uint32_t block,
                                  uint32_t first, uint32_t end)
{
    const struct gkp_op *ops = instance->plan->ops.at;
    struct gk_piece piece = {
        block, {first, 1}, 1, .is_cut = gk_is_cut(instance, in_graph, &ops[first])};
    struct gkp_range all = instance->plan->blocks.at[block].ops;
    bool on_gpu = instance->backend->queues;
    piece.can_be_skipped = !piece.is_cut;
    for (uint32_t i = first; i < end && !gk_is_cut(instance, in_graph, &ops[i]); i++) {
        bool can = on_gpu && can_be_skipped(instance, in_graph, &ops[i]);
        if ((i > first && instance->flight && gk_is_edge_of_turn(instance, block, i - all.first)) ||
            (piece.has_checks && !can) || awaits_host_op(instance, &piece, &ops[i]))
            break;
        piece.ops.count = i + 1 - first;
        piece.streams = ops[i].stream < piece.streams ? piece.streams : ops[i].stream + 1;
        piece.can_be_skipped &= can;
        piece.has_checks |= on_gpu && gk_guards(instance, &ops[i]);
        piece.has_host_ops |= gk_place_of(instance, &ops[i]) == GKP_ON_HOST;
    }
    return piece;
}

struct gk_piece gk_find_piece(const gkrt_instance *instance, bool in_graph, uint32_t block,
                              uint32_t first)
{
    return find_piece(instance, in_graph, block, first,
                      gk_end(instance->plan->blocks.at[block].ops));
}

/* The old edges stay, since a run may be on its way to one. */
void gk_cut_again(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    bool in_graph = instance->replay == GKRT_REPLAY_GRAPH;
    instance->piece_count = 0;
    for (uint32_t b = instance->target->blocks.first; b < gk_end(instance->target->blocks); b++) {
        uint32_t owner = plan->owners[b];
        uint32_t piece = owner == GKP_NONE ? GKP_NONE : instance->piece_of[owner];
        bool is_within = piece != GKP_NONE && !instance->pieces[piece].is_cut;
        struct gkp_range ops = plan->blocks.at[b].ops;
        for (uint32_t i = ops.first, old_end = i; i < gk_end(ops); i++) {
            if (old_end == i)
                while (old_end < gk_end(ops) &&
                       instance->piece_of[old_end] == instance->piece_of[i])
                    old_end++;
            if (!is_within && (i == ops.first || i == gk_end(instance->pieces[piece].ops))) {
                piece = instance->piece_count++;
                instance->pieces[piece] = find_piece(instance, in_graph, b, i, old_end);
            }
            instance->piece_of[i] = piece;
        }
    }
}

gkrt_status gk_cut_pieces(gkrt_instance *instance)
{
    instance->pieces = calloc(instance->plan->ops.count + 1, sizeof *instance->pieces);
    instance->piece_of = calloc(instance->plan->ops.count + 1, sizeof *instance->piece_of);
    if (!instance->pieces || !instance->piece_of)
        return GK_OUT_OF_MEMORY();
    find_guards(instance);
    gk_cut_again(instance);
    return GKRT_OK;
}
