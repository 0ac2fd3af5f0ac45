/* From a timing and offsets to what a plan holds: streams, waits and stages. */
#ifndef GKC_STREAMS_H
#define GKC_STREAMS_H

#include "compiler/schedule/problem.h"

enum { MOST_NODES_FOR_FREE_STREAMS = 100000 }; /* each needs a number for every stream */

struct wait {
    uint32_t op;
    bool for_reuse; /* of bytes; else for data */
};

struct schedule {
    uint32_t stream_count;
    uint32_t *order;          /* the ops, in the order of issue */
    uint32_t *stream, *stage; /* by op */
    uint32_t *first_wait;     /* by place in `order`, and one more */
    VECTOR(struct wait) waits;
    uint32_t *position; /* by op: its place in `order` */
    uint32_t *clocks;   /* by place and stream: the places below this are done once that one is */
    uint64_t *offset;   /* by temporary */
    uint64_t length, peak, arena;
    uint64_t cost_bound, memory_bound;
};

/* Uses as many streams as the timing ever has ops running. Returns a stream for each op. */
uint32_t *assign_streams(const struct problem *p, const struct timing *timing,
                         uint32_t *stream_count);
/* `offset` must be safe on the timing's own timeline; waits then make it safe on any. With NULL,
 * there are only the waits for data. */
void build_schedule(const struct problem *p, const struct timing *timing, const uint64_t *offset,
                    struct schedule *schedule);
/* Predicts its length and its peak again, for the problem's present costs. */
void retime_schedule(const struct problem *p, struct schedule *schedule);
void schedule_free(struct schedule *schedule);

#endif
