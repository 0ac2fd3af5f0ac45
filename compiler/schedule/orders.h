/* Topological orders that keep few bytes live when ops run one at a time. This is register
 * sufficiency with weights, which is NP-hard. No timing has a lower peak than the best order. */
#ifndef GKC_ORDERS_H
#define GKC_ORDERS_H

#include "compiler/base/budget.h"
#include "compiler/schedule/problem.h"

struct serial_order {
    uint32_t *nodes;
    uint64_t peak;
};

/* Each improves `best` if it can, and stops once the peak is down to `enough`. */
void try_greedy_orders(const struct problem *p, uint64_t enough, struct serial_order *best);
void anneal_order(const struct problem *p, uint64_t enough, struct budget *budget,
                  struct serial_order *best);
/* For up to 64 nodes. Returns whether it has proved that no order is better than `best`. */
bool search_all_orders(const struct problem *p, uint64_t enough, struct budget *budget,
                       struct serial_order *best);

/* Fills `order` by priority, the least key first, as far as `cap` allows. Where the order `safe`
 * needs more than the cap, so may this one, but no more than `safe` does. */
void order_within_cap(const struct problem *p, const uint32_t *safe, const uint64_t *key,
                      uint64_t cap, uint32_t *order);

#endif
