/* A set of bits for each cell of a large grid, as a reduced binary decision diagram (Bryant, 1986).
 *
 * A node halves the grid by one bit of one coordinate, and equal parts are stored once. A change to
 * a box then costs as many nodes as there are different parts along its sides, however many cells
 * it has. A *state* is the number of a root; keeping one costs nothing. */
#ifndef GK_CELLS_H
#define GK_CELLS_H

#include "runtime/verify/boxes.h"

/* The state in which every cell has these bits. */
#define GK_UNIFORM(bits) (UINT32_C(1) << 31 | (bits))

/* Zero it to start. Once `status` is set, results mean nothing. */
struct gk_cells {
    struct gk_storage nodes, slots, answers;
    uint32_t count, capacity, collect_at;
    uint64_t steps;
    gkrt_status status;
};

/* A box of cells, from `first` to `last` on each axis; an axis has `ends` + 1 cells. The first axis
 * is halved before the others and never changes length, so each of its cells can be a grid. */
struct gk_cell_range {
    size_t rank;
    uint32_t first[GKRT_MAX_RANK + 1], last[GKRT_MAX_RANK + 1], ends[GKRT_MAX_RANK + 1];
};

/* A cell keeps its `kept` bits, and gains `gained` if it had `source` or if `source` is 0. */
struct gk_change {
    uint32_t needed, kept, source, gained;
};

/* Returns whether all the cells had the `needed` bits. */
bool gk_change_cells(struct gk_cells *cells, uint32_t *state, const struct gk_cell_range *range,
                     struct gk_change change);
/* The state with the bits that both have. */
uint32_t gk_meet_cells(struct gk_cells *cells, uint32_t a, uint32_t b);
/* Collects garbage if enough has built up: keeps only these states, and renumbers them. */
void gk_collect_cells(struct gk_cells *cells, uint32_t *states, size_t count);
void gk_cells_free(struct gk_cells *cells);

#endif
