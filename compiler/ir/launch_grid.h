/* Changes to a launch's grid and block. */
#ifndef GKC_LAUNCH_GRID_H
#define GKC_LAUNCH_GRID_H

#include "compiler/ir/module.h"

/* Rounds up a grid that `threads` gave. Any other must be a whole number of clusters already. */
bool fit_grid_to_cluster(struct module *module, struct launch *launch, const char *kernel,
                         const struct location *call, struct diagnostics *d);
/* Whether nothing in the graph ties a launch to its size of block. */
bool thread_block_is_free(const struct module *module, const struct launch *launch);
/* For a launch with `threads`: sets the block, and the grid that goes with it. */
void set_thread_block(struct module *module, struct launch *launch, uint32_t threads);

#endif
