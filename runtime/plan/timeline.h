/* A block's predicted run, stage by stage. gkc's reports and gkrt_plan_schedule both read this. */
#ifndef GK_TIMELINE_H
#define GK_TIMELINE_H

#include "runtime/plan/plan.h"

/* Times are picoseconds. A "position" is an op's place in the source. */
struct gk_timeline {
    uint32_t stream_count, stage_count, widest_stage, launch_count;
    uint64_t total_cost, work;
    uint64_t *start;     /* in the order of issue */
    uint32_t *launch;    /* likewise; the ops of a merged launch have one number */
    uint32_t *order;     /* positions, in the order of issue */
    uint32_t *issued_at; /* by position */
    uint32_t *stage_ops; /* positions; stage i is from stage_starts[i] up to stage_starts[i + 1] */
    uint32_t *stage_starts;
    uint64_t *stage_cost; /* the time by which each extends the run */
    double *stage_microseconds;
};

/* It lasts as long as the plan. */
gkrt_status gk_find_timeline(const gkrt_plan *plan, uint32_t block,
                             const struct gk_timeline **timeline);

static inline uint64_t gk_interval_of(const struct gkp_target *target,
                                      const struct gkp_entry *entry,
                                      const struct gk_timeline *timeline)
{
    return target->in_flight > 1 ? entry->interval : timeline->total_cost;
}

#endif
