/* Each inner node keeps an inscribed box: one large box that the leaves below it are known to fill.
 * A query subtracts inscribed boxes from its own box, highest node first, so a thousand adjacent
 * rows go in one subtraction. What is left is the gaps. Nodes are updated lazily, when a query
 * comes. */
#include "compiler/ir/box_union.h"

enum { VISITS_PER_BOX = 1024, SPARE_VISITS = 1 << 16, SPARE_VISITS_PER_NODE = 32 };

/* Times are stored inverted, so that a zeroed node has the time NONE. */
struct union_node {
    uint32_t earliest;  /* of the leaves below it */
    uint32_t completed; /* of the last leaf that its inscribed box needs */
    bool is_stale, right_is_larger;
};

struct box_union new_box_union(const struct box_forest *forest)
{
    return (struct box_union){
        forest, NEW_ARRAY(struct union_node, forest->nodes.count),
        .inscribed = NEW_ARRAY(int64_t, forest->coords.count), .visits_left = INT64_MAX,
        .spare_visits = SPARE_VISITS + SPARE_VISITS_PER_NODE * (int64_t)forest->nodes.count};
}

void box_union_free(struct box_union *u)
{
    free(u->nodes);
    free(u->inscribed);
    free(u->pending.items);
    free(u->gaps.items);
}

void box_union_add(struct box_union *u, uint32_t leaf, uint32_t time)
{
    const struct box_node *nodes = u->forest->nodes.items;
    u->nodes[leaf].earliest = u->nodes[leaf].completed = ~time;
    for (uint32_t node = nodes[leaf].parent; node != NONE && !u->nodes[node].is_stale;
         node = nodes[node].parent)
        u->nodes[node].is_stale = true;
}

uint32_t box_union_time(const struct box_union *u, uint32_t leaf)
{
    return ~u->nodes[leaf].earliest;
}

static const int64_t *inscribed_box(const struct box_union *u, uint32_t node)
{
    const struct box_node *n = &u->forest->nodes.items[node];
    return n->right == NONE ? node_bounds(u->forest, node) : u->inscribed + n->coords;
}

/* Makes this the node's inscribed box if its weighted volume is more than `*best`. */
static void offer_inscribed(struct box_union *u, uint32_t node, const int64_t *box,
                            uint32_t completed, uint64_t weight, uint64_t *best)
{
    const struct box_node *n = &u->forest->nodes.items[node];
    uint64_t worth = completed ? weight * box_cells(box, n->coord_count) : 0;
    if (worth > *best) {
        memcpy(u->inscribed + n->coords, box, n->coord_count * sizeof *box);
        u->nodes[node].completed = completed;
        *best = worth;
    }
}

/* The node takes one child's inscribed box, or a merger of both. Two boxes that meet on one axis
 * fill their combined length there, within their intersection on the other axes. A merger is
 * preferred to a somewhat larger single box, since it may merge again further up. */
static void update_node(struct box_union *u, uint32_t node)
{
    if (!u->nodes[node].is_stale)
        return;
    const struct box_node *n = &u->forest->nodes.items[node];
    update_node(u, node + 1);
    update_node(u, n->right);
    struct union_node left = u->nodes[node + 1], right = u->nodes[n->right];
    const int64_t *a = inscribed_box(u, node + 1), *b = inscribed_box(u, n->right);
    u->nodes[node] = (struct union_node){.earliest = MAX(left.earliest, right.earliest)};
    uint64_t best = 0;
    offer_inscribed(u, node, a, left.completed, 1, &best);
    uint64_t left_cells = best;
    offer_inscribed(u, node, b, right.completed, 1, &best);
    u->nodes[node].right_is_larger = best > left_cells;
    for (size_t i = 0; left.completed && right.completed && i < n->coord_count; i += 2) {
        int64_t merged[MAX_COORDS];
        if (a[i] > b[i + 1] || b[i] > a[i + 1] || box_contains(a + i, b + i, 2) ||
            box_contains(b + i, a + i, 2))
            continue;
        intersect_boxes(a, b, n->coord_count, merged);
        merged[i] = MIN(a[i], b[i]);
        merged[i + 1] = MAX(a[i + 1], b[i + 1]);
        offer_inscribed(u, node, merged, MIN(left.completed, right.completed), MAX_LENGTH_RATIO,
                        &best);
    }
}

