/* An item must avoid those that are live with it, and would rather avoid those that are not yet
 * ordered with it by streams and the waits for data. This packs afresh with that preference, and
 * failing that moves single items where there is room. */
#include "compiler/schedule/reuse.h"

#include "compiler/base/sort.h"
#include "compiler/schedule/lifetimes.h"
#include "runtime/plan/plan.h"

enum { STEPS_FOR_A_PAIR = 12 };

struct mover {
    struct lifetimes lifetimes;
    uint64_t room;
    uint32_t streams;
    uint32_t *known; /* by item and stream: the places below this precede all its users */
    uint32_t *ends;  /* by item and stream: all its users there are below this place */
    uint64_t *offset;
    index_list placed; /* by offset */
    VECTOR(struct keyed) walls,
        starts; /* the ranges to avoid; where those to prefer avoiding start */
    heap entered;
};

static void find_order(struct mover *m, const struct problem *p, const struct timing *timing)
{
    struct schedule plain;
    build_schedule(p, timing, NULL, &plain);
    size_t streams = m->streams = plain.stream_count, count = m->lifetimes.item_count * streams;
    m->known = memset(NEW_ARRAY(uint32_t, count), 0xff, count * sizeof *m->known);
    m->ends = NEW_ARRAY(uint32_t, count);
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        EACH_IN_ROW(user, p->users, temp) {
            size_t row = m->lifetimes.item_of[temp] * streams;
            const uint32_t *clock = plain.clocks + plain.position[*user] * streams;
            for (size_t s = 0; s < streams; s++)
                m->known[row + s] = MIN(m->known[row + s], clock[s]);
            m->ends[row + plain.stream[*user]] =
                MAX(m->ends[row + plain.stream[*user]], plain.position[*user] + 1);
        }
    schedule_free(&plain);
}

/* Items are numbered in the order of their births. */
static bool are_ordered(const struct mover *m, uint32_t a, uint32_t b)
{
    const uint32_t *ends = m->ends + (size_t)MIN(a, b) * m->streams,
                   *known = m->known + (size_t)MAX(a, b) * m->streams;
    bool ordered = true;
    for (uint32_t s = 0; s < m->streams; s++)
        ordered &= ends[s] <= known[s];
    return ordered;
}

static void list_obstacles(struct mover *m, uint32_t item)
{
    const struct item *items = m->lifetimes.items;
    m->walls.count = m->starts.count = 0;
    EACH(other, m->placed) {
        struct keyed entry = {m->offset[*other], *other};
        if (items[*other].first < items[item].end && items[item].first < items[*other].end)
            PUSH(m->walls, entry);
        else if (!are_ordered(m, item, *other))
            PUSH(m->starts, entry);
    }
}

/* The lowest offset clear of all walls that overlaps the fewest unordered items, or UNLIMITED.
 * It slides the item up, stopping wherever it has just cleared something. */
static uint64_t best_offset(struct mover *m, uint32_t item)
{
    const struct item *items = m->lifetimes.items;
    uint64_t size = items[item].size, best = UNLIMITED, at = 0;
    size_t fewest = SIZE_MAX, wall = 0, start = 0;
    list_obstacles(m, item);
    m->entered.count = 0;
    while (fewest > 0) {
        at = gk_align_up(at, items[item].alignment);
        for (; wall < m->walls.count && m->walls.items[wall].key < at + size; wall++)
            at = MAX(at,
                     gk_align_up(m->walls.items[wall].key + items[m->walls.items[wall].item].size,
                                 items[item].alignment));
        if (at + size > m->room)
            break;
        for (; start < m->starts.count && m->starts.items[start].key < at + size; start++)
            heap_push(&m->entered,
                      m->starts.items[start].key + items[m->starts.items[start].item].size, 0);
        while (m->entered.count > 0 && m->entered.items[0].key <= at)
            heap_pop(&m->entered);
        if (m->entered.count < fewest) {
            fewest = m->entered.count;
            best = at;
        }
        at = m->entered.count > 0 ? m->entered.items[0].key : at;
    }
    return best;
}

