/* Simulated annealing on a topological order. A move takes one op earlier or later and drags along
 * what must stay on that side of it, so whole branches can swap. Only the range that it crosses is
 * evaluated again. The energy sums the eighth power of the live bytes at each op: that is dominated
 * by the peak, but has a slope everywhere. The result is never worse than the start. */
#include "compiler/schedule/orders.h"

enum { LONGEST_MOVE_BITS = 9 };

struct annealer {
    const struct problem *problem;
    struct budget *budget;
    struct serial_order *best;
    uint32_t *order;
    uint64_t *live, *held;  /* by position: the bytes live during its node, and just before */
    uint32_t *first, *last; /* by temporary: the positions of its first and last users */
    uint32_t at_peak;       /* how many positions reach the best order's peak */
    index_list hot;

    /* The positions from `lo` to `hi`, as a move would leave them. */
    uint32_t lo, hi, *trial;
    uint64_t *trial_live, *trial_held;
    bool *dragged;              /* by node */
    uint32_t *inside, *visited; /* by temporary: its users in that range, and those seen so far */
};

static void build_move(struct annealer *a, bool later)
{
    const struct problem *p = a->problem;
    struct csr pulled_by = later ? p->before : p->after;
    uint32_t count = a->hi - a->lo + 1, dragged = 0;
    for (uint32_t k = 0; k < count; k++) {
        uint32_t node = a->order[later ? a->lo + k : a->hi - k];
        bool drags = k == 0;
        EACH_IN_ROW(other, pulled_by, node)
            drags |= a->dragged[*other];
        a->dragged[node] = drags;
        dragged += drags;
    }
    uint32_t next[2] = {later ? 0 : dragged, later ? count - dragged : 0};
    for (uint32_t i = a->lo; i <= a->hi; i++) {
        a->trial[next[a->dragged[a->order[i]]]++] = a->order[i];
        a->dragged[a->order[i]] = false;
    }
}

static bool dies_now(const struct annealer *a, uint32_t temp)
{
    return a->visited[temp] + 1 == a->inside[temp] && a->last[temp] <= a->hi;
}

static void weigh_trial(struct annealer *a)
{
    const struct problem *p = a->problem;
    uint32_t count = a->hi - a->lo + 1;
    uint64_t held = a->held[a->lo], steps = 60;
    for (uint32_t k = 0; k < count; k++)
        EACH_IN_ROW(temp, p->uses, a->trial[k])
            a->inside[*temp]++;
    for (uint32_t k = 0; k < count; k++) {
        uint64_t saved = 0, freed = 0;
        a->trial_held[k] = held;
        EACH_IN_ROW(temp, p->uses, a->trial[k]) {
            if (a->visited[*temp] == 0 && a->first[*temp] >= a->lo) {
                held += p->size[*temp];
                saved += p->overwrites[*temp] != NONE && dies_now(a, p->overwrites[*temp])
                             ? p->size[*temp]
                             : 0;
            }
            freed += dies_now(a, *temp) ? p->size[*temp] : 0;
        }
        EACH_IN_ROW(temp, p->uses, a->trial[k])
            if (++a->visited[*temp] == a->inside[*temp])
                a->visited[*temp] = a->inside[*temp] = 0;
        a->trial_live[k] = held - saved;
        held -= freed;
        steps += 16 + 6 * (uint64_t)row_length(p->uses, a->trial[k]) +
                 row_length(p->before, a->trial[k]);
    }
    spend(a->budget, steps);
}

static void adopt_trial(struct annealer *a)
{
    const struct problem *p = a->problem;
    for (uint32_t i = a->lo; i <= a->hi; i++) {
        a->at_peak += (a->trial_live[i - a->lo] >= a->best->peak) - (a->live[i] >= a->best->peak);
        a->order[i] = a->trial[i - a->lo];
        a->live[i] = a->trial_live[i - a->lo];
        a->held[i] = a->trial_held[i - a->lo];
        EACH_IN_ROW(temp, p->uses, a->order[i])
            a->last[*temp] = a->last[*temp] <= a->hi ? i : a->last[*temp];
    }
    for (uint32_t i = a->hi + 1; i-- > a->lo;)
        EACH_IN_ROW(temp, p->uses, a->order[i])
            a->first[*temp] = a->first[*temp] >= a->lo ? i : a->first[*temp];
    spend(a->budget, 20 * (uint64_t)(a->hi - a->lo));
}

