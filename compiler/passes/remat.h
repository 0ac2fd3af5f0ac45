/* Rematerialisation: frees a temporary early, and restores it before its next use, by computing it
 * again or by fetching a copy that was spilled to the host.
 *
 *     analyse a block > search for a sequence > rewrite the block > schedule it */
#ifndef GKC_REMAT_H
#define GKC_REMAT_H

#include "compiler/passes/memory_limit.h"
#include "compiler/passes/remat_sequence.h"

/* remat.c. `over` has, by entry, a bit for each device on which it does not fit as it is. Returns
 * the entry at which it gave up, or NONE. */
uint32_t rematerialise_entries(const struct limiter *l, struct module *module,
                               const uint32_t *over);

/* The rest works on an extract, whose entry is the block to be made smaller. */
enum { EXTRACTED_BLOCK = 0 };

/* remat_analysis.c */
struct remat_analysis {
    struct remat_problem problem;
    uint32_t *order;    /* by the problem's op: the block's */
    struct csr members; /* by instruction: the problem's ops that a recompute set runs */
    index_list buffers; /* by value */
};
/* The ops are taken in `order`, which must keep their dependencies. Joins in it are passed over. */
void analyse_for_remat(const struct limiter *l, const struct scheduler *s, uint32_t device,
                       const uint32_t *order, struct remat_analysis *analysis);
void remat_analysis_free(struct remat_analysis *analysis);

/* remat_bound.c. No rematerialisation makes the device's arena smaller than this. */
uint64_t bound_rematerialised(const struct scheduler *s, const struct remat_analysis *analysis,
                              uint32_t device, struct search *search);

/* remat_rewrite.c. Gives the block the ops of a sequence. */
void rewrite_block(struct module *module, const struct remat_analysis *analysis,
                   const action_list *actions);

#endif
