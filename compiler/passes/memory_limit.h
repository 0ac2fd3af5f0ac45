/* Makes a target fit its limits where ordering and packing cannot, by rewriting its blocks: ops are
 * run again, temporaries wait in pinned memory, and tensors live there and pass through the arena.
 *
 *     staging > for each block and device: (survey > sequence > rewrite > arrange) */
#ifndef GKC_MEMORY_LIMIT_H
#define GKC_MEMORY_LIMIT_H

#include "compiler/passes/remat_sequence.h"
#include "compiler/schedule/scheduler.h"

/* A target's graph as far as it has been rewritten. The graph has its blocks meanwhile. */
struct fitting {
    struct arrangement arrangement; /* of `variant` */
    struct variant_graph variant;
    const struct variant_graph *original;
    const struct machine *machine;
    struct goal goal;
    struct search search;
    uint8_t *homes; /* by the original's buffer */
    size_t home_count;
    uint64_t host_room; /* for spills */
    uint64_t reserved_bytes[GKP_MAX_DEVICES];
    uint64_t steps;   /* for the search in one block */
    bool seeks_least; /* of an entry that does not fit */
};

/* fit.c */
void begin_fitting(struct fitting *f, const struct arrangement *a, const struct machine *machine,
                   struct goal goal);
/* Arranges all entries, or just that one. After a failure the arranger has nothing to free, and the
 * reason has been reported unless `is_quiet`. */
bool fit_target(struct fitting *f, uint32_t entry, bool is_quiet, struct scheduler *scheduler);
bool has_rematerialised_blocks(const struct module *module);
void end_fitting(struct fitting *f);

/* The rest is for this folder. */

static inline bool may_spill(const struct fitting *f)
{
    return f->machine->backend == GKP_CUDA && !f->arrangement.options->no_spill;
}

static inline uint64_t limit_at(const struct fitting *f, uint32_t device)
{
    return f->goal.memory_limit - f->reserved_bytes[device];
}

/* squeeze.c. `over` has, by entry, a bit for each device at which it does not fit as it is. Returns
 * the entry at which it gave up, or NONE. */
uint32_t squeeze_entries(struct fitting *f, const uint32_t *over);

/* drafts.c. A draft is a copy of the variant, which the graph has until it is settled. */
struct draft_marks {
    size_t buffers, accesses, arguments, edges;
};
struct variant_draft {
    struct variant_graph before;
    struct draft_marks marks;
};
struct variant_draft begin_draft(struct fitting *f);
/* Finds the dependencies again, after its blocks were changed. */
void analyse_draft(struct fitting *f);
void settle_draft(struct fitting *f, struct variant_draft *draft, bool is_kept);
/* A copy between two buffers' places, which stands for no op of the source. */
struct op new_transfer(struct module *module, const struct location *location, struct access to,
                       struct access from);
struct access whole_access(const struct module *module, uint32_t buffer,
                           const struct location *location);

/* survey.c */
struct remat_analysis {
    struct remat_problem problem;
    uint32_t block;
    uint32_t *order;    /* by the model's op: the block's */
    struct csr members; /* by task: the model's ops that a recipe runs */
    index_list buffers; /* by value */
};
/* `order` keeps all dependencies; NULL is the source's. */
void analyse_for_remat(const struct fitting *f, uint32_t block, const struct block_problem *posed,
                       uint32_t device, const uint32_t *order, struct remat_analysis *analysis);
void remat_analysis_free(struct remat_analysis *analysis);
/* bound.c */
uint64_t bound_rematerialised(const struct module *module, const struct remat_analysis *analysis,
                              const struct block_problem *posed, uint32_t device,
                              struct search *search);

/* rewrite.c. It changes the present draft. */
void rewrite_block(struct fitting *f, const struct remat_analysis *analysis,
                   const action_list *actions);

/* residents.c */
struct offload_candidate {
    uint32_t buffer, device;
    uint64_t size, piece; /* the latter is the most that one op needs of it */
    double traffic;       /* bytes for a run of each entry, were it streamed */
};
typedef VECTOR(struct offload_candidate) offload_candidate_list;
/* The tensors that could be streamed, by falling traffic for their size. */
offload_candidate_list list_offload_candidates(const struct fitting *f);
/* Marks in `offloaded`, by buffer, enough of a device's to leave the arena `reserve` of its `room`,
 * and space for those in transit. Without such a choice it marks them all. */
void choose_offloaded(const offload_candidate_list *all, uint32_t device, uint64_t room,
                      uint64_t reserve, bool *offloaded);
/* What the runtime allocates at a device beside the arena, but for those marked. */
uint64_t tensor_bytes(const struct fitting *f, uint32_t device, const bool *offloaded);

/* staging.c. It changes the present draft. */
void offload_tensors(struct fitting *f, const bool *offloaded);

#endif
