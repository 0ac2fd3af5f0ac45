/* The handling of loops, branches and checks that all back ends share.
 *
 * A block is split, in issue order, into partitions. A split comes at each op that the host must
 * drive, and at the edges of turns. A partition ends before the next begins, so waits for ops of
 * earlier partitions can be dropped.
 *
 * Nothing may run after a failed check. On a GPU the host issues ahead of the checks, so a graph
 * puts what follows one behind a guard: a conditional node on the failure flag. Before anything
 * that cannot be guarded, the host waits for the device and reads the outcome itself. */
#ifndef GK_CONTROL_H
#define GK_CONTROL_H

#include "runtime/instance/instance.h"

struct gk_partition {
    uint32_t block;
    struct gkp_range ops;
    uint32_t streams;    /* its ops use only streams below this */
    bool is_host_driven; /* it is a single op that the host must drive */
    bool has_checks;
    bool has_host_ops;
    bool can_be_skipped; /* on a GPU, it does no harm once the failure flag is set */
};

/* The state of one execution of an entry. */
struct gk_run {
    gkrt_instance *instance;
    void *stream;
    bool in_graph; /* the back end makes CUDA graphs of the partitions */
    bool capturing;
    bool is_dry; /* nothing is issued; this only finds out whether a capture would fail */
    /* If set, this is given the ops one at a time, and the back end is given nothing. */
    gk_visitor *visit;
    void *context;
    bool is_admitted;   /* the replayer's `admit` has given the failure flag its first value */
    struct gk_job *job; /* if other runs may be in flight */
};

/* What a check leaves when it fails on a GPU, whose kernel writes this layout. */
struct gk_failed_check {
    union gk_slot value;
    uint32_t op; /* one more than its index, or 0 if none has failed */
};

/* Jobs use an instance's admissions round-robin. The driver's queue holds fewer runs than this. */
enum { GK_ADMISSIONS = 2048 };

/* Pinned memory that a GPU writes. */
struct gk_mailbox {
    struct gk_failed_check own, captured;
    union gk_slot test;
    struct gk_admission admissions[GK_ADMISSIONS];
};

/* partitions.c */
/* The longest partition that starts at op `first`. */
struct gk_partition gk_find_partition(const gkrt_instance *instance, bool in_graph, uint32_t block,
                                      uint32_t first);
/* A back end calls this as it starts, once it has said what its graphs can hold. */
gkrt_status gk_partition_blocks(gkrt_instance *instance);
/* Splits the partitions further, after the driver has refused something in a graph. */
void gk_repartition(gkrt_instance *instance);
/* Whether the op is a check, or holds one. */
bool gk_contains_check(const gkrt_instance *instance, const struct gkp_op *op);
/* Whether a check may have been made by the time that the partition begins. */
bool gk_follows_check(const gkrt_instance *instance, const struct gk_partition *partition);

/* control.c. All are called in the context, and wait for a GPU only to read a test. */
struct gk_run gk_plain_run(gkrt_instance *instance, void *stream);
/* Applies the settings, and clears the device's failure flag for a run of the entry. */
gkrt_status gk_begin_run(const struct gk_run *run, struct gk_settings settings, uint32_t entry);
gkrt_status gk_execute_block(const struct gk_run *run, uint32_t block);
/* Executes whole partitions of a block that has been entered. */
gkrt_status gk_execute_ops(const struct gk_run *run, uint32_t block, struct gkp_range ops);
gkrt_status gk_execute_partition(const struct gk_run *run, const struct gk_partition *partition);
/* Whether the condition of a loop, branch or check holds, given its test's element or zeros. */
bool gk_condition_holds(const gkrt_instance *instance, const struct gkp_op *op,
                        const void *element);
/* The mask to apply to each 64-bit word of an element to test it for zero. It omits float signs. */
uint64_t gk_significant_bits(gkrt_type type);

/* bodies.c */
/* Gives the block's ops, and those of the bodies within its partitions, the applied settings and
 * the present indices. Only an op that depends on an index can fail. */
gkrt_status gk_enter_block(const struct gk_run *run, uint32_t block);

