#include "compiler/depend/box_tree.h"

#include "runtime/plan/plan.h"

struct builder {
    struct box_forest *forest;
    const int64_t *const *boxes;
    size_t edge_count;
    uint32_t *leaves;
};

/* Gives each box the number of the first that equals it, and lists those firsts. */
static index_list find_distinct(const box_list *boxes, size_t edge_count, uint32_t *first_equal)
{
    size_t bytes = edge_count * sizeof(int64_t), slot_count = 4;
    while (slot_count < 2 * boxes->count)
        slot_count *= 2;
    uint32_t *slots = NEW_ARRAY(uint32_t, slot_count); /* one more than a box's number */
    index_list distinct = {0};
    for (uint32_t i = 0; i < boxes->count; i++) {
        size_t slot = gk_hash(boxes->items[i], bytes) & (slot_count - 1);
        while (slots[slot] && memcmp(boxes->items[slots[slot] - 1], boxes->items[i], bytes) != 0)
            slot = (slot + 1) & (slot_count - 1);
        if (!slots[slot]) {
            slots[slot] = i + 1;
            PUSH(distinct, i);
        }
        first_equal[i] = slots[slot] - 1;
    }
    free(slots);
    return distinct;
}

/* Adds the node's bounds and inner edges, and returns the edge that varies most for the boxes'
 * length on its axis. So rows are split by their index, even if their lengths differ. */
static size_t measure(const struct builder *b, const uint32_t *members, size_t count)
{
    int64_t least[MAX_EDGES], most[MAX_EDGES], bounds[MAX_EDGES], inner[MAX_EDGES];
    double lengths[GKRT_MAX_RANK] = {0}, widest = 0;
    memcpy(least, b->boxes[members[0]], b->edge_count * sizeof *least);
    memcpy(most, least, b->edge_count * sizeof *most);
    for (size_t i = 0; i < count; i++) {
        const int64_t *box = b->boxes[members[i]];
        for (size_t e = 0; e < b->edge_count; e++) {
            least[e] = MIN(least[e], box[e]);
            most[e] = MAX(most[e], box[e]);
        }
        for (size_t e = 0; e < b->edge_count; e += 2)
            lengths[e / 2] += (double)(box[e + 1] - box[e]);
    }
    size_t chosen = 0;
    for (size_t e = 0; e < b->edge_count; e++) {
        bounds[e] = e % 2 ? most[e] : least[e];
        inner[e] = e % 2 ? least[e] : most[e];
        double spread = (double)(most[e] - least[e]) / MAX(lengths[e / 2], 1);
        if (spread > widest) {
            widest = spread;
            chosen = e;
        }
    }
    APPEND(b->forest->edges, bounds, b->edge_count);
    APPEND(b->forest->edges, inner, b->edge_count);
    return chosen;
}

/* Splits halfway along one edge. The boxes differ, so neither side is empty. */
static void build(const struct builder *b, uint32_t parent, uint32_t *members, size_t count)
{
    struct box_forest *forest = b->forest;
    uint32_t node = (uint32_t)forest->nodes.count;
    if (forest->edges.count >= UINT32_MAX)
        out_of_memory();
    PUSH(forest->nodes, (struct box_node){parent, NONE, (uint32_t)forest->edges.count,
                                          .edge_count = (uint8_t)b->edge_count});
    if (count == 1) {
        APPEND(forest->edges, b->boxes[members[0]], b->edge_count);
        b->leaves[members[0]] = node;
        return;
    }
    size_t edge = measure(b, members, count), left = 0;
    const int64_t *extremes = node_bounds(forest, node) + edge;
    int64_t middle = (extremes[0] + extremes[b->edge_count]) / 2;
    for (size_t i = 0; i < count; i++) {
        uint32_t member = members[i];
        if (b->boxes[member][edge] <= middle) {
            members[i] = members[left];
            members[left++] = member;
        }
    }
    build(b, node, members, left);
    forest->nodes.items[node].right = (uint32_t)forest->nodes.count;
    build(b, node, members + left, count - left);
}

static bool has_neighbour(const struct box_forest *forest, uint32_t node, uint32_t leaf)
{
    const struct box_node *n = &forest->nodes.items[node];
    if (node == leaf ||
        !boxes_overlap(node_bounds(forest, node), node_bounds(forest, leaf), n->edge_count))
        return false;
    return n->right == NONE || has_neighbour(forest, node + 1, leaf) ||
           has_neighbour(forest, n->right, leaf);
}

uint32_t add_box_tree(struct box_forest *forest, uint32_t rank, const box_list *boxes,
                      uint32_t *leaves)
{
    struct builder b = {forest, boxes->items, 2 * (size_t)rank, leaves};
    uint32_t root = (uint32_t)forest->nodes.count;
    size_t same = 1;
    while (same < boxes->count && boxes->items[same] == boxes->items[0])
        same++;
    if (same == boxes->count) { /* as for most buffers, which are only used whole */
        build(&b, NONE, &(uint32_t){0}, 1);
        for (size_t i = 0; i < boxes->count; i++)
            leaves[i] = root;
    } else {
        uint32_t *first_equal = NEW_ARRAY(uint32_t, boxes->count);
        index_list distinct = find_distinct(boxes, b.edge_count, first_equal);
        build(&b, NONE, distinct.items, distinct.count);
        for (size_t i = 0; i < boxes->count; i++)
            leaves[i] = leaves[first_equal[i]];
        free(distinct.items);
        free(first_equal);
    }
    for (uint32_t node = root; node < forest->nodes.count; node++)
        forest->nodes.items[node].is_alone =
            forest->nodes.items[node].right == NONE && !has_neighbour(forest, root, node);
    return root;
}

void box_forest_free(struct box_forest *forest)
{
    free(forest->nodes.items);
    free(forest->edges.items);
}
