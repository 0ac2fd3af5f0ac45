/* Stream capture. What would invalidate a real capture is a broken rule here, but for a query. */
#include "tests/runtime/standin/insides.h"

static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

bool has_changed_capture_mode(void)
{
    return thread_mode != CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    RELEASING_CALL();
    CUstreamCaptureMode wanted = *mode;
    EXPECT((unsigned)wanted <= CU_STREAM_CAPTURE_MODE_RELAXED);
    *mode = thread_mode;
    thread_mode = wanted;
    return CUDA_SUCCESS;
}

bool capture_allows_unsafe_calls(void)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return true;
    EACH_LIVE(entry, GRAPH) {
        CUgraph graph = (CUgraph)entry->start;
        if (!graph->origin || graph->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
            continue;
        if (pthread_equal(graph->capturer, pthread_self()) ||
            (graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && !has_changed_capture_mode()))
            return false;
    }
    return true;
}

static void add_nodes(struct node_set *set, const CUgraphNode *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < set->count && set->nodes[at] != nodes[i])
            at++;
        if (at == set->count) {
            set->nodes = resize(set->nodes, ++set->count, sizeof(CUgraphNode));
            set->nodes[at] = nodes[i];
        }
    }
}

static void set_nodes(struct node_set *set, const CUgraphNode *nodes, size_t count)
{
    struct node_set fresh = {0};
    add_nodes(&fresh, nodes, count);
    free(set->nodes);
    *set = fresh;
}

CUresult capture_work(CUstream stream, const struct work *work)
{
    if (work->what == RECORD) {
        work->event->capture = stream->capture;
        set_nodes(&work->event->tail, stream->tail.nodes, stream->tail.count);
        return CUDA_SUCCESS;
    }
    CUgraphNode node;
    TRY(add_node(&node, stream->capture, stream->tail.nodes, stream->tail.count, work));
    node->is_green = stream->context->parent;
    set_nodes(&stream->tail, &node, 1);
    return CUDA_SUCCESS;
}

CUresult capture_wait(CUstream stream, CUevent event)
{
    if (!event->capture && !event->task)
        return CUDA_SUCCESS;
    EXPECT(event->capture && event->capture->origin && stream != &stream->context->legacy);
    EXPECT(!stream->capture || stream->capture == event->capture);
    stream->capture = event->capture;
    add_nodes(&stream->tail, event->tail.nodes, event->tail.count);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    CONTEXT_CALL();
    EXPECT(stream && (stream = find_stream(stream)) && !stream->capture);
    stream->capture = acquire(GRAPH, sizeof *stream->capture);
    *stream->capture =
        (struct CUgraph_st){.origin = stream, .mode = mode, .capturer = pthread_self()};
    return CUDA_SUCCESS;
}

/* Whether the origin's tail follows every node. */
static bool is_joined(CUgraph graph)
{
    bool *followed = memset(resize(NULL, graph->count, sizeof(bool)), 0, graph->count);
    for (size_t i = 0; i < graph->origin->tail.count; i++)
        followed[graph->origin->tail.nodes[i]->index] = true;
    size_t left = graph->count;
    for (; left > 0 && followed[left - 1]; left--)
        for (size_t k = 0; k < graph->nodes[left - 1]->edge_count; k++)
            followed[graph->nodes[left - 1]->edges[k]] = true;
    free(followed);
    return left == 0;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *captured)
{
    RELEASING_CALL();
    EXPECT((stream = find_stream(stream)) && stream->capture && stream->capture->origin == stream);
    CUgraph graph = stream->capture;
    /* The driver lets nodes that were added directly go unjoined, but they would race. */
    bool joined = !graph->is_spoiled && is_joined(graph), is_spoiled = graph->is_spoiled;
    graph->origin = NULL;
    stream->capture = NULL;
    stream->tail.count = 0;
    EACH_LIVE(entry, STREAM) {
        CUstream member = (CUstream)entry->start;
        if (member->capture == graph) {
            member->capture = NULL;
            member->tail.count = 0;
        }
    }
    *captured = joined ? graph : NULL;
    if (!joined)
        destroy_nodes(GRAPH, graph);
    REFUSE_IF(is_spoiled, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EXPECT(joined);
    return CUDA_SUCCESS;
}

static CUstreamCaptureStatus status_of(CUstream stream)
{
    return stream->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    DEVICE_CALL();
    EXPECT((stream = find_stream(stream)));
    *status = status_of(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_12030(CUstream stream, CUstreamCaptureStatus *status,
                                      cuuint64_t *id, CUgraph *graph, const CUgraphNode **tail,
                                      const CUgraphEdgeData **kinds, size_t *count)
{
    DEVICE_CALL();
    EXPECT((stream = find_stream(stream)) && (tail || !kinds));
    REFUSE_IF(tail && !kinds && stream->tail.has_edge_data, CUDA_ERROR_LOSSY_QUERY);
    *status = status_of(stream);
    if (id)
        *id = (uintptr_t)stream->capture;
    if (graph)
        *graph = stream->capture;
    if (tail)
        *tail = stream->tail.nodes;
    if (kinds)
        *kinds = NULL;
    if (count)
        *count = stream->tail.count;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **tail, size_t *count)
{
    return cuStreamGetCaptureInfo_12030(stream, status, id, graph, tail, NULL, count);
}

CUresult cuStreamUpdateCaptureDependencies_12030(CUstream stream, CUgraphNode *nodes,
                                                 const CUgraphEdgeData *kinds, size_t count,
                                                 unsigned flags)
{
    DEVICE_CALL();
    EXPECT((stream = find_stream(stream)) && stream->capture);
    for (size_t i = 0; i < count; i++)
        EXPECT(nodes[i] && nodes[i]->graph == stream->capture);
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        set_nodes(&stream->tail, nodes, count);
    else
        add_nodes(&stream->tail, nodes, count);
    stream->tail.has_edge_data |= kinds != NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, size_t count,
                                           unsigned flags)
{
    return cuStreamUpdateCaptureDependencies_12030(stream, nodes, NULL, count, flags);
}
