/* Each node keeps a solid: one large box that the boxes below it are known to fill. Solids are cut
 * away from the box in question, highest node first, so a thousand adjacent rows go in one cut. */
#include "compiler/ir/cover.h"

enum { VISITS_PER_BOX = 1024, SPARE_VISITS = 1 << 16, SPARE_VISITS_PER_NODE = 32 };

/* Times are stored inverted, so that a zeroed node has the time NONE. */
struct cover_node {
    uint32_t earliest;  /* of the boxes below it */
    uint32_t completed; /* of the last box that its solid needs */
    bool is_stale, right_is_larger;
};

struct cover new_cover(const struct box_forest *forest)
{
    return (struct cover){
        forest, NEW_ARRAY(struct cover_node, forest->nodes.count),
        .solids = NEW_ARRAY(int64_t, forest->edges.count), .visits_left = INT64_MAX,
        .spare_visits = SPARE_VISITS + SPARE_VISITS_PER_NODE * (int64_t)forest->nodes.count};
}

void cover_free(struct cover *cover)
{
    free(cover->nodes);
    free(cover->solids);
    free(cover->open.items);
}

void cover_add(struct cover *cover, uint32_t leaf, uint32_t time)
{
    const struct box_node *nodes = cover->forest->nodes.items;
    cover->nodes[leaf].earliest = cover->nodes[leaf].completed = ~time;
    for (uint32_t node = nodes[leaf].parent; node != NONE && !cover->nodes[node].is_stale;
         node = nodes[node].parent)
        cover->nodes[node].is_stale = true;
}

uint32_t cover_time(const struct cover *cover, uint32_t leaf)
{
    return ~cover->nodes[leaf].earliest;
}

static const int64_t *solid_of(const struct cover *cover, uint32_t node)
{
    const struct box_node *n = &cover->forest->nodes.items[node];
    return n->right == NONE ? node_bounds(cover->forest, node) : cover->solids + n->edges;
}

/* Takes the box as the node's solid if it is worth more than `*best`. */
static void offer_solid(struct cover *cover, uint32_t node, const int64_t *box, uint32_t completed,
                        uint64_t weight, uint64_t *best)
{
    const struct box_node *n = &cover->forest->nodes.items[node];
    uint64_t worth = completed ? weight * box_cells(box, n->edge_count) : 0;
    if (worth > *best) {
        memcpy(cover->solids + n->edges, box, n->edge_count * sizeof *box);
        cover->nodes[node].completed = completed;
        *best = worth;
    }
}

/* Two solids that meet on one axis fill its whole length, as far as they agree on the others. That
 * is preferred to a somewhat larger one, since it can go on to meet the next. */
static void refresh(struct cover *cover, uint32_t node)
{
    if (!cover->nodes[node].is_stale)
        return;
    const struct box_node *n = &cover->forest->nodes.items[node];
    refresh(cover, node + 1);
    refresh(cover, n->right);
    struct cover_node left = cover->nodes[node + 1], right = cover->nodes[n->right];
    const int64_t *a = solid_of(cover, node + 1), *b = solid_of(cover, n->right);
    cover->nodes[node] = (struct cover_node){.earliest = MAX(left.earliest, right.earliest)};
    uint64_t best = 0;
    offer_solid(cover, node, a, left.completed, 1, &best);
    uint64_t left_cells = best;
    offer_solid(cover, node, b, right.completed, 1, &best);
    cover->nodes[node].right_is_larger = best > left_cells;
    for (size_t i = 0; left.completed && right.completed && i < n->edge_count; i += 2) {
        int64_t joined[MAX_EDGES];
        if (a[i] > b[i + 1] || b[i] > a[i + 1] || box_holds(a + i, b + i, 2) ||
            box_holds(b + i, a + i, 2))
            continue;
        intersect_boxes(a, b, n->edge_count, joined);
        joined[i] = MIN(a[i], b[i]);
        joined[i + 1] = MAX(a[i + 1], b[i + 1]);
        offer_solid(cover, node, joined, MIN(left.completed, right.completed), UNLIKE, &best);
    }
}

