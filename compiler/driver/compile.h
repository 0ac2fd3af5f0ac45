/* The pipeline, from a graph file to a verified plan in memory. */
#ifndef GKC_COMPILE_H
#define GKC_COMPILE_H

#include "compiler/loop/generate.h"
#include "compiler/passes/placement.h"
#include "compiler/schedule/cost_profile.h"
#include "compiler/schedule/scheduler.h"
#include "runtime/plan/plan.h"

struct compilation {
    const char *path;
    const struct compile_options *options;
    struct diagnostics *diagnostics;
    struct syntax syntax;
    struct ir_context context;
    struct module module;
    struct variant_graph written, variants[GKP_BACKEND_COUNT]; /* the latter where they differ */
    struct generated generated;
    const struct variant_graph *shown; /* the graph has its blocks */
    VECTOR(struct machine) machines;
    struct code_options code_options;
    struct code code;
    struct cost_profile *profile;    /* or NULL; the compilation frees it */
    index_list sources;              /* by op of the last plan that was made: its `source` */
    struct launch *written_launches; /* from before any advice or real kernel changed them */
};

/* Those of its machines that it schedules for. */
static inline size_t target_count(const struct compilation *c)
{
    return c->options->purpose == FOR_REPORT ? 1 : c->machines.count;
}

/* targets.c */
bool choose_targets(struct compilation *c);
/* Which kinds of code to build, and for which GPUs. */
bool choose_code(struct compilation *c);

/* fitted.c. Adds the target to the plan, and the `source` of each of its ops to the list. */
bool arrange_target(const struct arrangement *a, struct machine machine, struct writer *writer,
                    index_list *sources);
/* frontier.c. NULL as the name means the first entry. */
bool arrange_frontier(const struct arrangement *a, const struct machine *machine, const char *entry,
                      struct frontier *frontier);

/* variants.c */
void make_variants(struct compilation *c);
void show_variant(struct compilation *c, enum gkp_backend backend);

/* Reads the graph and builds its code. It must be ended even if this fails. */
bool begin_compilation(const char *path, const struct compile_options *options,
                       struct diagnostics *d, struct compilation *c);
/* It may be called again, once the advice has been changed. */
gkrt_plan *make_plan(struct compilation *c);
void end_compilation(struct compilation *c);

/* All three at once. NULL after errors, which have been reported. */
gkrt_plan *compile_graph(const char *path, const struct compile_options *options,
                         struct diagnostics *d);
/* The trade-offs of one entry on the first target. The caller frees the points. */
bool compile_frontier(const char *path, const struct compile_options *options, const char *entry,
                      struct diagnostics *d, struct frontier *frontier);

#endif
