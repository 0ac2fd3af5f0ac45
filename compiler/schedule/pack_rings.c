/* Packs the temporaries of one place. With runs in flight, those that live through the same phases
 * form a pool, which needs a copy for each run that can be in those phases at once. */
#include "compiler/base/sort.h"
#include "compiler/schedule/memory_plan.h"
#include "compiler/schedule/pack.h"
#include "compiler/schedule/problem_derived.h"
#include "runtime/plan/plan.h"

enum { STEPS_TO_PACK = 100000000, MOST_RINGS = 96 };
#define ANY_SEGMENTS UINT64_MAX /* as a pool's key: no turn protects it */

static uint64_t pack_some(const struct pack_request *request, const index_list *temps,
                          uint64_t steps, uint64_t *offset)
{
    if (temps->count == 0)
        return 0;
    struct problem some = with_temporaries(request->problem, temps);
    struct budget budget = new_budget(request->search, "packing the arena", steps);
    uint64_t *own = NEW_ARRAY(uint64_t, temps->count);
    struct packing_goal goal = {request->segments ? 0 : request->enough, true};
    uint64_t size = pack_timing(&some, request->timing, goal, &budget, own);
    for (size_t i = 0; i < temps->count; i++)
        offset[temps->items[i]] = own[i];
    free(own);
    free_temporaries(&some);
    return size;
}

/* Runs take the copies in turn, so their number divides that of the runs. */
static uint32_t count_copies(const struct pack_request *request, uint64_t key)
{
    uint32_t copies =
        key == ANY_SEGMENTS ? request->in_flight : (uint32_t)key - (uint32_t)(key >> 32) + 1;
    while (copies < request->in_flight && request->in_flight % copies)
        copies++;
    return MIN(copies, request->in_flight);
}

/* Its first and last phase, if all of those are taken in turn. */
static uint64_t key_of(const struct pack_request *request, uint32_t temp)
{
    uint32_t first = NONE, last = 0;
    EACH_IN_ROW(user, request->problem->users, temp) {
        first = MIN(first, request->segments->of[*user]);
        last = MAX(last, request->segments->of[*user]);
    }
    for (uint32_t segment = first; segment <= last; segment++)
        if (!request->segments->in_turn[segment])
            return ANY_SEGMENTS;
    uint64_t key = (uint64_t)first << 32 | last;
    return count_copies(request, key) < request->in_flight ? key : ANY_SEGMENTS;
}

/* `sorted` has the place's temporaries by their pools' keys. */
static void pack_by_key(const struct pack_request *request, uint32_t place,
                        const struct keyed *sorted, size_t count, uint64_t *offset,
                        struct memory_plan *plan, pair_list *ring_segments)
{
    index_list temps = {0};
    uint64_t *arena = &plan->arenas[place];
    *arena = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t key = sorted[first].key;
        for (temps.count = 0; end < count && sorted[end].key == key; end++)
            PUSH(temps, sorted[end].item);
        uint64_t size = pack_some(request, &temps, STEPS_TO_PACK / count * temps.count, offset);
        struct ring ring = {place, count_copies(request, key), *arena,
                            gk_align_up(size, request->ring_alignment)};
        EACH(temp, temps) {
            offset[*temp] += ring.offset;
            plan->ring_of[*temp] = (uint32_t)plan->rings.count;
        }
        *arena += ring.size * ring.copies;
        PUSH(plan->rings, ring);
        PUSH(*ring_segments, (struct pair){(uint32_t)(key >> 32), (uint32_t)key});
    }
    free(temps.items);
}

/* Pools share no bytes with each other, so one for all may be the smaller. */
static void pack_rings(const struct pack_request *request, uint32_t place, const index_list *temps,
                       uint64_t *offset, struct memory_plan *plan, pair_list *ring_segments)
{
    struct keyed *separate = NEW_ARRAY(struct keyed, temps->count),
                 *together = NEW_ARRAY(struct keyed, temps->count);
    for (size_t i = 0; i < temps->count; i++) {
        separate[i] = (struct keyed){key_of(request, temps->items[i]), temps->items[i]};
        together[i] = (struct keyed){ANY_SEGMENTS, temps->items[i]};
    }
    sort_keyed(separate, temps->count);
    size_t before = plan->rings.count;
    pack_by_key(request, place, together, temps->count, offset, plan, ring_segments);
    uint64_t plain = plan->arenas[place];
    for (int attempt = 0; attempt < 2 && separate->key != ANY_SEGMENTS; attempt++) {
        plan->rings.count = ring_segments->count = before;
        pack_by_key(request, place, attempt ? together : separate, temps->count, offset, plan,
                    ring_segments);
        if (plan->arenas[place] < plain && plan->rings.count <= MOST_RINGS)
            break;
    }
    free(separate);
    free(together);
}

void pack_place(const struct pack_request *request, uint32_t place, uint64_t *offset,
                struct memory_plan *plan, pair_list *ring_segments)
{
    const struct problem *p = request->problem;
    index_list temps = {0};
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        if ((p->place ? p->place[temp] : 0) == place)
            PUSH(temps, temp);
    if (request->segments && temps.count > 0)
        pack_rings(request, place, &temps, offset, plan, ring_segments);
    else
        plan->arenas[place] = pack_some(request, &temps, STEPS_TO_PACK, offset);
    free(temps.items);
}
