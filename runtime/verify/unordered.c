/* Finds an earlier use of a box that does not happen before an op. Every node holds, for each
 * stream, the last op that used a box below it. A search skips any subtree that does not overlap,
 * or whose uses the op's clock already covers.
 *
 * A long search that finds nothing is memoised. Its result holds for any later op that overlaps the
 * same boxes there, as the lines in one plane of a cube do, until the node has a new use below
 * it. */
#include "runtime/verify/box_nodes.h"

enum { LONG_SEARCH = 64 }; /* nodes */

static uint32_t *clock_of(const struct gk_boxes *b, uint32_t node, enum gk_use_kind kind)
{
    return numbers(b->clocks) + (2 * (size_t)node + kind) * b->streams;
}

void gk_boxes_record(struct gk_boxes *boxes, uint32_t box, enum gk_use_kind kind,
                     struct gk_user user)
{
    boxes->recorded++;
    for (uint32_t node = numbers(boxes->leaves)[box]; node != GKP_NONE;
         node = node_at(boxes, node)->parent) {
        uint32_t *last = &clock_of(boxes, node, kind)[user.stream];
        *last = *last > user.op ? *last : user.op + 1;
        node_at(boxes, node)->changed[kind] = boxes->recorded;
    }
}

struct search {
    struct gk_boxes *boxes;
    struct proof wanted;
    const uint32_t *clock;
    uint32_t *where;
    size_t visited;
};

/* The edge, if it keeps the box from overlapping some box below the node; or else UINT64_MAX. */
static uint64_t deciding_edge(const struct gk_boxes *b, uint32_t node, uint32_t box, size_t e)
{
    uint64_t edge = edges_of(b, box)[e], inner = inner_edges_of(b, node)[e ^ 1];
    return (e % 2 ? edge <= inner : edge >= inner) ? edge : UINT64_MAX;
}

static struct proof *place_of_proof(const struct search *s, uint32_t node)
{
    const struct gk_boxes *b = s->boxes;
    uint64_t hash = ((uint64_t)node * 2 + s->wanted.kind) * b->streams + s->wanted.user.stream;
    for (size_t e = 0; e < b->edge_count; e++)
        hash = (hash + deciding_edge(b, node, s->wanted.box, e)) * UINT64_C(0x9e3779b97f4a7c15);
    return (struct proof *)b->proofs.at + (hash >> 32) % b->count;
}

static bool is_proved(const struct search *s, uint32_t node)
{
    const struct gk_boxes *b = s->boxes;
    const struct proof *p = place_of_proof(s, node);
    bool holds = p->node == node && p->kind == s->wanted.kind &&
                 p->when >= node_at(b, node)->changed[p->kind] &&
                 p->user.op < s->clock[p->user.stream];
    for (size_t e = 0; holds && e < b->edge_count; e++)
        holds = deciding_edge(b, node, p->box, e) == deciding_edge(b, node, s->wanted.box, e);
    return holds;
}

/* Memoises a search only where fewer edges matter than at the parent, so that others can share
 * it. */
static void keep_proof(struct search *s, uint32_t node)
{
    struct gk_boxes *b = s->boxes;
    uint32_t parent = node_at(b, node)->parent;
    bool is_shared = parent == GKP_NONE;
    for (size_t e = 0; !is_shared && e < b->edge_count; e++)
        is_shared =
            deciding_edge(b, node, s->wanted.box, e) != deciding_edge(b, parent, s->wanted.box, e);
    if (!is_shared)
        return;
    s->wanted.node = node;
    *place_of_proof(s, node) = s->wanted;
    node_at(b, node)->proved[s->wanted.kind] = s->wanted.when;
}

static uint32_t search_below(struct search *s, uint32_t node)
{
    const struct gk_boxes *b = s->boxes;
    const struct node *n = node_at(b, node);
    size_t visited = s->visited++, stream = 0;
    if (!overlap(bounds_of(b, node), edges_of(b, s->wanted.box), b->edge_count))
        return GKP_NONE;
    const uint32_t *used = clock_of(b, node, s->wanted.kind);
    while (stream < b->streams && used[stream] <= s->clock[stream])
        stream++;
    if (stream == b->streams ||
        (n->proved[s->wanted.kind] >= n->changed[s->wanted.kind] && is_proved(s, node)))
        return GKP_NONE;
    *s->where = n->box;
    if (n->box != GKP_NONE)
        return used[stream] - 1;
    uint32_t found = search_below(s, node + 1);
    found = found != GKP_NONE ? found : search_below(s, n->right);
    if (found == GKP_NONE && s->visited - visited > LONG_SEARCH && s->wanted.user.op != GKP_NONE)
        keep_proof(s, node);
    return found;
}

uint32_t gk_boxes_find_unordered(struct gk_boxes *boxes, uint32_t box, enum gk_use_kind kind,
                                 struct gk_user user, const uint32_t *clock, uint32_t *where)
{
    struct search s = {boxes, {0, kind, box, boxes->recorded, user}, clock, .where = where};
    return search_below(&s, 0);
}
