/* Whether each of many reads is covered by the writes that hold at its time, asked of all at once.
 * It is for the reads that a cover, which takes them one by one, cannot settle quickly. */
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

/* Writes that hold only on one side of a branch can make the question as hard as orthogonal
 * vectors, so with those it may take only this many steps, and so many more for each read and
 * write. */
enum { COVERAGE_STEPS = 1 << 24, COVERAGE_STEPS_PER_USE = 256 };
enum coverage_answer { ALL_COVERED, SOME_UNCOVERED, TOO_MANY_STEPS };

/* Returns the number of its first side. The other has the next. */
uint32_t coverage_add_branch(struct coverage *c);
/* That this side was taken, and that `inner` holds, which is a condition within it or NONE. */
uint32_t coverage_add_condition(struct coverage *c, uint32_t side, uint32_t inner);
/* It holds from `from` until before `to`, on a condition or NONE. */
void coverage_add_write(struct coverage *c, const int64_t *box, uint32_t from, uint32_t to,
                        uint32_t condition);
void coverage_add_read(struct coverage *c, const int64_t *box, uint32_t time);
/* Finds the time of the first read that is not covered on every path, and frees the rest. */
enum coverage_answer find_first_uncovered(struct coverage *c, uint32_t *time);
/* The same for every read: sets `is_uncovered` by time. No write may have a condition. */
void find_all_uncovered(struct coverage *c, bool *is_uncovered);

#endif
