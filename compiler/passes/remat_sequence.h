/* One device's part in a block, as a sequence of steps that run one at a time. It has every op
 * once, in a fixed order, and between them steps that *restore* a value, by computing it again or
 * by fetching it from the host. A use takes the value's latest *instance*, which lives until its
 * last use. So the steps alone decide what is live, and any sequence in which each restoring step
 * keeps to its window computes the same. */
#ifndef GKC_REMAT_SEQUENCE_H
#define GKC_REMAT_SEQUENCE_H

#include "compiler/base/budget.h"
#include "compiler/schedule/problem.h"

/* What a step does. */
struct remat_instruction {
    uint64_t cost;
    uint64_t scratch;     /* bytes that no other task uses */
    uint32_t first, last; /* it may stand before any of these ops */
    uint32_t overwritten; /* a value whose bytes it takes over, as its last use; or NONE */
    bool is_optional;     /* it is left out if nothing uses what it writes */
    bool is_upload;       /* it makes one value, on a copy engine, and may be started early */
};

struct remat_value {
    uint64_t size;
    uint32_t recompute_set, fetch; /* the tasks that restore it, or NONE */
};

/* Tasks are the ops, then the recipes, and then the fetches. */
struct remat_problem {
    uint32_t op_count, first_fetch, instruction_count, value_count;
    struct remat_instruction *instructions;
    struct remat_value *values;
    struct csr needs, makes, writes; /* by task; it writes what it makes, and what it updates */
    uint64_t host_limit;             /* on the spilled bytes, or UNLIMITED */
};

struct live_range {
    uint32_t value;
    uint32_t start, end; /* the step that makes it, and its last use */
    uint32_t free_from;  /* the first step that need not count its bytes */
    uint32_t earlier, later;
    uint32_t use; /* its first, in `uses` */
};

struct step_state {
    uint64_t live_bytes, spilled; /* bytes on the device, and on the host */
    uint64_t clock;               /* at its start, if transfers take no time */
    uint32_t op;                  /* the one that it is, or stands before */
    bool is_dead;                 /* it is left out */
};

struct remat_sequence {
    const struct remat_problem *problem;
    index_list steps;
    /* The rest is what `evaluate` finds. */
    VECTOR(struct step_state) states;      /* by step, and one more */
    VECTOR(struct live_range) live_ranges; /* by falling start */
    pair_list uses;                        /* the value's next use, and a step */
    uint32_t *first_live_range;            /* by value */
    uint32_t *step_of;                     /* by op */
    uint64_t peak, host_peak;
};

static inline bool is_fetch(const struct remat_problem *p, uint32_t instruction)
{
    return instruction >= p->first_fetch;
}

/* sequence.c. A new one has just the ops. Each of these leaves it assessed. */
struct remat_sequence new_sequence(const struct remat_problem *p);
void sequence_free(struct remat_sequence *s);
void set_steps(struct remat_sequence *s, const index_list *steps);
/* Drops the restoring steps that are idle, and puts in each pair's task before its row's step. */
void edit_steps(struct remat_sequence *s, const pair_list *additions);
/* About what one of those takes, for a budget. */
uint64_t steps_to_evaluate(const struct remat_sequence *s);

/* transfers.c. What a block will hold: the steps that are not idle, with uploads moved ahead as far
 * as helps, and with a *spill* where a value must have reached the host. */
struct action {
    uint32_t instruction; /* for a spill, the value's fetch */
    bool is_spill;
};
typedef VECTOR(struct action) action_list;
/* Returns the predicted length. `actions` may be NULL. */
uint64_t time_sequence(const struct remat_sequence *s, uint64_t cap, action_list *actions);

/* evict.c. How the greedy choice weighs things. */
struct eviction_weights {
    double fetch_price;   /* the share of a transfer's time that is expected to show */
    double kept_fraction; /* of what an eviction frees: what may be held longer to restore it */
    double repeat_price;  /* the share of its cost for a step that comes again later anyway */
    double noise;
    unsigned distance_weight; /* 0 to 3: how much it counts that a value stays away for long */
};
/* Adds steps until no load is over the cap. If that fails, `*stuck` is the step that is over. */
bool evict_to_cap(struct remat_sequence *s, uint64_t cap, struct eviction_weights weights,
                  struct budget *budget, uint32_t *stuck);
/* Evicts one more value across that step. */
void evict_one_more(struct remat_sequence *s, uint32_t step, struct eviction_weights weights,
                    struct budget *budget);

/* search.c */
/* Makes the sequence fit, starting from what it has or from nothing, whichever is better. */
bool fit_sequence(struct remat_sequence *s, uint64_t cap, struct budget *budget, uint32_t *stuck);
/* The sequence fits already. */
void speed_up_sequence(struct remat_sequence *s, uint64_t cap, struct budget *budget);
/* For the lowest cap from `floor` up at which one is found. */
void minimise_sequence_peak(struct remat_sequence *s, uint64_t floor, struct budget *budget);

#endif
