/* Boxes, and k-d trees over fixed sets of them. A box is an array of coordinates: lo and hi for
 * each axis, with hi excluded. A tree keeps boxes of similar shape and position together, so a
 * search can treat all the rows that a column crosses as one node. */
#ifndef GKC_BOX_TREE_H
#define GKC_BOX_TREE_H

#include "compiler/base/alloc.h"
#include "runtime/gkrt.h"

enum { MAX_COORDS = 2 * GKRT_MAX_RANK };
enum { MAX_LENGTH_RATIO = 32 }; /* boxes that differ more in length go to separate subtrees */
typedef VECTOR(int64_t) coord_list;
typedef VECTOR(const int64_t *) box_list;

/* A tree's nodes are consecutive, and a left child follows its parent. */
struct box_node {
    uint32_t parent, right; /* a root has no parent and a leaf no right child: NONE */
    uint32_t coords;        /* where its bounds start in the forest's `coords` */
    uint8_t coord_count;
    bool is_isolated; /* a leaf that is known to overlap no other */
};

/* Zero it to start. */
struct box_forest {
    VECTOR(struct box_node) nodes;
    coord_list coords;
};

/* Builds a tree of one or more boxes, and returns its root. `leaves` gets the leaf of each box.
 * Equal boxes share a leaf. */
uint32_t add_box_tree(struct box_forest *forest, uint32_t rank, const box_list *boxes,
                      uint32_t *leaves);
void box_forest_free(struct box_forest *forest);
/* Whether the box overlaps a leaf below the node. */
bool tree_overlaps(const struct box_forest *forest, uint32_t node, const int64_t *box);

/* The bounding box of the leaves below a node. */
static inline const int64_t *node_bounds(const struct box_forest *forest, uint32_t node)
{
    return forest->coords.items + forest->nodes.items[node].coords;
}

/* The greatest lo and the least hi below a node, on each axis. They need not form a box, but a box
 * that passes `boxes_overlap` with them overlaps every leaf below the node. */
static inline const int64_t *node_inner_coords(const struct box_forest *forest, uint32_t node)
{
    const struct box_node *n = &forest->nodes.items[node];
    return node_bounds(forest, node) + (n->right == NONE ? 0 : n->coord_count);
}

static inline bool boxes_overlap(const int64_t *a, const int64_t *b, size_t coord_count)
{
    bool overlap = true; /* without branches, which a search would often mispredict */
    for (size_t i = 0; i < coord_count; i += 2)
        overlap &= (a[i] < b[i + 1]) & (b[i] < a[i + 1]);
    return overlap;
}

static inline bool box_contains(const int64_t *outer, const int64_t *inner, size_t coord_count)
{
    bool holds = true;
    for (size_t i = 0; i < coord_count; i += 2)
        holds &= (inner[i] >= outer[i]) & (inner[i + 1] <= outer[i + 1]);
    return holds;
}

static inline void intersect_boxes(const int64_t *a, const int64_t *b, size_t coord_count,
                                   int64_t *both)
{
    for (size_t i = 0; i < coord_count; i += 2) {
        both[i] = MAX(a[i], b[i]);
        both[i + 1] = MIN(a[i + 1], b[i + 1]);
    }
}

/* Grows the box to contain the other. */
static inline void widen_box(int64_t *box, const int64_t *other, size_t coord_count)
{
    for (size_t i = 0; i < coord_count; i += 2) {
        box[i] = MIN(box[i], other[i]);
        box[i + 1] = MAX(box[i + 1], other[i + 1]);
    }
}

/* Subtracts `cut` from the box if the result is one smaller box, and returns whether it did. */
static inline bool trim_box(int64_t *box, const int64_t *cut, size_t coord_count)
{
    size_t outside = 0, coord = 0;
    for (size_t i = 0; i < coord_count; i++)
        if (i % 2 ? box[i] > cut[i] : box[i] < cut[i]) {
            outside++;
            coord = i;
        }
    if (outside != 1 || !boxes_overlap(box, cut, coord_count))
        return false;
    box[coord ^ 1] = cut[coord];
    return true;
}

static inline uint64_t box_cells(const int64_t *box, size_t coord_count)
{
    uint64_t cells = 1;
    for (size_t i = 0; i < coord_count; i += 2)
        cells *= (uint64_t)MAX(box[i + 1] - box[i], 0);
    return cells;
}

#endif
