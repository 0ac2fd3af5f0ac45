#include "runtime/verify/boxes.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A node's left child is the next node. */
struct node {
    uint32_t parent, right;
    uint32_t box; /* GKP_NONE for an inner node */
    bool defined; /* some box below it is */
    bool covered; /* a leaf that is defined, or is known to lie within those that are */
    bool stale;   /* `defined` and its filled box must be worked out again */
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint32_t *numbers(struct gk_room room)
{
    return room.at;
}

static struct node *node_at(const struct gk_boxes *b, uint32_t node)
{
    return (struct node *)b->nodes.at + node;
}

static uint64_t *edges_of(const struct gk_boxes *b, uint32_t box)
{
    return (uint64_t *)b->edges.at + box * b->edge_count;
}

static uint64_t *bounds_of(const struct gk_boxes *b, uint32_t node)
{
    return (uint64_t *)b->bounds.at + node * b->edge_count;
}

static uint32_t *clock_of(const struct gk_boxes *b, uint32_t node, enum gk_use_kind kind)
{
    return numbers(b->clocks) + (2 * (size_t)node + kind) * b->streams;
}

static bool overlap(const uint64_t *a, const uint64_t *b, size_t edge_count)
{
    for (size_t i = 0; i < edge_count; i += 2)
        if (a[i] >= b[i + 1] || b[i] >= a[i + 1])
            return false;
    return true;
}

bool gk_boxes_overlap(const struct gk_boxes *boxes, uint32_t a, uint32_t b)
{
    return overlap(edges_of(boxes, a), edges_of(boxes, b), boxes->edge_count);
}

bool gk_reserve(struct gk_room *room, size_t bytes)
{
    if (room->at && bytes <= room->bytes)
        return true;
    size_t wanted = bytes + bytes / 2 + 64;
    void *grown = realloc(room->at, wanted);
    if (grown)
        *room = (struct gk_room){grown, wanted};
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

/* Splits halfway along the edge that varies most for the boxes' length on its axis. Boxes differ,
 * so neither side is empty. */
static void build(struct gk_boxes *b, uint32_t parent, uint32_t *members, uint32_t count)
{
    uint32_t node = b->node_count++;
    *node_at(b, node) = (struct node){.parent = parent, .box = count == 1 ? members[0] : GKP_NONE};
    size_t widest = 0;
    uint64_t middle = 0;
    double spread = 0;
    for (size_t e = 0; e < b->edge_count; e++) {
        uint64_t least = UINT64_MAX, most = 0;
        double lengths = 1;
        for (uint32_t i = 0; i < count; i++) {
            const uint64_t *edges = edges_of(b, members[i]);
            least = smaller(least, edges[e]);
            most = larger(most, edges[e]);
            lengths += (double)(int64_t)(edges[e | 1] - edges[e & ~(size_t)1]);
        }
        bounds_of(b, node)[e] = e % 2 ? most : least;
        if ((double)(most - least) / lengths > spread) {
            widest = e;
            spread = (double)(most - least) / lengths;
            middle = least + (most - least) / 2;
        }
    }
    if (count == 1) {
        numbers(b->leaves)[members[0]] = node;
        return;
    }
    uint32_t left = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t member = members[i];
        if (edges_of(b, member)[widest] <= middle) {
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
    if (!gk_reserve(&boxes->members, count * sizeof(uint32_t)) ||
        !gk_reserve(&boxes->leaves, count * sizeof(uint32_t)) ||
        !gk_reserve(&boxes->candidates, count * sizeof(uint32_t)) ||
        !gk_reserve(&boxes->defined, count * sizeof(uint32_t)) ||
        !gk_reserve(&boxes->nodes, 2 * count * sizeof(struct node)) ||
        !gk_reserve(&boxes->bounds, 2 * count * boxes->edge_count * sizeof(uint64_t)) ||
        !gk_reserve(&boxes->filled, 2 * count * boxes->edge_count * sizeof(uint64_t)) ||
        !gk_reserve(&boxes->clocks, clock_bytes))
        return false;
    boxes->defined_count = 0;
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
    free(boxes->filled.at);
    free(boxes->clocks.at);
    free(boxes->candidates.at);
    free(boxes->defined.at);
}

void gk_boxes_record(struct gk_boxes *boxes, uint32_t box, enum gk_use_kind kind, uint32_t stream,
                     uint32_t op)
{
    for (uint32_t node = numbers(boxes->leaves)[box];
         node != GKP_NONE && clock_of(boxes, node, kind)[stream] <= op;
         node = node_at(boxes, node)->parent)
        clock_of(boxes, node, kind)[stream] = op + 1;
}

struct search {
    const struct gk_boxes *boxes;
    const uint64_t *edges;
    enum gk_use_kind kind;
    const uint32_t *clock;
    uint32_t *where;
};

static uint32_t search_below(const struct search *s, uint32_t node)
{
    if (!overlap(bounds_of(s->boxes, node), s->edges, s->boxes->edge_count))
        return GKP_NONE;
    const uint32_t *used = clock_of(s->boxes, node, s->kind);
    size_t stream = 0;
    while (stream < s->boxes->streams && used[stream] <= s->clock[stream])
        stream++;
    if (stream == s->boxes->streams)
        return GKP_NONE;
    *s->where = node_at(s->boxes, node)->box;
    if (*s->where != GKP_NONE)
        return used[stream] - 1;
    uint32_t found = search_below(s, node + 1);
    return found != GKP_NONE ? found : search_below(s, node_at(s->boxes, node)->right);
}

uint32_t gk_boxes_find_unordered(const struct gk_boxes *boxes, uint32_t box, enum gk_use_kind kind,
                                 const uint32_t *clock, uint32_t *where)
{
    return search_below(&(struct search){boxes, edges_of(boxes, box), kind, clock, where}, 0);
}

static uint64_t *filled_of(const struct gk_boxes *b, uint32_t node)
{
    return node_at(b, node)->box != GKP_NONE ? bounds_of(b, node)
                                             : (uint64_t *)b->filled.at + node * b->edge_count;
}

static void set_defined(struct gk_boxes *b, struct node *leaf, bool defined)
{
    for (uint32_t node = leaf->parent;
         leaf->defined != defined && node != GKP_NONE && !node_at(b, node)->stale;
         node = node_at(b, node)->parent)
        node_at(b, node)->stale = true;
    leaf->defined = defined;
}

static void note_covered(struct gk_boxes *b, uint32_t leaf, bool defined)
{
    if (node_at(b, leaf)->covered)
        return;
    node_at(b, leaf)->covered = true;
    numbers(b->defined)[b->defined_count++] = leaf;
    set_defined(b, node_at(b, leaf), defined);
}

void gk_boxes_define(struct gk_boxes *boxes, uint32_t box)
{
    note_covered(boxes, numbers(boxes->leaves)[box], true);
}

void gk_boxes_undefine(struct gk_boxes *boxes, uint32_t count)
{
    while (boxes->defined_count > count) {
        struct node *leaf = node_at(boxes, numbers(boxes->defined)[--boxes->defined_count]);
        leaf->covered = false;
        set_defined(boxes, leaf, false);
    }
}

/* Tries the box that spans `a` and `c` on one axis, where they must meet, and is within both on the
 * others. It replaces `best` if it has more than `*cells`. */
static void try_span(const struct gk_boxes *b, const uint64_t *a, const uint64_t *c, size_t axis,
                     uint64_t *best, uint64_t *cells)
{
    uint64_t span[2 * GKRT_MAX_RANK], size = 1;
    for (size_t e = 0; e < b->edge_count; e += 2) {
        uint64_t lo = larger(a[e], c[e]), hi = smaller(a[e + 1], c[e + 1]);
        if (lo > hi)
            return;
        span[e] = e == 2 * axis ? smaller(a[e], c[e]) : lo;
        span[e + 1] = e == 2 * axis ? larger(a[e + 1], c[e + 1]) : hi;
        size *= span[e + 1] - span[e];
    }
    if (size >= *cells) {
        *cells = size;
        memcpy(best, span, b->edge_count * sizeof *span);
    }
}

static void fill(struct gk_boxes *b, uint32_t node)
{
    struct node *n = node_at(b, node);
    if (!n->stale)
        return;
    const uint64_t *sides[2];
    size_t count = 0;
    uint64_t cells = 0;
    for (int side = 0; side < 2; side++) {
        uint32_t child = side ? n->right : node + 1;
        fill(b, child);
        if (node_at(b, child)->defined) {
            sides[count++] = filled_of(b, child);
            try_span(b, filled_of(b, child), filled_of(b, child), 0, filled_of(b, node), &cells);
        }
    }
    for (size_t axis = 0; count == 2 && axis < b->edge_count / 2; axis++)
        try_span(b, sides[0], sides[1], axis, filled_of(b, node), &cells);
    n->defined = count > 0;
    n->stale = false;
}

/* Lists the nodes whose filled boxes have all that is defined of `wanted`. It stops and returns true
 * if one of them has the whole of it. */
static bool gather_defined(const struct gk_boxes *b, uint32_t node, const uint64_t *wanted,
                           uint32_t *count)
{
    const struct node *n = node_at(b, node);
    const uint64_t *bounds = bounds_of(b, node), *filled = filled_of(b, node);
    if (!n->defined || !overlap(bounds, wanted, b->edge_count))
        return false;
    bool has_whole = true, has_its_part = true;
    for (size_t e = 0; e < b->edge_count; e++) {
        bool reaches = e % 2 ? filled[e] >= wanted[e] : filled[e] <= wanted[e];
        has_whole &= reaches;
        has_its_part &= reaches || filled[e] == bounds[e];
    }
    if (!has_its_part)
        return gather_defined(b, node + 1, wanted, count) ||
               gather_defined(b, n->right, wanted, count);
    numbers(b->candidates)[(*count)++] = node;
    return has_whole;
}

/* Moves the candidates that overlap `part` to the front, and halves `part` where their edges cut
 * it, until one candidate holds a piece whole or none reaches it. */
static bool is_covered(const struct gk_boxes *b, struct gk_box part, uint32_t count)
{
    uint32_t *candidates = b->candidates.at, kept = 0;
    uint64_t least[GKRT_MAX_RANK], most[GKRT_MAX_RANK] = {0};
    size_t cuts[GKRT_MAX_RANK] = {0}, axis = 0;
    memset(least, 0xff, sizeof least);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t candidate = candidates[i];
        const uint64_t *edges = filled_of(b, candidate);
        if (!overlap(edges, part.edges, b->edge_count))
            continue;
        candidates[i] = candidates[kept];
        candidates[kept++] = candidate;
        bool holds = true;
        for (size_t e = 0; e < b->edge_count; e++) {
            size_t a = e / 2;
            if (edges[e] <= part.edges[2 * a] || edges[e] >= part.edges[2 * a + 1])
                continue;
            holds = false;
            least[a] = smaller(least[a], edges[e]);
            most[a] = larger(most[a], edges[e]);
            axis = ++cuts[a] > cuts[axis] ? a : axis;
        }
        if (holds)
            return true;
    }
    if (kept == 0)
        return false;
    struct gk_box upper = part;
    part.edges[2 * axis + 1] = upper.edges[2 * axis] = least[axis] + (most[axis] - least[axis]) / 2;
    return is_covered(b, part, kept) && is_covered(b, upper, kept);
}

bool gk_boxes_are_defined(struct gk_boxes *boxes, uint32_t box)
{
    if (node_at(boxes, numbers(boxes->leaves)[box])->covered)
        return true;
    struct gk_box whole = {0};
    memcpy(whole.edges, edges_of(boxes, box), boxes->edge_count * sizeof *whole.edges);
    uint32_t count = 0;
    fill(boxes, 0);
    if (!gather_defined(boxes, 0, whole.edges, &count) && !is_covered(boxes, whole, count))
        return false;
    note_covered(boxes, numbers(boxes->leaves)[box], false);
    return true;
}
