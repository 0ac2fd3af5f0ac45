/* Schedules all of a graph's entries for one machine. They share one arena. */
#ifndef GKC_SCHEDULER_H
#define GKC_SCHEDULER_H

#include "compiler/emit/plan_writer.h"
#include "compiler/schedule/block_problem.h"
#include "compiler/schedule/cost_profile.h"
#include "compiler/schedule/dependent_launch.h"
#include "compiler/schedule/options.h"

struct arrangement {
    struct module *module;               /* each target gives its frames their sizes */
    const struct variant_graph *variant; /* whose blocks the graph has */
    const struct compile_options *options;
    struct diagnostics *diagnostics;
    const struct code *code;
    const struct cost_profile *profile; /* or NULL */
    const struct gk_number *defaults;   /* by expression; NULL if each arranger must find them */
    /* Under --device-memory, by device: how much lower than the goal's its arena's limit is, and
     * what its tensors take. */
    const uint64_t *reserved_bytes;
    uint64_t tensor_bytes[GKP_MAX_DEVICES];
};

/* One target's blocks. A body is scheduled first; to the block that holds it, it is then one op
 * with one temporary, its frame. */
struct scheduler {
    const struct arrangement *a;
    const struct machine *machine;
    struct search search;
    const struct gk_number *defaults;
    struct block_problem *posed;
    struct scheduled_block *blocks;
    uint32_t *scratch;       /* for posing */
    uint32_t ring_alignment; /* 0 until it is needed */
    unsigned tightenings;    /* of the blocks around the one at hand */
    bool has_places;
    bool is_final; /* squeezed entries are worth a search, and may take this much pinned memory: */
    uint64_t pinned_room;
    bool is_refused; /* an error has been reported */
};

static inline struct goal least_goal(struct goal goal)
{
    return (struct goal){OBJECTIVE_MEMORY, goal.streams, .memory_limit = UNLIMITED};
}

struct search new_search(const struct arrangement *a);
struct entry_tuning choices_for(const struct arrangement *a, const struct machine *machine,
                                size_t block);
struct scheduler new_scheduler(const struct arrangement *a, const struct machine *machine);
void scheduler_free(struct scheduler *r);
/* With its bodies. If it does not fit, it has the smallest schedule found. */
bool schedule_block(struct scheduler *r, size_t block, struct goal goal);
/* Only poses a block, which has no bodies. */
bool pose_plainly(struct scheduler *r, size_t block);

/* shortfall.c */
void report_shortfall(const struct scheduler *r, uint32_t entry, struct goal goal);

#endif
