/* Adds ops and temporaries to a module, and changes launches. A front end adds with builder.h. */
#ifndef GKC_EDIT_H
#define GKC_EDIT_H

#include "compiler/ir/module.h"

/* An op's accesses are consecutive in the module's table, and so are its arguments. So append only
 * to the op that was made or cloned last. */
struct op new_op(const struct module *module, enum op_kind kind, const char *name,
                 const struct location *location);
void append_access(struct module *module, struct op *op, struct access access);
void append_tensor_argument(struct module *module, struct op *op, struct access access,
                            gkrt_type type, unsigned mode);
void append_value_argument(struct module *module, struct op *op, uint32_t expression,
                           gkrt_type type);
/* Gives the op a copy of its accesses, at the end of the table. */
void clone_accesses(struct module *module, struct op *op);
/* Frees the block's ops, and takes over the list. */
void replace_ops(struct block *block, op_list ops);
/* A new temporary with the name, type and alignment of a buffer. */
uint32_t add_temporary_like(struct module *module, uint32_t buffer, gkrt_type type,
                            const struct shape *shape, uint8_t place, uint32_t block);

/* launch_grid.c */
/* Rounds a grid that came from `threads` up to whole clusters. For any other grid, it reports an
 * error if the clusters do not divide it. */
bool fit_grid_to_cluster(struct module *module, struct launch *launch, const char *kernel,
                         const struct location *call, struct diagnostics *d);
/* Whether the compiler may choose the size of the thread block, since nothing depends on it. */
bool thread_block_is_free(const struct module *module, const struct launch *launch);
/* For a launch with `threads`: sets the block, and the grid that goes with it. */
void set_thread_block(struct module *module, struct launch *launch, uint32_t threads);

#endif
