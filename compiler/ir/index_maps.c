/* Index maps: composing them, and simplifying the axes of a loop nest. */
#include "compiler/ir/loop_nest.h"

struct index_map dense_map(const struct shape *shape)
{
    struct index_map map = {0};
    int64_t step = 1;
    for (uint32_t axis = shape->rank; axis-- > 0; step *= shape->extents[axis])
        map.steps[axis] = shape->extents[axis] > 1 ? step : 0;
    return map;
}

bool is_constant_map(const struct index_map *map)
{
    static const int64_t zeros[GKRT_MAX_RANK];
    return memcmp(map->steps, zeros, sizeof zeros) == 0;
}

void index_map_bounds(const struct index_map *map, const struct shape *space, int64_t bounds[2])
{
    bounds[0] = bounds[1] = map->offset;
    for (uint32_t axis = 0; axis < space->rank; axis++)
        bounds[map->steps[axis] > 0] += map->steps[axis] * (space->extents[axis] - 1);
}

/* Coalesces the axes of one map, and lists them from the innermost out. Returns their number. */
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

/* Writes the offset and the steps of `inner` in mixed radix, with a digit for each axis of `from`.
 * The composition is affine if no digit carries into the next at any point of `to`. */
bool compose_index_maps(struct index_map *map, const struct shape *from,
                        const struct index_map *inner, const struct shape *to)
{
    int64_t extents[GKRT_MAX_RANK], steps[GKRT_MAX_RANK];
    uint32_t count = simplify(map, from, extents, steps);
    struct index_map rest = *inner, made = {.offset = map->offset, .start = map->start};
    if (inner->start)
        return false;
    for (uint32_t k = 0; k < count; k++) {
        struct index_map digit = {.offset = rest.offset % extents[k]};
        int64_t bounds[2];
        rest.offset /= extents[k];
        made.offset += digit.offset * steps[k];
        for (uint32_t axis = 0; axis < to->rank; axis++) {
            digit.steps[axis] = to->extents[axis] > 1 ? rest.steps[axis] % extents[k] : 0;
            rest.steps[axis] /= extents[k];
            made.steps[axis] += digit.steps[axis] * steps[k];
        }
        index_map_bounds(&digit, to, bounds);
        if (bounds[0] < 0 || bounds[1] >= extents[k])
            return false;
    }
    *map = made;
    return true;
}

static void remove_axis(struct loop_nest *nest, uint32_t axis)
{
    size_t after = (GKRT_MAX_RANK - 1 - axis) * sizeof(int64_t);
    EACH(node, nest->nodes) {
        memmove(node->map.steps + axis, node->map.steps + axis + 1, after);
        node->map.steps[GKRT_MAX_RANK - 1] = 0;
    }
    for (uint32_t k = axis; k + 1 < nest->space.rank; k++)
        copy_axis(&nest->space, k, &nest->space, k + 1);
    nest->space.rank--;
    nest->reduced = (nest->reduced & ((1U << axis) - 1)) | nest->reduced >> (axis + 1) << axis;
}

void drop_unit_axes(struct loop_nest *nest)
{
    for (uint32_t axis = nest->space.rank; axis-- > 0;)
        if (nest->space.extents[axis] == 1)
            remove_axis(nest, axis);
}

void coalesce_axes(struct loop_nest *nest)
{
    for (uint32_t axis = nest->space.rank; axis-- > 1;) {
        bool joins = is_reduced(nest, axis) == is_reduced(nest, axis - 1) &&
                     !nest->space.lengths[axis] && !nest->space.lengths[axis - 1];
        EACH(node, nest->nodes)
            joins &= node->map.steps[axis - 1] == node->map.steps[axis] * nest->space.extents[axis];
        if (!joins)
            continue;
        nest->space.extents[axis] *= nest->space.extents[axis - 1];
        remove_axis(nest, axis - 1);
    }
}
