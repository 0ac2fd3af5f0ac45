/* A partition flattened for replay on the host. Its ops have positions, in an order that one thread
 * can follow. The positions of each stream are linked into a chain. */
#ifndef GK_TASK_LIST_H
#define GK_TASK_LIST_H

#include "runtime/host/host.h"

/* A step with no caller is an op that may fail, and goes through gk_call_op. */
struct gk_step {
    struct gk_host_kernel kernel;
    void **arguments;
};

/* A condition holds once a chain's progress is at least `level`. For replay in stages, an extra
 * chain after the last counts the finished ops. */
struct gk_condition {
    _Alignas(8) uint32_t chain; /* so that the pair can be one atomic word */
    uint32_t level;
};

struct gk_link {
    uint32_t op;   /* among the plan's */
    uint32_t next; /* on the same chain, or the task list's length */
    struct gkp_range conditions;
    bool awaited;
};

struct gk_task_list {
    uint32_t length, used_chains, condition_count;
    bool has_slow_steps;
    bool resets_mode;      /* resets the floating-point mode after each kernel */
    struct gk_step *steps; /* by position */
    struct gk_link *links; /* by position */
    uint32_t *starts;      /* by chain: its first position, or `length` */
    struct gk_condition *conditions;
    double recent_work; /* the recent total time of its ops; replay.c keeps it */
};

/* `list` starts as zeros, but for `resets_mode`. */
gkrt_status gk_build_task_list(gkrt_instance *instance, const struct gk_partition *partition,
                               struct gk_task_list *list);

static inline bool gk_needs_slow_path(const gkrt_instance *instance,
                                      const struct gk_task_list *list)
{
    return instance->observer || instance->traced || list->has_slow_steps || list->resets_mode;
}

/* replay.c. A step with observers, tracing, shares or failures. After a failure it does nothing. */
void gk_take_slow_step(gkrt_instance *instance, const struct gk_task_list *list, uint32_t position);

static inline void gk_take_step(gkrt_instance *instance, const struct gk_task_list *list,
                                uint32_t position, bool is_slow)
{
    const struct gk_step *step = &list->steps[position];
    if (is_slow)
        gk_take_slow_step(instance, list, position);
    else
        step->kernel.caller(step->kernel.function, step->arguments);
}

#endif
