/* Conditional nodes. A launch takes a copy of each body, and does it in one go when its turn comes,
 * in an unfriendly order. */
#include "tests/runtime/standin/insides.h"

/* Handle i + 1 is conditions[i]. Launches outlive their graphs, so none is ever freed. */
static struct condition {
    CUgraph graph;
    bool has_node, is_set;
    unsigned value;
} * conditions;
static size_t condition_count;

static struct condition *find_condition(CUgraphConditionalHandle handle)
{
    return handle - 1 < condition_count ? &conditions[handle - 1] : NULL;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph,
                                        CUcontext context, unsigned initial, unsigned flags)
{
    CONTEXT_CALL();
    EXPECT(is_live(GRAPH, graph) && context == current_context() && !initial && !flags);
    EXPECT(standin.driver_version >= 12030);
    conditions = resize(conditions, ++condition_count, sizeof *conditions);
    conditions[condition_count - 1] = (struct condition){.graph = graph};
    graph->loose_handles++;
    *handle = condition_count;
    return CUDA_SUCCESS;
}

CUresult add_conditional(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                         CUDA_CONDITIONAL_NODE_PARAMS *given)
{
    struct condition *condition = find_condition(given->handle);
    EXPECT(condition && condition->graph == graph && !condition->has_node);
    EXPECT(given->size == 1 && given->ctx == current_context());
    EXPECT(given->type == CU_GRAPH_COND_TYPE_IF || given->type == CU_GRAPH_COND_TYPE_WHILE);
    struct work work = {.what = CONDITIONAL,
                        .handle = given->handle,
                        .repeats = given->type == CU_GRAPH_COND_TYPE_WHILE};
    TRY(add_node(node, graph, after, count, &work));
    condition->has_node = true;
    graph->loose_handles--;
    given->phGraph_out = &(*node)->work.body;
    *given->phGraph_out = acquire(GRAPH, sizeof(struct CUgraph_st));
    (*node)->work.body->owner = *node;
    return CUDA_SUCCESS;
}

void set_condition(CUgraphConditionalHandle handle, unsigned value)
{
    struct condition *condition = find_condition(handle);
    if (require(condition && condition->has_node, "cudaGraphSetConditional", "a node's handle") &&
        condition) {
        condition->value = value;
        condition->is_set = true;
    }
}

/* A value that is left from an earlier test would be a mistake of the runtime's. */
static bool take_condition(CUgraphConditionalHandle handle)
{
    struct condition *condition = find_condition(handle);
    bool was_set = condition->is_set;
    condition->is_set = false;
    counts.conditions++;
    return require(was_set, "a conditional node", "its handle to be set first") && condition->value;
}

static bool may_run(const struct CUgraphNode_st *node, const bool *done)
{
    bool ready = !done[node->index];
    for (size_t i = 0; ready && !standin.forget_edges && i < node->edge_count; i++)
        ready = done[node->edges[i]];
    return ready;
}

static void perform_body(CUgraph body)
{
    bool *done = memset(resize(NULL, body->count, sizeof(bool)), 0, body->count);
    for (size_t left = body->count; left > 0; left--) {
        size_t chosen = 0;
        bool newest = draw(3) > 0;
        unsigned seen = 0;
        for (size_t i = 0; i < body->count; i++)
            if (may_run(body->nodes[i], done) && (newest || draw(++seen) == 0))
                chosen = i;
        done[chosen] = true;
        if (is_fit_to_run(body->nodes[chosen])) {
            count_launch(&body->nodes[chosen]->work);
            perform(&body->nodes[chosen]->work, 0);
        }
    }
    free(done);
}

void perform_conditional(const struct work *work)
{
    while (take_condition(work->handle)) {
        perform_body(work->body);
        if (!work->repeats)
            break;
    }
}
