/* Decides for many reads at once whether each is covered by the writes that hold at its time. It is
 * the exact fallback for the reads on which a box union (box_union.h) gives up. */
#ifndef GKC_COVERAGE_H
#define GKC_COVERAGE_H

#include "compiler/ir/box_tree.h"

struct side_condition {
    uint32_t side, inner;
};

/* Zero it and set `rank`. */
struct coverage {
    uint32_t rank;
    coord_list boxes;
    VECTOR(struct side_condition) conditions;
    uint32_t side_count;
};

/* Writes that hold on only one side of a branch can make the problem as hard as orthogonal vectors.
 * So with such writes the solver has a budget, which is fixed plus an amount for each read and
 * write. */
enum { COVERAGE_STEPS = 1 << 24, COVERAGE_STEPS_PER_USE = 256 };
enum coverage_answer { ALL_COVERED, SOME_UNCOVERED, TOO_MANY_STEPS };

/* Returns the number of the branch's first side. The other side has the next number. */
uint32_t coverage_add_branch(struct coverage *c);
/* Returns the condition that this side is taken and that `inner` holds, which is the condition of a
 * branch inside it, or NONE. */
uint32_t coverage_add_condition(struct coverage *c, uint32_t side, uint32_t inner);
/* The write holds at the times from `from` up to but not including `to`. `condition` may be
 * NONE. */
void coverage_add_write(struct coverage *c, const int64_t *box, uint32_t from, uint32_t to,
                        uint32_t condition);
void coverage_add_read(struct coverage *c, const int64_t *box, uint32_t time);
/* Finds the time of the first read that is not covered on every path. Both of these free `c`. */
enum coverage_answer find_first_uncovered(struct coverage *c, uint32_t *time);
/* Sets `is_uncovered`, by time, for every such read. No write may have a condition. */
void find_all_uncovered(struct coverage *c, bool *is_uncovered);

#endif
