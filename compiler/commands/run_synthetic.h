/* Inputs for runs whose results do not matter, only their time. */
#ifndef GKC_RUN_SYNTHETIC_H
#define GKC_RUN_SYNTHETIC_H

#include "compiler/base/diagnostics.h"
#include "runtime/gkrt.h"

/* For watch_for_crashes. */
#define SYNTHETIC_INPUTS_HINT \
    "; inputs that --in does not give are made up, and 'gkc run --check' may say more"

/* Writes every input, inout and supplied constant. Floats are spread from 0.5 to 1.5, where
 * logarithms, roots and quotients are finite; integers and bools are 0, the only index that is
 * always safe. The values depend only on a tensor's name and type. */
bool synthesise_inputs(const gkrt_plan *plan, gkrt_instance *instance, struct diagnostics *d);

#endif
