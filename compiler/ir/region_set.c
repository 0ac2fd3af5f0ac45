#include "compiler/ir/region_set.h"

enum { LONG_SIDE = 32 };

static int64_t *bounds_of(struct region_set *set, uint32_t region)
{
    return set->coords.items + set->coord_count * (2 * (size_t)region + 1);
}

void regions_clear(struct region_set *set, uint32_t rank)
{
    set->coord_count = 2 * (size_t)rank;
    set->root = set->free_list = NONE;
    set->serials = 0;
    set->regions.count = set->coords.count = 0;
}

void regions_free(struct region_set *set)
{
    free(set->regions.items);
    free(set->coords.items);
    free(set->found.items);
}

/* Returns a bit for each long axis. Sorting by it keeps rows and columns in separate subtrees,
 * since the bounds of both together would rule out nothing. */
static uint32_t rough_shape(const struct region_set *set, const int64_t *box)
{
    uint32_t long_axes = 0;
    for (size_t i = 0; i < set->coord_count; i += 2)
        long_axes = 2 * long_axes + (box[i + 1] - box[i] > LONG_SIDE);
    return long_axes;
}

static int compare_corners(const struct region_set *set, const int64_t *box, uint32_t serial,
                           uint32_t region)
{
    const int64_t *other = regions_box(set, region);
    for (size_t side = 0; side < 2; side++)
        for (size_t i = side; i < set->coord_count; i += 2)
            if (box[i] != other[i])
                return box[i] < other[i] ? -1 : 1;
    uint32_t other_serial = set->regions.items[region].serial;
    return (serial > other_serial) - (serial < other_serial);
}

static int compare(const struct region_set *set, const int64_t *box, uint32_t serial,
                   uint32_t region)
{
    int by_shape = (int)rough_shape(set, box) - (int)set->regions.items[region].shape;
    return by_shape ? by_shape : compare_corners(set, box, serial, region);
}

static uint32_t update_bounds(struct region_set *set, uint32_t region)
{
    const uint32_t children[] = {set->regions.items[region].left, set->regions.items[region].right};
    int64_t *bounds = bounds_of(set, region);
    memcpy(bounds, regions_box(set, region), set->coord_count * sizeof *bounds);
    for (int k = 0; k < 2; k++)
        if (children[k] != NONE)
            widen_box(bounds, bounds_of(set, children[k]), set->coord_count);
    return region;
}

static uint32_t insert_below(struct region_set *set, uint32_t root, uint32_t region)
{
    if (root == NONE)
        return update_bounds(set, region);
    struct region *all = set->regions.items;
    bool goes_left = compare(set, regions_box(set, region), all[region].serial, root) < 0;
    uint32_t *link = goes_left ? &all[root].left : &all[root].right;
    uint32_t child = *link = insert_below(set, *link, region);
    if (all[child].priority <= all[root].priority)
        return update_bounds(set, root);
    uint32_t *inner = goes_left ? &all[child].right : &all[child].left;
    *link = *inner;
    *inner = update_bounds(set, root);
    return update_bounds(set, child);
}

static uint32_t concatenate(struct region_set *set, uint32_t left, uint32_t right)
{
    struct region *all = set->regions.items;
    if (left == NONE || right == NONE)
        return left == NONE ? right : left;
    if (all[left].priority > all[right].priority) {
        all[left].right = concatenate(set, all[left].right, right);
        return update_bounds(set, left);
    }
    all[right].left = concatenate(set, left, all[right].left);
    return update_bounds(set, right);
}

static uint32_t remove_below(struct region_set *set, uint32_t root, uint32_t region)
{
    struct region *all = set->regions.items;
    if (root == region)
        return concatenate(set, all[root].left, all[root].right);
    bool is_left = compare(set, regions_box(set, region), all[region].serial, root) < 0;
    uint32_t *link = is_left ? &all[root].left : &all[root].right;
    *link = remove_below(set, *link, region);
    return update_bounds(set, root);
}

static void insert(struct region_set *set, const int64_t *box, uint32_t owner, bool remnant)
{
    uint32_t region = set->free_list;
    if (region != NONE) {
        set->free_list = set->regions.items[region].left;
    } else {
        region = (uint32_t)set->regions.count;
        PUSH(set->regions, (struct region){0});
        RESERVE(set->coords, 2 * set->coord_count);
        set->coords.count += 2 * set->coord_count;
    }
    uint64_t mixed = ++set->serials * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    uint32_t priority = (uint32_t)(mixed >> 32), serial = remnant ? set->serials : 0;
    set->regions.items[region] =
        (struct region){NONE, NONE, priority, serial, owner, rough_shape(set, box)};
    memcpy(bounds_of(set, region) - set->coord_count, box, set->coord_count * sizeof *box);
    set->root = insert_below(set, set->root, region);
}

void regions_insert(struct region_set *set, const int64_t *box, uint32_t owner)
{
    insert(set, box, owner, false);
}

uint32_t regions_find(const struct region_set *set, const int64_t *box)
{
    uint32_t region = set->root;
    for (int side; region != NONE && (side = compare(set, box, 0, region)) != 0;)
        region = side < 0 ? set->regions.items[region].left : set->regions.items[region].right;
    return region;
}

static void collect(struct region_set *set, uint32_t region, const int64_t *box)
{
    for (; region != NONE && boxes_overlap(bounds_of(set, region), box, set->coord_count);
         region = set->regions.items[region].right) {
        collect(set, set->regions.items[region].left, box);
        if (boxes_overlap(regions_box(set, region), box, set->coord_count))
            PUSH(set->found, region);
    }
}

static int compare_found(const void *left, const void *right, void *context)
{
    const struct region_set *set = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return compare_corners(set, regions_box(set, a), set->regions.items[a].serial, b);
}

void regions_overlapping(struct region_set *set, const int64_t *box)
{
    set->found.count = 0;
    collect(set, set->root, box);
    const struct region *all = set->regions.items;
    uint32_t *found = set->found.items;
    if (set->found.count > 1 && all[found[0]].shape != all[found[set->found.count - 1]].shape)
        qsort_r(found, set->found.count, sizeof *found, compare_found, set);
}

/* A region leaves one remnant for each side on which it extends beyond the box. */
void regions_cut(struct region_set *set, const int64_t *box)
{
    EACH(region, set->found) {
        int64_t rest[MAX_COORDS], remnant[MAX_COORDS];
        uint32_t owner = set->regions.items[*region].owner;
        memcpy(rest, regions_box(set, *region), set->coord_count * sizeof *rest);
        set->root = remove_below(set, set->root, *region);
        set->regions.items[*region].left = set->free_list;
        set->free_list = *region;
        for (size_t i = 0; i < set->coord_count; i++) {
            if (i % 2 ? rest[i] <= box[i] : rest[i] >= box[i])
                continue;
            memcpy(remnant, rest, set->coord_count * sizeof *rest);
            remnant[i ^ 1] = rest[i] = box[i];
            insert(set, remnant, owner, true);
        }
    }
}

void regions_add(struct region_set *set, const int64_t *box, uint32_t owner)
{
    regions_overlapping(set, box);
    regions_cut(set, box);
    regions_insert(set, box, owner);
}
