#include "compiler/emit/profile.h"
#include "compiler/base/status.h"

static gkrt_status describe_ops(struct pool *pool, const gkrt_plan *plan, struct run_profile *p)
{
    gkrt_backend backend = p->instance.backend;
    gkrt_plan_info info = {.size = sizeof info};
    gkrt_status status = gkrt_plan_describe(plan, backend, &info);
    if (status == GKRT_OK)
        status = gkrt_plan_schedule(plan, backend, p->entry, &p->schedule);
    p->target = info.target;
    p->ops = POOL_ARRAY(pool, gkrt_op_info, p->schedule.op_count);
    p->timings = POOL_ARRAY(pool, gkrt_timing, p->schedule.op_count);
    for (size_t i = 0; status == GKRT_OK && i < p->schedule.op_count; i++) {
        p->ops[i].size = sizeof *p->ops;
        p->timings[i].size = sizeof *p->timings;
        status = gkrt_plan_op(plan, backend, p->entry, i, &p->ops[i]);
    }
    return status;
}

bool make_profile(struct pool *pool, const gkrt_plan *plan, gkrt_instance *instance,
                  const char *entry, size_t iterations, struct diagnostics *d,
                  struct run_profile *p)
{
    *p = (struct run_profile){.entry = entry,
                              .instance.size = sizeof p->instance,
                              .schedule.size = sizeof p->schedule,
                              .run.size = sizeof p->run};
    gkrt_profile_options options = {.size = sizeof options, .iterations = iterations};
    return (gkrt_instance_describe(instance, &p->instance) == GKRT_OK &&
            describe_ops(pool, plan, p) == GKRT_OK &&
            gkrt_profile(instance, entry, &options, &p->run,
                         p->schedule.op_count ? p->timings : NULL,
                         p->schedule.op_count) == GKRT_OK) ||
           report_runtime_error(d);
}
