/* Tensors that are variables of a library's code. Each instance loads such code for itself, and so
 * has its own. */
#include "runtime/instance/instance.h"

/* The record for a buffer, for the kind of code that runs at its place; or NULL. */
static const struct gkp_global *find_record(const gkrt_instance *instance,
                                            const struct gkp_buffer *buffer)
{
    const gkrt_plan *plan = instance->plan;
    uint32_t backend = buffer->place == GKP_ON_HOST ? GKP_HOST : instance->target->backend;
    for (const struct gkp_global *g = plan->globals.at; g < plan->globals.at + plan->globals.count;
         g++)
        if (g->tensor == buffer->tensor && g->backend == backend)
            return g;
    return NULL;
}

static gkrt_status find_variable(gkrt_instance *instance, size_t tensor)
{
    const gkrt_plan *plan = instance->plan;
    const struct gkp_buffer *home = gk_home_of(instance, tensor);
    const struct gkp_global *global = find_record(instance, home);
    struct gk_loaded_module *module = instance->places[home->place].module;
    const struct gk_replayer *replayer = module->context.backend->replayer;
    char **address = &instance->addresses[instance->homes[tensor]];
    /* A variable that only the CUDA code has is plain state on the host. */
    if (!global && instance->target->backend == GKP_HOST) {
        GK_TRY_NEW(&instance->heap, *address, home->size);
        return GKRT_OK;
    }
    if (!global || !replayer)
        return GK_FAIL(GKRT_BAD_PLAN, "the plan has no code for it");
    GK_TRY(GK_IN(&module->context, replayer->find_variable(module, global, address)));
    if (global->starts_as_zeros)
        return GKRT_OK;
    GK_TRY_NEW(&instance->heap, instance->initial_values[tensor], plan->tensors.at[tensor].size);
    return GKRT_OK;
}

gkrt_status gk_find_globals(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    for (size_t i = 0; i < plan->tensors.count; i++) {
        if (plan->tensors.at[i].storage != GKRT_STORAGE_GLOBAL)
            continue;
        if (!instance->initial_values)
            GK_TRY_NEW(&instance->heap, instance->initial_values, plan->tensors.count);
        GK_TRY(GK_EXPLAIN(find_variable(instance, i), "the variable '%s'",
                          gk_string(plan, plan->tensors.at[i].name)));
    }
    return GKRT_OK;
}

static gkrt_status move_value(gkrt_instance *instance, size_t tensor, bool restores)
{
    void *variable = instance->settings.tensors[tensor].address,
         *kept = instance->initial_values[tensor];
    return GK_IN(&instance->module->context,
                 gk_move_bytes(instance, gk_is_on_host(instance, tensor), restores,
                               restores ? variable : kept, restores ? kept : variable,
                               instance->plan->tensors.at[tensor].size));
}

gkrt_status gk_keep_initial_values(gkrt_instance *instance)
{
    for (size_t i = 0; i < instance->plan->tensors.count; i++)
        if (gk_has_initial_value(instance, i))
            GK_TRY(move_value(instance, i, false));
    return GKRT_OK;
}

gkrt_status gk_restore_initial_value(gkrt_instance *instance, size_t tensor)
{
    return move_value(instance, tensor, true);
}
