/* List scheduling: whenever a stream is free, start the ready op with the least key. */
#ifndef GKC_TIMING_LIST_H
#define GKC_TIMING_LIST_H

#include "compiler/schedule/problem.h"

void list_schedule(const struct problem *p, uint32_t streams, const uint64_t *key,
                   struct timing *timing);
/* Keys that put the op with the longest path to the end first. */
uint64_t *critical_path_keys(const struct problem *p);

#endif
