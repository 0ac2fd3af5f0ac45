/* A complete backtracking search for a packing within a given capacity. If any packing fits, so
 * does one in which every item rests on another or on offset 0. The search builds such a one from
 * the bottom up, and its whole state is the lowest offset that each remaining item can still have.
 *
 * It picks a section in a valley, and branches on which item lies lowest there, or that none lies
 * at that height. It backtracks when an offset, plus all that cannot start lower, is over the
 * capacity. As in constraint solvers, sections where it fails gain weight and are picked sooner,
 * and it restarts on a Luby sequence so that early mistakes do not last. */
#include "compiler/schedule/pack.h"
#include "runtime/plan/plan.h"

enum { MOST_ITEMS = 1500, MOST_INCIDENCES = 200000, MOST_PENDING = 1 << 22, FAILURES_PER_RUN = 24 };
#define WEIGHT_KEPT 0.4

struct pending {
    uint64_t low;
    uint16_t item, first, end;
    bool redundant; /* lying at `low` would only swap it with the item below, which was tried */
};

struct section {
    uint64_t floor;
    uint32_t candidates; /* items that can lie on the floor */
    bool blocked;        /* one of them overlaps an item that can lie lower */
};

struct exact_fit {
    const struct lifetimes *lifetimes;
    uint64_t capacity, *offset;
    struct budget *budget;
    struct pending *stack; /* a list for each level of the search, sorted by falling `low` */
    size_t stack_size;
    uint64_t *above; /* by section: the bytes that have no offset yet */
    struct section *sections;
    int32_t *crossing; /* by section */
    double *weight;    /* by section */
    double *priority;  /* by item */
    uint64_t restarts, failures_left;
};

struct range {
    uint32_t first, end;
};

struct exact_fit *new_exact_fit(struct pool *pool, const struct lifetimes *l)
{
    uint64_t incidences = 0;
    for (uint32_t i = 0; i < l->item_count; i++)
        incidences += l->items[i].end - l->items[i].first;
    if (l->item_count > MOST_ITEMS || incidences > MOST_INCIDENCES)
        return NULL;
    size_t sections = (size_t)l->section_count + 1;
    struct exact_fit *fit = POOL_ARRAY(pool, struct exact_fit, 1);
    *fit = (struct exact_fit){
        .lifetimes = l,
        .stack_size = MIN(8 * (size_t)l->item_count * l->item_count + 4096, MOST_PENDING),
        .above = POOL_ARRAY(pool, uint64_t, sections),
        .sections = POOL_ARRAY(pool, struct section, sections),
        .crossing = POOL_ARRAY(pool, int32_t, sections),
        .weight = POOL_ARRAY(pool, double, sections),
        .priority = POOL_ARRAY(pool, double, l->item_count)};
    fit->stack = POOL_ARRAY(pool, struct pending, fit->stack_size);
    return fit;
}

static bool overlap(const struct pending *a, const struct pending *b)
{
    return a->first < b->end && b->first < a->end;
}

static const struct pack_item *item_of(const struct exact_fit *fit, const struct pending *p)
{
    return &fit->lifetimes->items[p->item];
}

/* Finds each section's floor and remaining bytes; false if one cannot hold what is left. */
static bool measure_sections(struct exact_fit *fit, const struct pending *list, size_t count,
                             struct range range)
{
    uint64_t steps = 100 + 20 * count + 4 * (uint64_t)(range.end - range.first);
    uint64_t *restrict above = fit->above;
    struct section *restrict sections = fit->sections;
    for (uint32_t s = range.first; s < range.end; s++) {
        above[s] = 0;
        sections[s] = (struct section){0};
    }
    for (const struct pending *p = list; p < list + count; p++) {
        uint64_t size = item_of(fit, p)->size, low = p->low;
        steps += p->end - p->first;
        for (uint32_t s = p->first; s < p->end; s++) {
            sections[s].floor = low;
            if ((above[s] += size) + low > fit->capacity) {
                fit->weight[s] += 1;
                spend(fit->budget, steps);
                return false;
            }
        }
    }
    spend(fit->budget, steps);
    return true;
}

