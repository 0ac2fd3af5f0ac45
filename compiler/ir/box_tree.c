/* Builds a tree from the top down, splitting the distinct boxes in two until each has a leaf. */
#include "compiler/ir/box_tree.h"

#include <math.h>

#include "runtime/plan/plan.h"

enum { ISOLATION_VISITS = 128 }; /* a search for overlaps that takes more may give up */

struct tree_builder {
    struct box_forest *forest;
    const int64_t *const *boxes;
    size_t coord_count;
    uint32_t *leaves;
};

/* Sets `first_equal` to the first box that equals each, using a hash table. Returns those
 * firsts. */
static index_list find_distinct(const box_list *boxes, size_t coord_count, uint32_t *first_equal)
{
    size_t bytes = coord_count * sizeof(int64_t), slot_count = 4;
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

/* The range of each coordinate, and of the length on each axis, over a set of boxes. */
struct spread {
    int64_t least[MAX_COORDS], most[MAX_COORDS];
    int64_t shortest[GKRT_MAX_RANK], longest[GKRT_MAX_RANK];
};

/* A box goes left if this coordinate (with `by_length`, its length on that axis) is at most
 * `limit`. */
struct split {
    size_t coord;
    bool by_length;
    int64_t limit;
};

static void measure_spread(const struct tree_builder *b, const uint32_t *members, size_t count,
                           struct spread *s)
{
    for (size_t e = 0; e < b->coord_count; e++) {
        s->least[e] = s->shortest[e / 2] = INT64_MAX;
        s->most[e] = s->longest[e / 2] = 0;
    }
    for (size_t i = 0; i < count; i++) {
        const int64_t *box = b->boxes[members[i]];
        for (size_t e = 0; e < b->coord_count; e++) {
            s->least[e] = MIN(s->least[e], box[e]);
            s->most[e] = MAX(s->most[e], box[e]);
        }
        for (size_t e = 0; e < b->coord_count; e += 2) {
            s->shortest[e / 2] = MIN(s->shortest[e / 2], box[e + 1] - box[e]);
            s->longest[e / 2] = MAX(s->longest[e / 2], box[e + 1] - box[e]);
        }
    }
}

/* Boxes of very different lengths, such as rows and columns, are separated first. Otherwise the
 * split is halfway along the coordinate that varies most relative to the length of the boxes, which
 * keeps rows with their neighbours. */
static struct split choose_split(const struct spread *s, size_t coord_count)
{
    struct split split = {0};
    double largest_ratio = MAX_LENGTH_RATIO, widest = 0;
    for (size_t e = 0; e < coord_count; e++) {
        size_t axis = e / 2;
        double shortest = (double)MAX(s->shortest[axis], 1), longest = (double)s->longest[axis];
        double width = (double)(s->most[e] - s->least[e]) / MAX(longest, 1);
        if (longest / shortest > largest_ratio) {
            largest_ratio = longest / shortest;
            split = (struct split){e, true, (int64_t)sqrt(shortest * longest)};
        } else if (!split.by_length && width > widest) {
            widest = width;
            split = (struct split){e, false, (s->least[e] + s->most[e]) / 2};
        }
    }
    return split;
}

/* Appends the node's bounds and inner coordinates, moves the members that go left to the front, and
 * returns their number. The boxes are distinct, so neither side is empty. */
static size_t partition(struct tree_builder *b, uint32_t *members, size_t count)
{
    struct spread s;
    measure_spread(b, members, count, &s);
    for (size_t inner = 0; inner < 2; inner++)
        for (size_t e = 0; e < b->coord_count; e++)
            PUSH(b->forest->coords, e % 2 == inner ? s.least[e] : s.most[e]);
    struct split split = choose_split(&s, b->coord_count);
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t member = members[i];
        const int64_t *coord = b->boxes[member] + split.coord;
        if ((split.by_length ? coord[1] - coord[0] : coord[0]) <= split.limit) {
            members[i] = members[left];
            members[left++] = member;
        }
    }
    return left;
}

static void build(struct tree_builder *b, uint32_t parent, uint32_t *members, size_t count)
{
    struct box_forest *forest = b->forest;
    uint32_t node = (uint32_t)forest->nodes.count;
    if (forest->coords.count >= UINT32_MAX)
        out_of_memory();
    PUSH(forest->nodes, (struct box_node){parent, NONE, (uint32_t)forest->coords.count,
                                          .coord_count = (uint8_t)b->coord_count});
    if (count == 1) {
        APPEND(forest->coords, b->boxes[members[0]], b->coord_count);
        b->leaves[members[0]] = node;
        return;
    }
    size_t left = partition(b, members, count);
    build(b, node, members, left);
    forest->nodes.items[node].right = (uint32_t)forest->nodes.count;
    build(b, node, members + left, count - left);
}

/* Whether the box overlaps a leaf other than `except`. It also returns true if `visits` runs
 * out. */
static bool may_overlap(const struct box_forest *forest, uint32_t node, const int64_t *box,
                        uint32_t except, size_t *visits)
{
    const struct box_node *n = &forest->nodes.items[node];
    if (node == except || !boxes_overlap(node_bounds(forest, node), box, n->coord_count))
        return false;
    return n->right == NONE || --*visits == 0 ||
           may_overlap(forest, node + 1, box, except, visits) ||
           may_overlap(forest, n->right, box, except, visits);
}

bool tree_overlaps(const struct box_forest *forest, uint32_t node, const int64_t *box)
{
    return may_overlap(forest, node, box, NONE, &(size_t){SIZE_MAX});
}

uint32_t add_box_tree(struct box_forest *forest, uint32_t rank, const box_list *boxes,
                      uint32_t *leaves)
{
    struct tree_builder b = {forest, boxes->items, 2 * (size_t)rank, leaves};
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
        index_list distinct = find_distinct(boxes, b.coord_count, first_equal);
        build(&b, NONE, distinct.items, distinct.count);
        for (size_t i = 0; i < boxes->count; i++)
            leaves[i] = leaves[first_equal[i]];
        free(distinct.items);
        free(first_equal);
    }
    for (uint32_t node = root; node < forest->nodes.count; node++)
        forest->nodes.items[node].is_isolated =
            forest->nodes.items[node].right == NONE &&
            !may_overlap(forest, root, node_bounds(forest, node), node,
                         &(size_t){ISOLATION_VISITS});
    return root;
}

void box_forest_free(struct box_forest *forest)
{
    free(forest->nodes.items);
    free(forest->coords.items);
}
