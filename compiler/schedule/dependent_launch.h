/* Chooses the ops that run as dependent launches, and when each releases those that follow it. */
#ifndef GKC_DEPENDENT_LAUNCH_H
#define GKC_DEPENDENT_LAUNCH_H

#include "compiler/schedule/machine.h"
#include "compiler/schedule/streams.h"
#include "compiler/toolchain/code.h"

/* When ops run as dependent launches. Each policy but the first forces one release on every
 * eligible op. */
enum dependent_policy {
    DEPENDENT_AUTO,
    DEPENDENT_OFF,
    DEPENDENT_EXIT,
    DEPENDENT_STARTED,
    DEPENDENT_WAITED,
    DEPENDENT_EARLY
};

/* By policy, and then NULL. */
extern const char *const dependent_policy_names[];
const char *release_name(enum gkp_release release);

/* Whether the op may run the copy of its kernel that is prepared for dependent launch. Where no
 * code was built, the suffixes of its library's files decide. */
bool may_launch_dependently(const struct module *module, const struct op *op,
                            const struct code *code, enum dependent_policy policy);
/* Returns an enum gkp_release for each op, from malloc. `cost` and `alone` have each op's time in
 * this schedule and by itself. */
uint8_t *choose_releases(const struct module *module, const struct block *block,
                         const struct schedule *schedule, const uint64_t *cost,
                         const uint64_t *alone, const struct code *code,
                         const struct machine *machine, enum dependent_policy policy);

#endif
