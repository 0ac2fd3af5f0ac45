/* Searches are bounded by steps, never by the clock, and draw on fixed seeds, so the same inputs
 * give the same plan on any machine. A step is about a nanosecond's work. */
#ifndef GKC_BUDGET_H
#define GKC_BUDGET_H

#include <stdio.h>

#include "compiler/base/alloc.h"

enum { DEFAULT_EFFORT = 2, MAX_EFFORT = 3 };

struct search {
    unsigned effort;
    FILE *terminal;  /* where a long search shows progress, or NULL */
    uint64_t spent;  /* by all its budgets */
    uint64_t unseen; /* steps since the clock was last read, which only the display depends on */
    double began;
    bool shown;
};

struct budget {
    struct search *search;
    const char *activity;
    uint64_t left;
    uint64_t random;
};

/* In these two, `steps` is the number at the default effort, and is scaled. */
uint64_t steps_for_effort(const struct search *search, uint64_t steps);
struct budget new_budget(struct search *search, const char *activity, uint64_t steps);
/* Moves up to `steps` into a budget of their own; `return_unspent` moves back what is left. */
struct budget take_share(struct budget *budget, uint64_t steps);
void return_unspent(struct budget *budget, const struct budget *share);
/* Returns whether any steps are left. */
bool spend(struct budget *budget, uint64_t steps);
/* Wipes the progress line. */
void end_search(struct search *search);

/* SplitMix64. */
static inline uint64_t draw(struct budget *budget)
{
    uint64_t z = budget->random += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

static inline uint32_t draw_below(struct budget *budget, uint32_t limit)
{
    return (uint32_t)((draw(budget) >> 32) * limit >> 32);
}

/* At least 0, and less than 1. */
static inline double draw_fraction(struct budget *budget)
{
    return (double)(int64_t)(draw(budget) >> 11) * 0x1p-53;
}

#endif
