/* Greedy eviction, like Belady's rule weighted by size and cost. At the first step that is over the
 * cap, it evicts the value that frees the most for what it costs to restore just before its next
 * use. The whole sequence is known, so it also knows which inputs will be live then. It may fail
 * where a sequence that fits exists. */
#include <math.h>

#include "compiler/passes/remat_sequence.h"

enum {
    STEPS_FOR_A_PICK = 1500, /* a longer sequence gets several evictions for each evaluation */
    USUAL_REACH = 48,        /* the most recomputations to restore one value */
    FULL_REACH = 4096,
    LONG = 30000, /* beyond this many steps, few values are looked at */
    MOST_GROWTH = 6
};

struct prefix_sums {
    uint32_t count; /* of the steps before this that are over the cap */
    double excess;
    uint64_t returning; /* the bytes that this round's evictions bring back here */
};

struct evictor {
    struct remat_sequence *sequence;
    const struct remat_problem *problem;
    uint64_t cap;
    struct eviction_weights weights;
    struct budget *budget;
    VECTOR(struct prefix_sums) sums; /* by step */
    index_list live;                 /* live ranges that have begun; some may have ended */
    VECTOR(uint8_t) statuses;        /* by live range */
    uint64_t *stamps, stamp;         /* by value: the restoration that has provided it */
    VECTOR(struct keyed) additions;
    uint64_t work;
};

enum range_status { OPEN, EVICTED, HELD };

/* How to have a value back before the step `until`, after evicting it at the step `at`. */
struct restoration {
    uint32_t at, until, reach;
    uint64_t allowance, kept, fetched; /* bytes */
    double cost;
    index_list instructions, held, provided;
};

static bool fits_window(const struct evictor *e, const struct restoration *r, uint32_t instruction)
{
    uint32_t op = e->sequence->states.items[r->until].op;
    return instruction != NONE && e->problem->instructions[instruction].first <= op &&
           op <= e->problem->instructions[instruction].last;
}

static const struct live_range *live_range_before(struct evictor *e, uint32_t value, uint32_t step)
{
    const struct live_range *all = e->sequence->live_ranges.items, *found = NULL;
    for (uint32_t i = e->sequence->first_live_range[value]; i != NONE && all[i].start < step;
         i = all[i].later, e->work++)
        found = &all[i];
    return found;
}

static bool host_has_room(struct evictor *e, const struct restoration *r,
                          const struct live_range *from)
{
    uint64_t more = r->fetched + e->problem->values[from->value].size;
    if (e->problem->host_limit == UNLIMITED ||
        e->sequence->host_peak + more <= e->problem->host_limit ||
        is_fetch(e->problem, e->sequence->steps.items[from->start]))
        return true;
    uint32_t step = from->start;
    while (step <= r->until &&
           e->sequence->states.items[step].spilled + more <= e->problem->host_limit)
        step++;
    e->work += step - from->start;
    return step > r->until;
}

/* The time of a spill and a fetch that computation cannot hide; infinite if the value cannot be
 * fetched. */
static double price_fetch(struct evictor *e, const struct restoration *r, uint32_t value,
                          const struct live_range *from)
{
    uint32_t instruction = e->problem->values[value].fetch;
    if (!from || !fits_window(e, r, instruction) || !host_has_room(e, r, from))
        return INFINITY;
    const struct step_state *states = e->sequence->states.items;
    double transfer = (double)e->problem->instructions[instruction].cost,
           at = (double)states[r->at].clock;
    double back =
        MAX(transfer - ((double)states[r->until].clock - at), transfer * e->weights.fetch_price);
    if (is_fetch(e->problem, e->sequence->steps.items[from->start]))
        return back;
    double before = MAX(at - (double)states[from->start + 1].clock, 0);
    return back + MAX(transfer - before, transfer * e->weights.fetch_price);
}

static void mark_provided(struct evictor *e, struct restoration *r, uint32_t value)
{
    if (e->stamps[value] != e->stamp)
        PUSH(r->provided, value);
    e->stamps[value] = e->stamp;
}

static void provide(struct evictor *e, struct restoration *r, uint32_t value, double most);

/* Adds the value's recompute set and what that needs, or changes nothing if the cost would be over
 * `most`. */
static bool compute_again(struct evictor *e, struct restoration *r, uint32_t value, double discount,
                          double most)
{
    const struct remat_problem *p = e->problem;
    uint32_t instruction = p->values[value].recompute_set;
    if (!fits_window(e, r, instruction) || r->reach == 0)
        return false;
    struct restoration before = *r;
    r->reach--;
    r->cost += (double)p->instructions[instruction].cost * discount *
               (p->instructions[instruction].is_upload ? MIN(e->weights.fetch_price, 1) : 1);
    EACH_IN_ROW(made, p->makes, instruction)
        mark_provided(e, r, *made);
    EACH_IN_ROW(needed, p->needs, instruction)
        if (r->cost <= most)
            provide(e, r, *needed, most);
    PUSH(r->instructions, instruction);
    if (r->cost <= most && (r->kept <= MAX(before.kept, r->allowance) || isinf(most)))
        return true;
    while (r->provided.count > before.provided.count)
        e->stamps[r->provided.items[--r->provided.count]] = 0;
    r->instructions.count = before.instructions.count;
    r->held.count = before.held.count;
    r->cost = before.cost;
    r->kept = before.kept;
    r->fetched = before.fetched;
    return false;
}

