/* Schedules a block for a target with several places, or with runs in flight.
 *
 * The searches know only one kind of stream and one arena, so the problem is reduced to that. An
 * engine that does one op at a time becomes a chain of edges, each boundary between segments
 * becomes a join, and all devices' temporaries share one arena. The timing that is found is then
 * packed again, place by place. */
#ifndef GKC_MEMORY_PLAN_H
#define GKC_MEMORY_PLAN_H

#include "compiler/schedule/objectives.h"

/* Part of an arena that runs in flight use in rotation. */
struct ring {
    uint32_t place, copies;
    uint64_t offset, size; /* of the first copy */
};

/* Ops, by issue order, that wait until the run `distance` before has finished the same ones. */
struct turn {
    struct span ops;
    uint32_t distance;
};

struct memory_plan {
    uint64_t arenas[GKP_PLACE_COUNT];
    VECTOR(struct ring) rings;
    uint32_t *ring_of; /* by temporary, where there are rings */
    VECTOR(struct turn) turns;
    uint64_t interval;
};

struct memory_plan_request {
    const struct problem *problem;
    struct goal goal; /* its limit is on each device's arena */
    struct tuned_parameters tuned;
    struct csr shared; /* each row's ops must lie in one segment, which runs take in turn */
    uint32_t shared_count;
    uint32_t ring_alignment;
    const uint64_t *reserved_bytes; /* by device: how much lower its limit is; or NULL */
    /* With `keeps_order`, it packs for the source's order, and is content with an arena of `room`
     * bytes. With `may_reorder` too, it then seeks a faster order, whose pinned arena may grow to
     * `pinned_room`. */
    bool keeps_order, may_reorder;
    uint64_t room, pinned_room;
};

/* Like choose_for_device, but offsets are within each place. The schedule's arena is the largest of
 * the devices', each with its reserved bytes added. */
bool plan_memory(const struct memory_plan_request *request, struct search *search,
                 struct schedule *schedule, uint64_t *taken, struct memory_plan *plan);
void memory_plan_free(struct memory_plan *plan);

/* segments.c. With runs in flight, a run finishes each segment before it begins the next. */
struct segments {
    uint32_t count;
    uint32_t *of;  /* by op */
    bool *in_turn; /* by segment: it follows the same segment of the run before */
};
struct segments cut_into_segments(struct pool *pool, const struct memory_plan_request *request);
/* The most that any one engine has to do in a run. */
uint64_t busiest_engine(const struct problem *p, uint32_t streams);

/* pack_rings.c. A block's arenas while they are being packed. */
struct packing {
    const struct memory_plan_request *request;
    const struct segments *segments;
    struct search *search;
    struct memory_plan *plan;
    uint64_t *offset;     /* by temporary, within its place */
    struct problem timed; /* with the durations that `timing` assumes */
    struct timing timing;
    pair_list ring_segments; /* by ring: its first and last segment */
};
/* Gives the temporaries of one place their offsets, and the plan that place's arena and rings. */
void pack_place(struct packing *k, uint32_t place);

#endif
