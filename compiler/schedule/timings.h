/* Ways to find a timing: list scheduling, insertion, local search, and branch and bound. */
#ifndef GKC_TIMINGS_H
#define GKC_TIMINGS_H

#include "compiler/base/budget.h"
#include "compiler/schedule/problem.h"

/* timing_list.c. Whenever a stream is free, it starts the ready op with the least key. */
void list_schedule(const struct problem *p, uint32_t streams, const uint64_t *key,
                   struct timing *timing);
/* Keys that put the op with the longest path to the end first. */
uint64_t *critical_path_keys(const struct problem *p);

/* timing_insertion.c. An inserter is scratch memory, which a search reuses for many orders. */
struct inserter;
struct inserter *new_inserter(const struct problem *p);
void inserter_free(struct inserter *inserter);

struct timing_limits {
    uint32_t streams;
    uint64_t cap;    /* on live bytes, or UNLIMITED; an order that needs more may exceed it */
    uint64_t enough; /* searches stop at a length this short */
};
enum direction { FORWARD, BACKWARD /* the order is reversed, and times count from the end */ };

/* Fills in the starts and the length for the timing's order. Returns the steps that it took. */
uint64_t schedule_by_insertion(struct inserter *inserter, struct timing_limits limits,
                               enum direction direction, struct timing *timing);
/* Starts each op as early as the streams and `offset` allow. The offsets must be valid for
 * `timing`, and stay so. */
void start_early(const struct problem *p, uint32_t streams, const uint64_t *offset,
                 struct timing *timing);

/* timing_search.c and timing_exact.c. These replace `best` only with a shorter timing. */
/* Schedules one order, and improves the result. The length of `best` may be UNLIMITED. */
void try_order(const struct problem *p, struct timing_limits limits, const uint32_t *order,
               struct budget *budget, struct timing *best);
/* `best` must be a timing within the limits. */
void improve_by_restarts(const struct problem *p, struct timing_limits limits,
                         struct budget *budget, struct timing *best);
/* For up to 32 ops. Returns whether it has proved that nothing is shorter than `best`. */
bool search_all_timings(const struct problem *p, struct timing_limits limits, struct budget *budget,
                        struct timing *best);

#endif
