/* Ruin-and-recreate local search over sequences. It starts from the best of several greedy ones.
 * Each change removes a few restoring steps or adds some, and makes the result fit again with other
 * weights. A result that is slightly longer is accepted too, less so as the budget runs out. */
#include "compiler/passes/remat_sequence.h"

static const struct eviction_weights weight_presets[] = {
    {1, 0.1, 0.3, 0, 2},   {0.05, 0.1, 0.3, 0, 2}, {0.3, 0.1, 1, 0, 3},
    {100, 0.1, 0.1, 0, 1}, {0.1, 0.6, 0.6, 0, 3},  {1, 0.01, 1, 0, 0},
};

static bool has_room(const struct remat_sequence *s, const struct live_range *before, uint32_t end,
                     uint64_t size, uint64_t cap, uint64_t *work)
{
    /* Steps without room mostly come in long runs, so a coarse scan goes first. */
    for (uint32_t stride = 16; stride > 0; stride /= 16)
        for (uint32_t step = before->free_from; step < end; step += stride, ++*work)
            if (s->states.items[step].live_bytes + size > cap)
                return false;
    return true;
}

/* Marks a restoring step dead if its values fit without eviction. Its live ranges are from `made`
 * up to `end`. */
static bool drop_if_needless(struct remat_sequence *s, const struct live_range *made,
                             const struct live_range *end, uint64_t cap, uint64_t *work)
{
    const struct live_range *all = s->live_ranges.items;
    uint64_t size = 0;
    for (const struct live_range *own = made; own < end; own++) {
        if (own->end == own->start)
            continue;
        size += s->problem->values[own->value].size;
        if (own->earlier == NONE || s->states.items[all[own->earlier].start].is_dead ||
            !has_room(s, &all[own->earlier], own->start, size, cap, work))
            return false;
    }
    for (const struct live_range *own = made; own < end; own++)
        for (uint32_t step = own->end > own->start ? all[own->earlier].free_from : own->start;
             step < own->start; step++, ++*work)
            s->states.items[step].live_bytes += s->problem->values[own->value].size;
    return s->states.items[made->start].is_dead = true;
}

/* Drops the restoring steps whose values could have stayed live, the most costly for each byte
 * first. */
static bool prune(struct remat_sequence *s, uint64_t cap, double noise, struct budget *budget)
{
    VECTOR(struct keyed) order = {0};
    const struct live_range *all = s->live_ranges.items;
    for (uint32_t i = 0; i < s->live_ranges.count; i++) {
        uint32_t instruction = s->steps.items[all[i].start];
        if (instruction < s->problem->op_count || (i > 0 && all[i - 1].start == all[i].start))
            continue;
        uint64_t size = 1;
        EACH_IN_ROW(value, s->problem->makes, instruction)
            size += s->problem->values[*value].size;
        double rate = (double)s->problem->instructions[instruction].cost / (double)size *
                      (1 + noise * draw_fraction(budget));
        PUSH(order, (struct keyed){~(uint64_t)MIN(rate * 1e6, 1e18), i});
    }
    sort_keyed(order.items, order.count);
    uint64_t work = 60 * order.count, most = 200 * steps_to_evaluate(s);
    bool has_dropped = false;
    for (size_t i = 0; i < order.count && work < most; i++) {
        const struct live_range *made = all + order.items[i].item;
        has_dropped |= drop_if_needless(
            s, made, made + row_length(s->problem->makes, s->steps.items[made->start]), cap, &work);
    }
    free(order.items);
    if (has_dropped)
        edit_steps(s, NULL, 0);
    spend(budget, work + has_dropped * steps_to_evaluate(s));
    return has_dropped;
}

struct snapshot {
    index_list steps;
    uint64_t length;
};

static void keep(struct snapshot *kept, const struct remat_sequence *s, uint64_t length)
{
    kept->steps.count = 0;
    APPEND(kept->steps, s->steps.items, s->steps.count);
    kept->length = length;
}

static uint64_t length_of(const struct remat_sequence *s, uint64_t cap, struct budget *budget)
{
    spend(budget,
          steps_to_evaluate(s) / (s->problem->first_fetch < s->problem->instruction_count ? 1 : 3));
    return s->peak <= cap && s->host_peak <= s->problem->host_limit ? time_sequence(s, cap, NULL)
                                                                    : UNLIMITED;
}

static void keep_if_shorter(struct snapshot *best, const struct remat_sequence *s, uint64_t cap,
                            struct budget *budget)
{
    uint64_t length = length_of(s, cap, budget);
    if (length < best->length)
        keep(best, s, length);
}

static void start_afresh(struct remat_sequence *s)
{
    for (size_t step = 0; step < s->steps.count; step++)
        s->states.items[step].is_dead = true;
    edit_steps(s, NULL, 0);
}

bool fit_sequence(struct remat_sequence *s, uint64_t cap, struct budget *budget, uint32_t *stuck)
{
    struct snapshot best = {.length = UNLIMITED};
    size_t tries = COUNT_OF(weight_presets) + (s->steps.count > s->problem->op_count);
    for (size_t i = 0; i < tries && (budget->left > 0 || (best.length == UNLIMITED && i < 2));
         i++) {
        if (i > 0)
            start_afresh(s);
        if (!evict_to_cap(s, cap, weight_presets[i % COUNT_OF(weight_presets)], budget, stuck))
            continue;
        keep_if_shorter(&best, s, cap, budget);
        for (int round = 0; round < 4 && s->peak <= cap && prune(s, cap, 0, budget); round++)
            keep_if_shorter(&best, s, cap, budget);
    }
    if (best.length != UNLIMITED)
        set_steps(s, &best.steps);
    free(best.steps.items);
    return best.length != UNLIMITED;
}

