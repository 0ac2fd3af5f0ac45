/* Puts each nest's axes in the order of memory, joins those that can be joined, and tiles what
 * reads across its rows. A reduction keeps the order of its items. */
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/loops.h"

enum { SHORTEST_TILED = 16, LONGEST_TILE = 64, TILE_BYTES = 16 << 10, CACHE_LINE = 64 };
/* On the host, what the points of a tile of the batch touch should stay in the first cache. */
enum { HOST_TILE_BYTES = 16 << 10, LONGEST_BATCH_TILE = 1024, ROWS_SIDE_BY_SIDE = 4 };

static void swap_with_next(struct loop_nest *f, uint32_t axis)
{
    const struct shape given = f->space;
    copy_axis(&f->space, axis, &given, axis + 1);
    copy_axis(&f->space, axis + 1, &given, axis);
    EACH(node, f->nodes) {
        int64_t step = node->map.steps[axis];
        node->map.steps[axis] = node->map.steps[axis + 1];
        node->map.steps[axis + 1] = step;
    }
}

/* The last node is a store. */
static void order_axes(struct loop_nest *f)
{
    const int64_t *steps = f->nodes.items[f->nodes.count - 1].map.steps;
    for (uint32_t end = 1; end < f->space.rank; end++)
        for (uint32_t axis = end; axis > 0 && llabs(steps[axis - 1]) < llabs(steps[axis]); axis--)
            swap_with_next(f, axis - 1);
}

static void join_axes(const struct module *module, const struct program *p, struct step *step)
{
    struct loop_nest *f = &step->nest;
    struct shape *space = &f->space;
    for (uint32_t axis = space->rank; axis-- > 1;) {
        bool joins = is_reduced(f, axis) == is_reduced(f, axis - 1) &&
                     !(batch_bits(p, step) >> (axis - 1) & 3);
        EACH(node, f->nodes)
            joins &= fingerprint_of_step(&node->map, axis - 1) ==
                     fingerprint_of_step(&node->map, axis) * fingerprint_of_axis(space, axis);
        if (!joins)
            continue;
        if (space->lengths[axis] || space->lengths[axis - 1])
            space->lengths[axis] =
                run_size_of(module, count_of_axes(module, space, 3U << (axis - 1)), NULL);
        space->extents[axis] *= space->extents[axis - 1];
        remove_axis(f, axis - 1);
        for (uint32_t k = 0; k < p->batch.rank; k++)
            step->batch_axes[k] -= step->batch_axes[k] >= axis;
    }
}

static bool reads_across(const struct loop_nest *f, const struct node *node, uint32_t axis)
{
    return node->operation == OP_LOAD && !is_gather(node) && llabs(node->map.steps[axis]) == 1 &&
           llabs(node->map.steps[f->space.rank - 1]) >= SHORTEST_TILED;
}

bool is_turned(const struct step *step, const struct node *node)
{
    return step->mapping.tile[0] && reads_across(&step->nest, node, step->mapping.tile_axis);
}

static void tile_transposes(const struct program *p, struct step *step)
{
    const struct loop_nest *f = &step->nest;
    struct mapping *m = &step->mapping;
    int bytes = 0;
    for (uint32_t axis = f->space.rank - 1; !bytes && axis-- > 0;)
        EACH(node, f->nodes)
            if (reads_across(f, node, axis) && f->space.extents[axis] >= SHORTEST_TILED) {
                bytes += (int)gk_types[node->bits].size;
                m->tile_axis = axis;
            }
    int64_t across = f->space.extents[m->tile_axis], along = f->space.extents[f->space.rank - 1];
    if (!bytes || along < SHORTEST_TILED || bytes * WARP * WARP > 2 * TILE_BYTES ||
        across * along < WARP * WARP)
        return;
    m->tile[0] = m->tile[1] = WARP;
    if (p->kind == HOST_CODE) {
        m->tile[0] = LONGEST_TILE;
        m->tile[1] = SHORTEST_TILED;
        return;
    }
    if (along > WARP && bytes * WARP * LONGEST_TILE <= TILE_BYTES)
        m->tile[1] = LONGEST_TILE;
    if (across > WARP && bytes * m->tile[1] * LONGEST_TILE <= TILE_BYTES)
        m->tile[0] = LONGEST_TILE;
}

/* Points that are neighbours in memory go through each step as a vector. Other points with little
 * work go a few at a time, so that the processor can overlap their recurrences. */
static int choose_batch_tile(const struct program *p)
{
    int64_t bytes = 0, inner = 1;
    bool is_adjacent = false, is_innermost = true;
    EACH(step, p->steps) {
        uint32_t axis = step->batch_axes[p->batch.rank - 1];
        int64_t own = count_on_axes(&step->nest.space, own_bits(p, step)), moved = 0;
        EACH(node, step->nest.nodes) {
            moved += touches_memory(node) ? own * gk_types[node->bits].size : 0;
            is_adjacent |= node->operation == OP_STORE && node->map.steps[axis] == 1;
        }
        is_innermost &= !step->nest.nodes.count || axis + 1 == step->nest.space.rank;
        inner = MAX(inner, own);
        bytes = MAX(bytes, moved);
    }
    if (!is_innermost)
        return inner < SHORTEST_TILED ? ROWS_SIDE_BY_SIDE : 1;
    return is_adjacent ? MAX(power_of_two(HOST_TILE_BYTES / bytes, LONGEST_BATCH_TILE), CACHE_LINE)
                       : ROWS_SIDE_BY_SIDE;
}

void tile_loops(const struct loop_target *t, struct program *p)
{
    EACH(step, p->steps) {
        bool is_pointwise = !step->nest.reduced && step->nest.space.rank > 0;
        if (is_pointwise && !p->is_joined)
            order_axes(&step->nest);
        if (is_pointwise || p->kind == CUDA_CODE)
            join_axes(t->module, p, step);
        if (is_pointwise && !p->is_joined)
            tile_transposes(p, step);
    }
    if (p->kind == HOST_CODE && p->batch.rank)
        p->batch_tile = choose_batch_tile(p);
}
