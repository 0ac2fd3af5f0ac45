/* A program is the loop representation of one generated kernel: loop nests in order, within the
 * loops and branches that the kernel runs itself. Passes in compiler/loop/ annotate and rewrite it,
 * and the emitters print it. docs/internals/loops.md explains them.
 *
 * The steps depend on each other only within one point of the *batch*. Each point is run from the
 * first step to the last by a *team* of threads. */
#ifndef GKC_PROGRAM_H
#define GKC_PROGRAM_H

#include "compiler/ir/module.h"

/* How a nest's points are given to threads. The *items* are the points of its reduced axes, or all
 * its points if it has none; in both cases without the batch. A *thread group* takes the items of
 * one result. They go to the threads' *lanes* in rotation, and a *slot* is what one access moves.
 */
struct mapping {
    uint32_t tile_axis; /* is tiled together with the last axis, */
    int tile[2];        /* by these lengths; or they are 0 */

    unsigned item_axes, result_axes; /* a bit for each */
    int64_t items, results;          /* at the most */
    int thread_group, thread_stride; /* its threads, and their distance in the block */
    int64_t split_factor;            /* the blocks that share one result's items */
    bool is_in_rows;                 /* neighbouring threads take neighbouring items */
    bool is_row; /* it gives each item to the slot that the program's other rows give it to */

    int lanes;  /* of one thread */
    int width;  /* of a slot: `lanes` or 1 */
    int rounds; /* of the lanes, in one iteration of the loop over the items */
    int loaded; /* the slots that are loaded before any is computed */
};

enum step_kind { NEST_STEP, LOOP_STEP, BRANCH_STEP, ELSE_STEP, END_STEP };

struct step {
    enum step_kind kind;
    /* A loop or a branch that tests a tensor has a nest too, whose last node is the test. */
    struct loop_nest nest;
    uint8_t batch_axes[GKRT_MAX_RANK]; /* the nest's axis for each of the batch's */
    uint32_t count, variable, stride;  /* as in a control op */
    bool is_negated;
    bool is_sure;  /* it runs at least once; for a loop, its body does */
    bool waits;    /* the team meets at a barrier before it */
    uint8_t loops; /* around it */
    struct mapping mapping;
};

enum memory_space {
    GLOBAL_SPACE,
    TEAM_SPACE,   /* a GPU's shared memory, or the host's stack */
    ROW_SPACE,    /* registers, of which each thread has those for its own slots */
    SCALAR_SPACE, /* a register, of which each thread has a copy */
};

struct operand {
    struct access view;
    enum memory_space space;
    int64_t size;    /* outside global memory: the elements for one point of the batch */
    uint32_t within; /* the operand for the whole buffer, if its nodes now use that; or NONE */
    bool is_whole;   /* it is such an operand */
    /* In the team's memory: an expression for its elements, if they may exceed `size`; or NONE.
     * They then stay in the operand `home`. */
    uint32_t present, home;
    bool is_private; /* nothing outside the program uses its buffer */
};

typedef VECTOR(struct step) step_list;

struct program {
    step_list steps;
    VECTOR(struct operand) operands;
    struct shape batch;
    /* As last_index_in gives it, for the first of its own loops' indices; or NONE. */
    uint32_t first_index;
    uint32_t is_small; /* an expression, without which it does nothing; or NONE */
    bool is_joined;    /* otherwise it is one nest, which all the kernel's threads share */
    bool has_loops;    /* or branches */
    bool
        is_generic; /* its lengths and strides are arguments, so that others can share its kernel */
    enum code_kind kind;
    double flops, bytes, seconds; /* the last is 0 unless it has loops */

    /* On a GPU. */
    int team, block;
    bool is_interleaved;   /* neighbouring threads are in neighbouring teams */
    bool fills_processors; /* its registers let the most blocks share one that the mapping wants */

    /* On the host. */
    uint32_t shares; /* an expression for how many parts threads may take; or NONE */
    int batch_tile;  /* the points of the batch's last axis that go through each step together */
};

static inline bool opens_body(const struct step *step)
{
    return step->kind == LOOP_STEP || step->kind == BRANCH_STEP;
}

static inline unsigned batch_bits(const struct program *p, const struct step *step)
{
    unsigned bits = 0;
    for (uint32_t axis = 0; step->nest.nodes.count && axis < p->batch.rank; axis++)
        bits |= 1U << step->batch_axes[axis];
    return bits;
}

/* Its axes that are not the batch's. */
static inline unsigned own_bits(const struct program *p, const struct step *step)
{
    return ((1U << step->nest.space.rank) - 1) & ~batch_bits(p, step);
}

/* program.c */
int64_t count_on_axes(const struct shape *shape, unsigned axes);
/* Whether only the kernel can evaluate the expression. */
bool is_in_kernel(const struct module *module, const struct program *p, uint32_t expression);
bool moves_in_kernel(const struct module *module, const struct program *p,
                     const struct access *view);
/* By operand. The caller frees it. */
struct access *list_views(const struct program *p);
/* READS and WRITES, for what the program's nodes do with an operand, or with any part of a buffer.
 */
unsigned use_of_operand(const struct program *p, uint32_t operand);
unsigned use_of_buffer(const struct program *p, uint32_t buffer);
/* Whether the two nodes reach the same element of an operand from each point of the batch and each
 * item. */
bool walk_alike(const struct program *p, const struct step *a, const struct node *of_a,
                const struct step *b, const struct node *of_b);

#define EACH_NODE(step, node, program) \
    EACH(step, (program)->steps)       \
        EACH(node, step->nest.nodes)

#define EACH_USE(step, node, program, operand) \
    EACH_NODE(step, node, program)             \
    if (touches_memory(node) && node->source == (operand))

#endif
