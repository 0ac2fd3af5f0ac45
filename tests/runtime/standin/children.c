/* Child graphs. One is a single piece of work here, which does its nodes in the order that they
 * were added. */
#include "tests/runtime/standin/insides.h"

struct child {
    struct child *older;
    size_t count;
    struct work works[];
};

/* Queued work may outlive every graph that had it, so all are kept. */
static struct child *newest;

static CUresult describe_child(CUgraph graph, struct work *work)
{
    EXPECT(is_usable(GRAPH, graph) && !graph->origin);
    struct child *child = resize(NULL, 1, sizeof *child + graph->count * sizeof *child->works);
    *child = (struct child){newest, graph->count};
    newest = child;
    for (size_t i = 0; i < graph->count; i++) {
        child->works[i] = graph->nodes[i]->work;
        EXPECT(child->works[i].what == COPY || child->works[i].what == FILL);
        EXPECT(!graph->nodes[i]->is_green);
    }
    *work = (struct work){.what = CHILD, .child = child};
    return CUDA_SUCCESS;
}

void perform_child(const struct work *work)
{
    for (size_t i = 0; i < work->child->count; i++)
        (work->child->works[i].what == COPY ? perform_copy : perform_fill)(&work->child->works[i]);
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  size_t count, CUgraph child)
{
    CONTEXT_CALL();
    struct work work;
    TRY(describe_child(child, &work));
    return add_node(node, graph, after, count, &work);
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child)
{
    CONTEXT_CALL();
    struct work work;
    EXPECT((node = copy_of(executable, node)) && node->work.what == CHILD);
    TRY(describe_child(child, &work));
    REFUSE_IF(work.child->count != node->work.child->count, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    for (size_t i = 0; i < work.child->count; i++)
        REFUSE_IF(work.child->works[i].what != node->work.child->works[i].what,
                  CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    node->work = work;
    /* No update can do without the captured graph. */
    acquired--;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    CONTEXT_CALL();
    EXPECT(is_usable(GRAPH, graph) && (!nodes || (*count > 0 && *count <= graph->count)));
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = graph->nodes[i];
    *count = nodes ? *count : graph->count;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    CONTEXT_CALL();
    EXPECT(node && is_live(GRAPH, node->graph));
    *type = node->work.what == LAUNCH ? CU_GRAPH_NODE_TYPE_KERNEL
            : node->work.what == COPY ? CU_GRAPH_NODE_TYPE_MEMCPY
                                      : CU_GRAPH_NODE_TYPE_MEMSET;
    return CUDA_SUCCESS;
}

/* A node's parameters are only ever read to be set again, so here they are just its address. */
#define NODE_PARAMETERS(kind, Type, wanted)                                   \
    CUresult cuGraph##kind##NodeGetParams(CUgraphNode node, Type *to)         \
    {                                                                         \
        CONTEXT_CALL();                                                       \
        EXPECT(is_live(GRAPH, node->graph) && node->work.what == (wanted));   \
        memcpy(memset(to, 0, sizeof *to), &node, sizeof(CUgraphNode));        \
        return CUDA_SUCCESS;                                                  \
    }                                                                         \
    CUresult cuGraph##kind##NodeSetParams(CUgraphNode node, const Type *from) \
    {                                                                         \
        CONTEXT_CALL();                                                       \
        EXPECT(memcmp(from, &node, sizeof(CUgraphNode)) == 0);                \
        node->is_green = current_context()->parent;                           \
        return CUDA_SUCCESS;                                                  \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses) */
NODE_PARAMETERS(Kernel, CUDA_KERNEL_NODE_PARAMS, LAUNCH)
NODE_PARAMETERS(Memcpy, CUDA_MEMCPY3D, COPY)
NODE_PARAMETERS(Memset, CUDA_MEMSET_NODE_PARAMS, FILL)
/* NOLINTEND(bugprone-macro-parentheses) */
