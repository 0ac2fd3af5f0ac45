/* What a cost profile has to say about this graph, once its stale parts are set aside. */
#ifndef GKC_COST_PROFILE_H
#define GKC_COST_PROFILE_H

#include "compiler/schedule/profile_file.h"
#include "compiler/schedule/profile_keys.h"

struct entry_advice {
    struct tactics tactics;
    enum dependent_policy dependent;
    uint64_t dependent_saving;
};

struct advice {
    enum gkp_backend backend;
    struct calls calls;
    uint64_t *costs;              /* by call: picoseconds, or NO_COST */
    uint32_t *blocks;             /* by call: threads, or 0 */
    struct entry_advice *entries; /* by block */
    uint32_t processors;
};

/* Finds the graph's calls, and advises nothing about them yet. */
void begin_advice(const struct graph *graph, enum gkp_backend backend, struct advice *advice);
/* Warns of all that is stale or missing. `options` are this compilation's, as a profile words them.
 */
bool take_advice(const struct graph *graph, const struct costs *costs, const char *options,
                 struct diagnostics *d, struct advice *advice);
void advice_free(struct advice *advice);

#endif
