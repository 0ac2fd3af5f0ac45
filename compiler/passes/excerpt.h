/* Squeezing a block copies, analyses and schedules its graph many times. So it is done in an
 * excerpt: a graph whose only entry is that block, with just the buffers that it uses. The cost
 * then does not depend on how many other entries and bodies there are. */
#ifndef GKC_EXCERPT_H
#define GKC_EXCERPT_H

#include "compiler/base/sort.h"
#include "compiler/passes/memory_limit.h"

/* What the excerpts of one graph share. */
struct excerpter {
    struct fitting *fitting;
    index_list numbers;     /* by buffer: one more than its number in the excerpt, or 0 */
    struct keyed *replicas; /* by entry and buffer */
};

struct excerpt {
    struct excerpter *from;
    /* The graph and the fitting as they were, for the parts that the excerpt replaces. */
    struct module module;
    struct fitting fitting;
    index_list blocks, buffers, controls; /* by the excerpt's: the graph's */
    struct cost_profile profile;
};

/* The fitting must have a draft, which is to be analysed again afterwards. */
struct excerpter new_excerpter(struct fitting *f);
void excerpter_free(struct excerpter *from);
/* Until it ends, the fitting and its graph are the excerpt's, in which that block is block 0. */
void begin_excerpt(struct excerpter *from, uint32_t block, struct excerpt *x);
/* Puts its blocks, as they are now, in place of the graph's. */
void end_excerpt(struct excerpt *x);

#endif
