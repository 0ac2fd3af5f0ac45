/* Walks: where an operand's element is, for each point of a formula's space. */
#include "compiler/ir/loop_nest.h"

struct index_map dense_map(const struct shape *shape)
{
    struct index_map map = {0};
    int64_t step = 1;
    for (uint32_t axis = shape->rank; axis-- > 0; step *= shape->extents[axis])
        map.steps[axis] = shape->extents[axis] > 1 ? step : 0;
    return map;
}

bool is_stationary(const struct index_map *map)
{
    static const int64_t zeros[GKRT_MAX_RANK];
    return memcmp(map->steps, zeros, sizeof zeros) == 0;
}

void find_reach(const struct index_map *map, const struct shape *space, int64_t reach[2])
{
    reach[0] = reach[1] = map->offset;
    for (uint32_t axis = 0; axis < space->rank; axis++)
        reach[map->steps[axis] > 0] += map->steps[axis] * (space->extents[axis] - 1);
}

/* The fewest axes that give the same numbers in the same order, from the innermost out. */
static uint32_t simplify(const struct index_map *map, const struct shape *space, int64_t *extents,
                         int64_t *steps)
{
    uint32_t count = 0;
    for (uint32_t axis = space->rank; axis-- > 0;) {
        if (space->extents[axis] == 1)
            continue;
        if (count == 0 || map->steps[axis] != steps[count - 1] * extents[count - 1]) {
            steps[count] = map->steps[axis];
            extents[count++] = 1;
        }
        extents[count - 1] *= space->extents[axis];
    }
    return count;
}

/* The route's offset and steps are written as digits, one for each axis. It holds if none carries.
 */
bool reroute(struct index_map *map, const struct shape *from, const struct index_map *route,
             const struct shape *to)
{
    int64_t extents[GKRT_MAX_RANK], steps[GKRT_MAX_RANK];
    uint32_t count = simplify(map, from, extents, steps);
    struct index_map rest = *route, made = {.offset = map->offset};
    for (uint32_t k = 0; k < count; k++) {
        struct index_map digit = {.offset = rest.offset % extents[k]};
        int64_t reach[2];
        rest.offset /= extents[k];
        made.offset += digit.offset * steps[k];
        for (uint32_t axis = 0; axis < to->rank; axis++) {
            digit.steps[axis] = to->extents[axis] > 1 ? rest.steps[axis] % extents[k] : 0;
            rest.steps[axis] /= extents[k];
            made.steps[axis] += digit.steps[axis] * steps[k];
        }
        find_reach(&digit, to, reach);
        if (reach[0] < 0 || reach[1] >= extents[k])
            return false;
    }
    *map = made;
    return true;
}

static void remove_axis(struct loop_nest *f, uint32_t axis)
{
    size_t after = (GKRT_MAX_RANK - 1 - axis) * sizeof(int64_t);
    EACH(node, f->nodes) {
        memmove(node->map.steps + axis, node->map.steps + axis + 1, after);
        node->map.steps[GKRT_MAX_RANK - 1] = 0;
    }
    memmove(f->space.extents + axis, f->space.extents + axis + 1, after);
    f->space.rank--;
    f->reduced = (f->reduced & ((1U << axis) - 1)) | f->reduced >> (axis + 1) << axis;
}

void drop_unit_axes(struct loop_nest *f)
{
    for (uint32_t axis = f->space.rank; axis-- > 0;)
        if (f->space.extents[axis] == 1)
            remove_axis(f, axis);
}

void join_axes(struct loop_nest *f)
{
    for (uint32_t axis = f->space.rank; axis-- > 1;) {
        bool joins = is_reduced(f, axis) == is_reduced(f, axis - 1);
        EACH(node, f->nodes)
            joins &= node->map.steps[axis - 1] == node->map.steps[axis] * f->space.extents[axis];
        if (!joins)
            continue;
        f->space.extents[axis] *= f->space.extents[axis - 1];
        remove_axis(f, axis - 1);
    }
}
