/* The analysis of one block. trace.c groups its accesses by buffer, with a tree of each buffer's
 * boxes, and three passes go over those: defined.c, liveness.c and conflicts.c. */
#ifndef GKC_DATAFLOW_H
#define GKC_DATAFLOW_H

#include "compiler/ir/box_tree.h"
#include "compiler/ir/dependencies.h"

struct flow_facts {
    pair_list orders;    /* the row waits for the item */
    index_list join_ops; /* by join: the first op that waits for it */
    index_list last_ops; /* they are needed, whatever becomes of what they write */
    /* What a body does to buffers that are not its own, sorted by buffer: */
    access_list outward; /* it reads these before it has written them, or may write them */
    access_list sure;    /* it writes these, if it runs */
};

struct dataflow_context {
    struct module *module;
    struct diagnostics *diagnostics; /* NULL for a target's own blocks */
    /* These are by buffer. */
    bool *is_rounded; /* a body may have demanded more of it than it needs */
    bool *written;    /* set for each output that an entry writes */
    bool *read_later; /* of a temporary from outside a body */
    uint32_t *slots;  /* one more than its place in the tracer's `buffers`, or 0 */

    bool *has_checks; /* by entry */
};

struct use {
    uint32_t access, op;
    uint32_t leaf;
};

struct used_buffer {
    uint32_t number;
    uint32_t root, node_count;
    uint32_t first, end; /* its uses, in source order */
    bool is_outer;       /* the block is a body, and the buffer outlasts a pass */
};

struct dataflow {
    struct module *module;
    const struct block *block;
    struct diagnostics *diagnostics;
    struct dataflow_context *context;
    struct flow_facts *flow;
    VECTOR(struct used_buffer) buffers; /* in ascending order; inputs and constants are left out */
    struct use *uses;
    struct box_forest forest;
};

/* Empties `flow`, and adds the order of effects. */
struct dataflow new_dataflow(struct dataflow_context *context, uint32_t block,
                             struct flow_facts *flow);
void dataflow_free(struct dataflow *t);
void flow_facts_free(struct flow_facts *flow);

/* NULL if the access plays no part in dependencies. */
static inline struct used_buffer *buffer_used_by(const struct dataflow *t,
                                                 const struct access *access)
{
    uint32_t slot = touches(access) ? t->context->slots[access->buffer] : 0;
    return slot ? &t->buffers.items[slot - 1] : NULL;
}

static inline const struct access *access_of(const struct dataflow *t, const struct use *use)
{
    return &t->module->accesses.items[use->access];
}

/* Just past the uses that the same op makes of the buffer. */
static inline const struct use *end_of_op(const struct dataflow *t,
                                          const struct used_buffer *buffer, const struct use *first)
{
    const struct use *end = first;
    while (end < t->uses + buffer->end && end->op == first->op)
        end++;
    return end;
}

/* defined.c. Reports what is read or left unwritten, and fills `outward` and `sure`. */
bool check_defined(const struct dataflow *t);
/* A buffer that starts undefined, and that may or may not be read or left unwritten. */
struct doubt {
    const struct used_buffer *used;
    bool is_fault;
    const struct access *read; /* the first at fault, in this block or a body; or NULL */
};
/* doubts.c. Fills in all but `used`. */
void settle_doubts(const struct dataflow *t, struct doubt *doubts, size_t count);
/* liveness.c. From malloc, by op: whether anything lasting depends on it. */
bool *find_needed_ops(const struct dataflow *t);
/* dead_chains.c. Fills in `needed` by block and op, from whole tensors alone. It keeps more. */
void find_dead_chains(const struct module *module, bool *const *needed);
/* conflicts.c. Adds to `orders` and `join_ops`. */
void order_conflicts(const struct dataflow *t);
/* summary.c. Gives a loop or a branch the accesses that stand for its bodies. `flows` is by block.
 */
void summarise_control(struct module *module, struct op *op, const struct flow_facts *flows);

#endif
