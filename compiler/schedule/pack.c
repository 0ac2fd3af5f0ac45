/* Tries greedy packings first, which usually reach the peak. Failing that, it alternates between
 * two searches. Squeaky wheel optimisation of the skyline's priorities solves large problems, and
 * an exact search solves small and tight ones. The result is always a valid packing. */
#include "compiler/schedule/pack.h"

enum priority_rule { BY_SPAN, BY_AREA, BY_SIZE, RULE_COUNT };
enum { MOST_CONFLICTS = 4000000, PATIENCE = 4 };

struct packer {
    const struct lifetimes *lifetimes;
    struct skyline *skyline;
    uint64_t best, *best_offset, *offset;
    struct attempt {
        double *priority;
        uint32_t *order;
        uint64_t arena, recent; /* its best of all, and its best since the last restart */
        uint32_t stalled, restarts;
        double strength;
    } attempts[RULE_COUNT];
    uint64_t *keys;
    int32_t *overflow; /* by section */
};

static void offer(struct packer *k, uint64_t arena)
{
    if (arena >= k->best)
        return;
    k->best = arena;
    memcpy(k->best_offset, k->offset, k->lifetimes->item_count * sizeof *k->offset);
}

static void run_attempt(struct packer *k, struct attempt *attempt, struct budget *budget)
{
    uint32_t count = k->lifetimes->item_count;
    /* Positive doubles order like their bits. */
    memcpy(k->keys, attempt->priority, count * sizeof *k->keys);
    for (uint32_t i = 0; i < count; i++)
        k->keys[i] = ~k->keys[i];
    sort_by_key(attempt->order, count, k->keys);
    uint64_t steps = 100 * (uint64_t)count;
    uint64_t arena = pack_skyline(k->skyline, attempt->order, k->offset, &steps);
    attempt->arena = MIN(attempt->arena, arena);
    attempt->stalled = arena < attempt->recent ? 0 : attempt->stalled + 1;
    attempt->recent = MIN(attempt->recent, arena);
    offer(k, arena);
    spend(budget, steps);
}

static void reset_priorities(struct packer *k, enum priority_rule rule)
{
    const struct lifetimes *l = k->lifetimes;
    for (uint32_t i = 0; i < l->item_count; i++) {
        double span = l->items[i].end - l->items[i].first;
        double size = (double)l->items[i].size / (double)l->peak;
        k->attempts[rule].priority[i] = rule == BY_SPAN   ? span + size
                                        : rule == BY_AREA ? span * size
                                                          : size * (1 + 1e-9 * span);
    }
}

static void start_attempt(struct packer *k, enum priority_rule rule, struct budget *budget)
{
    uint32_t count = k->lifetimes->item_count;
    struct attempt *attempt = &k->attempts[rule];
    *attempt = (struct attempt){NEW_ARRAY(double, count), NEW_ARRAY(uint32_t, count),
                                .arena = UNLIMITED, .recent = UNLIMITED, .strength = 0.15};
    for (uint32_t i = 0; i < count; i++)
        attempt->order[i] = i;
    reset_priorities(k, rule);
    run_attempt(k, attempt, budget);
}

/* Items that are live where the last packing overflowed get a higher priority for the next. */
static void promote_overflow(struct packer *k, struct attempt *attempt, uint64_t enough,
                             struct budget *budget)
{
    const struct lifetimes *l = k->lifetimes;
    int32_t *before = memset(k->overflow, 0, ((size_t)l->section_count + 1) * sizeof *k->overflow);
    for (uint32_t i = 0; i < l->item_count; i++)
        if (k->offset[i] + l->items[i].size > enough) {
            before[l->items[i].first]++;
            before[l->items[i].end]--;
        }
    for (int32_t s = 0, over = 0, count = 0; s <= (int32_t)l->section_count; s++) {
        over += before[s];
        before[s] = count;
        count += over > 0;
    }
    double most = 0;
    for (uint32_t i = 0; i < l->item_count; i++) {
        if (before[l->items[i].end] > before[l->items[i].first])
            attempt->priority[i] *= 1 + attempt->strength * draw_fraction(budget);
        most = MAX(most, attempt->priority[i]);
    }
    for (uint32_t i = 0; most > 1e100 && i < l->item_count; i++)
        attempt->priority[i] *= 1e-50;
}

static void repair(struct packer *k, struct attempt *attempt, uint64_t enough, struct budget budget)
{
    do {
        run_attempt(k, attempt, &budget);
        promote_overflow(k, attempt, enough, &budget);
        /* An attempt that stalls restarts, with another strength and more patience. */
        if (attempt->stalled > PATIENCE * (attempt->restarts + 1)) {
            reset_priorities(k, (enum priority_rule)(attempt - k->attempts));
            attempt->recent = UNLIMITED;
            attempt->strength = 0.6 / (1 << draw_below(&budget, 5));
            attempt->restarts++;
        }
    } while (k->best > enough && budget.left > 0);
}

/* Gives the repairs and the exact search growing turns, until the goal is met or proved impossible.
 */
