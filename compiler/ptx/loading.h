/* Loading copies of kernels, which read some of their arguments, or their grid, from memory.
 * docs/internals/passing.md says why they compute what the originals do. */
#ifndef GKC_PTX_LOADING_H
#define GKC_PTX_LOADING_H

#include "compiler/ptx/module.h"

/* Bytes of a parameter that come from memory. */
struct ptx_load {
    uint32_t parameter, offset, size;
    bool is_added; /* they are an address, and what is in memory is added to it */
};

/* The copy has the original's first `parameter_count` parameters, then the address of each load,
 * then that of the grid's three 64-bit extents, and then any others of the original. A *fed* copy
 * has just one address there, of a word for each load and then the grid's. */
struct loading {
    VECTOR(struct ptx_load) loads;
    uint32_t parameter_count;
    bool loads_grid;
    bool is_bounded; /* it is launched with at least as many blocks as its grid has */
    bool must_wait;  /* the original is a prepared copy */
    bool is_fed;
    bool loads_early; /* no kernel of its run writes what it loads, so that can precede its wait */
    bool is_uniform;  /* a block's threads all reach each barrier and shuffle, or none does */
};

/* The text of the copy, to be appended to the module's; NULL if the kernel can have none. `*loops`
 * says whether it does a whole grid with any number of blocks. */
const char *write_loading_copy(struct pool *pool, const struct ptx_module *m, const char *original,
                               const char *symbol, const struct loading *loading, bool *loops);

#endif
