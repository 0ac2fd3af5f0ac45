/* Tries a block with merged launches, and keeps that schedule if it serves the goal better. */
#include "compiler/schedule/contention.h"
#include "compiler/schedule/scheduler.h"

/* The longest ops to merge, in launches' time. Longer ones gain nothing, and hold the others up. */
static const double longest_ops[] = {4, 32};
enum { WINDOW_STEP = 4, MOST_WINDOWS = 4, LEAST_WINDOW = 4 };

/* A merged launch adds a barrier, whose cost the model knows less well than that of a launch. */
static bool is_clearly_shorter(uint64_t merged, uint64_t plain)
{
    return merged + merged / 20 < plain;
}

static uint64_t predict_length(const struct problem *p, uint32_t streams)
{
    uint64_t *taken = NEW_ARRAY(uint64_t, p->op_count),
             length = simulate_list_schedule(p, streams, taken);
    free(taken);
    return length;
}

static bool has_op_between(const struct launch_needs *needs, uint32_t count, double low,
                           double high)
{
    for (uint32_t op = 0; op < count; op++)
        if (needs[op].ops && needs[op].busy > low && needs[op].busy <= high)
            return true;
    return false;
}

/* Returns false if no grouping promises to beat `length`. */
static bool contract_best(const struct problem *p, const struct launch_needs *needs,
                          const struct machine *machine, uint32_t streams, uint32_t window,
                          uint64_t length, struct contraction *best)
{
    bool found = false;
    double tried = -1;
    for (size_t i = 0; i < COUNT_OF(longest_ops); i++) {
        struct grouping_limits limits = {longest_ops[i] * (double)machine->launch, window};
        struct grouping grouping = has_op_between(needs, p->op_count, tried, limits.longest)
                                       ? choose_groups(p, needs, machine, limits)
                                       : (struct grouping){0};
        tried = limits.longest;
        if (grouping.launches.count == 0)
            continue;
        struct contraction c = contract_problem(p, grouping, machine);
        uint64_t own = predict_length(&c.problem, streams);
        if (!is_clearly_shorter(own, length)) {
            contraction_free(&c);
            continue;
        }
        if (found)
            contraction_free(best);
        *best = c;
        length = own;
        found = true;
    }
    return found;
}

static bool is_better(const struct scheduled_block *merged, const struct scheduled_block *plain,
                      struct goal goal)
{
    const struct schedule *a = &merged->schedule, *b = &plain->schedule;
    if (!merged->fits || merged->memory.arenas[GKP_PINNED] > plain->memory.arenas[GKP_PINNED])
        return false;
    if (goal.objective == OBJECTIVE_BALANCED && b->arena > 0)
        return (double)a->length * (double)a->arena < (double)b->length * (double)b->arena;
    if (goal.objective == OBJECTIVE_MEMORY && a->arena > b->arena)
        return false;
    return goal.in_flight > 1 ? is_clearly_shorter(merged->memory.interval, plain->memory.interval)
                              : is_clearly_shorter(a->length, b->length);
}

static bool try_contraction(struct scheduler *s, size_t block, struct goal goal,
                            const struct contraction *c)
{
    struct scheduled_block *kept = &s->blocks[block], merged = {.input = kept->input};
    merged.cost = NEW_ARRAY(uint64_t, c->problem.op_count);
    merged.fits = solve_problem(s, block, c, goal, &merged);
    merged.merges = expand_schedule(c, kept->input.problem.op_count, &merged.schedule, &merged.cost,
                                    &merged.memory);
    merged.schedule.memory_bound = kept->schedule.memory_bound;
    bool is_kept = is_better(&merged, kept, goal);
    forget_solution(is_kept ? kept : &merged);
    if (is_kept)
        *kept = merged;
    return is_kept;
}

/* Where memory counts, narrower windows are tried until one is good. */
void merge_launches(struct scheduler *s, size_t block, struct goal goal,
                    const struct launch_needs *needs, const struct machine *machine)
{
    const struct scheduled_block *kept = &s->blocks[block];
    const struct problem *p = &kept->input.problem;
    bool counts_memory = goal.memory_limit != UNLIMITED || goal.objective == OBJECTIVE_MEMORY ||
                         goal.objective == OBJECTIVE_BALANCED;
    uint32_t window = p->op_count;
    for (int tries = counts_memory ? MOST_WINDOWS : 1; tries > 0; tries--) {
        struct contraction c;
        if (!contract_best(p, needs, machine, goal.streams, window, kept->schedule.length, &c))
            return;
        bool is_kept = try_contraction(s, block, goal, &c);
        contraction_free(&c);
        if (is_kept || (window /= WINDOW_STEP) < LEAST_WINDOW)
            return;
    }
}
