/* Checks calls by interpreting some of their warps, for two faults that the flow of pointers cannot
 * show: a kernel that reads its `out` argument, and one that takes a view with gaps for dense. */
#ifndef GKC_TRIALS_H
#define GKC_TRIALS_H

#include "compiler/passes/call_samples.h"

/* `defaults` are the values of the scalar expressions, for the launches. */
bool try_calls(const struct module *module, const struct code *code, const struct machine *machine,
               const struct gk_number *defaults, struct diagnostics *d);

#endif