static void aim_at(struct packer *k, struct exact_fit *exact, uint64_t enough,
                   struct budget *budget)
{
    uint64_t steps = 2000 * (uint64_t)k->lifetimes->item_count;
    for (; k->best > enough && budget->left > 0; steps += steps / 2) {
        uint64_t leader = UNLIMITED;
        for (int rule = 0; rule < RULE_COUNT; rule++)
            leader = MIN(leader, k->attempts[rule].arena);
        for (struct attempt *a = k->attempts;
             a < k->attempts + RULE_COUNT && k->best > enough && budget->left > 0; a++)
            repair(k, a, enough, take_share(budget, a->arena == leader ? 4 * steps : steps));
        if (!exact || k->best <= enough)
            continue;
        struct budget share = take_share(budget, 30 * steps);
        enum verdict verdict = search_for_fit(exact, enough, &share, k->offset);
        return_unspent(budget, &share);
        if (verdict == CANNOT_FIT)
            return;
        if (verdict == FITS)
            offer(k, arena_size(k->lifetimes, k->offset));
    }
}

/* Aims at the goal first, and then bisects between that and the best packing so far. */
static void search(struct packer *k, struct packing_goal goal, struct budget *budget)
{
    struct pool pool = {0};
    struct exact_fit *exact = new_exact_fit(&pool, k->lifetimes);
    for (uint64_t aim = goal.enough, missed = aim; aim < k->best && budget->left > 0;) {
        bool halves = goal.or_nearest && exact;
        struct budget share = take_share(
            budget, halves ? budget->left / (aim == goal.enough ? 2 : 4) + 1 : budget->left);
        aim_at(k, exact, aim, &share);
        return_unspent(budget, &share);
        missed = k->best > aim ? aim : missed;
        if (!halves || k->best <= missed + 1)
            break;
        aim = missed + (k->best - missed) / 2;
    }
    pool_free(&pool);
}

static uint64_t pack_cluster(const struct lifetimes *l, struct packing_goal goal,
                             struct budget *budget, uint64_t *offset)
{
    struct packer k = {l,
                       new_skyline(l),
                       UNLIMITED,
                       offset,
                       NEW_ARRAY(uint64_t, l->item_count),
                       .keys = NEW_ARRAY(uint64_t, l->item_count),
                       .overflow = NEW_ARRAY(int32_t, (size_t)l->section_count + 1)};
    for (enum priority_rule rule = 0; rule < RULE_COUNT && k.best > goal.enough; rule++)
        start_attempt(&k, rule, budget);
    uint64_t conflicts = count_conflicts(l);
    if (k.best > goal.enough && conflicts <= MOST_CONFLICTS) {
        offer(&k, pack_largest_first(l, k.offset));
        spend(budget, 40 * conflicts);
    }
    if (k.best > goal.enough && budget->left > 0)
        search(&k, goal, budget);
    for (int rule = 0; rule < RULE_COUNT; rule++) {
        free(k.attempts[rule].priority);
        free(k.attempts[rule].order);
    }
    skyline_free(k.skyline);
    free(k.offset);
    free(k.keys);
    free(k.overflow);
    return k.best;
}

/* The items from `first` on that are linked by overlapping lifetimes, with sections renumbered from
 * 0. */
static struct lifetimes next_cluster(const struct lifetimes *l, uint32_t first,
                                     struct pack_item *items)
{
    struct lifetimes cluster = {.items = items, .peak = l->peak};
    uint32_t origin = l->items[first].first;
    do {
        struct pack_item item = l->items[first + cluster.item_count];
        item.first -= origin;
        item.end -= origin;
        items[cluster.item_count++] = item;
        cluster.section_count = MAX(cluster.section_count, item.end);
    } while (first + cluster.item_count < l->item_count &&
             l->items[first + cluster.item_count].first < origin + cluster.section_count);
    return cluster;
}

/* Each cluster is packed by itself, and need not be smaller than the largest so far. */
uint64_t pack_items(const struct lifetimes *l, struct packing_goal goal, struct budget *budget,
                    uint64_t *offset)
{
    struct pack_item *items = NEW_ARRAY(struct pack_item, l->item_count);
    uint64_t arena = 0;
    goal.enough = MAX(goal.enough, l->peak);
    for (uint32_t first = 0; first < l->item_count;) {
        struct lifetimes cluster = next_cluster(l, first, items);
        offset[first] = 0;
        uint64_t size = cluster.item_count > 1
                            ? pack_cluster(&cluster, goal, budget, offset + first)
                            : items->size;
        arena = MAX(arena, size);
        goal.enough = MAX(goal.enough, arena);
        first += cluster.item_count;
    }
    free(items);
    return arena;
}

uint64_t pack_timing(const struct problem *p, const struct timing *timing, struct packing_goal goal,
                     struct budget *budget, uint64_t *offset)
{
    struct lifetimes lifetimes;
    find_lifetimes(p, timing, &lifetimes);
    uint64_t *by_item = NEW_ARRAY(uint64_t, lifetimes.item_count);
    uint64_t arena = pack_items(&lifetimes, goal, budget, by_item);
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        offset[temp] = by_item[lifetimes.item_of[temp]];
    free(by_item);
    lifetimes_free(&lifetimes);
    return arena;
}
