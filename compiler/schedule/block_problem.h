/* Turns one block of a module into the problem that the searches see. */
#ifndef GKC_BLOCK_PROBLEM_H
#define GKC_BLOCK_PROBLEM_H

#include "compiler/ir/dependencies.h"
#include "compiler/schedule/estimate.h"
#include "compiler/schedule/problem.h"

struct block_problem {
    struct problem problem; /* it borrows the module's dependencies */
    uint32_t *temp_buffers; /* by temporary: the module's buffer */
};

/* A frame's size follows from its bodies' schedules. All zeros for any other buffer. */
struct frame_size {
    uint64_t size;
    uint32_t alignment, layout;
};

/* Writes those sizes into the module, once its schedule is final. */
void apply_frame_sizes(struct module *module, const struct frame_size *frames);

struct problem_source {
    const struct module *module;
    uint32_t block;
    const struct estimate *estimates; /* by op */
    const struct frame_size *frames;  /* by buffer */
    uint32_t alignment;               /* sizes are rounded up to it */
    uint32_t *scratch;                /* a 0 for each buffer, and left that way */
};

/* Fails if the total time or size is out of range. */
bool build_problem(const struct problem_source *from, struct diagnostics *d,
                   struct block_problem *made);
/* A row for each thing that runs in flight must use in turn: the ops that use it. `scratch` is as
 * above. */
struct csr find_shared(const struct module *module, const struct block *block, uint32_t *scratch,
                       uint32_t *row_count);

#endif
