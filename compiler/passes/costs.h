/* Learns what ops cost on a GPU beyond what the source states: from their kernels' code, and from
 * what the L2 cache is likely to hold when each runs. */
#ifndef GKC_COSTS_H
#define GKC_COSTS_H

#include "compiler/passes/call_samples.h"

/* Sets each op's `cached`. A call that states no cost, flops or bytes, and whose PTX is known, also
 * gets `busy`, `load`, `flops` and `bytes`. `defaults` are the values of the scalar expressions. */
void estimate_costs(struct module *module, const struct code *code, const struct machine *machine,
                    const struct gk_number *defaults);

/* cache_model.c */
struct cache_model *new_cache_model(const struct module *module, const struct machine *machine);
/* Empties the cache, for a run through the block. */
void begin_block(struct cache_model *c, const struct block *block);
/* The op reads and writes so many distinct bytes of a view. Returns how many of each go to the
 * device's memory. */
struct traffic {
    double read, written;
};
struct traffic touch_view(struct cache_model *c, const struct op *op, const struct access *view,
                          struct traffic bytes);
/* Frees the room of the temporaries that the op is the last to use. */
void end_op(struct cache_model *c, const struct op *op);
void cache_model_free(struct cache_model *c);

static inline double bytes_of_view(const struct module *module, const struct access *view)
{
    return (double)count_elements(module, view) * gk_types[access_type(module, view)].size;
}

#endif
