/* Chooses offsets that need fewer waits for reuse. Such a wait is free in the prediction, but on a
 * real machine it ties together ops that could have drifted apart. An item must avoid those that
 * are live with it, and prefers to avoid those that streams and waits for data do not already order
 * with it. This packs greedily with that preference, and then moves single items. It takes
 * quadratic time, so it is skipped if the budget is too small. */
#include "compiler/schedule/lifetimes.h"
#include "compiler/schedule/streams.h"
#include "runtime/plan/plan.h"

enum { STEPS_FOR_A_PAIR = 12 };

struct repacker {
    struct lifetimes lifetimes;
    uint64_t max_arena;
    uint32_t streams;
    uint32_t *known; /* by item and stream: the positions below this precede all its users */
    uint32_t *ends;  /* by item and stream: all its users there are below this position */
    uint64_t *offset;
    index_list packed; /* by offset */
    VECTOR(struct keyed) walls,
        starts; /* by offset: the items to avoid, and those better avoided */
    heap entered;
};

static void find_order(struct repacker *r, const struct problem *p, const struct timing *timing)
{
    struct schedule plain;
    build_schedule(p, timing, NULL, &plain);
    size_t streams = r->streams = plain.stream_count, count = r->lifetimes.item_count * streams;
    r->known = memset(NEW_ARRAY(uint32_t, count), 0xff, count * sizeof *r->known);
    r->ends = NEW_ARRAY(uint32_t, count);
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        EACH_IN_ROW(user, p->users, temp) {
            size_t row = r->lifetimes.item_of[temp] * streams;
            const uint32_t *clock = plain.clocks + plain.position[*user] * streams;
            for (size_t s = 0; s < streams; s++)
                r->known[row + s] = MIN(r->known[row + s], clock[s]);
            r->ends[row + plain.stream[*user]] =
                MAX(r->ends[row + plain.stream[*user]], plain.position[*user] + 1);
        }
    schedule_free(&plain);
}

/* Items are numbered in the order of their births. */
static bool are_ordered(const struct repacker *r, uint32_t a, uint32_t b)
{
    const uint32_t *ends = r->ends + (size_t)MIN(a, b) * r->streams,
                   *known = r->known + (size_t)MAX(a, b) * r->streams;
    bool ordered = true;
    for (uint32_t s = 0; s < r->streams; s++)
        ordered &= ends[s] <= known[s];
    return ordered;
}

static void list_obstacles(struct repacker *r, uint32_t item)
{
    const struct pack_item *items = r->lifetimes.items;
    r->walls.count = r->starts.count = 0;
    EACH(other, r->packed) {
        struct keyed entry = {r->offset[*other], *other};
        if (items[*other].first < items[item].end && items[item].first < items[*other].end)
            PUSH(r->walls, entry);
        else if (!are_ordered(r, item, *other))
            PUSH(r->starts, entry);
    }
}

/* The lowest offset clear of all walls that overlaps the fewest unordered items, or UNLIMITED.
 * It slides the item up, stopping wherever it has just cleared something. */
static uint64_t best_offset(struct repacker *r, uint32_t item)
{
    const struct pack_item *items = r->lifetimes.items;
    uint64_t size = items[item].size, best = UNLIMITED, at = 0;
    size_t fewest = SIZE_MAX, wall = 0, start = 0;
    list_obstacles(r, item);
    r->entered.count = 0;
    while (fewest > 0) {
        at = gk_align_up(at, items[item].alignment);
        for (; wall < r->walls.count && r->walls.items[wall].key < at + size; wall++)
            at = MAX(at,
                     gk_align_up(r->walls.items[wall].key + items[r->walls.items[wall].item].size,
                                 items[item].alignment));
        if (at + size > r->max_arena)
            break;
        for (; start < r->starts.count && r->starts.items[start].key < at + size; start++)
            heap_push(&r->entered,
                      r->starts.items[start].key + items[r->starts.items[start].item].size, 0);
        while (r->entered.count > 0 && r->entered.items[0].key <= at)
            heap_pop(&r->entered);
        if (r->entered.count < fewest) {
            fewest = r->entered.count;
            best = at;
        }
        at = r->entered.count > 0 ? r->entered.items[0].key : at;
    }
    return best;
}

