/* All that the passes share while one graph is compiled. */
#ifndef GKC_COMPILATION_H
#define GKC_COMPILATION_H

#include "compiler/driver/options.h"
#include "compiler/loop/generate.h"
#include "runtime/plan/plan.h"

struct target {
    struct compilation *compilation;
    struct machine machine;
    struct module module;
    struct cost_profile *profile; /* or NULL */
    bool checks_launches;         /* against what GPUs allow */
    struct gk_number *defaults;   /* of the scalar expressions, for estimates */
    struct limiter limiter;
    struct scheduler scheduler;
};

struct compilation {
    const char *path;
    const struct compile_options *options;
    struct diagnostics *diagnostics;

    /* What the passes make, in that order. */
    struct syntax syntax;
    struct ir_context context;
    struct module source; /* empty once the targets have their own */
    VECTOR(struct target) targets;
    struct generated generated;
    struct code_options code_options;
    struct code code;
    struct catalogue catalogue;
    gkrt_plan *plan;
    index_list profile_rows; /* for tuning, by the plan's op: its op's `profile_row` */

    /* The pass manager's. */
    unsigned facts;     /* what the passes so far have given */
    uint64_t last_dump; /* a hash, to tell when a pass has changed nothing */
};

/* targets.c. Decides what can be known of the targets before the graph is: the GPUs, and which
 * kinds of code may be needed. */
bool open_catalogue(struct compilation *c);
/* Chooses the machines, gives each a module, and decides which code to build. */
bool choose_targets(struct compilation *c);
/* Whether every kernel has the code that it needs on a target of this kind. */
bool has_code_for(const struct module *module, enum code_kind kind);

/* elaboration.c */
bool elaborate_source(struct compilation *c);

/* libraries.c */
bool read_libraries(struct compilation *c);
bool build_libraries(struct compilation *c);

#endif
