/* One entry's measured times, beside what its plan predicts. */
#ifndef GKC_PROFILE_H
#define GKC_PROFILE_H

#include "compiler/base/diagnostics.h"
#include "runtime/gkrt.h"

struct run_profile {
    const char *entry, *target;
    gkrt_instance_info instance;
    gkrt_schedule_info schedule;
    gkrt_timing run;
    gkrt_op_info *ops; /* in the source's order, like `timings` */
    gkrt_timing *timings;
};

/* 0 iterations are the runtime's default. The texts last as long as the instance. */
bool make_profile(struct pool *pool, const gkrt_plan *plan, gkrt_instance *instance,
                  const char *entry, size_t iterations, struct diagnostics *d,
                  struct run_profile *profile);

void print_profile(const struct run_profile *profile, FILE *out);
void print_profile_json(const struct run_profile *profile, FILE *out);

#endif