/* staging.c */
/* What a run needs to copy pageable memory in and out. It must last until the run has ended. */
struct gk_staging {
    gkrt_instance *lane;
    union gk_slot *tensors;
    uint32_t entry;
    bool may_stage;
    bool has_failed; /* the host already knows that the run failed */
};
/* Whether the run uses any pageable memory. */
bool gk_stages_any(const struct gk_staging *staging);
/* Enqueues the copies from the caller's pageable memory, or those back to it. */
gkrt_status gk_copy_staged(const struct gk_run *run, struct gk_staging *staging, bool inwards);

/* flights.c. The first two are called in the context. Closing is safe after a failed open. */
gkrt_status gk_open_flight(gkrt_instance *lane);
void gk_close_flight(gkrt_instance *lane);
/* Chooses the lane for the next job, and sets how many earlier jobs it may overlap. */
gkrt_instance *gk_choose_lane(gkrt_instance *instance, uint32_t entry, struct gk_job *job);
/* Call it after submitting. A refused or captured run has no number, so none may overlap it. */
void gk_settle_lane(const gkrt_instance *instance, gkrt_instance *lane);
/* Ends the turns that end before an op, and waits for those that begin at it. `op` counts from the
 * block's first. */
gkrt_status gk_take_turns(const struct gk_run *run, uint32_t entry, uint32_t op);
bool gk_is_edge_of_turn(const gkrt_instance *instance, uint32_t block, uint32_t op);

/* failures.c */
/* Sets the check's message, and returns GKRT_RUN_FAILED. */
gkrt_status gk_fail_check(const gkrt_plan *plan, const struct gkp_op *op, const void *element);
/* The same if the record holds a failed check, which is then cleared. */
gkrt_status gk_take_failed_check(const gkrt_plan *plan, struct gk_failed_check *record);
/* Returns `status`, unless a check has failed on the GPU. That failure is then cleared. */
gkrt_status gk_take_late_failure(gkrt_instance *instance, gkrt_status status);
/* The same, after waiting for the run's stream. */
gkrt_status gk_finish_run(const struct gk_run *run, gkrt_status status);

static inline bool gk_has_bodies(const struct gkp_op *op)
{
    return op->tag == GKP_LOOP || op->tag == GKP_BRANCH;
}

static inline bool gk_has_ops(const gkrt_plan *plan, const struct gkp_op *op, int side)
{
    uint32_t block = gk_body_of(plan, op, side);
    return block != GKP_NONE && plan->blocks.at[block].ops.count > 0;
}

static inline bool gk_is_host_driven(const gkrt_instance *instance, bool in_graph,
                                     const struct gkp_op *op)
{
    return ((op->flags & GKP_OP_BY_HOST) &&
            (in_graph || gk_place_of(instance, op) == GKP_ON_HOST)) ||
           (gk_has_bodies(op) && (!(in_graph && instance->has_conditionals) ||
                                  instance->calls[op - instance->plan->ops.at].is_by_host));
}

/* Whether the op uses the index of a loop that runs within a graph. Only the device knows its
 * values.
 */
static inline bool gk_is_indexed_on_device(const gkrt_instance *instance, bool in_graph,
                                           uint32_t op)
{
    uint32_t loop = instance->calls[op].loop;
    return loop != GKP_NONE &&
           !gk_is_host_driven(instance, in_graph, &instance->plan->ops.at[loop]);
}

static inline const struct gkp_argument *gk_test_of(const gkrt_plan *plan, const struct gkp_op *op)
{
    const struct gkp_argument *test = &plan->arguments.at[op->arguments.first + GKP_TEST_ARGUMENT];
    return plan->accesses.at[test->index].buffer != GKP_NONE ? test : NULL;
}

static inline int64_t gk_count_of(const gkrt_instance *instance, const struct gkp_op *op)
{
    return instance->slots[op->arguments.first + GKP_COUNT_ARGUMENT].count;
}

/* The op that a wait is for, counted from the partition's first; GKP_NONE if it is before that. */
static inline uint32_t gk_awaited_in(const gkrt_plan *plan, const struct gk_partition *partition,
                                     uint32_t wait)
{
    uint32_t op = plan->blocks.at[partition->block].ops.first + plan->waits.at[wait].op;
    return op >= partition->ops.first ? op - partition->ops.first : GKP_NONE;
}

#endif
