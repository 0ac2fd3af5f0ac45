/* Completes launches from their real kernels, and checks them against what GPUs allow. */
#ifndef GKC_LAUNCHES_H
#define GKC_LAUNCHES_H

#include "compiler/ir/edit.h"
#include "compiler/schedule/cost_profile.h"
#include "compiler/schedule/problem.h"
#include "compiler/toolchain/code.h"

/* Completes the ops that tensors give values or a grid, now that their code has been read. */
void settle_loads(struct module *module, const struct code *code, struct diagnostics *d);
/* Sets `by_host` in the loops and branches that cannot be part of a CUDA graph. Without `code`, it
 * takes every kernel to be one that can be fed. Returns whether it has added ops. */
bool mark_host_driven(struct module *module, struct code *code);

/* By op, from malloc: 1 for a function that leaves most of a GPU idle, and otherwise 0. */
uint8_t *choose_priorities(const struct block *block, const struct problem *p);
/* Gives each launch whose thread block is free the size that tuning chose. */
void apply_tuned_blocks(struct module *module, const struct cost_profile *profile);

/* Takes the block and the cluster from the real kernel where the graph leaves them open, and
 * reports where the two disagree. The CUDA code must have been read. */
bool apply_launch_bounds(struct module *module, const struct code *code, struct diagnostics *d);

/* A kernel with no code counts as using no static shared memory. Each `named` architecture must
 * allow every launch. If none is named, at least one common architecture must. */
bool check_launch_limits(const struct module *module, const struct code *code,
                         const architecture_list *named, struct diagnostics *d);
/* Reports two declarations of one real kernel that differ in cache preference or carve-out. */
bool check_cache_settings(const struct module *module, const struct code *code,
                          struct diagnostics *d);

#endif
