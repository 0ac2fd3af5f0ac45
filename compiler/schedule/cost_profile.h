/* The parts of a profile's file that still apply to this module. */
#ifndef GKC_COST_PROFILE_H
#define GKC_COST_PROFILE_H

#include "compiler/schedule/profile_file.h"
#include "compiler/schedule/profile_keys.h"

struct cost_profile {
    enum gkp_backend backend;
    struct calls calls;           /* its pool holds the arrays below, and calls_free frees them */
    uint64_t *costs;              /* by call: picoseconds, or NO_COST */
    uint32_t *blocks;             /* by call: threads, or 0 */
    struct entry_tuning *entries; /* by block */
    uint32_t processors;
};

/* Finds the module's calls, and leaves their costs unknown. */
void begin_cost_profile(const struct module *module, enum gkp_backend backend,
                        struct cost_profile *profile);
/* Warns of all that is stale or missing. `options` are this compilation's, as goal_text gives them.
 */
bool match_profile(const struct module *module, const struct profile_file *costs,
                   const char *options, struct diagnostics *d, struct cost_profile *profile);
/* Sets each op's `profile_row`, which then follows it through all later rewriting. */
void set_profile_rows(struct module *module, const struct cost_profile *profile);

#endif
