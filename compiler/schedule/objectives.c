/* Turns each objective into questions for the solver. A timing's peak is only a lower bound on its
 * arena, so each answer is packed before it is compared with another or with the limit. */
#include "compiler/schedule/objectives.h"

#include "compiler/schedule/bounds.h"
#include "compiler/schedule/pack.h"
#include "compiler/schedule/solver.h"
#include "compiler/schedule/timings.h"

const char *const objective_names[] = {"latency",    "memory",   "balanced",
                                       "throughput", "pipeline", NULL};

enum {
    STEPS_TO_PACK = 200000000,
    STEPS_TO_PACK_MIN_PEAK = 1000000000,
    STEPS_TO_FIT = 300000000,
    STEPS_TO_SAMPLE = 60000000,
    STEPS_TO_BALANCE = 1000000000,
    ATTEMPTS_TO_FIT = 5,
    STEPS_TO_AVOID_WAITS = 200000000,
    CAPS_SAMPLED = 8,
    FRONTIER_LIMITS = 8
};

struct packed {
    struct timing timing;
    uint64_t *offset;
    uint64_t arena;
};

struct chooser {
    const struct problem *problem;
    struct solver solver;
    struct packed smallest; /* serial; made on demand */
};

static struct packed new_packed(const struct problem *p)
{
    return (struct packed){new_timing(p), NEW_ARRAY(uint64_t, p->temp_count), UNLIMITED};
}

static void packed_free(struct packed *packed)
{
    timing_free(&packed->timing);
    free(packed->offset);
}

static void copy_packed(const struct problem *p, struct packed *to, const struct packed *from)
{
    copy_timing(p, &to->timing, &from->timing);
    memcpy(to->offset, from->offset, p->temp_count * sizeof *to->offset);
    to->arena = from->arena;
}

static void pack(const struct chooser *c, struct packing_goal goal, uint64_t steps,
                 struct packed *packed)
{
    struct budget budget = new_budget(c->solver.search, "packing the arena", steps);
    packed->arena = pack_timing(c->problem, &packed->timing, goal, &budget, packed->offset);
}

static void pack_tightly(const struct chooser *c, struct packed *packed)
{
    pack(c, (struct packing_goal){0, true}, steps_for_size(c->problem, STEPS_TO_PACK), packed);
}

/* A small problem needs few steps. A larger one gets more, up to a point, since each packing takes
 * longer. */
static uint64_t steps_to_pack_min_peak(const struct problem *p)
{
    uint64_t count = MAX(p->temp_count, 10);
    if (count < 100)
        return STEPS_TO_PACK_MIN_PEAK / 10000 * count * count;
    return STEPS_TO_PACK_MIN_PEAK * (p->node_count > 5 * LARGE ? 1 : MIN(1 + count / 8000, 3));
}

static const struct packed *smallest(struct chooser *c)
{
    if (!c->smallest.offset) {
        c->smallest = new_packed(c->problem);
        serial_timing(&c->solver, &c->smallest.timing);
        pack(c, (struct packing_goal){0, true}, steps_to_pack_min_peak(c->problem), &c->smallest);
    }
    return &c->smallest;
}

/* Seeks a shorter timing within the limit, which `best` already meets. A timing that stays at its
 * cap throughout may not pack into that size, so each attempt lowers the cap to leave room for
 * gaps. */
