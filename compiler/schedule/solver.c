/* Runs the searches of timings.h and orders.h on each component, and divides the budget among them.
 * Lengths add up over components, while only the highest peak counts. */
#include "compiler/schedule/solver.h"

#include "compiler/schedule/bounds.h"
#include "compiler/schedule/lifetimes.h"
#include "compiler/schedule/timings.h"

enum {
    STEPS_FOR_TIME = 700000000,
    STEPS_FOR_ORDER = 800000000,
    STEPS_FOR_BOUND = 100000000,
    ORDINARY = 200,
    PRECISION = 10000,
    STEPS_FOR_FULL_SPEED = 400000000
};

uint64_t steps_for_size(const struct problem *p, uint64_t steps)
{
    uint64_t n = p->node_count;
    if (n < ORDINARY)
        return MAX(steps / 50, steps / ORDINARY / ORDINARY * n * n);
    return n <= LARGE ? steps : MAX(steps / 8, steps / n * LARGE / 2);
}

static const struct problem *problem_of(const struct solver *solver, size_t i)
{
    return &solver->components.all.items[i].problem;
}

static uint64_t live_through(const struct solver *solver, size_t i)
{
    return solver->components.all.items[i].live_through;
}

/* A component's share of the budget: in proportion to its size, but no more than it can use. */
static struct budget share_for(struct budget *budget, const struct problem *p, uint64_t nodes_left)
{
    uint64_t n = MIN(p->node_count, 1000),
             useful = steps_for_effort(budget->search, 2000000 + 1000 * n * n * n);
    return take_share(budget,
                      MIN(useful, budget->left / MAX(nodes_left, p->node_count) * p->node_count));
}

/* Returns whether the result is proved to be the shortest. */
static bool improve_timing(const struct problem *p, struct timing_limits limits,
                           struct budget *budget, struct timing *timing)
{
    struct budget share = take_share(budget, MIN(budget->left / 4, 30 * traversal_steps(p)));
    improve_by_restarts(p, limits, &share, timing);
    return_unspent(budget, &share);
    share = take_share(budget, budget->left / 2);
    bool proved = search_all_timings(p, limits, &share, timing);
    return_unspent(budget, &share);
    if (!proved)
        improve_by_restarts(p, limits, budget, timing);
    return proved;
}

static void find_fastest(struct solver *solver, uint64_t steps)
{
    size_t count = solver->components.all.count;
    struct budget budget = new_budget(
        solver->search, "shortening the schedule",
        solver->problem->node_count < ORDINARY ? steps : steps_for_size(solver->problem, steps));
    uint64_t *bounds = NEW_ARRAY(uint64_t, count), nodes_left = 0, gap = 0;
    for (size_t i = 0; i < count; i++) {
        const struct problem *p = problem_of(solver, i);
        uint64_t *key = critical_path_keys(p);
        solver->fastest[i] = new_timing(p);
        list_schedule(p, solver->streams, key, &solver->fastest[i]);
        free(key);
        bounds[i] = length_bound(p, solver->streams);
        nodes_left += solver->fastest[i].length > bounds[i] ? p->node_count : 0;
    }
    for (size_t i = 0; i < count; i++) {
        const struct problem *p = problem_of(solver, i);
        struct timing *timing = &solver->fastest[i];
        if (timing->length > bounds[i] && budget.left > 0) {
            struct timing_limits limits = {solver->streams, UNLIMITED, bounds[i]};
            struct budget share = share_for(&budget, p, nodes_left);
            try_order(p, limits, timing->order, &share, timing);
            bounds[i] = improve_timing(p, limits, &share, timing) ? timing->length : bounds[i];
            return_unspent(&budget, &share);
            nodes_left -= p->node_count;
        }
        gap += timing->length - bounds[i];
        solver->fastest_peak[i] = peak_of(p, timing) + live_through(solver, i);
    }
    struct timing whole = new_timing(solver->problem);
    fastest_timing(solver, &whole);
    solver->length_bound = whole.length - gap;
    timing_free(&whole);
    free(bounds);
}

