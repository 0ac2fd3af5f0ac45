#include "compiler/schedule/memory_plan.h"

#include "compiler/schedule/bounds.h"
#include "compiler/schedule/contention.h"
#include "compiler/schedule/lifetimes.h"
#include "compiler/schedule/problem.h"
#include "compiler/schedule/timings.h"

enum { MOST_STREAMS_OF_A_DEVICE = 60, ATTEMPTS_TO_FIT = 4, STEPS_TO_BOUND = 20000000 };

/* Adds a join between each segment and the next. */
static struct problem with_segments(const struct problem *p, const struct segments *segments)
{
    pair_list edges = {0};
    for (uint32_t op = 0; segments->count > 0 && op < p->op_count; op++) {
        if (segments->of[op] > 0)
            PUSH(edges, (struct pair){op, p->node_count + segments->of[op] - 1});
        if (segments->of[op] + 1 < segments->count)
            PUSH(edges, (struct pair){p->node_count + segments->of[op], op});
    }
    struct problem made = with_edges(p, MAX(segments->count, 1) - 1, &edges);
    free(edges.items);
    return made;
}

/* The state of a list schedule in which each exclusive engine takes the most urgent op that is
 * ready for it. with_chains turns the order that this gives into edges. */
struct queues {
    const struct problem *problem;
    uint64_t *urgency, now;
    uint32_t *missing, last[ENGINE_COUNT];
    bool is_busy[ENGINE_COUNT];
    heap waiting[ENGINE_COUNT], running;
    pair_list chains;
};

static void make_ready(struct queues *q, uint32_t node)
{
    if (node < q->problem->op_count && is_exclusive(engine_of(q->problem, node)))
        heap_push(&q->waiting[engine_of(q->problem, node)], q->urgency[node], node);
    else
        heap_push(&q->running, q->now + q->problem->duration[node], node);
}

static void start_waiting_ops(struct queues *q)
{
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++) {
        if (q->is_busy[engine] || q->waiting[engine].count == 0)
            continue;
        uint32_t op = heap_pop(&q->waiting[engine]).item;
        if (q->last[engine])
            PUSH(q->chains, (struct pair){op, q->last[engine] - 1});
        q->last[engine] = op + 1;
        q->is_busy[engine] = true;
        heap_push(&q->running, q->now + q->problem->duration[op], op);
    }
}

static struct problem with_chains(const struct problem *p)
{
    struct queues q = {p, critical_path_keys(p), .missing = NEW_ARRAY(uint32_t, p->node_count)};
    for (uint32_t node = 0; node < p->node_count; node++)
        if ((q.missing[node] = row_length(p->before, node)) == 0)
            make_ready(&q, node);
    for (start_waiting_ops(&q); q.running.count > 0; start_waiting_ops(&q))
        for (q.now = q.running.items[0].key;
             q.running.count > 0 && q.running.items[0].key == q.now;) {
            uint32_t node = heap_pop(&q.running).item;
            if (node < p->op_count)
                q.is_busy[engine_of(p, node)] = false;
            EACH_IN_ROW(next, p->after, node)
                if (--q.missing[*next] == 0)
                    make_ready(&q, *next);
        }
    struct problem made = with_edges(p, 0, &q.chains);
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        free(q.waiting[engine].items);
    free(q.urgency);
    free(q.missing);
    free(q.running.items);
    free(q.chains.items);
    return made;
}

static struct problem with_chains_in_order(const struct problem *p)
{
    uint32_t last[ENGINE_COUNT] = {0};
    pair_list chains = {0};
    for (uint32_t op = 0; op < p->op_count; op++) {
        if (is_exclusive(engine_of(p, op)) && last[engine_of(p, op)])
            PUSH(chains, (struct pair){op, last[engine_of(p, op)] - 1});
        last[engine_of(p, op)] = op + 1;
    }
    struct problem made = with_edges(p, 0, &chains);
    free(chains.items);
    return made;
}

struct planner {
    const struct memory_plan_request *request;
    struct search *search;
    const struct segments *segments;
    struct problem problem; /* with the joins of its segments, and its chains */
    index_list on_devices;
    uint32_t device_streams, all_streams,
        devices; /* `devices` has a bit for each with temporaries */
};

