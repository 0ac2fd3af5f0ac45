/* Schedules for a device on which ops slow each other down. The searches need fixed durations, so
 * they get those of a simulated list schedule, on the fewest streams that are about as fast as any
 * number. The schedule that they find is then simulated in turn. */
#include "compiler/schedule/bounds.h"
#include "compiler/schedule/contention.h"
#include "compiler/schedule/objectives.h"

/* The model is not accurate to 1%, so lengths that are closer than that count as equal. */
static bool is_clearly_shorter(uint64_t a, uint64_t b)
{
    return a + a / 100 < b;
}

struct attempt {
    struct schedule schedule;
    uint64_t *taken;
    bool fits;
};

static void attempt_free(struct attempt *attempt)
{
    schedule_free(&attempt->schedule);
    free(attempt->taken);
}

static struct attempt make_attempt(const struct problem *p, struct goal goal, uint32_t streams,
                                   struct search *search)
{
    struct attempt a = {.taken = NEW_ARRAY(uint64_t, p->op_count)};
    uint32_t allowed = goal.streams;
    goal.streams = streams;
    if (!p->device_time) {
        a.fits = choose_schedule(p, &goal, search, &a.schedule);
        memcpy(a.taken, p->cost, p->op_count * sizeof *a.taken);
        return a;
    }
    simulate_list_schedule(p, streams, a.taken);
    struct problem timed = with_costs(p, a.taken);
    /* Streams are only edges in a CUDA graph, and fewer needless edges leave the GPU more choice.
     */
    timed.free_streams = p->node_count <= MOST_NODES_FOR_FREE_STREAMS ? allowed : 0;
    a.fits = choose_schedule(&timed, &goal, search, &a.schedule);
    free_costs(&timed);
    simulate_schedule(p, &a.schedule, a.taken);
    timed = with_costs(p, a.taken);
    retime_schedule(&timed, &a.schedule);
    free_costs(&timed);
    return a;
}

/* Keeps one of the two in `best`, and says whether that is the new one. */
static bool keep_if(bool better, struct attempt *best, struct attempt other)
{
    attempt_free(better ? best : &other);
    if (better)
        *best = other;
    return better;
}

/* Halves the streams while that is no slower. `*promised` gets the simulated length on those that
 * are left. */
static uint32_t count_useful_streams(const struct problem *p, uint32_t most, bool is_fixed,
                                     uint64_t *promised)
{
    uint64_t *taken = NEW_ARRAY(uint64_t, p->op_count);
    uint64_t shortest = *promised = simulate_list_schedule(p, most, taken);
    uint32_t useful = most;
    for (uint32_t streams = most; !is_fixed && (streams /= 2) > 0; useful = streams) {
        uint64_t length = simulate_list_schedule(p, streams, taken);
        if (is_clearly_shorter(shortest, length))
            break;
        shortest = MIN(shortest, length);
        *promised = length;
    }
    free(taken);
    return useful;
}

static double product(const struct attempt *a)
{
    return (double)a->schedule.length * (double)a->schedule.arena;
}

static struct attempt choose_streams(const struct problem *p, const struct goal *goal,
                                     bool fixed_streams, struct search *search)
{
    uint64_t promised;
    uint32_t streams = count_useful_streams(p, goal->streams, fixed_streams, &promised);
    struct attempt best = make_attempt(p, *goal, streams, search);
    /* To save memory, the search moves ops into gaps that only fixed durations leave. If that turns
     * out slower, try the plain list schedule. */
    if (goal->objective == OBJECTIVE_LATENCY && search->effort > 0 &&
        is_clearly_shorter(promised, best.schedule.length)) {
        struct attempt plain = make_attempt(p, *goal, streams, &(struct search){.effort = 0});
        plain.schedule.memory_bound = best.schedule.memory_bound;
        keep_if(plain.fits && is_clearly_shorter(plain.schedule.length, best.schedule.length),
                &best, plain);
    }
    /* Durations from a crowded device make running alone look slower than it is, so try fewer
     * streams. */
    while (goal->objective == OBJECTIVE_BALANCED && !fixed_streams && (streams /= 2) > 0) {
        struct attempt other = make_attempt(p, *goal, streams, search);
        if (!keep_if(other.fits && (!best.fits || product(&other) <= product(&best)), &best, other))
            break;
    }
    return best;
}

bool choose_for_device(const struct problem *p, const struct goal *goal,
                       struct tuned_parameters tuned, struct search *search,
                       struct schedule *schedule, uint64_t *taken)
{
    struct goal narrowed = *goal;
    narrowed.streams = tuned.streams ? MIN(tuned.streams, goal->streams) : goal->streams;
    narrowed.arena_factor = tuned.arena_factor;
    struct attempt best = p->device_time ? choose_streams(p, &narrowed, tuned.streams > 0, search)
                                         : make_attempt(p, narrowed, narrowed.streams, search);
    if (p->device_time)
        best.schedule.cost_bound = contended_length_bound(p, goal->streams);
    else if (narrowed.streams < goal->streams)
        best.schedule.cost_bound = cost_bound(p, length_bound(p, goal->streams));
    *schedule = best.schedule;
    memcpy(taken, best.taken, p->op_count * sizeof *taken);
    free(best.taken);
    return best.fits;
}

void find_frontier_for_device(const struct problem *p, uint32_t streams, struct search *search,
                              struct frontier *frontier)
{
    struct frontier unshared;
    find_frontier(p, streams, search, p->device_time ? &unshared : frontier);
    if (!p->device_time)
        return;
    *frontier = (struct frontier){.cost_bound = contended_length_bound(p, streams),
                                  .memory_bound = unshared.memory_bound};
    uint64_t *taken = NEW_ARRAY(uint64_t, p->op_count);
    EACH(point, unshared.points) {
        struct schedule s;
        if (choose_for_device(p, &point->goal, (struct tuned_parameters){0}, search, &s, taken))
            add_trade_off(frontier, (struct trade_off){point->goal, s.length, .arena = s.arena});
        schedule_free(&s);
    }
    free(taken);
    free(unshared.points.items);
}
