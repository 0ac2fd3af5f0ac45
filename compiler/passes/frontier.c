/* Finds the Pareto frontier of time against memory for one entry. The points come from scheduling
 * under different goals, and then from rematerialising under ever lower limits. */
#include "compiler/passes/memory_limit.h"

enum { FRONTIER_LIMITS = 6 };

static uint64_t add_schedule(struct scheduler *scheduler, size_t entry, struct goal goal,
                             struct frontier *frontier)
{
    const struct schedule *s = &scheduler->blocks[entry].schedule;
    if (schedule_block(scheduler, entry, goal)) {
        add_trade_off(frontier, (struct trade_off){goal, s->length, .arena = s->arena});
        /* A bound holds for one choice of merged launches, so the fastest point's is kept. */
        if (frontier->points.items->length == s->length)
            frontier->cost_bound = s->cost_bound;
        frontier->memory_bound = MAX(frontier->memory_bound, s->memory_bound);
    }
    return s->arena;
}

/* The sizes of frames, the arenas of other places and the merged launches depend on the goal, so
 * the problem is built anew for each point. */
static void find_nested_frontier(struct scheduler *scheduler, size_t entry, uint32_t streams,
                                 struct frontier *frontier)
{
    struct goal goal = {OBJECTIVE_LATENCY, streams, .memory_limit = UNLIMITED};
    uint64_t arenas[OBJECTIVE_BALANCED + 1];
    for (; goal.objective <= OBJECTIVE_BALANCED; goal.objective++)
        arenas[goal.objective] = add_schedule(scheduler, entry, goal, frontier);
    uint64_t least = arenas[OBJECTIVE_MEMORY], most = MAX(arenas[OBJECTIVE_LATENCY], least);
    goal.objective = OBJECTIVE_LATENCY;
    for (int i = 1; least < most && i <= FRONTIER_LIMITS; i++) {
        goal.memory_limit = least + (most - least) * i / (FRONTIER_LIMITS + 1);
        add_schedule(scheduler, entry, goal, frontier);
    }
}

static void count_additions(const struct module *module, uint32_t entry, struct trade_off *point)
{
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            bool counts = block->entry == entry && op->is_for_limit;
            point->recomputed += counts && op->stream_class == GKP_COMPUTE_STREAM;
            point->moved +=
                counts && op->stream_class != GKP_COMPUTE_STREAM ? (uint64_t)op->bytes : 0;
        }
}

/* Tries limits at falling fractions of the least arena, until one cannot be met. */
static void add_rematerialised(const struct limiter *given, const struct module *original,
                               uint32_t entry, struct frontier *frontier)
{
    static const double shares[] = {0.85, 0.7, 0.5, 1.0 / 3, 0.2, 0.1};
    uint64_t least = frontier->points.items[frontier->points.count - 1].arena;
    struct limiter l = *given;
    l.entries = (struct span){entry, 1};
    l.seeks_least = false;
    bool fits = least > 0;
    for (size_t i = 0; fits && i < COUNT_OF(shares); i++) {
        l.request.goal.memory_limit = (uint64_t)((double)least * shares[i]);
        struct module module = clone_module(original);
        struct scheduler s = schedule_entries(&l, &module);
        fits = fit_memory(&l, &module, &s) == NONE;
        if (fits) {
            const struct schedule *made = &s.blocks[entry].schedule;
            struct trade_off point = {l.request.goal, made->length, .arena = made->arena};
            count_additions(&module, entry, &point);
            add_trade_off(frontier, point);
            frontier->memory_bound = MIN(frontier->memory_bound, made->memory_bound);
        }
        scheduler_free(&s);
        module_free(&module);
    }
}

bool find_entry_frontier(const struct limiter *l, const struct module *module, uint32_t entry,
                         struct frontier *frontier)
{
    struct scheduler s = new_scheduler(module, &l->request);
    const struct block *block = &module->blocks.items[entry];
    uint32_t streams = l->request.goal.streams;
    bool is_nested = is_placed(module);
    EACH(op, block->ops)
        is_nested |= has_bodies(op);
    if (!is_nested && !why_never_merged(&s, entry, l->request.goal))
        is_nested =
            schedule_block(&s, entry,
                           (struct goal){OBJECTIVE_LATENCY, streams, .memory_limit = UNLIMITED}) &&
            s.blocks[entry].merges.count > 0;
    scheduler_free(&s);
    s = new_scheduler(module, &l->request);
    if (is_nested)
        find_nested_frontier(&s, entry, streams, frontier);
    else if (build_block_problem(&s, entry))
        find_frontier_for_device(&s.blocks[entry].input.problem, streams, &s.search, frontier);
    bool ok = !s.has_failed;
    scheduler_free(&s);
    if (ok)
        add_rematerialised(l, module, entry, frontier);
    uint64_t overhead = block->ops.count ? l->request.machine->run : 0;
    frontier->cost_bound += overhead;
    EACH(point, frontier->points)
        point->length += overhead;
    return ok;
}
