/* Changes to a launch's grid and thread block. */
#ifndef GKC_LAUNCH_GRID_H
#define GKC_LAUNCH_GRID_H

#include "compiler/ir/module.h"

/* Rounds a grid that came from `threads` up to whole clusters. For any other grid, it reports an
 * error if the clusters do not divide it. */
bool fit_grid_to_cluster(struct module *module, struct launch *launch, const char *kernel,
                         const struct location *call, struct diagnostics *d);
/* Whether the compiler may choose the size of the thread block, since nothing depends on it. */
bool thread_block_is_free(const struct module *module, const struct launch *launch);
/* For a launch with `threads`: sets the block, and the grid that goes with it. */
void set_thread_block(struct module *module, struct launch *launch, uint32_t threads);

#endif
