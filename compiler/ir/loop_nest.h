/* A loop nest is what a generated kernel computes: a list of nodes, in SSA form, that is evaluated
 * at each point of an iteration space. Its operands are its op's accesses, and every load sees them
 * as they were before the op.
 *
 * Some axes may be reduced. The reduction body then runs at every point. The epilogue runs once for
 * each point of the other axes, after all of the body that belongs to that point. */
#ifndef GKC_LOOP_NEST_H
#define GKC_LOOP_NEST_H

#include "compiler/base/text.h"
#include "compiler/ir/operations.h"

/* The bits of an access's mode. Scratch memory holds nothing before the op or after it. */
enum { READS = 1, WRITES = 2, SCRATCH = 4 };

/* An affine function of a point: `offset`, plus a step for each axis times the index on it. For a
 * load or a store, it gives an element of the operand, counted from the first. */
struct index_map {
    int64_t offset, steps[GKRT_MAX_RANK];
    const struct run_size *start; /* a further offset, or NULL. It is a present one */
    /* The interned shape that `offset` and `steps` count in, if their present values may differ;
     * else NULL. Each of them then goes forwards along all of its axes, or backwards along all. */
    const struct shape *array;
};

/* `enum operation` says what `source` and `bits` mean. There is no padding, so equal nodes have
 * equal bytes. */
struct node {
    uint8_t operation, type;
    uint8_t input_count, in_epilogue;
    uint32_t inputs[3]; /* earlier nodes */
    uint64_t source;
    int64_t bits;
    struct index_map map;
};

struct loop_nest {
    struct shape space; /* never empty */
    unsigned reduced;   /* a bit for each reduced axis */
    VECTOR(struct node) nodes;
};

/* loop_nest.c */
/* Returns the node's index. An equal node that is already there is used instead. */
uint32_t add_node(struct loop_nest *nest, struct node node);
/* Drops the nodes that no store needs. */
void prune_nodes(struct loop_nest *nest);
/* By node: whether it has one value at all points. The caller frees it. */
bool *find_uniform(const struct loop_nest *nest);
/* Likewise, along those axes. */
bool *find_constant_along(const struct loop_nest *nest, unsigned axes);
/* The number of points of the reduced axes, or of the others. */
int64_t count_points(const struct loop_nest *nest, bool reduced);
/* How the nest uses an operand with that many elements, as READS and WRITES. */
unsigned mode_of_operand(const struct loop_nest *nest, uint32_t operand, int64_t elements);

/* index_maps.c */
/* The map that numbers the points in row-major order. */
struct index_map dense_map(const struct shape *shape);
bool is_constant_map(const struct index_map *map);
/* The least and the greatest value of the map over the space and its padding, without its start. */
void index_map_bounds(const struct index_map *map, const struct shape *space, int64_t bounds[2]);
/* `inner` maps each point of `to` to the row-major number of a point of `from`. This turns `map`,
 * which is over `from`, into its composition with `inner`. It returns false, and leaves `map`
 * alone, if it cannot show that the result is affine. */
bool compose_index_maps(struct index_map *map, const struct shape *from,
                        const struct index_map *inner, const struct shape *to);
/* The same for a reshape of `from` to `to`, which is interned and has as many elements. */
bool reshape_index_map(struct index_map *map, const struct shape *from, const struct shape *to);
/* Whether that reshape keeps each axis that varies, and so moves no padding. */
bool keeps_padding(const struct shape *from, const struct shape *to);
/* Whether its present values number the points in row-major order, from its first. */
bool is_dense_map(const struct index_map *map, const struct shape *space);
/* Of the present step. */
uint64_t fingerprint_of_step(const struct index_map *map, uint32_t axis);
void remove_axis(struct loop_nest *nest, uint32_t axis);
void drop_unit_axes(struct loop_nest *nest);

static inline bool is_reduced(const struct loop_nest *nest, uint32_t axis)
{
    return nest->reduced >> axis & 1;
}

static inline bool is_whole_reduction(const struct loop_nest *nest)
{
    return nest->reduced && count_points(nest, false) == 1;
}

static inline bool touches_memory(const struct node *node)
{
    return node->operation == OP_LOAD || node->operation == OP_STORE;
}

static inline bool is_gather(const struct node *node)
{
    return node->operation == OP_LOAD && node->input_count > 0;
}

#endif