static void speed_up_within(const struct chooser *c, uint64_t limit, int attempts,
                            struct packed *best)
{
    struct packed trial = new_packed(c->problem);
    uint64_t cap = limit;
    for (int attempt = 0; attempt < attempts && best->timing.length > c->solver.length_bound;
         attempt++) {
        fastest_under_cap(&c->solver, cap, STEPS_TO_FIT >> MIN(attempt, 2), &trial.timing);
        if (trial.timing.length >= best->timing.length)
            break;
        pack(c, (struct packing_goal){limit, false}, steps_for_size(c->problem, STEPS_TO_PACK / 2),
             &trial);
        if (trial.arena <= limit) {
            copy_packed(c->problem, best, &trial);
            start_early(c->problem, c->solver.streams, trial.offset, &trial.timing);
            if (trial.timing.length < best->timing.length)
                copy_packed(c->problem, best, &trial);
            break;
        }
        if (c->problem->node_count > LARGE && attempt == 2)
            break;
        cap = MIN(cap, peak_of(c->problem, &trial.timing));
        uint64_t step = MAX(trial.arena - limit, (limit >> 7) << attempt);
        cap -= MIN(cap, c->problem->node_count <= SMALL && attempt < 3 ? 1 : step);
    }
    packed_free(&trial);
}

static void choose_for_latency(struct chooser *c, struct packed *best)
{
    struct packed other = new_packed(c->problem);
    min_peak_at_full_speed(&c->solver, &best->timing);
    pack_tightly(c, best);
    fastest_timing(&c->solver, &other.timing);
    /* A higher peak may pack better. */
    if (other.timing.length == best->timing.length && best->arena > c->solver.least_peak &&
        memcmp(other.timing.start, best->timing.start,
               c->problem->node_count * sizeof *other.timing.start) != 0 &&
        peak_of(c->problem, &other.timing) < best->arena) {
        pack_tightly(c, &other);
        if (other.arena < best->arena)
            copy_packed(c->problem, best, &other);
    }
    packed_free(&other);
}

static void choose_for_memory(struct chooser *c, struct packed *best)
{
    copy_packed(c->problem, best, smallest(c));
    start_early(c->problem, c->solver.streams, best->offset, &best->timing);
    speed_up_within(c, best->arena, ATTEMPTS_TO_FIT, best);
}

/* If nothing fits, `best` is left with the smallest arena found. */
static void choose_within(struct chooser *c, uint64_t limit, struct packed *best)
{
    struct packing_goal goal = {limit, false};
    fastest_timing(&c->solver, &best->timing);
    /* With no choice of order, the one packing gets all the effort. */
    if (c->solver.components.all.count > 0 && peak_of(c->problem, &best->timing) <= limit) {
        pack(c, goal, steps_for_size(c->problem, STEPS_TO_PACK), best);
        if (best->arena <= limit)
            return;
    }
    serial_timing(&c->solver, &best->timing);
    best->arena = UNLIMITED;
    if (c->solver.least_peak <= limit)
        pack(c, goal,
             MIN(8 * steps_to_pack_min_peak(c->problem), 8 * (uint64_t)STEPS_TO_PACK_MIN_PEAK),
             best);
    if (best->arena <= limit)
        start_early(c->problem, c->solver.streams, best->offset, &best->timing);
    else
        choose_for_memory(c, best);
    if (best->arena <= limit)
        speed_up_within(c, limit, ATTEMPTS_TO_FIT, best);
}

static double product(uint64_t length, uint64_t bytes)
{
    return (double)length * (double)bytes;
}

static bool is_better_balanced(const struct packed *a, const struct packed *b)
{
    double left = product(a->timing.length, a->arena), right = product(b->timing.length, b->arena);
    return left < right || (left == right && a->timing.length < b->timing.length);
}

/* Returns the timing's peak. It is packed only if its peak promises a better product. */
static uint64_t sample_cap(const struct chooser *c, uint64_t cap, uint64_t limit,
                           struct packed *trial, struct packed *best)
{
    fastest_under_cap(&c->solver, cap, STEPS_TO_SAMPLE, &trial->timing);
    uint64_t peak = trial->arena = peak_of(c->problem, &trial->timing);
    if (is_better_balanced(trial, best)) {
        pack(c, (struct packing_goal){0, true}, steps_for_size(c->problem, STEPS_TO_SAMPLE), trial);
        if (trial->arena <= limit && is_better_balanced(trial, best))
            copy_packed(c->problem, best, trial);
    }
    return peak;
}

