/* First-fit decreasing: each item, the largest first, takes the lowest offset that is free for its
 * whole life. */
#include "compiler/schedule/pack.h"
#include "runtime/plan/plan.h"

uint64_t count_conflicts(const struct lifetimes *l)
{
    uint32_t *born_before = NEW_ARRAY(uint32_t, (size_t)l->section_count + 1);
    for (uint32_t i = 0; i < l->item_count; i++)
        born_before[l->items[i].first + 1] = i + 1;
    uint64_t conflicts = 0;
    for (uint32_t i = 0; i < l->item_count; i++)
        conflicts += born_before[l->items[i].end] - i - 1;
    free(born_before);
    return conflicts;
}

/* The items that have offsets, as an interval tree: each node has the latest end below it. */
struct packed {
    const struct lifetimes *lifetimes;
    const uint64_t *offset;
    uint32_t *latest_end;
    size_t leaves;
    VECTOR(struct keyed) found;
};

static void find_conflicts(struct packed *packed, size_t node, size_t first, size_t width,
                           const struct pack_item *item)
{
    if (packed->latest_end[node] <= item->first ||
        packed->lifetimes->items[first].first >= item->end)
        return;
    if (width == 1) {
        PUSH(packed->found, (struct keyed){packed->offset[first], (uint32_t)first});
        return;
    }
    find_conflicts(packed, 2 * node, first, width / 2, item);
    find_conflicts(packed, 2 * node + 1, first + width / 2, width / 2, item);
}

uint64_t pack_largest_first(const struct lifetimes *l, uint64_t *offset)
{
    uint32_t *order = NEW_ARRAY(uint32_t, l->item_count);
    for (uint32_t i = 0; i < l->item_count; i++) {
        order[i] = i;
        offset[i] = ~l->items[i].size; /* for now, the key to sort by */
    }
    sort_by_key(order, l->item_count, offset);
    struct packed packed = {l, offset, .leaves = 1};
    while (packed.leaves < l->item_count)
        packed.leaves *= 2;
    packed.latest_end = NEW_ARRAY(uint32_t, 2 * packed.leaves);
    uint64_t arena = 0;
    for (uint32_t i = 0; i < l->item_count; i++) {
        const struct pack_item *item = &l->items[order[i]];
        packed.found.count = 0;
        find_conflicts(&packed, 1, 0, packed.leaves, item);
        sort_keyed(packed.found.items, packed.found.count);
        uint64_t at = 0;
        EACH(other, packed.found) {
            if (at + item->size <= other->key)
                break;
            at = MAX(at, gk_align_up(other->key + l->items[other->item].size, item->alignment));
        }
        offset[order[i]] = at;
        arena = MAX(arena, at + item->size);
        for (size_t node = packed.leaves + order[i]; node > 0; node /= 2)
            packed.latest_end[node] = MAX(packed.latest_end[node], item->end);
    }
    free(order);
    free(packed.latest_end);
    free(packed.found.items);
    return arena;
}