/* The components by falling peak. Only the highest counts, and the rest need only get below it. */
static struct keyed *by_falling_peak(const struct solver *solver, bool of_fastest)
{
    size_t count = solver->components.all.count;
    struct keyed *ranked = NEW_ARRAY(struct keyed, count);
    for (uint32_t i = 0; i < count; i++)
        ranked[i] =
            (struct keyed){~(of_fastest ? solver->fastest_peak[i]
                                        : solver->min_peak[i].peak + live_through(solver, i)),
                           i};
    sort_keyed(ranked, count);
    return ranked;
}

static uint64_t less_live_through(const struct solver *solver, size_t i, uint64_t bytes)
{
    return bytes - MIN(bytes, live_through(solver, i));
}

static void raise_peak_bound(struct solver *solver, size_t i, struct budget *budget)
{
    struct budget share = take_share(budget, budget->left / 2);
    uint64_t bound = peak_bound(problem_of(solver, i), solver->min_peak[i].nodes,
                                less_live_through(solver, i, solver->peak_bound), &share);
    solver->peak_bound = MAX(solver->peak_bound, bound + live_through(solver, i));
    solver->least_peak = MAX(solver->least_peak, solver->peak_bound);
    return_unspent(budget, &share);
}

static void lower_peak(struct solver *solver, size_t i, struct budget *budget)
{
    const struct problem *p = problem_of(solver, i);
    struct serial_order *order = &solver->min_peak[i];
    uint64_t enough = less_live_through(solver, i, solver->least_peak);
    struct budget share = share_for(budget, p, p->node_count + p->node_count / 2);
    struct budget exact = take_share(&share, share.left / 2);
    bool proved = search_all_orders(p, enough, &exact, order);
    return_unspent(&share, &exact);
    if (proved)
        solver->peak_bound = MAX(solver->peak_bound, order->peak + live_through(solver, i));
    else if (order->peak > enough && share.left > 0)
        anneal_order(p, enough, &share, order);
    return_unspent(budget, &share);
}

static void find_min_peak(struct solver *solver, uint64_t steps)
{
    size_t count = solver->components.all.count;
    struct budget budget = new_budget(solver->search, "searching for a low peak",
                                      steps_for_size(solver->problem, steps));
    struct budget proofs = new_budget(solver->search, "bounding the memory", STEPS_FOR_BOUND);
    solver->least_peak = solver->peak_bound = solver->components.fixed_peak;
    for (size_t i = 0; i < count; i++) {
        const struct problem *p = problem_of(solver, i);
        struct serial_order *order = &solver->min_peak[i];
        order->nodes = memcpy(POOL_ARRAY(&solver->pool, uint32_t, p->node_count), p->source_order,
                              p->node_count * sizeof *order->nodes);
        order->peak = serial_live_bytes(p, order->nodes, NULL);
    }
    struct keyed *ranked = by_falling_peak(solver, false);
    for (size_t k = 0; k < count && ~ranked[k].key > solver->peak_bound; k++) {
        size_t i = ranked[k].item;
        struct serial_order *order = &solver->min_peak[i];
        raise_peak_bound(solver, i, &proofs);
        uint64_t before = order->peak;
        try_greedy_orders(problem_of(solver, i), less_live_through(solver, i, solver->least_peak),
                          order);
        if (order->peak + live_through(solver, i) > solver->least_peak)
            lower_peak(solver, i, &budget);
        if (order->peak < before && order->peak + live_through(solver, i) > solver->peak_bound)
            raise_peak_bound(solver, i, &proofs);
        solver->least_peak = MAX(solver->least_peak, order->peak + live_through(solver, i));
    }
    free(ranked);
}

void begin_solver(struct solver *solver, const struct problem *p, uint32_t streams, bool for_memory,
                  struct search *search)
{
    *solver = (struct solver){.problem = p, .streams = streams, .search = search};
    find_components(p, &solver->components);
    size_t count = solver->components.all.count;
    solver->fastest = NEW_ARRAY(struct timing, count);
    solver->fastest_peak = POOL_ARRAY(&solver->pool, uint64_t, count);
    solver->min_peak = POOL_ARRAY(&solver->pool, struct serial_order, count);
    find_fastest(solver, STEPS_FOR_TIME);
    find_min_peak(solver, for_memory ? STEPS_FOR_ORDER : STEPS_FOR_ORDER / 16);
}

static void free_timings(const struct solver *solver, struct timing *timings)
{
    for (size_t i = 0; i < solver->components.all.count; i++)
        timing_free(&timings[i]);
    free(timings);
}

