/* Meets a limit on memory that ordering and packing alone cannot. It is a loop around the
 * scheduler: rewrite a clone of the module, schedule it, and keep it if it fits.
 *
 *     offload         moves constants and state to pinned memory, to be fetched for each use
 *     schedule
 *     rematerialise   while a block is too large, recomputes or spills its temporaries
 *     schedule again */
#ifndef GKC_MEMORY_LIMIT_H
#define GKC_MEMORY_LIMIT_H

#include "compiler/schedule/scheduler.h"

/* As the options give them. The sizes may be UNLIMITED. */
struct memory_limits {
    uint64_t device_memory, host_memory;
    bool no_recompute, no_spill;
};

struct limiter {
    struct schedule_request request; /* offloading lowers its limit to what the tensors leave */
    struct memory_limits limits;
    uint64_t arena_limit; /* as it was asked for */
    struct span entries;  /* those to schedule */
    bool names_places;    /* the graph does, so there may be several devices */

    /* What offloading decides. */
    uint64_t tensor_bytes[GKP_MAX_DEVICES]; /* that stay on each device */
    bool tensors_fit;
    uint64_t host_room; /* what is left for spills */

    uint64_t steps;   /* that the search may spend on one block */
    bool seeks_least; /* if an entry cannot fit, find out how small it can be, for the error */
};

#define EACH_ENTRY(entry, l)                                                                   \
    for (uint32_t entry = (l)->entries.first; entry < (l)->entries.first + (l)->entries.count; \
         entry++)

/* memory_limit.c */
struct limiter new_limiter(const struct module *module, const struct schedule_request *request,
                           struct memory_limits limits);
/* The first schedule, which need not fit. */
struct scheduler schedule_entries(const struct limiter *l, const struct module *module);
/* If that does not fit, this rewrites the module and replaces the schedule. Returns the entry that
 * is then furthest from fitting, or NONE if all fit. */
uint32_t fit_memory(const struct limiter *l, struct module *module, struct scheduler *s);

/* offload.c. Does nothing unless there is a limit on device memory. */
void offload(struct limiter *l, struct module *module);

/* offload_rewrite.c. `offloaded` is by buffer. */
void rewrite_offloaded(struct module *module, const bool *offloaded);
/* limit_error.c */
void report_shortfall(const struct limiter *l, const struct scheduler *s, uint32_t entry);

/* frontier.c. Finds the trade-offs between time and memory for one entry. */
bool find_entry_frontier(const struct limiter *l, const struct module *module, uint32_t entry,
                         struct frontier *frontier);

static inline bool may_spill(const struct limiter *l)
{
    return l->request.machine->backend == GKP_CUDA && !l->limits.no_spill;
}

static inline uint64_t limit_at(const struct limiter *l, uint32_t device)
{
    return l->request.goal.memory_limit - l->request.reserved_bytes[device];
}

/* A bit for each device whose arena is over its limit. */
uint32_t overfull_devices(const struct limiter *l, const struct memory_plan *memory);

#endif
