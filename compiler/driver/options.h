/* What a compilation is asked for. */
#ifndef GKC_OPTIONS_H
#define GKC_OPTIONS_H

#include "compiler/front/elaborate.h"
#include "compiler/passes/memory_limit.h"

enum purpose {
    FOR_REPORT, /* only the first target, and a plan without code */
    FOR_PLAN,
    FOR_RUN,   /* like a plan, but it must have code */
    FOR_TUNING /* like a run, but only the first target */
};

struct compile_options {
    struct elaborate_options source;
    string_list targets; /* back ends or machine files; none: all that the graph has code for */
    string_list architectures; /* as --arch takes them */
    uint32_t gpu_at_hand;      /* without those, build only for this architecture; or 0 */
    struct goal goal;          /* with 0 streams, the machine decides */
    uint32_t alignment;
    unsigned effort;
    enum dependent_policy dependent;
    struct memory_limits limits;
    bool no_cache, no_fuse, no_merge;
    const char *keep;  /* a folder for generated sources, or NULL */
    const char *costs; /* a profile's file, or NULL */
    enum purpose purpose;
    const char *why_no_gpu; /* if set, leave the cuda target out where the host's will do */
    const char *depfile, *depfile_target; /* or NULL */
    string_list outputs; /* files that will be written, and so must not be among those read */

    string_list dump_after; /* names of passes, or "all" */
    bool time_passes, verify_each;
};

static inline struct compile_options usual_compile_options(void)
{
    return (struct compile_options){.goal.memory_limit = UNLIMITED,
                                    .limits = {UNLIMITED, UNLIMITED},
                                    .alignment = 256,
                                    .effort = DEFAULT_EFFORT,
                                    .verify_each = getenv("GKC_VERIFY_EACH") != NULL};
}

static inline bool limits_memory(const struct compile_options *o)
{
    return o->goal.memory_limit != UNLIMITED || o->limits.device_memory != UNLIMITED ||
           o->limits.host_memory != UNLIMITED;
}

/* The goal, with what the options leave open filled in for this machine. */
struct goal goal_on(const struct compile_options *options, const struct machine *machine);
/* The options that tuning's choices depend on. */
const char *goal_text(struct pool *pool, struct goal goal);

#endif
