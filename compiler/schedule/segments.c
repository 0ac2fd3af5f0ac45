/* Cuts an entry into segments for runs in flight. The ops are put in one topological order, in
 * which those that runs must take in turn lie close together, and each segment is a range of it.
 * `throughput` cuts only around those ops. `pipeline` solves a linear partition problem: a binary
 * search finds the least cost of the longest segment, and dynamic programming then finds the cuts
 * that the fewest bytes cross. */
#include "compiler/schedule/memory_plan.h"

enum { MOST_TURNS = 64, MOST_CANDIDATES = 1000 };

uint64_t busiest_engine(const struct problem *p, uint32_t streams)
{
    uint64_t costs[ENGINE_COUNT] = {0}, device_times[ENGINE_COUNT] = {0}, most = 0;
    for (uint32_t op = 0; op < p->op_count; op++) {
        costs[engine_of(p, op)] += p->cost[op];
        device_times[engine_of(p, op)] += p->device_time ? p->device_time[op] : 0;
    }
    for (unsigned engine = 0; engine < ENGINE_COUNT; engine++)
        most = MAX(most, is_exclusive(engine) ? costs[engine]
                                              : MAX(device_times[engine], costs[engine] / streams));
    return most;
}

enum rank { ARRIVING, BEFORE_TURNS, AMONG_TURNS, AFTER_TURNS, LEAVING };

static void spread_mark(const struct problem *p, bool forwards, bool *marks)
{
    for (uint32_t i = 0; i < p->node_count; i++) {
        uint32_t node = p->source_order[forwards ? i : p->node_count - 1 - i];
        EACH_IN_ROW(other, forwards ? p->before : p->after, node)
            marks[node] |= marks[*other];
    }
}

/* An enum rank for each op. Sorting by it keeps every dependency. */
static uint64_t *rank_ops(const struct memory_plan_request *request)
{
    const struct problem *p = request->problem;
    struct csr shared = request->shared;
    uint64_t *rank = NEW_ARRAY(uint64_t, p->op_count);
    bool *follows = NEW_ARRAY(bool, p->node_count), *leads = NEW_ARRAY(bool, p->node_count);
    for (uint32_t i = 0; i < shared.start[request->shared_count]; i++)
        follows[shared.items[i]] = leads[shared.items[i]] = true;
    spread_mark(p, true, follows);
    spread_mark(p, false, leads);
    for (uint32_t op = 0; op < p->op_count; op++) {
        unsigned stream_class = engine_of(p, op) % GKP_STREAM_CLASS_COUNT;
        rank[op] = !follows[op] ? BEFORE_TURNS : leads[op] ? AMONG_TURNS : AFTER_TURNS;
        if (stream_class == GKP_UPLOAD_STREAM && row_length(p->before, op) == 0 && !follows[op])
            rank[op] = ARRIVING;
        if (stream_class == GKP_DOWNLOAD_STREAM && row_length(p->after, op) == 0 && !leads[op])
            rank[op] = LEAVING;
    }
    free(follows);
    free(leads);
    return rank;
}

/* Cut i lies just before the op at position i of the order. */
struct op_sequence {
    uint32_t count, *order, *position;
    bool *is_forbidden; /* by cut: it would separate ops of one turn */
    bool *takes_turns;  /* by position */
    bool *is_wanted;    /* by cut: the engine changes there */
};

static struct op_sequence sequence_ops(struct pool *pool, const struct memory_plan_request *request)
{
    uint32_t count = request->problem->op_count, *reach = POOL_ARRAY(pool, uint32_t, count);
    struct op_sequence l = {count,
                            POOL_ARRAY(pool, uint32_t, count),
                            POOL_ARRAY(pool, uint32_t, count),
                            POOL_ARRAY(pool, bool, count + 1),
                            POOL_ARRAY(pool, bool, count + 1),
                            .is_wanted = POOL_ARRAY(pool, bool, count + 1)};
    uint64_t *rank = rank_ops(request);
    for (uint32_t i = 0; i < count; i++)
        l.order[i] = i;
    if (!request->keeps_order)
        sort_by_key(l.order, count, rank);
    for (uint32_t i = 0; i < count; i++) {
        l.position[l.order[i]] = i;
        l.is_wanted[i] = i > 0 && !request->keeps_order &&
                         rank[l.order[i - 1]] != rank[l.order[i]] &&
                         (rank[l.order[i - 1]] == ARRIVING || rank[l.order[i]] == LEAVING);
    }
    for (uint32_t row = 0; row < request->shared_count; row++) {
        uint32_t first = NONE, end = 0;
        EACH_IN_ROW(op, request->shared, row) {
            first = MIN(first, l.position[*op]);
            end = MAX(end, l.position[*op] + 1);
        }
        if (end > 0)
            reach[first] = MAX(reach[first], end);
    }
    for (uint32_t i = 0, end = 0; i < count; i++) {
        l.is_forbidden[i] = i < end;
        end = MAX(end, reach[i]);
        l.takes_turns[i] = i < end;
    }
    free(rank);
    return l;
}