/* When each node starts if all ops start as soon as their streams and waits allow. */
static struct timing timing_of(const struct problem *p, const struct schedule *s)
{
    struct timing timing = new_timing(p);
    uint64_t *start = timing.start;
    find_starts(p, s, p->duration, start);
    for (const uint32_t *node = p->source_order; node < p->source_order + p->node_count; node++)
        EACH_IN_ROW(other, p->before, *node)
            start[*node] = MAX(start[*node], start[*other] + p->duration[*other]);
    order_by_start(p, &timing);
    return timing;
}

static void add_turn(struct memory_plan *plan, const struct span *ops, struct pair segments,
                     uint32_t distance)
{
    struct turn turn = {
        {ops[segments.row].first,
         ops[segments.item].first + ops[segments.item].count - ops[segments.row].first},
        distance};
    EACH(other, plan->turns)
        if (memcmp(other, &turn, sizeof turn) == 0)
            return;
    PUSH(plan->turns, turn);
}

/* Also predicts the interval between runs, which the busiest engine or the longest turn limits. */
static void find_turns(const struct planner *n, const struct packing *k, const struct schedule *s)
{
    const struct problem *timed = &k->timed;
    struct memory_plan *plan = k->plan;
    uint32_t in_flight = n->request->goal.in_flight;
    struct span *ops = NEW_ARRAY(struct span, n->segments->count);
    for (uint32_t position = timed->op_count; position-- > 0;) {
        ops[n->segments->of[s->order[position]]].first = position;
        ops[n->segments->of[s->order[position]]].count++;
    }
    for (uint32_t segment = 0; segment < n->segments->count; segment++)
        if (n->segments->in_turn[segment])
            add_turn(plan, ops, (struct pair){segment, segment}, 1);
    for (size_t i = 0; i < plan->rings.count; i++)
        if (plan->rings.items[i].copies < in_flight)
            add_turn(plan, ops, k->ring_segments.items[i], plan->rings.items[i].copies);
    struct timing timing = timing_of(timed, s);
    plan->interval = MAX(busiest_engine(&n->problem, n->device_streams), s->length / in_flight);
    EACH(turn, plan->turns) {
        uint64_t begin = UNLIMITED, end = 0;
        for (const uint32_t *op = s->order + turn->ops.first;
             op < s->order + turn->ops.first + turn->ops.count; op++) {
            begin = MIN(begin, timing.start[*op]);
            end = MAX(end, timing.start[*op] + timed->cost[*op]);
        }
        plan->interval = MAX(plan->interval, (end - begin) / turn->distance);
    }
    timing_free(&timing);
    free(ops);
}

/* The waits for reuse are found as if the places' arenas lay end to end. */
static void build_with_places(const struct planner *n, struct packing *k, struct schedule *s)
{
    struct problem *timed = &k->timed;
    uint64_t starts[GKP_PLACE_COUNT + 1] = {0};
    for (unsigned place = 0; place < GKP_PLACE_COUNT; place++)
        starts[place + 1] = starts[place] + k->plan->arenas[place];
    for (uint32_t temp = 0; timed->place && temp < timed->temp_count; temp++)
        k->offset[temp] += starts[timed->place[temp]];
    timed->streams_per_engine = n->device_streams;
    timed->free_streams = n->problem.device_time && timed->node_count <= MOST_NODES_FOR_FREE_STREAMS
                              ? n->device_streams
                              : 0;
    build_schedule(timed, &k->timing, k->offset, s);
    for (uint32_t temp = 0; timed->place && temp < timed->temp_count; temp++)
        k->offset[temp] -= starts[timed->place[temp]];
}

static void search_and_pack(const struct planner *n, struct goal goal, uint64_t *taken,
                            struct packing *k)
{
    struct problem of_devices = with_temporaries(&n->problem, &n->on_devices);
    struct schedule found;
    goal.streams = n->all_streams;
    choose_for_device(&of_devices, &goal, n->request->tuned, n->search, &found, taken);
    k->timed = with_costs(&n->problem, taken);
    k->timing = timing_of(&k->timed, &found);
    for (unsigned place = 0; place < GKP_PLACE_COUNT; place++) {
        if (n->request->goal.in_flight > 1 || n->devices != 1U << place) {
            pack_place(k, place);
            continue;
        }
        for (size_t i = 0; i < n->on_devices.count; i++)
            k->offset[n->on_devices.items[i]] = found.offset[i];
        k->plan->arenas[place] = found.arena;
    }
    schedule_free(&found);
    free_temporaries(&of_devices);
}

