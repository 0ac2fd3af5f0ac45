/* Adds to PTX a copy of each given kernel that is safe to launch before its inputs are ready. */
#ifndef GKC_PTX_PREPARE_H
#define GKC_PTX_PREPARE_H

#include "compiler/toolchain/functions.h"

#define PREPARED_PREFIX "gkc_prepared_"

struct prepared_copy {
    const char *original, *symbol;
    bool may_be_slower; /* its loads can no longer be moved ahead of its stores or barriers */
};

struct preparation {
    const char *text; /* NULL if no kernel could be prepared */
    struct prepared_copy *copies;
    size_t count;
};

/* The result needs sm_90 or later. Kernels that cannot be made safe get no copy. */
struct preparation prepare_ptx(struct pool *pool, const char *text, const string_list *kernels);

/* delay_stores.c. A function's body, with .nc loads ahead of the stores that they can pass. */
const char *delay_stores(struct pool *pool, const char *body);
/* place_wait.c. A kernel's body, from its opening brace, with its wait and its releases. */
const char *place_wait(struct pool *pool, const char *body);

#endif
