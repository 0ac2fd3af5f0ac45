/* Schedules a module's blocks for one machine: it estimates their ops, builds a problem for each
 * and has it solved. It reads the module and never changes it.
 *
 * A body is scheduled first. To the block that holds it, it is then one op with one temporary for
 * each place, its *frame*, in which the body's own temporaries lie. */
#ifndef GKC_SCHEDULER_H
#define GKC_SCHEDULER_H

#include "compiler/schedule/block_problem.h"
#include "compiler/schedule/cost_profile.h"
#include "compiler/schedule/merging.h"

struct schedule_request {
    const struct machine *machine;
    struct goal goal;
    uint32_t alignment;
    unsigned effort;
    enum dependent_policy dependent;
    const struct code *code;
    const struct cost_profile *profile; /* or NULL */
    const struct gk_number *defaults;   /* by scalar expression */
    struct diagnostics *diagnostics;
    bool merges; /* ops may share a launch */
    /* By device: how far below the goal's limit an entry's arena must stay, to leave room for
     * tensors. */
    uint64_t reserved_bytes[GKP_MAX_DEVICES];
    /* Whether to search for a faster order of a rematerialised entry, which is worth it only for
     * the last schedule; and how much pinned memory that order may take. */
    bool may_reorder;
    uint64_t pinned_room;
};

struct scheduled_block {
    struct block_problem input;
    struct schedule schedule;
    struct memory_plan memory;
    bool fits;           /* within the goal's limit. If not, it is the smallest schedule found */
    uint64_t *cost;      /* by op, in this schedule. The problem has its cost when it runs alone */
    uint8_t *releases;   /* by op: an enum gkp_release, once dependent launches are chosen */
    uint8_t *priorities; /* by op: of a function's kernels, likewise */
    merged_launch_list merges; /* in the order of issue */
};

struct scheduler {
    const struct module *module;
    struct schedule_request request;
    struct search search;
    struct scheduled_block *blocks;
    size_t block_count;
    struct frame_size *frames; /* by buffer */
    bool has_failed;           /* a problem was out of range, which has been reported */

    uint32_t *scratch;       /* for building problems */
    uint32_t ring_alignment; /* 0 until it is needed */
    unsigned tightenings;    /* how many of the blocks around the one at hand are on a second try */
};

static inline struct goal least_memory_goal(struct goal goal)
{
    return (struct goal){OBJECTIVE_MEMORY, goal.streams, .memory_limit = UNLIMITED};
}

struct search new_search(const struct schedule_request *request);
/* The module must have its dependencies. */
struct scheduler new_scheduler(const struct module *module, const struct schedule_request *request);
void scheduler_free(struct scheduler *s);

/* Schedules a block with its bodies, and returns whether it fits. */
bool schedule_block(struct scheduler *s, size_t block, struct goal goal);
/* Only builds the problem of a block that has no bodies. */
bool build_block_problem(struct scheduler *s, size_t block);
/* Entries share one arena, so one that needs less than the largest may use the rest to run faster.
 */
void use_spare_memory(struct scheduler *s);
/* What the options or the profile choose for the entry that a block is in. */
struct entry_tuning tuning_of(const struct scheduler *s, size_t block);
/* Why none of a block's ops may be merged, as a clause; or NULL. */
const char *why_never_merged(const struct scheduler *s, size_t block, struct goal goal);
/* Frees the parts of the problems and schedules that no plan holds. */
void drop_search_data(struct scheduler *s);

/* For scheduler_merging.c. The first solves the block's problem, or else its contraction, into a
 * `made` that has its input and room for its costs. The second frees all but the input. */
bool solve_problem(struct scheduler *s, size_t block, const struct contraction *contraction,
                   struct goal goal, struct scheduled_block *made);
void forget_solution(struct scheduled_block *block);
/* scheduler_merging.c. The block has a schedule that fits, and `needs` is by op. */
void merge_launches(struct scheduler *s, size_t block, struct goal goal,
                    const struct launch_needs *needs, const struct machine *machine);

/* schedule_releases.c. Sets the block's `releases`, and those of its merged launches. */
void choose_releases(struct scheduler *s, size_t block);

/* schedule_print.c and schedule_check.c */
void print_schedule(const struct scheduler *s, FILE *out);
/* Reports the first rule that the schedule breaks. */
bool check_schedule(const struct scheduler *s, struct diagnostics *d);

#endif
