/* The passes that turn fused loop nests into the programs of kernels. Each is given the machine.
 * They run in this order; docs/internals/loops.md says what each decides. */
#ifndef GKC_LOOPS_H
#define GKC_LOOPS_H

#include "compiler/ir/linear_forms.h"
#include "compiler/ir/program.h"
#include "compiler/schedule/machine.h"
#include "runtime/plan/plan.h"

struct loop_target {
    struct module *module;
    const struct machine *machine;
    uint32_t streams; /* the most threads that an op may take on the host */
};

/* double_buffer.c */
void double_buffer_loops(struct module *module);
/* join.c. Gives each expression's op a program. With `joins`, several ops may become one. */
void make_programs(const struct loop_target *t, bool joins);
/* generalise.c */
void generalise_programs(const struct loop_target *t);
/* These four work on one program. */
typedef void loop_pass(const struct loop_target *t, struct program *p);
loop_pass tile_loops, map_loops, promote_operands, vectorise_loops;
void run_loop_pass(const struct loop_target *t, loop_pass *pass);

/* The rest is private to this folder. */

enum { LANES = 4, WARP = 32, USUAL_BLOCK = 256, LARGEST_BLOCK = 1024, MOST_ROW_ROUNDS = 8 };

/* The seconds of work that are worth a thread on the host. */
static const double shortest_share = 50e-6;

static inline int power_of_two(int64_t least, int most)
{
    int power = 1;
    while (power < least && power < most)
        power *= 2;
    return power;
}

/* The blocks of the usual size that keep the GPU's memory busy. */
static inline int64_t full_grid(const struct machine *machine)
{
    return (int64_t)MAX(machine->processors, 1) * 2 * MAX(machine->saturation / USUAL_BLOCK, 1);
}

static inline double clock_of(const struct machine *machine)
{
    return machine->clock > 0 ? machine->clock : builtin_machine(GKP_CUDA).clock;
}

/* drafts.c. A program while ops are added to it, in a pool of its own. */
struct draft {
    struct program program;
    struct pool pool;
    VECTOR(struct fused_part) parts;
    index_list bodies; /* the blocks that it holds */
    index_list uses;   /* by operand: how many of the module's accesses it stands for */
    const struct op *first;
};
/* False if the op cannot be part of a kernel. The draft is then spoilt. */
bool add_to_draft(struct module *module, struct draft *d, uint32_t position, const struct op *op,
                  const struct inequality *facts);

/* loop_copies.c */
struct renamed {
    uint32_t from, to;
};
struct renaming {
    VECTOR(struct renamed) pairs;
};
/* The clone of a temporary in another block, which is made if `names` lacks it. */
uint32_t own_temporary(struct module *module, struct renaming *names, uint32_t buffer,
                       uint32_t block);
/* An op with the same body, and a control of its own. */
struct op with_count(struct module *module, const struct op *loop, uint32_t count);

/* small_sizes.c. An expression for whether the program pays at the present sizes; or NONE. */
uint32_t find_small_sizes(const struct loop_target *t, struct program *p);

/* batches.c. Finds the largest batch. */
void find_batch(const struct module *module, struct program *p);
/* The elements of a buffer for each point of the batch, if those lie together; else 0. */
int64_t count_slice(const struct module *module, const struct program *p, uint32_t buffer);

/* join_cost.c. In seconds. The second also fills in the program's figures, and is infinite if no
 * team can run it. */
double time_apart(const struct loop_target *t, const struct program *p);
double time_joined(const struct loop_target *t, struct program *p);
/* The same, for the team that it already has. */
double time_in_teams(const struct loop_target *t, struct program *p);

/* map.c */
/* False if no team can keep the order of every reduction. */
bool choose_team(const struct machine *machine, struct program *p);
void map_step(const struct machine *machine, const struct program *p, struct step *step);

/* How the host cuts a whole reduction into chunks, each of which is `length` along the first axis.
 */
struct chunks {
    int64_t count, length;
};
enum { MOST_CHUNKS = 64, LEAST_CHUNK = 1 << 14 };
struct chunks find_chunks(const struct loop_nest *f);
/* The host's lanes for rows of a length, from the longest rows down. */
extern const struct lane_count {
    int64_t least, lanes;
} host_lanes[3];
size_t find_host_lanes(int64_t length);

/* hollow_fills.c. `needs` is by buffer, for the first `count`. */
void add_hollow_fills(struct module *module, const bool *needs, size_t count);

/* vectorise.c */
/* By node: whether it has one value for all the items and results of a team. The caller frees it.
 */
bool *find_team_uniform(const struct program *p, const struct step *step);
/* Whether a thread moves the node's elements in slots, apart from computing with them. */
bool is_streamed(const struct program *p, const struct node *node, bool is_uniform);
/* Whether it is read along the tiles' other axis, and turned in shared memory. */
bool is_turned(const struct step *step, const struct node *node);
uint32_t size_of_accumulator(const struct loop_nest *f, const struct node *node);

static inline uint32_t last_axis_of(unsigned axes)
{
    return axes ? 31 - (uint32_t)__builtin_clz(axes) : 0;
}

static inline int count_slots(const struct mapping *m)
{
    return m->rounds * m->lanes / m->width;
}

#endif
