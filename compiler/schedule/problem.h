/* One block as the schedulers and packers see it: a DAG of ops with costs, and the temporaries that
 * they use. A timing gives each op a start; a schedule (streams.h) gives it a stream and waits. */
#ifndef GKC_PROBLEM_H
#define GKC_PROBLEM_H

#include "compiler/base/csr.h"
#include "compiler/base/sort.h"
#include "runtime/plan/format.h"

#define UNLIMITED UINT64_MAX

/* An engine is a class of stream at a place. All but a device's compute do one op at a time. */
enum { ENGINE_COUNT = (GKP_ON_HOST + 1) * GKP_STREAM_CLASS_COUNT };

static inline bool is_exclusive(unsigned engine)
{
    return engine % GKP_STREAM_CLASS_COUNT || engine / GKP_STREAM_CLASS_COUNT == GKP_ON_HOST;
}

struct problem {
    /* Nodes from `op_count` on are joins, which take no time and no stream. */
    uint32_t op_count, node_count;
    struct csr before, after;
    const uint32_t *source_order; /* topological */
    uint64_t *cost;               /* by node, in picoseconds */
    uint64_t *duration;           /* the same, but at least 1 for an op, so times order ops */
    uint64_t *device_time;        /* by op, as in struct estimate; NULL without contention */
    uint32_t free_streams;        /* so many may be used even if fewer ops overlap */
    uint8_t *engine;              /* by op: the engine that it needs; NULL if there is only one */
    /* If set, each engine has streams of its own, and at most so many. */
    uint32_t streams_per_engine;

    /* Temporaries that take room. One is live from its first user's start to its last's finish. */
    uint32_t temp_count;
    uint64_t *size;
    uint32_t *alignment;
    uint8_t *place;       /* by temporary; NULL if there is only one place */
    struct csr uses;      /* by node: its temporaries */
    struct csr users;     /* by temporary, in source order */
    uint32_t *overwrites; /* by temporary: the one that its first user may write it over, or NONE */
};

/* When each node starts. `order` has the nodes by start, and is topological. */
struct timing {
    uint64_t *start;
    uint32_t *order;
    uint64_t length;
};

/* Frees all but the dependencies and the source order, which a problem may borrow. */
void problem_free(struct problem *p);

/* The same problem with other costs, by op, and no contention. It borrows everything else. */
struct problem with_costs(const struct problem *p, const uint64_t *cost);
void free_costs(struct problem *p);

struct timing new_timing(const struct problem *p);
void timing_free(struct timing *timing);
void copy_timing(const struct problem *p, struct timing *to, const struct timing *from);
/* Fills in `order` and `length` from the starts. */
void order_by_start(const struct problem *p, struct timing *timing);
/* Times the ops one after another, in that order. */
void time_serially(const struct problem *p, const uint32_t *order, struct timing *timing);

/* The longest path from each node's start to the end, or from the beginning to its finish. */
uint64_t *longest_paths(const struct problem *p, const uint64_t *cost, bool to_end);

/* Returns the peak when the nodes run one at a time. If `live` is given, it gets the live bytes at
 * each position. */
uint64_t serial_live_bytes(const struct problem *p, const uint32_t *order, uint64_t *live);
/* About how many steps of a budget it takes to visit every node and edge. */
uint64_t traversal_steps(const struct problem *p);

/* The nodes whose predecessors have all finished, as in Kahn's topological sort. */
struct ready_list {
    struct csr after;
    const uint64_t *key;
    uint32_t op_count, *missing; /* by node: its unfinished predecessors */
    heap ops;                    /* by key */
    index_list joins;            /* the ready nodes from `op_count` on */
};
struct ready_list new_ready_list(struct csr after, uint32_t op_count, uint32_t node_count,
                                 const uint64_t *key);
void finish_node(struct ready_list *ready, uint32_t node);
void ready_list_free(struct ready_list *ready);

static inline unsigned engine_of(const struct problem *p, uint32_t op)
{
    return p->engine ? p->engine[op] : 0;
}

static inline uint32_t first_user(const struct problem *p, uint32_t temp)
{
    return p->users.items[p->users.start[temp]];
}

/* problem_derived.c. Each of these problems borrows what it does not change. */
/* Adds joins after the last node, and edges. In each pair, the row waits for the item. */
struct problem with_edges(const struct problem *p, uint32_t joins, const pair_list *edges);
void free_edges(struct problem *p);

/* Keeps only those temporaries, which must be in ascending order. */
struct problem with_temporaries(const struct problem *p, const index_list *temps);
void free_temporaries(struct problem *p);

#endif
