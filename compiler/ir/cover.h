/* Which parts of a box are covered by some of a tree's boxes. Each box is added with a time, and a
 * question may leave out the later ones. */
#ifndef GKC_COVER_H
#define GKC_COVER_H

#include "compiler/ir/box_tree.h"

struct cover {
    const struct box_forest *forest;
    struct cover_node *nodes;
    int64_t *solids; /* laid out like the forest's edges */
    edge_list open;
    /* What takes more than these counts as a gap. */
    size_t most_cuts;     /* of one search, if it is set */
    int64_t visits_left;  /* to nodes; there is no end of them at first */
    bool has_given_up;    /* the last search did */
    int64_t spare_visits; /* what `find_gaps_soon` may spend on a hard box */
};

/* The forest must not grow afterwards. */
struct cover new_cover(const struct box_forest *forest);
void cover_free(struct cover *cover);
/* A leaf that is added again takes the new time; NONE takes it out. */
void cover_add(struct cover *cover, uint32_t leaf, uint32_t time);
/* NONE if the leaf has not been added. */
uint32_t cover_time(const struct cover *cover, uint32_t leaf);
/* Whether that tree's boxes with a time below `before` cover a part of `box`, or all of it. */
bool overlaps_any(struct cover *cover, uint32_t root, const int64_t *box, uint32_t before);
bool is_covered(struct cover *cover, uint32_t root, const int64_t *box, uint32_t before);
/* Adds disjoint boxes to `gaps` for what those leave uncovered, and returns how many. It stops at
 * `most`. */
size_t find_gaps(struct cover *cover, uint32_t root, const int64_t *box, uint32_t before,
                 size_t most, edge_list *gaps);
/* The same in a few visits a box on average, so that a gap is a real one only if it has not given
 * up.
 */
size_t find_gaps_soon(struct cover *cover, uint32_t root, const int64_t *box, uint32_t before,
                      size_t most, edge_list *gaps);

#endif
