/* Lets ops on a GPU take what varies among their arguments from a table of *words* in its memory,
 * so that a CUDA graph need not change for a new scalar, and can hold a loop whose index reaches an
 * op. docs/internals/feeds.md explains it. */
#ifndef GKC_FEEDS_H
#define GKC_FEEDS_H

#include "compiler/schedule/scheduler.h"
#include "compiler/toolchain/copier.h"

/* words.c */
struct op_words {
    VECTOR(struct gkp_word) words;
    struct loading loading; /* of its kernel */
    uint32_t last_index;    /* as last_index_in gives it, for them all */
    uint32_t blocks;        /* if its grid is among them: as in struct gkp_feed */
};
/* False if nothing of the op varies, or if it cannot be fed. `copier` is NULL where there is no
 * code. The lists are in the pool. */
bool find_words(struct pool *pool, const struct module *module, const struct code *code,
                struct copier *copier, const struct op *op, struct op_words *found);

/* index_checks.c */
/* Whether feeders can work out all that the op takes, and checks can tell if that fails. */
bool can_check_on_device(const struct module *module, const struct op_words *words);
/* Adds what finds the faults in the arguments of ops that are indexed on the device. Returns
 * whether that took new ops. */
bool add_index_checks(struct module *module);

/* staging.c */
/* Whether its shape and its strides are the same at every size. */
bool has_fixed_layout(const struct module *module, const struct access *access);
bool can_be_staged(const struct module *module, const struct op *op);
/* Adds the op to `ops`, between the copies for its views that a loop's index moves. */
void stage_views(struct module *module, uint32_t block, const struct op *op, op_list *ops);

/* feeds.c. Gives the scheduled module's ops their feeds, and its loops their feeders. */
void add_feeds(struct module *module, struct code *code);

#endif