static bool restore(struct evictor *e, struct restoration *r, uint32_t value,
                    const struct live_range *from, double discount, double most)
{
    double fetching = price_fetch(e, r, value, from) * discount;
    mark_provided(e, r, value);
    if (compute_again(e, r, value, discount, MIN(most, r->cost + fetching)))
        return true;
    if (isinf(fetching))
        return false;
    r->cost += fetching;
    r->fetched += e->problem->values[value].size;
    PUSH(r->instructions, e->problem->values[value].fetch);
    return true;
}

/* Makes an input of a recomputation available. If its live range has ended, that is extended where
 * it does little harm or there is no other way; otherwise the input is restored too. */
static void provide(struct evictor *e, struct restoration *r, uint32_t value, double most)
{
    e->work += 8;
    if (e->stamps[value] == e->stamp)
        return;
    const struct live_range *all = e->sequence->live_ranges.items;
    const struct live_range *from = live_range_before(e, value, r->until);
    bool is_away = !from || e->statuses.items[from - all] == EVICTED;
    uint32_t end = is_away ? 0 : MIN(from->end + 1, r->until);
    uint64_t size = e->problem->values[value].size, across = end <= r->at ? size : 0;
    bool is_harmless =
        !is_away && (size <= r->allowance - MIN(r->kept, r->allowance) ||
                     (!across && e->sums.items[end].count == e->sums.items[r->until].count));
    bool comes_again = (from ? from->later : e->sequence->first_live_range[value]) != NONE;
    if (!is_harmless && restore(e, r, value, from, comes_again ? e->weights.repeat_price : 1, most))
        return;
    if (!is_harmless && !isinf(most) &&
        fits_window(e, r, e->problem->values[value].recompute_set) && r->reach > 0)
        r->cost = INFINITY;
    mark_provided(e, r, value);
    r->kept += across;
    if (from)
        PUSH(r->held, (uint32_t)(from - all));
}

/* The step of its first use from `step` on. */
static uint32_t next_use(const struct remat_sequence *s, struct live_range *live_range,
                         uint32_t step)
{
    while (s->uses.items[live_range->use].item < step)
        live_range->use = s->uses.items[live_range->use].row;
    return s->uses.items[live_range->use].item;
}

static double worth(const struct evictor *e, const struct restoration *r, uint64_t freed)
{
    const struct prefix_sums *from = &e->sums.items[r->at], *to = &e->sums.items[r->until];
    double count = MAX(to->count - from->count, 1), usual = (to->excess - from->excess) / count;
    double root = sqrt(count), weights[] = {1, sqrt(root), root, count};
    return MIN((double)freed, MAX(2 * usual, 1)) * weights[e->weights.distance_weight];
}

/* Fills `r`, and returns its cost divided by its worth; or infinity if that cannot beat `rival`. */
static double weigh_eviction(struct evictor *e, uint32_t live_range, double rival,
                             struct restoration *r)
{
    struct live_range *own = &e->sequence->live_ranges.items[live_range];
    uint64_t size = e->problem->values[own->value].size;
    r->until = next_use(e->sequence, own, r->at);
    r->allowance = (uint64_t)((double)size * e->weights.kept_fraction);
    r->instructions.count = r->held.count = r->provided.count = 0;
    r->kept = r->fetched = 0;
    r->cost = 1;
    e->stamp++;
    e->work += 30;
    if (r->until == r->at || !restore(e, r, own->value, own, 1, rival * worth(e, r, size)) ||
        r->kept >= size)
        return INFINITY;
    return r->cost / worth(e, r, size - r->kept);
}

static uint32_t choose_live_range(struct evictor *e, uint32_t reach, size_t most,
                                  struct restoration *best)
{
    struct restoration trial = {.at = best->at};
    double least = INFINITY;
    uint32_t chosen = NONE;
    size_t i = e->live.count > most ? draw_below(e->budget, (uint32_t)e->live.count) : 0;
    for (size_t left = e->live.count, seen = 0; left > 0 && (seen < most || chosen == NONE);
         left--) {
        uint32_t live_range = e->live.items[i %= e->live.count];
        if (e->sequence->live_ranges.items[live_range].end <= best->at ||
            e->statuses.items[live_range] != OPEN) {
            e->live.items[i] = e->live.items[--e->live.count];
            continue;
        }
        double luck = draw_fraction(e->budget), factor = 1 + e->weights.noise * luck * luck;
        trial.reach = reach;
        double score = factor * weigh_eviction(e, live_range, least / factor, &trial);
        if (score < least) {
            struct restoration other = *best;
            *best = trial;
            trial = other;
            least = score;
            chosen = live_range;
        }
        seen++;
        i++;
    }
    free(trial.instructions.items);
    free(trial.held.items);
    free(trial.provided.items);
    return chosen;
}

