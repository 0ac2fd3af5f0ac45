/* Schedules a block for a target with several places, or with runs in flight.
 *
 * The searches know one kind of stream and one arena. So engines that do one op at a time become
 * chains of edges, phases become joins, and the searches see the devices' temporaries as one pool.
 * Their timing is then packed again, place by place. */
#ifndef GKC_MEMORY_PLAN_H
#define GKC_MEMORY_PLAN_H

#include "compiler/schedule/objectives_device.h"
#include "compiler/schedule/segments.h"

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
    struct csr shared; /* see cut_into_segments */
    uint32_t shared_count;
    uint32_t ring_alignment;
    const uint64_t *reserved_bytes; /* by device: how much lower its limit is; or NULL */
    /* Pack for the source's order, as far as `room` if that can be done. Only with
     * `may_reorder` is a faster one then sought, whose pinned arena may grow to `pinned_room`. */
    bool keeps_order, may_reorder;
    uint64_t room, pinned_room;
};

/* Like choose_for_device. The schedule's offsets are within each place, and its arena is the
 * largest of the devices', each with its handicap. */
bool plan_memory(const struct memory_plan_request *request, struct search *search,
                 struct schedule *schedule, uint64_t *taken, struct memory_plan *plan);
void memory_plan_free(struct memory_plan *plan);

/* pools.c */
struct pack_request {
    const struct problem *problem;
    const struct timing *timing;
    const struct segments *segments; /* NULL with one run in flight */
    uint32_t in_flight, ring_alignment;
    struct search *search;
    uint64_t enough; /* with one run in flight, no smaller arena is sought */
};
/* Packs the temporaries of a place, and adds its rings. `ring_segments` gets the first and last
 * phase of each. */
void pack_place(const struct pack_request *request, uint32_t place, uint64_t *offset,
                struct memory_plan *plan, pair_list *ring_segments);

#endif