/* Packs the devices as if ops ran one at a time, and then starts each as early as those offsets
 * allow. Host memory is packed for the new times, so that no transfer waits for it. */
static void pack_in_order(const struct planner *n, uint64_t *taken, struct packing *k)
{
    const struct problem *p = &n->problem;
    uint64_t starts[GKP_MAX_DEVICES + 1] = {0};
    memcpy(taken, p->cost, p->op_count * sizeof *taken);
    k->timed = with_costs(p, taken);
    k->timing = new_timing(p);
    time_serially(&k->timed, p->source_order, &k->timing);
    for (unsigned device = 0; device < GKP_MAX_DEVICES; device++) {
        pack_place(k, device);
        starts[device + 1] = starts[device] + k->plan->arenas[device];
    }
    struct problem of_devices = with_temporaries(&k->timed, &n->on_devices);
    uint64_t *offset = NEW_ARRAY(uint64_t, of_devices.temp_count);
    for (uint32_t i = 0; i < of_devices.temp_count; i++)
        offset[i] = k->offset[n->on_devices.items[i]] +
                    starts[p->place ? p->place[n->on_devices.items[i]] : 0];
    uint32_t streams = n->request->tuned.streams;
    streams =
        n->all_streams - (streams && streams < n->device_streams ? n->device_streams - streams : 0);
    start_early(&of_devices, streams, offset, &k->timing);
    for (unsigned place = GKP_MAX_DEVICES; place < GKP_PLACE_COUNT; place++)
        pack_place(k, place);
    free(offset);
    free_temporaries(&of_devices);
}

static void schedule_and_pack(const struct planner *n, struct goal goal, struct schedule *s,
                              uint64_t *taken, struct memory_plan *plan)
{
    const struct problem *p = &n->problem;
    bool overlaps = n->request->goal.in_flight > 1;
    struct packing k = {n->request, n->segments, n->search, plan,
                        .offset = NEW_ARRAY(uint64_t, p->temp_count)};
    *plan = (struct memory_plan){.ring_of = overlaps ? NEW_ARRAY(uint32_t, p->temp_count) : NULL};
    if (n->request->keeps_order)
        pack_in_order(n, taken, &k);
    else
        search_and_pack(n, goal, taken, &k);
    build_with_places(n, &k, s);
    if (p->device_time)
        simulate_schedule(p, s, taken);
    free_costs(&k.timed);
    k.timed = with_costs(p, taken);
    retime_schedule(&k.timed, s);
    if (overlaps)
        find_turns(n, &k, s);
    free(s->offset);
    s->offset = k.offset;
    s->arena = 0;
    for (unsigned place = 0; place < GKP_MAX_DEVICES; place++)
        s->arena =
            MAX(s->arena, plan->arenas[place] +
                              (n->request->reserved_bytes ? n->request->reserved_bytes[place] : 0));
    free(k.ring_segments.items);
    timing_free(&k.timing);
    free_costs(&k.timed);
}

static void count_resources(struct planner *n)
{
    const struct problem *p = &n->problem;
    bool is_used[ENGINE_COUNT] = {true};
    uint32_t streams = n->request->goal.streams;
    n->device_streams = p->engine ? MIN(streams, MOST_STREAMS_OF_A_DEVICE) : streams;
    for (uint32_t op = 0; op < p->op_count; op++)
        is_used[engine_of(p, op)] = true;
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        n->all_streams += !is_used[engine] ? 0 : is_exclusive(engine) ? 1 : n->device_streams;
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        if (!p->place || p->place[temp] < GKP_MAX_DEVICES) {
            PUSH(n->on_devices, temp);
            n->devices |= 1U << (p->place ? p->place[temp] : 0);
        }
}

