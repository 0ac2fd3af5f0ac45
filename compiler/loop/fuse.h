/* Loop fusion: joins the ops of array expressions into fewer kernels, wherever the machine's
 * figures say that it saves time. No value changes: what a fused temporary held is still rounded to
 * its type, and a reduction keeps its iteration space. Copies and fills can join expressions too.
 */
#ifndef GKC_FUSE_H
#define GKC_FUSE_H

#include "compiler/ir/dependencies.h"
#include "compiler/schedule/machine.h"

/* Replaces ops of the module's blocks, and changes no existing access. Unless it may work
 * `across_statements`, it only fuses within each statement. With `takes_moves`, even a lone copy or
 * fill becomes an expression. */
void fuse_module(struct module *module, const struct machine *machine, bool across_statements,
                 bool takes_moves);

/* The rest is private to this folder. */

/* These limits keep a kernel within its registers, shared memory and parameters. */
enum { MOST_NODES = 256, MOST_OPERANDS = 32, MOST_REDUCTIONS = 8 };

/* One or more ops as a single loop nest that can still be changed. */
struct fusion_group {
    struct loop_nest nest;
    access_list operands;
    VECTOR(struct fused_part) parts;
    bool is_move; /* it is only a copy or a fill */
};

/* fuse_groups.c */
/* NULL for an op that cannot be fused. */
struct fusion_group *group_of_op(struct module *module, const struct op *op, uint32_t position);
struct fusion_group *new_group(const struct loop_nest *like);
/* Makes `op` a kernel op of the group's nest and operands. It has no parts yet. */
struct array_op *give_group_to_op(struct module *module, const struct fusion_group *group,
                                  struct op *op);
/* The last node, if it is the only store of a nest with no reduction; or NULL. */
struct node *sole_store(const struct fusion_group *group);
void group_free(struct fusion_group *group);
/* Copies a node of `from`, and returns its index. `numbers` has the indices of those copied before.
 */
uint32_t take_node(struct fusion_group *to, const struct fusion_group *from, struct node node,
                   const uint32_t *numbers);
/* What a load would give after this store. */
uint32_t stored_value(struct fusion_group *group, struct node store);
/* Drops what no store needs, and gives the operands their modes. */
void tidy_group(const struct module *module, struct fusion_group *group);
/* Whether all its iterations are independent, and it is within the limits. */
bool is_legal(const struct module *module, const struct fusion_group *group);
/* Joins the names of the buffers that are written. Those that gkc made up are left out if there are
 * others. NULL if there is none. */
const char *name_results(struct module *module, const access_list *operands);
bool are_identical(const struct access *a, const struct access *b);
bool accesses_overlap(const struct module *module, const struct access *a, const struct access *b);

/* Turns a store into an unused cast, which `tidy_group` then removes. */
static inline void drop_store(struct node *store)
{
    store->operation = OP_CAST;
}

/* fuse_cost.c. A cached load on a GPU costs as much as GPU_LOAD flops. */
enum { GPU_LOAD = 6 };
struct work {
    double flops, bytes;
    double loads; /* weighted by how far apart neighbours lie */
};
double flops_of_node(const struct node *node);
struct work count_work(const struct module *module, const struct loop_nest *f,
                       const struct access *operands);
double count_node_bytes(const struct module *module, const struct loop_nest *f,
                        const struct access *operands, const struct node *node);
double time_of_group(const struct module *module, const struct machine *machine,
                     const struct fusion_group *group);

/* unroll.c */
/* Returns whether it did. The nest then has no reduction. */
bool unroll_short_reduction(const struct module *module, struct loop_nest *f);
/* The length of a reduction's last axis, if that is short and not reduced; else 1. */
int64_t count_short_results(const struct loop_nest *f);
void unroll_short_results(const struct module *module, struct loop_nest *f);

/* fuse_nests.c */
/* Only such loop nests can be merged. The next two return NULL where fusion is not legal. */
bool have_one_space(const struct loop_nest *a, const struct loop_nest *b);
/* Runs both at each point, or the second as the epilogue of the first's reductions. */
struct fusion_group *merge_groups(const struct module *module, const struct fusion_group *first,
                                  const struct fusion_group *second);
/* The consumer computes for itself whatever it read of the producer's one result. */
struct fusion_group *inline_group(const struct module *module, const struct fusion_group *producer,
                                  const struct fusion_group *consumer);

#endif
