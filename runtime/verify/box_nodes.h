/* The inside of a tree of boxes, for boxes.c, unordered.c, covered.c and deferred.c. */
#ifndef GK_BOX_NODES_H
#define GK_BOX_NODES_H

#include "runtime/verify/boxes.h"

/* A node's left child is the next node. */
struct node {
    uint32_t parent, right;
    uint32_t box;        /* GKP_NONE for an inner node */
    uint32_t changed[2]; /* by kind of use: how many had been recorded at the last one below it */
    uint32_t proved[2];  /* likewise, when a search below it was last memoised */
    uint32_t largest;    /* the leaf of the largest defined box below it */
    uint32_t defined_since; /* of a leaf: how many reads had been deferred when it was defined */
    bool defined;           /* some box below it is */
    bool stale;             /* `defined` and its filled box must be worked out again */
};

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint32_t *numbers(struct gk_storage room)
{
    return room.at;
}

static inline struct node *node_at(const struct gk_boxes *b, uint32_t node)
{
    return (struct node *)b->nodes.at + node;
}

static inline uint64_t *edges_of(const struct gk_boxes *b, uint32_t box)
{
    return (uint64_t *)b->edges.at + box * b->edge_count;
}

static inline uint64_t *bounds_of(const struct gk_boxes *b, uint32_t node)
{
    return (uint64_t *)b->bounds.at + node * b->edge_count;
}

/* The greatest lo and the least hi of the boxes below a node. */
static inline uint64_t *inner_edges_of(const struct gk_boxes *b, uint32_t node)
{
    return (uint64_t *)b->inner_edges.at + node * b->edge_count;
}

/* A memoised search: `user` follows those of the first `when` uses below `node` that overlap
 * `box`. */
struct proof {
    uint32_t node, kind, box, when;
    struct gk_user user;
};

/* Records a box that is about to be undefined, since it may cover reads that were deferred. */
void gk_note_undefined(struct gk_boxes *boxes, uint32_t leaf);

static inline bool overlap(const uint64_t *a, const uint64_t *b, size_t edge_count)
{
    for (size_t i = 0; i < edge_count; i += 2)
        if (a[i] >= b[i + 1] || b[i] >= a[i + 1])
            return false;
    return true;
}

#endif
