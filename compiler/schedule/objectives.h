/* Chooses a schedule for one block under an objective. */
#ifndef GKC_OBJECTIVES_H
#define GKC_OBJECTIVES_H

#include "compiler/base/budget.h"
#include "compiler/schedule/streams.h"

enum objective {
    OBJECTIVE_LATENCY,
    OBJECTIVE_MEMORY,
    OBJECTIVE_BALANCED,
    OBJECTIVE_THROUGHPUT,
    OBJECTIVE_PIPELINE
};
/* By objective, and then NULL. */
extern const char *const objective_names[];

struct goal {
    enum objective objective;
    uint32_t streams;      /* the most to use */
    uint64_t memory_limit; /* on the arena, or UNLIMITED */
    uint32_t arena_factor; /* as in struct tuned_parameters */
    uint32_t in_flight;
};

enum { USUAL_IN_FLIGHT = 4 };

/* Only plan_memory knows these last two objectives. */
static inline bool overlaps_runs(enum objective objective)
{
    return objective >= OBJECTIVE_THROUGHPUT;
}

/* If the limit cannot be met, it returns false and the schedule with the smallest arena found. */
bool choose_schedule(const struct problem *p, const struct goal *goal, struct search *search,
                     struct schedule *schedule);

/* One point of the frontier: the result of scheduling for `goal`. */
struct trade_off {
    struct goal goal;
    uint64_t length, arena;
    uint64_t recomputed, moved; /* ops and bytes, to meet its limit */
};

struct frontier {
    VECTOR(struct trade_off) points; /* from the fastest to the smallest; none beats another */
    uint64_t cost_bound, memory_bound;
};

/* Keeps the points sorted by length, and drops any that another matches or beats. */
void add_trade_off(struct frontier *frontier, struct trade_off point);
void find_frontier(const struct problem *p, uint32_t streams, struct search *search,
                   struct frontier *frontier);

/* objectives_device.c. What tuning may decide in place of the model. Zeros leave it to the model.
 */
struct tuned_parameters {
    uint32_t streams;
    uint32_t arena_factor; /* the arena may be this many times the least, to need fewer waits */
};

/* Like choose_schedule, but with contention. `taken`, by op, gets how long each is predicted to
 * run, and the schedule's length and peak follow from that. */
bool choose_for_device(const struct problem *p, const struct goal *goal,
                       struct tuned_parameters tuned, struct search *search,
                       struct schedule *schedule, uint64_t *taken);
/* Like find_frontier, with the figures that choose_for_device gives. */
void find_frontier_for_device(const struct problem *p, uint32_t streams, struct search *search,
                              struct frontier *frontier);

#endif
