/* Rematerialisation and spilling for one device's part of a block, much as in register allocation.
 *
 * A sequence is a list of steps, each of which runs one instruction. It has every op once, in a
 * fixed order. Between them are steps that restore a value, by computing it again or by fetching it
 * from the host. Each step that makes a value begins a live range, which ends at the last use
 * before the value is made again. So the steps alone decide what is live. Any sequence computes the
 * same results, if each restoring step stays within its instruction's window. */
#ifndef GKC_REMAT_SEQUENCE_H
#define GKC_REMAT_SEQUENCE_H

#include "compiler/base/budget.h"
#include "compiler/base/sort.h"
#include "compiler/schedule/problem.h"

/* An op, a set of ops that recomputes values, or a fetch. */
struct remat_instruction {
    uint64_t cost;
    uint64_t scratch;     /* bytes that no other instruction uses */
    uint32_t first, last; /* its window: it may stand before any of these ops */
    uint32_t overwritten; /* a value whose bytes it takes over, as its last use; or NONE */
    bool is_optional;     /* it is left out if nothing uses what it writes */
    bool is_upload;       /* it makes one value, on a copy engine, and may be started early */
};

struct remat_value {
    uint64_t size;
    uint32_t recompute_set, fetch; /* the instructions that restore it, or NONE */
};

/* The instructions are the ops, then the recompute sets, and then the fetches. */
struct remat_problem {
    uint32_t op_count, first_fetch, instruction_count, value_count;
    struct remat_instruction *instructions;
    struct remat_value *values;
    struct csr needs, makes, writes; /* by instruction; it writes what it makes or updates */
    uint64_t host_limit;             /* on the spilled bytes, or UNLIMITED */
};

struct live_range {
    uint32_t value;
    uint32_t start, end; /* the step that makes it, and its last use */
    uint32_t free_from;  /* the first step that need not count its bytes */
    uint32_t earlier, later;
    uint32_t use; /* its first use, as an index in `uses` */
};

struct step_state {
    uint64_t live_bytes, spilled; /* bytes on the device, and on the host */
    uint64_t clock;               /* at its start, if transfers take no time */
    uint32_t op;                  /* the op that the step runs, or stands before */
    bool is_dead;                 /* nothing uses its results, so it is left out */
};

struct remat_sequence {
    const struct remat_problem *problem;
    index_list steps;
    /* The rest is what `evaluate` finds. */
    VECTOR(struct step_state) states;      /* by step, and one more */
    VECTOR(struct live_range) live_ranges; /* by falling start */
    pair_list uses;                        /* each has the index of the next use, and a step */
    uint32_t *first_live_range;            /* by value */
    uint32_t *step_of;                     /* by op */
    uint64_t peak, host_peak;
};

/* Of an upload or a fetch, which makes only one. */
static inline uint32_t value_made(const struct remat_problem *p, uint32_t instruction)
{
    return p->makes.items[p->makes.start[instruction]];
}

static inline bool is_fetch(const struct remat_problem *p, uint32_t instruction)
{
    return instruction >= p->first_fetch;
}

/* remat_sequence.c. A new sequence has just the ops. Each of these leaves it evaluated. */
struct remat_sequence new_sequence(const struct remat_problem *p);
void sequence_free(struct remat_sequence *s);
void set_steps(struct remat_sequence *s, const index_list *steps);
/* Drops dead restoring steps. Each addition puts the instruction `item` before the step `key`. */
void edit_steps(struct remat_sequence *s, struct keyed *additions, size_t count);
/* About how much of a budget one of those calls takes. */
uint64_t steps_to_evaluate(const struct remat_sequence *s);

/* remat_transfers.c. What the rewritten block will hold: the steps that are not dead, with uploads
 * moved ahead as far as helps, and with a spill wherever a value must have reached the host. */
struct action {
    uint32_t instruction; /* for a spill, the value's fetch */
    bool is_spill;
};
typedef VECTOR(struct action) action_list;
/* Returns the predicted length, and fills `actions` if it is given. */
uint64_t time_sequence(const struct remat_sequence *s, uint64_t cap, action_list *actions);

/* remat_evict.c. How the greedy choice weighs its candidates. */
struct eviction_weights {
    double fetch_price;   /* the fraction of a transfer's time that is expected not to be hidden */
    double kept_fraction; /* of the bytes freed: how many may be kept live longer to restore them */
    double repeat_price;  /* the fraction of its cost, for a value that is restored later anyway */
    double noise;
    unsigned distance_weight; /* 0 to 3: how much it counts that a value stays away for long */
};
/* Adds steps until the live bytes are nowhere over the cap. If that fails, `*stuck` is the step
 * that is over. */
bool evict_to_cap(struct remat_sequence *s, uint64_t cap, struct eviction_weights weights,
                  struct budget *budget, uint32_t *stuck);
/* Evicts one more value across that step. */
void evict_one_more(struct remat_sequence *s, uint32_t step, struct eviction_weights weights,
                    struct budget *budget);

/* remat_search.c */
/* Makes the sequence fit, starting from what it has or from nothing, whichever is better. */
bool fit_sequence(struct remat_sequence *s, uint64_t cap, struct budget *budget, uint32_t *stuck);
/* Seeks a shorter sequence. The given one must fit already. */
void speed_up_sequence(struct remat_sequence *s, uint64_t cap, struct budget *budget);
/* Makes the sequence fit the lowest cap that it can, but none below `floor`. */
void minimise_sequence_peak(struct remat_sequence *s, uint64_t floor, struct budget *budget);

#endif
