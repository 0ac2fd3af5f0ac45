/* What must run before what, from the regions that ops read and write. */
#ifndef GKC_DEPENDENCIES_H
#define GKC_DEPENDENCIES_H

#include "compiler/base/csr.h"
#include "compiler/ir/module.h"

/* Nodes are a block's ops, and then joins: nodes that do nothing, and stand for many ops where
 * many others wait for them all. They keep the number of edges near that of the ops. A join may
 * wait for joins. */
struct dependencies {
    uint32_t op_count, node_count;
    struct csr before, after;
    uint32_t *source_order; /* of all nodes; every edge leads forwards in it */
};

/* Checks that what is read was written and that outputs are written whole, drops the ops that
 * nothing lasting depends on, and fills one `dependencies` for each block. */
bool analyse_module(struct module *module, struct diagnostics *d, struct dependencies *blocks);
/* The same again for a target's own blocks. It checks nothing, and drops only refreshes. */
void analyse_variant(struct module *module, struct dependencies *blocks);
void dependencies_free(struct dependencies *dependencies);

typedef VECTOR(struct access) access_list;

#endif
