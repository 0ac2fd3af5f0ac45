/* Gives one item of work to the driver: on a stream, as a graph's node, or as a change to a
 * node. */
#include <string.h>

#include "runtime/cuda/passing.h"
#include "runtime/device/ranges.h"

enum { MOST_ATTRIBUTES = 4 };

/* In the driver's numbering, a lower priority is more urgent. */
CUresult gk_cuda_priority(uint32_t priority, CUlaunchAttributeValue *value)
{
    int least = 0, greatest = 0;
    CUresult result = gk_cu.cuCtxGetStreamPriorityRange(&least, &greatest);
    bool within = priority < (uint32_t)(least - greatest);
    *value = (CUlaunchAttributeValue){.priority = within ? least - (int)priority : greatest};
    return result;
}

static CUresult list_attributes(const gkrt_launch *launch, CUlaunchAttribute *list, unsigned *count)
{
    *count = 0;
    if (launch->cooperative)
        list[(*count)++] =
            (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    if (launch->cluster[0])
        list[(*count)++] = (CUlaunchAttribute){
            CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
            .value.clusterDim = {launch->cluster[0], launch->cluster[1], launch->cluster[2]}};
    if (!launch->priority)
        return CUDA_SUCCESS;
    list[*count].id = CU_LAUNCH_ATTRIBUTE_PRIORITY;
    return gk_cuda_priority(launch->priority, &list[(*count)++].value);
}

static CUresult launch_kernel(const struct gk_cuda_work *work, CUstream stream)
{
    const gkrt_launch *l = &work->launch;
    CUlaunchAttribute attributes[MOST_ATTRIBUTES];
    CUlaunchConfig config = {l->grid[0],  l->grid[1],      l->grid[2], l->block[0], l->block[1],
                             l->block[2], l->shared_bytes, stream,     attributes,  0};
    CUresult result = list_attributes(l, attributes, &config.numAttrs);
    if (work->overlaps)
        attributes[config.numAttrs++] =
            (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1};
    return result ? result : gk_cu.cuLaunchKernelEx(&config, work->function, work->arguments, NULL);
}

/* On a GPU without concurrent managed access, a node must describe managed memory as the
 * device's. */
static CUresult find_memory_type(CUdeviceptr address, CUmemorytype *type)
{
    CUpointer_attribute question = CU_POINTER_ATTRIBUTE_IS_MANAGED;
    unsigned is_managed = 0;
    CUresult result = gk_cu.cuPointerGetAttributes(1, &question, (void *[]){&is_managed}, address);
    *type = is_managed ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_UNIFIED;
    return result;
}

/* Either side may be the host's memory, or another device's. */
static CUresult describe_copy(const struct gk_cuda_work *work, CUDA_MEMCPY3D *copy)
{
    const struct gk_transfer *t = &work->transfer;
    *copy = (CUDA_MEMCPY3D){.srcDevice = work->from,
                            .srcPitch = t->row_steps[1],
                            .srcHeight = t->rows_in_layer[1],
                            .dstDevice = work->to,
                            .dstPitch = t->row_steps[0],
                            .dstHeight = t->rows_in_layer[0],
                            .WidthInBytes = t->width,
                            .Height = t->rows,
                            .Depth = t->layers};
    CUresult result = find_memory_type(work->from, &copy->srcMemoryType);
    return result ? result : find_memory_type(work->to, &copy->dstMemoryType);
}

CUresult gk_cuda_issue(const struct gk_cuda_work *work, CUstream stream, const char **call)
{
    const CUDA_MEMSET_NODE_PARAMS *fill = &work->fill;
    *call = work->kind == GK_LAUNCH   ? "cuLaunchKernelEx"
            : work->kind == GK_MEMCPY ? "cuMemcpyAsync"
                                      : "cuMemsetAsync";
    if (work->kind == GK_NOTHING || work->empty)
        return CUDA_SUCCESS;
    if (work->kind == GK_LAUNCH)
        return launch_kernel(work, stream);
    if (work->kind == GK_MEMCPY && work->transfer.rows > 1) {
        CUDA_MEMCPY3D copy;
        CUresult result = describe_copy(work, &copy);
        return result ? result : gk_cu.cuMemcpy3DAsync(&copy, stream);
    }
    if (work->kind == GK_MEMCPY)
        return gk_cu.cuMemcpyAsync(work->to, work->from, work->bytes, stream);
    if (fill->elementSize == 4)
        return gk_cu.cuMemsetD32Async(fill->dst, fill->value, fill->width, stream);
    return gk_cu.cuMemsetD8Async(fill->dst, (unsigned char)fill->value, fill->width, stream);
}

gkrt_status gk_cuda_put_on_stream(const struct gk_cuda_work *work, CUstream stream)
{
    if (work->has_passings)
        return gk_cuda_pass(work, &(struct gk_cuda_sink){GK_TO_STREAM, .stream = stream});
    if (work->kind == GK_CALL)
        return gk_run_function(work->instance, work->op, work->arguments, stream);
    if (work->kind == GK_RECORD)
        return GK_CU(cuEventRecord, work->event, stream);
    if (work->kind == GK_HOST) {
        CUDA_HOST_NODE_PARAMS host;
        GK_TRY(gk_cuda_host_call(work, 1, &host));
        return gk_cuda_queues.call(stream, host.fn, host.userData);
    }
    const char *call;
    CUresult result = gk_cuda_issue(work, stream, &call);
    return gk_cuda_status(result, call);
}

static gkrt_status put_observed(const gkrt_instance *instance, const struct gkp_op *op,
                                const struct gk_cuda_work *work, CUstream stream)
{
    if (!instance->stream_observer)
        return gk_cuda_put_on_stream(work, stream);
    instance->stream_observer(instance->observer_context, op, stream, false);
    gkrt_status status = gk_cuda_put_on_stream(work, stream);
    instance->stream_observer(instance->observer_context, op, stream, true);
    return status;
}

gkrt_status gk_cuda_enqueue(const gkrt_instance *instance, const struct gkp_op *op,
                            const struct gk_cuda_work *work, CUstream stream)
{
    GK_RANGE_IF(instance->traced, gk_op_label(instance->plan, op).text);
    return GK_EXPLAIN(
        GK_AT_PLACE(instance, gk_place_of(instance, op), put_observed(instance, op, work, stream)),
        "%s", gk_op_label(instance->plan, op).text);
}

static CUDA_KERNEL_NODE_PARAMS kernel_node(const struct gk_cuda_work *work)
{
    const gkrt_launch *l = &work->launch;
    return (CUDA_KERNEL_NODE_PARAMS){.func = work->function,
                                     .gridDimX = l->grid[0],
                                     .gridDimY = l->grid[1],
                                     .gridDimZ = l->grid[2],
                                     .blockDimX = l->block[0],
                                     .blockDimY = l->block[1],
                                     .blockDimZ = l->block[2],
                                     .sharedMemBytes = l->shared_bytes,
                                     .kernelParams = work->arguments};
}

_Static_assert(sizeof(CUDA_KERNEL_NODE_PARAMS) == sizeof(CUDA_KERNEL_NODE_PARAMS_v3),
               "the two have the same members");

/* The driver wants every unused byte to be zero. */
static gkrt_status add_dependent_node(const CUDA_KERNEL_NODE_PARAMS *kernel, CUgraph graph,
                                      struct gk_cuda_edges edges, CUgraphNode *node)
{
    CUgraphNodeParams general;
    memset(&general, 0, sizeof general);
    general.type = CU_GRAPH_NODE_TYPE_KERNEL;
    memcpy(&general.kernel, kernel, offsetof(CUDA_KERNEL_NODE_PARAMS, sharedMemBytes));
    general.kernel.sharedMemBytes = kernel->sharedMemBytes;
    general.kernel.kernelParams = kernel->kernelParams;
    return GK_CU(cuGraphAddNode, node, graph, edges.from, edges.kinds, edges.count, &general);
}

gkrt_status gk_cuda_add_node(const struct gk_cuda_work *work, CUcontext context, CUgraph graph,
                             struct gk_cuda_edges edges, CUgraphNode *node)
{
    const CUgraphNode *from = edges.count ? edges.from : NULL;
    if (work->kind == GK_NOTHING)
        return GK_CU(cuGraphAddEmptyNode, node, graph, from, edges.count);
    if (work->has_passings)
        return gk_cuda_pass(work, &(struct gk_cuda_sink){GK_TO_GRAPH, context, .graph = graph,
                                                         .edges = edges, .node = node});
    if (work->kind == GK_CALL)
        return gk_cuda_add_call(work, graph, from, edges.count, node);
    if (work->kind == GK_RECORD)
        return GK_CU(cuGraphAddEventRecordNode, node, graph, from, edges.count, work->event);
    if (work->kind == GK_HOST) {
        CUDA_HOST_NODE_PARAMS host;
        GK_TRY(gk_cuda_host_call(work, 0, &host));
        return GK_CU(cuGraphAddHostNode, node, graph, from, edges.count, &host);
    }
    if (work->kind == GK_MEMSET)
        return GK_CU(cuGraphAddMemsetNode, node, graph, from, edges.count, &work->fill, context);
    if (work->kind == GK_MEMCPY) {
        CUDA_MEMCPY3D copy;
        GK_TRY(gk_cuda_status(describe_copy(work, &copy), "cuPointerGetAttributes"));
        return GK_CU(cuGraphAddMemcpyNode, node, graph, from, edges.count, &copy, context);
    }
    CUDA_KERNEL_NODE_PARAMS kernel = kernel_node(work);
    CUlaunchAttribute attributes[MOST_ATTRIBUTES];
    unsigned count;
    GK_TRY(gk_cuda_status(list_attributes(&work->launch, attributes, &count),
                          "cuCtxGetStreamPriorityRange"));
    GK_TRY(edges.kinds ? add_dependent_node(&kernel, graph, edges, node)
                       : GK_CU(cuGraphAddKernelNode, node, graph, from, edges.count, &kernel));
    for (unsigned i = 0; i < count; i++)
        GK_TRY_CU(cuGraphKernelNodeSetAttribute, *node, attributes[i].id, &attributes[i].value);
    return GKRT_OK;
}

CUresult gk_cuda_update_node(const struct gk_cuda_work *work, CUcontext context,
                             CUgraphExec executable, CUgraphNode node)
{
    if (work->kind == GK_NOTHING || work->kind == GK_RECORD)
        return CUDA_SUCCESS;
    if (work->has_passings)
        return gk_cuda_pass(work, &(struct gk_cuda_sink){GK_TO_NODES, context,
                                                         .executable = executable, .node = &node})
                   ? CUDA_ERROR_UNKNOWN
                   : CUDA_SUCCESS;
    if (work->kind == GK_CALL)
        return gk_cuda_update_call(work, executable, node);
    if (work->kind == GK_HOST) {
        CUDA_HOST_NODE_PARAMS host;
        return gk_cuda_host_call(work, 0, &host) == GKRT_OK
                   ? gk_cu.cuGraphExecHostNodeSetParams(executable, node, &host)
                   : CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (work->kind == GK_MEMSET)
        return gk_cu.cuGraphExecMemsetNodeSetParams(executable, node, &work->fill, context);
    if (work->kind == GK_MEMCPY) {
        CUDA_MEMCPY3D copy;
        CUresult result = describe_copy(work, &copy);
        return result ? result
                      : gk_cu.cuGraphExecMemcpyNodeSetParams(executable, node, &copy, context);
    }
    CUDA_KERNEL_NODE_PARAMS kernel = kernel_node(work);
    return gk_cu.cuGraphExecKernelNodeSetParams(executable, node, &kernel);
}
