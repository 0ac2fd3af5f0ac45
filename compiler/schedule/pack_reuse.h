/* Prefers reuse that needs no new wait. A wait for bytes is free in the prediction, but on a real
 * machine it ties together ops that could have drifted apart. */
#ifndef GKC_PACK_REUSE_H
#define GKC_PACK_REUSE_H

#include "compiler/base/budget.h"
#include "compiler/schedule/streams.h"

/* Replaces `schedule`, which was built from `timing`, if other offsets need fewer waits and no
 * larger an arena than `max_arena`. */
void avoid_reuse_waits(const struct problem *p, const struct timing *timing, uint64_t max_arena,
                       struct budget *budget, struct schedule *schedule);

#endif
