/* Which parts of a box are covered by some of a tree's boxes. Each box is added with a time, and a
 * question may leave out the later ones. */
#ifndef GKC_BOX_UNION_H
#define GKC_BOX_UNION_H

#include "compiler/ir/box_tree.h"

struct box_union {
    const struct box_forest *forest;
    struct union_node *nodes;
    int64_t *inscribed; /* laid out like the forest's edges */
    coord_list pending, gaps;
    /* What takes more than these counts as a gap. */
    size_t most_cuts;     /* of one search, if it is set */
    int64_t visits_left;  /* to nodes; there is no end of them at first */
    bool gave_up;         /* the last search did */
    int64_t spare_visits; /* what `find_gaps_on_budget` may spend on a hard box */
};

/* The forest must not grow afterwards. */
struct box_union new_box_union(const struct box_forest *forest);
void box_union_free(struct box_union *u);
/* A leaf that is added again takes the new time; NONE takes it out. */
void box_union_add(struct box_union *u, uint32_t leaf, uint32_t time);
/* NONE if the leaf has not been added. */
uint32_t box_union_time(const struct box_union *u, uint32_t leaf);
/* Whether that tree's boxes with a time below `before` cover a part of `box`, or all of it. */
bool box_union_overlaps(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before);
bool box_union_covers(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before);
/* Adds disjoint boxes to `gaps` for what those leave uncovered, and returns how many. It stops at
 * `most`. */
size_t find_gaps(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before,
                 size_t most);
/* The same in a few visits a box on average, so that a gap is a real one only if it has not given
 * up.
 */
size_t find_gaps_on_budget(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before,
                           size_t most);

#endif
