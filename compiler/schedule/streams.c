/* Gives each op a stream. Following a stream is itself an ordering, so an op continues the stream
 * of one that it waits for anyway where it can, and otherwise takes the one idle for longest. */
#include "compiler/schedule/streams.h"

#include "compiler/support/ordering.h"

struct lanes {
    const struct problem *problem;
    const struct timing *timing;
    uint32_t count;
    uint32_t *stream;  /* by op */
    uint32_t *tail;    /* by stream */
    uint64_t *free_at; /* by stream */
};

static uint32_t most_at_once(const struct problem *p, const struct timing *timing)
{
    heap running = {0};
    size_t most = 1;
    for (uint32_t i = 0; i < p->node_count; i++) {
        uint32_t op = timing->order[i];
        if (op >= p->op_count)
            continue;
        while (running.count > 0 && running.items[0].key <= timing->start[op])
            heap_pop(&running);
        heap_push(&running, timing->start[op] + p->duration[op], op);
        most = MAX(most, running.count);
    }
    free(running.items);
    return (uint32_t)most;
}

static void take(struct lanes *l, uint32_t op, uint32_t stream)
{
    l->stream[op] = stream;
    l->tail[stream] = op;
    l->free_at[stream] = l->timing->start[op] + l->problem->duration[op];
}

static void continue_stream(struct lanes *l, uint32_t op)
{
    uint32_t best = NONE;
    EACH_IN_ROW(other, l->problem->before, op)
        if (*other < l->problem->op_count && l->tail[l->stream[*other]] == *other)
            best = MIN(best, *other);
    if (best != NONE)
        take(l, op, l->stream[best]);
}

static void take_idle_stream(struct lanes *l, uint32_t op)
{
    uint32_t best = 0;
    for (uint32_t stream = 1; stream < l->count; stream++)
        best = l->free_at[stream] < l->free_at[best] ? stream : best;
    take(l, op, best);
}

uint32_t *assign_streams(const struct problem *p, const struct timing *timing,
                         uint32_t *stream_count)
{
    uint32_t count = *stream_count = most_at_once(p, timing);
    struct lanes l = {p,
                      timing,
                      count,
                      NEW_ARRAY(uint32_t, p->op_count),
                      NEW_ARRAY(uint32_t, count),
                      NEW_ARRAY(uint64_t, count)};
    memset(l.stream, 0xff, p->op_count * sizeof *l.stream);
    const uint32_t *order = timing->order;
    for (uint32_t first = 0, end = 0; first < p->node_count; first = end) {
        for (; end < p->node_count && timing->start[order[end]] == timing->start[order[first]];
             end++)
            if (order[end] < p->op_count)
                continue_stream(&l, order[end]);
        for (uint32_t i = first; i < end; i++)
            if (order[i] < p->op_count && l.stream[order[i]] == NONE)
                take_idle_stream(&l, order[i]);
    }
    free(l.tail);
    free(l.free_at);
    return l.stream;
}
