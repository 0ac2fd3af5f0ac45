/* When ops run as dependent launches, as options, profiles and reports name it. */
#ifndef GKC_DEPENDENT_POLICY_H
#define GKC_DEPENDENT_POLICY_H

#include "runtime/plan/format.h"

/* Each but the first forces one release on every eligible op. */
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
/* For any policy but the first. */
enum gkp_release forced_release_of(enum dependent_policy policy);
const char *release_name(enum gkp_release release);

#endif