/* Returns an inscribed box that overlaps `box`, or NULL. */
static const int64_t *find_inscribed(struct box_union *u, uint32_t node, const int64_t *box,
                                     uint32_t before)
{
    const struct box_node *n = &u->forest->nodes.items[node];
    u->visits_left--;
    if (~u->nodes[node].earliest >= before ||
        !boxes_overlap(node_bounds(u->forest, node), box, n->coord_count))
        return NULL;
    if (n->right == NONE || (~u->nodes[node].completed < before &&
                             boxes_overlap(inscribed_box(u, node), box, n->coord_count)))
        return inscribed_box(u, node);
    bool right_first = u->nodes[node].right_is_larger;
    const int64_t *inscribed = find_inscribed(u, right_first ? n->right : node + 1, box, before);
    return inscribed ? inscribed
                     : find_inscribed(u, right_first ? node + 1 : n->right, box, before);
}

/* Pushes the parts of `rest` that lie outside the inscribed box, one for each side. The smallest
 * goes on top, since it is the likeliest to be a gap. */
static void push_remnants(coord_list *pending, int64_t *rest, const int64_t *inscribed,
                          size_t coord_count)
{
    size_t first = pending->count;
    for (size_t i = 0; i < coord_count; i++) {
        if (i % 2 ? rest[i] <= inscribed[i] : rest[i] >= inscribed[i])
            continue;
        APPEND(*pending, rest, coord_count);
        int64_t *top = pending->items + pending->count - coord_count;
        top[i ^ 1] = rest[i] = inscribed[i];
        if (top == pending->items + first ||
            box_cells(top, coord_count) <= box_cells(top - coord_count, coord_count))
            continue;
        int64_t larger[MAX_COORDS];
        memcpy(larger, top, coord_count * sizeof *top);
        memcpy(top, top - coord_count, coord_count * sizeof *top);
        memcpy(top - coord_count, larger, coord_count * sizeof *top);
    }
}

size_t find_gaps(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before,
                 size_t most)
{
    size_t coord_count = u->forest->nodes.items[root].coord_count, found = 0, cuts = 0;
    update_node(u, root);
    u->pending.count = u->gaps.count = 0;
    APPEND(u->pending, box, coord_count);
    do {
        int64_t rest[MAX_COORDS] = {0};
        u->pending.count -= coord_count;
        memcpy(rest, u->pending.items + u->pending.count, coord_count * sizeof *rest);
        u->gave_up = u->visits_left < 0 || (u->most_cuts && cuts++ >= u->most_cuts);
        const int64_t *inscribed = u->gave_up ? NULL : find_inscribed(u, root, rest, before);
        if (inscribed)
            push_remnants(&u->pending, rest, inscribed, coord_count);
        else
            APPEND(u->gaps, rest, coord_count);
        found += !inscribed;
    } while (u->pending.count > 0 && found < most);
    return found;
}

size_t find_gaps_on_budget(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before,
                           size_t most)
{
    u->visits_left = u->spare_visits + VISITS_PER_BOX;
    size_t found = find_gaps(u, root, box, before, most);
    u->spare_visits = MAX(u->visits_left, 0);
    u->visits_left = INT64_MAX;
    return found;
}

bool box_union_overlaps(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before)
{
    update_node(u, root);
    return find_inscribed(u, root, box, before) != NULL;
}

bool box_union_covers(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before)
{
    return find_gaps(u, root, box, before, 1) == 0;
}
