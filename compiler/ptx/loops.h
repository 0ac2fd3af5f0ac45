/* The natural loops of a function's body. */
#ifndef GKC_PTX_LOOPS_H
#define GKC_PTX_LOOPS_H

#include "compiler/ptx/body.h"

struct ptx_loop {
    uint32_t parent, depth;
    /* In reverse postorder: its header, its other blocks, and the headers of the loops directly
     * inside it. */
    index_list blocks;
};

struct ptx_loops {
    VECTOR(struct ptx_loop) loops; /* the first stands for the whole body, and has no header */
    uint32_t *innermost;           /* by block; NONE for one that is never reached */
};

/* False if they nest too deeply to be of use. */
bool find_ptx_loops(struct pool *pool, const struct ptx_body *body, struct ptx_loops *found);

static inline bool is_in_loop(const struct ptx_loops *all, uint32_t block, uint32_t loop)
{
    uint32_t own = all->innermost[block];
    while (own != NONE && own != loop)
        own = all->loops.items[own].parent;
    return own == loop;
}

#endif
