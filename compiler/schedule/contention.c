/* All the ops that run on one engine slow down alike, so one virtual clock serves them: an op ends
 * when that clock has advanced by its latency, and only the real clock's pace depends on who else
 * is running. */
#include "compiler/schedule/contention.h"

#include "compiler/base/sort.h"
#include "compiler/schedule/timing_list.h"

/* An op with no latency at all would have an infinite demand. */
static const double max_utilisation = 0.999;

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

struct simulator {
    const struct problem *problem;
    uint64_t *start, *taken;
    double *demands; /* by op */
    uint64_t now;
    uint32_t running, engine_count;
    struct engine engines[ENGINE_COUNT];
};

static struct simulator new_simulator(const struct problem *p, uint64_t *taken)
{
    return (struct simulator){p, NEW_ARRAY(uint64_t, p->op_count), taken,
                              NEW_ARRAY(double, p->op_count),
                              .engine_count = p->engine ? ENGINE_COUNT : 1};
}

static uint64_t close_simulator(struct simulator *sim)
{
    free(sim->start);
    free(sim->demands);
    for (uint32_t i = 0; i < sim->engine_count; i++)
        free(sim->engines[i].running.items);
    return sim->now;
}

static void begin(struct simulator *sim, uint32_t op)
{
    struct engine *engine = &sim->engines[engine_of(sim->problem, op)];
    double cost = (double)sim->problem->cost[op];
    double utilisation =
        cost > 0 ? MIN((double)sim->problem->device_time[op] / cost, max_utilisation) : 0;
    double latency = cube_root(1 - utilisation * utilisation * utilisation, 1);
    engine->undisturbed = engine->running.count == 0 ? op : NONE;
    sim->start[op] = sim->now;
    sim->running++;
    engine->demand += sim->demands[op] = utilisation / latency;
    heap_push(&engine->running, engine->virtual_now + (uint64_t)(latency * cost), op);
}

static double slowness_of(const struct engine *engine)
{
    double d = MAX(engine->demand, 0);
    return cube_root(1 + d * d * d, 1 + d);
}

/* When the engine's next op ends. Rounding must not make it beat its own cost, or miss it when
 * alone. */
static uint64_t next_end(const struct simulator *sim, const struct engine *engine)
{
    struct keyed next = engine->running.items[0];
    uint64_t earliest = sim->start[next.item] + sim->problem->cost[next.item];
    uint64_t end =
        sim->now + (uint64_t)((double)(next.key - engine->virtual_now) * slowness_of(engine) + 0.5);
    return engine->undisturbed == next.item ? earliest : MAX(end, earliest);
}

/* Lets time pass until an op ends, and returns it. */
static uint32_t end_next(struct simulator *sim)
{
    struct engine *first = sim->engines, *all_end = first + sim->engine_count;
    uint64_t then = UNLIMITED;
    for (struct engine *engine = sim->engines; engine < all_end; engine++) {
        uint64_t end = engine->running.count ? next_end(sim, engine) : UNLIMITED;
        first = end < then ? engine : first;
        then = MIN(then, end);
    }
    for (struct engine *engine = sim->engines; engine < all_end; engine++)
        if (engine != first && engine->running.count > 0)
            engine->virtual_now = MIN(
                engine->virtual_now + (uint64_t)((double)(then - sim->now) / slowness_of(engine)),
                engine->running.items[0].key);
    struct keyed next = heap_pop(&first->running);
    sim->now = then;
    sim->running--;
    first->virtual_now = next.key;
    first->demand = first->running.count ? first->demand - sim->demands[next.item] : 0;
    sim->taken[next.item] = sim->now - sim->start[next.item];
    return next.item;
}

/* Nodes from `op_count` on are joins, and pass at once. */
struct ready_list {
    struct csr after;
    uint32_t op_count, *missing;
    const uint64_t *key;
    heap ready;
    index_list joins; /* ready to pass; a chain of them may be too long for recursion */
};

static void make_ready(struct ready_list *f, uint32_t node)
{
    if (node < f->op_count)
        heap_push(&f->ready, f->key ? f->key[node] : 0, node);
    else
        PUSH(f->joins, node);
}

static void finish_node(struct ready_list *f, uint32_t node)
{
    EACH_IN_ROW(next, f->after, node)
        if (--f->missing[*next] == 0)
            make_ready(f, *next);
}

static void finish_joins(struct ready_list *f)
{
    while (f->joins.count > 0)
        finish_node(f, f->joins.items[--f->joins.count]);
}

static uint64_t simulate(const struct problem *p, struct ready_list f, uint32_t node_count,
                         uint32_t streams, uint64_t *taken)
{
    struct simulator sim = new_simulator(p, taken);
    f.missing = NEW_ARRAY(uint32_t, node_count);
    for (uint32_t i = 0; i < f.after.start[node_count]; i++)
        f.missing[f.after.items[i]]++;
    for (uint32_t node = 0; node < node_count; node++)
        if (f.missing[node] == 0)
            make_ready(&f, node);
    for (finish_joins(&f); f.ready.count > 0 || sim.running > 0; finish_joins(&f)) {
        while (f.ready.count > 0 && sim.running < streams)
            begin(&sim, heap_pop(&f.ready).item);
        finish_node(&f, end_next(&sim));
    }
    free(f.joins.items);
    free(f.missing);
    free(f.ready.items);
    return close_simulator(&sim);
}

uint64_t simulate_list_schedule(const struct problem *p, uint32_t streams, uint64_t *taken)
{
    uint64_t *key = critical_path_keys(p);
    uint64_t length = simulate(p, (struct ready_list){p->after, p->op_count, .key = key},
                               p->node_count, streams, taken);
    free(key);
    return length;
}

uint64_t simulate_schedule(const struct problem *p, const struct schedule *s, uint64_t *taken)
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
    struct ready_list f = {csr_from_pairs(&edges, p->op_count, p->op_count), p->op_count,
                           .key = NULL};
    uint64_t length = simulate(p, f, p->op_count, NONE, taken);
    csr_free(&f.after);
    free(edges.items);
    free(tail);
    return length;
}

/* No op is faster in company than alone, and the device never works at more than its full rate. */
uint64_t contended_length_bound(const struct problem *p, uint32_t streams)
{
    double device_times[ENGINE_COUNT] = {0}, busiest = 0;
    uint64_t longest = 0, work = 0, *paths = longest_paths(p, p->cost, true);
    for (uint32_t op = 0; op < p->op_count; op++) {
        /* Each op's virtual time is rounded down, by less than this is in real time. */
        enum { ROUNDING = 8 };
        device_times[engine_of(p, op)] += MAX(
            MIN((double)p->device_time[op], max_utilisation * (double)p->cost[op]) - ROUNDING, 0);
        busiest = MAX(busiest, device_times[engine_of(p, op)]);
        longest = MAX(longest, paths[op]);
        work += p->cost[op];
    }
    free(paths);
    return MAX(MAX(longest, work / streams), (uint64_t)(busiest * (1 - 1e-9)));
}