/* A solid that overlaps the box, or NULL. */
static const int64_t *find_solid(struct cover *cover, uint32_t node, const int64_t *box,
                                 uint32_t before)
{
    const struct box_node *n = &cover->forest->nodes.items[node];
    cover->visits_left--;
    if (~cover->nodes[node].earliest >= before ||
        !boxes_overlap(node_bounds(cover->forest, node), box, n->edge_count))
        return NULL;
    if (n->right == NONE || (~cover->nodes[node].completed < before &&
                             boxes_overlap(solid_of(cover, node), box, n->edge_count)))
        return solid_of(cover, node);
    bool right_first = cover->nodes[node].right_is_larger;
    const int64_t *solid = find_solid(cover, right_first ? n->right : node + 1, box, before);
    return solid ? solid : find_solid(cover, right_first ? node + 1 : n->right, box, before);
}

/* Peels off what sticks out of the solid, one side at a time. The smallest remnant goes on top,
 * since it is the likeliest to be a gap. */
static void push_remnants(edge_list *open, int64_t *rest, const int64_t *solid, size_t edge_count)
{
    size_t first = open->count;
    for (size_t i = 0; i < edge_count; i++) {
        if (i % 2 ? rest[i] <= solid[i] : rest[i] >= solid[i])
            continue;
        APPEND(*open, rest, edge_count);
        int64_t *top = open->items + open->count - edge_count;
        top[i ^ 1] = rest[i] = solid[i];
        if (top == open->items + first ||
            box_cells(top, edge_count) <= box_cells(top - edge_count, edge_count))
            continue;
        int64_t larger[MAX_EDGES];
        memcpy(larger, top, edge_count * sizeof *top);
        memcpy(top, top - edge_count, edge_count * sizeof *top);
        memcpy(top - edge_count, larger, edge_count * sizeof *top);
    }
}

size_t find_gaps(struct cover *cover, uint32_t root, const int64_t *box, uint32_t before,
                 size_t most, edge_list *gaps)
{
    size_t edge_count = cover->forest->nodes.items[root].edge_count, found = 0, cuts = 0;
    refresh(cover, root);
    cover->open.count = 0;
    APPEND(cover->open, box, edge_count);
    do {
        int64_t rest[MAX_EDGES] = {0};
        cover->open.count -= edge_count;
        memcpy(rest, cover->open.items + cover->open.count, edge_count * sizeof *rest);
        cover->has_given_up =
            cover->visits_left < 0 || (cover->most_cuts && cuts++ >= cover->most_cuts);
        const int64_t *solid = cover->has_given_up ? NULL : find_solid(cover, root, rest, before);
        if (solid)
            push_remnants(&cover->open, rest, solid, edge_count);
        else if (gaps)
            APPEND(*gaps, rest, edge_count);
        found += !solid;
    } while (cover->open.count > 0 && found < most);
    return found;
}

size_t find_gaps_soon(struct cover *cover, uint32_t root, const int64_t *box, uint32_t before,
                      size_t most, edge_list *gaps)
{
    cover->visits_left = cover->spare_visits + VISITS_PER_BOX;
    size_t found = find_gaps(cover, root, box, before, most, gaps);
    cover->spare_visits = MAX(cover->visits_left, 0);
    cover->visits_left = INT64_MAX;
    return found;
}

bool overlaps_any(struct cover *cover, uint32_t root, const int64_t *box, uint32_t before)
{
    refresh(cover, root);
    return find_solid(cover, root, box, before) != NULL;
}

bool is_covered(struct cover *cover, uint32_t root, const int64_t *box, uint32_t before)
{
    return find_gaps(cover, root, box, before, 1, NULL) == 0;
}