/* Records a new best order, and lists the positions near the peak, where moves are made. */
static void update_best(struct annealer *a)
{
    uint32_t count = a->problem->node_count;
    uint64_t peak = 0;
    for (uint32_t i = 0; i < count; i++)
        peak = MAX(peak, a->live[i]);
    if (peak < a->best->peak) {
        a->best->peak = peak;
        memcpy(a->best->nodes, a->order, count * sizeof *a->order);
    }
    a->hot.count = a->at_peak = 0;
    for (uint32_t i = 0; i < count; i++) {
        a->at_peak += a->live[i] >= a->best->peak;
        if (a->live[i] >= a->best->peak - a->best->peak / 32)
            PUSH(a->hot, i);
    }
    spend(a->budget, 3 * (uint64_t)count);
}

static void restart_from_best(struct annealer *a)
{
    const struct problem *p = a->problem;
    a->lo = 0;
    a->hi = p->node_count - 1;
    memcpy(a->trial, a->best->nodes, p->node_count * sizeof *a->trial);
    weigh_trial(a);
    adopt_trial(a);
    update_best(a);
}

static double energy(uint64_t live, double scale)
{
    double x = (double)(int64_t)live * scale;
    x *= x;
    x *= x;
    return x * x;
}

static uint32_t draw_distance(struct annealer *a)
{
    return draw_below(a->budget, 2U << draw_below(a->budget, LONGEST_MOVE_BITS));
}

static void try_move(struct annealer *a, double temperature)
{
    uint32_t count = a->problem->node_count;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the peak's position is always hot */
    uint32_t centre = a->hot.items[draw_below(a->budget, (uint32_t)a->hot.count)];
    uint32_t back = draw_distance(a), ahead = draw_distance(a);
    /* Some moves lie beside the peak, and make room for those that cross it. */
    if (draw_below(a->budget, 4) == 0) {
        uint32_t shift = draw_distance(a);
        centre =
            draw_below(a->budget, 2) ? MIN(centre + shift, count - 1) : centre - MIN(centre, shift);
    }
    /* NOLINTBEGIN(clang-analyzer-core.DivideZero): the centre is one of the positions */
    a->lo = centre - back % (centre + 1);
    a->hi = centre + ahead % (count - centre);
    /* NOLINTEND(clang-analyzer-core.DivideZero) */
    build_move(a, draw_below(a->budget, 2));
    if (a->trial[0] == a->order[a->lo] && a->trial[a->hi - a->lo] == a->order[a->hi]) {
        spend(a->budget, 40 + 6 * (uint64_t)(a->hi - a->lo));
        return;
    }
    weigh_trial(a);
    double rise = 0, scale = 1 / (double)a->best->peak;
    for (uint32_t i = a->lo; i <= a->hi; i++)
        rise += energy(a->trial_live[i - a->lo], scale) - energy(a->live[i], scale);
    if (rise <= temperature * draw_fraction(a->budget))
        adopt_trial(a);
}

void anneal_order(const struct problem *p, uint64_t enough, struct budget *budget,
                  struct serial_order *best)
{
    uint32_t nodes = p->node_count, temps = p->temp_count;
    struct pool pool = {0};
    struct annealer a = {p,
                         budget,
                         best,
                         POOL_ARRAY(&pool, uint32_t, nodes),
                         POOL_ARRAY(&pool, uint64_t, nodes),
                         POOL_ARRAY(&pool, uint64_t, nodes),
                         POOL_ARRAY(&pool, uint32_t, temps),
                         POOL_ARRAY(&pool, uint32_t, temps),
                         .trial = POOL_ARRAY(&pool, uint32_t, nodes),
                         .trial_live = POOL_ARRAY(&pool, uint64_t, nodes),
                         .trial_held = POOL_ARRAY(&pool, uint64_t, nodes),
                         .dragged = POOL_ARRAY(&pool, bool, nodes),
                         .inside = POOL_ARRAY(&pool, uint32_t, temps),
                         .visited = POOL_ARRAY(&pool, uint32_t, temps)};
    /* Each round of cooling is twice as long as the last, so that easy problems end early. */
    for (uint64_t moves = 2000; best->peak > enough && budget->left > 0; moves *= 2) {
        restart_from_best(&a);
        for (uint64_t move = 0; move < moves && best->peak > enough && budget->left > 0; move++) {
            double warmth = (double)(moves - move) / (double)moves;
            try_move(&a, warmth * warmth);
            if (a.at_peak == 0 || move % (16 + nodes / 32) == 0)
                update_best(&a);
        }
    }
    free(a.hot.items);
    pool_free(&pool);
}
