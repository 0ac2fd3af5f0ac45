/* The interpreter behind sample.h, which runs the lanes of one warp in step. */
#ifndef GKC_PTX_WARP_H
#define GKC_PTX_WARP_H

#include "compiler/ptx/loops.h"
#include "compiler/ptx/sample.h"

enum { LANES = 32 };
typedef uint32_t lane_set;

#define EACH_LANE(lane, set)                                              \
    for (lane_set lane##_left = (set), lane;                              \
         lane##_left && (lane = (lane_set)__builtin_ctz(lane##_left), 1); \
         lane##_left &= lane##_left - 1)

enum { IS_GUESSED = 1, DEPENDS_ON_BLOCK = 2, DEPENDS_ON_MARK = 4 };

/* A register or an operand. */
struct lanes {
    uint64_t of[LANES];
    unsigned flags;
    struct moment ready;
};

/* The other spaces come after the regions of global memory. */
enum { SHARED_REGION = REGIONS, LOCAL_REGION, CONSTANT_REGION, ARGUMENT_REGION };
enum { ARGUMENT_BITS = 16 }; /* each of the kernel's parameters has so much room */

/* What an instruction costs once ptxas has compiled it, apart from its memory accesses. */
struct instruction_cost {
    enum demand unit;
    float slots, uses, latency;
    float flops; /* in each lane */
};

/* A value that may grow by the same step in each iteration of a loop. */
struct progression {
    uint32_t source; /* a register; or a `setp`, for the difference of its operands */
    bool is_steady;
    uint64_t last[LANES], step[LANES];
};

struct loop_state {
    VECTOR(struct progression) carried, tests;
    uint64_t iteration, most;
    bool is_bounded; /* a test on known values is closing in */
};

/* A function, with room to run it once at a time. */
struct routine {
    const struct ptx_body *body;
    struct ptx_loops loops;
    struct instruction_cost *costs; /* by instruction */
    struct lanes *values;           /* by symbol; a variable's is its address */
    struct loop_state *loop_states;
    lane_set *waiting;  /* by block */
    uint64_t *last_run; /* by block: the epoch of the warp that ran it */
    bool *fails;        /* by block: it traps, or reports a failed assertion */
    bool is_running, was_entered;
};

enum { L1_SECTORS = 2048, PRIVATE_WORDS = 256 };

struct sampler {
    struct pool *pool;
    const struct ptx_module *module;
    struct routine **routines; /* by function; NULL until it is first called */
    uint64_t next_variable;

    /* The block that is being sampled. Both tables are direct-mapped, and tagged with an epoch. */
    const struct sampled_launch *launch;
    uint32_t block[3];
    uint64_t block_epoch, warp_epoch;
    struct cached_sector {
        uint64_t sector, epoch;
    } l1[L1_SECTORS];
    struct private_word {
        uint64_t address, epoch;
        struct lanes value;
    } private_words[PRIVATE_WORDS];
    bool moves_unseen_data;

    /* The warp. ptxas may reorder instructions between two branches or barriers. */
    uint32_t first_thread;
    struct trial *trial; /* or NULL */
    VECTOR(struct routine *) entered;
    unsigned call_depth;
    uint64_t steps, most_steps, random;
    struct demands demands;
    struct moment opened, latest; /* the start of this run of instructions, and of its last one */
    double issuing;               /* the cycles that it takes to issue the run */
    struct store_order {
        struct moment at;
        uint32_t base; /* the register of the last store's address */
    } global_stores, shared_stores;
    struct moment copies_done;
};

static inline struct moment later(struct moment a, struct moment b)
{
    return b.cycles > a.cycles ? b : a;
}

static inline struct moment after(struct moment start, double cycles)
{
    return (struct moment){start.cycles + cycles, start.trips};
}

static inline void lose_certainty(struct sampler *s)
{
    if (s->trial)
        s->trial->is_unsure = true;
}

static inline void fill_lanes(struct lanes *v, uint64_t number, unsigned flags)
{
    for (int lane = 0; lane < LANES; lane++)
        v->of[lane] = number;
    v->flags = flags;
    v->ready = (struct moment){0};
}

/* instruction_costs.c */
struct instruction_cost cost_of_instruction(const struct ptx_instruction *i);

/* warp_values.c. An operand that is not there reads as 0. */
void read_lanes(const struct sampler *s, const struct routine *r, const struct ptx_operand *o,
                struct lanes *v);
void read_typed(const struct sampler *s, const struct routine *r, const struct ptx_instruction *i,
                size_t index, struct ptx_type type, struct lanes *v);
void write_lanes(const struct sampler *s, struct routine *r, const struct ptx_operand *o,
                 lane_set active, const struct lanes *v);
/* Leaves `result->ready` alone. */
void compute_lanes(struct sampler *s, const struct routine *r, const struct ptx_instruction *i,
                   struct lanes *result);

/* warp_memory.c. Writes any result, and returns when the instruction can start. */
struct moment access_lanes(struct sampler *s, struct routine *r, const struct ptx_instruction *i,
                           lane_set active, struct moment start);

/* warp_loops.c */
void prepare_loops(struct pool *pool, struct routine *r);
/* At the header, after an iteration: how many more are sure to take all these lanes round. */
uint64_t observe_loop(const struct sampler *s, const struct routine *r, struct loop_state *loop,
                      lane_set active);
void skip_iterations(struct routine *r, const struct loop_state *loop, lane_set active,
                     uint64_t count);

/* warp.c. NULL if it cannot be decoded. */
struct routine *find_routine(struct sampler *s, const struct ptx_function *f);
void run_routine(struct sampler *s, struct routine *r, lane_set active);

static inline void add_demands(struct demands *sum, const struct demands *more, double times)
{
    for (int kind = 0; kind < DEMAND_KINDS; kind++)
        sum->of[kind] += times * more->of[kind];
    for (int region = 0; region < REGIONS; region++) {
        sum->read[region] += times * more->read[region];
        sum->written[region] += times * more->written[region];
    }
}

#endif
