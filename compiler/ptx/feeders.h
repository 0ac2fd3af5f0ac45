/* Feeders: kernels of one thread that work out the words which depend on a loop's index. They give
 * the bits that the runtime would. docs/internals/feeds.md explains them. */
#ifndef GKC_PTX_FEEDERS_H
#define GKC_PTX_FEEDERS_H

#include "compiler/ir/scalar_ranges.h"

/* Whether a feeder can make an expression's own operation, and can store its value as that type. */
bool feeder_can_apply(const struct module *module, uint32_t expression);
bool feeder_can_store(const struct module *module, uint32_t expression, gkrt_type type);

struct feeder_word {
    uint32_t number, expression;
    gkrt_type type;
    bool is_grid; /* it is kept at 0 or more, even for an op that will not run */
};

struct feeder_request {
    const struct module *module;
    uint32_t variable, step; /* the loop's */
    VECTOR(struct feeder_word) words;
    /* The number of a word that has an expression without that variable. */
    uint32_t (*find_input)(void *context, uint32_t expression, gkrt_type type);
    void *context;
};

/* The text from its parameters on. */
const char *write_feeder(struct pool *pool, const struct feeder_request *request);

#endif
