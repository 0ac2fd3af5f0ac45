/* Gives each op a stream. Following a stream is itself an ordering, so an op continues the stream
 * of one that it waits for anyway where it can, and otherwise takes the one idle for longest.
 * Where streams are free, it opens another before it follows an op that it has no need of. */
#include "compiler/schedule/streams.h"

#include "compiler/base/sort.h"

struct lanes {
    const struct problem *problem;
    const struct timing *timing;
    unsigned engine;
    uint32_t count;
    uint32_t *stream;  /* by op */
    uint32_t *tail;    /* by stream */
    uint64_t *free_at; /* by stream */
    uint32_t most;
    /* Only where streams are free. By node and stream: how many of its ops the node depends on. */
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

static void take(struct lanes *l, uint32_t op, uint32_t stream)
{
    if (l->known)
        l->known[(size_t)op * l->most + stream] = ++l->ends[stream];
    l->stream[op] = stream;
    l->tail[stream] = op;
    l->free_at[stream] = l->timing->start[op] + l->problem->duration[op];
}

static void continue_stream(struct lanes *l, uint32_t op)
{
    uint32_t best = NONE;
    EACH_IN_ROW(other, l->problem->before, op)
        if (is_on_engine(l->problem, l->engine, *other) && l->tail[l->stream[*other]] == *other)
            best = MIN(best, *other);
    if (best != NONE)
        take(l, op, l->stream[best]);
}

static void learn(struct lanes *l, uint32_t node, uint32_t from)
{
    uint32_t *known = l->known + (size_t)node * l->most;
    for (uint32_t stream = 0; stream < l->count; stream++)
        known[stream] = MAX(known[stream], l->known[(size_t)from * l->most + stream]);
}

static void take_idle_stream(struct lanes *l, uint32_t op)
{
    uint32_t best = 0;
    for (uint32_t stream = 0; stream < l->count; stream++) {
        if (l->known && l->known[(size_t)op * l->most + stream] >= l->ends[stream]) {
            take(l, op, stream);
            return;
        }
        best = l->free_at[stream] < l->free_at[best] ? stream : best;
    }
    take(l, op, l->count < l->most ? l->count++ : best);
}

/* Numbers the group's streams from 0, and returns their count. */
static uint32_t assign_group(const struct problem *p, const struct timing *timing, unsigned engine,
                             uint32_t *stream)
{
    uint32_t allowed = !p->streams_per_engine ? NONE
                       : is_exclusive(engine) ? 1
                                              : p->streams_per_engine;
    uint32_t needed = most_at_once(p, timing, engine), count = MIN(needed, allowed);
    uint32_t most = count > 1 ? MIN(MAX(count, p->free_streams), allowed) : 1;
    if (count == 0)
        return 0;
    struct lanes l = {p,
                      timing,
                      engine,
                      count,
                      stream,
                      NEW_ARRAY(uint32_t, most),
                      NEW_ARRAY(uint64_t, most),
                      most,
                      most > count ? NEW_ARRAY(uint32_t, (size_t)p->node_count * most) : NULL,
                      NEW_ARRAY(uint32_t, most)};
    const uint32_t *order = timing->order;
    for (uint32_t first = 0, end = 0; first < p->node_count; first = end) {
        for (; end < p->node_count && timing->start[order[end]] == timing->start[order[first]];
             end++) {
            if (l.known)
                EACH_IN_ROW(other, p->before, order[end])
                    learn(&l, order[end], *other);
            if (is_on_engine(p, engine, order[end]))
                continue_stream(&l, order[end]);
        }
        for (uint32_t i = first; i < end; i++)
            if (is_on_engine(p, engine, order[i]) && l.stream[order[i]] == NONE)
                take_idle_stream(&l, order[i]);
    }
    free(l.known);
    free(l.ends);
    free(l.tail);
    free(l.free_at);
    return l.count;
}

uint32_t *assign_streams(const struct problem *p, const struct timing *timing,
                         uint32_t *stream_count)
{
    uint32_t *stream = memset(NEW_ARRAY(uint32_t, p->op_count), 0xff, p->op_count * sizeof *stream);
    *stream_count = 0;
    for (unsigned engine = 0; engine < (p->streams_per_engine ? ENGINE_COUNT : 1); engine++) {
        uint32_t count = assign_group(p, timing, engine, stream);
        for (uint32_t op = 0; count > 0 && op < p->op_count; op++)
            stream[op] += is_on_engine(p, engine, op) ? *stream_count : 0;
        *stream_count += count;
    }
    return stream;
}
