/* Times pieces of work on the device, one after another with an event between each two. They are
 * a graph, so that the host's time to issue them is not counted. The graph begins with two events
 * that have nothing between them, and what those take is subtracted. An item that needs the host
 * ends a graph, and is timed by the host's clock. */
#include <stdlib.h>

#include "runtime/cuda/backend.h"

/* The items from `first` up to `end`, where the host takes over. */
struct leg {
    size_t first, end;
    CUevent *events; /* its item i lies between events i + LEAD and i + LEAD + 1 */
    CUgraph graph;
    CUgraphExec executable;
};

struct course {
    const struct gk_stream *stream;
    struct gk_stopwatch *watch;
    CUevent *events;
    size_t event_count;
    unsigned *repeats; /* by item */
    struct leg *legs;
    size_t leg_count;
    CUgraphNode tail;
};

/* The first event of a launch comes late, so it is not one of the two. */
enum { LEAD = 2 };

static gkrt_status add_event(struct course *c, CUgraph graph)
{
    CUgraphNode before = c->tail;
    GK_TRY_CU(cuEventCreate, &c->events[c->event_count], CU_EVENT_DEFAULT);
    return GK_CU(cuGraphAddEventRecordNode, &c->tail, graph, before ? &before : NULL,
                 before != NULL, c->events[c->event_count++]);
}

static gkrt_status add_work(struct course *c, CUgraph graph, const struct gk_cuda_work *work)
{
    CUgraphNode before = c->tail, decider;
    struct gk_cuda_edges edges = {&before, 1, NULL};
    if (work->kind == GK_CONDITIONAL) {
        struct gk_cuda_draft draft = {work->instance, .is_cautious = true};
        return gk_cuda_add_conditional(&draft, work->op, graph, edges, &decider, &c->tail);
    }
    return work->kind == GK_NOTHING || work->empty
               ? GKRT_OK
               : gk_cuda_add_node(work, c->stream->site.context, graph, edges, &c->tail);
}

static gkrt_status lay_out(struct course *c, struct leg *leg, gk_cuda_source *describe,
                           const void *context)
{
    leg->events = c->events + c->event_count;
    c->tail = NULL;
    GK_TRY_CU(cuGraphCreate, &leg->graph, 0);
    for (int i = 0; i <= LEAD; i++)
        GK_TRY(add_event(c, leg->graph));
    for (leg->end = leg->first; leg->end < c->watch->items; leg->end++) {
        struct gk_cuda_work work;
        unsigned repeats = c->repeats[leg->end] = describe(context, leg->end, &work);
        if (repeats == 0)
            break;
        while (repeats-- > 0)
            GK_TRY(add_work(c, leg->graph, &work));
        GK_TRY(add_event(c, leg->graph));
    }
    return GK_CU(cuGraphInstantiateWithFlags, &leg->executable, leg->graph, 0);
}

static gkrt_status run_leg(const struct course *c, const struct leg *leg, size_t lap)
{
    struct gk_stopwatch *watch = c->watch;
    const CUevent *event = leg->events + LEAD;
    double idle, time;
    GK_TRY(gk_finish_after(GK_CU(cuGraphLaunch, leg->executable, c->stream->native),
                           &gk_cuda_backend, c->stream->native));
    GK_TRY(gk_cuda_queues.elapsed(event[-1], event[0], &idle));
    for (size_t i = leg->first; i < leg->end; i++, event++) {
        GK_TRY(gk_cuda_queues.elapsed(event[0], event[1], &time));
        gk_note_time(watch, i, lap, time > idle ? (time - idle) / c->repeats[i] : 0);
    }
    if (leg->end == watch->items)
        return GKRT_OK;
    double start = gk_now();
    GK_TRY(watch->run_by_host(watch->context, leg->end));
    gk_note_time(watch, leg->end, lap, gk_now() - start);
    return GKRT_OK;
}

static gkrt_status run_course(struct course *c, gk_cuda_source *describe, const void *context)
{
    for (size_t first = 0; first < c->watch->items;) {
        struct leg *leg = &c->legs[c->leg_count++];
        leg->first = first;
        GK_TRY(lay_out(c, leg, describe, context));
        first = leg->end + 1;
    }
    for (size_t lap = 0; lap < c->watch->laps; lap++) {
        GK_TRY(c->watch->rewind(c->watch->context));
        for (size_t i = 0; i < c->leg_count; i++)
            GK_TRY(run_leg(c, &c->legs[i], lap));
    }
    return GKRT_OK;
}

gkrt_status gk_cuda_time(const struct gk_stream *stream, gk_cuda_source *describe,
                         const void *context, struct gk_stopwatch *watch)
{
    struct course c = {stream, watch,
                       .events = calloc((watch->items + 1) * (LEAD + 1), sizeof(CUevent)),
                       .repeats = calloc(watch->items + 1, sizeof(unsigned)),
                       .legs = calloc(watch->items + 1, sizeof(struct leg))};
    gkrt_status status =
        c.events && c.repeats && c.legs ? run_course(&c, describe, context) : GK_OUT_OF_MEMORY();
    for (size_t i = 0; i < c.leg_count; i++) {
        if (c.legs[i].executable)
            gk_cu.cuGraphExecDestroy(c.legs[i].executable);
        if (c.legs[i].graph)
            gk_cu.cuGraphDestroy(c.legs[i].graph);
    }
    while (c.event_count > 0)
        gk_cu.cuEventDestroy(c.events[--c.event_count]);
    free(c.events);
    free(c.repeats);
    free(c.legs);
    return status;
}
