/* Prepared copies of kernels, for dependent launch: a copy may start while the kernel before it
 * still runs, and waits for that kernel before it touches memory. */
#ifndef GKC_PTX_PREPARE_H
#define GKC_PTX_PREPARE_H

#include "compiler/ptx/module.h"

#define PREPARED_PREFIX "gkc_prepared_"
#define GATE_IS_SHUT "%" PREPARED_PREFIX "shut" /* a predicate */

/* Before sm_70, warps keep in step, which code may rely on. */
enum { FIRST_RETARGETABLE = 70 };

struct prepared_copy {
    const char *original, *symbol;
    bool may_be_slower; /* its loads can no longer be moved ahead of its stores or barriers */
};

struct preparation {
    const char *text; /* the module with the copies added; NULL if there are none */
    VECTOR(struct prepared_copy) copies;
};

struct copy_request {
    const char *symbol;
    bool releases; /* otherwise it lets the next kernel start only by ending, or by starting */
};
typedef VECTOR(struct copy_request) copy_requests;

bool can_take_copies(const struct ptx_module *m);
/* The result needs sm_90 or later. Kernels that cannot be made safe get no copy. If
 * it `takes_gates`, a copy exits after its wait when it is given a gate that is shut. */
struct preparation prepare_ptx(struct pool *pool, const struct ptx_module *m,
                               const copy_requests *kernels, bool takes_gates);

/* These rewrite a function's body, braces included, which must be the caller's own list. */
/* Moves `.nc` loads ahead of the stores that they can pass, and puts each statement on one line. */
void delay_stores(struct pool *pool, ptx_statement_list *body);
/* Adds a kernel's wait, and the releases that let the next kernel start. */
void insert_wait(struct pool *pool, ptx_statement_list *body, bool releases, bool takes_gate);

#endif
