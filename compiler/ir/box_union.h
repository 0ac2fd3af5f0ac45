/* The union of some of the leaves of a box forest, for asking which parts of a box it covers. Each
 * leaf is added with a time, and a query counts only the leaves whose time is below `before`.
 * Queries come one at a time, between additions; coverage.h answers many at once. */
#ifndef GKC_BOX_UNION_H
#define GKC_BOX_UNION_H

#include "compiler/ir/box_tree.h"

struct box_union {
    const struct box_forest *forest;
    struct union_node *nodes;
    int64_t *inscribed; /* a box for each inner node, laid out like `forest->coords` */
    coord_list pending, gaps;
    /* A query that exceeds a limit gives up, and reports what it has not examined as gaps. */
    size_t most_cuts;     /* boxes that one query may subtract; 0 for no limit */
    int64_t visits_left;  /* to nodes, for all queries; unlimited at first */
    bool gave_up;         /* the last query did */
    int64_t spare_visits; /* what `find_gaps_on_budget` has saved up */
};

/* The forest must not grow afterwards. */
struct box_union new_box_union(const struct box_forest *forest);
void box_union_free(struct box_union *u);
/* Adding a leaf again changes its time, and the time NONE removes it. */
void box_union_add(struct box_union *u, uint32_t leaf, uint32_t time);
/* NONE if the leaf has not been added. */
uint32_t box_union_time(const struct box_union *u, uint32_t leaf);
/* Whether the union in the tree at `root` covers some of `box`, or all of it. */
bool box_union_overlaps(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before);
bool box_union_covers(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before);
/* Fills `gaps` with at most `most` disjoint boxes that are not covered, and returns how many. */
size_t find_gaps(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before,
                 size_t most);
/* The same, in amortised constant time. The gaps are real only if `gave_up` is false. */
size_t find_gaps_on_budget(struct box_union *u, uint32_t root, const int64_t *box, uint32_t before,
                           size_t most);

#endif
