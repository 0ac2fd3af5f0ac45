/* Graphs, and the executable copies that are patched and launched. */
#include "tests/runtime/standin/insides.h"

struct CUgraphExec_st {
    struct CUgraph_st copy;
    CUgraph source;
    CUcontext context;
    bool uses_priorities;
    size_t last; /* its launches follow each other, whatever their streams */
};

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    CONTEXT_CALL();
    EXPECT(flags == 0);
    *graph = acquire(GRAPH, sizeof **graph);
    return CUDA_SUCCESS;
}

static CUgraphNode append_node(CUgraph graph, const struct work *work, size_t edge_count)
{
    CUgraphNode node = resize(NULL, 1, sizeof *node + edge_count * sizeof *node->edges);
    graph->nodes = resize(graph->nodes, graph->count + 1, sizeof(CUgraphNode));
    *node = (struct CUgraphNode_st){graph, graph->count, *work, .edge_count = edge_count};
    return graph->nodes[graph->count++] = node;
}

CUresult add_node(CUgraphNode *added, CUgraph graph, const CUgraphNode *after, size_t count,
                  const struct work *work)
{
    EXPECT(is_live(GRAPH, graph));
    EXPECT(!graph->owner || (work->what != RECORD && work->what != CALL));
    REFUSE_IF(graph->owner && standin.picky_bodies && (work->what == COPY || work->what == FILL),
              CUDA_ERROR_NOT_SUPPORTED);
    REFUSE_IF(graph->owner && standin.refuses_children_in_bodies && work->what == CHILD,
              CUDA_ERROR_NOT_SUPPORTED);
    for (size_t i = 0; i < count; i++) {
        EXPECT(after[i] && after[i]->graph == graph);
        for (size_t k = 0; k < i; k++)
            EXPECT(after[k] != after[i]);
    }
    CUgraphNode node = append_node(graph, work, count);
    for (size_t i = 0; i < count; i++)
        node->edges[i] = after[i]->index;
    *added = node;
    return CUDA_SUCCESS;
}

static CUresult describe_copy_node(const CUDA_MEMCPY3D *copy, CUcontext owner, struct work *work)
{
    EXPECT(is_live(CONTEXT, owner));
    TRY(describe_copy(copy, work));
    EXPECT(work->to_kind != PAGEABLE_MEMORY && work->from_kind != PAGEABLE_MEMORY);
    return CUDA_SUCCESS;
}

static CUresult describe_fill(const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext owner,
                              struct work *work)
{
    EXPECT(owner == current_context() && fill->height == 1 && fill->width > 0);
    EXPECT(fill->elementSize == 1 || fill->elementSize == 2 || fill->elementSize == 4);
    *work = filling(fill->dst, fill->value, fill->elementSize, fill->width);
    EXPECT(work->to_kind != PAGEABLE_MEMORY);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                             size_t count)
{
    CONTEXT_CALL();
    return add_node(node, graph, after, count, &(struct work){0});
}

CUresult cuGraphAddEventRecordNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                   size_t count, CUevent event)
{
    CONTEXT_CALL();
    EXPECT(is_usable(EVENT, event));
    return add_node(node, graph, after, count, &(struct work){.what = RECORD, .event = event});
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    CONTEXT_CALL();
    struct work work = {0};
    TRY(describe_launch(launch, &work));
    return add_node(node, graph, after, count, &work);
}

/* A prepared copy first waits for all before it, so here its programmatic edges order it like any
 * others. A kernel that does not wait would race on a GPU, and breaks a rule. */
CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                        const CUgraphEdgeData *kinds, size_t count, CUgraphNodeParams *general)
{
    CONTEXT_CALL();
    CUDA_KERNEL_NODE_PARAMS launch;
    struct work work = {0};
    if (general->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        EXPECT(!kinds && !general->reserved2);
        return add_conditional(node, graph, after, count, &general->conditional);
    }
    EXPECT(general->type == CU_GRAPH_NODE_TYPE_KERNEL && !general->reserved2);
    memcpy(&launch, &general->kernel, sizeof launch);
    TRY(describe_launch(&launch, &work));
    TRY(add_node(node, graph, after, count, &work));
    for (size_t i = 0; kinds && i < count; i++) {
        if (memcmp(&kinds[i], &(CUgraphEdgeData){0}, sizeof *kinds) == 0)
            continue;
        EXPECT(kinds[i].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC && !kinds[i].to_port);
        EXPECT(work.launch.start.release != GKP_PLAIN && after[i]->work.what == LAUNCH);
        EXPECT(kinds[i].from_port == (after[i]->work.launch.start.release == GKP_RELEASE_STARTED
                                          ? CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER
                                          : CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC));
        (*node)->programmatic_edges++;
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, const CUDA_MEMCPY3D *copy, CUcontext owner)
{
    CONTEXT_CALL();
    struct work work;
    TRY(describe_copy_node(copy, owner, &work));
    return add_node(node, graph, after, count, &work);
}

CUresult cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext owner)
{
    CONTEXT_CALL();
    struct work work;
    TRY(describe_fill(fill, owner, &work));
    return add_node(node, graph, after, count, &work);
}

static struct work calling(const CUDA_HOST_NODE_PARAMS *call)
{
    return (struct work){.what = CALL, .function = call->fn, .data = call->userData};
}

CUresult cuGraphAddHostNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                            size_t count, const CUDA_HOST_NODE_PARAMS *call)
{
    CONTEXT_CALL();
    struct work work = calling(call);
    return add_node(node, graph, after, count, &work);
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute,
                                       const CUkernelNodeAttrValue *value)
{
    CONTEXT_CALL();
    EXPECT(node && is_live(GRAPH, node->graph) && node->work.what == LAUNCH);
    struct launch changed = node->work.launch;
    TRY(set_launch_attribute(&changed, attribute, value));
    TRY(check_launch(&changed));
    node->work.launch = changed;
    return CUDA_SUCCESS;
}

static CUgraph copy_body(CUgraph body);

static void copy_nodes(CUgraph to, CUgraph from)
{
    require(!from->loose_handles, "a graph", "a node for each of its conditional handles");
    for (size_t i = 0; i < from->count; i++) {
        CUgraphNode node = from->nodes[i];
        CUgraphNode copy = append_node(to, &node->work, node->edge_count);
        memcpy(copy->edges, node->edges, node->edge_count * sizeof *node->edges);
        copy->programmatic_edges = node->programmatic_edges;
        copy->disabled = node->disabled;
        copy->work.body = copy_body(node->work.body);
    }
}

static CUgraph copy_body(CUgraph body)
{
    if (!body)
        return NULL;
    CUgraph copy = memset(resize(NULL, 1, sizeof *copy), 0, sizeof *copy);
    copy_nodes(copy, body);
    return copy;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *instantiated, CUgraph graph,
                                     unsigned long long flags)
{
    CONTEXT_CALL();
    EXPECT(is_live(GRAPH, graph) && !graph->origin && !graph->owner);
    EXPECT(flags == 0 || flags == CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
    CUgraphExec executable = *instantiated = acquire(EXECUTABLE, sizeof *executable);
    *executable = (struct CUgraphExec_st){
        .source = graph, .context = current_context(), .uses_priorities = flags != 0};
    copy_nodes(&executable->copy, graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream)
{
    CONTEXT_CALL();
    EXPECT(is_usable(EXECUTABLE, executable) && (stream = find_stream(stream)) && !stream->capture);
    return CUDA_SUCCESS;
}

/* Patching needs the source graph alive. */
CUgraphNode copy_of(CUgraphExec executable, CUgraphNode node)
{
    if (node && is_live(GRAPH, node->graph) && node->graph->owner) {
        CUgraphNode owner = copy_of(executable, node->graph->owner);
        return owner ? owner->work.body->nodes[node->index] : NULL;
    }
    bool found = is_usable(EXECUTABLE, executable) && is_live(GRAPH, executable->source) && node &&
                 node->graph == executable->source && node->index < executable->copy.count;
    return found ? executable->copy.nodes[node->index] : NULL;
}

#define REFUSE_IF_PICKY(node) \
    REFUSE_IF(standin.picky_bodies && (node) && (node)->graph->owner, CUDA_ERROR_NOT_SUPPORTED)

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *launch)
{
    CONTEXT_CALL();
    REFUSE_IF_PICKY(node);
    EXPECT((node = copy_of(executable, node)) && node->work.what == LAUNCH);
    struct work work = node->work;
    TRY(describe_launch(launch, &work));
    EXPECT(work.context == node->work.context);
    node->work = work;
    return CUDA_SUCCESS;
}

/* A copy or fill cannot move to another kind of memory, and only a single row can be patched. */
static CUresult patch(CUgraphExec executable, CUgraphNode node, const struct work *work)
{
    EXPECT((node = copy_of(executable, node)) && node->work.what == work->what);
    REFUSE_IF(work->rows > 1 || work->to_kind != node->work.to_kind ||
                  work->from_kind != node->work.from_kind,
              CUDA_ERROR_INVALID_VALUE);
    node->work = *work;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMCPY3D *copy, CUcontext owner)
{
    CONTEXT_CALL();
    struct work work;
    TRY(describe_copy_node(copy, owner, &work));
    return patch(executable, node, &work);
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext owner)
{
    CONTEXT_CALL();
    struct work work;
    TRY(describe_fill(fill, owner, &work));
    return patch(executable, node, &work);
}

CUresult cuGraphExecHostNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                      const CUDA_HOST_NODE_PARAMS *call)
{
    CONTEXT_CALL();
    struct work work = calling(call);
    return patch(executable, node, &work);
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled)
{
    CONTEXT_CALL();
    REFUSE_IF_PICKY(node);
    EXPECT((node = copy_of(executable, node)) && node->work.what > RECORD &&
           node->work.what <= FILL);
    node->disabled = !enabled;
    return CUDA_SUCCESS;
}

