/* Who reads and writes each part of each buffer, block by block. For each buffer it has the uses in
 * source order, and a tree of their boxes. Three analyses are built on it: definedness.c,
 * liveness.c and conflicts.c.
 *
 * To the block that holds it, a loop or a branch is one op. So bodies are analysed first, and their
 * op is given accesses that sum them up. */
#ifndef GKC_DATAFLOW_H
#define GKC_DATAFLOW_H

#include "compiler/base/csr.h"
#include "compiler/ir/footprint.h"

/* A scattered access has one for each of its boxes. */
struct use {
    uint32_t access, op;
    uint32_t leaf;     /* its box, in the buffer's tree */
    bool is_uncertain; /* it may leave some of that box alone */
};

struct used_buffer {
    uint32_t number;
    uint32_t root, node_count; /* of its tree */
    uint32_t first, end;       /* its uses */
    bool is_outer;             /* the block is a body, and the buffer outlasts an iteration */
};

struct dataflow {
    const struct module *module;
    const struct block *block;
    /* The blocks of a module share these two, which are by buffer. */
    uint32_t *slots;           /* see `index_buffers` */
    bool *is_overapproximated; /* some body's summary says that it reads more than it does */
    VECTOR(struct used_buffer) buffers; /* in ascending order; inputs and constants are left out */
    struct use *uses;
    struct box_forest forest;
    /* What a body does to outer buffers, sorted by buffer: */
    access_list exposed;     /* it reads these before it has written them, or may write them */
    access_list must_writes; /* it writes these whenever it runs */
};

/* Fills in `module->dataflow`, unless that is there. The module must then stay where it is. */
void analyse_dataflow(struct module *module);
void free_dataflow(struct module *module);

/* Makes `buffer_used_by` work for this block, until it is called for another. */
void index_buffers(struct dataflow *t);

/* NULL if the access plays no part in the block's dependencies. */
static inline const struct used_buffer *buffer_used_by(const struct dataflow *t,
                                                       const struct access *access)
{
    uint32_t slot = touches(access) ? t->slots[access->buffer] : NONE;
    return slot < t->buffers.count && t->buffers.items[slot].number == access->buffer
               ? &t->buffers.items[slot]
               : NULL;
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

/* definedness.c */
/* Reports each read of what nothing has written, and each output that is not written whole. */
bool check_reads(const struct module *module, struct diagnostics *d);
/* Fills in a body's `exposed` and `must_writes`. */
void summarise_body(struct module *module, struct dataflow *body);

/* definedness_batch.c. A buffer that the scan in definedness.c could not decide. */
struct undecided_buffer {
    const struct used_buffer *used;
    bool reads_undefined;
    const struct access *read; /* the first undefined one, here or in a body; or NULL */
};
/* Fills in all but `used`. The buffers are in ascending order. */
void check_reads_in_batch(const struct dataflow *t, struct undecided_buffer *undecided,
                          size_t count);

/* control_summary.c. Gives a loop or a branch the accesses that stand for its bodies. */
void summarise_control(struct module *module, struct op *op);

/* liveness.c. `needed` is by op, and comes with those set that are kept in any case. This sets the
 * ops that they or the block's results depend on. `read_later` is by buffer, and tells which outer
 * temporaries are among a body's results. */
void mark_needed_ops(struct dataflow *t, const bool *read_later, bool *needed);
/* dead_chains.c. Fills in `needed` by block and op. It looks only at whole buffers. */
void find_dead_chains(const struct module *module, bool *const *needed);

/* conflicts.c */
struct edges {
    pair_list waits;     /* the row waits for the item */
    index_list join_ops; /* by join: the first op that waits for it */
};
/* Adds an edge for each two uses that overlap, of which one is a write. */
void order_conflicts(const struct dataflow *t, struct edges *edges);

#endif
