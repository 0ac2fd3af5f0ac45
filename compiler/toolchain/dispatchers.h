/* The code of merged launches: which kernels can be members of a dispatcher, and its images. */
#ifndef GKC_DISPATCHERS_H
#define GKC_DISPATCHERS_H

#include "compiler/toolchain/code.h"

/* Sets `merge_obstacle` and `merged_shared` for each of the user's CUDA kernels. A generated kernel
 * has no obstacle, and gets its `merged_shared` when it is written into a dispatcher. */
void survey_members(const struct ir_context *context, struct code *code);

struct member_request {
    const struct kernel *kernel; /* NULL for copies and fills */
    bool waits;                  /* it is in a dependent launch */
};

struct dispatcher_request {
    VECTOR(struct member_request) members; /* by kernel number, after any for copies and fills */
    uint32_t table_size;
    uint32_t registers; /* the most that a thread may have */
};

/* Adds each to `code->dispatchers`, with an image for each GPU that all its members have code for.
 */
void write_dispatchers_of(struct code *code, const struct dispatcher_request *requests,
                          size_t count);

#endif
