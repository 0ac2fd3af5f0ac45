/* The table of passes, and what runs them. docs/internals/passes.md shows how to add one. */
#ifndef GKC_PASSES_H
#define GKC_PASSES_H

#include "compiler/driver/compilation.h"

/* What a pass may need, give or break. */
enum fact {
    HAS_SYNTAX = 1 << 0,
    HAS_MODULE = 1 << 1,
    HAS_DATAFLOW = 1 << 2,
    HAS_LIVE_OPS = 1 << 3, /* no op is dead, and the kernels that are called have their numbers */
    HAS_DEPENDENCIES = 1 << 4,
    HAS_TARGETS = 1 << 5,
    HAS_KERNEL_CALLS = 1 << 6, /* every loop nest has been lowered */
    HAS_PLACES = 1 << 7,
    HAS_KERNEL_FACTS = 1 << 8, /* the real kernels have been read */
    HAS_LAUNCHES = 1 << 9,     /* every launch has its final shape */
    HAS_LIMITER = 1 << 10,
    HAS_SCHEDULE = 1 << 11,
    HAS_FINAL_SCHEDULE = 1 << 12,
    HAS_IMAGES = 1 << 13,
    HAS_PLAN = 1 << 14
};

/* What a pass works on, which is what is printed and checked after it. */
enum subject { ON_SYNTAX, ON_MODULE, ON_SCHEDULE, ON_CODE, ON_PLAN };

/* A pass has one of the three functions. Those that return false have reported an error. Passes
 * that work on each target, and follow one another, all run on one target before the next. */
struct pass {
    const char *name;
    enum subject subject;
    void (*on_module)(struct module *module); /* the source's, or after `targets` each target's */
    bool (*run)(struct compilation *c);
    bool (*each_target)(struct target *t);
    unsigned needs, gives, breaks;
};

/* pipeline.c. It ends with a pass that has no name. */
extern const struct pass passes[];

/* pass_manager.c */
/* NULL if there is none of that name. */
const struct pass *find_pass(const char *name);
bool works_on_each_target(const struct pass *pass);
/* Runs the passes from `first` to `last`, and stops at one that fails. */
bool run_passes(struct compilation *c, const char *first, const char *last);

#endif
