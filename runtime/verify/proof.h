/* The proof for one block. Ops are counted from the block's first, in the order of issue. A loop
 * or a branch counts as one op, which does all that its blocks do to buffers that are not their
 * own. */
#ifndef GK_PROOF_H
#define GK_PROOF_H

#include "runtime/plan/validate.h"
#include "runtime/verify/boxes.h"

struct gk_touch {
    uint32_t op;
    uint32_t leaf, block; /* the op that makes the access (`op` or one inside it), and its block */
    uint32_t access;
    uint32_t box;
    uint32_t sweeper;   /* of a part: the loop whose passes together write its box, or GKP_NONE */
    bool exact;         /* the access touches all of its box */
    bool kept, covered; /* for defined.c */
};

/* The boxes of one access. Zero it once, and free `boxes.at`. */
struct gk_region {
    struct gk_storage boxes;
    size_t count;
    bool exact; /* the access touches all of them */
};

/* Where counted loops move an access to, in elements of its own type. */
struct gk_sweep {
    uint32_t loop; /* the outermost of their ops */
    uint32_t rank;
    uint64_t offset; /* the least that they add */
    struct gkp_axis axes[GKRT_MAX_RANK];
};

struct gk_proof {
    const gkrt_plan *plan;
    const struct gkp_target *target;
    uint32_t block;
    const struct gkp_op *ops;
    uint32_t op_count, streams;
    uint32_t *clocks; /* by op and stream: the ops below this have finished once the op has */
    uint32_t *in_source_order;          /* by the plan's ops; each block's count from its first */
    const struct gkp_mirror **replicas; /* by the plan's buffers: its mirror record, or NULL */
    struct gk_touch *touches;           /* by op, and within one in source order */
    size_t *first_touch;                /* by op, and one more */
    /* The buffers that the block uses have slots, in the order of their first touches. */
    uint32_t slot_count;
    uint32_t *slots;       /* by the plan's buffers: one more than its slot, or 0 */
    uint32_t *first_use;   /* by slot, and one more */
    struct gk_touch *uses; /* by slot, then in source order */
    struct gk_boxes boxes;
    struct gk_region region; /* of the access at hand */
    struct gk_storage parts; /* the uses of the buffer at hand, once for each of their boxes */
    struct gk_heap *heap;    /* lasts until the block is proved */
};

static inline const uint32_t *gk_clock(const struct gk_proof *proof, uint32_t op)
{
    return proof->clocks + (size_t)op * proof->streams;
}

static inline struct gk_user gk_user_of(const struct gk_proof *proof, uint32_t op)
{
    return (struct gk_user){op, proof->ops[op].stream};
}

/* The buffer in a slot, counted among the plan's. */
static inline uint32_t gk_buffer_in(const struct gk_proof *proof, uint32_t slot)
{
    return proof->plan->accesses.at[proof->uses[proof->first_use[slot]].access].buffer;
}

/* Whether `a` happens before `b`, or is `b`. */
static inline bool gk_precedes(const struct gk_proof *proof, uint32_t a, uint32_t b)
{
    return a < gk_clock(proof, b)[proof->ops[a].stream];
}

static inline struct gk_label gk_label_of(const struct gk_proof *proof, uint32_t op)
{
    return gk_op_label(proof->plan, &proof->ops[op]);
}

/* An op without code of its own may have very many accesses, and never works in place. */
static inline bool gk_has_own_code(const struct gkp_op *op)
{
    return op->tag != GKP_OPAQUE && !gk_is_control(op->tag);
}

/* Whether the op may write `written` over `read`: its kernel says so, and they match element for
 * element. That they start at one address is for the caller to check. */
bool gk_is_in_place(const gkrt_plan *plan, const struct gkp_op *op,
                    const struct gkp_access *written, const struct gkp_access *read);

/* An empty buffer counts as one cell, so that its writers and readers still keep their order. */
static inline uint32_t gk_box_rank(const struct gkp_buffer *buffer)
{
    return buffer->size ? buffer->axes.count : 0;
}

struct gk_box gk_whole_box(const gkrt_plan *plan, const struct gkp_buffer *buffer);
/* These three take accesses of `op`. One with a dynamic offset counts as all that it could touch,
 * and is never exact. The first finds the least box around the access, in its buffer's shape, and
 * returns whether it touches all of that. */
bool gk_find_box(const gkrt_plan *plan, const struct gkp_op *op, const struct gkp_access *access,
                 struct gk_box *box);
/* Splits the access, or with a sweep all that its passes touch, into boxes. If that takes too many,
 * it gets the least box around it, and so defines nothing. Returns false when memory runs out. */
bool gk_find_region(const gkrt_plan *plan, const struct gkp_op *op, const struct gkp_access *access,
                    const struct gk_sweep *sweep, struct gk_region *region);
/* Both are to one buffer, which is not empty. */
bool gk_may_overlap(const gkrt_plan *plan, const struct gkp_op *op, const struct gkp_access *a,
                    const struct gkp_access *b);

/* Returns false unless the access is made in every pass of some loops with constant counts, at an
 * offset that is linear in their indices. */
bool gk_find_sweep(const gkrt_plan *plan, const struct gk_touch *use, struct gk_sweep *sweep);

gkrt_status gk_prove_buffer(struct gk_proof *proof, uint32_t slot);
/* Takes all the uses of a buffer that starts undefined, once their boxes are built. `left` is a box
 * that must be defined at the end, or GKP_NONE. */
gkrt_status gk_prove_defined(struct gk_proof *proof, const char *name, struct gk_touch *uses,
                             size_t count, uint32_t left);
gkrt_status gk_prove_arena(struct gk_proof *proof);

/* These two are for an entry's block. */
gkrt_status gk_prove_coherence(const struct gk_proof *proof, const struct gkp_entry *entry);
gkrt_status gk_prove_turns(const struct gk_proof *proof, const struct gkp_entry *entry);

#endif
