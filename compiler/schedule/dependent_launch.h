/* Chooses the ops that run as dependent launches, and when each releases those that follow it. */
#ifndef GKC_DEPENDENT_LAUNCH_H
#define GKC_DEPENDENT_LAUNCH_H

#include "compiler/schedule/dependent_policy.h"
#include "compiler/schedule/machine.h"
#include "compiler/schedule/streams.h"
#include "compiler/toolchain/code.h"

/* Whether the op may run a prepared copy. Where no code was built, its files' suffixes decide. */
bool may_launch_dependently(const struct module *module, const struct op *op,
                            const struct code *code, enum dependent_policy policy);
/* An enum gkp_release for each op, from malloc. Like their times in this schedule and alone, it is
 * in the source's order. */
uint8_t *choose_releases(const struct module *module, const struct block *block,
                         const struct schedule *schedule, const uint64_t *cost,
                         const uint64_t *alone, const struct code *code,
                         const struct machine *machine, enum dependent_policy policy);

#endif
