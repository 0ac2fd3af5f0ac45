/* Measures a graph's calls, and then races candidate plans for each entry. */
#ifndef GKC_TUNER_H
#define GKC_TUNER_H

#include "compiler/commands/tune_trial.h"
#include "compiler/driver/compile.h"

/* Tunes for the compilation's first target. With a NULL entry, all are tuned. Each race is told to
 * `progress`, unless that is NULL. The costs' texts last as long as the compilation. */
bool tune_graph(struct compilation *c, struct testbed *bed, const char *entry, FILE *progress,
                struct profile_file *costs);

#endif
