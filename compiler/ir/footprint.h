/* The bytes that a strided view may touch, and how they lie in its buffer. A view of a reshaped or
 * reinterpreted tensor need not be a box of the buffer's shape. Such a *scattered* access has its
 * bounding box, which it is uncertain to cover, and the dataflow analyses split it into boxes. */
#ifndef GKC_FOOTPRINT_H
#define GKC_FOOTPRINT_H

#include "compiler/ir/box_tree.h"
#include "compiler/ir/module.h"

/* A footprint with more runs is not split. The verifier must split at least as many. */
enum { MOST_RUNS = 4096 };

/* Runs of `run` bytes, one at `offset` plus each sum of steps along the axes. The axes have
 * ascending strides, in bytes, and none could be merged with the one before or with the run. */
struct footprint {
    uint64_t offset, run;
    uint32_t rank;
    struct axis axes[2 * GKRT_MAX_RANK];
};

/* A buffer's bytes as a row-major array of cells. */
struct grid {
    uint64_t cell_size;
    struct shape shape;
};

/* Of a view that is not empty. Its offset and strides count elements of `size` bytes. */
struct footprint make_footprint(uint64_t size, uint64_t offset, const struct axis *axes,
                                uint32_t rank);
/* Appends an axis for each term of a dynamic offset, and returns the new rank. */
uint32_t add_dynamic_axes(const struct ir_context *context, uint32_t dynamic_offset,
                          struct axis *axes, uint32_t rank);
struct footprint footprint_of(const struct module *module, const struct access *access);
/* It stops counting above MOST_RUNS. */
uint64_t count_runs(const struct footprint *f);
/* Exact for two boxes of any one shape. For other views it may see an overlap that is none. */
bool footprints_overlap(const struct footprint *a, const struct footprint *b);

struct grid grid_of(const struct module *module, uint32_t buffer);
/* Returns whether the footprint is all of that box. */
bool find_bounding_box(const struct footprint *f, const struct grid *grid, int64_t *box);
/* Appends boxes that make up the footprint, whose runs must be whole cells. If it has too many
 * runs, this appends the bounding box and returns false. */
bool split_footprint(const struct footprint *f, const struct grid *grid, coord_list *boxes);

/* Sets `box`, `is_scattered` and `uncertain` from the rest of an access that is not empty. */
void locate_access(struct module *module, struct access *access);
/* Replaces `boxes` by those of the access and returns their number. `*is_certain` says whether it
 * surely touches all of them. */
size_t split_access(const struct module *module, const struct access *access, coord_list *boxes,
                    bool *is_certain);

/* grids.c */
/* The grid with that size of cell in which the footprints split into the fewest boxes. Any that the
 * present grid describes exactly stays exact. */
struct grid choose_grid(const struct grid *present, uint64_t cell_size,
                        const struct footprint *footprints, size_t count);
/* Gives each buffer that has scattered accesses the best shape for them, and a type that is no
 * wider than any of theirs. This completes a module whose builder has reshaped views. */
bool fit_buffers_to_views(struct module *module, struct diagnostics *d);

#endif
