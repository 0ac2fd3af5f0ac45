/* `gkc run --check`: tests the one thing that the verifier must assume, that kernels do only what
 * they declare. */
#ifndef GKC_RUN_CHECK_H
#define GKC_RUN_CHECK_H

#include "compiler/base/diagnostics.h"
#include "runtime/instance/instance.h"

/* Runs an entry one op at a time, with the same results as gkrt_run. */
bool run_checked(gkrt_instance *instance, const char *entry, struct diagnostics *d);

/* "FILE:LINE: error: MESSAGE" and its passes, for an op of a plan, whose source is not at hand. */
void report_at_op(FILE *stream, const gkrt_plan *plan, const struct gkp_op *op,
                  const char *message);

/* Reports why a run failed; a failed `check` as an error at its line. It returns false. */
bool report_failed_run(const gkrt_plan *plan, struct diagnostics *d);

#endif
