/* Turns a call of a function into a child graph, by capturing it on a stream kept for that. */

#include "runtime/cuda/backend.h"
#include "runtime/instance/arguments.h"

#define ADVICE "if it waits for the GPU or allocates, declare it 'uncapturable'"

static _Thread_local bool is_capturing;

gkrt_status gk_cuda_finish_context(void)
{
    return is_capturing
               ? GK_FAIL(GKRT_BUSY, "a function that is captured cannot wait for the device")
               : gk_cuda_status(gk_cu.cuCtxSynchronize(), "cuCtxSynchronize");
}

/* A node belongs to the context of the stream that it was captured on, until it is set again. */
static gkrt_status adopt_node(CUgraphNode node, CUcontext context, uint32_t priority)
{
    CUgraphNodeType type;
    GK_TRY_CU(cuGraphNodeGetType, node, &type);
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        CUDA_MEMCPY3D copy;
        GK_TRY_CU(cuGraphMemcpyNodeGetParams, node, &copy);
        return GK_CU(cuGraphMemcpyNodeSetParams, node, &copy);
    }
    if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
        CUDA_MEMSET_NODE_PARAMS fill;
        GK_TRY_CU(cuGraphMemsetNodeGetParams, node, &fill);
        return GK_CU(cuGraphMemsetNodeSetParams, node, &fill);
    }
    if (type != CU_GRAPH_NODE_TYPE_KERNEL)
        return GKRT_OK;
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    CUlaunchAttributeValue value;
    GK_TRY_CU(cuGraphKernelNodeGetParams, node, &kernel);
    kernel.func = kernel.kern ? NULL : kernel.func;
    kernel.ctx = context;
    GK_TRY_CU(cuGraphKernelNodeSetParams, node, &kernel);
    if (priority == 0)
        return GKRT_OK;
    GK_TRY(gk_cuda_status(gk_cuda_priority(priority, &value), "cuCtxGetStreamPriorityRange"));
    return GK_CU(cuGraphKernelNodeSetAttribute, node, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value);
}

static gkrt_status adopt_nodes(CUgraph child, CUcontext context, uint32_t priority)
{
    size_t count = 0;
    GK_TRY_CU(cuGraphGetNodes, child, NULL, &count);
    if (count == 0)
        return GKRT_OK;
    GK_LOCAL_HEAP(heap);
    CUgraphNode *nodes;
    GK_TRY_NEW(&heap, nodes, count);
    GK_TRY_CU(cuGraphGetNodes, child, nodes, &count);
    for (size_t i = 0; i < count; i++)
        GK_TRY(adopt_node(nodes[i], context, priority));
    return GKRT_OK;
}

/* The mode is relaxed, since a library may load its kernels and allocate at its first call. */
static gkrt_status capture_once(const struct gk_cuda_work *work, CUgraph *child)
{
    uint32_t place = gk_place_of(work->instance, work->op);
    CUstream stream = work->instance->cuda->capture_streams[place].stream;
    GK_TRY(gk_prepare_function(work->instance, work->op, work->is_captured));
    GK_TRY_CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    gk_take_stray_call(work->instance, work->op);
    is_capturing = true;
    gkrt_status status = gk_run_function(work->instance, work->op, work->arguments, stream);
    is_capturing = false;
    CUresult result = gk_cu.cuStreamEndCapture(stream, child);
    if (result == CUDA_SUCCESS)
        return status == GKRT_OK
                   ? adopt_nodes(*child, gk_cuda_context(work->instance, place)->native,
                                 work->op->priority)
                   : status;
    *child = NULL;
    if (status == GKRT_OK)
        gk_cuda_status(result, "cuStreamEndCapture");
    return GK_FAIL(GKRT_RUN_FAILED, "it cannot be captured (%s); " ADVICE, gkrt_last_error());
}

