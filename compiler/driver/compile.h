/* From a graph file to a verified plan in memory. pipeline.c has the passes. */
#ifndef GKC_COMPILE_H
#define GKC_COMPILE_H

#include "compiler/driver/compilation.h"

/* NULL after errors, which have been reported. */
gkrt_plan *compile_graph(const char *path, const struct compile_options *options,
                         struct diagnostics *d);
/* The trade-offs of one entry on the first target. A NULL name means the first entry. The caller
 * frees the points. */
bool compile_frontier(const char *path, const struct compile_options *options, const char *entry,
                      struct diagnostics *d, struct frontier *frontier);

/* Tuning makes many plans for one target, from what the first half of the pipeline leaves. */
/* The compilation must be ended even if this fails. */
bool begin_compilation(const char *path, const struct compile_options *options,
                       struct diagnostics *d, struct compilation *c);
/* Runs the second half on a clone of `lowered`, with the target's profile as it is now. */
gkrt_plan *make_plan(struct compilation *c, const struct module *lowered);
void end_compilation(struct compilation *c);

#endif
