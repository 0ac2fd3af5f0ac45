/* A call without a declaration finds zeros in whatever part of its arguments nothing has written.
 * This adds the fills for that, just before the first use of each temporary or output. */
#ifndef GKC_ZERO_FILLS_H
#define GKC_ZERO_FILLS_H

#include "compiler/ir/module.h"

void add_zero_fills(struct module *module);

#endif
