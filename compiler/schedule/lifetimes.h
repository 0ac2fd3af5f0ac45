/* The live ranges of temporaries under a timing, as the input to packing. */
#ifndef GKC_LIFETIMES_H
#define GKC_LIFETIMES_H

#include "compiler/schedule/problem.h"

/* A temporary, or a chain of them that are written over one another in place. */
struct pack_item {
    uint32_t first, end; /* the sections in which it is live */
    uint32_t alignment;
    uint64_t size;
};

/* Time is cut into sections, each a largest set of items that are live together. */
struct lifetimes {
    uint32_t item_count, section_count;
    struct pack_item *items; /* in the order of their first sections */
    uint64_t peak;           /* the most bytes in one section: no packing is smaller */
    uint32_t *item_of;       /* by temporary */
};

void find_lifetimes(const struct problem *p, const struct timing *timing,
                    struct lifetimes *lifetimes);
void lifetimes_free(struct lifetimes *lifetimes);

/* The peak of the lifetimes that find_lifetimes would give. */
uint64_t peak_of(const struct problem *p, const struct timing *timing);
/* The offset at which the highest item ends. */
uint64_t arena_size(const struct lifetimes *l, const uint64_t *offset);

/* For each temporary, the last ones before it in `order` to have had any of its bytes. */
struct csr find_previous_owners(const struct problem *p, const uint32_t *order,
                                const uint64_t *offset);

#endif
