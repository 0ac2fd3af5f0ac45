/* Maximum flow, by Dinic's algorithm. */
#ifndef GKC_MAX_FLOW_H
#define GKC_MAX_FLOW_H

#include "compiler/base/alloc.h"

#define UNBOUNDED_FLOW (UINT64_C(1) << 62)

struct network {
    uint32_t node_count;
    /* Each arc is followed by its reverse. */
    VECTOR(struct arc {
        uint32_t to;
        uint64_t residual;
    }) arcs;
};

void add_arc(struct network *network, uint32_t from, uint32_t to, uint64_t capacity);
/* Some cut must be finite. Adds the work done to `*steps`. */
uint64_t maximum_flow(struct network *network, uint32_t source, uint32_t sink, uint64_t *steps);

#endif
