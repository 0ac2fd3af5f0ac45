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

/* How many of the array's axes that vary lie within a step. */
static uint32_t count_crossed(const struct shape *array, int64_t step)
{
    uint32_t count = 0;
    for (uint32_t axis = array ? array->rank : 0; axis-- > 1;)
        count += (step /= array->extents[axis]) != 0 && array->lengths[axis];
    return count;
}

uint64_t fingerprint_of_step(const struct index_map *map, uint32_t axis)
{
    int64_t rest = map->steps[axis];
    uint64_t sum = 0, stride = 1;
    for (uint32_t k = map->array ? map->array->rank : 0; k-- > 1;) {
        sum += (uint64_t)(rest % map->array->extents[k]) * stride;
        rest /= map->array->extents[k];
        stride *= fingerprint_of_axis(map->array, k);
    }
    return sum + (uint64_t)rest * stride;
}

bool is_dense_map(const struct index_map *map, const struct shape *space)
{
    bool is = true;
    for (uint32_t axis = 0; axis < space->rank; axis++)
        is &= space->extents[axis] == 1 ||
              fingerprint_of_step(map, axis) == fingerprint_of_count(space, axis + 1);
    return is;
}

/* Coalesces the axes of one map, and lists them from the innermost out. Returns their number. */
static uint32_t simplify(const struct index_map *map, const struct shape *space, int64_t *extents,
                         int64_t *steps)
{
    uint32_t count = 0;
    for (uint32_t axis = space->rank; axis-- > 0;) {
        if (space->extents[axis] == 1)
            continue;
        if (count == 0 || map->steps[axis] != steps[count - 1] * extents[count - 1] ||
            count_crossed(map->array, map->steps[axis]) !=
                count_crossed(map->array, steps[count - 1])) {
            steps[count] = map->steps[axis];
            extents[count++] = 1;
        }
        extents[count - 1] *= space->extents[axis];
    }
    return count;
}

/* Returns false if the two go different ways. */
static bool add_distance(int64_t *sum, int64_t distance)
{
    bool agree = *sum == 0 || distance == 0 || (*sum < 0) == (distance < 0);
    *sum += distance;
    return agree;
}

/* Writes the offset and the steps of `inner` in mixed radix, with a digit for each axis of `from`.
 * The composition is affine if no digit carries into the next at any point of `to`. */
bool compose_index_maps(struct index_map *map, const struct shape *from,
                        const struct index_map *inner, const struct shape *to)
{
    int64_t extents[GKRT_MAX_RANK], steps[GKRT_MAX_RANK];
    uint32_t count = simplify(map, from, extents, steps);
    struct index_map rest = *inner, made = {map->offset, .start = map->start, .array = map->array};
    bool agree = true;
    if (inner->start)
        return false;
    for (uint32_t k = 0; k < count; k++) {
        struct index_map digit = {.offset = rest.offset % extents[k]};
        int64_t bounds[2];
        rest.offset /= extents[k];
        agree &= add_distance(&made.offset, digit.offset * steps[k]);
        for (uint32_t axis = 0; axis < to->rank; axis++) {
            digit.steps[axis] = to->extents[axis] > 1 ? rest.steps[axis] % extents[k] : 0;
            rest.steps[axis] /= extents[k];
            agree &= add_distance(&made.steps[axis], digit.steps[axis] * steps[k]);
        }
        index_map_bounds(&digit, to, bounds);
        if (bounds[0] < 0 || bounds[1] >= extents[k] || (map->array && !agree))
            return false;
    }
    *map = made;
    return true;
}

/* Pairs up runs of axes that have as many elements on both sides. The route follows a pair unless
 * that would move padding. Returns a bit for each axis of `from` that it does not follow. */
static unsigned route_reshape(const struct shape *from, const struct shape *to,
                              struct index_map *route)
{
    unsigned lost = 0;
    int64_t stride = 1;
    *route = (struct index_map){0};
    for (uint32_t from_end = from->rank, to_end = to->rank; from_end > 0;) {
        uint32_t i = from_end, k = to_end + 1;
        while (k > to_end && i-- > 0)
            for (k = to_end; k <= to_end; k--)
                if (fingerprint_of_count(from, i) == fingerprint_of_count(to, k))
                    break;
        if (k > to_end)
            i = k = 0;
        unsigned own = (1U << from_end) - (1U << i), other = (1U << to_end) - (1U << k);
        bool follows = !(varying_axes(from) & own) && !(varying_axes(to) & other);
        follows |= k < to_end && same_axis(from, i, to, k) &&
                   (varying_axes(from) & own) == 1U << i && (varying_axes(to) & other) == 1U << k;
        lost |= follows ? 0 : own;
        for (int64_t step = stride; to_end > k; step *= follows ? to->extents[to_end] : 1) {
            to_end--;
            route->steps[to_end] = follows && to->extents[to_end] > 1 ? step : 0;
        }
        for (; from_end > i; from_end--)
            stride *= from->extents[from_end - 1];
    }
    return lost;
}

bool keeps_padding(const struct shape *from, const struct shape *to)
{
    return !route_reshape(from, to, &(struct index_map){0});
}

bool reshape_index_map(struct index_map *map, const struct shape *from, const struct shape *to)
{
    struct index_map route;
    unsigned lost = route_reshape(from, to, &route);
    bool follows = true;
    for (uint32_t axis = 0; axis < from->rank; axis++)
        follows &= !(lost >> axis & 1) || map->steps[axis] == 0;
    if (follows)
        return compose_index_maps(map, from, &route, to);
    if (map->offset != 0 || !is_dense_map(map, from))
        return false;
    memcpy(map->steps, dense_map(to).steps, sizeof map->steps);
    map->array = to;
    return true;
}

void remove_axis(struct loop_nest *nest, uint32_t axis)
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
