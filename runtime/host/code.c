/* Finds a plan's host kernels. */
#include <stdio.h>
#include <stdlib.h>

#include "runtime/host/host.h"

static gkrt_status load_kernel(struct gk_residence *residence, uint32_t index)
{
    const gkrt_plan *plan = residence->plan;
    const struct gkp_kernel *kernel = &plan->kernels.at[index];
    struct gk_host_kernel *loaded = (struct gk_host_kernel *)residence->code + index;
    for (uint32_t i = kernel->bindings.first; i < gk_end(kernel->bindings); i++) {
        const struct gkp_binding *binding = &plan->bindings.at[i];
        if (plan->images.at[binding->image].kind == GKP_SHARED_OBJECT) {
            GK_TRY(gk_resolve(residence, (struct gkp_entry_point){binding->image, binding->symbol},
                              &loaded->function));
            return gk_resolve(residence,
                              (struct gkp_entry_point){binding->caller_image, binding->caller},
                              &loaded->caller);
        }
    }
    return GK_FAIL(GKRT_UNSUPPORTED, "the plan has no host code for '%s'",
                   gk_string(plan, kernel->name));
}

gkrt_status gk_host_load(struct gk_residence *residence)
{
    const gkrt_plan *plan = residence->plan;
    struct gk_host_kernel *kernels = residence->code =
        calloc(plan->kernels.count + 1, sizeof *kernels);
    if (!kernels)
        return GK_OUT_OF_MEMORY();
    snprintf(residence->device_name, sizeof residence->device_name, "host");
    GK_EACH_OP(op, plan, gk_ops_of(plan, residence->target))
        if (op->tag == GKP_KERNEL && !gk_calls_function(plan, op) && !kernels[op->kernel].caller &&
            gk_stream_of(plan, residence->target, op)->place == residence->place)
            GK_TRY(load_kernel(residence, op->kernel));
    return GKRT_OK;
}
