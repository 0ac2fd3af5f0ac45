/* Drops the ops that no output, state or effect depends on. */
#ifndef GKC_DEAD_CODE_H
#define GKC_DEAD_CODE_H

#include "compiler/ir/module.h"

/* It leaves the module with its dataflow, and warns of the ops that look like mistakes. */
void drop_dead_ops(struct module *module, struct diagnostics *d);
/* Drops only coherence copies. Placement adds some that nothing turns out to read. */
void drop_dead_copies(struct module *module);

#endif
