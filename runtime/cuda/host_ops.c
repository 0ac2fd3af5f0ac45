/* Host ops in a run on a GPU.
 *
 * An op that calls CUDA may wait for the whole device, which deadlocks if work that needs the op
 * has been issued already. Such work must not run after a failed function either. So if any host op
 * is a function or could call CUDA, the issuing thread calls them all itself, and only then issues
 * what needs them. Otherwise they become host nodes (relay.c), and that thread does not wait. */

#include "runtime/cuda/backend.h"
#include "runtime/host/host.h"

static bool needs_driving(const gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    const struct gk_shared_object *objects = instance->places[GKP_ON_HOST].module->objects;
    GK_EACH_OP(op, plan, gk_ops_of(plan, instance->target))
        if (gk_place_of(instance, op) == GKP_ON_HOST && gk_calls_function(plan, op))
            return true;
    for (size_t i = 0; i < plan->images.count; i++)
        if (objects[i].handle && gk_may_call_cuda(objects[i].handle))
            return true;
    return false;
}

gkrt_status gk_cuda_start_host_ops(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_cuda_executor *executor = instance->cuda;
    if (!instance->places[GKP_ON_HOST].module)
        return GKRT_OK;
    if (!(instance->drives_host_ops = needs_driving(instance)))
        return gk_cuda_start_relay(instance);
    GK_TRY_NEW(&instance->heap, executor->host_events, plan->ops.count);
    struct gkp_range ops = gk_ops_of(plan, instance->target);
    for (uint32_t i = ops.first; i < gk_end(ops); i++)
        if (gk_place_of(instance, &plan->ops.at[i]) == GKP_ON_HOST)
            GK_TRY_CU(cuEventCreate, &executor->host_events[i], CU_EVENT_DISABLE_TIMING);
    return GKRT_OK;
}

void gk_cuda_stop_host_ops(gkrt_instance *instance)
{
    gk_cuda_destroy_events(instance->cuda->host_events, instance->plan->ops.count);
    gk_cuda_stop_relay(instance);
}

gkrt_status gk_cuda_drive_host_ops(gkrt_instance *instance, struct gkp_range ops)
{
    const CUevent *events = instance->cuda->host_events;
    for (uint32_t i = ops.first; events && i < gk_end(ops); i++) {
        const struct gkp_op *op = &instance->plan->ops.at[i];
        if (!events[i])
            continue;
        GK_TRY_CU(cuEventSynchronize, events[i]);
        GK_TRY(gk_host_run_op(instance, op, gk_op_arguments(instance, op)));
    }
    return GKRT_OK;
}
