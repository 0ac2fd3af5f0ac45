/* Which ops may run as dependent launches. */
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
extern const uint8_t forced_releases[]; /* by policy */
const char *release_name(enum gkp_release release);

/* Whether the op may run the copy of its kernel that is prepared for dependent launch. Where no
 * code was built, the suffixes of its library's files decide. */
bool may_launch_dependently(const struct module *module, const struct op *op,
                            const struct code *code, enum dependent_policy policy);
/* The same for a merged launch, which copies and fills can be in too. It overlooks a slower copy.
 */
bool may_be_merged_dependently(const struct module *module, const struct op *op,
                               const struct code *code, enum dependent_policy policy);
/* The product of a grid's or a block's extents, or 0 if that depends on scalars. */
double volume_of(const struct module *module, const uint32_t extents[3]);
/* Whether its grid certainly has more blocks than the GPU can hold. An early release then gains
 * nothing, and each block would pay for the test, so the second leaves that out where it can. */
bool overfills_gpu(const struct module *module, const struct op *op, const struct machine *machine);
void mark_kernels_without_releases(const struct module *module, const struct machine *machine);

#endif
