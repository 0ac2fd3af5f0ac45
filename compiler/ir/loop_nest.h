/* What a generated kernel computes: one list of nodes for each point of a space. The op's accesses
 * are its operands, and all loads see them as they were before it.
 *
 * Some axes may be reduced. The *late* nodes then run once for each point of the other axes, after
 * all the early ones that belong to that point. */
#ifndef GKC_LOOP_NEST_H
#define GKC_LOOP_NEST_H

#include "compiler/base/text.h"
#include "compiler/ir/operations.h"

/* The bits of an access's mode. Scratch memory holds nothing before the op or after it. */
enum { READS = 1, WRITES = 2, SCRATCH = 4 };

/* Gives each point of a space a number: for memory, an element counted from an operand's first. */
struct index_map {
    int64_t offset, steps[GKRT_MAX_RANK];
};

/* It has no padding, so equal nodes have equal bytes. */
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
    unsigned reduced;   /* a bit for each such axis */
    VECTOR(struct node) nodes;
};

/* formula.c */
/* Returns its index, which is an earlier node's if they are equal. */
uint32_t add_node(struct loop_nest *nest, struct node node);
/* Drops the nodes that no store needs. */
void prune_nodes(struct loop_nest *nest);
/* By node: whether it has one value at all points. The caller frees it. */
bool *find_uniform(const struct loop_nest *nest);
/* The points of the reduced axes, or of the others. */
int64_t count_points(const struct loop_nest *nest, bool reduced);
/* READS and WRITES, for an operand with so many elements. */
unsigned mode_of_operand(const struct loop_nest *nest, uint32_t operand, int64_t elements);

/* walks.c */
struct index_map dense_map(const struct shape *shape);
bool is_constant_map(const struct index_map *map);
/* The least and the greatest number that it gives. */
void index_map_bounds(const struct index_map *map, const struct shape *space, int64_t bounds[2]);
/* `inner` gives, for each point of `to`, a point of `from` as its place in row-major order. This
 * makes a walk over `from` one over `to`, unless it would no longer have a fixed step for each
 * axis. */
bool compose_index_maps(struct index_map *map, const struct shape *from,
                        const struct index_map *inner, const struct shape *to);
void drop_unit_axes(struct loop_nest *nest);
/* Makes neighbours of one kind a single axis where every walk allows. */
void coalesce_axes(struct loop_nest *nest);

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