static void put(struct mover *m, uint32_t item, uint64_t offset)
{
    m->offset[item] = offset;
    PUSH(m->placed, item);
    size_t i = m->placed.count - 1;
    for (; i > 0 && m->offset[m->placed.items[i - 1]] > offset; i--)
        m->placed.items[i] = m->placed.items[i - 1];
    m->placed.items[i] = item;
}

static bool pack_afresh(struct mover *m)
{
    uint32_t count = m->lifetimes.item_count;
    struct keyed *by_size = NEW_ARRAY(struct keyed, count);
    for (uint32_t i = 0; i < count; i++)
        by_size[i] = (struct keyed){~m->lifetimes.items[i].size, i};
    sort_keyed(by_size, count);
    m->placed.count = 0;
    for (uint64_t offset; m->placed.count < count &&
                          (offset = best_offset(m, by_size[m->placed.count].item)) != UNLIMITED;)
        put(m, by_size[m->placed.count].item, offset);
    free(by_size);
    return m->placed.count == count;
}

/* An item's own offset is always open to it, so this cannot fail. */
static void move_each(struct mover *m, const struct problem *p, const uint64_t *offset)
{
    uint32_t count = m->lifetimes.item_count;
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        m->offset[m->lifetimes.item_of[temp]] = offset[temp];
    m->placed.count = 0;
    for (uint32_t item = 0; item < count; item++)
        PUSH(m->placed, item);
    sort_by_key(m->placed.items, count, m->offset);
    for (uint32_t item = 0; item < count; item++) {
        m->placed.count = 0;
        for (uint32_t i = 0; i < count; i++)
            if (m->placed.items[i] != item)
                m->placed.items[m->placed.count++] = m->placed.items[i];
        uint64_t better = best_offset(m, item);
        put(m, item, better == UNLIMITED ? m->offset[item] : better);
    }
}

static size_t count_reuse_waits(const struct schedule *schedule)
{
    size_t count = 0;
    EACH(wait, schedule->waits)
        count += wait->for_reuse;
    return count;
}

static void keep_if_fewer(const struct mover *m, const struct problem *p,
                          const struct timing *timing, struct schedule *schedule)
{
    uint64_t *offset = NEW_ARRAY(uint64_t, p->temp_count);
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        offset[temp] = m->offset[m->lifetimes.item_of[temp]];
    struct schedule other;
    build_schedule(p, timing, offset, &other);
    bool fewer = count_reuse_waits(&other) < count_reuse_waits(schedule);
    schedule_free(fewer ? schedule : &other);
    if (fewer)
        *schedule = other;
    free(offset);
}

void avoid_reuse_waits(const struct problem *p, const struct timing *timing, uint64_t room,
                       struct budget *budget, struct schedule *schedule)
{
    uint64_t steps =
        (STEPS_FOR_A_PAIR + schedule->stream_count / 2) * (uint64_t)p->temp_count * p->temp_count;
    if (count_reuse_waits(schedule) == 0 || steps > budget->left)
        return;
    struct mover m = {.room = room, .offset = NEW_ARRAY(uint64_t, p->temp_count)};
    find_lifetimes(p, timing, &m.lifetimes);
    find_order(&m, p, timing);
    if (pack_afresh(&m))
        keep_if_fewer(&m, p, timing, schedule);
    if (spend(budget, steps / 2) && count_reuse_waits(schedule) > 0) {
        move_each(&m, p, schedule->offset);
        keep_if_fewer(&m, p, timing, schedule);
    }
    lifetimes_free(&m.lifetimes);
    void *arrays[] = {m.known,       m.ends,         m.offset,       m.placed.items,
                      m.walls.items, m.starts.items, m.entered.items};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
}
