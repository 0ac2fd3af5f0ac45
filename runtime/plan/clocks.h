/* Happens-before among the ops of a block, as one vector clock for each op. */
#ifndef GK_CLOCKS_H
#define GK_CLOCKS_H

#include "runtime/plan/plan.h"

/* `clocks` are by op and stream, and start as zeros. The ops of a stream that are below its number
 * have finished once the op has. An op that joins a launch knows only what the launch's first op
 * waited for. Its clock does not count itself, since that would count the others before it too. */
void gk_derive_clocks(const gkrt_plan *plan, uint32_t block, uint32_t streams, uint32_t *clocks);

#endif
