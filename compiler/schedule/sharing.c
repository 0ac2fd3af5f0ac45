/* All the ops that run on one engine slow down alike, so one virtual clock serves them: an op ends
 * when that clock has advanced by its latency, and only the real clock's pace depends on who else
 * is running. */
#include "compiler/schedule/sharing.h"

#include "compiler/base/sort.h"
#include "compiler/schedule/list.h"

/* An op with no latency at all would have an infinite demand. */
static const double fullest = 0.999;

/* With plain arithmetic, so that every machine finds the same bits. `root` is at least the root. */
static double cube_root(double x, double root)
{
    for (double next; (next = (2 * root + x / (root * root)) / 3) < root;)
        root = next;
    return root;
}

struct engine {
    heap running; /* by virtual time */
    uint64_t virtual_now;
    double demand;
    uint32_t undisturbed; /* the op that has had the engine to itself, or NONE */
};

struct device {
    const struct problem *problem;
    uint64_t *start, *taken;
    double *demands; /* by op */
    uint64_t now;
    uint32_t running, engine_count;
    struct engine engines[ENGINE_COUNT];
};

static struct device new_device(const struct problem *p, uint64_t *taken)
{
    return (struct device){p, NEW_ARRAY(uint64_t, p->op_count), taken,
                           NEW_ARRAY(double, p->op_count),
                           .engine_count = p->engine ? ENGINE_COUNT : 1};
}

static uint64_t close_device(struct device *device)
{
    free(device->start);
    free(device->demands);
    for (uint32_t i = 0; i < device->engine_count; i++)
        free(device->engines[i].running.items);
    return device->now;
}

static void begin(struct device *device, uint32_t op)
{
    struct engine *engine = &device->engines[engine_of(device->problem, op)];
    double cost = (double)device->problem->cost[op];
    double share = cost > 0 ? MIN((double)device->problem->device_time[op] / cost, fullest) : 0;
    double latency = cube_root(1 - share * share * share, 1);
    engine->undisturbed = engine->running.count == 0 ? op : NONE;
    device->start[op] = device->now;
    device->running++;
    engine->demand += device->demands[op] = share / latency;
    heap_push(&engine->running, engine->virtual_now + (uint64_t)(latency * cost), op);
}

static double slowness_of(const struct engine *engine)
{
    double d = MAX(engine->demand, 0);
    return cube_root(1 + d * d * d, 1 + d);
}

/* When the engine's next op ends. Rounding must not make it beat its own cost, or miss it when
 * alone. */
static uint64_t next_end(const struct device *device, const struct engine *engine)
{
    struct keyed next = engine->running.items[0];
    uint64_t earliest = device->start[next.item] + device->problem->cost[next.item];
    uint64_t end = device->now +
                   (uint64_t)((double)(next.key - engine->virtual_now) * slowness_of(engine) + 0.5);
    return engine->undisturbed == next.item ? earliest : MAX(end, earliest);
}

/* Lets time pass until an op ends, and returns it. */
static uint32_t end_next(struct device *device)
{
    struct engine *first = device->engines, *all_end = first + device->engine_count;
    uint64_t then = UNLIMITED;
    for (struct engine *engine = device->engines; engine < all_end; engine++) {
        uint64_t end = engine->running.count ? next_end(device, engine) : UNLIMITED;
        first = end < then ? engine : first;
        then = MIN(then, end);
    }
    for (struct engine *engine = device->engines; engine < all_end; engine++)
        if (engine != first && engine->running.count > 0)
            engine->virtual_now =
                MIN(engine->virtual_now +
                        (uint64_t)((double)(then - device->now) / slowness_of(engine)),
                    engine->running.items[0].key);
    struct keyed next = heap_pop(&first->running);
    device->now = then;
    device->running--;
    first->virtual_now = next.key;
    first->demand = first->running.count ? first->demand - device->demands[next.item] : 0;
    device->taken[next.item] = device->now - device->start[next.item];
    return next.item;
}

