/* An event simulation of contention.h's model, with the virtual time of processor sharing. All ops
 * on one engine slow down alike, so each ends when the engine's virtual clock has advanced by its
 * latency. Only that clock's pace depends on what else is running. */
#include "compiler/schedule/contention.h"

#include "compiler/schedule/timings.h"

/* An op with no latency at all would have an infinite demand. */
static const double max_utilisation = 0.999;

/* Newton's method, and not libm, so that every machine finds the same bits. `root` is a first guess
 * from above. */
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

/* When the engine's next op ends. Despite rounding, an op never takes less than its cost, and takes
 * just that if it ran alone. */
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

/* Runs all the nodes of `ready`, and frees it. Returns the time at which the last one ends. */
static uint64_t simulate(const struct problem *p, struct ready_list ready, uint32_t streams,
                         uint64_t *taken)
{
    struct simulator sim = {p, NEW_ARRAY(uint64_t, p->op_count), taken,
                            NEW_ARRAY(double, p->op_count),
                            .engine_count = p->engine ? ENGINE_COUNT : 1};
    while (ready.joins.count > 0 || ready.ops.count > 0 || sim.running > 0) {
        if (ready.joins.count > 0)
            finish_node(&ready, ready.joins.items[--ready.joins.count]);
        else if (ready.ops.count > 0 && sim.running < streams)
            begin(&sim, heap_pop(&ready.ops).item);
        else
            finish_node(&ready, end_next(&sim));
    }
    ready_list_free(&ready);
    free(sim.start);
    free(sim.demands);
    for (uint32_t i = 0; i < sim.engine_count; i++)
        free(sim.engines[i].running.items);
    return sim.now;
}

uint64_t simulate_list_schedule(const struct problem *p, uint32_t streams, uint64_t *taken)
{
    uint64_t *key = critical_path_keys(p);
    uint64_t length =
        simulate(p, new_ready_list(p->after, p->op_count, p->node_count, key), streams, taken);
    free(key);
    return length;
}

void simulate_schedule(const struct problem *p, const struct schedule *s, uint64_t *taken)
{
    struct csr after = find_successors(s, p->op_count);
    uint64_t *equal_keys = NEW_ARRAY(uint64_t, p->op_count);
    simulate(p, new_ready_list(after, p->op_count, p->op_count, equal_keys), NONE, taken);
    csr_free(&after);
    free(equal_keys);
}

/* No op is faster beside others than alone, and a device never works at more than its full rate. */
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