void solver_free(struct solver *solver)
{
    pool_free(&solver->pool);
    free_timings(solver, solver->fastest);
    components_free(&solver->components);
}

void fastest_timing(const struct solver *solver, struct timing *timing)
{
    join_timings(solver->problem, &solver->components, solver->fastest, timing);
}

static struct timing *copy_fastest(const struct solver *solver)
{
    struct timing *timings = NEW_ARRAY(struct timing, solver->components.all.count);
    for (size_t i = 0; i < solver->components.all.count; i++) {
        timings[i] = new_timing(problem_of(solver, i));
        copy_timing(problem_of(solver, i), &timings[i], &solver->fastest[i]);
    }
    return timings;
}

static void join_and_free(const struct solver *solver, struct timing *timings,
                          struct timing *timing)
{
    join_timings(solver->problem, &solver->components, timings, timing);
    free_timings(solver, timings);
}

void serial_timing(const struct solver *solver, struct timing *timing)
{
    struct timing *timings = copy_fastest(solver);
    for (size_t i = 0; i < solver->components.all.count; i++)
        time_serially(problem_of(solver, i), solver->min_peak[i].nodes, &timings[i]);
    join_and_free(solver, timings, timing);
}

static struct timing_limits limits_under(const struct solver *solver, size_t i, uint64_t cap)
{
    return (struct timing_limits){solver->streams, less_live_through(solver, i, cap),
                                  solver->fastest[i].length};
}

/* Finds a first timing under the cap. It tries the minimum-peak order, the source's order, and the
 * priorities of `guide` and of the critical path as far as the cap allows. */
static void seed_component(const struct solver *solver, size_t i, struct timing_limits limits,
                           const struct timing *guide, struct budget *budget, struct timing *timing)
{
    const struct problem *p = problem_of(solver, i);
    const uint32_t *min_peak = solver->min_peak[i].nodes;
    uint32_t *order = NEW_ARRAY(uint32_t, p->node_count);
    timing->length = UNLIMITED;
    for (int seed = 0;
         seed < 4 && timing->length > limits.enough && (seed == 0 || budget->left > 0); seed++) {
        const uint32_t *safe = seed == 1 ? p->source_order : min_peak;
        if (seed == 1 && (memcmp(safe, min_peak, p->node_count * sizeof *min_peak) == 0 ||
                          serial_live_bytes(p, safe, NULL) > limits.cap))
            continue;
        if (seed >= 2) {
            uint64_t *urgency = seed == 3 ? critical_path_keys(p) : NULL;
            order_within_cap(p, min_peak, urgency ? urgency : guide->start, limits.cap, order);
            spend(budget, 8 * traversal_steps(p));
            free(urgency);
        }
        try_order(p, limits, seed >= 2 ? order : safe, budget, timing);
    }
    free(order);
}

void fastest_under_cap(const struct solver *solver, uint64_t cap, uint64_t steps,
                       struct timing *timing)
{
    struct budget budget = new_budget(solver->search, "fitting the schedule into memory",
                                      steps_for_size(solver->problem, steps));
    struct timing *timings = copy_fastest(solver);
    uint64_t nodes_left = 0;
    for (size_t i = 0; i < solver->components.all.count; i++)
        nodes_left += solver->fastest_peak[i] > cap ? problem_of(solver, i)->node_count : 0;
    for (size_t i = 0; i < solver->components.all.count; i++) {
        if (solver->fastest_peak[i] <= cap)
            continue;
        struct budget share = share_for(&budget, problem_of(solver, i), nodes_left);
        struct timing_limits limits = limits_under(solver, i, cap);
        seed_component(solver, i, limits, &solver->fastest[i], &share, &timings[i]);
        improve_timing(problem_of(solver, i), limits, &share, &timings[i]);
        return_unspent(&budget, &share);
        nodes_left -= problem_of(solver, i)->node_count;
    }
    join_and_free(solver, timings, timing);
}

/* Lowers the peak of `timing` while its length stays within `longest`. It tries `floor` first, and
 * then bisects. Returns the peak that it reaches. */
