#include "runtime/verify/boxes.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/verify/box_nodes.h"

enum { SPARE_STEPS_PER_BOX = 64 };

bool gk_reserve(struct gk_storage *room, size_t bytes)
{
    if (room->at && bytes <= room->bytes)
        return true;
    size_t wanted = bytes + bytes / 2 + 64;
    void *grown = realloc(room->at, wanted);
    if (grown)
        *room = (struct gk_storage){grown, wanted};
    return grown != NULL;
}

static uint32_t *find_slot(const struct gk_boxes *b, const uint64_t *edges)
{
    size_t bytes = b->edge_count * sizeof *edges;
    for (size_t i = XXH3_64bits(edges, bytes);; i++) {
        uint32_t *slot = &numbers(b->slots)[i & (b->slot_count - 1)];
        if (*slot == GKP_NONE || memcmp(edges_of(b, *slot), edges, bytes) == 0)
            return slot;
    }
}

static bool rehash(struct gk_boxes *b, size_t slot_count)
{
    if (!gk_reserve(&b->slots, slot_count * sizeof(uint32_t)))
        return false;
    b->slot_count = slot_count;
    memset(b->slots.at, 0xff, slot_count * sizeof(uint32_t));
    for (uint32_t box = 0; box < b->count; box++)
        *find_slot(b, edges_of(b, box)) = box;
    return true;
}

bool gk_boxes_begin(struct gk_boxes *boxes, uint32_t rank, uint32_t streams)
{
    boxes->edge_count = 2 * (size_t)rank;
    boxes->streams = streams;
    boxes->count = boxes->node_count = 0;
    return rehash(boxes, 8);
}

uint32_t gk_boxes_add(struct gk_boxes *boxes, const struct gk_box *box)
{
    size_t bytes = boxes->edge_count * sizeof(uint64_t);
    if (!gk_reserve(&boxes->edges, (boxes->count + 1) * bytes) ||
        (boxes->count > boxes->slot_count / 2 && !rehash(boxes, 2 * boxes->slot_count)))
        return GKP_NONE;
    uint32_t *slot = find_slot(boxes, box->edges);
    if (*slot == GKP_NONE) {
        *slot = boxes->count++;
        memcpy(edges_of(boxes, *slot), box->edges, bytes);
    }
    return *slot;
}

static uint64_t length_at(const struct gk_boxes *b, uint32_t box, size_t edge)
{
    return edges_of(b, box)[edge | 1] - edges_of(b, box)[edge & ~(size_t)1];
}

/* A box goes left if that edge, or its length on that edge's axis, is at most `limit`. */
struct split {
    size_t edge;
    bool by_length;
    uint64_t limit;
    double merit;
};

/* Sets a node's bounds and chooses its split. Boxes of very different lengths are separated first.
 * Others are split halfway along the edge that varies most for their length. No two boxes are
 * equal, so neither side is empty. */
static struct split measure(struct gk_boxes *b, uint32_t node, const uint32_t *members,
                            uint32_t count)
{
    struct split best = {0};
    for (size_t axis = 0; axis < b->edge_count; axis += 2) {
        uint64_t lows[2] = {UINT64_MAX, UINT64_MAX}, highs[2] = {0}, shortest = UINT64_MAX,
                 longest = 1;
        for (uint32_t i = 0; i < count; i++) {
            const uint64_t *ends = edges_of(b, members[i]) + axis;
            for (int side = 0; side < 2; side++) {
                lows[side] = smaller(lows[side], ends[side]);
                highs[side] = larger(highs[side], ends[side]);
            }
            shortest = smaller(shortest, ends[1] - ends[0]);
            longest = larger(longest, ends[1] - ends[0]);
        }
        for (size_t e = axis; e < axis + 2; e++) {
            uint64_t least = lows[e % 2], most = highs[e % 2];
            bounds_of(b, node)[e] = e % 2 ? most : least;
            inner_edges_of(b, node)[e] = e % 2 ? least : most;
            int doublings = __builtin_clzll(shortest | 1) - __builtin_clzll(longest);
            struct split split = {e, false, least + (most - least) / 2,
                                  (double)(most - least) / (double)longest};
            if (doublings > 5)
                split = (struct split){e, true, longest >> doublings / 2, doublings * 0x1p64};
            best = split.merit > best.merit ? split : best;
        }
    }
    return best;
}

static void build(struct gk_boxes *b, uint32_t parent, uint32_t *members, uint32_t count)
{
    uint32_t node = b->node_count++, left = 0;
    *node_at(b, node) = (struct node){.parent = parent, .box = count == 1 ? members[0] : GKP_NONE};
    struct split split = measure(b, node, members, count);
    if (count == 1) {
        numbers(b->leaves)[members[0]] = node;
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t member = members[i];
        if ((split.by_length ? length_at(b, member, split.edge)
                             : edges_of(b, member)[split.edge]) <= split.limit) {
            members[i] = members[left];
            members[left++] = member;
        }
    }
    build(b, node, members, left);
    node_at(b, node)->right = b->node_count;
    build(b, node, members + left, count - left);
}

bool gk_boxes_build(struct gk_boxes *boxes)
{
    size_t count = boxes->count, clock_bytes = 4 * count * boxes->streams * sizeof(uint32_t);
    size_t edge_bytes = 2 * count * boxes->edge_count * sizeof(uint64_t);
    if (!gk_reserve(&boxes->members, count * sizeof(uint32_t)) ||
        !gk_reserve(&boxes->leaves, count * sizeof(uint32_t)) ||
        !gk_reserve(&boxes->candidates, count * sizeof(uint32_t)) ||
        !gk_reserve(&boxes->defined, count * sizeof(uint32_t)) ||
        !gk_reserve(&boxes->nodes, 2 * count * sizeof(struct node)) ||
        !gk_reserve(&boxes->bounds, edge_bytes) || !gk_reserve(&boxes->inner_edges, edge_bytes) ||
        !gk_reserve(&boxes->filled, edge_bytes) ||
        !gk_reserve(&boxes->proofs, count * sizeof(struct proof)) ||
        !gk_reserve(&boxes->clocks, clock_bytes))
        return false;
    boxes->defined_count = boxes->recorded = boxes->deferred = boxes->asked_count = 0;
    boxes->fragment_words = 0;
    boxes->spare_steps = SPARE_STEPS_PER_BOX * (int64_t)count;
    memset(boxes->proofs.at, 0xff, count * sizeof(struct proof));
    memset(boxes->clocks.at, 0, clock_bytes);
    for (uint32_t i = 0; i < count; i++)
        numbers(boxes->members)[i] = i;
    if (count > 0)
        build(boxes, GKP_NONE, boxes->members.at, boxes->count);
    return true;
}

void gk_boxes_free(struct gk_boxes *boxes)
{
    free(boxes->edges.at);
    free(boxes->slots.at);
    free(boxes->members.at);
    free(boxes->leaves.at);
    free(boxes->nodes.at);
    free(boxes->bounds.at);
    free(boxes->inner_edges.at);
    free(boxes->filled.at);
    free(boxes->proofs.at);
    free(boxes->clocks.at);
    free(boxes->candidates.at);
    free(boxes->defined.at);
    free(boxes->fragments.at);
    free(boxes->slabs.at);
    free(boxes->asked.at);
}
