/* Decides whether the defined boxes cover another box. Each node keeps one "filled" box that lies
 * within the union of the defined boxes below it, so that many adjacent rows count as one. */
#include <string.h>

#include "runtime/verify/box_nodes.h"

enum { STEPS_PER_SEARCH = 1024 };

static uint64_t *filled_of(const struct gk_boxes *b, uint32_t node)
{
    return node_at(b, node)->box != GKP_NONE ? bounds_of(b, node)
                                             : (uint64_t *)b->filled.at + node * b->edge_count;
}

static void set_defined(struct gk_boxes *b, uint32_t leaf, bool defined)
{
    node_at(b, leaf)->defined = defined;
    node_at(b, leaf)->largest = leaf;
    for (uint32_t node = node_at(b, leaf)->parent; node != GKP_NONE && !node_at(b, node)->stale;
         node = node_at(b, node)->parent)
        node_at(b, node)->stale = true;
}

void gk_boxes_define(struct gk_boxes *boxes, uint32_t box)
{
    uint32_t leaf = numbers(boxes->leaves)[box];
    if (node_at(boxes, leaf)->defined)
        return;
    numbers(boxes->defined)[boxes->defined_count++] = leaf;
    node_at(boxes, leaf)->defined_since = boxes->deferred;
    set_defined(boxes, leaf, true);
}

void gk_boxes_undefine(struct gk_boxes *boxes, uint32_t count)
{
    while (boxes->defined_count > count) {
        uint32_t leaf = numbers(boxes->defined)[--boxes->defined_count];
        gk_note_undefined(boxes, leaf);
        set_defined(boxes, leaf, false);
    }
}

/* Joins `a` and `c` along one axis, where they must touch, and intersects them on the others. The
 * result replaces `best` if it scores at least `*worth`. The score is its size, with a bonus if it
 * is longer than both, since it may then join the next box too. */
static void try_span(const struct gk_boxes *b, const uint64_t *a, const uint64_t *c, size_t axis,
                     uint64_t *best, uint64_t *worth)
{
    uint64_t span[2 * GKRT_MAX_RANK], size = 1;
    for (size_t e = 0; e < b->edge_count; e += 2) {
        uint64_t lo = larger(a[e], c[e]), hi = smaller(a[e + 1], c[e + 1]);
        if (lo > hi)
            return;
        span[e] = e == 2 * axis ? smaller(a[e], c[e]) : lo;
        span[e + 1] = e == 2 * axis ? larger(a[e + 1], c[e + 1]) : hi;
        size *= span[e + 1] - span[e];
        if (span[e + 1] - span[e] > larger(a[e + 1] - a[e], c[e + 1] - c[e]))
            size *= 64;
    }
    if (size >= *worth) {
        *worth = size;
        memcpy(best, span, b->edge_count * sizeof *span);
    }
}

static uint64_t count_cells(const struct gk_boxes *b, uint32_t leaf)
{
    uint64_t cells = 1;
    for (size_t e = 0; e < b->edge_count; e += 2)
        cells *= bounds_of(b, leaf)[e + 1] - bounds_of(b, leaf)[e];
    return cells;
}

static void fill(struct gk_boxes *b, uint32_t node)
{
    struct node *n = node_at(b, node);
    if (!n->stale)
        return;
    const uint64_t *sides[2];
    size_t count = 0;
    uint64_t worth = 0;
    for (int side = 0; side < 2; side++) {
        uint32_t child = side ? n->right : node + 1;
        fill(b, child);
        if (node_at(b, child)->defined) {
            uint32_t largest = node_at(b, child)->largest;
            if (count == 0 || count_cells(b, largest) > count_cells(b, n->largest))
                n->largest = largest;
            sides[count++] = filled_of(b, child);
            try_span(b, filled_of(b, child), filled_of(b, child), 0, filled_of(b, node), &worth);
        }
    }
    for (size_t axis = 0; count == 2 && axis < b->edge_count / 2; axis++)
        try_span(b, sides[0], sides[1], axis, filled_of(b, node), &worth);
    n->defined = count > 0;
    n->stale = false;
}

/* Lists the nodes whose filled boxes have all that is defined of `wanted`. It stops and returns
 * true if one of them has the whole of it. */
static bool gather_defined(struct gk_boxes *b, uint32_t node, const uint64_t *wanted,
                           uint32_t *count)
{
    const struct node *n = node_at(b, node);
    const uint64_t *bounds = bounds_of(b, node), *filled = filled_of(b, node);
    if (--b->steps_left < 0 || !n->defined || !overlap(bounds, wanted, b->edge_count))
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

/* Halves `part` at the candidates' edges, until one candidate holds a half entirely or none
 * overlaps it. The candidates that overlap `part` are moved to the front. */
static bool is_covered(struct gk_boxes *b, struct gk_box part, uint32_t count)
{
    uint32_t *candidates = b->candidates.at, kept = 0;
    uint64_t least[GKRT_MAX_RANK], most[GKRT_MAX_RANK] = {0};
    size_t cuts[GKRT_MAX_RANK] = {0}, axis = 0;
    b->steps_left -= count;
    if (b->steps_left < 0)
        return false;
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

static bool is_defined(struct gk_boxes *b, struct gk_box part)
{
    uint32_t count = 0;
    return gather_defined(b, 0, part.edges, &count) || is_covered(b, part, count);
}

/* A box that has grown a little since it was last proved lies mostly in the largest defined one, so
 * only its rim needs a search. */
static bool is_rim_defined(struct gk_boxes *b, struct gk_box part)
{
    const uint64_t *largest = bounds_of(b, node_at(b, 0)->largest);
    if (!overlap(largest, part.edges, b->edge_count))
        return is_defined(b, part);
    for (size_t e = 0; e < b->edge_count; e++) {
        struct gk_box rim = part;
        if (e % 2 ? largest[e] >= part.edges[e] : largest[e] <= part.edges[e])
            continue;
        rim.edges[e ^ 1] = part.edges[e] = largest[e];
        if (!is_defined(b, rim))
            return false;
    }
    return true;
}

bool gk_boxes_has_defined(const struct gk_boxes *boxes, uint32_t box)
{
    return node_at(boxes, numbers(boxes->leaves)[box])->defined;
}

static bool search(struct gk_boxes *boxes, uint32_t box, int64_t steps)
{
    boxes->steps_left = steps;
    if (gk_boxes_has_defined(boxes, box))
        return true;
    struct gk_box whole = {0};
    memcpy(whole.edges, edges_of(boxes, box), boxes->edge_count * sizeof *whole.edges);
    fill(boxes, 0);
    if (!node_at(boxes, 0)->defined || !is_rim_defined(boxes, whole))
        return false;
    gk_boxes_define(boxes, box);
    return true;
}

bool gk_boxes_are_defined(struct gk_boxes *boxes, uint32_t box)
{
    return search(boxes, box, INT64_MAX);
}

bool gk_boxes_are_plainly_defined(struct gk_boxes *boxes, uint32_t box)
{
    bool holds = search(boxes, box, boxes->spare_steps + STEPS_PER_SEARCH);
    boxes->spare_steps = boxes->steps_left > 0 ? boxes->steps_left : 0;
    return holds;
}