/* The bounds are for the original problem, since the chains and the segments are only choices. */
static void find_bounds(const struct planner *n, struct schedule *s)
{
    const struct problem *p = n->request->problem;
    struct problem of_devices = with_temporaries(p, &n->on_devices);
    struct budget budget = new_budget(n->search, "bounding the arena", STEPS_TO_BOUND);
    s->memory_bound = peak_bound(&of_devices, p->source_order, 0, &budget);
    s->cost_bound = p->device_time ? contended_length_bound(p, n->all_streams)
                                   : cost_bound(p, length_bound(p, n->all_streams));
    struct problem unshared = *p;
    unshared.device_time = NULL;
    s->cost_bound = MAX(s->cost_bound, busiest_engine(&unshared, n->device_streams));
    free_temporaries(&of_devices);
}

/* Offsets that were packed for one op at a time reuse bytes even where there is room, which keeps
 * ops from overlapping. So this runs the full search, and keeps its result if that is better. */
static void try_other_orders(const struct planner *n, struct goal goal, struct schedule *s,
                             uint64_t *taken, struct memory_plan *plan)
{
    if (n->device_streams == 1 || n->search->effort == 0 || goal.objective == OBJECTIVE_MEMORY)
        return;
    struct memory_plan_request request = *n->request;
    struct search quicker = {.effort = n->search->effort - 1};
    struct planner other = *n;
    struct schedule found;
    struct memory_plan found_memory_plan;
    uint64_t *found_taken = NEW_ARRAY(uint64_t, n->problem.op_count);
    request.keeps_order = false;
    other.request = &request;
    other.search = &quicker;
    goal.objective = OBJECTIVE_LATENCY;
    schedule_and_pack(&other, goal, &found, found_taken, &found_memory_plan);
    bool is_better =
        found.arena <= request.goal.memory_limit && found.length < s->length &&
        found_memory_plan.interval <= plan->interval &&
        found_memory_plan.arenas[GKP_PINNED] <= MAX(plan->arenas[GKP_PINNED], request.pinned_room);
    schedule_free(is_better ? s : &found);
    memory_plan_free(is_better ? plan : &found_memory_plan);
    if (is_better) {
        *s = found;
        *plan = found_memory_plan;
        memcpy(taken, found_taken, n->problem.op_count * sizeof *taken);
    }
    free(found_taken);
}

bool plan_memory(const struct memory_plan_request *request, struct search *search,
                 struct schedule *s, uint64_t *taken, struct memory_plan *plan)
{
    struct pool pool = {0};
    struct segments segments =
        request->goal.in_flight > 1 ? cut_into_segments(&pool, request) : (struct segments){0};
    struct goal goal = request->goal;
    uint64_t limit = goal.memory_limit;
    struct planner n = {request, search, .segments = &segments};
    struct problem segmented = with_segments(request->problem, n.segments);
    n.problem = (request->keeps_order ? with_chains_in_order : with_chains)(&segmented);
    count_resources(&n);
    goal.objective = overlaps_runs(goal.objective) ? OBJECTIVE_LATENCY : goal.objective;
    if (limit < GKP_MAX_BYTES)
        goal.memory_limit *= (uint64_t)MAX(__builtin_popcount(n.devices), 1);
    /* The searches limit only the devices' total for one run, so lower that until each arena fits.
     */
    for (int attempt = 0; schedule_and_pack(&n, goal, s, taken, plan),
             !request->keeps_order && s->arena > limit && attempt < ATTEMPTS_TO_FIT;
         attempt++) {
        goal.memory_limit =
            (uint64_t)((double)MIN(goal.memory_limit, s->peak) * (double)limit / (double)s->arena);
        if (attempt == ATTEMPTS_TO_FIT - 1)
            goal = (struct goal){OBJECTIVE_MEMORY, .memory_limit = UNLIMITED};
        schedule_free(s);
        memory_plan_free(plan);
    }
    if (!request->keeps_order)
        find_bounds(&n, s);
    else if (request->may_reorder && s->arena <= limit)
        try_other_orders(&n, goal, s, taken, plan);
    end_search(search);
    free(n.on_devices.items);
    free_edges(&n.problem);
    free_edges(&segmented);
    pool_free(&pool);
    return s->arena <= limit;
}

void memory_plan_free(struct memory_plan *plan)
{
    free(plan->rings.items);
    free(plan->ring_of);
    free(plan->turns.items);
    *plan = (struct memory_plan){0};
}
