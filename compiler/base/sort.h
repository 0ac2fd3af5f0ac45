/* Sorting and priority queues on 64-bit keys, and a set of numbers with fast successor queries. */
#ifndef GKC_SORT_H
#define GKC_SORT_H

#include "compiler/base/alloc.h"

struct keyed {
    uint64_t key;
    uint32_t item;
};

/* Stable, so that ties never depend on the C library. */
void sort_keyed(struct keyed *entries, size_t count);
/* The item that has the key among sorted entries, or NONE. */
uint32_t find_keyed(const struct keyed *entries, size_t count, uint64_t key);
/* Sorts `items` by key[item], stably. */
void sort_by_key(uint32_t *items, size_t count, const uint64_t *key);
/* Sorts and drops repeats; returns how many values are left. */
size_t sort_distinct(uint64_t *values, size_t count);
/* How many of the sorted values are below `value`. */
size_t count_below(const uint64_t *values, size_t count, uint64_t value);

/* The least key comes first, and of equal keys the least item. Zero it to start. */
typedef VECTOR(struct keyed) heap;
void heap_push(heap *h, uint64_t key, uint32_t item);
struct keyed heap_pop(heap *h);

enum { NUMBER_SET_LEVELS = 6 };
struct number_set {
    uint64_t *words[NUMBER_SET_LEVELS]; /* each level has a bit for each word of the one below */
    int levels;
};

void number_set_init(struct number_set *set, uint32_t limit);
void number_set_free(struct number_set *set);
void number_set_add(struct number_set *set, uint32_t number);
void number_set_remove(struct number_set *set, uint32_t number);
/* The least member above `number`, or the greatest below it; UINT32_MAX if there is none. */
uint32_t number_set_after(const struct number_set *set, uint32_t number);
uint32_t number_set_before(const struct number_set *set, uint32_t number);

#endif