/* Nodes from `op_count` on are joins, and pass at once. */
struct flow {
    struct csr after;
    uint32_t op_count, *missing;
    const uint64_t *key;
    heap ready;
    index_list joins; /* ready to pass; a chain of them may be too long for recursion */
};

static void make_ready(struct flow *f, uint32_t node)
{
    if (node < f->op_count)
        heap_push(&f->ready, f->key ? f->key[node] : 0, node);
    else
        PUSH(f->joins, node);
}

static void pass(struct flow *f, uint32_t node)
{
    EACH_IN_ROW(next, f->after, node)
        if (--f->missing[*next] == 0)
            make_ready(f, *next);
}

static void pass_joins(struct flow *f)
{
    while (f->joins.count > 0)
        pass(f, f->joins.items[--f->joins.count]);
}

static uint64_t run_flow(const struct problem *p, struct flow f, uint32_t node_count,
                         uint32_t streams, uint64_t *taken)
{
    struct device device = new_device(p, taken);
    f.missing = NEW_ARRAY(uint32_t, node_count);
    for (uint32_t i = 0; i < f.after.start[node_count]; i++)
        f.missing[f.after.items[i]]++;
    for (uint32_t node = 0; node < node_count; node++)
        if (f.missing[node] == 0)
            make_ready(&f, node);
    for (pass_joins(&f); f.ready.count > 0 || device.running > 0; pass_joins(&f)) {
        while (f.ready.count > 0 && device.running < streams)
            begin(&device, heap_pop(&f.ready).item);
        pass(&f, end_next(&device));
    }
    free(f.joins.items);
    free(f.missing);
    free(f.ready.items);
    return close_device(&device);
}

uint64_t share_in_list(const struct problem *p, uint32_t streams, uint64_t *taken)
{
    uint64_t *key = critical_path_keys(p);
    uint64_t length = run_flow(p, (struct flow){p->after, p->op_count, .key = key}, p->node_count,
                               streams, taken);
    free(key);
    return length;
}

uint64_t share_in_schedule(const struct problem *p, const struct schedule *s, uint64_t *taken)
{
    pair_list edges = {0};
    uint32_t *tail = NEW_ARRAY(uint32_t, s->stream_count);
    for (uint32_t position = 0; position < p->op_count; position++) {
        uint32_t op = s->order[position];
        if (tail[s->stream[op]])
            PUSH(edges, (struct pair){tail[s->stream[op]] - 1, op});
        tail[s->stream[op]] = op + 1;
        for (uint32_t w = s->first_wait[position]; w < s->first_wait[position + 1]; w++)
            PUSH(edges, (struct pair){s->waits.items[w].op, op});
    }
    struct flow f = {csr_from_pairs(&edges, p->op_count, p->op_count), p->op_count, .key = NULL};
    uint64_t length = run_flow(p, f, p->op_count, NONE, taken);
    csr_free(&f.after);
    free(edges.items);
    free(tail);
    return length;
}

/* No op is faster in company than alone, and the device never works at more than its full rate. */
uint64_t shared_length_bound(const struct problem *p, uint32_t streams)
{
    double loads[ENGINE_COUNT] = {0}, load = 0;
    uint64_t longest = 0, work = 0, *paths = longest_paths(p, p->cost, true);
    for (uint32_t op = 0; op < p->op_count; op++) {
        /* Each op's virtual time is rounded down, by less than this is in real time. */
        enum { ROUNDING = 8 };
        loads[engine_of(p, op)] +=
            MAX(MIN((double)p->device_time[op], fullest * (double)p->cost[op]) - ROUNDING, 0);
        load = MAX(load, loads[engine_of(p, op)]);
        longest = MAX(longest, paths[op]);
        work += p->cost[op];
    }
    free(paths);
    return MAX(MAX(longest, work / streams), (uint64_t)(load * (1 - 1e-9)));
}
