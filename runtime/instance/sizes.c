/* The present sizes of tensors, and what must hold of them before a run. */
#include "runtime/instance/arguments.h"

struct valuation gk_evaluate_settings(gkrt_instance *instance)
{
    struct valuation trial = {instance->settings.tensors, instance->trial_values};
    if (instance->trial_epoch != instance->settings.epoch) {
        GK_USE_DEFAULT_FLOAT_MODE();
        gk_evaluate_live(instance, trial);
    }
    instance->trial_epoch = instance->settings.epoch;
    return trial;
}

static bool varies(const gkrt_instance *instance, size_t tensor)
{
    return instance->plan->tensors.at[tensor].kind != GKRT_KIND_SCALAR &&
           gk_varies(instance->plan, instance->homes[tensor]);
}

static struct gk_present_shape shape_of(gkrt_instance *instance, size_t tensor)
{
    return gk_shape_of(instance->plan, instance->homes[tensor],
                       gk_evaluate_settings(instance).values, false);
}

uint64_t gk_present_size(gkrt_instance *instance, size_t tensor)
{
    return varies(instance, tensor) ? shape_of(instance, tensor).bytes
                                    : instance->plan->tensors.at[tensor].size;
}

gkrt_status gk_check_size(gkrt_instance *instance, size_t tensor)
{
    if (!varies(instance, tensor))
        return GKRT_OK;
    uint64_t size = shape_of(instance, tensor).bytes;
    if (size > instance->rooms[tensor])
        return GK_FAIL(GKRT_BAD_ARGUMENT,
                       "'%s' needs %llu bytes at its present shape, and is bound to %llu",
                       gk_string(instance->plan, instance->plan->tensors.at[tensor].name),
                       (unsigned long long)size, (unsigned long long)instance->rooms[tensor]);
    instance->settings.tensors[tensor].size = size & INT64_MAX;
    return GKRT_OK;
}

gkrt_status gkrt_instance_find_tensor(gkrt_instance *instance, const char *name,
                                      gkrt_tensor_info *info)
{
    size_t index;
    GK_NEED_INSTANCE(instance, name && info);
    GK_TRY(gk_find_tensor_index(instance, name, &index));
    GK_TRY(gkrt_plan_tensor(instance->plan, index, info));
    if (info->has_range)
        info->most = gk_bound_of(instance->plan, &instance->layout, index);
    info->bytes = gk_present_size(instance, index);
    for (size_t axis = 0; varies(instance, index) && axis < info->rank; axis++)
        info->shape[axis] = shape_of(instance, index).lengths[axis];
    return GKRT_OK;
}

/* Adds the scalars in an expression to the error. */
static void name_scalars(const gkrt_instance *instance, uint32_t expression)
{
    const gkrt_plan *plan = instance->plan;
    GK_LOCAL_HEAP(heap);
    struct gk_message error = gk_keep_error();
    bool *is_used = gk_heap_allocate(&heap, expression + 1, sizeof *is_used);
    gk_restore_error(&error);
    const char *separator = ", with";
    for (uint32_t i = expression + 1; is_used && i-- > 0;)
        for (int k = 0; (i == expression || is_used[i]) &&
                        k < gk_operand_count(plan->expressions.at[i].operation);
             k++)
            is_used[plan->expressions.at[i].operands[k]] = true;
    for (uint32_t i = 0; is_used && i < expression; i++) {
        const struct gkp_expression *e = &plan->expressions.at[i];
        if (!is_used[i] || e->operation != GKP_SCALAR)
            continue;
        const struct gkp_tensor *scalar = &plan->tensors.at[e->bits];
        gk_set_error(
            "%s%s %s = %s", gkrt_last_error(), separator, gk_string(plan, scalar->name),
            gk_format_element(scalar->type, instance->settings.tensors[e->bits].bytes).text);
        separator = " and";
    }
}

gkrt_status gk_check_requirements(const gkrt_instance *instance, uint32_t block)
{
    struct gkp_range range = instance->blocks[block].requirements;
    for (uint32_t i = range.first; i < gk_end(range); i++) {
        const struct gkp_requirement *r = &instance->plan->requirements.at[i];
        struct gk_number holds = instance->trial_values[r->expression];
        if (holds.kind != GK_FAULT && gk_as_real(holds) != 0)
            continue;
        gk_set_error("%s%s%s", gk_string(instance->plan, r->message),
                     holds.kind == GK_FAULT ? ": " : "", holds.kind == GK_FAULT ? holds.fault : "");
        name_scalars(instance, r->expression);
        return GKRT_BAD_ARGUMENT;
    }
    return GKRT_OK;
}
