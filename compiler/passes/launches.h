/* Launches against what their real kernels declare, and against what GPUs allow. */
#ifndef GKC_LAUNCHES_H
#define GKC_LAUNCHES_H

#include "compiler/ir/launch_grid.h"
#include "compiler/schedule/cost_profile.h"
#include "compiler/toolchain/code.h"

/* Sets `by_host` in the loops and branches that cannot be part of a CUDA graph. */
void mark_host_driven(struct module *module);

/* Gives the launches whose block is open the one that tuning chose. */
void apply_tuned_blocks(struct module *module, const struct cost_profile *profile);

/* Takes the block and the cluster from the real kernel where the graph leaves them open, and
 * reports where the two disagree. The CUDA code must have been read. */
bool apply_launch_bounds(struct module *module, const struct code *code, struct diagnostics *d);

/* `code` may be empty, and is then taken to use no static shared memory. Each of the `named`
 * architectures must allow every launch; without any, one of the common ones must. */
bool check_launch_limits(const struct module *module, const struct code *code,
                         const architecture_list *named, struct diagnostics *d);
/* A real kernel has one cache preference and one carve-out, however often it is declared. */
bool check_cache_settings(const struct module *module, const struct code *code,
                          struct diagnostics *d);

#endif
