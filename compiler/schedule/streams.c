/* Gives each op a stream, by greedy colouring of the timing's intervals. A stream orders its ops,
 * so an op continues the stream of one that it depends on if it can, and otherwise takes the one
 * that has been idle longest. Where streams cost nothing, it opens a new one rather than follow an
 * op that it does not depend on. */
#include "compiler/schedule/streams.h"

struct stream_assigner {
    const struct problem *problem;
    const struct timing *timing;
    unsigned engine;
    uint32_t count;
    uint32_t *stream;  /* by op */
    uint32_t *tail;    /* by stream */
    uint64_t *free_at; /* by stream */
    uint32_t most;
    /* Only where streams cost nothing. By node and stream: how many of its ops the node depends on.
     */
    uint32_t *known;
    uint32_t *ends; /* by stream: how many it has */
};

static bool is_on_engine(const struct problem *p, unsigned engine, uint32_t node)
{
    return node < p->op_count && (!p->streams_per_engine || engine_of(p, node) == engine);
}

static uint32_t most_at_once(const struct problem *p, const struct timing *timing, unsigned engine)
{
    heap running = {0};
    size_t most = engine == 0;
    for (uint32_t i = 0; i < p->node_count; i++) {
        uint32_t op = timing->order[i];
        if (!is_on_engine(p, engine, op))
            continue;
        while (running.count > 0 && running.items[0].key <= timing->start[op])
            heap_pop(&running);
        heap_push(&running, timing->start[op] + p->duration[op], op);
        most = MAX(most, running.count);
    }
    free(running.items);
    return (uint32_t)most;
}

static void take(struct stream_assigner *a, uint32_t op, uint32_t stream)
{
    if (a->known)
        a->known[(size_t)op * a->most + stream] = ++a->ends[stream];
    a->stream[op] = stream;
    a->tail[stream] = op;
    a->free_at[stream] = a->timing->start[op] + a->problem->duration[op];
}

static void continue_stream(struct stream_assigner *a, uint32_t op)
{
    uint32_t best = NONE;
    EACH_IN_ROW(other, a->problem->before, op)
        if (is_on_engine(a->problem, a->engine, *other) && a->tail[a->stream[*other]] == *other)
            best = MIN(best, *other);
    if (best != NONE)
        take(a, op, a->stream[best]);
}

static void learn(struct stream_assigner *a, uint32_t node, uint32_t from)
{
    uint32_t *known = a->known + (size_t)node * a->most;
    for (uint32_t stream = 0; stream < a->count; stream++)
        known[stream] = MAX(known[stream], a->known[(size_t)from * a->most + stream]);
}

static void take_idle_stream(struct stream_assigner *a, uint32_t op)
{
    uint32_t best = 0;
    for (uint32_t stream = 0; stream < a->count; stream++) {
        if (a->known && a->known[(size_t)op * a->most + stream] >= a->ends[stream]) {
            take(a, op, stream);
            return;
        }
        best = a->free_at[stream] < a->free_at[best] ? stream : best;
    }
    take(a, op, a->count < a->most ? a->count++ : best);
}

/* Numbers the engine's streams from 0, and returns their count. */
static uint32_t assign_engine_streams(const struct problem *p, const struct timing *timing,
                                      unsigned engine, uint32_t *stream)
{
    uint32_t allowed = !p->streams_per_engine ? NONE
                       : is_exclusive(engine) ? 1
                                              : p->streams_per_engine;
    uint32_t needed = most_at_once(p, timing, engine), count = MIN(needed, allowed);
    uint32_t most = count > 1 ? MIN(MAX(count, p->free_streams), allowed) : 1;
    if (count == 0)
        return 0;
    struct stream_assigner a = {p,
                                timing,
                                engine,
                                count,
                                stream,
                                NEW_ARRAY(uint32_t, most),
                                NEW_ARRAY(uint64_t, most),
                                most,
                                most > count ? NEW_ARRAY(uint32_t, (size_t)p->node_count * most)
                                             : NULL,
                                NEW_ARRAY(uint32_t, most)};
    const uint32_t *order = timing->order;
    for (uint32_t first = 0, end = 0; first < p->node_count; first = end) {
        for (; end < p->node_count && timing->start[order[end]] == timing->start[order[first]];
             end++) {
            if (a.known)
                EACH_IN_ROW(other, p->before, order[end])
                    learn(&a, order[end], *other);
            if (is_on_engine(p, engine, order[end]))
                continue_stream(&a, order[end]);
        }
        for (uint32_t i = first; i < end; i++)
            if (is_on_engine(p, engine, order[i]) && a.stream[order[i]] == NONE)
                take_idle_stream(&a, order[i]);
    }
    free(a.known);
    free(a.ends);
    free(a.tail);
    free(a.free_at);
    return a.count;
}

uint32_t *assign_streams(const struct problem *p, const struct timing *timing,
                         uint32_t *stream_count)
{
    uint32_t *stream = memset(NEW_ARRAY(uint32_t, p->op_count), 0xff, p->op_count * sizeof *stream);
    *stream_count = 0;
    for (unsigned engine = 0; engine < (p->streams_per_engine ? ENGINE_COUNT : 1); engine++) {
        uint32_t count = assign_engine_streams(p, timing, engine, stream);
        for (uint32_t op = 0; count > 0 && op < p->op_count; op++)
            stream[op] += is_on_engine(p, engine, op) ? *stream_count : 0;
        *stream_count += count;
    }
    return stream;
}
