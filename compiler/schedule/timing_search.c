/* Iterated local search with forward-backward improvement, from project scheduling. Scheduling the
 * ops again from the end, latest finish first, and then from the start, never lengthens a timing
 * and often closes its gaps. Each restart delays some ops at random, schedules the new order, and
 * improves that. */

#include "compiler/schedule/orders.h"
#include "compiler/schedule/timings.h"

/* After this many restarts with no gain, the search takes a worse timing to go on from. */
enum { PATIENCE = 300 };

struct timing_search {
    const struct problem *problem;
    struct timing_limits limits;
    struct budget *budget;
    struct inserter *inserter;
    struct timing trial; /* its order is the one that was scheduled, not yet sorted by start */
    struct keyed *keyed;
};

static struct timing_search new_timing_search(const struct problem *p, struct timing_limits limits,
                                              struct budget *budget)
{
    return (struct timing_search){
        p, limits, budget, new_inserter(p), new_timing(p), NEW_ARRAY(struct keyed, p->node_count)};
}

static void timing_search_free(struct timing_search *s)
{
    inserter_free(s->inserter);
    timing_free(&s->trial);
    free(s->keyed);
}

static void schedule_trial(struct timing_search *s, enum direction direction)
{
    uint64_t steps = schedule_by_insertion(s->inserter, s->limits, direction, &s->trial);
    spend(s->budget, 2 * steps + traversal_steps(s->problem));
}

static void sort_trial(struct timing_search *s)
{
    sort_keyed(s->keyed, s->problem->node_count);
    for (uint32_t i = 0; i < s->problem->node_count; i++)
        s->trial.order[i] = s->keyed[i].item;
}

/* Schedules the trial again in the other direction. */
static void reverse_trial(struct timing_search *s, enum direction direction)
{
    const struct problem *p = s->problem;
    for (uint32_t i = 0; i < p->node_count; i++) {
        uint32_t node = s->trial.order[p->node_count - 1 - i];
        s->keyed[i] = (struct keyed){~(s->trial.start[node] + p->duration[node]), node};
    }
    sort_trial(s);
    schedule_trial(s, direction);
}

static void keep_trial(struct timing_search *s, struct timing *kept)
{
    for (uint32_t i = 0; i < s->problem->node_count; i++)
        s->keyed[i] = (struct keyed){s->trial.start[s->trial.order[i]], s->trial.order[i]};
    sort_trial(s);
    copy_timing(s->problem, kept, &s->trial);
}

/* Goes back and forth while that helps. Only a limited look-back can make it worse. */
static void improve_forward_backward(struct timing_search *s, struct timing *best)
{
    for (uint64_t before = UNLIMITED; s->trial.length < before;) {
        if (s->trial.length < best->length)
            keep_trial(s, best);
        if (best->length <= s->limits.enough || s->budget->left == 0)
            return;
        before = s->trial.length;
        reverse_trial(s, BACKWARD);
        reverse_trial(s, FORWARD);
    }
}

void try_order(const struct problem *p, struct timing_limits limits, const uint32_t *order,
               struct budget *budget, struct timing *best)
{
    struct timing_search s = new_timing_search(p, limits, budget);
    memcpy(s.trial.order, order, p->node_count * sizeof *order);
    schedule_trial(&s, FORWARD);
    improve_forward_backward(&s, best);
    timing_search_free(&s);
}

/* Orders the trial like `current`, but with the ops of some range delayed at random. */
static void perturb(struct timing_search *s, const struct timing *current, uint64_t *key,
                    double mean_duration)
{
    const struct problem *p = s->problem;
    uint32_t count = p->node_count, width = count >> draw_below(s->budget, 4);
    width = MAX(width, 8);
    uint32_t centre = draw_below(s->budget, count);
    double reach = mean_duration * 0.5 * (1 << draw_below(s->budget, 4));
    reach = MIN(reach, (double)current->length);
    uint32_t rarity = 1U << draw_below(s->budget, 3);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = current->order[i];
        key[node] = current->start[node];
        if (i + width / 2 >= centre && i <= centre + width / 2 &&
            draw_below(s->budget, rarity) == 0)
            key[node] += (uint64_t)(reach * draw_fraction(s->budget));
        EACH_IN_ROW(other, p->before, node)
            key[node] = MAX(key[node], key[*other]);
        s->keyed[i] = (struct keyed){key[node], node};
    }
    sort_trial(s);
    spend(s->budget, traversal_steps(p) / 2);
    if (s->limits.cap != UNLIMITED && serial_live_bytes(p, s->trial.order, NULL) > s->limits.cap) {
        order_within_cap(p, current->order, key, s->limits.cap, s->trial.order);
        spend(s->budget, 6 * traversal_steps(p));
    }
}

void improve_by_restarts(const struct problem *p, struct timing_limits limits,
                         struct budget *budget, struct timing *best)
{
    if (best->length <= limits.enough || budget->left == 0)
        return;
    struct timing_search s = new_timing_search(p, limits, budget);
    struct timing current = new_timing(p);
    uint64_t *key = NEW_ARRAY(uint64_t, p->node_count), work = 0;
    for (uint32_t op = 0; op < p->op_count; op++)
        work += p->duration[op];
    copy_timing(p, &current, best);
    for (uint32_t stale = 0; best->length > limits.enough && budget->left > 0; stale++) {
        perturb(&s, &current, key, (double)work / p->op_count);
        schedule_trial(&s, FORWARD);
        improve_forward_backward(&s, best);
        /* Equal lengths are accepted too, so that the search can cross plateaus. */
        bool moves_on = s.trial.length <= current.length || stale == PATIENCE;
        stale = s.trial.length < current.length || stale == PATIENCE ? 0 : stale;
        if (moves_on)
            keep_trial(&s, &current);
    }
    free(key);
    timing_free(&current);
    timing_search_free(&s);
}
