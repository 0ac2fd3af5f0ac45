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
    bool has_sizes;    /* so the prediction may be for other sizes than the run's */
    gkrt_op_info *ops; /* in the source's order, like `timings` */
    gkrt_timing *timings;
};

void print_profile(const struct run_profile *profile, FILE *out);
void print_profile_json(const struct run_profile *profile, FILE *out);

#endif
