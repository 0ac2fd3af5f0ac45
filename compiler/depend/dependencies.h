/* What must run before what, from the regions that ops read and write. */
#ifndef GKC_DEPENDENCIES_H
#define GKC_DEPENDENCIES_H

#include "compiler/graph/graph.h"
#include "compiler/support/rows.h"

/* Nodes are a block's ops, and then joins: nodes that do nothing, and stand for many ops where
 * many others wait for them all. They keep the number of edges linear. */
struct dependencies {
    uint32_t op_count, node_count;
    struct rows before, after;
    uint32_t *source_order; /* of all nodes; every edge leads forwards in it */
};

/* Checks that what is read was written and that outputs are written whole, drops the ops that
 * nothing lasting depends on, and fills one `dependencies` for each block. */
bool analyse_graph(struct graph *graph, struct diagnostics *d, struct dependencies *blocks);
void dependencies_free(struct dependencies *dependencies);

/* What trace.c finds in one block. In a pair, the row waits for the item. */
struct trace {
    pair_list flows;     /* the row reads what the item wrote */
    pair_list orders;    /* the other edges */
    index_list join_ops; /* by join: the first op that waits for it */
    index_list last_ops; /* they wrote what is still there after the run */
};

/* `written` is by buffer, and is set for each output that the block writes. */
bool trace_block(const struct graph *graph, const struct block *block, struct diagnostics *d,
                 struct trace *trace, bool *written);

#endif