/* Evicts the best candidate at that step, and returns the bytes that this frees. */
static uint64_t evict_best(struct evictor *e, uint32_t step)
{
    struct remat_sequence *s = e->sequence;
    struct restoration restoration = {.at = step};
    size_t most = s->steps.count > LONG ? 32 : 1024;
    uint32_t chosen = choose_live_range(e, USUAL_REACH, most, &restoration);
    chosen = chosen == NONE ? choose_live_range(e, FULL_REACH, most, &restoration) : chosen;
    uint64_t freed = 0;
    if (chosen != NONE) {
        freed = e->problem->values[s->live_ranges.items[chosen].value].size - restoration.kept;
        e->sums.items[restoration.until].returning += freed;
        EACH(held, restoration.held)
            e->statuses.items[*held] = e->statuses.items[*held] == EVICTED ? EVICTED : HELD;
        e->statuses.items[chosen] = EVICTED;
        EACH(instruction, restoration.instructions)
            PUSH(e->additions, (struct keyed){restoration.until, *instruction});
    }
    free(restoration.instructions.items);
    free(restoration.held.items);
    free(restoration.provided.items);
    return freed;
}

static void begin_round(struct evictor *e)
{
    const struct remat_sequence *s = e->sequence;
    struct prefix_sums sums = {0};
    e->sums.count = e->statuses.count = e->live.count = e->additions.count = 0;
    RESERVE(e->statuses, s->live_ranges.count);
    memset(e->statuses.items, OPEN, s->live_ranges.count);
    EACH(state, s->states) {
        PUSH(e->sums, sums);
        sums.count += state->live_bytes > e->cap;
        sums.excess += (double)(state->live_bytes - MIN(state->live_bytes, e->cap));
    }
}

/* Makes up to `picks` evictions from the step `from` on. Returns the step at which none was
 * possible, or NONE. */
static uint32_t run_round(struct evictor *e, uint32_t from, size_t picks)
{
    struct remat_sequence *s = e->sequence;
    size_t unborn = s->live_ranges.count;
    uint64_t freed = 0;
    begin_round(e);
    for (uint32_t step = from; step < s->steps.count && picks > 0; step++) {
        freed -= e->sums.items[step].returning;
        for (; picks > 0 && s->states.items[step].live_bytes > e->cap + freed; picks--) {
            for (; unborn > 0 && s->live_ranges.items[unborn - 1].start < step; unborn--)
                if (s->live_ranges.items[unborn - 1].end > step)
                    PUSH(e->live, (uint32_t)unborn - 1);
            uint64_t more = evict_best(e, step);
            if (more == 0 && e->additions.count == 0)
                return step;
            picks = more ? picks : 1;
            freed += more;
        }
    }
    edit_steps(s, e->additions.items, e->additions.count);
    return NONE;
}

static struct evictor new_evictor(struct remat_sequence *s, uint64_t cap,
                                  struct eviction_weights weights, struct budget *budget)
{
    return (struct evictor){s,      s->problem,
                            cap,    weights,
                            budget, .stamps = NEW_ARRAY(uint64_t, s->problem->value_count)};
}

static void end_evictor(struct evictor *e)
{
    spend(e->budget, e->work);
    free(e->sums.items);
    free(e->live.items);
    free(e->statuses.items);
    free(e->stamps);
    free(e->additions.items);
}

/* Near the least possible cap, restoring a value evicts others without end, so growth is limited.
 */
bool evict_to_cap(struct remat_sequence *s, uint64_t cap, struct eviction_weights weights,
                  struct budget *budget, uint32_t *stuck)
{
    struct evictor e = new_evictor(s, cap, weights, budget);
    size_t most = MOST_GROWTH * (size_t)s->problem->op_count + 100, rounds = 0;
    *stuck = NONE;
    for (; s->peak > cap && *stuck == NONE && s->steps.count < most && rounds < MIN(most, 3000);
         rounds++) {
        size_t picks = (1 + s->steps.count / STEPS_FOR_A_PICK) << MIN(rounds / 200, 8);
        *stuck = run_round(&e, 0, s->problem->host_limit == UNLIMITED || rounds > 1000 ? picks : 1);
        e.work += steps_to_evaluate(s) + 4 * s->steps.count;
    }
    end_evictor(&e);
    return s->peak <= cap && s->host_peak <= s->problem->host_limit;
}

void evict_one_more(struct remat_sequence *s, uint32_t step, struct eviction_weights weights,
                    struct budget *budget)
{
    uint64_t live_bytes = s->states.items[step].live_bytes;
    struct evictor e = new_evictor(s, live_bytes - live_bytes / 16, weights, budget);
    run_round(&e, step, 1);
    e.work += steps_to_evaluate(s);
    end_evictor(&e);
}
