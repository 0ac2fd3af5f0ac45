/* Times items of work on the device, one after another with an event between each two. They run as
 * a graph, so that the host's time to issue them is not counted. The graph begins with two events
 * that have nothing between them, whose interval is subtracted from each item's. An item that needs
 * the host ends a graph, and is timed by the host's clock. */

#include "runtime/cuda/backend.h"

/* The items from `first` up to `end`, where the host takes over. */
struct segment {
    size_t first, end;
    CUevent *events; /* its item i lies between events i + LEAD and i + LEAD + 1 */
    CUgraph graph;
    CUgraphExec executable;
};

struct timed_run {
    const struct gk_stream *stream;
    struct gk_stopwatch *watch;
    CUevent *events;
    size_t event_count;
    unsigned *repeats; /* by item */
    struct segment *segments;
    size_t segment_count;
    CUgraphNode tail;
    struct gk_heap heap;
};

/* The first event of a launch is late, so one more comes before the two that measure the
 * overhead. */
enum { LEAD = 2 };

static gkrt_status add_event(struct timed_run *c, CUgraph graph)
{
    CUgraphNode before = c->tail;
    GK_TRY_CU(cuEventCreate, &c->events[c->event_count], CU_EVENT_DEFAULT);
    return GK_CU(cuGraphAddEventRecordNode, &c->tail, graph, before ? &before : NULL,
                 before != NULL, c->events[c->event_count++]);
}

static gkrt_status add_work(struct timed_run *c, CUgraph graph, const struct gk_cuda_work *work)
{
    CUgraphNode before = c->tail, decider;
    struct gk_cuda_edges edges = {&before, .count = 1};
    if (work->kind == GK_CONDITIONAL) {
        struct gk_cuda_build build = {work->instance, &c->heap, .is_conservative = true};
        struct gk_cuda_work decision;
        gk_cuda_describe(work->instance, work->op, NULL, &decision);
        GK_TRY(gk_cuda_add_conditional(&build, &decision, graph, &decider, &edges));
        c->tail = *edges.from;
        return GKRT_OK;
    }
    return work->kind == GK_NOTHING || work->empty
               ? GKRT_OK
               : gk_cuda_add_node(work, c->stream->context.native, graph, edges, &c->tail);
}

static gkrt_status lay_out(struct timed_run *c, struct segment *segment, gk_cuda_source *describe,
                           const void *context)
{
    segment->events = c->events + c->event_count;
    c->tail = NULL;
    GK_TRY_CU(cuGraphCreate, &segment->graph, 0);
    for (int i = 0; i <= LEAD; i++)
        GK_TRY(add_event(c, segment->graph));
    for (segment->end = segment->first; segment->end < c->watch->items; segment->end++) {
        struct gk_cuda_work work;
        unsigned repeats = c->repeats[segment->end] = describe(context, segment->end, &work);
        if (repeats == 0)
            break;
        while (repeats-- > 0)
            GK_TRY(add_work(c, segment->graph, &work));
        GK_TRY(add_event(c, segment->graph));
    }
    return GK_CU(cuGraphInstantiateWithFlags, &segment->executable, segment->graph, 0);
}

static gkrt_status time_segment(const struct timed_run *c, const struct segment *segment,
                                size_t lap)
{
    struct gk_stopwatch *watch = c->watch;
    const CUevent *event = segment->events + LEAD;
    double idle, time;
    GK_TRY(gk_finish_after(GK_CU(cuGraphLaunch, segment->executable, c->stream->native),
                           &gk_cuda_backend, c->stream->native));
    GK_TRY(gk_cuda_queues.elapsed(event[-1], event[0], &idle));
    for (size_t i = segment->first; i < segment->end; i++, event++) {
        GK_TRY(gk_cuda_queues.elapsed(event[0], event[1], &time));
        gk_note_time(watch, i, lap, time > idle ? (time - idle) / c->repeats[i] : 0);
    }
    if (segment->end == watch->items)
        return GKRT_OK;
    double start = gk_now();
    GK_TRY(watch->run_by_host(watch->context, segment->end));
    gk_note_time(watch, segment->end, lap, gk_now() - start);
    return GKRT_OK;
}

static void end_run(struct timed_run *c)
{
    for (size_t i = 0; i < c->segment_count; i++) {
        if (c->segments[i].executable)
            gk_cu.cuGraphExecDestroy(c->segments[i].executable);
        if (c->segments[i].graph)
            gk_cu.cuGraphDestroy(c->segments[i].graph);
    }
    gk_cuda_destroy_events(c->events, c->event_count);
    gk_free_heap(&c->heap);
}

gkrt_status gk_cuda_time(const struct gk_stream *stream, gk_cuda_source *describe,
                         const void *context, struct gk_stopwatch *watch)
{
    GK_SCOPED(end_run) struct timed_run c = {stream, .watch = watch};
    GK_TRY_NEW(&c.heap, c.events, (watch->items + 1) * (LEAD + 1));
    GK_TRY_NEW(&c.heap, c.repeats, watch->items);
    GK_TRY_NEW(&c.heap, c.segments, watch->items);
    for (size_t first = 0; first < watch->items;) {
        struct segment *segment = &c.segments[c.segment_count++];
        segment->first = first;
        GK_TRY(lay_out(&c, segment, describe, context));
        first = segment->end + 1;
    }
    for (size_t lap = 0; lap < watch->laps; lap++) {
        GK_TRY(watch->rewind(watch->context));
        for (size_t i = 0; i < c.segment_count; i++)
            GK_TRY(time_segment(&c, &c.segments[i], lap));
    }
    return GKRT_OK;
}