static uint32_t choose_section(struct exact_fit *fit, const struct pending *list, size_t count,
                               struct range range)
{
    struct section *sections = fit->sections;
    uint64_t steps = 0;
    for (const struct pending *p = list; p < list + count; p++) {
        uint32_t s = p->first;
        while (s < p->end && sections[s].floor == p->low)
            s++;
        bool flat = s == p->end;
        for (s = p->first; s < p->end; s++)
            if (sections[s].floor == p->low) {
                sections[s].candidates++;
                sections[s].blocked |= !flat;
            }
        steps += p->end - p->first;
    }
    spend(fit->budget, steps);
    uint32_t best = NONE;
    double best_score = 0, unit = (double)fit->capacity / 4;
    for (uint32_t s = range.first; s < range.end; s++) {
        if (sections[s].blocked)
            continue;
        double slack = (double)(fit->capacity - sections[s].floor - fit->above[s]);
        double score = (1 + fit->weight[s]) / (sections[s].candidates * (slack + unit));
        if (best == NONE || score > best_score) {
            best = s;
            best_score = score;
        }
    }
    return best;
}

static void sort_by_falling_low(struct pending *list, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct pending entry = list[i];
        size_t k = i;
        for (; k > 0 && list[k - 1].low < entry.low; k--)
            list[k] = list[k - 1];
        list[k] = entry;
    }
}

static enum verdict solve_clusters(struct exact_fit *fit, struct pending *list, size_t count,
                                   struct range range);

/* Two items with the same lifetime can swap when one rests on the other. */
static bool can_swap(const struct exact_fit *fit, const struct pending *a, const struct pending *b)
{
    const struct pack_item *x = item_of(fit, a), *y = item_of(fit, b);
    return a->first == b->first && a->end == b->end && x->alignment == y->alignment &&
           ((x->size | y->size) & (x->alignment - 1)) == 0;
}

/* Each branch writes its list just after the parent's. */
static enum verdict try_placing(struct exact_fit *fit, struct pending *list, size_t count,
                                struct range range, const struct pending *chosen)
{
    uint64_t top = chosen->low + item_of(fit, chosen)->size;
    struct pending *next = list + count, *out = next;
    const struct pending *p = list;
    /* What is already above stays in front, then comes what is lifted, then the rest. */
    for (; p->low >= top; p++)
        *out++ = *p;
    for (const struct pending *q = p; q < list + count; q++)
        if (q != chosen && overlap(q, chosen)) {
            *out = *q;
            out->redundant =
                can_swap(fit, q, chosen) && fit->priority[q->item] > fit->priority[chosen->item];
            out++->low = gk_align_up(top, item_of(fit, q)->alignment);
        }
    for (; p < list + count; p++)
        if (!overlap(p, chosen))
            *out++ = *p;
    sort_by_falling_low(next, count - 1);
    fit->offset[chosen->item] = chosen->low;
    return solve_clusters(fit, next, count - 1, range);
}

static bool is_candidate(const struct pending *p, uint32_t section, uint64_t floor)
{
    return p->low == floor && p->first <= section && section < p->end;
}

/* If no candidate lies on the floor, each must rest on some item that has no offset yet. */
static enum verdict try_leaving_empty(struct exact_fit *fit, struct pending *list, size_t count,
                                      struct range range, uint32_t section, uint64_t floor)
{
    struct pending *next = memcpy(list + count, list, count * sizeof *list);
    uint64_t on_candidate = fit->capacity;
    for (size_t i = 0; i < count; i++) {
        if (!is_candidate(&list[i], section, floor))
            continue;
        next[i].low = fit->capacity;
        for (const struct pending *p = list; p < list + count; p++)
            if (overlap(p, &list[i]) && !is_candidate(p, section, floor))
                next[i].low = MIN(next[i].low, p->low + item_of(fit, p)->size);
        on_candidate = MIN(on_candidate, next[i].low + item_of(fit, &list[i])->size);
        spend(fit->budget, 2 * count);
    }
    for (size_t i = 0; i < count; i++)
        if (is_candidate(&list[i], section, floor)) {
            next[i].low =
                gk_align_up(MIN(next[i].low, on_candidate), item_of(fit, &list[i])->alignment);
            next[i].redundant = false;
        }
    sort_by_falling_low(next, count);
    return solve_clusters(fit, next, count, range);
}

/* The candidate with the next lower priority after `previous`, which is NULL at first. Identical
 * items have one priority, so only one of them is tried. */
static const struct pending *next_candidate(const struct exact_fit *fit, const struct pending *list,
                                            size_t count, uint32_t section, uint64_t floor,
                                            const struct pending *previous)
{
    const struct pending *best = NULL;
    for (const struct pending *p = list; p < list + count; p++)
        if (is_candidate(p, section, floor) && !p->redundant &&
            (!previous || fit->priority[p->item] < fit->priority[previous->item]) &&
            (!best || fit->priority[p->item] > fit->priority[best->item]))
            best = p;
    return best;
}