static uint64_t lower_peak_within_length(const struct solver *solver, size_t i, uint64_t floor,
                                         uint64_t longest, struct budget *budget,
                                         struct timing *timing)
{
    const struct problem *p = problem_of(solver, i);
    struct timing trial = new_timing(p);
    uint64_t peak = peak_of(p, timing) + live_through(solver, i), low = floor;
    for (uint64_t cap = floor;
         low + (p->node_count > SMALL ? peak / 256 : 0) < peak && budget->left > 0;
         cap = low + (peak - low) / 2) {
        struct budget share = take_share(budget, MAX(budget->left / 5, 40 * traversal_steps(p)));
        struct timing_limits limits = limits_under(solver, i, cap);
        limits.enough = longest;
        seed_component(solver, i, limits, timing, &share, &trial);
        /* A start that is far too slow is not worth the search. */
        if (p->node_count <= SMALL || trial.length <= longest + longest / p->node_count * 4)
            improve_timing(p, limits, &share, &trial);
        return_unspent(budget, &share);
        uint64_t reached =
            trial.length <= longest ? peak_of(p, &trial) + live_through(solver, i) : UNLIMITED;
        if (reached < peak) {
            copy_timing(p, timing, &trial);
            peak = reached;
        }
        low = reached > cap ? cap + 1 : low;
    }
    timing_free(&trial);
    return peak;
}

/* Where there is always work for every stream, a list schedule in the minimum-peak order is about
 * as fast as any, and is cheap to find. */
static void follow_min_peak_order(const struct solver *solver, size_t i, struct timing *timing)
{
    const struct problem *p = problem_of(solver, i);
    uint64_t *rank = NEW_ARRAY(uint64_t, p->node_count);
    for (uint32_t k = 0; k < p->node_count; k++)
        rank[solver->min_peak[i].nodes[k]] = k;
    list_schedule(p, solver->streams, rank, timing);
    free(rank);
}

/* When the streams are busy throughout, the last nanoseconds depend only on how evenly they happen
 * to end, and are not worth much memory. So a timing that is longer by 1 part in PRECISION is taken
 * if it saves a fifth of the peak. */
static uint64_t cap_component(const struct solver *solver, size_t i, uint64_t floor,
                              struct budget *budget, struct timing *timing)
{
    const struct problem *p = problem_of(solver, i);
    uint64_t length = timing->length, slack = p->node_count > SMALL ? length / PRECISION : 0;
    if (slack == 0 || floor > solver->fastest_peak[i] / 5 * 4)
        return lower_peak_within_length(solver, i, floor, length, budget, timing);
    struct timing near = new_timing(p);
    follow_min_peak_order(solver, i, &near);
    if (near.length > length + slack ||
        peak_of(p, &near) + live_through(solver, i) > solver->fastest_peak[i])
        copy_timing(p, &near, timing);
    struct budget share = take_share(budget, budget->left / 2);
    uint64_t near_peak = lower_peak_within_length(solver, i, floor, length + slack, &share, &near);
    return_unspent(budget, &share);
    uint64_t peak = lower_peak_within_length(solver, i, near.length > length ? near_peak : floor,
                                             length, budget, timing);
    if (near_peak <= (near.length > length ? peak / 5 * 4 : peak)) {
        copy_timing(p, timing, &near);
        peak = near_peak;
    }
    timing_free(&near);
    return peak;
}

void min_peak_at_full_speed(const struct solver *solver, struct timing *timing)
{
    struct budget budget =
        new_budget(solver->search, "saving memory at full speed",
                   MIN(STEPS_FOR_FULL_SPEED, steps_for_size(solver->problem, STEPS_FOR_FULL_SPEED) *
                                                 (solver->problem->node_count < ORDINARY ? 4 : 1)));
    struct timing *timings = copy_fastest(solver);
    struct keyed *ranked = by_falling_peak(solver, true);
    uint64_t floor = solver->least_peak;
    for (size_t k = 0; k < solver->components.all.count && ~ranked[k].key > floor; k++) {
        const struct problem *p = problem_of(solver, ranked[k].item);
        struct budget share = share_for(
            &budget, p,
            p->node_count + (k + 1 < solver->components.all.count ? p->node_count / 2 : 0));
        uint64_t peak =
            cap_component(solver, ranked[k].item, floor, &share, &timings[ranked[k].item]);
        floor = MAX(floor, peak);
        return_unspent(&budget, &share);
    }
    free(ranked);
    join_and_free(solver, timings, timing);
}
