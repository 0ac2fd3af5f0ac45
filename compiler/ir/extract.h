/* Takes a block out of a module as a module of its own, and puts it back after it was rewritten.
 * A pass that clones and schedules a block many times works on such an extract, so that its cost
 * does not depend on how many other blocks there are. */
#ifndef GKC_EXTRACT_H
#define GKC_EXTRACT_H

#include "compiler/base/sort.h"
#include "compiler/ir/module.h"

/* What the extracts of one module share. */
struct extractor {
    struct module *module;
    index_list numbers;     /* by buffer: one more than its number in the extract, or 0 */
    struct keyed *replicas; /* the module's, sorted by entry and buffer */
};

struct extract {
    /* Its only entry is that block. An outer temporary that the block uses is an inout here. */
    struct module module;
    index_list blocks, buffers, controls; /* by the extract's number: the original's */
};

/* It invalidates the module's analyses. */
struct extractor new_extractor(struct module *module);
void extractor_free(struct extractor *from);
struct extract extract_block(struct extractor *from, uint32_t block);
/* Replaces the original's blocks with the extract's, and frees the extract. Ops and temporaries may
 * have been added to it, but no loops, branches or checks. */
void put_back(struct extractor *from, struct extract *x);

#endif