static void cut_around_turns(struct op_sequence *l, bool *cuts)
{
    uint32_t turns = 0, first = NONE, end = 0;
    for (uint32_t i = 0; i < l->count; i++) {
        turns += l->takes_turns[i] && !l->is_forbidden[i];
        first = l->takes_turns[i] ? MIN(first, i) : first;
        end = l->takes_turns[i] ? i + 1 : end;
    }
    for (uint32_t i = first + 1; turns > MOST_TURNS && i < end; i++)
        l->takes_turns[i] = l->is_forbidden[i] = true;
    for (uint32_t i = 1; i < l->count; i++)
        cuts[i] = !l->is_forbidden[i] && (l->takes_turns[i] || l->takes_turns[i - 1]);
}

struct candidate {
    uint32_t cut;
    uint64_t cost; /* of all the ops before the cut */
    double crossing;
    bool is_forced;
};
typedef VECTOR(struct candidate) candidate_list;

/* The cuts worth considering. The first is the start of the order, and the last its end. */
static candidate_list list_candidates(const struct problem *p, const struct op_sequence *l,
                                      uint32_t most)
{
    double *change = NEW_ARRAY(double, l->count + 1), crossing = 0;
    uint64_t total = 0, cost = 0;
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        uint32_t first = NONE, last = 0;
        EACH_IN_ROW(user, p->users, temp) {
            first = MIN(first, l->position[*user]);
            last = MAX(last, l->position[*user]);
        }
        change[first + 1] += (double)p->size[temp];
        change[last + 1] -= (double)p->size[temp];
    }
    for (uint32_t op = 0; op < p->op_count; op++)
        total += p->duration[op];
    candidate_list all = {0};
    for (uint32_t i = 0; i <= l->count; cost += i < l->count ? p->duration[l->order[i]] : 0, i++) {
        bool is_forced = most >= 3 && l->is_wanted[i];
        crossing += change[i];
        if (i == 0 || i == l->count || is_forced ||
            (!l->is_forbidden[i] &&
             cost - all.items[all.count - 1].cost >= total / MOST_CANDIDATES))
            PUSH(all, (struct candidate){i, cost, crossing + 1, is_forced});
    }
    free(change);
    return all;
}

/* How many segments it takes if none may cost more than `longest`, or NONE. */
static uint32_t count_segments(const candidate_list *all, uint64_t longest)
{
    uint32_t count = 1;
    for (size_t start = 0, i = 1; i < all->count; i++) {
        if (all->items[i].cost - all->items[i - 1].cost > longest)
            return NONE;
        if (all->items[i - 1].is_forced || all->items[i].cost - all->items[start].cost > longest) {
            start = i - 1;
            count++;
        }
    }
    return count;
}

struct partial_cut {
    double crossing; /* the bytes that cross its cuts; 0 if there is no such way to cut */
    uint32_t from;
};

static void cut_where_least_crosses(const candidate_list *all, uint32_t most, uint64_t longest,
                                    bool *cuts)
{
    size_t count = all->count, best = 0;
    struct partial_cut *table =
        NEW_ARRAY(struct partial_cut, (most + 1) * count); /* by segments, and last cut */
    table->crossing = 1;
    for (size_t segments = 1; segments <= most; segments++) {
        struct partial_cut *own = table + segments * count, *fewer = own - count;
        for (size_t to = 1; to < count; to++)
            for (size_t from = to;
                 from-- > 0 && all->items[to].cost - all->items[from].cost <= longest;) {
                double crossing = fewer[from].crossing + all->items[to].crossing;
                if (fewer[from].crossing > 0 &&
                    (own[to].crossing == 0 || crossing < own[to].crossing))
                    own[to] = (struct partial_cut){crossing, (uint32_t)from};
                if (all->items[from].is_forced)
                    break;
            }
        if (own[count - 1].crossing > 0 &&
            (!best || own[count - 1].crossing < table[best * count + count - 1].crossing))
            best = segments;
    }
    for (size_t at = count - 1; best > 1; best--)
        cuts[all->items[at = table[best * count + at].from].cut] = true;
    free(table);
}

static void cut_evenly(const struct problem *p, const struct goal *goal,
                       const struct op_sequence *l, bool *cuts)
{
    candidate_list all = list_candidates(p, l, goal->in_flight);
    uint64_t low = busiest_engine(p, goal->streams), high = MAX(low, all.items[all.count - 1].cost);
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (count_segments(&all, middle) <= goal->in_flight)
            high = middle;
        else
            low = middle + 1;
    }
    cut_where_least_crosses(&all, goal->in_flight, high + high / 50, cuts);
    free(all.items);
}

struct segments cut_into_segments(struct pool *pool, const struct memory_plan_request *request)
{
    const struct goal *goal = &request->goal;
    struct pool scratch = {0};
    struct op_sequence l = sequence_ops(&scratch, request);
    bool *cuts = POOL_ARRAY(&scratch, bool, l.count + 1);
    struct segments segments = {0, POOL_ARRAY(pool, uint32_t, l.count),
                                POOL_ARRAY(pool, bool, l.count + 1)};
    if (goal->objective == OBJECTIVE_PIPELINE)
        cut_evenly(request->problem, goal, &l, cuts);
    else
        cut_around_turns(&l, cuts);
    for (uint32_t i = 0; i < l.count; i++) {
        segments.count += i == 0 || cuts[i];
        segments.of[l.order[i]] = segments.count - 1;
        segments.in_turn[segments.count - 1] =
            goal->objective == OBJECTIVE_PIPELINE || l.takes_turns[i];
    }
    pool_free(&scratch);
    return segments;
}
