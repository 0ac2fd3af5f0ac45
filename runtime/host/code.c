/* Finds a plan's host kernels. */
#include <stdio.h>

#include "runtime/host/host.h"

static gkrt_status load_kernel(struct gk_loaded_module *module, uint32_t index)
{
    const gkrt_plan *plan = module->plan;
    const struct gkp_kernel *kernel = &plan->kernels.at[index];
    struct gk_host_kernel *loaded = (struct gk_host_kernel *)module->code + index;
    for (uint32_t i = kernel->bindings.first; i < gk_end(kernel->bindings); i++) {
        const struct gkp_binding *binding = &plan->bindings.at[i];
        if (plan->images.at[binding->image].kind == GKP_SHARED_OBJECT &&
            binding->caller_image != GKP_NONE) {
            GK_TRY(gk_resolve(module, (struct gkp_entry_point){binding->image, binding->symbol},
                              &loaded->function));
            return gk_resolve(module,
                              (struct gkp_entry_point){binding->caller_image, binding->caller},
                              &loaded->caller);
        }
    }
    return GK_FAIL(GKRT_UNSUPPORTED, "the plan has no host code for '%s'",
                   gk_string(plan, kernel->name));
}

gkrt_status gk_host_load(struct gk_loaded_module *module)
{
    const gkrt_plan *plan = module->plan;
    struct gk_host_kernel *kernels;
    GK_TRY_NEW(&module->heap, kernels, plan->kernels.count);
    module->code = kernels;
    snprintf(module->device_name, sizeof module->device_name, "host");
    GK_EACH_OP(op, plan, gk_ops_of(plan, module->target))
        if (op->tag == GKP_KERNEL && !gk_calls_function(plan, op) && !kernels[op->kernel].caller &&
            gk_stream_of(plan, module->target, op)->place == module->place)
            GK_TRY(load_kernel(module, op->kernel));
    return GKRT_OK;
}

gkrt_status gk_host_find_variable(struct gk_loaded_module *module, const struct gkp_global *global,
                                  char **address)
{
    const struct gkp_binding *binding = &module->plan->bindings.at[global->bindings.first];
    return gk_resolve(module, (struct gkp_entry_point){binding->image, binding->symbol}, address);
}
