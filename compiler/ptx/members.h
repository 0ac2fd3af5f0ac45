/* Kernels as *members* of a dispatcher, which is the kernel of merged launches.
 * docs/internals/merging.md says why a member computes what it would alone. */
#ifndef GKC_PTX_MEMBERS_H
#define GKC_PTX_MEMBERS_H

#include "compiler/ptx/module.h"

struct shared_variable {
    struct gk_ptx_span name;
    uint32_t offset; /* in the dispatcher's dynamic shared memory */
};

struct ptx_member {
    const struct ptx_module *module;
    const struct ptx_function *kernel;
    const char *obstacle; /* why it cannot be one, as a clause; or NULL */
    bool contracts;       /* ptxas fuses some of its products with sums */

    /* Variables that are tensors stay in its own module. Its record has their addresses. */
    VECTOR(const struct ptx_variable *) tensors;

    /* All else that it refers to, directly or not. */
    VECTOR(const struct ptx_function *) functions;
    VECTOR(const struct ptx_variable *) variables; /* other than shared ones */
    VECTOR(const struct gk_ptx_statement *) externals;
    VECTOR(struct shared_variable) shared;
    uint32_t dynamic_offset, shared_alignment; /* the first is where its own dynamic part begins */

    /* For `write_dispatcher`. */
    uint32_t number; /* by which records name it */
    const char *name;
    bool is_prepared; /* it waits, and its last parameter is a struct gkp_start */
};

/* `tensors` has the symbols of those variables. The result's lists are in the pool. */
struct ptx_member survey_member(struct pool *pool, const struct ptx_module *m, const char *symbol,
                                const string_list *tensors);

struct dispatcher_text {
    const char *ptx, *symbol;
};

/* The members must have no obstacles, and be in ascending order of number. */
struct dispatcher_text write_dispatcher(struct pool *pool, const struct ptx_member *members,
                                        size_t count, uint32_t table_size, uint32_t registers);

#endif
