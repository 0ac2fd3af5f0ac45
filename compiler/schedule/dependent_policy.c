#include "compiler/schedule/dependent_policy.h"

const char *const dependent_policy_names[] = {"auto",   "off",   "exit", "started",
                                              "waited", "early", NULL};

static const uint8_t forced_releases[] = {[DEPENDENT_OFF] = GKP_PLAIN,
                                          [DEPENDENT_EXIT] = GKP_RELEASE_EXIT,
                                          [DEPENDENT_STARTED] = GKP_RELEASE_STARTED,
                                          [DEPENDENT_WAITED] = GKP_RELEASE_WAITED,
                                          [DEPENDENT_EARLY] = GKP_RELEASE_EARLY};

enum gkp_release forced_release_of(enum dependent_policy policy)
{
    return forced_releases[policy];
}

const char *release_name(enum gkp_release release)
{
    enum dependent_policy policy = DEPENDENT_OFF;
    while (forced_releases[policy] != release)
        policy++;
    return dependent_policy_names[policy];
}