bool is_fit_to_run(const struct CUgraphNode_st *node)
{
    require(!node->programmatic_edges ||
                (!node->disabled && node->work.launch.start.release != GKP_PLAIN),
            "cuGraphLaunch", "programmatic edges to lead to kernels that wait");
    counts.programmatic_edges += node->programmatic_edges;
    return !node->disabled &&
           require(node->work.what != LAUNCH || is_function(node->work.launch.function),
                   "cuGraphLaunch", "its kernels to be loaded still");
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    CONTEXT_CALL();
    EXPECT(is_usable(EXECUTABLE, executable) && (stream = find_stream(stream)));
    EXPECT(!stream->capture && stream->context == executable->context);
    static const struct work nothing;
    size_t count = executable->copy.count, *tasks = resize(NULL, 2 * (count + 1), sizeof *tasks);
    size_t *after = tasks + count + 1;
    after[0] = tasks[count] = defer(&nothing, (size_t[]){front_of(stream), executable->last}, 2);
    for (size_t i = 0; i < count; i++) {
        CUgraphNode node = executable->copy.nodes[i];
        size_t edges = standin.forget_edges ? 0 : node->edge_count;
        for (size_t k = 0; k < edges; k++)
            after[1 + k] = tasks[node->edges[k]];
        if (!executable->uses_priorities)
            node->work.launch.priority = stream->priority;
        struct work work = is_fit_to_run(node) ? node->work : nothing;
        work.body = copy_body(work.body);
        tasks[i] = defer(&work, after, 1 + edges);
    }
    stream->last = executable->last = defer(&nothing, tasks, count + 1);
    free(tasks);
    return CUDA_SUCCESS;
}

/* The bodies of a graph that is no copy are in the ledger. */
static void free_nodes(CUgraph graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        CUgraph body = graph->nodes[i]->work.body;
        if (body && body->owner)
            destroy_nodes(GRAPH, body);
        else
            free_body(body);
        free(graph->nodes[i]);
    }
    free(graph->nodes);
}

void free_body(CUgraph body)
{
    if (body)
        free_nodes(body);
    free(body);
}

/* An executable graph begins with its copy of the nodes. */
CUresult destroy_nodes(enum kind kind, CUgraph graph)
{
    EXPECT(is_usable(kind, graph) && !graph->origin);
    free_nodes(graph);
    release(kind, graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    RELEASING_CALL();
    return destroy_nodes(GRAPH, graph);
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    RELEASING_CALL();
    return destroy_nodes(EXECUTABLE, (CUgraph)executable);
}