static void put(struct repacker *r, uint32_t item, uint64_t offset)
{
    r->offset[item] = offset;
    PUSH(r->packed, item);
    size_t i = r->packed.count - 1;
    for (; i > 0 && r->offset[r->packed.items[i - 1]] > offset; i--)
        r->packed.items[i] = r->packed.items[i - 1];
    r->packed.items[i] = item;
}

static bool pack_afresh(struct repacker *r)
{
    uint32_t count = r->lifetimes.item_count;
    struct keyed *by_size = NEW_ARRAY(struct keyed, count);
    for (uint32_t i = 0; i < count; i++)
        by_size[i] = (struct keyed){~r->lifetimes.items[i].size, i};
    sort_keyed(by_size, count);
    r->packed.count = 0;
    for (uint64_t offset; r->packed.count < count &&
                          (offset = best_offset(r, by_size[r->packed.count].item)) != UNLIMITED;)
        put(r, by_size[r->packed.count].item, offset);
    free(by_size);
    return r->packed.count == count;
}

/* An item's own offset is always open to it, so this cannot fail. */
static void move_each(struct repacker *r, const struct problem *p, const uint64_t *offset)
{
    uint32_t count = r->lifetimes.item_count;
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        r->offset[r->lifetimes.item_of[temp]] = offset[temp];
    r->packed.count = 0;
    for (uint32_t item = 0; item < count; item++)
        PUSH(r->packed, item);
    sort_by_key(r->packed.items, count, r->offset);
    for (uint32_t item = 0; item < count; item++) {
        r->packed.count = 0;
        for (uint32_t i = 0; i < count; i++)
            if (r->packed.items[i] != item)
                r->packed.items[r->packed.count++] = r->packed.items[i];
        uint64_t better = best_offset(r, item);
        put(r, item, better == UNLIMITED ? r->offset[item] : better);
    }
}

static size_t count_reuse_waits(const struct schedule *schedule)
{
    size_t count = 0;
    EACH(wait, schedule->waits)
        count += wait->for_reuse;
    return count;
}

static void keep_if_fewer(const struct repacker *r, const struct problem *p,
                          const struct timing *timing, struct schedule *schedule)
{
    uint64_t *offset = NEW_ARRAY(uint64_t, p->temp_count);
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        offset[temp] = r->offset[r->lifetimes.item_of[temp]];
    struct schedule other;
    build_schedule(p, timing, offset, &other);
    bool fewer = count_reuse_waits(&other) < count_reuse_waits(schedule);
    schedule_free(fewer ? schedule : &other);
    if (fewer)
        *schedule = other;
    free(offset);
}

void avoid_reuse_waits(const struct problem *p, const struct timing *timing, uint64_t max_arena,
                       struct budget *budget, struct schedule *schedule)
{
    uint64_t steps =
        (STEPS_FOR_A_PAIR + schedule->stream_count / 2) * (uint64_t)p->temp_count * p->temp_count;
    if (count_reuse_waits(schedule) == 0 || steps > budget->left)
        return;
    struct repacker r = {.max_arena = max_arena, .offset = NEW_ARRAY(uint64_t, p->temp_count)};
    find_lifetimes(p, timing, &r.lifetimes);
    find_order(&r, p, timing);
    if (pack_afresh(&r))
        keep_if_fewer(&r, p, timing, schedule);
    if (spend(budget, steps / 2) && count_reuse_waits(schedule) > 0) {
        move_each(&r, p, schedule->offset);
        keep_if_fewer(&r, p, timing, schedule);
    }
    lifetimes_free(&r.lifetimes);
    void *arrays[] = {r.known,       r.ends,         r.offset,       r.packed.items,
                      r.walls.items, r.starts.items, r.entered.items};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
}
