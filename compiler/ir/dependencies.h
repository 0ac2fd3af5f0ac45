/* What must run before what in a block, from the regions that its ops read and write. */
#ifndef GKC_DEPENDENCIES_H
#define GKC_DEPENDENCIES_H

#include "compiler/base/csr.h"
#include "compiler/ir/module.h"

/* The nodes are the block's ops, and then *joins*. A join does nothing: where many ops wait for
 * many others, they all wait for one join, which keeps the number of edges near that of the ops. */
struct dependencies {
    uint32_t op_count, node_count;
    struct csr before, after;
    uint32_t *source_order; /* of all nodes; every edge leads forwards in it */
};

/* Fills in `module->dependencies`, unless they are there. It finds the dataflow and uses it up. */
void find_dependencies(struct module *module);
struct dependencies *clone_dependencies(const struct module *module);
void free_dependencies(struct module *module);

#endif
