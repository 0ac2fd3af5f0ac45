/* The trade-offs between time and memory for one entry. */
#include "compiler/driver/compile.h"
#include "compiler/passes/memory_limit.h"

enum { FRONTIER_LIMITS = 6 };

static uint64_t add_arranged(struct scheduler *r, size_t entry, struct goal goal,
                             struct frontier *frontier)
{
    const struct schedule *s = &r->blocks[entry].schedule;
    if (schedule_block(r, entry, goal)) {
        add_trade_off(frontier, (struct trade_off){goal, s->length, .arena = s->arena});
        frontier->cost_bound = MAX(frontier->cost_bound, s->cost_bound);
        frontier->memory_bound = MAX(frontier->memory_bound, s->memory_bound);
    }
    return s->arena;
}

/* Bodies and places change with the goal, so each point is a whole arrangement. */
static void find_nested_frontier(struct scheduler *r, size_t entry, uint32_t streams,
                                 struct frontier *frontier)
{
    struct goal goal = {OBJECTIVE_LATENCY, streams, .memory_limit = UNLIMITED};
    uint64_t arenas[OBJECTIVE_BALANCED + 1];
    for (; goal.objective <= OBJECTIVE_BALANCED; goal.objective++)
        arenas[goal.objective] = add_arranged(r, entry, goal, frontier);
    uint64_t least = arenas[OBJECTIVE_MEMORY], most = MAX(arenas[OBJECTIVE_LATENCY], least);
    goal.objective = OBJECTIVE_LATENCY;
    for (int i = 1; least < most && i <= FRONTIER_LIMITS; i++) {
        goal.memory_limit = least + (most - least) * i / (FRONTIER_LIMITS + 1);
        add_arranged(r, entry, goal, frontier);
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

/* Limits below the least arena, at falling shares of it until one cannot be met. */
static void add_squeezed(const struct arrangement *a, const struct machine *machine, uint32_t entry,
                         struct frontier *frontier)
{
    static const double shares[] = {0.85, 0.7, 0.5, 1.0 / 3, 0.2, 0.1};
    uint64_t least = frontier->points.items[frontier->points.count - 1].arena;
    struct goal goal = goal_on(a->options, machine);
    bool fits = least > 0;
    for (size_t i = 0; fits && i < COUNT_OF(shares); i++) {
        struct fitting f;
        struct scheduler r;
        goal.memory_limit = (uint64_t)((double)least * shares[i]);
        begin_fitting(&f, a, machine, goal);
        f.seeks_least = false;
        if ((fits = fit_target(&f, entry, true, &r))) {
            const struct scheduled_block *made = &r.blocks[entry];
            struct trade_off point = {goal, made->schedule.length, .arena = made->schedule.arena};
            count_additions(a->module, entry, &point);
            add_trade_off(frontier, point);
            frontier->memory_bound = MIN(frontier->memory_bound, made->schedule.memory_bound);
            scheduler_free(&r);
        }
        end_fitting(&f);
    }
}

bool arrange_frontier(const struct arrangement *a, const struct machine *machine, const char *entry,
                      struct frontier *frontier)
{
    size_t i = 0;
    if (entry && !find_entry(a->module, entry, a->diagnostics, &i))
        return false;
    struct scheduler r = new_scheduler(a, machine);
    uint32_t streams = goal_on(a->options, machine).streams;
    bool is_nested = r.has_places;
    EACH(op, a->module->blocks.items[i].ops)
        is_nested |= has_bodies(op);
    if (is_nested)
        find_nested_frontier(&r, i, streams, frontier);
    else if (pose_plainly(&r, i))
        find_frontier_for_device(&r.posed[i].problem, streams, &r.search, frontier);
    scheduler_free(&r);
    if (!r.is_refused)
        add_squeezed(a, machine, (uint32_t)i, frontier);
    uint64_t lead = a->module->blocks.items[i].ops.count ? machine->run : 0;
    frontier->cost_bound += lead;
    EACH(point, frontier->points)
        point->length += lead;
    return !r.is_refused;
}
