/* The stand-in's entry points, and the rules of the real driver that each one enforces. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cuda/driver.h"
#include "tests/runtime/standin/insides.h"

enum { USUAL_SHARED_BYTES = 48 << 10, MOST_SHARED_BYTES = 227 << 10, MAX_FUNCTIONS = 32 };

struct CUfunc_st {
    const struct twin *twin;
    CUlibrary library;
    int shared_limit;
    bool loaded;
};

struct CUlib_st {
    struct CUfunc_st functions[MAX_FUNCTIONS];
    size_t count;
};

struct CUstream_st {
    size_t last; /* a task */
};

struct CUevent_st {
    size_t task;
    bool recorded;
};

struct CUgraphNode_st {
    CUgraph graph;
    size_t index;
    struct work work;
    bool disabled;
    size_t edge_count, edges[];
};

struct CUgraph_st {
    CUgraphNode *nodes;
    size_t count;
};

struct CUgraphExec_st {
    struct CUgraph_st copy;
    CUgraph source;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool initialised;
static CUcontext context;
static unsigned context_references;
static _Thread_local unsigned pushed_contexts;

static void unlock(const int *guard)
{
    (void)guard;
    pthread_mutex_unlock(&lock);
}

static bool is_due_to_fail(const char *call)
{
    if (standin.fail_countdown == 0 || --standin.fail_countdown > 0)
        return false;
    standin.failed_call = call;
    return true;
}

#define LOCK() __attribute__((cleanup(unlock))) int guard = pthread_mutex_lock(&lock)
#define EXPECT(condition)                          \
    if (!require(condition, __func__, #condition)) \
    return CUDA_ERROR_INVALID_VALUE
#define MAY_FAIL(error)           \
    if (is_due_to_fail(__func__)) \
    return error

/* Each entry point begins with one of these. */
#define RELEASING_CALL() \
    LOCK();              \
    EXPECT(initialised)
#define DEVICE_CALL() \
    RELEASING_CALL(); \
    MAY_FAIL(CUDA_ERROR_UNKNOWN)
#define CONTEXT_CALL() \
    DEVICE_CALL();     \
    EXPECT(pushed_contexts > 0 && context)

#define DESTROYER(name, type, kind)                       \
    CUresult name(type handle)                            \
    {                                                     \
        RELEASING_CALL();                                 \
        EXPECT(context);                                  \
        EXPECT(is_live(kind, (void *)(uintptr_t)handle)); \
        release(kind, (void *)(uintptr_t)handle);         \
        return CUDA_SUCCESS;                              \
    }

DESTROYER(cuMemFree, CUdeviceptr, DEVICE_MEMORY)
DESTROYER(cuMemFreeHost, void *, PINNED_MEMORY)
DESTROYER(cuLibraryUnload, CUlibrary, LIBRARY)
DESTROYER(cuStreamDestroy, CUstream, STREAM)
DESTROYER(cuEventDestroy, CUevent, EVENT)

/* The device and its context */

CUresult cuInit(unsigned flags)
{
    LOCK();
    EXPECT(flags == 0);
    MAY_FAIL(CUDA_ERROR_NO_DEVICE);
    initialised = true;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = error == CUDA_ERROR_INVALID_VALUE ? "a rule was broken" : "a staged failure";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    DEVICE_CALL();
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    DEVICE_CALL();
    EXPECT(ordinal == 0);
    *device = 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    DEVICE_CALL();
    EXPECT(device == 0);
    snprintf(name, (size_t)size, STANDIN_DEVICE_NAME);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    DEVICE_CALL();
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? standin.architecture / 10
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? standin.architecture % 10
             : attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
                 ? MOST_SHARED_BYTES
                 : -1;
    EXPECT(device == 0 && *value >= 0);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *retained, CUdevice device)
{
    DEVICE_CALL();
    EXPECT(device == 0);
    if (context_references++ == 0)
        context = acquire(CONTEXT, 1);
    *retained = context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    RELEASING_CALL();
    EXPECT(device == 0 && context_references > 0);
    if (--context_references == 0) {
        release(CONTEXT, context);
        context = NULL;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext pushed)
{
    DEVICE_CALL();
    EXPECT(is_live(CONTEXT, pushed));
    pushed_contexts++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *popped)
{
    RELEASING_CALL();
    EXPECT(pushed_contexts > 0);
    pushed_contexts--;
    *popped = context;
    return CUDA_SUCCESS;
}

/* Code. A kernel's handle is also that of its function. */

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count)
{
    DEVICE_CALL();
    EXPECT(!jit_options && !jit_values && !jit_count && !options && !values && !count);
    bool fatbin = memcmp(image, "\x50\xed\x55\xba", 4) == 0;
    EXPECT(fatbin ? (uintptr_t)image % 8 == 0 : strstr(image, ".entry") != NULL);
    /* The only fatbin that the tests have is for sm_90. */
    if (fatbin && standin.architecture < 90)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    *library = acquire(LIBRARY, sizeof **library);
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    DEVICE_CALL();
    EXPECT(is_live(LIBRARY, library) && library->count < MAX_FUNCTIONS && find_twin(name));
    CUfunction function = &library->functions[library->count++];
    *function = (struct CUfunc_st){find_twin(name), library, USUAL_SHARED_BYTES, false};
    *kernel = (CUkernel)function;
    return CUDA_SUCCESS;
}

static bool is_function(CUfunction function)
{
    return function && is_live(LIBRARY, function->library);
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    CONTEXT_CALL();
    EXPECT(is_function((CUfunction)kernel));
    *function = (CUfunction)kernel;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    DEVICE_CALL();
    EXPECT(is_function((CUfunction)kernel) && index < MAX_PARAMETERS);
    *offset = 0;
    *size = (size_t)abs(((CUfunction)kernel)->twin->sizes[index]);
    return *size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuFuncLoad(CUfunction function)
{
    CONTEXT_CALL();
    EXPECT(is_function(function));
    function->loaded = true;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    CONTEXT_CALL();
    EXPECT(is_function(function) && attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    *value = 0;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    CONTEXT_CALL();
    EXPECT(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    EXPECT(is_function(function) && value <= MOST_SHARED_BYTES);
    function->shared_limit = value;
    return CUDA_SUCCESS;
}

/* Like the real driver, it copies the arguments at once. */
static bool describe_launch(const CUDA_KERNEL_NODE_PARAMS *k, struct work *work)
{
    int64_t block = (int64_t)k->blockDimX * k->blockDimY * k->blockDimZ;
    *work = (struct work){.what = LAUNCH,
                          .threads = block * k->gridDimX * k->gridDimY * k->gridDimZ,
                          .shared_bytes = k->sharedMemBytes};
    if (!is_function(k->func) || !k->func->loaded || work->threads == 0 || block > 1024 ||
        work->shared_bytes > k->func->shared_limit || k->extra)
        return false;
    work->twin = k->func->twin;
    for (size_t i = 0, offset = 0; work->twin->sizes[i]; i++) {
        size_t size = (size_t)abs(work->twin->sizes[i]);
        memcpy(work->parameters + offset, k->kernelParams[i], size);
        work->offsets[i] = offset;
        offset += (size + 15) / 16 * 16;
    }
    return true;
}

/* Memory */

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    RELEASING_CALL();
    EXPECT(pushed_contexts > 0 && bytes > 0);
    MAY_FAIL(CUDA_ERROR_OUT_OF_MEMORY);
    *address = (uintptr_t)acquire(DEVICE_MEMORY, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags)
{
    CONTEXT_CALL();
    EXPECT(bytes > 0 && flags == 0);
    *address = acquire(PINNED_MEMORY, bytes);
    return CUDA_SUCCESS;
}

static struct work copying(enum kind to_kind, uintptr_t to, enum kind from_kind, uintptr_t from,
                           size_t bytes)
{
    return (struct work){.what = COPY,
                         .to = (char *)to,
                         .from = (const char *)from,
                         .to_kind = to_kind,
                         .from_kind = from_kind,
                         .bytes = bytes};
}

static struct work filling(CUdeviceptr to, unsigned pattern, unsigned size, size_t count)
{
    return (struct work){.what = FILL,
                         .to = (char *)(uintptr_t)to,
                         .bytes = count * size,
                         .pattern = pattern,
                         .pattern_size = size};
}

/* Streams and events */

static CUresult enqueue(CUstream stream, struct work work)
{
    EXPECT(is_live(STREAM, stream));
    stream->last = defer(&work, &stream->last, 1);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    CONTEXT_CALL();
    return enqueue(stream, copying(DEVICE_MEMORY, to, PINNED_MEMORY, (uintptr_t)from, bytes));
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    CONTEXT_CALL();
    return enqueue(stream, copying(PINNED_MEMORY, (uintptr_t)to, DEVICE_MEMORY, from, bytes));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    CONTEXT_CALL();
    return enqueue(stream, copying(DEVICE_MEMORY, to, DEVICE_MEMORY, from, bytes));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    CONTEXT_CALL();
    return enqueue(stream, filling(to, value, 1, count));
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    CONTEXT_CALL();
    return enqueue(stream, filling(to, value, 4, count));
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra)
{
    CONTEXT_CALL();
    CUDA_KERNEL_NODE_PARAMS launch = {function, grid_x,       grid_y,    grid_z, block_x, block_y,
                                      block_z,  shared_bytes, arguments, extra,  NULL,    NULL};
    struct work work;
    EXPECT(describe_launch(&launch, &work));
    return enqueue(stream, work);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    CONTEXT_CALL();
    EXPECT(flags == CU_STREAM_NON_BLOCKING);
    *stream = acquire(STREAM, sizeof **stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    CONTEXT_CALL();
    EXPECT(is_live(STREAM, stream));
    finish(stream->last);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    CONTEXT_CALL();
    EXPECT(is_live(STREAM, stream) && is_live(EVENT, event) && event->recorded && flags == 0);
    if (!standin.forget_edges)
        stream->last = defer(&(struct work){0}, (size_t[]){stream->last, event->task}, 2);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    CONTEXT_CALL();
    EXPECT(flags == CU_EVENT_DISABLE_TIMING);
    *event = acquire(EVENT, sizeof **event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    CONTEXT_CALL();
    EXPECT(is_live(EVENT, event) && is_live(STREAM, stream));
    *event = (struct CUevent_st){stream->last, true};
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    CONTEXT_CALL();
    EXPECT(is_live(EVENT, event) && event->recorded);
    finish(event->task);
    return CUDA_SUCCESS;
}

/* Graphs */

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    CONTEXT_CALL();
    EXPECT(flags == 0);
    *graph = acquire(GRAPH, sizeof **graph);
    return CUDA_SUCCESS;
}

static CUgraphNode append_node(CUgraph graph, const struct work *work, size_t edge_count)
{
    CUgraphNode node = malloc(sizeof *node + edge_count * sizeof *node->edges);
    graph->nodes = realloc(graph->nodes, (graph->count + 1) * sizeof(CUgraphNode));
    if (!node || !graph->nodes)
        abort();
    *node = (struct CUgraphNode_st){graph, graph->count, *work, false, edge_count};
    return graph->nodes[graph->count++] = node;
}

static CUresult add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                         struct work work)
{
    EXPECT(is_live(GRAPH, graph));
    *node = append_node(graph, &work, count);
    for (size_t i = 0; i < count; i++) {
        EXPECT(after[i] && after[i]->graph == graph);
        for (size_t k = 0; k < i; k++)
            EXPECT(after[k] != after[i]);
        (*node)->edges[i] = after[i]->index;
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                             size_t count)
{
    CONTEXT_CALL();
    return add_node(node, graph, after, count, (struct work){0});
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    CONTEXT_CALL();
    struct work work;
    EXPECT(describe_launch(launch, &work));
    return add_node(node, graph, after, count, work);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, const CUDA_MEMCPY3D *copy, CUcontext owner)
{
    CONTEXT_CALL();
    EXPECT(owner == context && copy->Height == 1 && copy->Depth == 1 && copy->WidthInBytes > 0);
    EXPECT(copy->srcMemoryType == CU_MEMORYTYPE_DEVICE);
    EXPECT(copy->dstMemoryType == CU_MEMORYTYPE_DEVICE);
    return add_node(node, graph, after, count,
                    copying(DEVICE_MEMORY, copy->dstDevice, DEVICE_MEMORY, copy->srcDevice,
                            copy->WidthInBytes));
}

CUresult cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext owner)
{
    CONTEXT_CALL();
    EXPECT(owner == context && fill->height == 1 && fill->width > 0);
    EXPECT(fill->elementSize == 1 || fill->elementSize == 2 || fill->elementSize == 4);
    return add_node(node, graph, after, count,
                    filling(fill->dst, fill->value, fill->elementSize, fill->width));
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    CONTEXT_CALL();
    EXPECT(is_live(GRAPH, graph) && flags == 0);
    *executable = acquire(EXECUTABLE, sizeof **executable);
    (*executable)->source = graph;
    for (size_t i = 0; i < graph->count; i++) {
        CUgraphNode node = graph->nodes[i];
        memcpy(append_node(&(*executable)->copy, &node->work, node->edge_count)->edges, node->edges,
               node->edge_count * sizeof *node->edges);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream)
{
    CONTEXT_CALL();
    EXPECT(is_live(EXECUTABLE, executable) && is_live(STREAM, stream));
    return CUDA_SUCCESS;
}

static bool has_kernel_node(CUgraphExec executable, CUgraphNode node)
{
    return is_live(EXECUTABLE, executable) && is_live(GRAPH, executable->source) &&
           node->graph == executable->source && node->work.what == LAUNCH;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *launch)
{
    CONTEXT_CALL();
    EXPECT(has_kernel_node(executable, node));
    EXPECT(describe_launch(launch, &executable->copy.nodes[node->index]->work));
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled)
{
    CONTEXT_CALL();
    EXPECT(has_kernel_node(executable, node));
    executable->copy.nodes[node->index]->disabled = !enabled;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    CONTEXT_CALL();
    EXPECT(is_live(EXECUTABLE, executable) && is_live(STREAM, stream));
    static const struct work nothing;
    size_t count = executable->copy.count, *tasks = calloc(2 * (count + 1), sizeof *tasks);
    if (!tasks)
        abort();
    size_t *after = tasks + count + 1;
    after[0] = tasks[count] = stream->last;
    for (size_t i = 0; i < count; i++) {
        CUgraphNode node = executable->copy.nodes[i];
        size_t edges = standin.forget_edges ? 0 : node->edge_count;
        for (size_t k = 0; k < edges; k++)
            after[1 + k] = tasks[node->edges[k]];
        tasks[i] = defer(node->disabled ? &nothing : &node->work, after, 1 + edges);
    }
    stream->last = defer(&nothing, tasks, count + 1);
    free(tasks);
    return CUDA_SUCCESS;
}

/* An executable graph begins with its copy of the nodes. */
static CUresult destroy_nodes(enum kind kind, CUgraph graph)
{
    RELEASING_CALL();
    EXPECT(context && is_live(kind, graph));
    for (size_t i = 0; i < graph->count; i++)
        free(graph->nodes[i]);
    free(graph->nodes);
    release(kind, graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    return destroy_nodes(GRAPH, graph);
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return destroy_nodes(EXECUTABLE, (CUgraph)executable);
}

/* The two ways in */

CUresult cuGetProcAddress(const char *symbol, void **address, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *found)
{
    (void)flags;
    *address = NULL;
#define OFFER(name, since)                              \
    if (strcmp(symbol, #name) == 0 && version == since) \
        *address = (void *)(PFN_##name##_v##since){name};
    GK_CUDA_FUNCTIONS(OFFER)
    GK_CUDA_OPTIONAL_FUNCTIONS(OFFER)
    *found = *address ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

static struct standin_tally tally(void)
{
    LOCK();
    struct standin_tally result = {.unfinished = count_unfinished(),
                                   .pushed_contexts = pushed_contexts};
    count_resources(&result);
    return result;
}

struct standin standin = {.architecture = 90, .tally = tally};