static enum verdict branch(struct exact_fit *fit, struct pending *list, size_t count,
                           struct range range)
{
    uint32_t section = choose_section(fit, list, count, range);
    uint64_t floor = fit->sections[section].floor;
    bool has_slack = floor + fit->above[section] < fit->capacity;
    for (const struct pending *p = NULL;
         (p = next_candidate(fit, list, count, section, floor, p));) {
        enum verdict verdict = try_placing(fit, list, count, range, p);
        if (verdict != CANNOT_FIT)
            return verdict;
    }
    return has_slack ? try_leaving_empty(fit, list, count, range, section, floor) : CANNOT_FIT;
}

/* The first range of sections in `range` that items link together. */
static struct range first_cluster(struct exact_fit *fit, const struct pending *list, size_t count,
                                  struct range range)
{
    struct range cluster = {range.end, 0};
    memset(fit->crossing + range.first, 0, (range.end - range.first + 1) * sizeof *fit->crossing);
    for (const struct pending *p = list; p < list + count; p++) {
        if (p->first < range.first)
            continue;
        cluster.first = MIN(cluster.first, p->first);
        fit->crossing[p->first + 1]++;
        fit->crossing[p->end]--;
    }
    cluster.end = cluster.first + 1;
    for (int32_t crossing = 0;
         cluster.end < range.end && (crossing += fit->crossing[cluster.end]) > 0;)
        cluster.end++;
    return cluster;
}

/* Clusters share no section, so solving one does not disturb what was measured for the next. */
static enum verdict solve_clusters(struct exact_fit *fit, struct pending *list, size_t count,
                                   struct range range)
{
    if (fit->failures_left == 0 || fit->budget->left == 0 ||
        list + 3 * count > fit->stack + fit->stack_size)
        return UNDECIDED;
    if (!measure_sections(fit, list, count, range)) {
        fit->failures_left--;
        return CANNOT_FIT;
    }
    for (size_t done = 0; done < count;) {
        struct range cluster = first_cluster(fit, list, count, range);
        size_t members = 0;
        for (const struct pending *p = list; p < list + count; p++)
            if (p->first >= cluster.first && p->first < cluster.end)
                list[count + members++] = *p;
        enum verdict verdict =
            branch(fit, members == count ? list : list + count, members, cluster);
        if (verdict != FITS)
            return verdict;
        done += members;
        range.first = cluster.end;
    }
    return FITS;
}

static uint64_t luby(uint64_t i)
{
    for (;;) {
        uint64_t power = UINT64_C(1) << (63 - __builtin_clzll(i));
        if (i == 2 * power - 1)
            return power;
        i -= power - 1;
    }
}

/* Equal items get equal priorities, and others distinct ones, the low bits being the item's. */
static void draw_priorities(struct exact_fit *fit)
{
    const struct lifetimes *l = fit->lifetimes;
    bool by_area = draw_below(fit->budget, 2);
    for (uint32_t i = 0; i < l->item_count; i++) {
        const struct pack_item *item = &l->items[i];
        double span = item->end - item->first, size = (double)item->size / (double)fit->capacity;
        double merit = (by_area ? span * size : span) * (2 + draw_fraction(fit->budget));
        fit->priority[i] = (double)(int64_t)(merit * 0x1p24) * 2048 + i;
        for (uint32_t k = i; k-- > 0 && l->items[k].first == item->first;)
            if (l->items[k].end == item->end && l->items[k].size == item->size &&
                l->items[k].alignment == item->alignment)
                fit->priority[i] = fit->priority[k];
    }
}

enum verdict search_for_fit(struct exact_fit *fit, uint64_t capacity, struct budget *budget,
                            uint64_t *offset)
{
    const struct lifetimes *l = fit->lifetimes;
    if (capacity < l->peak)
        return CANNOT_FIT;
    fit->restarts = capacity == fit->capacity ? fit->restarts : 0;
    fit->capacity = capacity;
    fit->offset = offset;
    fit->budget = budget;
    enum verdict verdict = UNDECIDED;
    while (verdict == UNDECIDED && spend(budget, 50 * (uint64_t)l->item_count)) {
        fit->failures_left = FAILURES_PER_RUN * luby(++fit->restarts);
        for (uint32_t s = 0; s < l->section_count; s++)
            fit->weight[s] *= WEIGHT_KEPT;
        draw_priorities(fit);
        for (uint32_t i = 0; i < l->item_count; i++)
            fit->stack[i] = (struct pending){0, (uint16_t)i, (uint16_t)l->items[i].first,
                                             (uint16_t)l->items[i].end, false};
        verdict =
            solve_clusters(fit, fit->stack, l->item_count, (struct range){0, l->section_count});
    }
    return verdict;
}