static struct eviction_weights draw_weights(struct budget *budget)
{
    static const double prices[] = {0.02, 0.1, 0.3, 1, 100}, noises[] = {0.2, 1, 5, 30};
    struct eviction_weights weights = {prices[draw_below(budget, COUNT_OF(prices))],
                                       .kept_fraction = 0.1};
    weights.kept_fraction = draw_below(budget, 3) ? 0.1 : draw_fraction(budget);
    weights.repeat_price = draw_fraction(budget);
    weights.noise = noises[draw_below(budget, COUNT_OF(noises))];
    weights.distance_weight = draw_below(budget, 4);
    return weights;
}

/* Removes a few restoring steps at random, with a bias to costly ones, and sometimes those just
 * before them. */
static void take_out(struct remat_sequence *s, struct budget *budget)
{
    const struct remat_problem *p = s->problem;
    index_list restoring = {0};
    for (uint32_t step = 0; step < s->steps.count; step++)
        if (s->steps.items[step] >= p->op_count)
            PUSH(restoring, step);
    for (uint32_t left = 1 + draw_below(budget, 3); restoring.count > 0 && left > 0; left--) {
        uint32_t i = draw_below(budget, (uint32_t)restoring.count);
        for (uint32_t rivals = draw_below(budget, 4); rivals > 0; rivals--) {
            uint32_t other = draw_below(budget, (uint32_t)restoring.count);
            if (p->instructions[s->steps.items[restoring.items[other]]].cost >
                p->instructions[s->steps.items[restoring.items[i]]].cost)
                i = other;
        }
        uint32_t more = draw_below(budget, 4) ? 0 : draw_below(budget, 6);
        for (uint32_t k = i - MIN(i, more); k <= i; k++)
            s->states.items[restoring.items[k]].is_dead = true;
    }
    free(restoring.items);
    edit_steps(s, NULL, 0);
    spend(budget, steps_to_evaluate(s));
}

static uint32_t draw_full_step(const struct remat_sequence *s, struct budget *budget)
{
    uint32_t step = draw_below(budget, (uint32_t)s->steps.count);
    for (uint32_t rivals = 1U << draw_below(budget, 7); rivals > 0; rivals--) {
        uint32_t other = draw_below(budget, (uint32_t)s->steps.count);
        step = s->states.items[other].live_bytes > s->states.items[step].live_bytes ? other : step;
    }
    return step;
}

/* A needless step may leave room that hides a transfer, so the sequence is timed both before and
 * after pruning. */
static uint64_t try_change(struct remat_sequence *s, uint64_t cap, struct snapshot *trial,
                           struct budget *budget)
{
    struct eviction_weights weights = draw_weights(budget);
    uint32_t stuck, kind = draw_below(budget, 4);
    if (kind < 2)
        for (uint32_t left = 1 + draw_below(budget, 3); left > 0; left--)
            evict_one_more(s, draw_full_step(s, budget), weights, budget);
    if (kind > 0)
        take_out(s, budget);
    trial->length = UNLIMITED;
    if (!evict_to_cap(s, cap, weights, budget, &stuck))
        return UNLIMITED;
    keep_if_shorter(trial, s, cap, budget);
    for (int round = 0; round < 2 && s->peak <= cap && prune(s, cap, weights.noise, budget);
         round++)
        keep_if_shorter(trial, s, cap, budget);
    return trial->length;
}

void speed_up_sequence(struct remat_sequence *s, uint64_t cap, struct budget *budget)
{
    struct snapshot best = {0}, current = {0}, trial = {0};
    uint64_t ideal = 0, all = budget->left;
    for (uint32_t op = 0; op < s->problem->op_count; op++)
        ideal += s->problem->instructions[op].is_upload ? 0 : s->problem->instructions[op].cost;
    keep(&best, s, length_of(s, cap, budget));
    keep(&current, s, best.length);
    uint64_t patience = 200 + 20 * (uint64_t)s->steps.count;
    for (uint64_t failures = 0; budget->left > 0 && failures < patience && best.length > ideal;
         failures++) {
        double slack = (double)(best.length - ideal) / 300 * (double)budget->left / (double)all;
        if (try_change(s, cap, &trial, budget) <=
            current.length + (uint64_t)(slack * draw_fraction(budget))) {
            struct snapshot other = current;
            current = trial;
            trial = other;
        }
        set_steps(s, &current.steps);
        spend(budget, steps_to_evaluate(s));
        if (current.length < best.length) {
            keep(&best, s, current.length);
            failures = 0;
        }
    }
    set_steps(s, &best.steps);
    free(best.steps.items);
    free(current.steps.items);
    free(trial.steps.items);
}

void minimise_sequence_peak(struct remat_sequence *s, uint64_t floor, struct budget *budget)
{
    struct snapshot best = {0};
    uint64_t peak = s->peak;
    uint32_t stuck;
    keep(&best, s, 0);
    for (uint64_t cap = floor; floor + peak / 32 < peak; cap = floor + (peak - floor) / 2) {
        struct budget share = take_share(budget, budget->left / 4);
        start_afresh(s);
        if (fit_sequence(s, cap, &share, &stuck)) {
            keep(&best, s, 0);
            peak = s->peak;
        } else {
            floor = cap + 1;
        }
        return_unspent(budget, &share);
    }
    set_steps(s, &best.steps);
    free(best.steps.items);
}
