/* A write whose view moves with the indices of counted loops *sweeps* a fixed region, which has
 * been written once those loops have ended. */
#ifndef GKC_SWEEPS_H
#define GKC_SWEEPS_H

#include "compiler/ir/module.h"

/* The regions that the index of this loop completes, as accesses that have not been located. One
 * still has the dynamic offsets that no loop from here inwards changes. The caller frees it. */
access_list find_sweeps(const struct module *module, const struct op *loop);

#endif