/* Minimises the product of length and arena. It samples caps upwards at equal ratios to find a good
 * product, and then downwards from the highest cap that could still beat it. A lower cap gives no
 * shorter timing, so each sample rules out more. */
static void choose_balanced(struct chooser *c, uint64_t limit, struct packed *best)
{
    choose_for_memory(c, best);
    if (best->arena > limit)
        choose_within(c, limit, best);
    struct packed trial = new_packed(c->problem);
    fastest_timing(&c->solver, &trial.timing);
    uint64_t least = c->solver.least_peak, shortest = trial.timing.length;
    uint64_t top = MIN(limit, peak_of(c->problem, &trial.timing));
    if (best->arena > limit || best->timing.length <= shortest)
        top = 0;
    const struct search *search = c->solver.search;
    uint64_t first_arena = best->arena,
             stop = search->spent + steps_for_effort(search, STEPS_TO_BALANCE);
    for (uint64_t cap = least + least / 8 + 1; cap < top && search->spent <= stop;
         cap += cap / 2 + (cap / least > 8 ? cap : 0) + 1)
        if (product(shortest, cap) < product(best->timing.length, best->arena))
            sample_cap(c, cap, limit, &trial, best);
    bool small = c->problem->node_count <= SMALL;
    for (int left = small ? 8 * CAPS_SAMPLED : CAPS_SAMPLED; left > 0 && top > 0; left--) {
        top = (uint64_t)MIN((double)top,
                            product(best->timing.length, best->arena) / (double)shortest);
        if (top < least)
            break;
        uint64_t peak = sample_cap(c, top, limit, &trial, best);
        shortest = trial.timing.length;
        top = search->spent > stop
                  ? 0
                  : peak - MAX(1, small ? 0 : (peak - MIN(peak, least)) / (uint64_t)left);
    }
    if (best->arena != first_arena)
        speed_up_within(c, best->arena, 1, best);
    packed_free(&trial);
}

static struct chooser new_chooser(const struct problem *p, const struct goal *goal,
                                  struct search *search)
{
    struct chooser c = {.problem = p};
    bool for_memory = goal->objective != OBJECTIVE_LATENCY || goal->memory_limit != UNLIMITED;
    begin_solver(&c.solver, p, goal->streams, for_memory, search);
    return c;
}

static void chooser_free(struct chooser *c)
{
    packed_free(&c->smallest);
    solver_free(&c->solver);
}

/* Adding a limit must not slow a schedule down if the one without the limit would have met it. */
static void try_without_limit(const struct chooser *c, uint64_t limit, struct packed *best)
{
    struct packed plain = new_packed(c->problem);
    fastest_timing(&c->solver, &plain.timing);
    uint64_t shortest = plain.timing.length;
    if (best->timing.length > shortest && best->timing.length - shortest < shortest / 16) {
        struct chooser other = new_chooser(
            c->problem,
            &(struct goal){OBJECTIVE_LATENCY, c->solver.streams, .memory_limit = UNLIMITED},
            c->solver.search);
        choose_for_latency(&other, &plain);
        if (plain.arena <= limit && plain.timing.length < best->timing.length)
            copy_packed(c->problem, best, &plain);
        chooser_free(&other);
    }
    packed_free(&plain);
}

