/* Chooses the ops that share a launch. The searches then see each merged launch as one op, so its
 * ops are ordered, and their memory is planned, as if they all ran throughout it.
 * docs/internals/merging.md has the method. */
#ifndef GKC_MERGING_H
#define GKC_MERGING_H

#include "compiler/schedule/dependent_launch.h"
#include "compiler/schedule/estimate.h"
#include "compiler/schedule/memory_plan.h"

/* Kernels in the class c have at most 32 << c registers. The time to assemble a dispatcher grows
 * faster than its members, so kernels are also split by number into *families* of this size. Each
 * class of each family has a dispatcher of its own. */
enum { REGISTER_CLASSES = 4, LEAST_REGISTERS = 32, FAMILY_SIZE = 64 };

/* What a launch of one op or of several needs. Times are in picoseconds. */
struct launch_needs {
    uint32_t ops;                          /* 0 for an op that cannot be merged */
    uint32_t threads, shared, record_size; /* the most of any op */
    uint32_t family;                       /* counted from 1; copies and fills, with 0, join any */
    uint8_t place, register_class;
    bool must_be_plain,
        prefers_plain; /* it cannot be a dependent launch, or may be slower as one */
    float blocks;
    float busy;       /* of the longest op when it runs alone, without its launch */
    float latency;    /* the part of that which other ops can overlap */
    float load;       /* of the device, in all */
    float block_time; /* for which each block is resident, added up */
    float block_load; /* the most that any one block takes of its multiprocessor */
};

struct merged_launch {
    struct span ops; /* in a grouping's list; or, in a schedule, positions in the order of issue */
    struct launch_needs needs;
    /* Once they have been chosen: */
    uint8_t release;
    uint32_t dispatcher, shared;
};

typedef VECTOR(struct merged_launch) merged_launch_list;

/* merge_needs.c */
/* Why an op can never be merged, as a clause; or NULL. */
const char *find_merge_obstacle(const struct module *module, const struct code *code,
                                const struct op *op);
struct launch_needs needs_of_op(const struct module *module, const struct code *code,
                                const struct machine *machine, const struct gk_number *defaults,
                                const struct op *op, struct estimate estimate,
                                enum dependent_policy policy);
struct launch_needs join_needs(struct launch_needs a, struct launch_needs b);
/* Whether one launch can hold so much. */
bool is_launchable(struct launch_needs needs);
bool is_dependent(const struct machine *machine, struct launch_needs needs);
uint32_t table_size_of(struct launch_needs needs);
/* How long it would keep the whole device busy. */
double merged_load(const struct machine *machine, struct launch_needs needs);
struct estimate estimate_merged(const struct machine *machine, struct launch_needs needs);
/* The release for a dependent launch that leads to just one other. */
enum gkp_release merged_release(const struct machine *machine, struct launch_needs needs);

/* merge_groups.c */
struct grouping {
    index_list ops;
    merged_launch_list launches;
};

struct grouping_limits {
    double longest;  /* ops that are busy for longer are launched alone */
    uint32_t window; /* how far in the source it looks ahead, which bounds the memory in use */
};

/* `needs` is by op. */
struct grouping choose_groups(const struct problem *p, const struct launch_needs *needs,
                              const struct machine *machine, struct grouping_limits limits);
void grouping_free(struct grouping *grouping);

/* merge_problem.c. A problem in which each merged launch is one op. */
struct contraction {
    struct problem problem;
    struct grouping grouping;
    uint32_t *node_of;  /* by the original's node */
    struct csr members; /* by op: the original's ops, in the order in which their blocks start */
};

/* It takes over the grouping. */
struct contraction contract_problem(const struct problem *p, struct grouping grouping,
                                    const struct machine *machine);
/* Rows of the original's ops become rows of the contraction's. */
struct csr contract_rows(const struct contraction *c, struct csr rows, uint32_t row_count);
/* Turns a schedule of the contraction, with its turns, into one of the original. The ops of a
 * launch follow one another on its stream, and each takes as long as the launch. */
merged_launch_list expand_schedule(const struct contraction *c, uint32_t op_count,
                                   struct schedule *schedule, uint64_t **taken,
                                   struct memory_plan *memory);
void contraction_free(struct contraction *c);

#endif
