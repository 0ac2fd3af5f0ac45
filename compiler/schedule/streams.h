/* From a timing and offsets to what a plan holds: streams, waits and stages. */
#ifndef GKC_STREAMS_H
#define GKC_STREAMS_H

#include "compiler/base/budget.h"
#include "compiler/schedule/problem.h"

enum { MOST_NODES_FOR_FREE_STREAMS = 100000 }; /* each node needs a number for every stream */

struct wait {
    uint32_t op;
    bool for_reuse; /* of bytes; else for data */
};

struct schedule {
    uint32_t stream_count;
    uint32_t *order;          /* the ops, in the order of issue */
    uint32_t *stream, *stage; /* by op */
    uint32_t *first_wait;     /* by position in `order`, and one more */
    VECTOR(struct wait) waits;
    uint32_t *position; /* by op: its index in `order` */
    uint32_t *clocks;   /* vector clocks, by position and stream: the earlier positions are done */
    uint64_t *offset;   /* by temporary */
    uint64_t length, peak, arena;
    uint64_t cost_bound, memory_bound;
};

/* Uses as many streams as the timing ever has ops running. Returns a stream for each op. */
uint32_t *assign_streams(const struct problem *p, const struct timing *timing,
                         uint32_t *stream_count);
/* `offset` need only be safe at the timing's own times. The waits make it safe at any. If it is
 * NULL, the schedule has only the waits for data, and no offsets, length or peak. */
void build_schedule(const struct problem *p, const struct timing *timing, const uint64_t *offset,
                    struct schedule *schedule);
void schedule_free(struct schedule *schedule);
/* By op: the next on its stream, and those that wait for it. */
struct csr find_successors(const struct schedule *s, uint32_t op_count);

/* streams_predict.c. Each op starts as soon as its stream and waits allow. Returns the length. */
uint64_t find_starts(const struct problem *p, const struct schedule *s, const uint64_t *cost,
                     uint64_t *start);
/* Predicts the length and the peak again, for the problem's present costs. */
void retime_schedule(const struct problem *p, struct schedule *schedule);

/* pack_reuse.c. Replaces `schedule`, which was built from `timing`, if other offsets within
 * `max_arena` need fewer waits. */
void avoid_reuse_waits(const struct problem *p, const struct timing *timing, uint64_t max_arena,
                       struct budget *budget, struct schedule *schedule);

#endif