static bool choose(struct chooser *c, const struct goal *goal, struct schedule *schedule)
{
    const struct problem *p = c->problem;
    struct packed best = new_packed(p);
    if (goal->objective == OBJECTIVE_BALANCED)
        choose_balanced(c, goal->memory_limit, &best);
    else if (goal->objective == OBJECTIVE_MEMORY)
        choose_for_memory(c, &best);
    else if (goal->memory_limit == UNLIMITED)
        choose_for_latency(c, &best);
    if (goal->objective != OBJECTIVE_BALANCED && goal->memory_limit != UNLIMITED &&
        best.arena > goal->memory_limit)
        choose_within(c, goal->memory_limit, &best);
    if (goal->objective == OBJECTIVE_LATENCY && goal->memory_limit != UNLIMITED)
        try_without_limit(c, goal->memory_limit, &best);
    build_schedule(p, &best.timing, best.offset, schedule);
    struct budget budget = new_budget(c->solver.search, "avoiding waits", STEPS_TO_AVOID_WAITS);
    uint64_t room = schedule->arena;
    if (goal->arena_factor > 1 && room < goal->memory_limit)
        room = MIN(MIN(room, GKP_MAX_BYTES / goal->arena_factor) * goal->arena_factor,
                   goal->memory_limit);
    avoid_reuse_waits(p, &best.timing, MAX(room, schedule->arena), &budget, schedule);
    schedule->cost_bound = cost_bound(p, c->solver.length_bound);
    schedule->memory_bound = c->solver.peak_bound;
    packed_free(&best);
    return schedule->arena <= goal->memory_limit;
}

bool choose_schedule(const struct problem *p, const struct goal *goal, struct search *search,
                     struct schedule *schedule)
{
    struct chooser c = new_chooser(p, goal, search);
    bool fits = choose(&c, goal, schedule);
    chooser_free(&c);
    end_search(search);
    return fits;
}

void add_trade_off(struct frontier *frontier, struct trade_off point)
{
    EACH(other, frontier->points)
        if (other->length <= point.length && other->arena <= point.arena)
            return;
    size_t kept = 0;
    EACH(other, frontier->points)
        if (other->length < point.length || other->arena < point.arena)
            frontier->points.items[kept++] = *other;
    frontier->points.count = kept;
    PUSH(frontier->points, point);
    for (; kept > 0 && frontier->points.items[kept - 1].length > point.length; kept--)
        frontier->points.items[kept] = frontier->points.items[kept - 1];
    frontier->points.items[kept] = point;
}

static struct trade_off add_point(struct chooser *c, struct goal goal, struct frontier *frontier)
{
    struct schedule schedule;
    choose(c, &goal, &schedule);
    struct trade_off point = {goal, schedule.length, .arena = schedule.arena};
    frontier->cost_bound = MAX(frontier->cost_bound, schedule.cost_bound);
    frontier->memory_bound = MAX(frontier->memory_bound, schedule.memory_bound);
    schedule_free(&schedule);
    add_trade_off(frontier, point);
    return point;
}

void find_frontier(const struct problem *p, uint32_t streams, struct search *search,
                   struct frontier *frontier)
{
    *frontier = (struct frontier){0};
    struct goal goal = {OBJECTIVE_LATENCY, streams, .memory_limit = UNLIMITED};
    struct chooser c = new_chooser(p, &goal, search);
    uint64_t most = add_point(&c, goal, frontier).arena;
    chooser_free(&c);

    goal.objective = OBJECTIVE_MEMORY;
    c = new_chooser(p, &goal, search);
    uint64_t least = add_point(&c, goal, frontier).arena;
    add_point(&c, (struct goal){OBJECTIVE_BALANCED, streams, .memory_limit = UNLIMITED}, frontier);
    /* The limits crowd towards the small end, where a little memory buys the most time. */
    for (uint64_t left = FRONTIER_LIMITS; left > 0 && most > least + 1; left--) {
        uint64_t limit = least + (uint64_t)((double)(most - least - 1) * (double)(left * left) /
                                            (double)((left + 1) * (left + 1)));
        limit = p->node_count <= SMALL ? most - 1 - (most - 1 - least) / (4 * left) : limit;
        most = add_point(&c, (struct goal){OBJECTIVE_LATENCY, streams, .memory_limit = limit},
                         frontier)
                   .arena;
    }
    chooser_free(&c);
    end_search(search);
}
