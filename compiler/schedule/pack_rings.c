/* Packs the temporaries of one place. With runs in flight, those that live through the same
 * segments form a ring, which has a copy for each run that can be in those segments at once. This
 * is multiple buffering, as in software pipelining. */
#include "compiler/schedule/memory_plan.h"
#include "compiler/schedule/pack.h"
#include "compiler/schedule/problem.h"
#include "runtime/plan/plan.h"

enum { STEPS_TO_PACK = 100000000, MOST_RINGS = 96 };
/* As a ring's key: no turn protects it, so each run needs a copy. */
#define ANY_SEGMENTS UINT64_MAX

static uint64_t pack_some(struct packing *k, const index_list *temps, uint64_t enough,
                          uint64_t steps)
{
    if (temps->count == 0)
        return 0;
    struct problem some = with_temporaries(&k->timed, temps);
    struct budget budget = new_budget(k->search, "packing the arena", steps);
    uint64_t *own = NEW_ARRAY(uint64_t, temps->count);
    uint64_t size =
        pack_timing(&some, &k->timing, (struct packing_goal){enough, true}, &budget, own);
    for (size_t i = 0; i < temps->count; i++)
        k->offset[temps->items[i]] = own[i];
    free(own);
    free_temporaries(&some);
    return size;
}

/* Runs use the copies in rotation, so their number must divide that of the runs in flight. */
static uint32_t count_copies(const struct packing *k, uint64_t key)
{
    uint32_t copies = key == ANY_SEGMENTS ? k->request->goal.in_flight
                                          : (uint32_t)key - (uint32_t)(key >> 32) + 1;
    while (copies < k->request->goal.in_flight && k->request->goal.in_flight % copies)
        copies++;
    return MIN(copies, k->request->goal.in_flight);
}

/* The key of a temporary's ring: its first and last segment, if that saves copies. */
static uint64_t key_of(const struct packing *k, uint32_t temp)
{
    uint32_t first = NONE, last = 0;
    EACH_IN_ROW(user, k->timed.users, temp) {
        first = MIN(first, k->segments->of[*user]);
        last = MAX(last, k->segments->of[*user]);
    }
    for (uint32_t segment = first; segment <= last; segment++)
        if (!k->segments->in_turn[segment])
            return ANY_SEGMENTS;
    uint64_t key = (uint64_t)first << 32 | last;
    return count_copies(k, key) < k->request->goal.in_flight ? key : ANY_SEGMENTS;
}

/* Makes a ring for each key. `sorted` has the place's temporaries by key. */
static void pack_by_key(struct packing *k, uint32_t place, const struct keyed *sorted, size_t count)
{
    index_list temps = {0};
    uint64_t *arena = &k->plan->arenas[place];
    *arena = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t key = sorted[first].key;
        for (temps.count = 0; end < count && sorted[end].key == key; end++)
            PUSH(temps, sorted[end].item);
        uint64_t size = pack_some(k, &temps, 0, STEPS_TO_PACK / count * temps.count);
        struct ring ring = {place, count_copies(k, key), *arena,
                            gk_align_up(size, k->request->ring_alignment)};
        EACH(temp, temps) {
            k->offset[*temp] += ring.offset;
            k->plan->ring_of[*temp] = (uint32_t)k->plan->rings.count;
        }
        *arena += ring.size * ring.copies;
        PUSH(k->plan->rings, ring);
        PUSH(k->ring_segments, (struct pair){(uint32_t)(key >> 32), (uint32_t)key});
    }
    free(temps.items);
}

/* Rings share no bytes with each other, so one ring for all the temporaries may be smaller. */
static void pack_rings(struct packing *k, uint32_t place, const index_list *temps)
{
    struct keyed *separate = NEW_ARRAY(struct keyed, temps->count),
                 *together = NEW_ARRAY(struct keyed, temps->count);
    for (size_t i = 0; i < temps->count; i++) {
        separate[i] = (struct keyed){key_of(k, temps->items[i]), temps->items[i]};
        together[i] = (struct keyed){ANY_SEGMENTS, temps->items[i]};
    }
    sort_keyed(separate, temps->count);
    size_t before = k->plan->rings.count;
    pack_by_key(k, place, together, temps->count);
    uint64_t plain = k->plan->arenas[place];
    for (int attempt = 0; attempt < 2 && separate->key != ANY_SEGMENTS; attempt++) {
        k->plan->rings.count = k->ring_segments.count = before;
        pack_by_key(k, place, attempt ? together : separate, temps->count);
        if (k->plan->arenas[place] < plain && k->plan->rings.count <= MOST_RINGS)
            break;
    }
    free(separate);
    free(together);
}

void pack_place(struct packing *k, uint32_t place)
{
    const struct problem *p = &k->timed;
    index_list temps = {0};
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        if ((p->place ? p->place[temp] : 0) == place)
            PUSH(temps, temp);
    uint64_t enough = k->request->keeps_order && place < GKP_MAX_DEVICES ? k->request->room : 0;
    if (k->request->goal.in_flight > 1 && temps.count > 0)
        pack_rings(k, place, &temps);
    else
        k->plan->arenas[place] = pack_some(k, &temps, enough, STEPS_TO_PACK);
    free(temps.items);
}
