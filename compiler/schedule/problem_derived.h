/* Problems made from other problems. Each borrows what it does not change. */
#ifndef GKC_PROBLEM_DERIVED_H
#define GKC_PROBLEM_DERIVED_H

#include "compiler/schedule/problem.h"

/* Adds joins after the last node, and edges. In each pair, the row waits for the item. */
struct problem with_edges(const struct problem *p, uint32_t joins, const pair_list *edges);
void free_edges(struct problem *p);

/* Keeps only those temporaries, which must be in ascending order. */
struct problem with_temporaries(const struct problem *p, const index_list *temps);
void free_temporaries(struct problem *p);

#endif