/* Whether a call must enqueue work. One whose results are all in place may have nothing to do. */
static bool must_write(const gkrt_instance *instance, const struct gkp_op *op)
{
    const gkrt_plan *plan = instance->plan;
    for (uint32_t i = 1; i < op->arguments.count; i++) {
        const struct gkp_argument *argument = &plan->arguments.at[op->arguments.first + i];
        const struct gkp_access *access =
            argument->is_tensor ? gk_argument_access(plan, op, i) : NULL;
        if (access && access->buffer != GKP_NONE && access->mode == GKP_WRITE &&
            argument->inplace == GKP_NO_INDEX &&
            !gk_is_empty_now(plan, access, gk_types[argument->type].size, instance->values))
            return true;
    }
    return false;
}

/* A function may initialise itself at its first call, so a stray call counts only if repeated. */
static gkrt_status capture_call(const struct gk_cuda_work *work, CUgraph *child)
{
    GK_TRY(capture_once(work, child));
    if (gk_take_stray_call(work->instance, work->op)) {
        gk_cu.cuGraphDestroy(*child);
        *child = NULL;
        GK_TRY(capture_once(work, child));
    }
    const char *stray = gk_take_stray_call(work->instance, work->op);
    size_t count = 0;
    if (stray)
        return GK_FAIL(
            GKRT_RUN_FAILED,
            "it cannot be captured, since it %s; put its work on call->stream, and " ADVICE, stray);
    GK_TRY_CU(cuGraphGetNodes, *child, NULL, &count);
    return count == 0 && must_write(work->instance, work->op)
               ? GK_FAIL(GKRT_RUN_FAILED, "it has a result, but put no work on call->stream")
               : GKRT_OK;
}

/* An idle call's arguments are not checked before the run, and its failure is not the run's. */
static gkrt_status capture(const struct gk_cuda_work *work, CUgraph *child)
{
    gkrt_instance *instance = work->instance;
    struct gk_call_state *call = &instance->calls[work->op - instance->plan->ops.at];
    *child = NULL;
    if (!call->is_idle)
        return capture_call(work, child);
    struct gk_message earlier = gk_keep_error();
    gkrt_status status =
        gk_check_op(instance, gk_applied(instance), work->op, GKRT_RUN_FAILED, GKRT_RUN_FAILED);
    if (status == GKRT_OK)
        status = capture_call(work, child);
    if (status != GKRT_RUN_FAILED)
        return status;
    gk_restore_error(&earlier);
    if (*child)
        gk_cu.cuGraphDestroy(*child);
    *child = NULL;
    call->is_left_out = true;
    return GK_CU(cuGraphCreate, child, 0);
}

gkrt_status gk_cuda_add_call(const struct gk_cuda_work *work, CUgraph graph,
                             const CUgraphNode *from, size_t count, CUgraphNode *node)
{
    CUgraph child;
    gkrt_status status = capture(work, &child);
    if (status == GKRT_OK) {
        CUresult result = gk_cu.cuGraphAddChildGraphNode(node, graph, from, count, child);
        status = gk_cuda_status(result, "cuGraphAddChildGraphNode");
        /* Inside a guard this is left as a device error, so that the caller retries without one. */
        if (!work->is_guarded &&
            (result == CUDA_ERROR_NOT_SUPPORTED || result == CUDA_ERROR_INVALID_VALUE))
            status = GK_FAIL(GKRT_RUN_FAILED, "its work cannot be part of a graph (%s); " ADVICE,
                             gkrt_last_error());
    }
    if (child)
        gk_cu.cuGraphDestroy(child);
    return status;
}

/* After a failure the graph is rebuilt, which meets the same failure and reports it. */
CUresult gk_cuda_update_call(const struct gk_cuda_work *work, CUgraphExec executable,
                             CUgraphNode node)
{
    CUgraph child;
    CUresult result = capture(work, &child) == GKRT_OK
                          ? gk_cu.cuGraphExecChildGraphNodeSetParams(executable, node, child)
                          : CUDA_ERROR_UNKNOWN;
    if (child)
        gk_cu.cuGraphDestroy(child);
    return result;
}
